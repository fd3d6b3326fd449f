//! Bringing the latest snapshot's records up to date with the disk, one directory at a time.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use gix::bstr::{BStr, BString, ByteSlice};
use gix::objs::Kind;
use rayon::prelude::*;

use super::cache::Cache;
use super::coverage::{MAX_DEPTH, Scope, is_reserved_name};
use super::disk::{Dir, Found, join, shown};
use super::index::{Index, hash};
use super::pending::Pending;
use super::record::{Entry, Listed, Node, Record, Subdir, Tracked};
use super::repository::Repository;
use super::watcher::Hints;
use crate::sys::{IoContext, Result};

#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub struct Scan<'a> {
    pub repository: &'a Repository,
    pub cache: &'a Cache,
    pub pending: Pending,
    /// New contents are only hashed, and nothing is written.
    pub is_dry: bool,
    pub max_file_bytes: u64,
    /// Loaded from the start if it has changed, and otherwise only if a tracked directory has no record.
    pub index: OnceLock<Index>,
    pub index_changed: bool,
    /// Blobs may have been pruned, so each is looked up, and read from the disk again if it is gone.
    pub verify_blobs: bool,
    pub is_parallel: bool,
    /// By the clock that stamps use.
    pub started: i64,
    pub deadline: Option<Instant>,
    /// Some entries were left as they were, so the result is progress and not a snapshot.
    pub ran_out_of_time: AtomicBool,
    /// A changed file has a second name, of which the watcher said nothing.
    pub found_hard_link: AtomicBool,
}

/// A directory about to be scanned.
pub struct Visit<'a> {
    /// `None` if it is tracked and not on disk.
    pub dir: Option<Dir>,
    pub path: BString,
    pub scope: Scope<'a>,
    pub tracked: Tracked,
    pub old: Node,
    pub hints: Option<&'a Hints>,
    /// Look at every entry, hinted at or not.
    pub everything: bool,
}

