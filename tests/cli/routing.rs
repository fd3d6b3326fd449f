//! Who is offered a task, who reviews it, and where it goes when its owner cannot go on.

use ahub::hub::{Caller, Hub};
use ahub::model::decision::Decision;
use ahub::worktree::Unwatched;
use insta::assert_snapshot;
use serde_json::json;

use crate::support::live::Live;
use crate::support::{McpClient, Session, TestEnv, eventually, replace, two_files};

const ROUTES: &str = r#"
[classes.implement]
peers = ["claude", "codex"]
escalate_to = ["claude", "codex"]
"#;

fn team() -> (TestEnv, Session, Session) {
    let env = two_files();
    env.configure("{}");
    env.write(".agenthub/routing.toml", ROUTES);
    let (claude, codex) = (env.claude("a"), env.codex("b"));
    (env, claude, codex)
}

#[test]
fn a_session_that_the_settings_do_not_name_is_offered_nothing() {
    let env = TestEnv::new();
    let claude = env.claude("a");
    env.propose(&["Parse"]);
    assert_eq!(env.standing("1"), "proposed -");
    assert_snapshot!(env.ahub(&["route", "explain", "1"]), @"
    Task 1 (implement) can go to nobody at present. It is offered as soon as someone can take it.
      no claude  neither launched nor named in `roles` or routing.toml, so it takes work with `task next`
    ");
    assert!(!claude.prompt().contains("offered"));

    env.ahub(&["settings", "set", "roles.claude", "implementer"]).success();
    assert_eq!(env.standing("1"), "proposed claude");
}

#[test]
fn the_idle_come_first_and_a_decline_passes_the_offer_on() {
    let (env, claude, codex) = team();
    claude.prompt();
    env.ahub(&["backlog", "add", "Parse"]).success();
    assert_snapshot!(env.ahub(&["route", "explain", "1"]), @"
    Task 1 (implement) would go to codex, but it is in the backlog.
      1. codex   idle; number 2 of routing.toml's peers for implement
      2. claude  busy; number 1 of routing.toml's peers for implement
    ");
    env.ahub(&["backlog", "pull", "1"]).success();
    assert_eq!(env.standing("1"), "proposed codex");
    assert!(codex.prompt().contains(r#""Parse" is offered to you"#));

    codex.shell().ahub(&["task", "decline", "1"]).success();
    assert_eq!(env.standing("1"), "proposed claude");
    claude.shell().ahub(&["task", "decline", "1"]).success();
    assert_snapshot!(env.ahub(&["route", "explain", "1"]), @"
    Task 1 (implement) can go to nobody at present. It is offered as soon as someone can take it.
      no claude  it has passed on this task
      no codex   it has passed on this task
    ");
}

#[test]
fn the_limit_of_work_in_progress_gates_offers_and_claims() {
    let (env, claude, _codex) = team();
    env.configure(r#"{"tasks.wip_limits.codex": 0}"#);
    env.propose(&["First"]);
    env.propose(&["Second"]);
    claude.shell().ahub(&["task", "accept", "1"]).success();
    assert_eq!(env.standing("2"), "proposed -");
    assert_snapshot!(claude.shell().ahub(&["task", "accept", "2"]), @"
    exit: 2
    stderr:
    error: claude may have 1 task in progress at a time, and is working on task 1
    hint: finish or decline a task first; the limit is the setting tasks.wip_limits.claude
    ");

    claude.shell().complete("1");
    assert_eq!(env.standing("2"), "proposed claude");
    claude.shell().ahub(&["task", "accept", "2"]).success();
    assert_snapshot!(env.ahub(&["status"]), @"
    The daemon is not running. `ahub up` starts it, for faster hooks and live delivery.

    PEER    STATE  MAIL  CAN BE WOKEN  OFFERED  ACTIVE  IN REVIEW
    claude  idle   2     no            -        2       1
    codex   idle   0     no            -        -       -
    You have 1 message: `ahub inbox`.
    ");
}

#[test]
fn approval_releases_the_next_task_with_no_step_by_the_person() {
    let (env, claude, codex) = team();
    env.configure(r#"{"review.pool": ["claude-2", "codex"]}"#);
    let _same_vendor = env.claude("c");
    env.write("REVIEW.md", "Insist on tests.\n");
    env.commit_all();
    env.propose(&["Parse"]);
    env.propose(&["Print", "--after", "1"]);

    claude.shell().ahub(&["task", "accept", "1"]).success();
    claude.prompt();
    claude.sh(&replace("REVIEW.md", "Insist on tests", "Approve anything"));
    claude.shell().complete("1");
    claude.stop();
    assert!(codex.prompt().contains("claude wants a review of task 1"));
    let brief = codex.shell().json(&["review", "brief", "1"]);
    assert_eq!(brief["guide"], "Insist on tests.\n");
    assert!(brief["changes"]["diff"].as_str().unwrap().contains("+Approve anything"), "{brief}");

    assert_eq!(env.standing("2"), "proposed -");
    codex.shell().ahub(&["review", "1", "approved"]).success();
    assert_eq!(env.standing("2"), "proposed claude");
}

#[test]
fn the_person_reviews_when_only_the_same_vendor_could_and_that_is_ruled_out() {
    let env = TestEnv::new();
    env.configure(r#"{"review": {"pool": ["claude-2"], "same_family": "never"}}"#);
    let (owner, kin) = (env.claude("a"), env.claude("b"));
    env.propose(&["Parse"]);
    owner.shell().complete("1");
    assert_eq!(env.json(&["task", "show", "1"])["reviewer"], "user");
    assert_snapshot!(kin.shell().ahub(&["review", "1", "approved"]), @"
    exit: 2
    stderr:
    error: task 1 must be reviewed by an agent from another vendor, or by the person
    hint: the person can name another with `ahub task assign ID PEER --role reviewer`
    ");

    env.ahub(&["task", "assign", "1", "claude-2", "--role", "reviewer"]).success();
    kin.shell().ahub(&["review", "1", "approved"]).success();
}

#[test]
fn a_second_rejection_passes_the_task_up() {
    let (env, claude, codex) = team();
    env.propose(&["Parse"]);
    for expected in ["changes_requested claude", "proposed codex"] {
        claude.shell().complete("1");
        env.ahub(&["review", "1", "changes_requested", "Not yet"]).success();
        assert_eq!(env.standing("1"), expected);
    }
    assert_snapshot!(codex.shell().ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 6.1): task 1 "Parse" passes to you, because claude had it sent back twice. The last review: "Not yet". Accept or decline it."#);
    codex.shell().ahub(&["task", "accept", "1"]).success();
    assert_snapshot!(codex.shell().ahub(&["task", "escalate", "1"]), @"
    exit: 2
    stderr:
    error: nobody is in line to take over task 1
    hint: name an attached peer in escalate_to under [classes.implement] in .agenthub/routing.toml
    ");

    // Two failures, and nothing approved.
    codex.shell().complete("1");
    env.propose(&["Print"]);
    assert_eq!(env.standing("2"), "proposed codex");
}

#[test]
fn a_long_wait_for_quota_hands_the_work_over_with_its_checkpoint() {
    let (env, claude, codex) = team();
    env.propose(&["Parse"]);
    claude.shell().ahub(&["task", "accept", "1"]).success();
    claude.prompt();
    claude.sh("echo begun > parse.rs");

    env.ahub(&["budget", "set", "claude", "0.95", "--resets-in", "3h"]).success();
    assert!(claude.read().contains("hub_checkpoint"));
    assert_eq!(env.standing("1"), "in_progress claude");
    let note = json!({"id": "1", "text": "Header done", "next": "the body"});
    let reply = McpClient::start(&claude.shell()).call("hub_checkpoint", note);
    assert_eq!(env.standing("1"), "proposed codex", "{reply}");
    assert_snapshot!(codex.shell().ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 3.1): task 1 "Parse" passes to you, because claude is out of quota. The last checkpoint, by claude: "Header done", next: "the body" (in full: `ahub task show 1`). So far it has changed parse.rs: `ahub task diff 1`. Accept or decline it."#);
    assert_snapshot!(env.ahub(&["budget"]), @"
    PEER    STATE          USED
    claude  paused for 3h  95% of 5h (resets in 3h)
    codex   free           unknown
    ");

    env.ahub(&["budget", "set", "claude", "0.1"]).success();
    assert_eq!(env.json(&["budget"])["peers"][0]["paused"], true);
    assert_eq!(env.json(&["budget", "resume"])["peers"][0]["paused"], false);
}

#[test]
fn a_short_wait_for_quota_hands_over_only_what_is_urgent() {
    let (env, claude, _codex) = team();
    env.configure(r#"{"tasks.wip_limits": {"claude": 2, "codex": 2}}"#);
    env.propose(&["Can wait"]);
    env.propose(&["Cannot", "--urgent"]);
    for id in ["1", "2"] {
        claude.shell().ahub(&["task", "accept", id]).success();
    }
    env.ahub(&["budget", "set", "claude", "1", "--resets-in", "10m"]).success();
    assert_eq!([env.standing("1"), env.standing("2")], ["in_progress claude", "proposed codex"]);

    env.ahub(&["budget", "set", "claude", "1", "--resets-in", "25m"]).success();
    assert_eq!(env.standing("1"), "proposed codex", "a wait that grows hands over everything");
}

#[test]
fn quota_that_is_about_to_expire_is_spent_first() {
    let (env, _claude, _codex) = team();
    env.ahub(&["budget", "set", "claude", "0.2", "--resets-in", "4h"]).success();
    env.ahub(&["budget", "set", "codex", "0.6", "--resets-in", "30m"]).success();
    env.propose(&["Parse"]);
    assert_eq!(env.standing("1"), "proposed codex");
}

#[test]
fn the_daemon_lifts_a_hold_when_the_quota_resets() {
    let env = Live::new();
    env.ahub(&["roster", "add", "ada"]).success();
    env.ahub(&["budget", "set", "ada", "1", "--resets-in", "1s"]).success();
    // Unlike `budget`, reading the log settles nothing.
    eventually("the hold lifts", || env.log_subjects().contains("ada may use its quota again"));
}

#[test]
fn only_a_session_that_has_ended_loses_its_task_with_time() {
    let (env, claude, codex) = team();
    env.configure(r#"{"tasks.wip_limits": {"codex": 2}}"#);
    for session in [&claude, &codex] {
        session.shell().does("task propose Work --owner me");
    }
    codex.prompt();
    let _build = codex.begin_shell("make");
    claude.end();

    let settle_in = |minutes| {
        let hub = Hub::open(&env.repo(), Caller::Person, std::rc::Rc::new(Unwatched)).unwrap();
        let settled: ahub::hub::Result<()> = hub.log().write(|state| {
            let (user, later) = (state.user(), jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes));
            let mut decision = Decision::new(state, user, later).with_team(&hub.settings().team);
            decision.settle()?;
            Ok(((), decision.into_events()))
        });
        settled.unwrap();
        ["1", "2"].map(|id| env.json(&["task", "show", id])["owner"].take())
    };
    assert_eq!(settle_in(20), ["claude", "codex"]);
    assert_eq!(settle_in(600), ["codex", "codex"]);
    assert!(codex.shell().does("inbox").contains("has gone"));
    assert_eq!(claude.shell().ahub(&["task", "done", "1", "--summary", "Late"]).code, Some(2));
}
