//! Passing a task from one peer to another, with what the next one needs in order to carry on.

use super::{Handover, Place, Task, TaskFact};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, TaskId, TaskRef};
use crate::model::mail::Topic;
use crate::model::refusal::Refusal;
use crate::model::text::{inert, quoted, some_of};

impl Decision<'_> {
    /// `generation` is the one that the caller saw, so that of two who step in at once, one is told that it is too late.
    pub fn take_over(&mut self, name: &TaskRef, generation: u32, place: &Place) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        if task.is_owned_by(&self.actor) && task.state.is_active() && task.generation.checked_sub(1) == Some(generation)
        {
            return Ok(task.id);
        }
        self.emit(TaskFact::TakenOver { task: task.id.clone(), generation, place: place.clone() })?;
        self.check_room(&task.id)?;
        self.adopt_touches(&task.id)?;
        let news = self.news("took over", &task.id, "");
        self.tell_owner(&task, Topic::Stop, format!("{news} Stop work on it: your changes to the task are refused."))?;
        self.dismiss_helpers(&task, &news)?;
        self.announce_overlaps(&self.known_task(&task.id)?, &[]).map(|()| task.id)
    }

    pub fn join(&mut self, name: &TaskRef) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        if !task.is_owned_by(&self.actor) && !task.helpers.contains(&self.actor) {
            self.emit(TaskFact::Joined { task: task.id.clone() })?;
            self.tell_owner(&task, Topic::Aside, self.news("is helping with", &task.id, ""))?;
        }
        Ok(task.id)
    }

    pub fn leave(&mut self, name: &TaskRef) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        if task.helpers.contains(&self.actor) {
            self.emit(TaskFact::Left { task: task.id.clone() })?;
        }
        Ok(task.id)
    }

    /// After a handover checkpoint. If routing has nobody, the task stays with its owner until someone takes it over.
    pub(super) fn seek_successor(&mut self, task: &Task) -> Result<(), Refusal> {
        let mut candidates = self.route(self.team, task, self.now).0.into_iter();
        if let Some(taker) = candidates.find(|it| it.is_eligible && !task.is_owned_by(&it.peer)) {
            return self.transfer(task, &taker.peer, "asked to hand it over", Handover::Requested);
        }
        let news = format!(
            "{} Take it with `ahub task takeover {} --generation {}`.",
            self.news("wants to hand over", &task.id, ""),
            self.short(&task.id),
            task.generation
        );
        let whom = if task.is_owned_by(&task.proposer) { self.user() } else { task.proposer.clone() };
        self.tell_other(&whom, Topic::Unchanged(task.id.clone(), task.revision), news)
    }

    fn dismiss_helpers(&mut self, task: &Task, news: &str) -> Result<(), Refusal> {
        let news = format!("{news} To go on helping, `ahub task join {}` again.", self.short(&task.id));
        task.helpers.iter().try_for_each(|helper| self.tell_other(helper, Topic::Stop, news.clone()))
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
        self.dismiss_helpers(task, &format!("{described} has passed to {}.", self.short(taker)))?;
        let news =
            format!("{described} passes to you, because {name} {reason}.{} Accept or decline it.", self.progress(task));
        self.notify(taker, Topic::Assigned(task.id.clone()), news)
    }

    /// What has been done on a task so far. Empty if nothing has.
    pub(super) fn progress(&self, task: &Task) -> String {
        let id = self.short(&task.id);
        let checkpoint = task.progress.latest.as_ref().map(|it| {
            let next = &task.progress.next;
            let next = if next.is_empty() { String::new() } else { format!(", next: {}", quoted(next)) };
            format!(
                " The last checkpoint, by {}: {}{next} (in full: `ahub task show {id}`).",
                self.short(&it.by),
                quoted(&it.note.text)
            )
        });
        let blockers = task.progress.blockers.iter().take(3).map(|it| format!(" Blocked by: {}.", quoted(&it.text)));
        let memories =
            self.memories_for(task, self.now).into_iter().take(3).map(|it| format!(" {}", it.sentence(self)));
        let review = task.review.as_ref().map(|it| format!(" The last review: {}.", quoted(&it.note)));
        let files = Vec::from_iter(self.files_changed_for(task));
        let diff = (!files.is_empty())
            .then(|| format!(" So far it has changed {}: `ahub task diff {id}`.", inert(&some_of(&files))));
        checkpoint.into_iter().chain(blockers).chain(review).chain(diff).chain(memories).collect()
    }
}
