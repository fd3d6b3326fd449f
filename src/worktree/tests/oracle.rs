//! Random edits, with `git add -A` and a plain walk of the disk as oracles.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gix::bstr::{BString, ByteSlice};

use super::*;
use crate::worktree::{Applied, CoveredDirs, Dirty, Token, Watcher};

/// Reports what a kernel would: the names that changed in the directories being watched, and nothing else.
struct Simulated(RefCell<(CoveredDirs, BTreeMap<BString, Stamp>)>);

impl Watcher for Simulated {
    fn dirty(&self, project: &Project, _: Option<Token>) -> Option<Dirty> {
        let (covered, seen) = &mut *self.0.borrow_mut();
        let (came_or_went, result) = covered.refresh();
        result.unwrap();
        let mut now = BTreeMap::new();
        walk(project.top.as_ref()?, "", &mut |path, file| {
            let stamp = disk::Stat::from(rustix::fs::lstat(file).unwrap()).stamp;
            let created = file.symlink_metadata().and_then(|it| it.created()).ok();
            let created = created.and_then(|it| it.duration_since(std::time::UNIX_EPOCH).ok());
            let identity = Stamp {
                size: created.map_or(0, |it| it.subsec_nanos().into()),
                inode: stamp.inode,
                ..Stamp::default()
            };
            now.insert(BString::from(path), if file.is_dir() && !file.is_symlink() { identity } else { stamp });
        });
        let is_watched = |path: &BString| covered.contains(path.rsplit_once_str("/").unwrap_or_default().0.as_bstr());
        let differs = |path: &&BString| seen.get(*path) != now.get(*path) && is_watched(path);
        let paths = seen.keys().chain(now.keys()).filter(differs).cloned();
        let paths = paths.chain(came_or_went).map(Vec::from).collect();
        *seen = now;
        Some(Dirty { now: Token { watcher: 0, tick: 0 }, paths })
    }
}

fn walk(dir: &Path, prefix: &str, visit: &mut dyn FnMut(&str, &Path)) {
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        let path = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        visit(&path, &entry.path());
        if entry.file_type().unwrap().is_dir() {
            walk(&entry.path(), &format!("{path}/"), visit);
        }
    }
}

/// Every file that is not ignored.
fn on_disk(repo: &Repo) -> BTreeMap<String, Content> {
    let mut files = BTreeMap::new();
    walk(&repo.top, "", &mut |path, file| {
        let (text, mode) = match fs::read_link(file) {
            _ if path.contains("junk") => return,
            Ok(target) => (target.as_os_str().as_bytes().to_vec(), Mode::Symlink),
            Err(_) if file.is_dir() => return,
            Err(_) if file.metadata().unwrap().permissions().mode() & 0o100 == 0 => {
                (fs::read(file).unwrap(), Mode::File)
            }
            Err(_) => (fs::read(file).unwrap(), Mode::Executable),
        };
        files.insert(path.to_owned(), Content::Present { blob: oid(text.to_str().unwrap()), mode });
    });
    files
}

fn differences(from: &BTreeMap<String, Content>, to: &BTreeMap<String, Content>) -> Vec<Change> {
    let content = |files: &BTreeMap<_, _>, name: &String| files.get(name).copied().unwrap_or(Content::Absent);
    let names: std::collections::BTreeSet<_> = from.keys().chain(to.keys()).collect();
    let change = |name: &String| Change { path: path(name), before: content(from, name), after: content(to, name) };
    names.into_iter().map(change).filter(|change| change.before != change.after).collect()
}

/// The few names make files and directories collide, and sort differently as one and as the other.
fn random_command(rng: &mut fastrand::Rng) -> String {
    let mut random_path = || {
        let names: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.choice(["a", "a.b", "a0", "b"]).unwrap()).collect();
        names.join("/")
    };
    let (path, other) = (random_path(), random_path());
    let parent = |path: &str| format!("mkdir -p \"$(dirname {path})\"");
    match rng.u8(..18) {
        0..4 => format!("{} && echo {} > {path}", parent(&path), rng.u8(..10)),
        4 => format!("rm -rf {path}; {} && echo {} > {path}", parent(&path), rng.u8(..)),
        5 => format!("rm -rf {path}; mkdir -p {path} && echo {} > {path}/a", rng.u8(..10)),
        6 => format!("rm -rf {path}"),
        7 | 8 => format!("{} && mv {path} {other}", parent(&other)),
        9 => format!("[ -f {path} ] && chmod {}x {path}", rng.choice(['+', '-']).unwrap()),
        10 => format!("{} && ln -s {other} {path}", parent(&path)),
        11 => format!("touch -c {path}"),
        12 => format!("mkdir -p {path}/junk && echo 1 > {path}/junk/a; echo 1 > {path}.junk"),
        13 => format!("git add {path}"),
        14 => "git add -A && git commit -qm next".into(),
        15 => format!("git rm -rq --cached {path}"),
        16 => rng.choice(["git reset -q --hard", "git reset -q HEAD~", "git reset -q --hard HEAD~"]).unwrap().into(),
        _ => "git stash -q || git stash pop -q".into(),
    }
}

fn run(seed: u64, is_watched: bool) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let repo =
        Repo::new("mkdir -p a/b b; echo 1 > a/b/a; echo 2 > a/a0; echo 3 > b/a; echo '*junk' > .git/info/exclude");
    let simulated = Simulated(RefCell::new((CoveredDirs::new(&repo.tree()), BTreeMap::new())));
    let watcher: &dyn Watcher = if is_watched { &simulated } else { &Unwatched };
    let take = || repo.tree().lock().unwrap().snapshot(watcher, &[]).unwrap();
    let (mut first, first_files) = (take(), on_disk(&repo));
    let (mut last, mut last_files) = (first.clone(), first_files.clone());

    for round in 0..20 {
        let commands: Vec<_> = (0..rng.usize(1..6)).map(|_| random_command(&mut rng)).collect();
        let script = format!("set +e\n{}", commands.join("\n"));
        repo.try_sh(&script);
        // The simulated watcher sees only stamps, so it needs them to be reliable.
        if is_watched || rng.bool() {
            repo.settle();
        }
        let (mut next, files) = (take(), on_disk(&repo));
        let changes = repo.changes(&last, &next);
        assert_eq!(changes, differences(&last_files, &files), "seed {seed}, round {round}:\n{script}");
        repo.show(&changes);
        repo.assert_matches_git(&next);

        let tree = repo.tree();
        let locked = tree.lock().unwrap();
        if rng.u8(..4) == 0 && locked.apply(&reversed(&changes)).unwrap() == Applied::Done {
            assert_eq!(on_disk(&repo), last_files, "seed {seed}, round {round}");
            repo.settle();
        }
        locked.tidy(&mut [&mut first, &mut next], &[]).unwrap();
        if rng.u8(..4) == 0 {
            let cache = crate::worktree::cache::Cache::open(&tree.scratch_dir()).unwrap();
            crate::worktree::tidy::compact(&cache, &mut [&mut first, &mut next]).unwrap();
        }
        (last, last_files) = (next, files);
    }
    assert_eq!(repo.changes(&first, &last), differences(&first_files, &last_files), "seed {seed}");
    repo.assert_sound();
}

/// Set `AHUB_TEST_SEEDS` for a longer search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("AHUB_TEST_SEEDS").map_or(3, |count| count.parse().unwrap())
}

#[test]
fn random_edits_agree_with_git() {
    seeds().for_each(|seed| run(seed, false));
}

#[test]
fn random_edits_agree_with_git_under_a_watcher() {
    seeds().for_each(|seed| run(seed + 1000, true));
}
