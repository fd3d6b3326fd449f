//! Messages, and the receipt that each recipient's copy carries.

mod arrival;
mod delivery;
mod frame;
mod limits;
mod message;
mod receiving;
mod sending;

pub use arrival::Admission;
pub use delivery::{Delivery, DeliveryState, Route, Step};
pub use frame::{Letter, Parcel, mentions_delivery};
pub use limits::{Limit, Limits};
pub use message::{Message, Priority, Topic};
pub use receiving::{Moment, Resolution};
pub use sending::Outgoing;
use serde::{Deserialize, Serialize};

use super::event::Stamp;
use super::id::{DeliveryId, PeerId};
use super::refusal::Refusal;
use super::state::State;
use super::text::list;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MessageFact {
    Sent {
        message: Message,
        /// How long the message counts against its sender's limits.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        counted_s: Option<u32>,
    },
    Moved {
        delivery: DeliveryId,
        step: Step,
    },
    /// It has come from another clone to its recipient's.
    Arrived {
        delivery: DeliveryId,
        admission: Admission,
    },
    /// A second attempt, which is a delivery of its own.
    Retried {
        delivery: DeliveryId,
    },
}

impl MessageFact {
    pub fn summary(&self, state: &State) -> String {
        let recipient = |id| state.delivery(id).map(|it| format!(" to {}", state.short(&it.peer))).unwrap_or_default();
        match self {
            Self::Sent { message, .. } => {
                let name = |peer: &PeerId| state.short(peer).to_string();
                let to = if message.to.is_empty() { "the log".into() } else { list(message.to.iter().map(name)) };
                let from = message.from.as_ref().map_or_else(|| "ahub".into(), name);
                format!("{from} sent message {} to {to}", state.short(&message.id))
            }
            Self::Moved { delivery, step } => {
                format!("delivery {}{} is {}", state.short(delivery), recipient(delivery), step.state)
            }
            Self::Arrived { delivery, admission } => {
                format!("delivery {}{} arrived ({admission})", state.short(delivery), recipient(delivery))
            }
            Self::Retried { delivery } => {
                format!("delivery {}{} is retried", state.short(delivery), recipient(delivery))
            }
        }
    }
}

pub(super) fn apply(state: &mut State, stamp: &Stamp, fact: &MessageFact) -> Result<(), Refusal> {
    match fact {
        MessageFact::Sent { message, counted_s } => {
            message::store(state, message)?;
            limits::count(state, message, *counted_s);
            delivery::queue_all(state, message);
            Ok(())
        }
        MessageFact::Moved { delivery, step } => delivery::advance(state, delivery, step, stamp.at),
        MessageFact::Arrived { delivery, admission } => arrival::admit(state, delivery, *admission, stamp.at),
        MessageFact::Retried { delivery } => delivery::retry(state, delivery, stamp.at),
    }
}
