//! A whole work tree as it is now, as a tree in memory. It takes no lock and writes nothing.

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::objs::{Commit, Kind, Write};

use super::attributes::to_lf;
use super::cache::{Cache, Link};
use super::disk::join;
use super::overlay::Overlay;
use super::record::{Body, File, Item, Listed, Node, encode_tree};
use super::{Watcher, Worktree};
use crate::model::content::{Mode, Oid};
use crate::model::path::RepoPath;
use crate::sys::{Context, IoContext, Result, if_exists};

pub struct Glance<'a> {
    worktree: &'a Worktree,
    cache: Cache,
    root: Link,
    head: Option<ObjectId>,
}

/// Something on disk that snapshots leave out.
#[derive(Debug)]
pub enum Omitted {
    File(RepoPath),
    IgnoredDir(RepoPath),
    /// A submodule or a nested clone.
    Repository(RepoPath),
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// As a snapshot has it.
    OnDisk,
    /// As `git add -A` would leave it. A file that is not covered stays as HEAD has it.
    Committed,
}

impl Worktree {
    pub fn glance(&self, watcher: &dyn Watcher) -> Result<Glance<'_>> {
        let (cache, root) = self.dry_snapshot(watcher)?;
        Ok(Glance { worktree: self, cache, root, head: self.repository()?.head()? })
    }
}

impl Glance<'_> {
    /// The tree that a snapshot would be.
    pub fn tree(&self, overlay: &Overlay) -> Result<Oid> {
        self.root_tree(overlay, Form::OnDisk).map(Oid)
    }

    /// The commit that `git add -A && git commit` would make.
    pub fn commit(&self, overlay: &Overlay) -> Result<Oid> {
        let merging = std::fs::read(self.worktree.project.git_dir.join("MERGE_HEAD")).unwrap_or_default();
        let merging = merging.lines().filter_map(|line| ObjectId::from_hex(line).ok());
        // The search for a merge base takes the newest commits first.
        let signature = gix::actor::Signature { time: gix::date::Time::now_utc(), ..Default::default() };
        let commit = Commit {
            tree: self.root_tree(overlay, Form::Committed)?,
            parents: self.head.into_iter().chain(merging).collect(),
            author: signature.clone(),
            committer: signature,
            encoding: None,
            message: self.worktree.project.worktree_name().0.into(),
            extra_headers: Vec::new(),
        };
        overlay.objects.write(&commit).map(Oid).doing("hash an object")
    }

    /// Other work trees of this clone are not among them.
    pub fn omitted(&self) -> Result<Vec<Omitted>> {
        let (mut omitted, mut dirs) = (Vec::new(), vec![(BString::default(), self.root)]);
        let others = self.worktree.project.worktrees();
        let holds_worktree = |path: &RepoPath| {
            let dir = self.worktree.project.top.as_ref().map(|top| top.join(path));
            others.iter().any(|it| it.top.as_ref().zip(dir.as_ref()).is_some_and(|(top, dir)| top.starts_with(dir)))
        };
        while let Some((dir, link)) = dirs.pop() {
            for entry in self.cache.read(link)?.entries {
                let kind = match entry.node {
                    Node::Dir(subdir) if subdir.is_nested => Omitted::Repository,
                    Node::Dir(subdir) => {
                        dirs.push((join(&dir, &entry.name), subdir.link));
                        continue;
                    }
                    Node::Ignored if entry.listed == Listed::Dir => Omitted::IgnoredDir,
                    Node::File(File { body: Body::Kept(_) | Body::Indexed(_), .. }) | Node::Absent | Node::Closed => {
                        continue;
                    }
                    Node::Ignored | Node::File(_) => Omitted::File,
                };
                let path = join(&dir, &entry.name).to_str().ok().and_then(|path| RepoPath::new(path).ok());
                omitted.extend(path.filter(|path| !holds_worktree(path)).map(kind));
            }
        }
        Ok(omitted)
    }

    fn root_tree(&self, overlay: &Overlay, form: Form) -> Result<ObjectId> {
        self.directory(overlay, form, "".into(), self.root, overlay.repository.tree_of(self.head)?)
    }

    /// Only what differs from `committed`, which is HEAD's tree there, is read.
    fn directory(
        &self,
        overlay: &Overlay,
        form: Form,
        dir: &BStr,
        link: Link,
        committed: ObjectId,
    ) -> Result<ObjectId> {
        let (record, committed) = (self.cache.read(link)?, overlay.repository.tree(committed)?);
        let mut items = Vec::new();
        for entry in &record.entries {
            let (path, old) = (|| join(dir, &entry.name), committed.get(&entry.name).copied());
            let item = match entry.node {
                _ if entry.item() == old => old,
                Node::File(File { body: Body::Kept(_), git_mode, .. }) => {
                    self.file(overlay, form, path().as_bstr(), git_mode, old)?
                }
                Node::File(_) | Node::Closed if form == Form::Committed => entry.item().or(old),
                Node::Dir(subdir) if !subdir.is_nested => {
                    let old = old.and_then(Item::as_tree).unwrap_or(overlay.repository.hash.empty_tree());
                    let tree = self.directory(overlay, form, path().as_bstr(), subdir.link, old)?;
                    (!tree.is_empty_tree()).then(|| Item::tree(tree))
                }
                _ => entry.item(),
            };
            items.extend(item.map(|item| (entry.name.as_bstr(), item)));
        }
        overlay.write(Kind::Tree, &encode_tree(items.into_iter()))
    }

    /// `None` if it has vanished since the scan.
    fn file(&self, overlay: &Overlay, form: Form, path: &BStr, mode: Mode, old: Option<Item>) -> Result<Option<Item>> {
        let file = self.worktree.top()?.join(path.to_os_str_lossy());
        let link = std::fs::read_link(&file).map(|target| target.into_os_string().into_encoded_bytes());
        let Some(mut bytes) = if_exists(link.or_else(|_| std::fs::read(&file))).at("read", &file)? else {
            return Ok(None);
        };
        if form == Form::Committed && mode != Mode::Symlink && bytes.contains_str("\r\n") {
            let repository = self.worktree.repository()?;
            let endings = self.worktree.scope_of(path)?.attributes.line_endings(path, &repository.config);
            if endings.is_some_and(|it| it.would_normalize(&bytes, || repository.blob(old?.id))) {
                bytes = to_lf(&bytes);
            }
        }
        Ok(Some(Item::blob(mode, overlay.write(Kind::Blob, &bytes)?)))
    }
}
