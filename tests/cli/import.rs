use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Output, TestEnv};

fn link(to: &str, kind: &str) -> Value {
    json!({"depends_on_id": to, "type": kind})
}

fn export() -> Vec<Value> {
    let comments =
        [json!({"id": 1, "author": "planner", "created_at": "2027-01-02T09:16:33Z", "text": "Start with cards"})];
    vec![
        json!({"id": "s-1.2", "title": "Pay", "description": "POST /pay", "design": "One handler", "status": "in_progress",
               "priority": 1, "labels": ["api"], "comments": comments, "novel": {"field": 1},
               "dependencies": [link("s-1", "parent-child"), link("s-1.1", "blocks"), link("s-2", "blocks"), link("s-2", "novel")]}),
        json!({"id": "s-1.1", "title": "Totals", "status": "closed", "close_reason": "Merged", "notes": null,
               "dependencies": [link("s-1", "parent-child")]}),
        json!({"_type": "memory", "key": "x"}),
        json!({"_type": "issue", "id": "s-1", "title": "Checkout", "issue_type": "epic", "status": "open"}),
        json!({"id": "s-2", "title": "Café 日本語", "status": "novel", "priority": 0, "dependencies": [link("gone-9", "blocks")]}),
    ]
}

fn import(env: &TestEnv, lines: &[Value]) -> Output {
    env.write("../beads.jsonl", lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"));
    env.ahub(&["import", "beads", "../beads.jsonl"])
}

#[test]
fn beads_come_over_in_one_transaction_and_are_offered_to_nobody() {
    let env = TestEnv::new();
    env.configure(r#"{"roles.claude": "implementer"}"#);
    let claude = env.claude("c");
    let commits = || env.user().does("git rev-list --count refs/ahub/log").trim().parse::<u32>().unwrap();
    let before = commits();
    assert_snapshot!(import(&env, &export()), @"
    Imported 4 tasks and 1 comment, and marked 1 as closed.
    Left out the links to what is not in the export: gone-9.
    Open ones wait in the backlog, where no agent is offered them: `ahub backlog list`.
    ");
    assert_snapshot!(env.ahub(&["board", "--all"]), @"
    ID  STATE     OWNER  CLASS      TITLE
    1   backlog   -      plan       [after 4] Checkout
    2   backlog   -      implement  [P0] Café 日本語
    3   approved  -      implement  Totals
    4   backlog   -      implement  [P1] [after 2] Pay
    ");
    assert_snapshot!(env.ahub(&["task", "show", "4"]), @"
    Task 4: Pay
    state        backlog
    class        implement
    owner        -
    proposed     by user, 0s ago
    after        3, 2
    waiting for  2
    priority     P1
    part of      1

    Detail
      POST /pay
      
      Design: One handler
      
      Labels: api
      
      Links: novel s-2
      
      From Beads: s-1.2, in_progress

    Checkpoints
      1. progress by user, 0s ago
         planner, 2027-01-02T09:16:33Z: Start with cards
    ");
    assert_eq!(claude.shell().ahub(&["task", "next"]).code, Some(2));
    import(&env, &export()).success();
    assert_eq!(commits(), before + 1);

    let mut later = export();
    later[4]["status"] = "closed".into();
    later[4]["comments"] = json!([{"text": "Done"}]);
    assert_snapshot!(import(&env, &later), @"
    Imported 0 tasks and 1 comment, and marked 1 as closed.
    Already here: 4 tasks.
    Open ones wait in the backlog, where no agent is offered them: `ahub backlog list`.
    ");
    assert_eq!(env.json(&["task", "show", "4"])["waiting_for"], json!([]));
}

#[test]
fn the_order_of_the_lines_makes_no_difference() {
    let boards = [export(), export().into_iter().rev().collect()].map(|lines| {
        let env = TestEnv::new();
        import(&env, &lines).success();
        env.json(&["board", "--all"])
    });
    assert_eq!(boards[0], boards[1]);
}

#[test]
fn a_bad_line_or_a_cycle_is_named_and_nothing_is_imported() {
    let env = TestEnv::new();
    let with = |id: &str, links: Value| json!({"id": id, "title": "T", "dependencies": links});
    let faults = [
        vec![json!({"id": "x", "title": "T", "priority": 9})],
        vec![json!({"id": "x"})],
        vec![json!({"id": "s-2", "title": "Again"})],
        vec![with("a", json!([link("b", "blocks")])), with("b", json!([link("a", "blocks")]))],
        vec![with("part", json!([link("s-1", "parent-child"), link("s-1", "blocks")]))],
    ];
    let complaints =
        faults.map(|lines| import(&env, &[export(), lines].concat()).stderr.lines().next().unwrap().to_owned());
    assert_snapshot!(complaints.join("\n"), @"
    error: nothing was imported: line 6: a priority is from 0, the most pressing, to 4
    error: nothing was imported: line 6: missing field `title`
    error: nothing was imported: line 6: s-2 is also on line 5
    error: nothing was imported, since these wait for each other: a, b
    error: nothing was imported, since these wait for each other: s-1, part
    ");
    assert_eq!(env.json(&["board", "--all"])["tasks"], json!([]));
}

#[test]
fn text_that_is_too_long_for_its_field_is_kept_all_the_same() {
    let env = TestEnv::new();
    import(&env, &[json!({"id": "a", "title": "é".repeat(300), "description": "x".repeat(70_000)})]).success();
    let task = env.json(&["task", "show", "1"]);
    let text = [&task["detail"], &task["checkpoint"]["text"]].map(|part| part.as_str().unwrap()).concat();
    assert_eq!((text.matches('é').count(), text.matches('x').count()), (300, 70_000));
}

#[test]
fn open_issues_come_through_gh_and_meet_the_tasks_that_link_them() {
    let env = TestEnv::new();
    let gh = |body: &str| {
        env.write("../bin/gh", format!("#!/bin/sh\n{body}\n"));
        env.sh("chmod +x ../bin/gh");
        env.ahub(&["import", "github"])
    };
    assert_snapshot!(gh("echo 'To get started, run: gh auth login' >&2; exit 4"), @"
    exit: 2
    stderr:
    error: gh failed: To get started, run: gh auth login
    hint: see `gh auth status`
    ");
    env.propose(&["Linked", "--issue", "7"]);
    let issue = |number: u32| {
        let comments = [json!({"author": null, "createdAt": "2027-01-01T00:00:00Z", "body": "Me too"})];
        let url = format!("https://github.com/o/r/issues/{number}");
        json!({"number": number, "title": "Crash", "body": "It stops", "url": url, "labels": [{"name": "bug"}], "comments": comments})
    };
    assert_snapshot!(gh(&format!("echo '{}'", json!([issue(10), issue(7)]))), @"
    Imported 1 task and 2 comments, and marked 0 as closed.
    Already here: 1 task.
    Open ones wait in the backlog, where no agent is offered them: `ahub backlog list`.
    ");
    let task = env.json(&["task", "propose", "Again", "--issue", "10"]);
    assert_eq!(json!([task["id"], task["state"], task["detail"]]), json!(["2", "backlog", "It stops\n\nLabels: bug"]));
}

#[test]
fn a_large_import_is_one_pack_that_git_and_a_replay_both_accept() {
    let env = TestEnv::new();
    let lines: Vec<_> = (1..=1000).map(|n| json!({"id": format!("b-{n}"), "title": format!("Case {n}")})).collect();
    import(&env, &lines).success();
    assert!(env.ahub(&["git", "count-objects", "-v"]).success().contains("\npacks: 1\n"));
    env.ahub(&["git", "fsck", "--strict"]).success();
    assert_eq!(env.json(&["task", "show", "1000"])["title"], "Case 1000");
    assert!(env.ahub(&["doctor"]).stdout.contains("agrees with a replay"));
}
