//! What one screen shows of the hub, at a cost that does not grow with the board.

use std::collections::BTreeSet;

use super::board::TaskLine;
use super::roster::{Status, StatusView};
use super::watchdog::{ListProblems, Problem};
use super::{Hub, Result};
use crate::model::board::TaskState;

pub struct Glance {
    pub status: StatusView,
    pub problems: Vec<Problem>,
    /// Open tasks: those under way, on offer and ready, and then the rest.
    pub tasks: Vec<TaskLine>,
    pub has_more_tasks: bool,
}

impl Hub {
    pub fn glance(&self, max_tasks: usize) -> Result<Glance> {
        self.check_settings()?;
        let (status, problems) = (self.status(&Status {})?, self.list_problems(&ListProblems {})?.problems);
        self.read(|state| {
            let mut claims: Vec<_> = state.claims().collect();
            claims.sort_by_key(|claim| (claim.state == TaskState::Proposed, claim.task.local));
            let owned = claims.iter().filter_map(|claim| state.task(&claim.task));
            let mut listed = BTreeSet::new();
            let mut all = owned
                .chain(state.ready_tasks())
                .chain(state.open_tasks())
                .filter(|task| listed.insert(task.id.clone()));
            let tasks = all.by_ref().take(max_tasks).map(|task| self.task_line(state, &task)).collect();
            Ok(Glance { status, problems, tasks, has_more_tasks: all.next().is_some() })
        })
    }
}
