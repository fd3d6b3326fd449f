//! `ahub bisect`: running the command in each state, and leaving nothing behind on Ctrl-C.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::render;
use super::ui::{BAD, CAUTION, Cell, GOOD, Ui};
use crate::args::git_tools;
use crate::hub::bisect::{Bisect, Judge, Trial};
use crate::hub::{Error, Hub, Result};
use crate::model::turns::bisection::Outcome;
use crate::sys::{self, Context};

/// As for `git bisect run`.
const SKIP_CODE: i32 = 125;
const INTERRUPTED_CODE: u8 = 130;
const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 12;

pub fn run(ui: &Ui, hub: &Hub, args: git_tools::Bisect) -> Result<ExitCode> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]).doing("handle signals")?;
    let (wake, wakes) = mpsc::channel();
    let stop = Arc::clone(&is_stopped);
    std::thread::spawn(move || {
        signals.forever().try_for_each(|signal| {
            stop.fetch_or(signal != SIGCHLD, Relaxed);
            wake.send(())
        })
    });

    let request = Bisect { command: args.command, good: args.good, copies: args.copies, links: args.links };
    let timeout = args.timeout.map(Duration::from_secs);
    let mut runner = Runner { ui, words: &request.command, timeout, wakes, is_stopped: &is_stopped, has_run: false };
    let view = match hub.bisect(&request, &mut runner, &is_stopped) {
        Err(_) if is_stopped.load(Relaxed) => return Ok(ExitCode::from(INTERRUPTED_CODE)),
        view => view?,
    };
    ui.report(&view, |page| render::bisect(page, &view))?;
    Ok(ExitCode::from(u8::from(!view.has_found_the_cause())))
}

struct Runner<'a> {
    ui: &'a Ui,
    words: &'a [OsString],
    timeout: Option<Duration>,
    /// Has a message after each signal.
    wakes: Receiver<()>,
    is_stopped: &'a AtomicBool,
    has_run: bool,
}

impl Judge for Runner<'_> {
    fn judge(&mut self, top: &Path, dir: &Path, state: &str) -> Result<Trial> {
        let log = tempfile::tempfile().doing("make a file for the command's output")?;
        let is_first = !std::mem::replace(&mut self.has_run, true);
        let mut command = self.command(top, dir, &log).doing("start the command")?;
        let (outcome, detail) = match command.spawn() {
            Ok(child) => match self.wait(child)?.map(|status| status.code()) {
                Some(Some(0)) => (Outcome::Pass, String::new()),
                Some(Some(SKIP_CODE)) => (Outcome::Skip, String::new()),
                Some(Some(_)) => (Outcome::Fail, String::new()),
                Some(None) => (Outcome::Fail, " (killed by a signal)".into()),
                None => (Outcome::Fail, " (timed out)".into()),
            },
            Err(err) if is_first => {
                let problem = format!("{} cannot be run in a scratch checkout: {err}", self.words[0].display());
                return Err(Error::invalid(problem, "check its name; if git ignores it, add `--copy PATH`"));
            }
            Err(err) => (Outcome::Fail, format!(" (it could not be started: {err})")),
        };
        if !self.ui.json {
            let style = match outcome {
                Outcome::Pass => GOOD,
                Outcome::Fail => BAD,
                Outcome::Skip => CAUTION,
            };
            self.ui.report_aside(&(), |page| page.row([Cell::new(outcome, style), format!("{state}{detail}").into()]));
        }
        // The scratch checkout is gone by the time that anyone reads this.
        let output = tail(&log).doing("read the command's output")?.replace(&format!("{}/", top.display()), "");
        Ok(Trial { outcome, output })
    }
}

impl Runner<'_> {
    fn command(&self, top: &Path, dir: &Path, log: &File) -> std::io::Result<Command> {
        let program = Path::new(&self.words[0]);
        let mut command =
            Command::new(if program.components().count() > 1 { dir.join(program) } else { program.into() });
        command.args(&self.words[1..]).current_dir(dir).env("PWD", dir).process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        // Neither git nor ahub may find its way from there to a repository.
        sys::git::forget_repository(&mut command).env("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(top));
        Ok(command)
    }

    /// `None` if the time ran out. Whatever the command started ends with it.
    fn wait(&self, mut child: std::process::Child) -> sys::Result<Option<ExitStatus>> {
        let started = Instant::now();
        let status = loop {
            let status = child.try_wait().doing("wait for the command")?;
            let left = self.timeout.map_or(Duration::MAX, |limit| limit.saturating_sub(started.elapsed()));
            if status.is_some() || left.is_zero() || self.is_stopped.load(Relaxed) {
                break status;
            }
            let _ = self.wakes.recv_timeout(left);
        };
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        child.wait().doing("wait for the command")?;
        if self.is_stopped.load(Relaxed) { Err(sys::Error::failed("finish", "interrupted")) } else { Ok(status) }
    }
}

fn tail(log: &File) -> std::io::Result<String> {
    let len = log.metadata()?.len();
    let mut bytes = vec![0; usize::try_from(len.min(TAIL_BYTES)).expect("a small number")];
    log.read_exact_at(&mut bytes, len.saturating_sub(TAIL_BYTES))?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.trim_end().lines().collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
}
