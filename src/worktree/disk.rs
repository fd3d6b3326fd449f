//! Reading the work tree through directory descriptors, which is fast and never follows a symlink.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use gix::bstr::{BStr, BString};
use rustix::fs::{AtFlags, FileType, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::model::content::Mode;

pub const SECOND: i64 = 1_000_000_000;

/// Nanoseconds since the epoch.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// What changes when a file or a directory's listing does. Times are nanoseconds since the epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
}

impl Stamp {
    /// All zero if there is nothing at `path`.
    pub fn of(path: &Path) -> Self {
        rustix::fs::stat(path).map(|stat| Stat::from(stat).stamp).unwrap_or_default()
    }

    /// Whether every write after `time` must change this stamp. A file system's clock moves in ticks, and a second
    /// write within one tick leaves no trace.
    pub fn is_settled(&self, time: i64) -> bool {
        let tick = if self.modified % SECOND == 0 { 2 * SECOND } else { SECOND / 100 };
        self.modified.max(self.changed) < time - 2 * tick
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Blob(Mode),
    Dir,
    /// A socket, pipe or device.
    Special,
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub kind: Type,
    pub stamp: Stamp,
    pub permissions: u32,
    pub is_hard_linked: bool,
}

impl From<rustix::fs::Stat> for Stat {
    #[allow(clippy::pedantic, clippy::unnecessary_cast, reason = "the fields' types differ among platforms")]
    fn from(stat: rustix::fs::Stat) -> Self {
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile if stat.st_mode & 0o100 != 0 => Type::Blob(Mode::Executable),
            FileType::RegularFile => Type::Blob(Mode::File),
            FileType::Symlink => Type::Blob(Mode::Symlink),
            FileType::Directory => Type::Dir,
            _ => Type::Special,
        };
        let time = |seconds: i64, nanos: i64| seconds.saturating_mul(SECOND).saturating_add(nanos);
        let stamp = Stamp {
            size: stat.st_size as u64,
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            inode: stat.st_ino as u64,
        };
        Self { kind, stamp, permissions: stat.st_mode as u32 & 0o777, is_hard_linked: stat.st_nlink > 1 }
    }
}

/// The outcome of reading something that others may change or forbid at any moment.
pub enum Found<T> {
    Yes(T),
    Gone,
    Unreadable,
}

impl<T> Found<T> {
    fn from(result: rustix::io::Result<T>) -> io::Result<Self> {
        match result {
            Ok(value) => Ok(Self::Yes(value)),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG) => Ok(Self::Gone),
            Err(Errno::ACCESS | Errno::PERM | Errno::INVAL | Errno::NXIO | Errno::NOTCONN) => Ok(Self::Unreadable),
            Err(err) => Err(err.into()),
        }
    }

    pub fn ok(self) -> Option<T> {
        match self {
            Self::Yes(value) => Some(value),
            Self::Gone | Self::Unreadable => None,
        }
    }
}

pub struct Dir(OwnedFd);

impl Dir {
    const FLAGS: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, Self::FLAGS, rustix::fs::Mode::empty())?))
    }

    /// A file or symlink of that name counts as gone.
    pub fn subdir(&self, name: &[u8]) -> io::Result<Found<Self>> {
        Found::from(rustix::fs::openat(self, name, Self::FLAGS | OFlags::NOFOLLOW, rustix::fs::Mode::empty()).map(Self))
    }

    pub fn stamp(&self) -> io::Result<Stamp> {
        Ok(Stat::from(rustix::fs::fstat(self)?).stamp)
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Found<Stat>> {
        Found::from(rustix::fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW).map(Stat::from))
    }

    /// Each name, and whether it is a directory.
    pub fn list(&self) -> io::Result<Vec<(BString, bool)>> {
        let mut names = Vec::new();
        let entries = Found::from(rustix::fs::Dir::read_from(self))?.ok();
        for entry in entries.into_iter().flatten() {
            let entry = entry?;
            let name = BStr::new(entry.file_name().to_bytes());
            let is_dir = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                FileType::Unknown => self.stat(name)?.ok().is_some_and(|stat| stat.kind == Type::Dir),
                known => known == FileType::Directory,
            };
            names.push((name.to_owned(), is_dir));
        }
        Ok(names)
    }

    /// A file's bytes or a link's target. A file that has grown past `limit` since `stat` is unreadable.
    pub fn read(&self, name: &[u8], stat: &Stat, limit: u64) -> io::Result<Found<Vec<u8>>> {
        match stat.kind {
            Type::Blob(Mode::Symlink) => {
                Found::from(rustix::fs::readlinkat(self, name, Vec::new()).map(std::ffi::CString::into_bytes))
            }
            Type::Blob(Mode::File | Mode::Executable) if stat.stamp.size <= limit => {
                // Without NONBLOCK, a pipe that has just taken the file's place would hang the open.
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let file = match Found::from(rustix::fs::openat(self, name, flags, rustix::fs::Mode::empty()))? {
                    Found::Yes(fd) => File::from(fd),
                    Found::Gone => return Ok(Found::Gone),
                    Found::Unreadable => return Ok(Found::Unreadable),
                };
                let mut bytes = Vec::with_capacity(usize::try_from(stat.stamp.size).unwrap_or(0) + 1);
                match file.take(limit.saturating_add(1)).read_to_end(&mut bytes) {
                    Ok(len) if len as u64 <= limit => Ok(Found::Yes(bytes)),
                    Err(err) if err.kind() != io::ErrorKind::IsADirectory => Err(err),
                    _ => Ok(Found::Unreadable),
                }
            }
            _ => Ok(Found::Unreadable),
        }
    }

    /// A small file of git's own, such as `.gitignore`. Like git, this passes over a symlink or an unreadable file.
    pub fn read_rules(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        const LIMIT: u64 = 100 << 20;
        match self.stat(name.as_bytes())?.ok().filter(|stat| stat.kind != Type::Blob(Mode::Symlink)) {
            Some(stat) => Ok(self.read(name.as_bytes(), &stat, LIMIT)?.ok()),
            None => Ok(None),
        }
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The path of `name` in the directory `dir`, where the top is the empty path.
pub fn join(dir: &[u8], name: &[u8]) -> BString {
    if dir.is_empty() { name.into() } else { [dir, b"/", name].concat().into() }
}

/// For messages.
pub fn shown(path: &[u8]) -> &Path {
    use std::os::unix::ffi::OsStrExt;
    Path::new(std::ffi::OsStr::from_bytes(if path.is_empty() { b"." } else { path }))
}
