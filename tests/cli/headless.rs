//! The driver of a headless peer, with the test as the agent.

use crate::support::acp::Agents;
use crate::support::{TestEnv, eventually};

fn is_alive(pid: &str) -> bool {
    ahub::sys::process::find(pid.parse().unwrap()).is_some()
}

#[test]
fn mail_starts_a_turn_whose_changes_tokens_and_answer_are_recorded() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let mut agent = agents.launch(&["--unattended"]);
    assert!(env.ahub(&["status"]).success().contains("fake is headless, and acts WITHOUT ASKING"));
    assert!(env.ahub(&["say", "@fake", "write it"]).success().contains("being woken"));
    let prompt = agent.prompted();
    assert!(prompt.contains("You are the peer named fake") && prompt.contains("> write it"), "{prompt}");
    agent.asks_to_write("new.txt", "one\n");
    assert!(agent.is_allowed());
    env.write("new.txt", "one\n");
    agent.call_returns();
    agent.ends_with("It is \u{1b}[2Jwritten.");
    env.await_state("fake", "idle");

    assert_eq!(env.json(&["queue", "show", "1.1"])["state"], "completed");
    let answer = &env.json(&["inbox"])["messages"][0];
    assert!(answer["from"] == "fake" && answer["reply_to"] == "1", "{answer}");
    assert!(env.ahub(&["turns", "show", "1"]).success().contains("70 tokens in and 5 out"));
    let transcript = env.ahub(&["watch", "fake", "--no-follow"]).success();
    assert!(transcript.contains("< > write it") && transcript.contains("written.") && !transcript.contains('\u{1b}'));
    assert!(env.peer("ada").ahub(&["watch", "fake"]).stderr.contains("the person"));
    assert!(env.ahub(&["undo", "1", "--yes", "--context"]).stderr.contains("only Codex can"));
    env.ahub(&["undo", "1", "--yes"]).success();
    assert!(!env.path("new.txt").exists());
}

#[test]
fn answers_obey_the_limits_and_the_next_prompt_says_so() {
    let env = TestEnv::new();
    env.configure(r#"{"limits": {"important_per_hour": 1}}"#);
    let agents = Agents::new(&env);
    let mut agent = agents.launch(&[]);
    let mut exchange = |question: &str, answer: &str| {
        env.peer("ada").ahub(&["say", "@fake", question]).success();
        let prompt = agent.prompted();
        agent.ends_with(answer);
        env.await_state("fake", "idle");
        prompt
    };
    exchange("one", "[IMPORTANT] first");
    exchange("two", "[IMPORTANT] second");
    assert!(exchange("three", "").contains("Your last answer to ada went as [STATUS]"));
    let mail = env.peer("ada").json(&["inbox"]);
    let texts: Vec<_> = mail["messages"].as_array().unwrap().iter().map(|it| it["text"].as_str().unwrap()).collect();
    assert_eq!(texts, ["[IMPORTANT] first", "[STATUS] second"]);
    env.ahub(&["settings", "set", "limits.sender_per_min", "1"]).success();
    env.ahub(&["say", "@fake", "four"]).success();
    agent.prompted();
    agent.ends_with("third");
    env.await_state("fake", "idle");
    env.ahub(&["say", "@fake", "five"]).success();
    assert!(agent.prompted().contains("Your last answer to user was withheld: "));
    assert_eq!(env.json(&["inbox"])["messages"], serde_json::json!([]));
}

#[test]
fn a_silent_turn_is_shown_as_stalled_until_it_stirs() {
    let env = TestEnv::new();
    env.configure(r#"{"headless.stall_s": 1}"#);
    let agents = Agents::new(&env);
    let mut agent = agents.launch(&[]);
    env.ahub(&["say", "@fake", "think"]).success();
    agent.prompted();
    env.await_state("fake", "stalled");
    assert!(env.ahub(&["problems"]).stdout.contains("fake's turn has gone silent"));
    agent.ends_with("done");
    env.await_state("fake", "idle");
}

#[test]
fn an_agent_that_is_killed_carries_on_in_its_conversation() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let mut first = agents.launch(&[]);
    env.propose(&["Work"]);
    assert!(first.prompted().contains("Work"));
    first.says("on it");
    eventually("it has the offer", || env.json(&["queue", "show", "1.1"])["state"] == "accepted");
    eventually("its unfinished line shows", || env.ahub(&["watch", "fake", "--no-follow"]).stdout.ends_with("on it\n"));
    env.sh(&format!("kill -9 {}", first.pid));
    let mut second = agents.next();
    let prompt = second.prompted();
    assert!(second.was_resumed && prompt.contains("Your process ended") && prompt.contains("Work"), "{prompt}");
    assert_eq!(env.json(&["turns", "show", "1"])["state"], "interrupted");
}

#[test]
fn the_receipt_and_the_answer_come_from_whichever_agent_lives_to_give_them() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let (mut silent, state) = (agents.launch(&[]), || env.json(&["queue", "show", "1.1"])["state"].clone());
    env.ahub(&["say", "@fake", "What is it?"]).success();
    silent.prompted();
    env.sh(&format!("kill -9 {}", silent.pid));
    let mut reader = agents.next();
    assert!(reader.prompted().contains("What is it?") && state() == "dispatching");
    reader.says("Let me see");
    eventually("it has the mail", || state() == "accepted");
    env.sh(&format!("kill -9 {}", reader.pid));
    let mut last = agents.next();
    last.prompted();
    last.ends_with("Four");
    env.await_state("fake", "idle");
    let answer = &env.json(&["inbox"])["messages"][0];
    assert!(answer["text"] == "Four" && answer["reply_to"] == "1", "{answer}");
}

