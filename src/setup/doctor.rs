//! `ahub doctor`: whether each hook would really run, and what to do if not.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::ledger::Ledger;
use super::{file, git_hooks, init, plan};
use crate::agents::install::{Finding, Intent, Level, Malformed, Owner, Placement, Program, Site};
use crate::agents::{CLIENTS, Client, health, switch};
use crate::hub::{Error, Hub, Result};
use crate::model::text::{list, some_of, span};

const RECENT: SignedDuration = SignedDuration::from_hours(24);
const ERRORS_SHOWN: usize = 3;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub problems: usize,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    /// A client, or a part of ahub.
    pub subject: &'static str,
    #[serde(flatten)]
    pub finding: Finding,
}

pub fn run(hub: &Hub, daemon_pid: Option<u32>) -> Result<Diagnosis> {
    let mut checks = Vec::new();
    let mut add = |subject, findings: Vec<Finding>| {
        checks.extend(findings.into_iter().map(|finding| Check { subject, finding }));
    };
    if init::has_run(hub) {
        let site = Site::new(hub.project(), false)?;
        let ledger = Ledger::load(hub.project())?;
        let log = log(hub, &site);
        let turns = (log.level == Level::Ok).then(|| turns(hub));
        add("hub", [log].into_iter().chain(turns).chain([daemon(daemon_pid)]).collect());
        add("memory", memories_adrift(hub));
        add("git", git_hooks::check(&site)?.into_iter().chain(failures(hub, "git")).collect());
        for client in CLIENTS {
            if ledger.clients.contains(client.name()) {
                add(client.name(), [connection(&site, client)?, history(hub, client.name())].concat());
            } else if Program::new(client.name()).resolve().is_some() {
                add(client.name(), vec![Finding::note("it is on PATH, but not set up", "run `ahub init`")]);
            }
        }
        if ledger.clients.is_empty() {
            let remedy = "install one that `ahub agents` lists, then run `ahub init`";
            add("hub", vec![Finding::note("no agent client is set up", remedy)]);
        }
    } else {
        let log = hub.log().exists().then(|| Site::new(hub.project(), false)).transpose()?.map(|site| log(hub, &site));
        add(
            "hub",
            log.into_iter()
                .chain([Finding::problem("ahub is not set up in this repository", "run `ahub up`")])
                .collect(),
        );
    }
    add("settings", settings(hub));
    Ok(Diagnosis { problems: checks.iter().filter(|check| check.finding.level == Level::Problem).count(), checks })
}

fn log(hub: &Hub, site: &Site) -> Finding {
    let dir = site.show(hub.log().dir());
    match hub.log().verify().map_err(Error::from) {
        Err(err) => {
            let report = err.report();
            Finding::problem(report.message, report.hint)
        }
        Ok(_) if rustix::fs::access(hub.log().dir(), rustix::fs::Access::WRITE_OK).is_err() => Finding::problem(
            format!("the log in {dir} can be read, but not written"),
            "run `ahub doctor` outside any sandbox; if it says the same, correct the directory's permissions",
        ),
        Ok(events) => Finding::ok(format!("the log in {dir} agrees with a replay of its events ({events})")),
    }
}

fn turns(hub: &Hub) -> Finding {
    match hub.drop_lost_snapshots(true) {
        Ok(lost) if lost.is_empty() => Finding::ok("the turns' snapshots are whole"),
        Ok(lost) => Finding::problem(
            format!("the snapshots of turn {} were damaged, so they cannot be undone", some_of(&lost)),
            "nothing more is needed: their refs would have failed `git fetch`, and are now removed",
        ),
        Err(err) => Finding::problem(format!("the turns' snapshots could not be checked: {err}"), "run `git fsck`"),
    }
}

fn memories_adrift(hub: &Hub) -> Vec<Finding> {
    let note = |(id, path): (_, String)| {
        let remedy = format!("run `ahub memory forget {id}`, unless it still holds");
        Finding::note(format!("memory {id} is about {path}, which is gone"), remedy)
    };
    hub.memories_adrift().unwrap_or_default().into_iter().map(note).collect()
}

fn daemon(pid: Option<u32>) -> Finding {
    match pid {
        Some(pid) => Finding::ok(format!("the daemon is running as process {pid}")),
        None => Finding::note("the daemon is not running, so idle agents are not woken", "run `ahub up`"),
    }
}

