//! Tasks: what they are (`task`), how they may change (`transitions`), and who is told when they do (`rules`).

mod checking;
mod checkpoint;
mod clocks;
mod deliverable;
mod evidence;
mod facts;
mod guards;
mod handover;
mod import;
mod index;
mod overlap;
mod planning;
mod release;
mod requests;
mod reviewing;
mod rules;
mod task;
mod transitions;

pub use checking::{Check, CheckState};
pub use checkpoint::{Blocker, Checkpoint, CheckpointKind, Conditions, Note, Progress, Reference};
pub use clocks::{Clocks, Estimate, Held};
pub use deliverable::{Deliverable, Files};
pub use evidence::{Evidence, evidence_name};
pub use facts::TaskFact;
pub use import::{Foreign, Tally};
pub use index::Claim;
pub use overlap::Overlap;
pub(super) use release::apply as apply_to_release;
pub use release::{Release, ReleaseFact, ReleaseState};
pub(super) use requests::apply as apply_to_request;
pub use requests::{MAX_OPEN_REQUESTS, Remedy, Request, RequestFact, RequestState};
pub use reviewing::Submission;
pub use rules::Proposal;
pub use task::{Class, Draft, Handover, Issue, Place, Plan, Priority, Review, Task, TaskState, Verdict};
pub(super) use transitions::{add_once, apply};
