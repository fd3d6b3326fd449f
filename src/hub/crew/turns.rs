//! What a driver asks and records between prompts. The caller is its session.

use jiff::Timestamp;

use crate::hub::roster::PeerState;
use crate::hub::session::Doorstep;
use crate::hub::{Error, Hub, Result};
use crate::model::board::Class;
use crate::model::id::{PeerId, TaskId};
use crate::model::mail::{DeliveryState, Moment, Parcel, Priority};
use crate::model::state::State;
use crate::model::turns::{Tokens, TurnFact};

/// What there is for a headless peer to do.
pub struct Outlook {
    pub wake_time: Option<Timestamp>,
    /// With the prompt that asks for it.
    pub review: Option<(TaskId, String)>,
    pub class: Option<Class>,
    pub is_private: bool,
}

/// What the senders of a turn's mail are to get.
pub enum Parting<'a> {
    Answer(&'a str),
    Private,
    Failure,
}

impl Hub {
    pub(in crate::hub) fn own_peer(&self, state: &State) -> Result<PeerId> {
        let gone = || Error::invalid("this headless peer is no longer on the roster", "start it again");
        self.caller.peer_id(state).ok_or_else(gone)
    }

    pub fn headless_outlook(&self) -> Result<Outlook> {
        self.read(|state| {
            let me = state.find_peer(&state.short(&self.own_peer(state)?))?;
            let tasks: Vec<_> = state.claims_of(&me.id).iter().filter_map(|claim| state.task(&claim.task)).collect();
            let review = state.reviews_due_from(&me.id).into_iter().next().filter(|_| !me.is_paused()).map(|id| {
                let (task, short) = (state.describe_task(&id), state.short(&id));
                let prompt = format!(
                    "[ahub] This session is read-only, and is for one review: {task}. Read `hub` [\"review\", \"brief\", \"{short}\"], \
                     then give your verdict with hub_review.\n"
                );
                (id, prompt)
            });
            let current = tasks.iter().find(|task| task.state.is_active()).or(tasks.last());
            Ok(Outlook {
                wake_time: state.wake_time(&me.id),
                class: current.map(|task| task.draft.class).or(review.as_ref().map(|_| Class::Review)),
                is_private: tasks.iter().any(|task| task.draft.private) || me.turns.iter().any(|turn| turn.private),
                review,
            })
        })
    }

    /// Call [`Self::confirm`] once the agent has it.
    pub fn take_due_mail(&self, moment: Moment) -> Result<Parcel> {
        self.read(|state| self.dispatch_due(state, &self.own_peer(state)?, moment))
    }

    /// A notice that is not worth a turn waits for the next call.
    pub fn has_important_mail(&self) -> Result<bool> {
        self.read(|state| {
            Ok(state
                .mailbox_in(&self.own_peer(state)?, DeliveryState::Queued)
                .iter()
                .any(|it| it.priority == Priority::Important))
        })
    }

    pub fn set_stalled(&self, is_stalled: bool) -> Result<()> {
        let me = self.read(|state| self.own_peer(state))?;
        Doorstep::of(self, &me).set_occupied(is_stalled.then_some(PeerState::Stalled))
    }

    /// Before the turn ends, which would count its mail as dealt with.
    pub fn part_with(&self, parting: &Parting<'_>, tokens: Option<Tokens>) -> Result<()> {
        self.write(|decision| {
            let turn = decision.peer(&decision.actor).and_then(|me| decision.turn(&me.client_turns().next()?.id));
            if let Some((turn, tokens)) =
                turn.and_then(|turn| Some((turn.id, Tokens::sum(turn.tokens, Some(tokens?))?)))
            {
                decision.emit(TurnFact::Spent { turn, tokens })?;
            }
            Ok(match parting {
                Parting::Answer(text) => decision.answer_senders(text, self.settings.limits),
                Parting::Private => decision.excuse_answer("its answer is for the person alone"),
                Parting::Failure => decision.excuse_answer("its turn failed"),
            }?)
        })
    }

    pub fn note_own_usage(&self, usage: &crate::model::team::Usage) -> Result<()> {
        self.note_usage(&self.read(|state| self.own_peer(state))?, usage)
    }
}
