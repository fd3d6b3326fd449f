//! opencode. ahub's plug-in, `hooks/opencode.ts`, turns its events into Claude Code's hooks.

use serde_json::{Value, json};

use super::dialect::Payload;
use super::drive::{Start, Wire, acp};
use super::install::{Installer, Placement, Site};
use super::tools::{self, ToolNames};
use super::{Client, Hearing, Profile, host};
use crate::hub::session::Tool;
use crate::model::peer::Sighting;
use crate::model::tool::patch;
use crate::sys::Result;

/// The plug-in sets it.
const SESSION_ID: &str = "AHUB_OPENCODE_SESSION";
const TOOLS: ToolNames = ToolNames {
    edit: &["edit", "write"],
    shell: &["bash"],
    question: &["question"],
    passive: &["glob", "invalid", "lsp", "skill", "task", "todowrite"],
};

pub struct Opencode;

impl Client for Opencode {
    fn profile(&self) -> Profile {
        Profile {
            name: "opencode",
            title: "opencode",
            tested: "1.19.5",
            hearing: Hearing::AfterCalls,
            is_wakeable: true,
        }
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[SESSION_ID]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        host::of_shell(self.name(), SESSION_ID)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        match payload.tool_name.as_deref() {
            Some("apply_patch") => {
                Tool::Edit(patch::parse(payload.input::<Value>()["patchText"].as_str().unwrap_or("")))
            }
            _ => tools::classify(payload, &TOOLS),
        }
    }

    fn drive(&self, mut start: Start) -> Result<Box<dyn Wire>> {
        let model = start.model.as_ref().map(|model| ("OPENCODE_CONFIG_CONTENT", json!({"model": model}).to_string()));
        start.command.arg("acp").envs(model);
        acp::start(start)
    }
}

impl Installer for Opencode {
    /// In the repository, opencode would install packages beside it.
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let settings = site.client_dir("XDG_CONFIG_HOME", ".config");
        Ok(vec![site.plugin(&settings.join("opencode/plugins"), include_str!("../../hooks/opencode.ts"))])
    }
}
