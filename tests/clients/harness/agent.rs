//! Any of the seven clients, for tests that ask the same of each.

use std::path::Path;

use serde_json::{Value, json};

use super::world::{Running, clients_dir};
use super::{Script, Step, Terminal, World, claude, codex, sign_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Kimi,
    Qwen,
    Gemini,
    Opencode,
    Pi,
}

impl Agent {
    /// Its command, and the name of its first peer.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Kimi => "kimi",
            Self::Qwen => "qwen",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Pi => "pi",
        }
    }

    /// Puts it on the `PATH`, signed in. Every world has Claude Code and Codex already.
    pub fn install(self, world: &World) {
        match self {
            Self::Claude | Self::Codex => return,
            Self::Kimi => sign_in::kimi(world),
            Self::Qwen => sign_in::qwen(world),
            Self::Gemini => sign_in::gemini(world),
            Self::Opencode => sign_in::opencode(world),
            Self::Pi => sign_in::pi(world),
        }
        world.link(self.name(), &clients_dir().join(self.name()));
    }

    /// One session of one turn, started with no help from ahub.
    pub fn start(self, world: &World, script: &Script) -> Running {
        self.start_in(world, &world.repo, script)
    }

    pub fn start_in(self, world: &World, dir: &Path, script: &Script) -> Running {
        let args: &[&str] = match self {
            Self::Claude | Self::Kimi | Self::Pi => &["-p"],
            Self::Codex => &["exec"],
            Self::Qwen | Self::Gemini => &["--approval-mode", "yolo", "-p"],
            Self::Opencode => &["run"],
        };
        world.spawn(world.command(self.name(), dir).args(args).arg(&script.prompt))
    }

    /// The terminal UI, ready for a prompt, and asking nothing before a call.
    #[track_caller]
    pub fn open(self, world: &World) -> Terminal<'_> {
        let (command, ready): (&[&str], _) = match self {
            Self::Claude => return claude::open(world),
            Self::Codex => {
                codex::use_code_mode(world);
                return codex::open_again(world);
            }
            Self::Kimi => (&["kimi", "--yolo"], "context:"),
            Self::Qwen => (&["qwen", "--approval-mode", "yolo"], "Type your message"),
            Self::Gemini => (&["gemini", "--approval-mode", "yolo"], "Type your message"),
            Self::Opencode => (&["opencode"], "Ask anything"),
            Self::Pi => (&["pi"], "scripted"),
        };
        let terminal = Terminal::open(world, &world.repo, command);
        terminal.wait_for(ready);
        terminal
    }

    pub fn mcp(self, tool: &str, input: Value) -> Step {
        match self {
            Self::Codex => codex::mcp(tool, input),
            Self::Gemini => Step::call(&format!("mcp_ahub_{tool}"), input),
            Self::Opencode => Step::call(&format!("ahub_{tool}"), input),
            Self::Claude | Self::Kimi | Self::Qwen | Self::Pi => claude::mcp(tool, input),
        }
    }

    pub fn shell(self, command: &str) -> Step {
        match self {
            Self::Claude | Self::Kimi => claude::shell(command),
            Self::Codex => codex::shell(command),
            Self::Qwen | Self::Gemini => Step::call("run_shell_command", json!({"command": command})),
            Self::Opencode => Step::call("bash", json!({"command": command, "description": "Run it"})),
            Self::Pi => Step::call("bash", json!({"command": command})),
        }
    }

    pub fn read(self, path: &Path) -> Step {
        match self {
            Self::Claude => claude::read(path),
            Self::Codex => codex::shell(&format!("cat {}", path.display())),
            Self::Kimi => Step::call("Read", json!({"path": path})),
            Self::Qwen | Self::Gemini => Step::call("read_file", json!({"file_path": path})),
            Self::Opencode => Step::call("read", json!({"filePath": path})),
            Self::Pi => Step::call("read", json!({"path": path})),
        }
    }

    /// Replaces one whole line. Most refuse this unless the session has read the file.
    pub fn edit(self, path: &Path, old: &str, new: &str) -> Step {
        match self {
            Self::Claude => claude::edit(path, old, new),
            Self::Codex => codex::edit(path.to_str().unwrap(), old, new),
            Self::Kimi => Step::call("Edit", json!({"path": path, "old_string": old, "new_string": new})),
            Self::Qwen => Step::call("edit", json!({"file_path": path, "old_string": old, "new_string": new})),
            Self::Gemini => Step::call(
                "replace",
                json!({"file_path": path, "instruction": "Edit it", "old_string": old, "new_string": new}),
            ),
            Self::Opencode => Step::call("edit", json!({"filePath": path, "oldString": old, "newString": new})),
            Self::Pi => Step::call("edit", json!({"path": path, "edits": [{"oldText": old, "newText": new}]})),
        }
    }
}
