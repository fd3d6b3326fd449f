//! The ways in which the record of turns may change.

use serde::{Deserialize, Serialize};

use super::record::{Kept, kept_slot, touch_slot};
use super::{Divergence, Recorded, SnapshotState, Tokens, Touch, TouchId, Turn, TurnState, Warned};
use crate::model::board::{Task, add_once};
use crate::model::content::{Content, Uncovered};
use crate::model::event::Stamp;
use crate::model::id::{PeerId, PeerRef, TaskId, TurnId};
use crate::model::peer::OpenTurn;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::{count, inert, list, some_of};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TurnFact {
    Started {
        turn: OpenTurn,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        session: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        undoes: Vec<TurnId>,
    },
    Touched {
        turn: TurnId,
        touches: Vec<Touch>,
    },
    /// It changed this many more files, which are private.
    Withheld {
        turn: TurnId,
        files: usize,
    },
    /// A claim takes the turn's touches that have no task.
    Adopted {
        turn: TurnId,
        task: TaskId,
    },
    /// The changes turned out to be someone else's, or were never made.
    Withdrawn {
        touches: Vec<TouchId>,
    },
    SnapshotFailed {
        turn: TurnId,
        reason: String,
    },
    Ended {
        turn: TurnId,
        state: TurnState,
        snapshot: SnapshotState,
    },
    Spent {
        turn: TurnId,
        tokens: Tokens,
    },
    /// The turns' contents are gone.
    Dropped {
        turns: Vec<TurnId>,
        snapshot: SnapshotState,
    },
    /// The person had these touches' contents removed.
    Purged {
        touches: Vec<TouchId>,
    },
    /// The turn changed files that hold other peers' work, and both sides were told.
    Collided {
        turn: TurnId,
        with: Vec<Warned>,
    },
    /// Work trees would no longer merge in some files, or would again.
    Diverged {
        appeared: Vec<Divergence>,
        gone: Vec<Divergence>,
    },
}

impl TurnFact {
    /// The turns whose record it changes.
    pub(in crate::model) fn turns(&self) -> Vec<&TurnId> {
        match self {
            Self::Started { turn, undoes, .. } => undoes.iter().chain([&turn.id]).collect(),
            Self::Touched { turn, touches } => {
                touches.iter().flat_map(|touch| &touch.reverts).map(|id| &id.0).chain([turn]).collect()
            }
            Self::Withheld { turn, .. }
            | Self::Adopted { turn, .. }
            | Self::SnapshotFailed { turn, .. }
            | Self::Ended { turn, .. }
            | Self::Spent { turn, .. }
            | Self::Collided { turn, .. } => vec![turn],
            Self::Withdrawn { touches } | Self::Purged { touches } => touches.iter().map(|id| &id.0).collect(),
            Self::Dropped { turns, .. } => turns.iter().collect(),
            Self::Diverged { .. } => Vec::new(),
        }
    }

    pub fn summary(&self, state: &State, actor: &PeerRef) -> String {
        let named = |id: &TurnId| match state.turn(id) {
            Some(turn) => format!("{}'s turn {}", state.short(&turn.peer), state.short(id)),
            None => format!("turn {}", state.short(id)),
        };
        match self {
            Self::Started { turn, undoes, .. } if undoes.is_empty() => format!("{} started", named(&turn.id)),
            Self::Started { turn, undoes, .. } => {
                format!("{} undoes turn {}", named(&turn.id), list(state.shorts(undoes)))
            }
            Self::Touched { turn, touches } => {
                let mut paths: Vec<_> = touches.iter().map(|touch| inert(touch.change.path.as_str())).collect();
                paths.dedup();
                format!("{} changed {}", named(turn), some_of(&paths))
            }
            Self::Withheld { turn, files } => format!("{} changed {}", named(turn), count(*files, "private file")),
            Self::Adopted { turn, task } => format!("{} is for task {}", named(turn), state.short(task)),
            Self::Withdrawn { touches } => format!("{} withdrawn", count(touches.len(), "change")),
            Self::SnapshotFailed { turn, .. } => format!("a snapshot of {} failed", named(turn)),
            Self::Ended { turn, state, .. } => format!("{} ended: {state}", named(turn)),
            Self::Spent { turn, tokens } => {
                format!("{} used {} tokens in and {} out", named(turn), tokens.input, tokens.output)
            }
            Self::Dropped { turns, snapshot } => {
                format!("snapshots {snapshot}: turn {}", some_of(&state.shorts(turns)))
            }
            Self::Purged { touches } => format!("{actor} purged the contents of {}", count(touches.len(), "change")),
            Self::Diverged { appeared, gone } => {
                let (what, which) = if appeared.is_empty() { ("merge again", gone) } else { ("conflict", appeared) };
                let paths: Vec<_> = which.iter().map(|it| inert(&it.path)).collect();
                format!("work trees {what} in {}", some_of(&paths))
            }
            Self::Collided { turn, with } => {
                let show = |it: &Warned| match it.upstream {
                    Some(_) => format!("the upstream in {}", inert(it.path.as_str())),
                    None => format!("{} in {}", state.short(&it.other), inert(it.path.as_str())),
                };
                format!(
                    "conflict: {} met the work of {}",
                    named(turn),
                    some_of(&with.iter().map(show).collect::<Vec<_>>())
                )
            }
        }
    }
}

