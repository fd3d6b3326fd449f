//! The board runs the real clients as a team, with nobody at the keyboard.

use serde_json::json;

use crate::harness::{Script, Step, World, claude, codex, eventually, isolated};

fn codex_calls(tool: &str, input: serde_json::Value) -> Step {
    codex::in_code_mode(codex::mcp(tool, input))
}

#[track_caller]
fn await_task(world: &World, id: &str, state: &str, owner: &str) {
    eventually(|| {
        let task = world.ahub_json(&["task", "show", id]);
        let seen = || format!("{task:#}\n{}{}", world.ahub(&["status"]), world.ahub(&["logs"]));
        if task["state"] == state && task["owner"] == owner { Ok(()) } else { Err(seen()) }
    });
}

/// The header of the notice that started a script, less its age and id.
fn notice(script: &Script) -> String {
    let told = script.told(0);
    told.lines().find(|line| line.contains(&script.prompt)).unwrap().split_once("): ").unwrap().1.into()
}

#[test]
fn claude_implements_the_check_runs_codex_reviews_and_the_next_task_is_released() {
    isolated(|world| {
        let path = world.repo.join("LICENSE");
        world.ahub(&["up"]);
        world.ahub(&["settings", "set", "checks.implement", "grep -q 'The MIT License' LICENSE"]);
        let (_claude, codex) = (claude::open(world), codex::open_and_trust(world));
        codex.play([]);

        let implements = world.script_on(
            "\"Retitle the licence\" is offered to you",
            [
                claude::mcp("hub_task_accept", json!({"id": 1})),
                claude::read(&path),
                claude::edit(&path, "MIT License", "The MIT License"),
                claude::mcp("hub_task_done", json!({"id": 1, "summary": "Retitled."})),
            ],
        );
        let reviews = world.script_on(
            "wants a review of task 1",
            [
                codex_calls("hub", json!({"args": ["review", "brief", "1"]})),
                codex_calls("hub_review", json!({"id": 1, "verdict": "approved"})),
            ],
        );
        let goes_on =
            world.script_on("\"Announce it\" is offered to you", [claude::mcp("hub_task_accept", json!({"id": 2}))]);
        world.ahub(&["task", "propose", "Retitle the licence"]);
        world.ahub(&["task", "propose", "Announce it", "--after", "1"]);
        world.ahub(&["settings", "set", "roles.codex", "reviewer"]);
        world.ahub(&["settings", "set", "roles.claude", "implementer"]);

        await_task(world, "2", "in_progress", "claude");
        let task = world.ahub_json(&["task", "show", "1"]);
        assert_eq!([&task["state"], &task["reviewer"], &task["check"]["state"]], ["approved", "codex", "passed"]);
        assert!(reviews.heard(1).contains("+The MIT License"), "{}", reviews.heard(1));
        insta::assert_snapshot!([implements, reviews, goes_on].each_ref().map(notice).join("\n"), @r#"
        task 1 "Retitle the licence" is offered to you. Accept or decline it.
        claude wants a review of task 1 "Retitle the licence": "Retitled.". `ahub review brief 1` has what you need.
        task 2 "Announce it" is offered to you. Accept or decline it.
        "#);
    });
}

#[test]
fn a_usage_limit_error_hands_the_work_over() {
    isolated(|world| {
        let path = world.repo.join("LICENSE");
        world.ahub(&["up"]);
        let (_claude, codex) = (claude::open(world), codex::open_and_trust(world));
        codex.play([Step::Report { used_percent: 42 }]);
        let codex_quota = || world.ahub_json(&["budget"])["peers"][1].take();
        assert_eq!(codex_quota()["windows"][0]["used"], 0.42);

        world.script_on(
            "is offered to you",
            [
                claude::mcp("hub_task_accept", json!({"id": 1})),
                claude::read(&path),
                claude::edit(&path, "MIT License", "The MIT License"),
                claude::mcp("hub_checkpoint", json!({"id": 1, "text": "Retitled", "next": "Sign it"})),
                Step::Limit,
            ],
        );
        let takes_over = world
            .script_on("passes to you", [codex_calls("hub_task_accept", json!({"id": 1})), Step::Hold, Step::Limit]);
        world.ahub(&["settings", "set", "roles.claude", "implementer"]);
        world.ahub(&["task", "propose", "Retitle the licence"]);
        world.ahub(&["settings", "set", "roles.codex", "implementer"]);

        await_task(world, "1", "in_progress", "codex");
        insta::assert_snapshot!(notice(&takes_over), @r#"task 1 "Retitle the licence" passes to you, because claude is out of quota. The last checkpoint, by claude: "Retitled", next: "Sign it" (in full: `ahub task show 1`). So far it has changed LICENSE: `ahub task diff 1`. Accept or decline it."#);
        takes_over.release();
        let until = eventually(|| Some(codex_quota()).filter(|it| it["paused"] == true).ok_or_else(|| world.turns()));
        assert_eq!(until["until"], "2100-01-01T00:01:00Z");
    });
}

#[test]
fn claude_shows_the_persons_status_line_through_ahubs() {
    isolated(|world| {
        let file = world.home.join(".claude/settings.json");
        let mut settings: serde_json::Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        world.ahub(&["up"]);
        let terminal = claude::open(world);
        terminal.play([]);
        terminal.wait_for("ahub: claude");

        settings["statusLine"] = json!({"type": "command", "command": "grep -q session_id && echo my own line"});
        std::fs::write(file, settings.to_string()).unwrap();
        terminal.play([]);
        terminal.wait_for("my own line");
    });
}
