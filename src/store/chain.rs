//! The log as a chain of commits, which may have been cut short by compaction or by a shallow fetch.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use gix::ObjectId;

use super::checkpoint::Checkpoint;
use super::commit::Commit;
use super::objects::Objects;
use super::{Error, Log, Result, history};
use crate::model::event::Event;
use crate::model::id::CloneName;
use crate::model::rows::{Changes, Rows};
use crate::model::state::State;
use crate::sys::{IoContext, durable, if_exists};

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parent: Option<ObjectId>,
    pub is_checkpoint: bool,
}

impl Link {
    pub fn read(objects: &Objects, id: ObjectId) -> Result<Self> {
        let bytes = objects.read(&id)?;
        let commit = Commit::decode(&bytes, id.kind())?;
        if commit.is_merge() {
            return Err(Error::Damaged(format!("commit {id} is a merge").into()));
        }
        Ok(Self { id, tree: commit.tree(), parent: commit.parent(), is_checkpoint: commit.is_checkpoint() })
    }

    pub fn events(&self, objects: &Objects) -> Result<Vec<Event>> {
        Ok(Commit::decode(&objects.read(&self.id)?, self.id.kind())?.events()?)
    }

    /// Changes `state` just as the commit's writer did.
    pub fn replay(&self, events: &[Event], state: &mut State) {
        let before = state.counters();
        for event in events {
            state.replay(event);
        }
        if let Some(parent) = self.parent.filter(|_| self.is_checkpoint && !events.is_empty()) {
            history::put_signpost(state, parent, before);
        }
    }
}

pub(super) fn state_at(objects: &Rc<Objects>, tree: ObjectId, home: CloneName) -> State {
    State::new(home, Rows::new(Rc::new(Checkpoint::new(objects.clone(), tree, None)), Changes::new()))
}

/// The first checkpoint, and the links after it.
pub(super) fn from_first_checkpoint(links: &[Link]) -> Result<(&Link, &[Link])> {
    let at = links.iter().position(|link| link.is_checkpoint);
    at.map(|at| (&links[at], &links[at + 1..])).ok_or_else(|| Error::Damaged("it has no checkpoint".into()))
}

impl Log {
    fn boundaries_file(&self) -> PathBuf {
        self.dir.join("shallow")
    }

    /// The commits whose parents are not here. git keeps the same list.
    pub(super) fn boundaries(&self) -> Result<BTreeSet<ObjectId>> {
        let file = self.boundaries_file();
        let text = if_exists(std::fs::read_to_string(&file)).at("read", &file)?.unwrap_or_default();
        Ok(text.lines().filter_map(|line| line.parse().ok()).collect())
    }

    pub(super) fn cut_at(&self, commit: ObjectId) -> Result<()> {
        let mut boundaries = self.boundaries()?;
        boundaries.insert(commit);
        let lines: Vec<_> = boundaries.iter().map(|id| format!("{id}\n")).collect();
        Ok(durable::replace_flushed(&self.boundaries_file(), lines.concat().as_bytes())?)
    }

    /// From `tip` backwards, until there are no more or one cannot be read.
    pub(super) fn walk<'a>(
        &self,
        objects: &'a Objects,
        tip: ObjectId,
    ) -> Result<impl Iterator<Item = Result<Link>> + use<'a>> {
        let boundaries = self.boundaries()?;
        Ok(std::iter::successors(Some(Link::read(objects, tip)), move |link| {
            let link = link.as_ref().ok().filter(|link| !boundaries.contains(&link.id))?;
            Some(Link::read(objects, link.parent?))
        }))
    }

    /// Oldest first: the links after the nearest that `is_known`, and that one if there is one.
    pub(super) fn links_since(
        &self,
        objects: &Objects,
        tip: ObjectId,
        is_known: impl Fn(ObjectId) -> bool,
    ) -> Result<(Option<ObjectId>, Vec<Link>)> {
        let (mut known, mut links) = (None, Vec::new());
        for link in self.walk(objects, tip)? {
            let link = link?;
            if is_known(link.id) {
                known = Some(link.id);
                break;
            }
            links.push(link);
        }
        links.reverse();
        Ok((known, links))
    }

    /// Oldest first.
    pub(super) fn links(&self, objects: &Objects, tip: ObjectId) -> Result<Vec<Link>> {
        Ok(self.links_since(objects, tip, |_| false)?.1)
    }
}