pub(in crate::model) fn apply(state: &mut State, stamp: &Stamp, fact: &TurnFact) -> Result<(), Refusal> {
    match fact {
        TurnFact::Started { turn, session, undoes } => start(state, stamp, turn, session.clone(), undoes.clone())?,
        TurnFact::Touched { turn, touches } => {
            let mut turn = running(state, turn)?;
            for mut touch in touches.iter().cloned() {
                touch.task.take_if(|task| was_lost(state, &turn, task));
                let (id, peer, worktree) =
                    (TouchId(turn.id.clone(), turn.touches), turn.peer.clone(), turn.worktree.clone());
                state.put_touch(&Recorded { id, peer, worktree, seq: stamp.seq, touch: touch.clone(), undone: false });
                turn.touches += 1;
                if let Some(task) = &touch.task {
                    link(state, &mut turn, task);
                    state.note_touched(task, stamp.at);
                }
            }
            state.put_turn(&turn);
        }
        TurnFact::Withheld { turn, files } => {
            let turn = running(state, turn)?;
            state.put_turn(&Turn { private_files: turn.private_files.saturating_add(*files), ..turn });
        }
        TurnFact::Adopted { turn, task } => {
            let turn = running(state, turn)?;
            if !was_lost(state, &turn, task) {
                adopt(state, turn, task);
            }
        }
        TurnFact::Withdrawn { touches } => {
            for touch in touches.iter().filter_map(|id| state.touch(id)).collect::<Vec<_>>() {
                state.rows.remove(touch.path_slot());
                state.rows.remove(touch_slot(touch.turn(), Some(touch.id.1)));
            }
        }
        TurnFact::SnapshotFailed { turn, reason } => {
            let turn = running(state, turn)?;
            state.put_turn(&Turn { snapshot_error: Some(reason.clone()), ..turn });
        }
        TurnFact::Ended { turn, state: outcome, snapshot } => {
            let turn = Turn { state: *outcome, snapshot: *snapshot, ended: Some(stamp.at), ..running(state, turn)? };
            end(state, &turn);
        }
        TurnFact::Spent { turn, tokens } => state.put_turn(&Turn { tokens: Some(*tokens), ..state.known_turn(turn)? }),
        TurnFact::Dropped { turns, snapshot } => {
            for turn in turns.iter().filter_map(|id| state.turn(id)).collect::<Vec<_>>() {
                state.touches(&turn.id).iter().for_each(|touch| state.rows.remove(touch.path_slot()));
                state.rows.remove(kept_slot(Some(&turn.id)));
                state.put_turn(&Turn { snapshot: *snapshot, ..turn });
            }
        }
        TurnFact::Purged { touches } => {
            for mut touch in touches.iter().filter_map(|id| state.touch(id)).collect::<Vec<_>>() {
                for content in [&mut touch.touch.change.before, &mut touch.touch.change.after] {
                    *content = content.blob().map_or(*content, |_| Content::NotCovered(Uncovered::Purged));
                }
                state.put_touch(&touch);
            }
        }
        TurnFact::Diverged { appeared, gone } => {
            for it in gone {
                state.rows.remove(it.slot(&stamp.by.clone));
            }
            for it in appeared {
                state.rows.put(it.slot(&stamp.by.clone), it);
            }
        }
        TurnFact::Collided { turn, with } => {
            let peer = state.known_turn(turn)?.peer;
            for warned in with {
                state.rows.put(warned.slot(state, &peer), &());
            }
        }
    }
    Ok(())
}

