//! The log in git: what plain git sees of it, and what it survives.

use std::collections::BTreeSet;
use std::fs;

use insta::assert_snapshot;
use serde_json::Value;

use crate::support::{TestEnv, eventually};

fn titles(env: &TestEnv) -> Vec<String> {
    let tasks = env.json(&["board", "--all"])["tasks"].take();
    tasks.as_array().unwrap().iter().map(|task| task["title"].as_str().unwrap().into()).collect()
}

fn propose(env: &TestEnv, titles: impl IntoIterator<Item = impl ToString>) {
    for title in titles {
        env.ahub(&["task", "propose", &title.to_string()]).success();
    }
}

#[track_caller]
fn log_git(env: &TestEnv, args: &[&str]) -> String {
    env.ahub(&[&["git"], args].concat()).success().trim_end().into()
}

/// Appends a commit as another version of ahub might have.
fn append_foreign(env: &TestEnv, tree: &str, message: &str) {
    let commit = log_git(env, &["commit-tree", tree, "-p", "refs/ahub/log", "-m", message]);
    log_git(env, &["update-ref", "refs/ahub/log", &commit]);
}

#[test]
fn git_log_reads_as_a_history_of_the_hub() {
    let env = TestEnv::new();
    propose(&env, ["Fix login"]);
    env.peer("ada").ahub(&["task", "accept", "1"]).success();
    env.turn("ada", "echo more >> README.md");
    env.peer("ada").ahub(&["task", "done", "1", "--summary", "Fixed"]).success();
    env.ahub(&["review", "1", "approved"]).success();
    assert_snapshot!(log_git(&env, &["log", "--reverse", "--format=%an: %s", "refs/ahub/log"]), @r#"
    ahub: the hub was created
    user: user proposed task 1 "Fix login"
    ada: ada claimed task 1 "Fix login"
    ada: ada's turn 1 started
    ada: ada's turn 1 changed README.md
    ada: ada's turn 1 ended: completed
    ada: ada finished task 1 "Fix login"
    user: user approved task 1 "Fix login"
    "#);
    assert_eq!(log_git(&env, &["show", "refs/ahub/log:format"]), "1");
    log_git(&env, &["fsck", "--strict"]);
    assert_eq!(env.git(&["log", "--all", "--format=%s"]), "work\n");
}

#[test]
fn a_checkpoint_and_its_tail_give_what_a_full_replay_gives() {
    let env = TestEnv::new();
    env.configure(r#"{"tasks.wip_limits": {"p0": 13, "p1": 13, "p2": 13}}"#);
    propose(&env, 0..70);
    for id in 1..40 {
        env.peer(&format!("p{}", id % 3)).ahub(&["task", "accept", &id.to_string(), "--path", "src"]).success();
    }
    let board = env.json(&["board"]);
    assert!(log_git(&env, &["rev-list", "--grep=^Ahub-Checkpoint", "refs/ahub/log"]).lines().count() > 1);
    fs::remove_file(env.path(".git/ahub/journal")).unwrap();
    assert_eq!(env.json(&["board"]), board);

    let log = ahub::store::Log::new(env.path(".git/ahub"));
    let (stored, events) = (log.state().unwrap(), log.events_after(&ahub::model::event::Cursor::new()).unwrap());
    let no_rows =
        ahub::model::rows::Rows::new(std::rc::Rc::new(ahub::model::rows::NoShards), ahub::model::rows::Changes::new());
    let mut replayed = ahub::model::state::State::new(stored.user().clone, no_rows);
    for event in &events {
        replayed.replay(event);
    }
    assert_eq!(replayed.tasks().collect::<Vec<_>>(), stored.tasks().collect::<Vec<_>>());
    assert_eq!(replayed.mailboxes().collect::<Vec<_>>(), stored.mailboxes().collect::<Vec<_>>());
    assert_eq!(events.iter().map(|it| &it.id).collect::<BTreeSet<_>>().len(), events.len());

    propose(&env, ["after the journal was rebuilt"]);
    assert_eq!(env.json(&["task", "show", "39"])["owner"], "p0");
}

#[test]
fn concurrent_writers_lose_nothing_beside_gc_and_repacking() {
    let env = TestEnv::new();
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8)
            .map(|w| {
                scope.spawn({
                    let env = &env;
                    move || propose(env, (0..25).map(|n| format!("{w}-{n}")))
                })
            })
            .collect();
        while !writers.iter().all(std::thread::ScopedJoinHandle::is_finished) {
            env.git(&["gc", "-q", "--prune=now"]);
            env.git(&["--git-dir=.git/ahub", "pack-refs", "--all"]);
            env.git(&["--git-dir=.git/ahub", "repack", "-d", "-q"]);
        }
    });
    assert_eq!(titles(&env).into_iter().collect::<BTreeSet<_>>().len(), 200);
    assert_eq!(log_git(&env, &["rev-list", "--count", "refs/ahub/log"]), "201");
    log_git(&env, &["fsck", "--strict"]);
}

