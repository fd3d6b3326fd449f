//! How long a task has taken, how long it should, and stopping its clocks.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Class, Task, TaskFact};
use crate::model::decision::Decision;
use crate::model::id::{CloneName, PeerId, TaskId, TaskRef};
use crate::model::mail::Topic;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::State;
use crate::model::text::{self, MAX_TITLE_BYTES};

/// A class's usual time is the median of its latest few, once there are enough.
const MIN_SAMPLES: usize = 3;
const MAX_SAMPLES: usize = 9;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clocks {
    /// When the present round of work began, moved on by the time that it has spent on hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Timestamp>,
    /// When it last changed hands or state, or had a checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_in: Option<CloneName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    /// Oldest first. The last one counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub estimates: Vec<Estimate>,
}

impl Clocks {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub since: Timestamp,
    pub by: PeerId,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub minutes: u32,
    pub by: PeerId,
    pub at: Timestamp,
    pub reason: String,
}

fn samples_slot(class: Class) -> Slot<Vec<i64>> {
    Slot::new("now/durations", class.to_string())
}

/// Apart from the task, since every edit writes it.
pub(super) fn touched_slot(task: &TaskId) -> Slot<Timestamp> {
    Slot::new("now/touched", task.to_string())
}

impl State {
    /// The task's own estimate, else its class's usual time.
    pub fn expected_time(&self, task: &Task) -> Option<SignedDuration> {
        let given = task.clocks.estimates.last().map(|it| SignedDuration::from_mins(it.minutes.into()));
        given.or_else(|| {
            let mut seconds = self.rows.get(&samples_slot(task.draft.class)).filter(|it| it.len() >= MIN_SAMPLES)?;
            seconds.sort_unstable();
            // Otherwise a few trivial tasks would make every real one late at once.
            Some(SignedDuration::from_secs(seconds[seconds.len() / 2].max(60)))
        })
    }

    /// When a file was last changed for it.
    pub fn last_touched(&self, task: &TaskId) -> Option<Timestamp> {
        self.rows.get(&touched_slot(task))
    }

    pub(in crate::model) fn note_touched(&mut self, task: &TaskId, at: Timestamp) {
        self.rows.put(touched_slot(task), &at);
    }

    pub(super) fn note_duration(&mut self, class: Class, duration: SignedDuration) {
        let mut seconds = self.rows.get(&samples_slot(class)).unwrap_or_default();
        seconds.push(duration.as_secs());
        seconds.drain(..seconds.len().saturating_sub(MAX_SAMPLES));
        self.rows.put(samples_slot(class), &seconds);
    }
}

impl Decision<'_> {
    pub fn hold(&mut self, name: &TaskRef, reason: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        self.require_say_in(&task)?;
        if task.clocks.held.is_some() {
            return Ok(task.id);
        }
        let reason = self.confide(&task, Field::Reason, text::admit("the reason", reason, MAX_TITLE_BYTES)?);
        let news = self.news("put on hold", &task.id, &reason) + " Stop work on it until it is resumed.";
        self.emit(TaskFact::Held { task: task.id.clone(), reason })?;
        self.tell_owner(&task, Topic::Held(task.id.clone()), news).map(|()| task.id)
    }

    pub fn resume(&mut self, name: &TaskRef) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        self.require_say_in(&task)?;
        match &task.clocks.held {
            None => return Ok(task.id),
            Some(held) if held.by.local.is_user() && !self.actor.local.is_user() => {
                return Err(Refusal::HeldByThePerson(self.short(&task.id)));
            }
            Some(_) => self.emit(TaskFact::Resumed { task: task.id.clone() })?,
        }
        let news = self.news("resumed", &task.id, "") + " Carry on with it.";
        self.tell_owner(&task, Topic::CarryOn(task.id.clone()), news).map(|()| task.id)
    }

    pub fn estimate(&mut self, name: &TaskRef, minutes: u32, reason: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        self.require_say_in(&task)?;
        text::admit_count("the list of estimates", task.clocks.estimates.len() + 1)?;
        let reason = self.confide(&task, Field::Reason, text::require("the reason", reason, MAX_TITLE_BYTES)?);
        self.emit(TaskFact::Estimated { task: task.id.clone(), minutes, reason }).map(|()| task.id)
    }
}
