//! What dead processes left unfinished.
//!
//! Reads only show it as it truly is. The next write that cares, or the daemon, records it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::session::Doorstep;
use super::{Hub, Result, now};
use crate::model::decision::Decision;
use crate::model::mail::{Delivery, DeliveryState, Step};
use crate::model::peer::{OpenTurn, Peer, Presence};
use crate::model::process::ProcessId;
use crate::model::state::State;
use crate::model::turns::TurnState;
use crate::sys::process;

/// How long a client has to show that a message woke it.
const RECEIPT_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
/// The same, if the daemon has died since it took the message, and so may never have sent it.
const ORPHAN_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);
const NO_RECEIPT: &str = "the client gave no receipt in time";

/// Whether the peer's client ended without saying so.
pub(super) fn has_died(peer: &Peer) -> bool {
    peer.attached_session().and_then(|session| session.process.as_ref()).is_some_and(process::is_gone)
}

/// Whether nothing is left that could end the turn.
pub(super) fn is_orphaned(peer: &Peer, turn: &OpenTurn) -> bool {
    turn.process.as_ref().map_or_else(|| peer.attached_session().is_none() || has_died(peer), process::is_gone)
}

/// Whether the peer has a turn that something could still end.
pub(super) fn is_in_a_turn(peer: &Peer) -> bool {
    peer.turns.iter().any(|turn| !is_orphaned(peer, turn))
}

/// From when, and why, a delivery that is marked as on its way is no longer known to be.
fn doubt(delivery: &Delivery) -> Option<(Timestamp, &'static str)> {
    const DIED: &str = "the process that was delivering it died";
    let step = delivery.latest().filter(|step| step.state == DeliveryState::Dispatching)?;
    match (delivery.is_waking(), step.courier.as_ref().is_none_or(process::is_gone)) {
        (false, is_gone) => is_gone.then_some((Timestamp::MIN, DIED)),
        (true, true) => Some((delivery.updated() + ORPHAN_TIMEOUT, DIED)),
        (true, false) => Some((delivery.updated() + RECEIPT_TIMEOUT, NO_RECEIPT)),
    }
}

pub(super) fn doubt_about(delivery: &Delivery) -> Option<&'static str> {
    doubt(delivery).filter(|(since, _)| *since <= now()).map(|(_, reason)| reason)
}

pub(super) fn true_state(state: &State, delivery: &Delivery) -> DeliveryState {
    state
        .is_own(&delivery.peer)
        .then(|| doubt_about(delivery))
        .flatten()
        .map_or(delivery.state(), |_| DeliveryState::NeedsReview)
}

/// This clone's alone: of another machine's processes nothing is known.
fn own_mail(state: &State) -> impl Iterator<Item = Delivery> {
    state.mailboxes().filter(|delivery| state.is_own(&delivery.peer))
}

/// The deliveries that wait for the person to say what became of them.
pub(super) fn unresolved_mail(state: &State) -> impl Iterator<Item = Delivery> {
    own_mail(state).filter(|it| matches!(true_state(state, it), DeliveryState::NeedsReview | DeliveryState::Failed))
}

/// When a sweep will have work, if no more of [`processes`] end.
pub(super) fn due_time(state: &State, peers: &[Peer]) -> Option<Timestamp> {
    if peers.iter().any(|peer| has_died(peer) || peer.turns.iter().any(|turn| is_orphaned(peer, turn))) {
        return Some(Timestamp::MIN);
    }
    own_mail(state).filter_map(|delivery| Some(doubt(&delivery)?.0)).min()
}

/// The processes whose end would leave something open.
pub(super) fn processes(state: &State, peers: &[Peer]) -> Vec<ProcessId> {
    let clients = peers.iter().filter_map(|peer| peer.attached_session()?.process.clone());
    let commands = peers.iter().flat_map(|peer| &peer.turns).filter_map(|turn| turn.process.clone());
    let couriers = own_mail(state).filter(|it| !it.is_waking()).filter_map(|it| it.latest()?.courier.clone());
    clients.chain(commands).chain(couriers).collect()
}

impl Hub {
    /// Closes the turns, sessions and deliveries whose processes are gone.
    pub fn sweep(&self) -> Result<()> {
        let (peers, has_doubts) = self.read(|state| {
            let own = state.peers().into_iter().filter(|peer| state.is_own(&peer.id));
            Ok((own.collect::<Vec<_>>(), own_mail(state).any(|it| doubt_about(&it).is_some())))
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
                Doorstep::of(self, &peer.id).forget_address()?;
            }
            self.doubt_deliveries(decision)
        })
    }

    pub(super) fn doubt_deliveries(&self, decision: &mut Decision<'_>) -> Result<()> {
        let doubtful: Vec<_> = own_mail(decision).filter_map(|it| Some((doubt_about(&it)?, it))).collect();
        let mut unanswered = BTreeSet::new();
        for (reason, delivery) in doubtful {
            if reason == NO_RECEIPT {
                unanswered.insert((delivery.peer.clone(), delivery.updated()));
            }
            decision.conclude_dispatch(&[delivery.id], &Step::because(DeliveryState::NeedsReview, reason))?;
        }
        unanswered.iter().try_for_each(|(peer, _)| self.count_miss(decision, peer, NO_RECEIPT))
    }
}
