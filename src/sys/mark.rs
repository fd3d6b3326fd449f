//! An empty file whose time says when something last happened. Setting one needs no lock, and no room on the disk.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;

pub fn set(path: &Path) {
    let _ = File::options().append(true).create(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

pub fn time_of(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}
