//! What clients say of their quota: readings, and turns that failed for want of it.

use jiff::{SignedDuration, Timestamp};

use super::{Reading, Team, Window};
use crate::model::decision::Decision;
use crate::model::id::PeerId;
use crate::model::mail::Topic;
use crate::model::peer::Peer;
use crate::model::refusal::Refusal;
use crate::model::text::span;

/// Readings and reset times wobble, and each one that is stored is a commit.
const NOTABLE_USE: f64 = 0.01;
pub(super) const NOTABLE_SHIFT: SignedDuration = SignedDuration::from_mins(1);
/// How long a peer is taken to be out of quota when nothing says.
const UNKNOWN_WAIT_MIN: u32 = 60;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub readings: Vec<(Window, Reading)>,
    pub limit: Option<LimitError>,
}

/// A turn has failed on a usage limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LimitError {
    /// The client's id for the turn, if the news may be old. It then counts only while that turn is open.
    pub prompt: Option<String>,
    pub resets: Option<Timestamp>,
}

impl Usage {
    pub fn is_empty(&self) -> bool {
        self.readings.is_empty() && self.limit.is_none()
    }

    /// The part that is worth a write.
    pub fn news(&self, peer: &Peer, team: &Team, now: Timestamp) -> Self {
        // A client that has run out goes on showing the last figure that it was given.
        let is_spent = peer.quota.hold.is_some() && peer.quota.current(now).any(|(_, it)| it.used >= 1.0);
        let is_notable = |(window, reading): &&(Window, Reading)| {
            let differs = |last: &Reading| {
                let crosses = |mark: f64| (last.used >= mark) != (reading.used >= mark);
                (reading.used - last.used).abs() >= NOTABLE_USE
                    || reading.resets.duration_since(last.resets).abs() >= NOTABLE_SHIFT
                    || crosses(team.budget_gate)
                    || crosses(1.0)
            };
            reading.resets > now
                && !(is_spent && reading.used < 1.0)
                && peer.quota.readings.get(window).is_none_or(differs)
        };
        let is_current = |limit: &LimitError| {
            !is_spent && (limit.prompt.is_none() || peer.client_turns().any(|turn| turn.prompt == limit.prompt))
        };
        Self {
            readings: self.readings.iter().filter(is_notable).copied().collect(),
            limit: self.limit.clone().filter(is_current),
        }
    }
}

impl Decision<'_> {
    pub fn take_usage(&mut self, id: &PeerId, usage: &Usage) -> Result<(), Refusal> {
        let Usage { readings, limit } = usage.news(&self.known_peer(id)?, self.team, self.now);
        readings.into_iter().try_for_each(|(window, reading)| self.read_quota(id, window, reading))?;
        let Some(limit) = limit else { return Ok(()) };

        let (window, resets) = self.spent_window(&self.known_peer(id)?, &limit);
        self.read_quota(id, window, Reading { used: 1.0, resets })?;
        let (name, wait) = (self.short(id), span(resets.duration_since(self.now).as_secs()));
        let news =
            format!("{name} hit its usage limit, and is paused for {wait}. `ahub budget resume {name}` lifts that.");
        self.notify(&self.user(), Topic::Aside, news)
    }

    /// Which window has run out, and until when. A wait of unknown length counts as a long one, of at most a week.
    fn spent_window(&self, peer: &Peer, limit: &LimitError) -> (Window, Timestamp) {
        let fullest = peer.quota.fullest(self.now).filter(|(_, reading)| reading.used >= self.team.budget_gate);
        match (fullest, limit.resets.filter(|&resets| resets > self.now)) {
            (Some((window, reading)), stated) => (window, stated.unwrap_or(reading.resets)),
            (None, Some(resets)) if resets > self.now + Window::FiveHours.length() => (Window::Week, resets),
            (None, Some(resets)) => (Window::FiveHours, resets),
            (None, None) => {
                let minutes = i64::from(UNKNOWN_WAIT_MIN).max(i64::from(self.team.wait_max_min) + 1);
                (Window::FiveHours, self.now + SignedDuration::from_mins(minutes).min(Window::Week.length()))
            }
        }
    }
}
