//! `ahub init`, `setup`, `doctor` and `uninstall`.

use std::process::ExitCode;

use serde_json::json;

use super::ui::{Ui, exit_code};
use crate::agents::install::Level;
use crate::args::setup::{Command, Init};
use crate::daemon;
use crate::hub::{Access, Hub, Result};
use crate::model::text::count;
use crate::render::page::{ACCENT, BAD, CAUTION, Cell, DIM, GOOD, Page};
use crate::setup::Changes;
use crate::setup::doctor::{self, Diagnosis};
use crate::setup::init::{self, Initialized};
use crate::setup::uninstall::{self, Uninstalled};
use crate::web::dashboard::{self, Scope};

pub fn run(ui: &Ui, hub: &Hub, command: &Command) -> Result<ExitCode> {
    let diagnose = || doctor::run(hub, super::daemon().pid(hub.project()));
    let is_well = match command {
        Command::Init(args) => {
            let done = initialize(hub, "init", args)?;
            ui.report(&done, |page| {
                render_init(page, &done);
                render_next(page, &done);
            })?;
            done.files.skipped.is_empty()
        }
        Command::Setup(args) => {
            let (done, diagnosis) = (initialize(hub, "setup", args)?, diagnose()?);
            ui.report(&json!({"init": done, "doctor": diagnosis}), |page| {
                render_init(page, &done);
                render_next(page, &done);
                page.line("");
                render_diagnosis(page, &diagnosis);
            })?;
            done.files.skipped.is_empty() && diagnosis.problems == 0
        }
        Command::Doctor { orphans: true, kill, .. } => {
            hub.authorize("doctor --orphans", Access::Person)?;
            let orphans = hub.orphans(*kill);
            ui.report(&json!({"orphans": orphans, "killed": kill}), |page| {
                page.table(&[], orphans.iter().map(|it| vec![it.pid.into(), (&it.name).into()]));
                page.line(match (orphans.is_empty(), kill) {
                    (true, _) => "Headless peers have left nothing running.",
                    (false, true) => "Ended these, which headless peers had left running.",
                    (false, false) => "Headless peers left these running. `ahub doctor --orphans --kill` ends them.",
                });
            })?;
            orphans.is_empty() || *kill
        }
        Command::Doctor { repair: true, .. } => {
            hub.authorize("doctor --repair", Access::Person)?;
            super::daemon::require_hub(hub)?;
            let (done, diagnosis) = (hub.repair()?, diagnose()?);
            ui.report(&json!({"repair": done, "doctor": diagnosis}), |page| {
                crate::render::repair(page, &done);
                render_diagnosis(page, &diagnosis);
            })?;
            done.lost_events == 0 && diagnosis.problems == 0
        }
        Command::Doctor { .. } => {
            hub.authorize("doctor", Access::AnyPeer)?;
            let diagnosis = diagnose()?;
            ui.report(&diagnosis, |page| render_diagnosis(page, &diagnosis))?;
            diagnosis.problems == 0
        }
        Command::Uninstall { purge } => {
            hub.authorize("uninstall", Access::Person)?;
            let done = uninstall::run(hub, *purge, || {
                hub.end_workers()?;
                dashboard::stop(&Scope::One(hub.project().clone()))?;
                Ok(daemon::stop(hub.project()).map(drop)?)
            })?;
            ui.report(&done, |page| render_uninstall(page, &done))?;
            done.files.skipped.is_empty()
        }
    };
    Ok(exit_code(is_well))
}

fn initialize(hub: &Hub, command: &'static str, args: &Init) -> Result<Initialized> {
    hub.authorize(command, Access::Person)?;
    let clients = if args.agents.is_empty() { init::Clients::OnPath } else { init::Clients::Named(&args.agents) };
    init::run(hub, clients, args.shared)
}

pub fn render_init(page: &mut Page, done: &Initialized) {
    let clients = match &done.clients[..] {
        [some @ .., last] if !some.is_empty() => format!("{} and {last}", some.join(", ")),
        few => few.concat(),
    };
    page.line(match (clients.is_empty(), done.files.skipped.is_empty(), done.files.changed.is_empty()) {
        (true, ..) => format!("The hub is in {}.", done.hub),
        (_, false, _) => format!("Could not finish setting up {clients}."),
        (_, _, true) => format!("Already set up for {clients}."),
        (_, _, false) => format!("Set up {clients}."),
    });
    render_changes(page, &done.files);
}

pub fn render_next(page: &mut Page, done: &Initialized) {
    for step in &done.next {
        page.row([Cell::new("next:", ACCENT), step.into()]);
    }
}

fn render_changes(page: &mut Page, files: &Changes) {
    let rows = files
        .changed
        .iter()
        .map(|it| vec![format!("  {}", it.action).into(), (&it.path).into(), Cell::new(it.entry, DIM)]);
    page.table(&[], rows);
    for skipped in &files.skipped {
        page.row([
            Cell::new("error:", BAD.bold()),
            format!("left {} as it is: {}", skipped.path, skipped.reason).into(),
        ]);
    }
    if !files.skipped.is_empty() {
        page.row([Cell::new("hint:", ACCENT), "correct that, and run this again".into()]);
    }
}

fn render_diagnosis(page: &mut Page, diagnosis: &Diagnosis) {
    // Not a table, which would cut a long remedy short.
    let width = diagnosis.checks.iter().map(|check| check.subject.len()).max().unwrap_or(0);
    for check in &diagnosis.checks {
        let (word, style) = match check.finding.level {
            Level::Ok => ("ok", GOOD),
            Level::Note => ("note", CAUTION),
            Level::Problem => ("problem", BAD.bold()),
        };
        let subject = format!("{:width$} ", check.subject);
        page.row([Cell::new(format_args!("{word:8}"), style), subject.into(), (&check.finding.message).into()]);
        if let Some(remedy) = &check.finding.remedy {
            page.row([format!("{:8} {:width$} ", "", "").into(), Cell::new("hint:", ACCENT), remedy.into()]);
        }
    }
    page.line(match diagnosis.problems {
        0 => "No problems.".into(),
        problems => format!("{}.", count(problems, "problem")),
    });
}

fn render_uninstall(page: &mut Page, done: &Uninstalled) {
    page.line(match (done.files.skipped.is_empty(), done.files.changed.is_empty()) {
        (false, _) => "Could not finish uninstalling.",
        (_, true) => "No settings needed putting back.",
        (_, false) => "Put the settings back.",
    });
    render_changes(page, &done.files);
    if !done.team_files.is_empty() {
        page.line(format_args!("Left the team's {}, whose hooks now do nothing here.", done.team_files.join(", ")));
    }
    if let Some(dir) = &done.kept {
        page.line(format_args!(
            "Kept the log in {dir} and the turns in refs/ahub/. `ahub uninstall --purge` deletes them."
        ));
    } else if done.purged {
        page.line("Deleted the log and the turns.");
    }
}
