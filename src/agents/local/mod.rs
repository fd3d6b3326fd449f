//! The worker that runs on a local model: its conversation, its tools and the box that they work in.

mod bounds;
mod conversation;
mod hub_tools;
mod shell;
mod tools;
mod worker;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use super::drive::{Report, Reporter, Wire};
use crate::model::board::Class;
use crate::model::settings::Settings;
use crate::sys::{Context, Result};
use bounds::Bounds;
pub use hub_tools::HubTools;
use shell::Shell;
use worker::{Input, Job, Worker};

struct LocalWire {
    inputs: mpsc::Sender<Input>,
    job: Job,
    is_over: Arc<AtomicBool>,
    shell: Option<Shell>,
}

pub struct Start {
    pub dir: PathBuf,
    pub model: Option<String>,
    /// The file in which its conversation outlives it, and from which it takes one up.
    pub memory: Option<PathBuf>,
    pub log: File,
    pub report: Reporter,
}

/// `settings` must come from `Hub::worker_settings`, which leaves out what the person has not accepted.
pub fn start(mut start: Start, settings: &Settings, hub_tools: HubTools) -> Result<Box<dyn Wire>> {
    let mut local = settings.guarded.local.clone();
    if let Some(model) = start.model {
        local.models.clear();
        local.model = Some(model);
    }
    let bounds = Bounds::new(&start.dir, local)?;
    let shell = Shell::find(&bounds).inspect_err(|why| drop(writeln!(start.log, "no shell tool: {why}"))).ok();
    let ((inputs, incoming), is_over) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
    let worker = Worker {
        bounds,
        shell: shell.clone(),
        hub_tools,
        signals: settings.team.pii.clone(),
        memory: start.memory,
        report: start.report,
        incoming,
        waiting: std::collections::VecDeque::new(),
        is_over: Arc::clone(&is_over),
    };
    (worker.report)(Report::Ready);
    std::thread::Builder::new().spawn(move || worker.run()).doing("start the local worker")?;
    Ok(Box::new(LocalWire { inputs, job: Job::default(), is_over, shell }))
}

impl Wire for LocalWire {
    fn work_on(&mut self, class: Option<Class>, is_private: bool) {
        self.job = Job { class, is_private };
    }

    fn prompt(&mut self, text: &str) {
        let _ = self.inputs.send(Input::Prompt(self.job, text.into()));
    }

    fn is_discreet(&self) -> bool {
        true
    }

    fn explains_denials(&self) -> bool {
        true
    }

    fn can_steer(&self) -> bool {
        true
    }

    fn steer(&mut self, id: &str, text: &str) {
        let _ = self.inputs.send(Input::Steer { id: id.into(), text: text.into() });
    }
}

impl Drop for LocalWire {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.shell.iter().for_each(Shell::wait_until_tidy);
    }
}
