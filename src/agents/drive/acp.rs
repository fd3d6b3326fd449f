//! Any agent that speaks the Agent Client Protocol.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentBlock, EnvVariable, InitializeRequest, LoadSessionRequest, McpServer, McpServerStdio, NewSessionRequest,
    PermissionOptionKind, PromptRequest, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionId, SessionNotification, TextContent,
};
use agent_client_protocol::{Agent, Client, Lines, on_receive_notification, on_receive_request};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use serde_json::{Value, json};

use super::{Ending, Pipe, Report, Reporter, Start, Wire, Writer, text_of};
use crate::agents::tools::is_hub_tool;
use crate::hub::session::{Tool, ToolCall};
use crate::model::tool::edit::{FileEdit, Operation, Replacement};
use crate::model::turns::{Tokens, TurnState};
use crate::sys::Result;

struct Acp {
    prompts: UnboundedSender<String>,
    _pipe: Pipe,
}

impl Wire for Acp {
    fn prompt(&mut self, text: &str) {
        let _ = self.prompts.unbounded_send(text.into());
    }
}

/// The turn that is running. With none, updates are a replay of history.
#[derive(Clone, Default)]
struct Current(Arc<Mutex<Option<Turn>>>);

#[derive(Default)]
struct Turn {
    /// Each update gives only the fields that have changed.
    calls: HashMap<String, Value>,
    ending: Ending,
}

impl Current {
    fn lock(&self) -> MutexGuard<'_, Option<Turn>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn start(start: Start) -> Result<Box<dyn Wire>> {
    let (program, [name, value]) = start.server.clone();
    let server = McpServerStdio::new("ahub", program).args(vec!["mcp".into()]).env(vec![EnvVariable::new(name, value)]);
    let opening = NewSessionRequest::new(&start.dir).mcp_servers(vec![McpServer::Stdio(server)]);
    let (resume, report, current) = (start.resume.clone(), start.report.clone(), Current::default());
    let ((heard, incoming), (prompts, queue)) = (unbounded(), unbounded());
    let pipe = Pipe::of_lines(start, move |line, _| drop(heard.unbounded_send(Ok(line))))?;
    let outgoing = futures::sink::unfold(pipe.writer().clone(), async |writer: Writer, line: String| {
        writer.send(&line);
        Ok(writer)
    });

    let (on_update, on_request) = ((current.clone(), report.clone()), (current.clone(), report.clone()));
    let client = Client.v1().on_receive_notification(
        async move |news: SessionNotification, _| {
            let (current, report) = &on_update;
            current
                .lock()
                .as_mut()
                .map(|turn| turn.hear(&json!(news.update)))
                .into_iter()
                .flatten()
                .for_each(&**report);
            Ok(())
        },
        on_receive_notification!(),
    );
    let client = client.on_receive_request(
        async move |request: RequestPermissionRequest, responder, _| {
            let (current, report) = &on_request;
            let call = current.lock().get_or_insert_default().call(&json!(request.tool_call));
            let answer = move |verdict: super::Verdict| {
                let kind =
                    if verdict.is_ok() { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
                let chosen = request.options.into_iter().find(|option| option.kind == kind);
                let outcome = chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
                    RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
                });
                let _ = responder.respond(RequestPermissionResponse::new(outcome));
            };
            report(Report::Asks(call, Box::new(answer)));
            Ok(())
        },
        on_receive_request!(),
    );
    std::thread::spawn(move || {
        let (transport, reporter) = (Lines::new(Box::pin(outgoing), incoming), report.clone());
        let session = async move |agent: ConnectionTo<Agent>| {
            let id = open(&agent, opening, resume).await?;
            [Report::Resumable(id.to_string()), Report::Ready].into_iter().for_each(&*reporter);
            converse(&agent, &id, queue, &current, &reporter).await;
            Ok(())
        };
        if let Err(err) = futures::executor::block_on(client.connect_with(transport, session)) {
            report(Report::Exited(err.to_string()));
        }
    });
    Ok(Box::new(Acp { prompts, _pipe: pipe }))
}

