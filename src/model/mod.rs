//! Ids, events, state and the rules over them. Nothing here does I/O or reads a clock.

pub mod board;
pub mod briefing;
pub mod clones;
pub mod commits;
pub mod content;
pub mod crew;
pub mod decision;
pub mod event;
pub mod excerpt;
pub mod id;
pub mod lines;
pub mod mail;
pub mod memory;
pub mod orders;
pub mod path;
pub mod pattern;
pub mod peer;
pub mod private;
pub mod process;
pub mod refusal;
pub mod report;
pub mod rows;
#[cfg(test)]
mod sandbox;
pub mod schema;
pub mod secrets;
pub mod settings;
pub mod state;
pub mod team;
pub mod text;
pub mod tool;
pub mod turns;
pub mod watch;
