//! The one table of operations: what each takes and gives, and who may call it.

use schemars::{Schema, SchemaGenerator};
use serde::Serialize;

use super::board::columns;
use super::commits::{blame, commit, task_diff};
use super::conflicts::merges;
use super::crew::{approvals, workers};
use super::patch::Patch;
use super::{
    Access, Error, Hub, Result, board, briefing, conflicts, deliverables, feed, handover, history, import, mail,
    memory, orders, planning, preflight, report, review_brief, roster, settings, sync, team, timeline, turns, undo,
    watchdog,
};
use crate::model::board::{Check, CheckState};
use crate::model::mail::{DeliveryState, Step};

/// A row of the table, for a front end that is given an operation's name and JSON.
pub struct Operation {
    pub command: &'static str,
    pub access: Access,
    pub parse: fn(serde_json::Value) -> serde_json::Result<Request>,
}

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

        pub const OPERATIONS: &[Operation] = &[$(Operation {
            command: $command,
            access: Access::$access,
            parse: |json| serde_json::from_value(json).map(Request::$variant),
        },)*];

        /// Each operation's request and reply. They are kept apart so that the binary can do without their code.
        pub fn schemas(requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Vec<(Schema, Schema)> {
            vec![$((requests.subschema_for::<$request>(), replies.subschema_for::<$reply>()),)*]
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
    "status",        Reader:  Status(roster::Status)       => status        -> roster::StatusView;
    "roster",        Reader:  Roster(roster::Status)       => status        -> roster::StatusView;
    "roster add",    Conductor: AddPeer(roster::Add)         => add_peer      -> roster::StatusView;
    "roster remove", Conductor: RemovePeer(roster::Remove)   => remove_peer   -> roster::StatusView;
    "pause",         Person:  Pause(roster::Pause)         => pause         -> roster::PeerView;
    "resume",        Person:  Resume(roster::Pause)        => resume        -> roster::PeerView;
    "permit",        Person:  Permit(approvals::Permit)    => permit        -> approvals::Permitted;
    "stop",          Conductor: Stop(workers::Stop)        => stop_peer     -> workers::Stopped;

    "board",         Reader:  Board(board::List)           => list_tasks    -> board::BoardView;
    "board columns", Reader:  Columns(columns::Filter)     => columns       -> columns::ColumnsView;
    "board graph",   Reader:  Graph(columns::Filter)       => graph         -> columns::GraphView;
    "task show",     Reader:  ShowTask(board::OnTask)        => show_task     -> board::TaskView;
    "task propose",  AnyPeer: Propose(board::Propose)      => propose       -> board::TaskView;
    "task accept",   AnyPeer: Accept(board::Accept)        => accept        -> board::TaskView;
    "task next",     AnyPeer: Next(board::Next)            => next          -> board::TaskView;
    "task decline",  AnyPeer: Decline(board::Decline)      => decline       -> board::TaskView;
    "task done",     AnyPeer: Done(board::Done)            => finish        -> board::TaskView;
    "review",        AnyPeer: Review(board::Judge)         => review        -> board::TaskView;
    "task assign",   Person:  Assign(board::Assign)        => assign        -> board::TaskView;
    "task unassign", Person:  Unassign(board::OnTask)    => unassign      -> board::TaskView;
    "task cancel",   Planner: Cancel(board::Cancel)        => cancel        -> board::TaskView;

    "turns",         Reader:  Turns(turns::List)           => list_turns    -> turns::TurnsView;
    "turns show",    Reader:  ShowTurn(turns::Show)        => show_turn     -> turns::TurnView;
    "timeline",      Reader:  Timeline(timeline::Timeline) => timeline      -> timeline::TimelineView;
    "turns purge",   Person:  Purge(turns::Purge)          => purge         -> turns::Purged;
    "undo",          AnyPeer: Undo(undo::Undo)             => undo          -> undo::UndoView;
    "check-path",    Reader:  CheckPath(conflicts::Check)  => check_path    -> conflicts::PathView;
    "conflicts",     Reader:  Conflicts(merges::Merge)     => conflicts     -> merges::ConflictsView;

    "blame",         Reader:  Blame(blame::Blame)          => blame         -> blame::BlameView;
    "task diff",     Reader:  TaskDiff(board::OnTask)    => task_diff     -> task_diff::DiffView;
    "commit",        AnyPeer: Commit(commit::Commit)       => commit        -> commit::CommitOutcome;

    "task checkpoint", AnyPeer: Checkpoint(handover::Checkpoint) => checkpoint -> handover::CheckpointView;
    "task unblock",  AnyPeer: Unblock(handover::Unblock)   => unblock       -> board::TaskView;
    "task question", AnyPeer: Question(handover::Remark)   => question      -> board::TaskView;
    "task answer",   Person:  Answer(handover::Remark)     => answer        -> board::TaskView;
    "task takeover", AnyPeer: Takeover(handover::Takeover) => take_over     -> board::TaskView;
    "task join",     AnyPeer: Join(board::OnTask)       => join          -> board::TaskView;
    "task leave",    AnyPeer: Leave(board::OnTask)      => leave_task    -> board::TaskView;
    "task hold",     AnyPeer: Hold(handover::Remark)       => hold          -> board::TaskView;
    "task resume",   AnyPeer: ResumeTask(board::OnTask) => resume_task   -> board::TaskView;
    "task estimate", AnyPeer: Estimate(handover::Estimate) => estimate      -> board::TaskView;
    "preflight",     Reader:  Preflight(preflight::Preflight) => preflight  -> preflight::PreflightView;
    "request list",  Reader:  Requests(preflight::ListRequests) => list_requests -> preflight::RequestsView;
    "request",       AnyPeer: MoveRequest(preflight::MoveRequest) => move_request -> preflight::RequestView;

    "brief",         Reader:  Brief(briefing::Brief)       => brief         -> briefing::BriefView;
    "brief --ack",   AnyPeer: Acknowledge(briefing::Acknowledge) => acknowledge -> briefing::Acknowledged;
    "brief --narrate", Person: Narrate(briefing::Narrate)  => narrate       -> briefing::Narration;
    "overview",      Reader:  Overview(briefing::Overview) => overview      -> briefing::BriefView;
    "report",        Reader:  Report(report::Report) => report      -> report::ReportView;
    "report trend",  Reader:  Trend(report::Trend)         => trend         -> report::TrendView;
    "tail",          Reader:  Tail(feed::Tail)             => tail          -> feed::Feed;

    "remember",      AnyPeer: Remember(memory::Remember)   => remember      -> memory::MemoryView;
    "memory search", Reader:  SearchMemory(memory::Search) => search_memory -> memory::MemoriesView;
    "memory show",   Reader:  ShowMemory(memory::OnMemory) => show_memory   -> memory::MemoryView;
    "memory forget", AnyPeer: Forget(memory::OnMemory)     => forget        -> memory::MemoryView;
    "memory supersede", AnyPeer: Supersede(memory::Supersede) => supersede  -> memory::MemoryView;
    "memory review", Reader:  Lessons(memory::ReviewLessons) => review_lessons -> memory::LessonsView;
    "memory promote", Person: Promote(memory::Promote)     => promote       -> memory::LessonView;
    "memory demote", Person:  Demote(memory::OnLesson)     => demote        -> memory::LessonView;
    "memory address", Person: Address(memory::OnLesson)    => address_lesson -> memory::LessonView;
    "ask",           Reader:  Ask(memory::Ask)             => ask           -> memory::Answer;

    "tick",          Conductor: Tick(watchdog::Tick)       => tick          -> watchdog::TickView;
    "problems",      Reader:  Problems(watchdog::ListProblems) => list_problems -> watchdog::ProblemsView;
    "order list",    Reader:  Orders(orders::ListOrders)   => list_orders   -> orders::OrdersView;
    "order template", Reader:  OrderTemplate(orders::ShowTemplate) => order_template -> orders::Template;
    "order open",    Person:  OpenOrder(orders::OpenOrder) => open_order    -> board::TaskView;
    "order confirm", Person:  ConfirmOrder(board::OnTask) => confirm_order -> board::TaskView;

    "task escalate", AnyPeer: Escalate(board::Escalate)    => escalate      -> board::TaskView;
    "review brief",  Reader:  ReviewBrief(board::OnTask) => review_brief -> review_brief::ReviewBriefView;
    "deliverables",  Reader:  Deliverables(deliverables::List) => list_deliverables -> deliverables::DeliverablesView;
    "task priority", Planner: Prioritise(planning::Prioritise) => prioritise -> board::TaskView;
    "backlog",       Planner: MoveBacklog(planning::Move)  => move_backlog  -> board::BoardView;
    "backlog split", Planner: Split(planning::Split)       => split         -> board::BoardView;
    "release list",  Reader:  Releases(planning::ListReleases) => list_releases -> planning::ReleasesView;
    "release show",  Reader:  ShowRelease(planning::ShowRelease) => show_release -> planning::ReleaseView;
    "release",       Planner: ChangeRelease(planning::ChangeRelease) => change_release -> planning::ReleaseView;
    "route explain", Reader:  Explain(board::OnTask)       => explain_route -> team::RouteView;
    "budget",        Reader:  Budget(team::ShowBudget)     => budget        -> team::BudgetView;
    "budget set",    Person:  SetBudget(team::SetBudget)   => set_budget    -> team::BudgetView;
    "budget resume", Person:  ResumeBudget(team::ResumeBudget) => resume_budget -> team::BudgetView;

    "settings list", Reader:  Settings(settings::List)     => list_settings -> settings::SettingsView;
    "settings get",  Reader:  GetSetting(settings::Get)    => get_setting   -> settings::Setting;
    "settings set",  Conductor: SetSetting(settings::Set)    => set_setting   -> settings::Setting;
    "settings trust", Person: Trust(settings::Trust)       => trust         -> settings::Trusted;

    "sync",          AnyPeer: Sync(sync::Sync)             => sync          -> sync::Synced;
    "sync --off",    Person:  StopSyncing(sync::StopSyncing) => stop_syncing -> sync::Stopped;
    "compact",       Person:  Compact(history::Compact)    => compact       -> history::Compaction;
    "backup",        Person:  Backup(history::Bundle)      => back_up       -> history::Carried;
    "restore",       Person:  Restore(history::Bundle)     => restore       -> history::Carried;
    "import",        Person:  Import(import::Import)       => import        -> import::Tally;

    "say",           AnyPeer: Say(mail::Outgoing)          => say           -> mail::Sent;
    "inbox",         AnyPeer: Inbox(mail::Take)            => take_mail     -> mail::Inbox;
    "queue list",    Reader:  Queue(mail::List)            => list_queue    -> mail::Queue;
    "queue show",    Reader:  ShowDelivery(mail::Show)     => show_delivery -> mail::DeliveryDetail;
    "queue resolve", Conductor: Resolve(mail::Resolve)       => resolve       -> mail::DeliveryDetail;
}

impl Reply {
    /// Whether the operation ran and found something wrong.
    pub fn is_a_problem(&self) -> bool {
        let has_failed = |check: &Check| matches!(check.state, CheckState::Failed | CheckState::Blocked);
        matches!(self, Self::Conflicts(view) if !view.conflicts.is_empty())
            || matches!(self, Self::Problems(view) if !view.problems.is_empty())
            || matches!(self, Self::Narrate(narration) if narration.text.is_none())
            || matches!(self, Self::Propose(task) | Self::Accept(task) if task.is_waiting_for_ground())
            || matches!(self, Self::Done(task) if task.check.as_ref().is_some_and(has_failed))
    }

    /// What `--patch` prints.
    pub fn patch(&self) -> Option<&Patch> {
        match self {
            Self::ShowTurn(turn) => turn.diff.as_ref(),
            Self::TaskDiff(view) => Some(&view.diff),
            _ => None,
        }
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
        if !matches!(request, Request::SetSetting(_)) {
            self.check_settings()?;
        }
        self.mend_after_gc();
        self.dispatch(request).inspect_err(|err| {
            if err.report().code == "not_allowed" {
                self.record_refusal(command);
            }
        })
    }

    /// Says that a reply has reached the caller, which for mail is its receipt.
    pub fn handed_over(&self, reply: &Reply) -> Result<()> {
        match reply {
            Reply::Inbox(inbox) => self.confirm(&inbox.parcel),
            _ => Ok(()),
        }
    }

    /// Says that a reply may not have reached the caller, for a process that outlives the attempt.
    pub fn lost_on_the_way(&self, reply: &Reply) -> Result<()> {
        let Reply::Inbox(inbox) = reply else { return Ok(()) };
        let step = Step::because(DeliveryState::NeedsReview, "the caller hung up before it had the reply");
        self.write(|decision| Ok(decision.conclude_dispatch(&inbox.parcel.delivery_ids(), &step)?))
    }

    pub fn check_settings(&self) -> Result<()> {
        if self.problems.is_empty() { Ok(()) } else { Err(Error::Settings(self.problems.clone())) }
    }
}
