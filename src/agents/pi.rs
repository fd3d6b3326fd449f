//! Pi. ahub's extension, `hooks/pi.ts`, turns its events into Claude Code's hooks. Headless, it speaks its own RPC.

use serde_json::{Value, json};

use super::dialect::Payload;
use super::drive::{Ending, Pipe, Report, Start, Wire, text_of};
use super::install::{Installer, Placement, Site};
use super::tools::{self, ToolNames};
use super::{Client, Hearing, Profile, host};
use crate::hub::session::Tool;
use crate::model::peer::Sighting;
use crate::model::turns::{Tokens, TurnState};
use crate::sys::Result;

const SESSION_ID: &str = "PI_SESSION_ID";
const TOOLS: ToolNames =
    ToolNames { edit: &["edit", "write"], shell: &["bash", "powershell"], question: &[], passive: &["codemode", "ls"] };

pub struct Pi;

impl Client for Pi {
    fn profile(&self) -> Profile {
        Profile { name: "pi", title: "Pi", tested: "1.11.0", hearing: Hearing::AfterCalls, is_wakeable: true }
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[SESSION_ID, "PI_SESSION_FILE"]
    }

    fn session_of_shell(&self) -> Option<Sighting> {
        host::of_shell(self.name(), SESSION_ID)
    }

    fn tool(&self, payload: &Payload<'_>) -> Tool {
        tools::classify(payload, &TOOLS)
    }

    fn drive(&self, mut start: Start) -> Result<Box<dyn Wire>> {
        let resume = start.resume.take().into_iter().flat_map(|id| ["--session-id".into(), id]);
        start.choose_model().args(["--mode", "rpc"]).args(resume);
        let (report, mut ending) = (start.report.clone(), Ending::default());
        let pipe = Pipe::open(start, move |line, pipe| hear(&line, pipe, &mut ending).into_iter().for_each(&*report))?;
        pipe.writer().send(&json!({"id": "hello", "type": "get_state"}));
        Ok(Box::new(Rpc(pipe)))
    }
}

impl Installer for Pi {
    /// In the repository, Pi would load it only once the person has trusted the project, and never when headless.
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let home = site.client_dir("PI_CODING_AGENT_DIR", ".pi/agent");
        Ok(vec![site.plugin(&home.join("extensions"), include_str!("../../hooks/pi.ts"))])
    }
}

struct Rpc(Pipe);

impl Wire for Rpc {
    fn prompt(&mut self, text: &str) {
        self.0.writer().send(&json!({"id": "prompt", "type": "prompt", "message": text}));
    }
}

fn hear(line: &Value, pipe: &super::drive::Writer, ending: &mut Ending) -> Vec<Report> {
    let message = &line["message"];
    match text_of(&line["type"]) {
        "response" if line["id"] == "hello" => {
            vec![Report::Resumable(text_of(&line["data"]["sessionId"]).into()), Report::Ready]
        }
        "response" if line["success"] == false => vec![Report::Ended(Ending::failed(text_of(&line["error"])))],
        "tool_execution_start" => vec![Report::Calls(format!("{} {}", text_of(&line["toolName"]), line["args"]))],
        "message_end" if message["role"] == "assistant" => {
            let parts = message["content"].as_array().into_iter().flatten();
            let said: String = parts.map(|part| text_of(&part["text"])).collect();
            ending.spend(Tokens::read(&message["usage"], &["input", "cacheRead", "cacheWrite"], "output"));
            (ending.outcome, ending.answer) = match text_of(&message["stopReason"]) {
                "error" => (TurnState::Failed, text_of(&message["errorMessage"]).into()),
                "aborted" => (TurnState::Interrupted, String::new()),
                _ => (TurnState::Completed, said.clone()),
            };
            vec![Report::Says(said)]
        }
        "agent_settled" => vec![Report::Ended(std::mem::take(ending))],
        // Another extension has a question, and nobody is there to answer it.
        "extension_ui_request" => {
            pipe.send(&json!({"type": "extension_ui_response", "id": line["id"], "cancelled": true}));
            Vec::new()
        }
        _ => vec![Report::Stirs],
    }
}