impl Scan<'_> {
    pub fn directory(&self, mut visit: Visit) -> Result<Subdir> {
        let known = visit.old.dir().and_then(|old| Some((old, self.cache.read(old.link).ok()?)));
        let (old, mut record) = known.map_or((None, Record::default()), |(old, record)| (Some(old), record));
        let summary = (record.stamp, record.rules, record.has_dot_git);

        let tracked = self.digest(visit.path.as_bstr(), visit.tracked, old)?;
        let listing = self.list(&visit, &mut record)?;
        let in_index = (tracked != old.map_or(0, |old| old.tracked)).then(|| self.tracked_in(&visit)).transpose()?;
        let (fresh, mut changed) = merge(&mut record, listing, in_index, visit.old == Node::Ignored);

        // Git treats a directory with tracked files as its own, whatever else is in it.
        let is_repository = visit.tracked.is_submodule() || (record.has_dot_git && !visit.tracked.is_dir());
        let is_nested = is_repository && !visit.scope.is_nested;
        if is_repository {
            visit.scope.enter_repository();
            if self.is_own_worktree(&visit) {
                // Its changes are recorded as its own turns, and are no news here.
                record = Record { has_dot_git: true, ..Record::default() };
                changed = old.is_none_or(|old| !old.is_nested);
            }
        }
        if let Some(dir) = &visit.dir {
            let has = |name: &str| record.get(name.as_bytes()).is_some_and(|entry| entry.listed == Listed::File);
            visit.scope.read_rules(dir, visit.path.as_bstr(), has)?;
        }
        let rules_changed = record.rules != Some(visit.scope.fingerprint);
        visit.everything |= rules_changed;

        let update =
            |(at, entry): (usize, &mut Entry)| self.entry(&visit, entry, rules_changed || fresh.get(at) == Some(&true));
        changed |= if self.is_parallel {
            let updates = record.entries.par_iter_mut().enumerate().with_min_len(8).map(update);
            updates.try_reduce(|| false, |a, b| Ok(a || b))?
        } else {
            record.entries.iter_mut().enumerate().map(update).try_fold(false, |a, b| b.map(|b| a || b))?
        };
        let is_complete = !self.ran_out_of_time.load(Relaxed) || !(rules_changed || fresh.contains(&true));
        record.rules = is_complete.then_some(visit.scope.fingerprint);

        let (link, tree) = match old {
            Some(old) if !changed && summary == (record.stamp, record.rules, record.has_dot_git) => {
                (old.link, old.tree)
            }
            Some(old) if !changed => (self.cache.append(&record)?, old.tree),
            _ => (self.cache.append(&record)?, self.repository.id_of(Kind::Tree, &record.git_tree())?),
        };
        Ok(Subdir {
            link,
            tree,
            tracked,
            was_ever_tracked: tracked != 0 || old.is_some_and(|old| old.was_ever_tracked),
            is_on_disk: visit.dir.is_some(),
            is_nested,
            has_hard_links: record.entries.iter().any(|entry| entry.node.has_hard_links()),
        })
    }

    /// Updates an entry if anything suggests that it should, and says whether it changed. A `fresh` one has new
    /// circumstances: how it is listed or tracked, or the rules.
    fn entry(&self, parent: &Visit, entry: &mut Entry, fresh: bool) -> Result<bool> {
        let hints = parent.hints.and_then(|hints| hints.children.get(&entry.name));
        let tracked_changed = || match entry.node {
            Node::Dir(old) if self.index_changed => {
                Ok(old.tracked != self.digest(join(&parent.path, &entry.name).as_bstr(), entry.tracked, Some(old))?)
            }
            _ => Ok::<_, crate::sys::Error>(false),
        };
        if !(parent.everything || fresh || hints.is_some() || entry.node.has_hard_links() || tracked_changed()?) {
            return Ok(false);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.ran_out_of_time.store(true, Relaxed);
            return Ok(false);
        }
        let node = match (entry.listed, &parent.dir) {
            (Listed::File, Some(dir)) => self.file(parent, dir, entry, fresh, hints.is_some_and(|it| it.is_exact))?,
            (Listed::Dir, _) => self.subdirectory(parent, entry, fresh, hints)?,
            _ if entry.tracked == Tracked::Dir => self.subdirectory(parent, entry, fresh, hints)?,
            _ => Node::Absent,
        };
        Ok(std::mem::replace(&mut entry.node, node) != node)
    }

    fn subdirectory(&self, parent: &Visit, entry: &Entry, fresh: bool, hints: Option<&Hints>) -> Result<Node> {
        if !fresh && entry.node == Node::Ignored {
            return Ok(Node::Ignored);
        }
        let (path, old) = (join(&parent.path, &entry.name), entry.node.dir());
        let is_ignored = parent.scope.ignores(path.as_bstr(), true);
        // One that has lost its last tracked file is still entered, or that file's deletion would go unseen.
        let holds_tracked = entry.tracked.is_dir() || old.is_some_and(|old| old.was_ever_tracked);
        if is_ignored && !holds_tracked && !entry.tracked.is_submodule() {
            return Ok(Node::Ignored);
        }
        let found = match &parent.dir {
            _ if parent.scope.depth >= MAX_DEPTH => Found::Unreadable,
            Some(dir) if entry.listed == Listed::Dir => dir.subdir(&entry.name).at("open", shown(&path))?,
            _ => Found::Gone,
        };
        let dir = match found {
            Found::Yes(dir) => Some(dir),
            Found::Unreadable => return Ok(Node::Closed),
            Found::Gone if entry.tracked != Tracked::Dir => return Ok(Node::Absent),
            Found::Gone => None,
        };
        if let Some(old) = old.filter(|old| dir.is_none() && !old.is_on_disk)
            && old.tracked == self.digest(path.as_bstr(), entry.tracked, Some(old))?
        {
            return Ok(entry.node);
        }
        let everything = parent.everything || hints.is_some_and(|it| it.is_dirty);
        let everything = everything || old.is_none_or(|old| old.is_on_disk != dir.is_some());
        let scope = parent.scope.descend(is_ignored);
        let visit = Visit { dir, path, scope, tracked: entry.tracked, old: entry.node, hints, everything };
        self.directory(visit).map(Node::Dir)
    }

    /// The names on disk, unless the directory's stamp shows that the record has them already.
    fn list(&self, visit: &Visit, record: &mut Record) -> Result<Option<Vec<(BString, bool)>>> {
        let Some(dir) = &visit.dir else {
            (record.stamp, record.has_dot_git) = (None, false);
            return Ok(Some(Vec::new()));
        };
        let stamp = dir.stamp().at("read", shown(&visit.path))?;
        if record.stamp == Some(stamp) {
            return Ok(None);
        }
        let mut names = dir.list().at("read", shown(&visit.path))?;
        record.stamp = stamp.is_settled(self.started).then_some(stamp);
        record.has_dot_git = names.iter().any(|(name, _)| name == ".git");
        names.retain(|(name, _)| !is_reserved_name(name.as_bstr()));
        if self.repository.config.precompose_unicode {
            for (name, _) in &mut names {
                *name = gix::utils::str::precompose_bstr(name.as_bstr().into()).into_owned();
            }
        }
        Ok(Some(names))
    }

    fn digest(&self, path: &BStr, tracked: Tracked, old: Option<Subdir>) -> Result<u64> {
        Ok(match (tracked, old) {
            (Tracked::Dir, Some(old)) if !self.index_changed => old.tracked,
            (Tracked::Dir, _) => self.load_index()?.digest(path),
            (Tracked::Sparse(item), _) if tracked.is_dir() => hash(item),
            _ => 0,
        })
    }

    fn tracked_in(&self, visit: &Visit) -> Result<Vec<(BString, Tracked)>> {
        Ok(match visit.tracked {
            Tracked::Dir => self.load_index()?.children(visit.path.as_bstr()),
            Tracked::Sparse(item) if visit.tracked.is_dir() => self
                .repository
                .tree(item.id)?
                .iter()
                .map(|(name, &item)| (name.clone(), Tracked::Sparse(item)))
                .collect(),
            _ => Vec::new(),
        })
    }

    pub fn load_index(&self) -> Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = Index::load(self.repository)?;
        Ok(self.index.get_or_init(|| index))
    }

    fn is_own_worktree(&self, visit: &Visit) -> bool {
        let pointer = visit.dir.as_ref().and_then(|dir| dir.read_rules(".git").ok()?);
        let target = pointer.and_then(|text| gix::discover::parse::gitdir(&text).ok());
        let worktrees = self.repository.common_dir.join("worktrees");
        target.is_some_and(|dir| dir.starts_with(worktrees))
    }
}

