//! Starting a turn with mail: who is due to be woken, and what is recorded of the attempt.
//!
//! The daemon asks and carries. How each client is reached is its own module's business.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::mail::MAIL_BUDGET;
use super::roster::PeerState;
use super::session::Doorstep;
use super::{Hub, Result, sweep};
use crate::model::decision::Decision;
use crate::model::id::PeerId;
use crate::model::mail::{DeliveryState, Moment, Parcel, Step};
use crate::model::peer::{OpenTurn, Peer};
use crate::model::process::ProcessId;
use crate::model::state::State;
use crate::model::turns::TurnState;
use crate::sys::process;

/// After this many attempts in a row have come to nothing, a session is left alone until its hooks run again.
const MAX_MISSES: u32 = 3;

/// Where a session can be found from outside, as its hooks report it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// The client's id for the session, so that a name's next holder is not looked for here.
    pub session: String,
    /// The file in which the client says what it is doing.
    pub status_file: Option<PathBuf>,
    /// How to hand it a prompt, in its module's own terms. It may hold a token.
    pub inbox: Option<serde_json::Value>,
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").field("session", &self.session).finish_non_exhaustive()
    }
}

/// What a client says of itself, which hooks do not always report.
#[derive(Clone, Debug, PartialEq)]
pub enum Pulse {
    Busy,
    /// For the person, at a permission prompt or a menu.
    Waiting,
    IdleSince(Timestamp),
    /// It is idle, and this was its last turn.
    Finished {
        prompt: String,
        outcome: TurnState,
    },
}

/// Why mail did not go out.
#[derive(Debug)]
pub enum Miss {
    /// The client has not seen it.
    Unreachable(String),
    /// The client saw it and said no.
    Refused(String),
    /// The client may have it.
    Unknown(String),
}

impl Miss {
    pub fn reason(&self) -> &str {
        let (Self::Unreachable(reason) | Self::Refused(reason) | Self::Unknown(reason)) = self;
        reason
    }
}

/// All that the daemon has to wait for.
pub struct Agenda {
    pub sessions: Vec<Resident>,
    /// When [`Hub::sweep`] will have work, unless one of `processes` ends first.
    pub sweep_time: Option<Timestamp>,
    pub processes: Vec<ProcessId>,
}

/// A live session that has left an address.
pub struct Resident {
    pub peer: PeerId,
    pub client: String,
    pub process: Option<ProcessId>,
    pub address: Address,
    /// When its mail is due, if its hooks say that it is idle and it can be woken.
    pub wake_time: Option<Timestamp>,
    turns: Vec<(OpenTurn, Timestamp)>,
}

impl Resident {
    pub fn is_in_a_turn(&self) -> bool {
        !self.turns.is_empty()
    }

    /// The turns that are over though no hook has said so, as after Esc or an API error, and how they ended.
    pub fn ended_turns(&self, pulse: &Pulse) -> Vec<(OpenTurn, TurnState)> {
        let outcome = |turn: &OpenTurn, started: Timestamp| match pulse {
            Pulse::Busy | Pulse::Waiting => None,
            Pulse::IdleSince(since) => (started < *since).then_some(TurnState::Interrupted),
            Pulse::Finished { prompt, outcome } => (turn.prompt.as_ref() == Some(prompt)).then_some(*outcome),
        };
        self.turns.iter().filter_map(|(turn, started)| Some((turn.clone(), outcome(turn, *started)?))).collect()
    }
}

impl Hub {
    pub fn agenda(&self) -> Result<Agenda> {
        self.read(|state| {
            let peers: Vec<_> = state.peers().into_iter().filter(|peer| state.is_own(&peer.id)).collect();
            Ok(Agenda {
                sessions: peers.iter().filter_map(|peer| self.resident(state, peer)).collect(),
                sweep_time: sweep::due_time(state, &peers),
                processes: sweep::processes(state, &peers),
            })
        })
    }

    /// Where the files that hold [`Resident::address`] are. They change without a write to the log.
    pub fn address_dir(&self) -> PathBuf {
        Doorstep::dir(self)
    }