fn settings(hub: &Hub) -> Vec<Finding> {
    let broken =
        hub.settings_problems().iter().map(|problem| Finding::problem(problem.to_string(), "correct the file"));
    let disabled = switch::is_disabled_here().then(|| {
        let variable = switch::DISABLE_VARIABLE;
        Finding::problem(format!("{variable} silences the hooks of every client started from here"), "unset it")
    });
    broken.chain(disabled).collect()
}

/// Whether the client's files are as `init` would leave them, and if so whether the client heeds them.
fn connection(site: &Site, client: &dyn Client) -> Result<Vec<Finding>> {
    let plan = plan::for_client(site, client)?;
    let mut findings: Vec<_> = plan.iter().filter_map(|placement| fault_in(site, client, placement)).collect();
    if findings.is_empty() {
        let in_use: Vec<_> = plan.iter().filter(|placement| placement.is_in_use()).collect();
        for same_kind in in_use.chunk_by(|a, b| a.entry.purpose() == b.entry.purpose()) {
            let paths = list(same_kind.iter().map(|placement| site.show(&placement.path)));
            findings.push(Finding::ok(format!("{} in {paths}", same_kind[0].entry.purpose())));
        }
        findings.extend(client.check(site, &plan));
    }
    Ok(findings)
}

fn fault_in(site: &Site, client: &dyn Client, placement: &Placement) -> Option<Finding> {
    let Placement { path, entry, owner, intent, .. } = placement;
    let (name, what) = (site.show(path), entry.purpose());
    let init = if *owner == Owner::Team { "run `ahub init --shared`" } else { "run `ahub init`" };
    let content = file::read(path).map(Option::unwrap_or_default);
    if !placement.is_in_use() {
        let is_left_over = |text: String| entry.remove_from_file(&text).is_ok_and(|without| without != text);
        let is_doubled = *intent == Intent::Withdraw && content.is_ok_and(is_left_over);
        return is_doubled.then(|| Finding::problem(format!("{name} has a second copy of ahub's {what}"), init));
    }
    let installed = content.as_ref().ok().and_then(|text| entry.program_in_file(text));
    let program = installed.as_ref().unwrap_or(&placement.program);
    let is_whole = content.and_then(|text| Ok(entry.add_to_file(&text, program)? == text));
    let (message, remedy) = match (is_whole, client.objection(path), &installed) {
        (Err(fault), ..) => (format!("{name} cannot be used: {fault}"), format!("correct it, then {init}")),
        (_, Some(Malformed { line, reason }), _) => (
            format!("{} ignores all of {name}, which has {reason}", client.name()),
            format!("remove it from line {line}"),
        ),
        (Ok(false), _, None) => (format!("{name} lacks ahub's {what}"), init.into()),
        (Ok(false), ..) => (format!("{name} has only part of ahub's {what}"), init.into()),
        (.., Some(program)) if !program.is_this_ahub() => {
            let found = if program.resolve().is_some() { "is not this ahub" } else { "cannot be found" };
            let remedy = if program.is_portable() && placement.program.is_portable() {
                "put this ahub first on PATH"
            } else {
                init
            };
            (format!("{name} runs `{}`, which {found}", program.as_str()), remedy.into())
        }
        (.., Some(program)) if placement.program.is_portable() && !program.is_portable() && *owner != Owner::Team => {
            (format!("{name} and the team's settings would each run ahub's {what}"), init.into())
        }
        _ => return None,
    };
    Some(Finding::problem(message, remedy))
}

fn history(hub: &Hub, client: &str) -> Vec<Finding> {
    let last_run = match health::last_ran(hub.log().dir(), client) {
        Some(then) => Finding::ok(format!("a hook last ran {} ago", ago(then))),
        None => Finding::note("no hook has run yet", format!("start `{client}` here and give it a prompt")),
    };
    [last_run].into_iter().chain(failures(hub, client)).collect()
}

fn failures(hub: &Hub, caller: &str) -> impl Iterator<Item = Finding> {
    let errors = health::recent_errors(hub.log().dir(), caller).into_iter().rev().take(ERRORS_SHOWN);
    let recent = errors.filter(|(then, _)| Timestamp::now().duration_since(*then) < RECENT);
    recent.map(|(then, error)| Finding::note(format!("a hook failed {} ago: {error}", ago(then)), "see `ahub logs`"))
}

fn ago(then: Timestamp) -> String {
    span(Timestamp::now().duration_since(then).as_secs())
}