async fn open(
    agent: &ConnectionTo<Agent>,
    new: NewSessionRequest,
    resume: Option<String>,
) -> agent_client_protocol::Result<SessionId> {
    let hello = agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
    match resume.filter(|_| hello.agent_capabilities.load_session).map(SessionId::new) {
        Some(id) => {
            let load = LoadSessionRequest::new(id.clone(), new.cwd).mcp_servers(new.mcp_servers);
            agent.send_request(load).block_task().await.map(|_| id)
        }
        None => Ok(agent.send_request(new).block_task().await?.session_id),
    }
}

/// One prompt at a time: given a second, agents refuse it or drop the first.
async fn converse(
    agent: &ConnectionTo<Agent>,
    id: &SessionId,
    mut prompts: UnboundedReceiver<String>,
    current: &Current,
    report: &Reporter,
) {
    while let Some(text) = prompts.next().await {
        *current.lock() = Some(Turn::default());
        let prompt = PromptRequest::new(id.clone(), vec![ContentBlock::Text(TextContent::new(text))]);
        let reply = agent.send_request(prompt).block_task().await.map(|reply| json!(reply));
        let so_far = current.lock().take().unwrap_or_default().ending;
        report(Report::Ended(match reply {
            Ok(reply) => Ending {
                outcome: if reply["stopReason"] == "cancelled" { TurnState::Interrupted } else { TurnState::Completed },
                tokens: tokens(&reply["usage"]).or(so_far.tokens),
                ..so_far
            },
            Err(err) => Ending::failed(&err.to_string()),
        }));
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    Tokens::read(usage, &["inputTokens"], "outputTokens")
}

impl Turn {
    fn hear(&mut self, update: &Value) -> Vec<Report> {
        self.ending.spend(tokens(&update["_meta"]["usage"]));
        match text_of(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                let text = text_of(&update["content"]["text"]);
                self.ending.answer += text;
                vec![Report::Says(text.into())]
            }
            "tool_call" | "tool_call_update" => {
                // Its answer is what it says after its last call.
                self.ending.answer.clear();
                let call = self.call(update);
                match text_of(&update["status"]) {
                    "in_progress" => vec![Report::Runs(call)],
                    status @ ("completed" | "failed") => {
                        vec![
                            Report::Calls(call.wording.clone()),
                            Report::Returned { call, succeeded: status == "completed" },
                        ]
                    }
                    _ => vec![Report::Stirs],
                }
            }
            _ => vec![Report::Stirs],
        }
    }

    fn call(&mut self, update: &Value) -> ToolCall {
        let id = text_of(&update["toolCallId"]).to_owned();
        let known = self.calls.entry(id.clone()).or_default();
        for (key, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            known[key] = value.clone();
        }
        let items = |key| known[key].as_array().into_iter().flatten();
        let edits: Vec<_> = items("content").filter(|part| part["type"] == "diff").map(edit).collect();
        let (title, input) = (text_of(&known["title"]), &known["rawInput"]);
        let tool = match text_of(&known["kind"]) {
            "execute" => {
                // With no input, Gemini CLI has the command as the title, and Kimi Code as the first text.
                let text =
                    items("content").find_map(|part| part["content"]["text"].as_str()).filter(|_| title == "Bash");
                Tool::Shell {
                    command: input["command"].as_str().or(text).unwrap_or(title).into(),
                    in_background: false,
                }
            }
            "edit" if !edits.is_empty() => Tool::Edit(edits),
            "read" | "search" | "think" | "fetch" => Tool::Passive,
            "other" | "" if is_hub_tool(title) => Tool::Hub,
            _ => Tool::Other(items("locations").map(|it| text_of(&it["path"]).into()).collect()),
        };
        ToolCall { id, tool, wording: if input.is_null() { title.into() } else { format!("{title} {input}") } }
    }
}

/// Agents give either the whole file or the part that changes, and a replacement fits both.
fn edit(diff: &Value) -> FileEdit {
    let new = text_of(&diff["newText"]).to_owned();
    let operation = match text_of(&diff["oldText"]) {
        "" => Operation::Write(new),
        old => Operation::Replace(vec![Replacement { old: old.into(), new, all: false }]),
    };
    FileEdit::new(text_of(&diff["path"]), operation)
}
