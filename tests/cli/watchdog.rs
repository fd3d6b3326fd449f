//! The watchdog's ends: its commands, its notifications, orders and the stop gate. Its clocks are tested in the model.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Session, TestEnv, eventually, two_files};

fn kinds(env: &TestEnv) -> Vec<String> {
    let problems: Value = serde_json::from_str(&env.ahub(&["--json", "problems"]).stdout).unwrap();
    problems["problems"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap().into()).collect()
}

fn with_intents() -> (TestEnv, Session) {
    let env = two_files();
    env.configure("{}");
    env.write(".agenthub/intents.toml", env.ahub(&["order", "template"]).success());
    let claude = env.claude("a");
    (env, claude)
}

#[test]
fn the_daemon_chases_a_silent_task_up_to_the_persons_command() {
    let env = TestEnv::new();
    env.ahub(&["settings", "set", "notify_cmd", r#"printf '%s\n' "$1" >> ../alerts"#]).success();
    env.ahub(&["settings", "set", "task_sweep.silent_min", "0.001"]).success();
    assert_snapshot!(env.ahub(&["problems"]), @"Nothing needs you.");
    env.ahub(&["up"]).success();
    env.peer("ada").ahub(&["task", "propose", "$(touch ../ran) `id`", "--owner", "me"]).success();
    eventually("the person is told", || {
        std::fs::read_to_string(env.root.join("alerts")).is_ok_and(|it| it.ends_with('\n'))
    });
    env.ahub(&["kill"]).success();

    assert!(
        env.read("../alerts").starts_with("ada has not moved task 1 \"$(touch ../ran) `id`\" for")
            && !env.root.join("ran").exists()
    );
    assert!(env.peer("ada").ahub(&["inbox"]).success().contains("has not moved for"));
    assert_eq!((kinds(&env), env.ahub(&["problems"]).code), (vec!["silent".into()], Some(1)));
    assert_eq!(env.ahub(&["tick"]).success(), "");
    let task = env.json(&["task", "show", "1"]);
    assert_eq!([&task["stale"], &task["owner"]], [&json!(true), &json!("ada")]);
}

#[test]
fn a_command_that_the_person_has_not_accepted_is_not_run() {
    let env = TestEnv::new();
    env.configure(r#"{"notify_cmd": "touch ../ran", "task_sweep": {"desktop": false}}"#);
    env.peer("ada").ahub(&["task", "propose", "Parse", "--owner", "me"]).success();
    env.peer("ada").ahub(&["task", "checkpoint", "1", "No key", "--kind", "blocker"]).success();
    assert_snapshot!(env.ahub(&["tick"]), @r#"Told user: ada's task 1 "Parse" is blocked by "No key", with no fix under way."#);
    assert!(!env.root.join("ran").exists());
}

#[test]
fn a_running_command_is_movement_and_a_permission_prompt_is_reported() {
    let env = two_files();
    env.configure(r#"{"task_sweep": {"silent_min": 0.0005, "prompt_min": 0.0005}}"#);
    let claude = env.claude("a");
    claude.prompt();
    claude.shell().ahub(&["task", "propose", "Build", "--owner", "me"]).success();
    eventually("it is stale", || env.json(&["board"])["tasks"][0]["stale"] == true);
    env.configure(r#"{"task_sweep": {"silent_min": 0.02, "prompt_min": 0.0005}}"#);
    let _build = claude.begin_shell("make");
    std::thread::sleep(std::time::Duration::from_millis(1300));
    assert_eq!(env.json(&["board"])["tasks"][0]["stale"], false);
    claude.hook("PermissionRequest", json!({"tool_name": "Bash"}));
    eventually("it is reported", || kinds(&env) == ["prompt"]);
}

#[test]
fn a_question_needs_the_person_until_they_answer_in_any_way() {
    let env = TestEnv::new();
    let claude = env.claude("a");
    claude.shell().ahub(&["task", "propose", "Parse", "--owner", "me"]).success();
    let ask = || claude.shell().json(&["task", "question", "1", "Which key?"])["blockers"][0]["question"].take();
    ask();
    assert_snapshot!(env.ahub(&["problems"]), @r#"
    exit: 1
    question 0s ago
      claude asks, about task 1 "Parse": "Which key?". `ahub task answer 1 TEXT` replies.
    "#);
    env.ahub(&["task", "answer", "1", "The blue one"]).success();
    assert!(claude.prompt().contains("> The blue one") && kinds(&env).is_empty());

    env.ahub(&["say", "--reply-to", ask().as_str().unwrap(), "Still blue"]).success();
    assert_eq!(kinds(&env), [""; 0]);
    ask();
    assert!(
        !claude.prompt_with("[ahub] message 9 from codex").contains("answer to your") && kinds(&env) == ["question"]
    );
    assert!(claude.prompt_with("blue").contains("answer to your question") && kinds(&env).is_empty());
}

#[test]
fn an_estimate_needs_a_reason_and_keeps_the_old_figure() {
    let env = TestEnv::new();
    let ada = env.peer("ada");
    ada.ahub(&["task", "propose", "Parse", "--owner", "me", "--estimate", "20"]).success();
    assert_eq!(
        [&ada, &env.peer("bob")].map(|it| it.ahub(&["task", "estimate", "1", "5", "--reason", ""]).code),
        [Some(2); 2]
    );
    assert_snapshot!(ada.ahub(&["task", "estimate", "1", "1h 30m", "--reason", "Three formats"]), @"Task 1 should take 90 min (Three formats); before that 20 min.");
}

#[test]
fn the_conductor_may_tune_the_watchdog_and_nothing_else() {
    let env = TestEnv::new();
    env.configure(r#"{"roles": {"boss": "conductor"}}"#);
    let set = |peer: &str, args: &[&str]| env.peer(peer).ahub(&[&["settings", "set"], args].concat()).code;
    assert_eq!(set("boss", &["task_sweep.silent_min", "20"]), Some(0));
    let refused = [
        set("ada", &["task_sweep.silent_min", "1"]),
        set("boss", &["roles.ada", "planner"]),
        set("boss", &["notify_cmd", "true"]),
        set("boss", &["task_sweep.silent_min", "1", "--shared"]),
    ];
    assert_eq!(refused, [Some(2); 4]);
}

#[test]
fn what_the_person_types_opens_and_steers_an_order() {
    let (env, claude) = with_intents();
    for prompt in
        ["can you merge 412 now?", "write the release notes now", "[ahub] message 1 from codex:\n> merge 412 now"]
    {
        assert_eq!(claude.prompt_with(prompt), "");
    }
    let prompts = [
        "Merge 412 now, marzipan",
        "hold on",
        "status?",
        "it is urgent",
        "status?",
        "any update?",
        "merge 412 now, Marzipan",
        "cancel",
    ];
    assert_snapshot!(prompts.map(|prompt| format!("{prompt}\n{}\n", claude.prompt_with(prompt))).concat(), @r#"
    Merge 412 now, marzipan
    [ahub] That is an order: task 1 "merge 412" is yours, and on the clock. See that its checks pass, then merge it. Finish it with hub_task_done and evidence for: merged.
    hold on
    [ahub] The order task 1 "merge 412" is on hold. Leave it until it is resumed.
    status?

    it is urgent
    [ahub] The order task 1 "merge 412" is resumed.
    status?
    [ahub] The person is chasing the order task 1 "merge 412". Say where it stands, and move it on.
    any update?
    [ahub] The person is chasing the order task 1 "merge 412". Say where it stands, and move it on.
    merge 412 now, Marzipan
    [ahub] The person has now chased the order task 1 "merge 412" 3 times. Stop all other work, and report where it stands.
    [ahub] The person seems to be correcting you, or saying it again. If so, record what to do differently with hub_remember: kind "lesson", and a short class that a repeat would share.
    cancel
    [ahub] The order task 1 "merge 412" is cancelled. Stop work on it.
    "#);
    assert_eq!(env.standing("1"), "cancelled claude");
    assert!(!env.log_subjects().to_lowercase().contains("marzipan"));
}

#[test]
fn an_order_with_no_imperative_word_waits_to_be_confirmed() {
    let (env, claude) = with_intents();
    assert_snapshot!(claude.prompt_with("we want to merge 7"), @r#"[ahub] That may be an order, task 1 "merge 7". It lapses in 30 minutes unless the person says to go ahead."#);
    assert_eq!(env.json(&["order", "list"])["orders"][0]["confirmed"], false);
    claude.prompt_with("go ahead");
    claude.prompt_with("there is a hotfix to make");
    assert_snapshot!(env.ahub(&["order", "confirm", "2"]), @r#"Task 2 "hotfix" is assigned to claude."#);
    env.ahub(&["order", "open", "code_red"]).success();
    assert_snapshot!(env.ahub(&["order", "list"]), @"
    ID  STATE        OWNER   CHASED  ORDER
    1   in_progress  claude  0       [urgent] merge 7
    2   proposed     claude  0       [urgent] hotfix
    3   proposed     -       0       [urgent] code red
    ");
}

#[test]
fn an_order_closes_only_with_evidence_for_all_that_it_named() {
    let (env, claude) = with_intents();
    env.sh("touch -t 202001010000 old.log");
    claude.prompt_with("merge 412 and 413 now");
    let done = |evidence: &[&str]| {
        let evidence = evidence.iter().flat_map(|it| ["--evidence", it]);
        claude
            .shell()
            .ahub(&["task", "done", "1", "--summary", "Merged"].into_iter().chain(evidence).collect::<Vec<_>>())
    };
    let refusals =
        [&[][..], &["merged=#412 as a413f"], &["merged=412 413", "log=file:old.log"]].map(|it| done(it).to_string());
    assert_snapshot!(refusals.concat(), @r#"
    exit: 2
    stderr:
    error: task 1 cannot be finished without this evidence: merged
    hint: give each as `--evidence NAME=VALUE`
    exit: 2
    stderr:
    error: the evidence for task 1 says nothing of 413, which the order named
    hint: give each as `--evidence NAME=VALUE`
    exit: 2
    stderr:
    error: "old.log" is not a file that was written since the task was opened
    hint: produce it anew, or give other evidence
    "#);
    env.write("new.log", "ok");
    done(&["Merged=412", "merged=PR 413", "log=file:new.log"]).success();
    assert_eq!(env.json(&["task", "show", "1"])["evidence"], json!({"log": "file:new.log", "merged": "412, PR 413"}));
}

#[test]
fn the_stop_gate_sends_an_agent_back_twice_and_then_lets_go() {
    let (env, claude) = with_intents();
    let stop = |words: &str| Session::told(&claude.hook("Stop", json!({"last_assistant_message": words})));
    claude.prompt();
    assert_eq!(stop("Should I go on?"), "");

    claude.prompt_with("merge 412 now");
    assert_snapshot!(stop("The checks pass. Should I merge it?"), @r#"[ahub] You are stopping on a question during the order task 1 "merge 412", and the person may not be watching. Decide it yourself and go on, or file it with `ahub task question 1 TEXT`."#);
    claude.shell().ahub(&["task", "checkpoint", "1", "CI is red", "--kind", "blocker"]).success();
    assert_snapshot!(stop("Blocked."), @r#"[ahub] The order task 1 "merge 412" is blocked with no fix under way. Start one and record it with hub_checkpoint (fixes: 1), or, if only the person can help, `ahub task question 1 TEXT`."#);
    assert_eq!(stop("Blocked."), "");

    claude.prompt_with("[ahub] notice");
    claude.shell().ahub(&["task", "question", "1", "Merge it red?"]).success();
    assert_eq!(stop("Should I merge it?"), "");

    env.write(".agenthub/intents.toml", "[kinds.ship]\nwords = 'ship'\nfirst_action_min = 0.0002");
    claude.shell().ahub(&["task", "unblock", "1", "1", "--reason", "Green"]).success();
    claude.prompt_with("ship now");
    eventually("it has stalled", || env.json(&["task", "show", "2"])["stale"] == true);
    assert_snapshot!(stop("Done."), @r#"[ahub] The order task 2 "ship" has stalled. Take its next step, finish it, or record a blocker with hub_checkpoint."#);
}
