//! The rows that are measured in B, and the daemon's own cost.

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::repo::{Repo, output};
use crate::session::Session;
use crate::table::{Table, amount, heading};
use crate::{Options, peers};

pub fn run(options: &Options) {
    match &options.tree {
        Some(tree) => measure(&Repo::copied(options, tree), options),
        None => [20_000, 100_000].into_iter().for_each(|files| measure(&Repo::generated(options, files), options)),
    }
}

fn measure(repo: &Repo, options: &Options) {
    let files = output(&mut repo.git(&["ls-files"])).lines().count();
    let (rounds, is_huge) = (options.rounds.div_ceil(4), files > 50_000);
    let first = repo.time(&["up"]);
    let session = Session::start(repo, "measured");

    heading(&format!("{files} files, daemon up (`ahub up` took {} ms)", first.as_millis()));
    let mut table = hooks(repo, &session, if is_huge { 0.03 } else { 0.1 });
    table.row("Hook with a snapshot, after git rewrote its index", None, |_| {
        session.prompt();
        output(&mut repo.git(&["update-index", "--force-write-index"]));
        let time = session.shell(&[])[0];
        session.stop();
        time
    });
    table.row("undo of a 10-file turn", 0.25, |_| {
        session.prompt();
        session.shell(&repo.files[10..20]);
        session.stop();
        let turn = &repo.json(&["turns", "--limit", "1"])["turns"][0];
        assert_eq!(turn["files"].as_array().unwrap().len(), 10);
        repo.time(&["undo", turn["id"].as_str().unwrap(), "--yes"])
    });
    options.jj.iter().for_each(|program| peers::jj(&mut table, repo, program));
    table.run(rounds);
    daemon(&repo.json(&["status"])["daemon"]["pid"].to_string(), (!is_huge).then_some(15.0));

    repo.json(&["kill"]);
    heading(&format!("{files} files, daemon stopped"));
    hooks(repo, &session, 0.5).run(rounds);
}

fn hooks<'a>(repo: &'a Repo, session: &'a Session, target: f64) -> Table<'a> {
    let mut table = Table::new('B', |_| {
        repo.append(&repo.files[..3]);
        repo.b()
    });
    table.row("One flush", None, |_| repo.flush());
    table.row("Hook at the start of a turn", None, |_| session.prompt());
    table.row("Hook before a command, 3 files changed", target, |_| {
        repo.append(&repo.files[..3]);
        session.shell(&[])[0]
    });
    table.row("Hook after a command that changed 3 files, stored", target, |_| session.shell(&repo.files[3..6])[1]);
    table.row("Hook at the end of a turn, sealed", None, |_| session.stop());
    table
}

fn daemon(pid: &str, megabytes: Option<f64>) {
    let kilobytes: f64 = output(Command::new("ps").args(["-o", "rss=", "-p", pid])).trim().parse().unwrap();
    amount("The daemon, resident", kilobytes / 1024.0, megabytes, "MB");

    let wake_ups = || -> Option<u32> {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let statuses: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok()).collect();
        statuses
            .lines()
            .filter_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))
            .map(|it| it.trim().parse::<u32>().ok())
            .sum()
    };
    // Tokio lets an unused thread go after ten seconds.
    std::thread::sleep(Duration::from_secs(11));
    let before = wake_ups();
    std::thread::sleep(Duration::from_secs(5));
    if let Some((before, after)) = before.zip(wake_ups()) {
        amount("The daemon's wake-ups in 5 idle seconds", (after - before).into(), 0.0, "");
    }
}
