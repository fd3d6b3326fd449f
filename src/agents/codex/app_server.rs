//! Asking Codex how it reads its own settings.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::sys::{Context, Error, Result};

const ACTION: &str = "ask `codex app-server`";
const PATIENCE: Duration = Duration::from_secs(20);

/// What a session in some directory would use.
pub struct View {
    pub hooks: Vec<Hook>,
    pub config: Value,
    /// Whether the directory has settings that Codex passes over for want of trust.
    pub skips_project: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    #[serde(default)]
    pub command: String,
    pub enabled: bool,
    trust_status: String,
}

impl Hook {
    pub fn is_trusted(&self) -> bool {
        matches!(self.trust_status.as_str(), "trusted" | "managed")
    }
}

pub fn view_from(dir: &Path) -> Result<View> {
    let mut command = Command::new("codex");
    command.arg("app-server").current_dir(dir).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.spawn().doing("start `codex`")?;
    let view = ask(&mut server, &dir.to_string_lossy());
    // npm's launcher would not pass a kill on; the server itself ends with its input.
    drop(server.stdin.take());
    let _ = server.kill().and_then(|()| server.wait());
    view
}

fn ask(server: &mut Child, dir: &str) -> Result<View> {
    let (input, output) = server.stdin.as_mut().zip(server.stdout.take()).expect("both are piped");
    let requests = [
        json!({"id": "hello", "method": "initialize", "params": {"clientInfo": super::client_info()}}),
        json!({"method": "initialized"}),
        json!({"id": "hooks", "method": "hooks/list", "params": {"cwds": [dir]}}),
        json!({"id": "config", "method": "config/read", "params": {"cwd": dir, "includeLayers": true}}),
    ];
    requests.iter().try_for_each(|request| writeln!(input, "{request}")).doing(ACTION)?;

    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it)));
    let mut results = HashMap::new();
    while !["hooks", "config"].iter().all(|&id| results.contains_key(id)) {
        let line = lines.recv_timeout(PATIENCE).map_err(|_| Error::failed(ACTION, "it gave no answer"))?;
        let reply: Value = serde_json::from_str(&line).unwrap_or_default();
        if let Some(message) = reply["error"]["message"].as_str() {
            return Err(Error::failed(ACTION, message));
        }
        results.extend(reply["id"].as_str().map(|id| (id.to_owned(), reply["result"].clone())));
    }
    let mut layers = results["config"]["layers"].as_array().into_iter().flatten();
    Ok(View {
        hooks: Vec::deserialize(&results["hooks"]["data"][0]["hooks"]).doing(ACTION)?,
        config: results["config"]["config"].clone(),
        skips_project: layers.any(|layer| layer["disabledReason"].is_string()),
    })
}
