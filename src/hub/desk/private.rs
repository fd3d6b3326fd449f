//! Keeping private work out of touches and snapshots, its own and everyone else's.

use super::Desk;
use crate::hub::Result;
use crate::model::id::{PeerId, PeerName, TurnId};
use crate::model::path::RepoPath;
use crate::model::turns::attribution::Call;
use crate::model::turns::{Touch, TurnFact};

impl Desk<'_> {
    /// The peer that is in a private turn in this work tree.
    pub(super) fn private_worker(&self) -> Result<Option<PeerId>> {
        let here = self.tree.project().worktree_name();
        self.hub.read(|state| {
            let local = state.peer(&state.own(PeerName::local()));
            let local = local.filter(|peer| peer.turns.iter().any(|turn| turn.worktree == here));
            Ok(local.map(|peer| peer.id).filter(|id| state.works_in_private(id)))
        })
    }

    /// Hides what a private command has written so far, before anyone else's call copies it.
    pub fn catch_up_with_private_work(&mut self) -> Result<()> {
        self.private_worker()?.map_or(Ok(()), |worker| self.record_so_far(&worker))
    }

    /// Returns the touches that may be recorded. The rest are only counted.
    pub(super) fn withhold(&mut self, call: &Call, mut touches: Vec<Touch>) -> Result<Vec<Touch>> {
        let (worker, privacy) = (self.private_worker()?, self.tree.privacy()?);
        let may_be_theirs = |touch: &Touch| {
            worker.as_ref().is_some_and(|worker| *worker == call.writer.peer || touch.candidates.contains(worker))
        };
        let theirs: Vec<_> = touches.extract_if(.., |it| may_be_theirs(it)).map(|it| it.change.path).collect();
        let hidden = touches.extract_if(.., |it| privacy.hides(it.change.path.as_str())).map(|it| it.change.path);
        self.count_private(&call.turn, &hidden.collect::<Vec<_>>())?;
        self.hide(&call.turn, &theirs)?;
        Ok(touches)
    }

    pub(super) fn hide(&mut self, turn: &TurnId, paths: &[RepoPath]) -> Result<()> {
        if !paths.is_empty() {
            self.tree.hide(paths)?;
            self.forget_snapshot();
        }
        self.count_private(turn, paths)
    }

    /// Each file counts once in a turn.
    fn count_private(&mut self, turn: &TurnId, paths: &[RepoPath]) -> Result<()> {
        let mut note = self.notes.turns.iter_mut().find(|note| note.id == *turn);
        let is_new = |path: &&RepoPath| note.as_mut().is_none_or(|note| note.private.insert((*path).clone()));
        let files = paths.iter().filter(is_new).count();
        if files == 0 {
            return Ok(());
        }
        self.hub.write_unasked(|decision| {
            decision.actor = decision.known_turn(turn)?.peer;
            Ok(decision.emit(TurnFact::Withheld { turn: turn.clone(), files })?)
        })
    }
}
