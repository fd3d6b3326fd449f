//! What differs between two snapshots, at the cost of the directories that differ.

use std::collections::BTreeSet;

use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};

use super::Locked;
use super::attributes::to_crlf;
use super::cache::{Cache, Link};
use super::disk::join;
use super::record::{Body, Entry, File, Listed, Node, Record, Tracked};
use super::repository::lost;
use super::snapshot::Snapshot;
use crate::model::content::{Change, Content, Oid, Uncovered};
use crate::model::path::RepoPath;
use crate::sys::Result;

/// What one snapshot has at a path, taken either as a file (`T` is a [`File`]) or as a directory (a [`Link`]).
#[derive(Clone, Copy, PartialEq)]
pub enum Side<T> {
    Nothing,
    /// Tracked, but left out of a sparse checkout.
    Sparse,
    /// Nothing is known, so nothing is reported.
    Ignored,
    Hidden(Uncovered),
    Known(T),
}

impl Side<Link> {
    pub fn record(self, cache: &Cache) -> Result<Record> {
        if let Self::Known(link) = self { cache.read(link) } else { Ok(Record::default()) }
    }

    /// The entry `name` of this directory, whose record is `record`: as a file, and as a directory.
    pub fn child(self, record: &Record, name: &[u8]) -> (Side<File>, Self) {
        match self {
            Self::Known(_) => record.get(name).map_or((Side::Nothing, Side::Nothing), sides),
            Self::Nothing => (Side::Nothing, self),
            Self::Sparse => (Side::Sparse, self),
            Self::Ignored => (Side::Ignored, self),
            Self::Hidden(reason) => (Side::Hidden(reason), self),
        }
    }
}

fn sides(entry: &Entry) -> (Side<File>, Side<Link>) {
    match entry.node {
        Node::File(file) => (Side::Known(file), Side::Nothing),
        Node::Dir(dir) if dir.is_nested => {
            (Side::Hidden(Uncovered::NestedRepository), Side::Hidden(Uncovered::NestedRepository))
        }
        Node::Dir(dir) => (Side::Nothing, Side::Known(dir.link)),
        Node::Closed => (Side::Hidden(Uncovered::Unreadable), Side::Hidden(Uncovered::Unreadable)),
        Node::Ignored if entry.listed == Listed::Dir => (Side::Nothing, Side::Ignored),
        Node::Ignored => (Side::Ignored, Side::Nothing),
        Node::Absent if entry.tracked.is_dir() => (Side::Nothing, Side::Sparse),
        Node::Absent if matches!(entry.tracked, Tracked::Sparse(_)) => (Side::Sparse, Side::Nothing),
        Node::Absent => (Side::Nothing, Side::Nothing),
    }
}

