//! `ahub land`: merging an approved task's branch. It runs the check and git's hooks, so the `hub` tool does not serve it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::deliverables::is_same;
use super::{Access, Error, Hub, Result};
use crate::model::board::{Check, Class, Task, TaskFact, TaskState};
use crate::model::content::Oid;
use crate::model::id::TaskRef;
use crate::model::lines::{self, LineRanges};
use crate::model::refusal::Refusal;
use crate::model::text::{inert, some_of, words};
use crate::worktree::{Clash, ClashKind, Overlay, Worktree};

#[derive(Debug)]
pub struct Land {
    pub task: TaskRef,
    /// If not the branch of the main work tree.
    pub into: Option<String>,
    pub dry_run: bool,
}

words! {
    Landing {
        Landed = "landed",
        /// It would land, but this is a dry run.
        Ready = "ready",
        /// The base branch has it already.
        Present = "present",
        Conflict = "conflict",
        CheckFailed = "check_failed",
    }
}

#[derive(Debug, Serialize)]
pub struct LandView {
    pub task: TaskRef,
    pub branch: String,
    pub into: String,
    pub outcome: Landing,
    pub dry_run: bool,
    /// Where the base branch is now, if it has the task.
    pub commit: Option<Oid>,
    pub conflicts: Vec<Conflict>,
    pub check: Option<Check>,
}

#[derive(Debug, Serialize)]
pub struct Conflict {
    pub path: String,
    pub kind: ClashKind,
    /// As the task's branch has the file.
    pub lines: LineRanges,
}

impl Conflict {
    fn of(clash: &Clash) -> Self {
        let side = &clash.sides[1];
        Self { path: side.path.clone(), kind: clash.kind, lines: side.marks.ranges(lines::split(&side.text).len()) }
    }
}

impl LandView {
    /// Why it cannot land, as a clause.
    pub fn obstacle(&self) -> Option<String> {
        let place = |it: &Conflict| {
            let detail = if it.lines.is_empty() { it.kind.to_string() } else { it.lines.to_string() };
            format!("{} ({detail})", it.path)
        };
        match (self.outcome, &self.check) {
            (Landing::Conflict, _) => {
                let places: Vec<_> = self.conflicts.iter().map(place).collect();
                Some(format!("it conflicts with {} in {}", self.into, some_of(&places)))
            }
            (Landing::CheckFailed, Some(check)) => {
                Some(format!("merged with {}, the check {}", self.into, check.in_words()))
            }
            _ => None,
        }
    }
}

impl Hub {
    pub fn land(&self, request: &Land) -> Result<LandView> {
        self.authorize("land", Access::Person)?;
        self.check_settings()?;
        self.approved_task(&request.task)?;
        // One at a time, so that each is checked with all that landed before it.
        let lock = self.lock_checks()?;
        let view = self.approved_task(&request.task).and_then(|task| {
            let view = self.merge_task(&task, request)?;
            if request.dry_run { Ok(view) } else { self.record_landing(&task, &view).map(|()| view) }
        });
        drop(lock);
        self.resume_checks()?;
        view
    }

    fn approved_task(&self, name: &TaskRef) -> Result<Task> {
        let task = self.read(|state| Ok(state.find_task(name)?))?;
        match task.state {
            TaskState::Approved if task.draft.private => Err(Error::Unapproved {
                message: format!("task {name} is private, so there is no record of the content that was approved"),
                hint: "merge its branch with git".into(),
            }),
            TaskState::Approved => Ok(task),
            state => Err(Refusal::WrongState { task: name.clone(), state, action: "landed" }.into()),
        }
    }

