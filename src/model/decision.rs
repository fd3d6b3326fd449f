//! One transaction in the making: who asks, when, and the events decided so far.

use std::ops::Deref;

use jiff::Timestamp;

use super::event::{Event, Fact, Stamp};
use super::id::PeerId;
use super::refusal::Refusal;
use super::state::State;

/// Rules are methods on this. They read the state through it, and see the effect of each event they emit.
pub struct Decision<'a> {
    state: &'a mut State,
    pub actor: PeerId,
    pub now: Timestamp,
    events: Vec<Event>,
}

impl<'a> Decision<'a> {
    pub fn new(state: &'a mut State, actor: PeerId, now: Timestamp) -> Self {
        Self { state, actor, now, events: Vec::new() }
    }

    /// Records a fact, if the state allows it. The same checks run again whenever the event is replayed.
    pub fn emit(&mut self, fact: impl Into<Fact>) -> Result<(), Refusal> {
        let stamp = Stamp { by: self.actor.clone(), seq: self.state.sequence() + 1, at: self.now };
        let fact = fact.into();
        self.state.apply(&stamp, &fact)?;
        self.events.push(Event::new(stamp, fact));
        Ok(())
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }
}

impl Deref for Decision<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}
