//! Codex. Its sessions can share one daemon and one MCP server, so only their ids tell them apart. A
//! subagent has a thread id of its own, and its parent's session id.

mod app_server;
mod drive;
mod install;
mod transcript;
mod wake;

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use wake::prepare_to_forget;

use super::dialect::Payload;
use super::drive::{Start, Wire};
use super::line::Line;
use super::{Client, Hearing, Profile, variable};
use crate::hub::session::Tool;
use crate::hub::waking::{Address, Miss, Pulse, Resident};
use crate::model::peer::Sighting;
use crate::model::team::Usage;
use crate::model::tool::patch;
use crate::sys::Project;

const SESSION_ID: &str = "CODEX_SESSION_ID";
const THREAD_ID: &str = "CODEX_THREAD_ID";

/// Tools whose names do not say that they only read, wait or delegate. Code mode's `exec` raises hooks for each call
/// that it makes.
const PASSIVE: [&str; 6] = ["close_agent", "exec", "resume_agent", "send_input", "spawn_agent", "update_plan"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    command: String,
}

pub struct Codex;

/// How ahub introduces itself to an app-server.
fn client_info() -> Value {
    json!({"name": "ahub", "version": env!("CARGO_PKG_VERSION")})
}

impl Client for Codex {
    fn profile(&self) -> Profile {
        Profile { name: "codex", title: "Codex", tested: "0.177.4", hearing: Hearing::Always, is_wakeable: true }
    }

    fn terminal_args(&self) -> &'static [&'static str] {
        &["--no-daemon"]
    }

    fn has_hooks_when_driven(&self) -> bool {
        false
    }

    fn drive(&self, start: Start) -> crate::sys::Result<Box<dyn Wire>> {
        drive::start(start)
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[SESSION_ID, THREAD_ID]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        variable(SESSION_ID).or_else(|| variable(THREAD_ID)).map(|id| self.session_of_hook(id))
    }

    fn session_of_call(&self, meta: &Map<String, Value>) -> Option<Sighting> {
        Some(self.session_of_hook(meta.get("sessionId").or_else(|| meta.get("threadId"))?.as_str()?.into()))
    }

    fn session_of_hook(&self, id: String) -> Sighting {
        Sighting { client: self.name().into(), id, pid: None }
    }

    fn address(&self, session_id: &str, payload: &Payload<'_>) -> Address {
        wake::address(session_id, payload)
    }

    fn pulse(&self, status_file: &Path) -> Option<Pulse> {
        transcript::pulse(status_file)
    }

    fn usage(&self, payload: &Payload<'_>) -> Usage {
        payload.transcript_path.as_deref().map(transcript::usage).unwrap_or_default()
    }

    fn usage_on_record(&self, status_file: &Path) -> Usage {
        transcript::usage(status_file)
    }

    fn connect(&self, resident: &Resident, project: &Project) -> Result<Line, Miss> {
        wake::connect(resident, project)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        let command = || payload.input::<Input>().command;
        match payload.tool_name.as_deref().unwrap_or_default() {
            "apply_patch" => Tool::Edit(patch::parse(&command())),
            "Bash" => Tool::Shell { command: command(), in_background: false },
            "request_user_input" => Tool::Question,
            name if PASSIVE.contains(&name) => Tool::Passive,
            _ => payload.unknown_tool(),
        }
    }

    /// A patch that does not apply raises the same hook as one that does.
    fn succeeded(&self, payload: &Payload<'_>) -> bool {
        payload.response::<String>().contains("Success. Updated")
    }
}
