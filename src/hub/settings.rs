//! Finding the settings files, and which of them the person has accepted.

use serde::Serialize;

use super::{Error, Hub, Result};
use crate::model::path::RepoPath;
use crate::model::settings::{Guarded, Problem, Settings};
use crate::sys::{IoContext, Project, durable, if_exists};

/// May be committed.
pub const SHARED_SETTINGS: &str = ".agenthub/config.json";
/// Untracked, and wins.
pub const LOCAL_SETTINGS: &str = ".agenthub/config.local.json";

pub(super) fn load(project: &Project) -> (Settings, Vec<Problem>) {
    let (mut settings, mut problems) = (Settings::default(), Vec::new());
    let Some(top) = project.main_top() else { return (settings, problems) };
    for file in [SHARED_SETTINGS, LOCAL_SETTINGS] {
        match if_exists(std::fs::read_to_string(top.join(file))) {
            Ok(text) => problems.extend(text.map(|text| settings.read(file, &text)).unwrap_or_default()),
            Err(err) => {
                problems.push(Problem { file: file.into(), line: 1, message: format!("it cannot be read: {err}") })
            }
        }
    }
    (settings, problems)
}

#[derive(Debug)]
pub struct Trust;

#[derive(Debug, Serialize)]
pub struct Trusted {
    pub file: &'static str,
    /// What accepting it allows.
    pub settings: Vec<String>,
}

impl Hub {
    pub(super) fn trust(&self, _: &Trust) -> Result<Trusted> {
        let missing = || {
            Error::invalid(
                format!("there is no untracked {LOCAL_SETTINGS}"),
                "put the settings there, and keep the file out of git",
            )
        };
        let (guarded, hash) = self.local_guarded_settings()?.ok_or_else(missing)?;
        self.create()?;
        durable::replace_flushed(&self.trust_file(), hash.as_bytes())?;
        Ok(Trusted { file: LOCAL_SETTINGS, settings: guarded.describe() })
    }

    /// The defaults, unless the untracked settings file is just as the person accepted it.
    pub(super) fn trusted_settings(&self) -> Result<Guarded> {
        let accepted = std::fs::read_to_string(self.trust_file()).unwrap_or_default();
        Ok(self
            .local_guarded_settings()?
            .filter(|(_, hash)| *hash == accepted)
            .map(|(guarded, _)| guarded)
            .unwrap_or_default())
    }

    fn trust_file(&self) -> std::path::PathBuf {
        self.log.dir().join("trusted-settings")
    }

    /// With the hash of the very text that they were read from. `None` if the file is missing or tracked.
    fn local_guarded_settings(&self) -> Result<Option<(Guarded, String)>> {
        let Some(home) = self.project.main_top().and_then(Project::discover) else { return Ok(None) };
        let path = RepoPath::new(LOCAL_SETTINGS).expect("a plain path");
        let file = home.top.clone().unwrap_or_default().join(&path);
        let Some(text) = if_exists(std::fs::read_to_string(&file)).at("read", &file)? else { return Ok(None) };
        let mut settings = Settings::default();
        settings.read(LOCAL_SETTINGS, &text);
        let is_tracked = self.worktree_of(home).tracked(&[path])?[0];
        Ok((!is_tracked).then(|| (settings.guarded, blake3::hash(text.as_bytes()).to_string())))
    }
}
