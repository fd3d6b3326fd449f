//! The one background process of a clone. It makes things faster and live, never different.
//!
//! [`Client`] and the functions that start and stop it are blocking, since hooks cannot afford a runtime.

mod arrivals;
mod client;
mod conflicts;
mod courier;
mod home;
mod launch;
mod server;
mod stream;
mod watch;

pub use client::Client;
pub use launch::{Stage, run, start, stop};
pub use stream::Stream;

/// Its files come and go as the daemon starts and stops.
pub fn home_dir(project: &crate::sys::Project) -> std::path::PathBuf {
    home::Home::of(project).dir
}
