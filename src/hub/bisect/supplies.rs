//! What a command needs that snapshots do not hold.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Bisect;
use crate::hub::{Error, Hub, Result};
use crate::model::path::RepoPath;
use crate::worktree::{Checkout, Omitted};

/// Their first argument is the script that they run.
const INTERPRETERS: [&str; 9] = ["sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl", "php"];

impl Hub {
    /// Returns the ignored directories that it leaves out.
    pub(super) fn supply(
        &self,
        checkout: &mut Checkout<'_>,
        request: &Bisect,
        omitted: Vec<Omitted>,
    ) -> Result<Vec<RepoPath>> {
        let locate = |typed: &PathBuf| {
            let absent = || {
                Error::invalid(
                    format!("{} does not exist", typed.display()),
                    "name a file or directory in the work tree",
                )
            };
            self.path(typed)
                .and_then(|path| self.dir.join(typed).symlink_metadata().map(|_| path).map_err(|_| absent()))
        };
        for typed in &request.links {
            checkout.link(&locate(typed)?)?;
        }
        for typed in &request.copies {
            checkout.copy(&locate(typed)?)?;
        }
        Ok(checkout.supply(omitted)?)
    }

    /// The file in the work tree that the command runs. One written to show the fault is newer than the fault.
    pub(super) fn script_of(&self, command: &[OsString]) -> Option<RepoPath> {
        let is_interpreter = INTERPRETERS.iter().any(|name| Path::new(&command[0]).ends_with(name));
        self.path(command.get(usize::from(is_interpreter))?.as_ref()).ok()
    }
}
