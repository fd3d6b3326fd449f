//! Who a message goes to, and whether it may.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{DeliveryState, Limits, Message, MessageFact, Priority, Step, Topic};
use crate::model::board::add_once;
use crate::model::decision::Decision;
use crate::model::id::{MessageId, MessageNumber, MessageRef, PeerId, PeerRef};
use crate::model::refusal::Refusal;
use crate::model::text::{self, MAX_TEXT_BYTES};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Outgoing {
    pub text: String,
    /// With nobody here and nothing to reply to, it goes to every attached peer.
    pub to: Vec<PeerRef>,
    pub reply_to: Option<MessageRef>,
    pub wants_reply: bool,
}

impl Decision<'_> {
    pub fn send(&mut self, outgoing: &Outgoing, limits: Limits) -> Result<MessageId, Refusal> {
        let text = text::require("the message", &outgoing.text, MAX_TEXT_BYTES)?;
        self.require_public("the message", &text)?;
        let priority = Priority::marked_in(&text);
        let original = outgoing.reply_to.as_ref().map(|name| self.find_message(name)).transpose()?;
        let (to, to_everyone) = self.recipients(outgoing, original.as_ref())?;
        if to.is_empty() && priority != Priority::Fyi {
            return Err(Refusal::NobodyToTell);
        }

        let sender = self.actor.clone();
        let is_agent = !sender.local.is_user();
        // Whatever an agent sends after reading another's message is a hop, whether or not it calls it a reply.
        let last_hop = self.known_peer(&sender)?.hop.max(original.as_ref().and_then(|it| it.hop));
        let message = Message {
            from: Some(sender.clone()),
            to_everyone,
            reply_to: original.as_ref().map(|it| it.id.clone()),
            wants_reply: outgoing.wants_reply,
            hop: is_agent.then(|| last_hop.map_or(0, |hop| hop + 1)),
            ..self.new_message(to, text, priority)
        };
        let mut counted_s = None;
        if is_agent && priority != Priority::Fyi {
            limits.check(self, &sender, &message).map_err(Refusal::Limited)?;
            counted_s = limits.counted_s(priority);
        }
        self.emit(MessageFact::Sent { message: message.clone(), counted_s })?;
        self.complete_answered(&message)?;
        if let Some(Message { id, topic: Some(Topic::Question(task)), .. }) =
            original.filter(|it| !is_agent && self.is_own(&it.id))
        {
            self.close_questions(&task, Some(&id), &format!("answered in message {}", self.short(&message.id)))?;
        }
        Ok(message.id)
    }

    /// Tells a peer something in ahub's own voice. Any peer's words in `text` must have been quoted.
    pub fn notify(&mut self, peer: &PeerId, topic: Topic, text: String) -> Result<(), Refusal> {
        if self.peer(peer).is_none() {
            return Ok(());
        }
        let message = self.new_message(vec![peer.clone()], text, topic.priority());
        self.emit(MessageFact::Sent { message: Message { topic: Some(topic), ..message }, counted_s: None })
    }

    /// The actor's own words, which no limit holds back: a task can have only so many open questions.
    pub(in crate::model) fn put_to_the_person(&mut self, text: String, topic: Topic) -> Result<MessageId, Refusal> {
        let message = self.new_message(vec![self.user()], text, Priority::Normal);
        let message = Message { from: Some(self.actor.clone()), wants_reply: true, topic: Some(topic), ..message };
        let id = message.id.clone();
        self.emit(MessageFact::Sent { message, counted_s: None }).map(|()| id)
    }

    pub(in crate::model) fn next_message_id(&self) -> MessageId {
        self.own(MessageNumber(self.counters().messages + 1))
    }

    fn new_message(&self, to: Vec<PeerId>, text: String, priority: Priority) -> Message {
        Message {
            id: self.next_message_id(),
            from: None,
            to,
            to_everyone: false,
            text,
            priority,
            sent: self.now,
            reply_to: None,
            wants_reply: false,
            hop: None,
            topic: None,
        }
    }

    fn recipients(&self, outgoing: &Outgoing, original: Option<&Message>) -> Result<(Vec<PeerId>, bool), Refusal> {
        text::admit_count("the list of recipients", outgoing.to.len())?;
        let mut to = Vec::new();
        if let Some(original) = original {
            to.push(original.from.clone().ok_or_else(|| Refusal::ReplyToNotice(self.short(&original.id)))?);
        }
        let is_everyone = |name: &PeerRef| matches!(name.local.as_str(), "all" | "everyone");
        for name in outgoing.to.iter().filter(|name| !is_everyone(name)) {
            add_once(&mut to, &self.find_peer(name)?.id);
        }
        let to_everyone = to.is_empty() || outgoing.to.iter().any(is_everyone);
        if to_everyone {
            for peer in self.agents().filter(|peer| peer.is_attached() && peer.id != self.actor) {
                add_once(&mut to, &peer.id);
            }
        }
        Ok((to, to_everyone))
    }

    /// An answer is proof of receipt. A question also counts as answered by any later word to the one who asked.
    fn complete_answered(&mut self, answer: &Message) -> Result<(), Refusal> {
        for delivery in self.mailbox(&self.actor).into_iter().filter(|it| !it.is_notice) {
            let is_replied_to = answer.reply_to == Some(delivery.id.message());
            let is_question = || {
                let message = self.message(&delivery.id.message());
                message.is_some_and(|it| it.wants_reply && it.from.is_some_and(|from| answer.to.contains(&from)))
            };
            let is_answered = match delivery.state() {
                DeliveryState::Accepted => is_replied_to || is_question(),
                DeliveryState::Dispatching | DeliveryState::NeedsReview => is_replied_to,
                _ => false,
            };
            if is_answered {
                let reason = format!("answered by message {}", self.short(&answer.id));
                self.move_delivery(&delivery.id, Step::because(DeliveryState::Completed, reason))?;
            }
        }
        Ok(())
    }
}
