//! The backlog, priorities and splitting.

use std::collections::BTreeSet;

use super::guards::Checks;
use super::{Draft, Plan, Priority, Task, TaskFact, TaskState};
use crate::model::decision::Decision;
use crate::model::id::{TaskId, TaskRef};
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::{self, MAX_TITLE_BYTES};

impl State {
    pub(super) fn task_ids(&self, names: &[TaskRef]) -> Result<Vec<TaskId>, Refusal> {
        text::admit_count("the list of tasks", names.len())?;
        let mut ids = Vec::new();
        for name in names {
            super::add_once(&mut ids, &self.find_task(name)?.id);
        }
        Ok(ids)
    }

    /// Whether any of `tasks` is `target`, or cannot finish before it does.
    pub(super) fn leads_to(&self, tasks: &[TaskId], target: &TaskId) -> bool {
        let (mut pending, mut seen) = (tasks.to_vec(), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if id == *target {
                return true;
            }
            if let Some(task) = self.task(&id).filter(|_| seen.insert(id)) {
                pending.extend(task.waiting_for.into_iter().chain(task.open_children));
            }
        }
        false
    }
}

impl Decision<'_> {
    pub fn pull_named(&mut self, names: &[TaskRef]) -> Result<Vec<TaskId>, Refusal> {
        let ids = self.task_ids(names)?;
        self.pull(&ids).map(|()| ids)
    }

    /// Puts on the board the backlog's tasks that could start at once, most pressing first.
    pub fn pull_ready(&mut self, limit: usize) -> Result<Vec<TaskId>, Refusal> {
        let mut ready: Vec<_> =
            self.open_tasks().filter(|task| task.state == TaskState::Backlog && task.is_unblocked()).collect();
        ready.sort_by_key(Task::precedence);
        let ids: Vec<_> = ready.into_iter().take(limit).map(|task| task.id).collect();
        self.pull(&ids).map(|()| ids)
    }

    pub(super) fn pull(&mut self, ids: &[TaskId]) -> Result<(), Refusal> {
        ids.iter().try_for_each(|id| self.emit(TaskFact::Pulled { task: id.clone() }))
    }

    /// Puts tasks that nobody has started back in the backlog.
    pub fn shelve(&mut self, names: &[TaskRef]) -> Result<Vec<TaskId>, Refusal> {
        let ids = self.task_ids(names)?;
        ids.iter().try_for_each(|id| self.emit(TaskFact::Shelved { task: id.clone() })).map(|()| ids)
    }

    pub fn prioritise(&mut self, name: &TaskRef, priority: Priority) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?.id;
        self.emit(TaskFact::Prioritised { task: task.clone(), priority }).map(|()| task)
    }

    /// Makes parts of a task, which take its class, priority, dependencies and release, and wait where it waits.
    pub fn split(&mut self, name: &TaskRef, titles: &[String]) -> Result<Vec<TaskId>, Refusal> {
        let parent = self.find_task(name)?;
        text::admit_count("the list of parts", titles.len())?;
        Checks { state: self, task: &parent }.open_to_a_part(&[])?;
        let mut parts = Vec::new();
        for title in titles {
            let title = text::require("the title", title.trim(), MAX_TITLE_BYTES)?;
            let Draft { class, priority, urgent, .. } = parent.draft;
            let (after, parent_id) = (parent.waiting_for.clone(), Some(parent.id.clone()));
            let draft = Draft { title, class, priority, urgent, after, parent: parent_id, ..Draft::default() };
            parts.push(self.add_task(draft, &Plan::default(), None, parent.state == TaskState::Backlog)?);
        }
        // A frozen release takes no new tasks, and still waits for the parts through their parent.
        if let Some(release) = parent
            .release
            .filter(|name| self.find_release(name).is_ok_and(|it| it.state != super::ReleaseState::Frozen))
        {
            self.gather_into_release(&release, &self.shorts(&parts))?;
        }
        Ok(parts)
    }
}
