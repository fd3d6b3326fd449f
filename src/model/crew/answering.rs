//! What becomes of a headless turn's last words, and of a review that ended with no verdict.

use std::collections::BTreeMap;

use crate::model::board::TaskState;
use crate::model::decision::Decision;
use crate::model::id::{MessageId, PeerId, TaskId};
use crate::model::mail::{DeliveryState, Limit, Limits, Outgoing, Priority, Step, Topic};
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::model::text::MAX_TEXT_BYTES;

impl State {
    /// The latest unanswered message of each sender. An agent's reply or status update gets no answer, or two headless
    /// peers would answer each other until a limit stopped them.
    pub fn awaiting_answer(&self, me: &PeerId, owed: &[MessageId]) -> BTreeMap<PeerId, MessageId> {
        let read = self.mailbox_in(me, DeliveryState::Accepted).into_iter().map(|it| it.id.message());
        owed.iter()
            .cloned()
            .chain(read)
            .filter_map(|id| self.message(&id))
            .filter_map(|message| {
                let sender = message.from?;
                let is_question =
                    message.priority < Priority::Status && (message.reply_to.is_none() || sender.local.is_user());
                (is_question || message.wants_reply).then_some((sender, message.id))
            })
            .collect()
    }

    pub fn reviews_due_from(&self, me: &PeerId) -> Vec<TaskId> {
        let mine = self.claims().filter(|it| it.state == TaskState::InReview && it.reviewer.as_ref() == Some(me));
        mine.map(|claim| claim.task).collect()
    }
}

impl Decision<'_> {
    pub fn answer_senders(&mut self, answer: &str, owed: &[MessageId], limits: Limits) -> Result<(), Refusal> {
        let (me, answer) = (self.actor.clone(), answer[..answer.floor_char_boundary(MAX_TEXT_BYTES - 16)].trim());
        for (sender, message) in self.awaiting_answer(&me, owed).into_iter().filter(|_| !answer.is_empty()) {
            let mut reply =
                Outgoing { text: answer.into(), reply_to: Some(self.short(&message)), ..Outgoing::default() };
            let (mut outcome, mut news) = (self.send(&reply, limits), None);
            if let Err(Refusal::Limited(limit @ Limit::Important { .. })) = &outcome {
                news = Some(format!("went as [STATUS]: {limit}"));
                reply.text = format!("[STATUS]{}", answer.split_once(']').map_or(answer, |it| it.1));
                outcome = self.send(&reply, limits);
            }
            if let Some(news) = outcome.err().map(|refusal| format!("was withheld: {refusal}")).or(news) {
                self.notify(&me, Topic::Aside, format!("Your last answer to {} {news}.", self.short(&sender)))?;
            }
        }
        Ok(())
    }

    pub fn excuse_failure(&mut self, owed: &[MessageId]) -> Result<(), Refusal> {
        self.excuse_answer("its turn failed", &format!("watch {}", self.short(&self.actor)), owed)
    }

    /// If the turn failed, `words` say why.
    pub fn answer_in_private(
        &mut self,
        task: &TaskId,
        words: &str,
        has_failed: bool,
        owed: &[MessageId],
    ) -> Result<(), Refusal> {
        let (words, command) =
            (words[..words.floor_char_boundary(MAX_TEXT_BYTES)].trim(), format!("task show {}", self.short(task)));
        if !words.is_empty() {
            self.withhold(task, if has_failed { Field::Failure } else { Field::Answer }, words.into());
        }
        if has_failed && !self.awaiting_answer(&self.actor, owed).contains_key(&self.user()) {
            let news = format!("{}'s turn on private work failed: `ahub {command}`.", self.short(&self.actor));
            self.notify(&self.user(), Topic::Aside, news)?;
        }
        self.excuse_answer(
            if has_failed { "its turn failed" } else { "its answer is for the person alone" },
            &command,
            owed,
        )
    }

    /// In place of an answer. `command` is where the person finds more.
    fn excuse_answer(&mut self, news: &str, command: &str, owed: &[MessageId]) -> Result<(), Refusal> {
        let name = self.short(&self.actor);
        for (sender, message) in self.awaiting_answer(&self.actor, owed) {
            let hint = if sender.local.is_user() { format!(": `ahub {command}`") } else { String::new() };
            let news = format!("{name} read your message {}, and {news}{hint}.", self.short(&message));
            self.notify(&sender, Topic::Aside, news)?;
        }
        Ok(())
    }

    /// A fresh reviewer is given one review at a time, so the notices would only lead it to the others.
    pub fn drop_review_notices(&mut self) -> Result<(), Refusal> {
        for delivery in self.mailbox_in(&self.actor, DeliveryState::Queued) {
            if matches!(self.message(&delivery.id.message()).and_then(|it| it.topic), Some(Topic::ReviewWanted(_))) {
                self.move_delivery(
                    &delivery.id,
                    Step::because(DeliveryState::Discarded, "the review has a session of its own"),
                )?;
            }
        }
        Ok(())
    }

    /// Unless the actor has given a verdict. It goes to the person if nobody else can take it, or if `to_person`.
    pub fn pass_review_on(&mut self, id: &TaskId, to_person: bool) -> Result<(), Refusal> {
        let Some(task) = self.task(id).filter(|_| self.reviews_due_from(&self.actor).contains(id)) else {
            return Ok(());
        };
        let next = self.pick_reviewer_but(self.team, &task, Some(&self.actor)).filter(|_| !to_person);
        self.ask_for_review(&task, next)
    }
}
