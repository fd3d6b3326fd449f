//! The files that no snapshot may hold or name: those with a private name, and those that private work has changed.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use super::{Locked, Worktree};
use crate::model::path::RepoPath;
use crate::model::private::{STUB, Signals};
use crate::sys::{IoContext, Result, durable, if_exists};

pub struct Privacy {
    signals: Signals,
    changed: BTreeSet<String>,
}

impl Privacy {
    pub fn is_empty(&self) -> bool {
        self.signals.is_empty() && self.changed.is_empty()
    }

    pub fn hides(&self, path: &str) -> bool {
        self.changed.contains(path) || self.signals.found_in_path(path)
    }

    /// The path, or a stub in its place.
    pub fn shown<'a>(&self, path: &'a str) -> &'a str {
        if self.hides(path) { STUB } else { path }
    }
}

impl Hash for Privacy {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.signals.patterns(), &self.changed).hash(hasher);
    }
}

impl Worktree {
    pub fn privacy(&self) -> Result<Privacy> {
        let file = self.private_list();
        let list = if_exists(fs::read_to_string(&file)).at("read", &file)?.unwrap_or_default();
        Ok(Privacy { signals: self.signals.clone(), changed: list.split_terminator('\0').map(Into::into).collect() })
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    fn private_list(&self) -> PathBuf {
        self.scratch_dir().join("private")
    }
}

impl Locked<'_> {
    /// Keeps these files out of every later snapshot.
    pub fn hide<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        self.change_private_list(|list| list.extend(paths.into_iter().map(ToString::to_string)))
    }

    /// Lets snapshots have those files again that are as HEAD has them.
    pub fn unhide_committed(&self) -> Result<()> {
        let top = self.top()?;
        let is_committed = |path: &String| {
            let committed = RepoPath::new(path).ok().and_then(|path| self.committed(&path).ok());
            committed.map(|found| found.map(|(_, text)| text)) == Some(fs::read(top.join(path)).ok())
        };
        self.change_private_list(|list| list.retain(|path| !is_committed(path)))
    }

    fn change_private_list(&self, change: impl FnOnce(&mut BTreeSet<String>)) -> Result<()> {
        let old = self.privacy()?.changed;
        let mut new = old.clone();
        change(&mut new);
        if new == old {
            return Ok(());
        }
        let list: String = new.iter().flat_map(|path| [path.as_str(), "\0"]).collect();
        durable::replace_flushed(&self.private_list(), list.as_bytes())
    }
}
