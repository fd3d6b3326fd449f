//! The event log: a chain of commits at `refs/ahub/log`, in a git directory of its own.
//!
//! `docs/storage.md` describes the format, and why a write needs only one flush.

mod append;
mod builder;
mod bundle;
mod chain;
mod checkpoint;
mod commit;
mod compact;
mod create;
mod history;
mod identity;
mod journal;
mod load;
mod objects;
mod pack;
mod repack;
mod repair;
pub mod sync;
mod watch;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use compact::Compaction;
pub use history::Stretch;
pub use repair::Repair;
pub use watch::Subscription;

use crate::model::rows::LoadError;
use crate::sys;

pub const LOG_REF: &str = "refs/ahub/log";
/// The version of the commits and checkpoints that this binary reads and writes.
pub const FORMAT: u32 = 1;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    System(#[from] sys::Error),
    #[error("the log is in format {0}, and this ahub reads format {FORMAT}")]
    NewerFormat(u32),
    #[error("the log is damaged: {0}")]
    Damaged(#[from] LoadError),
    #[error("the log holds events that this version of ahub does not know")]
    UnknownEvents,
    #[error(transparent)]
    Sync(#[from] sync::SyncError),
}

pub struct Log {
    dir: PathBuf,
    recall: load::Recall,
}

impl Log {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, recall: load::Recall::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn exists(&self) -> bool {
        self.clone_file().exists()
    }

    fn objects_dir(&self) -> PathBuf {
        self.dir.join("objects")
    }

    /// A view of the objects that has not listed the packs yet.
    fn objects(&self, hash: gix::hash::Kind) -> Rc<objects::Objects> {
        Rc::new(objects::Objects::new(self.objects_dir(), hash))
    }

    /// Whoever repacks holds the lock on it.
    fn packs_dir(&self) -> PathBuf {
        self.objects_dir().join("pack")
    }

    fn journal_file(&self) -> PathBuf {
        self.dir.join("journal")
    }

    /// Where a writer prepares files before moving them into place.
    fn staging_dir(&self) -> PathBuf {
        self.dir.join("staging")
    }
}
