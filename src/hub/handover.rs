//! Operations that let work outlive a session: checkpoints, blockers, takeovers, helpers and clocks.

use std::path::Path;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::{Done, OnTask, TaskView};
use super::{Error, Hub, Result};
use crate::model::board::{self, CheckpointKind, Conditions, Note, Reference};
use crate::model::id::{PeerRef, TaskId, TaskRef};
use crate::model::mail::Outgoing;
use crate::model::pattern::Pattern;
use crate::model::refusal::Refusal;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::{admit_count, quoted};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(default)]
    pub kind: CheckpointKind,
    pub text: String,
    #[serde(default)]
    pub next: String,
    /// The task's paths from here on.
    #[serde(default)]
    pub scope: Vec<std::path::PathBuf>,
    /// `PATH[:LINE]`, `commit:REV` or `task:ID`.
    #[serde(default)]
    pub refs: Vec<String>,
    pub fixes: Option<u32>,
    #[serde(default)]
    pub resolves: Vec<u32>,
    pub revision: Option<u32>,
    pub key: Option<String>,
    /// For a finish, as `NAME=VALUE`.
    #[serde(default)]
    pub evidence: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Takeover {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub generation: u32,
}

/// A task and some words: a reason, a question or an answer.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(default)]
    pub text: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unblock {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub blocker: Option<u32>,
    pub reason: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Estimate {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub minutes: u32,
    pub reason: String,
}

/// Also the receipt, which is the same for every retry.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CheckpointView {
    pub task: TaskRef,
    pub number: u32,
    pub kind: CheckpointKind,
    pub by: PeerRef,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub text: String,
    pub next: String,
    pub scope: Vec<Pattern>,
    pub refs: Vec<String>,
    pub revision: u32,
    pub generation: u32,
}

impl CheckpointView {
    pub(super) fn of(state: &State, task: &TaskId, checkpoint: board::Checkpoint) -> Self {
        let board::Checkpoint { number, by, at, revision, generation, note } = checkpoint;
        let Note { kind, text, next, scope, refs, .. } = note;
        let shown = |reference: &Reference| match reference {
            Reference::Task(id) => format!("task:{}", state.short(id)),
            other => other.to_string(),
        };
        let (task, by, refs) = (state.short(task), state.short(&by), refs.iter().map(shown).collect());
        Self { task, number, kind, by, at, text, next, scope, refs, revision, generation }
    }
}

impl Hub {
    pub(super) fn checkpoint(&self, request: &Checkpoint) -> Result<CheckpointView> {
        admit_count("the list of references", request.refs.len())?;
        let note = Note {
            kind: request.kind,
            text: request.text.clone(),
            next: request.next.clone(),
            scope: self.patterns(&request.scope, Self::target)?,
            refs: request.refs.iter().map(|typed| self.reference(typed)).collect::<Result<_>>()?,
            fixes: request.fixes,
            resolves: request.resolves.clone(),
        };
        let done = Done {
            task: request.task.clone(),
            summary: note.text.clone(),
            paths: Vec::new(),
            evidence: request.evidence.clone(),
        };
        let submission = (note.kind == CheckpointKind::Finish).then(|| self.submission(&done)).transpose()?;
        let conditions = Conditions { revision: request.revision, key: request.key.clone() };
        let (id, receipt) = self.write(|decision| {
            let (receipt, is_new) = decision.checkpoint(&request.task, note, &conditions)?;
            if let Some(submission) = submission.filter(|_| is_new) {
                decision.finish(&request.task, submission)?;
            }
            let id = decision.find_task(&request.task)?.id;
            Ok((id.clone(), CheckpointView::of(decision, &id, receipt)))
        })?;
        if request.kind == CheckpointKind::Finish {
            self.await_check(&id)?;
        }
        Ok(receipt)
    }

    pub(super) fn take_over(&self, Takeover { task, generation }: &Takeover) -> Result<TaskView> {
        self.claim_task(|decision, place| decision.take_over(task, *generation, place))
    }

    pub(super) fn join(&self, OnTask { task }: &OnTask) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.join(task)?))
    }

    pub(super) fn leave_task(&self, OnTask { task }: &OnTask) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.leave(task)?))
    }

    pub(super) fn hold(&self, Remark { task, text }: &Remark) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.hold(task, text)?))
    }

    pub(super) fn resume_task(&self, OnTask { task }: &OnTask) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.resume(task)?))
    }

    pub(super) fn estimate(&self, Estimate { task, minutes, reason }: &Estimate) -> Result<TaskView> {
        let minutes = Some(admit_estimate(*minutes)?).filter(|&it| it > 0).ok_or(Refusal::Empty("the estimate"))?;
        self.change_task(|decision| Ok(decision.estimate(task, minutes, reason)?))
    }

    pub(super) fn unblock(&self, Unblock { task, blocker, reason }: &Unblock) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.unblock(task, *blocker, reason)?))
    }

    pub(super) fn question(&self, Remark { task, text }: &Remark) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.ask_the_person(task, text)?))
    }

    /// It is a reply to the oldest open question.
    pub(super) fn answer(&self, Remark { task, text }: &Remark) -> Result<TaskView> {
        self.change_task(|decision| {
            let found = decision.find_task(task)?;
            let none = || Error::invalid(format!("task {task} has no open question"), "`ahub problems` lists them");
            let question = found.progress.questions().find_map(|it| it.question.as_ref()).ok_or_else(none)?;
            let (to, reply_to) = (decision.shorts(&found.owner), Some(decision.short(question)));
            decision.send(&Outgoing { text: text.clone(), to, reply_to, wants_reply: false }, self.settings.limits)?;
            Ok(found.id)
        })
    }

    fn reference(&self, typed: &str) -> Result<Reference> {
        let bad = |what: &str| {
            Error::invalid(format!("{} is no {what}", quoted(typed)), "give PATH[:LINE], commit:REV or task:ID")
        };
        if let Some(name) = typed.strip_prefix("commit:") {
            return self.worktree().commit_named(name).map(Reference::Commit).ok_or_else(|| bad("commit"));
        }
        if let Some(name) = typed.strip_prefix("task:").or_else(|| typed.strip_prefix('#')) {
            let name = name.parse().map_err(|_| bad("task"))?;
            return self.read(|state| Ok(Reference::Task(state.find_task(&name)?.id)));
        }
        let numbered = typed.rsplit_once(':').and_then(|(path, line)| Some((path, Some(line.parse().ok()?))));
        let (path, line) = numbered.unwrap_or((typed, None));
        Ok(Reference::Path(self.path(Path::new(path))?, line))
    }
}

pub(super) fn admit_estimate(minutes: u32) -> Result<u32, Refusal> {
    let too_long = Refusal::TooLong { what: "the estimate", limit: 366, unit: "days" };
    if i64::from(minutes) > super::LONGEST_WAIT.as_mins() { Err(too_long) } else { Ok(minutes) }
}
