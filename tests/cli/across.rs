//! Warnings about work in other work trees, on other peers' branches and on the upstream.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Actor, Session, TestEnv, eventually, numbered, replace};

fn reasons(actor: &Actor) -> Vec<Value> {
    actor.json(&["check-path", "a.txt"])["warnings"].as_array().unwrap().iter().map(|it| it["reason"].clone()).collect()
}

/// Claude is in the work tree `api`, where it has changed lines 2 and 3 of `a.txt` for task 1.
fn claude_has_worked_apart(init_args: &[&str]) -> (TestEnv, Session) {
    let env = TestEnv::without_hub(init_args, &[("a.txt", &numbered(9)), ("b.txt", &numbered(9))]);
    env.create_hub();
    let claude = Session::new("claude", "c", env.add_worktree("api")).started();
    claude.prompt();
    claude.shell().ahub(&["task", "propose", "Spell out", "--owner", "me"]).success();
    assert_eq!(claude.edit("a.txt", "line 2\nline 3", "two\nthree"), "");
    claude.stop();
    (env, claude)
}

#[test]
fn work_elsewhere_is_given_in_the_askers_own_lines() {
    let (env, claude) = claude_has_worked_apart(&[]);
    env.edit("a.txt", "line 1", "new\nlines\nline 1");
    let untouched = env.git_files();
    assert_snapshot!(env.ahub(&["check-path", "a.txt"]), @r#"claude has uncommitted changes in a.txt (lines 4-5) for task 1 "Spell out", in work tree api (branch api)."#);
    assert_snapshot!(env.ahub(&["check-path", "a.txt", "--json"]), @r#"{"path":"a.txt","warnings":[{"peer":"claude","task":"1","title":"Spell out","reason":"changed","lines":[[4,5]],"turn":"1","certain":true,"worktree":"api","branch":"api"}]}"#);
    assert_eq!(env.git_files(), untouched);

    claude.actor.sh("git commit -qam spell");
    let untouched = env.git_files();
    assert_snapshot!(env.ahub(&["check-path", "a.txt"]), @r#"claude has committed changes in a.txt (lines 4-5) for task 1 "Spell out", on branch api, which HEAD lacks."#);
    assert_eq!(env.git_files(), untouched);
    assert_eq!(reasons(&env.user()), ["history"]);
    assert_eq!(env.json(&["check-path", "b.txt"])["warnings"], json!([]));
    assert_eq!(env.json(&["check-path", "a.txt", "--peer", "claude"])["warnings"], json!([]));
}

#[test]
fn both_are_told_once_and_nothing_is_paused() {
    let (env, claude) = claude_has_worked_apart(&[]);
    let codex = env.codex("x");
    codex.prompt();
    assert_snapshot!(codex.edit("a.txt", "line 3", "3"), @r#"
    [ahub] claude has uncommitted changes in a.txt (lines 2-3) for task 1 "Spell out", in work tree api (branch api).
    [ahub] Changing those lines here will conflict when the two are merged.
    [ahub] You changed a.txt (line 3), and claude has uncommitted changes in a.txt (lines 2-3) for task 1 "Spell out", in work tree api (branch api).
    [ahub] They have been told.
    "#);
    assert_eq!(codex.edit("a.txt", "line 2", "2"), "");
    assert_snapshot!(claude.prompt(), @"[ahub] notice, 0s ago (delivery 1.1): codex changed a.txt (line 3) in turn 2. That was in the main work tree (branch main); `ahub conflicts` shows whether it would merge with your work.");
    claude.actor.sh("git commit -qam spell");
    assert_eq!(codex.sh("echo more >> a.txt"), "");
}

#[test]
fn a_touch_does_not_warn_where_head_holds_it() {
    let (env, _) = claude_has_worked_apart(&[]);
    env.sh("cp .worktrees/api/a.txt .; echo ten >> a.txt; git commit -qam same");
    assert_eq!(reasons(&env.user()), [""; 0]);
}

#[test]
fn commits_that_head_has_taken_in_do_not_warn() {
    let edit_again =
        format!("git merge -q --squash api; git commit -qm s; {}git commit -qam t", replace("a.txt", "two", "2"));
    for take in [
        "git merge -q --no-edit api",
        "git merge -q --squash api; git commit -qm s",
        "git cherry-pick api",
        "git rebase -q api",
        &edit_again,
    ] {
        let (env, claude) = claude_has_worked_apart(&[]);
        claude.actor.sh("git commit -qam spell");
        env.sh("echo ten >> a.txt; git commit -qam ten");
        assert_eq!(reasons(&env.user()), ["history"], "{take}");
        env.sh(take);
        assert_eq!(reasons(&env.user()), [""; 0], "{take}");

        claude.actor.sh(&format!("{}git commit -qam more", replace("a.txt", "line 6", "six")));
        assert_eq!(env.json(&["check-path", "a.txt"])["warnings"][0]["lines"], json!([[6, 6]]), "{take}");
    }
}

#[test]
fn a_branch_warns_while_its_peer_is_there_or_its_task_is_open() {
    let (env, claude) = claude_has_worked_apart(&[]);
    claude.actor.sh("git commit -qam spell");
    claude.end();
    env.ahub(&["worktree", "remove", "api", "--keep-branch"]).success();
    assert_eq!(reasons(&env.user()), ["history"]);
    env.ahub(&["task", "cancel", "1", "--reason", "x"]).success();
    assert_eq!(reasons(&env.user()), [""; 0]);

    env.add_worktree("ui").turn("bob", "git checkout -q --detach; git rm -q a.txt; git commit -qm gone");
    assert_snapshot!(env.ahub(&["check-path", "a.txt"]), @"bob has committed changes in a.txt (lines 1-9), in work tree ui (detached HEAD), which HEAD lacks.");
    assert_eq!(reasons(&env.peer("bob")), [""; 0]);
}

#[test]
fn the_upstream_warns_once_for_each_version_that_is_fetched() {
    let env = TestEnv::with_files(&[("a.txt", &numbered(9))]);
    env.sh("git clone -q --bare . ../origin; git remote add origin ../origin; git push -qu origin main; git clone -q ../origin ../other");
    let teammate = |edit: &str| env.sh(&format!("(cd ../other; {edit}git commit -qam x; git push -q); git fetch -q"));
    teammate(&replace("a.txt", "line 5", "five"));
    let claude = env.claude("c");
    claude.prompt();
    assert_snapshot!(claude.edit("a.txt", "line 1", "one"), @"
    [ahub] origin/main has committed changes in a.txt (line 5), which HEAD lacks.
    [ahub] Changing those lines here will conflict when the two are merged.
    [ahub] You changed a.txt (line 1), and origin/main has committed changes in a.txt (line 5), which HEAD lacks.
    [ahub] Expect to merge the two.
    ");
    assert_eq!(claude.edit("a.txt", "line 2", "two"), "");
    teammate(&replace("a.txt", "line 8", "eight"));
    assert_snapshot!(claude.begin_edit("a.txt", "two", "2").told(), @"
    [ahub] origin/main has committed changes in a.txt (lines 5, 8), which HEAD lacks.
    [ahub] Changing those lines here will conflict when the two are merged.
    ");
    assert_eq!(env.json(&["check-path", "a.txt"])["warnings"][1]["branch"], "origin/main");

    // Its own pushed commit, amended since, is nobody else's.
    env.sh("git commit -qam own; git pull -q --rebase; git push -q");
    env.sh(&format!("{}git commit -qa --amend --no-edit", replace("a.txt", "one", "1")));
    assert_eq!(reasons(&claude.shell()), [""; 0]);
}

#[test]
fn what_writers_keep_about_branches_is_never_out_of_date() {
    let (env, claude) = claude_has_worked_apart(&[]);
    env.sh("git remote add origin nowhere");
    let expect = |script: &str, expected: &[&str]| {
        env.turn("keeper", "true");
        env.sh(script);
        assert_eq!(reasons(&env.user()), expected, "after {script}");
        env.turn("keeper", "true");
        assert_eq!(reasons(&env.user()), expected, "kept after {script}");
    };
    expect("git -C .worktrees/api commit -qam spell", &["history"]);
    expect("git pack-refs --all; git update-ref refs/remotes/origin/main api", &["history"]);
    expect("git branch -q -u origin/main", &["history", "history"]);
    expect("git update-ref -d refs/remotes/origin/main", &["history"]);
    expect("git checkout -q --detach api", &[]);
    expect("git checkout -q main; echo garbage > .git/ahub/trees/main/outlook-1", &["history"]);
    claude.end();
    expect("git -C .worktrees/api checkout -q --detach; git branch -qD api", &[]);
}

#[test]
fn the_daemon_has_the_same_history_warning_ready_and_damage_to_it_changes_nothing() {
    let (env, claude) = claude_has_worked_apart(&[]);
    claude.actor.sh("git commit -qam spell");
    env.edit("a.txt", "line 1", "new\nline 1");
    env.codex("x").prompt();
    let warning = || env.json(&["check-path", "a.txt"]);
    let expected = warning();
    assert_eq!(expected["warnings"][0]["lines"], json!([[3, 4]]));

    env.ahub(&["up"]).success();
    let prepared = "find .git/ahub/trees/main -path '*prepared*' -type f -size +0";
    eventually("it is prepared", || !env.sh(prepared).is_empty());
    env.ahub(&["kill"]).success();
    env.sh("mv .git/objects .git/away; mkdir .git/objects");
    assert_eq!(warning(), expected);
    env.sh(&format!("rmdir .git/objects; mv .git/away .git/objects; echo >> $({prepared})"));
    assert_eq!(warning(), expected);
}

#[test]
fn other_kinds_of_repository_warn_alike() {
    for init_args in [&["--object-format=sha256"][..], &["--ref-format=reftable"]] {
        if TestEnv::new().user().run("git", &[&["init", "-q", "../probe"], init_args].concat()).code != Some(0) {
            continue;
        }
        let (env, claude) = claude_has_worked_apart(init_args);
        assert_eq!(reasons(&env.user()), ["changed"]);
        claude.actor.sh("git checkout -q --detach; git commit -qam spell");
        env.git(&["checkout", "-q", "--detach"]);
        assert_eq!(reasons(&env.user()), ["history"]);
        env.edit("a.txt", "line 2", "2");
        assert_eq!(env.ahub(&["conflicts"]).code, Some(1));
        env.git(&["checkout", "-q", "--orphan", "unborn"]);
        assert_eq!(reasons(&env.user()), [""; 0]);
    }
}

#[test]
fn shallow_and_partial_clones_warn_without_fetching() {
    let env = TestEnv::without_hub(&[], &[("a.txt", &numbered(9))]);
    env.sh("echo ten >> a.txt; git commit -qam ten; git config uploadpack.allowFilter true");
    env.sh("git clone -q --depth 1 file://$PWD ../shallow; git clone -q --filter=blob:none file://$PWD ../partial");
    env.sh("echo eleven >> a.txt; git commit -qam eleven; git -C ../shallow fetch -q; git -C ../partial fetch -q; rm -rf .git");
    assert_snapshot!(env.user().in_dir("../shallow").ahub(&["check-path", "a.txt"]), @"origin/main has committed changes in a.txt (line 10), which HEAD lacks.");
    assert_snapshot!(env.user().in_dir("../partial").ahub(&["check-path", "a.txt"]), @"origin/main has committed changes in a.txt, which HEAD lacks.");
}
