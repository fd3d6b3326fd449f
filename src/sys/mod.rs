//! The operating system and git's files, as both the log and the work tree need them.

pub mod chat;
pub mod checked;
pub mod durable;
mod error;
pub mod git;
pub mod group;
pub mod lock;
pub mod logfile;
pub mod loose;
pub mod mark;
pub mod objects;
pub mod process;
mod project;
pub mod refs;
pub mod secret;
pub mod signals;
pub mod socket;

pub use error::{Context, Error, IoContext, Result, if_exists};
pub use project::Project;
