//! The watch on one work tree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use gix::bstr::{BStr, BString, ByteSlice};
use notify::event::ModifyKind;
use notify::{Config, ErrorKind, Event, EventKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode};
use notify::{WatchPathConfig, Watcher};

use super::journal::Journal;
use super::{Question, guard};
use crate::sys::{self, Project, durable};
use crate::worktree::{CoveredDirs, Dirty, Worktree};

/// inotify needs a watch on each directory. On macOS one watch covers a tree, and adding any restarts them all.
const WATCH_EACH_DIR: bool = cfg!(target_os = "linux");
const BARRIER_PATIENCE: Duration = Duration::from_secs(1);

pub enum Fault {
    /// Events were missed, or the work tree is not what it was. A new watch will do.
    LostTrack,
    /// No answer this time.
    Busy,
    Cannot(String),
}

impl From<sys::Error> for Fault {
    fn from(_: sys::Error) -> Self {
        Self::Busy
    }
}

impl From<notify::Error> for Fault {
    fn from(err: notify::Error) -> Self {
        Self::Cannot(match err.kind {
            ErrorKind::MaxFilesWatch => "the system is out of watches; raise fs.inotify.max_user_watches".into(),
            _ => err.to_string(),
        })
    }
}

pub struct TreeWatch {
    watcher: RecommendedWatcher,
    covered: CoveredDirs,
    top_inode: u64,
    shared: Arc<Shared>,
}

/// What the watcher's thread needs.
struct Shared {
    top: PathBuf,
    barrier_dir: PathBuf,
    seen: Mutex<Seen>,
    barrier_passed: Condvar,
}

#[derive(Default)]
struct Seen {
    journal: Journal,
    /// The directories whose events can be trusted.
    watched: BTreeSet<BString>,
    /// Directories whose watch must be added, renewed or removed. A watch follows a directory, not its name.
    unsettled: BTreeSet<BString>,
    /// The file whose creation is being waited for.
    barrier: Option<PathBuf>,
    is_lost: bool,
}

impl TreeWatch {
    pub fn new(project: Project) -> Result<Self, Fault> {
        let top = project.top.clone().ok_or(Fault::Busy)?;
        if is_remote(&top) {
            return Err(Fault::Cannot("its file system does not report changes made from elsewhere".into()));
        }
        let covered = CoveredDirs::new(&Worktree::new(project, 0));
        let barrier_dir = covered.scratch_dir().join("barrier");
        durable::ensure_dir(&barrier_dir)?;
        let top_inode = top.metadata().map_err(|_| Fault::Busy)?.ino();

        let shared = Arc::new(Shared { top, barrier_dir, seen: Mutex::default(), barrier_passed: Condvar::new() });
        // Opening and reading are left out, or one `grep -r` would overflow the queue. A write through a memory map
        // shows only as a close.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let listener = Arc::clone(&shared);
        let mut watcher =
            RecommendedWatcher::new(move |event| listener.hear(event), Config::default().with_event_kinds(kinds))?;
        watcher.watch(&shared.barrier_dir, RecursiveMode::NonRecursive)?;
        if !WATCH_EACH_DIR {
            watcher.watch(&shared.top, RecursiveMode::Recursive)?;
        }
        Ok(Self { watcher, covered, top_inode, shared })
    }

    pub fn is_lost(&self) -> bool {
        guard(&self.shared.seen).is_lost
    }

    pub fn answer(&mut self, question: &Question) -> Result<Dirty, Fault> {
        if question.top_inode != self.top_inode {
            return Err(Fault::LostTrack);
        }
        self.pass_barrier()?;
        self.follow_snapshot()?;
        Ok(guard(&self.shared.seen).journal.answer(question.since))
    }

