//! Orders: opening them by hand, and hearing them in what the person types to an agent.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::{OnTask, TaskLine, TaskView, place_in};
use super::session::Doorstep;
use super::{Error, Hub, Result, now};
use crate::model::board::Proposal;
use crate::model::id::{PeerId, PeerRef};
use crate::model::orders::{Sentence, is_typed};
use crate::model::schema::Time;
use crate::model::settings::INTENTS_TEMPLATE;
use crate::model::text::{list, quoted};

const LESSON_REMINDER: &str = "The person seems to be correcting you, or saying it again. If so, record what to do \
                               differently with hub_remember: kind \"lesson\", and a short class that a repeat would share.";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListOrders {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowTemplate {}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenOrder {
    /// A kind's name or one of its words, and the numbers of any pull requests.
    pub words: String,
    pub owner: Option<PeerRef>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OrdersView {
    pub orders: Vec<OrderView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OrderView {
    #[serde(flatten)]
    pub line: TaskLine,
    pub kind: String,
    pub numbers: Vec<u32>,
    pub confirmed: bool,
    #[schemars(with = "Option<Time>")]
    pub expires: Option<Timestamp>,
    pub chases: u32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Template {
    pub text: &'static str,
}

impl Hub {
    pub(super) fn list_orders(&self, _: &ListOrders) -> Result<OrdersView> {
        self.settle_if_due()?;
        self.read(|state| {
            let orders = state.open_orders().into_iter().filter_map(|task| {
                let (line, expires, order) = (self.task_line(state, &task), task.expires(), task.draft.order?);
                Some(OrderView {
                    line,
                    kind: order.kind,
                    numbers: order.numbers,
                    confirmed: expires.is_none(),
                    expires,
                    chases: task.urged,
                })
            });
            Ok(OrdersView { orders: orders.collect() })
        })
    }

    #[expect(clippy::unused_self, clippy::unnecessary_wraps, reason = "every operation has this shape")]
    pub(super) fn order_template(&self, _: &ShowTemplate) -> Result<Template> {
        Ok(Template { text: INTENTS_TEMPLATE })
    }

    pub(super) fn open_order(&self, OpenOrder { words, owner }: &OpenOrder) -> Result<TaskView> {
        let hint = "start from `ahub order template > .agenthub/intents.toml`";
        let intents =
            self.settings.intents.as_ref().ok_or_else(|| Error::invalid("there are no kinds of order", hint))?;
        let (heard, sentence) = (intents.hear(words), Sentence::new(words));
        let kind = intents.kinds.iter().find(|kind| sentence.has_any(std::slice::from_ref(&kind.name))).or(heard.kind);
        let kinds = || format!("the kinds are {}", list(intents.kinds.iter().map(|kind| &kind.name)));
        let kind = kind.ok_or_else(|| Error::invalid(format!("{} names no kind of order", quoted(words)), kinds()))?;
        let proposal =
            Proposal { draft: kind.draft(&heard.numbers, None), owner: owner.clone(), ..Proposal::default() };
        self.claim_task(|decision, place| decision.propose(proposal, place))
    }

    pub(super) fn confirm_order(&self, OnTask { task }: &OnTask) -> Result<TaskView> {
        self.claim_task(|decision, place| decision.confirm_order(task, place))
    }

    /// Acts on a prompt, and returns what the agent should hear of that.
    pub(super) fn hear_prompt(&self, agent: &PeerId, prompt: &str) -> Result<String> {
        if !is_typed(prompt) {
            return Ok(String::new());
        }
        let (mut lines, heard) = (Vec::new(), self.settings.intents.as_ref().map(|intents| intents.hear(prompt)));
        let (asked, has_order) = self.read(|state| {
            let tasks = state.claims_of(agent).into_iter().filter(|it| it.has_question).map(|claim| claim.task);
            Ok((
                tasks.collect::<Vec<_>>(),
                heard.as_ref().is_some_and(|it| it.kind.is_some() || state.order_meant(agent, it).is_some()),
            ))
        })?;
        if has_order || !asked.is_empty() {
            let place = place_in(&self.worktree())?;
            self.write(|decision| {
                for task in &asked {
                    decision.as_the_person(|it| it.close_questions(task, None, "answered in the agent's terminal"))?;
                    lines.push(format!(
                        "This prompt counts as the answer to your question on {}.",
                        decision.describe_task(task)
                    ));
                }
                lines.extend(heard.as_ref().map(|heard| decision.obey(heard, &place)).transpose()?.flatten());
                Ok(())
            })?;
        }
        if let Some(heard) = heard {
            // "yes" and "go on" are said again and again.
            let is_repeat = prompt.split_whitespace().nth(2).is_some()
                && Doorstep::of(self, agent).has_heard(&Sentence::new(prompt))?;
            lines.extend((heard.is_correction || is_repeat).then(|| LESSON_REMINDER.into()));
        }
        Ok(lines.iter().flat_map(|line| ["[ahub] ", line, "\n"]).collect())
    }

    /// What an agent that is about to stop still has to do for its orders. `parting` is what it said last.
    pub(super) fn steps_before_stopping(&self, agent: &PeerId, parting: &str) -> Result<String> {
        self.read(|state| {
            let orders = state.orders_under_way(agent);
            if orders.is_empty() || state.peer(agent).is_some_and(|peer| peer.quota.hold.is_some() || peer.paused) {
                return Ok(String::new());
            }
            let (words, clocks) =
                ((parting, &self.settings.question_phrases[..]), (&self.settings.team.patience, &self.signs(state)));
            let steps = orders.iter().filter_map(|order| state.step_before_stopping(order, words, clocks, now()));
            Ok(steps.take(3).flat_map(|step| ["[ahub] ".into(), step, "\n".into()]).collect())
        })
    }
}
