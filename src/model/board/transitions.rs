//! The ways in which a task may change.

use super::checkpoint::MAX_BLOCKERS;
use super::guards::Checks;
use super::{
    CheckState, Checkpoint, Draft, Estimate, Handover, Held, Note, Plan, Review, Task, TaskFact, TaskState, Verdict,
};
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
        if let Some(issue) = &draft.issue {
            state.put_key(&issue.key(), task);
        }
        return Ok(());
    }
    let old = state.known_task(fact.task())?;
    let mut task = changed(Checks { state, task: &old }.within_reach_of(stamp, fact)?, stamp, fact)?;
    (task.updated, task.revision) = (stamp.at, old.revision + 1);
    wind_clocks(&old, &mut task, stamp, fact);
    if task.is_started() && (!old.is_started() || old.generation != task.generation) {
        task.claim_seq = Some(stamp.seq);
    }
    state.put_task(Some(&old), &task);
    state.update_deliverable(fact);
    match (fact, &task.progress.latest, old.clocks.started) {
        (TaskFact::Checkpointed { key, .. }, Some(latest), _) => {
            state.file_checkpoint(&task.id, latest, key.as_deref())
        }
        (TaskFact::Commented { key, .. }, Some(latest), _) => state.file_comment(&task.id, latest, key),
        (TaskFact::Done { .. }, _, Some(started)) if old.summary.is_none() => {
            state.note_duration(task.draft.class, stamp.at.duration_since(started));
        }
        _ => {}
    }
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

fn wind_clocks(old: &Task, task: &mut Task, stamp: &Stamp, fact: &TaskFact) {
    let is_new_round = task.state.is_active() && (!old.state.is_active() || old.generation != task.generation);
    if is_new_round {
        task.clocks.started = Some(task.updated);
    }
    let is_progress = matches!(
        fact,
        TaskFact::Checkpointed { .. }
            | TaskFact::Unblocked { .. }
            | TaskFact::Resumed { .. }
            | TaskFact::Done { .. }
            | TaskFact::Checked { .. }
            | TaskFact::ReviewerChosen { .. }
    );
    if is_progress || (old.state, old.generation) != (task.state, task.generation) {
        (task.clocks.moved, task.clocks.moved_in) = (Some(task.updated), Some(stamp.by.clone.clone()));
    }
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
        dependent.clocks.moved_in.clone_from(&task.clocks.moved_in);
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
    // Another clone may have finished the parent meanwhile, which is no reason to lose the part.
    let parent = draft.parent.as_ref().map(|id| state.known_task(id)).transpose()?;
    if let Some(parent) = parent.filter(Task::takes_parts) {
        let open_children = parent.open_children.iter().chain([id]).cloned().collect();
        state.put_task(Some(&parent), &Task { open_children, ..parent.clone() });
    }
    let first_state = if backlog { TaskState::Backlog } else { TaskState::Proposed };
    let task = Task { state: first_state, waiting_for, ..Task::new(id.clone(), draft.clone(), stamp) };
    state.put_task(None, &task);
    state.update_counters(|counters| counters.tasks = counters.tasks.max(id.local.0));
    Ok(())
}

/// The task as `fact` leaves it.
fn changed(check: &Checks<'_>, stamp: &Stamp, fact: &TaskFact) -> Result<Task, Refusal> {
    let (mut task, actor) = (check.task.clone(), &stamp.by);
    match fact {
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
            task.plan = check.task.plan.clone();
            task.routed = matches!(cause, Handover::Unavailable | Handover::Requested);
        }
        TaskFact::ReviewerChosen { reviewer, bound, .. } => {
            check.in_state(task.state.is_open(), "given a reviewer")?;
            if let Some(reviewer) = reviewer {
                check.state.known_peer(reviewer)?;
                check.reviewable_by(reviewer)?;
            }
            (task.reviewer, task.reviewer_bound) = (reviewer.clone(), *bound);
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
            (task.place, task.was_started, task.progress.paused) = (Some(place.clone()), true, false);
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
        _ => follow(check, stamp, fact, &mut task)?,
    }
    Ok(task)
}

