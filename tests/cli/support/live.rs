//! A hub whose daemon runs, and stand-ins for the clients that it wakes.

use std::io::{Read, Write};
use std::ops::Deref;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use super::output::steady;
use super::{Session, TestEnv, eventually};

pub const TOKEN: &str = "the-inbox-token";

pub struct Live(TestEnv);

impl Live {
    pub fn new() -> Self {
        let env = TestEnv::new();
        env.ahub(&["up"]).success();
        Self(env)
    }

    pub fn daemon(&self) -> Option<Pid> {
        Pid::from_raw(self.json(&["status"])["daemon"]["pid"].as_i64()?.try_into().unwrap())
    }

    /// Kills the daemon outright, and starts another.
    pub fn crash_daemon(&self) {
        let pid = self.daemon().unwrap();
        kill_process(pid, Signal::KILL).unwrap();
        eventually("the daemon is dead", || self.daemon() != Some(pid));
        self.ahub(&["up"]).success();
    }
}

impl Deref for Live {
    type Target = TestEnv;

    fn deref(&self) -> &TestEnv {
        &self.0
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.user().in_dir("/").ahub(&["--project", self.repo().to_str().unwrap(), "kill"]);
    }
}

/// A process that ends with the test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn listen(path: &PathBuf) -> UnixListener {
    let listener = UnixListener::bind(path).unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

fn accept(listener: &UnixListener) -> Option<UnixStream> {
    let (stream, _) = listener.accept().ok()?;
    stream.set_nonblocking(false).unwrap();
    Some(stream)
}

/// Claude Code in a terminal: a process, an inbox socket, and a status file once [`Self::report`] has written one.
pub struct Claude {
    pub session: Session,
    pub process: Process,
    pub inbox: Option<UnixListener>,
    status_file: PathBuf,
}

impl Claude {
    pub fn start(env: &TestEnv, id: &str) -> Self {
        Self::start_with(env, id, &[])
    }

    pub fn start_with(env: &TestEnv, id: &str, variables: &[(&str, &str)]) -> Self {
        let process = Process(env.user().command("cat", &[]).stdin(Stdio::piped()).spawn().unwrap());
        let (pid, socket) = (process.0.id(), env.root.join(format!("{id}.sock")));
        let inbox = Some(listen(&socket));
        std::fs::create_dir_all(env.root.join("home/.claude/sessions")).unwrap();
        let actor = env.user().with("CLAUDE_PID", pid).with("CLAUDE_PROJECT_DIR", env.repo().display());
        let actor =
            actor.with("CLAUDE_CODE_MESSAGING_SOCKET", socket.display()).with("CLAUDE_CODE_MESSAGING_TOKEN", TOKEN);
        let actor = variables.iter().fold(actor, |actor, (name, value)| actor.with(name, value));
        let status_file = env.root.join(format!("home/.claude/sessions/{pid}.json"));
        Self { session: Session::new("claude", id, actor).started(), process, inbox, status_file }
    }

    pub fn report(&self, status: &str) {
        let status = json!({"status": status, "statusUpdatedAt": jiff::Timestamp::now().as_millisecond() + 1});
        std::fs::write(&self.status_file, status.to_string()).unwrap();
    }

    /// The next message on the socket, if one has come.
    pub fn try_receive(&self) -> Option<String> {
        loop {
            let mut text = String::new();
            accept(self.inbox.as_ref()?)?.read_to_string(&mut text).unwrap();
            let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            if let [auth, message] = &lines[..] {
                assert_eq!(
                    [auth, &message["type"]],
                    [&json!({"msgV": 1, "type": "auth", "token": TOKEN}), &json!("user")]
                );
                return Some(steady(message["message"]["content"].as_str().unwrap()));
            }
        }
    }

    #[track_caller]
    pub fn receive(&self) -> String {
        let mut text = None;
        eventually("a message comes", || {
            text = self.try_receive();
            text.is_some()
        });
        text.unwrap()
    }

    /// Plays the turn that the next message starts, and returns the peers' words in it.
    #[track_caller]
    pub fn wake(&self) -> String {
        let text = self.receive();
        let heard = text.clone() + &self.session.prompt_with(&text);
        assert_eq!(self.session.stop(), Value::Null);
        heard.lines().filter_map(|line| line.strip_prefix("> ")).collect::<Vec<_>>().join(", ")
    }
}

/// Codex: a shell under that name which runs the hooks, a transcript, and the socket of an app-server.
pub struct Codex {
    host: Process,
    dir: PathBuf,
    repo: PathBuf,
    server: UnixListener,
}

impl Codex {
    pub fn start(env: &TestEnv) -> Self {
        let listen = format!("unix://{}/server.sock", env.root.display());
        let program = env.root.join("codex");
        std::os::unix::fs::symlink(which::which("bash").unwrap(), &program).unwrap();
        Self::start_as(env, &program, &["app-server", "--listen", &listen])
    }

    pub fn start_as(env: &TestEnv, program: &std::path::Path, args: &[&str]) -> Self {
        let server = listen(&env.root.join("server.sock"));
        let mut command = env.user().command(program, &[&["--norc", "-s"], args].concat());
        let host = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut codex = Self { host, dir: env.root.clone(), repo: env.repo(), server };
        codex.hook("SessionStart", json!({"source": "startup"}));
        codex
    }

    pub fn hook(&mut self, event: &str, mut fields: Value) {
        fields["hook_event_name"] = event.into();
        fields["session_id"] = "thread".into();
        fields["cwd"] = self.repo.to_str().into();
        fields["transcript_path"] = self.dir.join("rollout.jsonl").to_str().into();
        std::fs::write(self.dir.join("payload"), fields.to_string()).unwrap();
        writeln!(self.host.0.stdin.as_ref().unwrap(), "ahub hook codex <../payload >/dev/null; echo").unwrap();
        self.host.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }

    pub fn transcribe(&self, payload: &Value) {
        let mut file = std::fs::File::options().append(true).create(true).open(self.dir.join("rollout.jsonl")).unwrap();
        writeln!(file, "{}", json!({"type": "event_msg", "payload": payload})).unwrap();
    }

    /// Plays the server until a turn is asked for. Returns the connection and the request, which is still unanswered.
    pub fn receive(&self) -> (WebSocket<UnixStream>, Value) {
        let mut caller = None;
        eventually("the daemon calls", || {
            caller = accept(&self.server).and_then(|stream| tungstenite::accept(stream).ok());
            caller.is_some()
        });
        let mut caller = caller.unwrap();
        loop {
            let request: Value = serde_json::from_slice(&caller.read().unwrap().into_data()).unwrap();
            if request["method"] == "turn/start" {
                return (caller, request);
            } else if request["id"] != Value::Null {
                let news = json!({"method": "configWarning", "params": {}});
                let reply = json!({"id": request["id"], "result": {"thread": {"status": {"type": "idle"}}}});
                for frame in [news, reply] {
                    caller.send(Message::text(frame.to_string())).unwrap();
                }
            }
        }
    }

    /// Answers the next request for a turn, and returns its text.
    pub fn answer(&self, mut reply: Value) -> String {
        let (mut caller, request) = self.receive();
        reply["id"] = request["id"].clone();
        caller.send(Message::text(reply.to_string())).unwrap();
        assert_eq!(request["params"]["threadId"], "thread");
        steady(request["params"]["input"][0]["text"].as_str().unwrap())
    }
}
