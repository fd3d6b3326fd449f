//! Ids, events, state and the rules over them. Nothing here does I/O or reads a clock.

pub mod content;
pub mod path;
pub mod process;
