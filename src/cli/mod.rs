//! The `ahub` command: picks the front end, and prints replies.

mod bisect;
mod crew;
mod daemon;
mod demo;
mod follow;
mod git;
mod inbox;
mod launch;
mod projects;
mod run;
mod setup;
mod tail;
mod team;
pub mod ui;
mod web;
mod worker;
mod worktree;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use clap::FromArgMatches;
use ui::{Ui, exit_code};

use crate::args::{self, Cli, Command, Globals, Operation, Reader, conflicts, hooks};
use crate::daemon::{Client, Stage};
use crate::hook::Hook;
use crate::hub::land::Land;
use crate::hub::{Access, Caller, Daemon, Error, Hub, Result};
use crate::model::id::PeerName;
use crate::sys::logfile;
use crate::{agents, console, mcp, render};

/// Names the peer that a command acts as.
const PEER_VARIABLE: &str = "AHUB_PEER";
/// Set for a program under `ahub run`, which like any agent may act only as itself.
const RUN_VARIABLE: &str = "AHUB_RUN";

pub fn main() -> ExitCode {
    // With any handler, a write past `ulimit -f` is an error like a full disk, and not the end of the process.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let words: Vec<OsString> = std::env::args_os().collect();
    // Hooks run around every tool call, and building the whole command line would be a large part of their cost.
    if let [_, command, client] = &words[..]
        && command == "hook"
        && let Some(client) = client.to_str().filter(|name| agents::client(name).is_some())
    {
        hook(&Globals::default()).run(client, None);
        return ExitCode::SUCCESS;
    }
    let Some(Cli { globals, command }) = Cli::parse_quickly(&words) else { return explain_usage(&words) };
    let ui = Ui::new(&globals);
    let is_hook = matches!(
        command,
        Command::Hooks(_) | Command::Operation(Operation::Conflicts(conflicts::Command::CheckPath { hook: true, .. }))
    );
    let project = match globals.project.clone().map(projects::locate).transpose() {
        Err(err) if !is_hook => return ui.fail(&err),
        located => located.unwrap_or(globals.project),
    };
    dispatch(&ui, &Globals { project, ..globals }, command).unwrap_or_else(|err| ui.fail(&err))
}

fn dispatch(ui: &Ui, globals: &Globals, command: Command) -> Result<ExitCode> {
    match command {
        Command::Hooks(hooks::Command::Hook { client, only }) => hook(globals).run(&client, only.as_deref()),
        Command::Hooks(hooks::Command::StatusLine { client, command }) => hook(globals).status_line(&client, command),
        Command::Hooks(hooks::Command::GitHook { name, .. }) => return Ok(crate::hook::git::run(&name, open(globals))),
        Command::Operation(Operation::Conflicts(conflicts::Command::CheckPath { hook: true, peer, .. })) => {
            let named = peer.map(|it| it.local).or_else(|| named_peer(globals).ok().flatten());
            hook(globals).check_path(named.filter(|name| !name.is_user()).map(Caller::Named));
        }
        Command::Operation(Operation::Status { all: true }) => projects::status(ui, globals)?,
        Command::Web(command) => web::run(ui, globals, command)?,
        Command::Operation(operation) => return operate(ui, &open(globals)?, operation),
        Command::Land { id, into, dry_run } => {
            let view = open(globals)?.land(&Land { task: id, into, dry_run })?;
            ui.report(&view, |page| render::land(page, &view))?;
            return Ok(exit_code(view.obstacle().is_none()));
        }
        Command::RunChecks => {
            let hub = open(globals)?;
            logfile::capture_tracing(&hub.project().hub_dir());
            hub.run_checks().inspect_err(|err| tracing::warn!("checks are not being run: {err}"))?;
        }
        Command::Bisect(args) => return bisect::run(ui, &open(globals)?, args),
        Command::Worktree { command } => worktree::run(ui, &open(globals)?, command)?,
        Command::Setup(command) => return setup::run(ui, &open(globals)?, &command),
        Command::Demo => demo::run(ui)?,
        Command::Run { command } => return run::run(ui, globals, &command),
        Command::Up => return daemon::up(ui, &open(globals)?),
        Command::Crew(command) => crew::run(ui, globals, &command)?,
        Command::Restart { dry_run } => return daemon::restart(ui, &open(globals)?, dry_run),
        Command::Kill => daemon::kill(ui, &open(globals)?)?,
        Command::Logs { follow } => daemon::logs(ui, &open(globals)?, follow)?,
        Command::Console => {
            let hub = open(globals)?;
            daemon::require_hub(&hub)?;
            console::run(&hub, &console::Opener { dir: directory(globals), daemon }, ui.in_color(&std::io::stdout()))?;
        }
        Command::Tail { lines } => tail::run(ui, &open(globals)?, lines)?,
        Command::Export { since } => open(globals)?.export(since, |lines| ui.print(lines))?,
        Command::Daemon { serve } => {
            let stage = if serve { Stage::Serve } else { Stage::Detach };
            crate::daemon::run(open(globals)?.project(), stage, crate::setup::init::extend);
        }
        Command::Git { args } => return git::run(&open(globals)?, &args),
        Command::Mcp => mcp::serve(mcp::Options { dir: directory(globals), named: named_peer(globals)?, daemon })?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut args::command(), "ahub", &mut script);
            ui.print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn operate(ui: &Ui, hub: &Hub, operation: Operation) -> Result<ExitCode> {
    if let Some(timeout) = operation.waits_for_mail() {
        inbox::wait(hub, timeout)?;
    }
    let wants_patch = operation.wants_patch();
    let reply = hub.execute(operation.into_request(if ui.json { Reader::Script } else { Reader::Person })?)?;
    let was_read = match reply.patch().filter(|_| wants_patch && !ui.json) {
        Some(patch) => ui.print_bytes(&patch.0)?,
        None => ui.report(&reply, |page| render::reply(page, &reply, false))?,
    };
    if was_read {
        hub.handed_over(&reply)?;
    }
    Ok(exit_code(!reply.is_a_problem()))
}

/// Prints help, or says what is wrong with the command line.
fn explain_usage(words: &[OsString]) -> ExitCode {
    let parsed = args::command().try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches));
    let err = parsed.expect_err("it has already failed to parse");
    let flags: Vec<_> =
        words.iter().skip(1).take_while(|word| *word != "--").filter_map(|word| word.to_str()).collect();
    let problem = args::usage_error(&err);
    if let Some(name) = hook_name(&flags).filter(|_| err.use_stderr()) {
        // Exit code 2 would block the agent's tool call.
        hook(&Globals::default()).reject(name, &problem.to_string());
        ExitCode::SUCCESS
    } else if args::is_help(&err) {
        let _ = err.print();
        ExitCode::from(if err.use_stderr() { 2 } else { 0 })
    } else {
        Ui::new(&Globals { json: flags.contains(&"--json"), ..Globals::default() }).fail(&problem)
    }
}

