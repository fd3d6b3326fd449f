//! An ACP agent, or Codex's app-server, that the test plays over a pair of pipes.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use super::{TestEnv, eventually};

/// Each start makes its own pipes, leaves a process outside its group, and says where it is.
const BRIDGE: &str = r#"d=$(mktemp -d "$0/XXXXXX"); mkfifo "$d/in" "$d/out"; echo $$ > "$d/pid"
perl -e 'setpgrp; exec "sleep", 600' </dev/null >/dev/null 2>&1 & echo $! > "$d/stray"
echo "$d" >> "$0/starts"; cat "$d/out" & exec cat > "$d/in""#;

/// Every start of the agent `fake`. Its peers are ended with it.
pub struct Agents<'a> {
    env: &'a TestEnv,
    started: Receiver<Agent>,
}

pub struct Agent {
    input: Receiver<Value>,
    output: File,
    prompt: Value,
    pub pid: String,
    pub stray: String,
    /// Whether it was asked to take a conversation up.
    pub was_resumed: bool,
}

impl<'a> Agents<'a> {
    pub fn new(env: &'a TestEnv) -> Self {
        let (dir, (sender, started)) = (env.root.join("fake"), mpsc::channel());
        std::fs::create_dir(&dir).unwrap();
        for key in ["agents.fake", "agents.codex"] {
            env.ahub(&["settings", "set", key, &json!(["sh", "-c", BRIDGE, dir]).to_string()]).success();
        }
        env.ahub(&["settings", "set", "task_sweep.desktop", "false"]).success();
        std::thread::spawn(move || {
            let mut count = 0;
            while dir.exists() {
                let starts = std::fs::read_to_string(dir.join("starts")).unwrap_or_default();
                for start in starts.lines().skip(count) {
                    count += 1;
                    let _ = sender.send(Agent::greet(start));
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        Self { env, started }
    }

    #[track_caller]
    pub fn launch(&self, args: &[&str]) -> Agent {
        self.env.ahub(&[&["acp", "fake"], args].concat()).success();
        self.next()
    }

    #[track_caller]
    pub fn next(&self) -> Agent {
        self.started.recv_timeout(Duration::from_mins(1)).unwrap()
    }
}

impl Drop for Agents<'_> {
    fn drop(&mut self) {
        let _ = self.env.ahub(&["kill"]);
    }
}

impl Agent {
    fn greet(dir: &str) -> Self {
        let lines: Lines<_> = BufReader::new(File::open(format!("{dir}/in")).unwrap()).lines();
        let (sender, input) = mpsc::channel();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).all(|it| sender.send(serde_json::from_str(&it).unwrap()).is_ok())
        });
        let output = File::options().write(true).open(format!("{dir}/out")).unwrap();
        let pid = |name| std::fs::read_to_string(format!("{dir}/{name}")).unwrap().trim().to_owned();
        let mut agent =
            Self { input, output, prompt: Value::Null, pid: pid("pid"), stray: pid("stray"), was_resumed: false };
        let hello = agent.read();
        agent.send(
            json!({"id": hello["id"], "result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}}),
        );
        let mut opening = agent.read();
        if opening["method"] == "initialized" {
            opening = agent.read();
        }
        agent.was_resumed = opening["method"] == "session/load";
        agent.send(json!({"id": opening["id"], "result": {"sessionId": "s", "thread": {"id": "s"}}}));
        agent
    }

    #[track_caller]
    pub fn read(&self) -> Value {
        self.input.recv_timeout(Duration::from_mins(1)).unwrap()
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.output.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn update(&mut self, update: &Value) {
        self.send(json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}));
    }

    /// Waits for a prompt.
    #[track_caller]
    pub fn prompted(&mut self) -> String {
        self.prompt = self.read();
        self.prompt["params"]["prompt"][0]["text"].as_str().unwrap().into()
    }

    pub fn says(&mut self, text: &str) {
        self.update(&json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    }

    pub fn ends_with(&mut self, text: &str) {
        self.says(text);
        let usage = json!({"inputTokens": 70, "outputTokens": 5, "totalTokens": 75});
        self.send(json!({"id": self.prompt["id"], "result": {"stopReason": "end_turn", "usage": usage}}));
    }

    fn asks(&mut self, mut call: Value) {
        call["toolCallId"] = "call".into();
        let options = ["allow_once", "reject_once"].map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
        self.send(json!({"id": "ask", "method": "session/request_permission", "params": {"sessionId": "s", "toolCall": call, "options": options}}));
    }

    pub fn asks_to_run(&mut self, command: &str) {
        self.asks(json!({"kind": "execute", "title": "shell", "rawInput": {"command": command}}));
    }

    pub fn asks_to_write(&mut self, path: &str, text: &str) {
        self.asks(
            json!({"kind": "edit", "title": "write", "content": [{"type": "diff", "path": path, "newText": text}]}),
        );
    }

    #[track_caller]
    pub fn is_allowed(&self) -> bool {
        self.read()["result"]["outcome"]["optionId"] == "allow_once"
    }

    pub fn call_returns(&mut self) {
        self.update(&json!({"sessionUpdate": "tool_call_update", "toolCallId": "call", "status": "completed"}));
    }
}

impl TestEnv {
    /// Waits for a request for permission, and returns its id.
    #[track_caller]
    pub fn request(&self) -> String {
        let mut id = Value::Null;
        eventually("there is a request", || {
            let problems: Value = serde_json::from_str(&self.ahub(&["problems", "--json"]).stdout).unwrap();
            let found = problems["problems"].as_array().unwrap().iter().find(|it| it["kind"] == "approval");
            id = found.map_or(Value::Null, |it| it["request"]["id"].clone());
            !id.is_null()
        });
        id.to_string()
    }

    #[track_caller]
    pub fn await_state(&self, peer: &str, state: &str) {
        eventually(&format!("{peer} is {state}"), || {
            self.json(&["status"])["peers"]
                .as_array()
                .unwrap()
                .iter()
                .any(|it| it["name"] == peer && it["state"] == state)
        });
    }
}
