//! A scratch repository, and commands that see nothing of the caller's environment.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::Options;
use crate::table::timed;

pub struct Repo {
    pub top: PathBuf,
    /// Ordinary files from all over the tree.
    pub files: Vec<String>,
    root: TempDir,
    git: PathBuf,
}

impl Repo {
    /// About fifteen files to a directory, as in Linux.
    pub fn generated(options: &Options, files: usize) -> Self {
        Self::filled(options, |top| {
            for number in 0..files {
                let dir = number / 15;
                let dir = top.join(format!("area{}/part{}/unit{}", dir % 12, dir / 12 % 20, dir / 240));
                let lines = (1..=100).fold(String::new(), |mut text, line| {
                    writeln!(text, "int value_{number}_{line} = {line};").unwrap();
                    text
                });
                fs::create_dir_all(&dir).unwrap();
                fs::write(dir.join(format!("file{number}.c")), lines).unwrap();
            }
            fs::write(top.join(".gitignore"), "*.o\n*.a\n*.log\n/build/\n").unwrap();
        })
    }

    pub fn copied(options: &Options, tree: &Path) -> Self {
        Self::filled(options, |top| {
            assert!(Command::new("cp").arg("-RP").arg(tree.join(".")).arg(top).status().unwrap().success());
            let _ = fs::remove_dir_all(top.join(".git")).or_else(|_| fs::remove_file(top.join(".git")));
        })
    }

    fn filled(options: &Options, fill: impl FnOnce(&Path)) -> Self {
        let root = tempfile::Builder::new().prefix("speed-").disable_cleanup(options.keep).tempdir_in(&options.dir);
        let (root, git) = (root.unwrap(), which::which("git").unwrap());
        let mut repo = Self { top: root.path().canonicalize().unwrap().join("repo"), files: Vec::new(), root, git };
        fs::create_dir(&repo.top).unwrap();
        fs::create_dir(repo.beside("bin")).unwrap();
        for program in ["git", "sh"] {
            std::os::unix::fs::symlink(which::which(program).unwrap(), repo.beside("bin").join(program)).unwrap();
        }
        let config = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[pack]\nwindow = 0\n";
        fs::write(repo.beside(".gitconfig"), config).unwrap();
        fill(&repo.top);
        for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "first"], &["gc", "-q"], &["status"]] {
            output(&mut repo.git(args));
        }
        let listing = output(&mut repo.git(&["ls-files", "-z"]));
        let is_ordinary = |path: &&str| {
            let found = repo.top.join(path).symlink_metadata();
            !path.contains("/.") && found.is_ok_and(|it| it.is_file() && (1000..50_000).contains(&it.len()))
        };
        repo.files = listing.split('\0').filter(is_ordinary).map(Into::into).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut repo.files);
        // Otherwise the first flushes would pay for writing all of that.
        rustix::fs::sync();
        repo
    }

    /// A path outside the work tree, on the same disk.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.top.with_file_name(name)
    }

    pub fn git(&self, args: &[&str]) -> Command {
        self.command(&self.git, args)
    }

    pub fn ahub(&self, args: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_ahub").as_ref(), args)
    }

    /// The time of an ahub command.
    pub fn time(&self, args: &[&str]) -> Duration {
        time(&mut self.ahub(args))
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&output(self.ahub(args).arg("--json"))).unwrap()
    }

    pub fn append(&self, files: &[String]) {
        append(&self.top, files);
    }

    /// On how much agents may say.
    pub fn lift_limits(&self) {
        for key in ["limits.sender_per_min", "limits.pair_per_min"] {
            self.json(&["settings", "set", key, "100000"]);
        }
    }

    pub fn y(&self) -> Duration {
        time(&mut self.git(&["rev-parse", "HEAD"]))
    }

    pub fn b(&self) -> Duration {
        let index = self.beside("index");
        let time = timed(|| {
            fs::copy(self.top.join(".git/index"), &index).unwrap();
            output(self.git(&["add", "-A"]).env("GIT_INDEX_FILE", &index));
            output(self.git(&["write-tree"]).env("GIT_INDEX_FILE", &index));
        });
        // Otherwise the next row's first flush would wait for those megabytes.
        File::open(&index).and_then(|file| file.sync_all()).unwrap();
        time
    }

    /// The time to append a few bytes to a file and flush it.
    pub fn flush(&self) -> Duration {
        let mut file = File::options().append(true).create(true).open(self.beside("flushed")).unwrap();
        timed(|| file.write_all(&[b'x'; 500]).and_then(|()| file.sync_data()).unwrap())
    }

    pub fn command(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.top).stdin(Stdio::null()).env_clear();
        command.env("PATH", self.beside("bin")).env("HOME", self.root.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }
}

impl Drop for Repo {
    fn drop(&mut self) {
        let _ = self.ahub(&["kill"]).output();
    }
}

/// Adds a line, never the same twice, to each of these files.
pub fn append(top: &Path, files: &[String]) {
    for file in files {
        writeln!(File::options().append(true).open(top.join(file)).unwrap(), "// {}", fastrand::u64(..)).unwrap();
    }
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn time(command: &mut Command) -> Duration {
    timed(|| output(command))
}
