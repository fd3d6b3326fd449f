//! Waking Codex: through the app-server that runs the session or, where a terminal runs its own, with `codex queue`.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::agents::dialect::Payload;
use crate::agents::line::{self, Line, PATIENCE};
use crate::agents::variable;
use crate::hub::undo::Forgetting;
use crate::hub::waking::{Address, Miss, Resident};
use crate::sys::{Project, process};

/// Subcommands whose sessions end with their turn, or belong to the program that runs them.
const HEADLESS: [&str; 5] = ["exec", "e", "review", "mcp-server", "app-server"];
/// What `codex queue` needs to find the session's state.
const QUEUE_VARIABLES: [&str; 3] = ["HOME", "CODEX_HOME", "CODEX_SQLITE_HOME"];

/// It names no program, since an agent's sandbox may be able to write it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Inbox {
    Server(PathBuf),
    Queue,
}

pub fn address(session: &str, payload: &Payload<'_>) -> Address {
    // A session with no transcript is ephemeral.
    let status_file = payload.transcript_path.clone();
    let inbox = status_file.as_ref().and_then(|_| inbox(payload)).and_then(|it| serde_json::to_value(it).ok());
    Address { session: session.into(), status_file, inbox }
}

fn inbox(payload: &Payload<'_>) -> Option<Inbox> {
    let host = process::launch(&process::ancestors().find(|process| process.name == "codex")?.id)?;
    let listens_on = host.args.iter().find_map(|arg| arg.trim_start_matches("--listen=").strip_prefix("unix://"));
    if let Some(path) = listens_on.filter(|_| host.args.iter().any(|arg| arg == "app-server")) {
        let home = || variable("CODEX_HOME").or_else(|| Some(variable("HOME")? + "/.codex"));
        let path = if path.is_empty() { home()? + "/app-server-control/app-server-control.sock" } else { path.into() };
        // It is a link, to a path that is short enough for a socket.
        return std::fs::canonicalize(path).ok().filter(|path| line::answers(path)).map(Inbox::Server);
    }
    // After Esc, Codex takes nothing from its queue until the person's next prompt.
    let is_interrupted = payload.hook_event_name.as_deref() == Some("Interrupt");
    let is_headless = host.args.iter().any(|arg| HEADLESS.contains(&arg.as_str()));
    let is_runnable = || payload.cwd.as_deref().and_then(Project::discover).is_some_and(|it| may_run(&host, &it));
    (!is_interrupted && !is_headless && is_runnable()).then_some(Inbox::Queue)
}

/// A repository, or an agent that edits it, must not choose what ahub runs.
fn may_run(host: &process::Launch, project: &Project) -> bool {
    let tops = project.worktrees().into_iter().filter_map(|tree| tree.top);
    !tops.chain([project.common_dir.clone()]).any(|dir| host.program.starts_with(dir))
}

pub fn connect(resident: &Resident, project: &Project) -> Result<Line, Miss> {
    let thread = resident.address.session.clone();
    match line::inbox_of(&resident.address)? {
        Inbox::Server(socket) => through_server(&socket, thread),
        Inbox::Queue => {
            let host = resident.process.as_ref().and_then(process::launch).filter(|host| may_run(host, project));
            let host = host.ok_or_else(|| Miss::Unreachable("its own program was not found".into()))?;
            Ok(Box::new(move |text| queue(&host, &thread, text)))
        }
    }
}

/// The server has a queue too, but it stands still after Esc. If a turn has just begun, this joins it.
fn through_server(socket: &Path, thread: String) -> Result<Line, Miss> {
    let mut server = open(socket, &thread)?;
    Ok(Box::new(move |text| {
        let turn = json!({"threadId": thread, "input": [{"type": "text", "text": text}]});
        call(&mut server, "turn/start", &turn).map(drop)
    }))
}

pub fn prepare_to_forget(address: &Address) -> Result<Forgetting, Miss> {
    let Ok(Inbox::Server(socket)) = line::inbox_of(address) else {
        return Err(Miss::Unreachable(
            "this Codex has no app-server that ahub can reach, as with `--no-daemon`".into(),
        ));
    };
    let (mut server, thread) = (open(&socket, &address.session)?, address.session.clone());
    let latest = call(&mut server, "thread/turns/list", &json!({"threadId": thread, "limit": 1}))?["data"][0].take();
    if !latest["id"].is_string() || latest["status"] == "inProgress" {
        return Err(Miss::Refused("Codex is not idle".into()));
    }
    let cut = json!({"threadId": thread, "beforeTurnId": latest["id"]});
    Ok(Box::new(move || call(&mut server, "thread/revert", &cut).map(drop)))
}

fn open(socket: &Path, thread: &str) -> Result<WebSocket<UnixStream>, Miss> {
    let silent = || Miss::Unreachable("its app-server did not answer".into());
    let (mut server, _) = tungstenite::client("ws://localhost/", line::connect(socket)?).map_err(|_| silent())?;
    let hello = json!({"clientInfo": super::client_info()});
    call(&mut server, "initialize", &hello).map_err(|_| silent())?;
    server.send(Message::text(json!({"method": "initialized"}).to_string())).map_err(|_| silent())?;
    let found = call(&mut server, "thread/read", &json!({"threadId": thread})).map_err(|_| silent())?;
    if found["thread"]["status"]["type"] == "notLoaded" {
        return Err(Miss::Unreachable("its app-server has closed the session".into()));
    }
    Ok(server)
}

fn call(server: &mut WebSocket<UnixStream>, method: &str, params: &Value) -> Result<Value, Miss> {
    let silent = || Miss::Unknown("its app-server did not answer".into());
    let request = json!({"id": method, "method": method, "params": params});
    server.send(Message::text(request.to_string())).map_err(|_| silent())?;
    // News of other sessions keeps coming, so the socket's own time-out is not enough.
    let began = std::time::Instant::now();
    while began.elapsed() < PATIENCE {
        let frame = server.read().map_err(|_| silent())?;
        let mut reply: Value = serde_json::from_slice(&frame.into_data()).unwrap_or_default();
        if reply["id"] == method && reply.get("method").is_none() {
            return match reply["error"]["code"].as_i64() {
                Some(code) => Err(Miss::Refused(format!("its app-server refused it with error {code}"))),
                None => Ok(reply["result"].take()),
            };
        }
    }
    Err(silent())
}

fn queue(host: &process::Launch, thread: &str, text: &str) -> Result<(), Miss> {
    let mut command = Command::new(&host.program);
    command.arg("queue").arg(format!("--thread={thread}")).arg(format!("--message={text}"));
    let variables = host.variables.iter().filter(|(name, _)| QUEUE_VARIABLES.contains(&name.as_str()));
    command.env_clear().envs(variables.cloned());
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child =
        command.spawn().map_err(|err| Miss::Unreachable(format!("`codex queue` did not start: {}", err.kind())))?;
    if !process::wait_for_end(child.id(), Some(PATIENCE)) {
        let _ = child.kill();
    }
    match child.wait().ok().and_then(|status| status.code()) {
        Some(0) => Ok(()),
        Some(code) => Err(Miss::Unreachable(format!("`codex queue` failed with exit code {code}"))),
        None => Err(Miss::Unknown("`codex queue` did not finish".into())),
    }
}
