//! Work outlives a session of the real Claude Code, which cannot stop on an order too early.

use serde_json::json;

use crate::harness::{Step, claude, isolated};

#[test]
fn a_killed_sessions_task_is_taken_over_and_its_late_write_is_refused() {
    isolated(|world| {
        let (path, old_session) = (world.repo.join("LICENSE"), "6f1d1c0e-5b7a-4c58-9d53-0d2f1a7c9e41");
        world.ahub(&["up"]);
        let begins = world.script([
            claude::mcp("hub_task_propose", json!({"title": "Retitle", "owner": "me", "refs": {"paths": ["LICENSE"]}})),
            claude::read(&path),
            claude::edit(&path, "MIT License", "The MIT License"),
            claude::mcp("hub_checkpoint", json!({"id": 1, "text": "The title is done", "next": "Add the short name"})),
            Step::Hold,
        ]);
        let first = claude::start(world, &world.repo, &["--session-id", old_session], &begins);
        begins.heard(4);
        first.kill();

        let carries_on = world.script([
            claude::mcp("hub", json!({"args": ["task", "takeover", "1", "--generation", "1"]})),
            claude::read(&path),
            claude::edit(&path, "The MIT License", "The MIT License (MIT)"),
            Step::Hold,
            claude::mcp("hub_task_done", json!({"id": 1, "summary": "Both are done"})),
        ]);
        let second = claude::start(world, &world.repo, &[], &carries_on);
        carries_on.heard(3);
        let briefed = r#"Left unfinished by claude: task 1 "Retitle". Next: "Add the short name"."#;
        assert!(carries_on.heard(0).contains(briefed), "{}", carries_on.heard(0));

        let late = world.script([claude::mcp("hub_task_done", json!({"id": 1, "summary": "Mine"}))]);
        claude::start(world, &world.repo, &["--resume", old_session], &late).expect_exit(0);
        assert!(late.told(0).contains(r#"claude-2 took over task 1 "Retitle". Stop work on it"#), "{}", late.told(0));
        assert!(late.heard(1).contains("task 1 has passed to claude-2 (generation 2)"), "{}", late.heard(1));

        carries_on.release();
        second.expect_exit(0);
        assert_eq!(world.ahub_json(&["task", "show", "1"])["state"], "in_review");
        assert!(world.read("LICENSE").starts_with("The MIT License (MIT)"));
    });
}

#[test]
fn the_stop_gate_sends_claude_back_and_lets_go() {
    isolated(|world| {
        world.commit(&[(".agenthub/intents.toml", &world.ahub(&["order", "template"]))]);
        world.ahub(&["up"]);
        let asks = || Step::Say("The checks pass. Should I merge it?".into());
        let script = world.script_on("merge 412 now", [asks(), asks(), asks()]);
        let printed = claude::start(world, &world.repo, &[], &script).expect_exit(0);

        assert_eq!(printed.trim(), "The checks pass. Should I merge it?");
        assert!(script.told(0).contains(r#"That is an order: task 1 "merge 412" is yours"#), "{}", script.told(0));
        for stop in [1, 2] {
            assert!(script.told(stop).contains("You are stopping on a question"), "{}", script.heard(stop));
        }
    });
}