/// Whether the turn's peer worked on the task offline, after a peer of another clone had claimed it.
fn was_lost(state: &State, turn: &Turn, task: &TaskId) -> bool {
    let is_anothers = |task: Task| {
        task.owner.is_some_and(|owner| owner.clone != turn.peer.clone) && !task.helpers.contains(&turn.peer)
    };
    !state.claims_of(&turn.peer).iter().any(|claim| claim.task == *task) && state.task(task).is_some_and(is_anothers)
}

fn running(state: &State, id: &TurnId) -> Result<Turn, Refusal> {
    let turn = state.known_turn(id)?;
    if turn.state == TurnState::Running { Ok(turn) } else { Err(Refusal::TurnEnded(state.short(id))) }
}

fn start(
    state: &mut State,
    stamp: &Stamp,
    open: &OpenTurn,
    session: Option<String>,
    undoes: Vec<TurnId>,
) -> Result<(), Refusal> {
    let number = open.id.local.0;
    if number <= state.counters().turns && state.turn(&open.id).is_some() {
        return Err(Refusal::Duplicate(format!("turn {}", open.id)));
    }
    state.put_turn(&Turn {
        id: open.id.clone(),
        peer: stamp.by.clone(),
        session,
        worktree: open.worktree.clone(),
        state: TurnState::Running,
        snapshot: SnapshotState::Pending,
        snapshot_error: None,
        started: stamp.at,
        ended: None,
        task: sole_task(state, &stamp.by).filter(|_| undoes.is_empty()),
        touched_for: Vec::new(),
        undoes,
        touches: 0,
        private_files: 0,
        tokens: None,
    });
    state.update_peer(&stamp.by, |peer| {
        peer.turns.push(open.clone());
        peer.worktree = Some(open.worktree.clone());
    });
    state.update_counters(|counters| counters.turns = counters.turns.max(number));
    Ok(())
}

fn adopt(state: &mut State, mut turn: Turn, task: &TaskId) {
    if state.task(task).is_some_and(|task| task.draft.private) {
        state.update_peer(&turn.peer, |peer| peer.turns.iter_mut().for_each(|open| open.private = true));
    } else {
        for mut orphan in state.touches(&turn.id).into_iter().filter(|it| it.touch.task.is_none()) {
            orphan.touch.task = Some(task.clone());
            state.put_touch(&orphan);
            link(state, &mut turn, task);
        }
    }
    turn.task = Some(task.clone());
    state.put_turn(&turn);
}

fn sole_task(state: &State, peer: &PeerId) -> Option<TaskId> {
    let mut active = state.active_claims(peer).into_iter();
    active.next().filter(|_| active.next().is_none()).map(|claim| claim.task)
}

fn end(state: &mut State, turn: &Turn) {
    state.put_turn(turn);
    state.update_peer(&turn.peer, |peer| {
        peer.turns.retain(|open| open.id != turn.id);
        if peer.turns.is_empty() {
            peer.hop = None;
        }
    });
    if turn.snapshot == SnapshotState::Stored {
        state.rows.put(kept_slot(Some(&turn.id)), &Kept { turn: turn.id.clone(), tasks: turn.touched_for.clone() });
    }
    if !turn.undoes.is_empty() {
        for reverted in state.touches(&turn.id).into_iter().flat_map(|undo| undo.touch.reverts) {
            set_undone(state, &reverted, true);
        }
    }
}

/// Undoing an undo brings back what that had taken away.
fn set_undone(state: &mut State, id: &TouchId, undone: bool) {
    let mut pending = vec![(id.clone(), undone)];
    while let Some((id, undone)) = pending.pop() {
        let Some(touch) = state.touch(&id) else { continue };
        let earlier = touch.touch.reverts.iter().filter(|other| **other < id);
        pending.extend(earlier.map(|other| (other.clone(), !undone)));
        state.put_touch(&Recorded { undone, ..touch });
    }
}

fn link(state: &mut State, turn: &mut Turn, task: &TaskId) {
    if turn.touched_for.contains(task) {
        return;
    }
    turn.touched_for.push(task.clone());
    if let Some(old) = state.task(task) {
        let mut task: Task = old.clone();
        task.turns.push(turn.id.clone());
        add_once(&mut task.authors, &turn.peer);
        state.put_task(Some(&old), &task);
    }
}
