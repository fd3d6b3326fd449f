//! Reading and moving refs in git's files backend.
//!
//! gix's ref transaction loses writes beside `git pack-refs`, and a kill can leave `packed-refs.lock` behind, which
//! fails the user's `git gc`. This takes only the ref's own lock, in a way that can be recognised after a kill.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use gix::bstr::ByteSlice;
use gix::{ObjectId, oid};

use super::{IoContext, Result, durable, if_exists};

/// How long git may hold a ref's lock before the write gives up.
const FOREIGN_LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The id that `name` holds, or `None` if the ref is missing, empty or garbled.
pub fn read(git_dir: &Path, name: &str) -> Result<Option<ObjectId>> {
    let loose = git_dir.join(name);
    if let Some(text) = if_exists(fs::read(&loose)).at("read", &loose)? {
        return Ok(ObjectId::from_hex(text.trim()).ok());
    }
    let packed = git_dir.join("packed-refs");
    let text = if_exists(fs::read(&packed)).at("read", &packed)?.unwrap_or_default();
    let hex = text.lines().find_map(|line| line.strip_suffix(name.as_bytes())?.strip_suffix(b" "));
    Ok(hex.and_then(|hex| ObjectId::from_hex(hex).ok()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    Yes,
    /// The caller can redo the write after a power cut.
    No,
}

/// Points `name` at `id`. The caller's lock makes it the only ahub process that uses `scratch` or moves this ref.
pub fn write(git_dir: &Path, name: &str, id: &oid, scratch: &Path, flush: Flush) -> Result<()> {
    let target = git_dir.join(name);
    let lock = target.with_added_extension("lock");
    remove_dead_lock(&lock, scratch)?;

    let mut file = File::create_new(scratch).at("write", scratch)?;
    file.write_all(format!("{id}\n").as_bytes()).at("write", scratch)?;
    if flush == Flush::Yes {
        file.sync_data().at("flush", scratch)?;
    }

    let parents = || Path::new(name).ancestors().skip(1).map(|dir| git_dir.join(dir)).collect::<Vec<_>>();
    let mut changed_dirs = 1;
    let deadline = Instant::now() + FOREIGN_LOCK_PATIENCE;
    while let Err(err) = fs::hard_link(scratch, &lock) {
        match err.kind() {
            _ if Instant::now() > deadline => return Err(err).at("lock", &target),
            io::ErrorKind::AlreadyExists => std::thread::sleep(Duration::from_millis(1)),
            // `git pack-refs` removes the directories that it empties.
            io::ErrorKind::NotFound if git_dir.is_dir() => {
                changed_dirs = parents().len() - 1;
                let _ = parents().iter().rev().skip(1).try_for_each(|dir| durable::ensure_dir(dir).map(drop));
            }
            _ => return Err(err).at("lock", &target),
        }
    }
    if durable::exchange(scratch, &target) { fs::remove_file(&lock) } else { fs::rename(&lock, &target) }
        .at("replace", &target)?;
    fs::remove_file(scratch).at("remove", scratch)?;
    if flush == Flush::Yes {
        durable::flush_all(&parents()[..changed_dirs])?;
    }
    Ok(())
}

/// A lock that is the same file as `scratch`, or as its ref, was left by a killed ahub writer. Any other is git's.
pub fn remove_dead_lock(lock: &Path, scratch: &Path) -> Result<()> {
    let Some(leftover) = if_exists(fs::metadata(scratch)).at("read", scratch)? else {
        return Ok(());
    };
    let inode = |path: &Path| fs::metadata(path).ok().map(|file| file.ino());
    if inode(lock).is_some_and(|it| it == leftover.ino() || Some(it) == inode(&lock.with_extension(""))) {
        fs::remove_file(lock).at("remove", lock)?;
    }
    fs::remove_file(scratch).at("remove", scratch)
}
