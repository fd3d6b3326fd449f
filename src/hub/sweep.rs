//! What dead processes left unfinished.
//!
//! Reads only show it as it truly is. The next write that cares, or the daemon, records it.

use jiff::SignedDuration;

use super::{Hub, Result, now};
use crate::model::decision::Decision;
use crate::model::mail::{Delivery, DeliveryState, Route, Step};
use crate::model::peer::{OpenTurn, Peer, Presence};
use crate::model::turns::TurnState;
use crate::sys::process;

/// How long a client has to show that a message woke it.
pub const RECEIPT_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

/// Whether the peer's client ended without saying so.
pub(super) fn has_died(peer: &Peer) -> bool {
    peer.attached_session().and_then(|session| session.process.as_ref()).is_some_and(process::is_gone)
}

/// Whether nothing is left that could end the turn.
pub(super) fn is_orphaned(peer: &Peer, turn: &OpenTurn) -> bool {
    turn.process.as_ref().map_or_else(|| peer.attached_session().is_none() || has_died(peer), process::is_gone)
}

/// Why a delivery that is still marked as on its way is no longer known to be.
pub(super) fn doubt_about(delivery: &Delivery) -> Option<&'static str> {
    let step = delivery.latest().filter(|step| step.state == DeliveryState::Dispatching)?;
    if step.route == Some(Route::Wake) {
        // The receipt comes from the client's own hook, whatever has become of the daemon.
        (now() >= delivery.updated() + RECEIPT_TIMEOUT).then_some("the client gave no receipt in time")
    } else {
        step.courier.as_ref().is_none_or(process::is_gone).then_some("the process that was delivering it died")
    }
}

pub(super) fn true_state(delivery: &Delivery) -> DeliveryState {
    doubt_about(delivery).map_or(delivery.state(), |_| DeliveryState::NeedsReview)
}

pub(super) fn doubt_deliveries(decision: &mut Decision<'_>) -> Result<()> {
    let doubtful: Vec<_> = decision.mailboxes().filter_map(|it| Some((doubt_about(&it)?, it.id))).collect();
    for (reason, id) in doubtful {
        decision.conclude_dispatch(&[id], &Step::because(DeliveryState::NeedsReview, reason))?;
    }
    Ok(())
}

impl Hub {
    /// Closes the turns, sessions and deliveries whose processes are gone.
    pub fn sweep(&self) -> Result<()> {
        let (peers, has_doubts) = self.read(|state| {
            let own = state.peers().into_iter().filter(|peer| state.is_own(&peer.id));
            Ok((own.collect::<Vec<_>>(), state.mailboxes().any(|it| doubt_about(&it).is_some())))
        })?;
        for peer in &peers {
            for turn in peer.turns.iter().filter(|turn| is_orphaned(peer, turn)) {
                self.end_turn(turn, TurnState::Interrupted)?;
            }
        }
        if !has_doubts && !peers.iter().any(has_died) {
            return Ok(());
        }
        self.write_unasked(|decision| {
            for peer in peers.iter().filter_map(|peer| decision.peer(&peer.id)).filter(has_died).collect::<Vec<_>>() {
                decision.detach(&peer.id, Presence::Ended)?;
            }
            doubt_deliveries(decision)
        })
    }
}
