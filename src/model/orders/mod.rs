//! An instruction that the person types to an agent, as a task with clocks of its own.
//!
//! The prompt is not stored. An order holds only its kind and the numbers that it named.

mod intents;

pub use intents::{Heard, Intake, Intents, Kind, Sentence, Steer, is_typed};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::board::{Draft, Place, Plan, Proposal, Task, TaskFact, TaskState};
use super::decision::Decision;
use super::id::{PeerId, TaskId, TaskRef};
use super::pattern::Pattern;
use super::refusal::Refusal;
use super::rows::Slot;
use super::state::{State, key_of};
use super::text::{inert, list, shortened};

const EXPIRES_AFTER: SignedDuration = SignedDuration::from_mins(30);
/// From this many on, the agent is told to drop everything else.
const LAST_STRAW: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub kind: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub numbers: Vec<u32>,
    /// Who it was typed to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<PeerId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_action: Option<SignedDuration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall: Option<SignedDuration>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub movement_files: Vec<Pattern>,
}

impl Task {
    /// When an order that is not confirmed, and so waits in the backlog, lapses.
    pub fn expires(&self) -> Option<Timestamp> {
        (self.draft.order.is_some() && self.state == TaskState::Backlog).then(|| self.updated + EXPIRES_AFTER)
    }
}

impl Kind {
    pub fn draft(&self, numbers: &[u32], agent: Option<PeerId>) -> Draft {
        let Self { name, first_action, stall, dispatch, done_when, movement_files, .. } = self.clone();
        let title = format!("{} {}", name.replace('_', " "), list(numbers)).trim_end().into();
        let order = Order { kind: name, numbers: numbers.into(), agent, first_action, stall, movement_files };
        Draft { title, detail: dispatch, urgent: true, done_when, order: Some(order), ..Draft::default() }
    }
}

fn slot(id: Option<&TaskId>) -> Slot<TaskId> {
    Slot::new("now/orders", key_of(id))
}

impl State {
    /// Oldest first.
    pub fn open_orders(&self) -> Vec<Task> {
        self.rows.scan(&slot(None)).iter().filter(|id| self.is_own(id)).filter_map(|id| self.task(id)).collect()
    }

    /// The order of this agent's that a prompt is about: the one that it names, else the latest.
    pub fn order_meant(&self, agent: &PeerId, heard: &Heard<'_>) -> Option<Task> {
        self.open_orders().into_iter().rfind(|task| {
            let is_named = |order: &Order| {
                (task.owner.as_ref().or(order.agent.as_ref()) == Some(agent) && task.state != TaskState::InReview)
                    && heard.kind.is_none_or(|kind| kind.name == order.kind)
                    && heard.numbers.iter().all(|number| order.numbers.contains(number))
            };
            task.draft.order.as_ref().is_some_and(is_named)
        })
    }

    pub(super) fn next_order_expiry(&self) -> Option<Timestamp> {
        self.open_orders().iter().filter_map(Task::expires).min()
    }

    pub(super) fn index_order(&mut self, task: &Task) {
        self.rows.set(slot(Some(&task.id)), task.state.is_open().then_some(&task.id));
    }
}

fn terms_of(task: &Task) -> String {
    let Draft { detail, done_when, .. } = &task.draft;
    let evidence = (!done_when.is_empty()).then(|| format!(" and evidence for: {}", inert(&list(done_when))));
    let dispatch = format!(" {}", inert(&shortened(detail, 600)));
    format!("{} Finish it with hub_task_done{}.", dispatch.trim_end(), evidence.unwrap_or_default())
}

