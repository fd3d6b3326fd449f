//! Tasks as replies show them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::hub::Hub;
use crate::hub::commits::CommitView;
use crate::hub::handover::CheckpointView;
use crate::hub::memory::MemoryView;
use crate::hub::preflight::{PreflightView, RequestView};
use crate::hub::private::ConfidenceView;
use crate::model::board::{Check, Class, Evidence, Issue, Overlap, Plan, Priority, Review, Task, TaskState};
use crate::model::id::{MessageRef, PeerRef, TaskRef, TurnRef};
use crate::model::pattern::Pattern;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::shortened;

#[derive(Debug, Serialize, JsonSchema)]
pub struct BoardView {
    pub tasks: Vec<TaskLine>,
    /// Where the next page starts, if the limit cut the list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

/// A task as lists show it.
#[derive(Debug, Serialize, JsonSchema)]
#[expect(clippy::struct_excessive_bools, reason = "these are the flags that a list shows")]
pub struct TaskLine {
    pub id: TaskRef,
    pub title: String,
    pub state: TaskState,
    pub class: Class,
    pub owner: Option<PeerRef>,
    pub reviewer: Option<PeerRef>,
    pub paths: Vec<Pattern>,
    pub after: Vec<TaskRef>,
    pub waiting_for: Vec<TaskRef>,
    pub generation: u32,
    pub urgent: bool,
    pub private: bool,
    pub priority: Priority,
    pub parent: Option<TaskRef>,
    /// Its parts that are not finished.
    pub open_children: Vec<TaskRef>,
    pub release: Option<String>,
    /// Its owner has stopped for now, or gone, and keeps the claim.
    pub paused: bool,
    /// Its owner has been silent for too long, and keeps the claim.
    pub stale: bool,
    pub held: bool,
    pub blocked: bool,
    /// Sync is on, and the remote does not hold the claim yet.
    pub provisional: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskView {
    #[serde(flatten)]
    pub line: TaskLine,
    pub detail: String,
    pub proposer: PeerRef,
    #[schemars(with = "Time")]
    pub created: Timestamp,
    #[schemars(with = "Time")]
    pub updated: Timestamp,
    pub branch: Option<String>,
    /// `None` until it is claimed, and once its work tree is removed.
    pub worktree: Option<String>,
    pub plan: Plan,
    pub turns: Vec<TurnRef>,
    /// The commits that hold its work, oldest first. Only `task show` looks them up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<Vec<CommitView>>,
    /// Commits that held its work, are on no branch any more, and have no known successor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale_commits: Vec<CommitView>,
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    pub review: Option<Review>,
    pub cancel_reason: Option<String>,
    pub superseded_by: Option<TaskRef>,
    /// Counts its changes. A checkpoint can be made to depend on it.
    pub revision: u32,
    pub checkpoint: Option<CheckpointView>,
    /// Those before the latest, oldest first. Only `task show` looks them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_checkpoints: Vec<CheckpointView>,
    pub next: String,
    pub blockers: Vec<BlockerView>,
    pub helpers: Vec<PeerRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_reason: Option<String>,
    /// Oldest first. The last one counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub estimates: Vec<EstimateView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub done_when: Vec<String>,
    #[serde(skip_serializing_if = "Evidence::is_empty")]
    pub evidence: Evidence,
    /// Those that are open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestView>,
    /// Only a claim runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight: Option<PreflightView>,
    /// Only a claim and `task show` look them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memories: Vec<MemoryView>,
    /// All of its parts. Only `task show` looks them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<TaskRef>,
    /// Other owners' open tasks that claim some of the same paths or symbols.
    pub overlaps: Vec<OverlapView>,
    /// The tasks that this approval released.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unblocked: Vec<TaskRef>,
    /// The tasks that this cancellation leaves waiting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stranded: Vec<TaskRef>,
    /// The words that stubs stand for. Only the person's `task show` looks them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private_text: Vec<ConfidenceView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BlockerView {
    pub number: u32,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub text: String,
    pub fix: Option<String>,
    /// The message that puts it to the person.
    pub question: Option<MessageRef>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct EstimateView {
    pub minutes: u32,
    pub by: PeerRef,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OverlapView {
    pub task: TaskRef,
    pub owner: PeerRef,
    pub paths: Vec<Pattern>,
    pub symbols: Vec<String>,
}

impl TaskView {
    /// Whether it was claimed, but cannot start until a request is resolved.
    pub fn is_waiting_for_ground(&self) -> bool {
        self.line.state == TaskState::Proposed && self.requests.iter().any(|it| it.from_task == self.line.id)
    }
}

impl BlockerView {
    pub(in crate::hub) fn all(state: &State, task: &Task, characters: usize) -> Vec<Self> {
        let blockers = task.progress.blockers.iter().map(|it| Self {
            number: it.number,
            at: it.at,
            text: shortened(&it.text, characters).into(),
            fix: it.fix.as_ref().map(|(_, fix)| shortened(fix, characters).into()),
            question: it.question.as_ref().map(|id| state.short(id)),
        });
        blockers.collect()
    }
}

impl OverlapView {
    pub(in crate::hub) fn all(state: &State, overlaps: Vec<Overlap>) -> Vec<Self> {
        let view = |Overlap { task, owner, paths, symbols, .. }| Self {
            task: state.short(&task),
            owner: state.short(&owner),
            paths,
            symbols,
        };
        overlaps.into_iter().map(view).collect()
    }
}

impl Hub {
    pub(in crate::hub) fn task_line(&self, state: &State, task: &Task) -> TaskLine {
        TaskLine {
            paused: state.is_paused(task),
            stale: self.is_stale(state, task),
            held: task.clocks.held.is_some() && task.state.is_open(),
            blocked: !task.progress.blockers.is_empty() && task.state.is_open(),
            provisional: self.is_provisional(state, task),
            id: state.short(&task.id),
            title: task.draft.title.clone(),
            state: task.state,
            class: task.draft.class,
            owner: task.owner.as_ref().map(|id| state.short(id)),
            reviewer: task.reviewer.as_ref().map(|id| state.short(id)),
            paths: task.paths(),
            after: state.shorts(&task.draft.after),
            waiting_for: state.shorts(&task.waiting_for),
            generation: task.generation,
            priority: task.draft.priority,
            parent: task.draft.parent.as_ref().map(|id| state.short(id)),
            open_children: state.shorts(&task.open_children),
            release: task.release.clone(),
            urgent: task.draft.urgent,
            private: task.draft.private,
        }
    }

    pub(in crate::hub) fn task_view(&self, state: &State, task: Task) -> TaskView {
        let requests = state.open_requests().into_iter().filter(|request| request.is_about(&task.id));
        let estimates = task.clocks.estimates.iter().map(|it| EstimateView {
            minutes: it.minutes,
            by: state.short(&it.by),
            at: it.at,
            reason: it.reason.clone(),
        });
        let is_here = task.owner.as_ref().is_some_and(|owner| state.is_own(owner));
        TaskView {
            line: self.task_line(state, &task),
            overlaps: OverlapView::all(state, state.overlaps(&task)),
            requests: requests.map(|request| RequestView::of(state, request)).collect(),
            blockers: BlockerView::all(state, &task, usize::MAX),
            estimates: estimates.collect(),
            detail: task.draft.detail,
            proposer: state.short(&task.proposer),
            created: task.created,
            updated: task.updated,
            worktree: task.place.as_ref().filter(|_| is_here).and_then(|place| self.worktree_path(&place.worktree)),
            branch: task.place.and_then(|place| place.branch),
            plan: task.plan,
            turns: state.shorts(&task.turns),
            commits: None,
            stale_commits: Vec::new(),
            summary: task.summary,
            check: task.check.map(|check| Check { output: state.with_excerpt(&check.output).into(), ..check }),
            review: task.review,
            cancel_reason: task.cancel_reason,
            superseded_by: task.superseded_by.map(|id| state.short(&id)),
            revision: task.revision,
            checkpoint: task.progress.latest.map(|latest| CheckpointView::of(state, &task.id, latest)),
            earlier_checkpoints: Vec::new(),
            next: task.progress.next,
            helpers: state.shorts(&task.helpers),
            issue: task.draft.issue,
            hold_reason: task.clocks.held.map(|held| held.reason),
            done_when: task.draft.done_when,
            evidence: task.evidence,
            preflight: None,
            memories: Vec::new(),
            children: Vec::new(),
            unblocked: Vec::new(),
            stranded: Vec::new(),
            private_text: Vec::new(),
        }
    }
}
