//! Operations on tasks.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::commits::CommitView;
use super::private::ConfidenceView;
use super::{Caller, Hub, Result};
use crate::model::board::{Check, Class, Draft, Place, Plan, Priority, Proposal, Review, Submission, Task, TaskState};
use crate::model::decision::Decision;
use crate::model::id::{PeerRef, TaskId, TaskRef, TurnRef};
use crate::model::path::WorktreeName;
use crate::model::pattern::Pattern;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::state::State;

/// How many tasks a person or a model is shown at once.
pub const PAGE: usize = 40;

#[derive(Debug, Default)]
pub struct List {
    pub state: Option<TaskState>,
    /// Only what the caller could start now, most pressing first.
    pub ready: bool,
    /// Finished tasks too.
    pub all: bool,
    pub offset: usize,
    pub limit: Option<usize>,
}

#[derive(Debug)]
pub struct Show(pub TaskRef);

#[derive(Debug, Default)]
pub struct Propose {
    pub title: String,
    pub class: Class,
    pub detail: String,
    pub owner: Option<PeerRef>,
    pub paths: Vec<PathBuf>,
    pub plan: TypedPlan,
    pub after: Vec<TaskRef>,
    pub urgent: bool,
    pub key: Option<String>,
    pub priority: Priority,
    pub parent: Option<TaskRef>,
    /// Keep it for later.
    pub backlog: bool,
}

/// A plan with its paths as the caller typed them.
#[derive(Debug, Default)]
pub struct TypedPlan {
    pub paths: Vec<PathBuf>,
    pub symbols: Vec<String>,
    pub signatures: Vec<String>,
}

#[derive(Debug)]
pub struct Accept {
    pub task: TaskRef,
    pub plan: TypedPlan,
}

#[derive(Debug)]
pub struct Next;

#[derive(Debug)]
pub struct Decline {
    pub task: TaskRef,
    pub reason: String,
}

#[derive(Debug)]
pub struct Done {
    pub task: TaskRef,
    pub summary: String,
    pub paths: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Judge {
    pub task: TaskRef,
    pub review: Review,
}

#[derive(Debug)]
pub struct Assign {
    pub task: TaskRef,
    pub peer: PeerRef,
    /// As its reviewer, and not its owner.
    pub to_review: bool,
}

#[derive(Debug)]
pub struct Checkpoint {
    pub task: TaskRef,
    pub text: String,
    pub next: String,
}

#[derive(Debug)]
pub struct Escalate {
    pub task: TaskRef,
    pub reason: String,
}

#[derive(Debug)]
pub struct Unassign(pub TaskRef);

#[derive(Debug)]
pub struct Cancel {
    pub task: TaskRef,
    pub reason: String,
    pub superseded_by: Option<TaskRef>,
}

#[derive(Debug, Serialize)]
pub struct BoardView {
    pub tasks: Vec<TaskLine>,
    /// Where the next page starts, if the limit cut the list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
}

/// A task as lists show it.
#[derive(Debug, Serialize)]
pub struct TaskLine {
    pub id: TaskRef,
    pub title: String,
    pub state: TaskState,
    pub class: Class,
    pub owner: Option<PeerRef>,
    pub reviewer: Option<PeerRef>,
    pub paths: Vec<Pattern>,
    pub after: Vec<TaskRef>,
    pub waiting_for: Vec<TaskRef>,
    pub generation: u32,
    pub urgent: bool,
    pub private: bool,
    pub priority: Priority,
    pub parent: Option<TaskRef>,
    /// Its parts that are not finished.
    pub open_children: Vec<TaskRef>,
    pub release: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct TaskView {
    #[serde(flatten)]
    pub line: TaskLine,
    pub detail: String,
    pub proposer: PeerRef,
    pub created: Timestamp,
    pub updated: Timestamp,
    pub branch: Option<String>,
    /// `None` until it is claimed, and once its work tree is removed.
    pub worktree: Option<String>,
    pub plan: Plan,
    pub turns: Vec<TurnRef>,
    /// The commits that hold its work, oldest first. Only `task show` looks them up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<Vec<CommitView>>,
    /// Commits that held its work, are on no branch any more, and have no known successor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale_commits: Vec<CommitView>,
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    pub review: Option<Review>,
    pub cancel_reason: Option<String>,
    pub superseded_by: Option<TaskRef>,
    pub checkpoint: Option<CheckpointView>,
    /// All of its parts. Only `task show` looks them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<TaskRef>,
    /// Other owners' open tasks that claim some of the same paths or symbols.
    pub overlaps: Vec<OverlapView>,
    /// The tasks that this approval released.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unblocked: Vec<TaskRef>,
    /// The tasks that this cancellation leaves waiting.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stranded: Vec<TaskRef>,
    /// The words that stubs stand for. Only the person's `task show` looks them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private_text: Vec<ConfidenceView>,
}

#[derive(Debug, Serialize)]
pub struct CheckpointView {
    pub by: PeerRef,
    pub at: Timestamp,
    pub text: String,
    pub next: String,
}

#[derive(Debug, Serialize)]
pub struct OverlapView {
    pub task: TaskRef,
    pub owner: PeerRef,
    pub paths: Vec<Pattern>,
    pub symbols: Vec<String>,
}

impl TaskLine {
    pub(super) fn of(state: &State, task: &Task) -> Self {
        Self {
            id: state.short(&task.id),
            title: task.draft.title.clone(),
            state: task.state,
            class: task.draft.class,
            owner: task.owner.as_ref().map(|id| state.short(id)),
            reviewer: task.reviewer.as_ref().map(|id| state.short(id)),
            paths: task.paths(),
            after: state.shorts(&task.draft.after),
            waiting_for: state.shorts(&task.waiting_for),
            generation: task.generation,
            priority: task.draft.priority,
            parent: task.draft.parent.as_ref().map(|id| state.short(id)),
            open_children: state.shorts(&task.open_children),
            release: task.release.clone(),
            urgent: task.draft.urgent,
            private: task.draft.private,
        }
    }
}

impl Hub {
    pub(super) fn list_tasks(&self, list: &List) -> Result<BoardView> {
        self.settle_if_staffed()?;
        self.resume_checks()?;
        self.read(|state| {
            let me = self.caller.peer_id(state);
            let is_person = me.as_ref().is_some_and(|me| me.local.is_user());
            let is_open_to_me = |task: &Task| {
                let may_claim = !task.draft.private || me.as_ref().is_some_and(|me| task.may_go_to(me));
                is_person || (may_claim && (task.owner.is_none() || task.owner == me))
            };
            let tasks: Box<dyn Iterator<Item = Task>> = if list.ready {
                Box::new(state.ready_tasks().filter(is_open_to_me))
            } else if list.state.map_or(list.all, |state| !state.is_open()) {
                Box::new(state.tasks())
            } else {
                // The backlog is shown only when it is asked for.
                Box::new(state.open_tasks().filter(|task| list.state.is_some() || task.state != TaskState::Backlog))
            };
            let mut tasks = tasks.filter(|task| list.state.is_none_or(|state| task.state == state)).skip(list.offset);
            let limit = list.limit.unwrap_or(usize::MAX);
            let page = tasks.by_ref().take(limit).map(|task| TaskLine::of(state, &task)).collect();
            Ok(BoardView { tasks: page, next_offset: tasks.next().map(|_| list.offset + limit) })
        })
    }

