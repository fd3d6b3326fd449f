//! These run real git in scratch repositories, cut off from the environment and from the user's configuration.

mod apply;
mod commits;
mod coverage;
mod oracle;
mod repositories;
mod snapshots;
mod turns;

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use gix::objs::Kind;
use tempfile::TempDir;

use super::disk::{self, Stamp};
use super::{Snapshot, Unwatched, Worktree};
use crate::model::content::{Change, Content, Mode, Oid};
use crate::model::path::RepoPath;
use crate::sys::Project;

const MAX_FILE_BYTES: u64 = 1000;

struct Repo {
    home: TempDir,
    top: PathBuf,
}

impl Repo {
    /// Runs `script` in a new repository, and commits whatever that leaves.
    fn new(script: &str) -> Self {
        Self::made_by(&format!("git init -q\n{script}\ngit add -A; git commit -q --allow-empty -m first"))
    }

    /// Runs `script` in an empty directory, which it makes a work tree.
    fn made_by(script: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let top = home.path().canonicalize().unwrap().join("top");
        fs::create_dir(&top).unwrap();
        let config = "[user]\nname = t\nemail = t@example.com\n[init]\ndefaultBranch = main\n\
            [protocol \"file\"]\nallow = always\n[core]\nsafecrlf = false\n[gc]\nauto = 0";
        fs::write(home.path().join(".gitconfig"), config).unwrap();
        let repo = Self { home, top };
        repo.sh(script);
        repo.sh("mkdir $(git rev-parse --git-common-dir)/ahub");
        repo
    }

    fn try_sh(&self, script: &str) -> Output {
        let mut command = Command::new("sh");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.top).args(["-ec", script]).output().unwrap()
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let output = self.try_sh(script);
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Opened anew each time, as every hook does.
    fn tree(&self) -> Worktree {
        self.tree_at(".")
    }

    fn tree_at(&self, dir: &str) -> Worktree {
        Worktree::new(Project::discover(&self.top.join(dir)).unwrap(), MAX_FILE_BYTES)
    }

    fn snapshot(&self) -> Snapshot {
        self.tree().lock().unwrap().snapshot(&Unwatched, &[]).unwrap()
    }

    fn changes(&self, from: &Snapshot, to: &Snapshot) -> Vec<Change> {
        self.tree().lock().unwrap().changes(from, to).unwrap()
    }

    /// What `script` changes, after checking that a single read of each path agrees.
    fn effect_of(&self, script: &str) -> String {
        let before = self.snapshot();
        self.sh(script);
        let changes = self.changes(&before, &self.snapshot());
        for change in changes.iter().filter(|change| change.after.blob().is_some()) {
            assert_eq!(self.tree().peek(&change.path).unwrap().0, change.after, "{}", change.path);
        }
        self.show(&changes)
    }

    /// Seals what `script` does as a turn.
    fn turn(&self, name: &str, script: &str) -> Vec<Change> {
        let before = self.snapshot();
        self.sh(script);
        let after = self.snapshot();
        let changes = self.changes(&before, &after);
        let blobs: Vec<_> = changes.iter().flat_map(Change::blobs).collect();
        let tree = self.tree();
        let locked = tree.lock().unwrap();
        locked.flush(&blobs).unwrap();
        locked.seal(name, Some(&before), Some(&after), &blobs).unwrap();
        locked.tidy(&mut [], &[]).unwrap();
        changes
    }

    #[track_caller]
    fn assert_matches_git(&self, snapshot: &Snapshot) {
        self.tree().lock().unwrap().seal("check", None, Some(snapshot), &[]).unwrap();
        // Git writes to a copy of the objects, so that it cannot make up for one that the seal left out.
        let difference = self.sh(
            r#"objects=$(cd "$(git rev-parse --git-path objects)" && pwd); index=$(git rev-parse --git-path index)
            rm -rf ~/index ~/objects; mkdir ~/objects; [ ! -e "$index" ] || cp -p "$index" ~/index
            export GIT_INDEX_FILE=~/index GIT_OBJECT_DIRECTORY=~/objects GIT_ALTERNATE_OBJECT_DIRECTORIES="$objects"
            git add -A; git diff-tree -r -t $(git write-tree) refs/ahub/turns/check:after"#,
        );
        assert_eq!(difference, "");
    }

    #[track_caller]
    fn assert_sound(&self) {
        assert_eq!(self.sh("git fsck --strict --no-dangling 2>&1 | grep -Ev '^(notice|hint)' || true"), "");
    }

    /// Waits until the stamps of everything written so far can be trusted, and refreshes those in the index.
    fn settle(&self) {
        let probe = self.home.path().join("probe");
        fs::write(&probe, "x").unwrap();
        while !Stamp::of(&probe).is_settled(disk::now()) {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        self.try_sh("git update-index -q --refresh --force-write-index");
    }

    /// The contents of the pending store, in order.
    fn pending(&self) -> Vec<String> {
        let files = fs::read_dir(self.tree().scratch_dir().join("pending")).into_iter().flatten();
        let mut contents: Vec<_> = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        contents.sort();
        contents
    }

    fn peek(&self, file: &str) -> String {
        let tree = self.tree();
        self.show_content(tree.lock().unwrap().capture(&path(file)).unwrap())
    }

    fn show(&self, changes: &[Change]) -> String {
        changes.iter().fold(String::new(), |mut text, Change { path, before, after }| {
            writeln!(text, "{path}: {} -> {}", self.show_content(*before), self.show_content(*after)).unwrap();
            text
        })
    }

    fn show_content(&self, content: Content) -> String {
        match content {
            Content::Absent => "absent".into(),
            Content::NotCovered(reason) => format!("({reason:?})"),
            Content::Present { blob, mode } => {
                let bytes = self.tree().blob(blob).unwrap().expect("every blob is readable");
                let mode = if mode == Mode::File { String::new() } else { format!(" {mode:?}") };
                format!("'{}'{mode}", bytes.escape_ascii())
            }
        }
    }
}

fn path(text: &str) -> RepoPath {
    RepoPath::new(text).unwrap()
}

fn oid(text: &str) -> Oid {
    Oid(gix::objs::compute_hash(gix::hash::Kind::Sha1, Kind::Blob, text.as_bytes()).unwrap())
}

fn reversed(changes: &[Change]) -> Vec<Change> {
    changes.iter().map(|it| Change { path: it.path.clone(), before: it.after, after: it.before }).collect()
}

/// Reftable came with git 2.45.
fn git_has_reftable() -> bool {
    Repo::new("").try_sh("git init -q --ref-format=reftable ../probe-repository").status.success()
}
