//! The hub's tools, narrowed so that they are no way round the box, and no way out for private words.

use gix::bstr::ByteSlice;
use serde_json::{Value, json};

use super::bounds::{Access, Bounds};
use crate::model::private::STUB;

/// What a private turn may call, each with the argument that it needs words for. Only a task's id gets through.
const DISCREET: [(&str, Option<&str>); 4] = [
    ("hub_task_accept", None),
    ("hub_task_show", None),
    ("hub_task_done", Some("summary")),
    ("hub_task_decline", Some("reason")),
];
const PATCH_START: &str = "diff --git ";

pub struct HubTools {
    /// As MCP lists them.
    pub list: Vec<Value>,
    pub call: HubCall,
}

pub type HubCall = Box<dyn Fn(&str, Value) -> Result<String, String> + Send>;

impl HubTools {
    pub(super) fn offered(&self, is_private: bool) -> impl Iterator<Item = &Value> {
        self.list.iter().filter(move |tool| !is_private || DISCREET.iter().any(|(name, _)| tool["name"] == *name))
    }

    pub(super) fn run(
        &self,
        bounds: &Bounds,
        is_private: bool,
        name: &str,
        mut arguments: Value,
    ) -> Result<String, String> {
        if is_private {
            arguments = json!({"id": arguments["id"]});
            if let Some(words) = DISCREET.iter().find(|(tool, _)| *tool == name).and_then(|(_, words)| *words) {
                arguments[words] = STUB.into();
            }
        }
        // The one command that prints a file that it is given.
        let words: Vec<_> = arguments["args"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        if words.contains(&"blame") {
            words.iter().try_for_each(|word| bounds.resolve(word, Access::Read).map(drop))?;
        }
        let reply = (self.call)(name, arguments)?;
        let Ok(mut value) = serde_json::from_str(&reply) else { return Ok(reply) };
        withhold_patches(bounds, &mut value);
        Ok(value.to_string())
    }
}

/// Leaves only the heading of each closed file's patch.
fn withhold_patches(bounds: &Bounds, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| withhold_patches(bounds, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| withhold_patches(bounds, field)),
        Value::String(text) if text.contains(PATCH_START) => {
            let mut is_open = true;
            let is_kept = |line: &&str| {
                let heading = line.strip_prefix(PATCH_START);
                is_open = heading.map_or(is_open, |names| is_open_file(bounds, names.trim_end_matches('\n')));
                is_open || heading.is_some()
            };
            *text = text.split_inclusive('\n').filter(is_kept).collect();
        }
        _ => {}
    }
}

/// The hub's patches name a file twice, so the first half is one name, whatever spaces it has.
fn is_open_file(bounds: &Bounds, names: &str) -> bool {
    let first = gix::quote::ansi_c::undo(names.as_bytes()[..names.len() / 2].as_bstr());
    let is_open =
        |name: &str| name.strip_prefix("a/").is_some_and(|path| bounds.bar(&bounds.root.join(path)).is_none());
    first.is_ok_and(|(name, _)| is_open(&name.to_str_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::Local;

    #[test]
    fn neither_blame_nor_a_patch_shows_a_closed_file() {
        let dir = tempfile::tempdir().unwrap();
        let bounds = Bounds::new(dir.path(), Local::default()).unwrap();
        let closed = "diff --git \"a/\\303\\251.pem\" \"b/\\303\\251.pem\"\n";
        let open = "diff --git a/a b b/a b\n+shown\n";
        let reply = json!({"files": [{"patch": format!("{closed}+hidden\n{open}")}]}).to_string();
        let tools = HubTools { list: Vec::new(), call: Box::new(move |_, _| Ok(reply.clone())) };
        let run = |args: &[&str]| tools.run(&bounds, false, "hub", json!({"args": args}));
        assert_eq!(run(&["blame", "-L", "1", ".env"]).unwrap_err(), "refused: .env may hold a secret");
        assert_eq!(
            run(&["task", "diff", "1"]).unwrap(),
            json!({"files": [{"patch": ([closed, open].concat())}]}).to_string()
        );
    }
}