#[test]
fn a_writer_killed_at_any_point_loses_no_acknowledged_write() {
    let env = TestEnv::new();
    let mut random = fastrand::Rng::with_seed(7);
    let started = std::time::Instant::now();
    propose(&env, ["measure"]);
    let usual = started.elapsed();
    for round in 0..150 {
        let args = ["task", "propose", &format!("t{round}"), "--key", &format!("k{round}")];
        let mut writer = env.user().spawn(&args, b"");
        std::thread::sleep(usual.mul_f64(random.f64() * 1.2));
        writer.kill().unwrap();
        if env.user().finish(writer).code != Some(0) {
            env.ahub(&args).success();
        }
    }
    let expected: Vec<_> = ["measure".into()].into_iter().chain((0..150).map(|round| format!("t{round}"))).collect();
    assert_eq!(titles(&env), expected);
    log_git(&env, &["fsck", "--strict"]);
}

#[test]
fn what_a_power_cut_takes_from_git_is_redone_from_the_journal() {
    let env = TestEnv::new();
    propose(&env, ["one", "two", "three"]);
    for commit in log_git(&env, &["rev-list", "-3", "refs/ahub/log"]).lines() {
        let object = format!(".git/ahub/objects/{}/{}", &commit[..2], &commit[2..]);
        fs::remove_file(env.path(&object)).unwrap();
        env.write(&object, "");
    }
    env.write(".git/ahub/refs/ahub/log", "");
    let mut journal = fs::read(env.path(".git/ahub/journal")).unwrap();
    journal.truncate(journal.iter().rposition(|&byte| byte != 0).unwrap() + 1);
    journal.extend(b"\x40\0\0\0\0\0\0\0a record that was cut sh");
    env.write(".git/ahub/journal", journal);

    assert_eq!(titles(&env), ["one", "two", "three"]);
    propose(&env, ["four"]);
    env.git(&["--git-dir=.git/ahub", "fsck", "--strict"]);
    fs::remove_file(env.path(".git/ahub/journal")).unwrap();
    assert_eq!(titles(&env), ["one", "two", "three", "four"]);
}

#[test]
fn a_dead_writers_lock_is_cleared() {
    let env = TestEnv::new();
    env.write(".git/ahub/ref.new", "half a write");
    fs::hard_link(env.path(".git/ahub/ref.new"), env.path(".git/ahub/refs/ahub/log.lock")).unwrap();
    propose(&env, ["after"]);
    assert_eq!(
        env.git(&["--git-dir=.git/ahub", "log", "-1", "--format=%s", "refs/ahub/log"]),
        "user proposed task 1 \"after\"\n"
    );
}

#[test]
fn a_failed_write_changes_nothing() {
    let env = TestEnv::new();
    propose(&env, ["before"]);
    let output = env.user().run("sh", &["-c", "trap '' XFSZ; ulimit -f 1; ahub task propose lost"]);
    assert_eq!(output.code, Some(3), "{output}");
    propose(&env, ["after"]);
    assert_eq!(titles(&env), ["before", "after"]);
}

#[test]
fn reads_write_nothing_and_wait_for_no_lock() {
    let env = TestEnv::new();
    propose(&env, ["one"]);
    env.turn("ada", "echo more >> README.md");
    let listing = || env.sh("find .git -type f -exec cksum {} + | sort");
    let before = listing();
    let locks = [".git/ahub", ".git/ahub/trees/main"].map(|dir| fs::File::open(env.path(dir)).unwrap());
    for lock in &locks {
        lock.lock().unwrap();
    }
    for args in [
        &["board"][..],
        &["task", "show", "1"],
        &["turns", "show", "1"],
        &["status"],
        &["undo", "1"],
        &["check-path", "README.md"],
        &["inbox"],
    ] {
        env.ahub(args).success();
    }
    assert_eq!(listing(), before);
}

