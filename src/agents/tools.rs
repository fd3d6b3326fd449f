//! What each tool does to the work tree, for the clients whose tools are much like Claude Code's.

use std::path::PathBuf;

use serde::Deserialize;

use crate::agents::dialect::Payload;
use crate::hub::session::Tool;
use crate::model::tool::edit::{FileEdit, Operation, Replacement};

/// A name may end in `*`.
pub struct ToolNames {
    pub edit: &'static [&'static str],
    pub shell: &'static [&'static str],
    pub question: &'static [&'static str],
    /// Tools whose names do not say that they only read, wait or delegate.
    pub passive: &'static [&'static str],
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    #[serde(alias = "notebook_path", alias = "path", alias = "filePath")]
    file_path: PathBuf,
    content: Option<String>,
    mode: String,
    #[serde(alias = "oldString", alias = "oldText")]
    old_string: Option<String>,
    #[serde(alias = "newString", alias = "newText")]
    new_string: String,
    #[serde(alias = "replaceAll", alias = "allow_multiple")]
    replace_all: bool,
    edits: Vec<Input>,
    command: String,
    #[serde(alias = "is_background")]
    run_in_background: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response {
    r#type: String,
    #[serde(alias = "original_file", alias = "originalFileContents")]
    original_file: Option<String>,
    #[serde(alias = "updated_file")]
    content: Option<String>,
    /// What was really matched and written, which the client or the person may have adjusted.
    old_string: Option<String>,
    new_string: Option<String>,
    /// A command that runs too long is moved to the background.
    background_task_id: Option<String>,
}

/// Each client has its own way to put a server's name before a tool's.
pub fn is_hub_tool(name: &str) -> bool {
    let tool = ["mcp__ahub__", "mcp_ahub_", "ahub_", "ahub__"].into_iter().find_map(|prefix| name.strip_prefix(prefix));
    tool.or(name.strip_suffix(" (ahub MCP Server)")).is_some_and(|tool| tool == "hub" || tool.starts_with("hub_"))
}

pub fn classify(payload: &Payload<'_>, names: &ToolNames) -> Tool {
    let name = payload.tool_name.as_deref().unwrap_or_default();
    let is_in =
        |list: &[&str]| list.iter().any(|it| it.strip_suffix('*').map_or(*it == name, |it| name.starts_with(it)));
    match () {
        () if is_in(names.edit) => Tool::Edit(vec![edit(payload.input(), payload.response())]),
        () if is_in(names.shell) => {
            let Input { command, run_in_background, .. } = payload.input();
            let was_moved = payload.response::<Response>().background_task_id.is_some();
            Tool::Shell { command, in_background: run_in_background || was_moved }
        }
        () if is_in(names.question) => Tool::Question,
        () if is_in(names.passive) => Tool::Passive,
        () => payload.unknown_tool(),
    }
}

fn edit(mut input: Input, response: Response) -> FileEdit {
    let path = std::mem::take(&mut input.file_path);
    let replacement =
        |input: Input| Some(Replacement { old: input.old_string?, new: input.new_string, all: input.replace_all });
    let operation = if input.mode == "append" {
        Operation::Unknown
    } else if let Some(text) = response.content.or(input.content.take()) {
        Operation::Write(text)
    } else if input.edits.is_empty() {
        let old_string = response.old_string.or(input.old_string.take());
        let new_string = response.new_string.unwrap_or_else(|| std::mem::take(&mut input.new_string));
        replacement(Input { old_string, new_string, ..input })
            .map_or(Operation::Unknown, |it| Operation::Replace(vec![it]))
    } else {
        Operation::Replace(input.edits.into_iter().filter_map(replacement).collect())
    };
    FileEdit { path, operation, original: response.original_file.or((response.r#type == "create").then(String::new)) }
}
