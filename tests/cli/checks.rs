use std::fs;

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::live::Live;
use crate::support::{McpClient, Output, TestEnv, eventually, numbered, replace};

fn with_check(command: &str) -> TestEnv {
    let env = TestEnv::with_files(&[("a.txt", &numbered(9)), (".gitignore", "build/\n")]);
    claim_with_check(&env, command);
    env
}

fn claim_with_check(env: &TestEnv, command: &str) {
    env.ahub(&["settings", "set", "checks.implement", command]).success();
    env.propose(&["Fix"]);
    env.peer("ada").ahub(&["task", "accept", "1"]).success();
}

fn done(env: &TestEnv, id: &str) -> Output {
    env.peer("ada").ahub(&["task", "done", id, "--summary", "done"])
}

/// Notes the pids of the process that runs it and of a child, and passes once the file `go` is in the home directory.
const GATED: &str = "sleep 600 & echo $PPID $! >> ~/runs; until test -e ~/go; do sleep 0.05; done";

/// Finishes task 1 and stops waiting, as a client does when its tool call times out.
fn start_gated(env: &TestEnv) -> [Pid; 2] {
    let mut caller = env.peer("ada").spawn(&["task", "done", "1", "--summary", "done"], b"");
    let pids = run_number(env, 0);
    caller.kill().unwrap();
    caller.wait().unwrap();
    pids
}

fn run_number(env: &TestEnv, index: usize) -> [Pid; 2] {
    let runs = || fs::read_to_string(env.root.join("home/runs")).unwrap_or_default();
    eventually("the check has started", || runs().matches('\n').count() > index);
    let pids: Vec<_> = runs().lines().nth(index).unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
    [pids[0], pids[1]].map(|pid| Pid::from_raw(pid).unwrap())
}

fn await_end(pid: Pid) {
    eventually("the process has ended", || ahub::sys::process::find(pid.as_raw_pid().cast_unsigned()).is_none());
}

fn open_gate(env: &TestEnv) {
    fs::write(env.root.join("home/go"), "").unwrap();
}

