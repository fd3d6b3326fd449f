//! Three vendors' agents, all headless, take a plan from the board to approval.

use serde_json::json;

use crate::harness::{Agent, Script, Step, World, codex, eventually, isolated};

const ROUTING: &str = r#"
classes.implement = { peers = ["claude"], reviewers = ["gemini"] }
classes.test = { peers = ["codex"], reviewers = ["gemini"] }
"#;
/// Each task's class, and the tasks that it comes after.
const PLAN: [(&str, &[&str]); 6] = [
    ("implement", &[]),
    ("implement", &["1"]),
    ("test", &["1"]),
    ("implement", &["2", "3"]),
    ("test", &["4"]),
    ("implement", &["5"]),
];

fn done(agent: Agent, id: u32) -> Step {
    agent.mcp("hub_task_done", json!({"id": id.to_string(), "summary": "Written."}))
}

/// Accepts the task when it is offered, writes its file, and goes on with `then`.
fn works_on(world: &World, agent: Agent, id: u32, then: impl IntoIterator<Item = Step>) -> Script {
    let write = agent.shell(&format!("echo part-{id} > part{id}.txt"));
    let steps = [agent.mcp("hub_task_accept", json!({"id": id.to_string()})), write];
    world.script_on(&format!("\"Part {id}\" is offered to you"), steps.into_iter().chain(then))
}

fn reviews(world: &World, id: u32) -> Script {
    let brief = Agent::Gemini.mcp("hub", json!({"args": ["review", "brief", id.to_string()]}));
    let approve = Agent::Gemini.mcp("hub_review", json!({"id": id.to_string(), "verdict": "approved"}));
    world.script_on(&format!("wants a review of task {id}"), [brief, approve])
}

#[track_caller]
fn await_approval(world: &World, id: &str) {
    let seen = || ["board", "status", "logs"].map(|command| world.ahub(&[command])).concat();
    eventually(|| if world.ahub_json(&["task", "show", id])["state"] == "approved" { Ok(()) } else { Err(seen()) });
}

#[test]
fn six_tasks_are_approved_through_a_kill_and_a_restart() {
    isolated(|world| {
        use Agent::{Claude, Codex, Gemini};
        Gemini.install(world);
        world.commit(&[(".agenthub/routing.toml", ROUTING)]);
        world.ahub(&["up"]);
        codex::trust(world);
        // This comes first, because its prompt quotes the offer too.
        let carries_on = world.script_on("Your process ended in the middle of a turn", [done(Claude, 4)]);
        for (agent, id) in [(Claude, 1), (Claude, 2), (Codex, 5), (Claude, 6)] {
            works_on(world, agent, id, [done(agent, id)]);
        }
        let third = works_on(world, Codex, 3, [Step::Hold, done(Codex, 3)]);
        let dies = works_on(world, Claude, 4, [Claude.shell("echo \"<$CLAUDE_PID>\""), Step::Hold]);
        let briefs: Vec<_> = (1..=6).map(|id| reviews(world, id)).collect();
        for (id, (class, after)) in (1..).zip(PLAN) {
            let title = format!("Part {id}");
            let after = after.iter().flat_map(|id| ["--after", id]);
            world.ahub(&["task", "propose", &title, "--class", class].into_iter().chain(after).collect::<Vec<_>>());
        }
        for agent in [Gemini, Codex, Claude] {
            world.ahub(&[agent.name(), "--mode", "headless", "--unattended"]);
        }

        await_approval(world, "1");
        await_approval(world, "2");
        third.release();
        await_approval(world, "3");

        let printed = dies.heard(3);
        let pid = &regex::Regex::new("<([0-9]+)>").unwrap().captures(&printed).unwrap()[1];
        // Paused, Codex leaves the fifth task until after the restart.
        world.ahub(&["pause", "codex"]);
        world.run(world.command("sh", &world.repo).args(["-c", &format!("kill -9 {pid}")]));
        assert!(carries_on.heard(0).contains("\"Part 4\""), "{}", carries_on.heard(0));
        await_approval(world, "4");

        let daemon = || world.ahub_json(&["status"])["daemon"]["pid"].as_u64().unwrap();
        let before = daemon();
        world.ahub(&["restart"]);
        assert_ne!(daemon(), before);
        world.ahub(&["resume", "codex"]);
        await_approval(world, "5");
        await_approval(world, "6");

        for (id, brief) in (1..).zip(briefs) {
            let task = world.ahub_json(&["task", "show", &id.to_string()]);
            let owner = if task["class"] == "test" { "codex" } else { "claude" };
            assert_eq!([&task["owner"], &task["reviewer"]], [owner, "gemini"]);
            assert!(brief.heard(1).contains(&format!("+part-{id}")), "{}", brief.heard(1));
        }
    });
}