    pub(super) fn show_task(&self, Show(name): &Show) -> Result<TaskView> {
        let mut view = self.task_in_full(name)?;
        if self.caller == Caller::Person {
            view.private_text = self.read(|state| self.confidences_of(state, &state.find_task(name)?))?;
            for (field, stub) in [(Field::Title, &mut view.line.title), (Field::Detail, &mut view.detail)] {
                if let Some(words) = view.private_text.extract_if(.., |it| it.field == field).last() {
                    *stub = words.text;
                }
            }
        }
        Ok(view)
    }

    pub(super) fn task_in_full(&self, name: &TaskRef) -> Result<TaskView> {
        self.settle_if_staffed()?;
        self.resume_checks()?;
        let view = |state: &State| {
            let task = state.find_task(name)?;
            let [commits, stale_commits] =
                if task.turns.is_empty() { Default::default() } else { self.commits_of(state, &task.id) };
            Ok(TaskView {
                commits: Some(commits),
                stale_commits,
                children: state.shorts(&state.children(&task.id)),
                ..self.task_view(state, task)
            })
        };
        let first_look = self.read(view)?;
        if first_look.turns.is_empty() {
            return Ok(first_look);
        }
        self.catch_up_with_commits()?;
        self.read(view)
    }

    pub(super) fn propose(&self, request: &Propose) -> Result<TaskView> {
        let draft = Draft {
            title: request.title.clone(),
            class: request.class,
            detail: request.detail.clone(),
            paths: self.patterns(&request.paths, Self::target)?,
            urgent: request.urgent,
            priority: request.priority,
            ..Draft::default()
        };
        let (after, owner, key) = (request.after.clone(), request.owner.clone(), request.key.clone());
        let proposal = Proposal {
            draft,
            after,
            owner,
            plan: self.plan(&request.plan)?,
            key,
            parent: request.parent.clone(),
            backlog: request.backlog,
        };
        self.claim_task(|decision, place| decision.propose(proposal, place))
    }

    pub(super) fn accept(&self, Accept { task, plan }: &Accept) -> Result<TaskView> {
        let plan = self.plan(plan)?;
        self.claim_task(|decision, place| decision.accept(task, plan, place))
    }

    #[expect(clippy::redundant_closure_for_method_calls, reason = "the method's path fixes a lifetime")]
    pub(super) fn next(&self, _: &Next) -> Result<TaskView> {
        self.claim_task(|decision, place| decision.claim_next(place))
    }

    pub(super) fn assign(&self, Assign { task, peer, to_review }: &Assign) -> Result<TaskView> {
        self.claim_task(|decision, place| {
            if *to_review { decision.name_reviewer(task, peer) } else { decision.assign(task, peer, place) }
        })
    }

