//! The daemon's files, and the lock that makes it the only one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::process::ProcessId;
use crate::sys::lock::DirLock;
use crate::sys::{IoContext, Project, Result, durable, if_exists, process};

/// The shortest limit among the supported systems, less the closing NUL.
const MAX_SOCKET_PATH: usize = 103;

/// `<hub>/daemon/`, which only its owner can enter.
pub struct Home {
    pub dir: PathBuf,
    /// The lock is on the git directory itself, which cannot be deleted from under a daemon by mistake.
    pub common_dir: PathBuf,
}

/// Written by a daemon once it answers requests.
#[derive(Debug, Serialize, Deserialize)]
pub struct Running {
    pub process: ProcessId,
    pub build: Option<Build>,
}

/// Orders binaries by age: by version, and then by when the file was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Build {
    version: Vec<u64>,
    written: SystemTime,
}

impl Build {
    /// `None` if this process's binary has been deleted or replaced.
    pub fn current() -> Option<Self> {
        let version = env!("CARGO_PKG_VERSION").split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        Some(Self { version, written: fs::metadata(std::env::current_exe().ok()?).ok()?.modified().ok()? })
    }
}

impl Running {
    pub fn is_outdated(&self) -> bool {
        self.build < Build::current()
    }
}

impl Home {
    pub fn of(project: &Project) -> Self {
        Self { dir: project.hub_dir().join("daemon"), common_dir: project.common_dir.clone() }
    }

    pub fn socket_file(&self) -> PathBuf {
        self.dir.join("socket")
    }

    pub fn running_file(&self) -> PathBuf {
        self.dir.join("running")
    }

    /// Exists from `ahub up` until `ahub kill`.
    pub fn wanted_file(&self) -> PathBuf {
        self.dir.join("wanted")
    }

    /// Exists from an unasked attempt to start the daemon until one succeeds.
    pub fn starting_file(&self) -> PathBuf {
        self.dir.join("starting")
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted_file().exists()
    }

    pub fn want(&self) -> Result<()> {
        if !self.is_wanted() {
            let created = fs::DirBuilder::new().mode(0o700).create(&self.dir);
            created.or_else(|err| if self.dir.is_dir() { Ok(()) } else { Err(err) }).at("create", &self.dir)?;
            File::create(self.wanted_file()).at("write", self.wanted_file())?;
            durable::flush_all(&self.dir.ancestors().take(2).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    pub fn try_lock(&self) -> Result<Option<DirLock>> {
        DirLock::try_acquire(&self.common_dir)
    }

    /// Whether a daemon is alive. This works in a sandbox that has no sockets and its own process ids.
    pub fn is_locked(&self) -> bool {
        File::open(&self.common_dir).is_ok_and(|dir| matches!(dir.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn running(&self) -> Option<Running> {
        let text = fs::read(self.running_file()).ok()?;
        serde_json::from_slice(&text).ok().filter(|_| self.is_locked())
    }

    /// As [`Self::running`], and sure not to be a dead daemon's record that its successor has yet to replace.
    pub fn answering(&self) -> Option<Running> {
        self.running().filter(|running| !process::is_gone(&running.process) && self.socket_file().exists())
    }

    /// Calls `bind` or `connect` with a path to the socket that is short enough for them.
    pub fn with_socket_path<T>(&self, call: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let path = self.socket_file();
        if path.as_os_str().len() <= MAX_SOCKET_PATH {
            return call(&path);
        }
        let link = tempfile::Builder::new()
            .prefix("ahub-")
            .make_in("/tmp", |link| std::os::unix::fs::symlink(&self.dir, link))?;
        call(&link.path().join("socket"))
    }
}

pub fn remove(path: &Path) -> Result<()> {
    if_exists(fs::remove_file(path)).at("remove", path).map(drop)
}
