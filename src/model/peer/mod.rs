//! Peers, their sessions, and the roster.

mod naming;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::crew::{Ask, Mode};
use super::decision::Decision;
use super::event::{Cursor, Stamp};
use super::id::{PeerId, PeerName, PeerRef, TurnId};
use super::path::WorktreeName;
use super::process::ProcessId;
use super::refusal::Refusal;
use super::rows::Slot;
use super::state::State;
use super::team::Quota;
use super::text::inert;
pub use naming::Sighting;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub id: PeerId,
    /// The latest client session to hold this name. A peer named with `--as` has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Session>,
    /// When that session began, or last lost its conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// It has acted under a name given with `--as`. Having no session to end, it stays attached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub self_named: bool,
    /// One for each work tree in which the peer is at work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<OpenTurn>,
    /// Where its latest turn began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeName>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The furthest hop among the agents' messages that this peer has read in its current turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hop: Option<u32>,
    #[serde(default, skip_serializing_if = "Quota::is_unknown")]
    pub quota: Quota,
    /// When it was last chosen to review, so that reviewers take turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_review: Option<(Timestamp, u64)>,
    /// Its recent requests for permission.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asks: Vec<Ask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub client: String,
    /// The client's ids for it, oldest first: `/clear` issues a new one, and the MCP server keeps the first.
    pub ids: Vec<String>,
    /// The client's process, where it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessId>,
    pub presence: Presence,
    /// How a launcher started it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// When it became known to be over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Attached,
    /// The conversation was cleared, and the client is about to announce its next id.
    Clearing(Timestamp),
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenTurn {
    pub id: TurnId,
    pub worktree: WorktreeName,
    /// The client's own id for the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The ahub process that will end the turn, for `run` and `undo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessId>,
    /// Its peer has held a private task during it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
}

impl Session {
    /// Names the session for as long as it lives, whichever peer it is.
    pub fn key(&self) -> String {
        format!("{}:{}", self.client, self.ids.first().map_or("", String::as_str))
    }
}

impl Peer {
    fn new(id: PeerId) -> Self {
        Self {
            id,
            session: None,
            since: None,
            self_named: false,
            turns: Vec::new(),
            worktree: None,
            paused: false,
            hop: None,
            quota: Quota::default(),
            last_review: None,
            asks: Vec::new(),
        }
    }

