//! What keeps two polite agents from spending a night's quota on each other.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Message, Priority};
use crate::model::id::{MessageId, MessageRef, PeerId};
use crate::model::rows::Slot;
use crate::model::state::State;

const MINUTE_S: u32 = 60;
const HOUR_S: u32 = 3600;

/// 0 turns a limit off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub sender_per_min: u32,
    pub pair_per_min: u32,
    pub important_per_hour: u32,
    pub repeat_window_s: u32,
    pub max_hops: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { sender_per_min: 12, pair_per_min: 6, important_per_hour: 6, repeat_window_s: 120, max_hops: 3 }
    }
}

/// The limit that a message ran into.
#[derive(Debug)]
pub enum Limit {
    Sender { limit: u32, wait_s: u32 },
    Pair { recipient: String, limit: u32, wait_s: u32 },
    Important { limit: u32, wait_s: u32 },
    Repeat { of: MessageRef, wait_s: u32 },
    Hops { limit: u32 },
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sender { limit, wait_s } => write!(f, "the limit is {limit} messages a minute; wait {wait_s} s"),
            Self::Pair { recipient, limit, wait_s } => {
                write!(f, "the limit is {limit} messages a minute to {recipient}; wait {wait_s} s")
            }
            Self::Important { limit, wait_s } => {
                write!(f, "the limit is {limit} important messages an hour; wait {wait_s} s")
            }
            Self::Repeat { of, wait_s } => write!(f, "it is a duplicate of message {of}; wait {wait_s} s"),
            Self::Hops { limit } => write!(f, "a chain of replies between agents stops after {limit} hops"),
        }
    }
}

/// What the limits need to remember of a message.
#[derive(Serialize, Deserialize)]
struct Counted {
    id: MessageId,
    sent: Timestamp,
    until: Timestamp,
    /// Empty for "everyone", which counts as one more recipient.
    to: Vec<PeerId>,
    important: bool,
    fingerprint: String,
}

impl Counted {
    fn of(message: &Message, counted_s: u32) -> Self {
        let mut to = if message.to_everyone { Vec::new() } else { message.to.clone() };
        to.sort();
        let identity = serde_json::to_vec(&(&message.text, &to, &message.reply_to)).expect("plain values");
        Self {
            id: message.id.clone(),
            sent: message.sent,
            until: message.sent + SignedDuration::from_secs(counted_s.into()),
            to,
            important: message.priority == Priority::Important,
            fingerprint: blake3::hash(&identity).to_hex()[..16].into(),
        }
    }

    fn slot(&self, sender: &PeerId) -> Slot<Self> {
        slot(sender, format!("{:010}", self.id.local))
    }
}

fn slot(sender: &PeerId, key: String) -> Slot<Counted> {
    Slot::new(format!("now/sent/{sender}"), key)
}

impl Limits {
    /// How long an agent's message must be remembered, if at all.
    pub(super) fn counted_s(self, priority: Priority) -> Option<u32> {
        let by_minute = if self.sender_per_min > 0 || self.pair_per_min > 0 { MINUTE_S } else { 0 };
        let by_hour = if self.important_per_hour > 0 && priority == Priority::Important { HOUR_S } else { 0 };
        Some(by_minute.max(by_hour).max(self.repeat_window_s)).filter(|&seconds| seconds > 0)
    }

    pub(super) fn check(self, state: &State, sender: &PeerId, message: &Message) -> Result<(), Limit> {
        let is_for_agents = message.to.iter().any(|peer| !peer.local.is_user());
        if self.max_hops > 0 && is_for_agents && message.hop.is_some_and(|hop| hop > self.max_hops) {
            return Err(Limit::Hops { limit: self.max_hops });
        }
        let new = Counted::of(message, 0);
        let earlier = state.rows.scan(&slot(sender, String::new()));
        // The message that fills a window, and the seconds until it has left it.
        let full = |limit: u32, window_s: u32, counts: &dyn Fn(&Counted) -> bool| {
            let oldest = earlier.iter().rev().filter(|it| counts(it)).nth(limit.checked_sub(1)? as usize)?;
            let age_s = u32::try_from(new.sent.duration_since(oldest.sent).as_secs()).unwrap_or(0);
            (age_s < window_s).then(|| (oldest, window_s - age_s))
        };
        if let Some((same, wait_s)) = full(1, self.repeat_window_s, &|it| it.fingerprint == new.fingerprint) {
            return Err(Limit::Repeat { of: state.short(&same.id), wait_s });
        }
        if new.important
            && let Some((_, wait_s)) = full(self.important_per_hour, HOUR_S, &|it| it.important)
        {
            return Err(Limit::Important { limit: self.important_per_hour, wait_s });
        }
        if let Some((_, wait_s)) = full(self.sender_per_min, MINUTE_S, &|_| true) {
            return Err(Limit::Sender { limit: self.sender_per_min, wait_s });
        }
        for recipient in new.to.iter().map(Some).chain(new.to.is_empty().then_some(None)) {
            let is_pair = |it: &Counted| recipient.map_or(it.to.is_empty(), |peer| it.to.contains(peer));
            if let Some((_, wait_s)) = full(self.pair_per_min, MINUTE_S, &is_pair) {
                let recipient = recipient.map_or_else(|| "everyone".into(), |peer| state.short(peer).to_string());
                return Err(Limit::Pair { recipient, limit: self.pair_per_min, wait_s });
            }
        }
        Ok(())
    }
}

pub(super) fn count(state: &mut State, message: &Message, counted_s: Option<u32>) {
    let (Some(sender), Some(counted_s)) = (&message.from, counted_s) else { return };
    for lapsed in state.rows.scan(&slot(sender, String::new())).iter().filter(|it| it.until <= message.sent) {
        state.rows.remove(lapsed.slot(sender));
    }
    let counted = Counted::of(message, counted_s);
    state.rows.put(counted.slot(sender), &counted);
}
