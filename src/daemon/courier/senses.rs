//! What the courier sleeps on: the log, sessions' addresses and status files, processes, its errands, and the clock.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use jiff::Timestamp;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Errand, spawn};
use crate::hub::{Hub, Result};
use crate::model::process::ProcessId;
use crate::store::Subscription;
use crate::sys::{Context, durable, process};

pub enum Signal {
    Changed,
    Files(Vec<PathBuf>),
    Ended(ProcessId),
    /// With whether it succeeded.
    Finished(Errand, bool),
}

pub struct Senses {
    sender: Sender<Signal>,
    signals: Receiver<Signal>,
    _log: Subscription,
    watcher: RecommendedWatcher,
    address_dir: PathBuf,
    files: HashSet<PathBuf>,
    /// The directories of `files`, which may not exist yet or may be replaced.
    dirs: HashSet<PathBuf>,
    awaited: Vec<ProcessId>,
    ended: Vec<ProcessId>,
}

impl Senses {
    pub fn new(hub: &Hub) -> Result<Self> {
        let (sender, signals) = mpsc::channel();
        let (on_write, on_file) = (sender.clone(), sender.clone());
        let log = hub.log().subscribe(move || drop(on_write.send(Signal::Changed)))?;
        let handler = move |event: notify::Result<notify::Event>| {
            let event = event.ok().filter(|event| !event.need_rescan());
            let _ = on_file.send(event.map_or(Signal::Changed, |event| Signal::Files(event.paths)));
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(handler, config).doing("watch the sessions")?;
        let address_dir = hub.address_dir();
        durable::ensure_dir(&address_dir)?;
        watcher.watch(&address_dir, RecursiveMode::NonRecursive).doing("watch the sessions")?;
        let (files, dirs, awaited, ended) = Default::default();
        Ok(Self { sender, signals, _log: log, watcher, address_dir, files, dirs, awaited, ended })
    }

    pub fn sender(&self) -> Sender<Signal> {
        self.sender.clone()
    }

    /// Watches these status files and no others. One that cannot be watched is still read at each write to the log.
    pub fn watch_files<'a>(&mut self, files: impl Iterator<Item = &'a Path>) {
        let real = |file: &Path| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
        self.files = files.filter_map(real).collect();
        let wanted: HashSet<_> = self.files.iter().filter_map(|file| file.parent()).collect();
        for dir in self.dirs.extract_if(|dir| !wanted.contains(dir.as_path())) {
            let _ = self.watcher.unwatch(&dir);
        }
        for dir in wanted {
            if !self.dirs.contains(dir) && self.watcher.watch(dir, RecursiveMode::NonRecursive).is_ok() {
                self.dirs.insert(dir.into());
            }
        }
    }

    /// Each one's end is signalled once, even if it came before this call.
    pub fn watch_processes(&mut self, processes: &[ProcessId]) -> Result<()> {
        self.ended.retain(|process| processes.contains(process));
        for process in processes {
            if !self.awaited.contains(process) && !self.ended.contains(process) {
                let (awaited, sender) = (process.clone(), self.sender());
                spawn(move || {
                    // If it has ended, or its pid means nothing here, one more look is all that can be done.
                    if process::is_running(&awaited) {
                        process::wait_for_end(awaited.pid, None);
                    }
                    let _ = sender.send(Signal::Ended(awaited));
                })?;
                self.awaited.push(process.clone());
            }
        }
        Ok(())
    }

    /// Sleeps until something has happened or `alarm` has come, and returns the errands that have finished.
    pub fn wait(&mut self, alarm: Option<Timestamp>) -> Vec<(Errand, bool)> {
        let (mut finished, mut has_news) = (Vec::new(), false);
        loop {
            let left = |alarm: Timestamp| alarm.duration_since(Timestamp::now()).try_into().unwrap_or_default();
            let patience = if has_news { Duration::ZERO } else { alarm.map_or(Duration::MAX, left) };
            let Ok(signal) = self.signals.recv_timeout(patience) else { return finished };
            match signal {
                Signal::Files(paths) if !paths.iter().any(|path| self.is_of_interest(path)) => continue,
                Signal::Changed | Signal::Files(_) => {}
                Signal::Ended(process) => self.ended.extend(self.awaited.extract_if(.., |it| *it == process)),
                Signal::Finished(errand, has_succeeded) => finished.push((errand, has_succeeded)),
            }
            has_news = true;
        }
    }

    fn is_of_interest(&self, path: &Path) -> bool {
        self.files.contains(path) || path.starts_with(&self.address_dir)
    }
}
