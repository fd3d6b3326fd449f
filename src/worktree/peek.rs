//! Reading one path as a snapshot would, without taking one.

use std::cell::OnceCell;

use gix::bstr::{BStr, ByteSlice};
use gix::objs::Kind;

use super::cache::Cache;
use super::coverage::{MAX_DEPTH, Scope, is_reserved_name, is_secret_name};
use super::disk::{Dir, Found, Type};
use super::index::Index;
use super::record::{Listed, Node, Record, Tracked};
use super::repository::Repository;
use super::{Locked, Worktree};
use crate::model::content::{Content, Oid, Uncovered};
use crate::model::path::RepoPath;
use crate::sys::{IoContext, Result};

impl Worktree {
    /// What `path` holds now, and its bytes if it is present. A directory is absent, as is anything behind a symlink.
    /// So is a missing file that would not be covered if it existed.
    pub fn peek(&self, path: &RepoPath) -> Result<(Content, Vec<u8>)> {
        let not_covered = |reason| Ok((Content::NotCovered(reason), Vec::new()));
        let repository = self.repository()?;
        let mut memory = Memory::new(self, repository)?;
        let mut dir = Dir::open(self.top()?).at("open", self.top()?)?;
        let mut scope = Scope::global(self)?;
        scope.read_rules(&dir, "".into(), |_| true)?;

        let mut uncovered = None;
        let full = path.as_str().as_bytes().as_bstr();
        for (so_far, name) in steps(full) {
            let stat = match dir.stat(name).at("read", path)? {
                Found::Yes(stat) if !is_reserved_name(name) => stat,
                Found::Gone => break,
                _ => return not_covered(Uncovered::Unreadable),
            };
            let was_ignored = memory.step(name, stat.kind == Type::Dir);
            if stat.kind == Type::Dir {
                dir = match dir.subdir(name).at("open", path)? {
                    Found::Yes(subdir) if scope.depth < MAX_DEPTH => subdir,
                    Found::Gone => break,
                    _ => return not_covered(Uncovered::Unreadable),
                };
                let is_ignored = scope.ignores(so_far, true);
                scope = scope.descend(is_ignored);
                let has_dot_git = dir.stat(b".git").at("read", path)?.ok().is_some();
                if uncovered.is_none() && (memory.was_submodule || has_dot_git) {
                    uncovered = match memory.tracked(so_far)? {
                        Tracked::Submodule(_) => Some(Uncovered::NestedRepository),
                        tracked if tracked.is_dir() || !has_dot_git || is_ignored => None,
                        _ => Some(Uncovered::NestedRepository),
                    };
                }
                if let Some(reason) = uncovered.filter(|_| so_far == full) {
                    return not_covered(reason);
                }
                scope.read_rules(&dir, so_far, |_| true)?;
                continue;
            }
            if so_far != full {
                break;
            }

            let is_ignored = was_ignored || scope.ignores(full, false);
            let if_untracked =
                if is_ignored { Some(Uncovered::Ignored) } else { is_secret_name(name).then_some(Uncovered::Secret) };
            if uncovered.is_none() && if_untracked.is_some() && !memory.tracked(full)?.is_file() {
                uncovered = if_untracked;
            }
            let mode = match (uncovered.or_else(|| scope.exclusion(full, &stat)), stat.kind) {
                (None, Type::Blob(mode)) => mode,
                (reason, _) => return not_covered(reason.unwrap_or(Uncovered::Unreadable)),
            };
            return match dir.read(name, &stat, self.max_file_bytes).at("read", path)? {
                Found::Yes(bytes) => {
                    Ok((Content::Present { blob: Oid(repository.id_of(Kind::Blob, &bytes)?), mode }, bytes))
                }
                Found::Gone => break,
                Found::Unreadable => not_covered(Uncovered::Unreadable),
            };
        }
        Ok((Content::Absent, Vec::new()))
    }

