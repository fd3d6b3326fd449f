//! Removing every copy that ahub holds of a file that should never have been stored.

use std::collections::{HashMap, HashSet};
use std::fs;

use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::Worktree;
use super::cache::Cache;
use super::pending::Pending;
use super::record::Item;
use super::repository::{Repository, Tree};
use super::seal::Objects;
use crate::model::content::Oid;
use crate::model::path::RepoPath;
use crate::sys::lock::DirLock;
use crate::sys::{IoContext, Result, if_exists};

impl Worktree {
    /// Rewrites the turn refs without the file or directory `path`, and without `blobs` or anything that `path` held,
    /// under whatever name. Returns how many changed. Call it with no work tree's lock held.
    ///
    /// Every snapshot handle goes stale, and pending blobs that were never flushed are dropped.
    pub fn purge(&self, path: &RepoPath, blobs: &[Oid]) -> Result<usize> {
        let scratch_dirs = self.scratch_dirs();
        let _locks = scratch_dirs.iter().map(|dir| DirLock::acquire(dir)).collect::<Result<Vec<_>>>()?;
        self.drop_broken_turns(true)?;
        let refs = self.turn_refs()?;
        let turns: Vec<_> = refs.list()?.into_iter().filter_map(|(turn, root)| Some((turn, root?))).collect();

        let objects_dir = refs.repository.objects_dir();
        let mut purge = Purge {
            repository: refs.repository,
            objects: Objects::new(&refs, &objects_dir),
            doomed: blobs.iter().map(|blob| blob.0).collect(),
            rewritten: HashMap::new(),
        };
        let paths = ["before", "after"].map(|side| format!("{side}/{path}"));
        for (root, path) in turns.iter().flat_map(|(_, root)| paths.iter().map(move |path| (*root, path))) {
            if let Some(item) = refs.repository.lookup(root, path.as_str().into())? {
                purge.doom(item)?;
            }
        }
        // It tells nothing, and other files need it.
        purge.doomed.remove(&refs.repository.hash.empty_blob());

        for dir in &scratch_dirs {
            if_exists(fs::remove_file(Cache::path(dir))).at("remove", Cache::path(dir))?;
            let pending = Pending::at(dir);
            pending.retain(|id| !purge.doomed.contains(&id) && pending.is_flushed(id))?;
        }
        let mut changed = Vec::new();
        for (turn, root) in turns {
            let mut tree = Tree::clone(&*refs.repository.tree(root)?);
            for (name, item) in &mut tree {
                item.id = purge.without(item.id, (name != "contents").then_some(path.as_str()))?;
            }
            changed.extend(Some((turn, purge.objects.tree(&tree)?)).filter(|(_, new)| *new != root));
        }
        purge.objects.publish()?;
        changed.iter().try_for_each(|(turn, root)| refs.write(turn, *root))?;
        Ok(changed.len())
    }
}

struct Purge<'a> {
    repository: &'a Repository,
    objects: Objects<'a>,
    /// The trees among these only mark what has been visited.
    doomed: HashSet<ObjectId>,
    rewritten: HashMap<(ObjectId, Option<&'a str>), ObjectId>,
}

impl<'a> Purge<'a> {
    fn doom(&mut self, item: Item) -> Result<()> {
        if let (true, Some(tree)) = (self.doomed.insert(item.id), item.as_tree()) {
            self.repository.tree(tree)?.values().try_for_each(|&item| self.doom(item))?;
        }
        Ok(())
    }

    /// The tree `id` without `path` and without the doomed blobs.
    fn without(&mut self, id: ObjectId, path: Option<&'a str>) -> Result<ObjectId> {
        if let Some(&done) = self.rewritten.get(&(id, path)) {
            return Ok(done);
        }
        if self.repository.config.partial_clone && !self.repository.contains(id) {
            return Ok(id);
        }
        let (first, rest) = path.and_then(|path| path.split_once('/')).unzip();
        let old = self.repository.tree(id)?;
        let mut new = Tree::new();
        for (name, &item) in old.iter().filter(|(name, _)| path.is_none_or(|path| path != name.as_bstr())) {
            let kept = match item.as_tree() {
                Some(tree) => {
                    let rest = rest.filter(|_| first.is_some_and(|first| first == name.as_bstr()));
                    Some(self.without(tree, rest)?).filter(|tree| !tree.is_empty_tree()).map(Item::tree)
                }
                None => (!self.doomed.contains(&item.id)).then_some(item),
            };
            new.extend(kept.map(|item| (name.clone(), item)));
        }
        let result = if new == *old { id } else { self.objects.tree(&new)? };
        self.rewritten.insert((id, path), result);
        Ok(result)
    }
}
