//! `ahub ui`: a server in the background, which lasts for as long as someone is signed in or may be about to.

mod home;
mod routes;
mod sessions;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use home::{Home, Serving, TICKET_LIFE};
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;
use sessions::Sessions;

use super::Connect;
use super::changes::Changes;
use super::server::{self, Server};
use crate::hub::{Error, Result};
use crate::setup::projects;
use crate::sys::{self, Context, Project, logfile, process};

/// Longer than a server gives the operations that are under way.
const STOP_PATIENCE: Duration = Duration::from_secs(7);

/// What a dashboard shows.
pub enum Scope {
    One(Project),
    /// Every listed project.
    All,
}

#[derive(Debug, Serialize)]
pub struct Link {
    /// It signs in once.
    pub url: String,
    pub expires_in_s: u64,
    /// Of the server.
    pub pid: u32,
}

impl Scope {
    fn private_dir(&self) -> Result<PathBuf> {
        match self {
            Self::One(project) => Ok(project.hub_dir()),
            Self::All => projects::state_dir(),
        }
    }

    fn home(&self) -> Result<Home> {
        Ok(Home::within(&self.private_dir()?))
    }
}

/// Starts the server unless it is running, and gives a new link to it. The caller is the person.
pub fn link(scope: &Scope, port: Option<u16>) -> Result<Link> {
    let home = scope.home()?;
    home.create()?;
    let _lock = home.lock()?;
    let ticket = home.issue_ticket()?;
    let will_do = |it: &Serving| it.built == home::built() && port.is_none_or(|port| port == 0 || port == it.port);
    let serving = home.serving().filter(will_do).map_or_else(|| start(scope, &home, port.unwrap_or(0)), Ok)?;
    let url = format!("{}/#ticket={ticket}", server::url(serving.port));
    Ok(Link { url, expires_in_s: TICKET_LIFE.as_secs(), pid: serving.process.pid })
}

/// Returns its pid, if it was running, once it has gone.
pub fn stop(scope: &Scope) -> Result<Option<u32>> {
    let home = scope.home()?;
    if !home.dir.exists() {
        return Ok(None);
    }
    let _lock = home.lock()?;
    Ok(dismiss(&home)?)
}

fn dismiss(home: &Home) -> sys::Result<Option<u32>> {
    let (serving, began) = (home.serving(), Instant::now());
    home.dismiss()?;
    while let Some(server) = serving.as_ref().filter(|it| process::is_running(&it.process)) {
        if began.elapsed() > 2 * STOP_PATIENCE {
            return Err("its process does not end").doing("stop the dashboard");
        }
        let frozen = server.process.pid.try_into().ok().filter(|_| began.elapsed() > STOP_PATIENCE);
        if let Some(pid) = frozen.and_then(Pid::from_raw) {
            let _ = kill_process(pid, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(serving.map(|it| it.process.pid))
}

fn start(scope: &Scope, home: &Home, port: u16) -> Result<Serving> {
    // A port that is taken is refused here, where the person hears of it, and before a working server is ended.
    if port != 0 && home.serving().is_none_or(|it| it.port != port) {
        Server::bind(port)?;
    }
    dismiss(home)?;
    let mut command = ahub()?;
    command.args(["ui", "--serve", "--port", &port.to_string()]);
    match scope {
        Scope::One(project) => command.arg("--project").arg(project.top.as_ref().unwrap_or(&project.git_dir)),
        Scope::All => command.arg("--all"),
    };
    close_fds::set_fds_cloexec(3, &[]);
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().doing("start the dashboard")?;
    let mut answer = String::new();
    BufReader::new(server.stdout.take().expect("it is piped")).read_line(&mut answer).doing("start the dashboard")?;
    Ok(home.serving().ok_or(format!("it ended at once. {}", answer.trim())).doing("start the dashboard")?)
}

/// It keeps the person's environment, which the team of a hub that is started from the page will need.
fn ahub() -> sys::Result<Command> {
    let mut command = Command::new(std::env::current_exe().doing("find ahub's own binary")?);
    command.current_dir("/").stdin(Stdio::null());
    Ok(command)
}

/// Is the server that [`link`] starts. `tell` gives that one line: empty if all is well, or else what is wrong.
pub fn serve(scope: Scope, port: u16, connect: Connect, tell: impl Fn(&str)) {
    if let Err(err) = run(scope, port, connect, || tell("\n")) {
        tracing::error!("the dashboard: {err}");
        tell(&format!("{}\n", err.report().message));
    }
}

struct Dashboard {
    scope: Scope,
    home: Home,
    serving: Serving,
    sessions: Sessions,
    connect: Connect,
}

fn run(scope: Scope, port: u16, connect: Connect, on_ready: impl FnOnce()) -> Result<()> {
    logfile::capture_tracing(&scope.private_dir()?);
    rustix::process::setsid().map_err(std::io::Error::from).doing("leave its caller's session")?;
    let (home, server) = (scope.home()?, Server::bind(port)?);
    let process = process::current().ok_or_else(|| Error::invalid("it cannot see its own process", "mount /proc"))?;
    let serving = Serving { process, port: server.port, built: home::built() };
    let mut changes = Changes::in_dir(&home.dir)?;
    home.announce(&serving)?;
    on_ready();

    let dashboard = Arc::new(Dashboard { scope, home, serving, sessions: Sessions::default(), connect });
    let unwanted = async {
        while let Some(time_left) = dashboard.time_left() {
            let _ = tokio::time::timeout(time_left, changes.next()).await;
        }
    };
    server.run(&["127.0.0.1"], routes::all(&dashboard), Box::pin(unwanted))
}

impl Dashboard {
    /// How long to sleep before asking again. `None` means that the server is to end.
    fn time_left(&self) -> Option<Duration> {
        let needed = || {
            let now = SystemTime::now();
            self.sessions.last_end(now).max(self.home.expected_until())?.duration_since(now).ok()
        };
        self.home.serving().filter(|it| *it == self.serving)?;
        needed().or_else(|| {
            // Whoever holds the lock is about to issue a ticket, or is waiting for this process to end.
            let Some(_lock) = self.home.try_lock().ok()? else { return Some(Duration::from_millis(50)) };
            needed().or_else(|| self.home.dismiss().ok().and(None))
        })
    }
}
