//! `ahub init`: creates the hub and connects the clients and git to it.

use serde::Serialize;

use super::file::Fault;
use super::ledger::Ledger;
use super::{Changes, git_hooks, plan};
use crate::agents::install::{Intent, Malformed, Owner, Placement, Program, Site, top};
use crate::agents::{CLIENTS, Client, switch};
use crate::hub::{Error, Hub, Result};
use crate::sys::Project;

/// Which clients to set up, besides those that already are.
#[derive(Clone, Copy, Debug)]
pub enum Clients<'a> {
    OnPath,
    Named(&'a [String]),
    /// No more, unless there are none: then those on `PATH`.
    AsBefore,
}

#[derive(Debug, Serialize)]
pub struct Initialized {
    /// The hub's directory.
    pub hub: String,
    pub clients: Vec<&'static str>,
    #[serde(flatten)]
    pub files: Changes,
    /// What is left for the person to do.
    pub next: Vec<String>,
}

/// Whether `init` has run in this clone, and not been undone.
pub fn has_run(hub: &Hub) -> bool {
    hub.log().exists() && is_installed(hub.project())
}

pub fn has_connected(hub: &Hub, client: &str) -> bool {
    has_run(hub) && Ledger::load(hub.project()).is_ok_and(|ledger| ledger.clients.contains(client))
}

fn is_installed(project: &Project) -> bool {
    Ledger::exists(project) && switch::is_on(project)
}

/// With `shared`, the team's files are written too.
pub fn run(hub: &Hub, chosen: Clients<'_>, shared: bool) -> Result<Initialized> {
    let site = Site::new(hub.project(), shared)?;
    if shared && site.base().top.is_none() {
        return Err(Error::invalid("a bare repository has no place for the team's files", "run this in a work tree"));
    }
    hub.create()?;
    let _lock = Ledger::lock(hub.project())?;
    let mut ledger = Ledger::load(hub.project())?;
    let is_chosen = |name: &str| match chosen {
        Clients::AsBefore if !ledger.clients.is_empty() => false,
        Clients::OnPath | Clients::AsBefore => Program::new(name).resolve().is_some(),
        Clients::Named(names) => names.iter().any(|named| named == name),
    };
    let clients: Vec<_> =
        CLIENTS.into_iter().filter(|it| ledger.clients.contains(it.name()) || is_chosen(it.name())).collect();
    let has_newcomer = clients.len() > ledger.clients.len();
    ledger.clients.extend(clients.iter().map(|client| client.name().to_owned()));

    let plan = plan::for_clients(&site, &clients)?;
    let mut files = Changes::default();
    let mut fresh = Vec::new();
    for (position, placement) in plan.iter().enumerate() {
        let is_changed = files.note(&site, placement, carry_out(&site, &mut ledger, placement));
        if is_changed || (has_newcomer && placement.intent == Intent::Rely) {
            fresh.push(placement);
        }
        // Without the exclusions, which come first, the rest would show in `git status`.
        if position == 0 && !files.skipped.is_empty() {
            break;
        }
    }
    ledger.tidy();
    ledger.save()?;
    switch::turn_on(hub.project())?;
    git_hooks::install(&site, &mut files)?;
    let mut next = next_steps(&site, &clients, &plan, &fresh);
    if !git_hooks::faults(&site)?.is_empty() {
        next.push("Not all of git's hooks could be made to call ahub. `ahub doctor` gives the lines to add.".into());
    }
    if let Err(err) = super::projects::add(hub.project()) {
        next.push(format!("This repository works, but is not in `ahub projects`: {}.", err.report().message));
    }
    Ok(Initialized {
        hub: site.show(&hub.project().hub_dir()),
        clients: clients.iter().map(|client| client.name()).collect(),
        next,
        files,
    })
}

/// Gives work trees that were added since `init` their own hidden files. Anything more is left for `init`.
pub fn extend(project: &Project) {
    if let Err(err) = is_installed(project).then(|| add_missing_files(project)).transpose() {
        tracing::warn!("could not set up a new work tree: {err}");
    }
}

fn add_missing_files(project: &Project) -> Result<(), Fault> {
    let _lock = Ledger::lock(project)?;
    let (site, mut ledger) = (Site::new(project, false)?, Ledger::load(project)?);
    let clients: Vec<_> = CLIENTS.into_iter().filter(|client| ledger.clients.contains(client.name())).collect();
    let plan = plan::for_clients(&site, &clients)?;
    let is_moving = |it: &Placement| it.intent == Intent::Withdraw && ledger.files().any(|path| path == it.path);
    if clients.is_empty() || site.program.resolve().is_none() || plan.iter().any(is_moving) {
        return Ok(());
    }
    let (exclusions, rest) = plan.split_first().expect("every plan has exclusions");
    let is_missing = |it: &&Placement| {
        it.intent == Intent::Install && matches!(it.owner, Owner::Clone { hide: Some(_) }) && !it.path.exists()
    };
    for placement in rest.iter().filter(is_missing) {
        ledger.install(exclusions)?;
        ledger.install(placement)?;
    }
    Ok(())
}

fn carry_out(site: &Site, ledger: &mut Ledger, placement: &Placement) -> Result<Option<super::Action>, Fault> {
    let path = &placement.path;
    match placement.intent {
        // A cloned repository must not choose a file elsewhere for ahub to write.
        Intent::Install if placement.owner == Owner::Team && site.base().locate_target(path).is_none() => {
            Err(Fault::Escapes)
        }
        Intent::Install => ledger.install(placement),
        Intent::Withdraw => ledger.withdraw(placement),
        Intent::Rely | Intent::Leave => {
            if !ledger.is_shared(path) {
                ledger.forget(path);
            }
            Ok(None)
        }
    }
}

fn next_steps(site: &Site, clients: &[&dyn Client], plan: &[Placement], fresh: &[&Placement]) -> Vec<String> {
    if clients.is_empty() {
        let names = CLIENTS.map(Client::name).join(",");
        return vec![format!("No agent client is on PATH. To set them up anyway, run `ahub init --agent {names}`.")];
    }
    let mut steps: Vec<_> = clients.iter().filter_map(|client| client.next_step(fresh)).map(str::to_owned).collect();
    for path in plan.iter().filter(|placement| placement.is_in_use()).map(|placement| &placement.path) {
        let objection = clients.iter().find_map(|client| Some((client.name(), client.objection(path)?)));
        steps.extend(objection.map(|(client, Malformed { line, reason })| {
            format!("Remove {reason} from line {line} of {}, or {client} ignores the whole file.", site.show(path))
        }));
    }
    if plan.iter().any(|it| it.is_in_use() && it.program.is_portable()) && Program::portable().resolve().is_none() {
        steps.push("Put ahub on your PATH. The team's settings run it by name.".into());
    }
    if fresh.iter().any(|placement| placement.owner == Owner::Team && placement.intent == Intent::Install) {
        let place =
            if *site.base() == site.project { "here".into() } else { format!("in {}", site.show(top(site.base()))) };
        steps.push(format!("Commit the files that `git status` shows {place}. Each teammate then runs `ahub up`."));
    }
    steps
}
