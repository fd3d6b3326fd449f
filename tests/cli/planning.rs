//! Priorities, parts, the backlog, releases, and who may change them.

use insta::assert_snapshot;

use crate::support::TestEnv;

#[test]
fn the_backlog_is_offered_to_nobody_until_it_is_pulled() {
    let env = TestEnv::new();
    let ada = env.peer("ada");
    for args in [&["Later"][..], &["Sooner", "--priority", "0"], &["Last", "--after", "1"]] {
        env.ahub(&[&["backlog", "add"], args].concat()).success();
    }
    assert_eq!(ada.ahub(&["task", "next"]).code, Some(2));
    assert_snapshot!(ada.ahub(&["task", "accept", "1"]), @"
    exit: 2
    stderr:
    error: task 1 is in the backlog, so it cannot be claimed
    hint: look at it with `ahub task show 1`
    ");
    assert_snapshot!(env.ahub(&["backlog", "pull-ready"]), @"
    ID  STATE     OWNER  CLASS      TITLE
    2   proposed  -      implement  [P0] Sooner
    1   proposed  -      implement  Later
    ");
    assert_snapshot!(env.ahub(&["backlog", "list"]), @"
    ID  STATE    OWNER  CLASS      TITLE
    3   backlog  -      implement  [after 1] Last
    ");
    assert_eq!(ada.json(&["task", "next"])["title"], "Sooner");
    assert_snapshot!(env.ahub(&["backlog", "return", "1", "2"]), @"
    exit: 2
    stderr:
    error: task 2 is in progress, so it cannot be put in the backlog
    hint: look at it with `ahub task show 2`
    ");
    assert_eq!(env.standing("1"), "proposed -");
}

#[test]
fn a_task_waits_for_its_parts() {
    let env = TestEnv::new();
    let ada = env.peer("ada");
    env.propose(&["Whole"]);
    assert_snapshot!(env.ahub(&["backlog", "split", "1", "Front", "Back"]), @"
    ID  STATE     OWNER  CLASS      TITLE
    2   proposed  -      implement  Front
    3   proposed  -      implement  Back
    ");
    for part in ["2", "3"] {
        assert_eq!(ada.json(&["task", "next"])["id"], part);
        ada.complete(part);
        env.ahub(&["review", part, "approved"]).success();
    }
    assert_eq!(ada.json(&["task", "next"])["title"], "Whole");
}

#[test]
fn what_waited_for_a_superseded_task_waits_for_its_successor() {
    let env = TestEnv::new();
    env.propose(&["Old"]);
    env.propose(&["Dependent", "--after", "1"]);
    env.propose(&["New"]);
    env.ahub(&["task", "cancel", "1", "--superseded-by", "3"]).success();
    assert_eq!(env.json(&["task", "show", "2"])["waiting_for"], serde_json::json!(["3"]));
}

#[test]
fn a_release_ships_once_every_task_is_approved_or_dropped() {
    let env = TestEnv::new();
    for title in ["Kept", "Cut", "Late"] {
        env.ahub(&["backlog", "add", title]).success();
    }
    env.ahub(&["release", "new", "1.0", "--goal", "First"]).success();
    env.ahub(&["release", "plan", "1.0", "1", "2"]).success();
    env.ahub(&["release", "activate", "1.0"]).success();
    assert_eq!([env.standing("1"), env.standing("3")], ["proposed -", "backlog -"]);
    env.ahub(&["release", "freeze", "1.0"]).success();
    assert_snapshot!(env.ahub(&["release", "plan", "1.0", "3"]), @r#"
    exit: 2
    stderr:
    error: release "1.0" is frozen
    hint: `ahub release activate` reopens one that is frozen
    "#);

    env.peer("ada").complete("1");
    env.ahub(&["review", "1", "approved"]).success();
    assert_snapshot!(env.ahub(&["release", "ship", "1.0"]), @r#"
    exit: 2
    stderr:
    error: release "1.0" cannot ship while task 2 is unfinished
    hint: take a task out with `ahub release drop NAME ID`
    "#);
    env.ahub(&["release", "drop", "1.0", "2"]).success();
    env.ahub(&["release", "ship", "1.0"]).success();
    assert_snapshot!(env.ahub(&["release", "list"]), @"
    RELEASE  STATE    PROGRESS                          GOAL
    1.0      shipped  1 task, 1 approved, 0 unfinished  First
    ");
}

#[test]
fn finishing_tells_just_those_who_share_its_ground() {
    let env = TestEnv::new();
    for (peer, path) in [("ada", "src/api.rs"), ("bob", "src"), ("cy", "docs")] {
        env.peer(peer).ahub(&["task", "propose", "Work", "--owner", "me", "--path", path]).success();
    }
    env.turn("ada", "mkdir src && echo new > src/api.rs");
    env.peer("ada").complete("1");
    assert!(env.peer("bob").ahub(&["inbox"]).success().contains("shares ground with your task 2. Files: src/api.rs."));
    assert!(!env.peer("cy").ahub(&["inbox"]).success().contains("task 1"));
}

#[test]
fn a_role_grants_its_own_powers_and_refusals_are_recorded() {
    let env = TestEnv::new();
    env.configure(
        r#"{"roles": {"claude": "conductor", "codex": "planner"}, "tasks.wip_limits": {"claude": 0, "codex": 0}}"#,
    );
    let (conductor, planner, other) = (env.claude("a"), env.codex("b"), env.claude("c"));
    let (conductor, planner, other) = (conductor.shell(), planner.shell(), other.shell());
    for proposer in [&planner, &planner, &other] {
        proposer.ahub(&["task", "propose", "Work"]).success();
    }
    other.ahub(&["task", "accept", "2"]).success();

    planner.ahub(&["task", "cancel", "1", "--reason", "mine, untouched"]).success();
    assert_snapshot!(planner.ahub(&["task", "cancel", "2", "--reason", "started"]), @"
    exit: 2
    stderr:
    error: a planner may cancel only its own tasks that nobody has started, and task 2 is not one
    hint: ask the conductor or the person
    ");
    assert_eq!(planner.ahub(&["task", "cancel", "3", "--reason", "another's"]).code, Some(2));
    assert_eq!(other.ahub(&["task", "cancel", "3", "--reason", "no role"]).code, Some(2));
    assert_eq!(planner.ahub(&["roster", "add", "bot"]).code, Some(2));

    conductor.ahub(&["task", "cancel", "2", "--reason", "dropped"]).success();
    conductor.ahub(&["roster", "add", "bot"]).success();
    assert_snapshot!(conductor.ahub(&["settings", "set", "roles.codex", "implementer"]), @"
    exit: 2
    stderr:
    error: only the person may run `ahub settings set`
    hint: ask the person to run it in their own terminal
    ");
    let log = env.log_subjects();
    assert!(log.contains("claude was refused `ahub settings set`"), "{log}");
}
