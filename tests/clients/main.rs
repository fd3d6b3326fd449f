//! ahub with the real agent CLIs; only the model is scripted. Run these with `.ci/run clients`.

#![expect(clippy::unwrap_used, reason = "a panic is how a test's helper fails it")]

mod conformance;
mod console;
mod driving;
mod edits;
mod everyday;
mod handover;
mod harness;
mod identity;
#[cfg(target_os = "linux")]
mod local;
mod messages;
mod mixed_team;
mod setup;
mod story;
mod team;
