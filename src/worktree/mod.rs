//! The user's repository: what its files hold, snapshots of them, and the refs that keep a turn's contents.
//!
//! Nothing enters the user's object store until a turn is sealed. Before that, contents wait in a private pending
//! store and snapshots live in a private cache, so `git gc` cannot destroy an open turn and no garbage is left for it.

mod apply;
mod attributes;
mod cache;
mod changes;
mod checkout;
mod commits;
mod committing;
mod coverage;
mod disk;
mod examine;
mod glance;
mod head;
mod history;
mod index;
mod landing;
mod linked;
mod merge;
mod merged;
mod notes;
mod outlook;
mod overlay;
mod peek;
mod pending;
mod prepared;
mod private;
mod purge;
mod record;
mod recoverable;
mod repository;
mod revisions;
mod scan;
mod seal;
mod snapshot;
#[cfg(test)]
mod tests;
mod tidy;
mod turn_refs;
mod verify;
mod watcher;

use std::cell::OnceCell;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use apply::Applied;
pub use attributes::to_crlf;
pub use checkout::Checkout;
pub use committing::{Committed, IndexLock};
pub use coverage::{is_dependency_dir, is_reserved_name, is_secret_name};
pub use glance::{Glance, Omitted};
pub use history::Missing;
pub use linked::Unsaved;
pub use merge::{Clash, ClashKind, Merged};
pub use outlook::{Branch, Line, Outlook};
pub use overlay::Overlay;
use pending::Pending;
pub use private::Privacy;
use repository::Repository;
pub use revisions::Seen;
pub use snapshot::Snapshot;
pub use watcher::{CoveredDirs, Dirty, Token, Unwatched, Watcher};

use crate::model::content::Oid;
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::private::Signals;
use crate::sys::lock::DirLock;
use crate::sys::{Error, Project, Result, durable};

/// How long a snapshot or a seal may hold up an agent.
const PATIENCE: Duration = Duration::from_secs(10);

/// The scratch directory of a linked work tree is this, then git's name for it.
const LINKED_PREFIX: &str = "linked-";

/// One work tree of a clone. Its reads take no lock and write nothing.
pub struct Worktree {
    project: Project,
    max_file_bytes: u64,
    signals: Signals,
    patience: Duration,
    repository: OnceCell<Repository>,
    objects: Arc<OnceLock<Arc<repository::Objects>>>,
}

/// A work tree whose scratch data no other ahub process is changing.
pub struct Locked<'a> {
    worktree: &'a Worktree,
    _lock: DirLock,
}

impl Worktree {
    pub fn new(project: Project, max_file_bytes: u64) -> Self {
        Self {
            project,
            max_file_bytes,
            signals: Signals::NONE,
            patience: PATIENCE,
            repository: OnceCell::new(),
            objects: Arc::default(),
        }
    }

    /// Files whose names match are then not covered.
    pub fn hiding(self, signals: &Signals) -> Self {
        Self { signals: signals.clone(), ..self }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Another work tree of this clone, unless it has been removed.
    pub fn sibling(&self, name: &WorktreeName) -> Option<Self> {
        let project = self.project.sibling(name).filter(|project| project.top.is_some())?;
        Some(Self {
            objects: Arc::clone(&self.objects),
            ..Self::new(project, self.max_file_bytes).hiding(&self.signals)
        })
    }

    /// Where this work tree's snapshot cache, pending store and other short-lived files are.
    pub fn scratch_dir(&self) -> PathBuf {
        if self.project.git_dir == self.project.common_dir {
            self.trees_dir().join("main")
        } else {
            self.trees_dir().join(format!("{LINKED_PREFIX}{}", self.project.worktree_name().0))
        }
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        let dir = self.scratch_dir();
        if !dir.is_dir() {
            durable::ensure_dir(&self.trees_dir())?;
            durable::ensure_dir(&dir)?;
            durable::flush_all(&[self.trees_dir(), self.project.hub_dir()])?;
        }
        Ok(Locked { worktree: self, _lock: DirLock::acquire(&dir)? })
    }

    /// The blob that HEAD has at `path`, as git stores it.
    pub fn committed(&self, path: &RepoPath) -> Result<Option<(Oid, Vec<u8>)>> {
        let repository = self.repository()?;
        let found = repository.lookup(repository.head_tree()?, path.as_str().into())?;
        let blob = found.filter(|item| item.mode().is_some());
        Ok(blob.and_then(|item| Some((Oid(item.id), repository.blob(item.id)?))))
    }

    /// The branch that is checked out, or `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        head::branch(&self.project.git_dir)
    }

    /// For each path, whether the user's index has a file there.
    pub fn tracked(&self, paths: &[RepoPath]) -> Result<Vec<bool>> {
        let repository = self.repository()?;
        let index = index::Index::load(repository)?;
        paths.iter().map(|path| Ok(index.lookup(repository, path.as_str().into())?.is_file())).collect()
    }

    fn trees_dir(&self) -> PathBuf {
        self.project.hub_dir().join("trees")
    }

    /// The scratch directories of all work trees, present or removed, in one fixed order.
    fn scratch_dirs(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.trees_dir()).into_iter().flatten().flatten();
        let is_scratch = |name: &str| name == "main" || name.starts_with(LINKED_PREFIX);
        let mut dirs: Vec<_> =
            entries.filter(|it| is_scratch(&it.file_name().to_string_lossy())).map(|it| it.path()).collect();
        dirs.sort();
        dirs
    }

    fn pending(&self) -> Pending {
        Pending::at(&self.scratch_dir())
    }

    fn top(&self) -> Result<&Path> {
        let bare = || Error::failed("read the work tree", "the repository is bare");
        self.project.top.as_deref().ok_or_else(bare)
    }

    fn repository(&self) -> Result<&Repository> {
        if let Some(repository) = self.repository.get() {
            return Ok(repository);
        }
        let repository = Repository::open(&self.project, &self.objects)?;
        Ok(self.repository.get_or_init(|| repository))
    }
}

impl Deref for Locked<'_> {
    type Target = Worktree;

    fn deref(&self) -> &Worktree {
        self.worktree
    }
}