#[test]
fn a_failure_keeps_the_task_with_its_owner_until_the_check_passes() {
    let env = with_check("grep -q fixed a.txt || { echo \"$PWD/a.txt is not fixed\" >&2; exit 3; }");
    assert_snapshot!(done(&env, "1"), @r#"
    exit: 1
    Task 1 "Fix" is in progress, claimed by ada.
    The check failed (exit code 3).
      a.txt is not fixed
    "#);
    assert_eq!(env.ahub(&["review", "1", "approved"]).code, Some(2));
    assert_eq!(env.json(&["inbox"])["messages"], json!([]));
    assert_snapshot!(env.peer("ada").json(&["inbox"])["messages"][0]["text"].as_str().unwrap(), @r#"The check of task 1 "Fix" failed (exit code 3). Its output ends: "a.txt is not fixed". `ahub task show 1` has the rest. Put it right, and finish the task again."#);
    assert_eq!(env.json(&["task", "show", "1"])["check"]["output"], "a.txt is not fixed");

    env.turn("ada", "echo fixed >> a.txt");
    assert_snapshot!(done(&env, "1"), @r#"
    Task 1 "Fix" is in review, with user.
    The check passed.
    "#);
    assert!(env.ahub(&["review", "brief", "1"]).success().lines().any(|line| line == "The check passed."));
}

#[test]
fn failed_checks_count_against_a_peer_in_routing() {
    let env = with_check("false");
    assert_eq!([done(&env, "1").code, done(&env, "1").code], [Some(1); 2]);
    let hub = ahub::hub::Hub::open(&env.repo(), ahub::hub::Caller::Person, std::rc::Rc::new(ahub::worktree::Unwatched));
    let record = hub.unwrap().read(|state| {
        let ada = state.own("ada".parse().unwrap());
        Ok(state.record(&ada, ahub::model::board::Class::Implement, jiff::Timestamp::now()))
    });
    assert!(record.unwrap().is_struggling());
}

#[test]
fn a_neighbours_half_done_edit_neither_fails_nor_passes_it() {
    let env = with_check("test ! -e broken && ! grep broken a.txt && grep -q mine a.txt && test -e needed");
    env.turn("bob", &format!("touch broken needed; {}", replace("a.txt", "line 2", "broken")));
    env.turn("ada", &replace("a.txt", "line 8", "mine"));
    assert_eq!(done(&env, "1").code, Some(1));
    env.turn("bob", "rm needed");
    env.turn("ada", "touch needed");
    done(&env, "1").success();
    assert_eq!(env.standing("1"), "in_review ada");
}

#[test]
fn the_command_that_finishes_the_task_has_its_own_edits_checked() {
    let env = with_check("test -e made");
    env.turn("ada", "touch made; ahub task done 1 --summary done");
    assert_eq!(env.standing("1"), "in_review ada");
}

#[test]
fn it_includes_uncommitted_work_only_of_the_tasks_that_it_came_after() {
    let env = with_check("cat lib");
    env.turn("ada", "echo one > lib");
    done(&env, "1").success();
    env.ahub(&["review", "1", "approved"]).success();
    env.propose(&["After", "--after", "1"]);
    env.peer("ada").ahub(&["task", "accept", "2"]).success();
    done(&env, "2").success();

    env.propose(&["Apart"]);
    env.peer("ada").ahub(&["task", "accept", "3"]).success();
    env.turn("ada", "echo two > lib");
    assert_snapshot!(done(&env, "3"), @r#"
    exit: 1
    Task 3 "Apart" is in progress, claimed by ada.
    The check could not be run (its change to lib rests on other work, which must be committed first).
    "#);
    env.commit_all();
    done(&env, "3").success();
}

#[test]
fn a_command_that_the_person_has_not_accepted_runs_nothing() {
    let planted = r#"{"checks": {"Implement": "touch ~/ran"}}"#;
    let shared = TestEnv::with_files(&[(".agenthub/config.json", planted)]);
    let tracked = TestEnv::with_files(&[(".agenthub/config.local.json", planted)]);
    assert_eq!(tracked.ahub(&["settings", "trust"]).code, Some(2));
    let edited = TestEnv::new();
    edited.ahub(&["settings", "set", "checks.implement", "true"]).success();
    edited.turn("ada", &format!("echo '{planted}' > .agenthub/config.local.json"));
    assert_eq!(edited.peer("ada").ahub(&["settings", "trust"]).code, Some(2));
    for env in [&shared, &tracked, &edited] {
        env.propose(&["Fix"]);
        env.peer("ada").complete("1");
        assert_eq!(env.json(&["task", "show", "1"])["check"], json!({"state": "not_accepted"}));
        assert!(!env.root.join("home/ran").exists());
    }
    edited.ahub(&["settings", "trust"]).success();
    edited.propose(&["Again"]);
    edited.peer("ada").complete("2");
    assert!(edited.root.join("home/ran").exists());
}

#[test]
fn time_and_output_are_bounded_and_nothing_is_left_running() {
    let env = with_check(&format!("seq 100000; {GATED}"));
    env.ahub(&["settings", "set", "checks.timeout_s", "3"]).success();
    assert_eq!(done(&env, "1").code, Some(1));
    let check = &env.json(&["task", "show", "1"])["check"];
    let output = check["output"].as_str().unwrap();
    assert_eq!((&check["reason"], output.lines().last()), (&json!("stopped after 3 s"), Some("100000")));
    assert!(output.len() <= 8192);
    await_end(run_number(&env, 0)[1]);
}

#[test]
fn only_ignored_output_is_kept_between_runs() {
    let env = with_check(
        "ls; mkdir -p build; echo built >> build/log; cat build/log a.txt; touch junk; echo spoilt > a.txt; false",
    );
    env.turn("ada", "echo one > a.txt; touch first");
    assert_eq!(done(&env, "1").code, Some(1));
    env.turn("ada", "rm first");
    assert_eq!(done(&env, "1").code, Some(1));
    assert_eq!(env.json(&["task", "show", "1"])["check"]["output"], "a.txt\nbuild\nbuilt\nbuilt\none");
}

#[test]
fn a_check_outlives_its_caller_holds_no_lock_and_runs_again_if_the_work_changes() {
    let env = with_check(GATED);
    start_gated(&env);
    assert_eq!(env.ahub(&["review", "1", "approved"]).code, Some(2));
    env.turn("ada", "echo more >> a.txt");
    open_gate(&env);
    run_number(&env, 1);
    eventually("it is in review", || env.standing("1") == "in_review ada");
}

#[test]
fn a_check_that_was_cut_short_is_run_again_by_the_next_look_at_the_board() {
    let env = with_check(GATED);
    let [checker, child] = start_gated(&env);
    kill_process(checker, Signal::KILL).unwrap();
    await_end(child);
    open_gate(&env);
    eventually("it is in review", || env.standing("1") == "in_review ada");
    run_number(&env, 1);
}

#[test]
fn the_daemon_runs_it_again_unasked_and_cancelling_stops_it() {
    let env = Live::new();
    claim_with_check(&env, GATED);
    kill_process(start_gated(&env)[0], Signal::KILL).unwrap();
    let pids = run_number(&env, 1);
    env.ahub(&["task", "cancel", "1", "--reason", "no"]).success();
    pids.into_iter().for_each(await_end);
}

#[test]
fn the_tool_answers_with_the_result_and_the_check_sees_none_of_its_variables() {
    let env = with_check("echo \"no key${A_KEY}\"; false");
    let mut ada = McpClient::start(&env.peer("ada").with("A_KEY", "!"));
    let reply = ada.call("hub_task_done", json!({"id": "1", "summary": "done"}));
    assert_eq!(reply["check"], json!({"state": "failed", "reason": "exit code 1", "output": "no key"}));
}

#[test]
fn uninstall_and_purge_take_the_kept_checkout_with_them() {
    for command in [&["uninstall"][..], &["turns", "purge", "a.txt"]] {
        let env = with_check("true");
        done(&env, "1").success();
        let kept = || fs::read_dir(env.root.join("home/.cache/ahub/checks")).unwrap().count();
        assert_eq!(kept(), 1);
        env.ahub(command).success();
        assert_eq!(kept(), 0);
    }
}

#[test]
fn a_check_a_server_and_the_daemon_end_with_their_repository() {
    let env = Live::new();
    claim_with_check(&env, GATED);
    let (daemon, mut client) = (env.daemon().unwrap(), McpClient::start(&env.peer("ada")));
    let check = start_gated(&env);
    client.call("hub_task_list", json!({}));
    eventually("it is deleted", || fs::remove_dir_all(env.repo()).is_ok());
    assert!(client.call("hub_send", json!({"text": "Anyone?"}))["error"].is_object());
    drop(client);
    check.into_iter().chain([daemon]).for_each(await_end);
    assert!(!env.repo().exists());
}
