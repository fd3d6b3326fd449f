//! Who changed what.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Session, TestEnv, eventually, numbered, two_files};

/// A turn's files, one a line.
fn files(env: &TestEnv, turn: &str) -> String {
    let describe = |file: &Value| {
        let doubt = if file["certain"] == true { String::new() } else { format!(" by {}", file["candidates"]) };
        let uncovered = file["not_covered"].as_str().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{} {}{doubt}{uncovered}", file["change"].as_str().unwrap(), file["path"].as_str().unwrap())
    };
    env.json(&["turns", "show", turn])["files"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join("\n")
}

fn refs(env: &TestEnv) -> String {
    env.git(&["for-each-ref", "--format=%(refname:lstrip=3)", "refs/ahub/turns"])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_turn_is_listed_shown_and_readable_by_plain_git() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 2", "two");
    claude.shell().ahub(&["task", "propose", "Spell out", "--owner", "me"]).success();
    claude.sh("chmod +x b.txt; echo new > c.txt");
    assert_eq!(claude.stop(), Value::Null);
    claude.prompt();
    assert_snapshot!(env.ahub(&["turns"]), @"
    TURN  PEER    TASK  STATE      STARTED  FILES
    2     claude  1     running    0s ago   no changes
    1     claude  1     completed  0s ago   a.txt, b.txt, c.txt
    ");
    assert_snapshot!(env.ahub(&["turns", "show", "1"]), @"
    Turn 1 by claude for task 1, started 0s ago: completed
      modified  a.txt
      modified  b.txt  inferred from snapshots
      added     c.txt  inferred from snapshots

    diff --git a/a.txt b/a.txt
    --- a/a.txt
    +++ b/a.txt
    @@ -1,5 +1,5 @@
     line 1
    -line 2
    +two
     line 3
     line 4
     line 5
    diff --git a/b.txt b/b.txt
    old mode 100644
    new mode 100755
    diff --git a/c.txt b/c.txt
    new file mode 100644
    --- /dev/null
    +++ b/c.txt
    @@ -0,0 +1,1 @@
    +new
    ");
    assert_eq!(
        env.git(&["diff", "--name-only", "refs/ahub/turns/1:before", "refs/ahub/turns/1:after"]),
        "a.txt\nb.txt\nc.txt\n"
    );
    assert_eq!(env.json(&["task", "show", "1"])["turns"], json!(["1"]));
    env.sh("ahub turns show 1 --patch | git apply -R");
    assert_eq!(env.git(&["status", "--short"]), "");
}

#[test]
fn a_patch_carries_any_encoding_and_a_file_that_becomes_a_link() {
    let env = two_files();
    env.peer("ada").ahub(&["task", "propose", "Translate", "--owner", "me"]).success();
    let turn = env.turn("ada", r"printf 'caf\351\n' >> a.txt; ln -sf a.txt b.txt");
    let tree = || env.sh("git add -A; git write-tree");
    let made = tree();
    for command in [format!("turns show {turn}"), "task diff 1".into()] {
        env.sh(&format!("git reset -q --hard; ahub {command} --patch | git apply"));
        assert_eq!(tree(), made, "{command}");
    }
}

#[test]
fn concurrent_turns_in_one_work_tree_keep_their_own_changes() {
    let env = two_files();
    let (claude, codex) = (env.claude("c"), env.codex("x"));
    claude.prompt();
    codex.prompt();
    let build = claude.begin_shell("make");
    codex.edit("a.txt", "line 1", "one");
    codex.sh("echo ten >> b.txt");
    env.write("built.txt", "by make, or by the person");
    build.finish(Value::Null);
    env.write("out.csv", "saved by the person between calls");
    claude.stop();
    codex.stop();
    assert_snapshot!(files(&env, "1"), @r#"added built.txt by ["claude","codex","user"]"#);
    assert_snapshot!(files(&env, "2"), @"
    modified a.txt
    modified b.txt
    ");
}

#[test]
fn a_doubt_is_dropped_when_the_call_that_named_the_file_returns() {
    let env = two_files();
    let (claude, codex) = (env.claude("c"), env.codex("x"));
    claude.prompt();
    codex.prompt();
    let (build, append) = (claude.begin_shell("make"), codex.begin_shell("echo ten >> b.txt"));
    env.sh("echo ten >> b.txt");
    build.finish(Value::Null);
    assert_eq!(files(&env, "1"), r#"modified b.txt by ["claude","codex","user"]"#);
    append.finish(Value::Null);
    assert_eq!([files(&env, "1"), files(&env, "2")], ["", "modified b.txt"]);
}

#[test]
fn a_slow_command_is_sure_only_of_what_it_names() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    let call = claude.begin_shell("cat a.txt; ./generate b.txt");
    env.sh("sleep 2; echo x >> a.txt; echo x >> b.txt");
    call.finish(Value::Null);
    assert_snapshot!(files(&env, "1"), @r#"
    modified a.txt by ["claude","user"]
    modified b.txt
    "#);
}

#[test]
fn a_save_during_a_tool_that_only_reads_is_the_persons() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    for (tool, input) in
        [("Bash", json!({"command": "grep x a.txt | head"})), ("Agent", json!({})), ("mcp__docs__search", json!({}))]
    {
        let call = claude.begin(tool, input);
        env.sh("echo saved >> a.txt");
        call.finish(Value::Null);
    }
    let call = claude.begin("mcp__files__put", json!({"path": "b.txt"}));
    env.write("b.txt", "put");
    call.finish(Value::Null);
    assert_eq!(files(&env, "1"), "modified b.txt");
}

#[test]
fn a_call_with_no_post_hook_is_uncertain_and_its_turn_interrupted() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    let _denied = claude.begin_edit("a.txt", "line 1", "one");
    env.edit("a.txt", "line 9", "the person's");
    claude.hook("PostToolBatch", json!({}));
    env.edit("a.txt", "line 8", "later");
    let _escaped = claude.begin_shell("echo ten >> b.txt");
    env.sh("echo ten >> b.txt");
    claude.prompt();
    assert_snapshot!(files(&env, "1"), @r#"
    modified a.txt by ["claude","user"]
    modified b.txt by ["claude","user"]
    "#);
    assert_eq!(env.json(&["turns", "show", "1"])["state"], "interrupted");
    assert!(!env.json(&["turns", "show", "1"])["diff"].as_str().unwrap().contains("later"));
}

#[test]
fn a_subagents_batch_closes_only_its_own_calls() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    let call = claude.begin_shell("echo ten >> b.txt");
    claude.hook("PostToolBatch", json!({"agent_id": "sub"}));
    claude.hook("UserPromptSubmit", json!({"prompt": "a message that arrives mid-turn"}));
    env.sh("echo ten >> b.txt");
    call.finish(Value::Null);
    assert_eq!(files(&env, "1"), "modified b.txt");
    assert_eq!(env.json(&["turns"])["turns"].as_array().unwrap().len(), 1);
}

#[test]
fn changes_while_a_background_command_runs_are_uncertain_across_turns() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    claude.begin("Bash", json!({"command": "make watch", "run_in_background": true})).finish(Value::Null);
    claude.edit("a.txt", "line 1", "one");
    env.write("first.out", "");
    claude.hook("Stop", json!({"background_tasks": [{}]}));
    env.write("between.txt", "");
    claude.prompt();
    env.write("second.out", "");
    claude.stop();
    claude.prompt();
    env.write("after.txt", "");
    claude.stop();
    assert_snapshot!(["1", "2", "3"].map(|turn| files(&env, turn)).join("\n--\n"), @r#"
    modified a.txt
    added first.out by ["claude","user"]
    --
    added second.out by ["claude","user"]
    --
    "#);
}

#[test]
fn an_edit_owns_only_itself() {
    let env = two_files();
    for (session, path) in [(env.claude("c"), "a.txt"), (env.codex("x"), "b.txt")] {
        session.prompt();
        let call = session.begin_edit(path, "line 5", "five");
        env.edit(path, "line 1", "saved at the permission prompt");
        let response = call.write_edit(path, "line 5", "five");
        env.edit(path, "line 9", "formatted");
        call.finish(response);
        session.stop();
        let turn = env.json(&["turns", "--limit", "1"])["turns"][0]["id"].take();
        env.ahub(&["undo", turn.as_str().unwrap(), "--yes"]).success();
        assert_eq!(
            env.read(path),
            numbered(9).replace("line 1", "saved at the permission prompt").replace("line 9", "formatted")
        );
    }
}

#[test]
fn a_patch_can_add_delete_and_move() {
    let env = two_files();
    let codex = env.codex("x");
    codex.prompt();
    let patch = "*** Begin Patch\n*** Add File: new/n.txt\n+new\n*** Delete File: b.txt\n*** Update File: a.txt\n*** Move to: c.txt\n@@\n-line 1\n+one\n*** End Patch";
    let call = codex.begin("apply_patch", json!({"command": patch}));
    env.sh("mkdir new; echo new > new/n.txt; rm b.txt; mv a.txt c.txt");
    env.edit("c.txt", "line 1", "one");
    call.finish("Success. Updated the following files:".into());
    let failed = codex.begin_edit("c.txt", "line 2", "two");
    env.edit("c.txt", "line 9", "saved meanwhile");
    failed.finish("Exit code: 1".into());
    assert_snapshot!(files(&env, "1"), @r#"
    deleted a.txt
    deleted b.txt
    added c.txt by ["codex","user"]
    added new/n.txt
    "#);
}

#[test]
fn what_git_brings_is_nobodys_and_a_commit_cancels_nothing() {
    let env = two_files();
    env.sh("git switch -qc side; echo side >> b.txt; git commit -qam side; git switch -q main");
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("git merge -q side");
    claude.sh("echo mine >> a.txt && git commit -qam mine");
    claude.stop();
    assert_eq!(files(&env, "1"), "modified a.txt");
}

#[test]
fn some_files_are_listed_but_never_stored() {
    let env = TestEnv::with_files(&[(".gitignore", "*.log\n"), (".gitattributes", "*.psd filter=lfs\n")]);
    env.configure(r#"{"snapshots": {"max_file_mb": 0.01}}"#);
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("echo MARK > .env; yes MARK | head -c 20000 > big.txt; echo MARK > art.psd; git init -q inner; echo MARK > inner/f");
    let write = claude.begin("Write", json!({"file_path": env.path("run.log"), "content": "MARK\n"}));
    env.write("run.log", "MARK\n");
    write.finish(json!({"type": "create"}));
    claude.stop();
    assert_snapshot!(files(&env, "1"), @"
    added .env (secret)
    added art.psd (lfs)
    added big.txt (too_large)
    added inner (nested_repository)
    added run.log (ignored)
    ");
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    There is nothing to undo in turn 1 by claude:
      leave  .env     not covered: named like a secret
      leave  art.psd  not covered: stored in Git LFS
      leave  big.txt  not covered: larger than snapshots.max_file_mb
      leave  inner    not covered: in a nested repository
      leave  run.log  not covered: ignored by git
    ");
    assert_eq!(
        env.sh("git cat-file --batch-all-objects --batch | grep -ac MARK || true; grep -rl MARK .git/ahub || true")
            .trim(),
        "0"
    );
}

#[test]
fn a_touch_carries_the_task_whose_paths_match() {
    let env = two_files();
    env.configure(r#"{"tasks.wip_limits.ada": 2}"#);
    for path in ["a.txt", "b.txt"] {
        env.peer("ada").ahub(&["task", "propose", path, "--owner", "me", "--path", path]).success();
    }
    env.turn("ada", "echo x >> a.txt; echo x >> b.txt; echo x > c.txt");
    env.turn("ada", "echo y >> b.txt");
    env.ahub(&["undo", "--task", "2", "--yes"]).success();
    assert_eq!(env.git(&["status", "--short"]), " M a.txt\n?? c.txt\n");
}

#[test]
fn run_passes_the_program_through() {
    let env = two_files();
    let script = "cat; echo x > c.txt; exit 7";
    assert_snapshot!(env.user().ahub_with_input(&["run", "--as", "bot", "--", "sh", "-c", script], b"input\n"), @"
    exit: 7
    input
    stderr:
    [ahub] Turn 1 by bot: c.txt
    ");
    assert_snapshot!(env.ahub(&["run", "--as", "bot", "--", "no-such-program"]), @"
    exit: 127
    stderr:
    error: no-such-program is not a program that can be run
    hint: check its name, and put it after `--`
    ");

    let run = env.user().spawn(&["run", "--as", "bot", "--", "sh", "-c", "echo x > d.txt; exec sleep 600"], b"");
    eventually("the program has started", || env.path("d.txt").exists());
    env.sh(&format!("kill {}", run.id()));
    assert_eq!(env.user().finish(run).code, Some(143));
    assert_snapshot!(env.ahub(&["turns", "bot"]), @"
    TURN  PEER  TASK  STATE        STARTED  FILES
    2     bot   -     interrupted  0s ago   d.txt
    1     bot   -     failed       0s ago   c.txt
    ");
}

#[test]
fn overlapping_runs_are_uncertain_but_a_run_from_an_agents_shell_is_not() {
    let env = two_files();
    let slow = env.user().spawn(
        &["run", "--as", "slow", "--", "sh", "-c", "touch ../started; until [ -e ../go ]; do sleep 0.01; done"],
        b"",
    );
    eventually("the first run has started", || env.root.join("started").exists());
    env.turn("quick", "echo x > c.txt; touch ../go");
    env.user().finish(slow).success();
    assert_eq!(files(&env, "2"), r#"added c.txt by ["quick","slow","user"]"#);

    let claude = env.claude("c");
    claude.prompt();
    claude.sh("ahub run --as helper -- sh -c 'echo x > d.txt'");
    assert_eq!([files(&env, "3"), files(&env, "4")], ["", "added d.txt"]);
}

#[test]
fn old_snapshots_expire_unless_their_task_is_unfinished() {
    let env = two_files();
    env.configure(r#"{"snapshots": {"keep": 2}}"#);
    env.peer("ada").ahub(&["task", "propose", "Long", "--owner", "me"]).success();
    env.turn("ada", "echo x >> a.txt");
    for n in 0..4 {
        env.turn("bob", &format!("echo {n} > f{n}"));
    }
    assert_eq!(refs(&env), "1 4 5");
    assert_snapshot!(env.ahub(&["undo", "2"]), @"
    exit: 2
    stderr:
    error: turn 2 cannot be undone, because its snapshot is expired
    hint: `snapshots.keep` says how many are kept
    ");
    env.ahub(&["task", "cancel", "1", "--reason", "x"]).success();
    env.turn("bob", "echo x > g");
    assert_eq!(refs(&env), "5 6");
}

#[test]
fn with_snapshots_off_nothing_enters_the_repository() {
    let env = two_files();
    env.configure(r#"{"snapshots": {"enabled": false}}"#);
    let listing = || env.sh("find .git/objects .git/refs -type f | sort");
    let before = listing();
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 1", "one");
    claude.sh("echo x >> b.txt");
    claude.stop();
    assert_eq!(listing(), before);
    assert_snapshot!(env.ahub(&["turns"]), @"
    TURN  PEER    TASK  STATE      STARTED  FILES
    1     claude  -     completed  0s ago   [snapshot disabled] a.txt (not covered)
    ");
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    exit: 2
    stderr:
    error: turn 1 cannot be undone, because its snapshot is disabled
    hint: `ahub turns show 1` shows what is still known of it
    ");
}

#[test]
fn a_purged_file_leaves_no_blob_and_the_rest_still_undoes() {
    let env = two_files();
    let mut blobs = Vec::new();
    for n in 0..5 {
        env.turn("ada", &format!("echo secret{n} > marker.txt; echo {n} > f{n}"));
        blobs.push(env.git(&["hash-object", "marker.txt"]));
    }
    assert_snapshot!(env.ahub(&["turns", "purge", "marker.txt"]), @"
    Removed marker.txt from the snapshots of 5 turns.
    `git gc --prune=now` deletes the bytes. Ignore the file in git, or later turns will store it again.
    ");
    env.git(&["gc", "-q", "--prune=now"]);
    for blob in blobs {
        assert_eq!(env.user().run("git", &["cat-file", "-e", blob.trim()]).code, Some(1));
    }
    assert_eq!(env.sh("grep -rl secret .git/ahub || true"), "");
    assert_snapshot!(env.ahub(&["undo", "3", "--yes"]), @"
    Undid turn 3 by ada:
      deleted  f2          inferred from snapshots
      left     marker.txt  not covered: purged
    This is turn 6; `ahub undo 6 --yes` brings the changes back.
    ");
}

#[test]
fn a_failed_snapshot_is_recorded_and_blocks_a_whole_undo() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 1", "one");
    let call = claude.begin_shell("make");
    let index = std::fs::read(env.path(".git/index")).unwrap();
    env.write(".git/index", "not an index, though long enough to be read as the start of one");
    env.write("b.txt", "changed unseen");
    call.finish(Value::Null);
    env.write(".git/index", index);
    claude.stop();
    let refusal = env.ahub(&["undo", "1", "--yes"]);
    assert!(
        refusal
            .stderr
            .starts_with("error: turn 1 may have changed more than was recorded, because a snapshot failed: "),
        "{refusal}"
    );
    env.ahub(&["undo", "1", "--yes", "--path", "a.txt"]).success();
    assert_eq!(env.read("a.txt"), numbered(9));
}

#[test]
fn an_edit_in_another_work_tree_is_recorded_there() {
    let env = two_files();
    env.sh("git worktree add -q .worktrees/side; echo .worktrees >> .git/info/exclude");
    let claude = env.claude("c");
    claude.prompt();
    claude.edit(".worktrees/side/a.txt", "line 1", "one");
    Session::new("claude", "c", env.user().in_dir("../home").with("CLAUDE_PROJECT_DIR", env.repo().display())).stop();
    assert_eq!([files(&env, "1"), files(&env, "2")], ["", "modified a.txt"]);
    env.ahub(&["undo", "2", "--yes"]).success();
    assert_eq!(env.read(".worktrees/side/a.txt"), numbered(9));
}
