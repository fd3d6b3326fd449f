//! Mail for a client that may exit without reading its stop hook's reply.
//!
//! The client's own process becomes the courier. If its model works on, that is the receipt; if it exits first, nobody
//! knows whether the mail arrived.

use super::session::{Activity, HookEvent};
use super::{Hub, Result};
use crate::model::mail::{Delivery, DeliveryState, Parcel, Route, Step};
use crate::model::process::ProcessId;
use crate::model::state::State;
use crate::model::turns::TurnState;

impl Hub {
    pub fn entrust(&self, parcel: &Parcel) -> Result<()> {
        if parcel.is_empty() {
            return Ok(());
        }
        let courier = self.read(|state| Ok(self.own_client(state)))?;
        let step = Step { route: Some(Route::Hook), courier, ..Step::to(DeliveryState::Dispatching) };
        self.conclude(&parcel.delivery_ids(), &step)
    }

    /// Takes the receipts that `event` amounts to.
    pub fn confirm_entrusted(&self, event: &HookEvent) -> Result<()> {
        if !matches!(event.activity, Activity::ToolStart(_) | Activity::TurnEnd { outcome: TurnState::Completed, .. })
            || event.lane.is_some()
        {
            return Ok(());
        }
        let mail = self.read(|state| {
            let Some((me, client)) = self.caller.peer_id(state).zip(self.own_client(state)) else {
                return Ok(Vec::new());
            };
            let is_entrusted = |it: &Delivery| it.latest().is_some_and(|step| step.courier.as_ref() == Some(&client));
            Ok(state
                .mailbox_in(&me, DeliveryState::Dispatching)
                .into_iter()
                .filter(is_entrusted)
                .map(|it| it.id)
                .collect())
        })?;
        self.conclude(&mail, &Step::to(DeliveryState::Accepted))
    }

    fn own_client(&self, state: &State) -> Option<ProcessId> {
        state.peer(&self.caller.peer_id(state)?)?.attached_session()?.process.clone()
    }
}
