//! The headless peers that `ahub up` and `ahub restart` start.

use serde::Serialize;

use super::launch::{self, Launched};
use super::ui::Ui;
use crate::agents;
use crate::args::crew::Launcher;
use crate::hub::{Error, Hub, LOCAL_SETTINGS, Result};
use crate::model::crew::Instance;
use crate::model::id::PeerName;

#[derive(Serialize)]
pub struct Team {
    pub launched: Vec<Launched>,
    /// Whether every peer that was tried has started.
    #[serde(skip)]
    pub is_whole: bool,
}

/// Takes up the peers whose drivers have died, and starts the `instances` that are not running. One that fails is
/// reported, and holds up no other.
pub fn start(ui: &Ui, hub: &Hub) -> Result<Team> {
    let mut team = Team { launched: Vec::new(), is_whole: true };
    let mut note = |outcome: Result<Launched>| match outcome {
        Ok(launched) => team.launched.push(launched),
        Err(err) => {
            team.is_whole = false;
            ui.fail(&err);
        }
    };
    for dead in hub.workers().iter().filter(|worker| !worker.is_running()) {
        note(launch::start(hub, dead));
    }
    let accepted = hub.crew()?.instances;
    if let Some(name) = hub.settings().guarded.crew.instances.keys().find(|name| !accepted.contains_key(name)) {
        let problem =
            format!("instances.{name} was not started: it counts only from {LOCAL_SETTINGS}, once you accept it");
        ui.fail(&Error::invalid(problem, "read that file, and run `ahub settings trust`"));
    }
    for (name, instance) in accepted.into_iter().filter(|(name, _)| hub.worker(name).is_none()) {
        note(start_instance(ui, hub, name, instance));
    }
    Ok(team)
}

fn start_instance(ui: &Ui, hub: &Hub, name: PeerName, instance: Instance) -> Result<Launched> {
    let name = hub.name_for(&instance.kind, Some(name))?;
    let dir = launch::prepare(ui, hub, agents::client(&instance.kind), instance.worktree.then_some(&name))?;
    let dir = dir.unwrap_or_else(|| hub.project().main_top().unwrap_or(&hub.project().common_dir).into());
    let launcher = Launcher { model: instance.model, args: instance.args, ..Launcher::default() };
    launch::start(hub, &launch::new_worker(hub, &instance.kind, name, &dir, &launcher)?)
}
