//! `worktree` and `bisect`. Both run programs, so neither is an operation that the `hub` tool can name.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::model::id::TurnRef;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Worktree {
    /// List the work trees, with their branches and peers
    List,
    /// Make .worktrees/NAME, with a branch and working hooks
    Add {
        name: String,
        /// The branch to make or check out [default: NAME]
        #[arg(long)]
        branch: Option<String>,
        /// Where a new branch starts [default: HEAD]
        #[arg(long, value_name = "COMMIT")]
        from: Option<String>,
    },
    /// Remove .worktrees/NAME and the branch made for it, unless they hold unsaved work
    Remove {
        name: String,
        /// Keep the branch, and so its commits
        #[arg(long)]
        keep_branch: bool,
    },
}

#[derive(Debug, Args)]
pub struct Bisect {
    /// A turn after which the command passed
    #[arg(long, value_name = "TURN")]
    pub good: Option<TurnRef>,
    /// Count a run that takes longer as a failure
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    pub timeout: Option<u64>,
    /// Give every state today's copy of this, such as a new test or an ignored directory
    #[arg(long = "copy", value_name = "PATH")]
    pub copies: Vec<PathBuf>,
    /// As --copy, but share it through a symlink. The command can then change it
    #[arg(long = "link", value_name = "PATH")]
    pub links: Vec<PathBuf>,
    /// The program and its arguments, after `--`. Exit 0 is a pass, 125 skips a state, and anything else fails
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}
