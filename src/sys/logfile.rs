//! The one file in which the daemon and the hooks say what went wrong, since neither has a terminal.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

/// Past this size the file is set aside, replacing the one set aside before.
const MAX_BYTES: u64 = 1 << 20;

pub fn path(hub_dir: &Path) -> PathBuf {
    hub_dir.join("ahub.log")
}

/// Sends `tracing` events to the log file. It is opened anew for each one, so a quiet process never touches it.
pub fn capture_tracing(hub_dir: &Path) {
    let path = path(hub_dir);
    let has_logged = AtomicBool::new(false);
    // A file that has gone since is not put back, or deleting the repository could fail.
    let writer = move || {
        open(&path, !has_logged.swap(true, Ordering::Relaxed))
            .map_or_else(|_| Box::new(io::sink()) as Box<dyn io::Write>, |file| Box::new(file))
    };
    let _ = tracing_subscriber::fmt().with_writer(writer).with_target(false).log_internal_errors(false).try_init();
}

fn open(path: &Path, may_create: bool) -> io::Result<File> {
    let is_full = fs::metadata(path).is_ok_and(|file| file.len() > MAX_BYTES);
    if is_full {
        fs::rename(path, path.with_added_extension("old"))?;
    }
    File::options().append(true).create(may_create || is_full).mode(0o600).open(path)
}
