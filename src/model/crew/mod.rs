//! Peers that ahub starts: how they are declared, what they may do unasked (`consent`), their requests to the person
//! (`asking`), and where their answers go (`answering`).

mod answering;
mod asking;
pub mod consent;

use std::collections::BTreeMap;

pub use asking::Ask;
use consent::{ApprovalMode, Hazard, Ruling};
use serde::Deserialize;

use super::id::PeerName;
use super::text::words;

words! {
    Mode {
        /// In the client's own terminal UI.
        Terminal = "terminal",
        Headless = "headless",
    }
}

words! {
    ReviewMode {
        /// In the conversation that it has.
        Resident = "resident",
        /// In a new, read-only session each time.
        Fresh = "fresh",
    }
}

/// What a launcher asks for its session.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub name: PeerName,
    pub mode: Mode,
}

/// A headless peer that `ahub up` starts.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instance {
    pub kind: String,
    pub roles: Option<serde_json::Value>,
    #[serde(default)]
    pub worktree: bool,
    pub model: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    pub review_mode: Option<ReviewMode>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Crew {
    /// A program and its arguments, for a client or for an ACP agent.
    pub agents: BTreeMap<String, Vec<String>>,
    pub instances: BTreeMap<PeerName, Instance>,
    pub approvals: ApprovalMode,
    pub policy: BTreeMap<Hazard, Ruling>,
}

impl Default for Crew {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            instances: BTreeMap::new(),
            approvals: ApprovalMode::Ask,
            policy: BTreeMap::new(),
        }
    }
}
