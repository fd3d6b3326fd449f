use std::fs;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{TestEnv, numbered, replace, two_files};

#[test]
fn undo_removes_one_agents_turn_and_keeps_the_others_work() {
    let env = two_files();
    let (claude, codex) = (env.claude("c"), env.codex("x"));
    claude.prompt();
    claude.edit("a.txt", "line 2", "claude's");
    claude.sh(&replace("b.txt", "line 2", "claude"));
    claude.stop();
    codex.prompt();
    codex.edit("a.txt", "line 3", "codex's");
    codex.stop();
    env.write("out.csv", "the person's");
    let dirty = env.git(&["diff"]);

    assert_snapshot!(env.ahub(&["undo", "1"]), @"
    Undoing turn 1 by claude would:
      revert  a.txt  later changes stay
      revert  b.txt  inferred from snapshots
    Nothing has changed yet. Add `--yes` to do it.
    ");
    assert_eq!(env.git(&["diff"]), dirty);
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    Undid turn 1 by claude:
      reverted  a.txt  later changes stay
      reverted  b.txt  inferred from snapshots
    This is turn 3; `ahub undo 3 --yes` brings the changes back.
    ");
    assert_eq!(env.read("a.txt"), numbered(9).replace("line 3", "codex's"));
    assert_eq!(env.git(&["status", "--short"]), " M a.txt\n?? out.csv\n");
    assert_snapshot!(env.ahub(&["turns"]), @"
    TURN  PEER    TASK  STATE      STARTED  FILES
    3     user    -     completed  0s ago   [undo of 1] a.txt, b.txt
    2     codex   -     completed  0s ago   a.txt
    1     claude  -     undone     0s ago   a.txt, b.txt
    ");
    assert_snapshot!(codex.prompt(), @"[ahub] notice, 0s ago (delivery 3.1): user undid claude's turn 1, which changed a.txt, b.txt. Read those files again before you edit them.");
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    There is nothing to undo in turn 1 by claude:
      leave  a.txt  already undone
      leave  b.txt  already undone
    ");

    env.ahub(&["undo", "3", "--yes"]).success();
    assert_eq!(env.git(&["diff"]), dirty);
    assert_eq!(env.json(&["undo", "1", "--yes"])["applied"], true);
}

#[test]
fn a_clash_names_file_lines_and_author_and_changes_nothing() {
    let env = two_files();
    env.turn("ada", &(replace("a.txt", "line 5", "ada") + &replace("b.txt", "line 5", "ada") + "echo new > c.txt"));
    env.turn("bob", &replace("a.txt", "ada", "bob"));
    env.turn("cat", &replace("a.txt", "line 9", "cat"));
    env.sh("echo first | cat - a.txt > ../a; mv ../a a.txt; echo more >> c.txt");
    let dirty = env.git(&["diff"]);
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    exit: 2
    stderr:
    error: later work is in the way, so nothing was undone: a.txt (line 6) was changed by bob in turn 2, c.txt (line 2) was changed by user, or a commit
    hint: undo the later turn first, or pick the other files with `--path`
    ");
    assert_eq!(env.git(&["diff"]), dirty);
    assert_snapshot!(env.ahub(&["undo", "1", "--yes", "--path", "nothing.txt"]), @"
    exit: 2
    stderr:
    error: nothing.txt is not among the changes to undo
    hint: run it without `--path` and `--yes` to see the files
    ");
    env.ahub(&["undo", "1", "--yes", "--path", "b.txt"]).success();
    env.ahub(&["undo", "2", "--yes"]).success();
    env.ahub(&["undo", "1", "--yes", "--path", "a.*"]).success();
    assert_eq!(env.read("a.txt"), format!("first\n{}", numbered(9).replace("line 9", "cat")));
}

#[test]
fn uncertain_changes_are_listed_and_left_unless_asked_for() {
    let env = two_files();
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("a.txt", "line 1", "one");
    let _escaped = claude.begin_shell("make");
    env.sh("mkdir out; echo 1 > out/x; echo 2 > out/y");
    claude.stop();
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    Undid turn 1 by claude:
      reverted  a.txt
      left      out/x  uncertain: made by claude or user
      left      out/y  uncertain: made by claude or user
    Uncertain changes stay unless you name them with `--path`, or add `--uncertain`.
    This is turn 2; `ahub undo 2 --yes` brings the changes back.
    ");
    assert_eq!(env.json(&["undo", "1", "--yes", "--path", "out"])["applied"], false);
    env.ahub(&["undo", "1", "--yes", "--path", "out/x"]).success();
    assert_eq!(env.sh("ls out"), "y\n");
    env.ahub(&["undo", "1", "--yes", "--uncertain"]).success();
    assert!(!env.path("out").exists());
}

#[test]
fn shell_deletions_renames_modes_and_symlinks_are_reversed() {
    let env = TestEnv::with_files(&[
        ("gone", "1\n"),
        ("dir/moved", "2\n"),
        ("script", "3\n"),
        ("swap", "4\n"),
        ("bin", "\0\x01"),
    ]);
    env.sh("ln -s gone link; git add link; git commit -qm link");
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("rm gone; mv dir new; chmod +x script; ln -sf script link; rm swap; mkdir swap; echo 5 > swap/in; printf '\\0\\2' > bin");
    claude.stop();
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    Undid turn 1 by claude:
      reverted  bin        inferred from snapshots
      restored  dir/moved  inferred from snapshots
      restored  gone       inferred from snapshots
      reverted  link       inferred from snapshots
      deleted   new/moved  inferred from snapshots
      reverted  script     inferred from snapshots
      restored  swap       inferred from snapshots
      deleted   swap/in    inferred from snapshots
    This is turn 2; `ahub undo 2 --yes` brings the changes back.
    ");
    assert_eq!(env.git(&["status", "--short"]), "");
    assert!(!env.path("new").exists());
}

#[test]
fn exact_bytes_come_back_whatever_the_line_ending_settings() {
    let originals = [
        ("crlf.txt", "a\r\nb\r\nc\r\n"),
        ("mixed.txt", "a\r\nb\nc\r\n"),
        ("lf.txt", "a\nb\nc"),
        ("up.flt", "a\nB\n"),
        ("edit.txt", "\u{feff}a\r\nb\r\n"),
    ];
    let env = TestEnv::without_hub(&[], &[(".gitattributes", "* text=auto\n*.flt filter=lower\n")]);
    env.sh("git config core.autocrlf true; git config core.safecrlf false; git config filter.lower.clean 'tr A-Z a-z'");
    for (path, text) in originals {
        env.write(path, text);
    }
    env.sh("touch -t 202001010000 *.txt *.flt");
    env.commit_all();
    env.create_hub();
    let claude = env.claude("c");
    claude.prompt();
    claude.sh("echo x > crlf.txt; echo x > mixed.txt; echo x > lf.txt; echo x > up.flt");
    claude.edit("edit.txt", "b", "x");
    claude.stop();
    env.ahub(&["undo", "1", "--yes"]).success();
    assert_eq!(originals.map(|(path, _)| env.read(path)), originals.map(|(_, text)| text));
}

#[test]
fn the_index_head_and_branches_are_the_persons() {
    let env = two_files();
    env.turn("ada", "echo committed >> b.txt");
    env.commit_all();
    env.sh("echo staged >> a.txt; git add a.txt; echo unstaged >> a.txt; touch later; git add -N later");
    let theirs = || (fs::read(env.path(".git/index")).unwrap(), env.git(&["for-each-ref", "refs/heads"]));
    let before = theirs();
    env.turn("ada", &replace("a.txt", "line 1", "ada"));
    env.ahub(&["undo", "2", "--yes"]).success();
    env.ahub(&["undo", "1", "--yes"]).success();
    assert_eq!(theirs(), before);
    assert_eq!([env.read("a.txt"), env.read("b.txt")], [numbered(9) + "staged\nunstaged\n", numbered(9)]);
}

#[test]
fn a_lost_object_refuses_before_any_write_and_its_ref_is_dropped() {
    let env = two_files();
    env.write("c.txt", "only ever in the snapshot\n");
    let blob = env.git(&["hash-object", "c.txt"]);
    env.turn("ada", "for f in a b c; do echo ada >> $f.txt; done");
    fs::remove_file(env.path(&format!(".git/objects/{}/{}", &blob[..2], blob[2..].trim()))).unwrap();
    assert_snapshot!(env.ahub(&["undo", "1", "--yes"]), @"
    exit: 2
    stderr:
    error: turn 1 cannot be undone, because what was stored for c.txt is missing or damaged
    hint: `ahub turns show 1` shows what is still known of it
    ");
    assert!(["a.txt", "b.txt", "c.txt"].iter().all(|path| env.read(path).ends_with("ada\n")));
    env.git(&["fsck"]);
    assert_eq!(env.json(&["turns"])["turns"][0]["snapshot"], "lost");
}

#[test]
fn turns_survive_gc_from_any_work_tree_even_while_they_run() {
    let env = two_files();
    env.git(&["worktree", "add", "-q", "../side"]);
    let side = env.user().in_dir("../side");
    env.write("draft.txt", "untracked\n");
    env.turn("ada", "echo 1 >> draft.txt");
    side.turn("bob", "echo 2 >> a.txt");
    let claude = env.claude("c");
    claude.prompt();
    claude.edit("draft.txt", "untracked", "edited");
    env.sh("git gc -q --prune=now; git -C ../side gc -q --prune=now");
    claude.stop();
    env.git(&["gc", "-q", "--prune=now"]);
    for turn in ["1", "2", "3"] {
        assert_eq!(env.json(&["undo", turn, "--yes"])["applied"], true);
    }
    assert_eq!([env.read("draft.txt"), env.read("../side/a.txt")], ["untracked\n".into(), numbered(9)]);
    env.git(&["fsck", "--strict"]);
}

#[test]
fn a_removed_work_trees_turn_can_still_be_exported() {
    let env = two_files();
    env.git(&["worktree", "add", "-q", "../side"]);
    env.user().in_dir("../side").turn("bob", "echo kept >> a.txt");
    let claude = crate::support::Session::new("claude", "c", env.user().in_dir("../side")).started();
    claude.prompt();
    claude.edit("b.txt", "line 1", "mid-turn");
    env.sh("rm -rf ../side; git worktree prune; git gc -q --prune=now");
    crate::support::Session::new("claude", "c", env.user()).end();
    assert_snapshot!(env.ahub(&["undo", "1"]), @"
    exit: 2
    stderr:
    error: the work tree side has been removed
    hint: `ahub turns show 1` still prints its changes as a patch
    ");
    env.sh("ahub turns show 1 --patch | git apply; ahub turns show 2 --patch | git apply");
    assert_eq!(
        [env.read("a.txt"), env.read("b.txt")],
        [numbered(9) + "kept\n", numbered(9).replace("line 1", "mid-turn")]
    );
}

#[test]
fn an_undo_killed_at_any_point_is_all_or_nothing() {
    let names: Vec<_> = (0..60).map(|n| format!("d{}/f{n}", n % 7)).collect();
    let env = TestEnv::with_files(&names.iter().map(|name| (name.as_str(), "old\n")).collect::<Vec<_>>());
    let changed = || env.git(&["status", "--short"]).lines().count();
    let mut random = fastrand::Rng::with_seed(3);
    let mut usual = None;
    for _ in 0..12 {
        let turn = env.turn("ada", "for f in d*/*; do echo new > $f; done");
        let started = std::time::Instant::now();
        let mut undo = env.user().spawn(&["undo", &turn, "--yes"], b"");
        if let Some(usual) = usual {
            std::thread::sleep(std::time::Duration::mul_f64(usual, random.f64()));
            undo.kill().unwrap();
        }
        let _ = env.user().finish(undo);
        usual.get_or_insert(started.elapsed());
        // Any later turn puts right what was left half done.
        env.turn("bob", "true");
        let is_undone = env.json(&["turns", "show", &turn])["files"][0]["undone"] == true;
        assert_eq!(changed(), if is_undone { 0 } else { 60 });
        env.ahub(&["undo", &turn, "--yes"]).success();
        assert_eq!(changed(), 0);
    }
}

#[test]
fn it_works_in_every_kind_of_repository() {
    let kinds: [(&[&str], &str); 7] = [
        (&["--object-format=sha256"], "true"),
        (&["--ref-format=reftable"], "true"),
        (&[], "git update-index --split-index"),
        (&[], "git sparse-checkout set --sparse-index kept"),
        (&[], "rm -rf .git; git init -q"),
        (&[], "git config commit.gpgSign true; git config gpg.program false; : > ~/.gitconfig"),
        (&[], "git clone -q --bare . ../bare.git; rm -rf ./* .git; git -C ../bare.git worktree add -q ../repo main"),
    ];
    for (init_args, prepare) in kinds.into_iter().filter(|(init_args, _)| TestEnv::git_can_init(init_args)) {
        let env = TestEnv::without_hub(init_args, &[("kept/a.txt", "a\n"), ("other/b.txt", "b\n")]);
        env.sh(prepare);
        let ada = env.peer("ada").with("LC_ALL", "de_DE.UTF-8");
        assert_ne!(ada.json(&["task", "propose", "Work", "--owner", "me"])["branch"], json!(null), "{prepare}");
        ada.turn("ada", "echo more >> kept/a.txt");
        assert_eq!(env.json(&["check-path", "kept/a.txt"])["warnings"][0]["reason"], "changed", "{prepare}");
        env.ahub(&["undo", "1", "--yes"]).success();
        assert_eq!(env.read("kept/a.txt"), "a\n");
        assert_eq!(env.git(&["for-each-ref", "refs/ahub"]).lines().count(), 2);
        env.git(&["fsck"]);
        env.ahub(&["git", "fsck"]).success();
    }
}
