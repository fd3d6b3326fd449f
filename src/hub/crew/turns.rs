//! What a driver asks and records between prompts. The caller is its session.

use jiff::Timestamp;

use crate::hub::roster::PeerState;
use crate::hub::session::Doorstep;
use crate::hub::{Error, Hub, Result};
use crate::model::board::Class;
use crate::model::id::{MessageId, PeerId, TaskId};
use crate::model::mail::{DeliveryState, Moment, Parcel, Priority};
use crate::model::state::State;
use crate::model::turns::{Tokens, TurnFact};

/// What there is for a headless peer to do.
pub struct Outlook {
    pub wake_time: Option<Timestamp>,
    /// With the prompt that asks for it.
    pub review: Option<(TaskId, String)>,
    pub class: Option<Class>,
    pub private_task: Option<TaskId>,
}

/// What the senders of a turn's mail are to get.
pub enum Parting<'a> {
    Answer(&'a str),
    /// Its last words are kept with the task's own, for the person.
    Private {
        task: &'a TaskId,
        words: &'a str,
        has_failed: bool,
    },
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
                private_task: state.private_task_of(&me.id),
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

    pub fn unanswered_mail(&self) -> Result<Vec<MessageId>> {
        self.read(|state| Ok(state.awaiting_answer(&self.own_peer(state)?, &[]).into_values().collect()))
    }

    /// For news that the agent has not heard. It outlives both the agent and a restart.
    pub fn keep_for_next_prompt(&self, news: &str) -> Result<()> {
        let doorstep = Doorstep::of(self, &self.read(|state| self.own_peer(state))?);
        doorstep.keep_untold(&(doorstep.take_untold()? + news))
    }

    pub fn take_kept_news(&self) -> Result<String> {
        Doorstep::of(self, &self.read(|state| self.own_peer(state))?).take_untold()
    }

    /// Routing offers ahub's own worker no private task unless an endpoint is private, but the person can name it.
    pub fn hand_back_private_work(&self) -> Result<()> {
        let is_unfit = self.problems.is_empty() && !self.settings.team.has_private_endpoint;
        if is_unfit && self.read(|state| Ok(!state.private_work_of(&self.own_peer(state)?).is_empty()))? {
            self.write(|decision| Ok(decision.hand_back_private_work()?))?;
        }
        Ok(())
    }

    pub fn set_stalled(&self, is_stalled: bool) -> Result<()> {
        let me = self.read(|state| self.own_peer(state))?;
        Doorstep::of(self, &me).set_occupied(is_stalled.then_some(PeerState::Stalled))
    }

    /// Before the turn ends, which would count its mail as dealt with.
    pub fn part_with(&self, parting: &Parting<'_>, owed: &[MessageId], tokens: Option<Tokens>) -> Result<()> {
        self.write(|decision| {
            let turn = decision.peer(&decision.actor).and_then(|me| decision.turn(&me.client_turns().next()?.id));
            if let Some((turn, tokens)) =
                turn.and_then(|turn| Some((turn.id, Tokens::sum(turn.tokens, Some(tokens?))?)))
            {
                decision.emit(TurnFact::Spent { turn, tokens })?;
            }
            Ok(match parting {
                Parting::Answer(text) => decision.answer_senders(text, owed, self.settings.limits),
                Parting::Private { task, words, has_failed } => {
                    decision.answer_in_private(task, words, *has_failed, owed)
                }
                Parting::Failure => decision.excuse_failure(owed),
            }?)
        })
    }

    pub fn note_own_usage(&self, usage: &crate::model::team::Usage) -> Result<()> {
        self.note_usage(&self.read(|state| self.own_peer(state))?, usage)
    }
}
