//! The `task` commands for work under way, and `preflight` and `request`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::board::Plan;
use super::word;
use crate::hub::board::OnTask;
use crate::hub::handover::{self, Remark};
use crate::hub::{Request, preflight};
use crate::model::board::{CheckpointKind, Remedy, RequestState};
use crate::model::id::{MessageRef, TaskRef};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Task {
    /// Record where your work on a task stands, for whoever carries on
    Checkpoint(Checkpoint),
    /// Resolve a blocker
    Unblock {
        id: TaskRef,
        /// Its number, if there are several
        blocker: Option<u32>,
        /// How it was resolved
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Put a question to the person, which blocks your task until they answer
    Question { id: TaskRef, text: String },
    /// Answer a task's question
    Answer { id: TaskRef, text: String },
    /// Take a task from its owner, whose writes to it are refused from then on
    Takeover {
        id: TaskRef,
        /// The generation that `task show` gave, so that only one of several takeovers succeeds
        #[arg(long, value_name = "N")]
        generation: u32,
    },
    /// Help with someone else's task
    Join { id: TaskRef },
    /// Stop helping with a task
    Leave { id: TaskRef },
    /// Stop work on a task, and its clocks
    Hold {
        id: TaskRef,
        /// Why, for its owner
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Let a task that is on hold go on
    Resume { id: TaskRef },
    /// Say how long a task will take in all. The old figure is kept
    Estimate {
        id: TaskRef,
        /// In minutes, or as in 2h 30m
        #[arg(value_parser = super::time::minutes)]
        minutes: u32,
        /// Why it has changed
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(Debug, Args)]
pub struct Checkpoint {
    id: TaskRef,
    text: String,
    /// A blocker stands until it is resolved. A finish is also `task done`
    #[arg(long, value_parser = word::<CheckpointKind>(), default_value = "progress")]
    kind: CheckpointKind,
    /// What to do next. For a blocker, the fix that you are trying
    #[arg(long, value_name = "TEXT")]
    next: Option<String>,
    /// The task's paths from here on
    #[arg(long = "path", value_name = "PATH")]
    scope: Vec<PathBuf>,
    /// Something to look at: PATH[:LINE], commit:REV or task:ID
    #[arg(long = "ref", value_name = "REF")]
    refs: Vec<String>,
    /// The blocker that the text describes a fix for
    #[arg(long, value_name = "N")]
    fixes: Option<u32>,
    /// A blocker that is out of the way
    #[arg(long, value_name = "N")]
    resolves: Vec<u32>,
    /// Refuse if the task has changed since this revision
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// A retry with the same key gives the first receipt
    #[arg(long)]
    key: Option<String>,
    /// For a finish, as for `task done`
    #[arg(long, value_name = "NAME=VALUE")]
    evidence: Vec<String>,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what a claim would run into, and change nothing
    Preflight(Plan),
    /// Settle an overlap between two tasks
    #[command(subcommand)]
    Request(Requests),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Requests {
    /// List the open requests
    List {
        /// Closed ones too
        #[arg(long)]
        all: bool,
    },
    /// Say that you have seen a request
    Ack(Named),
    /// Propose how to settle a request
    Reply {
        #[command(flatten)]
        named: Named,
        #[arg(value_parser = word::<Remedy>())]
        proposal: Remedy,
    },
    /// Close a request, once the tasks no longer overlap
    Resolve(Named),
    /// Take back your request
    Withdraw(Named),
}

#[derive(Debug, Args)]
pub struct Named {
    id: MessageRef,
    /// For the other owner
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Task {
    pub fn into_request(self) -> Request {
        match self {
            Self::Checkpoint(Checkpoint {
                id,
                text,
                kind,
                next,
                scope,
                refs,
                fixes,
                resolves,
                revision,
                key,
                evidence,
            }) => {
                let (task, next) = (id, next.unwrap_or_default());
                Request::Checkpoint(handover::Checkpoint {
                    task,
                    kind,
                    text,
                    next,
                    scope,
                    refs,
                    fixes,
                    resolves,
                    revision,
                    key,
                    evidence,
                })
            }
            Self::Unblock { id, blocker, reason } => Request::Unblock(handover::Unblock { task: id, blocker, reason }),
            Self::Question { id, text } => Request::Question(Remark { task: id, text }),
            Self::Answer { id, text } => Request::Answer(Remark { task: id, text }),
            Self::Takeover { id, generation } => Request::Takeover(handover::Takeover { task: id, generation }),
            Self::Join { id } => Request::Join(OnTask { task: id }),
            Self::Leave { id } => Request::Leave(OnTask { task: id }),
            Self::Hold { id, reason } => Request::Hold(Remark { task: id, text: reason.unwrap_or_default() }),
            Self::Resume { id } => Request::ResumeTask(OnTask { task: id }),
            Self::Estimate { id, minutes, reason } => {
                Request::Estimate(handover::Estimate { task: id, minutes, reason })
            }
        }
    }
}

impl Command {
    pub fn into_request(self) -> Request {
        let (Named { id, note }, state, remedy) = match self {
            Self::Preflight(Plan { paths, symbols }) => {
                return Request::Preflight(preflight::Preflight { paths, symbols });
            }
            Self::Request(Requests::List { all }) => return Request::Requests(preflight::ListRequests { all }),
            Self::Request(Requests::Ack(named)) => (named, RequestState::Acknowledged, None),
            Self::Request(Requests::Reply { named, proposal }) => (named, RequestState::Replied, Some(proposal)),
            Self::Request(Requests::Resolve(named)) => (named, RequestState::Resolved, None),
            Self::Request(Requests::Withdraw(named)) => (named, RequestState::Withdrawn, None),
        };
        Request::MoveRequest(preflight::MoveRequest { request: id, state, remedy, note: note.unwrap_or_default() })
    }
}
