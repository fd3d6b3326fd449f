//! What has happened, as a stream that a reader can leave and resume.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::crew::approvals::Request;
use super::{Hub, Result};
use crate::model::briefing::{advance, distance};
pub use crate::model::event::Cursor;
use crate::model::event::{Event, Fact};
use crate::model::id::{MessageRef, PeerRef};
use crate::model::mail::{DeliveryState, Message, MessageFact, Priority};
use crate::model::memory::MemoryFact;
use crate::model::peer::PeerFact;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::{shortened, words};
use crate::model::turns::TurnFact;

words! {
    #[schemars(rename = "EntryKind")]
    Kind {
        Message = "message",
        Receipt = "receipt",
        Task = "task",
        Turn = "turn",
        Conflict = "conflict",
        Commit = "commit",
        Peer = "peer",
        Memory = "memory",
        Alert = "alert",
        Approval = "approval",
        Other = "other",
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tail {
    /// The cursor of an earlier reply. Without one, the reply has the newest entries.
    pub after: Option<Cursor>,
    /// After a cursor it is only a guide, and there is more to read until the cursor stands still.
    pub limit: usize,
}

impl Default for Tail {
    fn default() -> Self {
        Self { after: None, limit: 100 }
    }
}

/// The entries that follow one cursor, and the cursor that follows them.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Feed {
    pub entries: Vec<Entry>,
    pub cursor: Cursor,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The event's id.
    pub id: String,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub kind: Kind,
    /// Who acted or, for a receipt or a notice, whose mail it is.
    pub peer: PeerRef,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<MessageView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MessageView {
    pub id: MessageRef,
    pub to: Vec<PeerRef>,
    pub priority: Priority,
    pub reply_to: Option<MessageRef>,
    pub text: String,
    /// Whether the text is a peer's, rather than ahub's own.
    pub untrusted: bool,
}

impl Entry {
    /// `None` for bookkeeping.
    pub(super) fn of(state: &State, event: &Event) -> Option<Self> {
        let actor = || event.stamp.by.clone();
        let (mut summary, mut view, mut request) = (event.summary(state), None, None);
        let (kind, peer) = match &event.fact {
            Fact::Message(MessageFact::Sent { message, .. }) => {
                view = Some(MessageView::of(state, message));
                (Kind::Message, message.from.as_ref().or(message.to.first())?.clone())
            }
            Fact::Message(MessageFact::Moved { delivery, step }) => {
                let delivery = state.delivery(delivery)?;
                let is_news = match step.state {
                    DeliveryState::NeedsReview | DeliveryState::Failed => true,
                    DeliveryState::Accepted | DeliveryState::Discarded => !delivery.is_notice,
                    DeliveryState::Queued | DeliveryState::Dispatching | DeliveryState::Completed => false,
                };
                summary.extend(step.reason.as_ref().map(|reason| format!(" ({reason})")));
                is_news.then_some((Kind::Receipt, delivery.peer))?
            }
            Fact::Message(MessageFact::Retried { delivery }) => (Kind::Receipt, state.delivery(delivery)?.peer),
            Fact::Turn(
                TurnFact::Adopted { .. }
                | TurnFact::Withdrawn { .. }
                | TurnFact::Dropped { .. }
                | TurnFact::Spent { .. },
            )
            | Fact::Message(MessageFact::Arrived { .. })
            | Fact::Peer(PeerFact::CaughtUp { .. })
            | Fact::Memory(MemoryFact::Recalled { .. }) => {
                return None;
            }
            Fact::Turn(TurnFact::Collided { .. }) => {
                summary = summary.trim_start_matches("conflict: ").into();
                (Kind::Conflict, actor())
            }
            Fact::Turn(_) => (Kind::Turn, actor()),
            Fact::Task(_) | Fact::Release(_) => (Kind::Task, actor()),
            Fact::Quota(fact) => (Kind::Peer, fact.peer().clone()),
            Fact::Peer(PeerFact::Asked { peer, ask }) => {
                request = state.is_own(peer).then_some(Request { id: ask.number, detail: None });
                (Kind::Approval, peer.clone())
            }
            Fact::Peer(PeerFact::Permitted { peer, .. }) => (Kind::Approval, peer.clone()),
            Fact::Peer(fact) => (Kind::Peer, fact.peer().clone()),
            Fact::Commit(_) => (Kind::Commit, actor()),
            Fact::Request(_) => (Kind::Conflict, actor()),
            Fact::Memory(_) => (Kind::Memory, actor()),
            Fact::Chase(fact) => (Kind::Alert, fact.told.clone()),
            Fact::Unknown => (Kind::Other, actor()),
        };
        if let Some(superseded) = state.superseded(&event.id) {
            summary = format!("{summary}, to no effect: {}", superseded.reason);
        }
        Some(Self {
            id: event.id.clone(),
            at: event.stamp.at,
            kind,
            peer: state.short(&peer),
            summary,
            message: view,
            request,
        })
    }

    pub(super) fn shortened(mut self, characters: usize) -> Self {
        if let Some(message) = &mut self.message {
            message.text = shortened(&message.text, characters).into();
        }
        self
    }
}

impl MessageView {
    fn of(state: &State, message: &Message) -> Self {
        Self {
            id: state.short(&message.id),
            to: state.shorts(&message.to),
            priority: message.priority,
            reply_to: message.reply_to.as_ref().map(|id| state.short(id)),
            text: state.text_of(message),
            untrusted: state.is_untrusted(message),
        }
    }
}

impl Hub {
    pub fn tail(&self, Tail { after, limit }: &Tail) -> Result<Feed> {
        let Some(after) = after else { return self.recent_feed(*limit) };
        let latest = self.read(|state| Ok(state.counters().cursor))?;
        let stretch = self.log.stretch(after, &latest, (*limit as u64).max(1))?;
        let (events, mut cursor) = (stretch.events, stretch.end);
        advance(&mut cursor, after);
        self.read(|state| Ok(Feed { entries: events.iter().filter_map(|it| Entry::of(state, it)).collect(), cursor }))
    }

    pub fn feed_after(&self, cursor: &Cursor) -> Result<Feed> {
        let events = self.log.events_after(cursor)?;
        let mut cursor = cursor.clone();
        cursor.extend(events.iter().map(|event| (event.stamp.by.clone.clone(), event.stamp.seq)));
        self.read(|state| Ok(Feed { entries: events.iter().filter_map(|it| Entry::of(state, it)).collect(), cursor }))
    }

    /// The newest `count` entries, at a cost that does not grow with history.
    pub fn recent_feed(&self, count: usize) -> Result<Feed> {
        let latest = self.read(|state| Ok(state.counters().cursor))?;
        let mut span = count as u64;
        loop {
            let start: Cursor = latest.iter().map(|(clone, seq)| (clone.clone(), seq.saturating_sub(span))).collect();
            let mut feed = self.feed_after(&start)?;
            if feed.entries.len() >= count || start.values().all(|&seq| seq == 0) {
                feed.entries.drain(..feed.entries.len().saturating_sub(count));
                return Ok(feed);
            }
            span = span.saturating_mul(4);
        }
    }

    /// How many events `cursor` has not seen.
    pub fn backlog(&self, cursor: &Cursor) -> Result<u64> {
        self.read(|state| Ok(distance(cursor, &state.counters().cursor)))
    }
}
