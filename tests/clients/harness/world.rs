//! A scratch machine: a home, a repository, a model, and a `PATH` with ahub and the pinned clients.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tempfile::{NamedTempFile, TempDir};

use super::model::Model;
use super::{Script, Step, claude, codex, eventually, sign_in};

/// Where `.ci/run` installs the clients. Copies on the caller's `PATH` are never used.
pub fn clients_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/clients/node_modules/.bin")
}

pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    pub repo: PathBuf,
    pub(super) model: Model,
    _dir: TempDir,
}

impl World {
    pub(super) fn new() -> Self {
        // Not /tmp, which Codex's sandbox leaves writable; nor the checkout, whose parents the clients would search.
        let dir = tempfile::Builder::new().prefix("ahub-").tempdir_in("/var/tmp").unwrap();
        let root = dir.path().canonicalize().unwrap();
        let world = Self { home: root.join("home"), repo: root.join("repo"), root, model: Model::start(), _dir: dir };
        for name in ["home", "bin", "tmp"] {
            fs::create_dir(world.root.join(name)).unwrap();
        }
        world.link("ahub", Path::new(env!("CARGO_BIN_EXE_ahub")));
        for client in ["claude", "codex"] {
            world.link(client, &clients_dir().join(client));
        }
        for tool in ["node", "git", "tmux"] {
            world.link(tool, &which::which(tool).unwrap_or_else(|_| tool.into()));
        }
        // In a container, the checkout often belongs to another user.
        write(&world.home.join(".gitconfig"), "[user]\nname = dev\nemail = dev@example.com\n[safe]\ndirectory = *\n");
        world.clone_this_project();
        claude::sign_in(&world);
        codex::sign_in(&world);
        world
    }

    /// Puts a program on the `PATH`.
    pub fn link(&self, name: &str, target: &Path) {
        assert!(target.exists(), "{} is missing; `.ci/run clients` installs it", target.display());
        symlink(target, self.root.join("bin").join(name)).unwrap();
    }

    /// From a source archive, which has no history, the sources are committed afresh.
    fn clone_this_project(&self) {
        let project = env!("CARGO_MANIFEST_DIR");
        if Path::new(project).join(".git").exists() {
            self.run(self.command("git", &self.root).args(["clone", "-q", project, "repo"]));
        } else {
            self.run(self.command("git", &self.root).args(["init", "-q", "repo"]));
            self.git(&["--work-tree", project, "add", "src", "Cargo.toml", "LICENSE"]);
            self.git(&["checkout", "-q", "--", "."]);
            self.git(&["commit", "-qm", "Import the sources"]);
        }
    }

    /// A command that inherits nothing from whoever runs the tests.
    pub fn command(&self, program: impl AsRef<OsStr>, dir: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(dir).stdin(Stdio::null()).env_clear();
        command.env("HOME", &self.home).env("TMPDIR", self.root.join("tmp"));
        command.env("PATH", format!("{}/bin:/usr/bin:/bin", self.root.display()));
        command.envs([("LANG", "C.UTF-8"), ("TZ", "UTC"), ("TERM", "xterm-256color"), ("SHELL", "/bin/bash")]);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("ANTHROPIC_BASE_URL", &self.model.url);
        command.envs(claude::VARIABLES).envs(codex::VARIABLES).envs(sign_in::VARIABLES);
        command.env("GOOGLE_GEMINI_BASE_URL", &self.model.url);
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        // Files, not pipes: a daemon that the command leaves behind may keep them open.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(&self.root).unwrap());
        let open = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let child = command.stdout(open(&stdout)).stderr(open(&stderr)).spawn().unwrap();
        Running { child, stdout, stderr }
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> String {
        self.spawn(command).expect_exit(0)
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.run(self.command("git", &self.repo).args(args))
    }

    #[track_caller]
    pub fn ahub(&self, args: &[&str]) -> String {
        self.run(self.command("ahub", &self.repo).args(args))
    }

    #[track_caller]
    pub fn ahub_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ahub(&[args, &["--json"]].concat())).unwrap()
    }

    /// A line for each turn, oldest first.
    pub fn turns(&self) -> String {
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let line = |turn: &Value| {
            let file = |file: &Value| text(&file["path"]) + if file["certain"] == true { "" } else { "?" };
            let files: Vec<_> = turn["files"].as_array().unwrap().iter().map(file).collect();
            let [peer, task, state, worktree] = ["peer", "task", "state", "worktree"].map(|key| text(&turn[key]));
            format!("{peer}, task {task}, {state} in {worktree}: [{}]\n", files.join(" "))
        };
        self.ahub_json(&["turns"])["turns"].as_array().unwrap().iter().rev().map(line).collect()
    }

    /// The owner of each task, oldest first.
    pub fn owners(&self) -> Vec<String> {
        let mut tasks = self.ahub_json(&["board"])["tasks"].as_array().unwrap().clone();
        tasks.sort_by_key(|task| task["id"].as_str().unwrap().parse::<u32>().unwrap());
        tasks.iter().map(|task| task["owner"].as_str().unwrap_or("-").to_owned()).collect()
    }

    #[cfg(target_os = "linux")]
    pub fn model_url(&self) -> &str {
        &self.model.url
    }

    pub fn script(&self, steps: impl IntoIterator<Item = Step>) -> Script {
        self.model.script(None, steps)
    }

    /// A script for whoever is woken by a notice that says `cue`.
    pub fn script_on(&self, cue: &str, steps: impl IntoIterator<Item = Step>) -> Script {
        self.model.script(Some(cue), steps)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            write(&self.repo.join(path), text);
            self.git(&["add", path]);
        }
        self.git(&["commit", "-qm", "Add files for the test"]);
    }
}

impl Drop for World {
    /// Ends the processes that this world started: only they have its scratch home.
    fn drop(&mut self) {
        let mark = OsString::from(format!("HOME={}", self.home.display()));
        let environments = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        eventually(|| {
            let mut system = System::new().unwrap();
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, environments);
            let ours = system.processes().values().filter(|process| process.environ().contains(&mark));
            match ours.map(sysinfo::Process::kill).count() {
                0 => Ok(()),
                left => Err(format!("{left} processes will not end")),
            }
        });
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn kill(mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }

    /// Waits for the command to end with this code, and returns its standard output.
    #[track_caller]
    pub fn expect_exit(mut self, code: i32) -> String {
        let read = |file| fs::read_to_string(file).unwrap();
        let printed = || read(&self.stdout) + &read(&self.stderr);
        let status = eventually(|| self.child.try_wait().unwrap().ok_or_else(printed));
        assert_eq!(status.code(), Some(code), "{}", printed());
        read(&self.stdout)
    }
}

pub(super) fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
