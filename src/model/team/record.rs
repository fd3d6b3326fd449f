//! How each peer has lately fared with each class of task.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::board::Class;
use crate::model::id::PeerId;
use crate::model::rows::Slot;
use crate::model::state::State;

const HALF_LIFE_S: f64 = 86_400.0;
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
        let factor = (-now.duration_since(self.at).as_secs_f64().max(0.0) / HALF_LIFE_S).exp2();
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
