//! How each peer has lately fared with each class of task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::board::Class;
use crate::model::id::PeerId;
use crate::model::rows::Slot;
use crate::model::state::State;

/// Halves in a day. `exp2` would have every hook load the maths library.
const FADING_PER_SECOND: f64 = 0.999_991_977_495_368;
/// One bad result is not a pattern, and two on the same day are.
const STRUGGLING_FROM: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Approved,
    /// A failed check, a rejection, or an escalation by hand.
    Failed,
}

/// Sums that fade with a half-life of one day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub approvals: f64,
    pub failures: f64,
    at: Timestamp,
}

impl Record {
    fn faded(self, now: Timestamp) -> Self {
        let factor =
            FADING_PER_SECOND.powi(now.duration_since(self.at).as_secs().max(0).try_into().unwrap_or(i32::MAX));
        Self { approvals: self.approvals * factor, failures: self.failures * factor, at: now.max(self.at) }
    }

    pub fn is_struggling(self) -> bool {
        self.failures >= STRUGGLING_FROM && self.failures > self.approvals
    }
}

fn slot(peer: &PeerId, class: Class) -> Slot<Record> {
    Slot::new("now/records", format!("{peer} {class}"))
}

impl State {
    pub fn record(&self, peer: &PeerId, class: Class, now: Timestamp) -> Record {
        self.rows.get(&slot(peer, class)).unwrap_or_default().faded(now)
    }

    pub(in crate::model) fn note_outcome(&mut self, peer: &PeerId, class: Class, outcome: Outcome, now: Timestamp) {
        let mut record = self.record(peer, class, now);
        match outcome {
            Outcome::Approved => record.approvals += 1.0,
            Outcome::Failed => record.failures += 1.0,
        }
        self.rows.put(slot(peer, class), &record);
    }
}
