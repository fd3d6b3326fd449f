//! Each operation through `ahub serve`, on a connection that is kept open. `api_calls.txt` is the round of calls.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::repo::{Repo, output};
use crate::table::Table;

const CALLS: &str = include_str!("api_calls.txt");

pub struct Api {
    server: Child,
    url: String,
    agent: ureq::Agent,
    tokens: BTreeMap<&'static str, String>,
}

impl Api {
    pub fn start(repo: &Repo) -> Self {
        let token = |peer| (peer, repo.json(&["token", "new", peer, "--write"])["token"].as_str().unwrap().to_owned());
        let tokens = ["user", "ada", "bob"].map(token).into();
        let mut server = repo.ahub(&["serve", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = serde_json::from_str::<Value>(&ready).unwrap()["url"].as_str().unwrap().to_owned();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Self { server, url, agent, tokens }
    }

    /// As the caller `refused`, it is the person's call, and must be refused.
    pub fn call(&self, caller: &str, operation: &str, request: &str) -> (Value, Duration) {
        let token = self.tokens.get(caller).unwrap_or(&self.tokens["user"]);
        let post = self.agent.post(format!("{}/v1/{operation}", self.url));
        let started = Instant::now();
        let mut response = post.header("authorization", format!("Bearer {token}")).send(request).unwrap();
        let (reply, time) = (response.body_mut().read_to_string().unwrap(), started.elapsed());
        let status = response.status();
        let is_as_meant = if caller == "refused" { status.is_client_error() } else { status.is_success() };
        assert!(is_as_meant, "{operation} {request}: {reply}");
        (serde_json::from_str(&reply).unwrap(), time)
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

pub fn run(repo: &Repo, api: &Api, rounds: usize) {
    let issue = r#"{"id": "bd-1", "title": "Imported", "status": "open"}"#;
    std::fs::write(repo.beside("issues.jsonl"), issue).unwrap();
    std::fs::create_dir_all(repo.top.join(".agenthub")).unwrap();
    std::fs::write(repo.top.join(".agenthub/intents.toml"), output(&mut repo.ahub(&["order", "template"]))).unwrap();
    output(&mut repo.git(&["init", "-q", "--bare", "../remote.git"]));

    let names = RefCell::new(BTreeMap::new());
    let perform = |line: &str, round: usize| {
        let mut names = names.borrow_mut();
        names.extend([("round".to_owned(), round.to_string()), ("file".to_owned(), repo.files[round].clone())]);
        let line = names.iter().fold(line.to_owned(), |line, (name, value)| line.replace(&format!("<{name}>"), value));
        if let Some(command) = line.strip_prefix("$ ahub ") {
            return repo.time(&shlex::split(command).unwrap().iter().map(String::as_str).collect::<Vec<_>>());
        }
        let (call, kept) = line.split_once(" => ").unwrap_or((&line, ""));
        let [caller, operation, request] = call.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (reply, time) = api.call(caller, operation, request);
        if let Some((name, pointer)) = kept.split_once(' ') {
            names.insert(name.into(), reply.pointer(pointer).unwrap().to_string().trim_matches('"').into());
        }
        time
    };

    let (mut table, mut timed, mut steps) = (Table::new('Y', |_| repo.y()), BTreeSet::new(), Vec::new());
    for line in CALLS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        steps.push(line);
        let operation = line.split(' ').nth(1).unwrap();
        if !line.starts_with('$') && timed.insert(operation) {
            let name = format!("POST /v1/{operation}{}", if line.starts_with("refused") { ", refused" } else { "" });
            let (steps, perform) = (std::mem::take(&mut steps), &perform);
            table.row(&name, None, move |round| steps.iter().fold(Duration::ZERO, |_, line| perform(line, round)));
        }
    }
    assert_eq!(timed.len(), ahub::hub::OPERATIONS.len(), "api_calls.txt lacks an operation");
    table.run(rounds);
}
