use insta::assert_snapshot;
use serde_json::json;

use crate::support::TestEnv;

#[test]
fn a_task_goes_from_proposal_to_approval() {
    let env = TestEnv::new();
    let (ada, bob) = (env.peer("ada"), env.peer("bob"));
    assert_snapshot!(env.ahub(&["task", "propose", "test", "Cover login", "--path", "src/login.rs", "--detail", "All\nof it"]), @r#"Task 1 "Cover login" is on the board, ready to be claimed."#);
    assert_snapshot!(ada.ahub(&["task", "accept", "#1"]), @r#"Task 1 "Cover login" is in progress, claimed by ada."#);
    assert_snapshot!(ada.ahub(&["task", "done", "1", "--summary", "Ten cases"]), @r#"Task 1 "Cover login" is in review, with user."#);
    assert_snapshot!(ada.ahub(&["review", "1", "approved"]), @"
    exit: 2
    stderr:
    error: task 1 is your own work, so someone else must review it
    hint: ask another peer, or the person
    ");
    assert_snapshot!(bob.ahub(&["review", "1", "changes-requested", "Nearly", "--unmet", "expired tokens"]), @r#"Task 1 "Cover login" is back with its owner for changes."#);
    assert_snapshot!(ada.ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 2.1): bob requested changes to task 1 "Cover login": "Nearly". Unmet: "expired tokens"."#);
    assert_snapshot!(env.ahub(&["task", "show", "1"]), @"
    Task 1: Cover login
    state        changes_requested
    class        test
    owner        ada (generation 1, revision 5)
    reviewer     bob
    proposed     by user, 0s ago
    branch       main
    worktree     [ROOT]/repo
    paths        src/login.rs

    Detail
      All
      of it

    Summary
      Ten cases

    Review
      changes_requested
      Nearly
      unmet: expired tokens
    ");
    ada.ahub(&["task", "done", "1", "--summary", "Eleven cases"]).success();
    assert_snapshot!(bob.ahub(&["review", "1", "approved"]), @r#"Task 1 "Cover login" is approved."#);
    assert_snapshot!(env.ahub(&["board"]), @"No such tasks. Add one with `ahub task propose TITLE`.");
    assert_snapshot!(env.ahub(&["board", "--all"]), @"
    ID  STATE     OWNER  CLASS  TITLE
    1   approved  ada    test   Cover login
    ");
    assert_snapshot!(env.ahub(&["task", "cancel", "1", "--reason", "oops"]), @"
    exit: 2
    stderr:
    error: task 1 is approved, so it cannot be cancelled
    hint: look at it with `ahub task show 1`
    ");
}

#[test]
fn json_has_the_promised_fields() {
    let env = TestEnv::new();
    env.write("src/a.rs", "");
    let task = env
        .peer("ada")
        .in_dir("src")
        .json(&["task", "propose", "Fix", "--owner", "ada", "--path", "a.rs", "--path", "../docs/"]);
    let expected = json!({"id": "1", "title": "Fix", "state": "in_progress", "class": "implement", "owner": "ada",
        "reviewer": null, "paths": ["src/a.rs", "docs"], "after": [], "generation": 1, "branch": "main", "worktree": env.repo()});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(task[field], *value, "{field}");
    }
    assert_snapshot!(env.ahub(&["task", "show", "7", "--json"]), @r#"
    exit: 2
    stderr:
    {"error":{"code":"unknown_task","message":"there is no task 7","hint":"list the tasks with `ahub board --all`"}}
    "#);
}

#[test]
fn of_twenty_racing_claims_one_wins_and_the_rest_are_told_who() {
    let env = TestEnv::new();
    env.propose(&["Contested"]);
    let racers: Vec<_> = (0..20).map(|n| env.peer(&format!("p{n}")).spawn(&["task", "accept", "1"], b"")).collect();
    let (winners, losers): (Vec<_>, Vec<_>) =
        racers.into_iter().map(|it| env.user().finish(it)).partition(|it| it.code == Some(0));
    assert_eq!(winners.len(), 1);
    let owner = env.json(&["task", "show", "1"])["owner"].as_str().unwrap().to_owned();
    for loser in losers {
        let expected = format!("error: task 1 is claimed by {owner}\nhint: find free work with `ahub board --ready`\n");
        assert_eq!((loser.code, loser.stderr), (Some(2), expected));
    }
}

#[test]
fn a_waiting_task_is_released_by_the_last_approval() {
    let env = TestEnv::new();
    env.propose(&["First"]);
    env.propose(&["Second"]);
    assert_snapshot!(env.ahub(&["task", "propose", "Third", "--after", "9"]), @"
    exit: 2
    stderr:
    error: there is no task 9
    hint: list the tasks with `ahub board --all`
    ");
    assert_snapshot!(env.ahub(&["task", "propose", "Third", "--after", "1", "--owner", "me"]), @"
    exit: 2
    stderr:
    error: a task that waits for task 1 cannot have an owner yet
    hint: propose it without an owner, and claim it once it is released
    ");
    assert_snapshot!(env.peer("cat").ahub(&["task", "propose", "Third", "--after", "1", "--after", "2"]), @r#"Task 3 "Third" is on the board, waiting for task 1, 2."#);
    for args in
        [&["task", "accept", "3"][..], &["task", "assign", "3", "cat"], &["task", "done", "3", "--summary", "x"]]
    {
        assert_eq!(env.ahub(args).stderr.lines().next(), Some("error: task 3 is waiting for task 1, 2"));
    }
    env.peer("ada").complete("1");
    env.peer("ada").complete("2");
    assert_eq!(env.json(&["review", "1", "approved"]).get("unblocked"), None);
    assert_eq!(env.json(&["board", "--ready"])["tasks"], json!([]));
    assert_snapshot!(env.ahub(&["review", "2", "approved"]), @r#"
    Task 2 "Second" is approved.
    That unblocked task 3.
    "#);
    assert_snapshot!(env.peer("cat").ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 5.1): task 3 "Third" can start, now that task 2 is approved."#);
    assert_eq!(env.peer("bob").json(&["task", "next"])["id"], "3");
}

#[test]
fn cancelling_frees_the_paths_tells_those_concerned_and_satisfies_nothing() {
    let env = TestEnv::new();
    env.peer("ada").ahub(&["task", "propose", "Base", "--owner", "me", "--path", "README.md"]).success();
    env.peer("bob").ahub(&["task", "propose", "On top", "--after", "1"]).success();
    assert_snapshot!(env.peer("ada").ahub(&["task", "cancel", "1", "--reason", "no"]), @"
    exit: 2
    stderr:
    error: only a planner, the conductor or the person may run `ahub task cancel`
    hint: ask the person to run it in their own terminal
    ");
    assert_snapshot!(env.ahub(&["task", "cancel", "1", "--reason", "Not needed"]), @r#"
    Task 1 "Base" is cancelled.
    Task 2 waits for it, and now cannot start.
    "#);
    assert_snapshot!(env.peer("ada").ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 1.1): user cancelled task 1 "Base": "Not needed". Stop work on it."#);
    assert_snapshot!(env.peer("bob").ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 2.1): user cancelled task 1 "Base": "Not needed". So task 2 "On top", which waits for it, cannot start."#);
    assert_eq!(env.json(&["check-path", "README.md"])["warnings"], json!([]));
    assert_eq!(env.peer("bob").ahub(&["task", "accept", "2"]).code, Some(2));
}

#[test]
fn overlapping_claims_are_told_to_both_owners() {
    let env = TestEnv::new();
    env.peer("ada")
        .ahub(&["task", "propose", "Auth", "--owner", "me", "--path", "src/auth/**", "--symbol", "login"])
        .success();
    let apart = env.peer("bob").json(&["task", "propose", "Authors", "--owner", "me", "--path", "src/authors.rs"]);
    assert_eq!(apart["overlaps"], json!([]));
    assert_snapshot!(env.peer("bob").ahub(&["task", "accept", "2", "--path", "src/*/token.rs", "--symbol", "login"]), @r#"
    Task 2 "Authors" is in progress, claimed by bob.
    It overlaps ada's task 1 in src/auth/**, login.
    Request 1 from bob to ada is open.
    "#);
    assert_snapshot!(env.peer("ada").ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 1.1): bob claimed task 2 "Authors", which overlaps your task 1 in src/auth/**, "login". Say how to settle it: `ahub request reply 1 split|join|handover|decline`."#);
}

#[test]
fn an_assignment_is_an_offer_that_can_be_declined() {
    let env = TestEnv::new();
    env.propose(&["Old"]);
    env.propose(&["Pressing", "--urgent"]);
    assert_snapshot!(env.ahub(&["task", "assign", "1", "ada"]), @"
    exit: 2
    stderr:
    error: no peer is named ada; the known peers are user
    hint: check the spelling, or add it with `ahub roster add ada`
    ");
    env.ahub(&["roster", "add", "ada"]).success();
    assert_snapshot!(env.ahub(&["task", "assign", "1", "Ada"]), @r#"Task 1 "Old" is assigned to ada."#);
    assert_snapshot!(env.peer("bob").ahub(&["task", "accept", "1"]), @"
    exit: 2
    stderr:
    error: task 1 is assigned to ada
    hint: find free work with `ahub board --ready`
    ");
    assert_snapshot!(env.ahub(&["roster", "remove", "ada"]), @"
    exit: 2
    stderr:
    error: ada cannot be removed while it has unfinished tasks
    hint: see what it holds with `ahub status`
    ");
    assert_eq!(env.peer("ada").json(&["task", "next"])["id"], "1");
    env.peer("ada").ahub(&["task", "decline", "1", "--reason", "Not my area"]).success();
    assert_eq!(env.peer("ada").json(&["task", "next"])["id"], "2");
    assert_snapshot!(env.peer("ada").ahub(&["task", "next"]), @"
    exit: 2
    stderr:
    error: no task is ready to be claimed
    hint: see what is open with `ahub board`
    ");
    assert_eq!(env.peer("bob").json(&["task", "next"])["generation"], 2);
    assert_eq!(env.json(&["task", "unassign", "1"])["owner"], json!(null));
    assert_snapshot!(env.peer("bob").ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 3.1): user took you off task 1 "Old". Stop work on it."#);
    assert_snapshot!(env.ahub(&["roster", "remove", "bob"]), @"
    PEER  STATE  MAIL  CAN BE WOKEN  OFFERED  ACTIVE  IN REVIEW
    ada   idle   1     no            -        2       -
    ");
}

#[test]
fn whoever_changed_files_for_a_task_cannot_review_it() {
    let env = TestEnv::new();
    env.peer("ada").ahub(&["task", "propose", "Shared", "--owner", "me"]).success();
    env.turn("ada", "echo more >> README.md");
    env.peer("ada").ahub(&["task", "decline", "1"]).success();
    env.peer("bob").complete("1");
    assert_eq!(env.peer("ada").ahub(&["review", "1", "approved"]).code, Some(2));
}

#[test]
fn a_key_makes_a_retry_harmless() {
    let env = TestEnv::new();
    for _ in 0..2 {
        assert_eq!(env.json(&["task", "propose", "Once", "--key", "k"])["id"], "1");
    }
    assert_eq!(env.json(&["task", "propose", "Once"])["id"], "2");
}

#[test]
fn a_linked_worktree_shares_the_board_and_is_recorded() {
    let env = TestEnv::new();
    env.propose(&["Elsewhere"]);
    env.git(&["worktree", "add", "-q", "-b", "side", "../side"]);
    env.peer("ada").in_dir("../side").ahub(&["task", "accept", "1"]).success();
    let task = env.json(&["task", "show", "1"]);
    assert_eq!((&task["branch"], &task["worktree"]), (&json!("side"), &json!(env.root.join("side"))));
}

#[test]
fn limits_are_named_and_nothing_is_stored() {
    let env = TestEnv::new();
    assert_snapshot!(env.ahub(&["task", "propose", &"x".repeat(501)]), @"
    exit: 2
    stderr:
    error: the title is too long: the limit is 500 bytes
    hint: shorten it, or put it in a file and name the file
    ");
    assert_snapshot!(env.ahub(&["task", "propose", "x", "--detail", &"x".repeat(65_537)]), @"
    exit: 2
    stderr:
    error: the detail is too long: the limit is 65536 bytes
    hint: shorten it, or put it in a file and name the file
    ");
    let paths: Vec<_> = (0..1001).map(|n| format!("--path=f{n}")).collect();
    assert_snapshot!(env.ahub(&[vec!["task", "propose", "x"], paths.iter().map(String::as_str).collect()].concat()), @"
    exit: 2
    stderr:
    error: the list of paths is too long: the limit is 1000 items
    hint: shorten it, or put it in a file and name the file
    ");
    assert_snapshot!(env.ahub(&["task", "propose", " "]), @"
    exit: 2
    stderr:
    error: the title is empty
    hint: say it in a few words
    ");
    assert_snapshot!(env.ahub(&["task", "propose", "Fix", "login"]), @r#"
    exit: 2
    stderr:
    error: "Fix" is not a class
    hint: quote a title of several words; the classes are plan, implement, bulk_edit, test, review, summarize, triage
    "#);
    assert_snapshot!(env.ahub(&["task", "propose", "x", "--path", "../outside"]), @r#"
    exit: 2
    stderr:
    error: "../outside" is not a path in this work tree
    hint: give a path inside the repository, relative to the current directory
    "#);
    assert_eq!(env.json(&["board", "--all"])["tasks"], json!([]));
}

#[test]
fn titles_stay_text_and_tables_fit() {
    let env = TestEnv::new();
    env.propose(&["Clear\u{1b}[2J\nthe screen, and then go on for much longer than there is room for"]);
    assert_snapshot!(env.user().with("COLUMNS", 70).ahub(&["board"]), @r"
    ID  STATE     OWNER  CLASS      TITLE
    1   proposed  -      implement  Clear\u{1b}[2J\nthe screen, and then …
    ");
    assert!(env.ahub(&["board", "--color", "always"]).success().contains("\u{1b}[1m1\u{1b}[0m"));
}
