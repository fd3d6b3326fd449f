//! The hub over HTTP, on loopback: `ahub serve` for editors and scripts, and `ahub ui` for the person.
//!
//! Each is a process of its own, so the daemon never listens on TCP and pays for neither.

pub mod api;
mod calls;
mod changes;
pub mod dashboard;
mod failure;
pub mod openapi;
mod page;
mod server;

use std::rc::Rc;

use crate::hub::Daemon;

/// A hub is opened for each request, on whichever thread serves it.
pub type Connect = fn() -> Rc<dyn Daemon>;
