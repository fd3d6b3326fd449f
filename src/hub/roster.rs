//! Who is here, and what each is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::Doorstep;
use super::{Hub, Result, sweep};
use crate::model::board::TaskState;
use crate::model::crew::consent::ApprovalMode;
use crate::model::id::{PeerName, PeerRef, TaskRef, TurnRef};
use crate::model::mail::DeliveryState;
use crate::model::peer::Peer;
use crate::model::state::State;
use crate::model::team::Role;
use crate::model::text::words;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    pub name: PeerName,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remove {
    pub name: PeerRef,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    pub peer: PeerRef,
}

words! {
    PeerState {
        Idle = "idle",
        Busy = "busy",
        /// At a permission prompt or a question, for the person.
        Waiting = "waiting",
        /// A headless turn that has gone silent.
        Stalled = "stalled",
        /// Its mail is held.
        Paused = "paused",
        Offline = "offline",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StatusView {
    pub daemon: Option<DaemonView>,
    pub peers: Vec<PeerView>,
    /// How many messages wait for the caller.
    pub mail: usize,
    /// How many deliveries wait for the person to say what became of them.
    pub unresolved: usize,
    /// `None` while it is off.
    pub sync: Option<super::sync::SyncView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DaemonView {
    pub pid: u32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PeerView {
    pub name: PeerRef,
    pub state: PeerState,
    pub client: Option<String>,
    /// How a launcher started it, if one did.
    pub mode: Option<crate::model::crew::Mode>,
    /// Only a headless peer has one.
    pub approvals: Option<ApprovalMode>,
    pub roles: Vec<Role>,
    /// Its open tasks, which the next three lists divide.
    pub tasks: Vec<TaskRef>,
    pub offered: Vec<TaskRef>,
    pub active: Vec<TaskRef>,
    pub awaiting_review: Vec<TaskRef>,
    /// It is paused, or about to be, until its quota resets.
    pub out_of_quota: bool,
    pub turn: Option<TurnRef>,
    /// How many messages wait for it.
    pub mail: usize,
    /// Whether mail would start a turn if it were idle.
    pub wakeable: bool,
}

impl Hub {
    pub(super) fn status(&self, _: &Status) -> Result<StatusView> {
        self.catch_up_with_commits()?;
        self.settle_if_due()?;
        self.read(|state| Ok(self.status_view(state)))
    }

    pub(super) fn add_peer(&self, Add { name }: &Add) -> Result<StatusView> {
        self.write(|decision| Ok(decision.add_peer(&decision.own(name.clone()))?))?;
        self.status(&Status {})
    }

    pub(super) fn remove_peer(&self, Remove { name }: &Remove) -> Result<StatusView> {
        self.sweep()?;
        self.write(|decision| Ok(decision.remove_peer(&decision.find_peer(name)?.id)?))?;
        self.status(&Status {})
    }

    pub(super) fn pause(&self, Pause { peer: name }: &Pause) -> Result<PeerView> {
        self.set_paused(name, true)
    }

    pub(super) fn resume(&self, Pause { peer: name }: &Pause) -> Result<PeerView> {
        self.set_paused(name, false)
    }

    fn set_paused(&self, name: &PeerRef, paused: bool) -> Result<PeerView> {
        self.write(|decision| Ok(decision.set_paused(name, paused)?))?;
        let has_daemon = self.has_daemon();
        self.read(|state| Ok(self.peer_view(state, &state.find_peer(name)?, has_daemon)))
    }

    fn status_view(&self, state: &State) -> StatusView {
        let daemon = self.daemon.pid(&self.project).map(|pid| DaemonView { pid });
        // Other clones come and go, and their peers cannot be removed from here.
        let is_of_interest =
            |it: &Peer| state.is_own(&it.id) || it.is_attached() || !state.claims_of(&it.id).is_empty();
        StatusView {
            peers: state
                .agents()
                .filter(is_of_interest)
                .map(|peer| self.peer_view(state, &peer, daemon.is_some()))
                .collect(),
            mail: self.caller.peer_id(state).map_or(0, |me| state.mailbox_in(&me, DeliveryState::Queued).len()),
            unresolved: sweep::unresolved_mail(state).count(),
            sync: self.sync_view(state),
            daemon,
        }
    }

    pub(super) fn peer_state(&self, peer: &Peer) -> PeerState {
        let is_at_work = sweep::is_in_a_turn(peer);
        match () {
            () if peer.is_paused() => PeerState::Paused,
            () if is_at_work && Doorstep::of(self, &peer.id).is_asking() => PeerState::Waiting,
            () if is_at_work && peer.asks.iter().any(|ask| ask.allowed.is_none() && super::now() < ask.until) => {
                PeerState::Waiting
            }
            () if is_at_work && peer.is_headless() => {
                Doorstep::of(self, &peer.id).occupied().unwrap_or(PeerState::Busy)
            }
            () if is_at_work => PeerState::Busy,
            () if peer.is_attached() && !sweep::has_died(peer) => PeerState::Idle,
            () => PeerState::Offline,
        }
    }

    pub(super) fn peer_view(&self, state: &State, peer: &Peer, has_daemon: bool) -> PeerView {
        let is_here = state.is_own(&peer.id);
        let state_by_hooks = if is_here { self.peer_state(peer) } else { as_last_heard(peer) };
        let doing = match state_by_hooks {
            PeerState::Idle if has_daemon && is_here => {
                Doorstep::of(self, &peer.id).occupied().unwrap_or(PeerState::Idle)
            }
            by_hooks => by_hooks,
        };
        let claims = state.claims_of(&peer.id);
        let tasks_in =
            |test: fn(TaskState) -> bool| state.shorts(claims.iter().filter(|it| test(it.state)).map(|it| &it.task));
        PeerView {
            name: state.short(&peer.id),
            state: doing,
            client: peer.session.as_ref().map(|session| session.client.clone()),
            mode: peer.mode(),
            approvals: (is_here && peer.is_headless())
                .then(|| Some(self.worker(&peer.id.local)?.approvals(self.crew().ok()?.approvals)))
                .flatten(),
            roles: if is_here { self.settings.team.roles_of(&peer.id.local).into() } else { Vec::new() },
            tasks: tasks_in(|_| true),
            offered: tasks_in(|it| it == TaskState::Proposed),
            active: tasks_in(TaskState::is_active),
            awaiting_review: tasks_in(|it| it == TaskState::InReview),
            out_of_quota: peer.quota.hold.is_some(),
            turn: peer
                .turns
                .last()
                .filter(|turn| !(is_here && sweep::is_orphaned(peer, turn)))
                .map(|turn| state.short(&turn.id)),
            mail: state.mailbox_in(&peer.id, DeliveryState::Queued).len(),
            wakeable: is_here && self.is_wakeable(peer, has_daemon),
        }
    }
}

/// Of a peer in another clone, whose processes cannot be seen from here.
fn as_last_heard(peer: &Peer) -> PeerState {
    match () {
        () if peer.is_paused() => PeerState::Paused,
        () if !peer.turns.is_empty() => PeerState::Busy,
        () if peer.is_attached() => PeerState::Idle,
        () => PeerState::Offline,
    }
}
