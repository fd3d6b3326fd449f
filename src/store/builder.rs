//! Making a chain that is not the log yet, from commits that others wrote and from this clone's own events.
//!
//! Others' checkpoints are never believed. Each is worked out again from the events, and the result is what counts.

use std::rc::Rc;

use gix::ObjectId;
use gix::objs::Kind;

use super::chain::{Link, state_at};
use super::commit::Draft;
use super::objects::Objects;
use super::{Error, Log, Result, append, checkpoint, history};
use crate::model::event::{Event, Fact};
use crate::model::id::CloneName;
use crate::model::state::{Counters, State};
use crate::sys::loose;

/// The caller holds the lock of [`Log::workshop`].
pub(super) struct Builder<'a> {
    log: &'a Log,
    objects: Rc<Objects>,
    pub state: State,
    pub tip: ObjectId,
    /// The last checkpoint as it should be, and as the tip has it.
    tree: ObjectId,
    tips_tree: ObjectId,
    /// The commits since then, and their bytes.
    tail: (usize, usize),
    unstored: Vec<(Kind, Vec<u8>)>,
}

impl<'a> Builder<'a> {
    /// Goes on from `tip`, with the state that `witness` has: `tip` itself, or a correction that followed it.
    pub fn after(log: &'a Log, tip: ObjectId, witness: ObjectId, home: CloneName) -> Result<Self> {
        let mut tail = log.tail_from_git(witness)?;
        Ok(Self {
            state: tail.state(home)?,
            tree: tail.tree,
            tips_tree: Link::read(&tail.objects, tip)?.tree,
            tail: (tail.commits.len(), tail.commits.iter().map(|(_, bytes)| bytes.len()).sum()),
            objects: tail.objects,
            unstored: Vec::new(),
            log,
            tip,
        })
    }

    /// Starts a new chain, whose first commit holds `tree`, or else no state at all.
    pub fn afresh(log: &'a Log, objects: &Rc<Objects>, tree: Option<ObjectId>, home: CloneName) -> Result<Self> {
        let mut unstored = Vec::new();
        let mut add = |kind, bytes: &[u8]| keep(&mut unstored, objects, kind, bytes);
        let tree =
            tree.map_or_else(|| checkpoint::write(objects, None, std::collections::BTreeMap::new(), &mut add), Ok)?;
        let tip =
            add(Kind::Commit, &Draft::bare("the log begins here", jiff::Timestamp::now()).encode(&tree, None, true))?;
        let (state, objects) = (state_at(objects, tree, home), objects.clone());
        let mut builder = Self { log, objects, state, tip, tree, tips_tree: tree, tail: (0, 0), unstored };
        builder.store().map(|()| builder)
    }

    /// Whether the tip's own checkpoint is right.
    pub fn agrees(&self) -> bool {
        self.tree == self.tips_tree
    }

    /// Moves on to a commit that exists already, and returns its events.
    pub fn follow(&mut self, link: &Link) -> Result<Vec<Event>> {
        let (events, mut cursor) = (link.events(&self.objects)?, self.state.counters().cursor);
        for Event { stamp, .. } in &events {
            let last = cursor.insert(stamp.by.clone.clone(), stamp.seq).unwrap_or(0);
            if stamp.seq.checked_sub(1) != Some(last) || !stamp.has_a_real_time() {
                let (seq, clone) = (stamp.seq, &stamp.by.clone);
                return Err(Error::Damaged(
                    format!("event {seq} of {clone} is out of order, or has no real time").into(),
                ));
            }
        }
        link.replay(&events, &mut self.state);
        self.tail = (self.tail.0 + 1, self.tail.1 + events.len() * append::USUAL_EVENT_BYTES);
        if link.is_checkpoint {
            self.fold(Some(link.tree))?;
        }
        (self.tip, self.tips_tree) = (link.id, link.tree);
        Ok(events)
    }

    /// Puts a right checkpoint after a wrong one. It holds no event.
    pub fn correct(&mut self) -> Result<()> {
        if self.agrees() {
            return Ok(());
        }
        self.commit(&Draft::bare("the checkpoint was worked out again", jiff::Timestamp::now()), true)
    }

    /// Adds a transaction. `decide` applies its events to the state, and returns them.
    pub fn append<E: From<Error>>(
        &mut self,
        decide: impl FnOnce(&mut State) -> Result<Vec<Event>, E>,
    ) -> Result<(), E> {
        let before: Counters = self.state.counters();
        let events = decide(&mut self.state)?;
        if events.iter().any(|event| event.fact == Fact::Unknown) {
            return Err(Error::UnknownEvents.into());
        } else if events.is_empty() {
            return Ok(());
        }
        let draft = Draft::of(&events, &self.state);
        self.tail = (self.tail.0 + 1, self.tail.1 + events.len() * append::USUAL_EVENT_BYTES);
        let is_due = append::is_long(self.tail.0, self.tail.1) && !self.state.counters().incomplete;
        if is_due {
            history::put_signpost(&mut self.state, self.tip, before);
        }
        Ok(self.commit(&draft, is_due)?)
    }

    fn commit(&mut self, draft: &Draft, is_checkpoint: bool) -> Result<()> {
        if is_checkpoint {
            self.fold(None)?;
        }
        let commit = draft.encode(&self.tree, Some(self.tip), is_checkpoint);
        (self.tip, self.tips_tree) = (keep(&mut self.unstored, &self.objects, Kind::Commit, &commit)?, self.tree);
        Ok(())
    }

    /// Makes a checkpoint of the state. If that comes to `expected`, its objects are here already.
    fn fold(&mut self, expected: Option<ObjectId>) -> Result<()> {
        if self.state.counters().incomplete {
            return Err(Error::UnknownEvents);
        }
        let (shards, mut new) = (self.state.rows.changed_shards(), Vec::new());
        self.state.rows.check()?;
        let add = |kind, bytes: &[u8]| keep(&mut new, &self.objects, kind, bytes);
        self.tree = checkpoint::write(&self.objects, Some(self.tree), shards, add)?;
        if Some(self.tree) != expected {
            self.unstored.extend(new);
            self.store()?;
        }
        (self.state, self.tail) = (state_at(&self.objects, self.tree, self.state.user().clone), (0, 0));
        Ok(())
    }

    /// Makes all that has been built durable.
    pub fn store(&mut self) -> Result<()> {
        self.state.rows.check()?;
        let mut batch = loose::Batch::new(self.log.objects_dir(), self.log.workshop_dir(), self.objects.hash());
        for (kind, bytes) in self.unstored.drain(..) {
            batch.add(kind, &bytes)?;
        }
        Ok(batch.publish_flushed()?)
    }
}

fn keep(list: &mut Vec<(Kind, Vec<u8>)>, objects: &Objects, kind: Kind, bytes: &[u8]) -> crate::sys::Result<ObjectId> {
    list.push((kind, bytes.into()));
    crate::sys::objects::id_of(objects.hash(), kind, bytes)
}