    pub fn attached_session(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| session.presence == Presence::Attached)
    }

    pub fn mode(&self) -> Option<Mode> {
        self.session.as_ref()?.mode
    }

    pub fn is_headless(&self) -> bool {
        self.is_attached() && self.mode() == Some(Mode::Headless)
    }

    /// By the person, or for want of quota. Its mail is held either way.
    pub fn is_paused(&self) -> bool {
        self.paused || self.quota.hold.is_some_and(|hold| hold.paused)
    }

    pub fn is_attached(&self) -> bool {
        self.session.as_ref().map_or(self.self_named, |session| session.presence == Presence::Attached)
    }

    /// The work trees that it is in: those of its open turns, and that of its latest for as long as it is attached.
    pub fn worktrees(&self) -> impl Iterator<Item = &WorktreeName> {
        self.turns.iter().map(|turn| &turn.worktree).chain(self.worktree.as_ref().filter(|_| self.is_attached()))
    }

    /// The turns that the peer's client opened, as opposed to an ahub command.
    pub fn client_turns(&self) -> impl Iterator<Item = &OpenTurn> {
        self.turns.iter().filter(|turn| turn.process.is_none())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PeerFact {
    Added {
        peer: PeerId,
    },
    Removed {
        peer: PeerId,
    },
    Attached {
        peer: PeerId,
        session: Session,
    },
    Detached {
        peer: PeerId,
        presence: Presence,
    },
    Paused {
        peer: PeerId,
    },
    Resumed {
        peer: PeerId,
    },
    /// It has acknowledged its briefings up to here.
    CaughtUp {
        peer: PeerId,
        cursor: Cursor,
    },
    Asked {
        peer: PeerId,
        ask: Ask,
    },
    Permitted {
        peer: PeerId,
        number: u64,
        allowed: bool,
    },
    /// It asked for something that it may not do.
    Refused {
        peer: PeerId,
        command: String,
    },
}

impl PeerFact {
    pub fn peer(&self) -> &PeerId {
        let (Self::Added { peer }
        | Self::Removed { peer }
        | Self::Attached { peer, .. }
        | Self::Detached { peer, .. }
        | Self::CaughtUp { peer, .. }
        | Self::Paused { peer }
        | Self::Asked { peer, .. }
        | Self::Permitted { peer, .. }
        | Self::Refused { peer, .. }
        | Self::Resumed { peer }) = self;
        peer
    }

    pub fn summary(&self, state: &State, actor: &PeerRef) -> String {
        let (peer, what) = match self {
            Self::Added { peer } if state.short(peer) != *actor => (peer, "was added to the roster"),
            Self::Added { peer } => (peer, "joined the roster"),
            Self::Removed { peer } => (peer, "left the roster"),
            Self::Attached { peer, .. } => (peer, "attached"),
            Self::Detached { peer, presence: Presence::Clearing(_) } => (peer, "cleared its conversation"),
            Self::Detached { peer, .. } => (peer, "went offline"),
            Self::Paused { peer } => (peer, "was paused"),
            Self::Refused { peer, command } => {
                return format!("{} was refused `ahub {}`", state.short(peer), inert(command));
            }
            Self::Asked { peer, ask } => {
                return format!("{} asks for permission: `ahub permit {} allow|deny`", state.short(peer), ask.number);
            }
            Self::Permitted { peer, number, allowed } => {
                return format!(
                    "{}'s request {number} was {}",
                    state.short(peer),
                    if *allowed { "allowed" } else { "denied" }
                );
            }
            Self::Resumed { peer } => (peer, "was resumed"),
            Self::CaughtUp { peer, .. } => (peer, "caught up"),
        };
        format!("{} {what}", state.short(peer))
    }
}

fn slot(id: &PeerId) -> Slot<Peer> {
    Slot::new("now/peers", id.to_string())
}

impl State {
    pub fn user(&self) -> PeerId {
        self.own(PeerName::user())
    }

    /// The person is a peer in every clone, without being added.
    pub fn peer(&self, id: &PeerId) -> Option<Peer> {
        self.rows.get(&slot(id)).or_else(|| id.local.is_user().then(|| Peer::new(id.clone())))
    }

    /// Everyone who was added, in order of name. The person is among them only once they have had a turn.
    pub fn peers(&self) -> Vec<Peer> {
        let mut peers: Vec<Peer> = self.rows.scan(&Slot::new("now/peers", ""));
        peers.sort_by(|a, b| a.id.cmp(&b.id));
        peers
    }

    pub fn agents(&self) -> impl Iterator<Item = Peer> + use<> {
        self.peers().into_iter().filter(|peer| !peer.id.local.is_user())
    }

    pub fn find_peer(&self, name: &PeerRef) -> Result<Peer, Refusal> {
        self.resolve(name, |id| self.peer(id))?.ok_or_else(|| {
            let known = self.agents().map(|peer| peer.id).chain([self.user()]).map(|id| self.short(&id)).collect();
            Refusal::UnknownPeer { name: name.clone(), known }
        })
    }

    pub(super) fn known_peer(&self, id: &PeerId) -> Result<Peer, Refusal> {
        self.peer(id)
            .map_or_else(|| self.find_peer(&PeerRef { local: id.local.clone(), clone: Some(id.clone.clone()) }), Ok)
    }

    /// That of the peer's latest session, attached or not.
    pub(super) fn session_key(&self, id: &PeerId) -> Option<String> {
        self.peer(id)?.session.as_ref().map(Session::key)
    }

    pub(super) fn update_peer(&mut self, id: &PeerId, update: impl FnOnce(&mut Peer)) {
        let mut peer = self.peer(id).unwrap_or_else(|| Peer::new(id.clone()));
        update(&mut peer);
        self.rows.put(slot(id), &peer);
    }
}

impl Decision<'_> {
    /// Adds a name to the roster. A peer's own first write does this too.
    pub fn add_peer(&mut self, id: &PeerId) -> Result<(), Refusal> {
        let is_news = |peer: Peer| *id == self.actor && peer.session.is_none() && !peer.self_named;
        if self.peer(id).is_none_or(is_news) || id.local.is_reserved() {
            self.emit(PeerFact::Added { peer: id.clone() })?;
        }
        Ok(())
    }

    pub fn remove_peer(&mut self, id: &PeerId) -> Result<(), Refusal> {
        self.discard_waiting(id, "the peer was removed")?;
        self.emit(PeerFact::Removed { peer: id.clone() })
    }

    pub fn detach(&mut self, id: &PeerId, presence: Presence) -> Result<(), Refusal> {
        if self.peer(id).is_some_and(|peer| peer.attached_session().is_some()) {
            self.emit(PeerFact::Detached { peer: id.clone(), presence })?;
        }
        Ok(())
    }

    /// Holds a peer's mail, or releases it.
    pub fn set_paused(&mut self, name: &PeerRef, paused: bool) -> Result<PeerId, Refusal> {
        let Peer { id: peer, paused: was_paused, .. } = self.find_peer(name)?;
        match (was_paused, paused) {
            (false, true) => self.emit(PeerFact::Paused { peer: peer.clone() })?,
            (true, false) => self.emit(PeerFact::Resumed { peer: peer.clone() })?,
            _ => {}
        }
        Ok(peer)
    }
}

