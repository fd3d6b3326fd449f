//! `ahub run`: any program as a peer.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::ui::Ui;
use super::{PEER_VARIABLE, RUN_VARIABLE, directory, named_peer, open};
use crate::agents;
use crate::args::Globals;
use crate::hub::{Error, Result};
use crate::model::id::PeerName;
use crate::model::turns::TurnState;
use crate::render;
use crate::sys::{self, Context};

pub fn run(ui: &Ui, globals: &Globals, words: &[OsString]) -> Result<ExitCode> {
    let peer = named_peer(globals)?.unwrap_or_else(PeerName::user);
    let hub = open(&Globals { project: globals.project.clone(), ..Globals::default() })?;
    // A relative one would be applied twice to `./script`: to find it, and again to start it.
    let dir = std::path::absolute(directory(globals)).doing("find the directory")?;
    let Ok(program) = which::which_in(&words[0], std::env::var_os("PATH"), &dir) else {
        let problem = format!("{} is not a program that can be run", words[0].display());
        ui.fail(&Error::invalid(problem, "check its name, and put it after `--`"));
        return Ok(ExitCode::from(127));
    };
    let mut command = Command::new(program);
    std::os::unix::process::CommandExt::arg0(&mut command, &words[0]);
    command.args(&words[1..]).current_dir(dir).env(PEER_VARIABLE, peer.as_str()).env(RUN_VARIABLE, peer.as_str());
    for name in agents::session_variables() {
        command.env_remove(name);
    }

    let turn = hub.start_run(peer, words)?;
    let status = supervise(&mut command);
    let outcome = match status.as_ref().map(ExitStatus::code) {
        Ok(Some(0)) => TurnState::Completed,
        Ok(None) => TurnState::Interrupted,
        _ => TurnState::Failed,
    };
    // The program has run, so its exit code stands whatever becomes of the record.
    match turn.finish(outcome) {
        Ok((turn, warnings)) => ui.report_aside(&turn, |page| render::finished_run(page, &turn, &warnings)),
        Err(err) => drop(ui.fail(&err)),
    }
    let status = status?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).and_then(|code| u8::try_from(code).ok());
    Ok(ExitCode::from(code.unwrap_or(1)))
}

/// Outlives the program, so that its turn can be ended. The terminal sends Ctrl-C to both; other signals are passed on.
fn supervise(command: &mut Command) -> sys::Result<ExitStatus> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]).doing("handle signals")?;
    let mut child = command.spawn().doing("start the program")?;
    let has_terminal =
        rustix::termios::tcgetpgrp(std::io::stderr()).is_ok_and(|group| group == rustix::process::getpgrp());
    loop {
        if let Some(status) = child.try_wait().doing("wait for the program")? {
            return Ok(status);
        }
        let is_ours_alone = |signal: &i32| *signal != SIGCHLD && !(has_terminal && matches!(*signal, SIGINT | SIGQUIT));
        for signal in signals.wait().filter(is_ours_alone).filter_map(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
}
