//! Where tasks are kept, with the indexes that let the board and the hooks skip finished work.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::checking::pending_slot;
use super::clocks::touched_slot;
use super::{Class, Place, Task, TaskState};
use crate::model::id::{PeerId, TaskId, TaskRef};
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, hashed, key_of, numbered};

/// An open task that has an owner, cut down to what hooks need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub task: TaskId,
    pub owner: PeerId,
    pub state: TaskState,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Pattern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// While it is in review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<PeerId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helpers: Vec<PeerId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_question: bool,
}

impl Claim {
    pub(super) fn of(task: &Task) -> Option<Self> {
        let owner = task.owner.clone().filter(|_| task.state.is_open())?;
        let symbols = task.plan.symbols.clone();
        let reviewer = task.reviewer.clone().filter(|_| task.state == TaskState::InReview);
        Some(Self {
            task: task.id.clone(),
            owner,
            state: task.state,
            paths: task.paths(),
            symbols,
            place: task.place.clone(),
            reviewer,
            private: task.draft.private,
            helpers: task.helpers.clone(),
            has_question: task.progress.questions().next().is_some(),
        })
    }

    /// As its owner or a helper.
    pub fn involves(&self, peer: &PeerId) -> bool {
        self.owner == *peer || self.helpers.contains(peer)
    }

    pub fn covers(&self, path: &RepoPath) -> bool {
        self.paths.iter().any(|pattern| pattern.covers(path))
    }

    fn slot(&self) -> Slot<Self> {
        Slot::new(format!("now/claims/{}", self.owner), key_of(Some(&self.task)))
    }
}

fn task_slot(id: &TaskId) -> Slot<Task> {
    numbered("tasks", 32, id.local.0, &id.clone)
}

fn open_slot(id: &TaskId) -> Slot<TaskId> {
    numbered("open", 256, id.local.0, &id.clone)
}

/// Enough of a ready task for routing to pass over it without reading it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Ready {
    task: TaskId,
    /// `None` for a private task, whose class makes no difference.
    class: Option<Class>,
    owned: bool,
}

impl Ready {
    /// With the directory that sorts it among the others.
    fn of(task: &Task) -> Option<(String, Self)> {
        let dir = format!("ready/{}-{}", if task.draft.urgent { "first" } else { "then" }, task.draft.priority);
        let class = (!task.draft.private).then_some(task.draft.class);
        task.is_ready().then(|| (dir, Self { task: task.id.clone(), class, owned: task.owner.is_some() }))
    }
}

fn dependent_slot(dependency: &TaskId, dependent: &str) -> Slot<TaskId> {
    hashed("dependents", &dependency.to_string(), dependent)
}

fn child_slot(parent: &TaskId, child: &str) -> Slot<TaskId> {
    hashed("children", &parent.to_string(), child)
}

fn key_slot(key: &str) -> Slot<TaskId> {
    hashed("task-keys", key, "")
}

impl State {
    pub fn task(&self, id: &TaskId) -> Option<Task> {
        self.rows.get(&task_slot(id))
    }

    pub fn find_task(&self, name: &TaskRef) -> Result<Task, Refusal> {
        self.resolve(name, |id| self.task(id))?.ok_or_else(|| Refusal::UnknownTask(name.clone()))
    }

    pub fn known_task(&self, id: &TaskId) -> Result<Task, Refusal> {
        self.task(id).ok_or_else(|| Refusal::UnknownTask(self.short(id)))
    }

    pub fn task_with_key(&self, key: &str) -> Option<Task> {
        self.task(&self.rows.get(&key_slot(key))?)
    }

