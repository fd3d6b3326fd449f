//! Agents in real terminals wake and interrupt each other, with nobody at the keyboard.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::harness::{Script, Step, World, claude, codex, eventually, isolated};

fn codex_sends(input: Value) -> Step {
    codex::in_code_mode(codex::mcp("hub_send", input))
}

/// The headers of the mail that came after `steps` replies.
fn headers(script: &Script, steps: usize) -> String {
    script.told(steps).lines().filter(|line| line.contains("(delivery ")).collect::<Vec<_>>().join("\n")
}

/// Waits until every delivery is completed, and lists how each one travelled.
#[track_caller]
fn routes(world: &World) -> String {
    let route = |delivery: &Value| {
        let id = delivery["id"].as_str().unwrap();
        let history = world.ahub_json(&["queue", "show", id])["history"].take();
        format!("{id} to {} by {}\n", delivery["peer"], history[1]["route"]).replace('"', "")
    };
    eventually(|| {
        let deliveries = world.ahub_json(&["queue", "list", "--all"])["deliveries"].as_array().unwrap().clone();
        if deliveries.iter().all(|it| it["state"] == "completed") && !world.turns().contains("running") {
            Ok(deliveries.iter().map(route).collect())
        } else {
            Err(world.ahub(&["queue", "list", "--all"]) + &world.ahub(&["status"]) + &world.ahub(&["logs"]))
        }
    })
}

#[track_caller]
fn await_peer(world: &World, state: &str, wakeable: bool) {
    eventually(|| {
        let peer = world.ahub_json(&["status"])["peers"][0].take();
        if peer["state"] == state && peer["wakeable"] == wakeable { Ok(()) } else { Err(peer.to_string()) }
    });
}

/// Sends the first peer a message that has it play an empty script.
fn say(world: &World) -> Script {
    let script = world.script([]);
    world.ahub(&["say", &script.prompt]);
    script
}