    fn merge_task(&self, task: &Task, request: &Land) -> Result<LandView> {
        let (main, id) = (self.main_worktree()?, &request.task);
        let into = request.into.clone().or(main.branch()?);
        let into =
            into.ok_or_else(|| Error::invalid("the main work tree is on no branch", "name one with `--into`"))?;
        let branch =
            task.place.as_ref().and_then(|it| it.branch.clone()).filter(|it| *it != into).ok_or_else(|| {
                let hint =
                    format!("commit it with `ahub commit --task {id}`, or name another base branch with `--into`");
                Error::invalid(format!("task {id} has no branch of its own to merge into {into}"), hint)
            })?;
        let (base, tip) = (tip_of(&main, &into)?, tip_of(&main, &branch)?);
        let overlay = main.overlay()?;
        let unrelated =
            || Error::invalid(format!("{branch} and {into} share no history"), "name another with `--into`");
        let fork = overlay.merge_base(base, tip)?.ok_or_else(unrelated)?;
        let landed = self.read(|state| Ok(state.deliverable_of(&task.id).landed))?;
        let mut view = LandView {
            task: id.clone(),
            branch: branch.clone(),
            into: into.clone(),
            outcome: Landing::Present,
            dry_run: request.dry_run,
            commit: None,
            conflicts: Vec::new(),
            check: None,
        };
        if landed.is_some_and(|it| overlay.merge_base(it, base).is_ok_and(|common| common == landed)) {
            return Ok(LandView { commit: landed, ..view });
        }
        self.require_as_approved(task, &view, &main, &overlay, [fork, tip])?;
        if fork == tip {
            return Ok(LandView { commit: Some(base), ..view });
        }

        let merged = overlay.merge(base, tip)?.ok_or_else(unrelated)?;
        if !merged.clashes.is_empty() {
            let conflicts = merged.clashes.iter().map(Conflict::of).collect();
            return Ok(LandView { outcome: Landing::Conflict, conflicts, ..view });
        }
        if let Some(holder) = self.holder_of(&into) {
            self.require_room(&holder, &overlay, base, merged.tree)?;
        }
        view.check = self.check_merge(task, &overlay, merged.tree)?;
        if view.check.as_ref().is_some_and(|it| !it.state.allows_review()) {
            return Ok(LandView { outcome: Landing::CheckFailed, ..view });
        }
        if request.dry_run {
            return Ok(LandView { outcome: Landing::Ready, ..view });
        }

        let message = format!("Merge task {id}: {}\n", inert(&task.draft.title));
        let commit = if fork == base { tip } else { overlay.commit_merge(merged.tree, [base, tip], &message)? };
        let moved = match self.holder_of(&into) {
            _ if tip_of(&main, &into)? != base => Err("it has moved meanwhile".into()),
            Some(holder) => holder.fast_forward(commit)?,
            None => main.move_branch(&into, base, commit)?,
        };
        moved.map_err(|why| Error::invalid(format!("{into} was left as it is: {why}"), "run `ahub land` again"))?;
        Ok(LandView { outcome: Landing::Landed, commit: Some(commit), ..view })
    }

    /// Refuses a branch that holds anything but the approved content, or lacks any of it.
    fn require_as_approved(
        &self,
        task: &Task,
        view: &LandView,
        tree: &Worktree,
        overlay: &Overlay<'_>,
        commits: [Oid; 2],
    ) -> Result<()> {
        let (fork, tip) = (overlay.tree_of(Some(commits[0]))?, overlay.tree_of(Some(commits[1]))?);
        let (approved, touched) =
            self.read(|state| Ok((state.deliverable_of(&task.id).files, state.files_changed_for(task))))?;
        let on_branch: BTreeSet<_> = overlay.changed_paths(fork, tip)?.into_iter().collect();
        // With no touches to go by, a stray file that was lying about cannot be told from the work.
        let expected = approved.keys().filter(|path| touched.is_empty() || touched.contains(path));
        let (mut changed, mut missing, privacy) = (Vec::new(), Vec::new(), tree.privacy()?);
        for path in on_branch.iter().chain(expected).collect::<BTreeSet<_>>() {
            let now = overlay.content(tip, path)?;
            if !approved.get(path).is_some_and(|&reviewed| is_same(tree, reviewed, now)) {
                if on_branch.contains(path) { &mut changed } else { &mut missing }.push(privacy.shown(path.as_str()));
            }
        }
        let LandView { task: id, branch, .. } = view;
        if !changed.is_empty() {
            return Err(Error::Unapproved {
                message: format!("{branch} differs from what was approved for task {id}, in {}", some_of(&changed)),
                hint: "commit the approved content, or have the changes reviewed as a new task and land that".into(),
            });
        }
        if !missing.is_empty() {
            return Err(Error::Unapproved {
                message: format!("{branch} lacks the approved changes of task {id} to {}", some_of(&missing)),
                hint: format!("commit them there with `ahub commit --task {id}`"),
            });
        }
        Ok(())
    }

