//! Codex: starting it as a person would, and the calls its model can make.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use super::world::{Running, write};
use super::{Script, Step, Terminal, World};

pub(super) const VARIABLES: [(&str, &str); 1] = [("SCRIPTED_API_KEY", "dummy")];

/// Calls tools directly.
const DIRECT_MODEL: &str = "gpt-5.5";
/// Calls tools from JavaScript. The terminal UI would open by offering it as an upgrade.
const CODE_MODE_MODEL: &str = "gpt-6.2-sol";

/// The status line, which the terminal UI shows once its session has started.
const READY: &str = "GPT-6.2-Sol default";

/// The home of someone who has used Codex, but not yet in this repository.
pub(super) fn sign_in(world: &World) {
    let url = &world.model.url;
    let config = format!(
        r#"model = "{DIRECT_MODEL}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
plugins = false
apps = false
daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
"#
    );
    write(&world.home.join(".codex/config.toml"), &config);
}

pub fn configure(world: &World, change: impl FnOnce(String) -> String) {
    let path = world.home.join(".codex/config.toml");
    write(&path, &change(std::fs::read_to_string(&path).unwrap()));
}

pub fn use_code_mode(world: &World) {
    configure(world, |config| config.replace(DIRECT_MODEL, CODE_MODE_MODEL));
}

/// Stores what Codex stores when the person trusts the folder.
pub fn trust_project(world: &World, dir: &Path) {
    configure(world, |config| format!("{config}\n[projects.{}]\ntrust_level = \"trusted\"\n", json!(dir)));
}

/// Stores what Codex stores when the person trusts all the hooks that it finds from `dir`.
pub fn trust_hooks(world: &World, dir: &Path) {
    let mut server = world.command("codex", dir);
    server.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = server.spawn().unwrap();
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "0"}}});
    let list = json!({"id": 2, "method": "hooks/list", "params": {"cwds": [dir]}});
    writeln!(server.stdin.as_ref().unwrap(), "{hello}\n{list}").unwrap();
    let lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let listed = replies.find(|reply| reply["id"] == 2).unwrap();
    server.wait().unwrap();
    configure(world, |config| {
        let mut config: toml_edit::DocumentMut = config.parse().unwrap();
        for hook in listed["result"]["data"][0]["hooks"].as_array().unwrap() {
            let (key, hash) = (hook["key"].as_str().unwrap(), hook["currentHash"].as_str().unwrap());
            config["hooks"]["state"][key]["trusted_hash"] = toml_edit::value(hash);
        }
        config.to_string()
    });
}

/// Does both things that `ahub init` leaves to the person.
pub fn trust(world: &World) {
    trust_project(world, &world.repo);
    trust_hooks(world, &world.repo);
}

pub fn start(world: &World, dir: &Path, args: &[&str], script: &Script) -> Running {
    world.spawn(world.command("codex", dir).arg("exec").args(args).arg(&script.prompt))
}

/// One headless session of one turn.
#[track_caller]
pub fn run(world: &World, dir: &Path, steps: impl IntoIterator<Item = Step>) -> Script {
    let script = world.script(steps);
    assert_eq!(start(world, dir, &[], &script).expect_exit(0).trim(), script.ending);
    script
}

/// The terminal UI on its first start here, with its two questions answered.
#[track_caller]
pub fn open_and_trust(world: &World) -> Terminal<'_> {
    use_code_mode(world);
    let terminal = Terminal::open(world, &world.repo, &["codex"]);
    terminal.wait_for("› 1. Trust and continue");
    terminal.press("Enter");
    terminal.wait_for("Hooks need review");
    terminal.press("2");
    terminal.wait_for("› 2. Trust all and continue");
    terminal.press("Enter");
    terminal.wait_for(READY);
    terminal
}

/// Another terminal, which shares the first one's background server.
#[track_caller]
pub fn open_again(world: &World) -> Terminal<'_> {
    let terminal = Terminal::open(world, &world.repo, &["codex"]);
    terminal.wait_for(READY);
    terminal
}

/// A terminal that runs its session itself, with no background server.
#[track_caller]
pub fn open_alone(world: &World) -> Terminal<'_> {
    use_code_mode(world);
    trust(world);
    let terminal = Terminal::open(world, &world.repo, &["codex", "--no-daemon"]);
    terminal.wait_for(READY);
    terminal
}

pub fn mcp(tool: &str, input: Value) -> Step {
    Step::Call { namespace: Some("mcp__ahub"), tool: tool.to_owned(), input }
}

pub fn shell(command: &str) -> Step {
    // A login shell would take its PATH from the machine's profile.
    Step::call("exec_command", json!({"cmd": command, "login": false}))
}

/// A patch that replaces one whole line.
pub fn patch(path: &str, old: &str, new: &str) -> String {
    format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n")
}

pub fn edit(path: &str, old: &str, new: &str) -> Step {
    Step::call("apply_patch", patch(path, old, new))
}

/// Returns at once, and the subagent works on.
pub fn subagent(script: &Script) -> Step {
    Step::Call {
        namespace: Some("multi_agent_v1"),
        tool: "spawn_agent".into(),
        input: json!({"message": script.prompt}),
    }
}

/// The same call, made from JavaScript as a model in code mode makes it.
pub fn in_code_mode(step: Step) -> Step {
    let (namespace, tool, input) = match step {
        Step::Call { namespace, tool, input } => (namespace, tool, input),
        Step::RepeatUntil(text, step) => return Step::RepeatUntil(text, in_code_mode(*step).into()),
        other => return other,
    };
    let prefix = namespace.map(|namespace| format!("{namespace}__")).unwrap_or_default();
    Step::call("exec", format!("text(await tools.{prefix}{tool}({input}));"))
}
