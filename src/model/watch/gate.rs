//! Why an agent that is under an order should not stop yet.

use jiff::Timestamp;

use super::{Patience, Signs};
use crate::model::board::Task;
use crate::model::id::PeerId;
use crate::model::orders::Sentence;
use crate::model::state::State;

impl State {
    /// The orders that the peer should be getting on with.
    pub fn orders_under_way(&self, peer: &PeerId) -> Vec<Task> {
        let is_under_way = |task: &Task| {
            task.is_owned_by(peer)
                && task.state.is_active()
                && !task.awaits_check()
                && task.clocks.held.is_none()
                && task.progress.questions().next().is_none()
        };
        self.open_orders().into_iter().filter(is_under_way).collect()
    }

    /// The next step on an order, if stopping now would drop it. `parting` is what the agent said last.
    pub fn step_before_stopping(
        &self,
        order: &Task,
        (parting, phrases): (&str, &[String]),
        (patience, signs): (&Patience, &Signs),
        now: Timestamp,
    ) -> Option<String> {
        let (what, id) = (self.describe_task(&order.id), self.short(&order.id));
        let ask = format!("`ahub task question {id} TEXT`");
        if let Some(blocker) = order.progress.blockers.iter().find(|blocker| blocker.fix.is_none()) {
            let number = blocker.number;
            return Some(format!(
                "The order {what} is blocked with no fix under way. Start one and record it with hub_checkpoint (fixes: \
                 {number}), or, if only the person can help, {ask}."
            ));
        }
        if Sentence::new(parting).has_any(phrases) {
            return Some(format!(
                "You are stopping on a question during the order {what}, and the person may not be watching. Decide it \
                 yourself and go on, or file it with {ask}."
            ));
        }
        self.is_stale(order, patience, signs, now).then(|| {
            format!(
                "The order {what} has stalled. Take its next step, finish it, or record a blocker with hub_checkpoint."
            )
        })
    }
}
