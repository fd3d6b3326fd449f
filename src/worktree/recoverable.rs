//! Whether a deletion could be undone.

use std::path::Path;

use super::Worktree;
use super::coverage::{is_dependency_dir, is_secret_name};
use super::disk::Stat;
use crate::model::path::RepoPath;
use crate::sys::git;

impl Worktree {
    /// Whether a snapshot holds all that is at or under `path`. In doubt, it does not.
    pub fn covers(&self, path: &RepoPath) -> bool {
        let Some(top) = &self.project().top else { return false };
        let list = |flags: &[&str]| {
            let mut command = git::command(&self.project().git_dir);
            command.current_dir(top).args([
                "--work-tree",
                ".",
                "--literal-pathspecs",
                "ls-files",
                "-z",
                "--exclude-standard",
            ]);
            git::output(command.args(flags).args(["--", path.as_str()]))
                .ok()
                .and_then(|names| String::from_utf8(names).ok())
        };
        let is_ordinary = |name: &str| {
            !name.split('/').any(|it| it == ".git" || is_dependency_dir(it) || is_secret_name(it.as_bytes()))
        };
        // A directory in the list is another repository, and is excluded as any directory is.
        let are_stored = |siblings: &[&str]| {
            let Ok(scope) = self.scope_of(siblings[0].into()) else { return false };
            let exclusion =
                |name: &str| scope.exclusion(name.into(), &Stat::from(rustix::fs::lstat(top.join(name)).ok()?));
            siblings.iter().all(|name| is_ordinary(name) && exclusion(name).is_none())
        };
        is_ordinary(path.as_str())
            && list(&["--others", "--ignored"]).is_some_and(|ignored| ignored.is_empty())
            && list(&["--cached", "--others"]).is_some_and(|all| {
                let names: Vec<_> = all.split_terminator('\0').collect();
                names.chunk_by(|a, b| Path::new(a).parent() == Path::new(b).parent()).all(are_stored)
                    && !(all.is_empty() && top.join(path.as_str()).is_file())
            })
    }
}
