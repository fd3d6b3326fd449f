//! Where a repository and its hub are on disk.

use std::path::{Component, Path, PathBuf};

use crate::model::path::{RepoPath, WorktreeName};

/// The directories of one clone, seen from one of its work trees. All are absolute and free of symlinks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// Holds `HEAD` and the index of this work tree.
    pub git_dir: PathBuf,
    /// Holds the objects and refs that all work trees share.
    pub common_dir: PathBuf,
    /// The top of this work tree; `None` in a bare repository.
    pub top: Option<PathBuf>,
}

impl Project {
    /// Finds the repository that holds `dir`, without reading any git configuration.
    pub fn discover(dir: &Path) -> Option<Self> {
        let (found, _trust) = gix::discover::upwards(&dir.canonicalize().ok()?).ok()?;
        let (git_dir, top) = found.into_repository_and_work_tree_directories();
        let git_dir = git_dir.canonicalize().ok()?;
        let common_dir = match gix::discover::path::from_plain_file(&git_dir.join("commondir")) {
            Some(relative) => git_dir.join(relative.ok()?).canonicalize().ok()?,
            None => git_dir.clone(),
        };
        Some(Self { git_dir, common_dir, top })
    }

    /// The private git directory that holds the log, and everything else that is ahub's alone.
    pub fn hub_dir(&self) -> PathBuf {
        self.common_dir.join("ahub")
    }

    /// Names this work tree within its clone: git's own name for a linked one, and `.` for the main one.
    pub fn worktree_name(&self) -> WorktreeName {
        match self.git_dir.file_name().filter(|_| self.git_dir != self.common_dir) {
            Some(name) => WorktreeName(name.to_string_lossy().into_owned()),
            None => WorktreeName::main(),
        }
    }

    /// Another work tree of this clone, if it is still there.
    pub fn sibling(&self, name: &WorktreeName) -> Option<Self> {
        if *name == self.worktree_name() {
            return Some(self.clone());
        }
        let dot_git = if *name == WorktreeName::main() {
            self.common_dir.clone()
        } else {
            let pointer = self.common_dir.join("worktrees").join(&name.0).join("gitdir");
            gix::discover::path::from_plain_file_relative_to_file(&pointer)?.ok()?
        };
        Self::discover(dot_git.parent()?).filter(|it| it.common_dir == self.common_dir && it.worktree_name() == *name)
    }

    /// Every work tree of this clone that is still there, the main one first.
    pub fn worktrees(&self) -> Vec<Self> {
        let linked = std::fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let mut names: Vec<_> = linked.map(|entry| WorktreeName(entry.file_name().to_string_lossy().into())).collect();
        names.sort();
        names.insert(0, WorktreeName::main());
        names.iter().filter_map(|name| self.sibling(name)).filter(|project| project.top.is_some()).collect()
    }

    /// The work tree of this clone that holds an absolute `path`. It may lie inside this one, or elsewhere.
    pub fn holder_of(&self, path: &Path) -> Option<Self> {
        let path = resolve(path);
        let top = path.ancestors().skip(1).find(|dir| self.top.as_deref() == Some(dir) || dir.join(".git").exists())?;
        if self.top.as_deref() == Some(top) {
            return Some(self.clone());
        }
        // A path in a nested repository still lies in this work tree, though it is not covered.
        let other = Self::discover(top).filter(|other| other.common_dir == self.common_dir);
        other.or_else(|| self.relative(&path).map(|_| self.clone()))
    }

    /// The work tree whose settings apply: the main one, or this one if the repository is bare.
    pub fn main_top(&self) -> Option<&Path> {
        let is_linked = self.git_dir != self.common_dir;
        if is_linked && self.common_dir.ends_with(".git") { self.common_dir.parent() } else { self.top.as_deref() }
    }

    /// Where an absolute `path` lies in this work tree, with symlinks followed. The path need not exist.
    pub fn locate_target(&self, path: &Path) -> Option<RepoPath> {
        self.relative(&resolve(path))
    }

    /// As [`Self::locate_target`], but a symlink as the last component is the link itself.
    pub fn locate(&self, path: &Path) -> Option<RepoPath> {
        match (path.parent(), path.file_name()) {
            (Some(dir), Some(name)) => self.relative(&resolve(dir).join(name)),
            _ => self.locate_target(path),
        }
    }

    /// Whether an absolute `path` is the top of this work tree.
    pub fn is_top(&self, path: &Path) -> bool {
        self.top.as_deref() == Some(&resolve(path))
    }

    fn relative(&self, resolved: &Path) -> Option<RepoPath> {
        RepoPath::new(resolved.strip_prefix(self.top.as_ref()?).ok()?.to_str()?).ok()
    }
}

/// Follows symlinks as far as the path exists, and takes the rest as written.
fn resolve(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|dir| Some((dir.canonicalize().ok()?, path.strip_prefix(dir).ok()?)));
    let (mut resolved, rest) = existing.unwrap_or((PathBuf::new(), path));
    for component in rest.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            other => resolved.push(other),
        }
    }
    resolved
}