#[test]
fn an_unknown_event_is_kept_and_no_checkpoint_is_written_past_it() {
    let env = TestEnv::new();
    let event = r#"{"id":"00","by":"user@later-1","seq":1,"at":"2030-01-01T00:00:00Z","weather":{"kind":"rain"}}"#;
    append_foreign(&env, "refs/ahub/log^{tree}", &format!("it rained\n\n{event}"));
    propose(&env, 0..70);
    assert_eq!(titles(&env).len(), 70);
    assert_eq!(
        log_git(&env, &["log", "--format=%s", "--grep=rain", "--grep=^Ahub-Checkpoint", "refs/ahub/log"]),
        "it rained\nthe hub was created"
    );
}

#[test]
fn another_clones_events_keep_their_own_ids() {
    let env = TestEnv::new();
    env.peer("ada").ahub(&["task", "propose", "Ours", "--owner", "me"]).success();
    let home = env.read(".git/ahub/clone");
    let event = |seq: u32, fact: &str| {
        format!(r#"{{"id":"{seq}","by":"bob@desk","seq":{seq},"at":"2030-01-01T00:00:00Z","task":{fact}}}"#)
    };
    let proposed =
        |number: u32| format!(r#"{{"kind":"proposed","task":"{number}@desk","draft":{{"title":"Theirs"}}}}"#);
    let late_claim =
        format!(r#"{{"kind":"claimed","task":"1@{}","place":{{"worktree":".","branch":null}}}}"#, home.trim());
    append_foreign(
        &env,
        "refs/ahub/log^{tree}",
        &["theirs\n".into(), event(1, &proposed(1)), event(2, &proposed(5)), event(3, &late_claim)].join("\n"),
    );
    propose(&env, ["Next"]);
    let ids: BTreeSet<_> = env.json(&["board"])["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["id"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(Vec::from_iter(ids), ["1", "1@desk", "5@desk", "6"]);
    assert_eq!(
        ["1", "5"].map(|id| env.json(&["task", "show", id])["proposer"].take()),
        [Value::from("ada"), "bob@desk".into()]
    );
    let state = ahub::store::Log::new(env.path(".git/ahub")).state().unwrap();
    let home = env.read(".git/ahub/clone");
    assert_eq!(state.superseded("3").unwrap().reason, format!("task 1@{0} is claimed by ada@{0}", home.trim()));
}

#[test]
fn a_newer_format_is_refused_with_the_remedy() {
    let env = TestEnv::new();
    let tree = env.sh("export GIT_DIR=.git/ahub; printf '100644 blob %s\\tformat\\n' $(echo 2 | git hash-object -w --stdin) | git mktree");
    append_foreign(&env, tree.trim(), "a later format");
    assert_snapshot!(env.ahub(&["board"]), @"
    exit: 2
    stderr:
    error: the log is in format 2, and this ahub reads format 1
    hint: install the latest ahub
    ");
    assert_eq!(env.ahub(&["task", "propose", "x"]).code, Some(2));
}

#[test]
fn the_log_packs_itself() {
    let env = TestEnv::new();
    // The log judges how many objects are loose by one fan-out directory, so filling that one stands for thousands.
    let mut blobs = (0..).map(|n: u32| n.to_string()).filter(|text| {
        gix::objs::compute_hash(gix::hash::Kind::Sha1, gix::objs::Kind::Blob, text.as_bytes()).unwrap().as_bytes()[0]
            == 0x17
    });
    for text in blobs.by_ref().take(4) {
        env.sh(&format!("printf {text} | git --git-dir=.git/ahub hash-object -w --stdin"));
    }
    let running_repack = fs::File::open(env.path(".git/ahub/objects/pack")).unwrap();
    running_repack.lock().unwrap();
    propose(&env, 0..66);
    running_repack.unlock().unwrap();
    propose(&env, 66..70);
    assert_eq!(env.sh("ls .git/ahub/objects/pack"), "", "a second repack does not start beside the first");
    propose(&env, 70..132);
    eventually("the objects are packed", || {
        log_git(&env, &["count-objects"]).split(' ').next().unwrap().parse::<u32>().unwrap() < 40
    });
    assert_eq!(titles(&env).len(), 132);
}
