//! A Claude Code session, played through its hooks.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::repo::{Repo, output, time};

pub struct Session<'a> {
    repo: &'a Repo,
    id: String,
    inbox: Option<PathBuf>,
    prompts: Cell<u32>,
}

impl<'a> Session<'a> {
    /// It has started, and is not in a turn.
    pub fn start(repo: &'a Repo, id: &str) -> Self {
        Self::start_with_inbox(repo, id, None)
    }

    /// With a socket, it can be woken.
    pub fn start_with_inbox(repo: &'a Repo, id: &str, inbox: Option<PathBuf>) -> Self {
        let session = Self { repo, id: id.into(), inbox, prompts: Cell::new(0) };
        session.hook("SessionStart", &json!({"source": "startup"}));
        session
    }

    pub fn prompt(&self) -> Duration {
        self.prompt_with("go")
    }

    pub fn prompt_with(&self, text: &str) -> Duration {
        self.prompts.update(|count| count + 1);
        self.hook("UserPromptSubmit", &json!({"prompt": text}))
    }

    pub fn stop(&self) -> Duration {
        self.hook("Stop", &json!({"stop_hook_active": false}))
    }

    pub fn hook(&self, event: &str, fields: &Value) -> Duration {
        self.run(&["hook", "claude"], event, fields)
    }

    /// Runs ahub with a hook's payload as its input.
    pub fn run(&self, args: &[&str], event: &str, fields: &Value) -> Duration {
        let mut payload = fields.clone();
        payload["hook_event_name"] = event.into();
        payload["session_id"] = self.id.as_str().into();
        payload["prompt_id"] = format!("{}-{}", self.id, self.prompts.get()).into();
        payload["cwd"] = self.repo.top.to_str().into();
        // A file that is written over is flushed early, which a later flush would have to wait for.
        let file = self.repo.beside("payload");
        let _ = fs::remove_file(&file);
        fs::write(&file, payload.to_string()).unwrap();
        let inbox = self.inbox.iter().map(|socket| ("CLAUDE_CODE_MESSAGING_SOCKET", socket));
        time(self.repo.ahub(args).envs(inbox).stdin(File::open(file).unwrap()))
    }

    /// The times of the hooks before and after a call, which `act` carries out, returning its response.
    pub fn call(&self, mut call: Value, act: impl FnOnce() -> Value) -> [Duration; 2] {
        let before = self.hook("PreToolUse", &call);
        call["tool_response"] = act();
        [before, self.hook("PostToolUse", &call)]
    }

    /// A call of the Edit tool that changes the first line of `file`, with what the file holds before and after.
    pub fn edit_call(&self, file: &str) -> (Value, String, String) {
        let path = self.repo.top.join(file);
        let original = fs::read_to_string(&path).unwrap();
        let (old, new) = (original.split_inclusive('\n').next().unwrap(), format!("// {}\n", fastrand::u64(..)));
        let edited = original.replacen(old, &new, 1);
        (tool("Edit", &json!({"file_path": path, "old_string": old, "new_string": new})), original, edited)
    }

    pub fn edit(&self, file: &str) -> [Duration; 2] {
        let (call, original, edited) = self.edit_call(file);
        self.call(call, || {
            fs::write(self.repo.top.join(file), edited).unwrap();
            json!({"originalFile": original})
        })
    }

    /// A shell command that changes `files` without naming them.
    pub fn shell(&self, files: &[String]) -> [Duration; 2] {
        self.call(tool("Bash", &json!({"command": "./generate.sh"})), || {
            self.repo.append(files);
            Value::Null
        })
    }
}

impl Drop for Session<'_> {
    /// A hook that fails still exits 0, and would look fast.
    fn drop(&mut self) {
        let log = output(&mut self.repo.ahub(&["logs"]));
        assert!(std::thread::panicking() || log.lines().all(|line| line.contains(" INFO ")), "{log}");
    }
}

pub fn tool(name: &str, input: &Value) -> Value {
    json!({"tool_name": name, "tool_use_id": fastrand::u64(..).to_string(), "tool_input": input})
}
