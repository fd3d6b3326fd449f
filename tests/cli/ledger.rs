//! Notes, blame and `task diff`: who did what, through whatever git does to the commits.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{TestEnv, numbered, replace, two_files};

/// Ada has committed line 2 of `a.txt` for task 1, and then Bob line 7 for task 2, on the branch `work`.
fn committed(env: TestEnv) -> TestEnv {
    env.git(&["switch", "-qc", "work"]);
    for (peer, line) in [("ada", "line 2"), ("bob", "line 7")] {
        env.peer(peer).ahub(&["task", "propose", &format!("Work of {peer}"), "--owner", "me"]).success();
        env.turn(peer, &replace("a.txt", line, peer));
    }
    for peer in ["ada", "bob"] {
        env.peer(peer).ahub(&["commit", "-m", peer]).success();
    }
    env
}

fn note(env: &TestEnv, commit: &str) -> String {
    env.git(&["notes", "--ref=ahub", "show", commit])
}

/// The lines that peers wrote, as `line:peer/task/turn`, with a `*` if uncommitted.
fn blame(env: &TestEnv, path: &str) -> String {
    let describe = |it: &Value| {
        let [task, turn] = ["task", "turn"].map(|field| it[field].as_str().unwrap_or("-"));
        Some(format!(
            "{}:{}/{task}/{turn}{}",
            it["line"],
            it["peer"].as_str()?,
            if it["commit"].is_null() { "*" } else { "" }
        ))
    };
    env.json(&["blame", path])["lines"].as_array().unwrap().iter().filter_map(describe).collect::<Vec<_>>().join(" ")
}

fn commits_of(env: &TestEnv, task: &str) -> Vec<Value> {
    env.json(&["task", "show", task])["commits"].as_array().unwrap().iter().map(|it| it["commit"].clone()).collect()
}

fn id(env: &TestEnv, name: &str) -> String {
    env.git(&["rev-parse", name]).trim().into()
}

fn without_ids(env: &TestEnv, text: &str) -> String {
    let ids = env.git(&["rev-list", "--reverse", "HEAD"]);
    ids.lines().enumerate().fold(text.into(), |text, (n, id)| text.replace(&id[..8], &format!("commit-{n}")))
}

const ADAS_NOTE: &str = "Task: 1 Work of ada\nPeers: ada\nTurns: 1\nReview: none yet\n";
const BOBS_NOTE: &str = "Task: 2 Work of bob\nPeers: bob\nTurns: 2\nReview: none yet\n";

#[test]
fn two_peers_commits_have_the_right_notes_and_blame_before_and_after_a_rebase() {
    for env in [two_files().with_git_hooks(), two_files()].map(committed) {
        assert_eq!([note(&env, "HEAD~"), note(&env, "HEAD")], [ADAS_NOTE, BOBS_NOTE]);
        assert_eq!(blame(&env, "a.txt"), "2:ada/1/1 7:bob/2/2");
        env.sh("git switch -q main; (echo top; cat a.txt) > ../a; mv ../a a.txt; git commit -qam top; git rebase -q main work");
        assert_eq!(blame(&env, "a.txt"), "3:ada/1/1 8:bob/2/2");
        assert_eq!([note(&env, "HEAD~"), note(&env, "HEAD")], [ADAS_NOTE, BOBS_NOTE]);
        assert_eq!(commits_of(&env, "1"), [id(&env, "HEAD~")]);
        assert_eq!(env.json(&["task", "show", "1"]).get("stale_commits"), None);
        assert_eq!(env.git(&["rev-list", "--count", "refs/notes/ahub"]), "1\n");
    }
}

#[test]
fn with_the_hooks_a_note_is_there_as_soon_as_git_returns() {
    let env = committed(two_files().with_git_hooks());
    env.git(&["commit", "-q", "--amend", "-m", "reworded"]);
    assert_eq!(note(&env, "HEAD"), BOBS_NOTE);
    env.sh("git switch -qc picked main; git cherry-pick work > /dev/null");
    assert_eq!(note(&env, "HEAD"), BOBS_NOTE);
    assert_eq!(commits_of(&env, "2"), [id(&env, "work"), id(&env, "picked")]);
    env.sh("git switch -q work; GIT_SEQUENCE_EDITOR='sed -i.bak 2s/pick/fixup/' git rebase -qi main");
    assert_eq!(note(&env, "HEAD"), format!("{ADAS_NOTE}\n{BOBS_NOTE}"));
}

