//! A process, named so that a reused pid is not mistaken for it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    /// Seconds since the epoch.
    pub started: u64,
    /// The PID namespace in which `pid` has this meaning, where the system has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<u64>,
}
