//! Runs the real agent CLIs against a scripted model, apart from everything else on the machine.

mod agent;
pub mod claude;
pub mod codex;
mod isolation;
mod model;
mod sign_in;
mod terminal;
mod wire;
mod world;

use std::time::{Duration, Instant};

pub use agent::Agent;
pub use isolation::isolated;
pub use model::{Script, Step};
pub use terminal::Terminal;
pub use world::{Running, World};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(2);

/// Polls until `probe` succeeds. Its last error says what was seen instead.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) => assert!(Instant::now() < deadline, "gave up waiting: {seen}"),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
