//! Checkpoints, takeovers, helpers, preflight and requests.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{McpClient, Session, TestEnv, two_files};

fn claimed_by_ada() -> TestEnv {
    let env = two_files();
    env.peer("ada").ahub(&["task", "propose", "Parse", "--owner", "me", "--path", "a.txt"]).success();
    env
}

#[test]
fn a_blocker_outlasts_later_checkpoints_and_keeps_the_task_open() {
    let env = claimed_by_ada();
    let ada = env.peer("ada");
    ada.ahub(&["task", "checkpoint", "1", "No key", "--kind", "blocker", "--next", "Ask ops"]).success();
    let refs = ["--ref", "a.txt:3", "--ref", "task:1", "--path", "b.txt"];
    ada.ahub(&[&["task", "checkpoint", "1", "Half done", "--next", "The footer"], &refs[..]].concat()).success();
    assert_snapshot!(env.ahub(&["task", "show", "1"]), @"
    Task 1: Parse
    state        in_progress
    class        implement
    owner        ada (generation 1, revision 4)
    proposed     by ada, 0s ago
    branch       main
    worktree     [ROOT]/repo
    paths        b.txt
      blocker 1: No key (fix: Ask ops)

    Checkpoints
      1. blocker by ada, 0s ago
         No key
      2. progress by ada, 0s ago
         Half done
         see: a.txt:3, task:1

    Next
      The footer
    ");
    assert_snapshot!(ada.ahub(&["task", "done", "1", "--summary", "x"]), @"
    exit: 2
    stderr:
    error: task 1 cannot be finished while blocker 1 is open
    hint: once it is out of the way, `ahub task unblock ID --reason TEXT`
    ");
    assert_snapshot!(ada.ahub(&["task", "checkpoint", "1", "x", "--resolves", "2"]), @"
    exit: 2
    stderr:
    error: task 1 has these open blockers: 1
    hint: name an open blocker by its number
    ");
    assert_eq!(ada.ahub(&["task", "checkpoint", "1", "x", "--ref", "commit:nowhere"]).code, Some(2));

    let finish = ["task", "checkpoint", "1", "All done", "--kind", "finish", "--resolves", "1", "--ref", "commit:HEAD"];
    assert_eq!(ada.json(&finish)["refs"][0], format!("commit:{}", env.git(&["rev-parse", "HEAD"]).trim()));
    assert_eq!(env.standing("1"), "in_review ada");
}

#[test]
fn a_stale_checkpoint_is_refused_and_a_retry_gives_the_first_receipt_even_after_a_takeover() {
    let env = claimed_by_ada();
    let (ada, revision) = (env.peer("ada"), env.json(&["task", "show", "1"])["revision"].to_string());
    let checkpoint = ["task", "checkpoint", "1", "Half done", "--revision", &revision, "--key", "k"];
    let receipt = ada.json(&checkpoint);
    assert_snapshot!(ada.ahub(&checkpoint[..6]), @"
    exit: 2
    stderr:
    error: task 1 has changed since revision 2, and is now at 3
    hint: see what has changed with `ahub task show ID`
    ");
    assert_snapshot!(ada.ahub(&["task", "checkpoint", "1", "Other words", "--key", "k"]), @"
    exit: 2
    stderr:
    error: that key was used for checkpoint 1, which says something else
    hint: use a new key for a new checkpoint
    ");

    env.peer("bob").ahub(&["task", "takeover", "1", "--generation", "1"]).success();
    assert_eq!(ada.json(&checkpoint), receipt);
    assert_snapshot!(ada.ahub(&["task", "checkpoint", "1", "Late"]), @"
    exit: 2
    stderr:
    error: task 1 has passed to bob (generation 2), so you can no longer change it
    hint: stop work on it; `ahub task join ID` makes you a helper
    ");
}

#[test]
fn of_racing_takeovers_one_wins() {
    let env = claimed_by_ada();
    let names: Vec<_> = (0..8).map(|n| format!("peer{n}")).collect();
    let racers = names.iter().map(|name| env.peer(name).spawn(&["task", "takeover", "1", "--generation", "1"], b""));
    let outputs: Vec<_> = racers.collect::<Vec<_>>().into_iter().map(|child| env.user().finish(child)).collect();
    let (winners, losers): (Vec<_>, Vec<_>) = names.iter().zip(&outputs).partition(|(_, it)| it.code == Some(0));
    assert_eq!(winners.len(), 1);
    assert_snapshot!(losers[0].1, @"
    exit: 2
    stderr:
    error: task 1 is in generation 2, not 1
    hint: see what has changed with `ahub task show ID`
    ");
    assert_eq!(env.peer(winners[0].0).json(&["task", "takeover", "1", "--generation", "1"])["generation"], 2);
}

#[test]
fn a_new_session_is_briefed_and_the_old_one_is_fenced() {
    let (env, old) = (two_files(), "first");
    let first = env.claude(old);
    first.prompt();
    first.shell().ahub(&["task", "propose", "Parse", "--owner", "me", "--path", "a.txt"]).success();
    first.edit("a.txt", "line 1\n", "one\n");
    first.shell().ahub(&["task", "checkpoint", "1", "The header is done", "--next", "The footer"]).success();
    first.end();
    assert_snapshot!(env.ahub(&["board"]), @"
    ID  STATE        OWNER   CLASS      TITLE
    1   in_progress  claude  implement  [paused] Parse
    ");

    let second = Session::new("claude", "second", env.user());
    let primer = Session::told(&second.hook("SessionStart", json!({"source": "startup"})));
    assert_snapshot!(primer.split_once("instructions.\n").unwrap().1, @r#"
    `ahub brief` has the open work, and what has happened.
    Left unfinished by claude: task 1 "Parse". Next: "The footer". To carry on: `ahub task takeover 1 --generation 1`.
    "#);
    second.prompt();
    second.shell().ahub(&["task", "takeover", "1", "--generation", "1"]).success();
    assert_eq!(second.edit("a.txt", "one\n", "uno\n"), "");
    let compacted = Session::told(&second.hook("SessionStart", json!({"source": "compact"})));
    assert!(compacted.contains("Yours, in progress: task 1 \"Parse\". Next: \"The footer\"."), "{compacted}");

    first.hook("SessionStart", json!({"source": "resume"}));
    assert_snapshot!(first.prompt(), @r#"[ahub] notice, 0s ago (delivery 1.1): claude-2 took over task 1 "Parse". Stop work on it: your changes to the task are refused."#);
    assert_eq!(
        McpClient::start(&first.shell()).call("hub_task_done", json!({"id": 1, "summary": "x"}))["error"]["code"],
        "fenced"
    );
}

#[test]
fn a_helper_is_not_warned_cannot_change_the_task_and_must_rejoin() {
    let env = two_files();
    let (lead, helper) = (env.claude("lead"), env.codex("helper"));
    lead.prompt();
    lead.shell().ahub(&["task", "propose", "Parse", "--owner", "me", "--path", "*.txt"]).success();
    lead.edit("a.txt", "line 1\n", "one\n");
    helper.prompt();
    assert_snapshot!(helper.shell().ahub(&["task", "join", "1"]), @r#"Task 1 "Parse" is in progress, claimed by claude, with help from codex."#);
    assert_eq!(helper.edit("a.txt", "line 9\n", "nine\n"), "");
    assert_eq!(env.json(&["turns"])["turns"][0]["task"], "1");
    assert_eq!(helper.shell().ahub(&["task", "checkpoint", "1", "x"]).code, Some(2));

    env.peer("ada").ahub(&["task", "takeover", "1", "--generation", "1"]).success();
    assert_snapshot!(helper.edit("b.txt", "line 1\n", "one\n"), @r#"
    [ahub] ada has claimed b.txt for task 1 "Parse".
    [ahub] Leave their lines as they are.
    [ahub] notice, 0s ago (delivery 3.1): ada took over task 1 "Parse". To go on helping, `ahub task join 1` again.
    [ahub] You changed b.txt (line 1), and ada has claimed b.txt for task 1 "Parse".
    [ahub] They have been told.
    "#);
}

#[test]
fn a_handover_checkpoint_passes_the_task_on_where_routing_has_someone() {
    let env = claimed_by_ada();
    let handover = ["task", "checkpoint", "1", "Out of my depth", "--kind", "handover"];
    env.peer("ada").ahub(&handover).success();
    assert_snapshot!(env.ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 1.1): ada wants to hand over task 1 "Parse". Take it with `ahub task takeover 1 --generation 1`."#);
    env.configure(r#"{"roles": {"bob": "implementer"}}"#);
    env.peer("bob").ahub(&["say", "[FYI] here"]).success();
    env.peer("ada").ahub(&handover).success();
    assert_eq!(env.standing("1"), "proposed bob");
}

#[test]
fn an_issue_has_one_task() {
    let env = TestEnv::new();
    env.git(&["remote", "add", "origin", "https://me:secret@gitlab.example.com/team/app.git"]);
    let task = env.json(&["task", "propose", "Fix it", "--issue", "#7"]);
    assert_eq!(task["issue"], json!({"number": 7, "url": "https://gitlab.example.com/team/app/issues/7"}));
    assert_eq!(
        env.json(&["task", "propose", "Again", "--issue", "https://gitlab.example.com/team/app/-/issues/7"])["id"],
        "1"
    );
    assert_snapshot!(env.ahub(&["task", "propose", "Theirs", "--issue", "https://github.com/other/app/issues/7"]), @r#"
    exit: 2
    stderr:
    error: "https://github.com/other/app/issues/7" is not an issue of this repository
    hint: give its number
    "#);
}

#[test]
fn preflight_goes_by_real_ancestry_and_changes_nothing() {
    let env = claimed_by_ada();
    let bob = env.add_worktree("side").with("AHUB_PEER", "bob");
    let verdict = |args: &[&str]| bob.json(&[&["preflight"], args].concat())["verdict"].take();
    assert_eq!(
        [verdict(&[]), verdict(&["--path", "b.txt"]), verdict(&["--path", "*.txt"])],
        ["unknown", "clear", "review_required"]
    );

    env.sh("git checkout -qb topic; echo more >> b.txt; git commit -qam More; git checkout -q main; git merge -q --no-ff -m 'Merge topic' topic");
    let files = env.git_files();
    assert_eq!(bob.json(&["preflight", "--path", "{b,c}.txt"])["merges"][0]["subject"], "Merge topic");
    assert_eq!(verdict(&["--path", "README.md"]), "clear");
    assert_eq!(env.git_files(), files);
    let claim = bob.json(&["task", "propose", "Other", "--owner", "me", "--path", "b.txt"]);
    assert_eq!(claim["preflight"]["verdict"], "review_required");

    bob.sh("git merge -q main");
    assert_eq!(verdict(&["--path", "b.txt"]), "clear");
    env.write(".git/refs/remotes/origin/HEAD", format!("{}\n", "1".repeat(40)));
    assert_snapshot!(bob.ahub(&["preflight", "--path", "b.txt"]), @"
    unknown
    It cannot be told, because this clone lacks the history of commit 11111111.
    ");
}

#[test]
fn an_overlap_opens_one_request_that_cannot_be_resolved_while_it_stands() {
    let env = claimed_by_ada();
    let (ada, bob) = (env.peer("ada"), env.peer("bob"));
    bob.ahub(&["task", "propose", "Lint", "--owner", "me", "--path", "*.txt"]).success();
    bob.ahub(&["task", "accept", "2", "--path", "a.txt"]).success();
    assert_snapshot!(ada.ahub(&["inbox"]), @r#"[ahub] notice, 0s ago (delivery 1.1): bob claimed task 2 "Lint", which overlaps your task 1 in a.txt. Say how to settle it: `ahub request reply 1 split|join|handover|decline`."#);
    assert_eq!(bob.ahub(&["request", "ack", "1"]).code, Some(2));
    ada.ahub(&["request", "ack", "1"]).success();
    ada.ahub(&["request", "reply", "1", "split", "--note", "Take b.txt"]).success();
    assert_snapshot!(bob.ahub(&["inbox"]), @r#"
    [ahub] notice, 0s ago (delivery 2.1): ada marked request 1 acknowledged.
    [ahub] notice, 0s ago (delivery 3.1): ada answered request 1 with split: "Take b.txt". Narrow the paths of task 2, then `ahub request resolve 1`.
    "#);
    assert_snapshot!(bob.ahub(&["request", "resolve", "1"]), @"
    exit: 2
    stderr:
    error: request 1 cannot be resolved while the two tasks overlap in a.txt
    hint: narrow one of them with `ahub task checkpoint ID TEXT --path PATH`
    ");
    bob.ahub(&["task", "checkpoint", "2", "Narrowed", "--path", "b.txt"]).success();
    bob.ahub(&["request", "resolve", "1"]).success();
    assert_snapshot!(env.ahub(&["request", "list", "--all"]), @"
    ID  STATE     FROM         TO           PROPOSAL  NOTE
    1   resolved  bob, task 2  ada, task 1  split     Take b.txt
    ");
}

#[test]
fn a_peer_has_at_most_eight_open_requests_and_they_close_with_their_tasks() {
    let env = claimed_by_ada();
    for n in 0..10 {
        env.peer(&format!("peer{n}")).ahub(&["task", "propose", "Same", "--owner", "me", "--path", "a.txt"]).success();
    }
    let to_ada =
        || env.json(&["request", "list"])["requests"].as_array().unwrap().iter().filter(|it| it["to"] == "ada").count();
    assert_eq!(to_ada(), 8);
    env.ahub(&["task", "cancel", "1", "--reason", "x"]).success();
    assert_eq!(to_ada(), 0);
}

#[test]
fn an_exclusive_claim_waits_for_the_ground() {
    let env = claimed_by_ada();
    env.configure(r#"{"conflicts": {"claims": "exclusive"}}"#);
    let bob = env.peer("bob");
    assert_snapshot!(bob.ahub(&["task", "propose", "Lint", "--owner", "me", "--path", "*.txt"]), @r#"
    exit: 1
    Task 2 "Lint" is not started: claims are exclusive, so it waits until its request is resolved.
    It overlaps ada's task 1 in a.txt.
    Request 1 from bob to ada is open.
    "#);
    assert_eq!([bob.ahub(&["task", "accept", "2"]).code, bob.ahub(&["task", "next"]).code], [Some(1), Some(2)]);
    assert_eq!(bob.ahub(&["task", "done", "2", "--summary", "anyway"]).code, Some(2));

    env.peer("cy").ahub(&["task", "propose", "Docs", "--owner", "me", "--path", "README.md"]).success();
    assert_snapshot!(env.peer("cy").ahub(&["task", "checkpoint", "3", "More", "--path", "a.txt"]), @"
    exit: 2
    stderr:
    error: claims are exclusive, and task 1 holds a.txt
    hint: propose that part as a task of its own, and claim it
    ");
    env.peer("ada").complete("1");
    env.ahub(&["review", "1", "approved"]).success();
    assert_snapshot!(bob.ahub(&["inbox"]), @r#"
    [ahub] notice, 0s ago (delivery 3.1): ada finished task 1 "Parse". It shares ground with your task 2. Files: a.txt.
    [ahub] notice, 0s ago (delivery 5.1): Nothing is in the way of task 2 "Lint" now. Accept it.
    "#);
    assert_eq!(bob.json(&["task", "accept", "2"])["state"], "in_progress");
}
