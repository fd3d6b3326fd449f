//! The ways in which a task may change.

use super::{CheckState, Draft, Handover, Plan, Review, Task, TaskFact, TaskState, Verdict};
use crate::model::event::Stamp;
use crate::model::id::{PeerId, TaskId};
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::team::Outcome;

pub(in crate::model) fn apply(state: &mut State, stamp: &Stamp, fact: &TaskFact) -> Result<(), Refusal> {
    if let TaskFact::Proposed { task, draft, key, backlog } = fact {
        create(state, stamp, task, draft, *backlog)?;
        if let Some(key) = key {
            state.put_key(key, task);
        }
        return Ok(());
    }
    let old = state.known_task(fact.task())?;
    let task = Task { updated: stamp.at, ..changed(&Checks { state, task: &old }, &stamp.by, fact)? };
    state.put_task(Some(&old), &task);
    state.update_deliverable(fact);
    let outcome = match fact {
        TaskFact::Checked { check, .. } if check.state == CheckState::Failed => Some(Outcome::Failed),
        TaskFact::Reviewed { review, .. } if review.verdict == Verdict::Approved => Some(Outcome::Approved),
        TaskFact::Reviewed { .. } | TaskFact::HandedOver { cause: Handover::Escalated, .. } => Some(Outcome::Failed),
        _ => None,
    };
    if let Some((owner, outcome)) = old.owner.as_ref().zip(outcome) {
        state.note_outcome(owner, task.draft.class, outcome, stamp.at);
    }
    if let TaskFact::ReviewerChosen { reviewer: Some(reviewer), bound: true, .. } = fact {
        state.update_peer(reviewer, |peer| peer.last_review = Some((stamp.at, stamp.seq)));
    }
    if old.state.is_open() && !task.state.is_open() {
        close(state, &task);
    }
    Ok(())
}

/// Lets go of the tasks that an approved or cancelled one was holding up.
fn close(state: &mut State, task: &Task) {
    if let Some(old) = task.draft.parent.as_ref().and_then(|id| state.task(id)) {
        let open_children = old.open_children.iter().filter(|id| **id != task.id).cloned().collect();
        state.put_task(Some(&old), &Task { open_children, ..old.clone() });
    }
    let successor = task.superseded_by.as_ref().and_then(|id| state.task(id));
    if task.state == TaskState::Cancelled && successor.is_none() {
        return;
    }
    for old in state.dependents(&task.id) {
        let mut dependent = old.clone();
        dependent.waiting_for.retain(|id| *id != task.id);
        if let Some(successor) = successor.as_ref().filter(|it| it.id != dependent.id) {
            add_once(&mut dependent.draft.after, &successor.id);
            if successor.state != TaskState::Approved {
                add_once(&mut dependent.waiting_for, &successor.id);
            }
        }
        state.put_task(Some(&old), &dependent);
    }
}

fn create(state: &mut State, stamp: &Stamp, id: &TaskId, draft: &Draft, backlog: bool) -> Result<(), Refusal> {
    // A number past every known one cannot be taken, which spares reading its shard.
    if id.local.0 <= state.counters().tasks && state.task(id).is_some() {
        return Err(Refusal::Duplicate(format!("task {id}")));
    }
    let dependencies = draft.after.iter().map(|id| state.known_task(id)).collect::<Result<Vec<_>, _>>()?;
    let waiting_for = dependencies.into_iter().filter(|it| it.state != TaskState::Approved).map(|it| it.id).collect();
    if let Some(parent) = draft.parent.as_ref().map(|id| state.known_task(id)).transpose()? {
        Checks { state, task: &parent }
            .in_state(parent.state.is_open() && parent.state != TaskState::InReview, "given more parts")?;
        if state.leads_to(&draft.after, &parent.id) {
            return Err(Refusal::Cycle(state.short(&parent.id)));
        }
        let open_children = parent.open_children.iter().chain([id]).cloned().collect();
        state.put_task(Some(&parent), &Task { open_children, ..parent.clone() });
    }
    let task = Task {
        id: id.clone(),
        draft: draft.clone(),
        state: if backlog { TaskState::Backlog } else { TaskState::Proposed },
        proposer: stamp.by.clone(),
        created: stamp.at,
        updated: stamp.at,
        owner: None,
        generation: 0,
        plan: Plan::default(),
        place: None,
        waiting_for,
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
        base: None,
        checkpoint: None,
        reviewer_bound: false,
        rejections: 0,
        check: None,
    };
    state.put_task(None, &task);
    state.update_counters(|counters| counters.tasks = counters.tasks.max(id.local.0));
    Ok(())
}

