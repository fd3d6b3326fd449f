//! Which peer a session is, or becomes.

use jiff::Timestamp;

use super::{Peer, PeerFact, Presence, Session};
use crate::model::board::TaskState;
use crate::model::crew::Launch;
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerName};
use crate::model::process::ProcessId;
use crate::model::refusal::Refusal;
use crate::model::state::State;

/// How many of a session's ids are remembered, besides its first.
const RECENT_SESSION_IDS: usize = 7;

/// What a hook, an MCP call or a shell's variables say about the session that they come from.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub client: String,
    pub id: String,
    /// The client's pid, for a client that runs one session to a process.
    pub pid: Option<u32>,
}

impl State {
    /// The peer whose session, attached or not, has this id.
    pub fn peer_in_session(&self, seen: &Sighting) -> Option<Peer> {
        self.find_session(&seen.client, |session| session.ids.contains(&seen.id))
    }

    /// The attached peer whose client has this pid.
    pub fn peer_in_process(&self, client: &str, pid: u32) -> Option<Peer> {
        self.find_session(client, |session| {
            session.presence == Presence::Attached && session.process.as_ref().is_some_and(|it| it.pid == pid)
        })
    }

    fn find_session(&self, client: &str, test: impl Fn(&Session) -> bool) -> Option<Peer> {
        self.agents()
            .filter(|peer| self.is_own(&peer.id))
            .find(|peer| peer.session.as_ref().is_some_and(|session| session.client == client && test(session)))
    }

    /// The peer that a session with a new id carries on from, after `/clear` or `/resume` in one terminal.
    fn predecessor(&self, seen: &Sighting, process: Option<&ProcessId>, now: Timestamp) -> Option<Peer> {
        self.find_session(&seen.client, |session| match session.presence {
            _ if seen.pid.is_some() && process.is_some() => session.process.as_ref() == process,
            Presence::Clearing(since) => is_still_clearing(since, now),
            Presence::Attached | Presence::Ended => false,
        })
    }

    pub fn lowest_free_name(&self, client: &str, now: Timestamp) -> PeerId {
        // A client's name comes from outside. A peer's must be valid with a number after it, and not reserved.
        let is_usable = |name: PeerName| !name.is_reserved() && format!("{name}-999").parse::<PeerName>().is_ok();
        let client = if client.parse().is_ok_and(is_usable) { client } else { "agent" };
        let names = (1..u32::MAX).map(|n| if n == 1 { client.to_owned() } else { format!("{client}-{n}") });
        let mut ids = names.filter_map(|name| name.parse().ok()).map(|name| self.own(name));
        ids.find(|id| self.is_free(id, now)).expect("there are fewer peers than numbers")
    }

    /// Whether a new session may take this name. Work or mail that was left for a name still unused is meant for it.
    fn is_free(&self, id: &PeerId, now: Timestamp) -> bool {
        let Some(peer) = self.peer(id) else { return true };
        let claims = self.claims_of(id);
        match peer.session.map(|session| session.presence) {
            _ if !peer.turns.is_empty() => false,
            None => claims.iter().all(|claim| claim.state == TaskState::Proposed),
            Some(Presence::Attached) => false,
            Some(Presence::Clearing(since)) if is_still_clearing(since, now) => false,
            Some(_) => claims.is_empty() && !self.has_waiting_messages(id),
        }
    }
}

fn is_still_clearing(since: Timestamp, now: Timestamp) -> bool {
    now.duration_since(since).as_secs() < 10
}

impl Decision<'_> {
    /// Gives a session its peer, and acts as that peer from here on.
    ///
    /// `continues` says that the client replaced a conversation with this one, rather than starting afresh.
    pub fn attach(&mut self, seen: &Sighting, process: Option<ProcessId>, continues: bool) -> Result<Peer, Refusal> {
        self.attach_as(seen, process, continues, None)
    }

    /// A launcher's name comes with the work and the mail that were left for it.
    pub fn attach_as(
        &mut self,
        seen: &Sighting,
        process: Option<ProcessId>,
        continues: bool,
        launch: Option<&Launch>,
    ) -> Result<Peer, Refusal> {
        let is_vacant =
            |id: &PeerId| !id.local.is_reserved() && self.peer(id).is_none_or(|it| it.attached_session().is_none());
        let (named, mut mode) =
            (launch.map(|it| self.own(it.name.clone())).filter(is_vacant), launch.map(|it| it.mode));
        let known = self.peer_in_session(seen);
        let known = known.or_else(|| self.predecessor(seen, process.as_ref(), self.now).filter(|_| continues));
        let mut ids = Vec::new();
        if let Some(peer) = known {
            mode = mode.or(peer.session.as_ref().filter(|it| it.process == process).and_then(|it| it.mode));
            self.actor = peer.id;
            ids = peer.session.map(|session| session.ids).unwrap_or_default();
        } else if let Some(name) = named {
            self.actor = name;
        } else {
            self.actor = self.lowest_free_name(&seen.client, self.now);
            if self.peer(&self.actor).is_some_and(|peer| peer.session.is_some()) {
                self.discard_waiting(&self.actor.clone(), "it was for an earlier session")?;
            }
        }
        if !ids.contains(&seen.id) {
            ids.push(seen.id.clone());
            ids.drain(1..ids.len().saturating_sub(RECENT_SESSION_IDS).max(1));
        }
        let session =
            Session { client: seen.client.clone(), ids, process, presence: Presence::Attached, mode, ended: None };
        if self.peer(&self.actor).is_none_or(|peer| peer.session.as_ref() != Some(&session)) {
            self.emit(PeerFact::Attached { peer: self.actor.clone(), session })?;
        }
        self.known_peer(&self.actor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sandbox::Sandbox;

    #[test]
    fn a_session_gets_an_agents_name_whatever_its_client_is_called() {
        let mut hub = Sandbox::new();
        let names = ["user", "a b", &"x".repeat(40), "Codex"].map(|client| {
            let seen = Sighting { client: client.into(), id: "1".into(), pid: None };
            hub.act("user", |it| it.attach(&seen, None, false)).unwrap().id.local.to_string()
        });
        assert_eq!(names, ["agent", "agent-2", "agent-3", "codex"]);
    }
}
