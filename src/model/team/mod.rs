//! Running a team: who gets which task (`routing`), who reviews it (`reviewers`), who has quota left (`quota`), and
//! keeping the work moving when any of that changes (`settle`).

mod quota;
mod record;
mod reviewers;
mod routing;
mod settle;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::BTreeMap;

pub use quota::{Hold, Quota, QuotaFact, Reading, Window};
pub use record::{Outcome, Record};
pub use routing::{Candidate, Routing};
pub use usage::{LimitError, Usage};

use super::board::Class;
use super::id::PeerName;
use super::private::Signals;
use super::text::words;
use super::watch::Patience;

pub(super) use quota::apply;

words! {
    Role {
        Planner = "planner",
        Implementer = "implementer",
        Verifier = "verifier",
        Reviewer = "reviewer",
        Conductor = "conductor",
    }
}

impl Role {
    /// A line for the primer.
    pub fn guidance(self) -> &'static str {
        match self {
            Self::Planner => {
                "You plan: break work into small tasks with paths and dependencies, and leave them for others."
            }
            Self::Implementer => {
                "You implement: accept or decline what you are offered, and finish one task before the next."
            }
            Self::Verifier => "You verify: write and run tests, and report what fails rather than fixing it.",
            Self::Reviewer => {
                "You review: read `hub` [\"review\", \"brief\", ID], then give a verdict and list what is unmet."
            }
            Self::Conductor => {
                "You conduct: keep the board moving. You may also change the roster, cancel tasks, resolve deliveries and set task_sweep."
            }
        }
    }

    fn suits(self, class: Class) -> bool {
        match self {
            Self::Planner => matches!(class, Class::Plan | Class::Triage | Class::Summarize),
            Self::Implementer => matches!(class, Class::Implement | Class::BulkEdit),
            Self::Verifier => class == Class::Test,
            Self::Reviewer => class == Class::Review,
            Self::Conductor => matches!(class, Class::Triage | Class::Summarize),
        }
    }
}

words! {
    /// Whether an agent may review the work of one from the same vendor.
    SameFamily {
        /// Only if no other is eligible.
        Fallback = "fallback",
        Never = "never",
    }
}

words! {
    /// What becomes of a claim that overlaps another's.
    ClaimMode {
        /// It starts, and the other owner is asked how to settle it.
        Advisory = "advisory",
        /// It waits until that is settled.
        Exclusive = "exclusive",
    }
}

/// One class's table in `routing.toml`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClassRoute {
    pub peers: Vec<PeerName>,
    pub reviewers: Vec<PeerName>,
    pub escalate_to: Vec<PeerName>,
}

/// What the settings say about who does what.
#[derive(Clone, Debug, PartialEq)]
pub struct Team {
    pub roles: BTreeMap<PeerName, Vec<Role>>,
    pub classes: BTreeMap<Class, ClassRoute>,
    pub wip_limits: BTreeMap<PeerName, u32>,
    /// 0 for never.
    pub release_after_min: u32,
    pub review_pool: Vec<PeerName>,
    pub same_family: SameFamily,
    pub budget_gate: f64,
    pub wait_max_min: u32,
    pub pii: Signals,
    /// Whether `ahub local` can take private work.
    pub has_private_endpoint: bool,
    pub claims: ClaimMode,
    pub patience: Patience,
    /// Whether what another clone has done may start a turn here.
    pub heeds_other_clones: bool,
}

impl Team {
    /// With no settings, nobody is there to be given work, and every agent pulls its own.
    pub const DEFAULT: Self = Self {
        roles: BTreeMap::new(),
        classes: BTreeMap::new(),
        wip_limits: BTreeMap::new(),
        release_after_min: 30,
        review_pool: Vec::new(),
        same_family: SameFamily::Fallback,
        budget_gate: 0.9,
        wait_max_min: 30,
        pii: Signals::NONE,
        has_private_endpoint: false,
        claims: ClaimMode::Advisory,
        patience: Patience::DEFAULT,
        heeds_other_clones: false,
    };

    pub fn roles_of(&self, peer: &PeerName) -> &[Role] {
        self.roles.get(peer).map_or(&[], Vec::as_slice)
    }

    /// How many tasks an agent may have in progress.
    pub fn wip_limit(&self, peer: &PeerName) -> usize {
        self.wip_limits.get(peer).map_or(1, |&limit| limit as usize)
    }

    pub fn conductor(&self) -> Option<&PeerName> {
        self.roles.iter().find(|(_, roles)| roles.contains(&Role::Conductor)).map(|(name, _)| name)
    }

    pub fn is_staffed(&self) -> bool {
        !(self.roles.is_empty() && self.classes.is_empty() && self.review_pool.is_empty())
    }

    fn route(&self, class: Class) -> &ClassRoute {
        const NONE: &ClassRoute = &ClassRoute { peers: Vec::new(), reviewers: Vec::new(), escalate_to: Vec::new() };
        self.classes.get(&class).unwrap_or(NONE)
    }

    /// Whether a launcher started this peer, or the settings name it, as one that takes work.
    fn employs(&self, peer: &super::peer::Peer) -> bool {
        let name = &peer.id.local;
        peer.mode().is_some()
            || !self.roles_of(name).is_empty()
            || self.classes.values().any(|route| route.peers.contains(name))
    }
}

impl Default for Team {
    fn default() -> Self {
        Self::DEFAULT
    }
}
