//! One turn in each kind of repository.

use insta::assert_snapshot;

use super::*;
use crate::worktree::Applied;

const FILES: &str = "mkdir -p in/sub out/sub; echo 1 > in/file; echo 2 > in/sub/file; echo 3 > out/sub/file";
const COMMIT: &str = "git add -A; git commit -qm first";

#[track_caller]
fn assert_a_turn_works(repo: &Repo) {
    repo.settle();
    let changes = repo.turn("1", "echo new > in/file; rm in/sub/file; echo added > in/added");
    let expected = "in/added: absent -> 'added\\n'\nin/file: '1\\n' -> 'new\\n'\nin/sub/file: '2\\n' -> absent\n";
    assert_eq!(repo.show(&changes), expected);
    repo.assert_matches_git(&repo.snapshot());
    repo.sh("git gc -q --prune=now");
    repo.assert_sound();
    let diff = repo.sh("git diff --name-status refs/ahub/turns/1:before refs/ahub/turns/1:after");
    assert_eq!(diff, "A\tin/added\nM\tin/file\nD\tin/sub/file\n");

    let tree = repo.tree();
    assert_eq!(tree.drop_broken_turns(true).unwrap(), [""; 0]);
    let paths = ["in/file", "out/sub/file", "in/added", "in", "out/sub/none"].map(path);
    assert_eq!(tree.tracked(&paths).unwrap(), [true, true, false, false, false]);
    assert_eq!(tree.branch().unwrap().as_deref(), Some("main"));
    assert_eq!(tree.lock().unwrap().apply(&reversed(&changes)).unwrap(), Applied::Done);
    assert_eq!(repo.sh("cat in/file in/sub/file"), "1\n2\n");

    assert_eq!(tree.purge(&path("in/added"), &[]).unwrap(), 2);
    tree.drop_turns(&["1".into(), "check".into(), "never".into()]).unwrap();
    assert_eq!(repo.sh("git for-each-ref refs/ahub"), "");
}

#[test]
fn sha256() {
    assert_a_turn_works(&Repo::made_by(&format!("git init -q --object-format=sha256; {FILES}; {COMMIT}")));
}

#[test]
fn reftable() {
    if git_has_reftable() {
        assert_a_turn_works(&Repo::made_by(&format!("git init -q --ref-format=reftable; {FILES}; {COMMIT}")));
        assert_a_turn_works(&Repo::made_by(&format!("git init -q --ref-format=reftable; {FILES}; git add -A")));
    }
}

#[test]
fn no_commits() {
    assert_a_turn_works(&Repo::made_by(&format!("git init -q; {FILES}; git add -A")));
    let empty = Repo::made_by("git init -q");
    assert_snapshot!(empty.show(&empty.turn("1", "echo 1 > file")), @r"file: absent -> '1\n'");
    assert_eq!(empty.tree().committed(&path("file")).unwrap(), None);
    empty.assert_sound();
}

#[test]
fn split_index_and_version_4() {
    assert_a_turn_works(&Repo::new(&format!("git config core.splitIndex true; {FILES}")));
    assert_a_turn_works(&Repo::new(&format!("git config feature.manyFiles true; {FILES}")));
}

#[test]
fn sparse_checkout() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let repo = Repo::new(FILES);
        repo.settle();
        assert_eq!(repo.effect_of(&format!("git sparse-checkout set --cone {index} in")), "");
        assert_a_turn_works(&repo);
        let now = repo.snapshot();
        assert_eq!(repo.tree().lock().unwrap().uncommitted(&now).unwrap(), []);

        let changes = repo.turn("2", "mkdir out; echo 4 > out/new");
        assert_eq!(repo.show(&changes), "out/new: absent -> '4\\n'\n");
        assert_eq!(repo.sh("git diff --name-only HEAD refs/ahub/turns/2:after"), "out/new\n");
        assert_eq!(repo.effect_of("git sparse-checkout disable"), "");
    }
}

#[test]
fn partial_clone() {
    let repo = Repo::made_by(&format!(
        "git init -q ../origin; (cd ../origin; {FILES}; {COMMIT}; git config uploadpack.allowFilter true)
        git clone -q --filter=blob:none --sparse file://$HOME/origin .; git sparse-checkout set in; rm -rf ../origin"
    ));
    assert_eq!(repo.tree().committed(&path("out/sub/file")).unwrap(), None);
    assert_a_turn_works(&repo);
}

#[test]
fn linked_worktree_of_a_bare_repository() {
    let repo = Repo::made_by(&format!(
        "git init -q ../origin; (cd ../origin; {FILES}; {COMMIT})
        git clone -q --bare ../origin ../bare.git; git -C ../bare.git worktree add -q ../top main"
    ));
    assert_a_turn_works(&repo);

    let bare = repo.tree_at("../bare.git");
    assert_snapshot!(bare.peek(&path("in/file")).unwrap_err(), @"could not read the work tree: the repository is bare");
    assert!(bare.lock().unwrap().snapshot(&Unwatched, &[]).is_err());
    assert_eq!(bare.committed(&path("in/file")).unwrap(), Some((oid("1\n"), b"1\n".to_vec())));
}

#[test]
fn untrusted_modes_and_symlinks() {
    let repo = Repo::new("echo 1 | tee plain script; chmod +x script; ln -s plain link");
    repo.sh("git config core.fileMode false; git config core.symlinks false; rm link; git checkout -q link");
    assert_snapshot!(repo.effect_of("chmod +x plain; chmod -x script; echo 2 > new; chmod +x new"), @r"
    new: absent -> '2\n' Executable
    plain: '1\n' -> '1\n' Executable
    script: '1\n' Executable -> '1\n'
    ");
    let now = repo.snapshot();
    repo.assert_matches_git(&now);
    assert_snapshot!(repo.show(&repo.tree().lock().unwrap().uncommitted(&now).unwrap()), @r"new: absent -> '2\n' Executable");
}

#[test]
fn a_merge_in_conflict() {
    let repo = Repo::new("echo 1 > file");
    repo.sh("git checkout -qb side; echo 2 > file; git commit -qam side; git checkout -q main; echo 3 > file");
    repo.sh("git commit -qam main; ! git merge -q side");
    repo.assert_matches_git(&repo.snapshot());
    assert_eq!(repo.tree().tracked(&[path("file")]).unwrap(), [true]);
}

#[test]
fn reads_write_nothing() {
    let repo = Repo::new("echo 1 > file; git config alias.x y");
    repo.sh("git checkout -q --detach");
    let tree = repo.tree();
    assert_eq!(tree.peek(&path("file")).unwrap().1, b"1\n");
    assert_eq!(tree.blob(oid("1\n")).unwrap().unwrap(), b"1\n");
    assert_eq!((tree.blob(oid("never")).unwrap(), tree.branch().unwrap()), (None, None));
    assert_eq!(repo.sh("ls .git/ahub"), "");
}

#[test]
fn an_overlay_can_start_from_no_commit() {
    let repo = Repo::made_by("git init -q");
    let (tree, file) = (repo.tree(), path("dir/file"));
    let overlay = tree.overlay().unwrap();
    let empty = overlay.tree_of(None).unwrap();
    assert_eq!(overlay.content(empty, &file).unwrap(), Content::Absent);
    let content = Content::Present { blob: overlay.keep(b"1").unwrap(), mode: Mode::File };
    let filled = overlay.with(empty, &[(file.clone(), content)]).unwrap();
    assert_eq!(overlay.changed_paths(empty, filled).unwrap(), [file]);
}
