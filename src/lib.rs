//! ahub coordinates coding agents that share a git repository.
//!
//! The modules are layers, and each imports only from those listed after it. `docs/architecture.md` explains them.
//! The library exists for the binary, its tests and its benchmark; the public interface is the command line.

pub mod cli;

pub mod console;
pub mod hook;
pub mod mcp;
pub mod web;

pub mod args;
pub mod render;

pub mod daemon;
pub mod setup;

pub mod agents;

pub mod hub;

pub mod store;
pub mod worktree;

pub mod sys;

pub mod model;
