//! The rows that are measured in Y: hooks without a snapshot, the board, mail and the log.

use std::time::Duration;

use serde_json::json;

use crate::repo::{Repo, output};
use crate::session::{Session, tool};
use crate::table::{Table, amount, heading, timed};
use crate::{Options, history, mail, peers};

const FILES: usize = 2000;
const WRITERS: u32 = 16;
const WRITES_EACH: u32 = 20;

pub fn new_hub(options: &Options) {
    let repo = hub_with(options, 0);
    heading(&format!("A new hub, with {} tasks ready", history::READY_TASKS));
    commands(&repo, options);

    let mut table = Table::new('Y', |_| (0..WRITES_EACH).map(|_| repo.y()).sum::<Duration>() / WRITES_EACH);
    table.row("16 writers at once, time for each write", 2.5, |_| many_writers(&repo));
    table.run(options.rounds.div_ceil(20));

    output(&mut repo.ahub(&["git", "repack", "-adq"]));
    let sizes = output(&mut repo.ahub(&["git", "count-objects", "-v"]));
    let kilobytes: f64 = sizes.lines().find_map(|line| line.strip_prefix("size-pack: ")).unwrap().parse().unwrap();
    let events = ahub::store::Log::new(repo.top.join(".git/ahub")).state().unwrap().sequence();
    amount(
        "The log on disk once packed, for each event",
        kilobytes / f64::from(u32::try_from(events).unwrap()),
        1.0,
        "KB",
    );
}

pub fn long_history(options: &Options) {
    let repo = hub_with(options, options.tasks);
    heading(&format!("The same, with {} finished tasks and {} touches on record", options.tasks, options.tasks * 10));
    commands(&repo, options);
}

fn hub_with(options: &Options, finished_tasks: usize) -> Repo {
    let repo = Repo::generated(options, FILES);
    repo.json(&["up"]);
    history::write(&repo, finished_tasks, history::READY_TASKS);
    repo
}

fn commands(repo: &Repo, options: &Options) {
    // The other session has live work, as it would whenever a warning is possible.
    let (session, other) = (Session::start(repo, "measured"), Session::start(repo, "other"));
    other.prompt();
    for file in &repo.files[..20] {
        other.edit(file);
    }
    session.prompt();
    let file = |round: usize| repo.files[20 + round % 10].as_str();
    let propose = |title: &str| repo.json(&["task", "propose", title])["id"].as_str().unwrap().to_owned();
    let shown = propose("To be shown");
    repo.json(&["roster", "add", "reader"]);
    repo.json(&["roster", "add", "owner"]);

    let mut table = Table::new('Y', |_| repo.y());
    table.row("One flush", None, |_| repo.flush());
    table.row("Hook that records nothing", 2.0, |_| {
        session.hook("PostToolUse", &tool("Read", &json!({"file_path": file(0)})))
    });
    table.row("check-path", 2.0, |round| repo.time(&["check-path", &repo.files[30 + round]]));
    table.row("check-path --hook", 2.0, |round| {
        session.run(&["check-path", "--hook"], "PreToolUse", &session.edit_call(&repo.files[30 + round]).0)
    });
    table.row("Both hooks of one edit, content stored", 8.0, |round| {
        if round % 10 == 9 {
            session.stop();
            session.prompt();
        }
        session.edit(file(round)).iter().sum()
    });
    table.row("say", 3.0, |round| {
        let time = repo.time(&["say", "@reader", &format!("Message {round}")]);
        // The first takes the message and the second completes it, which leaves the inbox empty.
        (0..2).for_each(|_| drop(repo.json(&["--as", "reader", "inbox"])));
        time
    });
    table.row("task propose", 3.0, |round| repo.time(&["task", "propose", &format!("Task {round}")]));
    table.row("task accept", 3.0, |_| {
        let task = propose("To be claimed");
        let time = repo.time(&["--as", "owner", "task", "accept", &task]);
        repo.json(&["task", "cancel", &task, "--reason", "Measured"]);
        repo.json(&["--as", "owner", "inbox"]);
        time
    });
    table.row("task show", 3.0, |_| repo.time(&["task", "show", &shown]));
    table.row("board --ready --limit 20", 3.0, |_| repo.time(&["board", "--ready", "--limit", "20"]));
    table.row("An empty inbox", 3.0, |_| repo.time(&["--as", "reader", "inbox"]));
    options.hcom.iter().for_each(|program| peers::hcom(&mut table, repo, program));
    table.run(options.rounds);
    mail::run(repo, options.rounds);
}

fn many_writers(repo: &Repo) -> Duration {
    let count = || repo.json(&["board", "--all"])["tasks"].as_array().unwrap().len();
    let before = count();
    let write = || (0..WRITES_EACH).map(|_| repo.time(&["task", "propose", "One of many"])).sum::<Duration>();
    let time = timed(|| std::thread::scope(|scope| (0..WRITERS).for_each(|_| drop(scope.spawn(write)))));
    assert_eq!(count() - before, (WRITERS * WRITES_EACH) as usize);
    time / (WRITERS * WRITES_EACH)
}
