//! When each client's hooks last ran and what went wrong in them, for `doctor`.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::model::text::{inert, shortened};
use crate::sys::{logfile, mark};

fn stamp_file(hub_dir: &Path, client: &str) -> PathBuf {
    hub_dir.join(format!("hook-{client}.ran"))
}

fn prefix(client: &str) -> String {
    format!("hook {client}: ")
}

pub fn mark_ran(hub_dir: &Path, client: &str) {
    mark::set(&stamp_file(hub_dir, client));
}

pub fn last_ran(hub_dir: &Path, client: &str) -> Option<Timestamp> {
    mark::time_of(&stamp_file(hub_dir, client))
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
