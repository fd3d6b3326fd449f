//! The one table of operations: what each takes and gives, and who may call it.

use serde::Serialize;

use super::commits::{blame, commit, task_diff};
use super::conflicts::merges;
use super::{Access, Error, Hub, Result, board, conflicts, mail, roster, settings, turns, undo};

macro_rules! operations {
    ($($command:literal, $access:ident: $variant:ident($request:ty) => $method:ident -> $reply:ty;)*) => {
        #[derive(Debug)]
        pub enum Request {
            $($variant($request),)*
        }

        #[derive(Debug, Serialize)]
        #[serde(untagged)]
        pub enum Reply {
            $($variant(Box<$reply>),)*
        }

        impl Request {
            /// The command that makes this request, and who may.
            pub fn access(&self) -> (&'static str, Access) {
                match self {
                    $(Self::$variant(_) => ($command, Access::$access),)*
                }
            }
        }

        impl Hub {
            fn dispatch(&self, request: Request) -> Result<Reply> {
                match request {
                    $(Request::$variant(request) => Ok(Reply::$variant(Box::new(self.$method(&request)?))),)*
                }
            }
        }
    };
}

operations! {
    "status",        AnyPeer: Status(roster::Status)       => status        -> roster::StatusView;
    "roster",        AnyPeer: Roster(roster::Status)       => status        -> roster::StatusView;
    "roster add",    Person:  AddPeer(roster::Add)         => add_peer      -> roster::StatusView;
    "roster remove", Person:  RemovePeer(roster::Remove)   => remove_peer   -> roster::StatusView;
    "pause",         Person:  Pause(roster::Pause)         => pause         -> roster::PeerView;
    "resume",        Person:  Resume(roster::Pause)        => resume        -> roster::PeerView;

    "board",         AnyPeer: Board(board::List)           => list_tasks    -> board::BoardView;
    "task show",     AnyPeer: ShowTask(board::Show)        => show_task     -> board::TaskView;
    "task propose",  AnyPeer: Propose(board::Propose)      => propose       -> board::TaskView;
    "task accept",   AnyPeer: Accept(board::Accept)        => accept        -> board::TaskView;
    "task next",     AnyPeer: Next(board::Next)            => next          -> board::TaskView;
    "task decline",  AnyPeer: Decline(board::Decline)      => decline       -> board::TaskView;
    "task done",     AnyPeer: Done(board::Done)            => finish        -> board::TaskView;
    "review",        AnyPeer: Review(board::Judge)         => review        -> board::TaskView;
    "task assign",   Person:  Assign(board::Assign)        => assign        -> board::TaskView;
    "task unassign", Person:  Unassign(board::Unassign)    => unassign      -> board::TaskView;
    "task cancel",   Person:  Cancel(board::Cancel)        => cancel        -> board::TaskView;

    "turns",         AnyPeer: Turns(turns::List)           => list_turns    -> turns::TurnsView;
    "turns show",    AnyPeer: ShowTurn(turns::Show)        => show_turn     -> turns::TurnView;
    "turns purge",   Person:  Purge(turns::Purge)          => purge         -> turns::Purged;
    "undo",          AnyPeer: Undo(undo::Undo)             => undo          -> undo::UndoView;
    "check-path",    AnyPeer: CheckPath(conflicts::Check)  => check_path    -> conflicts::PathView;
    "conflicts",     AnyPeer: Conflicts(merges::Merge)     => conflicts     -> merges::ConflictsView;

    "blame",         AnyPeer: Blame(blame::Blame)          => blame         -> blame::BlameView;
    "task diff",     AnyPeer: TaskDiff(task_diff::Diff)    => task_diff     -> task_diff::DiffView;
    "commit",        AnyPeer: Commit(commit::Commit)       => commit        -> commit::CommitOutcome;
    "settings trust", Person: Trust(settings::Trust)       => trust         -> settings::Trusted;

    "say",           AnyPeer: Say(mail::Outgoing)          => say           -> mail::Sent;
    "inbox",         AnyPeer: Inbox(mail::Take)            => take_mail     -> mail::Inbox;
    "queue list",    AnyPeer: Queue(mail::List)            => list_queue    -> mail::Queue;
    "queue show",    AnyPeer: ShowDelivery(mail::Show)     => show_delivery -> mail::DeliveryDetail;
    "queue resolve", Person:  Resolve(mail::Resolve)       => resolve       -> mail::DeliveryDetail;
}

impl Reply {
    /// Whether the operation ran and found something wrong.
    pub fn is_a_problem(&self) -> bool {
        matches!(self, Self::Conflicts(view) if !view.conflicts.is_empty())
    }

    /// Whether [`Hub::handed_over`] has anything to record.
    pub fn needs_receipt(&self) -> bool {
        matches!(self, Self::Inbox(inbox) if !inbox.parcel.is_empty())
    }
}

impl Hub {
    /// Call [`Self::handed_over`] once the reply has been written.
    pub fn execute(&self, request: Request) -> Result<Reply> {
        let (command, access) = request.access();
        self.authorize(command, access)?;
        self.check_settings()?;
        self.dispatch(request)
    }

    /// Says that a reply has reached the caller, which for mail is its receipt.
    pub fn handed_over(&self, reply: &Reply) -> Result<()> {
        match reply {
            Reply::Inbox(inbox) => self.confirm(&inbox.parcel),
            _ => Ok(()),
        }
    }

    pub fn check_settings(&self) -> Result<()> {
        if self.problems.is_empty() { Ok(()) } else { Err(Error::Settings(self.problems.clone())) }
    }
}
