//! The settings, their defaults, and how their files are read and edited.

mod edit;
mod intents;
mod keys;
mod local;
mod read;
mod routing;
mod toml;

use std::collections::BTreeMap;
use std::fmt;

pub use edit::{json_input, with_setting};
pub use intents::INTENTS_TEMPLATE;
use jiff::SignedDuration;
pub use keys::{KEYS, Key};
pub use local::{Endpoint, Local};
use serde::Serialize;
use serde_json::Value;

use super::board::Class;
use super::mail::Limits;
use super::orders::Intents;
use super::team::Team;
use super::text::words;

words! {
    /// Which tool calls are refused once, so that the agent hears of a conflict before it edits.
    Pause {
        Overwrite = "overwrite",
        Any = "any",
        Never = "never",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub snapshots: Snapshots,
    pub pause: Pause,
    pub limits: Limits,
    pub team: Team,
    pub check_timeout_s: u32,
    /// `None` without `intents.toml`.
    pub intents: Option<Intents>,
    /// An agent that stops on one of these is asking the person something.
    pub question_phrases: Vec<String>,
    pub desktop_alerts: bool,
    pub sync_interval_s: u32,
    pub sync_timeout_s: u32,
    pub approval_timeout_s: u32,
    /// A headless turn that is silent for this long is shown as stalled.
    pub stall_s: u32,
    /// As the files have them. They count only once the person has accepted them.
    pub guarded: Guarded,
    /// Every value that a file gives, by its full key.
    pub given: BTreeMap<String, Given>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Given {
    pub value: Value,
    pub file: &'static str,
}

/// Settings that decide what ahub runs, which neither a cloned repository nor an agent's edit may choose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guarded {
    pub crew: super::crew::Crew,
    pub commit_via_tool: bool,
    pub sync_wake: bool,
    /// Shell commands.
    pub checks: BTreeMap<Class, String>,
    pub notify_cmd: Option<String>,
    pub local: Local,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshots {
    pub enabled: bool,
    pub keep: u32,
    pub max_file_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            snapshots: Snapshots { enabled: true, keep: 500, max_file_bytes: 10 << 20 },
            pause: Pause::Overwrite,
            limits: Limits::default(),
            team: Team::default(),
            check_timeout_s: 600,
            intents: None,
            question_phrases: ["should I", "shall I", "do you want", "would you like", "want me to", "please confirm"]
                .map(Into::into)
                .into(),
            desktop_alerts: true,
            sync_interval_s: 60,
            sync_timeout_s: 60,
            approval_timeout_s: 120,
            stall_s: 300,
            guarded: Guarded::default(),
            given: BTreeMap::new(),
        }
    }
}

/// Something wrong in a settings file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub file: &'static str,
    pub line: usize,
    pub message: String,
}

impl Problem {
    fn at(file: &'static str, text: &str, offset: usize, message: String) -> Self {
        Self { file, line: text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1, message }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

/// From 0 up to a year.
fn minutes(number: f64) -> Option<SignedDuration> {
    (0.0..=525_600.0).contains(&number).then(|| SignedDuration::from_secs_f64(number * 60.0))
}

fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The candidate that takes the fewest edits to become `typed`.
fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> &'a str {
    // A key at the wrong depth is found by its last part.
    let distance = |name: &&str| {
        [*name, name.rsplit('.').next().unwrap_or(name)].map(|it| strsim::levenshtein(typed, it)).into_iter().min()
    };
    candidates.into_iter().min_by_key(distance).unwrap_or_default()
}
