//! Reading the log. This takes no lock and writes nothing, so it works on a read-only `.git`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use gix::ObjectId;

use super::checkpoint::Checkpoint;
use super::commit::Commit;
use super::journal::{self, Journal};
use super::objects::Objects;
use super::{Error, LOG_REF, Log, Result};
use crate::model::id::CloneName;
use crate::model::rows::{Changes, NoShards, Rows};
use crate::model::state::State;
use crate::sys::refs;

/// The ref and the journal, as read at one moment.
pub(super) struct Head {
    pub reference: Option<ObjectId>,
    journal: Vec<u8>,
}

/// What was read last. One hook reads many times, and nearly always finds the same.
#[derive(Default)]
pub(super) struct Recall {
    checkpoint: RefCell<Option<Rc<Checkpoint>>>,
    state: RefCell<Option<Recalled>>,
}

struct Recalled {
    reference: Option<ObjectId>,
    journal_end: journal::End,
    state: Rc<State>,
}

/// The last checkpoint and the commits after it.
pub(super) struct Tail<'a> {
    pub objects: Rc<Objects>,
    pub checkpoint: Rc<Checkpoint>,
    pub base: ObjectId,
    pub tree: ObjectId,
    /// Oldest first.
    pub commits: Vec<(ObjectId, Cow<'a, [u8]>)>,
    /// The rows that they changed and the journal's length, if the journal can be used as it is.
    pub journal: Option<(Changes, usize)>,
}

impl Tail<'_> {
    pub fn tip(&self) -> ObjectId {
        self.commits.last().map_or(self.base, |(id, _)| *id)
    }

    pub fn state(&mut self, home: CloneName) -> Result<State> {
        if let Some((changes, _)) = &mut self.journal {
            return Ok(State::new(home, Rows::new(self.checkpoint.clone(), std::mem::take(changes))));
        }
        let mut state = State::new(home, Rows::new(self.checkpoint.clone(), Changes::new()));
        self.replay_onto(&mut state).map(|()| state)
    }

    pub fn replay_onto(&self, state: &mut State) -> Result<()> {
        for (_, bytes) in &self.commits {
            Commit::decode(bytes, self.objects.hash())?.events()?.iter().for_each(|event| drop(state.replay(event)));
        }
        Ok(state.rows.check()?)
    }
}

impl Log {
    /// The state now. Shards load as they are used, so what is read from it counts once `rows.check()` has passed.
    pub fn state(&self) -> Result<Rc<State>> {
        let Some(home) = self.clone_name()? else {
            let unborn = "unborn".parse().expect("a valid name");
            return Ok(Rc::new(State::new(unborn, Rows::new(Rc::new(NoShards), Changes::new()))));
        };
        if let Some(Recalled { reference, journal_end, state }) = &*self.recall.state.borrow()
            && state.rows.check().is_ok()
            && refs::read(&self.dir, LOG_REF)? == *reference
            && journal_end.is_still_that_of(&self.journal_file())
        {
            return Ok(state.clone());
        }
        let head = self.head()?;
        let mut tail = self.tail(&head)?;
        let state = Rc::new(tail.state(home)?);
        self.recall.state.replace(tail.journal.map(|(_, len)| Recalled {
            reference: head.reference,
            journal_end: journal::End::of(&head.journal, len),
            state: state.clone(),
        }));
        Ok(state)
    }

    /// The ref is read first: a writer moves it last, so it is never ahead of the journal that is read after it.
    pub(super) fn head(&self) -> Result<Head> {
        Ok(Head { reference: refs::read(&self.dir, LOG_REF)?, journal: journal::read(&self.journal_file())? })
    }

    /// The journal counts if it leads on from the ref, or if the ref is lost. Otherwise git alone is believed.
    pub(super) fn tail<'a>(&self, head: &'a Head) -> Result<Tail<'a>> {
        let journal = Journal::parse(&head.journal).filter(|it| head.reference.is_none_or(|tip| it.holds(&tip)));
        let Some(journal) = journal else {
            return self
                .tail_from_git(head.reference.ok_or_else(|| Error::Damaged(format!("{LOG_REF} is missing").into()))?);
        };
        let known = self.recall.checkpoint.take().filter(|it| it.tree == journal.tree);
        let checkpoint = known.unwrap_or_else(|| {
            let objects = self.objects(journal.base.kind());
            Rc::new(Checkpoint::new(objects, journal.tree, Some(journal.hot_shards())))
        });
        self.recall.checkpoint.replace(Some(checkpoint.clone()));
        Ok(Tail {
            commits: journal.records.iter().map(|record| (record.id(), record.commit.into())).collect(),
            journal: journal.has_our_rules.then(|| (journal.changes(), journal.len)),
            base: journal.base,
            tree: journal.tree,
            objects: checkpoint.objects.clone(),
            checkpoint,
        })
    }

    pub(super) fn tail_from_git(&self, tip: ObjectId) -> Result<Tail<'static>> {
        let objects = self.objects(tip.kind());
        let tree = Commit::decode(&objects.read(&tip)?, tip.kind())?.tree();
        let checkpoint = Rc::new(Checkpoint::new(objects.clone(), tree, None));
        checkpoint.check_format()?;
        let (mut commits, mut id) = (Vec::new(), tip);
        loop {
            let bytes = objects.read(&id)?;
            let commit = Commit::decode(&bytes, tip.kind())?;
            if commit.is_checkpoint() {
                commits.reverse();
                return Ok(Tail { objects, checkpoint, base: id, tree, commits, journal: None });
            }
            let parent = commit.parent().ok_or_else(|| Error::Damaged("it has no checkpoint".into()))?;
            drop(commit);
            commits.push((id, bytes.into()));
            id = parent;
        }
    }
}
