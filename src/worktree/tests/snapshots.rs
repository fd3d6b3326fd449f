use std::time::Duration;

use insta::assert_snapshot;

use super::*;
use crate::worktree::cache::Cache;
use crate::worktree::snapshot::back_off;
use crate::worktree::{Dirty, Token, Watcher};

/// Names these paths and no others.
struct Says(&'static [&'static str]);

impl Watcher for Says {
    fn dirty(&self, _: &Project, _: Option<Token>) -> Option<Dirty> {
        Some(Dirty { now: Token { watcher: 0, tick: 0 }, paths: self.0.iter().map(|&path| path.into()).collect() })
    }
}

fn watched(repo: &Repo, dirty: &'static [&'static str]) -> Snapshot {
    repo.tree().lock().unwrap().snapshot(&Says(dirty), &[]).unwrap()
}

#[test]
fn every_kind_of_shell_edit_is_seen() {
    let repo = Repo::new("mkdir d e; for f in edit gone moved mode link touched swap d/x e/x; do echo $f > $f; done");
    repo.settle();
    assert_snapshot!(repo.effect_of(
        "echo new > edit; rm gone; mv moved there; chmod +x mode; rm link; ln -s edit link; touch touched
        rm swap; mkdir swap empty; echo in > swap/x; rm -r d; echo file > d; mv e f",
    ), @r"
    d: absent -> 'file\n'
    d/x: 'd/x\n' -> absent
    e/x: 'e/x\n' -> absent
    edit: 'edit\n' -> 'new\n'
    f/x: absent -> 'e/x\n'
    gone: 'gone\n' -> absent
    link: 'link\n' -> 'edit' Symlink
    mode: 'mode\n' -> 'mode\n' Executable
    moved: 'moved\n' -> absent
    swap: 'swap\n' -> absent
    swap/x: absent -> 'in\n'
    there: absent -> 'moved\n'
    ");
}

#[test]
fn clean_files_are_taken_from_the_index_and_nothing_is_written_to_git() {
    let repo = Repo::new("echo 1 > clean; echo 2 > half; echo 3 > dirty");
    repo.sh("echo staged > half; git add half; echo more >> half; echo intent > intent; git add -N intent; : > dirty");
    repo.settle();
    let state = || repo.sh("cksum .git/index; find .git -type f ! -path '.git/ahub/*' | sort");
    let before = state();
    let snapshot = repo.snapshot();
    assert_eq!(state(), before);
    assert_eq!(repo.pending(), ["", "intent\n", "staged\nmore\n"]);
    assert_eq!(repo.sh("find .git/ahub -type f -perm -004"), "");
    repo.assert_matches_git(&snapshot);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let repo = Repo::new("echo 0 > file; touch -t 202001010000 file");
    repo.settle();
    for n in 1..10 {
        let effect = repo.effect_of(&format!("echo {n} > file; touch -t 202001010000 file"));
        assert_eq!(effect, format!("file: '{}\\n' -> '{n}\\n'\n", n - 1));
    }
}

#[test]
fn with_a_watcher_only_the_named_paths_are_read() {
    let repo = Repo::new("mkdir a b; echo 1 > a/named; echo 1 > a/unnamed; echo 1 > b/unnamed");
    repo.settle();
    let before = watched(&repo, &[]);
    assert_eq!(watched(&repo, &[]), before);
    repo.sh("for f in a/* b/*; do echo 2 > $f; done");
    assert_snapshot!(repo.show(&repo.changes(&before, &watched(&repo, &["a/named"]))), @r"a/named: '1\n' -> '2\n'");
}

#[test]
fn with_a_watcher_changes_of_index_and_rules_need_no_event() {
    let repo = Repo::new("mkdir -p a/b; echo 1 > a/b/x.log; echo 1 > a/b/kept; echo '*.log' > .git/info/exclude");
    repo.sh("echo 1 > a/b/later");
    watched(&repo, &[]);
    repo.sh("git add -f a/b/x.log");
    repo.assert_matches_git(&watched(&repo, &[]));
    repo.sh("echo later >> .git/info/exclude");
    repo.assert_matches_git(&watched(&repo, &[]));
}

#[test]
fn a_write_through_a_hard_link_changes_both_names() {
    let repo = Repo::new("mkdir a b; echo 1 > a/file");
    repo.settle();
    let first = watched(&repo, &[]);
    repo.sh("ln a/file b/link; echo 2 > b/link");
    let second = watched(&repo, &["b/link"]);
    repo.sh("echo 3 > b/link");
    let third = watched(&repo, &["b/link"]);
    assert_snapshot!(repo.show(&[repo.changes(&first, &second), repo.changes(&second, &third)].concat()), @r"
    a/file: '1\n' -> '2\n'
    b/link: absent -> '2\n'
    a/file: '2\n' -> '3\n'
    b/link: '2\n' -> '3\n'
    ");
}

#[test]
fn a_snapshot_that_runs_out_of_time_fails_and_the_next_carries_on() {
    let repo = Repo::new("echo 'd*' > .gitignore");
    repo.sh(
        "for d in d1 d2 e1 e2 e3; do mkdir -p $d/sub; for f in 1 2 3 4 5 6 7 8; do echo $d$f > $d/sub/$f; done; done",
    );
    let hurried = |patience| Worktree { patience, ..repo.tree() }.lock().unwrap().snapshot(&Says(&[]), &[]);
    let eventually = || (0..).find_map(|n| hurried(Duration::from_micros(100 * n)).ok()).unwrap();
    assert_snapshot!(hurried(Duration::ZERO).unwrap_err(), @"could not take a snapshot: it took over 0 s; the next one carries on from there");
    let before = eventually();
    repo.assert_matches_git(&before);

    repo.sh(": > .gitignore");
    hurried(Duration::ZERO).unwrap_err();
    assert_snapshot!(repo.show(&repo.changes(&before, &eventually())), @r".gitignore: 'd*\n' -> ''");
}

#[test]
fn only_costly_failures_back_off() {
    let seconds = |failures, millis| back_off(failures, Duration::from_millis(millis)).as_secs();
    assert_eq!([1, 2, 3, 9, 99].map(|failures| seconds(failures, 10_000)), [0, 10, 30, 300, 300]);
    assert_eq!(seconds(99, 5), 0);

    let repo = Repo::new("");
    repo.snapshot();
    let mut cache = Cache::open(&repo.tree().scratch_dir()).unwrap();
    cache.amend(|header| (header.failures, header.retry_at) = (3, disk::now() + 200 * disk::SECOND)).unwrap();
    let refusal = repo.tree().lock().unwrap().snapshot(&Unwatched, &[]).unwrap_err().to_string();
    assert!(refusal.starts_with("could not take a snapshot: 3 in a row failed; next try in"), "{refusal}");
}

#[test]
fn a_damaged_cache_gives_errors_and_then_heals() {
    let repo = Repo::new("mkdir a b; echo 1 > a/x; echo 2 > b/x");
    let file = Cache::path(&repo.tree().scratch_dir());
    for at in [0, 20, 520, 600, 700] {
        fs::remove_file(&file).ok();
        let before = repo.snapshot();
        let mut bytes = fs::read(&file).unwrap();
        bytes[at] ^= 0xff;
        fs::write(&file, bytes).unwrap();
        repo.sh(&format!("echo {at} > a/x; echo {at} > b/x"));
        let after = repo.snapshot();
        repo.assert_matches_git(&after);
        assert!(repo.tree().lock().unwrap().changes(&before, &after).is_err(), "damage at {at}");
    }
}

#[test]
fn a_blob_that_gc_pruned_is_read_again() {
    let repo = Repo::new("");
    repo.sh("echo staged > file; git add file");
    repo.settle();
    watched(&repo, &[]);
    repo.sh("git rm -q --cached file; git gc -q --prune=now");
    let before = watched(&repo, &[]);
    repo.sh("rm file");
    assert_snapshot!(repo.show(&repo.changes(&before, &watched(&repo, &["file"]))), @r"file: 'staged\n' -> absent");
}

#[test]
fn tidying_keeps_what_is_named_and_no_more() {
    let repo = Repo::new("echo 0 > file");
    let [mut kept, stale, mut latest] = ["1", "2", "3"].map(|text| {
        repo.sh(&format!("echo {text} > file"));
        repo.snapshot()
    });
    let tree = repo.tree();
    let locked = tree.lock().unwrap();
    let named = locked.keep(b"named").unwrap();
    locked.keep(b"garbage").unwrap();
    locked.tidy(&mut [&mut kept, &mut latest], &[named]).unwrap();
    assert_eq!(repo.pending(), ["1\n", "3\n", "named"]);
    assert!(locked.changes(&stale, &latest).is_err());

    let old_handle = latest.clone();
    crate::worktree::tidy::compact(&Cache::open(&tree.scratch_dir()).unwrap(), &mut [&mut kept, &mut latest]).unwrap();
    assert_snapshot!(repo.show(&locked.changes(&kept, &latest).unwrap()), @r"file: '1\n' -> '3\n'");
    assert_snapshot!(locked.changes(&stale, &old_handle).unwrap_err(), @"could not read a snapshot: it is no longer in the cache");

    repo.sh("git commit -qam next");
    locked.tidy(&mut [], &[]).unwrap();
    assert_eq!(repo.pending(), [""; 0]);
}

#[test]
fn a_handle_survives_both_encodings() {
    let snapshot = Repo::new("").snapshot();
    assert_eq!(serde_json::from_str::<Snapshot>(&serde_json::to_string(&snapshot).unwrap()).unwrap(), snapshot);
    assert_eq!(postcard::from_bytes::<Snapshot>(&postcard::to_stdvec(&snapshot).unwrap()).unwrap(), snapshot);
}

#[test]
fn threads_find_what_one_would() {
    let repo = Repo::new("");
    for n in 0..1500 {
        let dir = repo.top.join(format!("{}/{}", n % 7, n % 11));
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join(n.to_string()), (n % 5).to_string()).unwrap();
    }
    repo.sh("git add 0 1 2 3 4; git commit -qm many");
    let before = repo.snapshot();
    repo.sh("for f in */3/*; do echo same > $f; done; rm -r 2/5");
    let after = repo.snapshot();
    assert_eq!(repo.changes(&before, &after).len(), 137 + 20);
    repo.assert_matches_git(&after);
}
