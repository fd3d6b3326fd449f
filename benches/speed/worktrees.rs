//! The rows for work across work trees and history: warnings, `conflicts`, `worktree`, `bisect` and `land`.

use std::fmt::Write;
use std::fs::{self, File};
use std::time::Duration;

use crate::Options;
use crate::repo::{Repo, output, time};
use crate::session::Session;
use crate::table::{Table, heading, timed};

/// How far the main work tree has moved on since the other branched off.
const COMMITS_AHEAD: usize = 500;

pub fn run(options: &Options) {
    for (files, commits) in [(2000, 1000), (100_000, 50_000)] {
        let repo = Repo::generated(options, files);
        write_history(&repo, commits);
        repo.json(&["up"]);
        heading(&format!("{files} files, {commits} commits"));
        crate::commits::measure(&repo, options.rounds.div_ceil(10));
        heading(&format!(
            "Two work trees of {files} files, {commits} commits, {COMMITS_AHEAD} of them on one side only"
        ));
        measure(&repo, options.rounds);
        measure_landing(&repo, options.rounds.div_ceil(10));
    }
}

/// Each commit rewrites one of the last thousand files.
fn write_history(repo: &Repo, commits: usize) {
    let (branch, mut stream) = (output(&mut repo.git(&["symbolic-ref", "HEAD"])), String::new());
    let first = output(&mut repo.git(&["rev-parse", "HEAD"]));
    let start = jiff::Timestamp::now().as_second();
    for (number, file) in (start..).zip(repo.files.iter().rev().take(1000).cycle()).take(commits) {
        let (from, text) =
            (if number == start { format!("from {first}") } else { String::new() }, format!("{number}\n"));
        let when = number - i64::try_from(commits).unwrap();
        write!(stream, "commit {branch}committer B <b@example.com> {when} +0000\ndata 0\n{from}").unwrap();
        write!(stream, "M 100644 inline {file}\ndata {}\n{text}\n", text.len()).unwrap();
    }
    fs::write(repo.beside("history"), stream).unwrap();
    output(repo.git(&["fast-import", "--quiet"]).stdin(File::open(repo.beside("history")).unwrap()));
    for args in [&["reset", "-q", "--hard"][..], &["gc", "-q"]] {
        output(&mut repo.git(args));
    }
}

fn measure(repo: &Repo, rounds: usize) {
    let from = format!("HEAD~{COMMITS_AHEAD}");
    let added = repo.time(&["worktree", "add", "api", "--from", &from]);
    let (committed, uncommitted, untouched) = (&repo.files[..10], &repo.files[10..20], &repo.files[20..30]);
    let ahead = &repo.files[repo.files.len() - 1000..][..10];
    let turn = |dir: &str, peer: &str, script: &str| {
        let mut command = repo.ahub(&["--project", dir, "run", "--as", peer, "--", "/bin/sh", "-ec", script]);
        output(&mut command)
    };
    let append =
        |files: &[String], text: &str| format!("for file in {}; do echo {text} >> $file; done", files.join(" "));
    turn(".worktrees/api", "other", &format!("{}; git commit -qam work", append(committed, "theirs")));
    turn(".worktrees/api", "other", &append(uncommitted, "theirs"));
    let session = Session::start(repo, "measured");
    session.prompt();
    session.stop();
    rustix::fs::sync();

    let mut table = Table::new('Y', |_| repo.y());
    let cases = [
        ("the same on both branches", untouched, None),
        ("changed on this branch only", ahead, None),
        ("with a history warning", committed, Some("history")),
        ("with a warning from the other work tree", uncommitted, Some("changed")),
    ];
    for (case, files, reason) in cases {
        assert_eq!(repo.json(&["check-path", &files[0]])["warnings"][0]["reason"].as_str(), reason);
        table.row(&format!("check-path, {case}"), 2.0, move |round| repo.time(&["check-path", &files[round % 10]]));
    }
    table.row("check-path --hook, with a history warning", 2.0, |round| {
        session.run(&["check-path", "--hook"], "PreToolUse", &session.edit_call(&committed[round % 10]).0)
    });
    table.row("worktree list", None, |_| repo.time(&["worktree", "list"]));
    table.run(rounds);

    for number in 0..16 {
        turn(".", "local", &append(&repo.files[number + 5..][..1], if number == 6 { "broken" } else { "ours" }));
    }
    let conflicts = |_| {
        let mut command = repo.ahub(&["conflicts"]);
        timed(|| assert_eq!(command.output().unwrap().status.code(), Some(1)))
    };
    for (state, command) in [("up", "status"), ("stopped", "kill")] {
        repo.json(&[command]);
        let mut table = Table::new('B', |_| repo.b());
        table.row(&format!("conflicts, 15 of them, daemon {state}"), None, conflicts);
        table.run(rounds.div_ceil(10));
    }

    let check = format!("while read -r line; do test \"$line\" != broken; done < {}", repo.files[11]);
    let bisected = time(repo.ahub(&["bisect", "--", "/bin/sh", "-ec", &check]).env("TMPDIR", repo.beside("")));
    output(&mut repo.git(&["-C", ".worktrees/api", "commit", "-qam", "rest"]));
    let removed = repo.time(&["worktree", "remove", "api", "--keep-branch"]);
    let by_git = [&["worktree", "add", "-q", "--detach", "../plain", &from][..], &["worktree", "remove", "../plain"]];
    let [git_added, git_removed] = by_git.map(|args| time(&mut repo.git(args)));
    once("worktree add", added, git_added, "git worktree add");
    once("worktree remove", removed, git_removed, "git worktree remove");
    once("bisect of 16 turns, with an instant command", bisected, git_added + git_removed, "the two together");
}

fn measure_landing(repo: &Repo, rounds: usize) {
    repo.json(&["settings", "set", "checks.implement", "true"]);
    repo.json(&["worktree", "add", "fix"]);
    let in_branch = |args: &[&str]| repo.time(&[&["--project", ".worktrees/fix", "--as", "fixer"], args].concat());
    let finish = |round: usize| {
        let task = repo.json(&["task", "propose", "Fix"])["id"].as_str().unwrap().to_owned();
        in_branch(&["task", "accept", &task]);
        let script = format!("echo {round} >> {}; git commit -qam fix", repo.files[40]);
        in_branch(&["run", "--", "/bin/sh", "-ec", &script]);
        let time = in_branch(&["task", "done", &task, "--summary", "Fixed"]);
        repo.json(&["review", &task, "approved"]);
        (task, time)
    };
    // The first check fills the kept checkout.
    finish(0);
    let mut table = Table::new('B', |_| repo.b());
    table.row("task done, with an instant check", None, |round| finish(round).1);
    table.row("land, with an instant check", None, |round| repo.time(&["land", &finish(round).0]));
    table.row("deliverables", None, |_| repo.time(&["deliverables"]));
    table.run(rounds);
}

/// A row that is too slow to repeat.
fn once(work: &str, time: Duration, yardstick: Duration, name: &str) {
    println!("  {work:<52} {:>7} ms {:7.2} times {name}, one run", time.as_millis(), time.div_duration_f64(yardstick));
}