#[test]
fn attribution_outlives_the_snapshots_and_still_follows_rewrites() {
    let env = committed(two_files());
    env.peer("ada").ahub(&["task", "done", "1", "--summary", "x"]).success();
    env.ahub(&["review", "1", "approved"]).success();
    env.ahub(&["task", "cancel", "2", "--reason", "x"]).success();
    env.configure(r#"{"snapshots": {"keep": 1}}"#);
    env.turn("cat", "echo x > other");
    env.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(env.git(&["for-each-ref", "--format=%(refname)", "refs/ahub"]), "refs/ahub/turns/3\n");

    env.sh("git switch -q main; git merge -q --squash work > /dev/null; git commit -qm squashed; git branch -qD work");
    env.sh("git mv a.txt moved.txt; git commit -qm moved");
    assert_eq!(blame(&env, "moved.txt"), "2:ada/1/1 7:bob/2/2");
    assert_snapshot!(note(&env, "HEAD~"), @"
    Task: 1 Work of ada
    Peers: ada
    Turns: 1
    Review: approved by user

    Task: 2 Work of bob
    Peers: bob
    Turns: 2
    Review: none yet
    ");
    assert_snapshot!(env.ahub(&["task", "diff", "1"]), @"
    Of turn 1, only what was committed is still known.
    diff --git a/a.txt b/a.txt
    --- a/a.txt
    +++ b/a.txt
    @@ -1,5 +1,5 @@
     line 1
    -line 2
    +ada
     line 3
     line 4
     line 5
    ");
}

#[test]
fn a_commit_that_is_dropped_is_shown_as_stale_until_it_is_back() {
    let env = committed(two_files());
    let dropped = id(&env, "HEAD");
    env.git(&["reset", "-q", "--hard", "HEAD~"]);
    assert_eq!(commits_of(&env, "2"), [""; 0]);
    assert_eq!(env.json(&["task", "show", "2"])["stale_commits"], json!([{"commit": dropped, "subject": "bob"}]));
    env.git(&["reset", "-q", "--hard", &dropped]);
    assert_eq!(commits_of(&env, "2"), [dropped]);
}

#[test]
fn a_commit_in_the_same_command_as_its_edit_is_credited() {
    let env = two_files().with_git_hooks();
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("echo one >> a.txt && git commit -qam one && chmod +x b.txt && git commit -qam two");
    assert_eq!([note(&env, "HEAD~"), note(&env, "HEAD")], ["Peers: claude\nTurns: 1\n"; 2]);
}

#[test]
fn a_commit_waits_only_for_the_commands_that_were_running_when_it_was_made() {
    let env = two_files().with_git_hooks();
    let [first, second, later] = ["a", "b", "c"].map(|id| env.claude(id));
    let unsettled = || {
        let ledger: Value = serde_json::from_str(&env.read(".git/ahub/trees/main/commits")).unwrap();
        ledger["unsettled"].as_array().unwrap().len()
    };
    let script = "echo one >> a.txt && git commit -qam one";
    let [committing, building] = [(&first, script), (&second, "make")].map(|(session, command)| {
        session.prompt();
        session.begin_shell(command)
    });
    env.sh(script);
    later.prompt();
    let _still_running = later.begin_shell("make");
    building.finish(Value::Null);
    assert_eq!(unsettled(), 1);
    committing.finish(Value::Null);
    assert_eq!(note(&env, "HEAD"), "Peers: claude\nTurns: 1\n");
    assert_eq!(unsettled(), 0);
}

#[test]
fn the_persons_own_commit_gets_no_note() {
    let env = committed(two_files().with_git_hooks());
    env.sh(&(replace("a.txt", "ada", "the person") + "git commit -qam mine"));
    assert_eq!(env.user().run("git", &["notes", "--ref=ahub", "show"]).code, Some(1));
    assert_eq!(blame(&env, "a.txt"), "7:bob/2/2");
}

#[test]
fn lost_or_damaged_notes_are_rebuilt_from_the_log() {
    let env = committed(two_files());
    for damage in
        ["git update-ref -d refs/notes/ahub", ": > .git/refs/notes/ahub", "printf '%040d\\n' 1 > .git/refs/notes/ahub"]
    {
        env.sh(damage);
        env.turn("cat", "true");
        assert_eq!([note(&env, "HEAD~"), note(&env, "HEAD")], [ADAS_NOTE, BOBS_NOTE], "{damage}");
        env.git(&["fsck", "--strict"]);
    }
}

#[test]
fn blame_covers_uncommitted_lines_and_falls_back_on_gits_author() {
    let env = committed(two_files());
    env.turn("cat", &replace("a.txt", "line 4", "cat"));
    env.edit("a.txt", "line 3", "the person's\u{1b}[0m\nline 3");
    assert_snapshot!(without_ids(&env, &env.ahub(&["blame", "a.txt", "-L", "1,+5"]).success()), @r"
    COMMIT    WHO   TASK  TURN  LINE
    commit-0  Test  -     -     1  line 1
    commit-1  ada   1     1     2  ada
    -         user  -     -     3  the person's\u{1b}[0m
    commit-0  Test  -     -     4  line 3
    -         cat   -     3     5  cat
    Task 1: Work of ada
    ");
    let line = env.json(&["blame", "a.txt", "-L", "1,1"])["lines"].take();
    let expected = json!({"line": 1, "peer": null, "task": null, "turn": null, "certain": true, "commit": id(&env, "main"), "author": "Test", "text": "line 1"});
    assert_eq!(line, json!([expected]));
    assert_snapshot!(without_ids(&env, &env.ahub(&["task", "show", "1"]).to_string()), @"
    Task 1: Work of ada
    state        in_progress
    class        implement
    owner        ada (generation 1, revision 2)
    proposed     by ada, 0s ago
    branch       work
    worktree     [ROOT]/repo
    turns        1
    commits      commit-1 ada
    ");

    env.turn("cat", "echo new > 'naïve \"name\".txt'; : > empty; echo key > .env");
    assert_eq!([blame(&env, "naïve \"name\".txt"), blame(&env, "empty")], ["1:cat/-/4*", ""]);
    env.peer("cat").ahub(&["commit", "-m", "cat"]).success();
    assert_eq!(blame(&env, "naïve \"name\".txt"), "1:cat/-/4");
    let refusals = [&["missing"][..], &[".env"], &["a.txt", "-L", "50,60"], &["a.txt", "-L", "0,3"]];
    assert_snapshot!(refusals.map(|args| env.ahub(&[&["blame"], args].concat()).to_string()).concat(), @"
    exit: 2
    stderr:
    error: there is no file missing
    hint: `ahub turns` shows who changed which files
    exit: 2
    stderr:
    error: .env is named like a secret, so ahub does not follow its lines
    hint: `ahub turns` shows who changed which files
    exit: 2
    stderr:
    error: a.txt has only 10 lines
    hint: give `-L` lines that it has
    exit: 2
    stderr:
    error: invalid value '0,3' for '-L <LINES>': lines count from 1, as in 10,20
    hint: add `--help` to see how it is used
    ");
}

#[test]
fn task_diff_shows_all_and_only_the_tasks_changes() {
    let env = two_files();
    env.peer("ada").ahub(&["task", "propose", "Mine", "--owner", "me"]).success();
    env.turn("ada", &(replace("a.txt", "line 2", "first try") + "echo temporary > gone"));
    env.turn("bob", &replace("a.txt", "line 3", "bob"));
    env.turn("ada", &(replace("a.txt", "first try", "ada") + "rm gone"));
    env.peer("ada").ahub(&["commit", "-m", "part"]).success();
    env.turn("ada", &replace("a.txt", "line 5", "more"));
    let undone = env.turn("ada", "echo regretted >> b.txt");
    env.ahub(&["undo", &undone, "--yes"]).success();
    assert_snapshot!(env.ahub(&["task", "diff", "1"]), @"
    diff --git a/a.txt b/a.txt
    --- a/a.txt
    +++ b/a.txt
    @@ -1,8 +1,8 @@
     line 1
    -line 2
    +ada
     bob
     line 4
    -line 5
    +more
     line 6
     line 7
     line 8
    ");
    env.sh("ahub task diff 1 --patch | git apply -R");
    assert_eq!(env.read("a.txt"), numbered(9).replace("line 3", "bob"));
}
