//! A client's record of a session, which can be very long.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// A turn's end is among the last lines, and holds the model's last words.
const TAIL_BYTES: u64 = 256 * 1024;

/// Its first line may be cut.
pub fn tail(transcript: &Path) -> Option<Vec<u8>> {
    let mut file = File::open(transcript).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok().map(|_| tail)
}
