//! Who is calling, and what they may do.

use super::{Error, Hub, Result};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerName};
use crate::model::peer::{Peer, PeerFact, Session, Sighting};
use crate::model::process::ProcessId;
use crate::model::state::State;
use crate::model::team::Role;
use crate::sys::process;

#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    Person,
    /// Named with `--as` or `AHUB_PEER`.
    Named(PeerName),
    /// An agent client's hook, tool or shell. `claims` is what it passed to `--as`, which must be its own name.
    Session {
        seen: Sighting,
        claims: Option<PeerName>,
    },
}

/// Who may call an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Any peer, even with a read-only token.
    Reader,
    AnyPeer,
    /// A planner, the conductor or the person.
    Planner,
    /// The conductor or the person.
    Conductor,
    Person,
}

impl Access {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Reader | Self::AnyPeer => "a peer",
            Self::Planner => "a planner, the conductor or the person",
            Self::Conductor => "the conductor or the person",
            Self::Person => "the person",
        }
    }

    fn admits(self, roles: &[Role]) -> bool {
        match self {
            Self::Reader | Self::AnyPeer => true,
            Self::Planner => roles.contains(&Role::Planner) || roles.contains(&Role::Conductor),
            Self::Conductor => roles.contains(&Role::Conductor),
            Self::Person => false,
        }
    }
}

impl Caller {
    pub fn named(name: PeerName) -> Self {
        if name.is_user() { Self::Person } else { Self::Named(name) }
    }

    pub fn session(seen: Sighting) -> Self {
        Self::Session { seen, claims: None }
    }

    /// `None` for a session that has not been registered.
    pub(super) fn peer_id(&self, state: &State) -> Option<PeerId> {
        match self {
            Self::Person => Some(state.user()),
            Self::Named(name) => Some(state.own(name.clone())),
            Self::Session { seen, .. } => {
                attached_peer(state, seen).or_else(|| state.peer_in_session(seen)).map(|it| it.id)
            }
        }
    }

    /// Makes the caller the one who acts in `decision`.
    pub(super) fn enter(&self, decision: &mut Decision<'_>) -> Result<()> {
        match self {
            Self::Person => decision.actor = decision.user(),
            Self::Named(name) => {
                decision.actor = decision.own(name.clone());
                decision.add_peer(&decision.actor.clone())?;
            }
            Self::Session { seen, .. } => match attached_peer(decision, seen) {
                Some(peer) => decision.actor = peer.id,
                None => drop(decision.attach(seen, client_process(seen), false)?),
            },
        }
        Ok(())
    }
}

/// By id, else by process: an MCP server keeps the id that its client had when it was started.
pub(super) fn attached_peer(state: &State, seen: &Sighting) -> Option<Peer> {
    let by_id = state.peer_in_session(seen).filter(Peer::is_attached);
    by_id.or_else(|| state.peer_in_process(&seen.client, seen.pid?))
}

/// Those that are attached in this clone.
fn own_sessions(state: &State) -> impl Iterator<Item = Session> {
    state.agents().filter(|peer| state.is_own(&peer.id)).filter_map(|peer| peer.attached_session().cloned())
}

/// The process whose end would be the end of the session.
pub(super) fn client_process(seen: &Sighting) -> Option<ProcessId> {
    let found = match seen.pid {
        Some(pid) => process::find(pid),
        None => process::ancestors().find(|process| process.name == seen.client),
    };
    found.map(|process| process.id)
}

impl Hub {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Refuses a caller who may not run `command`, or who claims to be another peer.
    pub fn authorize(&self, command: &'static str, access: Access) -> Result<()> {
        let claimed = if let Caller::Session { claims, .. } = &self.caller { claims.as_ref() } else { None };
        if self.caller == Caller::Person || (access.admits(&[]) && claimed.is_none()) {
            return Ok(());
        }
        let own = self.read(|state| Ok(self.caller.peer_id(state).map(|id| id.local)))?;
        let refusal = match claimed {
            Some(claimed) if own.as_ref() != Some(claimed) => Error::Impersonation { own, claimed: claimed.clone() },
            _ if access.admits(own.as_ref().map_or(&[], |name| self.settings.team.roles_of(name))) => return Ok(()),
            _ => Error::NotAllowed { command, access },
        };
        self.record_refusal(command);
        Err(refusal)
    }

    /// So that the person can see what agents have tried. A sandboxed shell cannot write it, and is refused all the same.
    pub(super) fn record_refusal(&self, command: &str) {
        if self.log.exists() {
            let _ = self.write(|decision| {
                Ok(decision.emit(PeerFact::Refused { peer: decision.actor.clone(), command: command.into() })?)
            });
        }
    }

    /// Whether the caller is on the roster.
    pub fn knows_caller(&self) -> Result<bool> {
        self.read(|state| Ok(self.caller.peer_id(state).is_some_and(|id| state.peer(&id).is_some())))
    }

    /// The same hub, for another caller.
    pub fn for_caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    pub fn session_in_process(&self, pid: u32) -> Result<Option<Sighting>> {
        self.read(|state| {
            let found = own_sessions(state)
                .find(|it| it.process.as_ref().is_some_and(|it| it.pid == pid && !process::is_gone(it)));
            Ok(found.and_then(|mut it| Some(Sighting { id: it.ids.pop()?, client: it.client, pid: Some(pid) })))
        })
    }

    /// The attached session whose client is the nearest ancestor of this process, for a caller with no session id.
    pub fn session_by_ancestry(&self) -> Result<Option<Sighting>> {
        self.read(|state| {
            let sessions: Vec<_> = own_sessions(state).collect();
            let found = process::ancestors().find_map(|ancestor| {
                let mut matching = sessions.iter().filter(|it| it.process.as_ref() == Some(&ancestor.id));
                // Several sessions in one process cannot be told apart.
                matching.next().filter(|_| matching.next().is_none())
            });
            Ok(found.and_then(|it| Some(Sighting { client: it.client.clone(), id: it.ids.last()?.clone(), pid: None })))
        })
    }
}