/// Takes in a new listing, new tracked names, or both. Returns which entries they affect, and whether any at all.
///
/// The files of a directory that `was_ignored` start out ignored, so that a change of rules does not create them.
fn merge(
    record: &mut Record,
    listing: Option<Vec<(BString, bool)>>,
    in_index: Option<Vec<(BString, Tracked)>>,
    was_ignored: bool,
) -> (Vec<bool>, bool) {
    if listing.is_none() && in_index.is_none() {
        return (Vec::new(), false);
    }
    let blank = (Listed::No, Tracked::No, None);
    let carry_over = |Entry { name, listed, tracked, node }| {
        let still_listed = if listing.is_some() { Listed::No } else { listed };
        let still_tracked = if in_index.is_some() { Tracked::No } else { tracked };
        (name, (still_listed, still_tracked, Some((listed, tracked, node))))
    };
    let mut merged: BTreeMap<_, _> = record.entries.drain(..).map(carry_over).collect();
    for (name, is_dir) in listing.into_iter().flatten() {
        merged.entry(name).or_insert(blank).0 = if is_dir { Listed::Dir } else { Listed::File };
    }
    for (name, tracked) in in_index.into_iter().flatten() {
        merged.entry(name).or_insert(blank).1 = tracked;
    }

    let (mut fresh, mut changed) = (Vec::with_capacity(merged.len()), false);
    for (name, (listed, tracked, old)) in merged {
        let is_fresh = old.is_none_or(|old| (old.0, old.1) != (listed, tracked));
        changed |= is_fresh;
        let node = match old {
            Some((was_listed, _, node)) if was_listed == listed || node.dir().is_some() => node,
            None if was_ignored && listed != Listed::No => Node::Ignored,
            _ => Node::Absent,
        };
        if (listed, tracked) != (Listed::No, Tracked::No) {
            record.entries.push(Entry { name, listed, tracked, node });
            fresh.push(is_fresh);
        }
    }
    (fresh, changed)
}