    /// The work tree that has a branch checked out.
    fn holder_of(&self, branch: &str) -> Option<Worktree> {
        let mut trees = self.project.worktrees().into_iter().map(|project| self.worktree_of(project));
        trees.find(|tree| tree.branch().is_ok_and(|it| it.as_deref() == Some(branch)))
    }

    /// Refuses, before any time goes into the check, if the merge would write to a file with uncommitted changes.
    fn require_room(&self, holder: &Worktree, overlay: &Overlay<'_>, base: Oid, merged: Oid) -> Result<()> {
        let (base, name) = (overlay.tree_of(Some(base))?, holder.project().worktree_name().in_words());
        if let Some(what) = holder.operation_under_way() {
            let message = format!("{what} is under way in {name}");
            return Err(Error::Unsaved { message, hint: "finish or abort it".into() });
        }
        let now = overlay.tree_of(Some(holder.glance(&*self.daemon)?.commit(overlay)?))?;
        let dirty: BTreeSet<_> = overlay.changed_paths(base, now)?.into_iter().collect();
        let mut files = overlay.changed_paths(base, merged)?;
        files.retain(|path| dirty.contains(path));
        if files.is_empty() {
            return Ok(());
        }
        let message = format!("{name} has uncommitted changes to {}", some_of(&files));
        Err(Error::Unsaved { message, hint: "commit them, or take them back".into() })
    }

    /// A class with no check of its own gets that of `implement`, since a merge can break the build whatever it holds.
    fn check_merge(&self, task: &Task, overlay: &Overlay<'_>, merged: Oid) -> Result<Option<Check>> {
        let configured = &self.settings.guarded.checks;
        let Some(class) = [task.draft.class, Class::Implement].into_iter().find(|it| configured.contains_key(it))
        else {
            return Ok(None);
        };
        match self.trusted_settings()?.checks.get(&class) {
            Some(command) => self.check_tree(&self.main_worktree()?, overlay, merged, command, &|| false),
            None => Err(Error::invalid(
                format!("checks.{class} has not been accepted, so the merge cannot be checked"),
                format!("read it with `ahub settings get checks.{class}`, and give it with `ahub settings set`"),
            )),
        }
    }

    fn record_landing(&self, task: &Task, view: &LandView) -> Result<()> {
        self.write(|decision| {
            if let Some(reason) = view.obstacle() {
                decision.send_back(&task.id, &reason, view.check.clone())?;
            } else if let Some(commit) = view.commit.filter(|&it| decision.deliverable_of(&task.id).landed != Some(it))
            {
                decision.emit(TaskFact::Landed { task: task.id.clone(), commit })?;
            }
            Ok(())
        })
    }
}

fn tip_of(tree: &Worktree, branch: &str) -> Result<Oid> {
    let is_valid = gix::refs::FullName::try_from(format!("refs/heads/{branch}")).is_ok();
    let found = if is_valid { tree.local_branch(branch)? } else { None };
    found.map(|it| it.tip).ok_or_else(|| Error::invalid(format!("there is no branch {branch}"), "see `git branch`"))
}
