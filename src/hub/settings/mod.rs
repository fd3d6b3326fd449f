//! The settings files: finding them, showing and editing them, and which of their values the person has accepted.

mod trust;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use trust::{Trust, Trusted};

use super::{Access, Caller, Error, Hub, Result};
use crate::model::settings::{KEYS, Key, Problem, Settings, with_setting};
use crate::sys::lock::DirLock;
use crate::sys::{IoContext, Project, durable, if_exists};

/// May be committed.
pub const SHARED_SETTINGS: &str = ".agenthub/config.json";
/// Untracked, and wins.
pub const LOCAL_SETTINGS: &str = ".agenthub/config.local.json";
pub const ROUTING: &str = ".agenthub/routing.toml";
pub const INTENTS: &str = ".agenthub/intents.toml";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    pub key: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Set {
    pub key: String,
    /// JSON, or else a plain string. `None` removes the setting.
    pub value: Option<String>,
    /// In the file that may be committed.
    #[serde(default)]
    pub shared: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SettingsView {
    pub settings: Vec<Setting>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    /// `None` for a default.
    pub file: Option<&'static str>,
    /// False for a value that decides what ahub runs and has not been accepted, and so does not count.
    pub in_force: bool,
}

pub(super) fn load(project: &Project) -> (Settings, Vec<Problem>) {
    let (mut settings, mut problems) = (Settings::default(), Vec::new());
    let Some(top) = project.main_top().filter(|top| top.join(".agenthub").exists()) else {
        return (settings, problems);
    };
    for file in [SHARED_SETTINGS, LOCAL_SETTINGS, ROUTING, INTENTS] {
        let read = match file {
            ROUTING => Settings::read_routing,
            INTENTS => Settings::read_intents,
            _ => Settings::read,
        };
        match if_exists(std::fs::read_to_string(top.join(file))) {
            Ok(text) => problems.extend(text.map(|text| read(&mut settings, file, &text)).unwrap_or_default()),
            Err(err) => problems.push(Problem { file, line: 1, message: format!("it cannot be read: {err}") }),
        }
    }
    if !problems.is_empty() {
        super::private::recall_signals(project, &mut settings.team.pii);
    }
    (settings, problems)
}

impl Hub {
    pub(super) fn list_settings(&self, _: &List) -> Result<SettingsView> {
        let names = KEYS.iter().flat_map(|key| {
            let is_instance =
                |name: &&str| *name != key.name && Key::find(name).is_some_and(|(found, _)| found.name == key.name);
            std::iter::once(key.name).chain(self.settings.given.keys().map(String::as_str).filter(is_instance))
        });
        Ok(SettingsView { settings: names.map(|name| self.setting(name)).collect::<Result<_>>()? })
    }

    pub(super) fn get_setting(&self, Get { key: name }: &Get) -> Result<Setting> {
        self.setting(&name.to_ascii_lowercase())
    }

    fn setting(&self, name: &str) -> Result<Setting> {
        let (key, _) = Key::find(name).ok_or_else(|| unknown(name))?;
        let given = self.settings.given.get(name);
        Ok(Setting {
            key: name.into(),
            value: given.map_or_else(
                || serde_json::from_str(key.default).expect("a test reads them all"),
                |it| it.value.clone(),
            ),
            file: given.map(|it| it.file),
            in_force: given.is_none() || !key.is_guarded || self.accepted_settings()?.given.contains_key(name),
        })
    }

    /// It works on broken settings too, since it may be the way to mend them.
    pub(super) fn set_setting(&self, request: &Set) -> Result<Setting> {
        let name = request.key.to_ascii_lowercase();
        if self.caller != Caller::Person && (request.shared || !name.starts_with("task_sweep.")) {
            return Err(Error::NotAllowed { command: "settings set", access: Access::Person });
        }
        let is_guarded = match Key::find(&name) {
            Some((key, _)) => key.is_guarded,
            None if request.value.is_none() => false,
            None => return Err(unknown(&name)),
        };
        if is_guarded && request.shared {
            return Err(Error::invalid(
                format!("{name} decides what ahub runs, so it cannot be shared"),
                "leave out `--shared`",
            ));
        }
        let file = if request.shared { SHARED_SETTINGS } else { LOCAL_SETTINGS };
        let value = request.value.as_deref().map(|text| self.typed_value(&name, text, file)).transpose()?;

        self.create()?;
        let top = self
            .project
            .main_top()
            .ok_or_else(|| Error::invalid("this repository has no work tree", "run it in one"))?;
        self.edit_settings(&top.join(file), &name, value.as_ref())?;
        if !request.shared {
            self.hide_from_git(LOCAL_SETTINGS)?;
        }
        if is_guarded || (value.is_none() && !request.shared) {
            self.accept_setting(&name, value.as_ref())?;
        }
        let updated = self.reopened(self.caller.clone())?;
        updated.settle_if_due()?;
        updated.setting(&name).or(Ok(Setting { key: name, value: Value::Null, file: None, in_force: true }))
    }

    /// The first reading of `text` that the key accepts: JSON, a string, or a list of strings between commas.
    fn typed_value(&self, name: &str, text: &str, file: &'static str) -> Result<Value> {
        let readings =
            serde_json::from_str(text).into_iter().chain([text.into(), text.split(',').map(str::trim).collect()]);
        let mut complaint = String::new();
        for value in readings {
            match self.settings.clone().set(name, Value::clone(&value), file) {
                Ok(()) => return Ok(value),
                Err(reason) => complaint = reason,
            }
        }
        Err(Error::invalid(complaint, format!("`ahub settings get {name}` shows the present value")))
    }

    fn edit_settings(&self, path: &Path, name: &str, value: Option<&Value>) -> Result<()> {
        let dir = path.parent().expect("it is in .agenthub");
        durable::ensure_dir(dir)?;
        let _lock = DirLock::acquire(dir)?;
        // A cloned repository must not choose a file elsewhere for ahub to write.
        let target: PathBuf = path
            .canonicalize()
            .unwrap_or_else(|_| dir.canonicalize().unwrap_or_default().join(path.file_name().unwrap_or_default()));
        if !self
            .project
            .main_top()
            .is_some_and(|top| target.starts_with(top) && !target.starts_with(&self.project.common_dir))
        {
            return Err(Error::invalid(
                format!("{} is a link that leaves the work tree", path.display()),
                "edit it by hand",
            ));
        }
        let old = if_exists(std::fs::read_to_string(&target)).at("read", &target)?.unwrap_or_default();
        let new = with_setting(&old, name, value)
            .map_err(|fault| Error::invalid(format!("{}: {fault}", path.display()), "correct it by hand"))?;
        Ok(durable::replace_theirs(&target, &new, 0o666)?)
    }

    fn hide_from_git(&self, path: &str) -> Result<()> {
        let exclude = self.project.common_dir.join("info/exclude");
        let text = if_exists(std::fs::read_to_string(&exclude)).at("read", &exclude)?.unwrap_or_default();
        if !text.lines().any(|line| line.trim().trim_start_matches('/') == path) {
            let separator = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            durable::replace_theirs(&exclude, &format!("{text}{separator}/{path}\n"), 0o666)?;
        }
        Ok(())
    }
}

fn unknown(name: &str) -> Error {
    Error::invalid(Key::complaint_about(name), "`ahub settings list` shows them all")
}
