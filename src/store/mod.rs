//! The event log: a chain of commits at `refs/ahub/log`, in a git directory of its own.
//!
//! `docs/storage.md` describes the format, and why a write needs only one flush.

mod append;
mod checkpoint;
mod commit;
mod create;
mod history;
mod journal;
mod load;
mod objects;
mod repack;
mod watch;

use std::path::{Path, PathBuf};

pub use history::Stretch;
pub use watch::Subscription;

use crate::model::id::CloneName;
use crate::model::rows::LoadError;
use crate::sys::{self, IoContext};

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

    /// Written last when the log is created, so it also says that the log is whole.
    fn clone_file(&self) -> PathBuf {
        self.dir.join("clone")
    }

    fn clone_name(&self) -> Result<Option<CloneName>> {
        let path = self.clone_file();
        let text = sys::if_exists(std::fs::read_to_string(&path)).at("read", &path)?;
        text.map(|text| text.trim().parse().map_err(|err| Error::Damaged(Box::new(err)))).transpose()
    }

    fn objects_dir(&self) -> PathBuf {
        self.dir.join("objects")
    }

    fn journal_file(&self) -> PathBuf {
        self.dir.join("journal")
    }

    /// Where a writer prepares files before moving them into place.
    fn staging_dir(&self) -> PathBuf {
        self.dir.join("staging")
    }
}
