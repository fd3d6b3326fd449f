//! The little of each vendor's streaming API that the clients need.

use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::Step;

const YEAR_2100: u64 = 4_102_444_800;

#[derive(Clone, Copy)]
pub enum Api {
    /// Anthropic's, for Claude Code.
    Messages,
    /// `OpenAI`'s, for Codex.
    Responses,
}

impl Api {
    fn conversation(self, request: &Value) -> &[Value] {
        let key = match self {
            Self::Messages => "messages",
            Self::Responses => "input",
        };
        request[key].as_array().unwrap()
    }

    /// What the user has said, oldest first. Nothing, if the request is the client's own business, such as a title.
    pub fn prompts(self, request: &Value) -> impl DoubleEndedIterator<Item = String> {
        let is_a_turn = self.offers_tools(request) && request["text"]["format"].is_null();
        let said = self.conversation(request).iter().filter(move |item| is_a_turn && item["role"] == "user");
        said.map(|item| texts(item).concat())
    }

    fn offers_tools(self, request: &Value) -> bool {
        request["tools"].as_array().is_some_and(|tools| !tools.is_empty())
            || self.conversation(request).iter().any(|item| item["type"] == "additional_tools")
    }

    /// The text that follows the model's own last words.
    pub fn news(self, request: &Value) -> String {
        let is_own = |item: &Value| item["role"] == "assistant" || item["type"].as_str().is_some_and(is_call);
        let news = self.conversation(request).rsplit(is_own).next().unwrap();
        news.iter().flat_map(texts).collect::<Vec<_>>().join("\n")
    }

    pub fn limit_error(self) -> Value {
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": "rate_limit_error", "message": "limit"}}),
            Self::Responses => json!({"error": {"type": "usage_limit_reached", "resets_at": YEAR_2100}}),
        }
    }

    pub fn stream(self, request: &Value, step: &Step) -> Response {
        static REPLIES: AtomicU32 = AtomicU32::new(0);
        let id = REPLIES.fetch_add(1, Ordering::Relaxed);
        let events = match self {
            Self::Messages => message_events(id, &request["model"], step),
            Self::Responses => response_events(id, step),
        };
        let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
        ([(CONTENT_TYPE, "text/event-stream")], events.iter().map(frame).collect::<String>()).into_response()
    }
}

pub fn quota_headers(used_percent: u32) -> [(&'static str, String); 3] {
    [
        ("x-codex-primary-used-percent", used_percent.to_string()),
        ("x-codex-primary-window-minutes", "300".into()),
        ("x-codex-primary-reset-at", YEAR_2100.to_string()),
    ]
}

fn is_call(kind: &str) -> bool {
    matches!(kind, "function_call" | "custom_tool_call")
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(parts) => parts.iter().flat_map(texts).collect(),
        Value::Object(_) => ["text", "content", "output"].iter().flat_map(|key| texts(&value[key])).collect(),
        _ => Vec::new(),
    }
}

fn message_events(id: u32, model: &Value, step: &Step) -> Vec<Value> {
    let (block, delta, stop_reason) = match step {
        Step::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Step::Call { tool, input, .. } => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Step::Hold | Step::Fail | Step::Limit | Step::Report { .. } => unreachable!("these are no replies"),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage,
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn response_events(id: u32, step: &Step) -> Vec<Value> {
    let call_id = format!("call_{id}");
    let item = match step {
        Step::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Step::Call { tool, input: Value::String(input), .. } => {
            json!({"type": "custom_tool_call", "call_id": call_id, "name": tool, "input": input})
        }
        Step::Call { namespace, tool, input } => json!({
            "type": "function_call", "call_id": call_id, "namespace": namespace, "name": tool,
            "arguments": input.to_string(),
        }),
        Step::Hold | Step::Fail | Step::Limit | Step::Report { .. } => unreachable!("these are no replies"),
    };
    let response = json!({"id": format!("resp_{id}")});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": response}),
    ]
}
