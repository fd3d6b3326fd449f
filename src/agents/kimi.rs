//! Kimi Code. Its hooks are in the person's own settings, and only the prompt's hook can add to what the model reads.

use std::rc::Rc;

use serde_json::{Value, json};

use super::dialect::{self, Payload};
use super::drive::{Start, Wire, acp};
use super::install::{Entry, Installer, JsonServer, Placement, Reach, Site, TomlHooks};
use super::tools::{self, ToolNames};
use super::{Client, Hearing, Profile, host};
use crate::hub::session::{Advice, Tool};
use crate::model::peer::Sighting;
use crate::sys::Result;

const SESSION_ID: &str = "KIMI_CODE_SESSION_ID";
const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "StopFailure",
    "Interrupt",
    "SessionEnd",
];
const TOOLS: ToolNames = ToolNames {
    edit: &["Edit", "Write"],
    shell: &["Bash"],
    question: &["AskUserQuestion", "ExitPlanMode"],
    passive: &["Agent", "AgentSwarm", "EnterPlanMode", "Glob", "Skill", "TodoList", "Task*", "Cron*"],
};

pub struct Kimi;

impl Client for Kimi {
    fn profile(&self) -> Profile {
        Profile { name: "kimi", title: "Kimi Code", tested: "2.11.1", hearing: Hearing::PromptOnly, is_wakeable: false }
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[SESSION_ID]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        host::of_shell(self.name(), SESSION_ID)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        tools::classify(payload, &TOOLS)
    }

    fn reply(&self, event: &str, advice: &Advice) -> Option<Value> {
        let refusal = json!({"permissionDecision": "deny", "permissionDecisionReason": advice.context.trim_end()});
        if advice.intervenes { Some(json!({"hookSpecificOutput": refusal})) } else { dialect::reply(event, advice) }
    }

    fn stops_regardless(&self, payload: &Payload<'_>) -> bool {
        payload.stop_hook_active
    }

    /// `kimi -p` does, and its arguments cannot be read, since it overwrites them with a title.
    fn may_exit_unheeding(&self) -> bool {
        true
    }

    fn drive(&self, mut start: Start) -> Result<Box<dyn Wire>> {
        start.choose_model().arg("acp");
        acp::start(start)
    }
}

impl Installer for Kimi {
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let home = site.client_dir("KIMI_CODE_HOME", ".kimi-code");
        let hooks = Rc::new(TomlHooks { client: "kimi", events: EVENTS, only: site.id() });
        let server: Rc<dyn Entry> = Rc::new(JsonServer::default());
        let (servers, serve) = site.repository_files(Reach::Each, ".kimi-code/mcp.json", &server, true)?;
        let home_server = Rc::new(JsonServer { needed_by: Some(site.id()), ..JsonServer::default() });
        let in_home = |name: &str, entry, is_needed| site.home_file(home.join(name), entry, is_needed);
        Ok([
            vec![in_home("config.toml", hooks as Rc<dyn Entry>, true)],
            servers,
            vec![in_home("mcp.json", home_server, !serve)],
        ]
        .concat())
    }

    fn next_step(&self, fresh: &[&Placement]) -> Option<&'static str> {
        let step = "Trust this folder when `kimi` asks. Until then it lacks ahub's tools.";
        fresh.iter().any(|it| it.is_in_use() && it.path.ends_with(".kimi-code/mcp.json")).then_some(step)
    }
}
