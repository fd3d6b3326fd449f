//! Keeping work moving: after any change, and when a deadline passes, tasks go to whoever can take them now.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::Team;
use crate::model::board::{Claim, Task, TaskState};
use crate::model::decision::Decision;
use crate::model::peer::Peer;
use crate::model::refusal::Refusal;
use crate::model::state::State;

impl Team {
    /// When the tasks of a session that is known to be over go to others. Silence, however long, is not that.
    fn release_time(&self, peer: &Peer) -> Option<Timestamp> {
        let ended = peer.session.as_ref()?.ended.filter(|_| self.release_after_min > 0)?;
        ended.checked_add(SignedDuration::from_mins(self.release_after_min.into())).ok()
    }
}

impl State {
    /// The next moment at which settling would do something although nothing has been written.
    pub fn next_deadline(&self, team: &Team, now: Timestamp) -> Option<Timestamp> {
        let deadlines = |peer: Peer| {
            let release = team.release_time(&peer).filter(|&time| time > now && !self.claims_of(&peer.id).is_empty());
            release.into_iter().chain(peer.quota.deadline())
        };
        self.agents().filter(|peer| self.is_own(&peer.id)).flat_map(deadlines).chain(self.next_order_expiry()).min()
    }
}

impl Decision<'_> {
    pub fn settle(&mut self) -> Result<(), Refusal> {
        self.close_moot_requests()?;
        self.expire_orders()?;
        for peer in self.own_agents() {
            self.advance_hold(&peer)?;
        }
        let (team, peers) = (self.team, self.own_agents());
        let absent: Vec<_> = peers.iter().filter(|peer| self.unavailability(peer).is_some()).collect();
        if !absent.is_empty() {
            self.reassign_reviews(&absent)?;
        }
        if peers.iter().all(|peer| team.classes_for(peer).next().is_none()) {
            return Ok(());
        }
        for peer in absent {
            for task in self.claims_of(&peer.id).iter().filter_map(|claim| self.task(&claim.task)).collect::<Vec<_>>() {
                let reason = self.reason_to_move(peer, &task);
                if let Some((reason, taker)) =
                    reason.and_then(|it| Some((it, self.route(team, &task, self.now).choice()?.clone())))
                {
                    self.hand_over(&task, &taker, reason)?;
                }
            }
        }
        self.offer_ready_tasks()
    }

    fn own_agents(&self) -> Vec<Peer> {
        self.agents().filter(|peer| self.is_own(&peer.id)).collect()
    }

    /// Why a task should leave its owner, who is not available.
    fn reason_to_move(&self, owner: &Peer, task: &Task) -> Option<&'static str> {
        let hold = owner.quota.hold.filter(|hold| hold.paused);
        match task.state {
            TaskState::InReview => None,
            _ if task.awaits_check() || task.clocks.held.is_some() => None,
            TaskState::Proposed if task.routed => Some("did not get to it"),
            _ if hold.is_some_and(|hold| hold.hands_over_all || task.draft.urgent) => Some("is out of quota"),
            _ => self.team.release_time(owner).filter(|&time| time <= self.now).map(|_| "has gone"),
        }
    }

    fn reassign_reviews(&mut self, absent: &[&Peer]) -> Result<(), Refusal> {
        // A short wait for quota, or a pause by the person, is not worth a second reader.
        let is_gone = |peer: &&Peer| {
            self.team.release_time(peer).is_some_and(|time| time <= self.now)
                || peer.quota.hold.is_some_and(|hold| hold.paused && hold.hands_over_all)
        };
        let gone: Vec<_> = absent.iter().copied().filter(is_gone).map(|peer| &peer.id).collect();
        if gone.is_empty() {
            return Ok(());
        }
        let is_stuck = |claim: &Claim| claim.reviewer.as_ref().is_some_and(|it| gone.contains(&it));
        for task in self.claims().filter(is_stuck).filter_map(|claim| self.task(&claim.task)).collect::<Vec<_>>() {
            let reviewer = self.pick_reviewer(self.team, &task);
            self.ask_for_review(&task, reviewer)?;
        }
        Ok(())
    }

    fn offer_ready_tasks(&mut self) -> Result<(), Refusal> {
        loop {
            let has_room =
                |peer: &Peer| self.unavailability(peer).is_none() && self.fullness(self.team, peer).is_none();
            let takers: Vec<_> = self.own_agents().into_iter().filter(has_room).collect();
            let classes: BTreeSet<_> = takers.iter().flat_map(|peer| self.team.classes_for(peer)).collect();
            let mut free = self.unowned_ready_tasks(&classes, self.team.heeds_other_clones);
            let offer = (!classes.is_empty())
                .then(|| free.find_map(|task| Some((self.route(self.team, &task, self.now).choice()?.clone(), task))));
            drop(free);
            match offer.flatten() {
                Some((taker, task)) => self.offer_by_routing(&task, &taker)?,
                None => return Ok(()),
            }
        }
    }
}
