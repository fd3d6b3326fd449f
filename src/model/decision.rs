//! One transaction in the making: who asks, when, and the events decided so far.

use std::ops::Deref;

use jiff::Timestamp;

use super::event::{Event, Fact, Stamp};
use super::excerpt::Excerpt;
use super::id::PeerId;
use super::private::Confidence;
use super::refusal::Refusal;
use super::state::State;
use super::team::{Role, Team};

/// Rules are methods on this. They read the state through it, and see the effect of each event they emit.
pub struct Decision<'a> {
    state: &'a mut State,
    pub actor: PeerId,
    pub now: Timestamp,
    pub team: &'a Team,
    /// The words that the events hold stubs for.
    pub confidences: Vec<Confidence>,
    /// The texts that they hold tokens for.
    pub excerpts: Vec<Excerpt>,
    events: Vec<Event>,
    /// Something has changed that may let a task go to someone.
    is_unsettled: bool,
}

impl<'a> Decision<'a> {
    pub fn new(state: &'a mut State, actor: PeerId, now: Timestamp) -> Self {
        const NO_TEAM: &Team = &Team::DEFAULT;
        let (confidences, excerpts) = (Vec::new(), Vec::new());
        Self { state, actor, now, team: NO_TEAM, confidences, excerpts, events: Vec::new(), is_unsettled: false }
    }

    pub fn with_team(self, team: &'a Team) -> Self {
        Self { team, ..self }
    }

    /// Whether the actor is the person or the conductor.
    pub fn is_in_charge(&self) -> bool {
        self.actor.local.is_user() || self.team.roles_of(&self.actor.local).contains(&Role::Conductor)
    }

    /// For what the person brings about from inside an agent's hook.
    pub fn as_the_person<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let agent = std::mem::replace(&mut self.actor, self.state.user());
        let outcome = act(self);
        self.actor = agent;
        outcome
    }

    /// Lets the work move on, if what was decided so far could have made a difference to who can take what.
    pub fn settle_changes(&mut self) -> Result<(), Refusal> {
        if self.is_unsettled {
            self.settle()?;
            self.is_unsettled = false;
        }
        Ok(())
    }

    /// Records a fact, if the state allows it. The same checks run again whenever the event is replayed.
    pub fn emit(&mut self, fact: impl Into<Fact>) -> Result<(), Refusal> {
        let stamp = Stamp { by: self.actor.clone(), seq: self.state.sequence() + 1, at: self.now };
        let fact = fact.into();
        self.state.apply(&stamp, &fact)?;
        self.is_unsettled |= matches!(fact, Fact::Peer(_) | Fact::Task(_) | Fact::Quota(_));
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
