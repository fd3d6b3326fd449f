//! `ahub --help`: the daily commands first, and the rest in groups.

use std::fmt::Write;

use clap::CommandFactory;

use super::Cli;

const GROUPS: [(&str, &[&str]); 13] = [
    ("Every day", &["up", "status", "board", "turns", "undo", "say", "problems", "ui", "console"]),
    ("Tasks and peers", &["task", "review", "roster", "run", "check-path", "preflight", "request"]),
    ("Catching up and remembering", &["brief", "overview", "report", "remember", "memory", "ask"]),
    ("Git", &["blame", "commit", "conflicts", "worktree", "bisect"]),
    ("Running a team", &["backlog", "release", "route", "budget", "deliverables", "land", "order", "tick"]),
    ("Starting agents", &["agents", "claude", "codex", "kimi", "qwen", "gemini", "opencode", "pi", "local", "acp"]),
    ("Headless peers", &["watch", "permit", "stop"]),
    ("Messages", &["inbox", "queue", "pause", "resume", "tail"]),
    ("Other machines and history", &["sync", "import", "export", "backup", "restore", "compact"]),
    ("Editors, scripts and other projects", &["serve", "token", "projects"]),
    ("Setting up", &["demo", "init", "setup", "doctor", "uninstall", "settings", "completions"]),
    ("The daemon and the log", &["logs", "restart", "kill", "git"]),
    ("Run by clients and by git", &["hook", "status-line", "mcp", "git-hook"]),
];

/// The whole command line, with the grouped overview as its help.
pub fn command() -> clap::Command {
    let command = Cli::command();
    let (heading, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut overview = String::new();
    for (title, names) in GROUPS {
        let _ = writeln!(overview, "{heading}{title}:{heading:#}");
        for found in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = found.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(overview, "  {literal}{:<12}{literal:#} {about}", found.get_name());
        }
        overview.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{overview}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command
        .help_template(template)
        .after_help("New here? `ahub demo` shows what it does, and `ahub up` sets up a repository.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_a_group() {
        command().debug_assert();
        let command = command();
        let shown = command.get_subcommands().filter(|it| !it.is_hide_set()).map(clap::Command::get_name);
        let ungrouped: Vec<_> = shown.filter(|name| !GROUPS.iter().any(|(_, names)| names.contains(name))).collect();
        assert_eq!(ungrouped, [""; 0]);
    }
}
