//! `ahub up`, `restart`, `kill` and `logs`.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use serde::Serialize;

use super::setup;
use super::ui::{Page, Ui};
use crate::daemon::{self, Client};
use crate::hub::roster::DaemonView;
use crate::hub::{Access, Error, Hub, Result};
use crate::setup::init::{self, Initialized};
use crate::sys::{self, Context, IoContext, if_exists, logfile};

/// Setting up the watches on a very large work tree takes a second or two.
const WARM_UP_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Serialize)]
struct Started {
    daemon: DaemonView,
    /// Turns whose refs were broken, and would have failed the user's `git fetch`.
    dropped_snapshots: Vec<String>,
}

#[derive(Serialize)]
struct Up {
    init: Initialized,
    #[serde(flatten)]
    started: Started,
}

#[derive(Serialize)]
struct Stopped {
    stopped: Option<DaemonView>,
}

pub fn up(ui: &Ui, hub: &Hub) -> Result<ExitCode> {
    hub.authorize("up", Access::Person)?;
    let up = Up { init: init::run(hub, init::Clients::AsBefore, false)?, started: start(hub)? };
    ui.report(&up, |page| {
        if !up.init.files.is_empty() {
            setup::render_init(page, &up.init);
        }
        up.started.render(page);
        setup::render_next(page, &up.init);
    })?;
    Ok(setup::exit_code(up.init.files.skipped.is_empty()))
}

pub fn restart(ui: &Ui, hub: &Hub) -> Result<()> {
    hub.authorize("restart", Access::Person)?;
    require_hub(hub)?;
    daemon::stop(hub.project())?;
    let started = start(hub)?;
    ui.report(&started, |page| started.render(page)).map(drop)
}

pub fn kill(ui: &Ui, hub: &Hub) -> Result<()> {
    hub.authorize("kill", Access::Person)?;
    let stopped = Stopped { stopped: daemon::stop(hub.project())?.map(|pid| DaemonView { pid }) };
    let render = |page: &mut Page| match &stopped.stopped {
        Some(DaemonView { pid }) => {
            page.line(format_args!("Stopped the daemon (pid {pid}). Turns are still recorded."))
        }
        None => page.line("The daemon was not running."),
    };
    ui.report(&stopped, render).map(drop)
}

pub fn logs(ui: &Ui, hub: &Hub, follow: bool) -> Result<()> {
    require_hub(hub)?;
    let dir = hub.project().hub_dir();
    let mut tail = Tail { path: logfile::path(&dir), file: None, partial: Vec::new() };
    let show = |lines: Vec<String>| {
        ui.report(&serde_json::json!({"lines": lines}), |page| lines.iter().for_each(|line| page.line(line)))
    };
    if !follow {
        return show(tail.new_lines()?).map(drop);
    }

    let (sender, events) = mpsc::channel();
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(sender, config).doing("follow the log")?;
    // A directory does not hear of its own removal while a file from it is open, so its parent is watched too.
    for dir in dir.ancestors().take(2) {
        watcher.watch(dir, RecursiveMode::NonRecursive).doing("follow the log")?;
    }
    while dir.is_dir() {
        let lines = tail.new_lines()?;
        if !(lines.is_empty() || show(lines)?) || events.recv().is_err() {
            break;
        }
    }
    Ok(())
}

pub fn require_hub(hub: &Hub) -> Result<()> {
    hub.log().exists().then_some(()).ok_or_else(|| Error::invalid("this repository has no hub yet", "run `ahub up`"))
}

fn start(hub: &Hub) -> Result<Started> {
    let dropped_snapshots = hub.drop_lost_snapshots(true)?;
    let pid = daemon::start(hub.project())?;
    if hub.settings().snapshots.enabled && hub.project().top.is_some() {
        // The first finds the directories and the second has them watched, so that no agent waits for either.
        let (tree, client) = (hub.worktree(), Client::patient(WARM_UP_PATIENCE));
        if let Err(err) = (0..2).try_for_each(|_| tree.lock()?.snapshot(&client, &[]).map(drop)) {
            logfile::capture_tracing(&hub.project().hub_dir());
            tracing::warn!("`ahub up` {err}");
        }
    }
    Ok(Started { daemon: DaemonView { pid }, dropped_snapshots })
}

impl Started {
    fn render(&self, page: &mut Page) {
        if !self.dropped_snapshots.is_empty() {
            let turns = self.dropped_snapshots.join(", ");
            page.line(format_args!("Dropped the damaged snapshots of turn {turns}, which would have made git fail."));
        }
        page.line(format_args!("The daemon is running (pid {}).", self.daemon.pid));
    }
}

/// Reads a log file as it grows, and goes on to the new one when it is set aside.
struct Tail {
    path: PathBuf,
    file: Option<File>,
    partial: Vec<u8>,
}

impl Tail {
    fn new_lines(&mut self) -> sys::Result<Vec<String>> {
        let is_current = self.file.as_ref().is_some_and(|file| is_at(file, &self.path));
        self.read()?;
        if !is_current {
            self.file = if_exists(File::open(&self.path)).at("read", &self.path)?;
            self.read()?;
        }
        let whole = self.partial.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let text: Vec<_> = self.partial.drain(..whole).collect();
        Ok(String::from_utf8_lossy(&text).lines().map(Into::into).collect())
    }

    fn read(&mut self) -> sys::Result<()> {
        self.file.iter_mut().try_for_each(|file| file.read_to_end(&mut self.partial).map(drop)).at("read", &self.path)
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|open| path.metadata().is_ok_and(|named| open.ino() == named.ino()))
}
