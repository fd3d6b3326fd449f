//! `cargo bench`: times whole cold processes against git's own, and prints each figure beside its target.
//!
//! `docs/speed.md` explains the rows.

#![expect(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and stops at any failure")]

mod api;
mod browser;
mod census;
mod clones;
mod commits;
mod history;
mod hub;
mod mail;
mod mcp;
mod peers;
mod repo;
mod session;
mod snapshots;
mod table;
mod web;
mod worktrees;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Time snapshots and the census on a copy of this source tree, in place of the generated ones
    #[arg(long)]
    tree: Option<PathBuf>,
    /// Time this copy of hcom beside the hooks and `say`. It checks for updates, so run it with no network
    #[arg(long)]
    hcom: Option<PathBuf>,
    /// Time this copy of jj beside the snapshots
    #[arg(long)]
    jj: Option<PathBuf>,
    /// Tasks on record in the long history, each with a turn of ten touches
    #[arg(long, default_value_t = 10_000)]
    tasks: usize,
    /// Runs of each row
    #[arg(long, default_value_t = 100)]
    rounds: usize,
    /// Where to make the repositories. Flushes cost nothing on a tmpfs, so choose a real disk
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    dir: PathBuf,
    /// Leave the repositories there, for profiling
    #[arg(long)]
    keep: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    NewHub,
    LongHistory,
    Snapshots,
    Git,
    Sync,
    Census,
    Web,
}

fn main() {
    let options = Options::parse();
    // `cargo test --all-targets` runs this too, in a debug build.
    if !options.bench {
        return;
    }
    println!("Y is `git rev-parse HEAD`. B is copying the index, `git add -A` and `git write-tree`.");
    let runs = |part| options.parts.is_empty() || options.parts.contains(&part);
    if runs(Part::NewHub) {
        hub::new_hub(&options);
    }
    if runs(Part::LongHistory) {
        hub::long_history(&options);
    }
    if runs(Part::Snapshots) {
        snapshots::run(&options);
    }
    if runs(Part::Git) {
        worktrees::run(&options);
    }
    if runs(Part::Sync) {
        clones::run(&options);
    }
    if runs(Part::Census) {
        census::run(&options);
    }
    if runs(Part::Web) {
        web::run(&options);
    }
}
