//! When a headless turn starts, and what its end leads to.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Driver;
use super::agent::Purpose;
use crate::agents::drive::Ending;
use crate::hub::Result;
use crate::hub::crew::turns::{Outlook, Parting};
use crate::hub::crew::workers::Unfinished;
use crate::hub::session::Activity;
use crate::model::id::{DeliveryId, MessageId, TaskId};
use crate::model::mail::{DeliveryState, Moment, Parcel, Step};
use crate::model::turns::TurnState;
use crate::sys::lock::DirLock;

/// How soon to try again while a restart holds turns back.
const HELD_BACK: Duration = Duration::from_millis(100);
const DIED: &str =
    "[ahub] Your process ended in the middle of a turn. See what is done already, and carry on. The prompt was:\n";

pub struct Turn {
    prompt: String,
    review: Option<TaskId>,
    /// Mail that the agent has been sent, and has not yet shown a sign of having.
    unconfirmed: Vec<DeliveryId>,
    /// What an earlier attempt at this turn read, and did not live to answer.
    owed: Vec<MessageId>,
    pub has_missed_a_steer: bool,
    last_sign: Instant,
    is_stalled: bool,
    /// The ids of the calls that the driver is recording.
    pub open_calls: BTreeSet<String>,
    /// Why calls were refused, for a client that passes on no reason.
    pub refusals: String,
    has_heard_refusals: bool,
}

impl Driver {
    /// Does what is due, and says how long it may be until more is.
    pub(super) fn look_ahead(&mut self) -> Result<Option<Duration>> {
        if let Some(turn) = &mut self.turn {
            let left = Duration::from_secs(self.hub.settings().stall_s.into()).checked_sub(turn.last_sign.elapsed());
            if left.is_none() && !std::mem::replace(&mut turn.is_stalled, true) {
                self.hub.set_stalled(true)?;
            }
            return Ok(left);
        }
        if !self.agent.is_ready {
            return Ok(None);
        }
        if self.agent.is_discreet() {
            self.hub.hand_back_private_work()?;
        }
        let mut outlook = self.hub.headless_outlook()?;
        outlook.review.take_if(|_| !self.worker.reviews_afresh);
        let wait =
            outlook.wake_time.map(|time| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default());
        if outlook.review.is_none() && self.worker.life.unfinished.is_none() && wait != Some(Duration::ZERO) {
            return Ok(wait);
        }
        let (is_review, is_read_only) = (outlook.review.is_some(), self.worker.life.is_read_only);
        if is_review != is_read_only || (is_review && !self.agent.is_fresh) {
            return self.start_agent(if is_review { Purpose::Review } else { Purpose::Work }).map(|()| None);
        }
        let Some(_lock) = DirLock::try_acquire(&self.hub.workers_dir()?)? else { return Ok(Some(HELD_BACK)) };
        self.start_turn(outlook.review).map(|()| Some(Duration::ZERO))
    }

    fn start_turn(&mut self, review: Option<(TaskId, String)>) -> Result<()> {
        if self.worker.reviews_afresh {
            self.hub.write(|decision| Ok(decision.drop_review_notices()?))?;
        }
        let (review, request) = review.unzip();
        let mail = self.hub.take_due_mail(Moment::TurnStart)?;
        let earlier = self.worker.life.unfinished.take_if(|_| review.is_none());
        let again = if earlier.is_some() { self.hub.save_worker(&self.worker).map(|()| DIED)? } else { "" };
        let Unfinished { mut prompt, mut unconfirmed, owed } = earlier.unwrap_or_default();
        prompt.extend([request.as_deref().unwrap_or_default(), &mail.text]);
        // The notices that were due may all have gone stale.
        if prompt.is_empty() {
            return Ok(());
        }
        let advice = self.record(Activity::Prompt { text: String::new(), steers: false })?;
        prompt += &(self.hub.take_kept_news()? + &advice.context);
        unconfirmed.extend([mail, advice.parcel].iter().flat_map(Parcel::delivery_ids));
        self.prompt(&[again, &prompt].concat())?;
        self.turn = Some(Turn {
            prompt,
            review,
            unconfirmed,
            owed,
            has_missed_a_steer: false,
            last_sign: Instant::now(),
            is_stalled: false,
            open_calls: BTreeSet::new(),
            refusals: String::new(),
            has_heard_refusals: false,
        });
        Ok(())
    }

