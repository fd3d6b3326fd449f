//! Qwen Code, which follows Claude Code's hooks and has an inbox socket much like it.

use std::time::{Duration, Instant};

use gix::bstr::ByteSlice;
use serde_json::Value;

use super::dialect::Payload;
use super::drive::{Start, Wire, acp, text_of};
use super::install::{Installer, Placement, Site};
use super::tools::{self, ToolNames};
use super::{Client, Hearing, Profile, host, inbox, transcript, variable};
use crate::hub::session::Tool;
use crate::hub::waking::Address;
use crate::model::peer::Sighting;
use crate::sys::Result;

const SESSION_ID: &str = "QWEN_CODE_SESSION_ID";
const INBOX_SOCKET: &str = "QWEN_CODE_MESSAGING_SOCKET";
const INBOX_TOKEN: &str = "QWEN_CODE_MESSAGING_TOKEN";
const WRITING_TIME: Duration = Duration::from_secs(5);
/// It rewrites a settings file that names no version, which would leave the team's file modified.
const NEW_SETTINGS: &str = "{\n  \"$version\": 4\n}\n";
const TOOLS: ToolNames = ToolNames {
    edit: &["edit", "write_file"],
    shell: &["run_shell_command"],
    question: &["ask_user_question", "exit_plan_mode"],
    passive: &["agent", "glob", "lsp", "send_message", "skill", "todo_write", "task*", "cron*"],
};

pub struct Qwen;

impl Client for Qwen {
    fn profile(&self) -> Profile {
        Profile { name: "qwen", title: "Qwen Code", tested: "0.24.4", hearing: Hearing::AfterCalls, is_wakeable: true }
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[SESSION_ID, INBOX_SOCKET, INBOX_TOKEN]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        host::of_shell(self.name(), SESSION_ID)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        tools::classify(payload, &TOOLS)
    }

    fn wakes_silently(&self) -> bool {
        true
    }

    fn prompt_on_record(&self, payload: &Payload<'_>) -> Option<String> {
        let (path, deadline) = (payload.transcript_path.as_ref()?, Instant::now() + WRITING_TIME);
        // Records are written in the background, in order. The turn's id comes with the model's first reply.
        let is_behind =
            |tail: &[u8]| payload.prompt_id.as_ref().is_some_and(|id| !tail.contains_str(format!("{id}\"")));
        let mut tail = transcript::tail(path)?;
        while is_behind(&tail) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
            tail = transcript::tail(path)?;
        }
        let mut records = tail.lines().rev().filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        let prompt = records.find(|record| record["type"] == "user")?;
        Some(prompt["message"]["parts"].as_array()?.iter().map(|part| text_of(&part["text"])).collect())
    }

    fn address(&self, session_id: &str, _: &Payload<'_>) -> Address {
        let inbox = variable(INBOX_SOCKET).and_then(|socket| inbox::at(socket, variable(INBOX_TOKEN)));
        Address { session: session_id.into(), status_file: None, inbox }
    }

    fn drive(&self, mut start: Start) -> Result<Box<dyn Wire>> {
        start.choose_model().args(["--acp", "--approval-mode", "default"]);
        acp::start(start)
    }
}

impl Installer for Qwen {
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let home = site.client_dir("QWEN_HOME", ".qwen");
        site.one_settings_file("qwen", include_str!("../../templates/qwen-all-hooks.json"), NEW_SETTINGS, &home)
    }
}