    /// Events come in order, so once that of a file made now has come, so has every earlier one.
    fn pass_barrier(&self) -> Result<(), Fault> {
        let file = self.shared.barrier_dir.join(fastrand::u64(..).to_string());
        guard(&self.shared.seen).barrier = Some(file.clone());
        File::create(&file).and_then(|_| fs::remove_file(&file)).map_err(|_| Fault::LostTrack)?;
        let is_waiting = |seen: &mut Seen| seen.barrier.is_some() && !seen.is_lost;
        let waited =
            self.shared.barrier_passed.wait_timeout_while(guard(&self.shared.seen), BARRIER_PATIENCE, is_waiting);
        let (seen, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        match (seen.is_lost, wait.timed_out()) {
            (true, _) => Err(Fault::LostTrack),
            (_, true) => Err(Fault::Busy),
            _ => Ok(()),
        }
    }

    /// Watches exactly the directories that the latest snapshot entered. One that was not watched until now is dirty.
    fn follow_snapshot(&mut self) -> Result<(), Fault> {
        let (came_or_went, refreshed) = self.covered.refresh();
        let mut seen = guard(&self.shared.seen);
        let mut outdated = std::mem::take(&mut seen.unsettled);
        outdated.extend(came_or_went.iter().filter_map(|dir| seen.watched.take(dir)));
        let wanted: BTreeSet<_> =
            outdated.iter().chain(&came_or_went).filter(|it| self.covered.contains(it.as_bstr())).collect();
        for &dir in &wanted {
            seen.journal.record(dir.clone());
            seen.watched.insert(dir.clone());
        }
        drop(seen);
        if WATCH_EACH_DIR {
            for dir in &outdated {
                // It may have ended with its directory.
                let _ = self.watcher.unwatch(&self.shared.absolute(dir));
            }
            self.watch(wanted)?;
        }
        Ok(refreshed?)
    }

    /// A directory that has gone or is closed to us is tried again if the next snapshot still has it.
    fn watch(&mut self, dirs: BTreeSet<&BString>) -> Result<(), Fault> {
        let mut ops = Vec::new();
        for (dir, path) in dirs.into_iter().map(|dir| (dir, self.shared.absolute(dir))) {
            if path.is_dir() {
                let config = WatchPathConfig::new(RecursiveMode::NonRecursive).with_dereference_symlinks(false);
                ops.push(PathOp::Watch(path, config));
            } else {
                guard(&self.shared.seen).unsettle(dir.as_bstr());
            }
        }
        while !ops.is_empty()
            && let Err(err) = self.watcher.update_paths(ops)
        {
            match (err.source.kind, err.origin) {
                (kind @ ErrorKind::MaxFilesWatch, _) | (kind, None) => return Err(notify::Error::new(kind).into()),
                (_, Some(op)) => {
                    guard(&self.shared.seen).unsettle(self.shared.relative(op.as_path()).unwrap_or_default())
                }
            }
            ops = err.remaining;
        }
        Ok(())
    }
}

impl Shared {
    fn hear(&self, event: notify::Result<Event>) {
        let mut seen = guard(&self.seen);
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            seen.is_lost = true;
            return self.barrier_passed.notify_all();
        };
        let replaces =
            matches!(event.kind, EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        for path in &event.paths {
            if path.starts_with(&self.barrier_dir) || (replaces && *path == self.top) {
                seen.is_lost |= replaces && (*path == self.top || *path == self.barrier_dir);
                if seen.barrier.take_if(|barrier| barrier == path).is_some() || seen.is_lost {
                    self.barrier_passed.notify_all();
                }
            } else if let Some(path) = self.relative(path) {
                if replaces {
                    seen.unsettle(path);
                }
                if seen.watched.contains(path.rsplit_once_str("/").unwrap_or_default().0) {
                    seen.journal.record(path.to_owned());
                }
            }
        }
    }

    fn absolute(&self, dir: &[u8]) -> PathBuf {
        if dir.is_empty() { self.top.clone() } else { self.top.join(std::ffi::OsStr::from_bytes(dir)) }
    }

    fn relative<'a>(&self, path: &'a Path) -> Option<&'a BStr> {
        Some(path.strip_prefix(&self.top).ok()?.as_os_str().as_bytes().as_bstr())
    }
}

impl Seen {
    /// Whatever watches there are on `path` and beneath it no longer count.
    fn unsettle(&mut self, path: &BStr) {
        if let Some(dir) = self.watched.take(path) {
            // `0` follows `/` in ASCII.
            let [first, past] = [b"/", b"0"].map(|next| BString::from([&dir[..], next].concat()));
            self.unsettled.extend(self.watched.extract_if(first..past, |_| true).chain([dir]));
        }
    }
}

/// Network file systems and folders shared with a virtual machine's host.
#[cfg(target_os = "linux")]
fn is_remote(top: &Path) -> bool {
    // NFS, SMB, CIFS, SMB2, FUSE and virtiofs, 9p, VirtualBox, Ceph.
    const MAGIC: [i128; 8] =
        [0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x6573_5546, 0x0102_1997, 0x786f_4256, 0x00c3_6400];
    rustix::fs::statfs(top).is_ok_and(|it| MAGIC.contains(&i128::from(it.f_type)))
}

#[cfg(not(target_os = "linux"))]
fn is_remote(top: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(top).is_ok_and(|it| it.f_flags & MNT_LOCAL == 0)
}
