//! The conditions on a change to a task. They run when it is decided, and again whenever it is replayed.

use super::{Task, TaskFact, TaskState};
use crate::model::clones::same_clone;
use crate::model::event::Stamp;
use crate::model::id::{PeerId, TaskId};
use crate::model::refusal::Refusal;
use crate::model::state::State;

pub(super) struct Checks<'a> {
    pub state: &'a State,
    pub task: &'a Task,
}

impl Checks<'_> {
    pub fn in_state(&self, allowed: bool, action: &'static str) -> Result<&Self, Refusal> {
        if allowed {
            return Ok(self);
        }
        Err(Refusal::WrongState { task: self.state.short(&self.task.id), state: self.task.state, action })
    }

    /// Once a task is started, only its owner's clone can steer it. From any other, the one way in is a takeover.
    pub fn within_reach_of(&self, stamp: &Stamp, fact: &TaskFact) -> Result<&Self, Refusal> {
        use TaskFact::{Assigned, Cancelled, Checked, Estimated, HandedOver, Held, Resumed, Unassigned, Unblocked};
        let is_steering = match fact {
            Assigned { .. }
            | Unassigned { .. }
            | HandedOver { .. }
            | Cancelled { .. }
            | Checked { .. }
            | Held { .. }
            | Resumed { .. }
            | Unblocked { .. }
            | Estimated { .. }
            | TaskFact::Urged { .. } => true,
            TaskFact::ReviewerChosen { .. } => self.task.reviewer.as_ref().is_none_or(|it| it.clone != stamp.by.clone),
            _ => false,
        };
        let owner = self.task.owner.as_ref().filter(|_| is_steering && self.task.is_started());
        owner.map_or(Ok(()), |owner| same_clone(stamp, "the task's owner", owner)).map(|()| self)
    }

    pub fn open_to_a_part(&self, after: &[TaskId]) -> Result<&Self, Refusal> {
        self.in_state(self.task.takes_parts(), "given more parts")?;
        if self.state.leads_to(after, &self.task.id) {
            return Err(Refusal::Cycle(self.state.short(&self.task.id)));
        }
        Ok(self)
    }

    pub fn workable(&self, action: &'static str) -> Result<&Self, Refusal> {
        self.in_state(self.task.state == TaskState::Proposed || self.task.state.is_active(), action)
    }

    pub fn unblocked(&self) -> Result<&Self, Refusal> {
        if self.task.waiting_for.is_empty() {
            return Ok(self);
        }
        Err(Refusal::Waiting { task: self.state.short(&self.task.id), on: self.state.shorts(&self.task.waiting_for) })
    }

    pub fn not_anothers(&self, actor: &PeerId) -> Result<&Self, Refusal> {
        match &self.task.owner {
            Some(holder) if self.task.fenced.contains(actor) => Err(Refusal::Fenced {
                task: self.state.short(&self.task.id),
                holder: self.state.short(holder),
                generation: self.task.generation,
            }),
            Some(holder) if holder != actor => Err(Refusal::Held {
                task: self.state.short(&self.task.id),
                holder: self.state.short(holder),
                started: self.task.state != TaskState::Proposed,
            }),
            _ => Ok(self),
        }
    }

    pub fn without_open_parts(&self) -> Result<&Self, Refusal> {
        if self.task.open_children.is_empty() {
            return Ok(self);
        }
        Err(Refusal::OpenParts {
            task: self.state.short(&self.task.id),
            parts: self.state.shorts(&self.task.open_children),
        })
    }

    pub fn with_blockers<'a>(&self, numbers: impl IntoIterator<Item = &'a u32>) -> Result<&Self, Refusal> {
        let open = self.task.progress.blocker_numbers();
        if numbers.into_iter().all(|number| open.contains(number)) {
            return Ok(self);
        }
        Err(Refusal::WhichBlocker { task: self.state.short(&self.task.id), open })
    }

    pub fn without_blockers(&self) -> Result<&Self, Refusal> {
        let open = self.task.progress.blocker_numbers();
        if open.is_empty() { Ok(self) } else { Err(Refusal::Blocked { task: self.state.short(&self.task.id), open }) }
    }

    pub fn in_generation(&self, seen: u32) -> Result<&Self, Refusal> {
        let now = self.task.generation;
        if seen == now {
            Ok(self)
        } else {
            Err(Refusal::StaleGeneration { task: self.state.short(&self.task.id), seen, now })
        }
    }

    pub fn fit_for(&self, owner: &PeerId) -> Result<&Self, Refusal> {
        if self.task.may_go_to(owner) { Ok(self) } else { Err(Refusal::PrivateTask(self.state.short(&self.task.id))) }
    }

    pub fn reviewable_by(&self, reviewer: &PeerId) -> Result<&Self, Refusal> {
        if self.task.draft.private && !(reviewer.local.is_user() && reviewer.clone == self.task.id.clone) {
            return Err(Refusal::PrivateTask(self.state.short(&self.task.id)));
        }
        let is_theirs = self.task.authors.contains(reviewer) || self.task.is_owned_by(reviewer);
        if is_theirs { Err(Refusal::OwnWork(self.state.short(&self.task.id))) } else { Ok(self) }
    }

    /// The person can always step in, in the clone of the owner or of the reviewer.
    pub fn open_to_review_by(&self, actor: &PeerId) -> Result<&Self, Refusal> {
        let mut concerned = self.task.owner.iter().chain(&self.task.reviewer);
        let is_the_person = actor.local.is_user() && concerned.any(|peer| peer.clone == actor.clone);
        match &self.task.reviewer {
            Some(reviewer) if self.task.reviewer_bound && reviewer != actor && !is_the_person => {
                Err(Refusal::NotReviewer {
                    task: self.state.short(&self.task.id),
                    reviewer: self.state.short(reviewer),
                })
            }
            _ => Ok(self),
        }
    }

    pub fn replaceable_by(&self, id: &TaskId) -> Result<&Self, Refusal> {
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

    pub fn owned(&self) -> Result<&Self, Refusal> {
        self.task.owner.as_ref().map(|_| self).ok_or_else(|| Refusal::Unclaimed(self.state.short(&self.task.id)))
    }
}
