//! Reading from a session's transcript whether its turn is over. A turn that fails raises no hook.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use gix::bstr::ByteSlice;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::hub::waking::Pulse;
use crate::model::turns::TurnState;

/// A turn's end is among the last lines, and holds the model's last words.
const TAIL_BYTES: u64 = 256 * 1024;

#[derive(Deserialize)]
struct Record {
    payload: Boundary,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Boundary {
    TaskStarted {},
    TaskComplete { turn_id: String, error: Option<IgnoredAny> },
    TurnAborted { turn_id: String },
}

pub fn pulse(transcript: &Path) -> Option<Pulse> {
    let mut file = File::open(transcript).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    let Record { payload } = tail.lines().rev().find_map(|line| serde_json::from_slice(line).ok())?;
    Some(match payload {
        Boundary::TaskStarted {} => Pulse::Busy,
        Boundary::TaskComplete { turn_id, error } => {
            let outcome = if error.is_some() { TurnState::Failed } else { TurnState::Completed };
            Pulse::Finished { prompt: turn_id, outcome }
        }
        Boundary::TurnAborted { turn_id } => Pulse::Finished { prompt: turn_id, outcome: TurnState::Interrupted },
    })
}
