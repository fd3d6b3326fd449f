//! Checks on the project's own sources and manual.

#![expect(clippy::unwrap_used, reason = "a failure in a test's helper should fail the test")]

mod api;
mod layers;
mod manual;

use std::fs;
use std::path::{Path, PathBuf};

/// Every file under `dir` with this extension, and its text. Tests run in the package's root.
fn files(dir: impl AsRef<Path>, extension: &str) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|it| it == extension) {
            found.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    found
}
