//! When mail is handed over, and what becomes of its receipts.

use jiff::{SignedDuration, Timestamp};

use super::{Delivery, DeliveryState, Letter, MessageFact, Parcel, Priority, Route, Step, Topic};
use crate::model::decision::Decision;
use crate::model::id::{DeliveryId, DeliveryRef, PeerId};
use crate::model::process::ProcessId;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::{self, MAX_TEXT_BYTES, words};

/// Status updates wake an idle agent once this many wait, or the oldest has waited this long.
const DIGEST_SIZE: usize = 3;
const DIGEST_WAIT: SignedDuration = SignedDuration::from_secs(15);
/// A client that has been woken takes a moment to start its turn, and its prompt hook then takes whatever has come since.
const WAKING_TIME: SignedDuration = SignedDuration::from_secs(2);

/// A chance to hand a peer its mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    ToolCall,
    TurnStart,
    /// Delivering now keeps the agent from stopping.
    TurnEnd,
    /// Delivering now starts a turn.
    Idle,
    /// The peer asked.
    Inbox,
}

impl Moment {
    fn route(self) -> Route {
        match self {
            Self::ToolCall | Self::TurnStart | Self::TurnEnd => Route::Hook,
            Self::Idle => Route::Wake,
            Self::Inbox => Route::Inbox,
        }
    }
}

words! {
    /// What the person says of a delivery that ahub cannot settle by itself.
    Resolution {
        Completed = "completed",
        Retry = "retry",
        Discard = "discard",
    }
}

/// When an idle peer should be woken for these queued deliveries, if ever.
fn wake_time(queued: &[Delivery]) -> Option<Timestamp> {
    let mut queued = queued.iter().filter(|it| !it.is_parked());
    let digest: Vec<_> = queued.clone().filter(|it| it.priority == Priority::Status).collect();
    if digest.len() >= DIGEST_SIZE || queued.any(|it| it.priority < Priority::Status) {
        return Some(Timestamp::MIN);
    }
    digest.first().map(|oldest| oldest.queued + DIGEST_WAIT)
}

fn due_among(mut queued: Vec<Delivery>, moment: Moment, now: Timestamp) -> Vec<Delivery> {
    queued.retain(|it| moment == Moment::Inbox || !it.is_parked());
    let is_due = match moment {
        Moment::ToolCall => {
            // A notice that is not worth a turn costs nothing in one that is running.
            queued.retain(|it| matches!(it.priority, Priority::Important | Priority::Fyi));
            true
        }
        Moment::TurnStart | Moment::Inbox => true,
        Moment::TurnEnd => queued.iter().any(|it| it.priority != Priority::Fyi),
        Moment::Idle => wake_time(&queued).is_some_and(|time| time <= now),
    };
    if is_due { queued } else { Vec::new() }
}

impl State {
    fn deliverable(&self, peer: &PeerId) -> Vec<Delivery> {
        let is_paused = self.peer(peer).is_some_and(|peer| peer.is_paused());
        if is_paused { Vec::new() } else { self.mailbox_in(peer, DeliveryState::Queued) }
    }

    pub fn has_due_mail(&self, peer: &PeerId, moment: Moment, now: Timestamp) -> bool {
        !due_among(self.deliverable(peer), moment, now).is_empty()
    }

    /// When the peer should be woken if it is idle.
    pub fn wake_time(&self, peer: &PeerId) -> Option<Timestamp> {
        let due = wake_time(&self.deliverable(peer))?;
        let waking = self.mailbox(peer).into_iter().filter(Delivery::is_waking);
        Some(waking.map(|it| it.updated() + WAKING_TIME).fold(due, Timestamp::max))
    }
}

