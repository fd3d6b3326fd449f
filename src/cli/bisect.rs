//! `ahub bisect`: running the command in each state, and leaving nothing behind on Ctrl-C.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::ui::{Ui, exit_code};
use crate::args::git_tools;
use crate::hub::bisect::{Bisect, Judge, Trial};
use crate::hub::{Error, Hub, Result};
use crate::model::turns::bisection::Outcome;
use crate::render;
use crate::render::page::{BAD, CAUTION, Cell, GOOD};
use crate::sys::group::{self, End, Ran};
use crate::sys::{self, Context};

/// As for `git bisect run`.
const SKIP_CODE: i32 = 125;
const INTERRUPTED_CODE: u8 = 130;
const TAIL_LINES: usize = 12;

pub fn run(ui: &Ui, hub: &Hub, args: git_tools::Bisect) -> Result<ExitCode> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&is_stopped)).doing("handle signals")?;
    }

    let request = Bisect { command: args.command, good: args.good, copies: args.copies, links: args.links };
    let timeout = args.timeout.map(Duration::from_secs);
    let mut runner = Runner { ui, words: &request.command, timeout, is_stopped: &is_stopped, has_run: false };
    let view = match hub.bisect(&request, &mut runner, &is_stopped) {
        Err(_) if is_stopped.load(Relaxed) => return Ok(ExitCode::from(INTERRUPTED_CODE)),
        view => view?,
    };
    ui.report(&view, |page| render::bisect(page, &view))?;
    Ok(exit_code(view.has_found_the_cause()))
}

struct Runner<'a> {
    ui: &'a Ui,
    words: &'a [OsString],
    timeout: Option<Duration>,
    is_stopped: &'a AtomicBool,
    has_run: bool,
}

impl Judge for Runner<'_> {
    fn judge(&mut self, top: &Path, dir: &Path, state: &str) -> Result<Trial> {
        let is_first = !std::mem::replace(&mut self.has_run, true);
        let program = Path::new(&self.words[0]);
        let mut command =
            Command::new(if program.components().count() > 1 { dir.join(program) } else { program.into() });
        command.args(&self.words[1..]);
        let ran = group::run(command, top, dir, self.timeout, &|| self.is_stopped.load(Relaxed));
        if self.is_stopped.load(Relaxed) {
            return Err(sys::Error::failed("finish", "interrupted").into());
        }
        let (outcome, detail) = match &ran {
            Ok(Ran { end: End::Exited(status), .. }) => match status.code() {
                Some(0) => (Outcome::Pass, String::new()),
                Some(SKIP_CODE) => (Outcome::Skip, String::new()),
                Some(_) => (Outcome::Fail, String::new()),
                None => (Outcome::Fail, " (killed by a signal)".into()),
            },
            Ok(_) => (Outcome::Fail, " (timed out)".into()),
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
        let lines: Vec<_> = ran.iter().flat_map(|ran| ran.output.lines()).collect();
        Ok(Trial { outcome, output: lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n") })
    }
}
