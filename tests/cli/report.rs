//! `ahub report`.

use jiff::tz::{TimeZone, offset};
use serde_json::{Value, json};

use crate::support::acp::Agents;
use crate::support::{TestEnv, replace, two_files};

/// ada's task is sent back once. bob's fails its check once, meets ada's work, and has a turn undone.
fn a_days_work() -> TestEnv {
    let env = two_files();
    env.ahub(&["settings", "set", "checks.test", "test -e ok"]).success();
    let (ada, bob) = (env.peer("ada"), env.peer("bob"));
    ada.ahub(&["task", "propose", "First", "--owner", "me"]).success();
    bob.ahub(&["task", "propose", "Second", "--class", "test", "--owner", "me"]).success();
    env.turn("ada", &replace("a.txt", "line 1", "one"));
    let clash = env.turn("bob", &replace("a.txt", "line 9", "nine"));
    env.ahub(&["undo", &clash, "--yes"]).success();
    ada.ahub(&["say", "@bob", "Mind the first line"]).success();
    assert_eq!(bob.ahub(&["task", "done", "2", "--summary", "done"]).code, Some(1));
    env.turn("bob", "touch ok");
    bob.ahub(&["task", "done", "2", "--summary", "done"]).success();
    env.ahub(&["review", "2", "approved"]).success();
    ada.ahub(&["task", "done", "1", "--summary", "done"]).success();
    env.ahub(&["review", "1", "changes_requested", "again"]).success();
    env
}

fn figures(row: &Value) -> Value {
    json!(
        ["turns", "tokens", "messages", "conflicts", "undos", "checks", "approved", "first_pass"].map(|key| &row[key])
    )
}

#[test]
fn each_figure_goes_to_the_peer_and_the_task_that_it_is_about() {
    let env = a_days_work();
    let (half, whole) = (json!({"passed": 1, "of": 2}), json!({"passed": 1, "of": 1}));
    let report = env.json(&["report"]);
    assert_eq!([&report["rows"][0]["name"], &report["rows"][1]["name"]], ["bob", "ada"]);
    assert_eq!(figures(&report["rows"][0]), json!([2, null, 0, 1, 1, half, 1, whole]));
    assert_eq!(figures(&report["rows"][1]), json!([1, null, 1, 0, 0, null, 0, null]));
    assert!(report["rows"][0]["seconds_to_approval"].is_u64() && report["rows"][1]["seconds_to_approval"].is_null());

    let by_task = env.json(&["report", "--by", "task", "--limit", "1"]);
    assert_eq!([&by_task["rows"][0]["title"], &by_task["more_rows"]], [&json!("Second"), &json!(1)]);
    assert_eq!(figures(&by_task["rows"][0]), json!([2, null, null, 1, 1, half, 1, whole]));
    assert_eq!(by_task["total"], report["total"]);
}

#[test]
fn a_verdict_from_before_the_period_still_counts_against_a_first_pass() {
    let env = a_days_work();
    let since = (jiff::Timestamp::now() + jiff::SignedDuration::from_millis(1)).to_string();
    env.peer("ada").ahub(&["task", "done", "1", "--summary", "again"]).success();
    env.ahub(&["review", "1", "approved"]).success();
    let total = &env.json(&["report", "--since", &since])["total"];
    assert_eq!(figures(total), json!([0, null, 0, 0, 0, null, 1, {"passed": 0, "of": 1}]));
}

#[test]
fn tokens_that_only_some_turns_report_are_not_passed_off_as_the_whole() {
    let env = TestEnv::new();
    env.turn("ada", "true");
    let agents = Agents::new(&env);
    let mut agent = agents.launch(&[]);
    env.ahub(&["say", "@fake", "go"]).success();
    agent.prompted();
    agent.ends_with("");
    env.await_state("fake", "idle");
    let text = env.ahub(&["report"]).success();
    insta::assert_snapshot!(text.split_once('\n').unwrap().1, @"
    PEER  TURNS  TOKENS  MESSAGES  CONFLICTS  UNDONE  CHECKS  APPROVED  FIRST PASS  TIME
    ada   1      ?       0         0          0       ?       0         ?           ?
    fake  1      75      0         0          0       ?       0         ?           ?
    user  0      ?       1         0          0       ?       0         ?           ?
    all   2      75+?    1         0          0       ?       0         ?           ?
    ? is unknown. 1 of 2 turns report tokens. TIME is the median from proposal to approval.
    ");
}

#[test]
fn a_day_is_the_persons_own() {
    let env = a_days_work();
    // A zone in which it is now about noon, so that no midnight falls within the test.
    let now = jiff::Timestamp::now();
    let hours = 12 - TimeZone::UTC.to_datetime(now).hour();
    let person = env.user().with("TZ", format!("XYZ{}", -hours));
    let midnight =
        TimeZone::fixed(offset(hours)).to_timestamp(TimeZone::fixed(offset(hours)).to_datetime(now).date().into());
    let today = person.json(&["report", "--day", "today"]);
    assert_eq!(today["since"], midnight.unwrap().to_string());
    assert_eq!([&today["day"]["approved"][0]["title"], &today["day"]["unfinished"][0]["title"]], ["Second", "First"]);
    let yesterday = person.json(&["report", "--day", "yesterday"]);
    assert_eq!([&yesterday["until"], &yesterday["total"]["turns"]], [&today["since"], &json!(0)]);
    assert!(person.ahub(&["report", "--day", "01/02/2027"]).stderr.contains("a date such as"));
}

#[test]
fn what_compaction_has_taken_is_unknown() {
    let env = TestEnv::with_remote();
    env.user().propose_long_ago(200);
    env.peer("ada").complete("1");
    env.ahub(&["review", "1", "approved"]).success();
    let long = || env.json(&["report", "--since", "2000-01-01"]);
    assert!(long()["known_from"].is_null() && long()["total"]["first_pass"]["of"] == 1, "{}", long());
    env.ahub(&["compact", "--before", "2d", "--yes"]).success();
    assert!(long()["known_from"].is_string() && long()["total"]["first_pass"].is_null(), "{}", long());
    let recent = env.json(&["report", "--since", "1h"]);
    assert!(recent["known_from"].is_null() && recent["total"]["approved"] == 1, "{recent}");
}
