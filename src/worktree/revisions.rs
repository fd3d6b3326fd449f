//! The user's commits: which are new, what each changed, and who git says wrote a line.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::Path;

use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::objs::{CommitRef, Kind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::disk::join;
use super::head::Position;
use super::record::Item;
use super::repository::{Repository, lost};
use super::{Worktree, index};
use crate::model::content::{Change, Content, Oid};
use crate::model::path::RepoPath;
use crate::sys::{Context, Result, git, refs};

/// A pull of more commits than this is searched only as far as its newest.
const MAX_NEW_COMMITS: usize = 1000;

/// The commits that have been looked at: those that these tips lead to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    position: Option<Position>,
    tips: BTreeSet<Oid>,
}

#[derive(Debug, Default)]
pub struct Movement {
    /// Oldest first, without merges.
    pub new: Vec<Oid>,
    /// No branch, tag or work tree leads to these any more.
    pub abandoned: Vec<Oid>,
}

/// One line of a committed file, as `git blame` sees it.
pub struct Blamed {
    pub commit: Oid,
    pub author: String,
    /// Where the line was in that commit, counting from 0.
    pub path: Option<RepoPath>,
    pub line: usize,
}

impl Worktree {
    /// Whether HEAD has moved, even if only away and back. It costs a look at two small files.
    pub fn has_moved(&self, seen: &Seen) -> Result<bool> {
        Ok(seen.position != Some(self.repository()?.position()?))
    }

    /// What has happened to the branches since `seen`, which is brought up to date. No commit before `since` is new.
    pub fn movement(&self, seen: &mut Seen, since: Timestamp) -> Result<Movement> {
        let repository = self.repository()?;
        let position = repository.position()?;
        let previous = seen.position.replace(position).map(|it| it.commit);
        // The usual case, one plain commit, needs no walk.
        if let Some((head, previous)) = position.commit.zip(previous)
            && repository.parents(head.0).is_ok_and(|parents| parents == Vec::from_iter(previous.map(|it| it.0)))
        {
            seen.tips.retain(|tip| Some(*tip) != previous);
            seen.tips.insert(head);
            return Ok(Movement { new: vec![head], abandoned: Vec::new() });
        }

        let rev_list = |args: &[&str], input: String| {
            let mut command = git::command(&self.project.git_dir);
            command.args(["rev-list", "--ignore-missing", "--stdin"]).args(args);
            git::output_given(&mut command, input.as_bytes()).map(|ids| commits_in(&ids))
        };
        let lines = |prefix: &str, ids: &BTreeSet<Oid>| {
            ids.iter().map(|id| format!("{prefix}{id}\n")).collect::<Vec<_>>().concat()
        };
        let tips = BTreeSet::from_iter(rev_list(&["--no-walk", "--branches", "HEAD"], String::new())?);
        let (limit, since) = (format!("--max-count={MAX_NEW_COMMITS}"), format!("--max-age={}", since.as_second()));
        let mut movement = Movement::default();
        if !tips.is_subset(&seen.tips) {
            movement.new = rev_list(
                &["--no-merges", "--topo-order", "--reverse", &limit, &since],
                lines("", &tips) + &lines("^", &seen.tips),
            )?;
        }
        let left = &seen.tips - &tips;
        if !left.is_empty() {
            movement.abandoned =
                rev_list(&[&limit, &since, "--not", "--exclude=refs/stash", "--all"], lines("", &left))?;
            movement.abandoned.extend(left.iter().filter(|tip| !repository.contains(tip.0)));
        }
        seen.tips = tips;
        Ok(movement)
    }

    /// The commit that HEAD names, if there is one. A plain branch is read without opening the repository.
    pub fn head(&self) -> Result<Option<Oid>> {
        let name = self.branch()?.map(|branch| format!("refs/heads/{branch}"));
        if let Some(id) = name.map(|name| refs::read(&self.project.common_dir, &name)).transpose()?.flatten() {
            return Ok(Some(Oid(id)));
        }
        Ok(self.repository()?.head()?.map(Oid))
    }

    /// What a commit changed against its first parent, with contents as git stores them.
    pub fn commit_changes(&self, commit: Oid) -> Result<Vec<Change>> {
        let parent = self.repository()?.parents(commit.0)?.first().copied();
        self.changes_since(parent.map(Oid), commit)
    }

    pub fn changes_since(&self, base: Option<Oid>, commit: Oid) -> Result<Vec<Change>> {
        let (repository, mut changes) = (self.repository()?, Vec::new());
        let (old, new) = (repository.tree_of(base.map(|it| it.0))?, repository.tree_of(Some(commit.0))?);
        repository.diff_trees("".into(), old, new, &mut changes)?;
        Ok(changes)
    }

    /// As [`Self::commit_changes`], for one file. `None` if the commit has been pruned.
    pub fn commit_change(&self, commit: Oid, path: &RepoPath) -> Result<Option<Change>> {
        let repository = self.repository()?;
        let Ok(trees) = repository.trees_around(commit.0) else { return Ok(None) };
        let [before, after] = trees.map(|tree| repository.lookup(tree, path.as_str().into()).map(content));
        Ok(Some(Change { path: path.clone(), before: before?, after: after? }))
    }

    /// What a commit has at `path`, as git stores it.
    pub fn content_at(&self, commit: Option<Oid>, path: &RepoPath) -> Result<Content> {
        let repository = self.repository()?;
        Ok(content(repository.lookup(repository.tree_of(commit.map(|it| it.0))?, path.as_str().into())?))
    }

    /// `None` if the commit has been pruned.
    pub fn subject(&self, commit: Oid) -> Option<String> {
        let data = self.repository().ok()?.read(commit.0, Kind::Commit)?;
        Some(CommitRef::from_bytes(&data, commit.0.kind()).ok()?.message().summary().to_string())
    }

