//! Who is offered a task. `ahub route explain` prints the very value that an offer is made from.

use jiff::Timestamp;

use super::{Role, Team};
use crate::model::board::{Class, Task, TaskState};
use crate::model::id::PeerId;
use crate::model::peer::Peer;
use crate::model::state::State;
use crate::model::text::{Words, list};

/// Those who could take a task, best first, and then those who could not.
#[derive(Clone, Debug)]
pub struct Routing(pub Vec<Candidate>);

#[derive(Clone, Debug)]
pub struct Candidate {
    pub peer: PeerId,
    pub is_eligible: bool,
    /// Why it ranks where it does, or why it is out.
    pub reasons: Vec<String>,
}

impl Routing {
    pub fn choice(&self) -> Option<&PeerId> {
        self.0.first().filter(|best| best.is_eligible).map(|best| &best.peer)
    }
}

/// An eligible peer. The first three fields are its rank, lowest first.
struct Ranked {
    is_busy: bool,
    is_struggling: bool,
    preference: usize,
    quota: Option<f64>,
    candidate: Candidate,
}

impl Team {
    /// Where a peer stands in the order of preference for a class and why, or why it does not take that class.
    fn preference(&self, peer: &Peer, class: Class) -> Result<(usize, String), String> {
        let (name, listed) = (&peer.id.local, &self.route(class).peers);
        let roles = self.roles_of(name);
        if !listed.is_empty() {
            let place = listed
                .iter()
                .position(|it| it == name)
                .ok_or_else(|| format!("not among routing.toml's peers for {class}"))?;
            Ok((place, format!("number {} of routing.toml's peers for {class}", place + 1)))
        } else if !self.employs(peer) {
            Err("neither launched nor named in `roles` or routing.toml, so it takes work with `task next`".into())
        } else if let Some(role) = roles.iter().find(|role| role.suits(class)) {
            Ok((0, format!("its role is {role}")))
        } else if roles.is_empty() || roles.contains(&Role::Implementer) {
            Ok((1, "it takes any class that has no list of its own".into()))
        } else {
            Err(format!("its role, {}, does not cover {class}", list(roles)))
        }
    }

    /// The classes that a peer would be offered if it had room. `None` stands for private tasks.
    pub(super) fn classes_for(&self, peer: &Peer) -> impl Iterator<Item = Option<Class>> {
        let all = if self.employs(peer) { Class::ALL } else { &[] };
        let public = all.iter().copied().filter(|&class| self.preference(peer, class).is_ok());
        public.map(Some).chain(peer.id.local.is_local().then_some(None))
    }
}

impl State {
    /// Why a peer can be given no work of any kind at the moment.
    pub(in crate::model) fn unavailability(&self, peer: &Peer) -> Option<&'static str> {
        match () {
            () if !self.is_own(&peer.id) => Some("in another clone"),
            () if !peer.is_attached() => Some("offline"),
            () if peer.paused => Some("paused"),
            () if peer.quota.hold.is_some() => Some("out of quota"),
            () => None,
        }
    }

    /// Why a peer has no room for another offer. Offers that it has yet to answer count, and work in review does not.
    pub(super) fn fullness(&self, team: &Team, peer: &Peer) -> Option<String> {
        let load = self.claims_of(&peer.id).iter().filter(|claim| claim.state != TaskState::InReview).count();
        let limit = team.wip_limit(&peer.id.local);
        (load >= limit).then(|| format!("at its limit of work in progress, with {load} of {limit}"))
    }

    pub fn route(&self, team: &Team, task: &Task, now: Timestamp) -> Routing {
        let (mut ranked, mut out) = (Vec::new(), Vec::new());
        for peer in self.agents() {
            match self.rank(team, task, &peer, now) {
                Ok(eligible) => ranked.push(eligible),
                Err(reason) => out.push(Candidate { peer: peer.id, is_eligible: false, reasons: vec![reason] }),
            }
        }
        ranked.sort_by_key(|it| (it.is_busy, it.is_struggling, it.preference));
        for equals in ranked.chunk_by_mut(|a, b| (a.is_busy, a.is_struggling) == (b.is_busy, b.is_struggling)) {
            spend_expiring_quota_first(equals);
        }
        Routing(ranked.into_iter().map(|it| it.candidate).chain(out).collect())
    }

    fn rank(&self, team: &Team, task: &Task, peer: &Peer, now: Timestamp) -> Result<Ranked, String> {
        let (preference, why) = match task.draft.private {
            true if !team.has_private_endpoint && peer.session.as_ref().is_some_and(|it| it.client == "local") => {
                return Err("the task is private, and no endpoint is".into());
            }
            true if task.may_go_to(&peer.id) => (0, "the one peer for private work".into()),
            true => return Err("the task is private".into()),
            false => team.preference(peer, task.draft.class)?,
        };
        let is_from_afar = task.clocks.moved_in.iter().chain([&task.id.clone]).any(|clone| *clone != peer.id.clone);
        if is_from_afar && self.is_own(&peer.id) && task.owner.is_none() && !team.heeds_other_clones {
            return Err("another clone proposed or freed the task, and sync.wake is off".into());
        }
        let obstacle = self.unavailability(peer).map(String::from);
        let obstacle =
            obstacle.or_else(|| task.declined_by.contains(&peer.id).then(|| "it has passed on this task".into()));
        let obstacle = obstacle.or_else(|| (!task.is_owned_by(&peer.id)).then(|| self.fullness(team, peer)).flatten());
        if let Some(obstacle) = obstacle {
            return Err(obstacle);
        }
        let (is_busy, record, quota) =
            (!peer.turns.is_empty(), self.record(&peer.id, task.draft.class, now), peer.quota.score(now));
        let mut reasons = vec![if is_busy { "busy" } else { "idle" }.into(), why];
        if record.is_struggling() {
            reasons.push(format!(
                "lately {:.1} failures against {:.1} approvals in this class",
                record.failures, record.approvals
            ));
        }
        reasons.extend(
            quota.map(|score| format!("{:.0}% of its quota is left for each hour until it resets", score * 100.0)),
        );
        let candidate = Candidate { peer: peer.id.clone(), is_eligible: true, reasons };
        Ok(Ranked { is_busy, is_struggling: record.is_struggling(), preference, quota, candidate })
    }
}

/// Reorders the peers that have a reading among themselves. Those with none keep their places.
fn spend_expiring_quota_first(equals: &mut [Ranked]) {
    let places: Vec<_> = (0..equals.len()).filter(|&place| equals[place].quota.is_some()).collect();
    // An insertion sort, since it is stable and there are only a few.
    for sorted in 1..places.len() {
        for pair in places[..=sorted].windows(2).rev() {
            if equals[pair[1]].quota > equals[pair[0]].quota {
                equals.swap(pair[0], pair[1]);
            }
        }
    }
}
