//! Everything that the events add up to. Each concept adds its own queries to [`State`] in its own module.

use std::fmt::Display;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::{Cursor, Event, Fact, Stamp};
use super::id::{CloneName, Id, Ref};
use super::refusal::Refusal;
use super::rows::{Rows, Slot};
use super::{board, clones, commits, mail, memory, peer, team, turns, watch};

/// Shards under this directory are what hooks read. They stay small however long the history is.
pub const HOT_DIR: &str = "now";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub cursor: Cursor,
    /// The earliest and the latest time of any event.
    pub span: Option<(Timestamp, Timestamp)>,
    pub tasks: u32,
    pub turns: u32,
    pub messages: u32,
    pub memories: u32,
    /// Set by an event of a kind that this version does not know. A checkpoint would leave its effect out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

/// An event that no longer applied when its turn came, such as the second of two claims.
#[derive(Debug, Serialize, Deserialize)]
pub struct Superseded {
    pub event: String,
    pub reason: String,
}

#[derive(Clone)]
pub struct State {
    home: CloneName,
    pub rows: Rows,
}

fn counters_slot() -> Slot<Counters> {
    Slot::new("now/counters", "")
}

/// A key that sorts by number. With no `id`, it is what all such keys start with.
pub(super) fn key_of<T: Display>(id: Option<&Id<T>>) -> String {
    id.map(|id| format!("{:010}@{}", id.local, id.clone)).unwrap_or_default()
}

/// The shard and key for numbered rows: `per_shard` neighbours together, 64 shards to a directory.
pub(super) fn numbered<R>(dir: &str, per_shard: u32, number: u32, clone: &CloneName) -> Slot<R> {
    Slot::new(numbered_shard(dir, per_shard, number), format!("{number:010}@{clone}"))
}

pub(super) fn numbered_shard(dir: &str, per_shard: u32, number: u32) -> String {
    let shard = number / per_shard;
    format!("{dir}/{:06}/{:02}", shard / 64, shard % 64)
}

/// The shard and key for rows found by free text: 1,024 shards, chosen by the text's hash.
pub(super) fn hashed<R>(dir: &str, text: &str, key_suffix: &str) -> Slot<R> {
    let hash = blake3::hash(text.as_bytes());
    let [outer, inner, ..] = *hash.as_bytes();
    Slot::new(format!("{dir}/{:02}/{:02}", outer % 32, inner % 32), format!("{} {key_suffix}", &hash.to_hex()[..24]))
}

impl State {
    pub fn new(home: CloneName, rows: Rows) -> Self {
        Self { home, rows }
    }

    /// The id that this clone gives to a name or number.
    pub fn own<T>(&self, local: T) -> Id<T> {
        Id { local, clone: self.home.clone() }
    }

    pub fn is_own<T>(&self, id: &Id<T>) -> bool {
        id.clone == self.home
    }

    /// An id as this clone shows it: bare if it was issued here.
    pub fn short<T: Clone>(&self, id: &Id<T>) -> Ref<T> {
        Ref { local: id.local.clone(), clone: (!self.is_own(id)).then(|| id.clone.clone()) }
    }

    pub fn shorts<'a, T: Clone + 'a>(&self, ids: impl IntoIterator<Item = &'a Id<T>>) -> Vec<Ref<T>> {
        ids.into_iter().map(|id| self.short(id)).collect()
    }

    /// A bare `12` is this clone's 12, else the only 12 known. A clone's name may be given without its suffix.
    pub(super) fn resolve<T: Clone + Display, R>(
        &self,
        name: &Ref<T>,
        find: impl Fn(&Id<T>) -> Option<R>,
    ) -> Result<Option<R>, Refusal> {
        let id_in = |clone: &CloneName| Id { local: name.local.clone(), clone: clone.clone() };
        if let Some(found) = find(&id_in(name.clone.as_ref().unwrap_or(&self.home))) {
            return Ok(Some(found));
        }
        let is_meant = |clone: &CloneName| name.clone.as_ref().is_none_or(|word| clone.starts_with(word));
        let ids = self.counters().cursor.into_keys().filter(is_meant).map(|clone| id_in(&clone));
        let (ids, mut found): (Vec<_>, Vec<_>) = ids.filter_map(|id| Some((id.to_string(), find(&id)?))).unzip();
        if found.len() > 1 { Err(Refusal::Ambiguous { name: name.to_string(), ids }) } else { Ok(found.pop()) }
    }

    pub fn counters(&self) -> Counters {
        self.rows.get(&counters_slot()).unwrap_or_default()
    }

    pub(super) fn update_counters(&mut self, update: impl FnOnce(&mut Counters)) {
        let mut counters = self.counters();
        update(&mut counters);
        self.rows.put(counters_slot(), &counters);
    }

    /// The sequence number of this clone's latest event.
    pub fn sequence(&self) -> u64 {
        self.counters().cursor.get(&self.home).copied().unwrap_or(0)
    }

    /// Takes in a stored event, and says why if it had no effect. This reads no clock and cannot fail.
    pub fn replay(&mut self, event: &Event) -> Option<String> {
        // The rows must come out the same in every clone, reasons included.
        let home = std::mem::replace(&mut self.home, CloneName::nowhere());
        let refusal = event.void.clone().or_else(|| Some(self.apply(&event.stamp, &event.fact).err()?.to_string()));
        self.home = home;
        let row = Superseded { event: event.id.clone(), reason: refusal? };
        self.rows.put(hashed("superseded", &event.id, ""), &row);
        self.retire_number(&event.stamp, &event.fact);
        self.advance(&event.stamp);
        Some(row.reason)
    }

    pub fn superseded(&self, event_id: &str) -> Option<Superseded> {
        self.rows.get(&hashed("superseded", event_id, ""))
    }

    /// Every transition checks before it writes, so a refusal leaves the state as it was.
    pub(super) fn apply(&mut self, stamp: &Stamp, fact: &Fact) -> Result<(), Refusal> {
        clones::authorize(self, stamp, fact)?;
        match fact {
            Fact::Peer(fact) => peer::apply(self, stamp, fact)?,
            Fact::Task(fact) => board::apply(self, stamp, fact)?,
            Fact::Turn(fact) => turns::apply(self, stamp, fact)?,
            Fact::Message(fact) => mail::apply(self, stamp, fact)?,
            Fact::Commit(fact) => commits::apply(self, stamp, fact),
            Fact::Quota(fact) => team::apply(self, fact)?,
            Fact::Release(fact) => board::apply_to_release(self, stamp, fact)?,
            Fact::Request(fact) => board::apply_to_request(self, stamp, fact)?,
            Fact::Memory(fact) => memory::apply(self, stamp, fact)?,
            Fact::Chase(fact) => watch::apply(self, fact),
            Fact::Unknown => self.update_counters(|counters| counters.incomplete = true),
        }
        self.advance(stamp);
        Ok(())
    }

    fn advance(&mut self, stamp: &Stamp) {
        self.update_counters(|counters| {
            counters.cursor.insert(stamp.by.clone.clone(), stamp.seq);
            let (earliest, latest) = counters.span.unwrap_or((stamp.at, stamp.at));
            counters.span = Some((earliest.min(stamp.at), latest.max(stamp.at)));
        });
    }
}
