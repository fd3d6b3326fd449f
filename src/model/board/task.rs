//! One outcome that someone wants.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Check, Clocks, Estimate, Evidence, Progress};
use crate::model::content::Oid;
use crate::model::event::Stamp;
use crate::model::id::{PeerId, TaskId, TurnId};
use crate::model::orders::Order;
use crate::model::path::WorktreeName;
use crate::model::pattern::Pattern;
use crate::model::text::words;

words! {
    TaskState {
        Backlog = "backlog",
        Proposed = "proposed",
        InProgress = "in_progress",
        InReview = "in_review",
        ChangesRequested = "changes_requested",
        Approved = "approved",
        Cancelled = "cancelled",
    }
}

impl TaskState {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Approved | Self::Cancelled)
    }

    /// Whether the owner has started and has work left to do.
    pub fn is_active(self) -> bool {
        matches!(self, Self::InProgress | Self::ChangesRequested)
    }

    /// Completes "the task is".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Backlog => "in the backlog",
            Self::Proposed => "not started",
            Self::InProgress => "in progress",
            Self::InReview => "in review",
            Self::ChangesRequested => "back with its owner for changes",
            Self::Approved => "approved",
            Self::Cancelled => "cancelled",
        }
    }
}

words! {
    #[derive(Default)]
    Class {
        Plan = "plan",
        #[default]
        Implement = "implement",
        BulkEdit = "bulk_edit",
        Test = "test",
        Review = "review",
        Summarize = "summarize",
        Triage = "triage",
    }
}

words! {
    Verdict {
        Approved = "approved",
        ChangesRequested = "changes_requested",
    }
}

/// From 0, the most pressing, to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Priority(u8);

crate::model::schema::described_as!(Priority, {"type": "integer", "minimum": 0, "maximum": 4});

impl Default for Priority {
    fn default() -> Self {
        Self(2)
    }
}

impl Priority {
    pub fn is_usual(&self) -> bool {
        *self == Self::default()
    }
}

impl TryFrom<u8> for Priority {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        (number <= 4).then_some(Self(number)).ok_or("a priority is from 0, the most pressing, to 4")
    }
}

impl std::str::FromStr for Priority {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches(['p', 'P']).parse().unwrap_or(u8::MAX).try_into()
    }
}

impl std::fmt::Display for Priority {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "P{}", self.0)
    }
}

words! {
    /// Why a task left its owner.
    Handover {
        /// Gone, or out of quota.
        Unavailable = "unavailable",
        Rejected = "rejected",
        Escalated = "escalated",
        /// Its owner asked for that.
        Requested = "requested",
    }
}

/// An issue on the repository's forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub number: u32,
    /// `None` if no remote says where the repository is hosted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Issue {
    pub(super) fn key(&self) -> String {
        format!("issue {}", self.number)
    }
}

/// What the proposer says about a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub title: String,
    pub class: Class,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Pattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<TaskId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub urgent: bool,
    #[serde(skip_serializing_if = "Priority::is_usual")]
    pub priority: Priority,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    /// Its words are stubs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    /// In minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<u32>,
    /// The names of the evidence that finishing it takes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub done_when: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
}

