//! Finding turn refs that a crash or a concurrent `git gc --prune=now` has broken, since they fail the user's git.

use std::collections::HashSet;

use gix::ObjectId;
use gix::objs::Kind;

use super::Worktree;
use super::repository::Repository;
use super::turn_refs::Notes;
use crate::sys::Result;

impl Worktree {
    /// Deletes and names the turn refs that are empty or garbled, or lead to a missing or damaged object.
    ///
    /// Unless `thorough`, this is cheap enough for the start of every turn. It looks at the last few refs; after a
    /// `git gc`, at every ref and at everything under those few, which are the ones that gc can have raced with.
    pub fn drop_broken_turns(&self, thorough: bool) -> Result<Vec<String>> {
        let refs = self.turn_refs()?;
        let (repository, notes) = (refs.repository, refs.notes());
        let packs = Some(repository.packs_stamp());
        // Pruning comes after packing, so the stamp of a gc that is still running proves nothing yet.
        let is_gc_over = !repository.common_dir.join("gc.pid").exists();
        let is_suspect = thorough || notes.packs != packs;

        let turns = if is_suspect {
            refs.list()?.into_iter().collect()
        } else if repository.refs.is_some() {
            let read = |turn: &String| refs.read(turn).map(|id| Some((turn.clone(), id?))).transpose();
            notes.recent.iter().filter_map(read).collect::<Result<_>>()?
        } else {
            Vec::new()
        };
        let mut check = Check { repository, whole: HashSet::new() };
        let mut broken = Vec::new();
        for (turn, id) in turns {
            let is_whole = match id.filter(|id| id.kind() == repository.hash) {
                Some(id) if thorough || (is_suspect && notes.recent.contains(&turn)) => check.turn(id)?,
                Some(id) => repository.is_sound(id, Kind::Tree)?,
                None => false,
            };
            if !is_whole {
                broken.push(turn);
            }
        }
        refs.delete(&broken)?;
        if notes.packs != packs && is_gc_over {
            refs.set_notes(&Notes { packs, ..notes });
        }
        Ok(broken)
    }
}

struct Check<'a> {
    repository: &'a Repository,
    whole: HashSet<ObjectId>,
}

impl Check<'_> {
    fn turn(&mut self, root: ObjectId) -> Result<bool> {
        if !self.repository.is_sound(root, Kind::Tree)? {
            return Ok(false);
        }
        let head = self.repository.head_tree().ok();
        for (name, item) in self.repository.tree(root)?.iter() {
            // In a partial clone, a snapshot may name objects that were never fetched, as its commits do.
            let is_whole = if self.repository.config.partial_clone && name != "contents" {
                self.repository.is_sound(item.id, Kind::Tree)?
            } else {
                self.tree(item.id, head)?
            };
            if !is_whole {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What is the same in `committed` is taken to be whole.
    fn tree(&mut self, id: ObjectId, committed: Option<ObjectId>) -> Result<bool> {
        if self.whole.contains(&id) || committed == Some(id) {
            return Ok(true);
        }
        if !self.repository.is_sound(id, Kind::Tree)? {
            return Ok(false);
        }
        let committed = committed.and_then(|tree| self.repository.tree(tree).ok()).unwrap_or_default();
        for (name, item) in self.repository.tree(id)?.iter() {
            let theirs = committed.get(name);
            let is_whole = match item.as_tree() {
                Some(tree) => self.tree(tree, theirs.and_then(|it| it.as_tree()))?,
                None if item.mode().is_none() || theirs == Some(item) || self.whole.contains(&item.id) => true,
                None => self.repository.is_sound(item.id, Kind::Blob)? && self.whole.insert(item.id),
            };
            if !is_whole {
                return Ok(false);
            }
        }
        self.whole.insert(id);
        Ok(true)
    }
}
