//! Whether a deletion could be undone.

use super::Worktree;
use super::coverage::{is_dependency_dir, is_secret_name};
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
        // A directory in the list is another repository.
        let is_stored = |name: &str| {
            top.join(name).symlink_metadata().ok().is_none_or(|it| !it.is_dir() && it.len() <= self.max_file_bytes)
        };
        is_ordinary(path.as_str())
            && list(&["--others", "--ignored"]).is_some_and(|ignored| ignored.is_empty())
            && list(&["--cached", "--others"]).is_some_and(|all| {
                all.split_terminator('\0').all(|name| is_ordinary(name) && is_stored(name))
                    && !(all.is_empty() && top.join(path.as_str()).is_file())
            })
    }
}
