//! Moving unpublished events on to the end of what others have published.
//!
//! An event that no longer applies is superseded by itself. One that would still apply, but was decided on facts that
//! have since changed, has to be made void: an approval of work that its reviewer never saw, say.

use std::collections::BTreeSet;

use crate::model::board::TaskFact;
use crate::model::commits::CommitFact;
use crate::model::content::Oid;
use crate::model::decision::Decision;
use crate::model::event::{Event, Fact};
use crate::model::id::{PeerId, TaskId};
use crate::model::mail::{MessageFact, Topic};
use crate::model::refusal::Refusal;
use crate::model::state::State;

/// Something that a peer was told it had done, and that has come to nothing.
#[derive(Clone, Debug)]
pub struct Loss {
    pub peer: PeerId,
    pub task: Option<TaskId>,
    pub deed: Event,
    pub reason: String,
}

#[derive(Default)]
pub struct Reconciler {
    /// Others have changed these tasks meanwhile, or finished them.
    pub changed: BTreeSet<TaskId>,
    handed_in: BTreeSet<TaskId>,
    /// Others have recorded these.
    pub commits: BTreeSet<Oid>,
    /// What this clone believed of these tasks' owners or verdicts has turned out wrong.
    misjudged: BTreeSet<TaskId>,
    pub losses: Vec<Loss>,
    /// How many of them have been passed on.
    told: usize,
}

impl Reconciler {
    /// Takes note of an event that was published first.
    pub fn hear(&mut self, event: &Event) {
        if let Fact::Task(fact) = &event.fact {
            self.changed.insert(fact.task().clone());
            self.handed_in.extend(matches!(fact, TaskFact::Done { .. }).then(|| fact.task().clone()));
        } else if let Fact::Commit(CommitFact::Recorded { commit, .. }) = event.fact {
            self.commits.insert(commit);
        }
    }

    /// Ends one round. What is decided from here on is decided on the true facts.
    pub fn untold_losses(&mut self) -> Vec<Loss> {
        self.misjudged.clear();
        self.losses[std::mem::replace(&mut self.told, self.losses.len())..].into()
    }

    /// Replays one unpublished transaction, and marks the events that no longer count.
    pub fn replay(&mut self, state: &mut State, events: &mut [Event]) {
        let mut has_failed = false;
        for event in events {
            if event.void.is_some() {
                state.replay(event);
                continue;
            }
            event.void = self.objection(state, event, has_failed).map(Into::into);
            let Some(reason) = state.replay(event) else { continue };
            event.void = Some(reason.clone());
            let task = if let Fact::Task(fact) = &event.fact { Some(fact) } else { None };
            let is_first = !has_failed && task.is_none_or(|fact| !self.misjudged.contains(fact.task()));
            if is_first && (task.is_some() || matches!(event.fact, Fact::Memory(_) | Fact::Release(_))) {
                let (peer, task) = (event.stamp.by.clone(), task.map(|fact| fact.task().clone()));
                self.losses.push(Loss { peer, task, deed: event.clone(), reason });
            }
            has_failed |= task.is_some();
            self.misjudged.extend(task.filter(|fact| settles_ownership(fact)).map(|fact| fact.task().clone()));
        }
    }

    fn objection(&self, state: &State, event: &Event, follows_a_failure: bool) -> Option<&'static str> {
        match &event.fact {
            Fact::Task(fact) if self.misjudged.contains(fact.task()) => Some("it followed a step that had no effect"),
            Fact::Task(TaskFact::Reviewed { task, .. }) if self.handed_in.contains(task) => {
                Some("the task has been handed in again since")
            }
            Fact::Task(TaskFact::TakenOver { task, .. }) if self.changed.contains(task) => {
                let owner = state.task(task)?.owner?;
                (owner.clone != event.stamp.by.clone).then_some("the task had moved on in another clone")
            }
            Fact::Message(MessageFact::Sent { message, .. }) if follows_a_failure && message.from.is_none() => {
                Some("it told of a step that had no effect")
            }
            Fact::Request(_) if follows_a_failure => Some("it followed a step that had no effect"),
            _ => None,
        }
    }
}

fn settles_ownership(fact: &TaskFact) -> bool {
    use TaskFact::{Assigned, Claimed, Done, HandedOver, Reserved, Reviewed, TakenOver};
    matches!(fact, Assigned { .. } | Claimed { .. } | Done { .. } | HandedOver { .. } | Reserved { .. })
        || matches!(fact, Reviewed { .. } | TakenOver { .. })
}

impl Loss {
    pub fn sentence(&self, state: &State) -> String {
        format!("{}, but another clone got there first: {}", self.deed.summary(state), self.reason)
    }
}

impl Decision<'_> {
    pub fn tell_of_losses(&mut self, losses: &[Loss]) -> Result<(), Refusal> {
        for loss in losses.iter().filter(|loss| self.is_own(&loss.peer)).collect::<Vec<_>>() {
            let (topic, advice) = match loss.deed.fact {
                Fact::Task(TaskFact::Claimed { .. } | TaskFact::TakenOver { .. }) => {
                    (Topic::Stop, " Stop work on it. Your edits are still in your files.")
                }
                _ => (Topic::Aside, ""),
            };
            self.notify(&loss.peer, topic, format!("{}.{advice}", loss.sentence(self)))?;
        }
        Ok(())
    }
}
