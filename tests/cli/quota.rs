use insta::assert_snapshot;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::live::{Codex, Live};
use crate::support::{Session, TestEnv, eventually};

fn in_minutes(minutes: i64) -> i64 {
    (Timestamp::now() + SignedDuration::from_mins(minutes)).as_second()
}

/// The first peer's windows, and the whole hours for which it is paused.
fn budget(env: &TestEnv) -> String {
    let peer = env.json(&["budget"])["peers"][0].take();
    let window = |it: &Value| format!("{} {} ", it["window"].as_str().unwrap(), it["used"]);
    let until = peer["until"].as_str().filter(|_| peer["paused"] == true).map(|it| it.parse::<Timestamp>().unwrap());
    let pause = until.map(|until| format!("paused {}h", (until.duration_since(Timestamp::now()).as_mins() + 5) / 60));
    peer["windows"].as_array().unwrap().iter().map(window).chain(pause).collect::<String>().trim().into()
}

fn status_line(session: &Session, args: &[&str], five_hours: f64) -> String {
    let limits = json!({
        "five_hour": {"used_percentage": five_hours, "resets_at": in_minutes(180)},
        "seven_day": {"used_percentage": 7, "resets_at": in_minutes(5000)},
    });
    let payload = json!({"session_id": session.id, "cwd": session.actor.dir, "rate_limits": limits});
    session
        .actor
        .ahub_with_input(&[&["status-line", "claude"], args].concat(), payload.to_string().as_bytes())
        .success()
}

fn at_work(env: &TestEnv) -> Session {
    env.configure(r#"{"roles": {"claude": "implementer", "codex": "implementer"}}"#);
    let claude = env.claude("c");
    env.codex("x");
    env.propose(&["Parse"]);
    claude.prompt();
    claude.shell().ahub(&["task", "accept", "1"]).success();
    claude
}

#[test]
fn the_status_line_gives_readings_and_stores_only_those_that_are_news() {
    let env = TestEnv::new();
    let claude = at_work(&env);
    assert_eq!(status_line(&claude, &[], 42.0), "ahub: claude, task 1 \"Parse\"\n");
    let log = env.log_subjects();
    status_line(&claude, &[], 42.4);
    assert_eq!((budget(&env), env.log_subjects()), ("5h 0.42 week 0.07".into(), log));
    status_line(&claude, &[], 91.0);
    assert_snapshot!(claude.read(), @"[ahub] notice, 0s ago (delivery 2.1): You have used 91% of your quota, which resets in 2h. Record where task 1 stands with hub_checkpoint now, so that another peer could carry on, and then stop.");
}

#[test]
fn the_persons_own_status_line_is_shown_whatever_becomes_of_ahubs_part() {
    let env = TestEnv::new();
    let claude = env.claude("c");
    env.write(
        "../home/.claude/settings.json",
        r#"{"statusLine": {"type": "command", "command": "grep -c session_id"}}"#,
    );
    assert_eq!(status_line(&claude, &[], 42.0), "1\n");
    assert_eq!(status_line(&claude, &["--", "echo nearer"], 42.0), "nearer\n");
    assert_eq!(budget(&env), "5h 0.42 week 0.07");
    assert_eq!(env.user().ahub_with_input(&["status-line", "claude"], b"session_id, cut sh").success(), "1\n");
}

#[test]
fn init_stands_in_front_of_the_persons_status_line_but_not_the_teams() {
    let env = TestEnv::with_files(&[(".gitignore", "settings.local.json\n")]);
    let (file, theirs) = (
        ".claude/settings.local.json",
        "{\n  \"statusLine\": {\"type\": \"command\", \"command\": \"echo 'it'\\\\''s'\"}\n}\n",
    );
    let command = || serde_json::from_str::<Value>(&env.read(file)).unwrap()["statusLine"]["command"].take();
    env.write(file, theirs);
    for _ in 0..2 {
        env.ahub(&["init", "--agent", "claude"]).success();
        assert!(command().as_str().unwrap().contains("status-line claude"));
        assert_eq!(env.sh(command().as_str().unwrap()), "it's\n");
    }
    env.ahub(&["uninstall"]).success();
    assert_eq!(env.read(file), theirs);

    env.write(file, "{}\n");
    env.ahub(&["init", "--agent", "claude"]).success();
    assert!(command().is_string());
    env.write(".claude/settings.json", theirs);
    env.commit_all();
    env.ahub(&["init", "--agent", "claude"]).success();
    assert_eq!(command(), Value::Null);
}

#[test]
fn a_usage_limit_error_hands_the_work_over_until_the_known_reset_or_for_an_hour() {
    for (reading, expected) in [(None, "5h 1.0 paused 1h"), (Some(95.0), "5h 1.0 week 0.07 paused 3h")] {
        let env = TestEnv::new();
        let claude = at_work(&env);
        reading.map(|used| status_line(&claude, &[], used));
        claude.hook("StopFailure", json!({"error": "rate_limit", "last_assistant_message": "You've hit your limit"}));
        reading.map(|used| status_line(&claude, &[], used));
        assert_eq!((budget(&env), env.standing("1")), (expected.into(), "proposed codex".into()));
    }
}

#[test]
fn other_api_errors_hold_nobody_back() {
    let env = TestEnv::new();
    let claude = at_work(&env);
    claude.hook("StopFailure", json!({"error": "server_error"}));
    let overloaded = "API Error: Server is temporarily limiting requests (not your usage limit)";
    claude.hook("StopFailure", json!({"error": "rate_limit", "last_assistant_message": overloaded}));
    assert_eq!((budget(&env), env.standing("1")), (String::new(), "in_progress claude".into()));
}

#[test]
fn codex_gives_readings_during_a_turn_and_an_old_error_counts_once() {
    let env = Live::new();
    let mut codex = Codex::start(&env);
    codex.transcribe(&json!({"type": "task_started", "turn_id": "t1"}));
    codex.hook("UserPromptSubmit", json!({"turn_id": "t1", "prompt": "go"}));
    let weekly = json!({"used_percent": 42.0, "window_minutes": 10080, "resets_at": in_minutes(5000)});
    codex.transcribe(&json!({"type": "token_count", "rate_limits": {"primary": weekly, "secondary": null}}));
    codex.transcribe(&json!({"type": "token_count", "rate_limits": {"primary": null, "secondary": null}}));
    eventually("the reading is taken", || budget(&env) == "week 0.42");

    let error = json!({"message": "Try again later.", "codex_error_info": "usage_limit_exceeded"});
    codex.transcribe(&json!({"type": "task_complete", "turn_id": "t1", "error": error}));
    eventually("the turn has failed", || env.json(&["turns", "show", "1"])["state"] == "failed");
    assert_eq!(budget(&env), "5h 1.0 week 0.42 paused 1h");
    assert_snapshot!(env.ahub(&["inbox"]), @"[ahub] notice, 0s ago (delivery 1.1): codex hit its usage limit, and is paused for 1h. `ahub budget resume codex` lifts that.");
    env.ahub(&["budget", "resume"]).success();
    codex.hook("SessionEnd", json!({}));
    assert_eq!(budget(&env), "5h 1.0 week 0.42");
}
