//! The check that stands between `task done` and review. The task stays in progress until it has passed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Files, Task, TaskFact, TaskState};
use crate::model::decision::Decision;
use crate::model::id::TaskId;
use crate::model::mail::Topic;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::secrets::mask;
use crate::model::state::{State, key_of};
use crate::model::text::{inert, quoted, words};

/// How much of the output a notice carries.
const NOTICE_LINES: usize = 5;

words! {
    CheckState {
        Pending = "pending",
        Passed = "passed",
        Failed = "failed",
        /// It could not be run, through no fault of the work.
        Blocked = "blocked",
        /// The person has not accepted the command, so the task went to review without it.
        NotAccepted = "not_accepted",
    }
}

impl CheckState {
    pub fn allows_review(self) -> bool {
        matches!(self, Self::Passed | Self::NotAccepted)
    }
}

/// It does not hold the command, which is private to one clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub state: CheckState,
    /// How it ended, as in "exit code 1".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The end of what it printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Check {
    pub fn new(state: CheckState, reason: &str, output: &str) -> Self {
        Self { state, reason: mask(reason), output: mask(output) }
    }

    pub fn bare(state: CheckState) -> Self {
        Self::new(state, "", "")
    }

    /// Completes "the check".
    pub fn in_words(&self) -> String {
        match self.state {
            CheckState::Pending => "is under way".into(),
            CheckState::Passed => "passed".into(),
            CheckState::Failed => format!("failed ({})", inert(&self.reason)),
            CheckState::Blocked => format!("could not be run ({})", inert(&self.reason)),
            CheckState::NotAccepted => "was not run, because the person has not accepted its command".into(),
        }
    }

    fn last_words(&self) -> String {
        let lines: Vec<_> = self.output.lines().filter(|line| !line.trim().is_empty()).map(quoted).collect();
        let last = &lines[lines.len().saturating_sub(NOTICE_LINES)..];
        if last.is_empty() { String::new() } else { format!(" Its output ends: {}.", last.join(" ")) }
    }
}

impl Task {
    pub fn awaits_check(&self) -> bool {
        self.state == TaskState::InProgress && self.check.as_ref().is_some_and(|it| it.state == CheckState::Pending)
    }
}

pub(super) fn pending_slot(id: Option<&TaskId>) -> Slot<TaskId> {
    Slot::new("now/checks", key_of(id))
}

impl State {
    /// Of the tasks that this clone's peers have finished, the one that has waited longest for its check.
    pub fn next_to_check(&self) -> Option<Task> {
        let tasks = self.rows.scan(&pending_slot(None)).into_iter().filter_map(|id| self.task(&id));
        tasks.filter(|task| task.owner.as_ref().is_some_and(|it| self.is_own(it))).min_by_key(|task| task.updated)
    }
}

impl Decision<'_> {
    /// The check as the log holds it, and a sentence on its output for a notice.
    pub(super) fn admit_check(&mut self, id: &TaskId, check: &Check) -> (Check, String) {
        let check = self.confide_check(id, check);
        let last_words = self.keep_at_home(check.last_words());
        (Check { output: self.keep_at_home(check.output), ..check }, last_words)
    }

    /// `files` are those that were checked.
    pub fn conclude_check(&mut self, id: &TaskId, check: &Check, files: Files) -> Result<(), Refusal> {
        let (check, last_words) = self.admit_check(id, check);
        let news = format!(
            "The check of {} {}.{last_words} `ahub task show {}` has the rest. Put it right, and finish the task again.",
            self.describe_task(id),
            check.in_words(),
            self.short(id)
        );
        self.emit(TaskFact::Checked { task: id.clone(), check, files })?;
        let task = self.known_task(id)?;
        let Some(owner) = task.owner.clone() else { return Ok(()) };
        if task.state != TaskState::InReview {
            return self.notify(&owner, Topic::CarryOn(task.id), news);
        }
        self.open_review(&task)
    }
}
