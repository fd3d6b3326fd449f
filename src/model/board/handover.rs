//! Passing a task from one peer to another, with what the next one needs in order to carry on.

use super::{Checkpoint, Handover, Task, TaskFact};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, TaskId, TaskRef};
use crate::model::mail::Topic;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::text::{self, MAX_TEXT_BYTES, inert, quoted, some_of};

impl Decision<'_> {
    /// Records where the owner's work stands.
    pub fn checkpoint(&mut self, name: &TaskRef, text: &str, next: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        let text = self.confide(&task, Field::Checkpoint, text::require("the checkpoint", text, MAX_TEXT_BYTES)?);
        let next = self.confide(&task, Field::Next, text::admit("the next action", next, MAX_TEXT_BYTES)?);
        let checkpoint = Checkpoint { by: self.actor.clone(), at: self.now, text, next };
        self.emit(TaskFact::Checkpointed { task: task.id.clone(), checkpoint }).map(|()| task.id)
    }

    pub(in crate::model) fn offer_by_routing(&mut self, task: &Task, taker: &PeerId) -> Result<(), Refusal> {
        self.emit(TaskFact::Assigned { task: task.id.clone(), owner: taker.clone(), routed: true })?;
        let news =
            format!("{} is offered to you.{} Accept or decline it.", self.describe_task(&task.id), self.progress(task));
        self.notify(taker, Topic::Assigned(task.id.clone()), news)
    }

    /// `reason` completes a sentence about the old owner, as in "is out of quota".
    pub(in crate::model) fn hand_over(&mut self, task: &Task, taker: &PeerId, reason: &str) -> Result<(), Refusal> {
        self.transfer(task, taker, reason, Handover::Unavailable)
    }

    pub(super) fn pass_up(&mut self, task: &Task, taker: &PeerId, reason: &str, by_hand: bool) -> Result<(), Refusal> {
        self.transfer(task, taker, reason, if by_hand { Handover::Escalated } else { Handover::Rejected })
    }

    fn transfer(&mut self, task: &Task, taker: &PeerId, reason: &str, cause: Handover) -> Result<(), Refusal> {
        self.emit(TaskFact::HandedOver { task: task.id.clone(), owner: taker.clone(), cause })?;
        let Some(former) = &task.owner else { return Ok(()) };
        let (name, described) = (self.short(former), self.describe_task(&task.id));
        if task.state.is_active() {
            let news =
                format!("{described} has passed to {}, because {name} {reason}. Stop work on it.", self.short(taker));
            self.tell_other(former, if cause == Handover::Unavailable { Topic::Aside } else { Topic::Stop }, news)?;
        }
        let news =
            format!("{described} passes to you, because {name} {reason}.{} Accept or decline it.", self.progress(task));
        self.notify(taker, Topic::Assigned(task.id.clone()), news)
    }

    /// What has been done on a task so far. Empty if nothing has.
    fn progress(&self, task: &Task) -> String {
        let id = self.short(&task.id);
        let checkpoint = task.checkpoint.as_ref().map(|it| {
            let next = if it.next.is_empty() { String::new() } else { format!(", next: {}", quoted(&it.next)) };
            format!(
                " The last checkpoint, by {}: {}{next} (in full: `ahub task show {id}`).",
                self.short(&it.by),
                quoted(&it.text)
            )
        });
        let review = task.review.as_ref().map(|it| format!(" The last review: {}.", quoted(&it.note)));
        let files = Vec::from_iter(self.files_changed_for(task));
        let diff = (!files.is_empty())
            .then(|| format!(" So far it has changed {}: `ahub task diff {id}`.", inert(&some_of(&files))));
        checkpoint.into_iter().chain(review).chain(diff).collect()
    }
}
