//! What git's commits hold of the peers' work: recording it (`ledger`), and the answers that it gives.

pub mod blame;
pub mod commit;
mod git_hooks;
mod ledger;
pub mod task_diff;

pub use git_hooks::{COMMITTING_VARIABLE, GitHook, Ruling};
pub use ledger::CommitView;
