//! `turns` and `undo`.

use std::path::PathBuf;

use clap::Subcommand;

use super::Reader;
use crate::hub::undo::{Target, Undo};
use crate::hub::{Request, turns};
use crate::model::id::{PeerRef, TaskRef, TurnRef};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List what each agent changed, turn by turn
    Turns {
        #[command(subcommand)]
        command: Option<Turns>,
        /// Only this peer's
        peer: Option<PeerRef>,
        /// At most this many, newest first
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Take back one turn's changes and keep everyone else's
    Undo {
        #[arg(required_unless_present = "task")]
        turn: Option<TurnRef>,
        /// Undo all of this task's turns instead
        #[arg(long, value_name = "ID", conflicts_with = "turn")]
        task: Option<TaskRef>,
        /// Do it. Without this, undo only shows what it would do
        #[arg(long, short)]
        yes: bool,
        /// Only this file, directory or glob. A file named here is undone even if its author is uncertain
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Also take back changes whose author is uncertain
        #[arg(long)]
        uncertain: bool,
        /// Also drop the turn from the conversation, if it is a Codex's latest
        #[arg(long, conflicts_with_all = ["task", "paths"])]
        context: bool,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Turns {
    /// Show a turn with its diff
    Show {
        id: TurnRef,
        /// Print only the diff, exactly, for `git apply`
        #[arg(long)]
        patch: bool,
    },
    /// Remove a file or directory from every snapshot, such as a key that should never have been stored
    Purge { path: PathBuf },
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Request {
        match self {
            Self::Turns { command: None, peer, limit } => {
                Request::Turns(turns::List { peer, limit: reader.limit(limit, 20) })
            }
            Self::Turns { command: Some(Turns::Show { id, .. }), .. } => Request::ShowTurn(turns::Show { turn: id }),
            Self::Turns { command: Some(Turns::Purge { path }), .. } => Request::Purge(turns::Purge { path }),
            Self::Undo { turn, task, yes, paths, uncertain, context } => {
                let target = turn.map(Target::Turn).or(task.map(Target::Task)).expect("clap requires one of them");
                Request::Undo(Undo { target, apply: yes, paths, uncertain, context })
            }
        }
    }
}
