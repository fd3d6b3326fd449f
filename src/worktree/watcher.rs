//! What a snapshot asks of a file watcher, and what a watcher needs to know from the snapshots.
//!
//! The watcher applies no ignore rules of its own. It watches exactly the directories that the latest snapshot
//! entered, and reports each as dirty when it starts to, since anything may have happened there in between.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gix::bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::Worktree;
use super::cache::{Cache, Link};
use super::disk::join;
use crate::sys::{Project, Result};

pub trait Watcher {
    /// What changed in the work tree between `since` and this call, or `None` if it is not being watched.
    fn dirty(&self, project: &Project, since: Option<Token>) -> Option<Dirty>;
}

/// A moment in the life of one watcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub watcher: u64,
    pub tick: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dirty {
    pub now: Token,
    /// Each path is relative to the top and stands for everything beneath it too, so the empty one means "unknown".
    pub paths: Vec<Vec<u8>>,
}

/// Knows nothing, so every snapshot looks at every file.
pub struct Unwatched;

impl Watcher for Unwatched {
    fn dirty(&self, _: &Project, _: Option<Token>) -> Option<Dirty> {
        None
    }
}

/// The paths that a scan must look at, as a tree of names.
#[derive(Default)]
pub struct Hints {
    /// This path, and everything beneath it.
    pub is_dirty: bool,
    /// This file's bytes must be captured.
    pub is_exact: bool,
    pub children: BTreeMap<BString, Hints>,
}

impl Hints {
    pub fn at(&mut self, path: &[u8]) -> &mut Self {
        let names = path.split_str("/").filter(|name| !name.is_empty());
        names.fold(self, |hints, name| hints.children.entry(name.into()).or_default())
    }
}

/// The directories that the latest snapshot entered, kept up to date at the cost of what changed.
pub struct CoveredDirs {
    scratch_dir: PathBuf,
    dirs: BTreeMap<BString, Link>,
}

impl CoveredDirs {
    pub fn new(worktree: &Worktree) -> Self {
        Self { scratch_dir: worktree.scratch_dir(), dirs: BTreeMap::new() }
    }

    pub fn scratch_dir(&self) -> &Path {
        &self.scratch_dir
    }

    /// The top is the empty path.
    pub fn contains(&self, dir: &BStr) -> bool {
        self.dirs.contains_key(dir)
    }

    /// Catches up with the latest snapshot. Returns the directories that came or went, even if it then fails.
    pub fn refresh(&mut self) -> (Vec<BString>, Result<()>) {
        let mut changed = Vec::new();
        let result = Cache::open_read_only(&self.scratch_dir).and_then(|cache| {
            let root = cache.as_ref().and_then(|cache| Some((cache, cache.header.root?)));
            root.map_or(Ok(()), |(cache, root)| self.visit(cache, "".into(), root.link, &mut changed))
        });
        (changed, result)
    }

    fn visit(&mut self, cache: &Cache, path: BString, link: Link, changed: &mut Vec<BString>) -> Result<()> {
        if self.dirs.get(&path) == Some(&link) {
            return Ok(());
        }
        let mut names = BTreeSet::new();
        for entry in cache.read(link)?.entries {
            if let Some(dir) = entry.node.dir().filter(|dir| dir.is_on_disk) {
                self.visit(cache, join(&path, &entry.name), dir.link, changed)?;
                names.insert(entry.name);
            }
        }
        let prefix = join(&path, b"");
        let beneath =
            self.dirs.range(prefix.clone()..).map_while(|(dir, _)| Some((dir, dir.strip_prefix(&prefix[..])?)));
        let is_gone = |rest: &[u8]| rest.split_str("/").next().is_some_and(|it| !it.is_empty() && !names.contains(it));
        let gone: Vec<_> = beneath.filter(|(_, rest)| is_gone(rest)).map(|(dir, _)| dir.clone()).collect();
        for dir in gone {
            self.dirs.remove(&dir);
            changed.push(dir);
        }
        if self.dirs.insert(path.clone(), link).is_none() {
            changed.push(path);
        }
        Ok(())
    }
}