/// What happens to a task while it is worked on.
fn follow(check: &Checks<'_>, stamp: &Stamp, fact: &TaskFact, task: &mut Task) -> Result<(), Refusal> {
    let Stamp { by, at, .. } = stamp;
    match fact {
        TaskFact::Reserved { plan, .. } => {
            check.in_state(task.state == TaskState::Proposed, "claimed")?.unblocked()?.fit_for(by)?.not_anothers(by)?;
            hand_to(task, Some(by));
            if !plan.is_empty() {
                task.plan = plan.clone();
            }
        }
        TaskFact::TakenOver { generation, place, .. } => {
            check.workable("taken over")?.owned()?.fit_for(by)?.in_generation(*generation)?;
            hand_to(task, None);
            hand_to(task, Some(by));
            (task.state, task.plan, task.place) = (TaskState::InProgress, check.task.plan.clone(), Some(place.clone()));
            task.base = if task.was_started { task.base } else { place.commit };
            task.was_started = true;
        }
        TaskFact::Joined { .. } => {
            check.in_state(task.state.is_active(), "joined")?.fit_for(by)?;
            add_once(&mut task.helpers, by);
        }
        TaskFact::Left { .. } => task.helpers.retain(|helper| helper != by),
        TaskFact::Checkpointed { note, question, .. } => {
            check.workable("given a checkpoint")?.not_anothers(by)?.owned()?;
            check.with_blockers(note.resolves.iter().chain(&note.fixes))?;
            if !note.scope.is_empty() {
                (task.draft.paths, task.plan.paths) = (Vec::new(), note.scope.clone());
            }
            task.progress.add(next_checkpoint(check.task, stamp, note.clone()), question.clone());
            if task.progress.blockers.len() > MAX_BLOCKERS {
                return Err(Refusal::TooLong { what: "the list of open blockers", limit: MAX_BLOCKERS, unit: "items" });
            }
        }
        TaskFact::Commented { text, .. } => {
            let note = Note { text: text.clone(), ..Note::default() };
            task.progress.latest = Some(next_checkpoint(check.task, stamp, note));
        }
        TaskFact::Closed { summary, .. } => {
            check.in_state(task.state == TaskState::Backlog, "imported as closed")?;
            (task.state, task.summary) = (TaskState::Approved, Some(summary.clone()));
        }
        TaskFact::Unblocked { blocker, .. } => {
            check.with_blockers([blocker])?;
            task.progress.blockers.retain(|it| it.number != *blocker);
        }
        TaskFact::Held { reason, .. } => {
            check.in_state(task.state.is_open(), "put on hold")?;
            task.clocks.held.get_or_insert_with(|| Held { since: *at, by: by.clone(), reason: reason.clone() });
        }
        TaskFact::Resumed { .. } => {
            if let Some((held, started)) = task.clocks.held.take().zip(task.clocks.started) {
                task.clocks.started = started.checked_add(at.duration_since(held.since.max(started))).ok();
            }
        }
        TaskFact::Estimated { minutes, reason, .. } => {
            check.in_state(task.state.is_open(), "given an estimate")?;
            task.clocks.estimates.push(Estimate { minutes: *minutes, by: by.clone(), at: *at, reason: reason.clone() });
        }
        TaskFact::Urged { .. } => task.urged += 1,
        _ => {}
    }
    Ok(())
}

fn next_checkpoint(task: &Task, Stamp { by, at, .. }: &Stamp, note: Note) -> Checkpoint {
    let number = task.progress.latest.as_ref().map_or(1, |latest| latest.number + 1);
    Checkpoint { number, by: by.clone(), at: *at, revision: task.revision + 1, generation: task.generation, note }
}

/// The steps from `task done` to landing.
fn judge(check: &Checks<'_>, actor: &PeerId, fact: &TaskFact, task: &mut Task) -> Result<(), Refusal> {
    match fact {
        TaskFact::Done { summary, paths, check: result, evidence, .. } => {
            check.workable("finished")?.unblocked()?.not_anothers(actor)?.owned()?.without_open_parts()?;
            check.without_blockers()?;
            (task.evidence, task.clocks.held, task.progress.paused) = (evidence.clone(), None, false);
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
        if let Some(former) = task.owner.clone().filter(|_| task.state.is_active()) {
            add_once(&mut task.fenced, &former);
        }
        task.fenced.retain(|former| Some(former) != owner);
        (task.helpers, task.progress.paused) = (Vec::new(), false);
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
