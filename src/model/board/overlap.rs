//! Two owners' claims on the same ground.

use super::{Claim, Plan, Task, TaskState};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, TaskId};
use crate::model::pattern::Pattern;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::team::ClaimMode;
use crate::model::text::{inert, quoted, some_of};

/// What another owner's open task shares with a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlap {
    pub task: TaskId,
    pub owner: PeerId,
    pub is_started: bool,
    pub paths: Vec<Pattern>,
    pub symbols: Vec<String>,
}

impl Overlap {
    pub(super) fn in_words(&self) -> String {
        let paths = self.paths.iter().map(|path| inert(&path.to_string()).into_owned());
        some_of(&paths.chain(self.symbols.iter().map(|symbol| quoted(symbol))).collect::<Vec<_>>())
    }
}

impl State {
    pub fn overlaps(&self, task: &Task) -> Vec<Overlap> {
        let Some(ours) = Claim::of(task) else { return Vec::new() };
        let mut overlaps = self.overlaps_for(Some(&ours.owner), &ours.paths, &ours.symbols);
        overlaps.retain(|it| it.task != task.id && !task.helpers.contains(&it.owner));
        overlaps
    }

    /// What `peer` would run into by claiming these.
    pub fn overlaps_for(&self, peer: Option<&PeerId>, ours: &[Pattern], our_symbols: &[String]) -> Vec<Overlap> {
        if ours.is_empty() && our_symbols.is_empty() {
            return Vec::new();
        }
        let overlap = |Claim { task, owner, state, mut paths, mut symbols, .. }| {
            paths.retain(|theirs| ours.iter().any(|path| path.overlaps(theirs)));
            symbols.retain(|symbol| our_symbols.contains(symbol));
            let is_started = state != TaskState::Proposed;
            (!paths.is_empty() || !symbols.is_empty()).then_some(Overlap { task, owner, is_started, paths, symbols })
        };
        self.claims().filter(|theirs| !peer.is_some_and(|peer| theirs.involves(peer))).filter_map(overlap).collect()
    }
}

impl Decision<'_> {
    /// Where claims are exclusive, what keeps the actor from working on a task with this plan.
    pub(super) fn obstacles(&self, task: &Task, plan: &Plan) -> Vec<Overlap> {
        if self.team.claims != ClaimMode::Exclusive {
            return Vec::new();
        }
        let plan = if plan.is_empty() { &task.plan } else { plan }.clone();
        let known = if task.state.is_active() { self.overlaps(task) } else { Vec::new() };
        let mut overlaps = self.overlaps(&Task { owner: Some(self.actor.clone()), plan, ..task.clone() });
        overlaps.retain(|it| it.is_started && known.iter().all(|old| old.task != it.task));
        overlaps
    }

    /// Where claims are exclusive, work under way cannot spread onto another's ground.
    pub(super) fn keep_clear(&self, task: &Task, plan: &Plan) -> Result<(), Refusal> {
        match self.obstacles(task, plan).first().filter(|_| task.is_owned_by(&self.actor)) {
            Some(it) => Err(Refusal::Exclusive { task: self.short(&it.task), ground: it.in_words() }),
            None => Ok(()),
        }
    }

    /// Tells the owners of the tasks that this one has come to overlap.
    pub(super) fn announce_overlaps(&mut self, task: &Task, known: &[Overlap]) -> Result<(), Refusal> {
        self.overlaps(task).iter().filter(|it| !known.contains(it)).try_for_each(|it| self.raise_overlap(task, it))
    }
}
