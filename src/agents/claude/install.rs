//! Setting up Claude Code.
//!
//! It reads the main work tree's `.claude/settings.local.json` from every work tree and subdirectory, but
//! `.claude/settings.json` only where it starts, and `.mcp.json` from there upwards.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::Claude;
use crate::agents::install::{
    Entry, Finding, Hooks, Installer, JsonServer, Malformed, Placement, Program, Reach, Site, foreign_status_line,
    program_in, read_json, strict_json_fault, top,
};
use crate::agents::switch::{self, DISABLE_VARIABLE};
use crate::sys::Result;

const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
const TEAM_SETTINGS: &str = ".claude/settings.json";
const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

const TOOLS: &str = "mcp__ahub";
const ALLOW_TOOLS: (&[&str], &str) = (&["permissions", "allow"], TOOLS);
const HOOKS: Hooks = Hooks {
    client: "claude",
    template: include_str!("../../../templates/claude-all-hooks.json"),
    only: None,
    with_status_line: false,
    lists: &[ALLOW_TOOLS, (&["enabledMcpjsonServers"], "ahub")],
};

impl Installer for Claude {
    fn plan(&self, site: &Site) -> Result<Vec<Placement>> {
        let hooks: Rc<dyn Entry> = Rc::new(HOOKS);
        let team: Vec<_> = site.worktrees.iter().map(|it| site.team_file(it, TEAM_SETTINGS, hooks.clone())).collect();
        let team_has_hooks = team.iter().any(Placement::is_in_use);
        // A committed file must not choose a command for ahub to run, so ahub does not stand in front of the team's.
        let with_status_line = team_status_line(site).is_none();
        let own_hooks: Rc<dyn Entry> = Rc::new(Hooks { with_status_line, ..HOOKS });
        let (mut local, local_serves) = site.repository_files(Reach::Main, LOCAL_SETTINGS, &own_hooks, false)?;
        if team_has_hooks {
            // The team's hooks miss subdirectories. Where both files apply, one and the same command runs once.
            for placement in &mut local {
                placement.program = Program::portable();
            }
        }
        let home_hooks = Rc::new(Hooks { only: Some(site.id()), lists: &[ALLOW_TOOLS], ..HOOKS });
        let home = site.home_file(user_settings(site), home_hooks, !local_serves && !team_has_hooks);

        let server: Rc<dyn Entry> = Rc::new(JsonServer::default());
        let (mut servers, servers_serve) = site.repository_files(Reach::Each, ".mcp.json", &server, true)?;
        if !local_serves {
            // Only the repository's settings should approve a server in `.mcp.json`.
            servers.iter_mut().for_each(Placement::withdraw);
        }
        let home_server =
            Rc::new(JsonServer { under: vec!["projects".into(), project_key(site)], ..JsonServer::default() });
        servers.push(site.home_file(user_state(site), home_server, !(local_serves && servers_serve)));
        Ok([local, team, vec![home], servers].concat())
    }

    fn objection(&self, path: &Path) -> Option<Malformed> {
        let is_own = path.iter().rev().take(2).any(|part| part == ".claude" || part == ".mcp.json");
        is_own.then(|| strict_json_fault(path)).flatten()
    }

    fn check(&self, site: &Site, _: &[Placement]) -> Vec<Finding> {
        let mut findings = switches(site);
        if program_in(&user_settings(site), &HOOKS).is_some() {
            let message = format!("{} runs `ahub hook claude` as well", site.show(&user_settings(site)));
            findings.push(Finding::problem(message, "remove those hooks, or each event is handled twice"));
        }
        if holds(&read_json(&user_state(site))["projects"][project_key(site)]["disabledMcpServers"], "ahub") {
            findings
                .push(Finding::problem("the MCP server is switched off", "enable `ahub` under /mcp in Claude Code"));
        }
        if let Some(path) = team_status_line(site) {
            let message = format!("{} sets the status line, so ahub gets no quota readings", site.show(&path));
            findings.push(Finding::note(message, "move it to your own settings, and run `ahub init`"));
        }
        findings
    }
}

/// The team's file that has a status line.
fn team_status_line(site: &Site) -> Option<PathBuf> {
    let mut files = site.worktrees.iter().map(|worktree| top(worktree).join(TEAM_SETTINGS));
    files.find(|path| foreign_status_line(&read_json(path)).is_some())
}

/// Settings that turn ahub's hooks or tools off.
fn switches(site: &Site) -> Vec<Finding> {
    let by_precedence = [
        PathBuf::from(MANAGED_SETTINGS),
        top(site.base()).join(LOCAL_SETTINGS),
        top(&site.project).join(TEAM_SETTINGS),
        user_settings(site),
    ];
    let files = by_precedence.map(|path| (read_json(&path), path));
    let problem = |path: &Path, setting: &str, effect: &str| {
        Finding::problem(format!("`{setting}` in {} {effect}", site.show(path)), "remove that setting")
    };
    let mut findings = Vec::new();
    for (setting, files) in [("disableAllHooks", &files[..]), ("allowManagedHooksOnly", &files[..1])] {
        let decides = files.iter().find(|(settings, _)| settings[setting].is_boolean());
        if let Some((_, path)) = decides.filter(|(settings, _)| settings[setting] == true) {
            findings.push(problem(path, setting, "stops the hooks"));
        }
    }
    for (settings, path) in &files {
        if settings["env"][DISABLE_VARIABLE].as_str().is_some_and(switch::disables) {
            findings.push(problem(path, "env.AHUB_DISABLE", "silences the hooks"));
        }
        if holds(&settings["disabledMcpjsonServers"], "ahub") {
            findings.push(problem(path, "disabledMcpjsonServers", "stops the MCP server"));
        }
        if holds(&settings["permissions"]["deny"], TOOLS) {
            findings.push(problem(path, "permissions.deny", "forbids ahub's tools"));
        }
    }
    findings
}

fn holds(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|value| value == item))
}

fn user_settings(site: &Site) -> PathBuf {
    site.client_dir("CLAUDE_CONFIG_DIR", ".claude").join("settings.json")
}

/// Holds what `claude mcp add --scope local` adds.
fn user_state(site: &Site) -> PathBuf {
    site.client_dir("CLAUDE_CONFIG_DIR", "").join(".claude.json")
}

/// Names all the work trees of a clone in [`user_state`].
fn project_key(site: &Site) -> String {
    site.main().map_or(site.project.common_dir.as_path(), top).to_string_lossy().into_owned()
}
