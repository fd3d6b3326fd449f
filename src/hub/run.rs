//! `ahub run`: any program's work as one turn.

use std::ffi::OsString;

use super::desk::{OpenCall, Start, new_call};
use super::turns::TurnView;
use super::{Caller, Error, Hub, Result, now};
use crate::model::id::{PeerName, TurnId};
use crate::model::tool::shell;
use crate::model::turns::attribution::{CallKind, Ending, Writer};
use crate::model::turns::{NewTurn, TurnState};
use crate::sys::process;

/// A turn whose program is running.
pub struct Run {
    hub: Hub,
    turn: TurnId,
}

impl Hub {
    /// Starts a turn of `peer`, whom the caller names and need not be.
    pub fn start_run(self, peer: PeerName, command: &[OsString]) -> Result<Run> {
        self.check_settings()?;
        let launcher = self.read(|state| {
            let launcher = self.caller.peer_id(state);
            let is_taken = peer.is_user()
                || state.peer(&state.own(peer.clone())).is_some_and(|it| it.attached_session().is_some());
            if is_taken && self.caller != Caller::Person {
                return Err(Error::Impersonation { own: launcher.map(|id| id.local), claimed: peer.clone() });
            }
            Ok(launcher)
        })?;
        let hub = self.for_caller(Caller::named(peer));
        hub.create()?;
        hub.sweep()?;
        hub.drop_lost_snapshots(false)?;

        let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
        let line = shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default();
        let (names, _) = hub.names_in(&shell::inspect(&line).mentions);
        let turn = hub.at_desk(&hub.require_worktree()?, |desk| {
            let new = NewTurn {
                worktree: hub.project.worktree_name(),
                prompt: None,
                process: process::current(),
                undoes: Vec::new(),
            };
            let turn = desk.start_turn(new, |_, _| Ok(()))?;
            let start = desk
                .snapshot_for(&turn, &names.paths().cloned().collect::<Vec<_>>())?
                .map_or(Start::Nothing, Start::Snapshot);
            let call = hub.read(|state| {
                let writer = Writer { peer: state.known_turn(&turn)?.peer, kind: CallKind::Run, names };
                Ok(new_call(writer, turn.clone(), state))
            })?;
            // The shell call that launched this is only waiting for it.
            let is_launcher =
                |writer: &Writer| Some(&writer.peer) == launcher.as_ref() && writer.kind != CallKind::Background;
            desk.open_call(OpenCall { id: turn.to_string(), lane: None, call, start }, is_launcher);
            Ok(turn)
        })?;
        Ok(Run { hub, turn })
    }
}

impl Run {
    /// Ends the turn, and returns it with any conflict warnings.
    pub fn finish(self, outcome: TurnState) -> Result<(TurnView, String)> {
        let Self { hub, turn } = self;
        let warnings = hub.at_desk(&hub.worktree(), |desk| {
            let mut warnings = String::new();
            for open in desk.take_calls(|open| open.call.turn == turn) {
                let touches = desk.infer_touches(&open, Ending::Returned(now()))?;
                warnings += &desk.record(&open.call, touches, false)?;
            }
            desk.end_turn(&turn, outcome)?;
            Ok(warnings)
        })?;
        Ok((hub.read(|state| Ok(TurnView::of(state, &state.known_turn(&turn)?)))?, warnings))
    }
}
