//! Packing the log's loose objects, in the background.

use std::fs::File;

use super::Log;
use crate::sys::git;

/// One of the 256 fan-out directories holding this many objects stands for about a thousand in all.
const LOOSE_SAMPLE_LIMIT: usize = 4;

impl Log {
    /// Runs beside later writers, who lose nothing to it. A geometric repack rewrites only the small, recent packs.
    pub(super) fn repack_if_due(&self) {
        if std::fs::read_dir(self.objects_dir().join("17")).map_or(0, Iterator::count) < LOOSE_SAMPLE_LIMIT {
            return;
        }
        // git inherits the locked directory as its input, so the lock lasts exactly as long as the repack does.
        let Some(lock) = File::open(self.packs_dir()).ok().filter(|dir| dir.try_lock().is_ok()) else {
            return;
        };
        let mut repack = git::command(&self.dir);
        repack.args([
            "-c",
            "pack.threads=1",
            "repack",
            "-d",
            "-n",
            "-q",
            "--geometric=2",
            "--depth=8",
            "--no-write-bitmap-index",
        ]);
        git::in_background(repack.current_dir(&self.dir).stdin(lock));
    }
}
