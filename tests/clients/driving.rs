//! Approvals, steering and forgetting, with real clients that are headless.

use serde_json::Value;

use crate::harness::{Agent, Step, World, codex, eventually, isolated};

fn start(world: &World, agent: Agent, flags: &[&str]) -> String {
    agent.install(world);
    world.commit(&[("a.txt", "one\ntwo\n")]);
    world.ahub(&["settings", "set", "task_sweep.desktop", "false"]);
    world.ahub(&[&[agent.name(), "--mode", "headless"], flags].concat());
    format!("@{}", agent.name())
}

/// Answers the next request, which must show `text`.
#[track_caller]
fn answer(world: &World, text: &str, verdict: &str) {
    let request = eventually(|| {
        let printed = world.command("ahub", &world.repo).args(["problems", "--json"]).output().unwrap().stdout;
        let problems: Value = serde_json::from_slice(&printed).unwrap();
        let found = problems["problems"].as_array().unwrap().iter().find(|it| it["kind"] == "approval");
        found.map(|it| it["request"].clone()).ok_or_else(|| world.turns())
    });
    assert!(request["detail"].as_str().unwrap().contains(text), "{request}");
    world.ahub(&["permit", &request["id"].to_string(), verdict]);
}

#[track_caller]
fn await_rest(world: &World, turns: usize) {
    eventually(|| {
        let seen = world.turns();
        if seen.matches("completed").count() == turns && !seen.contains("running") { Ok(()) } else { Err(seen) }
    });
}

fn each_change_is_asked_about_once(world: &World, agent: Agent) {
    let (to, path) = (start(world, agent, &[]), world.repo.join("a.txt"));
    let mut steps = Vec::from_iter((agent != Agent::Codex).then(|| agent.read(&path)));
    steps.extend([agent.edit(&path, "two", "zwei"), agent.shell("touch allowed"), agent.shell("touch denied")]);
    world.ahub(&["say", &to, &world.script(steps).prompt]);
    for (text, verdict) in [("+zwei", "allow"), ("touch allowed", "allow"), ("touch denied", "deny")] {
        answer(world, text, verdict);
    }
    eventually(|| Some(world.turns()).filter(|it| !it.contains("running")).ok_or_else(|| world.ahub(&["status"])));
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n?? allowed\n");
}

macro_rules! approvals {
    ($($test:ident: $agent:ident),*) => {$(
        #[test]
        fn $test() {
            isolated(|world| each_change_is_asked_about_once(world, Agent::$agent));
        }
    )*};
}

approvals!(claude_asks: Claude, codex_asks: Codex, kimi_asks: Kimi, qwen_asks: Qwen, gemini_asks: Gemini, opencode_asks: Opencode, pi_asks: Pi);

#[test]
fn undo_with_context_drops_only_codexs_latest_turn_from_its_conversation() {
    isolated(|world| {
        let to = start(world, Agent::Codex, &["--unattended"]);
        world.ahub(&["say", &to, "Remember the apple"]);
        await_rest(world, 1);
        world.ahub(&["say", &to, &world.script([codex::edit("a.txt", "two", "zwei")]).prompt]);
        await_rest(world, 2);
        assert!(world.ahub_json(&["turns", "show", "2"])["tokens"]["output"].is_u64());
        world.ahub(&["undo", "2", "--yes", "--context"]);
        assert_eq!(world.read("a.txt"), "one\ntwo\n");

        // The model follows the latest cue in the conversation, which is this one only if the second turn has gone.
        let earlier = world.script_on("the apple", []);
        world.ahub(&["say", &to, "What now?"]);
        assert!(earlier.heard(0).contains("What now?"));
    });
}

#[test]
fn undo_with_context_reaches_a_codex_in_a_terminal_through_its_app_server() {
    isolated(|world| {
        world.commit(&[("a.txt", "one\ntwo\n")]);
        world.ahub(&["up"]);
        let terminal = codex::open_and_trust(world);
        terminal.submit("Remember the apple");
        await_rest(world, 1);
        terminal.play([codex::in_code_mode(codex::edit("a.txt", "two", "zwei"))]);
        // Its stop hook runs a moment before it is idle. A refusal changes nothing.
        eventually(|| {
            let undo = world.command("ahub", &world.repo).args(["undo", "2", "--yes", "--context"]).output().unwrap();
            assert_eq!(world.read("a.txt") == "one\ntwo\n", undo.status.success(), "{undo:?}");
            if undo.status.success() { Ok(()) } else { Err(format!("{undo:?}")) }
        });

        let earlier = world.script_on("the apple", []);
        world.ahub(&["say", "@codex", "What now?"]);
        assert!(earlier.heard(0).contains("What now?"));
        terminal.wait_for(&earlier.ending);
    });
}

#[test]
fn undo_with_context_changes_nothing_for_a_codex_that_it_cannot_reach() {
    isolated(|world| {
        world.commit(&[("a.txt", "one\ntwo\n")]);
        world.ahub(&["up"]);
        codex::open_alone(world).play([codex::in_code_mode(codex::edit("a.txt", "two", "zwei"))]);
        let undo = world.command("ahub", &world.repo).args(["undo", "1", "--yes", "--context"]).output().unwrap();
        assert!(String::from_utf8_lossy(&undo.stderr).contains("as with `--no-daemon`"), "{undo:?}");
        assert_eq!((undo.status.code(), &*world.read("a.txt")), (Some(2), "one\nzwei\n"));
    });
}

#[test]
fn a_headless_peer_that_runs_out_of_quota_is_paused() {
    for agent in [Agent::Claude, Agent::Codex] {
        isolated(|world| {
            let to = start(world, agent, &[]);
            world.ahub(&["say", &to, &world.script([Step::Limit]).prompt]);
            eventually(|| {
                let (status, mail) = (world.ahub_json(&["status"]), world.ahub(&["queue", "list"]));
                let is_known = status["peers"][0]["out_of_quota"] == true && world.turns().contains("failed");
                if is_known { Ok(()) } else { Err(format!("{status}{mail}")) }
            });
        });
    }
}
