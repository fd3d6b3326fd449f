//! Other tools doing the nearest work, in the same rounds as ahub.

use std::fs::{self, File};
use std::path::Path;

use serde_json::json;

use crate::repo::{Repo, append, output, time};
use crate::table::Table;

pub fn hcom<'a>(table: &mut Table<'a>, repo: &'a Repo, program: &'a Path) {
    let hcom = move |args: &[&str]| repo.command(program, args);
    output(&mut hcom(&["start", "--as", "reader"]));
    let payload = repo.beside("hcom-payload");
    fs::write(&payload, json!({"session_id": "s", "tool_name": "Read", "tool_input": {}}).to_string()).unwrap();
    table.row("hcom's hook, for a session that has not joined", None, move |_| {
        time(hcom(&["post"]).stdin(File::open(&payload).unwrap()))
    });
    table.row("hcom send", None, move |round| {
        time(&mut hcom(&["send", "--from", "bench", "@reader", "--", &format!("Message {round}")]))
    });
}

/// In a copy of the tree, since jj would move the repository's HEAD.
pub fn jj<'a>(table: &mut Table<'a>, repo: &'a Repo, program: &'a Path) {
    let copy = repo.beside("jj");
    output(&mut repo.git(&["checkout-index", "--all", &format!("--prefix={}/", copy.display())]));
    let jj = move |args: &[&str]| time(repo.command(program, args).current_dir(repo.beside("jj")));
    jj(&["git", "init", "--no-colocate"]);
    jj(&["util", "snapshot"]);
    rustix::fs::sync();
    table.row("jj's snapshot, 3 files changed", None, move |_| {
        append(&copy, &repo.files[..3]);
        jj(&["util", "snapshot"])
    });
}
