//! Waking idle agents with their mail, and closing what hooks and dead processes have left open.
//!
//! One thread looks at the hub whenever something has changed or come due. Whatever may have to wait, for a lock or
//! for a client, is an errand on a thread of its own, so one slow client delays nobody else.

mod senses;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use senses::{Senses, Signal};

use super::Client;
use crate::agents;
use crate::hub::sync::Sync;
use crate::hub::waking::{Pulse, Resident};
use crate::hub::{Caller, Hub, Request, Result};
use crate::model::id::PeerId;
use crate::model::mail::Parcel;
use crate::sys::{self, Context, Project};

/// The pause after an errand has failed. It is four times as long after each further failure.
const FIRST_PAUSE: SignedDuration = SignedDuration::from_millis(250);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(1);
/// The pause after a look has failed, as on a full disk.
const RETRY_LOOK: SignedDuration = SignedDuration::from_secs(5);

/// After a look it rests three times as long, up to this, or a burst of writes would have it take a whole core.
const LONGEST_REST: Duration = Duration::from_millis(5);

/// At most one of each runs at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Errand {
    Sweep,
    Settle,
    Check,
    Chase,
    Sync,
    /// Recording what a client says of its quota, and of turns that have ended.
    Follow(PeerId),
    Wake(PeerId),
}

enum Progress {
    Running { last_pause: Option<SignedDuration> },
    Failed { pause: SignedDuration, retry_time: Timestamp },
}

struct Courier {
    dir: PathBuf,
    senses: Senses,
    errands: HashMap<Errand, Progress>,
    /// When to look again if nothing happens before.
    alarm: Option<Timestamp>,
}

/// Runs until the process ends.
pub fn start(project: &Project) -> Result<()> {
    let dir = project.common_dir.clone();
    let courier = Courier { senses: Senses::new(&open(&dir)?)?, dir, errands: HashMap::new(), alarm: None };
    Ok(spawn(move || courier.run())?)
}

/// Opened anew each time, which picks up changed settings.
pub(super) fn open(dir: &Path) -> Result<Hub> {
    Hub::open(dir, Caller::Person, Rc::new(Client::passive()))
}

fn spawn(work: impl FnOnce() + Send + 'static) -> sys::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop).doing("start a thread")
}

