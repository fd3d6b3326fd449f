//! What each of Claude Code's tools does to the work tree.

use std::path::PathBuf;

use serde::Deserialize;

use crate::agents::dialect::Payload;
use crate::hub::session::Tool;
use crate::model::tool::edit::{FileEdit, Operation, Replacement};

/// Tools whose names do not say that they only read, wait or delegate.
const PASSIVE: [&str; 16] = [
    "Agent",
    "BashOutput",
    "EnterPlanMode",
    "EnterWorktree",
    "ExitWorktree",
    "Glob",
    "KillShell",
    "LS",
    "LSP",
    "Monitor",
    "SendMessage",
    "Skill",
    "Sleep",
    "SlashCommand",
    "TodoWrite",
    "Workflow",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    #[serde(alias = "notebook_path")]
    file_path: PathBuf,
    content: Option<String>,
    old_string: Option<String>,
    new_string: String,
    replace_all: bool,
    edits: Vec<Input>,
    command: String,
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

pub fn classify(payload: &Payload<'_>) -> Tool {
    match payload.tool_name.as_deref().unwrap_or_default() {
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => Tool::Edit(vec![edit(payload.input(), payload.response())]),
        "Bash" | "PowerShell" => {
            let Input { command, run_in_background, .. } = payload.input();
            let was_moved = payload.response::<Response>().background_task_id.is_some();
            Tool::Shell { command, in_background: run_in_background || was_moved }
        }
        "AskUserQuestion" | "ExitPlanMode" => Tool::Question,
        name if PASSIVE.contains(&name) || name.starts_with("Task") || name.starts_with("Cron") => Tool::Passive,
        _ => payload.unknown_tool(),
    }
}

fn edit(mut input: Input, response: Response) -> FileEdit {
    let path = std::mem::take(&mut input.file_path);
    let replacement =
        |input: Input| Some(Replacement { old: input.old_string?, new: input.new_string, all: input.replace_all });
    let operation = if let Some(text) = response.content.or(input.content.take()) {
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
