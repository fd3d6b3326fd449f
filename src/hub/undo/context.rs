//! `undo --context`: dropping a turn from its agent's conversation, which only Codex can do.

use crate::hub::crew::workers::FORGET_TURN;
use crate::hub::session::Doorstep;
use crate::hub::waking::{Miss, Resident};
use crate::hub::{Error, Hub, Result};
use crate::model::peer::Sighting;
use crate::model::turns::Turn;

/// Drops the latest turn of a session that has been found idle.
pub type Forgetting = Box<dyn FnOnce() -> Result<(), Miss>>;

impl Hub {
    /// Whatever can be refused is refused here, before any file has changed.
    pub(super) fn prepare_to_forget(&self, turn: &Turn) -> Result<Box<dyn FnOnce() -> Result<()> + '_>> {
        let (id, is_latest) = self.read(|state| {
            let latest = state.turns().rfind(|it| it.peer == turn.peer && it.undoes.is_empty());
            Ok((state.short(&turn.id), latest.is_some_and(|it| it.id == turn.id && it.ended.is_some())))
        })?;
        let refusal = |why: &str| {
            Error::invalid(
                format!("turn {id} cannot be dropped from its conversation: {why}"),
                "leave out `--context` to undo only its changes",
            )
        };
        let Some(session) = turn.session.as_deref().and_then(|it| it.strip_prefix("codex:")) else {
            return Err(refusal("only Codex can do that"));
        };
        if !is_latest {
            return Err(refusal("it is not the latest turn of an idle session"));
        }
        if let Some(worker) = self.worker(&turn.peer.local).filter(|it| it.session == session && it.is_running()) {
            if worker.reviews_afresh {
                return Err(refusal("a fresh reviewer changes conversations"));
            }
            return Ok(Box::new(move || {
                worker.signal(FORGET_TURN);
                self.await_start(&worker, || worker.is_running())
            }));
        }
        let is_its_own = |it: &Resident| it.peer == turn.peer && it.address.session == session;
        let resident =
            self.agenda()?.sessions.into_iter().find(is_its_own).ok_or_else(|| refusal("its session is over"))?;
        let forget = self.daemon.prepare_to_forget(&resident).map_err(|miss| refusal(miss.reason()))?;
        Ok(Box::new(move || {
            let failure = |miss: Miss| {
                crate::sys::Error::failed(
                    "drop the turn from its conversation, though its changes are undone",
                    miss.reason().to_owned(),
                )
            };
            forget().map_err(failure)?;
            // Codex reports the end of the session, and its new start only at the next prompt.
            let seen = Sighting { client: resident.client, id: resident.address.session.clone(), pid: None };
            self.write_unasked(|decision| Ok(decision.attach(&seen, resident.process, false)?))?;
            Doorstep::of(self, &resident.peer).set_address(&resident.address)
        }))
    }
}
