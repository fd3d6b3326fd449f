//! A client's session, played through `ahub hook` with payloads shaped like the real clients'.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::output::steady;
use super::{Actor, TestEnv};

pub struct Session {
    pub client: &'static str,
    pub id: String,
    /// Runs the hooks.
    pub actor: Actor,
    prompts: AtomicU32,
    calls: AtomicU32,
}

/// A tool call whose pre hook has run.
pub struct Call<'a> {
    session: &'a Session,
    fields: Value,
    /// The pre hook's reply.
    pub reply: Value,
}

impl TestEnv {
    /// A Claude Code session that has started.
    pub fn claude(&self, id: &str) -> Session {
        Session::new("claude", id, self.user()).started()
    }

    /// A Codex session that has started.
    pub fn codex(&self, id: &str) -> Session {
        Session::new("codex", id, self.user()).started()
    }
}

impl Session {
    pub fn new(client: &'static str, id: &str, actor: Actor) -> Self {
        Self { client, id: id.into(), actor, prompts: AtomicU32::new(0), calls: AtomicU32::new(0) }
    }

    pub fn started(self) -> Self {
        self.hook("SessionStart", json!({"source": "startup"}));
        self
    }

    /// Someone running commands in this session's shell.
    pub fn shell(&self) -> Actor {
        let variable = if self.client == "claude" { "CLAUDE_CODE_SESSION_ID" } else { "CODEX_THREAD_ID" };
        self.actor.clone().with(variable, &self.id)
    }

    pub fn payload(&self, event: &str, mut fields: Value) -> Vec<u8> {
        fields["hook_event_name"] = event.into();
        fields["session_id"] = self.id.as_str().into();
        fields["cwd"] = self.actor.dir.to_str().into();
        let turn_field = if self.client == "claude" { "prompt_id" } else { "turn_id" };
        fields[turn_field] = format!("{}-{}", self.id, self.prompts.load(Ordering::SeqCst)).into();
        fields.to_string().into()
    }

    /// The reply, or null if the hook printed nothing.
    #[track_caller]
    pub fn hook(&self, event: &str, fields: Value) -> Value {
        let output = self.actor.ahub_with_input(&["hook", self.client], &self.payload(event, fields));
        assert_eq!(output.stderr, "");
        let reply = output.success();
        if reply.is_empty() { Value::Null } else { serde_json::from_str(&reply).unwrap() }
    }

    /// Starts a turn, and returns what the model is told.
    pub fn prompt(&self) -> String {
        self.prompt_with("go")
    }

    pub fn prompt_with(&self, text: &str) -> String {
        self.next_prompt();
        Self::told(&self.hook("UserPromptSubmit", json!({"prompt": text})))
    }

    /// Later payloads carry a new prompt's id.
    pub fn next_prompt(&self) {
        self.prompts.fetch_add(1, Ordering::SeqCst);
    }

    pub fn stop(&self) -> Value {
        self.hook("Stop", json!({"stop_hook_active": false}))
    }

    pub fn end(&self) {
        self.hook("SessionEnd", json!({"reason": "other"}));
    }

    /// The text in a hook's reply that reaches the model.
    pub fn told(reply: &Value) -> String {
        let specific = &reply["hookSpecificOutput"];
        let texts = [&specific["additionalContext"], &specific["permissionDecisionReason"], &reply["reason"]];
        steady(&texts.into_iter().filter_map(Value::as_str).collect::<String>())
    }

    pub fn begin(&self, tool: &str, input: Value) -> Call<'_> {
        let mut fields =
            json!({"tool_name": tool, "tool_use_id": format!("call-{}", self.calls.fetch_add(1, Ordering::SeqCst))});
        fields["tool_input"] = input;
        Call { session: self, reply: self.hook("PreToolUse", fields.clone()), fields }
    }

    pub fn begin_shell(&self, command: &str) -> Call<'_> {
        self.begin("Bash", json!({"command": command}))
    }

    /// Begins an Edit, or for Codex a patch, that replaces the whole lines `old` with `new`.
    pub fn begin_edit(&self, path: &str, old: &str, new: &str) -> Call<'_> {
        if self.client == "claude" {
            return self
                .begin("Edit", json!({"file_path": self.actor.dir.join(path), "old_string": old, "new_string": new}));
        }
        let marked = |sign: &str, text: &str| text.lines().flat_map(|line| [sign, line, "\n"]).collect::<String>();
        let command = format!(
            "*** Begin Patch\n*** Update File: {path}\n@@\n{}{}*** End Patch\n",
            marked("-", old),
            marked("+", new)
        );
        self.begin("apply_patch", json!({"command": command}))
    }

    /// Makes an edit with both its hooks, and returns what the model is told.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> String {
        self.begin_edit(path, old, new).apply_edit(path, old, new)
    }

    /// Runs a shell command with both its hooks, and returns what the model is told.
    #[track_caller]
    pub fn sh(&self, command: &str) -> String {
        let call = self.begin_shell(command);
        assert!(!call.is_denied(), "{}", call.told());
        self.shell().run("sh", &["-ec", command]).success();
        call.finish(Value::Null)
    }

    /// A call that changes nothing.
    pub fn read(&self) -> String {
        self.begin("Read", json!({"file_path": "README.md"})).finish(Value::Null)
    }
}

impl Call<'_> {
    pub fn is_denied(&self) -> bool {
        self.reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    }

    pub fn told(&self) -> String {
        Session::told(&self.reply)
    }

    /// Runs the post hook, and returns what the two hooks told the model.
    pub fn finish(mut self, response: Value) -> String {
        self.fields["tool_response"] = response;
        let after = Session::told(&self.session.hook("PostToolUse", self.fields.clone()));
        [self.told(), after].into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// Changes the file as the tool would, and returns the tool's response.
    #[track_caller]
    pub fn write_edit(&self, path: &str, old: &str, new: &str) -> Value {
        assert!(!self.is_denied(), "{}", self.told());
        let file = self.session.actor.dir.join(path);
        let original = std::fs::read_to_string(&file).unwrap();
        assert!(original.contains(old), "{path} has no {old:?}");
        std::fs::write(file, original.replacen(old, new, 1)).unwrap();
        match self.session.client {
            "claude" => json!({"originalFile": original.replace("\r\n", "\n"), "oldString": old, "newString": new}),
            _ => format!("Exit code: 0\nOutput:\nSuccess. Updated the following files:\nM {path}\n").into(),
        }
    }

    #[track_caller]
    pub fn apply_edit(self, path: &str, old: &str, new: &str) -> String {
        let response = self.write_edit(path, old, new);
        self.finish(response)
    }
}
