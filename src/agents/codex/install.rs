//! Setting up Codex.
//!
//! It reads `.codex/config.toml` from the work tree it is in, but `.codex/hooks.json` from the main one, and both
//! only once the person trusts them.

use std::path::Path;
use std::rc::Rc;

use super::Codex;
use super::app_server::{self, View};
use crate::agents::install::{
    Entry, Finding, Hooks, Installer, Malformed, Owner, Placement, Reach, Seed, Site, TomlServer, strict_json_fault,
    top,
};
use crate::sys::Result;

const HOOKS: Hooks = Hooks {
    client: "codex",
    template: include_str!("../../../templates/codex-all-hooks.json"),
    only: None,
    with_status_line: false,
    lists: &[],
};
const HOOKS_FILE: &str = ".codex/hooks.json";
const ANCHOR: Seed = Seed {
    purpose: "link to the main work tree's hooks",
    text: "Codex runs the main work tree's hooks here only while this directory exists. `ahub init` made it.\n",
};
const TRUST_FOLDER: &str = "start `codex` here and choose \"Trust and continue\"";
const TRUST_HOOKS: &str = "start `codex` here and trust ahub's hooks when it says \"Hooks need review\"";

impl Installer for Codex {
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let home = site.client_dir("CODEX_HOME", ".codex");
        let hooks: Rc<dyn Entry> = Rc::new(HOOKS);
        let (mut plan, hooks_serve) = site.repository_files(Reach::Main, HOOKS_FILE, &hooks, true)?;
        plan.push(site.home_file(home.join("hooks.json"), Rc::new(home_hooks(site)), !hooks_serve));

        let server: Rc<dyn Entry> = Rc::new(TomlServer { needed_by: None });
        let (servers, servers_serve) = site.repository_files(Reach::Each, ".codex/config.toml", &server, true)?;
        let home_server = Rc::new(TomlServer { needed_by: Some(site.id()) });
        plan.extend(servers.into_iter().chain([site.home_file(home.join("config.toml"), home_server, !servers_serve)]));

        // Without a `.codex` directory of its own, a linked work tree gets no hooks from the main one.
        let anchor: Rc<dyn Entry> = Rc::new(ANCHOR);
        let (anchors, _) = site.repository_files(Reach::Each, ".codex/ahub.txt", &anchor, false)?;
        for (worktree, mut anchor) in site.worktrees.iter().zip(anchors) {
            if !hooks_serve || servers_serve || Some(worktree) == site.main() {
                anchor.withdraw();
            }
            plan.push(anchor);
        }
        Ok(plan)
    }

    fn next_step(&self, fresh: &[&Placement]) -> Option<&'static str> {
        let step = "Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.";
        fresh.iter().any(|it| it.is_in_use() && holds_hooks(&it.path)).then_some(step)
    }

    fn objection(&self, path: &Path) -> Option<Malformed> {
        let content = std::fs::read_to_string(path).ok().filter(|_| holds_hooks(path))?;
        if content.starts_with('\u{feff}') {
            Some(Malformed::after("", "a byte-order mark"))
        } else {
            strict_json_fault(path)
        }
    }

    fn check(&self, site: &Site, plan: &[Placement]) -> Vec<Finding> {
        let needs_folder = plan.iter().any(|it| it.is_in_use() && it.owner != Owner::Home);
        // The rules for trust are Codex's own and change between versions, so it is asked rather than imitated.
        match app_server::view_from(top(&site.project)) {
            Ok(view) => judge(site, &view, needs_folder),
            Err(err) => {
                vec![Finding::note(format!("trust in the hooks is unknown: {err}"), "look under /hooks in Codex")]
            }
        }
    }
}

fn home_hooks(site: &Site) -> Hooks {
    Hooks { only: Some(site.id()), ..HOOKS }
}

fn holds_hooks(path: &Path) -> bool {
    path.ends_with("hooks.json")
}

fn judge(site: &Site, view: &View, needs_folder: bool) -> Vec<Finding> {
    let hooks = home_hooks(site);
    let ours: Vec<_> = view.hooks.iter().filter(|hook| hooks.is_run_by(&hook.command)).collect();
    let count = |is_counted: fn(&app_server::Hook) -> bool| ours.iter().filter(|hook| is_counted(hook)).count();
    let (untrusted, disabled) = (count(|hook| !hook.is_trusted()), count(|hook| !hook.enabled));
    let server = &view.config["mcp_servers"]["ahub"];
    let mut findings = Vec::new();
    let mut problem = |message: &str, remedy: &str| findings.push(Finding::problem(message, remedy));

    if view.config["features"]["hooks"] == false {
        problem("`features.hooks = false` stops the hooks", "remove that setting from Codex's config.toml");
    } else if view.skips_project && needs_folder {
        problem("Codex does not trust this folder, so it skips ahub's settings", TRUST_FOLDER);
    } else if ours.len() != hooks.events().len() {
        let message = format!("Codex finds {} of ahub's hooks, not {}", ours.len(), hooks.events().len());
        problem(&message, "run `ahub init`, and remove any that are left over from the files under /hooks in Codex");
    }
    if untrusted > 0 {
        problem(&format!("Codex skips {untrusted} of ahub's hooks as new or changed"), TRUST_HOOKS);
    }
    if disabled > 0 {
        problem(&format!("{disabled} of ahub's hooks are switched off"), "enable them under /hooks in Codex");
    }
    if server["enabled"] == false {
        problem("the MCP server is switched off", "remove `enabled = false` from `mcp_servers.ahub`");
    }
    if findings.is_empty() {
        findings.push(Finding::ok("Codex trusts the hooks"));
    }
    findings
}
