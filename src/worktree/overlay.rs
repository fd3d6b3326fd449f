//! Trees that exist only in memory, on top of the repository's objects.

use std::collections::BTreeSet;

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::objs::tree::Editor;
use gix::objs::{Exists, FindExt, Kind, Write};

use super::disk::join;
use super::record::Item;
use super::repository::{Repository, Tree};
use super::turn_refs::full_name;
use super::{Worktree, revisions};
use crate::model::content::{Content, Oid};
use crate::model::path::RepoPath;
use crate::sys::{Context, Result};

/// Whatever is added here is gone when this is dropped.
pub struct Overlay<'a> {
    pub(super) worktree: &'a Worktree,
    pub(super) repository: &'a Repository,
    pub(super) objects: gix::OdbHandle,
}

/// A file, link or submodule that two trees have differently.
pub(super) struct Difference {
    pub path: BString,
    pub new: Option<Item>,
}

impl Worktree {
    pub fn overlay(&self) -> Result<Overlay<'_>> {
        let repository = self.repository()?;
        let overlay = Overlay { worktree: self, repository, objects: repository.objects_in_memory() };
        // Git knows the empty tree without storing it.
        overlay.write(Kind::Tree, b"").map(|_| overlay)
    }
}

impl Overlay<'_> {
    /// The whole work tree as it was when a turn ended, if that is stored.
    pub fn tree_after(&self, turn: &str) -> Result<Option<Oid>> {
        let Ok(Some(root)) = self.repository.resolve(&full_name(turn)?) else { return Ok(None) };
        let after = self.repository.lookup(root, "after".into()).ok().flatten();
        Ok(after.and_then(Item::as_tree).map(Oid))
    }

    /// A directory or a submodule counts as absent.
    pub fn content(&self, tree: Oid, path: &RepoPath) -> Result<Content> {
        Ok(revisions::content(self.lookup(tree.0, path.as_str().into())?))
    }

    /// `None` if the blob is lost.
    pub fn blob(&self, blob: Oid) -> Result<Option<Vec<u8>>> {
        match self.objects.find_blob(&blob.0, &mut Vec::new()) {
            Ok(found) => Ok(Some(found.data.into())),
            Err(_) => self.worktree.blob(blob),
        }
    }

    pub fn has_blob(&self, id: ObjectId) -> bool {
        self.objects.exists(&id) || self.worktree.blob(Oid(id)).is_ok_and(|it| it.is_some())
    }

    pub fn keep(&self, bytes: &[u8]) -> Result<Oid> {
        self.write(Kind::Blob, bytes).map(Oid)
    }

    /// `tree` with these files put in or, where they are not present, taken out.
    pub fn with(&self, tree: Oid, files: &[(RepoPath, Content)]) -> Result<Oid> {
        if files.is_empty() {
            return Ok(tree);
        }
        let root = self.objects.find_tree(&tree.0, &mut Vec::new()).doing("read a tree")?.into_owned();
        let mut editor = Editor::new(root, &self.objects, self.repository.hash);
        // Removals go first, since a file may take the place of a directory, or the reverse.
        for (path, _) in files.iter().filter(|(_, content)| content.blob().is_none()) {
            editor.remove_if_leaf(path.as_str().split('/')).doing("edit a tree")?;
        }
        for (path, content) in files {
            if let Content::Present { blob, mode } = *content {
                editor.upsert(path.as_str().split('/'), Item::blob(mode, blob.0).kind, blob.0).doing("edit a tree")?;
            }
        }
        editor.write(|tree| self.objects.write(tree)).map(Oid).doing("edit a tree")
    }

    /// The files that two trees have differently.
    pub fn changed_paths(&self, old: Oid, new: Oid) -> Result<Vec<RepoPath>> {
        let differences = self.differences(old.0, new.0)?;
        Ok(differences.iter().filter_map(|it| RepoPath::new(it.path.to_str_lossy()).ok()).collect())
    }

    pub(super) fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        self.objects.write_buf(kind, data).doing("hash an object")
    }

    pub(super) fn tree(&self, id: Option<ObjectId>) -> Result<Tree> {
        let Some(id) = id else { return Ok(Tree::new()) };
        let mut data = Vec::new();
        let entries = self.objects.find_tree(&id, &mut data).doing("read a tree")?.entries.into_iter();
        Ok(entries.map(|it| (it.filename.into(), Item { kind: it.mode.kind(), id: it.oid.into() })).collect())
    }

    pub(super) fn lookup(&self, tree: ObjectId, path: &BStr) -> Result<Option<Item>> {
        path.split_str("/").try_fold(Some(Item::tree(tree)), |dir, name| {
            let Some(dir) = dir.and_then(Item::as_tree) else { return Ok(None) };
            let mut data = Vec::new();
            let mut entries = self.objects.find_tree_iter(&dir, &mut data).doing("read a tree")?.flatten();
            Ok(entries.find(|it| it.filename == name).map(|it| Item { kind: it.mode.kind(), id: it.oid.into() }))
        })
    }

    pub(super) fn differences(&self, old: ObjectId, new: ObjectId) -> Result<Vec<Difference>> {
        let (mut found, mut dirs) = (Vec::new(), vec![(BString::default(), [Some(old), Some(new)])]);
        while let Some((dir, [old, new])) = dirs.pop() {
            let (old, new) = (self.tree(old)?, self.tree(new)?);
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let items = [old.get(name).copied(), new.get(name).copied()];
                let subdirs = items.map(|item| item.and_then(Item::as_tree));
                let [old, new] = items.map(|item| item.filter(|it| it.as_tree().is_none()));
                dirs.extend((subdirs[0] != subdirs[1]).then(|| (join(&dir, name), subdirs)));
                found.extend((old != new).then(|| Difference { path: join(&dir, name), new }));
            }
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }
}
