//! The commands that other programs run: a client's hooks and git's.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Subcommand;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Handle one of a client's hooks, with the payload on standard input
    Hook {
        /// As `ahub agents` lists it
        client: String,
        /// Act only in the clone that has this git directory
        #[arg(long, value_name = "GIT_DIR")]
        only: Option<PathBuf>,
    },
    /// Take quota readings from a client's status line, and then show your own
    StatusLine {
        /// claude
        client: String,
        /// The shell command of your own status line [default: that in your settings]
        #[arg(last = true)]
        command: Option<String>,
    },
    /// Handle one of git's hooks
    GitHook {
        /// pre-commit, post-commit, post-rewrite or pre-push
        name: String,
        /// Whatever git passed to the hook
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}
