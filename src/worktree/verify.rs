//! Finding turn refs that a crash or a concurrent `git gc --prune=now` has broken, since they fail the user's git.

use std::collections::HashSet;

use gix::ObjectId;
use gix::objs::Kind;

use super::Worktree;
use super::repository::{Repository, packs_stamp};
use super::turn_refs::Trail;
use crate::sys::{Result, process};

impl Worktree {
    /// Whether a `git gc` has run that may have raced with the writing of a ref. It takes no lock.
    pub fn may_have_been_pruned(&self) -> bool {
        let trail = self.trail();
        (trail.has_unchecked_notes || !trail.unchecked.is_empty())
            && trail.packs != Some(packs_stamp(&self.project.common_dir))
            && !self.is_being_collected()
    }

    /// Deletes and names the turn refs that are empty or garbled, or lead to a missing or damaged object.
    ///
    /// Unless `thorough`, this is cheap enough for the start of every turn. It looks at the last few refs; after a
    /// `git gc`, at every ref and at everything under those that gc can have raced with.
    pub fn drop_broken_turns(&self, thorough: bool) -> Result<Vec<String>> {
        let refs = self.turn_refs()?;
        let (repository, trail) = (refs.repository, self.trail());
        // Pruning comes after packing, so nothing is proved while a gc is still running.
        let is_settled = !self.is_being_collected();
        let packs = Some(packs_stamp(&repository.common_dir));
        let is_suspect = thorough || (is_settled && trail.packs != packs);

        let turns = if is_suspect {
            refs.list()?.into_iter().collect()
        } else if repository.refs.is_some() {
            let read = |turn: &String| refs.read(turn).map(|id| Some((turn.clone(), id?))).transpose();
            trail.recent.iter().filter_map(read).collect::<Result<_>>()?
        } else {
            Vec::new()
        };
        let mut check = Check { repository, whole: HashSet::new() };
        let mut broken = Vec::new();
        for (turn, id) in turns {
            let is_exposed = trail.recent.contains(&turn) || trail.unchecked.contains(&turn);
            let is_whole = match id.filter(|id| id.kind() == repository.hash) {
                Some(id) if thorough || (is_suspect && is_exposed) => check.turn(id)?,
                Some(id) => check.has(id, Kind::Tree)?,
                None => false,
            };
            if !is_whole {
                broken.push(turn);
            }
        }
        refs.delete(&broken)?;
        if is_settled {
            refs.set_trail(&Trail { packs, unchecked: Vec::new(), has_unchecked_notes: false, ..trail });
        }
        Ok(broken)
    }

    /// A killed gc leaves its file behind, so the process that it names must be there too.
    fn is_being_collected(&self) -> bool {
        let owner = std::fs::read_to_string(self.project.common_dir.join("gc.pid")).unwrap_or_default();
        owner.split(' ').next().and_then(|pid| process::find(pid.parse().ok()?)).is_some_and(|it| it.name == "git")
    }
}

struct Check<'a> {
    repository: &'a Repository,
    whole: HashSet<ObjectId>,
}

impl Check<'_> {
    /// A wrong "no" would cost a turn, so it is confirmed by a read, which outlasts a repack.
    fn has(&self, id: ObjectId, kind: Kind) -> Result<bool> {
        Ok(self.repository.is_sound(id, kind)? || self.repository.verified(id, kind).is_some())
    }

    fn turn(&mut self, root: ObjectId) -> Result<bool> {
        if !self.has(root, Kind::Tree)? {
            return Ok(false);
        }
        let head = self.repository.head_tree().ok();
        for (name, item) in self.repository.tree(root)?.iter() {
            // In a partial clone, a snapshot may name objects that were never fetched, as its commits do.
            let is_whole = if self.repository.config.partial_clone && name != "contents" {
                self.has(item.id, Kind::Tree)?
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
        if !self.has(id, Kind::Tree)? {
            return Ok(false);
        }
        let committed = committed.and_then(|tree| self.repository.tree(tree).ok()).unwrap_or_default();
        for (name, item) in self.repository.tree(id)?.iter() {
            let theirs = committed.get(name);
            let is_whole = match item.as_tree() {
                Some(tree) => self.tree(tree, theirs.and_then(|it| it.as_tree()))?,
                None if item.mode().is_none() || theirs == Some(item) || self.whole.contains(&item.id) => true,
                None => self.has(item.id, Kind::Blob)? && self.whole.insert(item.id),
            };
            if !is_whole {
                return Ok(false);
            }
        }
        self.whole.insert(id);
        Ok(true)
    }
}
