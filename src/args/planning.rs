//! `backlog` and `release`.

use clap::Subcommand;

use super::Reader;
use super::board::Propose;
use crate::hub::planning::{ChangeRelease, ListReleases, Move, ReleaseChange, ShowRelease, Split};
use crate::hub::{Request, Result, board};
use crate::model::board::{ReleaseState, TaskState};
use crate::model::id::TaskRef;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Keep tasks for later. They are offered to nobody
    #[command(subcommand)]
    Backlog(Backlog),
    /// Gather tasks that ship together
    #[command(subcommand)]
    Release(Release),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Backlog {
    /// Put a task in the backlog
    #[command(override_usage = "ahub backlog add [OPTIONS] [CLASS] <TITLE>")]
    Add(Propose),
    /// List the backlog
    List {
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Skip this many
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Put tasks on the board
    Pull {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskRef>,
    },
    /// Put on the board those that wait for nothing, most pressing first
    PullReady {
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Put tasks that nobody has started back in the backlog
    Return {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskRef>,
    },
    /// Break a task into parts, which it then waits for
    Split {
        id: TaskRef,
        /// One for each part
        #[arg(required = true, value_name = "TITLE")]
        titles: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Release {
    /// Open a release
    New {
        name: String,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        goal: Option<String>,
    },
    /// Add tasks to a release
    Plan {
        name: String,
        #[arg(required = true, value_name = "ID")]
        ids: Vec<TaskRef>,
    },
    /// List the releases
    List,
    /// Show a release with its tasks
    Show { name: String },
    /// Start work on a release: its tasks leave the backlog
    Activate { name: String },
    /// Let no more tasks be added
    Freeze { name: String },
    /// Close a release, once each of its tasks is approved, cancelled or dropped from it
    Ship { name: String },
    /// Drop these tasks from a release or, with none named, the release itself. The tasks stay as they are
    Drop {
        name: String,
        #[arg(value_name = "ID")]
        ids: Vec<TaskRef>,
    },
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Result<Request> {
        Ok(match self {
            Self::Backlog(Backlog::Add(propose)) => {
                Request::Propose(board::Propose { backlog: true, ..propose.into_request()? })
            }
            Self::Backlog(Backlog::List { limit, offset }) => Request::Board(board::List {
                state: Some(TaskState::Backlog),
                limit: reader.limit(limit, board::PAGE),
                offset,
                ..board::List::default()
            }),
            Self::Backlog(Backlog::Pull { ids }) => Request::MoveBacklog(Move::Pull(ids)),
            Self::Backlog(Backlog::PullReady { limit }) => Request::MoveBacklog(Move::PullReady(limit)),
            Self::Backlog(Backlog::Return { ids }) => Request::MoveBacklog(Move::Return(ids)),
            Self::Backlog(Backlog::Split { id, titles }) => Request::Split(Split { task: id, titles }),
            Self::Release(release) => release.into_request(),
        })
    }
}

impl Release {
    fn into_request(self) -> Request {
        let (name, change) = match self {
            Self::List => return Request::Releases(ListReleases {}),
            Self::Show { name } => return Request::ShowRelease(ShowRelease { name }),
            Self::New { name, goal } => (name, ReleaseChange::Open { goal: goal.unwrap_or_default() }),
            Self::Plan { name, ids } => (name, ReleaseChange::Gather(ids)),
            Self::Activate { name } => (name, ReleaseChange::Become(ReleaseState::Active)),
            Self::Freeze { name } => (name, ReleaseChange::Become(ReleaseState::Frozen)),
            Self::Ship { name } => (name, ReleaseChange::Become(ReleaseState::Shipped)),
            Self::Drop { name, ids } if ids.is_empty() => (name, ReleaseChange::Become(ReleaseState::Dropped)),
            Self::Drop { name, ids } => (name, ReleaseChange::LeaveOut(ids)),
        };
        Request::ChangeRelease(ChangeRelease { name, change })
    }
}
