//! The rows for commits: git's hooks, `commit`, `blame` and `task diff`.

use std::time::Duration;

use crate::repo::{Repo, output, time};
use crate::session::Session;
use crate::table::Table;

pub fn measure(repo: &Repo, rounds: usize) {
    let (session, file) = (Session::start(repo, "committer"), &repo.files[repo.files.len() - 1]);
    let peer = repo.json(&["status"])["peers"][0]["name"].as_str().unwrap().to_owned();
    let task = repo.json(&["--as", &peer, "task", "propose", "Commit", "--owner", "me"])["id"].take();
    let task = task.as_str().unwrap();
    let edit = || {
        session.prompt();
        session.edit(file);
        session.stop();
    };
    let commit_without_hooks = || {
        edit();
        output(&mut repo.git(&["add", file]));
        let time = time(&mut repo.git(&["-c", "core.hooksPath=/dev/null", "commit", "-qm", "Plain"]));
        // Catches up, so that no other row pays for this commit.
        repo.json(&["status"]);
        time
    };
    let hook = |name: &str| time(&mut repo.git(&["hook", "run", name])).saturating_sub(repo.y());

    let mut table = Table::new('Y', |_| repo.y());
    table.row("git's hooks' share of a commit", 10.0, |_| -> Duration {
        edit();
        output(&mut repo.git(&["add", file]));
        // `git commit` does this first.
        output(&mut repo.git(&["write-tree"]));
        let before = hook("pre-commit");
        output(&mut repo.git(&["-c", "core.hooksPath=/dev/null", "commit", "-qm", "Hooked"]));
        before + hook("post-commit")
    });
    table.row("git commit with no hooks, to compare", None, |_| commit_without_hooks());
    table.row("commit --task", None, |_| {
        edit();
        repo.time(&["commit", "--task", task, "-m", "One task"])
    });
    table.row("git blame, to compare", None, |_| time(&mut repo.git(&["blame", file])));
    table.row("blame", None, |_| repo.time(&["blame", file]));
    table.row("task diff", None, |_| repo.time(&["task", "diff", task]));
    table.run(rounds);
    output(&mut repo.git(&["notes", "--ref=ahub", "show"]));
}
