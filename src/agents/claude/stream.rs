//! Driving Claude Code over stream-json.

use serde_json::{Value, json};

use super::{Claude, usage};
use crate::agents::dialect::Payload;
use crate::agents::drive::{Ending, Pipe, Report, Start, Verdict, Wire, Writer, text_of};
use crate::model::team::{LimitError, Reading, Usage, Window};
use crate::model::turns::{Tokens, TurnState};
use crate::sys::Result;

struct Stream(Pipe);

pub fn start(mut start: Start) -> Result<Box<dyn Wire>> {
    let resume = start.resume.take().map(|id| format!("--resume={id}"));
    let command = start.choose_model().args(["-p", "--input-format", "stream-json", "--output-format", "stream-json"]);
    command.args(["--verbose", "--permission-prompt-tool", "stdio", "--permission-mode", "default"]).args(resume);
    let report = start.report.clone();
    let pipe = Pipe::open(start, move |line, writer| hear(&line, writer).into_iter().for_each(&*report))?;
    pipe.writer()
        .send(&json!({"type": "control_request", "request_id": "hello", "request": {"subtype": "initialize"}}));
    Ok(Box::new(Stream(pipe)))
}

impl Wire for Stream {
    fn explains_denials(&self) -> bool {
        true
    }

    fn prompt(&mut self, text: &str) {
        self.0.writer().send(&json!({"type": "user", "message": {"role": "user", "content": text}}));
    }
}

fn hear(line: &Value, writer: &Writer) -> Vec<Report> {
    match text_of(&line["type"]) {
        "control_response" if line["response"]["request_id"] == "hello" => vec![Report::Ready],
        "control_request" if line["request"]["subtype"] == "can_use_tool" => vec![question(line, writer.clone())],
        "system" if line["subtype"] == "init" => vec![Report::Resumable(text_of(&line["session_id"]).into())],
        "assistant" => {
            let part = |part: &Value| match part["name"].as_str() {
                Some(tool) => Report::Calls(format!("{tool} {}", part["input"])),
                None => Report::Says(text_of(&part["text"]).into()),
            };
            line["message"]["content"].as_array().into_iter().flatten().map(part).collect()
        }
        "rate_limit_event" => {
            vec![Report::Uses(Usage { readings: reading(&line["rate_limit_info"]).into_iter().collect(), limit: None })]
        }
        "result" => {
            let answer = text_of(&line["result"]).to_owned();
            let is_limited = line["api_error_status"] == 429 && !usage::is_overload(&answer);
            let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
            // After an API error the subtype is still "success".
            let outcome = if line["is_error"] == true { TurnState::Failed } else { TurnState::Completed };
            vec![
                Report::Uses(Usage { readings: Vec::new(), limit: is_limited.then(LimitError::default) }),
                Report::Ended(Ending {
                    outcome,
                    answer,
                    tokens: Tokens::read(&line["usage"], &input, "output_tokens"),
                }),
            ]
        }
        _ => vec![Report::Stirs],
    }
}

fn reading(info: &Value) -> Option<(Window, Reading)> {
    let window = [("five_hour", Window::FiveHours), ("seven_day", Window::Week)]
        .into_iter()
        .find(|it| info["rateLimitType"] == it.0)?;
    let resets = jiff::Timestamp::from_second(info["resetsAt"].as_i64()?).ok()?;
    Some((window.1, Reading::of_percent(info["utilization"].as_f64()? * 100.0, resets)))
}

fn question(line: &Value, writer: Writer) -> Report {
    let (id, request) = (line["request_id"].clone(), &line["request"]);
    let input = request["input"].clone();
    let payload =
        json!({"tool_name": request["tool_name"], "tool_use_id": request["tool_use_id"], "tool_input": input});
    let payload = payload.to_string();
    let Ok(payload) = Payload::parse(payload.as_bytes()) else { return Report::Stirs };
    let answer = move |verdict: Verdict| {
        let response = match verdict {
            Ok(()) => json!({"behavior": "allow", "updatedInput": input}),
            Err(reason) => json!({"behavior": "deny", "message": reason}),
        };
        writer.send(&json!({"type": "control_response", "response": {"subtype": "success", "request_id": id, "response": response}}));
    };
    Report::Asks(payload.call(&Claude), Box::new(answer))
}
