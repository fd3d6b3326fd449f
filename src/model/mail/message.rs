//! Text for peers, from a peer or from ahub itself.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::board::{Task, TaskState};
use crate::model::id::{MemoryId, MessageId, MessageRef, PeerId, TaskId};
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, numbered};
use crate::model::text::words;

words! {
    Priority {
        /// Reaches a busy agent at its next tool call.
        Important = "important",
        /// Wakes an idle agent, and reaches a busy one by the end of its turn.
        Normal = "normal",
        /// Gathered into a digest.
        Status = "status",
        /// Starts no turn and prolongs none.
        Fyi = "fyi",
    }
}

impl Priority {
    /// From a leading `[IMPORTANT]`, `[STATUS]` or `[FYI]`, in any letter case.
    pub fn marked_in(text: &str) -> Self {
        let marker = text.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        marker.and_then(|(word, _)| crate::model::text::Words::from_word(word)).unwrap_or(Self::Normal)
    }
}

/// What one of ahub's notices is about, which decides how pressing it is and when it is no longer worth delivering.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Assigned(TaskId),
    /// The task can be started and has no owner.
    Ready(TaskId),
    ReviewWanted(TaskId),
    ChangesWanted(TaskId),
    /// The recipient can go on with its task after a pause.
    CarryOn(TaskId),
    /// The task waits for one that was cancelled.
    Stranded(TaskId),
    /// Work collides, for as long as all of these tasks are open.
    Conflict(Vec<TaskId>),
    /// Worth saying for as long as the task is at this revision.
    Unchanged(TaskId, u32),
    Held(TaskId),
    /// The person's answer resolves a blocker of this task.
    Question(TaskId),
    Memory(MemoryId),
    /// The recipient is working on something that is no longer theirs, or no longer there.
    Stop,
    /// Worth knowing, but not worth a turn.
    Aside,
}

impl Topic {
    pub fn priority(&self) -> Priority {
        match self {
            Self::Conflict(_) | Self::Held(_) | Self::Stop => Priority::Important,
            Self::Memory(_) | Self::Aside => Priority::Fyi,
            _ => Priority::Normal,
        }
    }

    pub fn is_stale(&self, state: &State, recipient: &PeerId) -> bool {
        let holds = |id, test: &dyn Fn(&Task) -> bool| state.task(id).is_some_and(|task| test(&task));
        let mine_in = |id, wanted| holds(id, &|task| task.state == wanted && task.is_owned_by(recipient));
        !match self {
            Self::Assigned(id) => mine_in(id, TaskState::Proposed),
            Self::ChangesWanted(id) => mine_in(id, TaskState::ChangesRequested),
            Self::Ready(id) => holds(id, &|task| task.is_ready() && task.owner.is_none()),
            Self::ReviewWanted(id) => {
                holds(id, &|task| task.state == TaskState::InReview && task.reviewer.as_ref() == Some(recipient))
            }
            Self::CarryOn(id) => holds(id, &|task| task.state.is_active() && task.is_owned_by(recipient)),
            Self::Stranded(id) => holds(id, &|task| task.state.is_open()),
            Self::Conflict(ids) => ids.iter().all(|id| holds(id, &|task| task.state.is_open())),
            Self::Unchanged(id, revision) => holds(id, &|task| task.revision == *revision),
            Self::Held(id) => holds(id, &|task| task.clocks.held.is_some()),
            Self::Memory(id) => state.memory(id).is_some_and(|memory| memory.retired.is_none()),
            Self::Question(_) | Self::Stop | Self::Aside => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    /// `None` for a notice, whose text is ahub's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<PeerId>,
    pub to: Vec<PeerId>,
    /// The sender named nobody, so `to` is whoever was attached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub to_everyone: bool,
    pub text: String,
    pub priority: Priority,
    pub sent: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<MessageId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wants_reply: bool,
    /// For an agent's message, how many agents' messages in a row led to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hop: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Topic>,
}

impl Message {
    /// A peer's `[FYI]` is delivered to nobody.
    pub(super) fn is_only_for_the_log(&self) -> bool {
        self.priority == Priority::Fyi && self.from.is_some()
    }
}

fn slot(id: &MessageId) -> Slot<Message> {
    numbered("messages", 16, id.local.0, &id.clone)
}

impl State {
    pub fn message(&self, id: &MessageId) -> Option<Message> {
        self.rows.get(&slot(id))
    }

    /// A notice is in ahub's own voice only if this clone wrote it.
    pub fn is_untrusted(&self, message: &Message) -> bool {
        message.from.is_some() || !self.is_own(&message.id)
    }

    pub fn text_of(&self, message: &Message) -> String {
        if self.is_untrusted(message) { message.text.clone() } else { self.with_excerpt(&message.text).into() }
    }

    /// Oldest first.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = Message> {
        self.rows.scan_all(&Slot::new("messages", ""))
    }

    pub fn find_message(&self, name: &MessageRef) -> Result<Message, Refusal> {
        self.resolve(name, |id| self.message(id))?.ok_or_else(|| Refusal::UnknownMessage(name.clone()))
    }
}

pub(super) fn store(state: &mut State, message: &Message) -> Result<(), Refusal> {
    let number = message.id.local.0;
    if number <= state.counters().messages && state.message(&message.id).is_some() {
        return Err(Refusal::Duplicate(format!("message {}", message.id)));
    }
    state.rows.put(slot(&message.id), message);
    state.update_counters(|counters| counters.messages = counters.messages.max(number));
    Ok(())
}
