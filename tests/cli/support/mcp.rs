//! The client's end of `ahub mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::Actor;

pub struct McpClient {
    pub server: Child,
    replies: BufReader<ChildStdout>,
    requests: u32,
    /// Sent with every tool call.
    pub meta: Value,
}

impl McpClient {
    /// The server has been started, and nothing has been said to it.
    pub fn spawn(actor: &Actor) -> Self {
        let mut server = actor.ahub_command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(server.stdout.take().unwrap()), server, requests: 0, meta: json!({}) }
    }

    pub fn start(actor: &Actor) -> Self {
        let mut client = Self::spawn(actor);
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
        assert_eq!(client.request("initialize", hello)["result"]["serverInfo"]["name"], "ahub");
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let mut message = json!({"jsonrpc": "2.0", "id": self.requests, "method": method});
        message["params"] = params;
        self.send(&message);
        self.receive()
    }

    /// The tool's reply, which for a refusal is `{"error": ...}`.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut params = json!({"name": tool, "_meta": self.meta});
        params["arguments"] = arguments;
        let result = &self.request("tools/call", params)["result"];
        let reply: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(result["isError"] == true, reply.get("error").is_some());
        reply
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}
