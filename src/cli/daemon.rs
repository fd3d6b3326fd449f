//! `ahub up`, `restart`, `kill` and `logs`.

use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;

use super::setup;
use super::team::{self, Team};
use super::ui::{Ui, exit_code};
use crate::daemon::{self, Client};
use crate::hub::crew::workers::RESTART;
use crate::hub::roster::DaemonView;
use crate::hub::{Access, Error, Hub, Result};
use crate::model::id::PeerName;
use crate::model::text::list;
use crate::render::page::Page;
use crate::setup::init::{self, Initialized};
use crate::sys::lock::DirLock;
use crate::sys::logfile;
use crate::web::dashboard::{self, Scope};

/// Setting up the watches on a very large work tree takes a second or two.
const WARM_UP_PATIENCE: Duration = Duration::from_secs(20);
const RESTART_PATIENCE: Duration = Duration::from_mins(10);

#[derive(Serialize)]
struct Started {
    daemon: DaemonView,
    /// Turns whose refs were broken, and would have failed the user's `git fetch`.
    dropped_snapshots: Vec<String>,
    #[serde(flatten)]
    team: Team,
    /// Headless peers that were running, and have been restarted.
    resumed: Vec<PeerName>,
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
    peers: Vec<PeerName>,
}

pub fn up(ui: &Ui, hub: &Hub) -> Result<ExitCode> {
    hub.authorize("up", Access::Person)?;
    let up = Up { init: init::run(hub, init::Clients::AsBefore, false)?, started: start(ui, hub)? };
    ui.report(&up, |page| {
        if !up.init.files.is_empty() {
            setup::render_init(page, &up.init);
        }
        up.started.render(page);
        setup::render_next(page, &up.init);
    })?;
    Ok(exit_code(up.init.files.skipped.is_empty() && up.started.team.is_whole))
}

pub fn restart(ui: &Ui, hub: &Hub, dry_run: bool) -> Result<ExitCode> {
    hub.authorize("restart", Access::Person)?;
    require_hub(hub)?;
    if dry_run {
        let (busy, peers) =
            (hub.work_under_way()?, hub.running_workers().into_iter().map(|it| it.name).collect::<Vec<_>>());
        let render = |page: &mut Page| {
            page.line(if busy.is_empty() {
                "Nothing is under way.".into()
            } else {
                format!("It would wait for {}.", list(&busy))
            });
            let headless = if peers.is_empty() { String::new() } else { format!(", and resume {}", list(&peers)) };
            page.line(format_args!("It would restart the daemon{headless}."));
        };
        return ui.report(&json!({"waits_for": busy, "peers": peers}), render).map(|_| ExitCode::SUCCESS);
    }
    let no_new_turns = DirLock::acquire(&hub.workers_dir()?)?;
    await_quiet(ui, hub)?;
    daemon::stop(hub.project())?;
    let workers = hub.running_workers();
    for worker in &workers {
        worker.signal(RESTART);
    }
    let mut started = start(ui, hub)?;
    workers.iter().try_for_each(|worker| hub.await_start(worker, || worker.is_running()))?;
    drop(no_new_turns);
    started.resumed = workers.into_iter().map(|worker| worker.name).collect();
    ui.report(&started, |page| started.render(page))?;
    Ok(exit_code(started.team.is_whole))
}

fn await_quiet(ui: &Ui, hub: &Hub) -> Result<()> {
    let ((sender, writes), started, mut told) = (mpsc::channel(), Instant::now(), Vec::new());
    let _subscription = hub.log().subscribe(move || sender.send(()).unwrap_or_default())?;
    loop {
        let busy = hub.work_under_way()?;
        if busy.is_empty() {
            return Ok(());
        } else if started.elapsed() > RESTART_PATIENCE {
            let problem = format!("after 10 minutes it is still waiting for {}, so nothing was restarted", list(&busy));
            return Err(Error::invalid(problem, "try again later, or use `ahub stop`"));
        } else if busy != told && !ui.json {
            ui.report_aside(&busy, |page| page.line(format_args!("Waiting for {}.", list(&busy))));
        }
        told = busy;
        // A request can lapse, and a driver die, with nothing written.
        let _ = writes.recv_timeout(Duration::from_secs(1));
    }
}

pub fn kill(ui: &Ui, hub: &Hub) -> Result<()> {
    hub.authorize("kill", Access::Person)?;
    let had_dashboard = dashboard::stop(&Scope::One(hub.project().clone()))?.is_some();
    let stopped =
        Stopped { peers: hub.end_workers()?, stopped: daemon::stop(hub.project())?.map(|pid| DaemonView { pid }) };
    let render = |page: &mut Page| {
        if had_dashboard {
            page.line("Stopped the dashboard.");
        }
        if !stopped.peers.is_empty() {
            page.line(format_args!("Stopped {}.", list(&stopped.peers)));
        }
        match &stopped.stopped {
            Some(DaemonView { pid }) => {
                page.line(format_args!("Stopped the daemon (pid {pid}). Turns are still recorded."))
            }
            None => page.line("The daemon was not running."),
        }
    };
    ui.report(&stopped, render).map(drop)
}

pub fn logs(ui: &Ui, hub: &Hub, follow: bool) -> Result<()> {
    require_hub(hub)?;
    super::follow::file(ui, &logfile::path(&hub.project().hub_dir()), follow)
}

pub fn require_hub(hub: &Hub) -> Result<()> {
    hub.log().exists().then_some(()).ok_or_else(|| Error::invalid("this repository has no hub yet", "run `ahub up`"))
}

fn start(ui: &Ui, hub: &Hub) -> Result<Started> {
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
    Ok(Started { daemon: DaemonView { pid }, dropped_snapshots, team: team::start(ui, hub)?, resumed: Vec::new() })
}

impl Started {
    fn render(&self, page: &mut Page) {
        if !self.dropped_snapshots.is_empty() {
            let turns = self.dropped_snapshots.join(", ");
            page.line(format_args!("Dropped the damaged snapshots of turn {turns}, which would have made git fail."));
        }
        page.line(format_args!("The daemon is running (pid {}).", self.daemon.pid));
        if !self.resumed.is_empty() {
            page.line(format_args!("Resumed {}.", list(&self.resumed)));
        }
        self.team.launched.iter().for_each(|launched| launched.render(page));
    }
}
