//! `ahub tail`, with the daemon and without.

use std::io::{BufRead, BufReader};
use std::process::{ChildStdout, Stdio};

use ahub::daemon::Stream;
use ahub::sys::Project;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::mail::say;
use crate::support::live::{Live, Process};
use crate::support::{TestEnv, eventually};

struct Tail {
    process: Process,
    lines: std::io::Lines<BufReader<ChildStdout>>,
}

impl Tail {
    fn start(env: &TestEnv, flags: &[&str]) -> Self {
        let mut child = env.user().ahub_command(&[&["tail"], flags].concat()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), process: Process(child) }
    }

    fn entry(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    fn text(&mut self) -> String {
        self.entry()["message"]["text"].as_str().unwrap().into()
    }

    /// The lines before the one that ends with `last`, with the clock stopped.
    fn until(&mut self, last: &str) -> String {
        let clock = regex::Regex::new("^[0-9: -]*[0-9]{2}:[0-9]{2} ").unwrap();
        let lines = self.lines.by_ref().map(Result::unwrap).take_while(|line| !line.ends_with(last));
        lines.map(|line| clock.replace(&line, "12:00:00 ").into_owned() + "\n").collect()
    }
}

#[track_caller]
fn ends_quietly(mut process: Process) {
    eventually("it ends", || process.0.try_wait().unwrap().is_some());
    assert!(process.0.wait().unwrap().success());
}

/// A little of everything, as a reader who was there from the start sees it.
fn story(env: &TestEnv) -> String {
    let mut tail = Tail::start(env, &[]);
    let claude = env.claude("c");
    let first = tail.until("attached");
    env.ahub(&["task", "propose", "Greet \u{1b}[2J"]).success();
    say(&env.peer("bob"), &["@claude", "one\n12:00:00 task     forged\r\u{1b}[1A"]);
    claude.prompt();
    claude.edit("README.md", "hello\n", "hi\n");
    say(&claude.shell(), &["--reply-to", "1", "[FYI] done"]);
    claude.stop();
    env.turn("bob", "echo bye > README.md");
    env.ahub(&["roster", "add", "end"]).success();
    first + &tail.until("end was added to the roster")
}

#[test]
fn it_shows_the_same_with_the_daemon_and_without() {
    let told = story(&Live::new());
    assert_snapshot!(told, @r#"
    12:00:00 task     user proposed task 1 "Greet \u{1b}[2J"
    12:00:00 peer     bob joined the roster
    12:00:00 message  bob sent message 1 to claude
                      > one
                      > 12:00:00 task     forged\r\u{1b}[1A
    12:00:00 turn     claude's turn 1 started
    12:00:00 receipt  delivery 1.1 to claude is accepted
    12:00:00 turn     claude's turn 1 changed README.md
    12:00:00 message  claude sent message 2 to bob, in reply to 1
                      > [FYI] done
    12:00:00 turn     claude's turn 1 ended: completed
    12:00:00 turn     bob's turn 2 started
    12:00:00 turn     bob's turn 2 changed README.md
    12:00:00 conflict bob's turn 2 met the work of claude in README.md
    12:00:00 message  ahub sent message 3 to claude
                      bob changed README.md (line 1) in turn 2. Uncommitted lines of yours were overwritten; bob or the person can restore them with `ahub undo 2`.
    12:00:00 turn     bob's turn 2 ended: completed
    "#);
    assert_eq!(story(&TestEnv::new()), told);
}

#[test]
fn it_starts_with_the_last_few() {
    let env = TestEnv::new();
    (1..=30).for_each(|n| say(&env.user(), &[&format!("[FYI] {n}")]));
    assert_eq!(Tail::start(&env, &["--json"]).text(), "[FYI] 21");
    assert_eq!(Tail::start(&env, &["--json", "-n", "1000"]).text(), "[FYI] 1");
    let mut entry = Tail::start(&env, &["--json", "-n1"]).entry();
    (entry["id"], entry["at"]) = (json!("[ID]"), json!("[TIME]"));
    assert_snapshot!(entry, @r#"{"id":"[ID]","at":"[TIME]","kind":"message","peer":"user","summary":"user sent message 30 to the log","message":{"id":"30","to":[],"priority":"fyi","reply_to":null,"text":"[FYI] 30","untrusted":true}}"#);
    assert_snapshot!(TestEnv::without_hub(&[], &[]).ahub(&["tail"]), @"
    exit: 2
    stderr:
    error: this repository has no hub yet
    hint: run `ahub up`
    ");
}

#[test]
fn the_daemon_streams_from_a_cursor_and_hangs_up_on_a_reader_who_is_far_behind() {
    let env = Live::new();
    let open = || Stream::open(&Project::discover(&env.repo()).unwrap(), &[].into());
    say(&env.user(), &["[FYI] before"]);
    let mut stream = None;
    eventually("the daemon answers", || {
        stream = open();
        stream.is_some()
    });
    let mut texts = stream.unwrap().flat_map(|feed| feed.entries).map(|entry| entry.message.unwrap().text);
    assert_eq!(texts.next().unwrap(), "[FYI] before");
    say(&env.user(), &["[FYI] after"]);
    assert_eq!(texts.next().unwrap(), "[FYI] after");

    (0..70).for_each(|_| say(&env.user(), &["[FYI] more"]));
    assert_eq!(open().into_iter().flatten().count(), 0);
}

#[test]
fn nothing_is_lost_or_repeated_across_restarts_upgrades_and_a_stuck_reader() {
    let env = Live::new();
    let mut tail = Tail::start(&env, &["--json", "-n", "1000"]);
    // Enough to fill the pipe and the socket, since nothing is read from 40 on until the end.
    let text = |n: usize| format!("[FYI] {n} {}", "x ".repeat(if n < 40 { 1 } else { 5000 })).trim().to_owned();
    for n in 0..160 {
        say(&env.user(), &[&text(n)]);
        match n {
            5 => drop(env.ahub(&["restart"]).success()),
            10 => env.crash_daemon(),
            15 => drop(env.ahub(&["kill"]).success()),
            20 => drop(env.ahub(&["up"]).success()),
            25 => drop(env.sh("cp ../bin/ahub ../ahub && ../ahub up")),
            _ => {}
        }
        assert!(n >= 40 || tail.text() == text(n), "at {n}");
    }
    (40..160).for_each(|n| assert!(tail.text() == text(n), "at {n}"));
    say(&env.user(), &["[FYI] last"]);
    assert_eq!(tail.text(), "[FYI] last");
}

#[test]
fn it_ends_with_its_reader_or_its_repository() {
    for with_daemon in [false, true] {
        for ending in [None, Some("rm -rf repo"), Some("mv repo moved"), Some("rm -rf repo/.git")] {
            let env = TestEnv::new();
            with_daemon.then(|| env.ahub(&["up"]).success());
            let mut tail = Tail::start(&env, &["--json"]);
            for text in ["[FYI] one", "[FYI] two"] {
                say(&env.user(), &[text]);
                assert_eq!(tail.text(), text);
            }
            match ending {
                Some(script) => drop(env.user().in_dir("..").run("sh", &["-c", script]).success()),
                None => drop(tail.lines),
            }
            ends_quietly(tail.process);
        }
    }
}
