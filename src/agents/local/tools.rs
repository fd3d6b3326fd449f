//! The worker's own tools. An error is text for the model.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bounds::{Access, Bounds, walk};
use crate::model::text::shortened;
use crate::model::tool::edit::{FileEdit, Operation, Outcome, Replacement};
use crate::worktree::is_dependency_dir;

const MAX_FILE_BYTES: u64 = 10 << 20;
const MAX_OUTPUT_BYTES: usize = 12_000;

#[derive(Debug, Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "lowercase")]
pub enum Request {
    Read { path: String, from_line: Option<usize> },
    Search { pattern: String, path: Option<String> },
    Edit { path: String, old: Option<String>, new: String },
    Shell { command: String },
}

/// Shaped like MCP's tools, as the hub's are.
pub fn definitions(has_shell: bool) -> Vec<Value> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties, "required": required}});
    let text = json!({"type": "string"});
    let edit = "Replace the text `old`, which must occur once in the file, with `new`. Without `old`, write `new` as the whole file.";
    let shell = "Run a shell command at the top of the project, in a sandbox. git does not work there.";
    let mut tools = vec![
        tool(
            "read",
            "Read a file, or list a directory.",
            json!({"path": text, "from_line": {"type": "integer"}}),
            &["path"],
        ),
        tool("search", "Find lines by regular expression.", json!({"pattern": text, "path": text}), &["pattern"]),
        tool("edit", edit, json!({"path": text, "old": text, "new": text}), &["path", "new"]),
    ];
    tools.extend(has_shell.then(|| tool("shell", shell, json!({"command": text}), &["command"])));
    tools
}

pub fn read(bounds: &Bounds, typed: &str, from_line: Option<usize>) -> Result<String, String> {
    let (path, mut lines) = (bounds.resolve(typed, Access::Read)?, Vec::new());
    if path.is_dir() {
        walk(&path, |path, file| {
            let name = path.file_name().unwrap_or_default().display();
            lines.extend(bounds.bar(path).is_none().then(|| format!("{name}{}", if file.is_dir() { "/" } else { "" })));
            false
        });
    } else {
        lines.extend(text_of(&path).map_err(|why| format!("{typed}: {why}"))?.lines().map(String::from));
    }
    let skipped = from_line.unwrap_or(1).saturating_sub(1).min(lines.len());
    Ok(page(&lines[skipped..], |shown| format!("[more from line {} of {}]", skipped + shown + 1, lines.len())))
}

pub fn search(bounds: &Bounds, pattern: &str, typed: &str) -> Result<String, String> {
    let (top, regex) = (bounds.resolve(typed, Access::Read)?, Regex::new(pattern).map_err(|err| err.to_string())?);
    let mut found = Vec::new();
    let mut visit = |path: &Path, file: &fs::Metadata| {
        if found.len() > 1000 || bounds.bar(path).is_some() {
            return false;
        }
        let text = if file.is_file() { text_of(path).unwrap_or_default() } else { String::new() };
        let shown = path.strip_prefix(&bounds.root).unwrap_or(path).to_string_lossy();
        let mut hits = text.lines().zip(1..).filter(|(line, _)| regex.is_match(line)).peekable();
        if hits.peek().is_some() && bounds.resolve(&shown, Access::Read).is_ok() {
            found.extend(hits.map(|(line, number)| format!("{shown}:{number}: {}", shortened(line, 200))));
        }
        // Installed packages and build output are searched only by name.
        file.is_dir() && !shown.rsplit('/').next().is_some_and(is_dependency_dir) && !path.join("CACHEDIR.TAG").exists()
    };
    match top.metadata().map_err(|err| format!("{typed}: {err}"))? {
        file if file.is_dir() => drop(walk(&top, visit)),
        file => drop(visit(&top, &file)),
    }
    Ok(if found.is_empty() { "No match.".into() } else { page(&found, |_| "[more matches: narrow the search]".into()) })
}

/// An edit that would work as things stand, so that nobody is asked about one that cannot.
pub fn plan_edit(bounds: &Bounds, typed: &str, old: Option<String>, new: String) -> Result<FileEdit, String> {
    let operation = match old.filter(|old| !old.is_empty()) {
        Some(old) => Operation::Replace(vec![Replacement { old, new, all: false }]),
        None => Operation::Write(new),
    };
    let edit = FileEdit::new(bounds.resolve(typed, Access::Write)?, operation);
    edited(&edit).map(|_| edit).map_err(|why| format!("{typed}: {why}"))
}

pub fn apply(bounds: &Bounds, typed: &str, edit: &FileEdit) -> Result<String, String> {
    // The verdict may have been long in coming.
    if bounds.resolve(typed, Access::Write)? != edit.path {
        return Err(format!("{typed} has moved; try again"));
    }
    let text = edited(edit)?;
    let written = edit.path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&edit.path, text));
    written.map(|()| format!("Wrote {typed}.")).map_err(|err| format!("{typed}: {err}"))
}

fn edited(edit: &FileEdit) -> Result<Vec<u8>, String> {
    let mut source = String::new();
    if let Operation::Replace(replacements) = &edit.operation {
        source = text_of(&edit.path)?;
        let times = source.replace("\r\n", "\n").matches(&replacements[0].old.replace("\r\n", "\n")).count();
        if times != 1 {
            return Err(format!("`old` must occur once, and occurs {times} times"));
        }
    }
    match edit.operation.apply(source.as_bytes()) {
        Outcome::Text(text) => Ok(text),
        Outcome::Deleted | Outcome::Unknown => Err("`old` does not match".into()),
    }
}

fn text_of(path: &Path) -> Result<String, String> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err("it is over 10 MB".into());
    }
    let bytes = fs::read(path).map_err(|err| err.to_string())?;
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| "it is not UTF-8 text".into())
}

/// As many lines as a small model has room for. `more` is told how many those are.
fn page(lines: &[String], more: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for (shown, line) in lines.iter().enumerate() {
        if text.len() > MAX_OUTPUT_BYTES {
            return text + &more(shown);
        }
        let end = line.floor_char_boundary(MAX_OUTPUT_BYTES);
        text.extend([&line[..end], if end < line.len() { "[cut]\n" } else { "\n" }]);
    }
    text
}
