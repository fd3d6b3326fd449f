//! Claude Code: starting it as a person would, and the calls its model can make.

use std::path::Path;

use serde_json::{Value, json};

use super::world::{Running, write};
use super::{Script, Step, Terminal, World};

pub(super) const VARIABLES: [(&str, &str); 4] = [
    ("ANTHROPIC_API_KEY", "dummy"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ("DISABLE_AUTOUPDATER", "1"),
];

/// The home of someone who has used Claude Code here. They allow its own tools, and say nothing of ahub's.
pub(super) fn sign_in(world: &World) {
    let state = json!({
        "hasCompletedOnboarding": true,
        "hasSeenAutoDefaultNudge": true,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {world.repo.to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    write(&world.home.join(".claude.json"), &format!("{state:#}"));
    let settings = json!({"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"]}});
    write(&world.home.join(".claude/settings.json"), &format!("{settings:#}"));
}

pub fn start(world: &World, dir: &Path, flags: &[&str], script: &Script) -> Running {
    world.spawn(world.command("claude", dir).args(["-p", &script.prompt]).args(flags))
}

/// One headless session of one turn.
#[track_caller]
pub fn run(world: &World, dir: &Path, steps: impl IntoIterator<Item = Step>) -> Script {
    let script = world.script(steps);
    assert_eq!(start(world, dir, &[], &script).expect_exit(0).trim(), script.ending);
    script
}

/// The terminal UI, ready for a prompt.
#[track_caller]
pub fn open(world: &World) -> Terminal<'_> {
    let terminal = Terminal::open(world, &world.repo, &["claude"]);
    terminal.wait_for("accept edits on");
    terminal
}

pub fn mcp(tool: &str, input: Value) -> Step {
    Step::call(&format!("mcp__ahub__{tool}"), input)
}

pub fn shell(command: &str) -> Step {
    Step::call("Bash", json!({"command": command}))
}

pub fn read(path: &Path) -> Step {
    Step::call("Read", json!({"file_path": path}))
}

/// The client refuses this unless the session has read the file.
pub fn edit(path: &Path, old: &str, new: &str) -> Step {
    Step::call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

pub fn subagent(script: &Script) -> Step {
    let task = json!({
        "description": "Delegate", "prompt": script.prompt, "subagent_type": "general-purpose",
        "run_in_background": false,
    });
    Step::call("Agent", task)
}
