use insta::assert_snapshot;

use super::*;

const BRANCHES: &str = "echo base | tee ours theirs both; git add -A; git commit -qm base
    git checkout -qb side; echo side | tee theirs both added; git add -A; git commit -qm side
    git checkout -q main; echo main > ours; git commit -qam main";

fn repos() -> Vec<Repo> {
    let formats = [""].into_iter().chain(git_has_reftable().then_some("--ref-format=reftable"));
    formats.map(|format| Repo::made_by(&format!("git init -q {format}; {BRANCHES}"))).collect()
}

/// The changes that `script` makes, and under each what a move of HEAD brought, unless that is the whole of it.
fn moves_in(repo: &Repo, script: &str) -> String {
    let before = repo.snapshot();
    repo.sh(script);
    let after = repo.snapshot();
    let changes = repo.changes(&before, &after);
    let moves = repo.tree().lock().unwrap().head_moves(&before, &after, &changes).unwrap();
    let line = |change: &Change| match moves.iter().find(|it| it.path == change.path) {
        Some(it) if it == change => format!("{}: all moved\n", change.path),
        Some(it) => {
            format!("{}  moved {}", repo.show(std::slice::from_ref(change)), repo.show(std::slice::from_ref(it)))
        }
        None => repo.show(std::slice::from_ref(change)),
    };
    changes.iter().map(line).collect()
}

/// The same, checked to be alike in both ref formats.
fn moves(prepare: &str, script: &str) -> String {
    let mut results: Vec<_> = repos().iter().map(|repo| (repo.sh(prepare), moves_in(repo, script)).1).collect();
    results.dedup();
    results.join("--- but with reftable:\n")
}

#[test]
fn what_git_brings_is_all_moved() {
    for script in ["git merge -q side", "git cherry-pick side", "git rebase -q side", "git pull -q --rebase . side"] {
        assert_eq!(moves("", script), "added: all moved\nboth: all moved\ntheirs: all moved\n", "{script}");
    }
    for script in ["git revert --no-edit HEAD", "git reset -q --hard HEAD~", "git switch -q --detach HEAD~"] {
        assert_eq!(moves("", script), "ours: all moved\n", "{script}");
    }
}

#[test]
fn commits_and_resets_that_leave_the_files_bring_nothing() {
    for script in ["git commit -qam x", "git commit -qa --amend -m x", "git reset -q HEAD~", "git reset --soft HEAD~"] {
        assert_eq!(moves("", &format!("echo edit > ours; {script}")), "ours: 'main\\n' -> 'edit\\n'\n", "{script}");
    }
    assert_snapshot!(moves("", "git checkout -q side; git checkout -q main; echo edit > both"), @r"both: 'base\n' -> 'edit\n'");
}

#[test]
fn edits_around_a_move_are_told_from_it() {
    assert_snapshot!(moves("echo dirty | tee both ours", "git reset -q --hard side"), @r"
    added: all moved
    both: 'dirty\n' -> 'side\n'
      moved both: 'base\n' -> 'side\n'
    ours: 'dirty\n' -> 'base\n'
      moved ours: 'main\n' -> 'base\n'
    theirs: all moved
    ");
    assert_snapshot!(moves("", "git checkout -q side; echo edit > both"), @r"
    added: all moved
    both: 'base\n' -> 'edit\n'
      moved both: 'base\n' -> 'side\n'
    ours: all moved
    theirs: all moved
    ");
    assert_snapshot!(moves("", "echo edit > both; git commit -qam x; git rebase -q -X ours side"), @r"
    added: all moved
    both: 'base\n' -> 'side\n'
      moved both: 'edit\n' -> 'side\n'
    theirs: all moved
    ");
}

#[test]
fn concluding_a_merge_brings_only_what_came_in_the_same_window() {
    let conflict = "echo mine > both; git commit -qam mine";
    let resolve = "echo resolved > both; git commit -qam merged";
    assert_snapshot!(moves(conflict, &format!("git merge -q side || true; {resolve}")), @"
    added: all moved
    both: all moved
    theirs: all moved
    ");
    assert_snapshot!(moves(&format!("{conflict}; ! git merge -q side"), resolve), @r"both: '<<<<<<< HEAD\nmine\n=======\nside\n>>>>>>> side\n' -> 'resolved\n'");
}

#[test]
fn an_expired_or_missing_reflog_falls_back_on_comparing_heads() {
    let expected = "added: all moved\nboth: all moved\nours: all moved\ntheirs: all moved\n";
    assert_eq!(moves("", "git checkout -q side; git reflog expire --expire=all --all"), expected);
    assert_eq!(moves("git config core.logAllRefUpdates false; rm -rf .git/logs", "git checkout -q side"), expected);
}

#[test]
fn moves_are_in_the_form_that_is_on_disk() {
    let repo =
        Repo::made_by(&format!("git init -q; {BRANCHES}; git config core.autocrlf true; rm ours; git checkout ours"));
    repo.settle();
    assert_snapshot!(moves_in(&repo, "git checkout -q side; echo edit >> added"), @r"
    added: absent -> 'side\r\nedit\n'
      moved added: absent -> 'side\r\n'
    both: all moved
    ours: all moved
    theirs: all moved
    ");
}

#[test]
fn uncommitted_work_is_set_against_a_checkout_of_head() {
    let repo = Repo::new(
        r"echo '*.bat text eol=crlf' > .gitattributes; echo '*.o' > .gitignore; printf 'a\r\n' | tee clean.bat edited.bat
        mkdir dir; echo 1 | tee clean edited staged dir/gone swap",
    );
    repo.sh(r"echo 2 | tee edited staged new a.o .env; git add staged; rm -r dir swap; printf 'b\r\n' > edited.bat
        mkdir swap; echo 3 > swap/in; touch clean.bat");
    let now = repo.snapshot();
    assert_snapshot!(repo.show(&repo.tree().lock().unwrap().uncommitted(&now).unwrap()), @r"
    dir/gone: '1\n' -> absent
    edited: '1\n' -> '2\n'
    edited.bat: 'a\r\n' -> 'b\r\n'
    new: absent -> '2\n'
    staged: '1\n' -> '2\n'
    swap: '1\n' -> absent
    swap/in: absent -> '3\n'
    ");
}

#[test]
fn what_is_staged_is_the_same_whether_or_not_the_index_names_its_tree() {
    for version in [2, 4] {
        let repo = Repo::new("mkdir dir; echo 1 > dir/TREE; echo 1 > gone; git add -A; git commit -qm more");
        repo.sh(&format!("git update-index --index-version {version}; echo 2 > dir/TREE; echo 2 > new; rm gone"));
        let known = || crate::worktree::index::known_tree(&repo.top.join(".git/index"), gix::hash::Kind::Sha1);
        repo.sh("git add -A");
        assert_eq!(known(), None);
        let by_git = repo.tree().staged(None).unwrap();
        let tree = repo.sh("git write-tree");
        assert_eq!(known().unwrap().to_string(), tree.trim());
        assert_eq!((by_git.len(), repo.tree().staged(None).unwrap()), (3, by_git));
    }
}
