//! Every way in which an operation fails, each with its code and the next thing to try.

use std::path::PathBuf;

use serde::Serialize;

use super::Access;
use super::commits::commit::CommitError;
use super::undo::UndoError;
use crate::model::id::PeerName;
use crate::model::mail::Limit;
use crate::model::refusal::Refusal;
use crate::model::settings::Problem;
use crate::model::text::{inert, shortened};
use crate::store::sync::SyncError;
use crate::{store, sys};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Undo(#[from] UndoError),
    #[error(transparent)]
    Commit(#[from] CommitError),
    #[error("{} is not in a git repository", .0.display())]
    NotARepository(PathBuf),
    #[error("{:?} is not a path in this work tree", shortened(&.0.to_string_lossy(), 200))]
    Outside(PathBuf),
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    Settings(Vec<Problem>),
    #[error("only {} may run `ahub {command}`", access.in_words())]
    NotAllowed { command: &'static str, access: Access },
    #[error("{} cannot act as {claimed}", own.as_ref().map_or("this agent session", PeerName::as_str))]
    Impersonation { own: Option<PeerName>, claimed: PeerName },
    /// Going ahead would lose work.
    #[error("{message}")]
    Unsaved { message: String, hint: String },
    /// The content is not what was approved.
    #[error("{message}")]
    Unapproved { message: String, hint: String },
    /// A request that a front end could not make sense of.
    #[error("{message}")]
    Invalid { message: String, hint: String },
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    System(#[from] sys::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The request was refused or invalid, and nothing changed.
    Refused,
    /// ahub or the system failed.
    Failed,
}

/// An error as every front end shows it.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Error")]
pub struct Report {
    pub code: &'static str,
    pub message: String,
    pub hint: String,
    #[serde(skip)]
    pub kind: Kind,
}

impl Error {
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Invalid { message: message.into(), hint: hint.into() }
    }

    /// Whether a sandbox, a read-only mount or file permissions were in the way.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Store(store::Error::System(err)) | Self::System(err) if err.is_forbidden())
    }

    pub fn report(&self) -> Report {
        let kind = match self {
            Self::Store(store::Error::NewerFormat(_) | store::Error::Sync(SyncError::NoSuchRemote(_))) => Kind::Refused,
            Self::Store(_) | Self::System(_) => Kind::Failed,
            _ => Kind::Refused,
        };
        let (code, hint) = self.code_and_hint();
        Report { code, message: inert(&self.to_string()).into(), hint: inert(&hint).into(), kind }
    }

    fn code_and_hint(&self) -> (&'static str, String) {
        match self {
            Self::Refused(refusal) => advise(refusal),
            Self::Undo(refusal) => refusal.code_and_hint(),
            Self::Commit(refusal) => refusal.code_and_hint(),
            Self::NotARepository(_) => (
                "not_a_repository",
                "run ahub inside a repository, or pass `--project` a path or a name from `ahub projects`".into(),
            ),
            Self::Outside(_) => {
                ("outside_worktree", "give a path inside the repository, relative to the current directory".into())
            }
            Self::Settings(_) => ("bad_settings", "correct the file; hooks go on recording turns meanwhile".into()),
            Self::NotAllowed { .. } => ("not_allowed", "ask the person to run it in their own terminal".into()),
            Self::Impersonation { .. } => ("not_allowed", "leave out `--as`: an agent always acts as itself".into()),
            Self::Unsaved { hint, .. } => ("unsaved_work", hint.clone()),
            Self::Unapproved { hint, .. } => ("not_as_approved", hint.clone()),
            Self::Invalid { hint, .. } => ("invalid", hint.clone()),
            Self::Store(store::Error::NewerFormat(_) | store::Error::UnknownEvents) => {
                ("newer_format", "install the latest ahub".into())
            }
            Self::Store(store::Error::Damaged(_)) => ("damaged", "run `ahub doctor --repair`".into()),
            Self::Store(store::Error::Sync(failure)) => {
                let (code, hint) = advise_on_sync(failure);
                (code, format!("nothing here is lost; {hint}"))
            }
            _ if self.is_forbidden() => (
                "read_only",
                "a sandbox or file permissions forbid this; from an agent's sandbox, pass the same arguments to the \
                 `hub` MCP tool, which runs outside it"
                    .into(),
            ),
            Self::Store(store::Error::System(_)) | Self::System(_) => ("system", "run `ahub doctor`".into()),
        }
    }
}

fn advise_on_sync(failure: &SyncError) -> (&'static str, &'static str) {
    match failure {
        SyncError::NoSuchRemote(_) => {
            ("no_remote", "add it with `git remote add`, or name another: `ahub sync REMOTE`")
        }
        SyncError::Unreachable(_) | SyncError::TimedOut(_) => {
            ("unreachable", "see whether `git push` works without asking you anything")
        }
        SyncError::Refused(_) => ("remote_refused", "name a remote that takes refs outside refs/heads"),
        SyncError::Outrun => ("contended", "try again"),
        SyncError::LostHistory => ("lost_history", "`ahub sync --rejoin` gives it what it lacks"),
        SyncError::Gap => ("lost_history", "run `ahub sync --rejoin` first in a clone that has them"),
        SyncError::Malformed(_) => ("malformed", "delete refs/ahub/log there, and then `ahub sync --rejoin`"),
        SyncError::Newer => ("newer_format", "install the latest ahub"),
        SyncError::Forked(_) => ("forked", "keep this copy with `ahub backup FILE`, and join from a fresh clone"),
    }
}

fn advise(refusal: &Refusal) -> (&'static str, String) {
    let (code, hint) = match refusal {
        Refusal::TooLong { .. } => ("too_long", "shorten it, or put it in a file and name the file"),
        Refusal::Empty(_) => ("invalid", "say it in a few words"),
        Refusal::Ambiguous { .. } => ("ambiguous", "use the full id"),
        Refusal::Duplicate(_) => ("duplicate", "choose another name"),
        Refusal::UnknownPeer { name, .. } => {
            return ("unknown_peer", format!("check the spelling, or add it with `ahub roster add {name}`"));
        }
        Refusal::ReservedName(_) => ("invalid", "choose another name"),
        Refusal::PeerInUse { .. } => ("peer_in_use", "see what it holds with `ahub status`"),
        Refusal::UnknownTask(_) => ("unknown_task", "list the tasks with `ahub board --all`"),
        Refusal::Held { .. } => ("held", "find free work with `ahub board --ready`"),
        Refusal::Unclaimed(task) => return ("unclaimed", format!("claim it first with `ahub task accept {task}`")),
        Refusal::Waiting { .. } => ("waiting", "find work that can start now with `ahub board --ready`"),
        Refusal::OwnerTooEarly(_) => ("waiting", "propose it without an owner, and claim it once it is released"),
        Refusal::WrongState { task, .. } => return ("wrong_state", format!("look at it with `ahub task show {task}`")),
        Refusal::OwnWork(_) => ("own_work", "ask another peer, or the person"),
        Refusal::NothingReady => ("nothing_ready", "see what is open with `ahub board`"),
        Refusal::TooMuchInProgress { peer, .. } => {
            return (
                "wip_limit",
                format!("finish or decline a task first; the limit is the setting tasks.wip_limits.{peer}"),
            );
        }
        Refusal::OpenParts { .. } => ("waiting", "finish or cancel the parts first"),
        Refusal::Elsewhere { .. } => {
            ("elsewhere", "run it there; if that clone is gone, `ahub task takeover` brings a task here")
        }
        Refusal::Forged(_) => ("invalid", "run `ahub doctor`"),
        Refusal::Cycle(_) | Refusal::ImportCycle(_) => ("cycle", "leave out one of the dependencies"),
        Refusal::NotReviewer { .. } | Refusal::SameFamily(_) => {
            ("not_reviewer", "the person can name another with `ahub task assign ID PEER --role reviewer`")
        }
        Refusal::NobodyInLine { class, .. } => {
            return (
                "nobody_in_line",
                format!("name an attached peer in escalate_to under [classes.{class}] in .agenthub/routing.toml"),
            );
        }
        Refusal::NotPlannersToCancel(_) => ("not_allowed", "ask the conductor or the person"),
        Refusal::Fenced { .. } => ("fenced", "stop work on it; `ahub task join ID` makes you a helper"),
        Refusal::StaleGeneration { .. } | Refusal::StaleRevision { .. } => {
            ("stale", "see what has changed with `ahub task show ID`")
        }
        Refusal::KeyReused(_) => ("duplicate", "use a new key for a new checkpoint"),
        Refusal::WhichBlocker { .. } => ("invalid", "name an open blocker by its number"),
        Refusal::Blocked { .. } => ("blocked", "once it is out of the way, `ahub task unblock ID --reason TEXT`"),
        Refusal::HeldByThePerson(_) | Refusal::NotYourMemory { .. } => ("not_allowed", "ask the person"),
        Refusal::MissingEvidence { .. } | Refusal::UncoveredNumbers { .. } => {
            ("no_evidence", "give each as `--evidence NAME=VALUE`")
        }
        Refusal::NotUnconfirmed(_) => ("wrong_state", "see `ahub order list`"),
        Refusal::Exclusive { .. } => ("held", "propose that part as a task of its own, and claim it"),
        Refusal::UnknownRequest(_) => ("unknown_request", "see `ahub request list --all`"),
        Refusal::RequestClosed { .. } => ("wrong_state", "see `ahub request list`"),
        Refusal::NotYourRequest { .. } => ("not_allowed", "tell them with `ahub say`"),
        Refusal::OverlapStands { .. } => {
            ("overlap", "narrow one of them with `ahub task checkpoint ID TEXT --path PATH`")
        }
        Refusal::TooManyRequests(_) => ("limited", "settle one first: `ahub request list`"),
        Refusal::UnknownMemory(_) => ("unknown_memory", "list them with `ahub memory search`"),
        Refusal::MemoryRetired(_) => ("wrong_state", "see what became of it with `ahub memory show ID`"),
        Refusal::UnknownLesson(_) => ("unknown_lesson", "list them with `ahub memory review --all`"),
        Refusal::NotACandidate(_) => ("wrong_state", "a lesson can become a rule once it has been seen twice"),
        Refusal::NoRule(_) => ("wrong_state", "make one with `ahub memory promote CLASS`"),
        Refusal::TooManyRules => ("limited", "drop one with `ahub memory demote CLASS`"),
        Refusal::NotYourBriefing => ("invalid", "`ahub brief` gives one"),
        Refusal::PrivateTask(_) => ("private", "find other work with `ahub board --ready`"),
        Refusal::PrivateText(_) => ("private", "leave that part out, or put it in a task, which keeps it private"),
        Refusal::PrivateWork(_) => ("private", "put it in a checkpoint, which only the person can read"),
        Refusal::UnknownRelease(_) => ("unknown_release", "list them with `ahub release list`"),
        Refusal::ReleaseClosed { .. } => ("wrong_state", "`ahub release activate` reopens one that is frozen"),
        Refusal::InAnotherRelease { .. } | Refusal::Unshippable { .. } => {
            ("wrong_state", "take a task out with `ahub release drop NAME ID`")
        }
        Refusal::NotInRelease { .. } => ("invalid", "see its tasks with `ahub release show NAME`"),
        Refusal::UnknownTurn(_) | Refusal::TurnEnded(_) => ("unknown_turn", "list the turns with `ahub turns`"),
        Refusal::UnknownMessage(_) | Refusal::UnknownDelivery(_) => ("unknown_message", "see `ahub queue list --all`"),
        Refusal::NobodyToTell => ("no_recipient", "name a recipient, such as @user; mail waits for one who is offline"),
        Refusal::ReplyToNotice(_) => ("invalid", "name the peer that you want to tell instead"),
        Refusal::Limited(Limit::Hops { .. }) => ("limited", "get on with the work, or take the matter to @user"),
        Refusal::Limited(Limit::Repeat { .. }) => ("limited", "there is no need to say it again"),
        Refusal::Limited(Limit::Important { .. }) => ("limited", "send it without [IMPORTANT]"),
        Refusal::Limited(_) => ("limited", "gather what you have to say into one message"),
        Refusal::StaleDelivery { delivery, .. } => {
            return ("stale", format!("see what became of it with `ahub queue show {delivery}`"));
        }
    };
    (code, hint.into())
}