impl Decision<'_> {
    /// Takes as much of the peer's due mail as fits in `budget` bytes of framed text, and marks it as on its way.
    pub fn dispatch(
        &mut self,
        peer: &PeerId,
        moment: Moment,
        courier: Option<&ProcessId>,
        budget: usize,
    ) -> Result<Parcel, Refusal> {
        for delivery in self.deliverable(peer).iter().filter(|it| it.is_notice) {
            let topic = self.message(&delivery.id.message()).and_then(|message| message.topic);
            if topic.is_some_and(|topic| topic.is_stale(self, peer)) {
                self.move_delivery(&delivery.id, Step::because(DeliveryState::Discarded, "it had become stale"))?;
            }
        }
        let mut due = due_among(self.deliverable(peer), moment, self.now);
        if moment != Moment::Inbox {
            // What does not fit waits, so the most pressing goes first.
            due.sort_by_key(|delivery| delivery.priority);
        }
        let parcel = Parcel::pack(due.iter().filter_map(|it| Letter::of(self, it)), due.len(), self.now, budget);
        let step =
            Step { route: Some(moment.route()), courier: courier.cloned(), ..Step::to(DeliveryState::Dispatching) };
        for letter in &parcel.letters {
            self.move_delivery(&letter.delivery_id, step.clone())?;
        }
        Ok(parcel)
    }

    /// Records how a dispatch went. Deliveries that have been settled meanwhile stay as they are.
    pub fn conclude_dispatch(&mut self, ids: &[DeliveryId], step: &Step) -> Result<(), Refusal> {
        for delivery in ids.iter().filter_map(|id| self.delivery(id)).collect::<Vec<_>>() {
            let is_late_receipt =
                delivery.state() == DeliveryState::NeedsReview && step.state == DeliveryState::Accepted;
            if delivery.state() != DeliveryState::Dispatching && !is_late_receipt {
                continue;
            }
            self.move_delivery(&delivery.id, step.clone())?;
            let outcome = match step.state {
                DeliveryState::NeedsReview => "may not have reached",
                DeliveryState::Failed => "did not reach",
                _ => continue,
            };
            let reason = step.reason.as_deref().map(text::inert).unwrap_or_default();
            let (id, recipient) = (self.short(&delivery.id), self.short(&delivery.peer));
            let news =
                format!("{outcome} {recipient} ({reason}). It is not sent again unasked: `ahub queue show {id}`.");
            self.tell_sender(&delivery, &news)?;
        }
        Ok(())
    }

    /// Tells those whose mail should have started a turn that it will not.
    pub fn report_unwoken(&mut self, peer: &PeerId, reason: Option<&str>) -> Result<(), Refusal> {
        let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        let news = format!("waits for the next prompt of {}, who cannot be woken{reason}.", self.short(peer));
        self.deliverable(peer).iter().try_for_each(|delivery| self.tell_sender(delivery, &news))
    }

    /// The peer's turn is over, so what it read has been dealt with.
    pub fn complete_accepted(&mut self, peer: &PeerId) -> Result<(), Refusal> {
        for delivery in self.mailbox_in(peer, DeliveryState::Accepted) {
            self.move_delivery(&delivery.id, Step::to(DeliveryState::Completed))?;
            if !delivery.is_notice && self.message(&delivery.id.message()).is_some_and(|it| it.wants_reply) {
                self.tell_sender(
                    &delivery,
                    &format!("was read by {}, who went idle without a reply.", self.short(peer)),
                )?;
            }
        }
        Ok(())
    }

    /// For the person, who has no turns and is not expected to answer at once.
    pub fn complete_read(&mut self, ids: &[DeliveryId]) -> Result<(), Refusal> {
        ids.iter().try_for_each(|id| self.move_delivery(id, Step::to(DeliveryState::Completed)))
    }

    pub fn discard_waiting(&mut self, peer: &PeerId, reason: &str) -> Result<(), Refusal> {
        for delivery in self.mailbox_in(peer, DeliveryState::Queued) {
            self.move_delivery(&delivery.id, Step::because(DeliveryState::Discarded, reason))?;
            self.tell_sender(&delivery, &format!("to {} was discarded: {reason}.", self.short(peer)))?;
        }
        Ok(())
    }

    /// Returns the delivery as it now stands, or the new attempt.
    pub fn resolve_delivery(
        &mut self,
        name: &DeliveryRef,
        resolution: Resolution,
        reason: &str,
    ) -> Result<DeliveryId, Refusal> {
        let delivery = self.find_delivery(name)?;
        let reason = text::require("the reason", reason, MAX_TEXT_BYTES)?;
        self.require_public("the reason", &reason)?;
        let (state, action) = match resolution {
            Resolution::Completed => (DeliveryState::Completed, "marked completed"),
            Resolution::Retry => (DeliveryState::Discarded, "retried"),
            Resolution::Discard => (DeliveryState::Discarded, "discarded"),
        };
        let is_open_to_it = match delivery.state() {
            DeliveryState::NeedsReview | DeliveryState::Failed => true,
            DeliveryState::Queued => resolution == Resolution::Discard,
            _ => false,
        };
        if !is_open_to_it {
            return Err(Refusal::StaleDelivery { delivery: self.short(&delivery.id), state: delivery.state(), action });
        }
        self.move_delivery(&delivery.id, Step::because(state, reason))?;
        if resolution != Resolution::Retry {
            return Ok(delivery.id);
        }
        self.emit(MessageFact::Retried { delivery: delivery.id.clone() })?;
        Ok(self.next_attempt(&delivery.id))
    }

    pub(in crate::model) fn move_delivery(&mut self, id: &DeliveryId, step: Step) -> Result<(), Refusal> {
        self.emit(MessageFact::Moved { delivery: id.clone(), step })
    }

    /// `news` completes "Your message 12". It starts no turn, and a notice has no sender to tell.
    fn tell_sender(&mut self, delivery: &Delivery, news: &str) -> Result<(), Refusal> {
        let id = delivery.id.message();
        match self.message(&id).and_then(|message| message.from) {
            Some(sender) => self.notify(&sender, Topic::Aside, format!("Your message {} {news}", self.short(&id))),
            None => Ok(()),
        }
    }
}