    pub(super) fn checkpoint(&self, Checkpoint { task, text, next }: &Checkpoint) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.checkpoint(task, text, next)?))
    }

    pub(super) fn escalate(&self, Escalate { task, reason }: &Escalate) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.escalate(task, reason)?))
    }

    pub(super) fn unassign(&self, Unassign(task): &Unassign) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.unassign(task)?))
    }

    pub(super) fn decline(&self, Decline { task, reason }: &Decline) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.decline(task, reason)?))
    }

    pub(super) fn finish(&self, Done { task, summary, paths }: &Done) -> Result<TaskView> {
        let paths = self.patterns(paths, Self::target)?;
        self.record_running_commands()?;
        let found = self.read(|state| Ok(state.find_task(task)?))?;
        let (check, files) = (self.check_due(&found)?, self.files_of(&found));
        let submission = Submission { summary: summary.clone(), paths, check, files };
        let view = self.change_task(|decision| Ok(decision.finish(task, submission)?))?;
        if view.line.state == TaskState::InReview {
            return Ok(view);
        }
        self.await_check(&found.id)?;
        self.read(|state| Ok(self.task_view(state, state.known_task(&found.id)?)))
    }

    pub(super) fn review(&self, Judge { task, review }: &Judge) -> Result<TaskView> {
        let (id, view) = self.write(|decision| {
            let (id, released) = decision.review(task, review)?;
            let view = self.task_view(decision, decision.known_task(&id)?);
            Ok((id, TaskView { unblocked: decision.shorts(&released), ..view }))
        })?;
        // The verdict is stored, and the notes are only derived from it.
        if let Err(err) = self.refresh_notes_of(&id) {
            tracing::warn!("could not update the notes: {err}");
        }
        Ok(view)
    }

    pub(super) fn cancel(&self, Cancel { task, reason, superseded_by }: &Cancel) -> Result<TaskView> {
        self.write(|decision| {
            let (id, stranded) = decision.cancel(task, reason, superseded_by.as_ref())?;
            Ok(TaskView { stranded: decision.shorts(&stranded), ..self.task_view(decision, decision.known_task(&id)?) })
        })
    }

    pub(super) fn change_task(&self, decide: impl FnOnce(&mut Decision<'_>) -> Result<TaskId>) -> Result<TaskView> {
        self.write(|decision| {
            let id = decide(decision)?;
            decision.settle_changes()?;
            Ok(self.task_view(decision, decision.known_task(&id)?))
        })
    }

    /// For changes that may make the caller the owner, and so record where the caller works.
    fn claim_task(
        &self,
        decide: impl FnOnce(&mut Decision<'_>, &Place) -> Result<TaskId, Refusal>,
    ) -> Result<TaskView> {
        self.change_task(|decision| {
            // An MCP server stays where it was started, while its session may have moved to another work tree.
            let turn = decision.peer(&decision.actor).and_then(|peer| peer.client_turns().last().cloned());
            let tree = turn.and_then(|turn| self.worktree_named(&turn.worktree)).unwrap_or_else(|| self.worktree());
            let place =
                Place { worktree: tree.project().worktree_name(), branch: tree.branch()?, commit: tree.head()? };
            Ok(decide(decision, &place)?)
        })
    }

    fn plan(&self, typed: &TypedPlan) -> Result<Plan> {
        let paths = self.patterns(&typed.paths, Self::target)?;
        Ok(Plan { paths, symbols: typed.symbols.clone(), signatures: typed.signatures.clone() })
    }

    pub(super) fn worktree_path(&self, name: &WorktreeName) -> Option<String> {
        Some(self.project.sibling(name)?.top?.to_string_lossy().into())
    }

    fn task_view(&self, state: &State, task: Task) -> TaskView {
        let overlaps = state.overlaps(&task).into_iter().map(|it| OverlapView {
            task: state.short(&it.task),
            owner: state.short(&it.owner),
            paths: it.paths,
            symbols: it.symbols,
        });
        TaskView {
            line: TaskLine::of(state, &task),
            overlaps: overlaps.collect(),
            detail: task.draft.detail,
            proposer: state.short(&task.proposer),
            created: task.created,
            updated: task.updated,
            worktree: task.place.as_ref().and_then(|place| self.worktree_path(&place.worktree)),
            branch: task.place.and_then(|place| place.branch),
            plan: task.plan,
            turns: state.shorts(&task.turns),
            commits: None,
            stale_commits: Vec::new(),
            summary: task.summary,
            check: task.check,
            review: task.review,
            cancel_reason: task.cancel_reason,
            superseded_by: task.superseded_by.map(|id| state.short(&id)),
            checkpoint: task.checkpoint.map(|it| CheckpointView {
                by: state.short(&it.by),
                at: it.at,
                text: it.text,
                next: it.next,
            }),
            children: Vec::new(),
            unblocked: Vec::new(),
            stranded: Vec::new(),
            private_text: Vec::new(),
        }
    }
}
