//! Turns and their touches: the record (`record`), who changed what (`attribution`), whose lines are whose
//! (`authorship`), and how a touch is taken back (`revert`).

pub mod attribution;
pub mod authorship;
mod record;
pub mod revert;
mod rules;
mod transitions;

pub use record::{Origin, Recorded, SnapshotState, Touch, TouchId, Turn, TurnState};
pub use rules::{NewTurn, Warned};
pub use transitions::TurnFact;
pub(super) use transitions::apply;
