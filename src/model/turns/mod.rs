//! Turns and their touches: the record (`record`), who changed what (`attribution`), whose lines are whose
//! (`authorship`), how a touch is taken back (`revert`), and which turn to try next (`bisection`).

pub mod attribution;
pub mod authorship;
pub mod bisection;
mod record;
pub mod revert;
mod rules;
mod transitions;

pub use record::{Origin, Recorded, SnapshotState, Tokens, Touch, TouchId, Turn, TurnState};
pub use rules::{Divergence, NewTurn, Warned};
pub use transitions::TurnFact;
pub(super) use transitions::apply;
