//! Snapshots under kills, limits and a busy user.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::TestEnv;

const FSCK: &str = "git fsck --strict --no-dangling 2>&1";

fn files_of(env: &TestEnv, turn: &str) -> String {
    env.ahub(&["turns", "show", turn]).to_string()
}

#[test]
fn killed_snapshots_harm_no_repository_and_are_never_restored_from() {
    let env = TestEnv::new();
    env.sh("git init -q ../lib; (cd ../lib; echo 1 > file; git add .; git commit -qm lib)
        git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm sub; git clone -q ../lib nested");
    (0..300).for_each(|n| env.write(&format!("many/{}/{n}", n % 10), n.to_string()));
    let statuses = || env.sh("for dir in . sub nested; do git -C $dir status --porcelain; done");
    let before = statuses();

    // The kills are spread over the time that one whole run takes.
    let started = Instant::now();
    env.turn("ada", "true");
    let (span, mut rng) = (started.elapsed(), fastrand::Rng::with_seed(1));
    for round in 0..30 {
        env.sh(if round % 2 == 0 { "rm -rf .git/ahub/trees/main/snapshots" } else { "touch many/*/*" });
        (0..10).for_each(|n| env.write(&format!("many/{n}/{n}"), format!("{round} {n}")));
        let mut run = env.user().spawn(&["run", "--as", "ada", "--", "true"], b"");
        std::thread::sleep(span.mul_f64(rng.f64().powi(2)));
        run.kill().unwrap();
        run.wait().unwrap();
    }
    assert_eq!(statuses(), before);
    assert_eq!(env.sh(&format!("for dir in . sub nested; do (cd $dir; {FSCK}); done")), "");

    let turn = env.turn("bob", "echo 2 | tee README.md sub/file nested/file");
    assert_snapshot!(env.ahub(&["undo", &turn]).to_string().replace(&format!(" {turn}"), " N"), @"
    Undoing turn N by bob would:
      revert  README.md  inferred from snapshots
      leave   nested     not covered: in a nested repository
      leave   sub        not covered: in a nested repository
    Nothing has changed yet. Add `--yes` to do it.
    ");
    env.ahub(&["undo", &turn, "--yes"]).success();
    assert_eq!(env.sh("cat README.md sub/file; find many -type f | grep -c ."), "hello\n2\n300\n");
    assert_eq!(env.sh("find .git -name '*.lock' -o -name 'tmp_*' -o -path '*/trees/staging/*'"), "");
}

#[test]
fn failing_snapshots_leave_nothing_behind_and_old_ones_work() {
    let env = TestEnv::new();
    let old = env.turn("ada", "echo changed > README.md");
    let claude = env.claude("c1");
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        env.write("big", std::iter::repeat_with(|| rng.u8(..)).take(3 << 20).collect::<Vec<_>>());
        for (event, fields) in [("UserPromptSubmit", json!({"prompt": "go"})), ("Stop", json!({}))] {
            env.write("../payload", claude.payload(event, fields));
            env.sh("ulimit -f 2048; ahub hook claude < ../payload");
        }
    }
    assert_eq!(env.sh("find .git -type f -size +900k"), "");
    assert!(env.json(&["turns"])["turns"][0]["snapshot_error"].as_str().unwrap().contains("File too large"));
    env.ahub(&["undo", &old, "--yes"]).success();
    assert_eq!((env.read("README.md").as_str(), env.sh(FSCK).as_str()), ("hello\n", ""));
}

#[test]
fn a_large_file_is_skipped_and_left_alone() {
    let env = TestEnv::new();
    env.configure(r#"{"snapshots": {"max_file_mb": 1}}"#);
    env.turn("ada", "head -c 2000000 /dev/urandom > big");
    let turn = env.turn("ada", "head -c 2000001 /dev/urandom > big; echo changed > README.md");
    assert_snapshot!(files_of(&env, &turn), @"
    Turn 2 by ada, started 0s ago: completed
      modified  README.md  inferred from snapshots
      modified  big        not covered: larger than snapshots.max_file_mb

    diff --git a/README.md b/README.md
    --- a/README.md
    +++ b/README.md
    @@ -1,1 +1,1 @@
    -hello
    +changed
    ");
    env.ahub(&["undo", &turn, "--yes"]).success();
    assert_eq!((env.read("README.md").as_str(), env.path("big").metadata().unwrap().len()), ("hello\n", 2_000_001));
    assert_eq!(env.sh("find .git -type f -size +900k"), "");
}

#[test]
fn the_user_can_commit_and_collect_garbage_beside_snapshots() {
    let env = TestEnv::new();
    env.ahub(&["up"]).success();
    let is_done = AtomicBool::new(false);
    let script = "for n in $(seq 40); do echo $n > mine; git add mine; git commit -qm $n; done";
    let user = std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                env.turn("ada", &format!("echo {n} > theirs"));
            }
        });
        let user = env.user().run("sh", &["-ec", &format!("{script}; git gc -q; {script}")]);
        is_done.store(true, Ordering::SeqCst);
        user
    });
    // What the person writes during a run counts as the run's, so the pre-commit hook has warnings to give.
    assert!(user.code == Some(0) && user.stderr.lines().all(|line| line.starts_with("[ahub] ")), "{user}");
    assert_eq!(env.sh(FSCK), "");
}