    fn resident(&self, state: &State, peer: &Peer) -> Option<Resident> {
        let (session, address) = (peer.attached_session()?, self.address_of(peer)?);
        let is_ready = peer.turns.is_empty() && self.takes_mail_at(&peer.id, &address);
        let started = |turn: &OpenTurn| Some((turn.clone(), state.turn(&turn.id)?.started));
        Some(Resident {
            peer: peer.id.clone(),
            client: session.client.clone(),
            process: session.process.clone(),
            wake_time: state.wake_time(&peer.id).filter(|_| is_ready),
            turns: peer.client_turns().filter_map(started).collect(),
            address,
        })
    }

    fn address_of(&self, peer: &Peer) -> Option<Address> {
        let session = peer.attached_session()?;
        Doorstep::of(self, &peer.id).address().filter(|it| session.ids.contains(&it.session) && !sweep::has_died(peer))
    }

    fn takes_mail_at(&self, peer: &PeerId, address: &Address) -> bool {
        address.inbox.is_some() && Doorstep::of(self, peer).misses() < MAX_MISSES
    }

    /// Whether mail would start a turn.
    pub(super) fn is_wakeable(&self, peer: &Peer, has_daemon: bool) -> bool {
        (peer.is_headless() && !sweep::has_died(peer))
            || (has_daemon && self.address_of(peer).is_some_and(|address| self.takes_mail_at(&peer.id, &address)))
    }

    /// Keeps `status` true of a client that is occupied between turns: another stop hook may have kept it going.
    pub fn note_pulse(&self, resident: &Resident, pulse: Option<&Pulse>) -> Result<()> {
        let state = match pulse {
            Some(Pulse::Busy) => Some(PeerState::Busy),
            Some(Pulse::Waiting) => Some(PeerState::Waiting),
            _ => None,
        };
        Doorstep::of(self, &resident.peer).set_occupied(state)
    }

    /// Ends what [`Resident::ended_turns`] found.
    pub fn end_turns(&self, peer: &PeerId, turns: &[(OpenTurn, TurnState)]) -> Result<()> {
        turns.iter().try_for_each(|(turn, outcome)| self.end_turn(turn, *outcome).map(drop))?;
        if turns.is_empty() { Ok(()) } else { self.report_stranded_mail(peer) }
    }

    /// Marks the mail that is due as on its way, if the same session is still idle. The prompt hook is the receipt.
    pub fn take_waking_mail(&self, resident: &Resident) -> Result<Parcel> {
        let courier = process::current();
        self.write_unasked(|decision| {
            let current = decision.peer(&resident.peer).and_then(|peer| self.resident(decision, &peer));
            if !current.is_some_and(|it| it.address == resident.address && it.wake_time.is_some()) {
                return Ok(Parcel::default());
            }
            Ok(decision.dispatch(&resident.peer, Moment::Idle, courier.as_ref(), MAIL_BUDGET)?)
        })
    }

    /// Records an attempt that went wrong. `parcel` is empty if it got no further than looking for the client.
    pub fn record_miss(&self, resident: &Resident, parcel: &Parcel, miss: &Miss) -> Result<()> {
        self.write_unasked(|decision| {
            let is_last = Doorstep::of(self, &resident.peer).misses() + 1 >= MAX_MISSES;
            let state = match miss {
                Miss::Unknown(_) => DeliveryState::NeedsReview,
                // The text itself may be what the client will not take.
                Miss::Refused(_) if is_last => DeliveryState::Failed,
                Miss::Unreachable(_) | Miss::Refused(_) => DeliveryState::Queued,
            };
            decision.conclude_dispatch(&parcel.delivery_ids(), &Step::because(state, miss.reason()))?;
            self.count_miss(decision, &resident.peer, miss.reason())
        })
    }

    /// The last miss makes the peer one that cannot be woken, which is news to those whose mail waits.
    pub(super) fn count_miss(&self, decision: &mut Decision<'_>, peer: &PeerId, reason: &str) -> Result<()> {
        if Doorstep::of(self, peer).count_miss()? == MAX_MISSES {
            decision.report_unwoken(peer, Some(reason))?;
        }
        Ok(())
    }

    /// Tells those who were promised delivery by the end of a turn that is now over, if nothing will start another.
    pub(super) fn report_stranded_mail(&self, id: &PeerId) -> Result<()> {
        let with_mail = self.read(|state| Ok(state.wake_time(id).and_then(|_| state.peer(id))))?;
        if with_mail.is_none_or(|peer| self.is_wakeable(&peer, self.has_daemon())) {
            return Ok(());
        }
        self.write_unasked(|decision| Ok(decision.report_unwoken(id, None)?))
    }
}
