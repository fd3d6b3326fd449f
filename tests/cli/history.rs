//! Compaction, repair, export and backup.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Actor, TestEnv, replace};

const COMPACT: [&str; 4] = ["compact", "--before", "2d", "--yes"];

fn with_history() -> (TestEnv, Actor) {
    let env = TestEnv::with_remote();
    env.user().propose_long_ago(200);
    let person = env.user();
    (env, person)
}

fn commits(clone: &Actor) -> usize {
    clone.does("git rev-list --count refs/ahub/log").trim().parse().unwrap()
}

#[test]
fn compaction_keeps_the_state_and_leaves_a_gap_that_readers_see() {
    let (env, person) = with_history();
    person.does("task propose One --owner me --path a.txt");
    env.peer("ada").does("task propose Two --owner me --path a.txt");
    person.does("remember Lasting");
    env.turn("ada", &replace("a.txt", "line 2", "by ada"));
    env.peer("ada").does("commit -m Work");
    let kept = || {
        ["board --all", "request list", "memory search", "blame a.txt"].map(|it| person.does(&format!("--json {it}")))
    };
    let (before, length) = (kept(), commits(&person));

    assert_snapshot!(env.ahub(&["compact", "--before", "1h"]), @"
    exit: 2
    stderr:
    error: only history that is at least a day old can be compacted
    hint: try `--before 1d`
    ");
    let preview = env.json(&COMPACT[..3]);
    assert_eq!((commits(&person), &preview["freed_bytes"]), (length, &Value::Null));
    let done = env.json(&COMPACT);
    assert!(done["events"] == preview["events"] && done["freed_bytes"].as_u64() > Some(0), "{done}");
    assert!(commits(&person) < 80);
    assert_eq!(kept(), before);
    assert_eq!(env.json(&["brief"])["gap"], done["events"]);
    assert_eq!(person.does("export").lines().next().unwrap(), json!({"gap": done["events"]}).to_string());
    assert_eq!(env.json(&COMPACT)["events"], 0);
    person.does("git fsck --no-dangling");
    person.log().verify().unwrap();
}

#[test]
fn a_log_compacted_before_its_first_sync_is_published_whole() {
    for is_first in [true, false] {
        let (env, person) = with_history();
        let laptop = env.clone_as("laptop");
        laptop.does("task propose Theirs");
        env.json(&COMPACT);
        for clone in if is_first { [&person, &laptop, &person] } else { [&laptop, &person, &laptop] } {
            clone.sync();
        }
        assert_eq!((laptop.stored_tasks().len(), laptop.stored_tasks()), (201, person.stored_tasks()));
        assert_eq!(laptop.does("export").lines().count(), 201);
    }
}

#[test]
fn only_what_the_remote_holds_is_compacted_and_a_new_clone_fetches_only_recent_history() {
    let (env, person) = with_history();
    let offline = env.clone_as("offline");
    person.sync();
    offline.sync();
    offline.does("task propose Offline");
    person.propose_long_ago(200);
    let done = env.json(&COMPACT);
    assert!(done["events"].as_u64() <= Some(200) && done["awaits_sync"] == true, "{done}");
    person.sync();
    env.json(&COMPACT);
    let new = env.clone_as("new");
    for clone in [&offline, &new, &person] {
        clone.sync();
        assert_eq!((clone.stored_tasks().len(), clone.stored_tasks()), (401, offline.stored_tasks()));
    }
    assert!(commits(&new) <= 256 && commits(&person) < 70 && commits(&offline) > 400);
    assert!(new.json(&["brief"])["gap"].as_u64() > Some(0));

    // Even so, it can start a remote afresh.
    env.remote_git(&["update-ref", "-d", "refs/ahub/log"]);
    person.does("sync --rejoin");
    offline.does("task propose Later");
    offline.does("sync --rejoin");
    person.sync();
    assert_eq!((person.stored_tasks().len(), person.stored_tasks()), (402, offline.stored_tasks()));
}

fn log_finding(env: &TestEnv) -> String {
    let report: Value = serde_json::from_str(&env.ahub(&["--json", "doctor"]).stdout).unwrap();
    format!("{} {}", report["checks"][0]["level"], report["checks"][0]["message"])
}

fn repair(env: &TestEnv) -> Value {
    let repaired = env.ahub(&["--json", "doctor", "--repair"]);
    assert!(log_finding(env).starts_with(r#""ok""#), "{repaired}");
    serde_json::from_str::<Value>(&repaired.stdout).unwrap()["repair"].take()
}

fn destroy(env: &TestEnv, revision: &str) {
    let id = env.user().does(&format!("git rev-parse {revision}"));
    env.sh(&format!("rm -f .git/ahub/journal .git/ahub/objects/{}/{}", &id[..2], id[2..].trim()));
}

#[test]
fn doctor_finds_a_state_that_the_events_do_not_add_up_to_and_rebuilds_it() {
    let (env, person) = with_history();
    let tasks = person.stored_tasks();
    assert_snapshot!(log_finding(&env), @r#""ok" "the log in .git/ahub agrees with a replay of its events (200)""#);
    env.sh(r"export GIT_DIR=.git/ahub; tree=$(git ls-tree refs/ahub/log | grep -v tasks | git mktree)
             git update-ref refs/ahub/log $(printf 'wrong\n\nAhub-Checkpoint: yes\n' | git commit-tree $tree -p refs/ahub/log)");
    assert_snapshot!(log_finding(&env), @r#""problem" "the log is damaged: its shard now/counters is not what its events add up to""#);
    assert_eq!(repair(&env), json!({"lost_events": 0, "lost_history": 0}));
    assert_eq!(person.stored_tasks(), tasks);
}

#[test]
fn repair_recovers_what_it_can_and_says_what_it_could_not() {
    let fresh = || {
        let env = TestEnv::new();
        env.user().propose_long_ago(100);
        env
    };
    let env = fresh();
    env.sh("rm .git/ahub/journal; echo garbage > .git/ahub/refs/ahub/log");
    assert!(env.ahub(&["board"]).stderr.contains("ahub doctor --repair"));
    assert_eq!((&repair(&env)["lost_events"], env.user().stored_tasks().len()), (&0.into(), 100));

    let env = fresh();
    destroy(&env, "refs/ahub/log:now/counters");
    assert_eq!((&repair(&env)["lost_events"], env.user().stored_tasks().len()), (&0.into(), 100));

    let env = fresh();
    destroy(&env, "refs/ahub/log~2");
    assert_eq!((&repair(&env)["lost_events"], env.user().stored_tasks().len()), (&3.into(), 97));

    let env = fresh();
    destroy(&env, "refs/ahub/log~90");
    assert!(repair(&env)["lost_history"].as_u64() > Some(10));
    assert_eq!(env.json(&["task", "propose", "Next"])["id"], "101");
}

#[test]
fn an_export_holds_nothing_that_anyone_wrote() {
    let (env, person) = with_history();
    let ada = env.peer("ada");
    ada.does("task propose WORDS --detail WORDS --owner me --done-when words");
    ada.does("task checkpoint 201 WORDS --next WORDS");
    ada.does("say @user WORDS");
    ada.does("remember WORDS --kind lesson --class WORDS");
    ada.does("task done 201 --summary WORDS --evidence words=WORDS");
    person.does("review 201 approved WORDS");
    let lines = person.does("export --since 1d");
    assert!(!lines.to_lowercase().contains("words") && !lines.contains("Old"), "{lines}");
    let events: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events[1]["task"], json!({"kind": "proposed", "task": "201@repo-x", "draft": {"class": "implement"}}));
    assert_eq!(person.does("export").lines().count(), 200 + events.len());
}

#[test]
fn a_backup_restores_the_whole_hub_compacted_or_not() {
    let (env, person) = with_history();
    for name in ["whole", "compacted"] {
        assert_eq!(person.does("backup ../hub.bundle"), "Wrote 200 events to ../hub.bundle.\n");
        env.git(&["clone", "-q", "../remote.git", &format!("../{name}")]);
        let restored = env.user().in_dir(format!("../{name}"));
        restored.does("restore ../hub.bundle");
        assert_eq!(restored.does("--json board --all"), person.does("--json board --all"));
        assert_eq!(restored.does("export"), person.does("export"));
        assert_eq!(restored.ahub(&["restore", "../hub.bundle"]).code, Some(2));
        env.json(&COMPACT);
    }
    assert_eq!(env.user().in_dir("../compacted").sync()["pushed"], 200);

    env.sh("git bundle create -q ../code.bundle main; head -c 3000 ../hub.bundle > ../cut.bundle");
    let empty = env.clone_as("empty");
    for args in [&["backup", "."][..], &["restore", "."], &["import", "beads", "."]] {
        assert_eq!(env.ahub(args).code, Some(2), "{args:?}");
    }
    assert_snapshot!(env.ahub(&["backup", "a.txt"]), @"
    exit: 2
    stderr:
    error: a.txt exists, and is not a bundle
    hint: name another file
    ");
    assert_snapshot!(empty.ahub(&["restore", "../code.bundle"]), @"
    exit: 2
    stderr:
    error: ../code.bundle cannot be restored: it holds no hub
    hint: `ahub backup FILE` writes one
    ");
    assert_eq!(empty.ahub(&["restore", "../cut.bundle"]).code, Some(2));
    assert_eq!(empty.json(&["task", "propose", "Unharmed"])["id"], "1");
}
