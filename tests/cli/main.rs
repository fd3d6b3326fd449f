//! The built binary, run as people and agents' clients run it, against real git.

#![expect(clippy::unwrap_used, reason = "a failure in a test's helper should fail the test")]

mod across;
mod api;
mod approvals;
mod bisect;
mod board;
mod briefing;
mod checks;
mod commit;
mod conflicts;
mod console;
mod convergence;
mod daemon;
mod dashboard;
mod demo;
mod doctor;
mod entrusting;
#[cfg(all(feature = "client-tests", target_os = "linux"))]
mod faults;
mod formats;
mod fuzzed;
mod git_hooks;
mod growth;
mod handover;
mod headless;
mod history;
mod hook_managers;
mod identity;
mod import;
mod interleaving;
mod landing;
mod launchers;
mod ledger;
mod libgit2;
mod limits;
mod local;
mod log;
mod mail;
mod mcp;
mod merge_oracle;
mod own_settings;
mod planning;
mod private;
mod projects;
mod quota;
mod remotes;
mod report;
mod routing;
mod settings;
mod setup;
mod snapshots;
mod steering;
mod support;
mod sync;
mod tail;
mod turns;
mod undo;
mod waking;
mod warnings;
mod watchdog;
mod worktrees;

#[test]
fn every_test_file_is_listed() {
    let listed = include_str!("main.rs");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let is_module = path.extension().is_some_and(|it| it == "rs") && name != "main";
        assert!(!is_module || listed.contains(&format!("mod {name};")), "{name} is never run");
    }
}
