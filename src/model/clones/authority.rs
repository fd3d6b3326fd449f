//! Anyone who can push can write events, so a clone is believed only about itself.
//!
//! These checks run on every event in every clone, and so never depend on which clone is reading.

use crate::model::board::{RequestFact, TaskFact};
use crate::model::event::{Fact, Stamp};
use crate::model::id::{CloneName, Id};
use crate::model::mail::MessageFact;
use crate::model::memory::MemoryFact;
use crate::model::refusal::Refusal;
use crate::model::state::{Counters, State};
use crate::model::turns::TurnFact;

/// How far a new number may be past the highest known. With no bound, one event could use them all up.
const MAX_JUMP: u32 = 1000;

pub(in crate::model) fn same_clone<T>(stamp: &Stamp, what: &'static str, id: &Id<T>) -> Result<(), Refusal> {
    if id.clone == stamp.by.clone { Ok(()) } else { Err(Refusal::Elsewhere { what, clone: id.clone.clone() }) }
}

/// The rules for a task that has been started are with its other guards.
pub(in crate::model) fn authorize(state: &State, stamp: &Stamp, fact: &Fact) -> Result<(), Refusal> {
    if let Some(minted) = Minted::by(fact).filter(|it| !it.is_fair(stamp, state.counters())) {
        return Err(Refusal::Forged(format!("the id {}@{}", minted.number, minted.clone)));
    }
    match fact {
        Fact::Peer(fact) => same_clone(stamp, "that peer", fact.peer()),
        Fact::Quota(fact) => same_clone(stamp, "that peer", fact.peer()),
        Fact::Chase(fact) => same_clone(stamp, "that peer", &fact.told),
        Fact::Turn(fact) => fact.turns().into_iter().try_for_each(|turn| same_clone(stamp, "that turn", turn)),
        Fact::Message(MessageFact::Sent { message, .. }) => {
            let is_genuine = message.sent == stamp.at && message.from.as_ref().is_none_or(|from| *from == stamp.by);
            is_genuine.then_some(()).ok_or_else(|| Refusal::Forged(format!("message {}", message.id)))
        }
        Fact::Message(
            MessageFact::Moved { delivery, .. }
            | MessageFact::Retried { delivery }
            | MessageFact::Arrived { delivery, .. },
        ) => state.delivery(delivery).map_or(Ok(()), |it| same_clone(stamp, "its recipient", &it.peer)),
        Fact::Memory(MemoryFact::Forgotten { memory }) => same_clone(stamp, "that memory", memory),
        Fact::Request(RequestFact::Opened { request, .. }) => same_clone(stamp, "that request", request),
        Fact::Request(RequestFact::Became { request, .. }) => {
            let asked = state.find_request(&state.short(request))?.to.peer;
            same_clone(stamp, "that request", request).or_else(|_| same_clone(stamp, "that request", &asked))
        }
        Fact::Task(_) | Fact::Release(_) | Fact::Commit(_) | Fact::Memory(_) | Fact::Unknown => Ok(()),
    }
}

/// The number that a fact gives out.
struct Minted<'a> {
    number: u32,
    clone: &'a CloneName,
    highest: fn(&mut Counters) -> &mut u32,
}

impl<'a> Minted<'a> {
    fn by(fact: &'a Fact) -> Option<Self> {
        let minted = |number, clone, highest| Some(Self { number, clone, highest });
        match fact {
            Fact::Task(TaskFact::Proposed { task: id, .. }) => minted(id.local.0, &id.clone, |it| &mut it.tasks),
            Fact::Turn(TurnFact::Started { turn, .. }) => minted(turn.id.local.0, &turn.id.clone, |it| &mut it.turns),
            Fact::Message(MessageFact::Sent { message, .. }) => {
                minted(message.id.local.0, &message.id.clone, |it| &mut it.messages)
            }
            Fact::Memory(MemoryFact::Remembered { memory: id, .. }) => {
                minted(id.local.0, &id.clone, |it| &mut it.memories)
            }
            _ => None,
        }
    }

    fn is_fair(&self, stamp: &Stamp, mut counters: Counters) -> bool {
        *self.clone == stamp.by.clone && self.number <= (self.highest)(&mut counters).saturating_add(MAX_JUMP)
    }
}

impl State {
    /// An event that had no effect still uses up its number, so that no id ever changes its meaning.
    pub(in crate::model) fn retire_number(&mut self, stamp: &Stamp, fact: &Fact) {
        if let Some(Minted { number, highest, .. }) = Minted::by(fact).filter(|it| it.is_fair(stamp, self.counters())) {
            self.update_counters(|counters| *highest(counters) = number.max(*highest(counters)));
        }
    }
}
