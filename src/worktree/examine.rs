//! Deciding what a snapshot records for one file, while reading and copying as little as it can.

use std::sync::atomic::Ordering::Relaxed;

use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::objs::Kind;

use super::attributes::{Filter, to_lf};
use super::coverage::is_secret_name;
use super::disk::{Dir, Found, Stat, Type, join, shown};
use super::index::Staged;
use super::record::{Body, Entry, File, Node, Tracked};
use super::repository::is_named;
use super::scan::{Scan, Visit};
use crate::model::content::{Mode, Uncovered};
use crate::sys::{IoContext, Result};

/// A file that cannot be taken over from the last snapshot as it is.
struct Subject<'a> {
    parent: &'a Visit<'a>,
    dir: &'a Dir,
    entry: &'a Entry,
    path: &'a BStr,
    stat: Stat,
    mode: Mode,
    /// The last snapshot's record, if its blob still exists.
    old: Option<File>,
    staged: Option<Staged>,
    is_exact: bool,
}

impl Scan<'_> {
    pub fn file(&self, parent: &Visit, dir: &Dir, entry: &Entry, fresh: bool, is_exact: bool) -> Result<Node> {
        let path = || join(&parent.path, &entry.name);
        // A file that was ignored stays so until it is tracked.
        let is_ignored = !entry.tracked.is_file()
            && (entry.node.is_ignored()
                || ((fresh || entry.node == Node::Absent) && parent.scope.ignores(path().as_bstr(), false)));
        // A change to an ignored `.env` is worth a mention; one to a build product is not.
        if is_ignored && ((!fresh && entry.node == Node::Ignored) || !is_secret_name(&entry.name)) {
            return Ok(Node::Ignored);
        }
        let stat = match dir.stat(&entry.name).map_err(|err| (err, path())) {
            Ok(Found::Yes(stat)) if stat.kind != Type::Dir => stat,
            Ok(Found::Unreadable) => return Ok(Node::Closed),
            Ok(_) => return Ok(Node::Absent),
            Err((err, path)) => return Err(err).at("read", shown(&path)),
        };

        let old = entry.node.file().filter(|old| !self.verify_blobs || self.is_intact(old));
        let needs_bytes = |old: &File| is_exact && matches!(old.body, Body::Indexed(_) | Body::Filtered { .. });
        if let Some(old) = old.filter(|old| !fresh && old.is_settled && old.stamp == stat.stamp && !needs_bytes(old)) {
            return Ok(Node::File(old));
        }

        let mode = if let Type::Blob(mode) = stat.kind { mode } else { Mode::File };
        let path = path();
        let index = self.index.get().filter(|_| entry.tracked.is_file());
        let staged = index.and_then(|index| index.staged(path.as_bstr(), &stat.stamp));
        let staged = staged.filter(|staged| !self.verify_blobs || self.repository.contains(staged.id));
        let subject = Subject { parent, dir, entry, path: path.as_bstr(), stat, mode, old, staged, is_exact };
        let Some(body) = self.body(&subject, is_ignored)? else { return Ok(Node::Absent) };
        let is_hard_linked = stat.is_hard_linked && body.stored().is_some();
        if is_hard_linked && !entry.node.has_hard_links() {
            self.found_hard_link.store(true, Relaxed);
        }
        Ok(Node::File(File {
            stamp: stat.stamp,
            is_settled: stat.stamp.is_settled(self.started) || staged.is_some_and(|staged| staged.is_fresh),
            is_hard_linked,
            mode,
            git_mode: self.git_mode(mode, entry.tracked),
            body,
        }))
    }

    /// `None` if the file has vanished.
    fn body(&self, file: &Subject, is_ignored: bool) -> Result<Option<Body>> {
        let Subject { entry, path, stat, old, staged, is_exact, .. } = *file;
        let scope = &file.parent.scope;
        let is_secret = !scope.is_nested && !entry.tracked.is_file() && is_secret_name(&entry.name);
        let withheld = if is_ignored { Some(Uncovered::Ignored) } else { is_secret.then_some(Uncovered::Secret) };
        if let Some(reason) = scope.exclusion(path, &stat) {
            return Ok(Some(Body::Unread(withheld.unwrap_or(reason))));
        }

        let same = old.filter(|old| old.is_settled && old.stamp == stat.stamp).map(|old| old.body);
        let clean = staged.filter(|staged| staged.is_fresh).map(|staged| staged.id);
        match (same, clean) {
            _ if withheld.is_some() => {}
            (Some(body @ Body::Kept(_)), _) => return Ok(Some(body)),
            _ if is_exact => {}
            (Some(body @ (Body::Indexed(_) | Body::Filtered { .. })), _) => return Ok(Some(body)),
            (_, Some(id)) if scope.filter(path, file.mode) == Filter::None => return Ok(Some(Body::Indexed(id))),
            _ => {}
        }

        let bytes = match file.dir.read(&entry.name, &stat, self.max_file_bytes).at("read", shown(path))? {
            Found::Yes(bytes) => bytes,
            Found::Gone => return Ok(None),
            Found::Unreadable => return Ok(Some(Body::Unread(withheld.unwrap_or(Uncovered::Unreadable)))),
        };
        let raw = self.repository.id_of(Kind::Blob, &bytes)?;
        let is_held = [old.and_then(|old| old.body.stored()), staged.map(|it| it.id)].contains(&Some(raw));
        let body = match withheld {
            Some(reason) => Body::Withheld(reason, raw),
            None if is_held || is_exact => Body::Kept(raw),
            None => without_copy(old, clean, raw, &bytes).unwrap_or(Body::Kept(raw)),
        };
        if body == Body::Kept(raw) && !is_held && !self.is_dry {
            self.pending.write(raw, &bytes)?;
        }
        Ok(Some(body))
    }

    fn is_intact(&self, file: &File) -> bool {
        let is_pending = |id| matches!(file.body, Body::Kept(_)) && self.pending.read(id).is_some();
        file.body.stored().is_none_or(|id| self.repository.contains(id) || is_pending(id))
    }

    fn git_mode(&self, on_disk: Mode, tracked: Tracked) -> Mode {
        let config = &self.repository.config;
        match (on_disk, tracked.mode()) {
            (Mode::Symlink, _) => Mode::Symlink,
            (_, Some(Mode::Symlink)) if !config.symlinks => Mode::Symlink,
            _ if config.file_mode => on_disk,
            (_, Some(Mode::Executable)) => Mode::Executable,
            _ => Mode::File,
        }
    }
}

/// How to record bytes that differ from git's blob only because git converts them: they are as they were, or `clean`.
fn without_copy(old: Option<File>, clean: Option<ObjectId>, raw: ObjectId, bytes: &[u8]) -> Option<Body> {
    match (old.map(|old| (old.body, old.stamp.size)), clean) {
        (Some((Body::Indexed(id), size)), _)
            if size == bytes.len() as u64 && is_named(id, Kind::Blob, &to_lf(bytes)) =>
        {
            Some(Body::Indexed(id))
        }
        (_, Some(staged)) => Some(Body::Filtered { raw, staged }),
        (Some((body @ Body::Filtered { .. }, _)), None) => (body.raw() == Some(raw)).then_some(body),
        _ => None,
    }
}
