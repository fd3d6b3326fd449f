//! Peers that ahub starts: their records (`workers`), what their drivers record (`turns`), and `approvals`.

pub mod approvals;
pub mod turns;
pub mod workers;

use super::{Error, Hub, Result};
use crate::model::crew::Crew;
use crate::model::id::PeerName;

impl Hub {
    /// As far as the person has accepted it.
    pub fn crew(&self) -> Result<Crew> {
        Ok(self.trusted_settings()?.crew)
    }

    /// The name that a launcher's peer will have.
    pub fn name_for(&self, client: &str, wanted: Option<PeerName>) -> Result<PeerName> {
        self.sweep()?;
        self.read(|state| match wanted {
            Some(name)
                if name.is_reserved()
                    || state.peer(&state.own(name.clone())).is_some_and(|it| it.attached_session().is_some()) =>
            {
                Err(Error::invalid(format!("the name {name} is taken"), "choose another with `--as`"))
            }
            Some(name) => Ok(name),
            None => Ok(state.lowest_free_name(client, super::now()).local),
        })
    }

    /// In words, all that a restart would cut short.
    pub fn work_under_way(&self) -> Result<Vec<String>> {
        let (workers, has_checks) = (self.running_workers(), self.has_pending_checks()?);
        self.read(|state| {
            let peers = workers.iter().filter_map(|worker| state.peer(&state.own(worker.name.clone())));
            let turns = peers.filter_map(|peer| {
                Some(format!("{}'s turn {}", peer.id.local, state.short(&peer.client_turns().next()?.id)))
            });
            let asks = state
                .open_asks(super::now())
                .into_iter()
                .map(|(peer, ask)| format!("{}'s request {}", peer.local, ask.number));
            Ok(turns.chain(asks).chain(has_checks.then(|| "a check".into())).collect())
        })
    }
}
