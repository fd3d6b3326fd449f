//! Operations on messages and their receipts.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::roster::PeerState;
use super::{Hub, Result, now, sweep};
use crate::model::id::{DeliveryId, DeliveryRef, MessageRef, PeerId, PeerRef};
pub use crate::model::mail::Outgoing;
use crate::model::mail::{Delivery, DeliveryState, Letter, Moment, Parcel, Priority, Resolution, Route, Step};
use crate::model::refusal::Refusal;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::sys::process;

/// How much framed mail goes to a model at once. Clients cut a hook's context at 10,000 characters, and warnings
/// need some of that.
pub const MAIL_BUDGET: usize = 8000;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Take {
    /// The most framed text to take, in bytes.
    #[serde(skip, default = "Take::everything")]
    pub budget: usize,
}

impl Take {
    const fn everything() -> usize {
        usize::MAX
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct List {
    pub peer: Option<PeerRef>,
    /// Settled deliveries too.
    pub all: bool,
    /// Keeps the newest.
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    #[serde(rename = "id")]
    pub delivery: DeliveryRef,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    #[serde(rename = "id")]
    pub delivery: DeliveryRef,
    pub action: Resolution,
    pub reason: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Sent {
    pub id: MessageRef,
    pub priority: Priority,
    pub deliveries: Vec<Outlook>,
}

/// A new delivery, with what its sender should expect.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Outlook {
    pub id: DeliveryRef,
    pub peer: PeerRef,
    pub state: DeliveryState,
    pub note: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Inbox {
    pub messages: Vec<Letter>,
    /// How many did not fit, and wait for the next call.
    pub more: usize,
    pub paused: bool,
    #[serde(skip)]
    pub parcel: Parcel,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Queue {
    pub deliveries: Vec<DeliveryView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DeliveryView {
    pub id: DeliveryRef,
    pub message: MessageRef,
    pub from: PeerRef,
    pub peer: PeerRef,
    pub state: DeliveryState,
    pub priority: Priority,
    #[schemars(with = "Time")]
    pub queued: Timestamp,
    pub reason: Option<String>,
    pub retry_of: Option<DeliveryRef>,
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DeliveryDetail {
    #[serde(flatten)]
    pub delivery: DeliveryView,
    pub history: Vec<StepView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StepView {
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub state: DeliveryState,
    pub route: Option<Route>,
    pub reason: Option<String>,
}

impl DeliveryView {
    fn of(state: &State, delivery: &Delivery) -> Result<Self> {
        let unknown = || Refusal::UnknownMessage(state.short(&delivery.id.message()));
        let letter = Letter::of(state, delivery).ok_or_else(unknown)?;
        let true_state = sweep::true_state(state, delivery);
        let stated_reason = delivery.latest().and_then(|step| step.reason.clone());
        Ok(Self {
            id: letter.delivery,
            message: letter.id,
            from: letter.from,
            peer: state.short(&delivery.peer),
            state: true_state,
            priority: delivery.priority,
            queued: delivery.queued,
            reason: if true_state == delivery.state() {
                stated_reason
            } else {
                sweep::doubt_about(delivery).map(Into::into)
            },
            retry_of: delivery.retry_of.as_ref().map(|id| state.short(id)),
            text: letter.text,
        })
    }
}

impl DeliveryDetail {
    fn of(state: &State, delivery: &Delivery) -> Result<Self> {
        let queued = (delivery.queued, Step::to(DeliveryState::Queued));
        let steps = std::iter::once(&queued).chain(&delivery.history);
        let history =
            steps.map(|(at, it)| StepView { at: *at, state: it.state, route: it.route, reason: it.reason.clone() });
        Ok(Self { delivery: DeliveryView::of(state, delivery)?, history: history.collect() })
    }
}

impl Hub {
    pub(super) fn say(&self, outgoing: &Outgoing) -> Result<Sent> {
        let has_daemon = self.has_daemon();
        self.write(|decision| {
            let id = decision.send(outgoing, self.settings.limits)?;
            let outlook = |delivery: &Delivery| Outlook {
                id: decision.short(&delivery.id),
                peer: decision.short(&delivery.peer),
                state: delivery.state(),
                note: self.outlook(decision, delivery, has_daemon),
            };
            let deliveries = decision.first_deliveries_of(&id).map(|it| outlook(&it)).collect();
            Ok(Sent { id: decision.short(&id), priority: Priority::marked_in(&outgoing.text), deliveries })
        })
    }

    fn outlook(&self, state: &State, delivery: &Delivery, has_daemon: bool) -> &'static str {
        if !state.is_own(&delivery.peer) {
            return "in another clone: it gets the message once both have synced";
        }
        let Some(peer) = state.peer(&delivery.peer).filter(|peer| !peer.id.local.is_user()) else {
            return "it waits in the person's inbox";
        };
        let view = self.peer_view(state, &peer, has_daemon);
        match view.state {
            PeerState::Paused => "paused: its mail is held until `ahub resume`",
            PeerState::Offline => "offline: the message waits for it",
            _ if view.client.is_none() => "it cannot be woken, and gets the message when it reads its inbox",
            PeerState::Waiting => "waiting for the person: it gets the message once it goes on",
            PeerState::Busy if delivery.priority == Priority::Important => {
                "busy: it gets the message at its next tool call"
            }
            PeerState::Stalled => "stalled: it gets the message if its turn goes on",
            PeerState::Busy => "busy: it gets the message by the end of its turn",
            PeerState::Idle if !has_daemon && !view.wakeable => {
                "idle, and cannot be woken without `ahub up`: it gets the message at its next prompt"
            }
            PeerState::Idle if !view.wakeable => "idle, and cannot be woken: it gets the message at its next prompt",
            PeerState::Idle if delivery.priority == Priority::Status => "idle: it will be woken with a digest",
            PeerState::Idle => "idle: it is being woken",
        }
    }

    pub(super) fn take_mail(&self, take: &Take) -> Result<Inbox> {
        let (has_work, paused) = self.read(|state| {
            let Some(me) = self.caller.peer_id(state).and_then(|id| state.peer(&id)) else { return Ok((false, false)) };
            let has_work = state.has_due_mail(&me.id, Moment::Inbox, now())
                || state.mailbox(&me.id).iter().any(|it| {
                    sweep::true_state(state, it) != it.state()
                        || (me.turns.is_empty() && it.state() == DeliveryState::Accepted)
                });
            Ok((has_work, me.is_paused()))
        })?;
        let mut parcel = Parcel::default();
        if has_work {
            parcel = self.write(|decision| {
                self.doubt_deliveries(decision)?;
                let me = decision.actor.clone();
                // A peer with no turns has dealt with one batch when it asks for the next.
                if decision.peer(&me).is_some_and(|peer| peer.turns.is_empty()) {
                    decision.complete_accepted(&me)?;
                }
                Ok(decision.dispatch(&me, Moment::Inbox, process::current().as_ref(), take.budget)?)
            })?;
        }
        Ok(Inbox { messages: parcel.letters.clone(), more: parcel.left, paused, parcel })
    }

    /// Whether an `inbox` call would have something to give.
    pub fn has_mail(&self) -> Result<bool> {
        self.read(|state| {
            Ok(self.caller.peer_id(state).is_some_and(|me| state.has_due_mail(&me, Moment::Inbox, now())))
        })
    }

    /// Takes what is due to `peer` at this moment. Call [`Self::confirm`] once the client has it.
    pub(super) fn dispatch_due(&self, state: &State, peer: &PeerId, moment: Moment) -> Result<Parcel> {
        if !state.has_due_mail(peer, moment, now()) {
            return Ok(Parcel::default());
        }
        self.write(|decision| Ok(decision.dispatch(peer, moment, process::current().as_ref(), MAIL_BUDGET)?))
    }

    /// Records that the client has this mail.
    pub fn confirm(&self, parcel: &Parcel) -> Result<()> {
        if parcel.is_empty() {
            return Ok(());
        }
        self.write(|decision| {
            decision.conclude_dispatch(&parcel.delivery_ids(), &Step::to(DeliveryState::Accepted))?;
            // The person has no turn whose end would complete it.
            if decision.actor.local.is_user() {
                decision.complete_read(&parcel.delivery_ids())?;
            }
            Ok(())
        })
    }

    /// Records how a dispatch went.
    pub fn conclude(&self, mail: &[DeliveryId], step: &Step) -> Result<()> {
        if mail.is_empty() {
            return Ok(());
        }
        self.write_unasked(|decision| Ok(decision.conclude_dispatch(mail, step)?))
    }

    pub(super) fn list_queue(&self, list: &List) -> Result<Queue> {
        self.read(|state| {
            let peer = list.peer.as_ref().map(|name| state.find_peer(name)).transpose()?;
            let newest_first: Box<dyn Iterator<Item = Delivery>> = if list.all {
                Box::new(state.deliveries().rev())
            } else {
                let mut unsettled: Vec<_> = state.mailboxes().collect();
                unsettled.sort_by(|a, b| b.id.cmp(&a.id));
                Box::new(unsettled.into_iter())
            };
            let chosen = newest_first.filter(|it| peer.as_ref().is_none_or(|peer| peer.id == it.peer));
            let views = chosen.take(list.limit.unwrap_or(usize::MAX)).map(|it| DeliveryView::of(state, &it));
            let mut deliveries = views.collect::<Result<Vec<_>>>()?;
            deliveries.reverse();
            Ok(Queue { deliveries })
        })
    }

    pub(super) fn show_delivery(&self, Show { delivery: name }: &Show) -> Result<DeliveryDetail> {
        self.read(|state| DeliveryDetail::of(state, &state.find_delivery(name)?))
    }

    pub(super) fn resolve(&self, request: &Resolve) -> Result<DeliveryDetail> {
        self.write(|decision| {
            self.doubt_deliveries(decision)?;
            let id = decision.resolve_delivery(&request.delivery, request.action, &request.reason)?;
            DeliveryDetail::of(decision, &decision.find_delivery(&decision.short(&id))?)
        })
    }
}
