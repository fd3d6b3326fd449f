//! The commands that ask whose work is in the way.

use std::path::PathBuf;

use clap::Subcommand;

use crate::hub::{Error, Request, Result, conflicts};
use crate::model::id::PeerRef;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show where the work trees would conflict if they were merged now
    Conflicts {
        /// Include work trees that have been idle for two weeks
        #[arg(long)]
        all: bool,
    },
    /// Show other peers' claims and work in a file, here and on other branches
    CheckPath {
        #[arg(required_unless_present = "hook")]
        file: Option<PathBuf>,
        /// Answer for this peer, leaving out its own work
        #[arg(long)]
        peer: Option<PeerRef>,
        /// Act as a PreToolUse hook that only warns, with the payload on standard input
        #[arg(long, conflicts_with = "file")]
        hook: bool,
    },
}

impl Command {
    pub fn into_request(self) -> Result<Request> {
        Ok(match self {
            Self::Conflicts { all } => Request::Conflicts(conflicts::merges::Merge { all }),
            Self::CheckPath { file, peer, .. } => {
                let path = file.ok_or_else(|| Error::invalid("no file was named", "run `ahub check-path FILE`"))?;
                Request::CheckPath(conflicts::Check { path, peer })
            }
        })
    }
}
