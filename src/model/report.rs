//! What a stretch of history adds up to. What was not measured is `None`, and never 0.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::board::{CheckState, TaskFact, Verdict};
use super::event::{Event, Fact};
use super::id::{PeerId, TaskId, TurnId};
use super::mail::MessageFact;
use super::state::State;
use super::text::words;
use super::turns::{Tokens, TurnFact};

words! {
    #[derive(Default)]
    Grouping {
        #[default]
        Peer = "peer",
        Task = "task",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Peer(PeerId),
    Task(TaskId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Rate {
    pub passed: u32,
    pub of: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Figures {
    pub turns: u32,
    /// Of the turns that report them.
    pub tokens: Option<Tokens>,
    pub turns_with_tokens: u32,
    /// A message belongs to no task.
    pub messages: Option<u32>,
    pub conflicts: u32,
    /// How many of its turns were undone.
    pub undos: u32,
    pub checks: Option<Rate>,
    pub approved: u32,
    /// Of the approved tasks whose whole history is known, those that were never sent back.
    pub first_pass: Option<Rate>,
    /// The median, from proposal.
    pub seconds_to_approval: Option<i64>,
    #[serde(skip)]
    waits: Vec<i64>,
}

fn count(rate: &mut Option<Rate>, has_passed: bool) {
    let Rate { passed, of } = rate.unwrap_or(Rate { passed: 0, of: 0 });
    *rate = Some(Rate { passed: passed + u32::from(has_passed), of: of + 1 });
}

pub struct Tally {
    grouping: Grouping,
    pub total: Figures,
    pub groups: BTreeMap<Group, Figures>,
    /// With when it was proposed, and who had finished it.
    pub approvals: Vec<(TaskId, Timestamp, Option<PeerId>)>,
    /// The tasks that were started, or had a turn.
    pub worked_on: BTreeSet<TaskId>,
    finishers: BTreeMap<TaskId, PeerId>,
    sent_back: BTreeSet<TaskId>,
}

impl Tally {
    pub fn new(grouping: Grouping) -> Self {
        let total = Figures { messages: Some(0), ..Figures::default() };
        let (groups, approvals, worked_on, finishers, sent_back) = Default::default();
        Self { grouping, total, groups, approvals, worked_on, finishers, sent_back }
    }

    fn add(&mut self, peer: Option<&PeerId>, task: Option<&TaskId>, change: impl Fn(&mut Figures)) {
        change(&mut self.total);
        let (group, messages) = match self.grouping {
            Grouping::Peer => (peer.cloned().map(Group::Peer), Some(0)),
            Grouping::Task => (task.cloned().map(Group::Task), None),
        };
        if let Some(group) = group {
            change(self.groups.entry(group).or_insert_with(|| Figures { messages, ..Figures::default() }));
        }
    }

    fn add_to_turn(&mut self, state: &State, id: &TurnId, change: impl Fn(&mut Figures, Option<Tokens>)) {
        let Some(turn) = state.turn(id) else { return };
        let task = turn.touched_for.first().or(turn.task.as_ref());
        self.worked_on.extend(task.cloned());
        self.add(Some(&turn.peer), task, |figures| change(figures, turn.tokens));
    }

    /// Whose work a check or a verdict is about, which its present owner's need not be.
    fn finisher(&self, state: &State, task: &TaskId) -> Option<PeerId> {
        self.finishers.get(task).cloned().or_else(|| state.task(task)?.owner)
    }

    /// For an event of the period, in the log's order.
    pub fn take(&mut self, state: &State, event: &Event) {
        if event.void.is_some() || state.superseded(&event.id).is_some() {
            return;
        }
        self.recall(state, event);
        if let Fact::Task(TaskFact::Done { task, .. }) = &event.fact {
            self.finishers.insert(task.clone(), event.stamp.by.clone());
        }
        match &event.fact {
            Fact::Turn(TurnFact::Started { turn, undoes, .. }) if undoes.is_empty() => {
                self.add_to_turn(state, &turn.id, |it, tokens| {
                    it.turns += 1;
                    it.turns_with_tokens += u32::from(tokens.is_some());
                    it.tokens = Tokens::sum(it.tokens, tokens);
                });
            }
            Fact::Turn(TurnFact::Started { undoes, .. }) => {
                for undone in undoes {
                    self.add_to_turn(state, undone, |it, _| it.undos += 1);
                }
            }
            Fact::Turn(TurnFact::Collided { turn, .. }) => self.add_to_turn(state, turn, |it, _| it.conflicts += 1),
            Fact::Message(MessageFact::Sent { message, .. }) if message.from.is_some() => {
                self.add(message.from.as_ref(), None, |it| it.messages = it.messages.map(|sent| sent + 1));
            }
            Fact::Task(TaskFact::Claimed { task, .. }) => _ = self.worked_on.insert(task.clone()),
            Fact::Task(TaskFact::Checked { task, check, .. } | TaskFact::Done { task, check: Some(check), .. })
                if matches!(check.state, CheckState::Passed | CheckState::Failed) =>
            {
                let peer = self.finisher(state, task);
                self.add(peer.as_ref(), Some(task), |it| count(&mut it.checks, check.state == CheckState::Passed));
            }
            Fact::Task(TaskFact::Reviewed { task, review, .. }) if review.verdict == Verdict::Approved => {
                let Some(created) = state.task(task).map(|it| it.created) else { return };
                let (peer, wait) = (self.finisher(state, task), event.stamp.at.duration_since(created).as_secs());
                self.add(peer.as_ref(), Some(task), |it| {
                    it.approved += 1;
                    it.waits.push(wait.max(0));
                });
                self.approvals.push((task.clone(), created, peer));
            }
            _ => {}
        }
    }

    /// For an event from before the period, which may be a verdict on a task that was approved within it.
    pub fn recall(&mut self, state: &State, event: &Event) {
        let task = match &event.fact {
            Fact::Task(TaskFact::Reviewed { task, review, .. }) if review.verdict != Verdict::Approved => task,
            Fact::Task(TaskFact::SentBack { task, .. }) => task,
            _ => return,
        };
        if event.void.is_none() && state.superseded(&event.id).is_none() {
            self.sent_back.insert(task.clone());
        }
    }

    /// `known_from` is where the log begins, if it has been cut.
    pub fn finish(&mut self, known_from: Option<Timestamp>) {
        for (task, created, peer) in self.approvals.clone() {
            if Some(created) > known_from {
                let is_first_pass = !self.sent_back.contains(&task);
                self.add(peer.as_ref(), Some(&task), |it| count(&mut it.first_pass, is_first_pass));
            }
        }
        for figures in self.groups.values_mut().chain([&mut self.total]) {
            figures.waits.sort_unstable();
            let middle = |at: usize| figures.waits.get(at / 2);
            let len = figures.waits.len();
            figures.seconds_to_approval = middle(len.saturating_sub(1)).zip(middle(len)).map(|(a, b)| a.midpoint(*b));
        }
    }
}