impl Courier {
    fn run(mut self) {
        let mut last_problem = None;
        loop {
            let started = Instant::now();
            let problem = self.look().err().map(|err| err.to_string());
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                tracing::warn!("mail is not being delivered live: {problem}");
            }
            if problem.is_some() {
                // It may have stopped short of setting the alarm, and nothing else need ever wake it.
                self.set_alarm(Timestamp::now() + RETRY_LOOK);
            }
            last_problem = problem;
            std::thread::sleep(LONGEST_REST.min(started.elapsed() * 3));
            for (errand, has_succeeded) in self.senses.wait(self.alarm.take()) {
                self.finish(errand, has_succeeded);
            }
        }
    }

    fn look(&mut self) -> Result<()> {
        let hub = open(&self.dir)?;
        let agenda = hub.agenda()?;
        // Before they are read, so that no change falls in between.
        self.senses.watch_files(agenda.sessions.iter().filter_map(|it| it.address.status_file.as_deref()));
        self.senses.watch_processes(&agenda.processes)?;
        self.plan(Errand::Sweep, agenda.sweep_time, |hub| hub.sweep().map(|()| true))?;
        self.plan(Errand::Settle, hub.settling_time()?, |hub| {
            hub.settle_if_due().and_then(|()| Ok(!hub.is_unsettled()?))
        })?;
        self.plan(Errand::Check, hub.has_pending_checks()?.then_some(Timestamp::MIN), Hub::oversee_checks)?;
        agenda.sessions.into_iter().try_for_each(|resident| self.attend(&hub, resident))?;
        // A failure is kept for `status` to show, and puts off the next try.
        self.plan(Errand::Sync, hub.syncing_time()?, |hub| Ok(hub.execute(Request::Sync(Sync::default())).is_ok()))?;
        self.plan(Errand::Chase, hub.chasing_time()?, |hub| hub.chase().map(|_| true))
    }

    fn attend(&mut self, hub: &Hub, resident: Resident) -> Result<()> {
        let Some(client) = agents::client(&resident.client) else { return Ok(()) };
        let pulse = resident.address.status_file.as_deref().and_then(|file| client.pulse(file));
        hub.note_pulse(&resident, pulse.as_ref())?;

        let ended = pulse.as_ref().map(|pulse| resident.ended_turns(pulse)).unwrap_or_default();
        // Quota changes only during a turn, and afterwards a reading by hand should stand.
        let record = resident.address.status_file.as_deref().filter(|_| resident.is_in_a_turn());
        let (usage, peer) =
            (record.map(|file| client.usage_on_record(file)).unwrap_or_default(), resident.peer.clone());
        let follow_time = (!ended.is_empty() || hub.is_news(&peer, &usage)?).then_some(Timestamp::MIN);
        self.plan(Errand::Follow(peer.clone()), follow_time, move |hub| {
            hub.note_usage(&peer, &usage)?;
            hub.end_turns(&peer, &ended).map(|()| true)
        })?;

        let wake_time = resident.wake_time.filter(|_| !matches!(pulse, Some(Pulse::Busy | Pulse::Waiting)));
        self.plan(Errand::Wake(resident.peer.clone()), wake_time, move |hub| wake(hub, client, &resident))
    }

    /// Starts `work` if its time has come, and otherwise sets the alarm. `work` says whether it succeeded.
    fn plan(
        &mut self,
        errand: Errand,
        time: Option<Timestamp>,
        work: impl FnOnce(&Hub) -> Result<bool> + Send + 'static,
    ) -> Result<()> {
        let (time, last_pause) = match (self.errands.get(&errand), time) {
            (Some(Progress::Running { .. }), _) => return Ok(()),
            (_, None) => {
                self.errands.remove(&errand);
                return Ok(());
            }
            (Some(Progress::Failed { pause, retry_time }), Some(time)) => (time.max(*retry_time), Some(*pause)),
            (None, Some(time)) => (time, None),
        };
        if time > Timestamp::now() {
            self.set_alarm(time);
            return Ok(());
        }
        let (dir, signals, name) = (self.dir.clone(), self.senses.sender(), errand.clone());
        spawn(move || {
            let outcome = open(&dir).and_then(|hub| work(&hub));
            let has_succeeded = outcome.inspect_err(|err| tracing::warn!("the daemon {err}")).unwrap_or(false);
            let _ = signals.send(Signal::Finished(name, has_succeeded));
        })?;
        self.errands.insert(errand, Progress::Running { last_pause });
        Ok(())
    }

    fn set_alarm(&mut self, time: Timestamp) {
        self.alarm = Some(self.alarm.map_or(time, |alarm| alarm.min(time)));
    }

    fn finish(&mut self, errand: Errand, has_succeeded: bool) {
        if let (Some(Progress::Running { last_pause }), false) = (self.errands.remove(&errand), has_succeeded) {
            let pause = last_pause.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 4));
            self.errands.insert(errand, Progress::Failed { pause, retry_time: Timestamp::now() + pause });
        }
    }
}

fn wake(hub: &Hub, client: &dyn agents::Client, resident: &Resident) -> Result<bool> {
    let mut parcel = Parcel::default();
    let sent = match client.connect(resident, hub.project()) {
        Ok(line) => {
            parcel = hub.take_waking_mail(resident)?;
            if parcel.is_empty() { Ok(()) } else { line(&parcel.text) }
        }
        Err(miss) => Err(miss),
    };
    if let Err(miss) = &sent {
        tracing::warn!("{} was not woken: {}", resident.peer.local, miss.reason());
        hub.record_miss(resident, &parcel, miss)?;
    }
    Ok(sent.is_ok())
}
