//! How much of its vendor's allowance each peer has used, and holding it back before that runs out mid-edit.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::usage::NOTABLE_SHIFT;
use crate::model::decision::Decision;
use crate::model::id::PeerId;
use crate::model::mail::Topic;
use crate::model::peer::Peer;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::{list, span, words};

/// How long a peer has to record a checkpoint before it is paused all the same.
const CHECKPOINT_GRACE: SignedDuration = SignedDuration::from_mins(2);

words! {
    #[derive(Default)]
    Window {
        #[default]
        FiveHours = "5h",
        Week = "week",
    }
}

impl Window {
    pub fn length(self) -> SignedDuration {
        SignedDuration::from_hours(if self == Self::FiveHours { 5 } else { 7 * 24 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// From 0 to 1.
    pub used: f64,
    pub resets: Timestamp,
}

impl Reading {
    pub fn of_percent(used: f64, resets: Timestamp) -> Self {
        Self { used: (used / 100.0).clamp(0.0, 1.0), resets }
    }
}

/// A peer being kept from more work until its quota resets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub since: Timestamp,
    pub until: Timestamp,
    /// False while it has only been asked for a checkpoint.
    pub paused: bool,
    /// The wait is long, or has grown, so all of its tasks go to others and not only the urgent ones.
    pub hands_over_all: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    pub readings: BTreeMap<Window, Reading>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// The person has lifted a hold, so until then only a quota that has really run out brings it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waived_until: Option<Timestamp>,
}

impl Quota {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    pub fn current(&self, now: Timestamp) -> impl Iterator<Item = (Window, Reading)> {
        self.readings
            .iter()
            .map(|(window, reading)| (*window, *reading))
            .filter(move |(_, reading)| reading.resets > now)
    }

    pub fn fullest(&self, now: Timestamp) -> Option<(Window, Reading)> {
        self.current(now).max_by(|a, b| a.1.used.total_cmp(&b.1.used))
    }

    /// The fullest window's remaining share for each hour until it resets. The higher, the more would go to waste.
    pub fn score(&self, now: Timestamp) -> Option<f64> {
        let (_, fullest) = self.fullest(now)?;
        Some((1.0 - fullest.used) / (fullest.resets.duration_since(now).as_secs_f64() / 3600.0).max(0.25))
    }

    /// When the hold next changes by itself.
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.hold.map(|hold| if hold.paused { hold.until } else { hold.until.min(hold.since + CHECKPOINT_GRACE) })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum QuotaFact {
    Read { peer: PeerId, window: Window, reading: Reading },
    Held { peer: PeerId, hold: Hold },
    Lifted { peer: PeerId, waived_until: Option<Timestamp> },
}

impl QuotaFact {
    pub fn peer(&self) -> &PeerId {
        let (Self::Read { peer, .. } | Self::Held { peer, .. } | Self::Lifted { peer, .. }) = self;
        peer
    }

    pub fn summary(&self, state: &State) -> String {
        match self {
            Self::Read { peer, window, reading } => {
                format!("{} has used {:.0}% of its {window} quota", state.short(peer), reading.used * 100.0)
            }
            Self::Held { peer, hold } if hold.paused => {
                format!("{} is paused until its quota resets", state.short(peer))
            }
            Self::Held { peer, .. } => {
                format!("{} is near its quota, and was asked for a checkpoint", state.short(peer))
            }
            Self::Lifted { peer, .. } => format!("{} may use its quota again", state.short(peer)),
        }
    }
}

pub(in crate::model) fn apply(state: &mut State, fact: &QuotaFact) -> Result<(), Refusal> {
    let peer = fact.peer();
    state.known_peer(peer)?;
    state.update_peer(peer, |Peer { quota, .. }| match fact {
        QuotaFact::Read { window, reading, .. } => drop(quota.readings.insert(*window, *reading)),
        QuotaFact::Held { hold, .. } => quota.hold = Some(*hold),
        QuotaFact::Lifted { waived_until, .. } => (quota.hold, quota.waived_until) = (None, *waived_until),
    });
    Ok(())
}

impl Decision<'_> {
    /// Records a reading and, at the gate, holds the peer back. A lower reading lifts nothing.
    pub fn read_quota(&mut self, id: &PeerId, window: Window, reading: Reading) -> Result<(), Refusal> {
        self.emit(QuotaFact::Read { peer: id.clone(), window, reading })?;
        let peer = self.known_peer(id)?;
        let is_spent = reading.used >= 1.0;
        let is_waived =
            peer.quota.waived_until.is_some_and(|until| reading.resets.duration_since(until) < NOTABLE_SHIFT)
                && !is_spent;
        if reading.used < self.team.budget_gate || reading.resets <= self.now || is_waived {
            return Ok(());
        }
        let active: Vec<_> =
            self.claims_of(id).into_iter().filter(|it| it.state.is_active()).map(|it| self.short(&it.task)).collect();
        let hold = if let Some(old) = peer.quota.hold {
            let has_grown = reading.resets.duration_since(old.until) >= NOTABLE_SHIFT;
            let until = if has_grown { reading.resets } else { old.until };
            Hold { until, paused: old.paused || is_spent, hands_over_all: old.hands_over_all || has_grown, ..old }
        } else {
            let is_long =
                reading.resets.duration_since(self.now) > SignedDuration::from_mins(self.team.wait_max_min.into());
            Hold {
                since: self.now,
                until: reading.resets,
                paused: is_spent || active.is_empty(),
                hands_over_all: is_long,
            }
        };
        if peer.quota.hold != Some(hold) {
            self.emit(QuotaFact::Held { peer: id.clone(), hold })?;
        }
        if peer.quota.hold.is_none() && !hold.paused {
            let wait = span(hold.until.duration_since(self.now).as_secs());
            let news = format!(
                "You have used {:.0}% of your quota, which resets in {wait}. Record where task {} stands with hub_checkpoint \
                 now, so that another peer could carry on, and then stop.",
                reading.used * 100.0,
                list(active)
            );
            self.notify(id, Topic::Stop, news)?;
        }
        Ok(())
    }

    /// Lifts a hold before the reset.
    pub fn resume_quota(&mut self, id: &PeerId) -> Result<(), Refusal> {
        match self.known_peer(id)?.quota.hold {
            Some(hold) => self.lift_hold(id, Some(hold.until)),
            None => Ok(()),
        }
    }

    /// Pauses a peer that has given its checkpoint or run out of time for one, and frees one whose quota has reset.
    pub(super) fn advance_hold(&mut self, peer: &Peer) -> Result<(), Refusal> {
        let Some(hold) = peer.quota.hold else { return Ok(()) };
        if hold.until <= self.now {
            return self.lift_hold(&peer.id, None);
        }
        let has_checkpointed = || {
            let active = self
                .claims_of(&peer.id)
                .into_iter()
                .filter(|it| it.state.is_active())
                .filter_map(|it| self.task(&it.task));
            active.into_iter().all(|task| task.progress.latest.is_some_and(|it| it.at >= hold.since))
        };
        if !hold.paused && (hold.since + CHECKPOINT_GRACE <= self.now || !peer.is_attached() || has_checkpointed()) {
            self.emit(QuotaFact::Held { peer: peer.id.clone(), hold: Hold { paused: true, ..hold } })?;
        }
        Ok(())
    }

    fn lift_hold(&mut self, id: &PeerId, waived_until: Option<Timestamp>) -> Result<(), Refusal> {
        self.emit(QuotaFact::Lifted { peer: id.clone(), waived_until })?;
        for claim in self.claims_of(id).into_iter().filter(|claim| claim.state.is_active()) {
            let news = format!("You have quota again. Carry on with {}.", self.describe_task(&claim.task));
            self.notify(id, Topic::CarryOn(claim.task), news)?;
        }
        Ok(())
    }
}
