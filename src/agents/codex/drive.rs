//! Driving Codex over its app-server. It asks before every change, and so needs no hooks, and no trust in them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};

use super::transcript;
use crate::agents::drive::{Ending, Fate, Pipe, Report, Start, Verdict, Wire, Writer, text_of};
use crate::hub::session::{Tool, ToolCall};
use crate::model::team::{LimitError, Usage};
use crate::model::tool::edit::{FileEdit, Operation};
use crate::model::tool::patch;
use crate::model::turns::{Tokens, TurnState};
use crate::sys::Result;

/// What both ends of the wire need to know.
#[derive(Default)]
struct Shared {
    thread: Value,
    turn: Value,
    /// The steers that the model has yet to be shown, and whether the server has taken each.
    steers: HashMap<String, bool>,
}

struct Server {
    pipe: Pipe,
    shared: Arc<Mutex<Shared>>,
}

struct Listener {
    opening: (&'static str, Value),
    drops_last_turn: bool,
    calls: HashMap<String, ToolCall>,
    ending: Ending,
}

fn request(writer: &Writer, id: &str, method: &str, params: &Value) {
    writer.send(&json!({"id": id, "method": method, "params": params}));
}

pub fn start(mut start: Start) -> Result<Box<dyn Wire>> {
    let (program, [name, value]) = &start.server;
    let server =
        [("command", json!(program)), ("args", json!(["mcp"])), ("default_tools_approval_mode", json!("approve"))];
    start.command.arg("app-server");
    for (key, value) in server.into_iter().chain([(&*format!("env.{name}"), json!(value))]) {
        start.command.args(["-c", &format!("mcp_servers.ahub.{key}={value}")]);
    }
    let mut thread =
        json!({"cwd": start.dir, "model": start.model, "approvalPolicy": "untrusted", "sandbox": "workspace-write"});
    if let Some(id) = &start.resume {
        thread["threadId"] = id.as_str().into();
    }
    let opening = (if start.resume.is_some() { "thread/resume" } else { "thread/start" }, thread);
    let mut listener =
        Listener { opening, drops_last_turn: start.drops_last_turn, calls: HashMap::new(), ending: Ending::default() };
    let (report, shared) = (start.report.clone(), Arc::<Mutex<Shared>>::default());
    let known = shared.clone();
    let pipe = Pipe::open(start, move |line, writer| {
        let known = &mut known.lock().unwrap_or_else(PoisonError::into_inner);
        let reports = if line["method"].is_null() {
            listener.reply(&line, known, writer)
        } else {
            listener.news(&line, known, writer)
        };
        reports.into_iter().for_each(&*report);
    })?;
    request(
        pipe.writer(),
        "hello",
        "initialize",
        &json!({"clientInfo": super::client_info(), "capabilities": {"experimentalApi": true}}),
    );
    Ok(Box::new(Server { pipe, shared }))
}

impl Wire for Server {
    fn prompt(&mut self, text: &str) {
        let thread = self.shared.lock().unwrap_or_else(PoisonError::into_inner).thread.clone();
        let turn = json!({"threadId": thread, "input": [{"type": "text", "text": text}]});
        request(self.pipe.writer(), "turn", "turn/start", &turn);
    }

    fn can_steer(&self) -> bool {
        true
    }

    fn steer(&mut self, id: &str, text: &str) {
        let (mut shared, input) =
            (self.shared.lock().unwrap_or_else(PoisonError::into_inner), json!([{"type": "text", "text": text}]));
        let steer = json!({"threadId": shared.thread, "expectedTurnId": text_of(&shared.turn), "clientUserMessageId": id, "input": input});
        request(self.pipe.writer(), id, "turn/steer", &steer);
        shared.steers.insert(id.into(), false);
    }
}

impl Listener {
    fn reply(&mut self, line: &Value, shared: &mut Shared, writer: &Writer) -> Vec<Report> {
        let (id, result) = (text_of(&line["id"]), &line["result"]);
        match (id, line["error"]["message"].as_str(), shared.steers.remove(id)) {
            (_, Some(_), Some(_)) => return vec![Report::Steered(id.into(), Fate::Missed)],
            (_, None, Some(_)) if shared.turn.is_null() => return vec![Report::Steered(id.into(), Fate::Unknown)],
            (_, None, Some(_)) => drop(shared.steers.insert(id.into(), true)),
            ("turn", Some(error), _) => return vec![Report::Ended(Ending::failed(error))],
            (_, Some(error), _) => return vec![Report::Exited(error.into())],
            ("hello", ..) => {
                writer.send(&json!({"method": "initialized"}));
                request(writer, "thread", self.opening.0, &self.opening.1);
            }
            ("thread", ..) if self.drops_last_turn => {
                shared.thread = result["thread"]["id"].clone();
                request(writer, "latest", "thread/turns/list", &json!({"threadId": shared.thread, "limit": 1}));
            }
            ("latest", ..) => {
                let cut = json!({"threadId": shared.thread, "beforeTurnId": result["data"][0]["id"]});
                request(writer, "reverted", "thread/revert", &cut);
            }
            ("thread" | "reverted", ..) => {
                shared.thread = result["thread"]["id"].clone();
                return vec![Report::Resumable(text_of(&shared.thread).into()), Report::Ready];
            }
            _ => {}
        }
        Vec::new()
    }