impl Locked<'_> {
    /// The paths that differ, in order, with the exact bytes that were on disk.
    ///
    /// A nested repository is one path, whatever changed in it. Ignored files are left out unless named like a secret.
    pub fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        let cache = Cache::open(&self.scratch_dir())?;
        if from.root == to.root {
            return cache.read(from.root).map(|_| Vec::new());
        }
        let mut changes = Vec::new();
        self.compare(&cache, "".into(), Side::Known(from.root), Side::Known(to.root), &mut changes)
            .inspect_err(|_| self.distrust_cache())?;
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes.dedup_by(|a, b| a.path == b.path);
        Ok(changes)
    }

    fn compare(
        &self,
        cache: &Cache,
        dir: &BStr,
        from: Side<Link>,
        to: Side<Link>,
        out: &mut Vec<Change>,
    ) -> Result<()> {
        if from == to || from == Side::Ignored || to == Side::Ignored {
            return Ok(());
        }
        let (old, new) = (from.record(cache)?, to.record(cache)?);
        let is_unchanged = |entry: &Entry, other: &Record| {
            entry.node != Node::Absent && other.get(&entry.name).is_some_and(|it| it.node == entry.node)
        };
        let left = old.entries.iter().filter(|entry| !is_unchanged(entry, &new));
        let arrived = new.entries.iter().filter(|entry| old.get(&entry.name).is_none());
        for name in left.chain(arrived).map(|entry| &entry.name).collect::<BTreeSet<_>>() {
            let path = join(dir, name);
            let ((old_file, old_dir), (new_file, new_dir)) = (from.child(&old, name), to.child(&new, name));
            self.compare(cache, path.as_bstr(), old_dir, new_dir, out)?;

            let nested = |record: &Record| Some(record.get(name)?.node.dir().filter(|dir| dir.is_nested)?.link);
            let contents = match (nested(&old), nested(&new)) {
                (Some(old), Some(new)) => {
                    let mut inside = Vec::new();
                    self.compare(cache, path.as_bstr(), Side::Known(old), Side::Known(new), &mut inside)?;
                    (!inside.is_empty()).then_some([Content::NotCovered(Uncovered::NestedRepository); 2])
                }
                // A directory that cannot be seen into is not thereby full of new or deleted directories.
                _ if matches!(from, Side::Hidden(_)) && new_file == Side::Nothing => None,
                _ if matches!(to, Side::Hidden(_)) && old_file == Side::Nothing => None,
                _ => self.difference(old_file, new_file)?,
            };
            out.extend(contents.and_then(|contents| change(path.as_bstr(), contents)));
        }
        Ok(())
    }

    fn difference(&self, from: Side<File>, to: Side<File>) -> Result<Option<[Content; 2]>> {
        match (from, to) {
            (Side::Ignored, _) | (_, Side::Ignored) => return Ok(None),
            // A change of the sparse checkout brings and removes files, and alters none.
            (Side::Sparse, Side::Known(file)) | (Side::Known(file), Side::Sparse) if self.is_from_git(&file)? => {
                return Ok(None);
            }
            (Side::Known(old), Side::Known(new)) if is_same(&old, &new) => return Ok(None),
            _ => {}
        }
        let contents = [self.content(from)?, self.content(to)?];
        let is_change = match (from, to) {
            (Side::Known(old), Side::Known(new)) if contents.iter().any(|it| it.uncovered().is_some()) => {
                let raw = |file: File, content: Content| file.body.raw().or(content.blob().map(|blob| blob.0));
                let old_raw = raw(old, contents[0]);
                old.mode != new.mode || old_raw.is_none() || old_raw != raw(new, contents[1])
            }
            _ => contents[0] != contents[1],
        };
        Ok(is_change.then_some(contents))
    }

    fn is_from_git(&self, file: &File) -> Result<bool> {
        Ok(match file.body {
            Body::Kept(id) => self.pending().size_of(id).is_none() && self.repository()?.contains(id),
            Body::Indexed(_) | Body::Filtered { .. } => true,
            Body::Withheld(..) | Body::Unread(_) => false,
        })
    }

    pub(super) fn content(&self, side: Side<File>) -> Result<Content> {
        let file = match side {
            Side::Nothing | Side::Sparse => return Ok(Content::Absent),
            Side::Ignored => return Ok(Content::NotCovered(Uncovered::Ignored)),
            Side::Hidden(reason) => return Ok(Content::NotCovered(reason)),
            Side::Known(file) => file,
        };
        let blob = match file.body {
            Body::Kept(id) => {
                let is_held = self.pending().size_of(id).is_some() || self.repository()?.contains(id);
                Ok(is_held.then_some(id).ok_or_else(|| lost(id))?)
            }
            Body::Indexed(id) => self.as_it_was_on_disk(id, file.stamp.size)?,
            Body::Filtered { .. } => Err(Uncovered::Filtered),
            Body::Withheld(reason, _) | Body::Unread(reason) => Err(reason),
        };
        Ok(blob.map_or_else(Content::NotCovered, |id| Content::Present { blob: Oid(id), mode: file.mode }))
    }

    /// Converting line endings only ever removes carriage returns, so a file's size shows whether it had none, one
    /// on every line, or some mixture that cannot be rebuilt.
    fn as_it_was_on_disk(&self, id: ObjectId, size: u64) -> Result<Result<ObjectId, Uncovered>> {
        let repository = self.repository()?;
        if repository.size_of(id) == Some(size) {
            return Ok(Ok(id));
        }
        let Some(blob) = self.blob(Oid(id))? else { return Ok(Err(Uncovered::Unreadable)) };
        let crlf = to_crlf(&blob);
        Ok(match size {
            _ if size == blob.len() as u64 => Ok(id),
            _ if size == crlf.len() as u64 && !blob.contains_str("\r\n") => Ok(self.keep(&crlf)?.0),
            _ => Err(Uncovered::Filtered),
        })
    }
}

/// Whether the records alone show that the file did not change.
fn is_same(old: &File, new: &File) -> bool {
    let same_size = old.stamp.size == new.stamp.size;
    old.mode == new.mode
        && match (old.body, new.body) {
            (Body::Unread(Uncovered::Unreadable), _) | (_, Body::Unread(Uncovered::Unreadable)) => {
                old.stamp == new.stamp
            }
            (Body::Unread(_), _) | (_, Body::Unread(_)) => same_size && old.stamp.modified == new.stamp.modified,
            (Body::Indexed(old), Body::Indexed(new)) => same_size && old == new,
            _ if old.is_settled && old.stamp == new.stamp => true,
            (old, new) => old.raw().is_some() && old.raw() == new.raw(),
        }
}

/// A path that is not UTF-8 can be shown, but not named exactly, so its content is withheld.
fn change(path: &BStr, contents: [Content; 2]) -> Option<Change> {
    let is_lossy = !path.is_utf8();
    let [before, after] = contents
        .map(|it| if is_lossy && it != Content::Absent { Content::NotCovered(Uncovered::Unreadable) } else { it });
    Some(Change { path: RepoPath::new(path.to_str_lossy()).ok()?, before, after })
}
