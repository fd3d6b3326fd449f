//! What a client needs on disk to run ahub, described as data. `setup` writes it, checks it and takes it out again.

mod block;
mod entry;
mod hooks;
mod json;
mod plugin;
mod program;
mod server;
mod site;
mod status_line;
#[cfg(test)]
mod tests;
mod toml;
mod toml_hooks;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;

pub use block::{Block, Seed};
pub use entry::{Entry, Malformed};
pub use hooks::Hooks;
pub use json::{read_json, strict_json_fault};
pub use program::Program;
pub use server::{JsonServer, TomlServer};
pub use site::{Reach, Site, program_in, top};
pub use status_line::foreign_status_line;
pub use toml_hooks::TomlHooks;

use crate::sys::Result;

/// The part of a [`super::Client`] that `init`, `doctor` and `uninstall` use.
pub trait Installer {
    /// Every file that may hold ahub's entries for this client, and what should become of each.
    fn plan(&self, site: &Site) -> Result<Vec<Placement>>;

    /// What the person must do now that these placements are new to the client.
    fn next_step(&self, _fresh: &[&Placement]) -> Option<&'static str> {
        None
    }

    /// Why the client would ignore this file, if it is one of its own and ahub can edit it.
    fn objection(&self, _path: &Path) -> Option<Malformed> {
        None
    }

    /// What would keep the client from running ahub although the `plan`'s entries are in place.
    fn check(&self, _site: &Site, _plan: &[Placement]) -> Vec<Finding> {
        Vec::new()
    }
}

/// One entry in one file.
#[derive(Clone)]
pub struct Placement {
    pub path: PathBuf,
    pub entry: Rc<dyn Entry>,
    /// The ahub that the entry runs.
    pub program: Program,
    pub owner: Owner,
    pub intent: Intent,
}

/// Whose file it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The person's, in the repository. `hide` is its path from the top of the work tree, if git must ignore it.
    Clone { hide: Option<String> },
    /// The person's, and read in their other repositories too.
    Home,
    /// Committed, or meant to be.
    Team,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Install,
    /// Another file does the job, so an entry here would do it twice.
    Withdraw,
    /// The team has put the entry here.
    Rely,
    /// The team's file, without the entry.
    Leave,
}

impl Placement {
    /// Whether the client is meant to find the entry here.
    pub fn is_in_use(&self) -> bool {
        matches!(self.intent, Intent::Install | Intent::Rely)
    }

    /// Has the entry taken out, unless it is the team's.
    pub fn withdraw(&mut self) {
        if self.owner != Owner::Team {
            self.intent = Intent::Withdraw;
        }
    }
}

/// One line of a diagnosis.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Worth knowing, and nothing is broken.
    Note,
    Problem,
}

impl Finding {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { level: Level::Ok, message: message.into(), remedy: None }
    }

    pub fn note(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Note, message: message.into(), remedy: Some(remedy.into()) }
    }

    pub fn problem(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Problem, ..Self::note(message, remedy) }
    }
}
