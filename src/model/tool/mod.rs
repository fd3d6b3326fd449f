//! What an agent's tool call is about to do to the work tree, read from its input.

pub mod edit;
pub mod patch;
pub mod shell;
pub(super) mod shell_syntax;
