//! The watchdog: what is going wrong (`concerns`), and telling first whoever can put it right, and last the person.

mod concerns;
mod gate;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use concerns::Concern;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::id::{PeerId, TaskId};
use super::mail::Topic;
use super::refusal::Refusal;
use super::rows::Slot;
use super::state::State;
use super::text::words;

/// The settings under `task_sweep`. Zero turns one off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patience {
    pub silence: SignedDuration,
    pub review_chase: SignedDuration,
    pub review_overdue: SignedDuration,
    pub hold: SignedDuration,
    /// For a task that has no estimate, in a class that has no history.
    pub estimate: SignedDuration,
    pub prompt: SignedDuration,
    pub fix: SignedDuration,
}

impl Patience {
    pub const DEFAULT: Self = Self {
        silence: SignedDuration::from_mins(15),
        review_chase: SignedDuration::from_mins(5),
        review_overdue: SignedDuration::from_mins(10),
        hold: SignedDuration::from_mins(120),
        estimate: SignedDuration::from_mins(30),
        prompt: SignedDuration::from_mins(3),
        fix: SignedDuration::from_mins(3),
    };
}

/// What is known of the peers and their work that the log does not hold.
#[derive(Clone, Debug, Default)]
pub struct Signs {
    /// When each peer's last command ended. For one that is running, that is now.
    pub commands: BTreeMap<PeerId, Timestamp>,
    /// When one of an order's `movement_files` was last written.
    pub files: BTreeMap<TaskId, Timestamp>,
    /// Since when each peer has been at a permission prompt.
    pub asking: BTreeMap<PeerId, Timestamp>,
}

words! {
    Trouble {
        Unaccepted = "unaccepted",
        Silent = "silent",
        Overdue = "overdue",
        Review = "review",
        Hold = "hold",
        Blocker = "blocker",
        Question = "question",
        Prompt = "prompt",
    }
}

/// One spell of one trouble, of which each peer is told once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spell {
    pub trouble: Trouble,
    /// The peer that it is up to.
    pub peer: PeerId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chased {
    pub spell: Spell,
    pub told: PeerId,
}

impl Chased {
    pub fn summary(&self, state: &State) -> String {
        let Spell { trouble, peer, task, .. } = &self.spell;
        let subject = task.as_ref().map_or_else(|| state.short(peer).to_string(), |task| state.describe_task(task));
        format!("the watchdog told {} about {subject} ({trouble})", state.short(&self.told))
    }
}

impl Spell {
    /// Holds the spell that `told` last heard of.
    fn slot(&self, told: &PeerId) -> Slot<Chased> {
        let subject = self.task.as_ref().map_or_else(|| self.peer.to_string(), |task| format!("task {task}"));
        Slot::new("now/chases", format!("{subject} {} {told}", self.trouble))
    }
}

pub(super) fn apply(state: &mut State, fact: &Chased) {
    state.rows.put(fact.spell.slot(&fact.told), fact);
}

impl State {
    /// Those who have yet to be told of a concern, and when each is due to be.
    fn untold<'a>(&'a self, concern: &'a Concern) -> impl Iterator<Item = &'a (Timestamp, PeerId)> {
        let was_told = |peer| self.rows.get(&concern.spell.slot(peer)).is_some_and(|it| it.spell == concern.spell);
        concern.ladder.iter().filter(move |(_, peer)| !was_told(peer))
    }

    /// When [`Decision::chase`] will next have something to do, unless something changes first.
    pub fn next_chase(&self, concerns: &[Concern]) -> Option<Timestamp> {
        concerns.iter().flat_map(|concern| self.untold(concern)).map(|(time, _)| *time).min()
    }

    pub(super) fn forget_chases(&mut self, task: &TaskId) {
        for Chased { spell, told } in self.rows.scan(&Slot::new("now/chases", format!("task {task} "))) {
            self.rows.remove(spell.slot(&told));
        }
    }
}

impl Decision<'_> {
    /// Tells whoever is due to hear of something, and returns who was told what.
    pub fn chase(&mut self, signs: &Signs) -> Result<Vec<(Chased, String)>, Refusal> {
        let mut chases = Vec::new();
        for concern in self.concerns(self.team, signs) {
            let due = self.untold(&concern).filter(|(time, _)| *time <= self.now);
            for told in due.map(|(_, peer)| peer.clone()).collect::<Vec<_>>() {
                let text = self.describe_concern(&concern, &told, self.now);
                let task = concern.spell.task.as_ref().and_then(|id| self.task(id));
                // A question is in the person's inbox already.
                if concern.spell.trouble != Trouble::Question {
                    self.notify(
                        &told,
                        task.map_or(Topic::Aside, |it| Topic::Unchanged(it.id, it.revision)),
                        text.clone(),
                    )?;
                }
                let chased = Chased { spell: concern.spell.clone(), told };
                self.emit(chased.clone())?;
                chases.push((chased, text));
            }
        }
        Ok(chases)
    }
}
