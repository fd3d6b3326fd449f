//! What starting, extending and ending a turn records.

use serde::{Deserialize, Serialize};

use super::record::kept_slot;
use super::{Origin, SnapshotState, Touch, TouchId, TurnFact, TurnState};
use crate::model::content::Content;
use crate::model::decision::Decision;
use crate::model::id::{CloneName, PeerId, TaskId, TurnId, TurnNumber};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::peer::{OpenTurn, Session};
use crate::model::process::ProcessId;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, hashed};

pub struct NewTurn {
    pub worktree: WorktreeName,
    pub prompt: Option<String>,
    pub process: Option<ProcessId>,
    pub undoes: Vec<TurnId>,
}

/// What a peer is warned of only once: another peer's work, for one task, in one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warned {
    /// For a change on the upstream, which is no peer's, the one who is warned.
    pub other: PeerId,
    pub task: Option<TaskId>,
    pub path: RepoPath,
    /// The upstream's version of the file, so that each new one is news.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Content>,
}

impl Warned {
    /// A new session under an old name has heard nothing yet, so sessions are part of the key.
    pub(super) fn slot(&self, state: &State, peer: &PeerId) -> Slot<()> {
        let session = |id| state.session_key(id);
        let key = serde_json::to_string(&(peer, session(peer), session(&self.other), self)).expect("plain values");
        hashed("warned", &key, "")
    }
}

/// A file in which two work trees would conflict if they were merged. Their peers are told when it appears.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Divergence {
    /// In order of name.
    pub worktrees: [WorktreeName; 2],
    pub path: String,
}

impl Divergence {
    pub(super) fn slot(&self, clone: &CloneName) -> Slot<Self> {
        Slot::new(format!("divergences/{clone}"), serde_json::to_string(self).expect("plain values"))
    }
}

impl State {
    /// Those of this clone that have been told of and not yet seen to go.
    pub fn divergences(&self) -> Vec<Divergence> {
        self.rows.scan(&Slot::new(format!("divergences/{}", self.user().clone), ""))
    }

    pub fn was_warned(&self, peer: &PeerId, warned: &Warned) -> bool {
        self.rows.get(&warned.slot(self, peer)).is_some()
    }
}

impl Decision<'_> {
    pub fn start_turn(&mut self, new: NewTurn) -> Result<TurnId, Refusal> {
        let id = self.own(TurnNumber(self.counters().turns + 1));
        let session = self.known_peer(&self.actor)?.attached_session().map(Session::key);
        let (NewTurn { worktree, prompt, process, undoes }, private) = (new, self.works_in_private(&self.actor));
        let turn = OpenTurn { id: id.clone(), worktree, prompt, process, private };
        self.emit(TurnFact::Started { turn, session, undoes })?;
        Ok(id)
    }

    /// Adds touches to a turn, each with the task that its peer has in progress.
    ///
    /// `since` is when the call that made them began. Another turn that was unsure of the same change since then
    /// loses it to a touch that is certain.
    pub fn record_touches(&mut self, turn: &TurnId, mut touches: Vec<Touch>, since: u64) -> Result<(), Refusal> {
        if touches.is_empty() {
            return Ok(());
        }
        let active = self.active_claims(&self.known_turn(turn)?.peer);
        let mut doubts = Vec::new();
        for touch in touches.iter_mut().filter(|touch| touch.origin != Origin::Undo) {
            let claim = active.iter().rev().find(|claim| active.len() == 1 || claim.covers(&touch.change.path));
            touch.task = claim.map(|claim| claim.task.clone());
            if touch.is_certain() && self.sequence() > since {
                let others = self.touches_of_path(&touch.change.path).into_iter().filter(|it| it.seq > since);
                doubts
                    .extend(others.filter(|it| !it.touch.is_certain() && *it.change() == touch.change).map(|it| it.id));
            }
        }
        self.emit(TurnFact::Touched { turn: turn.clone(), touches })?;
        self.withdraw_touches(doubts)
    }

    pub fn withdraw_touches(&mut self, touches: Vec<TouchId>) -> Result<(), Refusal> {
        if touches.is_empty() { Ok(()) } else { self.emit(TurnFact::Withdrawn { touches }) }
    }

    pub(in crate::model) fn adopt_touches(&mut self, task: &TaskId) -> Result<(), Refusal> {
        for turn in self.known_peer(&self.actor)?.turns {
            self.emit(TurnFact::Adopted { turn: turn.id, task: task.clone() })?;
        }
        Ok(())
    }

    pub fn end_turn(&mut self, turn: &TurnId, state: TurnState, snapshot: SnapshotState) -> Result<(), Refusal> {
        let ended = self.known_turn(turn)?;
        self.emit(TurnFact::Ended { turn: turn.clone(), state, snapshot })?;
        if ended.undoes.is_empty() && self.known_peer(&ended.peer)?.turns.is_empty() {
            self.complete_accepted(&ended.peer)?;
        }
        Ok(())
    }

    /// Lets go of all but the newest `keep` snapshots and those of unfinished tasks, and says which went.
    pub fn expire_turns(&mut self, keep: usize) -> Result<Vec<TurnId>, Refusal> {
        let mut older = self.rows.scan(&kept_slot(None));
        older.retain(|kept| self.is_own(&kept.turn));
        older.truncate(older.len().saturating_sub(keep));
        older.retain(|kept| !kept.tasks.iter().filter_map(|id| self.task(id)).any(|task| task.state.is_open()));
        let turns: Vec<_> = older.into_iter().map(|kept| kept.turn).collect();
        self.drop_snapshots(turns.clone(), SnapshotState::Expired)?;
        Ok(turns)
    }

    pub fn drop_snapshots(&mut self, turns: Vec<TurnId>, snapshot: SnapshotState) -> Result<(), Refusal> {
        if turns.is_empty() { Ok(()) } else { self.emit(TurnFact::Dropped { turns, snapshot }) }
    }
}
