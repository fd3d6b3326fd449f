//! The hook protocol that Claude Code defined and the other clients follow: a JSON payload in, a JSON reply out.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::Client;
use crate::hub::session::{Activity, Advice, HookEvent, Tool, ToolCall};
use crate::model::team::Usage;
use crate::model::turns::TurnState;

/// Words in a tool's name which say that it changes no file.
const READING_WORDS: [&str; 12] =
    ["describe", "fetch", "find", "get", "grep", "list", "query", "read", "search", "show", "view", "wait"];
const WRITING_WORDS: [&str; 6] = ["create", "delete", "edit", "replace", "update", "write"];

/// Clients add fields every week, so unknown ones are ignored and the large ones are read only on demand.
#[derive(Deserialize)]
pub struct Payload<'a> {
    pub hook_event_name: Option<String>,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    pub transcript_path: Option<PathBuf>,
    pub permission_mode: Option<String>,
    pub prompt_id: Option<String>,
    turn_id: Option<Value>,
    agent_id: Option<String>,
    source: Option<String>,
    reason: Option<String>,
    /// The prompt joins the turn that is running.
    #[serde(default)]
    is_steer: bool,
    /// Nothing can keep the agent from stopping.
    #[serde(default)]
    is_final: bool,
    /// A stop hook has kept the agent going already.
    #[serde(default)]
    pub stop_hook_active: bool,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
    pub tool_name: Option<String>,
    tool_use_id: Option<String>,
    /// No alias, since Qwen Code sends both.
    tool_call_id: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
    background_tasks: Option<Vec<IgnoredAny>>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
    #[serde(borrow, alias = "response_text", alias = "prompt_response")]
    pub last_assistant_message: Option<&'a RawValue>,
    #[serde(borrow)]
    pub rate_limits: Option<&'a RawValue>,
}

/// A field that is missing, or has another shape, reads as the default.
pub fn read<T: DeserializeOwned + Default>(raw: Option<&RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

impl<'a> Payload<'a> {
    pub fn parse(bytes: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(bytes)
    }

    pub fn input<T: DeserializeOwned + Default>(&self) -> T {
        read(self.tool_input)
    }

    pub fn response<T: DeserializeOwned + Default>(&self) -> T {
        read(self.tool_response)
    }

    pub fn call(&self, client: &dyn Client) -> ToolCall {
        let (name, input) = (self.tool_name.as_deref().unwrap_or_default(), self.tool_input.map_or("", RawValue::get));
        let id = self.tool_use_id.as_ref().or(self.tool_call_id.as_ref()).cloned();
        let id = id.unwrap_or_else(|| blake3::hash(input.as_bytes()).to_hex()[..16].into());
        let tool = client.tool(self);
        // These two say it better themselves, and can be large.
        let wording =
            if matches!(tool, Tool::Edit(_) | Tool::Shell { .. }) { name.into() } else { format!("{name} {input}") };
        ToolCall { id, tool, wording }
    }

    /// A string, or a list of parts.
    fn prompt_text(&self) -> String {
        match read(self.prompt) {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            other => other.as_str().unwrap_or_default().into(),
        }
    }

    /// `None` for an event that ahub has no use for.
    pub fn event(&self, client: &dyn Client) -> Option<HookEvent> {
        let (call, lane) = (|| self.call(client), self.agent_id.clone().filter(|id| id != "main"));
        let turn_end = |outcome| Activity::TurnEnd {
            outcome,
            lingering: self.background_tasks.as_ref().is_some_and(|tasks| !tasks.is_empty()),
            is_final: self.is_final || client.stops_regardless(self),
            parting: read(self.last_assistant_message),
        };
        let activity = match client.event_name(self.hook_event_name.as_deref()?) {
            "SessionStart" => {
                Activity::SessionStart { continues: self.source.as_ref().is_some_and(|it| it != "startup") }
            }
            // Codex submits a subagent's task as a prompt, but the parent's turn goes on.
            "UserPromptSubmit" if lane.is_some() => return None,
            "UserPromptSubmit" => Activity::Prompt { text: self.prompt_text(), steers: self.is_steer },
            "PreToolUse" => Activity::ToolStart(call()),
            "PostToolUse" => Activity::ToolEnd { call: call(), succeeded: client.succeeded(self) },
            "PostToolUseFailure" => Activity::ToolEnd { call: call(), succeeded: false },
            "PermissionRequest" => Activity::Asking,
            "PostToolBatch" => Activity::BatchEnd,
            "SubagentStop" => Activity::LaneEnd,
            "Stop" => turn_end(TurnState::Completed),
            "StopFailure" => turn_end(TurnState::Failed),
            "Interrupt" => turn_end(TurnState::Interrupted),
            "SessionEnd" => Activity::SessionEnd { clearing: self.reason.as_deref() == Some("clear") },
            _ => return None,
        };
        let turn_id = self.turn_id.as_ref().map(|id| id.as_str().map_or_else(|| id.to_string(), Into::into));
        // Finding the address takes a few system calls, which the hooks around a tool call are spared.
        let is_boundary = lane.is_none()
            && matches!(activity, Activity::SessionStart { .. } | Activity::Prompt { .. } | Activity::TurnEnd { .. });
        let is_last = matches!(activity, Activity::TurnEnd { .. } | Activity::SessionEnd { .. });
        Some(HookEvent {
            usage: if is_last { client.usage(self) } else { Usage::default() },
            prompt: self.prompt_id.clone().or(turn_id),
            lane,
            launch: super::launch_of(client.name()),
            hearing: client.profile().hearing,
            address: self.session_id.as_ref().filter(|_| is_boundary).map(|id| client.address(id, self)),
            activity,
        })
    }

    /// A tool that no client module knows, such as another MCP server's. Taking a writer for a reader is the safe
    /// mistake: its changes count as the person's, and undo leaves them alone.
    pub fn unknown_tool(&self) -> Tool {
        let name = self.tool_name.as_deref().unwrap_or_default();
        let action = name.rsplit("__").next().unwrap_or(name).to_ascii_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| action.contains(word));
        if super::tools::is_hub_tool(name) {
            return Tool::Hub;
        }
        if name.is_empty() || (mentions(&READING_WORDS) && !mentions(&WRITING_WORDS)) {
            return Tool::Passive;
        }
        let input: Map<String, Value> = self.input();
        let paths = input.iter().filter(|(key, _)| key.contains("path") || key.contains("file"));
        Tool::Other(paths.filter_map(|(_, value)| value.as_str()).map(Into::into).collect())
    }
}

/// What to print for the client, if anything. It never holds an approval.
pub fn reply(event_name: &str, advice: &Advice) -> Option<Value> {
    let context = advice.context.trim_end();
    let mut reply = match (event_name, advice.intervenes) {
        _ if context.is_empty() => json!({}),
        ("PreToolUse", true) => json!({"hookSpecificOutput": {
            "hookEventName": event_name,
            "permissionDecision": "deny",
            "permissionDecisionReason": context,
        }}),
        ("Stop", true) => json!({"decision": "block", "reason": context}),
        ("SessionStart" | "UserPromptSubmit" | "PreToolUse" | "PostToolUse" | "PostToolUseFailure", _) => {
            json!({"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": context}})
        }
        _ => json!({}),
    };
    if !advice.remark.is_empty() {
        reply["systemMessage"] = advice.remark.trim_end().into();
    }
    (reply != json!({})).then_some(reply)
}
