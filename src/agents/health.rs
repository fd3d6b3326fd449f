//! When each client's hooks last ran and what went wrong in them, for `doctor`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;

use crate::model::text::{inert, shortened};
use crate::sys::logfile;

fn stamp_file(hub_dir: &Path, client: &str) -> PathBuf {
    hub_dir.join(format!("hook-{client}.ran"))
}

fn prefix(client: &str) -> String {
    format!("hook {client}: ")
}

pub fn mark_ran(hub_dir: &Path, client: &str) {
    let file = File::options().append(true).create(true).open(stamp_file(hub_dir, client));
    let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
}

pub fn last_ran(hub_dir: &Path, client: &str) -> Option<Timestamp> {
    std::fs::metadata(stamp_file(hub_dir, client)).and_then(|file| file.modified()).ok()?.try_into().ok()
}

pub fn record_error(client: &str, error: &dyn std::fmt::Display) {
    tracing::error!("{}{}", prefix(&inert(client)), inert(&shortened(&error.to_string(), 500)));
}

/// Oldest first.
pub fn recent_errors(hub_dir: &Path, client: &str) -> Vec<(Timestamp, String)> {
    let log = std::fs::read_to_string(logfile::path(hub_dir)).unwrap_or_default();
    let error = |line: &str| {
        let (head, message) = line.split_once(&format!("ERROR {}", prefix(client)))?;
        Some((head.trim().parse().ok()?, message.into()))
    };
    log.lines().filter_map(error).collect()
}