/// What the owner means to change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Pattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signatures: Vec<String>,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Where a task is worked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub worktree: WorktreeName,
    /// `None` on a detached HEAD.
    pub branch: Option<String>,
    /// What HEAD was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmet: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub draft: Draft,
    pub state: TaskState,
    pub proposer: PeerId,
    pub created: Timestamp,
    pub updated: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<PeerId>,
    /// Counts the owners that the task has had.
    #[serde(default)]
    pub generation: u32,
    #[serde(default, skip_serializing_if = "Plan::is_empty")]
    pub plan: Plan,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The tasks in `draft.after` that are not approved yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declined_by: Vec<PeerId>,
    /// Everyone who changed a file for it or called it done. None of them may review it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<PeerId>,
    /// The turns that changed files for it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<TurnId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<PeerId>,
    /// The latest verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<TaskId>,
    /// Its parts that are neither approved nor cancelled. It is not ready, and cannot be finished, while there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_children: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// Routing chose its owner, and may choose another until it is accepted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub routed: bool,
    /// Somebody has claimed it at some time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_started: bool,
    /// The sequence number, in its owner's clone, of the event by which that owner started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim_seq: Option<u64>,
    /// HEAD when it was first claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Oid>,
    /// Counts its changes.
    #[serde(default)]
    pub revision: u32,
    #[serde(default, skip_serializing_if = "Progress::is_empty")]
    pub progress: Progress,
    #[serde(default, skip_serializing_if = "Clocks::is_empty")]
    pub clocks: Clocks,
    /// They work on it beside its present owner, and cannot change it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helpers: Vec<PeerId>,
    /// It was taken from them while they were at work on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fenced: Vec<PeerId>,
    #[serde(default, skip_serializing_if = "Evidence::is_empty")]
    pub evidence: Evidence,
    /// How many times the person has asked after it.
    #[serde(default)]
    pub urged: u32,
    /// Its reviewer was chosen for it, so no other agent may give the verdict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reviewer_bound: bool,
    /// How many times in a row its present owner has had it sent back.
    #[serde(default)]
    pub rejections: u32,
    /// The latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

impl Task {
    pub(super) fn new(id: TaskId, draft: Draft, Stamp { by, at, .. }: &Stamp) -> Self {
        let estimate = |minutes| Estimate { minutes, by: by.clone(), at: *at, reason: String::new() };
        Self {
            clocks: Clocks { estimates: draft.estimate.map(estimate).into_iter().collect(), ..Clocks::default() },
            id,
            draft,
            state: TaskState::Proposed,
            proposer: by.clone(),
            created: *at,
            updated: *at,
            owner: None,
            generation: 0,
            plan: Plan::default(),
            place: None,
            waiting_for: Vec::new(),
            declined_by: Vec::new(),
            authors: Vec::new(),
            turns: Vec::new(),
            summary: None,
            reviewer: None,
            review: None,
            cancel_reason: None,
            superseded_by: None,
            open_children: Vec::new(),
            release: None,
            routed: false,
            was_started: false,
            claim_seq: None,
            base: None,
            revision: 1,
            progress: Progress::default(),
            helpers: Vec::new(),
            fenced: Vec::new(),
            evidence: Evidence::new(),
            urged: 0,
            reviewer_bound: false,
            rejections: 0,
            check: None,
        }
    }

    /// The paths that it was proposed with, then those that its plan adds.
    pub fn paths(&self) -> Vec<Pattern> {
        let added = self.plan.paths.iter().filter(|path| !self.draft.paths.contains(path));
        self.draft.paths.iter().chain(added).cloned().collect()
    }

    /// Whether it could be started now.
    pub fn is_ready(&self) -> bool {
        self.state == TaskState::Proposed && self.is_unblocked() && self.clocks.held.is_none()
    }

    /// Whether its present owner has begun, and it is not finished.
    pub fn is_started(&self) -> bool {
        self.state.is_active() || self.state == TaskState::InReview
    }

    pub(super) fn takes_parts(&self) -> bool {
        self.state.is_open() && self.state != TaskState::InReview
    }

    pub fn is_unblocked(&self) -> bool {
        self.waiting_for.is_empty() && self.open_children.is_empty()
    }

    /// Sorts the most pressing first.
    pub fn precedence(&self) -> (bool, Priority) {
        (!self.draft.urgent, self.draft.priority)
    }

    pub fn may_go_to(&self, peer: &PeerId) -> bool {
        !self.draft.private || (peer.local.is_local() && peer.clone == self.id.clone)
    }

    pub fn is_owned_by(&self, peer: &PeerId) -> bool {
        self.owner.as_ref() == Some(peer)
    }
}
