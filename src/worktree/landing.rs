//! Turning a merge that was made in memory into a commit, and moving a branch forward to it.

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::objs::{FindExt, Kind, Write};

use super::Worktree;
use super::overlay::Overlay;
use crate::model::content::Oid;
use crate::sys::{Context, Result, git};

impl Overlay<'_> {
    /// A commit's tree. No commit gives the empty one.
    pub fn tree_of(&self, commit: Option<Oid>) -> Result<Oid> {
        let Some(Oid(commit)) = commit else { return Ok(Oid(self.repository.hash.empty_tree())) };
        Ok(Oid(self.objects.find_commit(&commit, &mut Vec::new()).doing("read a commit")?.tree()))
    }

    /// `None` if the commits have no history in common.
    pub fn merge_base(&self, Oid(a): Oid, Oid(b): Oid) -> Result<Option<Oid>> {
        let mut graph = gix::revwalk::Graph::new(&self.objects, None);
        let bases = gix::revision::plumbing::merge_base(a, &[b], &mut graph).doing("find the merge base")?;
        Ok(bases.and_then(|bases| bases.into_iter().next()).map(Oid))
    }

    /// Stores the commit in the repository, with the user's identity. No ref leads to it yet.
    pub fn commit_merge(&self, tree: Oid, parents: [Oid; 2], message: &str) -> Result<Oid> {
        self.store(&self.repository.gix.to_thread_local(), tree.0, Kind::Tree)?;
        let mut command = git::command(&self.worktree.project.git_dir);
        command.arg("commit-tree").args(parents.iter().flat_map(|it| ["-p".into(), it.to_string()]));
        let id = git::output_given(command.arg(tree.to_string()), message.as_bytes())?;
        ObjectId::from_hex(id.trim()).map(Oid).doing("read the new commit's id")
    }

    /// Copies out of memory whatever the repository lacks of an object.
    fn store(&self, repository: &gix::Repository, id: ObjectId, kind: Kind) -> Result<()> {
        if self.repository.contains(id) {
            return Ok(());
        }
        for item in self.tree((kind == Kind::Tree).then_some(id))?.values() {
            if item.as_tree().is_some() {
                self.store(repository, item.id, Kind::Tree)?;
            } else if item.mode().is_some() {
                self.store(repository, item.id, Kind::Blob)?;
            }
        }
        let mut data = Vec::new();
        let object = self.objects.find(&id, &mut data).doing("read the merge")?;
        repository.objects.write_buf(kind, object.data).map(drop).doing("store the merge")
    }
}

impl Worktree {
    /// Moves the branch that is checked out here, and its files. Git refuses if that would touch any unsaved work.
    pub fn fast_forward(&self, to: Oid) -> Result<Result<(), String>> {
        let mut command = git::in_worktree(self.top()?);
        command.args(["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"]);
        git::attempt(command.arg(to.to_string()))
    }

    /// For a branch that is checked out nowhere. Git refuses if it is no longer at `from`.
    pub fn move_branch(&self, name: &str, from: Oid, to: Oid) -> Result<Result<(), String>> {
        let mut command = git::command(&self.project.git_dir);
        command.args(["update-ref", "-m", "ahub land", &format!("refs/heads/{name}")]);
        git::attempt(command.args([to.to_string(), from.to_string()]))
    }
}