    /// What is staged in `index`, or in the user's own, against HEAD.
    pub fn staged(&self, index: Option<&Path>) -> Result<Vec<Change>> {
        let repository = self.repository()?;
        let (base, file) = (repository.head_tree()?, index.map_or(repository.git_dir.join("index"), Into::into));
        if let Some(tree) = index::known_tree(&self.top()?.join(file), repository.hash) {
            let mut changes = Vec::new();
            return repository.diff_trees("".into(), base, tree, &mut changes).map(|()| changes);
        }
        let (mut command, base) = (git::in_worktree(self.top()?), base.to_string());
        command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
        let raw = git::output(command.args(["diff-index", "--cached", "--ita-invisible-in-index", "-z", &base, "--"]))?;
        let fields: Vec<_> = raw.split_str("\0").collect();
        let change = |pair: &[&[u8]]| {
            let words: Vec<_> = pair[0].strip_prefix(b":")?.split_str(" ").collect();
            let side = |mode: usize| Some(content(item(words.get(mode)?, words.get(mode + 2)?)));
            Some(Change { path: RepoPath::new(pair[1].to_str().ok()?).ok()?, before: side(0)?, after: side(1)? })
        };
        Ok(fields.chunks_exact(2).filter_map(change).collect())
    }

    /// For these lines of the file in HEAD, counting from 0. It is git's own answer, so that it follows renames and
    /// honours the mailmap and `blame.ignoreRevsFile` just as `git blame` does.
    pub fn blame(&self, path: &RepoPath, lines: &RangeInclusive<usize>) -> Result<HashMap<usize, Blamed>> {
        let mut command = git::in_worktree(self.top()?);
        let range = format!("-L{},{}", lines.start() + 1, lines.end() + 1);
        let report = git::output(command.args([
            "blame",
            "--incremental",
            "--no-textconv",
            &range,
            "HEAD",
            "--",
            path.as_str(),
        ]))?;

        // Each group is `COMMIT THEN NOW COUNT`, the commit's details the first time it appears, and its file name.
        let (mut blamed, mut authors, mut group) = (HashMap::new(), HashMap::new(), None::<(ObjectId, [usize; 3])>);
        for (word, rest) in report.lines().filter_map(|line| line.split_once_str(" ")) {
            match (word, group) {
                (_, None) => {
                    let numbers: Vec<usize> = rest.to_str_lossy().split(' ').filter_map(|it| it.parse().ok()).collect();
                    group = ObjectId::from_hex(word).ok().zip(<[usize; 3]>::try_from(numbers).ok());
                }
                (b"author", Some((commit, _))) => drop(authors.insert(commit, rest.to_str_lossy().into_owned())),
                (b"filename", Some((commit, [then, now, count]))) => {
                    let (name, _) = gix::quote::ansi_c::undo(rest.into()).doing("read git's blame")?;
                    let (path, author) =
                        (RepoPath::new(name.to_string()).ok(), authors.get(&commit).cloned().unwrap_or_default());
                    let line = |n| Blamed {
                        commit: Oid(commit),
                        author: author.clone(),
                        path: path.clone(),
                        line: then - 1 + n,
                    };
                    blamed.extend((0..count).map(|n| (now - 1 + n, line(n))));
                    group = None;
                }
                _ => {}
            }
        }
        Ok(blamed)
    }
}

/// From lines that each hold an id.
pub(super) fn commits_in(lines: &[u8]) -> Vec<Oid> {
    lines.lines().filter_map(|hex| ObjectId::from_hex(hex).ok()).map(Oid).collect()
}

/// From the octal mode and the hex id that git's plumbing prints.
pub(super) fn item(mode: &[u8], id: &[u8]) -> Option<Item> {
    let mode = gix::objs::tree::EntryMode::try_from(u32::from_str_radix(mode.to_str().ok()?, 8).ok()?).ok()?;
    Some(Item { kind: mode.kind(), id: ObjectId::from_hex(id).ok().filter(|id| !id.is_null())? })
}

/// Anything but a file or a link counts as absent.
pub(super) fn content(item: Option<Item>) -> Content {
    item.and_then(|item| Some(Content::Present { blob: Oid(item.id), mode: item.mode()? })).unwrap_or(Content::Absent)
}

impl Repository {
    pub fn parents(&self, commit: ObjectId) -> Result<Vec<ObjectId>> {
        let data = self.read(commit, Kind::Commit).ok_or_else(|| lost(commit))?;
        Ok(CommitRef::from_bytes(&data, self.hash).doing("read a commit")?.parents().collect())
    }

    fn trees_around(&self, commit: ObjectId) -> Result<[ObjectId; 2]> {
        Ok([self.tree_of(self.parents(commit)?.first().copied())?, self.tree_of(Some(commit))?])
    }

    fn diff_trees(&self, dir: &BStr, old: ObjectId, new: ObjectId, out: &mut Vec<Change>) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let (old, new) = (self.tree(old)?, self.tree(new)?);
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
            let items = [old.get(name).copied(), new.get(name).copied()];
            if items[0] == items[1] {
                continue;
            }
            let path = join(dir, name);
            let [before, after] = items.map(|item| item.and_then(Item::as_tree).unwrap_or(self.hash.empty_tree()));
            self.diff_trees(path.as_bstr(), before, after, out)?;
            let [before, after] = items.map(content);
            let path = path.to_str().ok().and_then(|path| RepoPath::new(path).ok());
            out.extend(path.filter(|_| before != after).map(|path| Change { path, before, after }));
        }
        Ok(())
    }
}
