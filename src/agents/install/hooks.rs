//! ahub's entries in the JSON layout for hooks that Claude Code, Codex, Qwen Code and Gemini CLI share.

use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use serde_json::{Map, Value};

use super::json::{self, Document};
use super::{Entry, Malformed, Program, status_line};
use crate::model::settings::json_input;

#[derive(Clone)]
pub struct Hooks {
    pub client: &'static str,
    /// A settings file with one hook for each event.
    pub template: &'static str,
    /// In a file that applies to every repository, the git directory of the one that these hooks are for.
    pub only: Option<String>,
    pub with_status_line: bool,
    /// Lists that must hold an item while ahub has any hook in the file.
    pub lists: &'static [(&'static [&'static str], &'static str)],
}

/// One of ahub's hooks, as found in a file.
struct Found {
    event: String,
    group: CstObject,
    siblings: CstArray,
    hook: CstObject,
    program: Program,
    args: Vec<String>,
}

impl Hooks {
    pub fn events(&self) -> Map<String, Value> {
        let mut template: Value = serde_json::from_str(self.template).expect("templates are JSON");
        template["hooks"].as_object_mut().map(std::mem::take).expect("the template has hooks")
    }

    /// Whether a client that is in this repository would run ahub's hook through `command`.
    pub fn is_run_by(&self, command: &str) -> bool {
        Program::from_shell_command(command).is_some_and(|(_, args)| args == self.args() || args == self.args()[..2])
    }

    fn args(&self) -> Vec<&str> {
        ["hook", self.client].into_iter().chain(self.only.iter().flat_map(|dir| ["--only", dir])).collect()
    }

    fn own(&self, document: &Document) -> Vec<Found> {
        all_of_ahubs(document).into_iter().filter(|found| found.args == self.args()).collect()
    }

    /// ahub sets none in a file that applies to every repository, so one that is there is the person's.
    fn remove_status_line(&self, document: &Document) -> Result<(), Malformed> {
        if self.only.is_none() { status_line::remove(document) } else { Ok(()) }
    }
}

impl Entry for Hooks {
    fn purpose(&self) -> &'static str {
        "hooks"
    }

    fn add(&self, text: &str, program: &Program) -> Result<String, Malformed> {
        let document = Document::parse(text)?;
        let command = Value::from(program.shell_command(&self.args()));
        let mut missing = self.events();
        // Hooks are updated where they stand, and new ones go last: Codex remembers its trust by position.
        for found in self.own(&document) {
            let matcher = json::get(&found.group, "matcher").unwrap_or_default();
            let sees_everything = matches!(matcher.as_str(), None | Some("" | "*"));
            if sees_everything && missing.shift_remove(&found.event).is_some() {
                json::set(&found.hook, "command", &command);
            } else {
                found.remove(&document);
            }
        }
        for (event, mut groups) in missing {
            groups[0]["hooks"][0]["command"] = command.clone();
            document.array(&["hooks", &event])?.append(json_input(&groups[0]));
        }
        for &(keys, item) in self.lists {
            let list = document.array(keys)?;
            if find_item(&list, item).is_none() {
                list.append(item.into());
            }
        }
        if self.with_status_line {
            status_line::add(&document, program, self.client)?;
        } else {
            self.remove_status_line(&document)?;
        }
        Ok(document.text())
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        let document = Document::parse(text)?;
        let own = self.own(&document);
        let are_the_last = !own.is_empty() && own.len() == all_of_ahubs(&document).len();
        for found in own {
            found.remove(&document);
        }
        for &(keys, item) in self.lists.iter().filter(|_| are_the_last) {
            if let Some(item) = document.find(keys).and_then(|list| find_item(&list.as_array()?, item)) {
                item.remove();
                document.prune(keys);
            }
        }
        self.remove_status_line(&document)?;
        Ok(document.text())
    }

    fn program(&self, text: &str) -> Option<Program> {
        self.own(&Document::parse(text).ok()?).into_iter().next().map(|found| found.program)
    }
}

impl Found {
    fn remove(self, document: &Document) {
        if self.siblings.elements().len() > 1 {
            self.hook.remove();
        } else {
            self.group.remove();
            document.prune(&["hooks", &self.event]);
        }
    }
}

/// The hooks that run `ahub hook`, for any client or repository.
fn all_of_ahubs(document: &Document) -> Vec<Found> {
    let objects = |list: &CstArray| list.elements().into_iter().filter_map(|element| element.as_object());
    let events = document.find(&["hooks"]).and_then(|hooks| hooks.as_object());
    let mut all = Vec::new();
    for property in events.iter().flat_map(CstObject::properties) {
        let (Some(event), Some(groups)) = (property.decoded_name(), property.array_value()) else { continue };
        for (siblings, group) in objects(&groups).filter_map(|group| Some((group.array_value("hooks")?, group))) {
            all.extend(objects(&siblings).filter_map(|hook| {
                let (program, args) = Program::from_shell_command(json::get(&hook, "command")?.as_str()?)?;
                let (event, group, siblings) = (event.clone(), group.clone(), siblings.clone());
                (args.first()? == "hook").then_some(Found { event, group, siblings, hook, program, args })
            }));
        }
    }
    all
}

fn find_item(list: &CstArray, item: &str) -> Option<CstNode> {
    list.elements().into_iter().find(|element| element.to_serde_value().is_some_and(|value| value == item))
}