#[test]
fn each_is_woken_by_the_other_and_answers() {
    isolated(|world| {
        world.ahub(&["up"]);
        let (claude, codex) = (claude::open(world), codex::open_and_trust(world));
        codex.play([]);

        let claude_reads = world.script([]);
        let codex_answers = world.script([codex_sends(json!({"text": claude_reads.prompt, "reply_to": 1}))]);
        let question = claude::mcp("hub_send", json!({"text": codex_answers.prompt, "to": ["codex"]}));
        // The answer is held back until the asker is idle, so that it has to be woken too.
        world.ahub(&["pause", "codex"]);
        claude.play([question]);
        world.ahub(&["resume", "codex"]);
        claude.wait_for(&claude_reads.ending);
        codex.wait_for(&codex_answers.ending);
        assert_snapshot!(headers(&codex_answers, 0), @"[ahub] message 1 from claude, just now (delivery 1.1):");
        assert_snapshot!(headers(&claude_reads, 0), @"[ahub] message 2 from codex, in reply to 1, just now (delivery 2.1):");
        routes(world);

        let codex_reads = world.script([]);
        let claude_answers =
            world.script([claude::mcp("hub_send", json!({"text": codex_reads.prompt, "reply_to": 3}))]);
        world.ahub(&["pause", "claude"]);
        codex.play([codex_sends(json!({"text": claude_answers.prompt, "to": ["claude"]}))]);
        world.ahub(&["resume", "claude"]);
        codex.wait_for(&codex_reads.ending);
        assert_snapshot!(routes(world), @"
        1.1 to codex by wake
        2.1 to claude by wake
        3.1 to claude by wake
        4.1 to codex by wake
        ");
    });
}

#[test]
fn an_important_message_reaches_a_busy_agent_in_the_middle_of_its_turn() {
    isolated(|world| {
        world.ahub(&["up"]);
        let (claude, codex) = (claude::open(world), codex::open_and_trust(world));
        let claude_works = world.script([
            claude::mcp("hub_send", json!({"text": "[IMPORTANT] from claude", "to": ["codex"]})),
            Step::Hold,
            claude::shell("ls"),
        ]);
        let codex_works = world.script([
            Step::Hold,
            codex::in_code_mode(codex::shell("ls")),
            codex_sends(json!({"text": "[IMPORTANT] from codex", "to": ["claude"]})),
        ]);
        codex.submit(&codex_works.prompt);
        codex_works.heard(0);
        claude.submit(&claude_works.prompt);
        claude_works.heard(1);

        codex_works.release();
        assert!(codex_works.heard(1).contains("> [IMPORTANT] from claude"));
        codex_works.heard(2);
        claude_works.release();
        assert!(claude_works.heard(2).contains("> [IMPORTANT] from codex"));
        assert_snapshot!(routes(world) + &world.turns(), @"
        1.1 to codex by hook
        2.1 to claude by hook
        codex, task -, completed in .: []
        claude, task -, completed in .: []
        ");
    });
}

#[test]
fn claude_gets_its_mail_after_esc_and_is_left_alone_at_a_menu() {
    isolated(|world| {
        world.ahub(&["up"]);
        let claude = claude::open(world);
        let stuck = world.script([claude::shell("touch started; tail -f LICENSE")]);
        claude.submit(&stuck.prompt);
        eventually(|| world.repo.join("started").metadata().map_err(|err| err.to_string()));
        let mail = say(world);
        claude.press("Escape");
        claude.wait_for(&mail.ending);
        routes(world);

        claude.submit("/model");
        await_peer(world, "waiting", true);
        let mail = say(world);
        assert_eq!(world.ahub_json(&["queue", "show", "2.1"])["state"], "queued");
        claude.press("Escape");
        claude.wait_for(&mail.ending);
        routes(world);

        claude.submit("/clear");
        claude.wait_until_gone(&mail.ending);
        await_peer(world, "idle", true);
        claude.wait_for(&say(world).ending);
        assert_snapshot!(routes(world) + &world.turns(), @"
        1.1 to claude by wake
        2.1 to claude by wake
        3.1 to claude by wake
        claude, task -, interrupted in .: [started?]
        claude, task -, completed in .: []
        claude, task -, completed in .: []
        claude, task -, completed in .: []
        ");
    });
}

#[test]
fn codex_gets_its_mail_after_esc_and_after_a_turn_has_failed() {
    isolated(|world| {
        world.ahub(&["up"]);
        let codex = codex::open_and_trust(world);
        for is_interrupted in [true, false] {
            let doomed = world.script([Step::Hold, Step::Fail]);
            codex.submit(&doomed.prompt);
            doomed.heard(0);
            let mail = say(world);
            if is_interrupted {
                codex.press("Escape")
            } else {
                doomed.release()
            }
            codex.wait_for(&mail.ending);
            routes(world);
        }
        assert_snapshot!(routes(world) + &world.turns(), @"
        1.1 to codex by wake
        2.1 to codex by wake
        codex, task -, interrupted in .: []
        codex, task -, completed in .: []
        codex, task -, failed in .: []
        codex, task -, completed in .: []
        ");
    });
}

#[test]
fn codex_with_no_background_server_is_woken_through_its_queue() {
    isolated(|world| {
        world.ahub(&["up"]);
        let codex = codex::open_alone(world);
        codex.play([]);
        codex.wait_for(&say(world).ending);
        assert_snapshot!(routes(world), @"1.1 to codex by wake");
    });
}

#[test]
fn headless_sessions_cannot_be_woken_and_get_their_mail_before_they_stop() {
    isolated(|world| {
        world.ahub(&["up"]);
        codex::trust(world);
        for (name, start) in [("claude", claude::start as fn(_, _, _, &_) -> _), ("codex", codex::start)] {
            let script = world.script([Step::Hold]);
            let session = start(world, world.repo.as_path(), &[][..], &script);
            script.heard(0);
            let peers = world.ahub_json(&["status"])["peers"].take();
            let peer = peers.as_array().unwrap().iter().find(|peer| peer["name"] == name).unwrap();
            assert_eq!([&peer["state"], &peer["wakeable"]], [&json!("busy"), &json!(false)]);
            world.ahub(&["say", "hello"]);
            script.release();
            session.expect_exit(0);
        }
        assert_snapshot!(routes(world), @"
        1.1 to claude by hook
        2.1 to codex by hook
        ");
    });
}
