//! Starting the agent, and starting it again.

use std::sync::Arc;

use super::{Driver, Event};
use crate::agents::drive::{Reporter, Start, Wire, acp};
use crate::agents::{self, DRIVEN_VARIABLE};
use crate::cli::launch::{LOCAL, command_for};
use crate::hub::session::Activity;
use crate::hub::{Error, Result};
use crate::model::id::TaskId;

/// How many times an agent is started again without having ended a turn.
const MAX_RESTARTS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Work,
    WorkWithoutLastTurn,
    Review,
}

#[derive(Default)]
pub struct Agent {
    pub number: u32,
    pub wire: Option<Box<dyn Wire>>,
    pub is_ready: bool,
    /// It has had no prompt yet.
    pub is_fresh: bool,
    pub primer: String,
    pub is_primed: bool,
    /// The private task that its conversation may tell of.
    pub private_task: Option<TaskId>,
    pub conversation: Option<String>,
}

impl Agent {
    pub fn can_steer(&self) -> bool {
        self.wire.as_ref().is_some_and(|wire| wire.can_steer())
    }

    pub fn is_discreet(&self) -> bool {
        self.wire.as_ref().is_some_and(|wire| wire.is_discreet())
    }
}

impl Driver {
    pub(super) fn end_agent(&mut self) -> Result<()> {
        self.agent = Agent { number: self.agent.number + 1, is_fresh: true, ..Agent::default() };
        self.give_up_steers()
    }

    pub(super) fn start_agent(&mut self, purpose: Purpose) -> Result<()> {
        self.end_agent()?;
        self.worker.life.is_read_only = purpose == Purpose::Review;
        self.hub.save_worker(&self.worker)?;
        self.agent.primer = self.record(Activity::SessionStart { continues: false })?.context;
        let (events, number) = (self.events.clone(), self.agent.number);
        let report = Arc::new(move |report| drop(events.send(Event::Reported(number, report))));
        let start = if self.worker.kind == LOCAL { Self::start_local } else { Self::start_client };
        self.agent.wire = Some(start(self, purpose, report)?);
        Ok(())
    }

    fn start_client(&self, purpose: Purpose, report: Reporter) -> Result<Box<dyn Wire>> {
        let (worker, mut command) = (&self.worker, command_for(&self.hub, &self.worker.kind)?);
        command.current_dir(&worker.dir).env("PWD", &worker.dir).env(DRIVEN_VARIABLE, worker.marker());
        // Its hooks are what asks the person.
        command.env_remove(agents::switch::DISABLE_VARIABLE);
        let start = Start {
            command,
            dir: worker.dir.clone(),
            model: worker.model.clone(),
            args: worker.args.clone(),
            resume: worker.life.resume.clone().filter(|_| purpose != Purpose::Review),
            drops_last_turn: purpose == Purpose::WorkWithoutLastTurn,
            server: (self.ahub.display().to_string(), [DRIVEN_VARIABLE.into(), worker.marker()]),
            log: self.transcript.share()?,
            report,
        };
        Ok(match agents::client(&worker.kind) {
            Some(client) => client.drive(start)?,
            None => acp::start(start)?,
        })
    }

    pub(super) fn agent_is_ready(&mut self) -> Result<()> {
        self.agent.is_ready = true;
        self.worker.life.starts += 1;
        self.transcript.note("Ready.");
        self.hub.save_worker(&self.worker)
    }

    /// Clients store a conversation only once it has had a prompt.
    pub(super) fn keep_conversation(&mut self) -> Result<()> {
        let life = &mut self.worker.life;
        if life.is_read_only
            || self.agent.is_fresh
            || self.agent.conversation.is_none()
            || life.resume == self.agent.conversation
        {
            return Ok(());
        }
        life.resume.clone_from(&self.agent.conversation);
        self.hub.save_worker(&self.worker)
    }

    pub(super) fn agent_has_died(&mut self, status: &str) -> Result<()> {
        let was_ready = self.agent.is_ready;
        self.deaths += 1;
        self.cut_turn_short()?;
        // It may be the conversation that it cannot load.
        let is_worth_retrying = was_ready || self.worker.life.resume.take().is_some();
        if self.deaths > MAX_RESTARTS || !is_worth_retrying {
            return Err(Error::invalid(format!("the agent ended: {status}"), "see what it printed"));
        }
        self.transcript.note(format_args!("The agent ended ({status}), and is being started again."));
        self.start_agent(Purpose::Work)
    }
}
