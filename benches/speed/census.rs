//! Every everyday command, hook and MCP tool, as the history and the team grow. It is there to find what does not scale.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::mcp::Server;
use crate::repo::Repo;
use crate::session::{Session, tool};
use crate::table::heading;
use crate::{Options, history};

const COMMANDS: &str = include_str!("census.txt");
const PEERS: usize = 32;

/// Each row's times, in the order in which the rows first ran.
#[derive(Default)]
struct Times(Vec<(String, Vec<Duration>)>);

impl Times {
    fn add(&mut self, work: &str, time: Duration) {
        match self.0.iter_mut().find(|(known, _)| known == work) {
            Some((_, times)) => times.push(time),
            None => self.0.push((work.into(), vec![time])),
        }
    }

    fn median(&self, row: usize) -> Duration {
        let mut times = self.0[row].1.clone();
        times.sort();
        times[times.len() / 2]
    }
}

pub fn run(options: &Options) {
    let repo = options.tree.as_ref().map_or_else(|| Repo::generated(options, 2000), |tree| Repo::copied(options, tree));
    repo.json(&["up"]);
    repo.lift_limits();
    for name in ["owner", "helper"] {
        repo.json(&["roster", "add", name]);
    }
    let (mut columns, mut round, mut tasks) = (Vec::new(), 0, 0);
    let mut measure = |title: String| {
        let mut times = Times::default();
        for _ in 0..options.rounds.div_ceil(20) {
            round += 1;
            (0..10).for_each(|_| times.add("Y", repo.y()));
            commands(&repo, round, &mut times);
            hooks(&repo, round, &mut times);
            tools(&repo, round, &mut times);
        }
        columns.push((title, times));
    };
    for size in [100, options.tasks, options.tasks * 10] {
        history::write(&repo, size - tasks, if tasks == 0 { history::READY_TASKS } else { 0 });
        tasks = size;
        measure(format!("{size} tasks"));
    }
    let team: Vec<_> = (2..PEERS).map(|number| Session::start(&repo, &format!("peer {number}"))).collect();
    for (session, file) in team.iter().zip(repo.files.iter().rev()) {
        session.prompt();
        session.edit(file);
    }
    measure(format!("{PEERS} peers"));
    repo.json(&["kill"]);
    measure("no daemon".into());

    let events = ahub::store::Log::new(repo.top.join(".git/ahub")).state().unwrap().sequence();
    heading(&format!("In Y. Each column adds to the one before, and the last has {events} events"));
    print(&columns);
}

fn print(columns: &[(String, Times)]) {
    let line = |work: &str, cell: &dyn Fn(&(String, Times)) -> String| {
        println!("  {work:<52}{}", columns.iter().map(|it| format!("{:>14}", cell(it))).collect::<Vec<_>>().concat());
    };
    line("", &|(title, _)| title.clone());
    line("Y, in ms", &|(_, times)| format!("{:.2}", times.median(0).as_secs_f64() * 1000.0));
    for (row, (work, _)) in columns[0].1.0.iter().enumerate().skip(1) {
        line(work, &|(_, times)| format!("{:.1}", times.median(row).div_duration_f64(times.median(0))));
    }
}

fn commands(repo: &Repo, round: usize, times: &mut Times) {
    let files = &repo.files[round % 20..];
    let mut values = HashMap::from([("N", round.to_string()), ("F", files[0].clone()), ("G", files[1].clone())]);
    for line in COMMANDS.lines().filter(|line| !line.starts_with('#')) {
        let step = line.trim_start_matches("- ");
        let (name, work) = step.split_once(" = ").map_or((None, step), |(name, work)| (Some(name), work));
        let filled =
            values.iter().fold(work.to_owned(), |text, (name, value)| text.replace(&format!("${name}"), value));
        let mut command = repo.ahub(name.map_or(&[], |_| &["--json"]));
        let started = Instant::now();
        let output = command.args(shlex::split(&filled).unwrap()).output().unwrap();
        if step == line {
            times.add(work, started.elapsed());
        }
        assert!(matches!(output.status.code(), Some(0 | 1)), "{filled}: {}", String::from_utf8_lossy(&output.stderr));
        if let Some(name) = name {
            let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
            values.insert(name, reply.pointer("/turns/0").unwrap_or(&reply)["id"].as_str().unwrap().into());
        }
    }
}

fn hooks(repo: &Repo, round: usize, times: &mut Times) {
    let (started, file) = (Instant::now(), &repo.files[30 + round % 10]);
    let session = Session::start(repo, &format!("census {round}"));
    times.add("hook: session start", started.elapsed());
    times.add("hook: prompt", session.prompt());
    let read = session.call(tool("Read", &json!({"file_path": file})), || Value::Null);
    let calls = [("a read", read), ("an edit", session.edit(file)), ("a command", session.shell(&repo.files[40..43]))];
    for (call, [before, after]) in calls {
        times.add(&format!("hook: before {call}"), before);
        times.add(&format!("hook: after {call}"), after);
    }
    times.add("hook: stop", session.stop());
    times.add("hook: session end", session.hook("SessionEnd", &json!({"reason": "other"})));
}

fn tools(repo: &Repo, round: usize, times: &mut Times) {
    let mut servers = ["owner", "helper"].map(|peer| Server::start(repo, peer));
    let mut call = |peer: usize, tool: &str, arguments: Value| {
        let (time, mut answer) = servers[peer].call(tool, &arguments);
        times.add(tool, time);
        answer["id"].take()
    };
    let id = call(0, "hub_task_propose", json!({"title": format!("By tool {round}")}));
    call(1, "hub_task_accept", json!({"id": id}));
    call(1, "hub_task_decline", json!({"id": id}));
    call(0, "hub_task_accept", json!({"id": id}));
    call(0, "hub_task_list", json!({}));
    call(0, "hub_task_show", json!({"id": id}));
    call(0, "hub_checkpoint", json!({"id": id, "text": "Half way"}));
    call(0, "hub_task_done", json!({"id": id, "summary": "Done"}));
    call(1, "hub_review", json!({"id": id, "verdict": "approved"}));
    call(0, "hub_remember", json!({"text": format!("By tool {round}"), "kind": "finding"}));
    call(0, "hub_send", json!({"to": ["helper"], "text": format!("By tool {round}")}));
    call(1, "hub_inbox", json!({}));
    call(0, "hub", json!({"args": ["status"]}));
}
