//! Moving tasks along, for tests that are about something else.

use super::{Actor, TestEnv};

impl TestEnv {
    #[track_caller]
    pub fn propose(&self, args: &[&str]) {
        self.ahub(&[&["task", "propose"], args].concat()).success();
    }

    /// The messages of the log's commits, newest first.
    #[track_caller]
    pub fn log_subjects(&self) -> String {
        self.ahub(&["git", "log", "--format=%B", "refs/ahub/log"]).success()
    }

    /// A task's state and owner, as in `in_progress ada`.
    #[track_caller]
    pub fn standing(&self, id: &str) -> String {
        let task = self.json(&["task", "show", id]);
        format!("{} {}", task["state"].as_str().unwrap(), task["owner"].as_str().unwrap_or("-"))
    }
}

impl Actor {
    /// Claims a task and says that it is done.
    #[track_caller]
    pub fn complete(&self, id: &str) {
        self.ahub(&["task", "accept", id]).success();
        self.ahub(&["task", "done", id, "--summary", "done"]).success();
    }
}
