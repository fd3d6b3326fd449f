//! Merges: those that HEAD has lately had, and those on the base branch that it lacks.

use gix::bstr::ByteSlice;
use jiff::Timestamp;

use super::revisions::commits_in;
use super::{Line, Worktree};
use crate::model::content::Oid;
use crate::model::path::WorktreeName;
use crate::model::pattern::Pattern;
use crate::sys::{Result, git};

/// Only this many of the newest commits are named.
const MAX_COMMITS: &str = "--max-count=20";

/// What other branches have on some paths that HEAD does not.
#[derive(Default)]
pub struct Lacking {
    pub commits: Vec<Oid>,
    /// Tips that are missing from this clone, or whose history is.
    pub unknown: Vec<Oid>,
}

impl Worktree {
    /// The commits on `paths` that the base branch, the upstream or `landed` have and HEAD lacks, newest first.
    pub fn lacking(&self, paths: &[Pattern], landed: &[Oid]) -> Result<Lacking> {
        let (repository, head) = (self.repository()?, self.head()?);
        let lines = [Line::Worktree(WorktreeName::main()), Line::Upstream];
        let outlook = self.outlook(&lines.iter().cloned().collect())?;
        let branches = lines.iter().filter_map(|line| outlook.branch(line)).map(|branch| branch.tip);
        let default_branch = repository.resolve("refs/remotes/origin/HEAD")?.map(Oid);
        let is_in_head = |tip: &Oid| Some(*tip) == head || outlook.fork(*tip).is_some_and(|it| it.base == Some(*tip));
        let tips = branches.chain(default_branch).chain(landed.iter().copied()).filter(|tip| !is_in_head(tip));

        let is_shallow = self.project.common_dir.join("shallow").exists();
        let is_comparable = |tip: &Oid| {
            let meets = |head| !is_shallow || repository.merge_base(head, *tip).is_ok_and(|base| base.is_some());
            repository.contains(tip.0) && head.is_some_and(meets)
        };
        let (tips, unknown): (Vec<_>, Vec<_>) = tips.partition(is_comparable);
        let Some(head) = head.filter(|_| !tips.is_empty()) else { return Ok(Lacking { commits: Vec::new(), unknown }) };
        let mut command = git::in_worktree(self.top()?);
        command.args(["rev-list", "--first-parent", MAX_COMMITS, &format!("^{head}")]);
        command.args(tips.iter().map(Oid::to_string)).arg("--").args(paths.iter().flat_map(Pattern::pathspecs));
        // A partial clone must not fetch for this.
        Ok(match git::output(command.env("GIT_NO_LAZY_FETCH", "1")) {
            Ok(ids) => Lacking { commits: commits_in(&ids), unknown },
            Err(_) => Lacking { commits: Vec::new(), unknown: [tips, unknown].concat() },
        })
    }

    /// The moves of HEAD by a merge or a pull since `time`, from and to, oldest first.
    pub fn merges_since(&self, time: Timestamp) -> Result<Vec<(Oid, Oid)>> {
        self.repository()?.merges_since(time.as_second())
    }

    /// The commits that took a branch from `old` to `new`, oldest first. A merge stands for all that it brought.
    pub fn steps_between(&self, old: Oid, new: Oid) -> Result<Vec<Oid>> {
        let mut command = git::command(&self.project.git_dir);
        command.args(["rev-list", "--ignore-missing", "--first-parent", "--reverse", MAX_COMMITS]);
        Ok(commits_in(&git::output(command.arg(new.to_string()).arg(format!("^{old}")))?))
    }

    /// The commit that git would take `name` for.
    pub fn commit_named(&self, name: &str) -> Option<Oid> {
        let mut command = git::command(&self.project.git_dir);
        command.args(["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        commits_in(&git::output(&mut command).ok()?).pop()
    }

    /// The page of the repository that it is fetched from, as in `https://github.com/owner/name`.
    pub fn home_page(&self) -> Result<Option<String>> {
        let repo = self.repository()?.gix.to_thread_local();
        let name = repo.remote_default_name(gix::remote::Direction::Fetch);
        let url = name.and_then(|name| {
            repo.config_snapshot().string(format!("remote.{name}.url").as_str()).map(|it| it.to_vec())
        });
        let page = |url: gix::Url| {
            let path = url.path.to_str_lossy();
            Some(format!("https://{}/{}", url.host()?, path.trim_matches('/').trim_end_matches(".git")))
        };
        Ok(url.and_then(|url| page(gix::url::parse(url.as_bstr()).ok()?)))
    }
}
