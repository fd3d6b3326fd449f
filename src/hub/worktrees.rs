//! `ahub worktree`: a work tree and a branch for an agent, under `.worktrees/`.
//!
//! Git runs the repository's hooks and filters for these, so they are not in the table that the `hub` tool serves.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::conflicts::merges::residents;
use super::{Access, Error, Hub, Result, sweep};
use crate::model::id::PeerRef;
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::text::{count, list, shortened, some_of};
use crate::sys::Project;
use crate::worktree::Worktree;

const DIR: &str = ".worktrees";
const MAX_NAME_BYTES: usize = 100;

#[derive(Debug)]
pub struct Add {
    pub name: String,
    /// If not the name.
    pub branch: Option<String>,
    /// Where a new branch starts, if not at HEAD.
    pub from: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct WorktreeView {
    pub name: WorktreeName,
    pub path: String,
    pub branch: Option<String>,
    /// Those who are in it, or have an open task there.
    pub peers: Vec<PeerRef>,
}

#[derive(Debug, Serialize)]
pub struct Removed {
    #[serde(flatten)]
    pub worktree: WorktreeView,
    pub branch_deleted: bool,
}

impl Hub {
    pub fn list_worktrees(&self) -> Result<Vec<WorktreeView>> {
        self.authorize("worktree list", Access::AnyPeer)?;
        self.project.worktrees().iter().map(|project| self.describe_worktree(project)).collect()
    }

    pub fn add_worktree(&self, Add { name, branch, from }: &Add) -> Result<WorktreeView> {
        self.authorize("worktree add", Access::AnyPeer)?;
        let (tree, dir, branch) = (self.require_worktree()?, self.place_for(name)?, branch.as_ref().unwrap_or(name));
        if branch.starts_with('-') || gix::refs::FullName::try_from(format!("refs/heads/{branch}")).is_err() {
            return Err(Error::invalid(
                format!("{branch:?} cannot be a branch's name"),
                "choose another with `--branch`",
            ));
        }
        if dir.symlink_metadata().is_ok() {
            return Err(Error::invalid(
                format!("{DIR}/{name} exists already"),
                "choose another name, or see `ahub worktree list`",
            ));
        }
        // A cloned repository must not choose a place elsewhere for ahub to write.
        if tree.committed(&RepoPath::new(DIR).expect("a plain name"))?.is_some() {
            return Err(Error::invalid(
                format!("{DIR} is a file in this repository"),
                "use `git worktree add`, then `ahub init`",
            ));
        }
        let is_new = tree.local_branch(branch)?.is_none();
        tree.exclude_dir(DIR)?;
        let added = tree.add_linked(&dir, branch, from.as_deref())?;
        let made = self.worktree_at(&dir);
        if let Some(made) = made.as_ref().filter(|_| is_new) {
            made.mark_own_branch(branch)?;
        }
        match (added, made) {
            (Ok(()), Some(made)) => self.describe_worktree(made.project()),
            (Err(complaint), Some(_)) => {
                let cause =
                    format!("{DIR}/{name} was made, but the repository's post-checkout hook failed: {complaint}");
                Err(crate::sys::Error::failed("finish", cause).into())
            }
            (added, None) => Err(refused_by_git(&added.err().unwrap_or_default())),
        }
    }

    /// The branch goes too if it was made for the work tree, unless `keep_branch`.
    pub fn remove_worktree(&self, name: &str, keep_branch: bool) -> Result<Removed> {
        self.authorize("worktree remove", Access::AnyPeer)?;
        let (here, dir) = (self.require_worktree()?, self.place_for(name)?);
        let Some(tree) = self.worktree_at(&dir) else {
            return Err(Error::invalid(format!("there is no work tree {DIR}/{name}"), "see `ahub worktree list`"));
        };
        if *tree.project() == self.project {
            return Err(Error::invalid(
                format!("this command is running in {DIR}/{name}"),
                "run it from the main work tree",
            ));
        }
        let worktree = self.describe_worktree(tree.project())?;
        // No turn can start there while this is held.
        let _lock = self.log.exists().then(|| self.sweep().and_then(|()| Ok(tree.lock()?))).transpose()?;
        let doomed_branch = tree.own_branch()?.filter(|_| !keep_branch);
        self.refuse_if_unsaved(&tree, name, doomed_branch.as_deref())?;
        here.remove_linked(&dir)?.map_err(|complaint| refused_by_git(&complaint))?;
        let _ = dir.parent().map(std::fs::remove_dir);
        let branch_deleted =
            doomed_branch.map(|name| here.delete_branch(&name)).transpose()?.is_some_and(|it| it.is_ok());
        Ok(Removed { worktree, branch_deleted })
    }

