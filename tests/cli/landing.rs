use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Actor, TestEnv, numbered, replace};

fn repository() -> TestEnv {
    TestEnv::with_files(&[("a.txt", &numbered(9)), ("b.txt", "b\n")])
}

/// Task 1, done by ada on the branch `api` and approved. Returns the person in its work tree.
fn approved(env: &TestEnv, script: &str) -> Actor {
    let api = env.add_worktree("api");
    env.propose(&["Fix"]);
    api.ahub(&["--as", "ada", "task", "accept", "1"]).success();
    api.turn("ada", script);
    approve(env, &api);
    api
}

fn approve(env: &TestEnv, api: &Actor) {
    api.ahub(&["--as", "ada", "task", "done", "1", "--summary", "done"]).success();
    env.ahub(&["review", "1", "approved"]).success();
}

fn committing(old: &str, new: &str) -> String {
    format!("{} git commit -qam '{new}'", replace("a.txt", old, new))
}

#[test]
fn deliverables_flags_a_change_after_review_until_it_is_taken_back() {
    let env = repository();
    env.propose(&["Fix"]);
    env.peer("ada").ahub(&["task", "accept", "1"]).success();
    env.turn("ada", "echo one > a.txt; rm b.txt");
    approve(&env, &env.user());
    env.commit_all();
    assert_snapshot!(env.ahub(&["deliverables"]), @"
    ID  OWNER  REVIEWER  CONTENT      TITLE
    1   ada    user      as reviewed  Fix
    ");
    env.sh("echo two > a.txt; touch b.txt other");
    assert_eq!(env.json(&["deliverables"])["deliverables"][0]["changed"], json!(["a.txt", "b.txt"]));
    env.sh("echo one > a.txt; rm b.txt");
    assert_eq!(env.json(&["deliverables"])["deliverables"][0]["changed"], json!([]));
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    exit: 2
    stderr:
    error: task 1 has no branch of its own to merge into main
    hint: commit it with `ahub commit --task 1`, or name another base branch with `--into`
    ");
}

#[test]
fn it_checks_the_merged_tree_and_leaves_unsaved_work_alone() {
    let env = repository();
    approved(&env, &committing("line 2", "theirs"));
    env.sh(&committing("line 8", "ours"));
    env.ahub(&["settings", "set", "checks.implement", "grep theirs a.txt && grep ours a.txt"]).success();
    env.write("b.txt", "unsaved\n");
    let state = || env.sh("git rev-parse main; git count-objects; cat a.txt");
    let before = state();
    assert_snapshot!(env.ahub(&["land", "1", "--dry-run"]), @"
    The check passed.
    Task 1 would land: api merges into main.
    ");
    assert_eq!(env.peer("ada").ahub(&["land", "1"]).code, Some(2));
    assert_eq!(state(), before);

    env.sh("echo unsaved >> a.txt");
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    exit: 2
    stderr:
    error: the main work tree has uncommitted changes to a.txt
    hint: commit them, or take them back
    ");
    env.git(&["checkout", "a.txt"]);
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    The check passed.
    Landed task 1: merged api into main.
    ");
    assert_snapshot!(env.sh("git fsck --no-dangling; git log -1 --format=%s; git status -s; grep -v line a.txt; cat b.txt"), @"
    Merge task 1: Fix
     M b.txt
    theirs
    ours
    unsaved
    ");
    assert_eq!(env.json(&["deliverables"])["deliverables"][0]["landed"], env.git(&["rev-parse", "main"]).trim());
    assert_snapshot!(env.ahub(&["land", "1"]), @"Task 1 is on main already.");
}

#[test]
fn only_the_approved_content_lands() {
    let env = repository();
    env.git(&["branch", "next"]);
    let api = approved(&env, "echo one > a.txt");
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    exit: 2
    stderr:
    error: api lacks the approved changes of task 1 to a.txt
    hint: commit them there with `ahub commit --task 1`
    ");
    api.sh("git commit -qam one; echo two > a.txt; touch extra; git add -A; git commit -qm two");
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    exit: 2
    stderr:
    error: api differs from what was approved for task 1, in a.txt, extra
    hint: commit the approved content, or have the changes reviewed as a new task and land that
    ");
    api.sh("git reset -q --hard HEAD~");
    env.ahub(&["land", "1", "--into", "next"]).success();
    assert_eq!(env.git(&["rev-parse", "next"]), env.git(&["rev-parse", "api"]));
    assert_eq!(env.read("a.txt"), numbered(9));
}

#[test]
fn a_conflict_goes_back_to_the_owner_who_can_resolve_it() {
    let env = repository();
    env.ahub(&["settings", "set", "checks.implement", "grep -e theirs -e both a.txt"]).success();
    let api = approved(&env, &committing("line 2", "theirs"));
    env.sh(&committing("line 2", "ours"));
    assert_eq!(env.ahub(&["land", "1", "--dry-run"]).code, Some(1));
    assert_eq!(env.standing("1"), "approved ada");
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    exit: 1
    Task 1 cannot land: it conflicts with main in a.txt (line 2).
    It has gone back to its owner.
    ");
    assert_eq!(env.standing("1"), "changes_requested ada");
    assert_eq!(env.ahub(&["land", "1"]).code, Some(2));

    api.turn("ada", &format!("git merge -q -s ours main -m merge; {}", committing("theirs", "both")));
    approve(&env, &api);
    env.ahub(&["land", "1"]).success();
    assert_eq!(env.sh("grep -v line a.txt"), "both\n");
}

#[test]
fn a_merge_that_fails_the_check_goes_back_with_the_output() {
    let env = repository();
    env.ahub(&["settings", "set", "checks.implement", "! grep ours a.txt"]).success();
    approved(&env, &committing("line 2", "theirs"));
    env.sh(&committing("line 8", "ours"));
    let before = env.git(&["rev-parse", "main"]);
    env.edit(".agenthub/config.local.json", "! grep", "touch ~/ran; : grep");
    assert_eq!((env.ahub(&["land", "1"]).code, env.root.join("home/ran").exists()), (Some(2), false));
    env.edit(".agenthub/config.local.json", "touch ~/ran; : grep", "! grep");
    assert_snapshot!(env.ahub(&["land", "1"]), @"
    exit: 1
    Task 1 cannot land: merged with main, the check failed (exit code 1).
      ours
    It has gone back to its owner.
    ");
    assert_eq!((env.git(&["rev-parse", "main"]), env.standing("1").as_str()), (before, "changes_requested ada"));
    assert_eq!(env.json(&["task", "show", "1"])["check"]["output"], "ours");
}
