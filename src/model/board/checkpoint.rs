//! Where the work on a task stands, for whoever carries on, and what is in its way.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Plan, Task, TaskFact};
use crate::model::content::Oid;
use crate::model::decision::Decision;
use crate::model::id::{MessageId, PeerId, TaskId, TaskRef};
use crate::model::mail::Topic;
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, hashed};
use crate::model::text::{self, MAX_TEXT_BYTES, words};

/// A task's row holds its open blockers, and has to stay small.
pub const MAX_BLOCKERS: usize = 16;

words! {
    #[derive(Default)]
    CheckpointKind {
        #[default]
        Progress = "progress",
        Decision = "decision",
        /// It stands until it is resolved. Its next action is its fix.
        Blocker = "blocker",
        Pause = "pause",
        /// The owner wants someone else to carry on.
        Handover = "handover",
        Finish = "finish",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    Path(RepoPath, Option<u32>),
    Commit(Oid),
    Task(TaskId),
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path, Some(line)) => write!(f, "{path}:{line}"),
            Self::Path(path, None) => path.fmt(f),
            Self::Commit(commit) => write!(f, "commit:{commit}"),
            Self::Task(task) => write!(f, "task:{task}"),
        }
    }
}

/// What its author says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub kind: CheckpointKind,
    pub text: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next: String,
    /// Replaces the paths of the owner's plan.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<Pattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<Reference>,
    /// The blocker that the text describes a fix for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixes: Option<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resolves: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Counts the task's checkpoints from 1.
    pub number: u32,
    pub by: PeerId,
    pub at: Timestamp,
    /// The task's, once this was recorded.
    pub revision: u32,
    pub generation: u32,
    pub note: Note,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    /// That of its checkpoint.
    pub number: u32,
    pub at: Timestamp,
    pub text: String,
    /// What is being tried, and since when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<(Timestamp, String)>,
    /// The message that puts it to the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<MessageId>,
}

/// What a task's checkpoints add up to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<Checkpoint>,
    /// The last next action that was given.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub next: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

impl Progress {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn blocker_numbers(&self) -> Vec<u32> {
        self.blockers.iter().map(|blocker| blocker.number).collect()
    }

    pub fn questions(&self) -> impl Iterator<Item = &Blocker> {
        self.blockers.iter().filter(|blocker| blocker.question.is_some())
    }

    pub(super) fn add(&mut self, checkpoint: Checkpoint, question: Option<MessageId>) {
        let Checkpoint { number, at, note, .. } = &checkpoint;
        self.blockers.retain(|blocker| !note.resolves.contains(&blocker.number));
        if let Some(blocker) = self.blockers.iter_mut().find(|blocker| Some(blocker.number) == note.fixes) {
            blocker.fix = Some((*at, note.text.clone()));
        }
        if note.kind == CheckpointKind::Blocker {
            let fix = (!note.next.is_empty()).then(|| (*at, note.next.clone()));
            self.blockers.push(Blocker { number: *number, at: *at, text: note.text.clone(), fix, question });
        }
        if !note.next.is_empty() || note.kind == CheckpointKind::Finish {
            self.next.clone_from(&note.next);
        }
        self.paused = matches!(note.kind, CheckpointKind::Pause | CheckpointKind::Handover);
        self.latest = Some(checkpoint);
    }
}

/// What makes a checkpoint safe to send late, or twice.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// The revision of the task that its author saw.
    pub revision: Option<u32>,
    pub key: Option<String>,
}

fn slot(task: &TaskId, number: Option<u32>) -> Slot<Checkpoint> {
    hashed("checkpoints", &task.to_string(), &number.map(|it| format!("{it:06}")).unwrap_or_default())
}

fn key_slot(task: &TaskId, by: &PeerId, key: &str) -> Slot<u32> {
    hashed("checkpoint-keys", &format!("{task} {by} {key}"), "")
}

fn comment_slot(task: &TaskId, key: &str) -> Slot<u32> {
    hashed("checkpoint-keys", &format!("{task} {key}"), "")
}

impl State {
    pub(super) fn has_comment(&self, task: &TaskId, key: &str) -> bool {
        self.rows.get(&comment_slot(task, key)).is_some()
    }

    pub(super) fn file_comment(&mut self, task: &TaskId, comment: &Checkpoint, key: &str) {
        self.file_checkpoint(task, comment, None);
        self.rows.put(comment_slot(task, key), &comment.number);
    }

    /// Oldest first.
    pub fn checkpoints(&self, task: &TaskId) -> Vec<Checkpoint> {
        self.rows.scan(&slot(task, None))
    }

