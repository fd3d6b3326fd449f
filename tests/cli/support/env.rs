use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::Output;

pub const AHUB: &str = env!("CARGO_BIN_EXE_ahub");

/// `root` holds `home`, `bin` and the repository `repo`.
pub struct TestEnv {
    pub root: PathBuf,
    _dir: tempfile::TempDir,
}

/// Someone who runs commands: the person, unless variables say otherwise.
#[derive(Clone)]
pub struct Actor {
    root: PathBuf,
    pub dir: PathBuf,
    variables: Vec<(String, String)>,
}

impl TestEnv {
    /// A repository with one commit, which holds these files, and a hub.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let env = Self::without_hub(&[], files);
        env.create_hub();
        env
    }

    pub fn new() -> Self {
        Self::with_files(&[("README.md", "hello\n")])
    }

    /// `init_args` go to `git init`. With no files, there is no commit.
    pub fn without_hub(init_args: &[&str], files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let env = Self { root: dir.path().canonicalize().unwrap(), _dir: dir };
        for name in ["home", "bin", "repo"] {
            fs::create_dir(env.root.join(name)).unwrap();
        }
        // Only these are on PATH before the system's own, so no client that the developer has installed is found.
        std::os::unix::fs::symlink(AHUB, env.root.join("bin/ahub")).unwrap();
        std::os::unix::fs::symlink(which::which("git").unwrap(), env.root.join("bin/git")).unwrap();
        let config = "[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        fs::write(env.root.join("home/.gitconfig"), config).unwrap();
        env.git(&[&["init", "-q", "-b", "main"], init_args].concat());
        for (path, text) in files {
            env.write(path, text);
        }
        if !files.is_empty() {
            env.commit_all();
        }
        env
    }

    /// An older git lacks some formats.
    pub fn git_can_init(init_args: &[&str]) -> bool {
        Self::without_hub(&[], &[]).user().run("git", &[&["init", "../probe"], init_args].concat()).code == Some(0)
    }

    /// Any write creates it, and this one leaves nothing else behind.
    pub fn create_hub(&self) {
        self.ahub(&["inbox", "--wait", "--timeout", "0"]).success();
    }

    pub fn repo(&self) -> PathBuf {
        self.root.join("repo")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.repo().join(path)
    }

    pub fn user(&self) -> Actor {
        Actor { root: self.root.clone(), dir: self.repo(), variables: Vec::new() }
    }

    /// Makes `.worktrees/NAME`, and returns the person there.
    pub fn add_worktree(&self, name: &str) -> Actor {
        self.ahub(&["worktree", "add", name]).success();
        self.user().in_dir(format!(".worktrees/{name}"))
    }

    /// Every file under `.git`, with its size and time.
    pub fn git_files(&self) -> Vec<(PathBuf, u64, std::time::SystemTime)> {
        let (mut files, mut dirs) = (Vec::new(), vec![self.path(".git")]);
        while let Some(dir) = dirs.pop() {
            for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
                let metadata = entry.metadata().unwrap();
                dirs.extend(metadata.is_dir().then(|| entry.path()));
                files.push((entry.path(), metadata.len(), metadata.modified().unwrap()));
            }
        }
        files.sort();
        files
    }

    pub fn peer(&self, name: &str) -> Actor {
        self.user().with("AHUB_PEER", name)
    }

    pub fn ahub(&self, args: &[&str]) -> Output {
        self.user().ahub(args)
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.user().json(args)
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.user().run("git", args).success()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.user().sh(script)
    }

    pub fn commit_all(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--no-verify", "-m", "work"]);
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        // The links in `bin` lead to the machine's own programs.
        assert!(!self.path(path).is_symlink(), "{path} is a link, and what it leads to would be overwritten");
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Replaces the first `old` in a file, as the person would in an editor.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} has no {old:?}");
        self.write(path, text.replacen(old, new, 1));
    }

    /// Makes a git hook that runs a shell script.
    pub fn git_hook(&self, name: &str, script: &str) {
        let path = format!(".git/hooks/{name}");
        self.write(&path, format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("chmod +x {path}"));
    }

    pub fn with_git_hooks(self) -> Self {
        // With no client on `PATH`, nothing else is set up.
        self.user().with("PATH", self.root.join("bin").display()).ahub(&["init"]).success();
        self
    }

    /// Writes the untracked settings file, hidden from git.
    pub fn configure(&self, json: &str) {
        self.write(".agenthub/config.local.json", json);
        self.write(".agenthub/.gitignore", "*\n");
    }

    /// Runs a shell script as one turn of `peer`, and returns the turn's id.
    #[track_caller]
    pub fn turn(&self, peer: &str, script: &str) -> String {
        self.user().turn(peer, script)
    }
}

impl Actor {
    pub fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    /// `dir` is absolute, or relative to where this actor is.
    pub fn in_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir.push(dir);
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.dir).env_clear().stdin(Stdio::null());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.root.join("bin").display()));
        command.env("HOME", self.root.join("home")).env("GIT_CONFIG_NOSYSTEM", "1").env("TZ", "UTC").env("LC_ALL", "C");
        // So that a scratch directory inside some repository is not taken for part of it.
        command.env("GIT_CEILING_DIRECTORIES", &self.root);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn ahub_command(&self, args: &[&str]) -> Command {
        self.command(AHUB, args)
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Output {
        self.finish(self.command(program, args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run("sh", &["-ec", script]).success()
    }

    pub fn finish(&self, child: std::process::Child) -> Output {
        Output::new(&child.wait_with_output().unwrap(), &self.root)
    }

    pub fn ahub(&self, args: &[&str]) -> Output {
        self.run(AHUB, args)
    }

    /// Starts ahub, and returns once it has been given all of `input`.
    pub fn spawn(&self, args: &[&str], input: &[u8]) -> std::process::Child {
        let mut command = self.ahub_command(args);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child
    }

    pub fn ahub_with_input(&self, args: &[&str], input: &[u8]) -> Output {
        self.finish(self.spawn(args, input))
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.ahub(&[&["--json"], args].concat()).json()
    }

    /// Runs a shell script as one turn of `peer`, and returns the turn's id.
    #[track_caller]
    pub fn turn(&self, peer: &str, script: &str) -> String {
        let output = self.ahub(&["--json", "run", "--as", peer, "--", "sh", "-ec", script]);
        assert_eq!(output.code, Some(0), "{output}");
        let turn: Value = serde_json::from_str(output.stderr.lines().last().unwrap()).unwrap();
        turn["id"].as_str().unwrap().into()
    }
}