    fn news(&mut self, line: &Value, shared: &mut Shared, writer: &Writer) -> Vec<Report> {
        let (method, params) = (text_of(&line["method"]), &line["params"]);
        let (item, is_own) = (&params["item"], params["threadId"] == shared.thread);
        vec![match method {
            "item/fileChange/requestApproval" | "item/commandExecution/requestApproval" => {
                let (id, writer) = (line["id"].clone(), writer.clone());
                let answer = move |verdict: Verdict| {
                    writer.send(
                        &json!({"id": id, "result": {"decision": if verdict.is_ok() { "accept" } else { "decline" }}}),
                    );
                };
                let call = self.calls.get(text_of(&params["itemId"])).cloned();
                let unknown =
                    || ToolCall { id: String::new(), tool: Tool::Other(Vec::new()), wording: params.to_string() };
                Report::Asks(call.unwrap_or_else(unknown), Box::new(answer))
            }
            _ if !line["id"].is_null() => {
                writer
                    .send(&json!({"id": line["id"], "error": {"code": -32601, "message": "nobody is here to answer"}}));
                Report::Stirs
            }
            "item/started" if shared.steers.remove(text_of(&item["clientId"])).is_some() => {
                Report::Steered(text_of(&item["clientId"]).into(), Fate::Heard)
            }
            "item/started" => call_of(item).map_or(Report::Stirs, |call| {
                let words = call.wording.clone();
                self.calls.insert(call.id.clone(), call);
                Report::Calls(words)
            }),
            "item/completed" if item["type"] == "agentMessage" && is_own => {
                self.ending.answer = text_of(&item["text"]).into();
                Report::Says(self.ending.answer.clone())
            }
            "item/completed" => self
                .calls
                .remove(text_of(&item["id"]))
                .map_or(Report::Stirs, |call| Report::Returned { call, succeeded: item["status"] == "completed" }),
            "thread/tokenUsage/updated" => {
                self.ending.spend(Tokens::read(&params["tokenUsage"]["last"], &["inputTokens"], "outputTokens"));
                Report::Stirs
            }
            "account/rateLimits/updated" => {
                Report::Uses(Usage { readings: transcript::readings(&params["rateLimits"]), limit: None })
            }
            "turn/started" if is_own => {
                shared.turn = params["turn"]["id"].clone();
                Report::Stirs
            }
            "turn/completed" if is_own => {
                shared.turn = Value::Null;
                let unread = shared.steers.extract_if(|_, is_taken| *is_taken);
                return unread
                    .map(|(id, _)| Report::Steered(id, Fate::Unknown))
                    .chain(self.end(&params["turn"]))
                    .collect();
            }
            _ => Report::Stirs,
        }]
    }

    fn end(&mut self, turn: &Value) -> Vec<Report> {
        let (mut ending, error) = (std::mem::take(&mut self.ending), text_of(&turn["error"]["message"]));
        match text_of(&turn["status"]) {
            "completed" => {}
            "interrupted" => ending.outcome = TurnState::Interrupted,
            _ => (ending.outcome, ending.answer) = (TurnState::Failed, error.into()),
        }
        let is_limited = turn["error"]["codexErrorInfo"] == "usageLimitExceeded";
        let limit = is_limited.then(|| LimitError { prompt: None, resets: transcript::reset_named_in(error) });
        vec![Report::Uses(Usage { readings: Vec::new(), limit }), Report::Ended(ending)]
    }
}

fn call_of(item: &Value) -> Option<ToolCall> {
    let (tool, wording) = match text_of(&item["type"]) {
        "commandExecution" => {
            let command = text_of(&item["command"]).to_owned();
            (Tool::Shell { command: command.clone(), in_background: false }, command)
        }
        "fileChange" => {
            let edits: Vec<_> = item["changes"].as_array()?.iter().flat_map(edits_of).collect();
            let paths = crate::model::text::list(edits.iter().map(|edit| edit.path.display()));
            (Tool::Edit(edits), format!("edit {paths}"))
        }
        "mcpToolCall" => (Tool::Passive, format!("{} {}", text_of(&item["tool"]), item["arguments"])),
        _ => return None,
    };
    Some(ToolCall { id: text_of(&item["id"]).into(), tool, wording })
}

/// A change comes as a unified diff or, for a new file, as its text.
fn edits_of(change: &Value) -> Vec<FileEdit> {
    let (path, diff) = (text_of(&change["path"]), text_of(&change["diff"]));
    match text_of(&change["kind"]["type"]) {
        "add" => vec![FileEdit::new(path, Operation::Write(diff.into()))],
        "delete" => vec![FileEdit::new(path, Operation::Delete)],
        _ => {
            let moved =
                change["kind"]["move_path"].as_str().map(|to| format!("*** Move to: {to}\n")).unwrap_or_default();
            let lines = diff.lines().filter(|line| line.starts_with(['@', ' ', '+', '-']));
            let hunks: String =
                lines.flat_map(|line| [if line.starts_with('@') { "@@" } else { line }, "\n"]).collect();
            patch::parse(&format!("*** Begin Patch\n*** Update File: {path}\n{moved}{hunks}*** End Patch\n"))
        }
    }
}
