//! Snapshots set against commits: what is uncommitted, and what a move of HEAD brought.

use std::collections::BTreeSet;

use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::objs::Kind;

use super::Locked;
use super::attributes::{Filter, to_lf};
use super::cache::{Cache, Link};
use super::changes::Side;
use super::disk::join;
use super::head::Effect;
use super::record::{Entry, Item};
use super::repository::is_named;
use super::snapshot::Snapshot;
use crate::model::content::{Change, Content, Mode, Oid, Uncovered};
use crate::model::path::RepoPath;
use crate::sys::Result;

impl Locked<'_> {
    /// From HEAD, as it would be checked out, to `now`. Paths that are not covered are left out.
    pub fn uncommitted(&self, now: &Snapshot) -> Result<Vec<Change>> {
        let cache = Cache::open(&self.scratch_dir())?;
        let head = self.repository()?.tree_of(now.head.commit.map(|commit| commit.0))?;
        let mut changes = Vec::new();
        self.against_tree(&cache, "".into(), head, Side::Known(now.root), &mut changes)?;
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// For the paths in `changes`, what checkouts, resets, merges and the like brought between the two snapshots: from
    /// the content in the commit left to that in the commit reached. Where the file was clean, that is the change's own.
    pub fn head_moves(&self, from: &Snapshot, to: &Snapshot, changes: &[Change]) -> Result<Vec<Change>> {
        if changes.is_empty() || from.head == to.head {
            return Ok(Vec::new());
        }
        let repository = self.repository()?;
        let mut moves = Vec::new();
        for it in repository.moves(from.head, to.head)? {
            moves.push((repository.tree_of(it.left)?, repository.tree_of(it.reached)?, it.effect));
        }

        let mut brought = Vec::new();
        for change in changes {
            let path = change.path.as_str().into();
            let lookup = |tree| repository.lookup(tree, path).map(|item| item.filter(|it| it.as_tree().is_none()));
            let mut span: Option<(Content, Content)> = None;
            let mut first_left = None;
            for &(left, reached, effect) in &moves {
                let (left, reached) = (lookup(left)?, lookup(reached)?);
                if left == reached {
                    continue;
                }
                let before = self.checked_out(path, left, change.before)?;
                let after = self.checked_out(path, reached, change.after)?;
                let file_followed = match effect {
                    Effect::IfCleanBefore => before == change.before,
                    Effect::IfCleanAfter => after == change.after,
                    Effect::Always => true,
                };
                if file_followed {
                    let is_back = *first_left.get_or_insert(left) == reached;
                    span = Some((span.map_or(before, |(before, _)| before), after)).filter(|_| !is_back);
                    first_left = first_left.filter(|_| !is_back);
                }
            }
            brought.extend(span.map(|(before, after)| Change { path: change.path.clone(), before, after }));
        }
        Ok(brought)
    }

    fn against_tree(
        &self,
        cache: &Cache,
        dir: &BStr,
        tree: ObjectId,
        now: Side<Link>,
        out: &mut Vec<Change>,
    ) -> Result<()> {
        if !matches!(now, Side::Known(_) | Side::Nothing) {
            return Ok(());
        }
        let repository = self.repository()?;
        let (committed, record) = (repository.tree(tree)?, now.record(cache)?);
        let names: BTreeSet<_> = committed.keys().chain(record.entries.iter().map(|entry| &entry.name)).collect();
        for name in names {
            let item = committed.get(name).copied();
            if item == record.get(name).and_then(Entry::item) {
                continue;
            }
            let (path, (file, subdir)) = (join(dir, name), now.child(&record, name));
            let subtree = item.and_then(Item::as_tree).unwrap_or(repository.hash.empty_tree());
            self.against_tree(cache, path.as_bstr(), subtree, subdir, out)?;

            let after = self.content(file)?;
            let Some(repo_path) = path.to_str().ok().and_then(|path| RepoPath::new(path).ok()) else { continue };
            if after.uncovered().is_none() && file != Side::Sparse {
                let before = self.checked_out(path.as_bstr(), item.filter(|it| it.as_tree().is_none()), after)?;
                if before != after && before.uncovered().is_none() {
                    out.push(Change { path: repo_path, before, after });
                }
            }
        }
        Ok(())
    }

    /// A commit's `item` as content on disk. That is `seen` if git would find no difference between the two.
    fn checked_out(&self, path: &BStr, item: Option<Item>, seen: Content) -> Result<Content> {
        let Some(item) = item else { return Ok(Content::Absent) };
        let Some(mode) = item.mode() else { return Ok(Content::NotCovered(Uncovered::NestedRepository)) };
        let (repository, id) = (self.repository()?, item.id);
        let config = &repository.config;
        let mode = match (mode, seen.mode()) {
            (Mode::Symlink, seen) if !config.symlinks => seen.unwrap_or(Mode::File),
            (Mode::File | Mode::Executable, Some(seen @ (Mode::File | Mode::Executable))) if !config.file_mode => seen,
            _ => mode,
        };
        let present = |blob| Ok(Content::Present { blob, mode });
        match seen {
            Content::NotCovered(_) => return Ok(seen),
            Content::Present { blob, .. } if blob.0 == id => return present(blob),
            _ => {}
        }

        let scope = self.scope_of(path)?;
        let line_endings = match (scope.filter(path, mode), repository.size_of(id)) {
            (Filter::Lfs, _) => return Ok(Content::NotCovered(Uncovered::Lfs)),
            (Filter::Opaque, _) => return Ok(Content::NotCovered(Uncovered::Filtered)),
            (_, None) => return Ok(Content::NotCovered(Uncovered::Unreadable)),
            (_, Some(size)) if size > self.max_file_bytes => return Ok(Content::NotCovered(Uncovered::TooLarge)),
            _ => scope.attributes.line_endings(path, config).filter(|_| item.mode() != Some(Mode::Symlink)),
        };
        let Some(line_endings) = line_endings else { return present(Oid(id)) };
        if let Some(blob) = seen.blob()
            && self.blob(blob)?.is_some_and(|bytes| is_named(id, Kind::Blob, &to_lf(&bytes)))
        {
            return present(blob);
        }
        match repository.blob(id).and_then(|blob| line_endings.check_out(&blob)) {
            Some(converted) => present(self.keep(&converted)?),
            None => present(Oid(id)),
        }
    }
}
