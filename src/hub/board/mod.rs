//! Operations on tasks.

pub mod columns;
mod view;

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;
pub use view::{BlockerView, BoardView, EstimateView, OverlapView, TaskLine, TaskView};

use super::handover::{CheckpointView, admit_estimate};
use super::memory::MemoryView;
use super::preflight::PreflightView;
use super::{Caller, Error, Hub, Result, now};
use crate::model::board::{Class, Draft, Issue, Place, Plan, Priority, Proposal, Review, Submission, Task, TaskState};
use crate::model::decision::Decision;
use crate::model::id::{PeerRef, TaskId, TaskRef};
use crate::model::path::WorktreeName;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::quoted;
use crate::worktree::Worktree;

/// A file's time comes from a clock that ticks more coarsely than the log's.
const CLOCK_TICK: SignedDuration = SignedDuration::from_millis(10);
const EARLIER_CHECKPOINTS: usize = 20;

/// How many tasks a person or a model is shown at once.
pub const PAGE: usize = 40;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct List {
    pub state: Option<TaskState>,
    /// Only what the caller could start now, most pressing first.
    pub ready: bool,
    /// Finished tasks too.
    pub all: bool,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// A task, for an operation that needs no more.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnTask {
    #[serde(rename = "id")]
    pub task: TaskRef,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Propose {
    pub title: String,
    /// `None` leaves it to the local model, or else to the default.
    pub class: Option<Class>,
    #[serde(default)]
    pub detail: String,
    pub owner: Option<PeerRef>,
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    #[serde(default)]
    pub plan: TypedPlan,
    #[serde(default)]
    pub after: Vec<TaskRef>,
    #[serde(default)]
    pub urgent: bool,
    pub key: Option<String>,
    #[serde(default)]
    pub priority: Priority,
    pub parent: Option<TaskRef>,
    /// Keep it for later.
    #[serde(default)]
    pub backlog: bool,
    /// Its number or its URL.
    pub issue: Option<String>,
    /// In minutes.
    pub estimate: Option<u32>,
    #[serde(default)]
    pub done_when: Vec<String>,
}

/// A plan with its paths as the caller typed them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TypedPlan {
    pub paths: Vec<PathBuf>,
    pub symbols: Vec<String>,
    pub signatures: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Accept {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(default)]
    pub plan: TypedPlan,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Next {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decline {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(default)]
    pub reason: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Done {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub summary: String,
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    /// Each as `NAME=VALUE`.
    #[serde(default)]
    pub evidence: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Judge {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(flatten)]
    pub review: Review,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assign {
    #[serde(rename = "id")]
    pub task: TaskRef,
    pub peer: PeerRef,
    /// As its reviewer, and not its owner.
    #[serde(default)]
    pub to_review: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Escalate {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(default)]
    pub reason: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    #[serde(rename = "id")]
    pub task: TaskRef,
    #[serde(default)]
    pub reason: String,
    pub superseded_by: Option<TaskRef>,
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
            let page = tasks.by_ref().take(limit).map(|task| self.task_line(state, &task)).collect();
            Ok(BoardView { tasks: page, next_offset: tasks.next().map(|_| list.offset + limit) })
        })
    }

    pub(super) fn show_task(&self, OnTask { task: name }: &OnTask) -> Result<TaskView> {
        let mut view = self.task_in_full(name)?;
        if self.caller == Caller::Person && !self.keeps_stubs {
            view.private_text = self.read(|state| {
                let task = state.find_task(name)?;
                Ok(self.confidences_of(state, &task)?.into_iter().chain(self.private_requests(state, &task)).collect())
            })?;
            for (field, stub) in [(Field::Title, &mut view.line.title), (Field::Detail, &mut view.detail)] {
                if let Some(words) = view.private_text.extract_if(.., |it| it.field == field).last() {
                    *stub = words.text;
                }
            }
        }
        Ok(view)
    }

    /// With stubs for private words, whoever asks.
    pub fn task_in_full(&self, name: &TaskRef) -> Result<TaskView> {
        self.settle_if_staffed()?;
        self.resume_checks()?;
        if self.read(|state| Ok(!state.find_task(name)?.turns.is_empty()))? {
            self.catch_up_with_commits()?;
        }
        self.read(|state| {
            let task = state.find_task(name)?;
            let [commits, stale_commits] =
                if task.turns.is_empty() { Default::default() } else { self.commits_of(state, &task.id) };
            let mut earlier = task
                .progress
                .latest
                .as_ref()
                .filter(|it| it.number > 1)
                .map(|_| state.checkpoints(&task.id))
                .unwrap_or_default();
            earlier.pop();
            let earlier = earlier.drain(earlier.len().saturating_sub(EARLIER_CHECKPOINTS)..);
            Ok(TaskView {
                earlier_checkpoints: earlier.map(|it| CheckpointView::of(state, &task.id, it)).collect(),
                memories: memories_for(state, &task),
                commits: Some(commits),
                stale_commits,
                children: state.shorts(&state.children(&task.id)),
                ..self.task_view(state, task)
            })
        })
    }

    pub(super) fn propose(&self, request: &Propose) -> Result<TaskView> {
        let draft = Draft {
            title: request.title.clone(),
            detail: request.detail.clone(),
            paths: self.patterns(&request.paths, Self::target)?,
            urgent: request.urgent,
            priority: request.priority,
            issue: request.issue.as_deref().map(|typed| self.issue(typed)).transpose()?,
            estimate: request.estimate.filter(|&minutes| minutes > 0).map(admit_estimate).transpose()?,
            done_when: request.done_when.clone(),
            ..Draft::default()
        };
        let (after, owner, key) = (request.after.clone(), request.owner.clone(), request.key.clone());
        let mut proposal = Proposal {
            draft,
            after,
            owner,
            plan: self.plan(&request.plan)?,
            key,
            parent: request.parent.clone(),
            backlog: request.backlog,
        };
        proposal.draft.class = request.class.or_else(|| self.pick_class(&proposal)).unwrap_or_default();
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

    pub(super) fn escalate(&self, Escalate { task, reason }: &Escalate) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.escalate(task, reason)?))
    }

    pub(super) fn unassign(&self, OnTask { task }: &OnTask) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.unassign(task)?))
    }

    pub(super) fn decline(&self, Decline { task, reason }: &Decline) -> Result<TaskView> {
        self.change_task(|decision| Ok(decision.decline(task, reason)?))
    }

    pub(super) fn finish(&self, done: &Done) -> Result<TaskView> {
        let submission = self.submission(done)?;
        let view = self.change_task(|decision| Ok(decision.finish(&done.task, submission)?))?;
        if view.line.state == TaskState::InReview {
            return Ok(view);
        }
        self.await_check(&self.read(|state| Ok(state.find_task(&done.task)?.id))?)?;
        self.read(|state| Ok(self.task_view(state, state.find_task(&done.task)?)))
    }

    pub(super) fn submission(&self, Done { task, summary, paths, evidence }: &Done) -> Result<Submission> {
        let paths = self.patterns(paths, Self::target)?;
        self.record_running_commands()?;
        let task = self.read(|state| Ok(state.find_task(task)?))?;
        let evidence = evidence.iter().map(|typed| self.evidence(&task, typed)).collect::<Result<_>>()?;
        Ok(Submission {
            summary: summary.clone(),
            paths,
            check: self.check_due(&task)?,
            files: self.files_of(&task),
            evidence,
        })
    }

    fn evidence(&self, task: &Task, typed: &str) -> Result<(String, String)> {
        let shapeless =
            || Error::invalid(format!("the evidence {} has no name", quoted(typed)), "give it as NAME=VALUE");
        let (name, value) = typed.split_once('=').ok_or_else(shapeless)?;
        if let Some(path) = value.trim().strip_prefix("file:") {
            let file = self.dir.join(path).metadata().ok().filter(std::fs::Metadata::is_file);
            let written = file.and_then(|file| Timestamp::try_from(file.modified().ok()?).ok());
            if written.is_none_or(|time| time < task.created - CLOCK_TICK) {
                let problem = format!("{} is not a file that was written since the task was opened", quoted(path));
                return Err(Error::invalid(problem, "produce it anew, or give other evidence"));
            }
        }
        Ok((name.into(), value.into()))
    }

    fn issue(&self, typed: &str) -> Result<Issue> {
        let home = self.worktree().home_page()?;
        let (page, number) = typed.trim().trim_end_matches('/').rsplit_once("/issues/").unwrap_or(("", typed.trim()));
        let is_ours =
            page.is_empty() || home.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(page.trim_end_matches("/-")));
        let number = number.trim_start_matches('#').parse().ok().filter(|&number| number > 0 && is_ours);
        let foreign =
            || Error::invalid(format!("{} is not an issue of this repository", quoted(typed)), "give its number");
        let number = number.ok_or_else(foreign)?;
        // GitLab answers at this address too.
        Ok(Issue { number, url: home.map(|home| format!("{home}/issues/{number}")) })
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
    pub(super) fn claim_task(
        &self,
        decide: impl FnOnce(&mut Decision<'_>, &Place) -> Result<TaskId, Refusal>,
    ) -> Result<TaskView> {
        let (mut view, claimed_in) = self.write(|decision| {
            // An MCP server stays where it was started, while its session may have moved to another work tree.
            let turn = decision.peer(&decision.actor).and_then(|peer| peer.client_turns().last().cloned());
            let tree = turn.and_then(|turn| self.worktree_named(&turn.worktree)).unwrap_or_else(|| self.worktree());
            let id = decide(decision, &place_in(&tree)?)?;
            decision.settle_changes()?;
            let task = decision.known_task(&id)?;
            let is_mine = task.is_owned_by(&decision.actor) && task.state.is_open();
            let memories = if is_mine { memories_for(decision, &task) } else { Vec::new() };
            Ok((TaskView { memories, ..self.task_view(decision, task) }, is_mine.then_some(tree)))
        })?;
        // The overlaps are those of the transaction. History is read after it, so that other writers do not wait for git.
        let preflight =
            |tree| self.read(|state| PreflightView::of(state, &tree, &view.line.paths, view.overlaps.clone()));
        view.preflight =
            claimed_in.map(preflight).and_then(|it| it.inspect_err(|err| tracing::warn!("ahub {err}")).ok());
        Ok(view)
    }

    fn plan(&self, typed: &TypedPlan) -> Result<Plan> {
        let paths = self.patterns(&typed.paths, Self::target)?;
        Ok(Plan { paths, symbols: typed.symbols.clone(), signatures: typed.signatures.clone() })
    }

    pub(super) fn worktree_path(&self, name: &WorktreeName) -> Option<String> {
        Some(self.project.sibling(name)?.top?.to_string_lossy().into())
    }
}

pub(super) fn place_in(tree: &Worktree) -> Result<Place> {
    Ok(Place { worktree: tree.project().worktree_name(), branch: tree.branch()?, commit: tree.head()? })
}

fn memories_for(state: &State, task: &Task) -> Vec<MemoryView> {
    state.memories_for(task, now()).into_iter().map(|memory| MemoryView::of(state, memory).shortened()).collect()
}
