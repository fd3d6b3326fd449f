//! The ways in which a task may change.

use serde::{Deserialize, Serialize};

use super::{Draft, Place, Plan, Review, Task, TaskState, Verdict};
use crate::model::event::Stamp;
use crate::model::id::{PeerId, TaskId};
use crate::model::pattern::Pattern;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::quoted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TaskFact {
    Proposed {
        task: TaskId,
        draft: Draft,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    },
    Assigned {
        task: TaskId,
        owner: PeerId,
    },
    Unassigned {
        task: TaskId,
    },
    /// An empty plan keeps the old one.
    Claimed {
        task: TaskId,
        place: Place,
        #[serde(default, skip_serializing_if = "Plan::is_empty")]
        plan: Plan,
    },
    Declined {
        task: TaskId,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
    },
    Done {
        task: TaskId,
        summary: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        paths: Vec<Pattern>,
    },
    Reviewed {
        task: TaskId,
        review: Review,
    },
    Cancelled {
        task: TaskId,
        reason: String,
    },
}

impl TaskFact {
    pub fn task(&self) -> &TaskId {
        match self {
            Self::Proposed { task, .. }
            | Self::Assigned { task, .. }
            | Self::Unassigned { task }
            | Self::Claimed { task, .. }
            | Self::Declined { task, .. }
            | Self::Done { task, .. }
            | Self::Reviewed { task, .. }
            | Self::Cancelled { task, .. } => task,
        }
    }

    pub fn summary(&self, state: &State) -> String {
        let verb = match self {
            Self::Proposed { .. } => "proposed".into(),
            Self::Assigned { owner, .. } => format!("assigned {} to", state.short(owner)),
            Self::Unassigned { .. } => "unassigned".into(),
            Self::Claimed { .. } => "claimed".into(),
            Self::Declined { .. } => "declined".into(),
            Self::Done { .. } => "finished".into(),
            Self::Reviewed { review: Review { verdict: Verdict::Approved, .. }, .. } => "approved".into(),
            Self::Reviewed { .. } => "requested changes to".into(),
            Self::Cancelled { .. } => String::from("cancelled"),
        };
        format!("{verb} {}", state.describe_task(self.task()))
    }
}

impl State {
    /// `task 3 "Fix login"`
    pub fn describe_task(&self, id: &TaskId) -> String {
        let title = self.task(id).map(|task| format!(" {}", quoted(&task.draft.title)));
        format!("task {}{}", self.short(id), title.unwrap_or_default())
    }
}

pub(in crate::model) fn apply(state: &mut State, stamp: &Stamp, fact: &TaskFact) -> Result<(), Refusal> {
    if let TaskFact::Proposed { task, draft, key } = fact {
        return create(state, stamp, task, draft, key.as_deref());
    }
    let old = state.known_task(fact.task())?;
    let task = Task { updated: stamp.at, ..changed(&Checks { state, task: &old }, &stamp.by, fact)? };
    state.put_task(Some(&old), &task);
    if task.state == TaskState::Approved {
        for old in state.dependents(&task.id) {
            let waiting_for = old.waiting_for.iter().filter(|id| **id != task.id).cloned().collect();
            state.put_task(Some(&old), &Task { waiting_for, ..old.clone() });
        }
    }
    Ok(())
}

fn create(state: &mut State, stamp: &Stamp, id: &TaskId, draft: &Draft, key: Option<&str>) -> Result<(), Refusal> {
    // A number past every known one cannot be taken, which spares reading its shard.
    if id.local.0 <= state.counters().tasks && state.task(id).is_some() {
        return Err(Refusal::Duplicate(format!("task {id}")));
    }
    let dependencies = draft.after.iter().map(|id| state.known_task(id)).collect::<Result<Vec<_>, _>>()?;
    let waiting_for = dependencies.into_iter().filter(|it| it.state != TaskState::Approved).map(|it| it.id).collect();
    let task = Task {
        id: id.clone(),
        draft: draft.clone(),
        state: TaskState::Proposed,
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
    };
    state.put_task(None, &task);
    if let Some(key) = key {
        state.put_key(key, id);
    }
    state.update_counters(|counters| counters.tasks = counters.tasks.max(id.local.0));
    Ok(())
}

/// The task as `fact` leaves it.
fn changed(check: &Checks<'_>, actor: &PeerId, fact: &TaskFact) -> Result<Task, Refusal> {
    let mut task = check.task.clone();
    match fact {
        TaskFact::Proposed { .. } => {}
        TaskFact::Assigned { owner, .. } => {
            check.workable("assigned")?.unblocked()?;
            check.state.known_peer(owner)?;
            hand_to(&mut task, Some(owner));
        }
        TaskFact::Unassigned { .. } => {
            check.workable("unassigned")?;
            hand_to(&mut task, None);
        }
        TaskFact::Claimed { place, plan, .. } => {
            check.workable("claimed")?.unblocked()?.not_anothers(actor)?;
            hand_to(&mut task, Some(actor));
            task.state = TaskState::InProgress;
            task.place = Some(place.clone());
            if !plan.is_empty() {
                task.plan = plan.clone();
            }
        }
        TaskFact::Declined { .. } => {
            check.workable("declined")?.not_anothers(actor)?;
            hand_to(&mut task, None);
            add_once(&mut task.declined_by, actor);
        }
        TaskFact::Done { summary, paths, .. } => {
            check.workable("finished")?.unblocked()?.not_anothers(actor)?.owned()?;
            task.state = TaskState::InReview;
            task.summary = Some(summary.clone());
            for path in paths {
                add_once(&mut task.plan.paths, path);
            }
            add_once(&mut task.authors, actor);
        }
        TaskFact::Reviewed { review, .. } => {
            check.in_state(task.state == TaskState::InReview, "reviewed")?;
            if task.authors.contains(actor) {
                return Err(Refusal::OwnWork(check.state.short(&task.id)));
            }
            task.state = match review.verdict {
                Verdict::Approved => TaskState::Approved,
                Verdict::ChangesRequested => TaskState::ChangesRequested,
            };
            task.reviewer = Some(actor.clone());
            task.review = Some(review.clone());
        }
        TaskFact::Cancelled { reason, .. } => {
            check.in_state(task.state.is_open(), "cancelled")?;
            task.state = TaskState::Cancelled;
            task.cancel_reason = Some(reason.clone());
        }
    }
    Ok(task)
}

/// A new owner starts from the task as it was proposed.
fn hand_to(task: &mut Task, owner: Option<&PeerId>) {
    if task.owner.as_ref() != owner {
        task.generation += u32::from(owner.is_some());
        task.owner = owner.cloned();
        task.state = TaskState::Proposed;
        task.plan = Plan::default();
        task.place = None;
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

    fn owned(&self) -> Result<&Self, Refusal> {
        self.task.owner.as_ref().map(|_| self).ok_or_else(|| Refusal::Unclaimed(self.state.short(&self.task.id)))
    }
}
