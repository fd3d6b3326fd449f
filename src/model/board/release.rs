//! A named set of tasks that ship together.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{TaskState, add_once};
use crate::model::decision::Decision;
use crate::model::event::Stamp;
use crate::model::id::{TaskId, TaskRef};
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::State;
use crate::model::text::{self, MAX_TEXT_BYTES, count, quoted, words};

const MAX_NAME_BYTES: usize = 80;

words! {
    ReleaseState {
        Planned = "planned",
        /// Being worked on. Its tasks have left the backlog.
        Active = "active",
        /// No more tasks can be added.
        Frozen = "frozen",
        Shipped = "shipped",
        Dropped = "dropped",
    }
}

impl ReleaseState {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Shipped | Self::Dropped)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub goal: String,
    pub state: ReleaseState,
    pub tasks: Vec<TaskId>,
    pub created: Timestamp,
    pub updated: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ReleaseFact {
    Created { name: String, goal: String },
    Gathered { name: String, tasks: Vec<TaskId> },
    LeftOut { name: String, tasks: Vec<TaskId> },
    Became { name: String, state: ReleaseState },
}

impl ReleaseFact {
    pub fn summary(&self) -> String {
        match self {
            Self::Created { name, .. } => format!("opened release {}", quoted(name)),
            Self::Gathered { name, tasks } => {
                format!("added {} to release {}", count(tasks.len(), "task"), quoted(name))
            }
            Self::LeftOut { name, tasks } => {
                format!("dropped {} from release {}", count(tasks.len(), "task"), quoted(name))
            }
            Self::Became { name, state } => format!("marked release {} {state}", quoted(name)),
        }
    }
}

/// Names differ by more than letter case.
fn slot(name: &str) -> Slot<Release> {
    Slot::new("releases", quoted(&name.to_lowercase()))
}

impl State {
    pub fn find_release(&self, name: &str) -> Result<Release, Refusal> {
        self.rows.get(&slot(name)).ok_or_else(|| Refusal::UnknownRelease(quoted(name)))
    }

    /// Oldest first.
    pub fn releases(&self) -> Vec<Release> {
        let mut releases: Vec<Release> = self.rows.scan(&Slot::new("releases", ""));
        releases.sort_by_key(|release| release.created);
        releases
    }

    /// The tasks that keep a release from shipping.
    pub fn unfinished_in(&self, release: &Release) -> Vec<TaskId> {
        release.tasks.iter().filter(|id| self.task(id).is_some_and(|task| task.state.is_open())).cloned().collect()
    }

    fn set_release_of(&mut self, id: &TaskId, name: Option<&str>) {
        if let Some(old) = self.task(id) {
            self.put_task(Some(&old), &super::Task { release: name.map(Into::into), ..old.clone() });
        }
    }
}

pub(in crate::model) fn apply(state: &mut State, stamp: &Stamp, fact: &ReleaseFact) -> Result<(), Refusal> {
    let (ReleaseFact::Created { name, .. }
    | ReleaseFact::Gathered { name, .. }
    | ReleaseFact::LeftOut { name, .. }
    | ReleaseFact::Became { name, .. }) = fact;
    let mut release = match (fact, state.find_release(name)) {
        (ReleaseFact::Created { .. }, Ok(_)) => return Err(Refusal::Duplicate(format!("release {}", quoted(name)))),
        (ReleaseFact::Created { goal, .. }, Err(_)) => Release {
            name: name.clone(),
            goal: goal.clone(),
            state: ReleaseState::Planned,
            tasks: Vec::new(),
            created: stamp.at,
            updated: stamp.at,
        },
        (_, found) => found?,
    };
    let is_adding = matches!(fact, ReleaseFact::Gathered { .. });
    if !release.state.is_open() || (is_adding && release.state == ReleaseState::Frozen) {
        return Err(Refusal::ReleaseClosed { name: quoted(name), state: release.state });
    }
    match fact {
        ReleaseFact::Created { .. } => {}
        ReleaseFact::Gathered { tasks, .. } => {
            for task in tasks.iter().map(|id| state.known_task(id)) {
                let task = task?;
                if let Some(other) = task.release.filter(|other| *other != release.name) {
                    return Err(Refusal::InAnotherRelease { task: state.short(&task.id), name: quoted(&other) });
                }
            }
            for id in tasks {
                add_once(&mut release.tasks, id);
                state.set_release_of(id, Some(&release.name));
            }
        }
        ReleaseFact::LeftOut { tasks, .. } => {
            if let Some(stranger) = tasks.iter().find(|id| !release.tasks.contains(id)) {
                return Err(Refusal::NotInRelease { task: state.short(stranger), name: quoted(name) });
            }
            release.tasks.retain(|id| !tasks.contains(id));
            for id in tasks {
                state.set_release_of(id, None);
            }
        }
        ReleaseFact::Became { state: next, .. } => {
            let unfinished = state.unfinished_in(&release);
            if *next == ReleaseState::Shipped && !unfinished.is_empty() {
                return Err(Refusal::Unshippable { name: quoted(name), unfinished: state.shorts(&unfinished) });
            } else if *next == ReleaseState::Dropped {
                release.tasks.iter().for_each(|id| state.set_release_of(id, None));
            }
            release.state = *next;
        }
    }
    state.rows.put(slot(name), &Release { updated: stamp.at, ..release });
    Ok(())
}

impl Decision<'_> {
    /// Returns its name as it is stored.
    pub fn open_release(&mut self, name: &str, goal: &str) -> Result<String, Refusal> {
        let (name, goal) =
            (text::require("the name", name.trim(), MAX_NAME_BYTES)?, text::admit("the goal", goal, MAX_TEXT_BYTES)?);
        self.require_public("the release", &format!("{name}\n{goal}"))?;
        self.emit(ReleaseFact::Created { name: name.clone(), goal }).map(|()| name)
    }

    pub fn gather_into_release(&mut self, name: &str, tasks: &[TaskRef]) -> Result<(), Refusal> {
        let tasks = self.task_ids(tasks)?;
        self.emit(ReleaseFact::Gathered { name: name.into(), tasks })?;
        self.pull_if_active(name)
    }

    pub fn leave_out_of_release(&mut self, name: &str, tasks: &[TaskRef]) -> Result<(), Refusal> {
        let tasks = self.task_ids(tasks)?;
        self.emit(ReleaseFact::LeftOut { name: name.into(), tasks })
    }

    pub fn move_release(&mut self, name: &str, state: ReleaseState) -> Result<(), Refusal> {
        if self.find_release(name)?.state != state {
            self.emit(ReleaseFact::Became { name: name.into(), state })?;
        }
        self.pull_if_active(name)
    }

    fn pull_if_active(&mut self, name: &str) -> Result<(), Refusal> {
        let release = Some(self.find_release(name)?).filter(|release| release.state == ReleaseState::Active);
        let is_shelved = |id: &TaskId| self.task(id).is_some_and(|task| task.state == TaskState::Backlog);
        self.pull(&release.into_iter().flat_map(|it| it.tasks).filter(is_shelved).collect::<Vec<_>>())
    }
}
