//! The other branches as one work tree sees them: their tips, where they parted from HEAD, and which files they changed.
//!
//! Writers keep this in a disposable file, with the stamps of the refs that it rests on. While those stand, a reader
//! learns that no branch has changed a file without opening the repository.

use std::collections::BTreeSet;
use std::path::PathBuf;

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::disk::Stamp;
use super::{Locked, Worktree, head};
use crate::model::content::Oid;
use crate::model::path::{RepoPath, WorktreeName};
use crate::sys::{Result, checked, durable};

/// Change the number whenever [`Outlook`] changes shape.
const FILE: &str = "outlook-1";

/// Where to look for commits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Line {
    Branch(String),
    /// Whatever that work tree has checked out.
    Worktree(WorktreeName),
    /// The remote's branch that this work tree's follows, as it was last fetched.
    Upstream,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// As people write it. `None` for a detached HEAD.
    pub name: Option<String>,
    pub tip: Oid,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outlook {
    pub(super) head: Option<Oid>,
    lines: Vec<(Line, Option<Branch>)>,
    /// Only writers work these out, so a reader may lack any of them.
    pub(super) forks: Vec<Fork>,
    stamps: Vec<(PathBuf, Stamp)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fork {
    pub tip: Oid,
    /// Its merge base with HEAD.
    pub base: Option<Oid>,
    /// The checksums of the paths that differ between the base and the tip, in order.
    changed: Vec<u32>,
}

impl Outlook {
    /// `None` if there is none, or it is at HEAD, or there is no HEAD to compare it with.
    pub fn branch(&self, line: &Line) -> Option<&Branch> {
        let branch = self.lines.iter().find(|(it, _)| it == line)?.1.as_ref()?;
        (self.head? != branch.tip).then_some(branch)
    }

    pub(super) fn fork(&self, tip: Oid) -> Option<&Fork> {
        self.forks.iter().find(|fork| fork.tip == tip)
    }

    fn serves(&self, lines: &BTreeSet<Line>) -> bool {
        lines.iter().all(|line| self.lines.iter().any(|(it, _)| it == line))
            && self.stamps.iter().all(|(file, stamp)| Stamp::of(file) == *stamp)
    }
}

impl Fork {
    pub fn may_have_changed(&self, path: &RepoPath) -> bool {
        self.changed.binary_search(&crc32fast::hash(path.as_str().as_bytes())).is_ok()
    }
}

impl Worktree {
    pub fn outlook(&self, lines: &BTreeSet<Line>) -> Result<Outlook> {
        let kept = self.kept_outlook();
        if kept.serves(lines) {
            return Ok(kept);
        }
        let fresh = self.look(lines)?;
        let forks = if fresh.head == kept.head { kept.forks } else { Vec::new() };
        Ok(Outlook { forks: forks.into_iter().filter(|fork| fork.base.is_some()).collect(), ..fresh })
    }

    /// The kept outlook, if it is up to date.
    pub fn current_outlook(&self, lines: &BTreeSet<Line>) -> Option<Outlook> {
        Some(self.kept_outlook()).filter(|kept| kept.serves(lines))
    }

    /// `None` if there is no such branch.
    pub fn local_branch(&self, name: &str) -> Result<Option<Branch>> {
        let tip = self.repository()?.resolve(&format!("refs/heads/{name}"))?;
        Ok(tip.map(|tip| Branch { name: Some(name.into()), tip: Oid(tip) }))
    }

    /// What a work tree of this clone has checked out. `None` if it is gone, or has no commit.
    pub fn branch_of(&self, worktree: &WorktreeName) -> Result<Option<Branch>> {
        self.follow(&Line::Worktree(worktree.clone()), &mut |_| {})
    }

    fn look(&self, lines: &BTreeSet<Line>) -> Result<Outlook> {
        // Each file is stamped before it is read, so a change in between leaves a stamp that is out of date.
        let mut stamps: Vec<(PathBuf, Stamp)> = Vec::new();
        let mut stamp = |file: PathBuf| {
            if stamps.iter().all(|(known, _)| *known != file) {
                stamps.push((file.clone(), Stamp::of(&file)));
            }
        };
        for name in ["config", "packed-refs", "reftable/tables.list", "shallow"] {
            stamp(self.project.common_dir.join(name));
        }
        let head = self.follow(&Line::Worktree(self.project.worktree_name()), &mut stamp)?.map(|it| it.tip);
        let lines =
            lines.iter().map(|line| Ok((line.clone(), self.follow(line, &mut stamp)?))).collect::<Result<_>>()?;
        Ok(Outlook { head, lines, forks: Vec::new(), stamps })
    }

    /// `stamp` hears of each file that the answer rests on, besides those that all refs share.
    fn follow(&self, line: &Line, stamp: &mut dyn FnMut(PathBuf)) -> Result<Option<Branch>> {
        let common_dir = &self.project.common_dir;
        let (full_name, name) = match line {
            Line::Branch(name) => (format!("refs/heads/{name}"), Some(name.clone())),
            Line::Worktree(worktree) => {
                let is_main = *worktree == WorktreeName::main();
                let prefix = if is_main { "main-worktree".into() } else { format!("worktrees/{}", worktree.0) };
                let git_dir = if is_main { common_dir.clone() } else { common_dir.join(&prefix) };
                stamp(git_dir.join("HEAD"));
                stamp(git_dir.join("reftable/tables.list"));
                match git_dir.exists().then(|| head::branch(&git_dir)).transpose()? {
                    None => return Ok(None),
                    Some(Some(name)) => return self.follow(&Line::Branch(name), stamp),
                    Some(None) => (format!("{prefix}/HEAD"), None),
                }
            }
            Line::Upstream => {
                let own =
                    self.branch()?.and_then(|name| gix::refs::FullName::try_from(format!("refs/heads/{name}")).ok());
                let repo = self.repository()?.gix.to_thread_local();
                let tracking = own
                    .and_then(|own| repo.branch_remote_tracking_ref_name(own.as_ref(), gix::remote::Direction::Fetch));
                let Some(Ok(tracking)) = tracking else { return Ok(None) };
                (tracking.as_bstr().to_str_lossy().into_owned(), Some(tracking.shorten().to_string()))
            }
        };
        stamp(common_dir.join(&full_name));
        Ok(self.repository()?.resolve(&full_name)?.map(|tip| Branch { name, tip: Oid(tip) }))
    }

    fn kept_outlook(&self) -> Outlook {
        let data = std::fs::read(self.scratch_dir().join(FILE)).unwrap_or_default();
        // A copy of the repository has the original's file, which names the original's refs.
        let is_own = |it: &Outlook| it.stamps.iter().all(|(file, _)| file.starts_with(&self.project.common_dir));
        checked::decode(&data).filter(is_own).unwrap_or_default()
    }
}

impl Locked<'_> {
    /// Brings the kept outlook up to date.
    pub fn keep_outlook(&self, lines: &BTreeSet<Line>) -> Result<()> {
        let kept = self.kept_outlook();
        if kept.serves(lines) {
            return Ok(());
        }
        let (mut outlook, repository) = (self.look(lines)?, self.repository()?);
        let tips: BTreeSet<_> = lines.iter().filter_map(|line| outlook.branch(line)).map(|branch| branch.tip).collect();
        for (tip, head) in tips.into_iter().filter_map(|tip| Some((tip, outlook.head?))) {
            let old = kept.fork(tip).filter(|old| old.base.is_some());
            let base = match old {
                Some(old) if kept.head == outlook.head => old.base,
                _ => repository.merge_base(head, tip)?,
            };
            let changed = match (old, base) {
                (Some(old), _) if old.base == base => old.changed.clone(),
                (_, Some(base)) => {
                    let [old, new] = [base, tip].map(|commit| repository.tree_of(Some(commit.0)));
                    let differences = self.overlay()?.differences(old?, new?)?;
                    Vec::from_iter(differences.iter().map(|it| crc32fast::hash(&it.path)).collect::<BTreeSet<_>>())
                }
                (_, None) => Vec::new(),
            };
            outlook.forks.push(Fork { tip, base, changed });
        }
        durable::replace(&self.scratch_dir().join(FILE), &checked::encode(&outlook))
    }
}
