//! Claude Code. One process runs one session at a time, and `/clear` gives that session a new id.

mod install;
mod stream;
mod usage;
mod wake;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::dialect::Payload;
use super::drive::{Start, Wire};
use super::install::{foreign_status_line, read_json};
use super::tools::{self, ToolNames};
use super::{Client, Hearing, Profile, variable};
use crate::hub::session::Tool;
use crate::hub::waking::{Address, Pulse};
use crate::model::peer::Sighting;
use crate::model::team::Usage;
use crate::sys::Result;

const SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";
const PID: &str = "CLAUDE_PID";
const INBOX_SOCKET: &str = "CLAUDE_CODE_MESSAGING_SOCKET";
const INBOX_TOKEN: &str = "CLAUDE_CODE_MESSAGING_TOKEN";

#[rustfmt::skip]
const TOOLS: ToolNames = ToolNames {
    edit: &["Edit", "MultiEdit", "Write", "NotebookEdit"],
    shell: &["Bash", "PowerShell"],
    question: &["AskUserQuestion", "ExitPlanMode"],
    passive: &[
        "Agent", "BashOutput", "Cron*", "EnterPlanMode", "EnterWorktree", "ExitWorktree", "Glob", "KillShell", "LS", "LSP",
        "Monitor", "SendMessage", "Skill", "Sleep", "SlashCommand", "Task*", "TodoWrite", "Workflow",
    ],
};

pub struct Claude;

/// Where the session whose hook this process is keeps the person's settings.
fn config_dir() -> Option<PathBuf> {
    variable("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(Path::new(&variable("HOME")?).join(".claude")))
}

impl Client for Claude {
    fn profile(&self) -> Profile {
        Profile { name: "claude", title: "Claude Code", tested: "2.1.358", hearing: Hearing::Always, is_wakeable: true }
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[SESSION_ID, PID, INBOX_SOCKET, INBOX_TOKEN, "CLAUDE_ENV_FILE"]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        variable(SESSION_ID).map(|id| self.session_of_hook(id))
    }

    /// The server is the client's child, and is not told its pid.
    fn session_of_call(&self, _meta: &Map<String, Value>) -> Option<Sighting> {
        self.session_of_shell().map(|seen| Sighting { pid: Some(std::os::unix::process::parent_id()), ..seen })
    }

    fn session_of_hook(&self, id: String) -> Sighting {
        Sighting { client: self.name().into(), id, pid: variable(PID).and_then(|pid| pid.parse().ok()) }
    }

    fn address(&self, session_id: &str, payload: &Payload<'_>) -> Address {
        wake::address(session_id, payload)
    }

    fn pulse(&self, status_file: &Path) -> Option<Pulse> {
        wake::pulse(status_file)
    }

    fn usage(&self, payload: &Payload<'_>) -> Usage {
        usage::usage(payload)
    }

    fn personal_status_line(&self) -> Option<String> {
        foreign_status_line(&read_json(&config_dir()?.join("settings.json")))
    }

    fn drive(&self, start: Start) -> Result<Box<dyn Wire>> {
        stream::start(start)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        tools::classify(payload, &TOOLS)
    }
}
