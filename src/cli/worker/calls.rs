//! A headless agent's requests for permission and, where its hooks do not run, the record of its calls.

use super::{Answer, Driver, Event, open};
use crate::agents::drive::Verdict;
use crate::agents::{self, Client};
use crate::hub::Result;
use crate::hub::crew::approvals::Via;
use crate::hub::session::{Activity, Advice, ToolCall};

impl Driver {
    fn has_hooks(&self) -> bool {
        agents::client(&self.worker.kind).is_some_and(Client::has_hooks_when_driven)
    }

    /// On a thread, since the person may take minutes.
    pub(super) fn consider(&self, call: ToolCall, answer: Answer) {
        let (worker, events, number) = (self.worker.clone(), self.events.clone(), self.agent.number);
        std::thread::spawn(move || {
            let verdict =
                open(&worker).map_err(|err| err.to_string()).and_then(|hub| hub.clear_call(&call, Via::Request));
            let _ = events.send(Event::Decided(number, call, verdict, answer));
        });
    }

    pub(super) fn answer(&mut self, call: ToolCall, verdict: Verdict, answer: Answer) -> Result<()> {
        self.note_life()?;
        let verdict = match verdict {
            Ok(()) => self.open_call(call)?,
            denial => denial,
        };
        if let Err(reason) = &verdict {
            self.transcript.quote("is told", reason);
            match (&self.agent.wire, &mut self.turn) {
                (Some(wire), _) if wire.explains_denials() => {}
                (Some(wire), _) if wire.can_steer() => self.steer(Advice::refusal(format!("{reason}\n"))),
                (_, turn) => turn.iter_mut().for_each(|turn| turn.refusals.extend([reason, "\n"])),
            }
        }
        answer(verdict);
        Ok(())
    }

    pub(super) fn open_call(&mut self, call: ToolCall) -> Result<Verdict> {
        if self.has_hooks() || self.turn.as_ref().is_none_or(|turn| turn.open_calls.contains(&call.id)) {
            return Ok(Ok(()));
        }
        let id = call.id.clone();
        let advice = self.record(Activity::ToolStart(call))?;
        if advice.intervenes {
            return Ok(Err(advice.context));
        }
        self.turn.iter_mut().for_each(|turn| _ = turn.open_calls.insert(id.clone()));
        self.steer(advice);
        Ok(Ok(()))
    }

    pub(super) fn close_call(&mut self, call: ToolCall, succeeded: bool) -> Result<()> {
        let has_hooks = self.has_hooks();
        let Some(turn) = self.turn.as_mut().filter(|_| !has_hooks) else { return Ok(()) };
        turn.open_calls.remove(&call.id);
        let advice = self.record(Activity::ToolEnd { call, succeeded })?;
        self.steer(advice);
        Ok(())
    }
}
