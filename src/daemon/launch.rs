//! Starting and stopping the daemon.
//!
//! It starts in two stages. The first sheds what it inherited, starts the second, and ends once that is ready. So the
//! daemon is nobody's child, and holds none of its caller's pipes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gix::bstr::ByteSlice;
use rustix::process::Signal;

use super::arrivals::{self, OnArrival};
use super::home::{self, Home};
use super::server;
use crate::model::process::ProcessId;
use crate::sys::lock::DirLock;
use crate::sys::{Context, Error, Project, Result, logfile, process};

/// What the second stage tells the first if all is well. Anything else is the reason why not.
const READY: &str = "ready\n";
/// How long a daemon has to end by itself, and how long the whole wait for its lock may take.
const GRACE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);
/// After an unasked start that failed, hooks try again no sooner than this.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// The daemon outlives the session that happened to start it, and must hold none of its ids, sockets or keys.
const KEPT_VARIABLES: [&str; 9] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "TZ", "TMPDIR", "SSH_AUTH_SOCK"];
const KEPT_PREFIXES: [&str; 6] =
    ["LC_", "XDG_", "DBUS_SESSION_BUS_ADDRESS", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
/// How git reaches a remote, for sync. They match as prefixes, in any letter case.
const TRANSPORT_PREFIXES: [&str; 7] =
    ["GIT_SSH", "GIT_SSL_CA", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];

/// The argument of the hidden `ahub daemon`.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Detach,
    Serve,
}

/// Asks for the daemon from now on, and returns its pid once it answers.
pub fn start(project: &Project) -> Result<u32> {
    let home = Home::of(project);
    home.want()?;
    if home.answering().is_none_or(|running| running.is_outdated()) {
        let output = command(project, Stage::Detach)?.stdout(Stdio::piped()).output().doing("start the daemon")?;
        if output.stdout != READY.as_bytes() {
            return Err(Error::failed("start the daemon", output.stdout.trim().to_str_lossy()));
        }
    }
    Ok(home.answering().ok_or("it stopped at once; see `ahub logs`").doing("start the daemon")?.process.pid)
}

/// Stops the daemon until the next [`start`]. Returns its pid if it was running.
pub fn stop(project: &Project) -> Result<Option<u32>> {
    let home = Home::of(project);
    let running = home.running();
    // A daemon ends when this goes, and one that is just starting looks for it.
    home::remove(&home.wanted_file())?;
    let mut eviction = Eviction::new(running.as_ref().map(|running| running.process.clone()));
    while home.is_locked() && !home.is_wanted() {
        eviction.wait()?;
    }
    Ok(running.map(|running| running.process.pid))
}

/// Starts the daemon, without waiting, if it is wanted and is dead or older than this binary.
pub fn revive(project: &Project) {
    let home = Home::of(project);
    if !home.is_wanted() || home.running().is_some_and(|running| !running.is_outdated()) {
        return;
    }
    let marker = home.starting_file();
    let age = fs::metadata(&marker).and_then(|marker| marker.modified()).map(|time| time.elapsed().ok());
    if age.is_ok_and(|age| age.is_none_or(|age| age > RETRY_AFTER)) {
        let _ = fs::remove_file(&marker);
    }
    // A sandbox fails one of these, and of many hooks at once only one passes the second.
    if UnixDatagram::unbound().is_ok()
        && File::create_new(&marker).is_ok()
        && let Ok(Ok(mut first_stage)) = command(project, Stage::Detach).map(|mut command| command.spawn())
    {
        // A caller that lives on, as the MCP server does, would be left with a zombie.
        let _ = std::thread::Builder::new().spawn(move || first_stage.wait());
    }
}

/// Starts the process that runs the pending checks, without waiting. It needs no daemon, but is as detached as one.
pub fn start_checker(project: &Project) {
    close_fds::set_fds_cloexec(3, &[]);
    let started = detached(project, "run-checks").and_then(|mut it| it.process_group(0).spawn().doing("run checks"));
    match started {
        Ok(mut checker) => drop(std::thread::Builder::new().spawn(move || checker.wait())),
        Err(err) => tracing::warn!("ahub {err}"),
    }
}

