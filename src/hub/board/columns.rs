//! The board for a screen: the top of each column, and what waits for what. Both stay small however large it grows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TaskLine;
use crate::hub::{Hub, Result};
use crate::model::board::{Task, TaskState};
use crate::model::id::PeerRef;
use crate::model::state::State;
use crate::model::text::Words;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Each must be the task's id, or be in its title or one of its paths.
    pub words: String,
    pub owner: Option<PeerRef>,
    /// The most tasks in a column, or the most waiting tasks in the graph.
    pub limit: Option<usize>,
}

/// The tasks in each state: how many there are, and the first of them.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ColumnsView {
    pub columns: Vec<Column>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Column {
    pub state: TaskState,
    /// Of all that match, whatever the limit.
    pub count: usize,
    /// The most pressing first or, if they are finished, the latest.
    pub tasks: Vec<TaskLine>,
}

/// The open tasks that come after others, and those others.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GraphView {
    pub tasks: Vec<TaskLine>,
    /// How many waiting tasks the limit left out.
    pub more: usize,
}

impl Filter {
    fn test(&self, state: &State) -> Result<impl Fn(&Task) -> bool> {
        let owner = self.owner.as_ref().map(|name| state.find_peer(name)).transpose()?.map(|peer| peer.id);
        let words: BTreeSet<_> = self.words.split_whitespace().map(str::to_lowercase).collect();
        Ok(move |task: &Task| {
            let mentions = |word: &String| {
                word.trim_start_matches('#') == state.short(&task.id).to_string()
                    || task.draft.title.to_lowercase().contains(word)
                    || task.paths().iter().any(|path| path.to_string().to_lowercase().contains(word))
            };
            (owner.is_none() || task.owner == owner) && words.iter().all(mentions)
        })
    }
}

impl Hub {
    pub(in crate::hub) fn columns(&self, filter: &Filter) -> Result<ColumnsView> {
        self.settle_if_staffed()?;
        self.read(|state| {
            // Only what orders them is kept, since whole tasks would take megabytes.
            let mut ranked = BTreeMap::<_, Vec<_>>::new();
            for task in state.tasks().filter(filter.test(state)?) {
                let urgency = task.state.is_open().then_some((!task.draft.urgent, task.draft.priority));
                let finished = (!task.state.is_open()).then_some(Reverse(task.updated));
                ranked.entry(task.state).or_default().push((urgency, finished, task.id));
            }
            let column = |&column: &TaskState| {
                let mut ranked = ranked.remove(&column).unwrap_or_default();
                ranked.sort_unstable();
                let first = ranked.iter().take(filter.limit.unwrap_or(usize::MAX)).filter_map(|it| state.task(&it.2));
                Column {
                    state: column,
                    count: ranked.len(),
                    tasks: first.map(|it| self.task_line(state, &it)).collect(),
                }
            };
            Ok(ColumnsView { columns: TaskState::ALL.iter().map(column).collect() })
        })
    }

    pub(in crate::hub) fn graph(&self, filter: &Filter) -> Result<GraphView> {
        self.read(|state| {
            let is_wanted = filter.test(state)?;
            let (mut tasks, mut room, mut more) = (BTreeMap::new(), filter.limit.unwrap_or(usize::MAX), 0);
            for task in state.open_tasks().filter(|task| !task.draft.after.is_empty()) {
                let before = || task.draft.after.iter().filter_map(|id| state.task(id));
                if !is_wanted(&task) && !before().any(|it| is_wanted(&it)) {
                    continue;
                }
                if room == 0 {
                    more += 1;
                } else {
                    room -= 1;
                    tasks.extend(before().chain([task.clone()]).map(|it| (it.id.clone(), self.task_line(state, &it))));
                }
            }
            Ok(GraphView { tasks: tasks.into_values().collect(), more })
        })
    }
}
