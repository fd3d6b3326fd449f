//! Adding to a turn that is running. Mail counts as accepted only once the agent says that its model has it.

use super::Driver;
use crate::agents::drive::Fate;
use crate::hub::Result;
use crate::hub::session::Advice;
use crate::model::id::DeliveryId;
use crate::model::mail::{DeliveryState, Moment, Step};

pub struct Steer {
    /// All but the mail.
    news: String,
    mail: Vec<DeliveryId>,
}

impl Driver {
    pub(super) fn may_steer(&self) -> Result<bool> {
        // Private work needs a prompt of its own, which brings its words.
        let awaits_private_work = || {
            let is_public = self.agent.is_discreet() && self.agent.private_task.is_none();
            Result::<_>::Ok(is_public && self.hub.headless_outlook()?.private_task.is_some())
        };
        Ok(self.agent.can_steer() && !awaits_private_work()?)
    }

    pub(super) fn steer_with_mail(&mut self) -> Result<()> {
        // Mail that has missed waits for the next call, or the two sides could pass it to and fro without end.
        let is_open = self.turn.as_ref().is_some_and(|turn| !turn.has_missed_a_steer);
        if is_open && self.may_steer()? && self.hub.has_important_mail()? {
            let parcel = self.hub.take_due_mail(Moment::ToolCall)?;
            self.steer(Advice { context: parcel.text.clone(), parcel, ..Advice::default() });
        }
        Ok(())
    }

    pub(super) fn steer(&mut self, Advice { context, parcel, .. }: Advice) {
        if let Some(wire) = self.agent.wire.as_mut().filter(|_| !context.is_empty()) {
            let id = format!("steer-{:x}", fastrand::u64(..));
            self.transcript.prompt(&context);
            wire.steer(&id, &context);
            // The next prompt may not be a private one.
            let news = context
                .strip_suffix(&parcel.text)
                .filter(|_| self.agent.private_task.is_none())
                .unwrap_or_default()
                .into();
            self.steers.insert(id, Steer { news, mail: parcel.delivery_ids() });
        }
    }

    pub(super) fn settle_steer(&mut self, id: &str, fate: Fate) -> Result<()> {
        let Some(Steer { news, mail }) = self.steers.remove(id) else { return Ok(()) };
        let step = match fate {
            Fate::Heard => return self.hub.conclude(&mail, &Step::to(DeliveryState::Accepted)),
            Fate::Missed => Step::because(DeliveryState::Queued, "it came too late for the turn"),
            Fate::Unknown => Step::because(DeliveryState::NeedsReview, "the agent gave no receipt"),
        };
        self.turn.iter_mut().for_each(|turn| turn.has_missed_a_steer = true);
        // A warning that is heard twice does no harm.
        self.hub.keep_for_next_prompt(&news)?;
        self.hub.conclude(&mail, &step)
    }

    /// The agent that could have said what became of them has gone.
    pub(super) fn give_up_steers(&mut self) -> Result<()> {
        let ids: Vec<_> = self.steers.keys().cloned().collect();
        ids.iter().try_for_each(|id| self.settle_steer(id, Fate::Unknown))
    }
}