#[test]
fn nothing_outlives_stop_or_kill_and_doctor_finds_only_this_clones_leftovers() {
    let (env, other) = (TestEnv::new(), TestEnv::new());
    let (agents, others) = (Agents::new(&env), Agents::new(&other));
    let [stopped, orphaned, killed] = ["a", "b", "c"].map(|name| agents.launch(&["--as", name]));
    let bystander = others.launch(&[]);
    assert!(env.peer("ada").ahub(&["stop", "a"]).stderr.contains("conductor"));
    env.ahub(&["stop", "a"]).success();
    assert!(!is_alive(&stopped.pid) && !is_alive(&stopped.stray));
    env.await_state("a", "offline");

    let record: serde_json::Value = serde_json::from_str(&env.read(".git/ahub/workers/b.json")).unwrap();
    env.sh(&format!("kill -9 {}", record["life"]["driver"]["pid"]));
    eventually("its group has ended", || !is_alive(&orphaned.pid));
    let found = env.ahub(&["doctor", "--orphans"]);
    let lists = |pid: &str| found.stdout.split_whitespace().any(|word| word == pid);
    assert!(found.code == Some(1) && lists(&orphaned.stray) && !lists(&killed.stray), "{found}");
    env.ahub(&["doctor", "--orphans", "--kill"]).success();
    assert!(!is_alive(&orphaned.stray) && is_alive(&killed.stray));

    env.ahub(&["kill"]).success();
    assert!(!is_alive(&killed.pid) && !is_alive(&killed.stray) && is_alive(&bystander.stray));
}

#[test]
fn a_restart_waits_for_the_turn_and_keeps_the_conversation_mail_and_pauses() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let mut agent = agents.launch(&[]);
    env.ahub(&["say", "@fake", "first"]).success();
    agent.prompted();
    env.ahub(&["pause", "fake"]).success();
    env.ahub(&["say", "@fake", "second"]).success();
    insta::assert_snapshot!(env.ahub(&["restart", "--dry-run"]).success(), @"
    It would wait for fake's turn 1.
    It would restart the daemon, and resume fake.
    ");
    let mut restart = env.user().spawn(&["restart"], b"");
    let mut notice = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(restart.stderr.as_mut().unwrap()), &mut notice).unwrap();
    assert!(notice == "Waiting for fake's turn 1.\n" && is_alive(&agent.pid), "{notice}");
    agent.ends_with("done");
    assert!(env.user().finish(restart).success().contains("Resumed fake."));

    let mut agent = agents.next();
    assert_eq!(env.json(&["turns", "show", "1"])["state"], "completed");
    env.await_state("fake", "paused");
    env.ahub(&["resume", "fake"]).success();
    assert!(agent.was_resumed && agent.prompted().contains("> second"));
}

#[test]
fn a_fresh_reviewer_only_reads_and_passes_on_a_review_with_no_verdict() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    env.ahub(&["settings", "set", "approvals.mode", "never-ask"]).success();
    env.ahub(&[
        "settings",
        "set",
        "instances.critic",
        r#"{"kind": "fake", "roles": "reviewer", "review_mode": "fresh"}"#,
    ])
    .success();
    let up = env.user().with("PATH", format!("{}/bin:/usr/bin:/bin", env.root.display())).ahub(&["up"]).success();
    assert!(up.contains("critic is running headless") && up.contains("WITHOUT ASKING"), "{up}");
    let _resident = agents.next();
    for id in ["1", "2"] {
        env.propose(&[&format!("Task {id}")]);
        env.peer("ada").complete(id);
    }
    let mut first = agents.next();
    let prompt = first.prompted();
    assert!(!first.was_resumed && prompt.contains("for one review: task 1"), "{prompt}");
    first.asks_to_write("README.md", "mine\n");
    assert!(!first.is_allowed());
    first.asks_to_run("git diff");
    assert!(first.is_allowed());
    first.ends_with("");
    assert!(first.prompted().contains("read-only"));
    first.ends_with("Looks fine.");

    let mut second = agents.next();
    assert!(!second.was_resumed && second.prompted().contains("for one review: task 2"));
    assert_eq!(env.json(&["task", "show", "1"])["reviewer"], "user");
}

#[test]
fn a_peer_that_cannot_start_holds_up_no_other_and_no_later_up() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let homeless = agents.launch(&["--as", "a", "--worktree"]);
    let record: serde_json::Value = serde_json::from_str(&env.read(".git/ahub/workers/a.json")).unwrap();
    env.sh(&format!("kill -9 {}", record["life"]["driver"]["pid"]));
    eventually("its group has ended", || !is_alive(&homeless.pid));
    env.git(&["worktree", "remove", "--force", ".worktrees/a"]);
    env.ahub(&["settings", "set", "agents.broken", "false"]).success();
    env.ahub(&["settings", "set", "instances.b", r#"{"kind": "broken"}"#]).success();
    env.ahub(&["settings", "set", "instances.c", r#"{"kind": "fake"}"#]).success();

    let up = env.ahub(&["up"]);
    assert!(up.code == Some(1) && up.stdout.contains("c is running headless"), "{up}");
    assert!(up.stderr.contains("could not start a in ") && up.stderr.contains("could not start b: "), "{up}");
    env.ahub(&["settings", "unset", "instances.b"]).success();
    env.ahub(&["up"]).success();
}
