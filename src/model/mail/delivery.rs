//! One recipient's copy of a message, and what is known to have happened to it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Admission, Message, Priority};
use crate::model::id::{DeliveryId, DeliveryNumber, DeliveryRef, Id, MessageId, PeerId};
use crate::model::process::ProcessId;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, key_of, numbered_shard};
use crate::model::text::words;

words! {
    DeliveryState {
        Queued = "queued",
        /// Recorded before the text leaves ahub, so that a crash cannot cause a silent loss or a repeat.
        Dispatching = "dispatching",
        /// The client has it.
        Accepted = "accepted",
        /// The turn that read it ended, or it was answered.
        Completed = "completed",
        /// It may or may not have arrived.
        NeedsReview = "needs_review",
        /// It is known not to have arrived.
        Failed = "failed",
        Discarded = "discarded",
    }
}

impl DeliveryState {
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Completed | Self::Discarded)
    }

    fn may_become(self, next: Self) -> bool {
        use DeliveryState::{Accepted, Completed, Discarded, Dispatching, Failed, NeedsReview, Queued};
        matches!(
            (self, next),
            (Queued, Dispatching | Discarded)
                // One courier can hand it to another.
                | (Dispatching, Dispatching | Queued | Accepted | NeedsReview | Failed | Completed)
                | (Accepted, Completed)
                // A receipt that comes late is still a receipt.
                | (NeedsReview, Accepted)
                | (NeedsReview | Failed, Completed | Discarded)
        )
    }
}

