//! From finishing a task to its verdict, and passing it up when it keeps coming back.

use std::collections::BTreeSet;

use super::guards::Checks;
use super::{Check, Claim, Files, Review, Task, TaskFact, TaskState, Verdict};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerRef, TaskId, TaskRef};
use crate::model::mail::Topic;
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::team::SameFamily;
use crate::model::text::{self, MAX_TEXT_BYTES, inert, quoted, some_of};

/// This many rejections in a row pass a task to the next peer in line.
const ESCALATE_AFTER: u32 = 2;

/// What an owner hands in.
#[derive(Debug, Default)]
pub struct Submission {
    pub summary: String,
    pub paths: Vec<Pattern>,
    /// `None` if its class has no check.
    pub check: Option<Check>,
    pub files: Files,
    /// Names and values.
    pub evidence: Vec<(String, String)>,
}

impl State {
    /// The files that a task's touches have changed and nobody has undone.
    pub fn files_changed_for(&self, task: &Task) -> BTreeSet<RepoPath> {
        let touches = task.turns.iter().flat_map(|turn| self.touches(turn));
        touches
            .filter(|it| !it.undone && it.touch.task.as_ref() == Some(&task.id))
            .map(|it| it.touch.change.path)
            .collect()
    }
}

impl Decision<'_> {
    pub fn finish(&mut self, name: &TaskRef, submission: Submission) -> Result<TaskId, Refusal> {
        let Submission { summary, paths, check, files, evidence } = submission;
        let task = self.find_task(name)?;
        let summary = self.confide(&task, Field::Summary, text::require("the summary", &summary, MAX_TEXT_BYTES)?);
        text::admit_count("the list of paths", paths.len())?;
        let paths = self.confide_each(&task, Field::Paths, paths);
        // Agents retry after a time-out, so saying it twice has to succeed.
        let is_handed_in = task.state == TaskState::InReview || task.awaits_check();
        if is_handed_in && task.is_owned_by(&self.actor) && task.summary.as_ref() == Some(&summary) {
            return Ok(task.id);
        }
        Checks { state: self, task: &task }.workable("finished")?.not_anothers(&self.actor)?;
        if task.state == TaskState::Proposed {
            self.keep_clear(&task, &task.plan)?;
        }
        let evidence = self.admit_evidence(&task, &evidence)?;
        self.emit(TaskFact::Done { task: task.id.clone(), summary, paths, check, files, evidence })?;
        let task = self.known_task(&task.id)?;
        if task.state == TaskState::InReview {
            self.open_review(&task)?;
        }
        Ok(task.id)
    }

    pub(super) fn open_review(&mut self, task: &Task) -> Result<(), Refusal> {
        // A reviewer keeps the task for its next round.
        match task.reviewer.clone().filter(|reviewer| !task.authors.contains(reviewer)) {
            Some(reviewer) => self.tell_reviewer(task, &reviewer)?,
            None => self.ask_for_review(task, self.pick_reviewer(self.team, task))?,
        }
        self.tell_neighbours(task)
    }

    /// With no `chosen` reviewer the person is asked, and any other peer may still step in.
    pub(in crate::model) fn ask_for_review(&mut self, task: &Task, chosen: Option<PeerId>) -> Result<(), Refusal> {
        let (bound, reviewer) =
            (chosen.is_some(), chosen.or_else(|| Some(self.user()).filter(|it| !task.authors.contains(it))));
        self.emit(TaskFact::ReviewerChosen { task: task.id.clone(), reviewer: reviewer.clone(), bound })?;
        reviewer.filter(|_| task.state == TaskState::InReview).map_or(Ok(()), |it| self.tell_reviewer(task, &it))
    }

    pub fn name_reviewer(&mut self, name: &TaskRef, reviewer: &PeerRef) -> Result<TaskId, Refusal> {
        let (task, reviewer) = (self.find_task(name)?, self.find_peer_or_me(reviewer)?);
        self.ask_for_review(&task, Some(reviewer)).map(|()| task.id)
    }

    fn tell_reviewer(&mut self, task: &Task, reviewer: &PeerId) -> Result<(), Refusal> {
        let (id, owner) = (
            self.short(&task.id),
            task.owner.as_ref().map_or_else(|| "someone".into(), |it| self.short(it).to_string()),
        );
        let summary = quoted(task.summary.as_deref().unwrap_or_default());
        let news = format!(
            "{owner} wants a review of {}: {summary}. `ahub review brief {id}` has what you need.",
            self.describe_task(&task.id)
        );
        self.notify(reviewer, Topic::ReviewWanted(task.id.clone()), news)
    }

    /// Tells just those whose open work shares the finished task's paths or symbols what has changed under them.
    fn tell_neighbours(&mut self, task: &Task) -> Result<(), Refusal> {
        let (files, overlaps) = (self.files_changed_for(task), self.overlaps(task));
        let is_neighbour = |claim: &Claim| {
            !task.is_owned_by(&claim.owner)
                && (overlaps.iter().any(|it| it.task == claim.task) || files.iter().any(|it| claim.covers(it)))
        };
        let changed = if files.is_empty() {
            task.paths().iter().map(ToString::to_string).collect()
        } else {
            files.iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        let files_part = (!changed.is_empty()).then(|| format!(" Files: {}.", inert(&some_of(&changed))));
        let signatures: Vec<_> = task.plan.signatures.iter().map(|it| quoted(it)).collect();
        let signatures_part = (!signatures.is_empty()).then(|| format!(" Signatures: {}.", some_of(&signatures)));
        let details: String = files_part.into_iter().chain(signatures_part).collect();
        for claim in self.claims().filter(is_neighbour).collect::<Vec<_>>() {
            let news = format!(
                "{} It shares ground with your task {}.{details}",
                self.news("finished", &task.id, ""),
                self.short(&claim.task)
            );
            let topic = if claim.state.is_active() { Topic::Conflict(vec![claim.task]) } else { Topic::Aside };
            self.tell_other(&claim.owner, topic, news)?;
        }
        Ok(())
    }

    /// Returns the task, and those that its approval released.
    pub fn review(&mut self, name: &TaskRef, review: &Review) -> Result<(TaskId, Vec<TaskId>), Refusal> {
        let task = self.find_task(name)?;
        let note = self.confide(&task, Field::Review, text::admit("the note", &review.note, MAX_TEXT_BYTES)?);
        let unmet = self.confide_each(&task, Field::Review, text::admit_each("an unmet item", &review.unmet)?);
        let review = Review { verdict: review.verdict, note, unmet };
        let is_kin = !task.authors.contains(&self.actor)
            && self.shares_a_family_with_authors(&task, &self.known_peer(&self.actor)?);
        if self.team.same_family == SameFamily::Never && is_kin && task.reviewer.as_ref() != Some(&self.actor) {
            return Err(Refusal::SameFamily(self.short(&task.id)));
        }
        let (verb, topic) = match review.verdict {
            Verdict::Approved => ("approved", Topic::Aside),
            Verdict::ChangesRequested => ("requested changes to", Topic::ChangesWanted(task.id.clone())),
        };
        let unmet: Vec<_> = review.unmet.iter().map(|item| quoted(item)).collect();
        let unmet = if unmet.is_empty() { String::new() } else { format!(" Unmet: {}.", some_of(&unmet)) };
        let news = self.news(verb, &task.id, &review.note) + &unmet;
        self.emit(TaskFact::Reviewed { task: task.id.clone(), review })?;

        let task = self.known_task(&task.id)?;
        let is_due = task.rejections >= ESCALATE_AFTER && task.owner.as_ref().is_some_and(|it| self.is_own(it));
        match (self.next_in_line(self.team, &task).filter(|_| is_due), &task.owner) {
            (Some(next), _) => self.pass_up(&task, &next, "had it sent back twice", false)?,
            (None, Some(owner)) => self.tell_other(owner, topic, news)?,
            (None, None) => {}
        }
        if task.rejections == ESCALATE_AFTER && self.known_task(&task.id)?.owner == task.owner {
            let news =
                format!("{} was sent back twice, and nobody is in line to take it over.", self.describe_task(&task.id));
            self.tell_other(&self.user(), Topic::Stranded(task.id.clone()), news)?;
        }
        let released =
            if task.state == TaskState::Approved { self.release_after(&task, "approved")? } else { Vec::new() };
        Ok((task.id, released))
    }

    /// Tells the proposers of the tasks that can start now that `task` is out of their way, and returns those.
    pub(super) fn release_after(&mut self, task: &Task, outcome: &str) -> Result<Vec<TaskId>, Refusal> {
        let parent = task.draft.parent.as_ref().and_then(|id| self.task(id));
        let released: Vec<_> = self.dependents(&task.id).into_iter().chain(parent).filter(Task::is_ready).collect();
        for next in &released {
            let news = format!(
                "{} can start, now that task {} is {outcome}.",
                self.describe_task(&next.id),
                self.short(&task.id)
            );
            self.tell_other(&next.proposer, Topic::Ready(next.id.clone()), news)?;
        }
        Ok(released.into_iter().map(|task| task.id).collect())
    }

    pub fn escalate(&mut self, name: &TaskRef, reason: &str) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        let reason = self.confide(&task, Field::Reason, text::admit("the reason", reason, MAX_TEXT_BYTES)?);
        let holder = task.owner.as_ref().ok_or_else(|| Refusal::Unclaimed(self.short(&task.id)))?;
        if *holder != self.actor && task.reviewer.as_ref() != Some(&self.actor) && !self.is_in_charge() {
            return Err(Refusal::Held { task: self.short(&task.id), holder: self.short(holder), started: true });
        }
        let next = self
            .next_in_line(self.team, &task)
            .ok_or_else(|| Refusal::NobodyInLine { task: self.short(&task.id), class: task.draft.class })?;
        let why = if reason.is_empty() { String::new() } else { format!(" ({})", quoted(&reason)) };
        self.pass_up(&task, &next, &format!("had it escalated by {}{why}", self.short(&self.actor)), true)?;
        Ok(task.id)
    }
}
