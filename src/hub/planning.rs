//! Operations on the backlog and on releases.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::{BoardView, TaskLine, TaskView};
use super::{Error, Hub, Result};
use crate::model::board::{Priority, Release, ReleaseState, TaskState};
use crate::model::decision::Decision;
use crate::model::id::{TaskId, TaskRef};
use crate::model::refusal::Refusal;
use crate::model::schema::Time;
use crate::model::state::State;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Move {
    Pull(Vec<TaskRef>),
    /// At most this many.
    PullReady(Option<usize>),
    Return(Vec<TaskRef>),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub titles: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prioritise {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub priority: Priority,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListReleases {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowRelease {
    pub name: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeRelease {
    pub name: String,
    #[serde(flatten)]
    pub change: ReleaseChange,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ReleaseChange {
    Open {
        #[serde(default)]
        goal: String,
    },
    Gather(Vec<TaskRef>),
    LeaveOut(Vec<TaskRef>),
    Become(ReleaseState),
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReleasesView {
    pub releases: Vec<ReleaseView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReleaseView {
    pub name: String,
    pub goal: String,
    pub state: ReleaseState,
    #[schemars(with = "Time")]
    pub updated: Timestamp,
    pub approved: usize,
    /// How many tasks keep it from shipping.
    pub unfinished: usize,
    pub tasks: Vec<TaskLine>,
}

impl ReleaseView {
    fn of(hub: &Hub, state: &State, release: Release) -> Self {
        let tasks: Vec<_> =
            release.tasks.iter().filter_map(|id| state.task(id)).map(|task| hub.task_line(state, &task)).collect();
        let count = |test: fn(TaskState) -> bool| tasks.iter().filter(|task| test(task.state)).count();
        let (approved, unfinished) = (count(|it| it == TaskState::Approved), count(TaskState::is_open));
        Self {
            name: release.name,
            goal: release.goal,
            state: release.state,
            updated: release.updated,
            approved,
            unfinished,
            tasks,
        }
    }
}

impl Hub {
    pub(super) fn move_backlog(&self, request: &Move) -> Result<BoardView> {
        if let Move::Pull(tasks) | Move::Return(tasks) = request {
            require_some("task", tasks)?;
        }
        self.change_tasks(|decision| match request {
            Move::Pull(tasks) => decision.pull_named(tasks),
            Move::PullReady(limit) => decision.pull_ready(limit.unwrap_or(usize::MAX)),
            Move::Return(tasks) => decision.shelve(tasks),
        })
    }

    pub(super) fn split(&self, Split { task, titles }: &Split) -> Result<BoardView> {
        require_some("part", titles)?;
        self.change_tasks(|decision| decision.split(task, titles))
    }

    pub(super) fn prioritise(&self, Prioritise { task, priority }: &Prioritise) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.prioritise(task, *priority)?))
    }

    fn change_tasks(
        &self,
        decide: impl FnOnce(&mut Decision<'_>) -> Result<Vec<TaskId>, Refusal>,
    ) -> Result<BoardView> {
        self.write(|decision| {
            let ids = decide(decision)?;
            decision.settle_changes()?;
            let tasks =
                ids.iter().filter_map(|id| decision.task(id)).map(|task| self.task_line(decision, &task)).collect();
            Ok(BoardView { tasks, next_offset: None })
        })
    }

    pub(super) fn list_releases(&self, _: &ListReleases) -> Result<ReleasesView> {
        self.read(|state| {
            Ok(ReleasesView {
                releases: state.releases().into_iter().map(|it| ReleaseView::of(self, state, it)).collect(),
            })
        })
    }

    pub(super) fn show_release(&self, ShowRelease { name }: &ShowRelease) -> Result<ReleaseView> {
        self.read(|state| Ok(ReleaseView::of(self, state, state.find_release(name)?)))
    }

    pub(super) fn change_release(&self, ChangeRelease { name, change }: &ChangeRelease) -> Result<ReleaseView> {
        match change {
            ReleaseChange::Gather(tasks) | ReleaseChange::LeaveOut(tasks) => require_some("task", tasks)?,
            ReleaseChange::Become(ReleaseState::Planned) => {
                return Err(Error::invalid("a release cannot go back to being planned", "activate, freeze or drop it"));
            }
            ReleaseChange::Open { .. } | ReleaseChange::Become(_) => {}
        }
        self.write(|decision| {
            let mut name = name.clone();
            match change {
                ReleaseChange::Open { goal } => name = decision.open_release(&name, goal)?,
                ReleaseChange::Gather(tasks) => decision.gather_into_release(&name, tasks)?,
                ReleaseChange::LeaveOut(tasks) => decision.leave_out_of_release(&name, tasks)?,
                ReleaseChange::Become(state) => decision.move_release(&name, *state)?,
            }
            decision.settle_changes()?;
            Ok(ReleaseView::of(self, decision, decision.find_release(&name)?))
        })
    }
}

fn require_some<T>(what: &str, items: &[T]) -> Result<()> {
    if items.is_empty() { Err(Error::invalid(format!("no {what} was named"), "name at least one")) } else { Ok(()) }
}
