//! Taking back one turn's changes while everyone else's stay.

mod context;
mod error;
mod plan;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use context::Forgetting;
pub use error::UndoError;
use plan::{Plan, Selection};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conflicts::Survey;
use super::desk::{Desk, ref_name};
use super::turns::{ChangeKind, FileView};
use super::{Caller, Error, Hub, Result};
use crate::model::content::Change;
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerRef, TaskRef, TurnId, TurnRef};
use crate::model::mail::Topic;
use crate::model::peer::Session;
use crate::model::state::State;
use crate::model::text::{inert, list, some_of, words};
use crate::model::turns::{NewTurn, Turn, TurnState};
use crate::sys::process;
use crate::worktree::Applied;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    #[serde(flatten)]
    pub target: Target,
    /// Without it, nothing changes.
    #[serde(default)]
    pub apply: bool,
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    /// Take back uncertain changes too.
    #[serde(default)]
    pub uncertain: bool,
    /// Drop the turn from its agent's conversation too.
    #[serde(default)]
    pub context: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Target {
    Turn(TurnRef),
    Task(TaskRef),
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct UndoView {
    pub applied: bool,
    pub undoes: Vec<TurnRef>,
    pub peers: Vec<PeerRef>,
    /// The turn that records this undo, and by which it can be undone.
    pub turn: Option<TurnRef>,
    pub files: Vec<UndoFile>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct UndoFile {
    #[serde(flatten)]
    pub file: FileView,
    /// What the undo does to the file. `None` if it leaves it as it is.
    pub effect: Option<ChangeKind>,
    /// Whether later changes to the file are kept by a merge.
    pub merged: bool,
    /// Why some or all of the turn's change stays.
    pub left: Option<Left>,
}

words! {
    Left {
        Uncertain = "uncertain",
        NotCovered = "not_covered",
        AlreadyUndone = "already_undone",
    }
}

impl Hub {
    pub(super) fn undo(&self, request: &Undo) -> Result<UndoView> {
        if request.context && (matches!(request.target, Target::Task(_)) || !request.paths.is_empty()) {
            return Err(Error::invalid("only one whole turn can be dropped from a conversation", "name just the turn"));
        }
        if request.apply && self.log.exists() {
            self.sweep()?;
        }
        let selection = Selection { paths: self.patterns(&request.paths, Self::path)?, uncertain: request.uncertain };
        let turns = self.read(|state| self.undoable_turns(state, request))?;
        let forget = request.context.then(|| self.prepare_to_forget(&turns[0])).transpose()?;
        let place = &turns[0].worktree;
        let tree = self
            .worktree_named(place)
            .ok_or_else(|| UndoError::WorktreeGone { name: place.0.clone(), turn: turns[0].id.local })?;
        let plan = || self.read(|state| Plan::new(state, &tree, &turns, &request.target, &selection));
        let outcome = if request.apply {
            self.at_desk(&tree, |desk| desk.carry_out(plan()?, &turns))
        } else {
            plan().map(|plan| (plan.files, None))
        };
        if request.apply && matches!(outcome, Err(Error::Undo(UndoError::Lost { .. }))) {
            self.drop_lost_snapshots(true)?;
        }
        let (files, turn) = outcome?;
        forget.filter(|_| turn.is_some()).map_or(Ok(()), |forget| forget())?;
        self.read(|state| {
            let peers: BTreeSet<_> = turns.iter().map(|turn| state.short(&turn.peer)).collect();
            Ok(UndoView {
                applied: turn.is_some(),
                undoes: state.shorts(turns.iter().map(|turn| &turn.id)),
                peers: peers.into_iter().collect(),
                turn: turn.map(|id| state.short(&id)),
                files,
            })
        })
    }

    /// Oldest first, not empty, and all in one work tree.
    fn undoable_turns(&self, state: &State, request: &Undo) -> Result<Vec<Turn>> {
        let turns = match &request.target {
            Target::Turn(name) => vec![state.find_turn(name)?],
            Target::Task(name) => {
                let turns = state.find_task(name)?.turns.into_iter().map(|id| state.known_turn(&id));
                Some(turns.collect::<Result<Vec<_>, _>>()?)
                    .filter(|it| !it.is_empty())
                    .ok_or(UndoError::NoTurns(name.clone()))?
            }
        };
        let me = self.caller.peer_id(state).and_then(|id| state.peer(&id));
        for turn in &turns {
            let (id, peer) = (state.short(&turn.id), state.short(&turn.peer));
            let is_mine = me.as_ref().is_some_and(|me| match &self.caller {
                Caller::Session { .. } => {
                    turn.session.is_some() && turn.session == me.session.as_ref().map(Session::key)
                }
                Caller::Person | Caller::Named(_) => me.id == turn.peer,
            });
            let refusal = match turn.snapshot {
                _ if !is_mine && self.caller != Caller::Person => UndoError::NotYours { turn: id, peer },
                _ if !state.is_own(&turn.id) => UndoError::Elsewhere(id),
                snapshot if snapshot.is_missing() => UndoError::NotStored { turn: id, snapshot },
                _ if turn.worktree != turns[0].worktree => UndoError::SeveralWorktrees,
                _ => match turn.snapshot_error.clone().filter(|_| request.paths.is_empty()) {
                    Some(reason) => UndoError::Incomplete { turn: id, reason },
                    None => continue,
                },
            };
            return Err(refusal.into());
        }
        if self.settings.snapshots.enabled { Ok(turns) } else { Err(UndoError::CannotSave.into()) }
    }
}

impl Desk<'_> {
    /// What is about to be overwritten is stored and logged first, so that a kill at any point can be put right.
    fn carry_out(&mut self, plan: Plan, undone: &[Turn]) -> Result<(Vec<UndoFile>, Option<TurnId>)> {
        let Plan { files, touches, texts } = plan;
        if touches.is_empty() {
            return Ok((files, None));
        }
        let changes: Vec<_> = touches.iter().map(|touch| touch.change.clone()).collect();
        // Unless later changes are merged in, the undone turn's ref already holds both versions of every file.
        let sealed = self.tree.sealed_blobs(undone.iter().map(|turn| ref_name(&turn.id)))?;
        let mut blobs = Vec::new();
        for text in &texts {
            if !sealed.contains(&self.tree.hash(text)?) {
                blobs.push(self.tree.keep(text)?);
            }
        }
        self.tree.flush(&blobs)?;
        let mut told = self.hub.read(|state| {
            // This peer is told in any case, so its own work need not be traced.
            let survey = Survey::new(state, &self.tree, Some(&undone[0].peer));
            let stakes = changes.iter().map(|it| Ok(survey.stakes_on_disk(&it.path)?.0)).collect::<Result<Vec<_>>>()?;
            Ok(stakes.into_iter().flatten().map(|stake| stake.peer).collect::<BTreeSet<_>>())
        })?;
        told.extend(undone.iter().map(|turn| turn.peer.clone()));

        let undoes = undone.iter().map(|turn| turn.id.clone()).collect();
        let new = NewTurn {
            worktree: self.tree.project().worktree_name(),
            prompt: None,
            process: process::current(),
            undoes,
        };
        let turn = self.start_turn(new, |decision, turn| Ok(decision.record_touches(turn, touches, u64::MAX)?))?;
        self.forget_snapshot();
        let failure: Error = match self.tree.apply(&changes) {
            Ok(Applied::Done) => {
                self.end_turn_and(&turn, TurnState::Completed, &|decision| tell(decision, &told, undone, &changes))?;
                return Ok((files, Some(turn)));
            }
            Ok(Applied::Moved(path)) => UndoError::Moved(path).into(),
            Err(err) => err.into(),
        };
        self.roll_back_unfinished_undo(&turn)?;
        self.end_turn(&turn, TurnState::Failed)?;
        Err(failure)
    }

    /// Puts back whatever an undo that did not finish had already written, so that it is all or nothing.
    pub(super) fn roll_back_unfinished_undo(&mut self, turn: &TurnId) -> Result<()> {
        let touches = self.hub.read(|state| {
            let is_unfinished_undo =
                state.turn(turn).is_some_and(|it| it.state == TurnState::Running && !it.undoes.is_empty());
            Ok(if is_unfinished_undo { state.touches(turn) } else { Vec::new() })
        })?;
        if touches.is_empty() {
            return Ok(());
        }
        let mut written = Vec::new();
        for Change { path, before, after } in touches.iter().map(|touch| touch.change().clone()) {
            if self.tree.peek(&path)?.0 == after {
                written.push(Change { path, before: after, after: before });
            }
        }
        self.forget_snapshot();
        if let Applied::Moved(path) = self.tree.apply(&written)? {
            return Err(UndoError::Moved(path).into());
        }
        self.hub.write_unasked(|decision| Ok(decision.withdraw_touches(touches.into_iter().map(|it| it.id).collect())?))
    }
}

/// It starts no turn: an agent woken to hear that its work was taken back might well do it again.
fn tell(decision: &mut Decision<'_>, peers: &BTreeSet<PeerId>, undone: &[Turn], changes: &[Change]) -> Result<()> {
    let paths: Vec<_> = changes.iter().map(|change| inert(change.path.as_str())).collect();
    let turns =
        list(undone.iter().map(|turn| format!("{}'s turn {}", decision.short(&turn.peer), decision.short(&turn.id))));
    let actor = decision.actor.clone();
    let news = format!(
        "{} undid {turns}, which changed {}. Read those files again before you edit them.",
        decision.short(&actor),
        some_of(&paths)
    );
    for peer in peers.iter().filter(|peer| **peer != actor) {
        decision.notify(peer, Topic::Aside, news.clone())?;
    }
    Ok(())
}
