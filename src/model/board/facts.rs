//! What the log records about tasks.

use serde::{Deserialize, Serialize};

use super::{Check, Draft, Evidence, Files, Handover, Note, Place, Plan, Priority, Review, Verdict};
use crate::model::content::Oid;
use crate::model::id::{MessageId, PeerId, PeerRef, TaskId};
use crate::model::pattern::Pattern;
use crate::model::state::State;
use crate::model::text::quoted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TaskFact {
    Proposed {
        task: TaskId,
        draft: Draft,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        backlog: bool,
    },
    Assigned {
        task: TaskId,
        owner: PeerId,
        /// By routing, and not by the actor.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        routed: bool,
    },
    /// The new owner starts from the old one's plan.
    HandedOver {
        task: TaskId,
        owner: PeerId,
        cause: Handover,
    },
    ReviewerChosen {
        task: TaskId,
        reviewer: Option<PeerId>,
        bound: bool,
    },
    Checkpointed {
        task: TaskId,
        note: Note,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        question: Option<MessageId>,
    },
    /// A comment from another tracker, which is kept as a checkpoint.
    Commented {
        task: TaskId,
        text: String,
        key: String,
    },
    /// It was finished in another tracker.
    Closed {
        task: TaskId,
        summary: String,
    },
    Unblocked {
        task: TaskId,
        blocker: u32,
        reason: String,
    },
    /// From the owner of that generation.
    TakenOver {
        task: TaskId,
        generation: u32,
        place: Place,
    },
    /// The actor will start it once its ground is free.
    Reserved {
        task: TaskId,
        #[serde(default, skip_serializing_if = "Plan::is_empty")]
        plan: Plan,
    },
    Joined {
        task: TaskId,
    },
    Left {
        task: TaskId,
    },
    Held {
        task: TaskId,
        reason: String,
    },
    Resumed {
        task: TaskId,
    },
    Estimated {
        task: TaskId,
        minutes: u32,
        reason: String,
    },
    /// The person asked after it.
    Urged {
        task: TaskId,
    },
    Prioritised {
        task: TaskId,
        priority: Priority,
    },
    /// Out of the backlog.
    Pulled {
        task: TaskId,
    },
    /// Into the backlog.
    Shelved {
        task: TaskId,
    },
    Unassigned {
        task: TaskId,
    },
    /// An empty plan keeps the old one.
    Claimed {
        task: TaskId,
        place: Place,
        #[serde(default, skip_serializing_if = "Plan::is_empty")]
        plan: Plan,
    },
    Declined {
        task: TaskId,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
    },
    Done {
        task: TaskId,
        summary: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        paths: Vec<Pattern>,
        /// While it is pending, the task stays in progress.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        check: Option<Check>,
        #[serde(default, skip_serializing_if = "Files::is_empty")]
        files: Files,
        #[serde(default, skip_serializing_if = "Evidence::is_empty")]
        evidence: Evidence,
    },
    Checked {
        task: TaskId,
        check: Check,
        #[serde(default, skip_serializing_if = "Files::is_empty")]
        files: Files,
    },
    Landed {
        task: TaskId,
        commit: Oid,
    },
    /// It was approved, but could not be landed.
    SentBack {
        task: TaskId,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        check: Option<Check>,
    },
    Reviewed {
        task: TaskId,
        review: Review,
    },
    Cancelled {
        task: TaskId,
        reason: String,
        /// Whatever waited for the task waits for this one instead.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        superseded_by: Option<TaskId>,
    },
}

impl TaskFact {
    pub fn task(&self) -> &TaskId {
        match self {
            Self::Proposed { task, .. }
            | Self::Assigned { task, .. }
            | Self::HandedOver { task, .. }
            | Self::ReviewerChosen { task, .. }
            | Self::Checkpointed { task, .. }
            | Self::Commented { task, .. }
            | Self::Closed { task, .. }
            | Self::Unblocked { task, .. }
            | Self::TakenOver { task, .. }
            | Self::Reserved { task, .. }
            | Self::Joined { task }
            | Self::Left { task }
            | Self::Held { task, .. }
            | Self::Resumed { task }
            | Self::Estimated { task, .. }
            | Self::Urged { task }
            | Self::Prioritised { task, .. }
            | Self::Pulled { task }
            | Self::Shelved { task }
            | Self::Unassigned { task }
            | Self::Claimed { task, .. }
            | Self::Declined { task, .. }
            | Self::Done { task, .. }
            | Self::Checked { task, .. }
            | Self::Landed { task, .. }
            | Self::SentBack { task, .. }
            | Self::Reviewed { task, .. }
            | Self::Cancelled { task, .. } => task,
        }
    }

    pub fn summary(&self, state: &State, actor: &PeerRef) -> String {
        let task = state.describe_task(self.task());
        let verb = match self {
            Self::Assigned { owner, routed: true, .. } => {
                return format!("{task} was offered to {}", state.short(owner));
            }
            Self::HandedOver { owner, cause, .. } => {
                return format!("{task} passed to {} ({cause})", state.short(owner));
            }
            Self::ReviewerChosen { reviewer: Some(it), .. } => {
                return format!("{task} is for {} to review", state.short(it));
            }
            Self::ReviewerChosen { .. } => return format!("{task} is for anyone else to review"),
            Self::Checkpointed { question: Some(_), .. } => "has a question for the person about".into(),
            Self::Checkpointed { note, .. } => format!("left a {} checkpoint on", note.kind),
            Self::Unblocked { blocker, .. } => format!("resolved blocker {blocker} of"),
            Self::Commented { .. } => "imported a comment on".into(),
            Self::Closed { .. } => "imported as closed".into(),
            Self::TakenOver { .. } => "took over".into(),
            Self::Reserved { .. } => "waits to start".into(),
            Self::Joined { .. } => "joined".into(),
            Self::Left { .. } => "left".into(),
            Self::Held { .. } => "put on hold".into(),
            Self::Resumed { .. } => "resumed".into(),
            Self::Estimated { minutes, .. } => format!("estimated {minutes} min for"),
            Self::Urged { .. } => "asked after".into(),
            Self::Prioritised { priority, .. } => format!("gave priority {priority} to"),
            Self::Pulled { .. } => "pulled from the backlog".into(),
            Self::Shelved { .. } | Self::Proposed { backlog: true, .. } => "put in the backlog".into(),
            Self::Proposed { .. } => "proposed".into(),
            Self::Assigned { owner, .. } => format!("assigned {} to", state.short(owner)),
            Self::Unassigned { .. } => "unassigned".into(),
            Self::Claimed { .. } => "claimed".into(),
            Self::Declined { .. } => "declined".into(),
            Self::Done { .. } => "finished".into(),
            Self::Checked { check, .. } => return format!("the check of {task} {}", check.in_words()),
            Self::Landed { .. } => "landed".into(),
            Self::SentBack { .. } => "could not land".into(),
            Self::Reviewed { review: Review { verdict: Verdict::Approved, .. }, .. } => "approved".into(),
            Self::Reviewed { .. } => "requested changes to".into(),
            Self::Cancelled { .. } => String::from("cancelled"),
        };
        format!("{actor} {verb} {task}")
    }
}

impl State {
    /// `task 3 "Fix login"`
    pub fn describe_task(&self, id: &TaskId) -> String {
        let title = self.task(id).map(|task| format!(" {}", quoted(&task.draft.title)));
        format!("task {}{}", self.short(id), title.unwrap_or_default())
    }
}