/// Runs one of the stages. Whatever goes wrong is told to the one before, and to the log.
pub fn run(project: &Project, stage: Stage, on_arrival: OnArrival) {
    let tell = |text: &str| drop(io::stdout().write_all(text.as_bytes()));
    logfile::capture_tracing(&project.hub_dir());
    std::panic::set_hook(Box::new(|panic| tracing::error!("the daemon {panic}")));
    let result = match stage {
        Stage::Detach => detach(project).map(|answer| tell(&answer)),
        Stage::Serve => match take_over(&Home::of(project)) {
            Ok(Some(_lock)) => server::serve(project, || {
                tell(READY);
                arrivals::watch(project, on_arrival);
            }),
            other => other.map(|_| tell(READY)),
        },
    };
    if let Err(err) = result {
        tracing::error!("the daemon {err}");
        tell(&format!("it {err}\n"));
    }
}

fn detach(project: &Project) -> Result<String> {
    close_fds::set_fds_cloexec(3, &[]);
    let mut daemon = command(project, Stage::Serve)?.stdout(Stdio::piped()).spawn().doing("be started")?;
    let mut answer = String::new();
    BufReader::new(daemon.stdout.take().expect("it is piped")).read_line(&mut answer).doing("be started")?;
    Ok(if answer.is_empty() { "it ended without a word; see `ahub logs`".into() } else { answer })
}

/// Takes the lock, from an older daemon if need be. `None` means that this process is not needed.
fn take_over(home: &Home) -> Result<Option<DirLock>> {
    rustix::process::setsid().map_err(io::Error::from).doing("leave its caller's session")?;
    let mut eviction = Eviction::new(None);
    while home.is_wanted() {
        if let Some(lock) = home.try_lock()? {
            return Ok(Some(lock));
        }
        match home.answering() {
            Some(running) if !running.is_outdated() => break,
            Some(older) if eviction.holder.as_ref() != Some(&older.process) => {
                tracing::info!("taking over from the older daemon with pid {}", older.process.pid);
                eviction = Eviction::new(Some(older.process));
                eviction.signal(Signal::TERM);
            }
            // The holder is on its way in or out, or is only a hook taking a look.
            _ => eviction.wait()?,
        }
    }
    home::remove(&home.starting_file()).map(|()| None)
}

fn command(project: &Project, stage: Stage) -> Result<Command> {
    let mut command = detached(project, "daemon")?;
    match stage {
        Stage::Detach => command.process_group(0),
        // glibc would give each of its threads a heap of its own.
        Stage::Serve => command.arg("--serve").env("MALLOC_ARENA_MAX", "1"),
    };
    Ok(command)
}

fn detached(project: &Project, subcommand: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().doing("find ahub's own binary")?);
    command.arg("--project").arg(&project.common_dir).arg(subcommand);
    let is_kept = |name: &str| {
        KEPT_VARIABLES.contains(&name)
            || KEPT_PREFIXES.iter().any(|it| name.starts_with(it))
            || TRANSPORT_PREFIXES.iter().any(|it| name.to_ascii_uppercase().starts_with(it))
    };
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept)));
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(command)
}

/// Waiting for a daemon to release its lock, and killing it if it is frozen.
struct Eviction {
    holder: Option<ProcessId>,
    began: Instant,
}

impl Eviction {
    fn new(holder: Option<ProcessId>) -> Self {
        Self { holder, began: Instant::now() }
    }

    fn wait(&mut self) -> Result<()> {
        if self.began.elapsed() > PATIENCE {
            return Err(Error::failed("take the daemon's lock", "a process that ahub cannot stop is holding it"));
        }
        if self.began.elapsed() > GRACE {
            self.signal(Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(2));
        Ok(())
    }

    fn signal(&self, signal: Signal) {
        self.holder.iter().for_each(|holder| process::signal(holder, signal));
    }
}
