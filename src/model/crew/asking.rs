//! A headless peer's requests for permission. What exactly it asks for stays out of the log, which can travel.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::decision::Decision;
use crate::model::id::PeerId;
use crate::model::peer::PeerFact;
use crate::model::refusal::Refusal;
use crate::model::state::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    /// The sequence number of its event, so that an answer can never land on a later request.
    pub number: u64,
    pub since: Timestamp,
    /// Silence until then is a denial.
    pub until: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<bool>,
}

impl State {
    pub fn ask(&self, peer: &PeerId, number: u64) -> Option<Ask> {
        self.peer(peer)?.asks.into_iter().find(|ask| ask.number == number)
    }

    /// This clone's that wait for an answer.
    pub fn open_asks(&self, now: Timestamp) -> Vec<(PeerId, Ask)> {
        let peers = self.agents().filter(|peer| self.is_own(&peer.id) && peer.is_attached());
        let asks = peers.flat_map(|peer| peer.asks.into_iter().map(move |ask| (peer.id.clone(), ask)));
        asks.filter(|(_, ask)| ask.allowed.is_none() && now < ask.until).collect()
    }
}

impl Decision<'_> {
    pub fn ask_permission(&mut self, until: Timestamp) -> Result<Ask, Refusal> {
        let number = self.sequence() + 1;
        let ask = Ask { number, since: self.now, until, allowed: None };
        self.emit(PeerFact::Asked { peer: self.actor.clone(), ask: ask.clone() }).map(|()| ask)
    }

    /// The asker gives up, and learns of an answer that came just in time.
    pub fn close_ask(&mut self, number: u64) -> Result<Option<bool>, Refusal> {
        let answer = self.ask(&self.actor, number).and_then(|ask| ask.allowed);
        if answer.is_none() {
            self.emit(PeerFact::Permitted { peer: self.actor.clone(), number, allowed: false })?;
        }
        Ok(answer)
    }
}
