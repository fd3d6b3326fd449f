//! Changing one setting in a file's text, keeping its comments, order and line endings.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::without_bom;

/// `name` is a full key in lower case. With no `value`, the setting is removed.
pub fn with_setting(text: &str, name: &str, value: Option<&Value>) -> Result<String, String> {
    let body = without_bom(text);
    let root =
        CstRootNode::parse(body, &ParseOptions::default()).map_err(|err| format!("it is not valid JSON: {err}"))?;
    let object = root.object_value_or_create().ok_or("it is not a JSON object")?;
    // A key may be written twice, once nested and once dotted, and the last wins.
    let mut found = occurrences(&object, name);
    match (value, found.pop()) {
        (Some(value), Some(last)) => last.set_value(json_input(value)),
        (Some(value), None) => insert(&object, name, value),
        (None, last) => found.into_iter().chain(last).for_each(CstObjectProp::remove),
    }
    let ending = if body.is_empty() && !root.to_string().ends_with('\n') { "\n" } else { "" };
    Ok(format!("{}{root}{ending}", &text[..text.len() - body.len()]))
}

/// The properties that are `name` or lead towards it, each with what is left of the name.
fn steps<'a>(object: &CstObject, name: &'a str) -> Vec<(CstObjectProp, &'a str)> {
    let step = |property: CstObjectProp| {
        let rest = name.strip_prefix(&property.name()?.decoded_value().ok()?.to_ascii_lowercase())?;
        Some((property, if rest.is_empty() { rest } else { rest.strip_prefix('.')? }))
    };
    object.properties().into_iter().filter_map(step).collect()
}

fn occurrences(object: &CstObject, name: &str) -> Vec<CstObjectProp> {
    let search = |(property, rest): (CstObjectProp, &str)| match rest {
        "" => vec![property],
        _ => property.object_value().map(|inner| occurrences(&inner, rest)).unwrap_or_default(),
    };
    steps(object, name).into_iter().flat_map(search).collect()
}

fn insert(object: &CstObject, name: &str, value: &Value) {
    match (steps(object, name).pop(), name.split_once('.')) {
        (Some((group, rest)), _) => insert(&group.object_value_or_set(), rest, value),
        (None, Some((group, rest))) => insert(&object.object_value_or_set(group), rest, value),
        (None, None) => drop(object.append(name, json_input(value))),
    }
}

pub fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(value) => CstInputValue::Number(value.to_string()),
        Value::String(value) => CstInputValue::String(value.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(json_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), json_input(it))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_else_in_the_file_stays() {
        let text =
            "\u{feff}{\r\n  // why\r\n  \"Snapshots\": { \"keep\": 3 },\r\n  \"limits.max_hops\": 1 // low\r\n}\r\n";
        let set = |name, value: u32| with_setting(text, name, Some(&value.into())).unwrap();
        assert_eq!(set("snapshots.keep", 9), text.replace('3', "9"));
        assert_eq!(set("limits.max_hops", 7), text.replace('1', "7"));
        assert!(
            set("tasks.wip_limits.a", 2)
                .ends_with("  \"tasks\": {\r\n    \"wip_limits\": {\r\n      \"a\": 2\r\n    }\r\n  }\r\n}\r\n")
        );
        assert!(!with_setting(text, "snapshots.keep", None).unwrap().contains("keep"));
        assert_eq!(
            with_setting("", "snapshots.keep", Some(&1.into())).unwrap(),
            "{\n  \"snapshots\": {\n    \"keep\": 1\n  }\n}\n"
        );
    }
}
