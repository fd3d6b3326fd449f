//! What a headless peer may do unasked, and how the person answers the rest.

use crate::support::TestEnv;
use crate::support::acp::{Agent, Agents};

fn at_work(env: &TestEnv, agents: &Agents<'_>, args: &[&str]) -> Agent {
    let mut agent = agents.launch(args);
    env.ahub(&["say", "@fake", "go"]).success();
    agent.prompted();
    agent
}

#[test]
fn only_the_person_sees_and_answers_a_request() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let mut agent = at_work(&env, &agents, &[]);
    agent.asks_to_write("a.txt", "hidden words\n\u{1b}[2J\n");
    let id = env.request();
    env.await_state("fake", "waiting");
    let shown = env.ahub(&["problems"]).stdout;
    assert!(shown.contains("| write a.txt:\n  | +hidden words\n") && !shown.contains('\u{1b}'), "{shown}");
    let mut tail = env.user().spawn(&["tail"], b"");
    let lines = std::io::BufRead::lines(std::io::BufReader::new(tail.stdout.take().unwrap()));
    assert!(lines.map(Result::unwrap).any(|line| line.ends_with("| +hidden words")));
    tail.wait().unwrap();

    assert!(!env.peer("ada").ahub(&["problems"]).stdout.contains("hidden words"));
    assert!(!env.ahub(&["git", "log", "-p", "refs/ahub/log"]).success().contains("hidden words"));
    assert!(env.peer("ada").ahub(&["permit", &id, "allow"]).stderr.contains("the person"));
    env.ahub(&["permit", &id, "allow"]).success();
    assert!(agent.is_allowed());
    assert!(env.ahub(&["permit", &id, "deny"]).stderr.contains("no request"));

    agent.asks_to_write("a.txt", "other words\n");
    env.ahub(&["permit", &env.request(), "deny"]).success();
    assert!(!agent.is_allowed());
    agent.ends_with("");
    assert!(agent.prompted().contains("the person denied it"));
}

#[test]
fn silence_denies() {
    let env = TestEnv::new();
    env.configure(r#"{"approvals.timeout_s": 1}"#);
    let agents = Agents::new(&env);
    let mut agent = at_work(&env, &agents, &[]);
    agent.asks_to_run("ls");
    assert!(!agent.is_allowed());
    agent.ends_with("");
    assert!(agent.prompted().contains("did not answer in time"));
}

/// Whether the call that the agent has just asked about is put to the person, who denies it.
fn expect(env: &TestEnv, agent: &Agent, what: &str, is_asked: bool) {
    if is_asked {
        env.ahub(&["permit", &env.request(), "deny"]).success();
    }
    assert_eq!(agent.is_allowed(), !is_asked, "{what}");
}

#[test]
fn ask_when_needed_passes_only_plain_edits_and_reads() {
    let env = TestEnv::new();
    env.sh("ln -s ../home out; ln -s ../nothing dangling");
    let agents = Agents::new(&env);
    env.ahub(&["settings", "set", "approvals.mode", "ask-when-needed"]).success();
    let mut agent = at_work(&env, &agents, &[]);
    for path in
        ["src/new.rs", "../outside", "out/file", "dangling", ".git/hooks/pre-commit", ".claude/settings.json", "id_rsa"]
    {
        agent.asks_to_write(path, "text\n");
        expect(&env, &agent, path, path != "src/new.rs");
    }
    for (command, is_asked) in [("grep -rn hello . | head", false), ("cat out/.gitconfig", true), ("cargo test", true)]
    {
        agent.asks_to_run(command);
        expect(&env, &agent, command, is_asked);
    }
}

#[test]
fn what_no_undo_takes_back_asks_even_when_unattended() {
    let env = TestEnv::with_files(&[(".gitignore", "*.db\n"), ("src/a.rs", ""), ("data/a.txt", ""), ("data/a.db", "")]);
    let agents = Agents::new(&env);
    let mut agent = at_work(&env, &agents, &["--unattended"]);
    let asked = [
        "git push",
        "pip install x",
        "rm -r data",
        "rm data/a.db",
        "rm -rf .git",
        "rm -rf .",
        "rm .git/HEAD",
        "rm ../a",
    ];
    for command in ["cargo test", "rm -r src", "rm data/a.txt"].into_iter().chain(asked) {
        agent.asks_to_run(command);
        expect(&env, &agent, command, asked.contains(&command));
    }
    env.ahub(&["settings", "set", "action_policy.publish", "allow"]).success();
    env.ahub(&["settings", "set", "action_policy.install", "deny"]).success();
    for (command, is_allowed) in [("git push", true), ("npm ci", false)] {
        agent.asks_to_run(command);
        assert_eq!(agent.is_allowed(), is_allowed);
    }
}

#[test]
fn neither_a_file_nor_an_agent_can_loosen_approvals() {
    let env = TestEnv::new();
    env.write(".agenthub/config.json", r#"{"approvals.mode": "never-ask", "instances": {"x": {"kind": "fake"}}}"#);
    let agents = Agents::new(&env);
    let mut agent = at_work(&env, &agents, &[]);
    agent.asks_to_run("make");
    expect(&env, &agent, "make", true);
    let ada = env.user().with("AHUB_PEER", "ada");
    assert!(ada.ahub(&["acp", "fake", "--unattended"]).stderr.contains("the person"));
    env.ahub(&["settings", "set", "roles.ada", "conductor"]).success();
    assert!(ada.ahub(&["pi", "--mode", "headless"]).stderr.contains("pi is not connected here"));
    assert!(env.ahub(&["up"]).stderr.contains("instances.x was not started"));
}