words! {
    /// How text gets to a peer.
    Route {
        Hook = "hook",
        Inbox = "inbox",
        /// The daemon starts a turn with it. The client's prompt hook is the receipt.
        Wake = "wake",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub state: DeliveryState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// The process that carries the text. If it dies before the next step, nobody knows whether the text arrived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub courier: Option<ProcessId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Step {
    pub fn to(state: DeliveryState) -> Self {
        Self { state, route: None, courier: None, reason: None }
    }

    pub fn because(state: DeliveryState, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::to(state) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: DeliveryId,
    pub peer: PeerId,
    /// Copied from the message, so that a hook can tell what is due without reading it.
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_notice: bool,
    pub queued: Timestamp,
    /// Every step since it was queued.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<(Timestamp, Step)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<DeliveryId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
}

impl Delivery {
    pub fn state(&self) -> DeliveryState {
        self.latest().map_or(DeliveryState::Queued, |step| step.state)
    }

    pub fn latest(&self) -> Option<&Step> {
        self.history.last().map(|(_, step)| step)
    }

    /// Whether it has gone out to start a turn, and its receipt is awaited.
    pub fn is_waking(&self) -> bool {
        self.latest().is_some_and(|step| step.state == DeliveryState::Dispatching && step.route == Some(Route::Wake))
    }

    pub fn updated(&self) -> Timestamp {
        self.history.last().map_or(self.queued, |(at, _)| *at)
    }
}

fn key(message: &MessageId, place: Option<u32>) -> String {
    format!("{}.{}", key_of(Some(message)), place.map(|it| format!("{it:04}")).unwrap_or_default())
}

fn slot(message: &MessageId, place: Option<u32>) -> Slot<Delivery> {
    Slot::new(numbered_shard("deliveries", 32, message.local.0), key(message, place))
}

fn mailbox_slot(peer: &PeerId, key: String) -> Slot<Delivery> {
    Slot::new(format!("now/mail/{peer}"), key)
}

impl State {
    pub fn delivery(&self, id: &DeliveryId) -> Option<Delivery> {
        self.rows.get(&slot(&id.message(), Some(id.local.place)))
    }

    pub fn find_delivery(&self, name: &DeliveryRef) -> Result<Delivery, Refusal> {
        self.resolve(name, |id| self.delivery(id))?.ok_or_else(|| Refusal::UnknownDelivery(name.clone()))
    }

    /// Without retries, so that a new message's are found without reading any older one's.
    pub fn first_deliveries_of(&self, id: &MessageId) -> impl Iterator<Item = Delivery> {
        let recipients = self.message(id).filter(|it| !it.is_only_for_the_log()).map_or(0, |it| it.to.len());
        (1..).take(recipients).filter_map(|place| self.rows.get(&slot(id, Some(place))))
    }

    /// Every delivery there has been, oldest first.
    pub fn deliveries(&self) -> impl DoubleEndedIterator<Item = Delivery> {
        self.rows.scan_all(&Slot::new("deliveries", ""))
    }

    /// A peer's deliveries that are not settled, oldest first.
    pub fn mailbox(&self, peer: &PeerId) -> Vec<Delivery> {
        self.rows.scan(&mailbox_slot(peer, String::new()))
    }

    pub fn mailbox_in(&self, peer: &PeerId, state: DeliveryState) -> Vec<Delivery> {
        self.mailbox(peer).into_iter().filter(|delivery| delivery.state() == state).collect()
    }

    /// Every peer's deliveries that are not settled.
    pub fn mailboxes(&self) -> impl Iterator<Item = Delivery> {
        self.rows.scan_all(&Slot::new("now/mail", ""))
    }

    /// Notices do not count: they are about the peer's work, not addressed to whoever holds its name.
    pub fn has_waiting_messages(&self, peer: &PeerId) -> bool {
        self.mailbox_in(peer, DeliveryState::Queued).iter().any(|delivery| !delivery.is_notice)
    }

    pub(super) fn put_delivery(&mut self, delivery: &Delivery) {
        let (message, place) = (delivery.id.message(), Some(delivery.id.local.place));
        let unsettled = (!delivery.state().is_settled()).then_some(delivery);
        self.rows.set(mailbox_slot(&delivery.peer, key(&message, place)), unsettled);
        self.rows.put(slot(&message, place), delivery);
    }

    /// Each recipient has places of its own, since two of them in different clones may both retry.
    pub(super) fn next_attempt(&self, id: &DeliveryId) -> DeliveryId {
        let recipients = self.message(&id.message()).map_or(1, |message| message.to.len());
        id_of(&id.message(), id.local.place.saturating_add(recipients.try_into().unwrap_or(u32::MAX)))
    }

    pub(super) fn known_delivery(&self, id: &DeliveryId) -> Result<Delivery, Refusal> {
        self.delivery(id).ok_or_else(|| Refusal::UnknownDelivery(self.short(id)))
    }
}

fn id_of(message: &MessageId, place: u32) -> DeliveryId {
    Id { local: DeliveryNumber { message: message.local, place }, clone: message.clone.clone() }
}

pub(super) fn queue_all(state: &mut State, message: &Message) {
    if message.is_only_for_the_log() {
        return;
    }
    for (peer, place) in message.to.iter().zip(1..) {
        state.put_delivery(&Delivery {
            id: id_of(&message.id, place),
            peer: peer.clone(),
            priority: message.priority,
            is_notice: message.from.is_none(),
            queued: message.sent,
            history: Vec::new(),
            retry_of: None,
            admission: None,
        });
    }
}

pub(super) fn advance(state: &mut State, id: &DeliveryId, step: &Step, at: Timestamp) -> Result<(), Refusal> {
    let mut delivery = state.known_delivery(id)?;
    if !delivery.state().may_become(step.state) {
        return Err(Refusal::StaleDelivery { delivery: state.short(id), state: delivery.state(), action: "changed" });
    }
    if step.state == DeliveryState::Accepted
        && let Some(hop) = state.message(&id.message()).and_then(|message| message.hop)
    {
        // A peer with no turns starts afresh with each batch that it reads, once the last one is complete.
        let is_same_batch = !state.mailbox_in(&delivery.peer, DeliveryState::Accepted).is_empty();
        state.update_peer(&delivery.peer, |peer| {
            peer.hop = peer.hop.filter(|_| is_same_batch || !peer.turns.is_empty()).max(Some(hop));
        });
    }
    delivery.history.push((at, step.clone()));
    state.put_delivery(&delivery);
    Ok(())
}

pub(super) fn retry(state: &mut State, id: &DeliveryId, at: Timestamp) -> Result<(), Refusal> {
    let first = state.known_delivery(id)?;
    let retry_of = Some(id.clone());
    state.put_delivery(&Delivery { id: state.next_attempt(id), queued: at, history: Vec::new(), retry_of, ..first });
    Ok(())
}