/// The task as `fact` leaves it.
fn changed(check: &Checks<'_>, actor: &PeerId, fact: &TaskFact) -> Result<Task, Refusal> {
    let mut task = check.task.clone();
    match fact {
        TaskFact::Proposed { .. } => {}
        TaskFact::Assigned { owner, routed, .. } => {
            check.workable("assigned")?.unblocked()?.fit_for(owner)?;
            check.state.known_peer(owner)?;
            hand_to(&mut task, Some(owner));
            task.routed = *routed;
        }
        TaskFact::HandedOver { owner, cause, .. } => {
            check.workable("handed over")?.fit_for(owner)?;
            check.state.known_peer(owner)?;
            if let Some(former) = task.owner.clone().filter(|_| *cause != Handover::Unavailable) {
                add_once(&mut task.declined_by, &former);
            }
            hand_to(&mut task, Some(owner));
            (task.plan, task.routed) = (check.task.plan.clone(), *cause == Handover::Unavailable);
        }
        TaskFact::ReviewerChosen { reviewer, bound, .. } => {
            check.in_state(task.state.is_open(), "given a reviewer")?;
            if let Some(reviewer) = reviewer {
                check.state.known_peer(reviewer)?;
                check.reviewable_by(reviewer)?;
            }
            (task.reviewer, task.reviewer_bound) = (reviewer.clone(), *bound);
        }
        TaskFact::Checkpointed { checkpoint, .. } => {
            check.workable("given a checkpoint")?.not_anothers(actor)?.owned()?;
            task.checkpoint = Some(checkpoint.clone());
        }
        TaskFact::Prioritised { priority, .. } => {
            check.in_state(task.state.is_open(), "given a priority")?;
            task.draft.priority = *priority;
        }
        TaskFact::Pulled { .. } => {
            check.in_state(task.state == TaskState::Backlog, "pulled from the backlog")?;
            task.state = TaskState::Proposed;
        }
        TaskFact::Shelved { .. } => {
            check.in_state(task.state == TaskState::Proposed, "put in the backlog")?;
            hand_to(&mut task, None);
            task.state = TaskState::Backlog;
        }
        TaskFact::Unassigned { .. } => {
            check.workable("unassigned")?;
            hand_to(&mut task, None);
        }
        TaskFact::Claimed { place, plan, .. } => {
            check.workable("claimed")?.unblocked()?.fit_for(actor)?.not_anothers(actor)?;
            hand_to(&mut task, Some(actor));
            task.state = TaskState::InProgress;
            task.base = if task.was_started { task.base } else { place.commit };
            (task.place, task.was_started) = (Some(place.clone()), true);
            if !plan.is_empty() {
                task.plan = plan.clone();
            }
        }
        TaskFact::Declined { .. } => {
            check.workable("declined")?.not_anothers(actor)?;
            hand_to(&mut task, None);
            add_once(&mut task.declined_by, actor);
        }
        TaskFact::Done { .. }
        | TaskFact::Checked { .. }
        | TaskFact::Reviewed { .. }
        | TaskFact::Landed { .. }
        | TaskFact::SentBack { .. } => judge(check, actor, fact, &mut task)?,
        TaskFact::Cancelled { reason, superseded_by, .. } => {
            check.in_state(task.state.is_open(), "cancelled")?;
            if let Some(successor) = superseded_by {
                check.replaceable_by(successor)?;
            }
            task.superseded_by.clone_from(superseded_by);
            task.state = TaskState::Cancelled;
            task.cancel_reason = Some(reason.clone());
        }
    }
    Ok(task)
}

/// The steps from `task done` to landing.
fn judge(check: &Checks<'_>, actor: &PeerId, fact: &TaskFact, task: &mut Task) -> Result<(), Refusal> {
    match fact {
        TaskFact::Done { summary, paths, check: result, .. } => {
            check.workable("finished")?.unblocked()?.not_anothers(actor)?.owned()?.without_open_parts()?;
            let is_clear = result.as_ref().is_none_or(|it| it.state.allows_review());
            task.state = if is_clear { TaskState::InReview } else { TaskState::InProgress };
            task.check.clone_from(result);
            task.summary = Some(summary.clone());
            for path in paths {
                add_once(&mut task.plan.paths, path);
            }
            add_once(&mut task.authors, actor);
        }
        TaskFact::Reviewed { review, .. } => {
            check
                .in_state(task.state == TaskState::InReview, "reviewed")?
                .reviewable_by(actor)?
                .open_to_review_by(actor)?;
            (task.state, task.rejections) = match review.verdict {
                Verdict::Approved => (TaskState::Approved, 0),
                Verdict::ChangesRequested => (TaskState::ChangesRequested, task.rejections + 1),
            };
            task.reviewer = Some(actor.clone());
            task.review = Some(review.clone());
        }
        TaskFact::Checked { check: result, .. } => {
            check.in_state(task.awaits_check(), "given a check's result")?;
            if result.state.allows_review() {
                task.state = TaskState::InReview;
            }
            task.check = Some(result.clone());
        }
        TaskFact::Landed { .. } => drop(check.in_state(task.state == TaskState::Approved, "landed")?),
        TaskFact::SentBack { reason, check: result, .. } => {
            check.in_state(task.state == TaskState::Approved, "sent back")?;
            let note = format!("It could not be landed: {reason}.");
            task.review = Some(Review { verdict: Verdict::ChangesRequested, note, unmet: Vec::new() });
            (task.state, task.check) = (TaskState::ChangesRequested, result.clone());
        }
        _ => {}
    }
    Ok(())
}

