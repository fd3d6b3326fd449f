//! The rows for mail that involve a live client: waking an idle one, and sending through MCP.

use std::io::Read;
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::mcp::Server;
use crate::repo::Repo;
use crate::session::Session;
use crate::table::Table;

pub fn run(repo: &Repo, rounds: usize) {
    // Elsewhere, since a socket's path must be short.
    let dir = tempfile::tempdir().unwrap();
    let socket = dir.path().join("inbox");
    let inbox = UnixListener::bind(&socket).unwrap();
    let sleeper = Session::start_with_inbox(repo, "sleeper", Some(socket));
    let peers = repo.json(&["status"])["peers"].take();
    let name = peers.as_array().unwrap().iter().find(|peer| peer["wakeable"] == true).unwrap()["name"].clone();
    let recipient = format!("@{}", name.as_str().unwrap());

    repo.json(&["roster", "add", "listener"]);
    repo.lift_limits();
    let mut server = Server::start(repo, "sender");

    let mut table = Table::new('Y', |_| repo.y());
    table.row("say, until the idle agent's client has it", 10.0, |round| {
        let mut say = repo.ahub(&["say", &recipient, &format!("Message {round}")]);
        let (time, text) = until_received(&inbox, say.stdout(Stdio::null()));
        sleeper.prompt_with(&text);
        sleeper.stop();
        time
    });
    table.row("hub_send, to a server that is running", 3.0, move |round| {
        let (time, _) = server.call("hub_send", &json!({"to": ["listener"], "text": format!("Message {round}")}));
        repo.json(&["--as", "listener", "inbox"]);
        time
    });
    table.run(rounds);
}

fn until_received(inbox: &UnixListener, say: &mut std::process::Command) -> (Duration, String) {
    let started = Instant::now();
    let mut sender = say.spawn().unwrap();
    let mut lines = String::new();
    // Hooks connect too, and say nothing.
    while lines.is_empty() {
        inbox.accept().unwrap().0.read_to_string(&mut lines).unwrap();
    }
    let time = started.elapsed();
    assert!(sender.wait().unwrap().success());
    let message: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    (time, message["message"]["content"].as_str().unwrap().into())
}
