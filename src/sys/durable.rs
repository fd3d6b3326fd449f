//! Writing files so that they survive a crash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};

use super::{IoContext, Result, if_exists};

/// Files opened at once, well under the 256 descriptors that macOS allows by default.
const BATCH: usize = 96;

/// Makes these files and directories durable, for much less than one flush each.
///
/// One that is missing is skipped: git has packed it meanwhile, and flushes its packs itself.
pub fn flush_all<P: AsRef<Path>>(paths: &[P]) -> Result<()> {
    for batch in paths.chunks(BATCH) {
        let files = batch.iter().filter_map(|path| if_exists(File::open(path)).at("open", path).transpose());
        let files = files.collect::<Result<Vec<_>>>()?;
        flush_batch(&files).at("flush", &batch[0])?;
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn flush_batch(files: &[File]) -> io::Result<()> {
    const FLUSH_THREADS: usize = 8;
    if files.len() > 1 {
        // This advice starts write-back without waiting, so the flushes below overlap on the device.
        for file in files {
            rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?;
        }
    }
    // Each flush waits for the device and then for a core. On a busy machine, waiting together is several times faster.
    let flush = |files: &[File]| files.iter().try_for_each(File::sync_all);
    let mut shares = files.chunks(files.len().div_ceil(FLUSH_THREADS).max(2));
    std::thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> =
            shares.map(|share| std::thread::Builder::new().spawn_scoped(scope, || flush(share))).collect();
        flush(own)?;
        others.into_iter().try_for_each(|thread| thread?.join().expect("flushing does not panic"))
    })
}

/// On macOS `fsync` only hands data to the drive, and one full flush at the end covers all of it.
#[cfg(not(target_os = "linux"))]
fn flush_batch(files: &[File]) -> io::Result<()> {
    files.iter().try_for_each(rustix::fs::fsync)?;
    files.last().map_or(Ok(()), File::sync_all)
}

/// Replaces `path` in one step. A power cut may leave it empty. The caller holds a lock that makes it the only writer.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let (staged, _) = stage(path, bytes)?;
    if exchange(&staged, path) { fs::remove_file(&staged) } else { fs::rename(&staged, path) }.at("replace", path)
}

/// Swaps two files, and says whether it could: both must exist, on a file system that can.
///
/// A rename over a file has ext4 write the new one out at once, which costs as much as a flush.
pub fn exchange(one: &Path, other: &Path) -> bool {
    rustix::fs::renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
}

/// As [`replace`], and the new content is durable on return.
pub fn replace_flushed(path: &Path, bytes: &[u8]) -> Result<()> {
    let (staged, file) = stage(path, bytes)?;
    file.sync_data().at("flush", &staged)?;
    fs::rename(&staged, path).at("replace", path)?;
    flush_all(path.parent().as_slice())
}

/// The name is fixed so that a killed writer's leftover is overwritten rather than piling up.
fn stage(path: &Path, bytes: &[u8]) -> Result<(PathBuf, File)> {
    let staged = path.with_added_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&staged).at("write", &staged)?;
    file.write_all(bytes).at("write", &staged)?;
    Ok((staged, file))
}

/// Creates one directory if it is missing, and says whether it did.
///
/// Missing parents are an error on purpose: a process that outlives its repository must not bring it back.
pub fn ensure_dir(path: &Path) -> Result<bool> {
    match fs::create_dir(path) {
        Ok(()) => Ok(true),
        Err(err) if err.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(err) => Err(err).at("create", path),
    }
}

/// Replaces a file that is someone else's in one step, through any symlink, keeping its permissions.
///
/// A new file gets `mode`, less the umask.
pub fn replace_theirs(path: &Path, content: &str, mode: u32) -> Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = path.parent().expect("a file has a directory");
    ensure_dir(dir)?;
    let old = if_exists(fs::metadata(path)).at("read", path)?.map(|file| file.permissions());
    let mut staged = tempfile::Builder::new();
    staged.permissions(old.clone().unwrap_or(fs::Permissions::from_mode(mode)));
    let mut staged = staged.tempfile_in(dir).at("write", path)?;
    old.map_or(Ok(()), |old| staged.as_file().set_permissions(old)).at("write", path)?;
    staged.write_all(content.as_bytes()).and_then(|()| staged.as_file().sync_data()).at("write", path)?;
    staged.persist(path).map(drop).at("replace", path)
}
