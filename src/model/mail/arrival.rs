//! Mail from another clone. Its sender's limits and clock cannot be trusted, so it is weighed again where it arrives.

use jiff::{SignedDuration, Timestamp};

use super::{Delivery, DeliveryState, Limits, MessageFact, Priority, Step};
use crate::model::decision::Decision;
use crate::model::id::{DeliveryId, PeerId};
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::State;
use crate::model::text::words;

const WINDOW: SignedDuration = SignedDuration::from_mins(1);
/// Every hook of a peer reads its mailbox, so a flood must not be able to fill it.
const MAX_WAITING: usize = 200;

words! {
    Admission {
        /// As if it had been sent here.
        Full = "full",
        /// It goes along with a turn, but starts none and prolongs none.
        Quiet = "quiet",
        /// It waits until the peer reads its inbox.
        Parked = "parked",
    }
}

fn slot(peer: &PeerId) -> Slot<Vec<Timestamp>> {
    Slot::new("arrivals", peer.to_string())
}

impl Delivery {
    fn is_from_afar(&self) -> bool {
        self.id.clone != self.peer.clone
    }

    /// Until it has been weighed, mail from another clone is as good as parked.
    pub fn is_parked(&self) -> bool {
        self.is_from_afar() && self.admission.is_none_or(|it| it == Admission::Parked)
    }
}

impl State {
    /// Oldest first.
    pub fn unweighed_mail(&self) -> Vec<Delivery> {
        let own = self.agents().filter(|peer| self.is_own(&peer.id));
        let queued = own.flat_map(|peer| self.mailbox_in(&peer.id, DeliveryState::Queued));
        queued.filter(|it| it.is_from_afar() && it.admission.is_none()).collect()
    }

    fn recent_arrivals(&self, peer: &PeerId, now: Timestamp) -> Vec<Timestamp> {
        let times = self.rows.get(&slot(peer)).unwrap_or_default();
        times.into_iter().filter(|&at| now.duration_since(at) < WINDOW).collect()
    }
}

impl Decision<'_> {
    /// All other clones together count as one sender.
    pub fn weigh_arrivals(&mut self, limits: Limits) -> Result<(), Refusal> {
        for mail in self.unweighed_mail().chunk_by(|a, b| a.peer == b.peer) {
            let room = MAX_WAITING.saturating_sub(self.mailbox(&mail[0].peer).len() - mail.len());
            let (kept, excess) = mail.split_at(room.min(mail.len()));
            for Delivery { id, peer, .. } in kept {
                let limit = limits.sender_per_min as usize;
                let admission = match () {
                    () if limit > 0 && self.recent_arrivals(peer, self.now).len() >= limit => Admission::Parked,
                    () if self.team.heeds_other_clones => Admission::Full,
                    () => Admission::Quiet,
                };
                self.emit(MessageFact::Arrived { delivery: id.clone(), admission })?;
            }
            let discard = Step::because(DeliveryState::Discarded, "too much mail was waiting");
            excess.iter().try_for_each(|delivery| self.move_delivery(&delivery.id, discard.clone()))?;
        }
        Ok(())
    }
}

pub(super) fn admit(state: &mut State, id: &DeliveryId, admission: Admission, at: Timestamp) -> Result<(), Refusal> {
    let delivery = state.known_delivery(id)?;
    if admission != Admission::Parked {
        let times = [state.recent_arrivals(&delivery.peer, at), vec![at]].concat();
        state.rows.put(slot(&delivery.peer), &times);
    }
    let priority = if admission == Admission::Full { delivery.priority } else { Priority::Fyi };
    state.put_delivery(&Delivery { admission: Some(admission), priority, ..delivery });
    Ok(())
}
