use std::process::Stdio;

use insta::assert_snapshot;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Actor, Output, TestEnv, eventually, numbered, replace};

/// Fails once `a.txt` holds the word "bug".
const CHECK: &str = "! grep bug a.txt";

fn project() -> TestEnv {
    let env = TestEnv::with_files(&[
        ("a.txt", &numbered(9)),
        ("b.txt", &numbered(9)),
        (".gitignore", "node_modules\nbuild\n.env\n"),
    ]);
    env.sh("mkdir ../tmp");
    env
}

fn person(env: &TestEnv) -> Actor {
    env.user().with("TMPDIR", env.root.join("tmp").display())
}

fn bisect(env: &TestEnv, flags: &[&str], script: &str) -> Output {
    let output = person(env).ahub(&[&["bisect"], flags, &["--", "sh", "-c", script]].concat());
    assert_eq!(env.sh("ls -A ../tmp"), "");
    output
}

/// The verdict, and the turns that it names.
fn verdict(env: &TestEnv, flags: &[&str], script: &str) -> String {
    let output = bisect(env, &[&["--json"], flags].concat(), script);
    let view: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    let turns = view["turns"].as_array().unwrap().iter().map(|turn| &turn["id"]);
    [&view["verdict"]].into_iter().chain(turns).map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn it_finds_the_turn_offers_its_undo_and_touches_nothing() {
    let env = project();
    for turn in 1..=7 {
        let script = if turn == 3 { replace("a.txt", "line 2", "bug") } else { format!("echo {turn} >> a.txt") };
        env.turn(["ada", "bob"][turn % 2], &script);
    }
    env.sh("git add b.txt a.txt; echo mine >> b.txt");
    let (untouched, diff) = (env.git_files(), env.read("a.txt"));
    assert_snapshot!(bisect(&env, &[], &format!("echo junk > b.txt; {CHECK}")), @"
      | bug
    It was broken by turn 3 of bob, which changed a.txt.
    `ahub undo 3 --yes` takes it back, and the command then passes.
    stderr:
    fail now
    fail after turn 7 by bob
    fail after turn 6 by ada
    fail after turn 4 by ada
    pass before turn 1 by bob
    pass after turn 2 by ada
    fail after turn 3 by bob
    pass now, with turn 3 undone
    ");
    assert_eq!((env.git_files(), env.read("a.txt")), (untouched, diff));
    assert_eq!(verdict(&env, &["--good", "2"], CHECK), "turn 3");
    assert_eq!(verdict(&env, &["--good", "4"], CHECK), "not_good");

    env.ahub(&["undo", "3", "--yes"]).success();
    assert_snapshot!(bisect(&env, &[], CHECK), @"
    exit: 1
    It passes on a copy of the work tree as it is now, so there is nothing to find.
    stderr:
    pass now
    ");
}

#[test]
fn it_needs_no_commits_and_gives_old_states_a_new_script() {
    let env = TestEnv::without_hub(&[], &[]);
    env.sh("mkdir ../tmp");
    env.turn("ada", "mkdir sub; echo fine > sub/a.txt");
    env.turn("bob", "echo bug >> sub/a.txt");
    env.write("sub/check.sh", format!("#!/bin/sh\n{CHECK}\n"));
    env.sh("chmod +x sub/check.sh");
    for command in [&["./check.sh"][..], &["sh", "check.sh"]] {
        let view = person(&env).in_dir("sub").json(&[&["bisect", "--"], command].concat());
        assert_eq!((&view["turns"][0]["id"], &view["files"]), (&json!("2"), &json!(["sub/a.txt"])));
    }
}

#[test]
fn overlapping_turns_are_told_apart_even_in_one_file() {
    let env = project();
    let (claude, codex) = (env.claude("c"), env.codex("x"));
    claude.prompt();
    codex.prompt();
    claude.edit("a.txt", "line 1", "one");
    // Codex's break is in the snapshot that ends Claude's turn.
    codex.edit("a.txt", "line 5", "bug");
    claude.edit("a.txt", "line 9", "nine");
    claude.stop();
    assert_eq!(verdict(&env, &[], CHECK), "turn 2");
    codex.stop();
    assert_eq!(verdict(&env, &[], CHECK), "turn 2");
    assert_eq!(verdict(&env, &[], "! grep nine a.txt"), "turn 1");
}

#[test]
fn the_persons_change_is_not_blamed_on_the_turn_around_it() {
    let env = project();
    env.turn("ada", "echo a >> b.txt");
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 1", "one");
    claude.edit("b.txt", "line 1", "one");
    env.edit("a.txt", "line 5", "bug");
    env.edit("b.txt", "one", "flaw");
    claude.stop();
    env.turn("ada", "echo a >> a.txt");
    assert_snapshot!(bisect(&env, &[], CHECK), @"
      | bug
    It was broken outside any turn, by hand or by a git command, in a.txt.
    stderr:
    fail now
    fail before turn 3 by ada
    fail after turn 2 by claude
    pass after turn 1 by ada
    fail before turn 2 by claude
    ");
    assert_eq!(verdict(&env, &[], "! grep flaw b.txt"), "outside");
    env.write("late", "");
    assert_eq!(verdict(&env, &[], "test ! -e late"), "outside");
}

#[test]
fn a_break_that_a_neighbour_then_edited_is_still_its_authors() {
    let env = project();
    env.configure(r#"{"conflicts": {"pause": "never"}}"#);
    env.turn("ada", "echo a >> b.txt");
    let (claude, codex) = (env.claude("c"), env.codex("x"));
    claude.prompt();
    codex.prompt();
    codex.edit("a.txt", "line 5", "bug");
    claude.edit("a.txt", "bug", "bug, tidied");
    claude.stop();
    codex.stop();
    assert_snapshot!(bisect(&env, &[], CHECK).stdout, @"
      | bug
    It was broken by turn 3 of codex, which changed a.txt.
    It cannot be undone: a.txt (line 5) was changed by claude in turn 2.
    `ahub turns show 3` shows what it changed.
    ");
}

#[test]
fn a_turn_that_only_leans_on_its_neighbour_is_not_blamed() {
    for later_turns in [2, 3] {
        let env = project();
        let (claude, codex) = (env.claude("c"), env.codex("x"));
        claude.prompt();
        codex.prompt();
        codex.edit("b.txt", "line 1", "defined");
        claude.edit("a.txt", "line 1", "used");
        claude.stop();
        codex.stop();
        env.turn("ada", "echo bug >> a.txt");
        for _ in 0..later_turns {
            env.turn("bob", "echo more >> b.txt");
        }
        let script = format!("grep -q defined b.txt || ! grep -q used a.txt && {CHECK}");
        assert_eq!(verdict(&env, &[], &script), "turn 3");
    }
}

#[test]
fn an_uncertain_change_is_called_so() {
    let env = project();
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("b.txt", "line 1", "one");
    claude.begin_shell("make");
    env.edit("a.txt", "line 5", "bug");
    claude.stop();
    assert_snapshot!(bisect(&env, &[], CHECK).stdout, @"
      | bug
    It was broken during turn 1, by a change to a.txt that claude or user made.
    `ahub undo 1 --uncertain --yes` takes it back, and the command then passes.
    ");
}

#[test]
fn dependencies_are_copied_and_a_build_directory_lasts_between_runs() {
    let env = project();
    env.sh("mkdir -p node_modules build; ln -s ../a.txt node_modules/own; echo key > .env; echo old > build/out");
    env.turn("ada", "echo a >> b.txt");
    env.turn("bob", "echo bug >> a.txt");
    let runs = env.root.join("runs");
    let script = format!(
        "test -f .env || exit 125; mkdir -p build; echo run >> build/out; cp build/out {}; touch node_modules/new; ! grep bug node_modules/own",
        runs.display()
    );
    assert_eq!(verdict(&env, &[], &script), "turn 2");
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "run\nrun\n");
    assert_eq!(env.sh("ls node_modules; cat build/out"), "own\nold\n");

    let script = format!("grep -q old build/out && {CHECK}");
    assert_snapshot!(bisect(&env, &[], &script).stdout, @"
      | grep: build/out: No such file or directory
    It passed in none of the 3 states tried, of 3 that are stored.
    hint: if the test is new, give it to every state with `--copy FILE`; for older history use `git bisect`
    hint: the copy lacked these ignored directories, which `--copy` adds: build
    ");
    assert_eq!(verdict(&env, &["--copy", "build"], &script), "turn 2");
    assert_eq!(verdict(&env, &["--link", "build"], &script), "turn 2");
    assert_eq!(env.read("build/out"), "old\n");
}

#[test]
fn skipped_states_and_lost_snapshots_widen_the_verdict() {
    let env = project();
    env.turn("ada", "echo a >> b.txt");
    env.turn("bob", "touch unbuildable");
    env.turn("eve", "rm unbuildable; echo bug >> a.txt");
    env.turn("ada", "echo a >> b.txt");
    assert_snapshot!(bisect(&env, &[], &format!("test -e unbuildable && exit 125; {CHECK}")), @"
    exit: 1
      | bug
    It was broken by one of these, which could not be tried apart: turn 2 of bob, turn 3 of eve. They changed a.txt.
    stderr:
    fail now
    fail after turn 3 by eve
    skip after turn 2 by bob
    pass before turn 1 by ada
    pass after turn 1 by ada
    ");

    env.git(&["update-ref", "-d", "refs/ahub/turns/3"]);
    assert_eq!(verdict(&env, &[], CHECK), "turn 3");
    env.configure(r#"{"snapshots": {"keep": 1}}"#);
    env.turn("ada", "echo a >> b.txt");
    assert_eq!(verdict(&env, &[], CHECK), "never_passed");
    assert_snapshot!(bisect(&env, &["--good", "1"], CHECK), @"
    exit: 2
    stderr:
    error: turn 1 has no snapshot: it is expired
    hint: name another from `ahub turns`, or leave out `--good`
    ");
}

#[test]
fn a_hang_is_a_failure_and_ctrl_c_leaves_nothing_behind() {
    let env = project();
    env.turn("ada", "echo bug >> a.txt");
    let pid_file = env.root.join("pid");
    let hang = format!(
        "mkdir -p ro/in; chmod 500 ro; grep -q bug a.txt || exit 0; sleep 600 & echo $! > {0}.new; mv {0}.new {0}; wait",
        pid_file.display()
    );
    let mut command = person(&env).ahub_command(&["bisect", "--", "sh", "-c", &hang]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the command hangs", || pid_file.exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_snapshot!(env.user().finish(child), @"exit: 130");
    assert_eq!(env.sh("ls -A ../tmp"), "");
    let sleeper = std::fs::read_to_string(pid_file).unwrap().trim().parse().unwrap();
    eventually("what it started has ended", || ahub::sys::process::find(sleeper).is_none());

    assert_eq!(verdict(&env, &["--timeout", "3"], &hang), "turn 1");
}

#[test]
fn bad_requests_are_refused_and_the_hub_tool_cannot_run_it() {
    let env = project();
    assert_snapshot!(bisect(&env, &[], "true"), @"
    exit: 2
    stderr:
    error: no stored turn has changed this work tree
    hint: `ahub turns` lists the turns; for older history use `git bisect`
    ");
    env.turn("ada", "echo bug >> a.txt");
    assert_snapshot!(person(&env).ahub(&["bisect", "--", "no-such-program"]), @"
    exit: 2
    stderr:
    error: no-such-program cannot be run in a scratch checkout: No such file or directory (os error 2)
    hint: check its name; if git ignores it, add `--copy PATH`
    ");
    assert_snapshot!(bisect(&env, &["--copy", "nothing"], CHECK), @"
    exit: 2
    stderr:
    error: nothing does not exist
    hint: name a file or directory in the work tree
    ");
    for words in [&["bisect", "--", "true"][..], &["worktree", "add", "x"]] {
        assert!(
            ahub::args::Operation::parse_alone(&words.iter().map(ToString::to_string).collect::<Vec<_>>()).is_err()
        );
    }
    assert!(ahub::args::Operation::parse_alone(&["conflicts".into()]).is_ok());
}