pub(super) fn apply(state: &mut State, stamp: &Stamp, fact: &PeerFact) -> Result<(), Refusal> {
    match fact {
        PeerFact::Added { peer } | PeerFact::Removed { peer } | PeerFact::Paused { peer }
            if peer.local.is_reserved() =>
        {
            return Err(Refusal::ReservedName(peer.local.clone()));
        }
        PeerFact::Added { peer } => state.update_peer(peer, |it| it.self_named |= stamp.by == *peer),
        PeerFact::Removed { peer } => {
            let found = state.known_peer(peer)?;
            let in_use = |because| Err(Refusal::PeerInUse { peer: state.short(peer), because });
            if !state.claims_of(peer).is_empty() {
                return in_use("has unfinished tasks");
            } else if !found.turns.is_empty() {
                return in_use("is in the middle of a turn");
            }
            state.rows.remove(slot(peer));
        }
        PeerFact::Attached { peer, session } => state.update_peer(peer, |it| {
            if it.session.as_ref().is_none_or(|old| old.ids != session.ids) {
                it.since = Some(stamp.at);
            }
            it.session = Some(session.clone());
        }),
        PeerFact::Detached { peer, presence } => state.update_peer(peer, |it| {
            it.asks.clear();
            if let Some(session) = &mut it.session {
                (session.presence, session.ended) = (*presence, Some(stamp.at));
            }
        }),
        PeerFact::Paused { peer } => state.update_peer(peer, |it| it.paused = true),
        PeerFact::Refused { .. } => {}
        PeerFact::Asked { peer, ask } => state.update_peer(peer, |it| {
            it.asks.retain(|earlier| earlier.until > stamp.at);
            it.asks.push(Ask { allowed: None, ..ask.clone() });
        }),
        PeerFact::Permitted { number, allowed: true, .. } if !stamp.by.local.is_user() => {
            return Err(Refusal::Forged(format!("the answer to request {number}")));
        }
        PeerFact::Permitted { peer, number, allowed } => state.update_peer(peer, |it| {
            it.asks.iter_mut().filter(|ask| ask.number == *number).for_each(|ask| ask.allowed = Some(*allowed));
        }),
        PeerFact::CaughtUp { peer, cursor } => state.advance_reader(peer, cursor),
        PeerFact::Resumed { peer } => state.update_peer(peer, |it| it.paused = false),
    }
    Ok(())
}
