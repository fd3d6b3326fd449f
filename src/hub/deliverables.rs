//! `ahub deliverables`: the content that each approval is about, and whether it has changed since.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Hub, Result};
use crate::model::board::{Files, Task, TaskState};
use crate::model::content::{Content, Oid};
use crate::model::id::{PeerRef, TaskRef};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::state::State;
use crate::worktree::{Worktree, to_crlf};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// The newest so many.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DeliverablesView {
    /// Oldest first.
    pub deliverables: Vec<DeliverableView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DeliverableView {
    pub task: TaskRef,
    pub title: String,
    pub owner: Option<PeerRef>,
    pub reviewer: Option<PeerRef>,
    pub files: Vec<RepoPath>,
    /// Those that are no longer as they were reviewed.
    pub changed: Vec<RepoPath>,
    pub landed: Option<Oid>,
}

/// Whether two contents are the same, but for line endings that git may have converted in one of them.
pub(super) fn is_same(tree: &Worktree, a: Content, b: Content) -> bool {
    let converts = |from: Content, to: Content| {
        let text = from.blob().and_then(|blob| tree.blob(blob).ok()?);
        text.is_some_and(|text| tree.hash(&to_crlf(&text)).ok() == to.blob())
    };
    a == b || (a.mode() == b.mode() && (converts(a, b) || converts(b, a)))
}

impl Hub {
    pub(super) fn list_deliverables(&self, List { limit }: &List) -> Result<DeliverablesView> {
        self.read(|state| {
            let approved = state.tasks().rev().filter(|task| task.state == TaskState::Approved);
            let shown: Vec<_> = approved.take(limit.unwrap_or(usize::MAX)).collect();
            let main = self.main_worktree()?;
            let views = shown.iter().rev().map(|task| self.deliverable_view(state, &main, task));
            Ok(DeliverablesView { deliverables: views.collect::<Result<_>>()? })
        })
    }

    fn deliverable_view(&self, state: &State, main: &Worktree, task: &Task) -> Result<DeliverableView> {
        let deliverable = state.deliverable_of(&task.id);
        let mut changed = Vec::new();
        // Landing found it unchanged, and what follows is the base branch's history.
        if deliverable.landed.is_none() && !deliverable.files.is_empty() {
            let place = task.place.as_ref();
            let linked = place.filter(|it| it.worktree != WorktreeName::main());
            let linked = linked.and_then(|it| self.worktree_named(&it.worktree));
            let (tree, branch) = (linked.as_ref().unwrap_or(main), place.and_then(|it| it.branch.clone()));
            let elsewhere = if tree.branch()? == branch { None } else { branch };
            let tip = elsewhere.map(|name| tree.local_branch(&name)).transpose()?.flatten().map(|it| it.tip);
            for (path, &reviewed) in &deliverable.files {
                let now = if tip.is_some() { tree.content_at(tip, path)? } else { tree.peek(path)?.0 };
                if now.uncovered().is_none() && !is_same(tree, reviewed, now) {
                    changed.push(path.clone());
                }
            }
        }
        Ok(DeliverableView {
            task: state.short(&task.id),
            title: task.draft.title.clone(),
            owner: task.owner.as_ref().map(|id| state.short(id)),
            reviewer: task.reviewer.as_ref().map(|id| state.short(id)),
            files: deliverable.files.into_keys().collect(),
            changed,
            landed: deliverable.landed,
        })
    }

    /// What a task hands in for review. If that cannot be read, the approval covers nothing, and `land` refuses it.
    pub(super) fn files_of(&self, task: &Task) -> Files {
        self.read(|state| self.gather_files(state, task)).unwrap_or_else(|err| {
            tracing::warn!("could not read the files of task {}: {err}", task.id);
            Files::new()
        })
    }

    /// The files that it touched and, if it has a branch to itself, all that the branch changes.
    fn gather_files(&self, state: &State, task: &Task) -> Result<Files> {
        let (tree, mut files) = (self.home_of(task)?, Files::new());
        if task.draft.private {
            return Ok(files);
        }
        for path in state.files_changed_for(task) {
            let content = tree.peek(&path)?.0;
            files.extend(content.uncovered().is_none().then_some((path, content)));
        }
        let trunk = if tree.project().worktree_name() == WorktreeName::main() {
            // Others work there too, so only touches tell whose a file is.
            None
        } else {
            self.main_worktree()?.head()?
        };
        let Some(trunk) = trunk else { return Ok(files) };
        let overlay = tree.overlay()?;
        let tip = tree.glance(&*self.daemon)?.commit(&overlay)?;
        let (fork, now) = (overlay.tree_of(overlay.merge_base(trunk, tip)?)?, overlay.tree_of(Some(tip))?);
        let is_anothers = |path: &RepoPath| {
            let touches = state.touches_of_path(path).into_iter();
            let tasks = touches.filter(|it| !it.undone && it.worktree == tree.project().worktree_name());
            tasks
                .filter_map(|it| state.task(&it.touch.task?))
                .any(|it| it.id != task.id && it.state != TaskState::Approved)
        };
        let privacy = tree.privacy()?;
        for path in overlay.changed_paths(fork, now)?.into_iter().filter(|it| !privacy.hides(it.as_str())) {
            if files.contains_key(&path) || !is_anothers(&path) {
                files.insert(path.clone(), overlay.content(now, &path)?);
            }
        }
        Ok(files)
    }
}
