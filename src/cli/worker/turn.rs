//! When a headless turn starts, and what its end leads to.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Driver;
use super::agent::Purpose;
use crate::agents::drive::Ending;
use crate::cli::launch::LOCAL;
use crate::hub::Result;
use crate::hub::crew::turns::{Outlook, Parting};
use crate::hub::session::Activity;
use crate::model::id::TaskId;
use crate::model::mail::{Moment, Parcel, holds_mail};
use crate::model::turns::TurnState;
use crate::sys::lock::DirLock;

/// How soon to try again while a restart holds turns back.
const HELD_BACK: Duration = Duration::from_millis(100);
const DIED: &str =
    "[ahub] Your process ended in the middle of a turn. See what is done already, and carry on. The prompt was:\n";

pub struct Turn {
    pub prompt: String,
    pub review: Option<TaskId>,
    /// Mail that the agent has been sent, and has not yet shown a sign of having.
    unconfirmed: Vec<Parcel>,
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
        let mut outlook = self.hub.headless_outlook()?;
        outlook.review.take_if(|_| !self.worker.reviews_afresh);
        let wait =
            outlook.wake_time.map(|time| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default());
        if outlook.review.is_none()
            && self.unfinished.is_none()
            && !holds_mail(&self.preface)
            && wait != Some(Duration::ZERO)
        {
            return Ok(wait);
        }
        let (is_review, is_read_only) = (outlook.review.is_some(), self.worker.life.is_read_only);
        if is_review != is_read_only || (is_review && !self.agent.is_fresh) {
            return self.start_agent(if is_review { Purpose::Review } else { Purpose::Work }).map(|()| None);
        }
        let Some(_lock) = DirLock::try_acquire(&self.hub.workers_dir()?)? else { return Ok(Some(HELD_BACK)) };
        self.start_turn(outlook).map(|()| Some(Duration::ZERO))
    }

    fn start_turn(&mut self, Outlook { review, class, is_private, .. }: Outlook) -> Result<()> {
        if self.worker.reviews_afresh {
            self.hub.write(|decision| Ok(decision.drop_review_notices()?))?;
        }
        let (review, request) = review.unzip();
        let mail = self.hub.take_due_mail(Moment::TurnStart)?;
        let (again, earlier) = self.unfinished.take_if(|_| review.is_none()).map(|prompt| (DIED, prompt)).unzip();
        let mut prompt = [earlier, request, Some(mail.text.clone())].into_iter().flatten().collect::<String>();
        // The notices that were due may all have gone stale.
        if prompt.is_empty() && !holds_mail(&self.preface) {
            return Ok(());
        }
        let advice = self.record(Activity::Prompt { text: String::new(), steers: false })?;
        prompt += &advice.context;
        // ahub's own worker drops its conversation after private work.
        self.agent.has_seen_private_work =
            is_private || (self.agent.has_seen_private_work && self.worker.kind != LOCAL);
        self.agent.wire.iter_mut().for_each(|wire| wire.work_on(class, is_private));
        // Only ahub's own worker is known to keep these to a private endpoint.
        let words =
            if is_private && self.worker.kind == LOCAL { self.hub.private_assignments()? } else { String::new() };
        self.prompt(&[again.unwrap_or_default(), &prompt, &words].concat());
        self.turn = Some(Turn {
            prompt,
            review,
            unconfirmed: vec![mail, advice.parcel],
            last_sign: Instant::now(),
            is_stalled: false,
            open_calls: BTreeSet::new(),
            refusals: String::new(),
            has_heard_refusals: false,
        });
        Ok(())
    }

    fn prompt(&mut self, text: &str) {
        let text = std::mem::take(&mut self.preface) + text;
        self.transcript.prompt(&text);
        self.agent.is_fresh = false;
        self.agent.wire.iter_mut().for_each(|wire| wire.prompt(&text));
    }

    pub(super) fn note_life(&mut self) -> Result<()> {
        let Some(turn) = &mut self.turn else { return Ok(()) };
        turn.last_sign = Instant::now();
        if std::mem::take(&mut turn.is_stalled) {
            self.hub.set_stalled(false)?;
        }
        turn.unconfirmed.drain(..).try_for_each(|parcel| self.hub.confirm(&parcel))?;
        self.keep_conversation()
    }

    pub(super) fn end_turn(&mut self, ending: &Ending) -> Result<()> {
        let Some(mut turn) = self.turn.take() else { return Ok(()) };
        self.deaths = 0;
        self.agent.has_seen_private_work |= self.hub.headless_outlook()?.is_private;
        let is_refused = ending.outcome != TurnState::Failed && !turn.refusals.is_empty() && !turn.has_heard_refusals;
        let parting = match ending.outcome {
            TurnState::Failed => Parting::Failure,
            _ if is_refused => Parting::Answer(""),
            _ if self.agent.has_seen_private_work => Parting::Private,
            _ => Parting::Answer(&ending.answer),
        };
        self.hub.part_with(&parting, ending.tokens)?;
        let mut more = std::mem::take(&mut turn.refusals);
        if is_refused {
            turn.has_heard_refusals = true;
        } else {
            self.preface += &more;
            let (outcome, is_final) = (ending.outcome, self.worker.reviews_afresh);
            // A question in its answer has reached whoever can answer it.
            let advice =
                self.record(Activity::TurnEnd { outcome, lingering: false, is_final, parting: String::new() })?;
            more = advice.context;
            turn.unconfirmed.push(advice.parcel);
        }
        if !more.is_empty() {
            self.prompt(&more);
            self.turn = Some(turn);
            return Ok(());
        }
        match ending.outcome {
            TurnState::Failed => self.transcript.note(format_args!("The turn failed: {}", ending.answer)),
            outcome => self.transcript.note(format_args!("Turn {outcome}.")),
        }
        let Some(task) = turn.review else { return Ok(()) };
        let has_before = !self.reviews_passed_on.insert(task.clone());
        self.hub.write(|decision| Ok(decision.pass_review_on(&task, has_before)?))
    }
}
