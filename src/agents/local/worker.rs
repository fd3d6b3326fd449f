//! The loop: ask the model, run what it calls, and tell the driver.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use super::HubTools;
use super::bounds::Bounds;
use super::conversation::Conversation;
use super::shell::Shell;
use super::tools::{self, Request};
use crate::agents::drive::{Ending, Fate, Report, Reporter, text_of};
use crate::hub::session::{Tool, ToolCall};
use crate::model::board::Class;
use crate::model::private::Signals;
use crate::model::text::shortened;
use crate::model::turns::Tokens;
use crate::sys::chat::{self, Call, Query};

#[derive(Clone, Copy, Default)]
pub struct Job {
    pub class: Option<Class>,
    pub is_private: bool,
}

pub enum Input {
    Prompt(Job, String),
    Steer { id: String, text: String },
}

pub struct Worker {
    pub bounds: Bounds,
    pub shell: Option<Shell>,
    pub hub_tools: HubTools,
    pub signals: Signals,
    pub memory: Option<PathBuf>,
    pub report: Reporter,
    pub incoming: mpsc::Receiver<Input>,
    /// What came during a turn and is not for it.
    pub waiting: VecDeque<Input>,
    pub is_over: Arc<AtomicBool>,
}

impl Worker {
    pub fn run(mut self) {
        let (mut talk, has_network) = (
            self.memory.as_deref().and_then(Conversation::load).unwrap_or_else(Conversation::new),
            self.bounds.local.bash_network,
        );
        while let Some(input) = self.waiting.pop_front().or_else(|| self.incoming.recv().ok()) {
            let ending = match input {
                Input::Steer { id, .. } => Report::Steered(id, Fate::Missed),
                Input::Prompt(job, text) => {
                    self.bounds.hidden = if job.is_private { Signals::NONE } else { self.signals.clone() };
                    self.bounds.local.bash_network = has_network && !job.is_private;
                    talk.begin_turn(&self.bounds.hidden.mask(&text), job.is_private);
                    let mut tokens = None;
                    let outcome = self.take_turn(job, &mut talk, &mut tokens);
                    talk.end_turn();
                    if let Some(Err(err)) = self.memory.as_ref().filter(|_| !self.is_over()).map(|file| talk.save(file))
                    {
                        (self.report)(Report::Says(format!("\n[ahub] A restart will forget this turn: {err}\n")));
                    }
                    let ending = outcome
                        .map_or_else(|why| Ending::failed(&why), |answer| Ending { answer, ..Ending::default() });
                    Report::Ended(Ending { tokens, ..ending })
                }
            };
            if self.is_over() {
                return;
            }
            (self.report)(ending);
        }
    }

    fn take_turn(&mut self, job: Job, talk: &mut Conversation, tokens: &mut Option<Tokens>) -> Result<String, String> {
        let tools = self.offered(job);
        for _ in 0..self.bounds.local.max_steps {
            if self.is_over() {
                break;
            }
            self.take_news(talk);
            let local = &self.bounds.local;
            talk.fit((local.context_kb as usize).saturating_mul(1024));
            let query = Query {
                messages: talk.messages(),
                tools: &tools,
                class: job.class,
                is_private: job.is_private,
                max_tokens: None,
                patience: Duration::from_secs(local.timeout_s.into()),
            };
            let reply = chat::complete(local, &query).map_err(|err| err.to_string())?;
            *tokens = Tokens::sum(*tokens, reply.tokens.map(|(input, output)| Tokens { input, output }));
            talk.add_reply(&reply);
            (self.report)(if reply.text.is_empty() { Report::Stirs } else { Report::Says(reply.text.clone()) });
            if reply.calls.is_empty() && !self.take_news(talk) {
                return Ok(reply.text);
            }
            for call in reply.calls.iter().take_while(|_| !self.is_over()) {
                (self.report)(Report::Calls(format!("{} {}", call.name, shortened(&call.arguments, 200))));
                let result = self.call(job, call, &tools).unwrap_or_else(|why| format!("error: {why}"));
                talk.add_result(
                    &call.id,
                    &self.bounds.hidden.mask(if result.is_empty() { "[empty]" } else { &result }),
                );
            }
        }
        Err(format!("it had not finished after {} requests (local.max_steps)", self.bounds.local.max_steps))
    }

    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// What follows a later prompt belongs to that one. Returns whether there was any.
    fn take_news(&mut self, talk: &mut Conversation) -> bool {
        let mut has_news = false;
        for input in self.incoming.try_iter() {
            match input {
                Input::Steer { id, text } if self.waiting.is_empty() => {
                    talk.add_news(&self.bounds.hidden.mask(&text));
                    (self.report)(Report::Steered(id, Fate::Heard));
                    has_news = true;
                }
                later => self.waiting.push_back(later),
            }
        }
        has_news
    }

    fn offered(&self, job: Job) -> Vec<Value> {
        let function = |tool: &Value| {
            let function =
                json!({"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]});
            json!({"type": "function", "function": function})
        };
        let own = tools::definitions(self.shell.is_some());
        own.iter().chain(self.hub_tools.offered(job.is_private)).map(function).collect()
    }

    fn call(&self, job: Job, Call { name, arguments, .. }: &Call, offered: &[Value]) -> Result<String, String> {
        if !offered.iter().any(|tool| text_of(&tool["function"]["name"]) == name) {
            return Err(format!("there is no tool {name} in this turn"));
        }
        let arguments: Value =
            serde_json::from_str(arguments).map_err(|err| format!("the arguments are not JSON: {err}"))?;
        if self.hub_tools.list.iter().any(|tool| tool["name"] == **name) {
            let result = self.hub_tools.run(&self.bounds, job.is_private, name, arguments);
            self.pause();
            return result;
        }
        let bounds = &self.bounds;
        match serde_json::from_value(json!({"name": name, "arguments": arguments})).map_err(|err| err.to_string())? {
            Request::Read { path, from_line } => tools::read(bounds, &path, from_line),
            Request::Search { pattern, path } => tools::search(bounds, &pattern, path.as_deref().unwrap_or(".")),
            Request::Edit { path, old, new } => {
                let edit = tools::plan_edit(bounds, &path, old, new)?;
                self.with_leave(name, Tool::Edit(vec![edit.clone()]), || tools::apply(bounds, &path, &edit))
            }
            Request::Shell { command } => {
                let shell = self.shell.as_ref().ok_or("there is no sandbox")?;
                let tool = Tool::Shell { command: command.clone(), in_background: false };
                self.with_leave(name, tool, || shell.run(bounds, &command, &|| self.is_over()))
            }
        }
    }

    fn with_leave(
        &self,
        name: &str,
        tool: Tool,
        act: impl FnOnce() -> Result<String, String>,
    ) -> Result<String, String> {
        // A model's own ids repeat.
        let (call, (answer, verdict)) =
            (ToolCall { id: format!("local-{:x}", fastrand::u64(..)), tool, wording: name.into() }, mpsc::channel());
        (self.report)(Report::Asks(call.clone(), Box::new(move |verdict| drop(answer.send(verdict)))));
        verdict.recv().ok().filter(|_| !self.is_over()).unwrap_or_else(|| Err("nobody allowed it".into()))?;
        let result = act();
        (self.report)(Report::Returned { call, succeeded: result.is_ok() });
        self.pause();
        result
    }

    fn pause(&self) {
        let (done, dealt_with) = mpsc::channel();
        (self.report)(Report::Pauses(done));
        let _ = dealt_with.recv();
    }
}
