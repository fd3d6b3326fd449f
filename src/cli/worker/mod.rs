//! The driver of one headless peer: mail becomes prompts, and what the agent reports becomes turns.

mod agent;
mod calls;
mod local;
mod steering;
mod transcript;
mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use agent::Agent;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use steering::Steer;
use transcript::Transcript;
use turn::Turn;

use crate::agents::drive::{Report, Verdict};
use crate::hub::crew::workers::{FORGET_TURN, RESTART, Worker};
use crate::hub::session::{Activity, Advice, Hearing, HookEvent, ToolCall};
use crate::hub::{Access, Caller, Error, Hub, Result};
use crate::model::crew::{Launch, Mode};
use crate::model::id::{PeerName, TaskId};
use crate::model::team::Usage;
use crate::sys::{Context, process};

type Answer = Box<dyn FnOnce(Verdict) + Send>;

enum Event {
    /// With the number of the agent that it comes from, since one that has been replaced may still be talking.
    Reported(u32, Report),
    Decided(u32, ToolCall, Verdict, Answer),
    LogChanged,
    Signal(i32),
}

struct Driver {
    /// Opened anew for each event, so that settings apply at once.
    hub: Hub,
    worker: Worker,
    ahub: PathBuf,
    events: Sender<Event>,
    transcript: Transcript,
    agent: Agent,
    turn: Option<Turn>,
    /// By id, those whose fate is not known yet. They can outlast their turn.
    steers: BTreeMap<String, Steer>,
    /// How many times the agent has died since it last ended a turn.
    deaths: u32,
    reviews_passed_on: BTreeSet<TaskId>,
}

fn open(worker: &Worker) -> Result<Hub> {
    Hub::open(&worker.dir, Caller::session(worker.sighting()), super::daemon())
}

pub fn run(hub: &Hub, name: &PeerName) -> Result<()> {
    hub.authorize("worker", Access::Person)?;
    let is_free = |it: &Worker| !it.is_running() || it.life.driver == process::current();
    let mut worker = hub
        .worker(name)
        .filter(is_free)
        .ok_or_else(|| Error::invalid("there is no such peer to drive", "use a launcher"))?;
    // It fails after a restart, when this process already leads a session.
    let _ = rustix::process::setsid();
    let (events, incoming) = mpsc::channel();
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGTERM, RESTART.as_raw(), FORGET_TURN.as_raw()]).doing("handle signals")?;
    let (on_signal, on_write) = (events.clone(), events.clone());
    std::thread::spawn(move || signals.forever().all(|signal| on_signal.send(Event::Signal(signal)).is_ok()));
    let _subscription = hub.log().subscribe(move || drop(on_write.send(Event::LogChanged)))?;
    worker.life.driver = process::current();
    hub.save_worker(&worker)?;
    let mut driver = Driver {
        hub: open(&worker)?,
        ahub: std::env::current_exe().doing("find ahub")?,
        transcript: Transcript::open(hub.transcript_of(name))?,
        worker,
        events,
        agent: Agent::default(),
        turn: None,
        steers: BTreeMap::new(),
        deaths: 0,
        reviews_passed_on: BTreeSet::new(),
    };
    let outcome = driver.serve(&incoming).inspect_err(|err| driver.transcript.note(err));
    driver.agent.wire = None;
    if driver.hub.log().exists() {
        driver.end_agent()?;
        driver.record(Activity::SessionEnd { clearing: false })?;
    }
    outcome
}

impl Driver {
    fn serve(&mut self, incoming: &mpsc::Receiver<Event>) -> Result<()> {
        self.start_agent(agent::Purpose::Work)?;
        loop {
            let event = incoming.recv_timeout(self.look_ahead()?.unwrap_or(Duration::MAX));
            if !self.hub.log().exists() {
                return Ok(());
            }
            // An agent's words come a few letters at a time.
            if !matches!(event, Ok(Event::Reported(_, Report::Stirs | Report::Says(_)))) {
                self.hub = open(&self.worker)?;
            }
            match event {
                Ok(Event::Reported(number, report)) if number == self.agent.number => self.hear(report)?,
                Ok(Event::Decided(number, call, verdict, answer)) if number == self.agent.number => {
                    self.answer(call, verdict, answer)?
                }
                Ok(Event::Signal(signal)) if signal == RESTART.as_raw() => return self.replace_self(),
                Ok(Event::Signal(signal)) if signal == FORGET_TURN.as_raw() => {
                    self.start_agent(agent::Purpose::WorkWithoutLastTurn)?
                }
                Ok(Event::Signal(_)) => break,
                Ok(Event::LogChanged) => self.steer_with_mail()?,
                _ => {}
            }
        }
        self.transcript.note("Stopped.");
        Ok(())
    }

    fn hear(&mut self, report: Report) -> Result<()> {
        if !matches!(report, Report::Exited(_) | Report::Steered(..)) {
            self.note_life()?;
        }
        match report {
            Report::Stirs | Report::Pauses(_) => {}
            Report::Ready => self.agent_is_ready()?,
            Report::Resumable(id) => self.agent.conversation = Some(id),
            Report::Says(text) => self.transcript.words(&text),
            Report::Calls(words) => self.transcript.quote("calls", &words),
            Report::Asks(call, answer) => self.consider(call, answer),
            Report::Runs(call) => drop(self.open_call(call)?),
            Report::Returned { call, succeeded } => self.close_call(call, succeeded)?,
            Report::Steered(id, fate) => self.settle_steer(&id, fate)?,
            Report::Uses(usage) => self.hub.note_own_usage(&usage)?,
            Report::Ended(ending) => self.end_turn(&ending)?,
            Report::Exited(status) => self.agent_has_died(&status)?,
        }
        Ok(())
    }

    fn record(&self, activity: Activity) -> Result<Advice> {
        let hearing =
            if !activity.is_about_calls() || self.may_steer()? { Hearing::Always } else { Hearing::PromptOnly };
        let launch = Some(Launch { name: self.worker.name.clone(), mode: Mode::Headless });
        self.hub.on_hook(&HookEvent {
            prompt: None,
            lane: None,
            address: None,
            usage: Usage::default(),
            hearing,
            launch,
            activity,
        })
    }

    /// The process stays, with its environment and its place on the roster.
    fn replace_self(&mut self) -> Result<()> {
        self.cut_turn_short()?;
        self.transcript.note("Restarting.");
        Ok(Err(Command::new(&self.ahub).args(["worker", self.worker.name.as_str()]).exec())
            .doing("restart the driver")?)
    }
}
