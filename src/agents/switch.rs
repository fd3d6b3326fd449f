//! What keeps an installed hook from acting.

use std::fs;
use std::path::PathBuf;

use crate::sys::{IoContext, Project, Result, if_exists};

pub const DISABLE_VARIABLE: &str = "AHUB_DISABLE";

/// Whether [`DISABLE_VARIABLE`] silences every hook when it has this value.
pub fn disables(value: &str) -> bool {
    !matches!(value, "" | "0")
}

pub fn is_disabled_here() -> bool {
    std::env::var(DISABLE_VARIABLE).is_ok_and(|value| disables(&value))
}

/// `ahub uninstall` keeps the log, and sessions that are running keep their hooks, so it turns a clone off.
pub fn is_on(project: &Project) -> bool {
    !marker(project).exists()
}

pub fn turn_on(project: &Project) -> Result<()> {
    if_exists(fs::remove_file(marker(project))).map(drop).at("delete", marker(project))
}

pub fn turn_off(project: &Project) -> Result<()> {
    fs::write(marker(project), "").at("write", marker(project))
}

fn marker(project: &Project) -> PathBuf {
    project.hub_dir().join("uninstalled")
}