    /// A plain file's bytes, covered or not, for working out line numbers. Anything else is empty.
    pub fn lines_on_disk(&self, path: &RepoPath) -> Result<Vec<u8>> {
        let file = self.top()?.join(path);
        let is_plain = file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= self.max_file_bytes);
        Ok(is_plain.then(|| std::fs::read(file).ok()).flatten().unwrap_or_default())
    }

    /// The rules in force where `path` is, or would be.
    pub(super) fn scope_of(&self, path: &BStr) -> Result<Scope<'_>> {
        let mut dir = Dir::open(self.top()?).at("open", self.top()?)?;
        let mut scope = Scope::global(self)?;
        scope.read_rules(&dir, "".into(), |_| true)?;
        for (so_far, name) in steps(path) {
            let Some(subdir) = dir.subdir(name).at("open", super::disk::shown(so_far))?.ok() else { break };
            dir = subdir;
            scope.read_rules(&dir, so_far, |_| true)?;
        }
        Ok(scope)
    }
}

impl Locked<'_> {
    /// As [`Worktree::peek`], and the bytes go into the pending store.
    pub fn capture(&self, path: &RepoPath) -> Result<Content> {
        let (content, bytes) = self.peek(path)?;
        if let Some(Oid(id)) = content.blob() {
            self.pending().write(id, &bytes)?;
        }
        Ok(content)
    }
}

/// Each leading part of `path`, with its last name.
fn steps(path: &BStr) -> impl Iterator<Item = (&BStr, &BStr)> {
    let ends = path.find_iter("/").chain([path.len()]);
    ends.zip(path.split_str("/")).map(|(end, name)| (&path[..end], name.as_bstr()))
}

/// What the latest snapshot knows along a path: which files were ignored, and enough to spare loading the index.
struct Memory<'a> {
    repository: &'a Repository,
    cache: Option<Cache>,
    /// Of the directory reached so far.
    record: Option<Record>,
    /// Of the name reached so far, if the snapshot knows and the index has not changed since.
    tracked: Option<Tracked>,
    was_ignored: bool,
    was_submodule: bool,
    index: OnceCell<Index>,
}

impl<'a> Memory<'a> {
    fn new(worktree: &Worktree, repository: &'a Repository) -> Result<Self> {
        let cache = Cache::open_read_only(&worktree.scratch_dir())?;
        let record = cache.as_ref().and_then(|cache| cache.read(cache.header.root?.link).ok());
        let is_current = cache.as_ref().is_some_and(|cache| cache.header.index == Some(Index::stamp(repository)));
        let tracked = is_current.then_some(Tracked::Dir);
        Ok(Self {
            repository,
            cache,
            record,
            tracked,
            was_ignored: false,
            was_submodule: false,
            index: OnceCell::new(),
        })
    }

    /// Moves on to `name`, and says whether it was ignored.
    fn step(&mut self, name: &BStr, is_dir: bool) -> bool {
        let record = self.record.take();
        let entry = record.as_ref().and_then(|record| record.get(name));
        self.tracked = match self.tracked {
            Some(parent) if !parent.is_dir() => Some(Tracked::No),
            Some(_) if record.is_some() => Some(entry.map_or(Tracked::No, |entry| entry.tracked)),
            _ => None,
        };
        self.was_submodule = entry.is_some_and(|entry| entry.tracked.is_submodule());
        let listed = if is_dir { Listed::Dir } else { Listed::File };
        self.was_ignored |= entry.is_some_and(|entry| entry.listed == listed && entry.node.is_ignored());
        if let (Some(cache), Some(Node::Dir(dir))) = (&self.cache, entry.map(|entry| entry.node)) {
            self.record = cache.read(dir.link).ok();
        }
        self.was_ignored
    }

    /// Of `path`, which is where the steps have led.
    fn tracked(&self, path: &BStr) -> Result<Tracked> {
        if let Some(tracked) = self.tracked {
            return Ok(tracked);
        }
        let index = if let Some(index) = self.index.get() {
            index
        } else {
            let index = Index::load(self.repository)?;
            self.index.get_or_init(|| index)
        };
        index.lookup(self.repository, path)
    }
}
