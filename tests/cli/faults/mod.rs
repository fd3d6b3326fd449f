//! Sixteen writers work while commands and the daemon are killed, git collects garbage and switches branches, the disk
//! fills, and the watcher overflows or runs out of watches. After each round, what they were told is checked.
//!
//! `AHUB_TEST_OPERATIONS` sets the length and `AHUB_TEST_SEED` the seed. The seed fixes each thread's choices, though
//! not how they interleave.

mod havoc;
mod trace;
mod writer;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use havoc::Havoc;
use writer::{File, Tally, Writer};

use crate::support::{TestEnv, numbered};

const WRITERS: usize = 16;
const OPERATIONS_IN_A_ROUND: usize = 2000;
/// Set for the copy of a test that has a disk and a limit on watches to itself.
const ISOLATED: &str = "AHUB_TEST_ISOLATED";

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// Runs the named test again in new user and mount namespaces, where the temporary directory is a small disk.
fn run_isolated(test: &str, disk_megabytes: usize) {
    let disk = tempfile::tempdir().unwrap();
    let script = format!(r#"mount -t tmpfs -o size={disk_megabytes}m disk "$TMPDIR" && exec "$@""#);
    let mut command = std::process::Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount", "sh", "-c", &script, "sh"]);
    command.arg(std::env::current_exe().unwrap()).args(["--exact", test, "--nocapture"]);
    let output = command.env("TMPDIR", disk.path()).env(ISOLATED, "1").stderr(std::io::stderr()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

#[test]
#[expect(clippy::print_stderr, reason = "a long run shows its progress")]
fn no_acknowledged_write_is_lost_and_no_undo_is_wrong() {
    let (operations, seed) = (number("AHUB_TEST_OPERATIONS", 1200), number("AHUB_TEST_SEED", 1) as u64);
    if std::env::var_os(ISOLATED).is_none() {
        return run_isolated("faults::no_acknowledged_write_is_lost_and_no_undo_is_wrong", 200 + operations / 100);
    }
    let env = repository();
    let file = |path| Mutex::new(File::new(&env, path));
    let own: Vec<_> = (0..WRITERS).map(|number| file(format!("own/{number}/file.txt"))).collect();
    let shared: Vec<_> = (0..WRITERS / 2).map(|number| file(format!("shared/{number}.txt"))).collect();
    let mut writers: Vec<_> = (0..WRITERS).map(|it| Writer::new(&env, it, [&own[it], &shared[it / 2]], seed)).collect();
    let mut havoc = Havoc::new(&env, seed);

    let rounds = operations.div_ceil(OPERATIONS_IN_A_ROUND).max(3);
    for round in 1..=rounds {
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| havoc.wreak_until(&is_over));
            let share = operations.div_ceil(rounds * WRITERS);
            let working: Vec<_> = writers.iter_mut().map(|writer| scope.spawn(move || writer.work(share))).collect();
            let outcomes: Vec<_> = working.into_iter().map(std::thread::ScopedJoinHandle::join).collect();
            is_over.store(true, Ordering::SeqCst);
            assert!(outcomes.iter().all(Result::is_ok), "a writer found a fault");
        });
        check_the_users_git(&env);
        check_the_log(&env, &writers);
        commit_and_branch(&env);
        let tally: Tally = writers.iter().map(|writer| &writer.tally).sum();
        eprintln!("round {round} of {rounds}: {tally:?}, {:?}", havoc.counts);
    }
    let tally: Tally = writers.iter().map(|writer| &writer.tally).sum();
    assert!(tally.kills > 0 && tally.refused_for_space > 0 && tally.undone > 0, "too little happened: {tally:?}");
    env.ahub(&["kill"]).success();
}

/// It has a second branch, a remote to fetch from, and a daemon.
fn repository() -> TestEnv {
    let env = TestEnv::with_files(&[(havoc::BRANCH_FILE, "main\n")]);
    for number in 0..WRITERS {
        env.write(&format!("own/{number}/file.txt"), numbered(9));
        env.write(&format!("shared/{}.txt", number / 2), numbered(9));
    }
    commit_and_branch(&env);
    env.sh("git clone -q --bare . ../remote; git remote add origin ../remote");
    env.configure(r#"{"conflicts.pause": "never", "limits": {"sender_per_min": 100000, "pair_per_min": 100000}}"#);
    env.ahub(&["up"]).success();
    env
}

fn commit_and_branch(env: &TestEnv) {
    env.sh("git checkout -q main; git add -A; git commit -q --allow-empty -m work");
    env.sh(&format!("git checkout -qB other; echo other > {}; git commit -qam other", havoc::BRANCH_FILE));
}

fn check_the_users_git(env: &TestEnv) {
    env.ahub(&["board", "--limit", "1"]).success();
    // A fetch walks the refs only when there is something new.
    env.sh("cd ../remote; git update-ref refs/heads/news $(date +%N | git commit-tree 'main^{tree}')");
    for args in [&["fsck", "--no-dangling"][..], &["fetch", "-q", "origin"], &["gc", "-q"]] {
        let output = env.user().run("git", args);
        assert!(output.code == Some(0) && output.stdout.is_empty() && output.stderr.is_empty(), "{args:?}: {output}");
    }
}

fn check_the_log(env: &TestEnv, writers: &[Writer]) {
    let messages = env.ahub(&["git", "log", "--format=%b", "refs/ahub/log"]).success();
    let events = messages.lines().filter(|line| line.starts_with('{'));
    let stored: HashSet<_> =
        events.flat_map(|event| event.split('"')).filter(|it| it.starts_with(writer::MARK)).collect();
    let board = env.json(&["board", "--all"]);
    let tasks = board["tasks"].as_array().unwrap().iter();
    let states: HashMap<_, _> = tasks.map(|task| (task["title"].as_str().unwrap(), &task["state"])).collect();
    assert_eq!(states.len(), board["tasks"].as_array().unwrap().len(), "a retry made a second task");
    for writer in writers {
        for mark in &writer.acknowledged {
            assert!(stored.contains(mark.as_str()), "{mark} was acknowledged, and is not in the log");
        }
        for title in &writer.cancelled {
            assert_eq!(states[title.as_str()], "cancelled", "{title}");
        }
    }
    ahub::store::Log::new(env.path(".git/ahub")).verify().unwrap();
}
