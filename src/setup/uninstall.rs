//! `ahub uninstall`: takes ahub out of the clients' settings and git's hooks.

use std::fs;

use serde::Serialize;

use super::ledger::Ledger;
use super::{Changes, Skipped, git_hooks, plan};
use crate::agents::install::{Intent, Owner, Site};
use crate::agents::{CLIENTS, switch};
use crate::hub::{Hub, Result};
use crate::sys::IoContext;

#[derive(Debug, Serialize)]
pub struct Uninstalled {
    #[serde(flatten)]
    pub files: Changes,
    /// The team's files that still name ahub.
    pub team_files: Vec<String>,
    /// Where the log still is.
    pub kept: Option<String>,
    pub purged: bool,
}

/// `stop_daemon` is called once hooks can no longer start it. With `purge`, the log, the turns and the notes go too.
pub fn run(hub: &Hub, purge: bool, stop_daemon: impl FnOnce() -> Result<()>) -> Result<Uninstalled> {
    let project = hub.project();
    let has_hub = project.hub_dir().is_dir();
    let _lock = has_hub.then(|| Ledger::lock(project)).transpose()?;
    if has_hub {
        switch::turn_off(project)?;
        stop_daemon()?;
        hub.worktree().drop_kept_checkout()?;
    }
    let site = Site::new(project, false)?;
    let mut ledger = Ledger::load(project)?;
    let (mut files, mut team_files) = (Changes::default(), Vec::new());
    let plan = plan::for_clients(&site, &CLIENTS)?;
    for placement in plan.iter().rev() {
        if placement.owner != Owner::Team || ledger.is_shared(&placement.path) {
            files.note(&site, placement, ledger.withdraw(placement));
        } else if placement.intent == Intent::Rely {
            team_files.push(site.show(&placement.path));
        }
    }
    files.changed.reverse();
    git_hooks::withdraw(&site, &mut files)?;
    for path in ledger.files().filter(|path| !plan.iter().any(|placement| placement.path == *path)) {
        let reason =
            "it was set up with another HOME or client directory, or before this clone was moved or copied".into();
        files.skipped.push(Skipped { path: site.show(path), reason });
    }
    ledger.tidy();
    ledger.clients.clear();
    if has_hub {
        ledger.save()?;
    }
    // A list that cannot be changed only shows one project too many.
    let _ = super::projects::forget(project);
    // The ledger is in the hub, and is still needed for the files that were skipped.
    let purged = purge && has_hub && files.skipped.is_empty();
    if purged {
        hub.worktree().drop_all_turns()?;
        hub.worktree().drop_notes()?;
        fs::remove_dir_all(project.hub_dir()).at("delete", project.hub_dir())?;
    }
    let kept = (has_hub && !purged).then(|| site.show(&project.hub_dir()));
    Ok(Uninstalled { files, team_files, kept, purged })
}
