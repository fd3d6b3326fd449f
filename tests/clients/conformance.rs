//! What every client must be able to do.

use serde_json::json;

use crate::harness::{Agent, World, codex, isolated};

fn tools(world: &World, agent: Agent) {
    agent.install(world);
    world.commit(&[("a.txt", "one\n")]);
    world.ahub(&["init"]);
    codex::trust(world);
    let path = world.repo.join("a.txt");
    let claim = agent.mcp("hub_task_propose", json!({"title": "Count", "owner": "me"}));
    let script =
        world.script([claim, agent.read(&path), agent.edit(&path, "one", "uno"), agent.shell("echo two > b.txt")]);
    agent.run(world, &script);
    assert_eq!([world.read("a.txt"), world.read("b.txt")], ["uno\n", "two\n"]);
}

macro_rules! conformance {
    ($($client:ident: $agent:expr),*) => {$(
        mod $client {
            use super::*;

            #[test]
            fn plain() {
                isolated(|world| tools(world, $agent));
            }
        }
    )*};
}

conformance!(
    claude: Agent::Claude, codex_cli: Agent::Codex, kimi: Agent::Kimi, qwen: Agent::Qwen, gemini: Agent::Gemini,
    opencode: Agent::Opencode, pi: Agent::Pi
);
