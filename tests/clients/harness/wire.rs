//! The little of each vendor's streaming API that the clients need.

use std::sync::atomic::{AtomicU32, Ordering};

use axum::Json;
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
    /// `OpenAI`'s older one, for Kimi Code, Qwen Code, opencode and Pi.
    Chat,
    /// Google's, for Gemini CLI.
    Gemini { streams: bool },
}

impl Api {
    fn conversation(self, request: &Value) -> &[Value] {
        let key = match self {
            Self::Messages | Self::Chat => "messages",
            Self::Gemini { .. } => "contents",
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
        let is_own = |item: &Value| {
            item["role"] == "assistant" || item["role"] == "model" || item["type"].as_str().is_some_and(is_call)
        };
        let news = self.conversation(request).rsplit(is_own).next().unwrap();
        news.iter().flat_map(texts).collect::<Vec<_>>().join("\n")
    }

    pub fn limit_error(self) -> Value {
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": "rate_limit_error", "message": "limit"}}),
            Self::Responses => json!({"error": {"type": "usage_limit_reached", "resets_at": YEAR_2100}}),
            Self::Chat | Self::Gemini { .. } => json!({"error": {"code": 429, "message": "limit"}}),
        }
    }

    pub fn stream(self, request: &Value, step: &Step) -> Response {
        static REPLIES: AtomicU32 = AtomicU32::new(0);
        let id = REPLIES.fetch_add(1, Ordering::Relaxed);
        let events = match self {
            Self::Messages => message_events(id, &request["model"], step),
            Self::Responses => response_events(id, step),
            Self::Chat => return chat_reply(id, request, step),
            Self::Gemini { streams } => return gemini_reply(streams, step),
        };
        let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
        event_stream(events.iter().map(frame).collect())
    }
}

fn event_stream(frames: String) -> Response {
    ([(CONTENT_TYPE, "text/event-stream")], frames).into_response()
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
        Value::Object(_) => ["text", "content", "output", "parts", "functionResponse", "response", "error"]
            .iter()
            .flat_map(|key| texts(&value[key]))
            .collect(),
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
        Step::Hold | Step::RepeatUntil(..) | Step::Fail | Step::Limit | Step::Report { .. } => {
            unreachable!("these are no replies")
        }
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
        Step::Hold | Step::RepeatUntil(..) | Step::Fail | Step::Limit | Step::Report { .. } => {
            unreachable!("these are no replies")
        }
    };
    let response = json!({"id": format!("resp_{id}")});
    vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {
            "id": response["id"], "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
        }}),
    ]
}

fn chat_reply(id: u32, request: &Value, step: &Step) -> Response {
    let (message, finish) = match step {
        Step::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Step::Call { tool, input, .. } => {
            let function = json!({"name": tool, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": format!("call_{id}"), "type": "function", "function": function});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
        Step::Hold | Step::RepeatUntil(..) | Step::Fail | Step::Limit | Step::Report { .. } => {
            unreachable!("these are no replies")
        }
    };
    let reply = |object: &str, choice: Value| json!({"id": format!("chat_{id}"), "object": object, "created": 0, "model": request["model"], "choices": [choice]});
    let spent = |mut reply: Value| {
        reply["usage"] = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
        reply
    };
    if request["stream"] != true {
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        return Json(spent(reply("chat.completion", choice))).into_response();
    }
    let first = reply("chat.completion.chunk", json!({"index": 0, "delta": message, "finish_reason": null}));
    let last = spent(reply("chat.completion.chunk", json!({"index": 0, "delta": {}, "finish_reason": finish})));
    event_stream(format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n"))
}

fn gemini_reply(streams: bool, step: &Step) -> Response {
    let part = match step {
        Step::Say(text) => json!({"text": text}),
        Step::Call { tool, input, .. } => json!({"functionCall": {"name": tool, "args": input}}),
        Step::Hold | Step::RepeatUntil(..) | Step::Fail | Step::Limit | Step::Report { .. } => {
            unreachable!("these are no replies")
        }
    };
    let reply = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    });
    if streams { event_stream(format!("data: {reply}\n\n")) } else { Json(reply).into_response() }
}
