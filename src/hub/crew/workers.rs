//! Each headless peer has a process of its own, its driver, so that the daemon holds no keys and can restart alone.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::{Error, Hub, Result};
use crate::model::crew::consent::ApprovalMode;
use crate::model::id::{DeliveryId, MessageId, PeerName, PeerRef};
use crate::model::peer::Sighting;
use crate::model::process::ProcessId;
use crate::sys::{self, IoContext, durable, if_exists, process};

/// `CLIENT:SESSION`, for a headless agent and all that it starts.
pub const DRIVEN_VARIABLE: &str = "AHUB_DRIVEN";
/// A driver replaces itself with the ahub that is installed now.
pub const RESTART: Signal = Signal::USR1;
/// A driver takes its conversation up again without the latest turn.
pub const FORGET_TURN: Signal = Signal::USR2;

const START_PATIENCE: Duration = Duration::from_mins(2);
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Once the driver runs, only it writes this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worker {
    pub name: PeerName,
    pub kind: String,
    pub dir: PathBuf,
    pub model: Option<String>,
    pub args: Vec<String>,
    pub is_unattended: bool,
    pub reviews_afresh: bool,
    pub session: String,
    pub life: Life,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Life {
    pub driver: Option<ProcessId>,
    /// How many times its agent has become ready.
    pub starts: u32,
    /// The client's id for the conversation.
    pub resume: Option<String>,
    pub is_read_only: bool,
    pub unfinished: Option<Unfinished>,
}

/// A turn that the agent died in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unfinished {
    pub prompt: String,
    /// The mail in the prompt that it showed no sign of having.
    pub unconfirmed: Vec<DeliveryId>,
    /// The messages whose senders wait for its answer.
    pub owed: Vec<MessageId>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    pub peer: PeerRef,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Stopped {
    pub stopped: PeerName,
}

#[derive(Debug, Serialize)]
pub struct Orphan {
    pub pid: u32,
    pub name: String,
}

impl Worker {
    pub fn sighting(&self) -> Sighting {
        Sighting { client: self.kind.clone(), id: self.session.clone(), pid: None }
    }

    /// The value of [`DRIVEN_VARIABLE`].
    pub fn marker(&self) -> String {
        format!("{}:{}", self.kind, self.session)
    }

    pub fn is_running(&self) -> bool {
        self.life.driver.as_ref().is_some_and(process::is_running)
    }

    pub fn approvals(&self, usual: ApprovalMode) -> ApprovalMode {
        if self.is_unattended { ApprovalMode::NeverAsk } else { usual }
    }

    pub fn signal(&self, signal: Signal) {
        self.life.driver.iter().for_each(|driver| process::signal(driver, signal));
    }
}

impl Hub {
    /// Whoever locks it keeps headless turns from starting.
    pub fn workers_dir(&self) -> Result<PathBuf> {
        let dir = self.log.dir().join("workers");
        Ok(durable::ensure_dir(&dir).map(|_| dir)?)
    }

    pub fn transcript_of(&self, name: &PeerName) -> PathBuf {
        self.log.dir().join(format!("workers/{name}.log"))
    }

    fn record_of(&self, name: &PeerName) -> PathBuf {
        self.transcript_of(name).with_extension("json")
    }

    /// Where ahub's own worker keeps its conversation, which may be private.
    pub fn conversation_file(&self, worker: &Worker) -> Result<PathBuf> {
        Ok(self.private_dir()?.join(format!("{}.conversation", worker.session)))
    }

    /// It names this clone, which is how leftovers are known to be its own.
    pub fn new_session_id(&self) -> String {
        format!("{}{:016x}", self.session_prefix(), fastrand::u64(..))
    }

    fn session_prefix(&self) -> String {
        format!("headless-{}-", &blake3::hash(self.project.common_dir.as_os_str().as_encoded_bytes()).to_hex()[..16])
    }

    pub fn worker(&self, name: &PeerName) -> Option<Worker> {
        serde_json::from_slice(&fs::read(self.record_of(name)).ok()?).ok()
    }

    /// In order of name, with those whose drivers have died.
    pub fn workers(&self) -> Vec<Worker> {
        let files = fs::read_dir(self.log.dir().join("workers")).into_iter().flatten().flatten();
        let mut names: Vec<PeerName> =
            files.filter_map(|it| it.file_name().to_str()?.strip_suffix(".json")?.parse().ok()).collect();
        names.sort();
        names.iter().filter_map(|name| self.worker(name)).collect()
    }

    pub fn running_workers(&self) -> Vec<Worker> {
        self.workers().into_iter().filter(Worker::is_running).collect()
    }

    pub fn save_worker(&self, worker: &Worker) -> Result<()> {
        self.workers_dir()?;
        let json = serde_json::to_vec(worker).map_err(|err| sys::Error::failed("record the peer", err.to_string()))?;
        Ok(durable::replace_flushed(&self.record_of(&worker.name), &json)?)
    }

    /// Waits until its agent has become ready once more than `worker` says.
    pub fn await_start(&self, worker: &Worker, mut is_alive: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + START_PATIENCE;
        while self.worker(&worker.name).is_none_or(|now| now.life.starts <= worker.life.starts) {
            if !is_alive() || Instant::now() > deadline {
                let text = fs::read(self.transcript_of(&worker.name)).unwrap_or_default();
                let last = String::from_utf8_lossy(&text)
                    .lines()
                    .last()
                    .map_or("it gave no answer", |it| it.trim_start_matches("* "))
                    .to_owned();
                let cause = format!("{last} (`ahub watch {}` has more)", worker.name);
                return Err(sys::Error::failed(format!("start {}", worker.name), cause).into());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    pub(in crate::hub) fn stop_peer(&self, Stop { peer: name }: &Stop) -> Result<Stopped> {
        let peer = self.read(|state| Ok(Some(state.find_peer(name)?.id).filter(|id| state.is_own(id))))?;
        let not_headless =
            || Error::invalid(format!("{name} is not a headless peer of this clone"), "end it in its own terminal");
        let worker = peer.and_then(|id| self.worker(&id.local)).ok_or_else(not_headless)?;
        self.end_worker(&worker).map(|()| Stopped { stopped: worker.name })
    }

    pub fn end_worker(&self, worker: &Worker) -> Result<()> {
        for signal in [Signal::TERM, Signal::KILL] {
            if let Some(driver) = worker.life.driver.as_ref().filter(|_| worker.is_running()) {
                worker.signal(signal);
                process::wait_for_end(driver.pid, Some(STOP_PATIENCE));
            }
        }
        // Some clients give their commands a process group of their own.
        kill_marked(&|marker| marker == worker.marker());
        for file in [self.conversation_file(worker)?, self.record_of(&worker.name)] {
            if_exists(fs::remove_file(&file)).at("remove", &file)?;
        }
        self.sweep()
    }

    /// Returns their names. Nothing that any of them ever started is left.
    pub fn end_workers(&self) -> Result<Vec<PeerName>> {
        let workers = self.workers();
        workers.iter().try_for_each(|worker| self.end_worker(worker))?;
        self.orphans(true);
        Ok(workers.into_iter().map(|worker| worker.name).collect())
    }

    /// Processes that carry the mark of one of this clone's headless sessions, which is over.
    pub fn orphans(&self, kill: bool) -> Vec<Orphan> {
        let (prefix, live) = (format!(":{}", self.session_prefix()), self.running_workers());
        let is_stray = |marker: &str| marker.contains(&prefix) && !live.iter().any(|worker| worker.marker() == marker);
        let found = process::with_variable(DRIVEN_VARIABLE, &is_stray);
        if kill {
            kill_marked(&is_stray);
        }
        found.into_iter().map(|it| Orphan { pid: it.id.pid, name: it.name }).collect()
    }
}

/// Goes round again for what they started meanwhile.
fn kill_marked(is_meant: &dyn Fn(&str) -> bool) {
    for _ in 0..10 {
        let found = process::with_variable(DRIVEN_VARIABLE, is_meant);
        if found.is_empty() {
            break;
        }
        for it in found {
            process::signal(&it.id, Signal::KILL);
            process::wait_for_end(it.id.pid, Some(Duration::from_secs(1)));
        }
    }
}
