//! ahub's entries in Kimi Code's layout for hooks: one `[[hooks]]` table for each event.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::toml::edit_toml;
use super::{Entry, Malformed, Program};

/// The most that it allows. A headless peer's hook may be waiting for the person.
const TIMEOUT_S: i64 = 600;

pub struct TomlHooks {
    pub client: &'static str,
    pub events: &'static [&'static str],
    /// The git directory of the clone that they are for.
    pub only: String,
}

impl TomlHooks {
    fn args(&self) -> [&str; 4] {
        ["hook", self.client, "--only", &self.only]
    }

    fn program_of(&self, hook: &Table) -> Option<Program> {
        let (program, args) = Program::from_shell_command(hook.get("command")?.as_str()?)?;
        (args == self.args()).then_some(program)
    }

    /// Leaves a hook for each of `events`, and no other of ahub's.
    fn set(&self, text: &str, events: &[&str], command: &str) -> Result<String, Malformed> {
        edit_toml(text, |root| {
            let mut hooks = match root.remove("hooks") {
                Some(item) if item.as_array().is_none_or(|list| !list.is_empty()) => {
                    item.into_array_of_tables().map_err(|_| "hooks")?
                }
                _ => ArrayOfTables::new(),
            };
            let mut missing = events.to_vec();
            hooks.retain(|hook| {
                let word = |key| hook.get(key).and_then(Item::as_str);
                let is_wanted = |event: &mut &str| word("event") == Some(event) && word("command") == Some(command);
                self.program_of(hook).is_none() || missing.extract_if(.., is_wanted).count() > 0
            });
            let hook = |event| {
                Table::from_iter([("event", value(event)), ("command", value(command)), ("timeout", value(TIMEOUT_S))])
            };
            hooks.extend(missing.into_iter().map(hook));
            root.insert("hooks", hooks.into());
            Ok(())
        })
    }
}

impl Entry for TomlHooks {
    fn purpose(&self) -> &'static str {
        "hooks"
    }

    fn add(&self, text: &str, program: &Program) -> Result<String, Malformed> {
        self.set(text, self.events, &program.shell_command(&self.args()))
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        if self.program(text).is_some() { self.set(text, &[], "") } else { Ok(text.into()) }
    }

    fn program(&self, text: &str) -> Option<Program> {
        let hooks = text.parse::<DocumentMut>().ok()?.remove("hooks")?.into_array_of_tables().ok()?;
        hooks.iter().find_map(|hook| self.program_of(hook))
    }
}
