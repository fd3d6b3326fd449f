//! The other five clients in a linked work tree, with the team's files, under `doctor`, and after Esc.

use std::path::PathBuf;

use serde_json::json;

use crate::harness::{Agent, Step, World, eventually};

/// The person commits what `init --shared` wrote, and works in a new work tree.
fn shared_and_linked(world: &World, agent: Agent) {
    agent.install(world);
    world.commit(&[("a.txt", "one\ntwo\n")]);
    world.ahub(&["init", "--shared", "--agent", agent.name()]);
    world.git(&["add", "--all"]);
    world.git(&["commit", "-qm", "Share the set-up"]);
    world.ahub(&["init", "--agent", agent.name()]);
    edits_in_a_new_work_tree(world, agent);
}

fn private_and_linked(world: &World, agent: Agent) {
    agent.install(world);
    world.commit(&[("a.txt", "one\ntwo\n")]);
    world.ahub(&["init", "--agent", agent.name()]);
    edits_in_a_new_work_tree(world, agent);
}

fn edits_in_a_new_work_tree(world: &World, agent: Agent) {
    let tree = PathBuf::from(world.ahub_json(&["worktree", "add", "side"])["path"].as_str().unwrap());
    let path = tree.join("a.txt");
    let claim = agent.mcp("hub_task_propose", json!({"title": "Count in German", "owner": "me"}));
    let claim = Step::RepeatUntil("open_children", claim.into());
    let script = world.script([claim, agent.read(&path), agent.edit(&path, "two", "zwei")]);
    agent.start_in(world, &tree, &script).expect_exit(0);

    // A second copy of the hooks would bring a second primer.
    assert_eq!(script.primed_as(), [agent.name()], "{}", script.heard(0));
    let turns = world.turns().replace("interrupted", "completed");
    assert_eq!(turns, format!("{}, task 1, completed in side: [a.txt]\n", agent.name()));
    assert_eq!(world.run(world.command("git", &tree).args(["status", "--porcelain"])), " M a.txt\n");
    let diagnosis = world.ahub(&["doctor"]);
    assert!(diagnosis.contains("a hook last ran") && !diagnosis.contains("a hook failed"), "{diagnosis}");
}

/// Mail that was waiting still arrives, and what the person saves after Esc is not taken for the agent's.
fn after_esc(world: &World, agent: Agent) {
    agent.install(world);
    world.commit(&[("a.txt", "one\ntwo\n")]);
    world.ahub(&["up"]);
    let (terminal, stuck) = (agent.open(world), world.script([agent.shell("touch started; tail -f LICENSE")]));
    terminal.begin(&stuck);
    eventually(|| world.repo.join("started").metadata().map_err(|err| err.to_string()));
    world.ahub(&["say", &format!("@{}", agent.name()), "Mind the gap"]);
    terminal.press("Escape");
    if agent == Agent::Opencode {
        terminal.wait_for("again to interrupt");
        terminal.press("Escape");
    }
    match agent {
        // These two raise no hook, so the turn ends at the next prompt.
        Agent::Qwen | Agent::Gemini => {
            terminal.wait_for("Request cancelled");
            eventually(|| Some(world.turns()).filter(|it| it.contains("started")).ok_or_else(|| world.turns()));
        }
        _ => await_turns(world, "interrupted"),
    }
    std::fs::write(world.repo.join("a.txt"), "saved\n").unwrap();
    terminal.begin(&world.script([]));
    eventually(|| {
        let mail = world.ahub_json(&["queue", "show", "1.1"]);
        if mail["state"] == "completed" { Ok(()) } else { Err(mail.to_string()) }
    });
    await_turns(world, "completed");
    let turns = world.turns();
    assert!(turns.contains("interrupted in .: [") && turns.contains("started"), "{turns}");
    assert!(!turns.replace("a.txt?", "").contains("a.txt"), "{turns}");
}

#[track_caller]
fn await_turns(world: &World, state: &str) {
    eventually(|| {
        let turns = world.turns();
        if turns.contains(state) && !turns.contains("running") { Ok(()) } else { Err(turns) }
    });
}

macro_rules! everyday {
    ($($module:ident: $agent:ident),*) => {$(
        mod $module {
            use crate::harness::{Agent, isolated};

            #[test]
            fn private_and_linked() {
                isolated(|world| super::private_and_linked(world, Agent::$agent));
            }

            #[test]
            fn shared_and_linked() {
                isolated(|world| super::shared_and_linked(world, Agent::$agent));
            }

            #[test]
            fn after_esc() {
                isolated(|world| super::after_esc(world, Agent::$agent));
            }
        }
    )*};
}

everyday!(kimi: Kimi, qwen: Qwen, gemini: Gemini, opencode: Opencode, pi: Pi);
