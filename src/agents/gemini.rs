//! Gemini CLI. It has Claude Code's hooks under other names, and runs none around a tool call under ACP.

use serde_json::{Value, json};

use super::dialect::{self, Payload};
use super::drive::{Start, Wire, acp};
use super::install::{Installer, Placement, Site};
use super::tools::{self, ToolNames};
use super::{Client, Hearing, Profile, host};
use crate::hub::session::{Advice, Tool};
use crate::model::peer::Sighting;
use crate::sys::Result;

const MARKER: &str = "GEMINI_CLI";
/// Its name for each event, and Claude Code's.
const EVENTS: [(&str, &str); 4] = [
    ("BeforeAgent", "UserPromptSubmit"),
    ("BeforeTool", "PreToolUse"),
    ("AfterTool", "PostToolUse"),
    ("AfterAgent", "Stop"),
];
const TOOLS: ToolNames = ToolNames {
    edit: &["replace", "write_file"],
    shell: &["run_shell_command"],
    question: &["ask_user", "exit_plan_mode"],
    passive: &["activate_skill", "enter_plan_mode", "glob", "invoke_agent", "update_topic", "write_todos"],
};

pub struct Gemini;

impl Client for Gemini {
    fn profile(&self) -> Profile {
        Profile {
            name: "gemini",
            title: "Gemini CLI",
            tested: "0.72.0",
            hearing: Hearing::AfterCalls,
            is_wakeable: false,
        }
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[MARKER]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        let seen = host::of_shell(self.name(), MARKER)?;
        Some(Sighting { id: format!("shell-{}", seen.pid.unwrap_or(0)), ..seen })
    }

    fn event_name<'a>(&self, own: &'a str) -> &'a str {
        EVENTS.iter().find(|(name, _)| *name == own).map_or(own, |(_, usual)| usual)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        tools::classify(payload, &TOOLS)
    }

    fn succeeded(&self, payload: &Payload<'_>) -> bool {
        payload.response::<Value>()["error"].is_null()
    }

    fn reply(&self, event: &str, advice: &Advice) -> Option<Value> {
        if advice.intervenes {
            return Some(json!({"decision": "deny", "reason": advice.context.trim_end()}));
        }
        let mut reply = dialect::reply(self.event_name(event), advice)?;
        if let Some(output) = reply.get_mut("hookSpecificOutput") {
            output["hookEventName"] = event.into();
        }
        Some(reply)
    }

    fn has_hooks_when_driven(&self) -> bool {
        false
    }

    fn drive(&self, mut start: Start) -> Result<Box<dyn Wire>> {
        start.choose_model().args(["--acp", "--approval-mode", "default"]);
        acp::start(start)
    }
}

impl Installer for Gemini {
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let home = site.client_dir("GEMINI_CLI_HOME", "").join(".gemini");
        site.one_settings_file("gemini", include_str!("../../templates/gemini-all-hooks.json"), "", &home)
    }

    fn next_step(&self, fresh: &[&Placement]) -> Option<&'static str> {
        let step = "Trust this folder when `gemini` asks. Until then it skips ahub's hooks and tools.";
        fresh.iter().any(|it| it.is_in_use() && it.path.ends_with(".gemini/settings.json")).then_some(step)
    }
}
