//! Locks that the kernel releases when their holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use super::{IoContext, Result};

/// An exclusive lock on a directory. With no lock file, there is none to go stale or to be deleted by mistake.
#[derive(Debug)]
pub struct DirLock(File);

impl DirLock {
    /// Waits its turn.
    pub fn acquire(dir: &Path) -> Result<Self> {
        let file = File::open(dir).at("open", dir)?;
        file.lock().at("lock", dir)?;
        Ok(Self(file))
    }

    /// Gives `None` if someone holds the lock.
    pub fn try_acquire(dir: &Path) -> Result<Option<Self>> {
        let file = File::open(dir).at("open", dir)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(err)) => Err(err).at("lock", dir),
        }
    }

    /// Whether the lock is free now, or becomes so within `patience`.
    pub fn is_free_within(dir: &Path, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while matches!(Self::try_acquire(dir), Ok(None)) {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(patience / 50);
        }
        true
    }
}

impl Drop for DirLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has just forked shares the descriptor.
        let _ = self.0.unlock();
    }
}
