//! Sync through a bare remote on the same disk, and the other commands that take in a whole history.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::repo::{Repo, output, time};
use crate::table::{Table, amount, heading, timed};
use crate::{Options, history};

const CLONES: usize = 32;
const IMPORTED: usize = 10_000;

pub fn run(options: &Options) {
    for tasks in [0, options.tasks] {
        let repo = Repo::generated(options, 30);
        output(&mut repo.git(&["clone", "-q", "--bare", ".", "../remote.git"]));
        repo.json(&["task", "propose", "First"]);
        history::write(&repo, tasks, history::READY_TASKS);
        let events = repo.json(&["sync", "../remote.git"])["pushed"].take();
        heading(&format!("Sync, with {events} events on the remote"));
        amount("A fresh clone joins", join(&repo, "other"), None, "s");
        exchanges(&repo, options.rounds.div_ceil(5));
        if tasks == 0 {
            crowd(&repo);
        } else {
            amount("doctor's replay", timed(|| repo.ahub(&["doctor"]).output()).as_secs_f64(), None, "s");
            amount("export", repo.time(&["export"]).as_secs_f64(), None, "s");
        }
    }
    import(&Repo::generated(options, 30));
}

fn in_clone(repo: &Repo, name: &str, args: &[&str]) -> Command {
    let mut command = repo.ahub(args);
    command.current_dir(repo.beside(name));
    command
}

fn join(repo: &Repo, name: &str) -> f64 {
    output(&mut repo.git(&["clone", "-q", "../remote.git", &format!("../{name}")]));
    time(&mut in_clone(repo, name, &["sync", "origin"])).as_secs_f64()
}

fn exchanges(repo: &Repo, rounds: usize) {
    let other = |args: &[&str]| time(&mut in_clone(repo, "other", args));
    let mut table = Table::new('Y', |_| repo.y());
    table.row("git push of one commit", None, |_| {
        output(&mut repo.git(&["commit", "-q", "--allow-empty", "-m", "More"]));
        time(&mut repo.git(&["push", "-q", "../remote.git", "HEAD"]))
    });
    table.row("sync, one event to push", None, |_| {
        repo.json(&["task", "propose", "Here"]);
        repo.time(&["sync"])
    });
    table.row("sync, one to fetch and one to push", None, |_| {
        other(&["task", "propose", "There"]);
        other(&["sync"])
    });
    table.row("sync, one to fetch", None, |_| repo.time(&["sync"]));
    table.row("sync, nothing new", None, |_| repo.time(&["sync"]));
    table.run(rounds);
}

/// Every clone has one new event, and all start at the same moment.
fn crowd(repo: &Repo) {
    let names: Vec<_> = (0..CLONES).map(|number| format!("clone{number}")).collect();
    for name in &names {
        join(repo, name);
        output(&mut in_clone(repo, name, &["task", "propose", name]));
    }
    let mut retries = Vec::new();
    let mut round = || {
        let start = |name: &String| in_clone(repo, name, &["--json", "sync"]).stdout(Stdio::piped()).spawn().unwrap();
        for sync in names.iter().map(start).collect::<Vec<_>>() {
            let reply: Value = serde_json::from_slice(&sync.wait_with_output().unwrap().stdout).unwrap();
            retries.push(reply["retries"].as_f64().unwrap());
        }
    };
    let (published, converged) = (timed(&mut round), timed(&mut round));
    let tips = names.iter().map(|name| output(&mut in_clone(repo, name, &["git", "rev-parse", "refs/ahub/log"])));
    assert_eq!(tips.collect::<std::collections::BTreeSet<_>>().len(), 1);
    heading(&format!("{CLONES} clones pushing at once"));
    amount("Until the remote has it all", published.as_secs_f64(), None, "s");
    amount("Until every clone has it all", (published + converged).as_secs_f64(), None, "s");
    amount("Retries in all", retries.iter().sum(), None, "");
    amount("Retries of the unluckiest", retries.iter().copied().fold(0.0, f64::max), None, "");
}

/// Epics of a hundred, each task blocked by the one before, and each with a comment.
fn import(repo: &Repo) {
    let line = |number: usize| {
        let link = |to: usize, kind| json!({"depends_on_id": format!("b-{to}"), "type": kind});
        let links = [
            (!number.is_multiple_of(100), number / 100 * 100, "parent-child"),
            (number % 100 > 1, number.max(1) - 1, "blocks"),
        ];
        let links: Vec<_> = links.into_iter().filter(|it| it.0).map(|(_, to, kind)| link(to, kind)).collect();
        let issue = json!({"id": format!("b-{number}"), "title": format!("Case {number}"), "description": "Some words. ".repeat(20),
            "status": if number % 100 < 50 { "closed" } else { "open" }, "dependencies": links, "comments": [{"text": "Seen"}]});
        format!("{issue}\n")
    };
    std::fs::write(repo.beside("beads.jsonl"), (0..IMPORTED).map(line).collect::<String>()).unwrap();
    heading("Import");
    let seconds = repo.time(&["import", "beads", "../beads.jsonl"]).as_secs_f64();
    amount(&format!("{IMPORTED} tasks from Beads"), seconds, 2.0, "s");
}
