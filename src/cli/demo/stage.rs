//! The demo's scratch repository, and stand-ins that send ahub what the real clients send.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sys::{Context, Error, IoContext, Result};

/// Deleted when dropped.
pub struct Stage {
    home: TempDir,
    repo: PathBuf,
}

/// Whoever runs a command: the person, or an agent's session.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    stage: &'a Stage,
    pub name: &'static str,
    /// The variable that holds the session's id in an agent's shell.
    session_variable: Option<&'static str>,
}

impl Stage {
    pub fn new(files: &[(&str, &str)]) -> Result<Self> {
        let home = tempfile::Builder::new().prefix("ahub-demo-").tempdir().doing("make a scratch directory")?;
        let stage = Self { repo: home.path().join("shop"), home };
        fs::create_dir(&stage.repo).at("create", &stage.repo)?;
        files.iter().try_for_each(|(path, text)| stage.write(path, text))?;
        stage.person().sh("git init -q && git add . && git -c user.name=demo -c user.email= commit -qm Start")?;
        Ok(stage)
    }

    pub fn person(&self) -> Actor<'_> {
        Actor { stage: self, name: "you", session_variable: None }
    }

    pub fn agent(&self, client: &'static str, session_variable: &'static str) -> Actor<'_> {
        Actor { stage: self, name: client, session_variable: Some(session_variable) }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.repo.join(path)
    }

    pub fn read(&self, path: &str) -> Result<String> {
        fs::read_to_string(self.path(path)).at("read", path)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        fs::write(self.path(path), text).at("write", path)
    }
}

impl Actor<'_> {
    pub fn ahub(&self, args: &[&str]) -> Result<String> {
        self.run(std::env::current_exe().doing("find the ahub binary")?, args, "")
    }

    pub fn sh(&self, script: &str) -> Result<String> {
        self.run("/bin/sh", &["-c", script], "")
    }

    /// Raises a hook, and returns what it adds to the model's context.
    pub fn hook(&self, event: &str, mut payload: Value) -> Result<String> {
        payload["hook_event_name"] = event.into();
        payload["session_id"] = self.name.into();
        payload["cwd"] = self.stage.repo.to_string_lossy().into();
        let ahub = std::env::current_exe().doing("find the ahub binary")?;
        let reply = self.run(ahub, &["hook", self.name], &payload.to_string())?;
        let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
        Ok(reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into())
    }

    /// Does `work`, which gives the tool's response, between a tool's two hooks. Returns what they tell the model.
    pub fn call(&self, tool: &str, input: Value, work: impl FnOnce() -> Result<Value>) -> Result<String> {
        let mut call = json!({"tool_name": tool, "tool_use_id": tool});
        call["tool_input"] = input;
        let before = self.hook("PreToolUse", call.clone())?;
        call["tool_response"] = work()?;
        Ok(format!("{before}\n{}", self.hook("PostToolUse", call)?).trim().into())
    }

    /// Nothing of the caller's reaches the program but `PATH`: no session, and no git configuration.
    fn run(&self, program: impl AsRef<OsStr>, args: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.stage.repo).env_clear();
        command.env("HOME", self.stage.home.path()).env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.session_variable.map(|variable| (variable, self.name)));
        let action = format!("play the demo's `{}`", args.join(" "));
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().doing(&action)?;
        child.stdin.take().expect("it is piped").write_all(input.as_bytes()).doing(&action)?;
        let output = child.wait_with_output().doing(&action)?;
        if !output.status.success() {
            return Err(Error::failed(action, String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
