//! Who reviews a task, and who gets it when its owner cannot finish it.

use super::{Role, SameFamily, Team};
use crate::model::board::Task;
use crate::model::id::PeerId;
use crate::model::peer::Peer;
use crate::model::state::State;

impl Peer {
    /// Its vendor: its client or, with none, its name up to any `-`.
    fn family(&self) -> &str {
        let name = self.id.local.as_str();
        self.session.as_ref().map_or_else(|| name.split('-').next().unwrap_or(name), |session| &session.client)
    }
}

impl State {
    pub(in crate::model) fn shares_a_family_with_authors(&self, task: &Task, peer: &Peer) -> bool {
        let authors = task.authors.iter().chain(&task.owner).filter_map(|id| self.peer(id));
        !peer.id.local.is_user() && authors.into_iter().any(|author| author.family() == peer.family())
    }

    /// Whether a peer is there to review this task, and may.
    pub(in crate::model) fn can_review(&self, team: &Team, task: &Task, peer: &Peer) -> bool {
        let is_barred = team.same_family == SameFamily::Never && self.shares_a_family_with_authors(task, peer);
        !task.authors.contains(&peer.id)
            && !task.is_owned_by(&peer.id)
            && !is_barred
            && self.unavailability(peer).is_none()
    }

    /// From another vendor where possible, and then whoever has gone longest without a review.
    pub(in crate::model) fn pick_reviewer(&self, team: &Team, task: &Task) -> Option<PeerId> {
        self.pick_reviewer_but(team, task, None)
    }

    pub(in crate::model) fn pick_reviewer_but(&self, team: &Team, task: &Task, not: Option<&PeerId>) -> Option<PeerId> {
        if task.draft.private {
            return Some(self.user());
        }
        let with_role =
            team.roles.iter().filter(|(_, roles)| roles.contains(&Role::Reviewer)).map(|(name, _)| name.clone());
        let pools = [team.route(task.draft.class).reviewers.clone(), team.review_pool.clone(), with_role.collect()];
        let pool = pools.into_iter().find(|pool| !pool.is_empty())?;
        let peers = pool.into_iter().filter_map(|name| self.peer(&self.own(name)));
        let eligible = peers.filter(|peer| Some(&peer.id) != not && self.can_review(team, task, peer));
        eligible
            .min_by_key(|peer| (self.shares_a_family_with_authors(task, peer), peer.last_review))
            .map(|peer| peer.id)
    }

    /// The first available peer after the owner in the class's `escalate_to`.
    pub(in crate::model) fn next_in_line(&self, team: &Team, task: &Task) -> Option<PeerId> {
        let line = &team.route(task.draft.class).escalate_to;
        let owner = line.iter().position(|name| task.is_owned_by(&self.own(name.clone())));
        let later = line[owner.map_or(0, |at| at + 1)..].iter().filter_map(|name| self.peer(&self.own(name.clone())));
        let may_take = |peer: &Peer| {
            peer.id.local.is_user() || (self.unavailability(peer).is_none() && team.wip_limit(&peer.id.local) > 0)
        };
        later
            .filter(|peer| task.may_go_to(&peer.id) && !task.declined_by.contains(&peer.id))
            .find(may_take)
            .map(|peer| peer.id)
    }
}
