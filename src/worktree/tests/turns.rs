use insta::assert_snapshot;

use super::*;
use crate::sys::loose;

fn object_file(repo: &Repo, text: &str) -> PathBuf {
    loose::path_of(&repo.top.join(".git/objects"), &oid(text).0)
}

fn damage(file: &PathBuf, bytes: &str) {
    fs::remove_file(file).unwrap();
    fs::write(file, bytes).unwrap();
}

#[test]
fn a_sealed_turn_is_plain_git_and_leaves_no_garbage() {
    let repo = Repo::new("mkdir dir; echo 1 > dir/file");
    repo.turn("7@laptop", "echo 2 > dir/file");
    assert_snapshot!(repo.sh("git ls-tree -r --format='%(path) %(objectsize)' refs/ahub/turns/7@laptop"), @"
    after/dir/file 2
    before/dir/file 2
    contents/0cfbf08886fca9a91cb753ec8734c84fcbe52c9f 2
    contents/d00491fd7e5bb6fa28c517a0bb32b8b506539d4d 2
    ");
    assert_eq!(repo.sh("git fsck --unreachable --no-reflogs 2>&1; git log --all --format=%s"), "first\n");
    assert_snapshot!(repo.tree().lock().unwrap().seal("../x", None, None, &[]).unwrap_err(), @r#"could not name a turn's ref: git does not allow "../x""#);
}

#[test]
fn an_open_turn_survives_gc_and_the_removal_of_its_work_tree() {
    let repo = Repo::new("git commit -q --allow-empty -m root; git worktree add -q ../linked");
    repo.sh("cd ../linked; echo staged > file; git add file");
    let linked = repo.tree_at("../linked");
    let blobs = [oid("staged\n"), linked.lock().unwrap().keep(b"edited").unwrap()];
    linked.lock().unwrap().flush(&blobs).unwrap();
    repo.sh("git worktree remove --force ../linked; git gc -q --prune=now");

    let tree = repo.tree();
    tree.lock().unwrap().tidy(&mut [], &[]).unwrap();
    tree.lock().unwrap().seal("1", None, None, &[blobs[0], oid("lost"), blobs[1]]).unwrap();
    assert_eq!(repo.sh("git ls-tree -r --format='%(objectsize)' refs/ahub/turns/1 | sort"), "6\n7\n");
    assert_snapshot!(tree.lock().unwrap().flush(&[oid("lost")]).unwrap_err(), @"could not read object 3f16b27dc5e7e9dab6a2ebc9de174654cd0f209d: it is missing or damaged");

    repo.sh("touch -t 202001010000 .git/ahub/trees/linked-linked");
    tree.lock().unwrap().tidy(&mut [], &[]).unwrap();
    assert!(!linked.scratch_dir().exists());
}

#[test]
fn damaged_copies_are_never_returned_and_are_rewritten() {
    let repo = Repo::new("");
    repo.sh("for text in empty garbled old; do echo $text | git hash-object -w --stdin; done");
    damage(&object_file(&repo, "empty\n"), "");
    damage(&object_file(&repo, "garbled\n"), "garbage");
    repo.sh(&format!("touch -t 202001010000 {}", object_file(&repo, "old\n").display()));
    let tree = repo.tree();
    let locked = tree.lock().unwrap();
    let kept = locked.keep(b"kept").unwrap();
    damage(&tree.scratch_dir().join(format!("pending/{kept}")), "kapt");
    assert_eq!([oid("empty\n"), oid("garbled\n"), kept].map(|id| tree.blob(id).unwrap()), [None, None, None]);

    let blobs = ["empty\n", "garbled\n", "old\n", "kept"].map(|text| locked.keep(text.as_bytes()).unwrap());
    locked.seal("1", None, None, &blobs).unwrap();
    repo.assert_sound();
    assert_eq!(repo.sh("git ls-tree -r refs/ahub/turns/1 | grep -c .; find .git/objects -type f -mtime +1"), "4\n");
}

#[test]
fn a_snapshot_that_cannot_be_stored_is_left_out() {
    let repo = Repo::new("");
    repo.sh("echo lost > file");
    let before = repo.snapshot();
    repo.sh("echo 2 > file; rm .git/ahub/trees/main/pending/*");
    let after = repo.snapshot();
    repo.tree().lock().unwrap().seal("1", Some(&before), Some(&after), &[]).unwrap();
    assert_eq!(repo.sh("git ls-tree -r --name-only refs/ahub/turns/1"), "after/file\n");
    repo.assert_sound();
}

#[test]
fn what_a_killed_seal_left_is_cleared() {
    let repo = Repo::new("");
    repo.turn("1", "");
    repo.sh("cd .git/ahub/trees/staging; echo x | tee 1234 ref-2; ln ref-2 ../../../refs/ahub/turns/2.lock");
    repo.turn("3", "");
    assert_eq!(repo.sh("ls .git/ahub/trees/staging; ls .git/refs/ahub/turns"), "1\n3\n");
}

#[test]
fn broken_refs_are_dropped_so_that_git_works_again() {
    let repo = Repo::new("git clone -q --bare . ../remote.git 2>&1");
    for turn in 1..=9 {
        repo.turn(&turn.to_string(), &format!("rm -f file; echo {turn} > file; git add file; git commit -qm x"));
    }
    repo.turn("10", "echo inner > untracked");
    let tree = repo.tree();
    assert_eq!(tree.drop_broken_turns(false).unwrap(), [""; 0]);

    repo.sh(&format!("cd .git/refs/ahub/turns; : > 1; echo garbage > 2; echo {} > 3; : > 9", oid("missing")));
    fs::remove_file(object_file(&repo, "inner\n")).unwrap();
    assert!(!repo.try_sh("git gc -q").status.success());
    repo.sh("rm -f .git/gc.log");
    let mut dropped = tree.drop_broken_turns(false).unwrap();
    dropped.extend(tree.drop_broken_turns(true).unwrap());
    dropped.sort();
    assert_eq!(dropped, ["1", "10", "2", "3", "9"]);
    repo.sh("git fetch -q ../remote.git 'refs/*:refs/remote/*'; git gc -q --prune=now");
    assert_eq!(repo.sh("git for-each-ref --format='%(refname:lstrip=3)' refs/ahub"), "4\n5\n6\n7\n8\n");
}

#[test]
fn the_cheap_check_finds_what_a_racing_gc_pruned() {
    let formats = [""].into_iter().chain(git_has_reftable().then_some("--ref-format=reftable"));
    for format in formats {
        let repo = Repo::made_by(&format!("git init -q {format}"));
        repo.turn("1", "echo 1 > a");
        repo.turn("2", "echo pruned > b");
        repo.turn("3", "rm b");
        assert_eq!(repo.tree().drop_broken_turns(false).unwrap(), [""; 0]);
        repo.settle();
        let root = gix::ObjectId::from_hex(repo.sh("git rev-parse refs/ahub/turns/3").trim().as_bytes()).unwrap();
        fs::remove_file(loose::path_of(&repo.top.join(".git/objects"), &root)).unwrap();
        fs::remove_file(object_file(&repo, "pruned\n")).unwrap();
        repo.sh("touch .git/objects/pack");
        assert_eq!(repo.tree().drop_broken_turns(false).unwrap(), ["2", "3"], "{format}");
        repo.assert_sound();
    }
}

#[test]
fn dropping_packed_turns_runs_no_hook_and_leaves_no_lock() {
    let repo = Repo::new("");
    for turn in ["1", "2", "3"] {
        repo.turn(turn, &format!("echo {turn} > file"));
    }
    repo.sh(
        "git pack-refs --all; cd .git/hooks; echo 'exit 1' > reference-transaction; chmod +x reference-transaction",
    );
    repo.turn("2", "echo again > file");
    repo.tree().drop_turns(&["1".into(), "2".into()]).unwrap();
    assert_eq!(
        repo.sh("git for-each-ref --format='%(refname)' refs/ahub; find .git -name '*.lock'"),
        "refs/ahub/turns/3\n"
    );
}

#[test]
fn a_purged_file_leaves_no_copy_and_the_rest_stays() {
    let repo = Repo::new("");
    repo.turn("1", "echo 1 > other");
    repo.turn("2", "mkdir -p keys/sub; echo MARK1 > keys/sub/token; : > keys/empty");
    repo.sh("git gc -q");
    let changes = repo.turn("3", "echo MARK2 > keys/sub/token; cp keys/sub/token copy; echo 2 > other; : > empty");
    repo.sh("echo MARK3 > keys/sub/token");
    let open = repo.snapshot();
    let tree = repo.tree();
    let [named, unrelated] = ["MARK4", "open"].map(|text| tree.lock().unwrap().keep(text.as_bytes()).unwrap());
    tree.lock().unwrap().flush(&[named, unrelated]).unwrap();

    assert_eq!(tree.purge(&path("keys"), &[named]).unwrap(), 2);
    repo.sh("git gc -q --prune=now");
    assert_eq!(repo.sh("git cat-file --batch-all-objects --batch | grep -a MARK || grep -rl MARK .git || true"), "");
    assert_snapshot!(repo.sh("git ls-tree -r --name-only refs/ahub/turns/3"), @"
    after/empty
    after/other
    before/other
    contents/0cfbf08886fca9a91cb753ec8734c84fcbe52c9f
    contents/d00491fd7e5bb6fa28c517a0bb32b8b506539d4d
    contents/e69de29bb2d1d6434b8b29ae775ad8c2e48c5391
    ");
    assert_eq!(repo.pending(), ["", "2\n", "open"]);
    assert_eq!(repo.show(&changes[changes.len() - 1..]), "other: '1\\n' -> '2\\n'\n");
    assert!(tree.lock().unwrap().changes(&open, &open).is_err());
    repo.assert_sound();
}
