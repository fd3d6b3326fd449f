//! One transaction as a commit: summaries for people, then the events, one JSON object a line.

use gix::bstr::ByteSlice;
use gix::objs::{CommitRef, WriteTo};
use gix::{ObjectId, oid};
use jiff::Timestamp;

use crate::model::event::{Event, Fact};
use crate::model::peer::PeerFact;
use crate::model::rows::LoadError;
use crate::model::state::State;

/// Marks a commit whose tree holds the state as its own events leave it.
const CHECKPOINT_TRAILER: &str = "\nAhub-Checkpoint: yes\n";
const MAX_SUMMARIES: usize = 20;

/// A commit that lacks only its place in the log.
pub struct Draft {
    author: gix::actor::Signature,
    message: String,
}

impl Draft {
    /// One with no events.
    pub fn bare(subject: &str, now: Timestamp) -> Self {
        Self { author: signature("ahub", "", now), message: format!("{subject}\n") }
    }

    pub fn archive(events: &[Event]) -> Self {
        let mut draft = Self::bare("compacted events\n", events.last().map_or(Timestamp::UNIX_EPOCH, |it| it.stamp.at));
        draft.message.extend(events.iter().map(|event| event.to_line() + "\n"));
        draft
    }

    /// `events` is not empty, and `state` is as they leave it.
    pub fn of(events: &[Event], state: &State) -> Self {
        // A peer joining is only the prelude to what it came to do.
        let is_prelude = |event: &Event| matches!(event.fact, Fact::Peer(PeerFact::Added { .. }));
        let main = usize::from(events.len() > 1 && is_prelude(&events[0]));
        let mut summaries = events[main..].iter().take(MAX_SUMMARIES).map(|event| event.summary(state) + "\n");
        let mut message = summaries.next().unwrap_or_default() + "\n";
        message.extend(summaries);
        message.extend(events.iter().map(|event| event.to_line() + "\n"));
        let stamp = &events[main].stamp;
        Self { author: signature(stamp.by.local.as_str(), &stamp.by.to_string(), stamp.at), message }
    }

    pub fn len(&self) -> usize {
        self.message.len()
    }

    pub fn encode(&self, tree: &oid, parent: Option<ObjectId>, is_checkpoint: bool) -> Vec<u8> {
        let commit = gix::objs::Commit {
            tree: tree.into(),
            parents: parent.into_iter().collect(),
            author: self.author.clone(),
            committer: self.author.clone(),
            encoding: None,
            message: [self.message.as_str(), if is_checkpoint { CHECKPOINT_TRAILER } else { "" }].concat().into(),
            extra_headers: Vec::new(),
        };
        let mut bytes = Vec::new();
        commit.write_to(&mut bytes).expect("names hold no character that git forbids");
        bytes
    }
}

fn signature(name: &str, email: &str, at: Timestamp) -> gix::actor::Signature {
    gix::actor::Signature { name: name.into(), email: email.into(), time: gix::date::Time::new(at.as_second(), 0) }
}

pub struct Commit<'a>(CommitRef<'a>);

impl<'a> Commit<'a> {
    pub fn decode(bytes: &'a [u8], hash: gix::hash::Kind) -> Result<Self, LoadError> {
        Ok(Self(CommitRef::from_bytes(bytes, hash)?))
    }

    pub fn tree(&self) -> ObjectId {
        self.0.tree()
    }

    pub fn parent(&self) -> Option<ObjectId> {
        self.0.parents().next()
    }

    pub fn is_merge(&self) -> bool {
        self.0.parents.len() > 1
    }

    pub fn is_checkpoint(&self) -> bool {
        self.0.message.ends_with_str(CHECKPOINT_TRAILER)
    }

    pub fn events(&self) -> Result<Vec<Event>, LoadError> {
        let lines = self.0.message.to_str()?.lines().filter(|line| line.starts_with('{'));
        Ok(lines.map(Event::from_line).collect::<Result<_, _>>()?)
    }
}
