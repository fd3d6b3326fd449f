//! Several clones on one log: what each may say (`authority`), and what becomes of events that were decided offline
//! once others have been published before them (`reconcile`).

mod authority;
mod reconcile;

pub(super) use authority::{authorize, same_clone};
pub use reconcile::{Loss, Reconciler};