    fn refuse_if_unsaved(&self, tree: &Worktree, name: &str, doomed_branch: Option<&str>) -> Result<()> {
        let place = tree.project().worktree_name();
        let busy = self.read(|state| {
            let mut peers = state.peers();
            peers.retain(|peer| peer.turns.iter().any(|it| it.worktree == place && !sweep::is_orphaned(peer, it)));
            Ok(state.shorts(peers.iter().map(|peer| &peer.id)))
        })?;
        let (unsaved, commits) = (tree.unsaved(self.main_top()?)?, tree.commits_only_here(doomed_branch)?);
        let keep_commits = if doomed_branch.is_some() {
            "merge the commits, or add `--keep-branch`"
        } else {
            "put the commits on a branch"
        };
        let obstacles = [
            (!busy.is_empty()).then(|| (format!("a turn of {} is running", list(&busy)), "wait for the turn to end")),
            unsaved.in_progress.map(|what| (format!("{what} is under way"), "finish or abort it")),
            (!unsaved.files.is_empty())
                .then(|| (format!("not committed: {}", some_of(&unsaved.files)), "commit or delete the files")),
            (!unsaved.ignored.is_empty()).then(|| {
                (
                    format!("ignored, and nowhere else: {}", some_of(&unsaved.ignored)),
                    "move or delete the ignored files",
                )
            }),
            (commits > 0).then(|| (format!("{} on no other branch", count(commits, "commit")), keep_commits)),
        ];
        let (problems, remedies): (Vec<_>, Vec<_>) = obstacles.into_iter().flatten().unzip();
        if problems.is_empty() {
            return Ok(());
        }
        Err(Error::Unsaved {
            message: format!("{DIR}/{name} holds unsaved work: {}", problems.join("; ")),
            hint: remedies.join("; "),
        })
    }

    fn place_for(&self, name: &str) -> Result<PathBuf> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || name.len() > MAX_NAME_BYTES {
            let hint = "use up to 100 letters, digits, `.`, `_` and `-`; `--branch` can name the branch freely";
            return Err(Error::invalid(
                format!("{:?} cannot be a work tree's name", shortened(name, MAX_NAME_BYTES)),
                hint,
            ));
        }
        Ok(self.main_top()?.join(DIR).join(name))
    }

    fn main_top(&self) -> Result<&Path> {
        self.require_worktree().map(|_| self.project.main_top().expect("there is a work tree"))
    }

    /// The work tree of this clone whose top is `dir`.
    fn worktree_at(&self, dir: &Path) -> Option<Worktree> {
        let is_it =
            |it: &Project| it.is_top(dir) && it.common_dir == self.project.common_dir && it.git_dir != it.common_dir;
        Project::discover(dir).filter(is_it).map(|project| self.worktree_of(project))
    }

    fn describe_worktree(&self, project: &Project) -> Result<WorktreeView> {
        let name = project.worktree_name();
        Ok(WorktreeView {
            path: project.top.as_deref().unwrap_or(&project.git_dir).display().to_string(),
            branch: self.worktree_of(project.clone()).branch()?,
            peers: self.read(|state| Ok(state.shorts(residents(state).get(&name).into_iter().flatten())))?,
            name,
        })
    }
}

fn refused_by_git(complaint: &str) -> Error {
    Error::invalid(format!("git refused: {complaint}"), "see `git worktree list` and `git branch`")
}
