//! Everything that a reviewer needs, in one reply.

use schemars::JsonSchema;
use serde::Serialize;

use super::board::{OnTask, TaskView};
use super::commits::task_diff::DiffView;
use super::contents::text_of;
use super::{Hub, Result};
use crate::model::path::RepoPath;

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReviewBriefView {
    pub task: TaskView,
    /// `REVIEW.md` as it was when the task was first claimed, so that the task cannot change what it is judged by.
    pub guide: Option<String>,
    pub changes: DiffView,
}

impl Hub {
    pub(super) fn review_brief(&self, request @ OnTask { task: name }: &OnTask) -> Result<ReviewBriefView> {
        let tree = self.worktree();
        let task = self.read(|state| Ok(state.find_task(name)?))?;
        let base = if task.was_started { task.base } else { tree.head()? };
        // The base may have been rebased away and pruned, and then there is no guide to be had.
        let guide = tree
            .content_at(base, &RepoPath::new("REVIEW.md").expect("a plain path"))
            .ok()
            .filter(|it| it.blob().is_some());
        let guide = guide.map(|content| text_of(&tree, content)).transpose()?.flatten();
        Ok(ReviewBriefView {
            task: self.task_in_full(name)?,
            guide: guide.map(|text| String::from_utf8_lossy(&text).into()),
            changes: self.task_diff(request)?,
        })
    }
}
