//! Only the person decides what ahub runs.
//!
//! Such a setting counts only from the untracked file, and only while its hash is among those that they have accepted.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::LOCAL_SETTINGS;
use crate::hub::{Error, Hub, Result};
use crate::model::path::RepoPath;
use crate::model::settings::{Guarded, Key, Settings};
use crate::sys::{Project, durable};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trust {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trusted {
    pub file: &'static str,
    pub settings: serde_json::Map<String, Value>,
}

/// One line of the file of accepted settings.
fn entry(name: &str, value: &Value) -> String {
    format!("{name} {}\n", blake3::hash(value.to_string().as_bytes()))
}

impl Hub {
    pub(in crate::hub) fn trust(&self, _: &Trust) -> Result<Trusted> {
        let guarded = self.guarded_local_values()?;
        if guarded.is_empty() {
            let problem = format!("no untracked {LOCAL_SETTINGS} holds a setting that needs accepting");
            return Err(Error::invalid(
                problem,
                "such settings count only from that file, and only while git does not track it",
            ));
        }
        self.create()?;
        let entries: String = guarded.iter().map(|(name, value)| entry(name, value)).collect();
        durable::replace_flushed(&self.trust_file(), entries.as_bytes())?;
        Ok(Trusted { file: LOCAL_SETTINGS, settings: guarded.into_iter().collect() })
    }

    /// Accepts this one value, and nothing that someone else may have put in the file.
    ///
    /// With no value, nothing under `name` stays accepted, or an agent could put back what the person has removed.
    pub(super) fn accept_setting(&self, name: &str, value: Option<&Value>) -> Result<()> {
        let accepted = std::fs::read_to_string(self.trust_file()).unwrap_or_default();
        let is_replaced = |line: &str| line.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '.']));
        let mut entries: String = accepted.split_inclusive('\n').filter(|line| !is_replaced(line)).collect();
        entries.extend(value.map(|value| entry(name, value)));
        if entries != accepted {
            durable::replace_flushed(&self.trust_file(), entries.as_bytes())?;
        }
        Ok(())
    }

    pub(in crate::hub) fn trusted_settings(&self) -> Result<Guarded> {
        Ok(self.accepted_settings()?.guarded)
    }

    /// The defaults, and those guarded settings that count.
    pub(in crate::hub) fn accepted_settings(&self) -> Result<Settings> {
        let accepted = std::fs::read_to_string(self.trust_file()).unwrap_or_default();
        let mut settings = Settings::default();
        for (name, value) in self.guarded_local_values()? {
            if accepted.split_inclusive('\n').any(|line| line == entry(&name, &value)) {
                settings.set(&name, value, LOCAL_SETTINGS).expect("it was valid when the file was read");
            }
        }
        Ok(settings)
    }

    fn trust_file(&self) -> PathBuf {
        self.log.dir().join("trusted-settings")
    }

    fn guarded_local_values(&self) -> Result<Vec<(String, Value)>> {
        let is_guarded = |name: &str| Key::find(name).is_some_and(|(key, _)| key.is_guarded);
        let local = self.settings.given.iter().filter(|(name, given)| given.file == LOCAL_SETTINGS && is_guarded(name));
        let values: Vec<_> = local.map(|(name, given)| (name.clone(), given.value.clone())).collect();
        let Some(home) = self.project.main_top().filter(|_| !values.is_empty()).and_then(Project::discover) else {
            return Ok(Vec::new());
        };
        let is_tracked = self.worktree_of(home).tracked(&[RepoPath::new(LOCAL_SETTINGS).expect("a plain path")])?[0];
        Ok(if is_tracked { Vec::new() } else { values })
    }
}
