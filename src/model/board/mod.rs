//! Tasks: what they are (`task`), how they may change (`transitions`), and who is told when they do (`rules`).

mod index;
mod rules;
mod task;
mod transitions;

pub use index::Claim;
pub use rules::{Overlap, Proposal};
pub use task::{Class, Draft, Place, Plan, Review, Task, TaskState, Verdict};
pub use transitions::TaskFact;
pub(super) use transitions::{add_once, apply};
