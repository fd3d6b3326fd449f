//! The launchers: opening a client as a peer, or starting a headless peer's driver.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;
use serde_json::json;

use super::ui::Ui;
use super::{PEER_VARIABLE, RUN_VARIABLE, directory, open, setup};
use crate::agents::{self, Client, LAUNCHED_VARIABLE};
use crate::args::Globals;
use crate::args::crew::Launcher;
use crate::hub::crew::workers::{Life, Worker};
use crate::hub::worktrees::Add;
use crate::hub::{Access, Caller, Error, Hub, Result};
use crate::model::crew::consent::ApprovalMode;
use crate::model::crew::{Mode, ReviewMode};
use crate::model::id::PeerName;
use crate::render::page::{BAD, Page};
use crate::setup::init::{self, Clients};
use crate::sys::Context;

/// The kind of ahub's own worker.
pub const LOCAL: &str = "local";

#[derive(Serialize)]
pub struct Launched {
    peer: PeerName,
    approvals: ApprovalMode,
}

impl Launched {
    pub fn render(&self, page: &mut Page) {
        page.line(format_args!(
            "{0} is running headless, in approval mode {1}. `ahub watch {0}` follows it.",
            self.peer, self.approvals
        ));
        if self.approvals == ApprovalMode::NeverAsk {
            page.styled(
                format_args!("WARNING: {} edits files and runs commands WITHOUT ASKING.", self.peer),
                BAD.bold(),
            );
        }
    }
}

/// The client whose terminal UI to open, or `None` for a headless peer.
fn admit(hub: &Hub, kind: &str, launcher: &Launcher) -> Result<Option<&'static dyn Client>> {
    let client = agents::client(kind);
    let terminal = client.filter(|_| launcher.mode != Some(Mode::Headless));
    match (terminal, launcher) {
        (Some(_), Launcher { unattended: true, .. }) => {
            return Err(Error::invalid("`--unattended` is for a headless peer", "add `--mode headless`"));
        }
        (None, Launcher { print_command: true, .. } | Launcher { mode: Some(Mode::Terminal), .. }) => {
            return Err(Error::invalid(
                "a headless peer has no terminal UI",
                "leave out `--print-command` and `--mode`",
            ));
        }
        (Some(_), _) => {}
        (None, _) => {
            hub.authorize("--mode headless", if launcher.unattended { Access::Person } else { Access::Conductor })?
        }
    }
    // Without its hooks, a client that has no prompts of its own would ask nobody.
    if client.is_some() && terminal.is_none() && *hub.caller() != Caller::Person && !init::has_connected(hub, kind) {
        return Err(Error::invalid(
            format!("{kind} is not connected here"),
            format!("the person runs `ahub init --agent {kind}`"),
        ));
    }
    Ok(terminal)
}

pub fn run(ui: &Ui, globals: &Globals, kind: &str, launcher: &Launcher) -> Result<()> {
    // `--as` names the new peer, and not the caller.
    let hub = open(&Globals { project: globals.project.clone(), ..Globals::default() })?;
    hub.check_settings()?;
    let (client, terminal) = (agents::client(kind), admit(&hub, kind, launcher)?);
    let command = (kind != LOCAL).then(|| command_for(&hub, kind)).transpose()?;
    if kind == LOCAL {
        hub.worker_settings()?;
    }
    hub.create()?;
    // Private work goes to that name alone, so the worker takes it again with whatever waits there.
    let own_name =
        LOCAL.parse().ok().filter(|name: &PeerName| kind == LOCAL && hub.name_for(kind, Some(name.clone())).is_ok());
    let name = hub.name_for(kind, globals.acting_as.clone().or(own_name))?;
    let dir = prepare(ui, &hub, client, launcher.worktree.then_some(&name))?.unwrap_or_else(|| directory(globals));
    let Some((client, mut command)) = terminal.zip(command) else {
        let launched = start(&hub, &new_worker(&hub, kind, name, &dir, launcher)?)?;
        return ui.report(&launched, |page| launched.render(page)).map(drop);
    };
    command.current_dir(&dir).env(LAUNCHED_VARIABLE, format!("{kind}:{name}")).args(client.terminal_args());
    command.args(launcher.model.iter().flat_map(|model| ["--model", model])).args(&launcher.args);
    if !launcher.print_command {
        return Ok(Err(command.exec()).doing(&format!("start {kind}"))?);
    }
    let unset = command.get_envs().filter(|(name, value)| value.is_none() && std::env::var_os(name).is_some());
    let mut words = vec!["env".to_owned()];
    words.extend(unset.flat_map(|(name, _)| ["-u".into(), name.display().to_string()]));
    words.push(format!("{LAUNCHED_VARIABLE}={kind}:{name}"));
    words.extend([command.get_program()].into_iter().chain(command.get_args()).map(|word| word.display().to_string()));
    let quote = |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    let line = format!("cd {} && {}", quote(&[dir.display().to_string()]), quote(&words));
    ui.report(&json!({"peer": name, "dir": dir, "command": words}), |page| page.verbatim(&format!("{line}\n")))
        .map(drop)
}