    fn prompt(&mut self, text: &str) -> Result<()> {
        let (Outlook { class, private_task, .. }, agent) = (self.hub.headless_outlook()?, &mut self.agent);
        let is_private = private_task.is_some();
        if is_private {
            agent.private_task = private_task;
        } else if agent.is_discreet() && agent.private_task.take().is_some() {
            // The primer goes with the conversation that it forgets.
            agent.is_primed = false;
        }
        let primer = if std::mem::replace(&mut agent.is_primed, true) { "" } else { &agent.primer };
        let words = if is_private && agent.is_discreet() { self.hub.private_assignments()? } else { String::new() };
        let text = [primer, text, &words].concat();
        self.transcript.set_private(agent.private_task.is_some());
        self.transcript.prompt(&text);
        if let Some(task) = &agent.private_task {
            let task = self.hub.read(|state| Ok(state.short(task)))?;
            self.transcript.note(format_args!("This is private work: `ahub task show {task}` has its answer."));
        }
        agent.is_fresh = false;
        if let Some(wire) = &mut agent.wire {
            wire.work_on(class, is_private);
            wire.prompt(&text);
        }
        Ok(())
    }

    /// Ends the agent. What it was in the middle of is kept for the next one, even across a restart.
    pub(super) fn cut_turn_short(&mut self) -> Result<()> {
        self.end_agent()?;
        let Some(Turn { prompt, review, unconfirmed, mut owed, .. }) = self.turn.take() else { return Ok(()) };
        if review.is_some() {
            self.hub.conclude(&unconfirmed, &Step::because(DeliveryState::Queued, "its session was discarded"))?;
        } else {
            owed.extend(self.hub.unanswered_mail()?);
            self.worker.life.unfinished = Some(Unfinished { prompt, unconfirmed, owed });
            self.hub.save_worker(&self.worker)?;
        }
        self.hub.set_stalled(false)?;
        let (outcome, parting) = (TurnState::Interrupted, String::new());
        self.record(Activity::TurnEnd { outcome, lingering: false, is_final: true, parting }).map(drop)
    }

    pub(super) fn note_life(&mut self) -> Result<()> {
        let Some(turn) = &mut self.turn else { return Ok(()) };
        turn.last_sign = Instant::now();
        if std::mem::take(&mut turn.is_stalled) {
            self.hub.set_stalled(false)?;
        }
        self.hub.conclude(&std::mem::take(&mut turn.unconfirmed), &Step::to(DeliveryState::Accepted))?;
        self.keep_conversation()
    }

    pub(super) fn end_turn(&mut self, ending: &Ending) -> Result<()> {
        let Some(mut turn) = self.turn.take() else { return Ok(()) };
        self.deaths = 0;
        let private_task = self.agent.private_task.clone().or(self.hub.headless_outlook()?.private_task);
        let is_refused = ending.outcome != TurnState::Failed && !turn.refusals.is_empty() && !turn.has_heard_refusals;
        let has_failed = ending.outcome == TurnState::Failed;
        let parting = match &private_task {
            _ if is_refused => Parting::Answer(""),
            Some(task) => Parting::Private { task, words: &ending.answer, has_failed },
            None if has_failed => Parting::Failure,
            None => Parting::Answer(&ending.answer),
        };
        let owed = if is_refused { Vec::new() } else { std::mem::take(&mut turn.owed) };
        self.hub.part_with(&parting, &owed, ending.tokens)?;
        let mut more = std::mem::take(&mut turn.refusals);
        if is_refused {
            turn.has_heard_refusals = true;
        } else {
            let (outcome, is_final) = (ending.outcome, self.worker.reviews_afresh);
            // A question in its answer has reached whoever can answer it.
            let advice =
                self.record(Activity::TurnEnd { outcome, lingering: false, is_final, parting: String::new() })?;
            if advice.context.is_empty() {
                self.hub.keep_for_next_prompt(&std::mem::take(&mut more))?;
            }
            more += &advice.context;
            turn.unconfirmed.extend(advice.parcel.delivery_ids());
        }
        if !more.is_empty() {
            self.prompt(&more)?;
            turn.prompt += &more;
            self.turn = Some(turn);
            return Ok(());
        }
        match ending.outcome {
            TurnState::Failed => self.transcript.quote("The turn failed:", &ending.answer),
            outcome => self.transcript.note(format_args!("Turn {outcome}.")),
        }
        let Some(task) = turn.review else { return Ok(()) };
        let has_before = !self.reviews_passed_on.insert(task.clone());
        self.hub.write(|decision| Ok(decision.pass_review_on(&task, has_before)?))
    }
}