/// A new owner starts from the task as it was proposed.
fn hand_to(task: &mut Task, owner: Option<&PeerId>) {
    if task.owner.as_ref() != owner {
        task.generation += u32::from(owner.is_some());
        task.owner = owner.cloned();
        task.state = TaskState::Proposed;
        (task.plan, task.place, task.routed, task.rejections) = (Plan::default(), None, false, 0);
        task.check.take_if(|it| it.state == CheckState::Pending);
    }
}

pub(in crate::model) fn add_once<T: PartialEq + Clone>(items: &mut Vec<T>, item: &T) {
    if !items.contains(item) {
        items.push(item.clone());
    }
}

struct Checks<'a> {
    state: &'a State,
    task: &'a Task,
}

impl Checks<'_> {
    fn in_state(&self, allowed: bool, action: &'static str) -> Result<&Self, Refusal> {
        if allowed {
            return Ok(self);
        }
        Err(Refusal::WrongState { task: self.state.short(&self.task.id), state: self.task.state, action })
    }

    fn workable(&self, action: &'static str) -> Result<&Self, Refusal> {
        self.in_state(self.task.state == TaskState::Proposed || self.task.state.is_active(), action)
    }

    fn unblocked(&self) -> Result<&Self, Refusal> {
        if self.task.waiting_for.is_empty() {
            return Ok(self);
        }
        Err(Refusal::Waiting { task: self.state.short(&self.task.id), on: self.state.shorts(&self.task.waiting_for) })
    }

    fn not_anothers(&self, actor: &PeerId) -> Result<&Self, Refusal> {
        match &self.task.owner {
            Some(holder) if holder != actor => Err(Refusal::Held {
                task: self.state.short(&self.task.id),
                holder: self.state.short(holder),
                started: self.task.state != TaskState::Proposed,
            }),
            _ => Ok(self),
        }
    }

    fn without_open_parts(&self) -> Result<&Self, Refusal> {
        if self.task.open_children.is_empty() {
            return Ok(self);
        }
        Err(Refusal::OpenParts {
            task: self.state.short(&self.task.id),
            parts: self.state.shorts(&self.task.open_children),
        })
    }

    fn fit_for(&self, owner: &PeerId) -> Result<&Self, Refusal> {
        if self.task.may_go_to(owner) { Ok(self) } else { Err(Refusal::PrivateTask(self.state.short(&self.task.id))) }
    }

    fn reviewable_by(&self, reviewer: &PeerId) -> Result<&Self, Refusal> {
        if self.task.draft.private && !reviewer.local.is_user() {
            return Err(Refusal::PrivateTask(self.state.short(&self.task.id)));
        }
        let is_theirs = self.task.authors.contains(reviewer) || self.task.is_owned_by(reviewer);
        if is_theirs { Err(Refusal::OwnWork(self.state.short(&self.task.id))) } else { Ok(self) }
    }

    /// The person can always step in.
    fn open_to_review_by(&self, actor: &PeerId) -> Result<&Self, Refusal> {
        match &self.task.reviewer {
            Some(reviewer) if self.task.reviewer_bound && reviewer != actor && !actor.local.is_user() => {
                Err(Refusal::NotReviewer {
                    task: self.state.short(&self.task.id),
                    reviewer: self.state.short(reviewer),
                })
            }
            _ => Ok(self),
        }
    }

    fn replaceable_by(&self, id: &TaskId) -> Result<&Self, Refusal> {
        let successor = self.state.known_task(id)?;
        Checks { task: &successor, ..*self }.in_state(successor.state != TaskState::Cancelled, "a successor")?;
        let dependents = self.state.dependents(&self.task.id);
        let would_loop = |it: &Task| it.id != *id && self.state.leads_to(std::slice::from_ref(id), &it.id);
        if *id == self.task.id || dependents.iter().any(would_loop) {
            Err(Refusal::Cycle(self.state.short(id)))
        } else {
            Ok(self)
        }
    }

    fn owned(&self) -> Result<&Self, Refusal> {
        self.task.owner.as_ref().map(|_| self).ok_or_else(|| Refusal::Unclaimed(self.state.short(&self.task.id)))
    }
}
