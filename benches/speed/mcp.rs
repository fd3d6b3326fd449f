//! A client of `ahub mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::repo::Repo;

pub struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Server {
    pub fn start(repo: &Repo, peer: &str) -> Self {
        let mut command = repo.ahub(&["--as", peer, "mcp"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { replies: BufReader::new(process.stdout.take().unwrap()), process };
        let client = json!({"name": "bench", "version": "0"});
        server.ask("initialize", &json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server
    }

    /// Its time, and its answer.
    pub fn call(&mut self, tool: &str, arguments: &Value) -> (Duration, Value) {
        let started = Instant::now();
        let result = self.ask("tools/call", &json!({"name": tool, "arguments": arguments}));
        (started.elapsed(), result["content"][0]["text"].as_str().unwrap().parse().unwrap())
    }

    fn ask(&mut self, method: &str, params: &Value) -> Value {
        let (request, mut line) =
            (json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), String::new());
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        self.replies.read_line(&mut line).unwrap();
        let mut reply: Value = line.parse().unwrap();
        assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{request}: {reply}");
        reply["result"].take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.process.wait();
    }
}
