//! Putting ahub into the clients' settings and git's hooks, checking that it works there, and taking it out again.

pub mod doctor;
mod file;
mod git_hooks;
pub mod init;
mod ledger;
mod plan;
pub mod projects;
pub mod uninstall;

use serde::Serialize;

use crate::agents::install::{Placement, Site};
use crate::model::text::words;

#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub changed: Vec<Change>,
    pub skipped: Vec<Skipped>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.skipped.is_empty()
    }

    /// Says whether the file changed.
    fn note(&mut self, site: &Site, placement: &Placement, outcome: Result<Option<Action>, file::Fault>) -> bool {
        let path = site.show(&placement.path);
        let is_changed = matches!(outcome, Ok(Some(_)));
        match outcome {
            Ok(None) => {}
            Ok(Some(action)) => self.changed.push(Change { path, action, entry: placement.entry.purpose() }),
            Err(fault) => self.skipped.push(Skipped { path, reason: fault.to_string() }),
        }
        is_changed
    }
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub path: String,
    pub action: Action,
    /// What ahub has, or had, in the file.
    pub entry: &'static str,
}

words! {
    Action {
        Created = "created",
        Updated = "updated",
        /// Put back as it was before ahub touched it.
        Restored = "restored",
        /// Edited since, so only ahub's entry was taken out.
        Cleaned = "cleaned",
        Deleted = "deleted",
    }
}

/// A file that had to be left as it is.
#[derive(Debug, Serialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}
