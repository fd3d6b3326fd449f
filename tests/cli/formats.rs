//! A repository that was written in each released format opens whole.
//!
//! `AHUB_WRITE_FIXTURE=1 cargo test formats` adds the fixture of a format that has none. One that exists never changes.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{TestEnv, numbered, replace};

/// What each of these printed is kept beside the repository.
const QUESTIONS: [&[&str]; 13] = [
    &["board", "--all"],
    &["task", "show", "1"],
    &["task", "show", "2"],
    &["task", "show", "6"],
    &["task", "diff", "1"],
    &["turns"],
    &["turns", "show", "1"],
    &["queue", "list", "--all"],
    &["memory", "search", "--all"],
    &["release", "show", "first"],
    &["request", "list", "--all"],
    &["blame", "a.txt"],
    &["check-path", "b.txt"],
];
/// These depend on when the question is asked.
const PASSING: [&str; 2] = ["clocks", "stale"];

fn fixture(format: u32) -> PathBuf {
    format!("{}/tests/fixtures/format-{format}.tar.gz", env!("CARGO_MANIFEST_DIR")).into()
}

/// Without the scratch directory, which differs each time.
fn answer(env: &TestEnv, question: &[&str]) -> Value {
    env.json(question).to_string().replace(env.root.to_str().unwrap(), "").parse().unwrap()
}

/// Later versions may add fields, and may change none.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then.iter().filter(|(key, _)| !PASSING.contains(&key.as_str())) {
                assert_holds(now.get(key).unwrap_or(&Value::Null), then, &format!("{place}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[test]
fn every_released_format_opens_whole() {
    if std::env::var_os("AHUB_WRITE_FIXTURE").is_some() && !fixture(ahub::store::FORMAT).exists() {
        write_fixture();
    }
    for (format, has_journal) in (1..=ahub::store::FORMAT).flat_map(|format| [(format, true), (format, false)]) {
        let env = TestEnv::without_hub(&[], &[]);
        env.sh(&format!("rm -rf .git; tar -xzf '{}' --no-same-owner -C ..", fixture(format).display()));
        if !has_journal {
            env.sh("rm .git/ahub/journal");
        }
        let answers: Vec<Value> = serde_json::from_str(&env.read("../answers.json")).unwrap();
        for (question, then) in QUESTIONS.iter().zip(&answers) {
            assert_holds(&answer(&env, question), then, &question.join(" "));
        }
        assert_eq!(env.json(&["task", "show", "6"])["title"], "Refund account 12345");
        ahub::store::Log::new(env.path(".git/ahub")).verify().unwrap();

        env.ahub(&["undo", "2", "--yes"]).success();
        assert_eq!(env.read("b.txt"), numbered(9).replace("line 9", "nine"));
        env.peer("codex").ahub(&["task", "done", "2", "--summary", "Done later"]).success();
        env.ahub(&["git", "fsck", "--strict"]).success();
    }
}

/// One of nearly every kind of event, on both sides of a checkpoint.
fn write_fixture() {
    let env = TestEnv::with_files(&[("a.txt", &numbered(9)), ("b.txt", &numbered(9))]);
    env.write(".git/ahub/clone", "laptop-00000\n");
    env.configure(r#"{"signals.pii_patterns": ["account \\d+"]}"#);
    env.sh("ahub --as claude task propose 'Fix login' --owner me --path a.txt --symbol login --estimate 30
        ahub --as codex task propose 'Parse the header' --owner me --path a.txt --path b.txt --detail 'Née 日本語'
        ahub task propose test 'Test both' --after 1 --after 2 --urgent --key both
        ahub backlog add Tidy; ahub task propose Dropped; ahub task cancel 5 --reason 'Not needed'
        ahub task propose 'Refund account 12345'
        ahub release new first --goal Ship; ahub release plan first 1 2; ahub release activate first
        ahub --as claude request ack 1; ahub --as claude request reply 1 split");
    env.turn("claude", &replace("a.txt", "line 2", "two"));
    env.turn("codex", &(replace("b.txt", "line 3", "three") + "echo new > c.txt; chmod +x c.txt"));
    env.turn("claude", &replace("a.txt", "line 8", "a slip"));
    env.sh("ahub undo 3 --yes; ahub commit --task 1 -m 'Fix login'
        ahub --as claude task done 1 --summary Fixed; ahub review 1 changes_requested Untested --unmet 'A test'
        ahub --as claude task done 1 --summary Tested; ahub review 1 approved
        for n in $(seq 45); do ahub backlog add \"Filler $n\"; done
        ahub --as codex task checkpoint 2 'Half way' --next 'The footer' --ref b.txt:3
        ahub --as codex task question 2 'Which encoding?'; ahub task answer 2 UTF-8
        ahub --as claude task join 2; ahub task priority 4 1; ahub budget set claude 0.5 --resets-in 1h
        ahub say @claude '[IMPORTANT] The API has changed'; ahub --as claude inbox; ahub --as claude say @user Seen
        ahub remember 'Take the lock first' --kind decision --path a.txt; ahub memory supersede 1 'Take both locks'
        ahub pause claude; ahub resume claude");
    env.edit("b.txt", "line 9", "nine");
    env.write("../answers.json", Value::from_iter(QUESTIONS.map(|question| answer(&env, question))).to_string());
    // The first two name this machine and its directories.
    env.sh("rm -rf .git/ahub/place .git/ahub/trees .git/hooks");
    env.sh(&format!(
        "tar -czf '{}' --owner=0 --group=0 -C .. repo answers.json",
        fixture(ahub::store::FORMAT).display()
    ));
}
