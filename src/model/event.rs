//! Recorded facts, and their form in the log: one JSON object a line.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::board::{ReleaseFact, RequestFact, TaskFact};
use super::commits::CommitFact;
use super::id::{CloneName, PeerId};
use super::mail::MessageFact;
use super::memory::MemoryFact;
use super::peer::PeerFact;
use super::state::State;
use super::team::QuotaFact;
use super::turns::TurnFact;
use super::watch::Chased;

/// The last sequence number that has been seen from each clone.
pub type Cursor = BTreeMap<CloneName, u64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The blake3 hash of the rest, cut to 128 bits.
    pub id: String,
    #[serde(flatten)]
    pub stamp: Stamp,
    #[serde(flatten)]
    pub fact: Fact,
    /// Why it must have no effect. It is set, before the event is published, if others' events have overtaken it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub void: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Who acted, and so in which clone.
    pub by: PeerId,
    /// Counts that clone's events from 1.
    pub seq: u64,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Peer(PeerFact),
    Task(TaskFact),
    Turn(TurnFact),
    Message(MessageFact),
    Commit(CommitFact),
    Quota(QuotaFact),
    Release(ReleaseFact),
    Request(RequestFact),
    Memory(MemoryFact),
    Chase(Chased),
    /// Written by a later version. It stays in the log as it is, and changes nothing here.
    #[serde(skip)]
    Unknown,
}

impl Stamp {
    /// Any other could overflow when a rule adds to it.
    pub fn has_a_real_time(&self) -> bool {
        (0..32_000_000_000).contains(&self.at.as_second())
    }
}

impl Event {
    pub fn new(stamp: Stamp, fact: Fact) -> Self {
        let content = serde_json::to_vec(&(&stamp, &fact)).expect("facts have string keys only");
        Self { id: blake3::hash(&content).to_hex()[..32].into(), stamp, fact, void: None }
    }

    pub fn to_line(&self) -> String {
        serde_json::to_string(self).expect("facts have string keys only")
    }

    pub fn from_line(line: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            id: String,
            #[serde(flatten)]
            stamp: Stamp,
        }
        serde_json::from_str(line).or_else(|_| {
            serde_json::from_str(line).map(|Envelope { id, stamp }| Self { id, stamp, fact: Fact::Unknown, void: None })
        })
    }

    /// One line for people, as in "claude claimed task 3". It holds no text that a peer wrote, except titles.
    pub fn summary(&self, state: &State) -> String {
        let actor = state.short(&self.stamp.by);
        match &self.fact {
            Fact::Peer(fact) => fact.summary(state, &actor),
            Fact::Task(fact) => fact.summary(state, &actor),
            Fact::Turn(fact) => fact.summary(state, &actor),
            Fact::Message(fact) => fact.summary(state),
            Fact::Commit(fact) => fact.summary(state),
            Fact::Quota(fact) => fact.summary(state),
            Fact::Release(fact) => format!("{actor} {}", fact.summary()),
            Fact::Request(fact) => fact.summary(state),
            Fact::Memory(fact) => format!("{actor} {}", fact.summary(state)),
            Fact::Chase(fact) => fact.summary(state),
            Fact::Unknown => format!("{actor} did something that this version of ahub does not know"),
        }
    }
}

macro_rules! fact_from {
    ($($variant:ident($kind:ty)),*) => {$(
        impl From<$kind> for Fact {
            fn from(fact: $kind) -> Self {
                Self::$variant(fact)
            }
        }
    )*};
}

fact_from!(
    Peer(PeerFact),
    Task(TaskFact),
    Turn(TurnFact),
    Message(MessageFact),
    Commit(CommitFact),
    Quota(QuotaFact),
    Release(ReleaseFact),
    Request(RequestFact),
    Memory(MemoryFact),
    Chase(Chased)
);
