//! `sync`, `compact`, `backup`, `restore` and `import`.

use std::path::PathBuf;

use clap::Subcommand;
use jiff::Timestamp;

use crate::hub::history::{Bundle, Compact};
use crate::hub::{Request, import, sync};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Exchange the board and the messages with other clones, through a git remote
    Sync {
        /// A remote's name or a URL. Naming one turns sync on, and it is remembered
        remote: Option<String>,
        /// Go on with a remote that has lost history, and give it what it lacks
        #[arg(long)]
        rejoin: bool,
        /// Stop syncing
        #[arg(long, conflicts_with_all = ["remote", "rejoin"])]
        off: bool,
    },
    /// Drop old events, keeping all that they add up to
    Compact {
        /// A date, or a time such as 30d. It must be at least a day ago
        #[arg(long, value_name = "WHEN", value_parser = super::time::moment)]
        before: Timestamp,
        /// Do it, rather than show what would go
        #[arg(long)]
        yes: bool,
    },
    /// Write the hub to a git bundle
    Backup { file: PathBuf },
    /// Fill an empty hub from a bundle
    Restore { file: PathBuf },
    /// Bring tasks from Beads or GitHub into the backlog
    #[command(subcommand)]
    Import(Import),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Import {
    /// Import a file that `bd export` wrote
    Beads { file: PathBuf },
    /// Import the repository's open issues, through `gh`
    Github,
}

impl Command {
    pub fn into_request(self) -> Request {
        match self {
            Self::Sync { off: true, .. } => Request::StopSyncing(sync::StopSyncing {}),
            Self::Sync { remote, rejoin, .. } => Request::Sync(sync::Sync { remote, rejoin }),
            Self::Compact { before, yes } => Request::Compact(Compact { before, is_preview: !yes }),
            Self::Backup { file } => Request::Backup(Bundle { file }),
            Self::Restore { file } => Request::Restore(Bundle { file }),
            Self::Import(Import::Beads { file }) => Request::Import(import::Import::Beads(file)),
            Self::Import(Import::Github) => Request::Import(import::Import::GitHub {}),
        }
    }
}
