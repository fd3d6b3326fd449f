//! `board`, `task` and `review`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Reader, word};
use crate::hub::board::{self, OnTask, TypedPlan};
use crate::hub::{Error, Request, Result, planning};
use crate::model::board::{Class, Priority, Review, TaskState, Verdict};
use crate::model::id::{PeerRef, TaskRef};
use crate::model::text::{Words, list, quoted};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the open tasks
    Board {
        /// Only tasks in this state
        #[arg(value_parser = word::<TaskState>())]
        state: Option<TaskState>,
        /// Only tasks that you could start now, most pressing first
        #[arg(long)]
        ready: bool,
        /// Approved and cancelled tasks too
        #[arg(long)]
        all: bool,
        /// At most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Skip this many
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
    },
    /// Propose, claim, finish or look at a task
    #[command(subcommand)]
    Task(Task),
    /// Approve someone else's finished task, or send it back
    #[command(subcommand_negates_reqs = true)]
    Review {
        #[command(subcommand)]
        command: Option<ReviewCommand>,
        #[arg(required = true)]
        id: Option<TaskRef>,
        #[arg(required = true, value_parser = word::<Verdict>())]
        verdict: Option<Verdict>,
        note: Option<String>,
        /// Something that the work still lacks
        #[arg(long, value_name = "TEXT")]
        unmet: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ReviewCommand {
    /// Print what a reviewer needs: the task, its summary, its check, REVIEW.md and the diff
    Brief { id: TaskRef },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Owner,
    Reviewer,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Task {
    /// Put a task on the board
    #[command(override_usage = "ahub task propose [OPTIONS] [CLASS] <TITLE>")]
    Propose(Propose),
    /// Claim a task and start it
    Accept {
        id: TaskRef,
        #[command(flatten)]
        plan: Plan,
    },
    /// Claim the next task that is ready for you
    Next,
    /// Hand a task back
    Decline {
        id: TaskRef,
        /// Why, for its proposer
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Say that your task is finished and ready for review
    Done {
        id: TaskRef,
        /// What was done, for the reviewer
        #[arg(long, value_name = "TEXT")]
        summary: String,
        /// A further file that the work changed
        #[arg(long = "path", value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// What shows that it is done. A value of `file:PATH` counts if the file was written since the task was opened
        #[arg(long, value_name = "NAME=VALUE")]
        evidence: Vec<String>,
    },
    /// Show everything about a task
    Show { id: TaskRef },
    /// Show all of a task's changes, and nobody else's
    Diff {
        id: TaskRef,
        /// Print only the diff, exactly, for `git apply`
        #[arg(long)]
        patch: bool,
    },
    /// Give a task to a peer, who accepts or declines it
    Assign {
        id: TaskRef,
        peer: PeerRef,
        /// Their part in it
        #[arg(long, value_enum, default_value_t = Part::Owner)]
        role: Part,
    },
    #[command(flatten)]
    Handover(super::handover::Task),
    /// Pass a task to the next peer in its class's line of escalation
    Escalate {
        id: TaskRef,
        /// Why, for the next owner
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Set a task's priority, from 0, the most pressing, to 4
    Priority { id: TaskRef, priority: Priority },
    /// Take a task away from its owner
    Unassign { id: TaskRef },
    /// Drop a task that is not approved
    Cancel {
        id: TaskRef,
        /// Why, for its owner and those who wait for it
        #[arg(long, value_name = "TEXT", required_unless_present = "superseded_by")]
        reason: Option<String>,
        /// The task that replaces it. Whatever waited for it then waits for that
        #[arg(long, value_name = "ID")]
        superseded_by: Option<TaskRef>,
    },
}

#[derive(Debug, Args)]
pub struct Propose {
    /// The title, or a class and then the title
    #[arg(required = true, num_args = 1..=2, value_name = "TITLE")]
    words: Vec<String>,
    /// The kind of work [default: implement]
    #[arg(long, value_parser = word::<Class>())]
    class: Option<Class>,
    /// Who should do it. Your own name, or `me`, claims it and starts it
    #[arg(long, value_name = "PEER")]
    owner: Option<PeerRef>,
    #[command(flatten)]
    plan: Plan,
    /// A task that must be approved first
    #[arg(long, value_name = "ID")]
    after: Vec<TaskRef>,
    /// More about what is wanted
    #[arg(long, value_name = "TEXT")]
    detail: Option<String>,
    /// Offer it before other ready tasks
    #[arg(long)]
    urgent: bool,
    /// From 0, the most pressing, to 4 [default: 2]
    #[arg(long, value_name = "N")]
    priority: Option<Priority>,
    /// The task that this is a part of
    #[arg(long, value_name = "ID")]
    parent: Option<TaskRef>,
    /// Proposing again with the same key gives the same task
    #[arg(long)]
    key: Option<String>,
    /// The GitHub or GitLab issue that it is for. Proposing the same one again gives the same task
    #[arg(long, value_name = "N")]
    issue: Option<String>,
    /// How long it should take, in minutes or as in 2h 30m
    #[arg(long, value_name = "TIME", value_parser = super::time::minutes)]
    estimate: Option<u32>,
    /// The name of a piece of evidence that `task done` must give
    #[arg(long, value_name = "NAME")]
    done_when: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Plan {
    /// A file, directory or glob that the task will change
    #[arg(long = "path", value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// A function or type that its owner will change
    #[arg(long = "symbol", value_name = "NAME")]
    pub(super) symbols: Vec<String>,
}

impl Command {
    pub fn into_request(self, reader: Reader) -> Result<Request> {
        Ok(match self {
            Self::Board { state, ready, all, limit, offset } => {
                Request::Board(board::List { state, ready, all, offset, limit: reader.limit(limit, board::PAGE) })
            }
            Self::Task(task) => task.into_request()?,
            Self::Review { command: Some(ReviewCommand::Brief { id }), .. } => {
                Request::ReviewBrief(OnTask { task: id })
            }
            Self::Review { id, verdict, note, unmet, .. } => {
                let (task, verdict) = id.zip(verdict).expect("clap requires both");
                Request::Review(board::Judge {
                    task,
                    review: Review { verdict, note: note.unwrap_or_default(), unmet },
                })
            }
        })
    }
}

impl Task {
    fn into_request(self) -> Result<Request> {
        Ok(match self {
            Self::Propose(propose) => Request::Propose(propose.into_request()?),
            Self::Accept { id, plan: Plan { paths, symbols } } => {
                Request::Accept(board::Accept { task: id, plan: TypedPlan { paths, symbols, signatures: Vec::new() } })
            }
            Self::Next => Request::Next(board::Next {}),
            Self::Decline { id, reason } => {
                Request::Decline(board::Decline { task: id, reason: reason.unwrap_or_default() })
            }
            Self::Done { id, summary, paths, evidence } => {
                Request::Done(board::Done { task: id, summary, paths, evidence })
            }
            Self::Show { id } => Request::ShowTask(OnTask { task: id }),
            Self::Diff { id, .. } => Request::TaskDiff(OnTask { task: id }),
            Self::Assign { id, peer, role } => {
                Request::Assign(board::Assign { task: id, peer, to_review: role == Part::Reviewer })
            }
            Self::Handover(command) => command.into_request(),
            Self::Escalate { id, reason } => {
                Request::Escalate(board::Escalate { task: id, reason: reason.unwrap_or_default() })
            }
            Self::Priority { id, priority } => Request::Prioritise(planning::Prioritise { task: id, priority }),
            Self::Unassign { id } => Request::Unassign(OnTask { task: id }),
            Self::Cancel { id, reason, superseded_by } => {
                Request::Cancel(board::Cancel { task: id, reason: reason.unwrap_or_default(), superseded_by })
            }
        })
    }
}

impl Propose {
    pub fn into_request(mut self) -> Result<board::Propose> {
        let title = self.words.pop().unwrap_or_default();
        let leading = self.words.pop().map(|word| {
            let hint = format!("quote a title of several words; the classes are {}", list(Class::words()));
            Class::from_word(&word).ok_or_else(|| Error::invalid(format!("{} is not a class", quoted(&word)), hint))
        });
        let class = match (leading.transpose()?, self.class) {
            (Some(first), Some(second)) if first != second => {
                return Err(Error::invalid(format!("the class is given as both {first} and {second}"), "give it once"));
            }
            (first, second) => first.or(second),
        };
        Ok(board::Propose {
            title,
            class,
            detail: self.detail.unwrap_or_default(),
            owner: self.owner,
            paths: self.plan.paths,
            plan: TypedPlan { symbols: self.plan.symbols, ..TypedPlan::default() },
            after: self.after,
            urgent: self.urgent,
            key: self.key,
            priority: self.priority.unwrap_or_default(),
            parent: self.parent,
            backlog: false,
            issue: self.issue,
            estimate: self.estimate,
            done_when: self.done_when,
        })
    }
}