/// What to call the hook that these words were meant to run, if they were meant for one.
fn hook_name<'a>(words: &[&'a str]) -> Option<&'a str> {
    let command = args::command();
    let at = words.iter().position(|word| command.find_subcommand(word).is_some())?;
    match words[at] {
        "hook" => Some(words.get(at + 1).copied().unwrap_or("hook")),
        "check-path" if words.iter().any(|word| word.starts_with("--hook")) => Some("check-path"),
        _ => None,
    }
}

fn daemon() -> Rc<dyn Daemon> {
    Rc::new(Client::reviving())
}

fn hook(globals: &Globals) -> Hook {
    Hook { project: globals.project.clone(), daemon: daemon() }
}

fn directory(globals: &Globals) -> PathBuf {
    globals.project.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_else(|| ".".into())
}

fn open(globals: &Globals) -> Result<Hub> {
    Hub::open(&directory(globals), caller(globals)?, connect())
}

/// The daemon as this process may use it. An agent's shell may be a sandbox, which is no place to start one.
fn connect() -> Rc<dyn Daemon> {
    let is_agents_shell = agents::session_variables().any(|name| agents::variable(name).is_some());
    if is_agents_shell { Rc::new(Client::passive()) } else { daemon() }
}

/// For what belongs to no one hub.
fn require_person(globals: &Globals, command: &'static str) -> Result<()> {
    if caller(globals)? == Caller::Person { Ok(()) } else { Err(Error::NotAllowed { command, access: Access::Person }) }
}

/// The agent's own session where there is one, else `--as`, else `AHUB_PEER`, else the person.
fn caller(globals: &Globals) -> Result<Caller> {
    if let Some(seen) = agents::session_of_shell() {
        return Ok(Caller::Session { seen, claims: globals.acting_as.clone() });
    }
    match (peer_in(RUN_VARIABLE)?, named_peer(globals)?) {
        (Some(own), Some(claimed)) if own != claimed => Err(Error::Impersonation { own: Some(own), claimed }),
        (own, named) => Ok(own.or(named).map_or(Caller::Person, Caller::named)),
    }
}

fn named_peer(globals: &Globals) -> Result<Option<PeerName>> {
    globals.acting_as.clone().map_or_else(|| peer_in(PEER_VARIABLE), |name| Ok(Some(name)))
}

fn peer_in(variable: &str) -> Result<Option<PeerName>> {
    let parsed = agents::variable(variable).map(|name| name.parse()).transpose();
    parsed.map_err(|err| Error::invalid(format!("{variable}: {err}"), format!("correct or unset {variable}")))
}
