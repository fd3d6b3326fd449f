//! The user's index, read for which names are tracked and for the ids of files that git has already hashed.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::index::Entry;
use gix::index::entry::{Flags, stat::Time};
use gix::objs::tree::EntryKind;

use super::disk::{SECOND, Stamp};
use super::record::{Item, Tracked};
use super::repository::Repository;
use crate::sys::{Context, Result};

pub struct Index {
    state: gix::index::State,
    written: i64,
    /// Running sums of a hash of each entry, so that any directory's digest is one subtraction.
    sums: OnceLock<Vec<u64>>,
}

/// A file's blob in the index.
#[derive(Clone, Copy)]
pub struct Staged {
    pub id: ObjectId,
    /// The file is as it was when git hashed it.
    pub is_fresh: bool,
}

impl Index {
    /// Git replaces the index and never writes into it, so this changes with every write.
    pub fn stamp(repository: &Repository) -> Stamp {
        Stamp::of(&repository.git_dir.join("index"))
    }

    pub fn load(repository: &Repository) -> Result<Self> {
        let written = Self::stamp(repository).modified;
        let (path, skip_checksum) = (repository.git_dir.join("index"), true);
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let file = gix::index::File::at_or_default(path, repository.hash, skip_checksum, options);
        Ok(Self { state: file.doing("read git's index")?.into(), written, sums: OnceLock::new() })
    }

    /// Changes when [`Self::children`] does for `dir` or any directory beneath it.
    pub fn digest(&self, dir: &BStr) -> u64 {
        let sums = self.sums.get_or_init(|| {
            let hashes = self.state.entries().iter().map(|entry| hash((entry.path(&self.state), tracked(entry))));
            let sums = hashes.scan(0, |sum: &mut u64, hash| {
                *sum = sum.wrapping_add(hash);
                Some(*sum)
            });
            [0].into_iter().chain(sums).collect()
        });
        let range = self.beneath(dir);
        sums[range.end].wrapping_sub(sums[range.start])
    }

    pub fn children(&self, dir: &BStr) -> Vec<(BString, Tracked)> {
        let mut children = Vec::new();
        let mut rest = self.beneath(dir);
        let skip = dir.len() + usize::from(!dir.is_empty());
        while let Some(entry) = rest.next().map(|at| self.state.entry(at)) {
            let path = entry.path(&self.state);
            match path[skip..].split_once_str("/") {
                // A sparse index names a whole directory with a closing slash.
                Some((name, b"")) => children.push((name.into(), tracked(entry))),
                Some((name, _)) => {
                    children.push((name.into(), Tracked::Dir));
                    rest.start = self.beneath(&path[..skip + name.len()]).end;
                }
                None => children.push((path[skip..].into(), tracked(entry))),
            }
        }
        children
    }

    pub fn lookup(&self, repository: &Repository, path: &BStr) -> Result<Tracked> {
        for end in path.find_iter("/").filter(|_| self.state.is_sparse()) {
            if let Some(sparse_dir) = self.entry(&path[..=end]) {
                return Ok(repository.lookup(sparse_dir.id, &path[end + 1..])?.map_or(Tracked::No, Tracked::Sparse));
            }
        }
        let as_dir = || if self.beneath(path).is_empty() { Tracked::No } else { Tracked::Dir };
        Ok(self.entry(path).map_or_else(as_dir, tracked))
    }

    pub fn staged(&self, path: &BStr, stamp: &Stamp) -> Option<Staged> {
        let entry = self.entry(path).filter(|it| it.stage_raw() == 0 && !it.flags.contains(Flags::INTENT_TO_ADD))?;
        let nanos = |time: Time| i64::from(time.secs) * SECOND + i64::from(time.nsecs);
        let is_fresh = nanos(entry.stat.mtime) == stamp.modified
            && nanos(entry.stat.ctime) == stamp.changed
            && u64::from(entry.stat.size) == stamp.size
            && u64::from(entry.stat.ino) == stamp.inode & u64::from(u32::MAX)
            // Otherwise the file could have changed again, after git read it, within the same tick.
            && stamp.modified.max(stamp.changed) < self.written;
        Some(Staged { id: entry.id, is_fresh })
    }

    fn entry(&self, path: &BStr) -> Option<&Entry> {
        self.state.entries().get(self.first_from(path)).filter(|entry| entry.path(&self.state) == path)
    }

    fn beneath(&self, dir: &BStr) -> Range<usize> {
        if dir.is_empty() {
            return 0..self.state.entries().len();
        }
        // `0` follows `/` in ASCII.
        self.first_from(&[dir.as_bytes(), b"/"].concat())..self.first_from(&[dir.as_bytes(), b"0"].concat())
    }

    fn first_from(&self, path: &[u8]) -> usize {
        self.state.entries().partition_point(|entry| entry.path(&self.state).as_bytes() < path)
    }
}

/// The tree that an index's entries make, if git has noted it there, as it does before the pre-commit hook.
///
/// The note follows the entries, which in a large repository take far longer to read than all the rest of the hook.
pub fn known_tree(index: &Path, hash: gix::hash::Kind) -> Option<ObjectId> {
    const NOTE_HEAD: usize = "TREE".len() + size_of::<u32>();
    let (file, mut header) = (File::open(index).ok()?, [0; 12]);
    file.read_exact_at(&mut header, 0).ok()?;
    let root = format!("\0{} ", u32::from_be_bytes(*header.last_chunk()?));
    let len = file.metadata().ok()?.len();
    let end_len = len.min(len / 16 + 4096);
    let mut end = vec![0; end_len.try_into().ok()?];
    file.read_exact_at(&mut end, len - end_len).ok()?;
    let note = end.rfind_iter("TREE").find_map(|at| end.get(at + NOTE_HEAD..)?.strip_prefix(root.as_bytes()))?;
    note.split_once_str("\n")?.1.get(..hash.len_in_bytes())?.try_into().ok()
}

fn tracked(entry: &Entry) -> Tracked {
    let item = Item { kind: entry.mode.to_tree_entry_mode().map_or(EntryKind::Blob, |mode| mode.kind()), id: entry.id };
    match item.mode() {
        _ if entry.flags.contains(Flags::SKIP_WORKTREE) => Tracked::Sparse(item),
        Some(mode) => Tracked::File(mode),
        None => Tracked::Submodule(entry.id),
    }
}

/// For fingerprints in the cache. Should a new Rust change the function, the cost is one rescan.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
