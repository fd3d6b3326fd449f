//! Editing JSON settings in place, so that comments and layout stay.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::Malformed;
use super::entry::without_bom;
use crate::model::settings::json_input;

/// Editors allow comments and trailing commas. Anything looser is a mistake.
const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A client's settings, or null where the client would ignore the file.
pub fn read_json(path: &Path) -> Value {
    let content = std::fs::read_to_string(path).unwrap_or_default();
    serde_json::from_str(without_bom(&content)).unwrap_or_default()
}

/// Why a client that takes only plain JSON would ignore a file that ahub can edit.
pub fn strict_json_fault(path: &Path) -> Option<Malformed> {
    let content = std::fs::read_to_string(path).ok()?;
    let text = without_bom(&content);
    Document::parse(text).ok()?.0.value()?;
    let fault = serde_json::from_str::<Value>(text).err()?;
    Some(Malformed { line: fault.line(), reason: "a comment or a trailing comma".into() })
}

pub(super) struct Document(CstRootNode);

impl Document {
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        let root = CstRootNode::parse(text, &OPTIONS);
        root.map(Self).map_err(|fault| Malformed {
            line: fault.line_display(),
            reason: format!("this is not valid JSON: {}", fault.kind()),
        })
    }

    pub fn find(&self, keys: &[&str]) -> Option<CstNode> {
        keys.iter().try_fold(self.0.value()?, |node, key| property(&node.as_object()?, key)?.value())
    }

    /// The object under `keys`, made if it is missing.
    pub fn object(&self, keys: &[&str]) -> Result<CstObject, Malformed> {
        let Some((last, parents)) = keys.split_last() else {
            return self.0.object_value_or_create().ok_or_else(|| self.misshapen(keys, "an object"));
        };
        let value = ensure(&self.object(parents)?, last, CstInputValue::Object(Vec::new()));
        value.object_value().ok_or_else(|| self.misshapen(keys, "an object"))
    }

    /// The array under `keys`, made if it is missing.
    pub fn array(&self, keys: &[&str]) -> Result<CstArray, Malformed> {
        let (last, parents) = keys.split_last().expect("a settings file is not an array");
        let value = ensure(&self.object(parents)?, last, CstInputValue::Array(Vec::new()));
        value.array_value().ok_or_else(|| self.misshapen(keys, "a list"))
    }

    /// Removes a value under `keys`, and whatever that leaves empty.
    pub fn remove(&self, keys: &[&str]) {
        let Some((last, parents)) = keys.split_last() else { return };
        if let Some(found) = self.find(parents).and_then(|parent| property(&parent.as_object()?, last)) {
            found.remove();
            self.prune(parents);
        }
    }

    /// Removes the array or object under `keys` if it holds nothing, not even a comment.
    pub fn prune(&self, keys: &[&str]) {
        let is_empty = |node: CstNode| node.to_string().chars().all(|c| c.is_whitespace() || "[]{}".contains(c));
        if self.find(keys).is_some_and(is_empty) {
            self.remove(keys);
        }
    }

    fn misshapen(&self, keys: &[&str], expected: &str) -> Malformed {
        let outwards = std::iter::successors(self.find(keys), |node| node.parent().map(CstNode::from));
        let earlier = outwards.flat_map(|node| node.previous_siblings().collect::<Vec<_>>());
        let before: String = earlier.map(|node| node.to_string()).collect();
        let what = if keys.is_empty() { "the file".into() } else { format!("`{}`", keys.join(".")) };
        Malformed::after(before, format!("{what} should be {expected}"))
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }
}

/// Of two properties with one name, clients read the last.
fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(key))
}

fn ensure(object: &CstObject, key: &str, default: CstInputValue) -> CstObjectProp {
    property(object, key).unwrap_or_else(|| object.append(key, default))
}

pub(super) fn get(object: &CstObject, key: &str) -> Option<Value> {
    property(object, key)?.to_serde_value()
}

/// Leaves a value that is already right as it is written.
pub(super) fn set(object: &CstObject, key: &str, value: &Value) {
    let property = ensure(object, key, json_input(value));
    if property.to_serde_value().as_ref() != Some(value) {
        property.set_value(json_input(value));
    }
}
