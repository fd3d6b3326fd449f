use insta::assert_snapshot;

use super::*;
use crate::worktree::Applied;

const LISTING: &str = "find . -path ./.git -prune -o -print | sort | while read -r f; do
    echo \"$(ls -ld \"$f\" | cut -c1-10) $f $([ -L \"$f\" ] && readlink \"$f\" || cat \"$f\" 2>/dev/null)\"; done";

fn undo(repo: &Repo, changes: &[Change]) -> crate::sys::Result<Applied> {
    repo.tree().lock().unwrap().apply(&reversed(changes))
}

#[test]
fn every_kind_of_change_is_reversed_exactly() {
    let repo = Repo::new(
        r"git config core.autocrlf input; mkdir -p dir/sub gone/sub; printf 'a\r\n' > crlf; ln -s crlf link
        echo 1 | tee private script swap twin dir/sub/x gone/sub/x; chmod 640 private; chmod 750 script",
    );
    let (listing, index) = (repo.sh(LISTING), repo.sh("cksum .git/index"));
    let changes = repo.turn(
        "1",
        "echo 2 | tee crlf private; chmod a-x script; rm link swap; echo file > link; rm -r dir gone; ln -s crlf dir
        mkdir -p swap/sub new/sub; echo 2 | tee swap/sub/x new/sub/x; ln twin twin2; echo 2 > twin",
    );
    assert_eq!(undo(&repo, &changes).unwrap(), Applied::Done);
    assert_eq!(repo.sh(LISTING), listing);
    assert_eq!(repo.sh("cksum .git/index"), index);
    assert_eq!(repo.sh("ls .git/ahub/trees/main"), "pending\nsnapshots\n");
}

#[test]
fn anything_in_the_way_refuses_and_changes_nothing() {
    for (since, culprit) in [
        ("echo 3 > edited", "edited"),
        ("chmod +x edited", "edited"),
        ("rm edited", "edited"),
        ("mkdir dir; echo 1 > dir/deleted", "dir/deleted"),
        ("mkdir -p dir/deleted", "dir/deleted"),
        ("echo 1 > dir", "dir/deleted"),
        ("mkdir ../outside; ln -s ../outside dir", "dir/deleted"),
        ("echo 1 > swap/other", "swap"),
    ] {
        let repo = Repo::new("mkdir dir; echo 1 | tee a edited swap dir/deleted");
        let changes = repo.turn("1", "echo 2 | tee a edited; rm -r dir swap; mkdir swap; echo 2 > swap/x");
        repo.sh(since);
        let listing = repo.sh(LISTING);
        assert_eq!(undo(&repo, &changes).unwrap(), Applied::Moved(path(culprit)), "{since}");
        assert_eq!(repo.sh(LISTING), listing, "{since}");
    }
}

#[test]
fn a_lost_blob_refuses_before_any_write() {
    let repo = Repo::new("");
    repo.sh("for f in a b c; do echo $f > $f; done");
    let changes = repo.turn("1", "echo 2 | tee a b c");
    fs::remove_file(crate::sys::loose::path_of(&repo.top.join(".git/objects"), &oid("c\n").0)).unwrap();
    assert_snapshot!(undo(&repo, &changes).unwrap_err(), @"could not read object f2ad6c76f0115a6ba5b00456a849810e7ec0af20: it is missing or damaged");
    assert_eq!(repo.sh("cat a b c"), "2\n2\n2\n");
}

#[test]
fn a_failure_half_way_puts_everything_back() {
    let repo = Repo::new("mkdir dir; echo 1 | tee edited swap dir/deleted");
    let mut changes = repo.turn("1", "echo 2 | tee edited added; rm -r dir swap; mkdir swap; echo 2 > swap/x");
    let before = Content::Present { blob: oid("1\n"), mode: Mode::File };
    changes.push(Change { path: path(&format!("z/{}", "n".repeat(300))), before, after: Content::Absent });
    let listing = repo.sh(LISTING);
    assert!(undo(&repo, &changes).is_err());
    assert_eq!(repo.sh(LISTING), listing);
}

#[test]
fn what_is_not_covered_is_never_written() {
    let repo = Repo::new("");
    assert_snapshot!(undo(&repo, &repo.turn("1", "echo 1 > .env")).unwrap_err(), @"could not restore .env: it is named like a secret");
}

#[cfg(target_os = "linux")]
#[test]
fn a_work_tree_on_another_file_system() {
    let Ok(elsewhere) = tempfile::tempdir_in("/dev/shm") else { return };
    let mut repo = Repo::new("echo 1 | tee edited deleted");
    repo.sh(&format!("git worktree add -q -b side {}/top", elsewhere.path().display()));
    repo.top = elsewhere.path().join("top");
    let listing = repo.sh(LISTING);
    let changes = repo.turn("1", "echo 2 | tee edited added; rm deleted");
    assert_eq!(undo(&repo, &changes).unwrap(), Applied::Done);
    assert_eq!(repo.sh(LISTING), listing);
}
