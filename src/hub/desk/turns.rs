//! Starting and ending turns, with the snapshots around them.

use std::collections::{BTreeSet, HashSet};

use super::{Desk, OpenCall, Start, TurnNote, blobs_of, ref_name};
use crate::hub::{Hub, Result};
use crate::model::content::Change;
use crate::model::decision::Decision;
use crate::model::id::{PeerId, TurnId};
use crate::model::peer::OpenTurn;
use crate::model::state::State;
use crate::model::turns::attribution::CallKind;
use crate::model::turns::{NewTurn, SnapshotState, TurnState};
use crate::worktree::Snapshot;

/// More for the transaction that ends a turn.
type Also<'a> = &'a dyn Fn(&mut Decision<'_>) -> Result<()>;

impl Hub {
    /// Ends a turn wherever it is, and returns what changed during it that no call accounts for.
    pub(in crate::hub) fn end_turn(&self, turn: &OpenTurn, outcome: TurnState) -> Result<Vec<Change>> {
        if let Some(tree) = self.worktree_named(&turn.worktree) {
            return self.at_desk(&tree, |desk| {
                desk.roll_back_unfinished_undo(&turn.id)?;
                desk.end_turn(&turn.id, outcome)
            });
        }
        // The work tree is gone, but what its touches held is still in the private directory.
        self.at_desk(&self.worktree(), |desk| desk.seal_and_end(&turn.id, outcome, None, None, &|_| Ok(())))?;
        Ok(Vec::new())
    }
}

impl Desk<'_> {
    /// Starts a turn of the caller's. `also` adds to the same transaction.
    pub fn start_turn(
        &mut self,
        new: NewTurn,
        also: impl FnOnce(&mut Decision<'_>, &TurnId) -> Result<()>,
    ) -> Result<TurnId> {
        self.catch_up_with_private_work()?;
        let began_beside_private_work = self.private_worker()?.is_some();
        if !began_beside_private_work {
            self.tree.unhide_committed()?;
        }
        let before = self.try_snapshot(&[]);
        let id = self.hub.write(|decision| {
            let id = decision.start_turn(new)?;
            self.forget_ended(decision);
            also(decision, &id)?;
            Ok(id)
        })?;
        self.record_commits_or_log();
        let before = self.or_note_failure(&id, before)?.flatten();
        let peer = self.hub.read(|state| Ok((state.known_turn(&id)?.peer, state.sequence())));
        if let (Some(before), Ok((peer, since))) = (&before, peer) {
            // A command left running in an earlier turn may change files in this one.
            let lingering = self.notes.calls.iter_mut().filter(|it| it.call.writer.kind == CallKind::Background);
            for open in lingering.filter(|it| it.call.writer.peer == peer && matches!(it.start, Start::Nothing)) {
                (open.call.turn, open.call.since, open.start) = (id.clone(), since, Start::Snapshot(before.clone()));
                open.call.overlaps.clear();
            }
        }
        self.notes.turns.push(TurnNote { id: id.clone(), before, began_beside_private_work, private: BTreeSet::new() });
        Ok(id)
    }

    /// Drops notes that outlived their turn or session, as they do when a hook is killed between two writes.
    fn forget_ended(&mut self, state: &State) {
        let peers = state.peers();
        let is_open = |id: &TurnId| peers.iter().any(|peer| peer.turns.iter().any(|turn| turn.id == *id));
        let is_attached = |id: &PeerId| peers.iter().any(|peer| peer.id == *id && peer.attached_session().is_some());
        self.notes.turns.retain(|note| is_open(&note.id));
        self.notes.calls.retain(|OpenCall { call, .. }| {
            is_open(&call.turn) || (call.writer.kind == CallKind::Background && is_attached(&call.writer.peer))
        });
    }

    /// Returns what changed during the turn that no call accounts for.
    pub fn end_turn(&mut self, id: &TurnId, outcome: TurnState) -> Result<Vec<Change>> {
        self.end_turn_and(id, outcome, &|_| Ok(()))
    }

    pub fn end_turn_and(&mut self, id: &TurnId, outcome: TurnState, also: Also<'_>) -> Result<Vec<Change>> {
        let turn = self.hub.read(|state| Ok(state.known_turn(id)?))?;
        if turn.state != TurnState::Running {
            return Ok(Vec::new());
        }
        self.abandon_calls(|open| open.call.turn == *id)?;
        self.record_commits_or_log();
        let note = self.notes.turns.iter().find(|note| note.id == *id);
        let (before, is_before_private) =
            note.map_or((None, false), |it| (it.before.clone(), it.began_beside_private_work));
        let after = self.snapshot_for(id, &[])?;
        // This only feeds a warning, so a failure to work it out is no failure of the turn.
        let mut unexplained = self.unexplained(id, before.as_ref().zip(after.as_ref())).unwrap_or_default();
        let private_worker = self.private_worker()?;
        if private_worker.as_ref() == Some(&turn.peer) {
            self.hide(id, &unexplained.drain(..).map(|change| change.path).collect::<Vec<_>>())?;
            // The latest snapshot keeps its contents, so it must be one that lacks these.
            self.snapshot_for(id, &[])?;
        }
        self.notes.turns.retain(|note| note.id != *id);
        let (before, after) = (before.filter(|_| !is_before_private), after.filter(|_| private_worker.is_none()));
        let before = before.filter(|_| private_worker != Some(turn.peer));
        self.seal_and_end(id, outcome, before.as_ref(), after.as_ref(), also)?;
        if let Err(err) = self.tidy() {
            tracing::warn!("could not tidy the snapshot cache: {err}");
        }
        self.hub.read(|state| {
            self.keep_outlook(state);
            Ok(())
        })?;
        Ok(unexplained)
    }

    fn unexplained(&self, id: &TurnId, snapshots: Option<(&Snapshot, &Snapshot)>) -> Result<Vec<Change>> {
        let Some((before, after)) = snapshots else { return Ok(Vec::new()) };
        let (mut changes, privacy) = (self.tree.changes(before, after)?, self.tree.privacy()?);
        changes.retain(|change| !privacy.hides(change.path.as_str()));
        let brought: HashSet<_> =
            self.tree.head_moves(before, after, &changes)?.into_iter().map(|it| it.path).collect();
        self.hub.read(|state| {
            let own: HashSet<_> = state.touches(id).into_iter().map(|it| it.touch.change.path).collect();
            changes.retain(|change| {
                !own.contains(&change.path)
                    && !brought.contains(&change.path)
                    && !self.notes.calls.iter().any(|open| open.call.writer.names.include(&change.path))
                    && state.touches_of_path(&change.path).last().is_none_or(|last| last.change().after != change.after)
            });
            Ok(changes)
        })
    }

    fn seal_and_end(
        &self,
        id: &TurnId,
        outcome: TurnState,
        before: Option<&Snapshot>,
        after: Option<&Snapshot>,
        also: Also<'_>,
    ) -> Result<()> {
        let (touches, is_private): (Vec<_>, _) = self.hub.read(|state| {
            let touches = state.touches(id).into_iter().map(|it| it.touch).collect();
            Ok((touches, state.works_in_private(&state.known_turn(id)?.peer)))
        })?;
        let is_unchanged =
            || before.zip(after).is_none_or(|(a, b)| self.tree.changes(a, b).is_ok_and(|it| it.is_empty()));
        let snapshot = if !self.is_enabled() {
            SnapshotState::Disabled
        } else if touches.is_empty() && is_private {
            SnapshotState::Private
        } else if touches.is_empty() && is_unchanged() {
            SnapshotState::Empty
        } else {
            let (name, blobs) = (ref_name(id), blobs_of(&touches));
            // Undo needs only the touches' contents, so they are kept even if the whole trees cannot be.
            let sealed = self.tree.seal(&name, before, after, &blobs).or_else(|err| {
                tracing::warn!("the trees of turn {name} were not stored: {err}");
                self.tree.seal(&name, None, None, &blobs)
            });
            self.or_note_failure(id, sealed)?.map_or(SnapshotState::Failed, |()| SnapshotState::Stored)
        };
        let expired = self.hub.write_unasked(|decision| {
            let turn = decision.known_turn(id)?;
            let has_failed = snapshot == SnapshotState::Empty && turn.snapshot_error.is_some();
            decision.actor = turn.peer;
            decision.end_turn(id, outcome, if has_failed { SnapshotState::Failed } else { snapshot })?;
            also(decision)?;
            let keep =
                if snapshot == SnapshotState::Stored { self.hub.settings.snapshots.keep as usize } else { usize::MAX };
            Ok(decision.expire_turns(keep)?)
        })?;
        Ok(self.tree.drop_turns(&expired.iter().map(ref_name).collect::<Vec<_>>())?)
    }

    fn tidy(&mut self) -> Result<()> {
        self.latest = None;
        let mut blobs = self.hub.read(|state| {
            let open = state.peers().into_iter().flat_map(|peer| peer.turns);
            Ok(open.flat_map(|turn| state.touches(&turn.id)).flat_map(|it| it.change().blobs()).collect::<Vec<_>>())
        })?;
        let mut snapshots: Vec<_> = self.notes.turns.iter_mut().filter_map(|note| note.before.as_mut()).collect();
        for open in &mut self.notes.calls {
            match &mut open.start {
                Start::Snapshot(snapshot) => snapshots.push(snapshot),
                Start::Files(files) => blobs.extend(files.iter().filter_map(|(_, content)| content.blob())),
                Start::Nothing => {}
            }
        }
        Ok(self.tree.tidy(&mut snapshots, &blobs)?)
    }
}