    /// Oldest first.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = Task> {
        self.rows.scan_all(&Slot::new("tasks", ""))
    }

    /// Oldest first.
    pub fn open_tasks(&self) -> impl Iterator<Item = Task> {
        self.rows.scan_all(&Slot::new("open", "")).filter_map(|id| self.task(&id))
    }

    /// Urgent ones first, then by priority, then oldest first.
    pub fn ready_tasks(&self) -> impl Iterator<Item = Task> {
        self.rows.scan_all(&Slot::<Ready>::new("ready", "")).filter_map(|ready| self.task(&ready.task))
    }

    /// In the same order. `None` among the classes stands for private tasks.
    pub(in crate::model) fn unowned_ready_tasks(
        &self,
        classes: &BTreeSet<Option<Class>>,
        from_any_clone: bool,
    ) -> impl Iterator<Item = Task> {
        let ready = self.rows.scan_all(&Slot::<Ready>::new("ready", ""));
        let ready = ready.filter(move |it| from_any_clone || self.is_own(&it.task));
        ready.filter(|it| !it.owned && classes.contains(&it.class)).filter_map(|it| self.task(&it.task))
    }

    /// Its parts, oldest first.
    pub fn children(&self, id: &TaskId) -> Vec<TaskId> {
        let mut ids = self.rows.scan(&child_slot(id, ""));
        ids.sort();
        ids
    }

    /// The tasks that name this one in `after`, oldest first.
    pub fn dependents(&self, id: &TaskId) -> Vec<Task> {
        let mut ids = self.rows.scan(&dependent_slot(id, ""));
        ids.sort();
        ids.iter().filter_map(|id| self.task(id)).collect()
    }

    pub fn claims(&self) -> impl Iterator<Item = Claim> {
        self.rows.scan_all(&Slot::new("now/claims", ""))
    }

    pub fn claims_of(&self, peer: &PeerId) -> Vec<Claim> {
        self.rows.scan(&Slot::new(format!("now/claims/{peer}"), ""))
    }

    /// What a peer's edits are for: its own tasks in progress, else those that it helps with.
    pub fn active_claims(&self, peer: &PeerId) -> Vec<Claim> {
        let is_active = |claim: &Claim| claim.state.is_active() && claim.involves(peer);
        let own: Vec<_> = self.claims_of(peer).into_iter().filter(is_active).collect();
        if own.is_empty() { self.claims().filter(is_active).collect() } else { own }
    }

    pub(super) fn put_key(&mut self, key: &str, id: &TaskId) {
        self.rows.put(key_slot(key), id);
    }

    /// Stores a task, and brings every index up to date with it.
    pub(in crate::model) fn put_task(&mut self, old: Option<&Task>, task: &Task) {
        let id = &task.id;
        if old.is_none_or(|old| old.draft.after != task.draft.after) {
            for dependency in &task.draft.after {
                self.rows.put(dependent_slot(dependency, &id.to_string()), id);
            }
        }
        if let Some(parent) = task.draft.parent.as_ref().filter(|_| old.is_none()) {
            self.rows.put(child_slot(parent, &id.to_string()), id);
        }
        if old.is_some_and(|old| old.state.is_open()) != task.state.is_open() {
            self.rows.set(open_slot(id), task.state.is_open().then_some(id));
        }
        if old.is_some_and(Task::awaits_check) != task.awaits_check() {
            self.rows.set(pending_slot(Some(id)), task.awaits_check().then_some(id));
        }
        if task.draft.order.is_some() {
            self.index_order(task);
        }
        let (old_ready, ready) = (old.and_then(Ready::of), Ready::of(task));
        if old_ready != ready {
            let slot = |dir: &str| numbered(dir, 128, id.local.0, &id.clone);
            if let Some((dir, _)) = old_ready {
                self.rows.remove(slot(&dir));
            }
            if let Some((dir, row)) = ready {
                self.rows.put(slot(&dir), &row);
            }
        }
        let (old_claim, claim) = (old.and_then(Claim::of), Claim::of(task));
        if old_claim != claim {
            if let Some(old) = old_claim {
                self.rows.remove(old.slot());
                if claim.is_none() {
                    self.rows.remove(touched_slot(id));
                    self.forget_chases(id);
                }
            }
            if let Some(claim) = claim {
                self.rows.put(claim.slot(), &claim);
            }
        }
        self.rows.put(task_slot(id), task);
    }
}
