//! Driving an agent that has no terminal: prompts go down a [`Wire`], and [`Report`]s come back.

pub mod acp;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdout, Command, Stdio};
use std::sync::{Arc, mpsc};

use serde_json::Value;

pub use crate::hub::crew::approvals::Verdict;
use crate::hub::session::ToolCall;
use crate::model::board::Class;
use crate::model::team::Usage;
use crate::model::turns::{Tokens, TurnState};
use crate::sys::group::Group;
use crate::sys::{Context, Result};

pub type Reporter = Arc<dyn Fn(Report) + Send + Sync>;

pub enum Report {
    /// It can take a prompt.
    Ready,
    /// The client's id for the conversation, by which it can be taken up again.
    Resumable(String),
    /// A sign of life, and no more.
    Stirs,
    Says(String),
    /// A tool call in words, for whoever is watching.
    Calls(String),
    /// It waits for the verdict.
    Asks(ToolCall, Box<dyn FnOnce(Verdict) + Send>),
    /// A call is under way, asked for or not. This and the next matter only for a client whose hooks do not run.
    Runs(ToolCall),
    Returned {
        call: ToolCall,
        succeeded: bool,
    },
    /// It waits until all that it has reported is dealt with, which dropping this says.
    Pauses(mpsc::Sender<()>),
    /// What became of the steer that has this id.
    Steered(String, Fate),
    Uses(Usage),
    Ended(Ending),
    Exited(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Heard,
    /// It came too late for the turn.
    Missed,
    Unknown,
}

pub struct Ending {
    pub outcome: TurnState,
    /// Its last words or, if it failed, why.
    pub answer: String,
    pub tokens: Option<Tokens>,
}

impl Default for Ending {
    fn default() -> Self {
        Self { outcome: TurnState::Completed, answer: String::new(), tokens: None }
    }
}

impl Ending {
    pub fn failed(reason: &str) -> Self {
        Self { outcome: TurnState::Failed, answer: reason.into(), tokens: None }
    }

    pub fn spend(&mut self, tokens: Option<Tokens>) {
        self.tokens = Tokens::sum(self.tokens, tokens);
    }
}

/// Dropping it ends the agent.
pub trait Wire {
    fn prompt(&mut self, text: &str);

    /// Says what the next prompt is about, for an agent that chooses its model by that.
    fn work_on(&mut self, _class: Option<Class>, _is_private: bool) {}

    /// Whether it keeps private work to a private endpoint, and forgets it before any other work.
    fn is_discreet(&self) -> bool {
        false
    }

    /// Whether the model is told the reason in a [`Verdict`].
    fn explains_denials(&self) -> bool {
        false
    }

    /// Whether [`Self::steer`] works. A client whose hooks run needs neither.
    fn can_steer(&self) -> bool {
        false
    }

    /// Adds to the turn that is running. [`Report::Steered`] follows, unless the agent ends first.
    fn steer(&mut self, _id: &str, _text: &str) {}
}

pub struct Start {
    /// The program, with its directory and its environment.
    pub command: Command,
    pub dir: PathBuf,
    pub model: Option<String>,
    /// The person's, which go last.
    pub args: Vec<String>,
    pub resume: Option<String>,
    /// Take the conversation up without its latest turn.
    pub drops_last_turn: bool,
    /// The ahub that serves its tools, and the variable by which that knows the session.
    pub server: (String, [String; 2]),
    /// Takes its standard error.
    pub log: File,
    pub report: Reporter,
}

impl Start {
    pub fn choose_model(&mut self) -> &mut Command {
        self.command.args(self.model.iter().flat_map(|model| ["--model", model]))
    }
}

/// An agent's process, and all that it starts.
pub struct Pipe {
    writer: Writer,
    _group: Group,
}

/// It never blocks, however slowly the agent reads. An agent that has gone is reported by its output.
#[derive(Clone)]
pub struct Writer(mpsc::Sender<String>);

impl Writer {
    pub fn send(&self, line: &impl ToString) {
        let _ = self.0.send(line.to_string() + "\n");
    }
}

impl Pipe {
    /// For an agent that prints one JSON value a line.
    pub fn open(start: Start, mut hear: impl FnMut(Value, &Writer) + Send + 'static) -> Result<Self> {
        Self::of_lines(start, move |line, writer| serde_json::from_str(&line).map_or((), |value| hear(value, writer)))
    }

    fn of_lines(start: Start, mut hear: impl FnMut(String, &Writer) + Send + 'static) -> Result<Self> {
        let Start { mut command, args, log, report, .. } = start;
        let group = Group::new().doing("start the agent")?;
        group.admit(&mut command).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);
        let mut agent = command.spawn().doing(&format!("start {}", command.get_program().display()))?;
        let (mut input, output): (_, ChildStdout) =
            agent.stdin.take().zip(agent.stdout.take()).expect("both are piped");
        let (sender, outgoing) = mpsc::channel::<String>();
        let (writer, readers_writer) = (Writer(sender.clone()), Writer(sender));
        std::thread::spawn(move || outgoing.into_iter().try_for_each(|line| input.write_all(line.as_bytes())));
        let reading = std::thread::spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.for_each(|line| hear(String::from_utf8_lossy(&line).into(), &readers_writer));
        });
        std::thread::spawn(move || {
            let status = agent.wait().map_or_else(|err| err.to_string(), |status| status.to_string());
            // Its last lines come first, unless something that it started is holding the pipe open.
            (0..100)
                .take_while(|_| !reading.is_finished())
                .for_each(|_| std::thread::sleep(std::time::Duration::from_millis(5)));
            report(Report::Exited(status));
        });
        Ok(Self { writer, _group: group })
    }

    pub fn writer(&self) -> &Writer {
        &self.writer
    }
}

/// Empty for anything but a string.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
