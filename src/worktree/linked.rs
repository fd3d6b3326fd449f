//! Adding and removing linked work trees, and finding what would be lost with one. Git does the work.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use gix::bstr::ByteSlice;

use super::Worktree;
use super::coverage::{is_dependency_dir, is_secret_name};
use crate::sys::{Context, IoContext, Result, durable, git, if_exists};

/// A file in a linked work tree's git directory. It names the branch that was made for it.
const OWN_BRANCH_FILE: &str = "ahub-branch";

/// What exists only in one work tree.
#[derive(Debug, Default)]
pub struct Unsaved {
    /// Changed, staged or untracked.
    pub files: Vec<String>,
    /// Ignored, and either named like a secret or a repository of its own.
    pub ignored: Vec<String>,
    pub in_progress: Option<&'static str>,
}

impl Worktree {
    /// Hides a directory at the top of every work tree from git. `uninstall` leaves this, as it does the directory.
    pub fn exclude_dir(&self, name: &str) -> Result<()> {
        let (dir, line) = (self.project.common_dir.join("info"), format!("/{name}/"));
        let path = dir.join("exclude");
        let text = if_exists(fs::read(&path)).at("read", &path)?.unwrap_or_default();
        if text.lines().any(|it| it == line.as_bytes()) {
            return Ok(());
        }
        durable::ensure_dir(&dir)?;
        let gap = if text.is_empty() || text.ends_with(b"\n") { "" } else { "\n" };
        File::options()
            .append(true)
            .create(true)
            .open(&path)
            .and_then(|mut it| writeln!(it, "{gap}{line}"))
            .at("write", &path)
    }

    /// Checks out `branch` in `dir`, first making it at `start` if that is given. The inner error is git's refusal.
    pub fn add_linked(&self, dir: &Path, branch: &str, start: Option<&str>) -> Result<Result<(), String>> {
        let mut command = self.git()?;
        command.args(["worktree", "add", "--quiet"]);
        match start {
            Some(start) => command.args(["-b", branch, "--"]).arg(dir).arg(start),
            None if self.local_branch(branch)?.is_none() => command.args(["-b", branch, "--"]).arg(dir),
            None => command.arg("--").arg(dir).arg(branch),
        };
        git::attempt(&mut command)
    }

    /// Git refuses if it sees changes, or a lock. It deletes ignored files without a word.
    pub fn remove_linked(&self, dir: &Path) -> Result<Result<(), String>> {
        git::attempt(self.git()?.args(["worktree", "remove", "--"]).arg(dir))
    }

    /// Git refuses if another work tree has it checked out.
    pub fn delete_branch(&self, name: &str) -> Result<Result<(), String>> {
        git::attempt(self.git()?.args(["branch", "--delete", "--force", "--quiet", "--", name]))
    }

    pub fn mark_own_branch(&self, name: &str) -> Result<()> {
        durable::replace(&self.project.git_dir.join(OWN_BRANCH_FILE), name.as_bytes())
    }

    /// The branch that is checked out, if it was made for this work tree.
    pub fn own_branch(&self) -> Result<Option<String>> {
        let made = fs::read_to_string(self.project.git_dir.join(OWN_BRANCH_FILE)).ok();
        Ok(self.branch()?.filter(|name| Some(name) == made.as_ref()))
    }

    /// How many of HEAD's commits no tag, remote branch or local branch has, leaving `ignored_branch` aside.
    pub fn commits_only_here(&self, ignored_branch: Option<&str>) -> Result<usize> {
        let mut command = self.git()?;
        command.args(["rev-list", "--count", "--ignore-missing", "HEAD", "--not"]);
        command.args(ignored_branch.map(|name| format!("--exclude={name}")));
        let count = git::output(command.args(["--branches", "--remotes", "--tags", "--"]))?;
        count.trim().to_str_lossy().parse().doing("count commits")
    }

    /// An ignored file of which `main_top` has the same copy is not counted.
    pub fn unsaved(&self, main_top: &Path) -> Result<Unsaved> {
        let top = self.top()?;
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none"];
        let mut files: Vec<_> = self.list(&status)?.iter().filter_map(|it| it.get(3..)).map(String::from).collect();
        // `git status` does not look at files that are marked assume-unchanged or skip-worktree.
        for entry in self.list(&["ls-files", "-z", "-v", "--stage"])?.iter().filter(|it| !it.starts_with('H')) {
            if let Some((about, path)) = entry.split_once('\t').filter(|(_, path)| top.join(path).is_file()) {
                let id = git::output(self.git()?.args(["hash-object", "--", path]))?;
                files.extend((!about.contains(&*id.trim().to_str_lossy())).then(|| path.to_owned()));
            }
        }
        files.sort();
        files.dedup();

        let mut ignored = self.list(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?;
        ignored.retain(|path| {
            let is_precious =
                path.ends_with('/') || path.rsplit('/').next().is_some_and(|it| is_secret_name(it.as_bytes()));
            let is_a_copy =
                || fs::read(top.join(path)).is_ok_and(|own| fs::read(main_top.join(path)).is_ok_and(|it| it == own));
            // A link to the copy is no copy.
            let is_shared = || main_top.join(path).canonicalize().is_ok_and(|it| it.starts_with(top));
            is_precious && !path.split('/').any(is_dependency_dir) && (!is_a_copy() || is_shared())
        });
        Ok(Unsaved { files, ignored, in_progress: self.operation_under_way() })
    }

    fn list(&self, args: &[&str]) -> Result<Vec<String>> {
        let text = git::output(self.git()?.args(args))?;
        Ok(text.to_str_lossy().split_terminator('\0').map(Into::into).collect())
    }

    fn git(&self) -> Result<Command> {
        self.top().map(git::in_worktree)
    }
}