/// The program that the settings name for this kind, or the client's own. It inherits no other session.
pub fn command_for(hub: &Hub, kind: &str) -> Result<Command> {
    let hint = format!("name its program with `ahub settings set agents.{kind} PROGRAM`");
    let words = hub.crew()?.agents.remove(kind).or_else(|| agents::client(kind).map(|_| vec![kind.into()]));
    let words = words
        .ok_or_else(|| Error::invalid(format!("no setting that you have accepted names the agent {kind}"), &hint))?;
    let top = hub.project().main_top().unwrap_or(&hub.project().common_dir);
    let program = which::which_in(&words[0], std::env::var_os("PATH"), top);
    let mut command = Command::new(
        program.map_err(|_| Error::invalid(format!("{} is not installed, or not on PATH", words[0]), &hint))?,
    );
    forget_session(command.args(&words[1..]));
    Ok(command)
}

fn forget_session(command: &mut Command) -> &mut Command {
    agents::session_variables()
        .chain([PEER_VARIABLE, RUN_VARIABLE, LAUNCHED_VARIABLE])
        .fold(command, Command::env_remove)
}

/// Connects the client. Returns the work tree of this name, which is made if it is missing.
pub fn prepare(
    ui: &Ui,
    hub: &Hub,
    client: Option<&dyn Client>,
    worktree: Option<&PeerName>,
) -> Result<Option<PathBuf>> {
    let find_or_add = |name: &PeerName| {
        let found = hub.list_worktrees()?.into_iter().find(|it| it.name.0 == name.as_str());
        found.map_or_else(|| hub.add_worktree(&Add { name: name.to_string(), branch: None, from: None }), Ok)
    };
    let dir = worktree.map(find_or_add).transpose()?.map(|it| it.path.into());
    match client.filter(|_| *hub.caller() == Caller::Person) {
        Some(client) => {
            let done = init::run(hub, Clients::Named(&[client.name().into()]), false)?;
            if !done.files.is_empty() && !ui.json {
                ui.report_aside(&done, |page| {
                    setup::render_init(page, &done);
                    setup::render_next(page, &done);
                });
            }
            if !done.files.skipped.is_empty() {
                return Err(Error::invalid(
                    format!("{} could not be connected", client.name()),
                    "run `ahub init`, and correct what it names",
                ));
            }
        }
        None => init::extend(hub.project()),
    }
    Ok(dir)
}

pub fn new_worker(hub: &Hub, kind: &str, name: PeerName, dir: &Path, launcher: &Launcher) -> Result<Worker> {
    let instance = hub.crew()?.instances.remove(&name);
    // Its box is the whole work tree.
    let top = crate::sys::Project::discover(dir).and_then(|project| project.top).filter(|_| kind == LOCAL);
    let dir = top.as_deref().unwrap_or(dir);
    Ok(Worker {
        name,
        kind: kind.into(),
        dir: dir.canonicalize().doing("find the peer's directory")?,
        model: launcher.model.clone(),
        args: launcher.args.clone(),
        is_unattended: launcher.unattended,
        reviews_afresh: instance.is_some_and(|it| it.review_mode == Some(ReviewMode::Fresh)),
        session: hub.new_session_id(),
        life: Life::default(),
    })
}

/// A peer that does not start leaves no record and no process.
pub fn start(hub: &Hub, worker: &Worker) -> Result<Launched> {
    hub.save_worker(worker)?;
    start_driver(hub, worker).inspect_err(|_| {
        let _ = hub.end_worker(&hub.worker(&worker.name).unwrap_or_else(|| worker.clone()));
    })?;
    Ok(Launched { peer: worker.name.clone(), approvals: worker.approvals(hub.crew()?.approvals) })
}

/// It has this command's environment, and so its keys, which are stored nowhere.
fn start_driver(hub: &Hub, worker: &Worker) -> Result<()> {
    close_fds::set_fds_cloexec(3, &[]);
    let mut command = Command::new(std::env::current_exe().doing("find ahub")?);
    forget_session(&mut command).args(["worker", worker.name.as_str()]).current_dir(&worker.dir);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut driver = command.spawn().doing(&format!("start {} in {}", worker.name, worker.dir.display()))?;
    hub.await_start(worker, || driver.try_wait().is_ok_and(|status| status.is_none()))
}
