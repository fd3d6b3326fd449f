//! `ahub worktree`.

use serde::Serialize;
use serde_json::json;

use super::setup;
use super::ui::Ui;
use crate::args::git_tools::Worktree;
use crate::hub::worktrees::{Add, WorktreeView};
use crate::hub::{Caller, Hub, Result};
use crate::model::text::list;
use crate::render::page::{BOLD, Cell};
use crate::setup::init::{self, Clients, Initialized};

#[derive(Serialize)]
struct Added<'a> {
    #[serde(flatten)]
    worktree: &'a WorktreeView,
    init: Option<&'a Initialized>,
}

pub fn run(ui: &Ui, hub: &Hub, command: Option<Worktree>) -> Result<()> {
    hub.check_settings()?;
    match command.unwrap_or(Worktree::List) {
        Worktree::List => {
            let worktrees = hub.list_worktrees()?;
            let row = |it: &WorktreeView| {
                let peers = Cell::maybe((!it.peers.is_empty()).then(|| list(&it.peers)));
                vec![Cell::new(&it.name.0, BOLD), Cell::maybe(it.branch.as_ref()), peers, (&it.path).into()]
            };
            ui.report(&json!({"worktrees": worktrees}), |page| {
                page.table(&["NAME", "BRANCH", "PEERS", "PATH"], worktrees.iter().map(row));
            })?;
        }
        Worktree::Add { name, branch, from } => {
            let made = hub.add_worktree(&Add { name, branch, from })?;
            let set_up = set_up(hub)?;
            ui.report(&Added { worktree: &made, init: set_up.as_ref() }, |page| {
                let branch = made.branch.as_deref().unwrap_or_default();
                page.line(format_args!("Made {}, on branch {branch}. Start an agent there.", made.path));
                if let Some(done) = set_up.as_ref().filter(|done| !done.files.is_empty()) {
                    setup::render_init(page, done);
                    setup::render_next(page, done);
                }
            })?;
        }
        Worktree::Remove { name, keep_branch } => {
            let removed = hub.remove_worktree(&name, keep_branch)?;
            let branch = match &removed.worktree.branch {
                Some(branch) if removed.branch_deleted => format!(" and branch {branch}"),
                Some(branch) => format!(", and kept branch {branch}"),
                None => String::new(),
            };
            ui.report(&removed, |page| page.line(format_args!("Removed {}{branch}.", removed.worktree.path)))?;
        }
    }
    Ok(())
}

/// Gives a new work tree what `init` gave the others. Only for the person may that go beyond ahub's hidden files.
fn set_up(hub: &Hub) -> Result<Option<Initialized>> {
    if *hub.caller() == Caller::Person && init::has_run(hub) {
        return init::run(hub, Clients::Named(&[]), false).map(Some);
    }
    init::extend(hub.project());
    Ok(None)
}