    /// Its owner has stopped for now, or its owner's session has ended. The claim stands.
    pub fn is_paused(&self, task: &Task) -> bool {
        let has_left = |id| self.peer(id).is_some_and(|peer| peer.session.is_some() && !peer.is_attached());
        task.state.is_active() && (task.progress.paused || task.owner.as_ref().is_some_and(has_left))
    }

    pub(super) fn file_checkpoint(&mut self, task: &TaskId, checkpoint: &Checkpoint, key: Option<&str>) {
        self.rows.put(slot(task, Some(checkpoint.number)), checkpoint);
        if let Some(key) = key {
            self.rows.put(key_slot(task, &checkpoint.by, key), &checkpoint.number);
        }
    }
}

impl Decision<'_> {
    /// Returns the receipt, and whether it is new.
    pub fn checkpoint(
        &mut self,
        task: &TaskRef,
        note: Note,
        given: &Conditions,
    ) -> Result<(Checkpoint, bool), Refusal> {
        let task = self.find_task(task)?;
        let (note, key) = (self.admit_note(&task, note)?, given.key.as_deref().map(text::key).transpose()?);
        let first = key.as_ref().and_then(|key| self.rows.get(&key_slot(&task.id, &self.actor, key)));
        if let Some(first) = first.and_then(|number| self.rows.get(&slot(&task.id, Some(number)))) {
            return if first.note == note { Ok((first, false)) } else { Err(Refusal::KeyReused(first.number)) };
        }
        let (known, kind) = (self.overlaps(&task), note.kind);
        if !note.scope.is_empty() {
            self.keep_clear(&task, &Plan { paths: note.scope.clone(), ..task.plan.clone() })?;
        }
        self.emit(TaskFact::Checkpointed { task: task.id.clone(), note, key, question: None })?;
        if let Some(seen) = given.revision.filter(|&seen| seen != task.revision) {
            return Err(Refusal::StaleRevision { task: self.short(&task.id), seen, now: task.revision });
        }
        let task = self.known_task(&task.id)?;
        self.announce_overlaps(&task, &known)?;
        if kind == CheckpointKind::Handover {
            self.seek_successor(&task)?;
        }
        Ok((task.progress.latest.expect("it was just recorded"), true))
    }

    /// Files a blocker that only the person can resolve.
    pub fn ask_the_person(&mut self, name: &TaskRef, text: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        let note =
            self.admit_note(&task, Note { kind: CheckpointKind::Blocker, text: text.into(), ..Note::default() })?;
        if task.is_owned_by(&self.actor) && task.progress.questions().any(|it| it.text == note.text) {
            return Ok(task.id);
        }
        let question = Some(self.put_to_the_person(note.text.clone(), Topic::Question(task.id.clone()))?);
        self.emit(TaskFact::Checkpointed { task: task.id.clone(), note, key: None, question }).map(|()| task.id)
    }

    /// With no `blocker` named, the task must have just one.
    pub fn unblock(&mut self, name: &TaskRef, blocker: Option<u32>, reason: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        self.require_say_in(&task)?;
        let open = task.progress.blocker_numbers();
        let blocker = blocker.or_else(|| open.first().copied().filter(|_| open.len() == 1));
        let blocker = blocker.ok_or_else(|| Refusal::WhichBlocker { task: self.short(&task.id), open })?;
        let reason = self.confide(&task, Field::Reason, text::require("the reason", reason, MAX_TEXT_BYTES)?);
        let news = self.news(&format!("resolved blocker {blocker} of"), &task.id, &reason);
        self.emit(TaskFact::Unblocked { task: task.id.clone(), blocker, reason })?;
        self.tell_owner(&task, Topic::CarryOn(task.id.clone()), news).map(|()| task.id)
    }

    /// The person has answered the question that was put in this message or, with none named, all of the task's.
    pub fn close_questions(&mut self, task: &TaskId, message: Option<&MessageId>, how: &str) -> Result<(), Refusal> {
        let task = self.known_task(task)?;
        let answered = task.progress.questions().filter(|it| message.is_none() || it.question.as_ref() == message);
        for blocker in answered.filter(|_| task.state.is_open()) {
            self.emit(TaskFact::Unblocked { task: task.id.clone(), blocker: blocker.number, reason: how.into() })?;
        }
        Ok(())
    }

    fn admit_note(&mut self, task: &Task, note: Note) -> Result<Note, Refusal> {
        text::admit_count("the list of references", note.refs.len() + note.resolves.len())?;
        Ok(Note {
            text: self.confide(task, Field::Checkpoint, text::require("the checkpoint", &note.text, MAX_TEXT_BYTES)?),
            next: self.confide(task, Field::Next, text::admit("the next action", &note.next, MAX_TEXT_BYTES)?),
            scope: self.confide_each(task, Field::Paths, note.scope),
            refs: self.confide_each(task, Field::Paths, note.refs),
            ..note
        })
    }
}
