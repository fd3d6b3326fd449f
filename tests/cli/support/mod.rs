//! A scratch repository with nothing of the caller's environment in it, and stand-ins for the clients' side of things.

pub mod acp;
mod board;
pub mod chat;
mod clones;
mod env;
pub mod http;
pub mod live;
mod mcp;
mod output;
mod session;

use std::time::{Duration, Instant};

pub use env::{Actor, TestEnv};
pub use mcp::McpClient;
pub use output::Output;
pub use session::{Call, Session};

/// Waits for something that another process will bring about.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A shell command that replaces `old` in a file, since `sed -i` differs between systems.
pub fn replace(path: &str, old: &str, new: &str) -> String {
    format!("sed 's/{old}/{new}/' {path} > ../edited; cat ../edited > {path}; ")
}

/// `line 1` to `line N`, each on its own line.
pub fn numbered(count: usize) -> String {
    (1..=count).flat_map(|n| ["line ".into(), n.to_string(), "\n".into()]).collect()
}

/// `a.txt` and `b.txt`, each with nine numbered lines.
pub fn two_files() -> TestEnv {
    TestEnv::with_files(&[("a.txt", &numbered(9)), ("b.txt", &numbered(9))])
}