impl Decision<'_> {
    /// Acts on what the person typed to the actor, and returns what the actor should hear of it.
    pub fn obey(&mut self, heard: &Heard<'_>, place: &Place) -> Result<Option<String>, Refusal> {
        let agent = self.actor.clone();
        let is_instruction = heard.kind.is_some() && !heard.is_question;
        let Some(task) = self.order_meant(&agent, heard) else {
            let kind =
                heard.kind.filter(|_| is_instruction && !matches!(heard.steer, Some(Steer::Cancel | Steer::Hold)));
            return kind.map(|kind| self.open_typed_order(kind, heard, place)).transpose();
        };
        let (id, what) = (task.id.clone(), self.describe_task(&task.id));
        let says_go = heard.is_urgent || heard.steer == Some(Steer::Resume) || (is_instruction && heard.is_imperative);
        let (fact, news) = match heard.steer {
            Some(Steer::Cancel) => {
                let reason = "the person called it off".into();
                (
                    TaskFact::Cancelled { task: id, reason, superseded_by: None },
                    format!("The order {what} is cancelled. Stop work on it."),
                )
            }
            _ if task.expires().is_some() => {
                return (says_go && heard.steer != Some(Steer::Hold)).then(|| self.start_order(&id, place)).transpose();
            }
            Some(Steer::Hold) => {
                let reason = "the person said to wait".into();
                (
                    TaskFact::Held { task: id, reason },
                    format!("The order {what} is on hold. Leave it until it is resumed."),
                )
            }
            _ if task.clocks.held.is_some() && says_go => {
                (TaskFact::Resumed { task: id }, format!("The order {what} is resumed."))
            }
            _ if task.clocks.held.is_none()
                && (is_instruction || heard.is_urgent || heard.steer == Some(Steer::Chase)) =>
            {
                let times = task.urged + 1;
                let demand = if times >= LAST_STRAW {
                    format!(
                        "The person has now chased the order {what} {times} times. Stop all other work, and report where it stands."
                    )
                } else {
                    format!("The person is chasing the order {what}. Say where it stands, and move it on.")
                };
                (TaskFact::Urged { task: id }, demand)
            }
            _ => return Ok(None),
        };
        self.as_the_person(|it| it.emit(fact)).map(|()| Some(news))
    }

    /// By hand. It goes to the agent that it was typed to.
    pub fn confirm_order(&mut self, name: &TaskRef, place: &Place) -> Result<TaskId, Refusal> {
        let task = self.find_task(name)?;
        let is_waiting = task.expires().is_some_and(|time| time > self.now);
        let order = task.draft.order.filter(|_| is_waiting).ok_or_else(|| Refusal::NotUnconfirmed(name.clone()))?;
        self.emit(TaskFact::Pulled { task: task.id.clone() })?;
        let agent = order.agent.filter(|agent| self.peer(agent).is_some());
        agent.map_or(Ok(task.id), |agent| self.assign(name, &self.short(&agent), place))
    }

    pub(super) fn expire_orders(&mut self) -> Result<(), Refusal> {
        for task in self.open_orders() {
            if task.expires().is_some_and(|time| time <= self.now) {
                let reason = "it was not confirmed in time".into();
                self.as_the_person(|it| it.emit(TaskFact::Cancelled { task: task.id, reason, superseded_by: None }))?;
            }
        }
        Ok(())
    }

    fn open_typed_order(&mut self, kind: &Kind, heard: &Heard<'_>, place: &Place) -> Result<String, Refusal> {
        let draft = kind.draft(&heard.numbers, Some(self.actor.clone()));
        let id =
            self.as_the_person(|it| it.propose(Proposal { draft, backlog: true, ..Proposal::default() }, place))?;
        if heard.is_imperative {
            return self.start_order(&id, place);
        }
        let (what, minutes) = (self.describe_task(&id), EXPIRES_AFTER.as_mins());
        Ok(format!("That may be an order, {what}. It lapses in {minutes} minutes unless the person says to go ahead."))
    }

    /// The person's word counts for more than the agent's limit of work in progress.
    fn start_order(&mut self, id: &TaskId, place: &Place) -> Result<String, Refusal> {
        self.as_the_person(|it| it.emit(TaskFact::Pulled { task: id.clone() }))?;
        self.emit(TaskFact::Claimed { task: id.clone(), place: place.clone(), plan: Plan::default() })?;
        self.adopt_touches(id)?;
        Ok(format!(
            "That is an order: {} is yours, and on the clock.{}",
            self.describe_task(id),
            terms_of(&self.known_task(id)?)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sandbox::{Sandbox, place};
    use crate::model::watch::Signs;

    fn order(hub: &mut Sandbox, is_imperative: bool) -> impl Fn(&Sandbox) -> Task + use<> {
        let [first_action, stall] = [2, 5].map(|minutes| Some(SignedDuration::from_mins(minutes)));
        let kind = Kind { name: "merge".into(), first_action, stall, ..Kind::default() };
        hub.act("ada", |it| it.obey(&Heard { kind: Some(&kind), is_imperative, ..Heard::default() }, &place()))
            .unwrap();
        |hub| hub.state.find_task(&"1".parse().unwrap()).unwrap()
    }

    #[test]
    fn an_unconfirmed_order_expires_in_half_an_hour() {
        let mut hub = Sandbox::new();
        let task = order(&mut hub, false);
        assert_eq!(hub.state.next_deadline(&hub.team, hub.now), Some(hub.now + EXPIRES_AFTER));
        for (minutes, state) in [(29, TaskState::Backlog), (1, TaskState::Cancelled)] {
            hub.wait(minutes);
            hub.act("user", |it| it.add_peer(&it.own(format!("after{minutes}").parse().unwrap()))).unwrap();
            assert_eq!(task(&hub).state, state);
        }
    }

    #[test]
    fn an_order_has_one_clock_for_its_first_action_and_another_for_a_stall() {
        let mut hub = Sandbox::new();
        let task = order(&mut hub, true);
        let mut signs = Signs::default();
        let is_stalled =
            |hub: &Sandbox, signs: &Signs| hub.state.is_stale(&task(hub), &hub.team.patience, signs, hub.now);
        hub.wait(2);
        assert!(is_stalled(&hub, &signs));
        signs.files.insert(task(&hub).id, hub.now);
        hub.wait(4);
        assert!(!is_stalled(&hub, &signs));
        hub.wait(1);
        assert!(is_stalled(&hub, &signs));
    }
}
