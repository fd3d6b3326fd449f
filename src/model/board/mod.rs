//! Tasks: what they are (`task`), how they may change (`transitions`), and who is told when they do (`rules`).

mod checking;
mod deliverable;
mod facts;
mod handover;
mod index;
mod planning;
mod release;
mod reviewing;
mod rules;
mod task;
mod transitions;

pub use checking::{Check, CheckState};
pub use deliverable::{Deliverable, Files};
pub use facts::TaskFact;
pub use index::Claim;
pub(super) use release::apply as apply_to_release;
pub use release::{Release, ReleaseFact, ReleaseState};
pub use reviewing::Submission;
pub use rules::{Overlap, Proposal};
pub use task::{Checkpoint, Class, Draft, Handover, Place, Plan, Priority, Review, Task, TaskState, Verdict};
pub(super) use transitions::{add_once, apply};
