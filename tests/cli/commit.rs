//! `ahub commit`, and git's own hooks.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{McpClient, TestEnv, eventually, numbered, replace, two_files};

/// The added and removed lines of a diff.
fn changed_lines(env: &TestEnv, args: &[&str]) -> String {
    let diff = env.git(&[args, &["--format=", "-U0"]].concat());
    let is_change = |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---");
    diff.lines().filter(is_change).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn commit(env: &TestEnv, peer: &str) -> String {
    env.peer(peer).ahub(&["commit", "-m", peer]).success();
    changed_lines(env, &["show"])
}

#[test]
fn each_peer_commits_only_its_own_hunks() {
    let env = two_files().with_git_hooks();
    env.turn("ada", &(replace("a.txt", "line 2", "ada") + "echo ada > new.txt; chmod +x b.txt"));
    env.turn("bob", &(replace("a.txt", "line 3", "bob") + "echo bob >> b.txt"));
    env.turn("ada", &replace("a.txt", "ada", "ada again"));
    env.edit("a.txt", "line 9", "the person's");
    let on_disk = env.read("a.txt");

    let output = env.peer("ada").ahub(&["commit", "-m", "Ada's work", "-m", "--and more"]).success();
    assert_snapshot!(output.replace(&env.git(&["rev-parse", "--short=8", "HEAD"]).trim().to_owned(), "[ID]"), @"
    Committed [ID] on main:
      modified  a.txt
      modified  b.txt
      added     new.txt
    ");
    assert_eq!(env.git(&["log", "-1", "--format=%an|%B"]), "Test|Ada's work\n\n--and more\n\n");
    assert_eq!(changed_lines(&env, &["show"]), "-line 2 +ada again +ada");
    assert_eq!(commit(&env, "bob"), "-line 3 +bob +bob");
    assert_eq!((env.read("a.txt"), env.git(&["status", "--short"])), (on_disk, " M a.txt\n".into()));
    assert_snapshot!(env.peer("ada").ahub(&["commit", "-m", "again"]), @"
    exit: 2
    stderr:
    error: ada has no uncommitted changes in this work tree that can be committed
    hint: `ahub turns` shows the changes; `--uncertain` takes uncertain ones too
    ");

    // Later work on lines that are committed, in a file that has never been clean since.
    env.turn("bob", &replace("a.txt", "ada again", "bob over ada"));
    env.turn("ada", &replace("a.txt", "line 1", "ada next"));
    assert_eq!(commit(&env, "ada"), "-line 1 +ada next");
    assert_eq!(commit(&env, "bob"), "-ada again +bob over ada");
}

#[test]
fn what_the_person_staged_stays_exactly_what_is_staged() {
    let env = two_files();
    env.sh(&(replace("a.txt", "line 8", "staged")
        + "git add a.txt; touch planned; git add -N planned; echo x > c; git add c"));
    env.edit("a.txt", "line 9", "unstaged");
    env.turn(
        "ada",
        &(replace("a.txt", "line 1", "ada") + "rm b.txt; mkdir b.txt; echo in > b.txt/f; echo ada > planned"),
    );
    let staged = changed_lines(&env, &["diff", "--cached"]);
    commit(&env, "ada");
    assert_eq!(changed_lines(&env, &["diff", "--cached"]), staged);
    assert_eq!(changed_lines(&env, &["diff"]), "-line 9 +unstaged");
    env.git(&["commit", "-qm", "theirs"]);
    assert_eq!(changed_lines(&env, &["show"]), "-line 8 +staged +x");
    assert_eq!(env.sh("ls .git | grep -e lock -e 'ahub-' || true"), "");
}

#[test]
fn changes_that_cannot_be_separated_are_refused_with_their_lines() {
    let env = two_files();
    env.turn("ada", &replace("a.txt", "line 4", "ada"));
    env.turn("bob", &replace("a.txt", "ada", "bob"));
    assert_snapshot!(env.peer("ada").ahub(&["commit", "-m", "x"]), @"
    exit: 2
    stderr:
    error: the changes cannot be separated from others' uncommitted work: a.txt (line 4) was changed by bob in turn 2
    hint: have the earlier change committed first, or commit both together with git
    ");
    assert_snapshot!(env.peer("bob").ahub(&["commit", "-m", "x"]), @"
    exit: 2
    stderr:
    error: the changes cannot be separated from others' uncommitted work: a.txt (line 4) was changed by ada
    hint: have the earlier change committed first, or commit both together with git
    ");
    env.sh(&format!(
        "git checkout -q a.txt; {} git add b.txt; git show HEAD:b.txt > b.txt",
        replace("b.txt", "line 1", "staged")
    ));
    env.turn("cat", &replace("b.txt", "line 1", "cat"));
    assert_snapshot!(env.peer("cat").ahub(&["commit", "-m", "x"]), @"
    exit: 2
    stderr:
    error: different changes to the same lines are staged in b.txt
    hint: commit or unstage them first
    ");
    assert_snapshot!(env.ahub(&["commit", "-m", "x"]), @"
    exit: 2
    stderr:
    error: whose changes should be committed?
    hint: add `--task ID` or `--as PEER`, or commit your own with git
    ");
    assert_eq!(env.git(&["log", "--format=%s"]), "work\n");
}

#[test]
fn a_task_is_committed_apart_from_its_owners_other_work() {
    let env = two_files();
    for (task, line) in [("1", "line 1"), ("2", "line 5")] {
        env.peer("ada").ahub(&["task", "propose", task, "--owner", "me"]).success();
        env.turn("ada", &replace("a.txt", line, &format!("task {task}")));
        env.peer("ada").ahub(&["task", "done", task, "--summary", "x"]).success();
    }
    assert_eq!(env.peer("bob").ahub(&["commit", "--task", "2", "-m", "not bob's"]).code, Some(2));
    assert_eq!(env.json(&["commit", "--task", "2", "-m", "second"])["commit"], env.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!(changed_lines(&env, &["show"]), "-line 5 +task 2");
    assert_eq!(commit(&env, "ada"), "-line 1 +task 1");
}

#[test]
fn uncertain_and_uncovered_changes_are_left() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("echo x >> a.txt; echo key > .env");
    let _escaped = claude.begin_shell("make");
    env.write("made", "x\n");
    claude.stop();
    let left = claude.shell().json(&["commit", "-m", "x"])["left"].take();
    assert_eq!([&left[0]["path"], &left[1]["path"]], [".env", "made"]);
    assert_eq!(
        claude.shell().json(&["commit", "-m", "x", "--uncertain"])["files"],
        json!([{"path": "made", "change": "added"}])
    );
}

#[test]
fn a_change_made_earlier_in_the_same_command_is_committed() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("echo one >> a.txt && ahub commit -m one && echo two >> b.txt");
    assert_eq!(changed_lines(&env, &["show"]), "+one");
    assert_eq!(env.json(&["turns"])["turns"][0]["files"].as_array().unwrap().len(), 2);
}

#[test]
fn the_users_hooks_signing_and_filters_apply() {
    let env = TestEnv::with_files(&[(".gitattributes", "*.txt text\n*.up filter=upper\n"), ("a.txt", "a\nb\nc\nd\n")]);
    env.sh("git config filter.upper.clean 'tr a-z A-Z'; printf 'a\\r\\nb\\r\\nc\\r\\nd\\r\\n' > a.txt");
    env.turn("ada", "printf 'ada\\r\\nb\\r\\nc\\r\\nd\\r\\n' > a.txt; echo quiet > s.up");
    env.turn("bob", "printf 'bob\\r\\n' >> a.txt");
    env.git_hook("pre-commit", "echo 'lint failed' >&2; exit 1");
    assert_snapshot!(env.peer("ada").ahub(&["commit", "-m", "x"]), @"
    exit: 2
    stderr:
    error: git did not commit: lint failed
    hint: put that right, and try again
    ");

    env.git_hook("pre-commit", "echo stamp > stamp; git add stamp");
    env.git_hook("commit-msg", "echo 'Checked: yes' >> \"$1\"");
    env.git_hook("sign", "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n-----END PGP SIGNATURE-----\\n'");
    env.sh("git config commit.gpgSign true; git config gpg.program $PWD/.git/hooks/sign");
    assert_eq!(commit(&env, "ada"), "-a +ada +QUIET +stamp");
    let raw = env.git(&["cat-file", "commit", "HEAD"]);
    assert!(raw.contains("\ngpgsig ") && raw.ends_with("Checked: yes\n"), "{raw}");
    assert_eq!(env.git(&["show", "HEAD:a.txt"]), "ada\nb\nc\nd\n");
    assert_eq!(env.git(&["status", "--short"]), " M a.txt\n");
}

#[test]
fn a_commit_that_a_post_commit_hook_adds_is_kept() {
    let env = two_files();
    env.turn("ada", "echo ada >> a.txt");
    env.git_hook("post-commit", "[ -e version ] || { echo 2 > version; git add version; git commit -m Bump; }");
    env.peer("ada").ahub(&["commit", "-m", "Fix"]).success();
    assert_eq!(env.git(&["log", "-2", "--format=%s"]), "Bump\nFix\n");
    assert_eq!(env.git(&["status", "--short"]), "");
}

#[test]
fn a_commit_that_would_revert_one_made_at_the_same_moment_is_withdrawn() {
    let env = two_files();
    env.turn("ada", "echo ada >> a.txt");
    // This git lets another commit land after ahub has read HEAD, and before its own commit starts.
    let other = "git update-ref HEAD $(git commit-tree -p HEAD -m Other HEAD^{tree})";
    env.write("../racing/git", format!("#!/bin/sh\nPATH=${{PATH#*:}}\n[ $1 != commit ] || {other}\nexec git \"$@\"\n"));
    env.sh("chmod +x ../racing/git");
    let ada = env.peer("ada").with("PATH", format!("{0}/racing:{0}/bin:/usr/bin:/bin", env.root.display()));
    assert!(ada.ahub(&["commit", "-m", "Fix"]).stderr.contains("another commit was made at the same moment"));
    assert_eq!(env.git(&["log", "-1", "--format=%s"]), "Other\n");
    assert_eq!(env.git(&["status", "--short"]), " M a.txt\n");
}

#[test]
fn a_signal_during_the_hooks_leaves_no_lock_and_a_matching_index() {
    let env = two_files();
    env.turn("ada", "echo ada >> a.txt");
    env.git_hook("pre-commit", "touch ../started; until [ -e ../go ]; do sleep 0.01; done");
    let commit = env.peer("ada").spawn(&["commit", "-m", "x"], b"");
    eventually("the hook is running", || env.root.join("started").exists());
    env.sh(&format!("kill {}; touch ../go", commit.id()));
    assert_eq!(env.user().finish(commit).code, None);
    assert!(!env.path(".git/index.lock").exists());
    assert_eq!(env.git(&["status", "--short"]), "");
}

#[test]
fn commits_made_at_once_all_land() {
    let env = TestEnv::with_files(&[("a.txt", &numbered(9))]).with_git_hooks();
    let peers = ["p1", "p2", "p3", "p4", "p5", "p6"];
    for (line, peer) in peers.iter().enumerate() {
        env.turn(peer, &replace("a.txt", &format!("line {}", line + 1), peer));
    }
    for commit in peers.map(|peer| env.peer(peer).spawn(&["commit", "-m", peer], b"")) {
        env.user().finish(commit).success();
    }
    assert_eq!(env.git(&["status", "--short"]), "");
    for back in 0..peers.len() {
        let commit = format!("HEAD~{back}");
        let peer = env.git(&["log", "-1", "--format=%s", &commit]);
        assert_eq!(changed_lines(&env, &["show", &commit]), format!("-line {} +{}", peer[1..].trim(), peer.trim()));
        assert!(env.git(&["notes", "--ref=ahub", "show", &commit]).starts_with(&format!("Peers: {peer}")));
    }
}

#[test]
fn it_commits_in_every_kind_of_repository() {
    let kinds: [(&[&str], &str); 5] = [
        (&["--object-format=sha256"], "true"),
        (&["--ref-format=reftable"], "true"),
        (&[], "git update-index --split-index"),
        (&[], "git sparse-checkout set --sparse-index kept"),
        (&[], "rm -rf .git kept/* other; git init -q"),
    ];
    for (init_args, prepare) in kinds.into_iter().filter(|(init_args, _)| TestEnv::git_can_init(init_args)) {
        let env = TestEnv::without_hub(init_args, &[("kept/a.txt", "a\n"), ("other/b.txt", "b\n")]);
        env.sh(prepare);
        env.turn("ada", "echo more >> kept/a.txt");
        assert_eq!(commit(&env, "ada"), "+more", "{prepare}");
        assert_eq!(env.git(&["status", "--short"]), "", "{prepare}");
        assert_eq!(env.git(&["notes", "--ref=ahub", "show"]), "Peers: ada\nTurns: 1\n");
        assert_eq!(env.json(&["blame", "kept/a.txt"])["lines"].as_array().unwrap().last().unwrap()["peer"], "ada");
        env.git(&["fsck", "--strict"]);
    }
}

#[test]
fn the_hub_tool_commits_only_once_the_person_has_accepted_that() {
    let env = two_files();
    let codex = env.codex("x");
    codex.prompt();
    codex.edit("a.txt", "line 1", "one");
    let mut tools = McpClient::start(&env.user());
    tools.meta = json!({"threadId": "x"});
    let mut commit = || tools.call("hub", json!({"args": ["commit", "-m", "One"]}));
    let setting = r#"{"commit": {"via_tool": true}}"#;
    assert_snapshot!(commit(), @r#"{"error":{"code":"not_allowed","message":"committing through the `hub` tool or the API is off, because the repository's hooks would run outside the sandbox","hint":"the person can run `ahub settings set commit.via_tool true`"}}"#);

    env.write(".agenthub/config.json", setting);
    env.configure("{}");
    assert_eq!(env.ahub(&["settings", "trust"]).code, Some(2));
    assert_eq!(commit()["error"]["code"], "not_allowed");
    env.configure(setting);
    assert_eq!(codex.shell().ahub(&["settings", "trust"]).code, Some(2));
    assert_eq!(commit()["error"]["code"], "not_allowed");
    assert_snapshot!(env.ahub(&["settings", "trust"]), @"
    Accepted from .agenthub/config.local.json:
      commit.via_tool = true
    ");
    env.git(&["add", "-f", ".agenthub/config.local.json"]);
    assert_eq!(commit()["error"]["code"], "not_allowed");
    env.git(&["reset", "-q"]);
    assert_eq!(commit()["files"], json!([{"path": "a.txt", "change": "modified"}]));
}

#[test]
fn pre_commit_stops_an_agent_once_and_only_warns_the_person() {
    let env = two_files().with_git_hooks();
    env.peer("ada").ahub(&["task", "propose", "Half done", "--owner", "me", "--path", "docs"]).success();
    env.turn("ada", &replace("a.txt", "line 2", "ada"));
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 8", "eight");
    claude.sh("mkdir docs; echo x > docs/x");
    let swallow = || claude.shell().run("sh", &["-c", "git add -A; git commit -qm all"]);
    assert_snapshot!(swallow(), @r#"
    exit: 1
    stderr:
    [ahub] ada has uncommitted changes in a.txt (line 2) for task 1 "Half done".
    [ahub] ada has claimed docs/x for task 1 "Half done".
    [ahub] That is staged, so this commit was refused, once. `ahub commit -m TEXT` commits only your own changes. If you do mean to commit all of it, run the same command again.
    "#);
    assert_eq!(swallow().code, Some(0));

    env.git(&["reset", "-q", "HEAD~"]);
    assert_snapshot!(env.user().run("git", &["commit", "-qam", "all"]), @r#"
    stderr:
    [ahub] claude has uncommitted changes in a.txt (line 8).
    [ahub] ada has uncommitted changes in a.txt (line 2) for task 1 "Half done".
    [ahub] That is in this commit. `ahub commit --task ID -m TEXT` commits one task's changes alone.
    "#);
    // Only what is staged counts.
    env.sh(&format!(
        "git reset -q HEAD~; cp a.txt ../whole; {} git add a.txt; cp ../whole a.txt",
        replace("a.txt", "ada", "line 2")
    ));
    assert_eq!(claude.shell().run("git", &["commit", "-qm", "mine"]).to_string(), "");
}

#[test]
fn pre_push_keeps_snapshots_at_home() {
    let env = two_files().with_git_hooks();
    env.turn("ada", "echo draft > untracked.txt");
    env.sh("git init -q --bare ../remote.git; git remote add origin ../remote.git");
    assert_snapshot!(env.user().run("git", &["push", "-q", "--mirror", "origin"]), @"
    exit: 1
    stderr:
    [ahub] This push would send 1 snapshot of uncommitted files: refs/ahub/turns/1.
    [ahub] Push branches and tags instead: `git push --all`, then `git push --tags`. `--no-verify` sends them anyway.
    error: failed to push some refs to '../remote.git'
    ");
    env.git(&["push", "-q", "--all", "origin"]);
    assert_eq!(env.git(&["-C", "../remote.git", "for-each-ref", "--format=%(refname)"]), "refs/heads/main\n");
}

#[test]
fn a_broken_hub_never_fails_a_commit() {
    let env = two_files().with_git_hooks();
    env.turn("ada", "echo x >> a.txt");
    env.sh("rm .git/ahub/journal; echo nonsense > .git/ahub/refs/ahub/log");
    assert_eq!(env.peer("bob").run("git", &["commit", "-qam", "x"]).to_string(), "");
    assert!(env.read(".git/ahub/ahub.log").contains("hook git: pre-commit: the log is damaged"));
}

#[test]
fn a_commit_waits_for_no_snapshot_or_frozen_writer_and_is_picked_up_later() {
    let env = two_files().with_git_hooks();
    for locked in [".git/ahub/trees/main", ".git/ahub"] {
        let turn = env.turn("ada", "echo x >> a.txt");
        let lock = std::fs::File::open(env.path(locked)).unwrap();
        lock.lock().unwrap();
        env.git(&["commit", "-qam", "x"]);
        lock.unlock().unwrap();
        env.ahub(&["status"]).success();
        assert_eq!(env.git(&["notes", "--ref=ahub", "show"]), format!("Peers: ada\nTurns: {turn}\n"));
    }
}
