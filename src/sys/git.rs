//! Running the `git` binary, for what gix lacks.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, setpriority_pgrp};

use super::{Context, Error, Result};

/// Set by git for its hooks; left in place they would point a child at the wrong repository.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
];

/// `git`, aimed at `git_dir` and at nothing that the environment names.
pub fn command(git_dir: &Path) -> Command {
    let mut command = unaimed();
    command.arg("--git-dir").arg(git_dir);
    command
}

/// `git` as the user would run it at the top of a work tree.
pub fn in_worktree(top: &Path) -> Command {
    let mut command = unaimed();
    command.current_dir(top);
    command
}

fn unaimed() -> Command {
    let mut command = Command::new("git");
    forget_repository(&mut command).env("GIT_OPTIONAL_LOCKS", "0");
    command
}

/// Leaves the program to find a repository from its own directory.
pub fn forget_repository(command: &mut Command) -> &mut Command {
    REPOSITORY_VARIABLES.into_iter().fold(command, Command::env_remove)
}

/// Runs a command to its end and returns what it printed. A failure carries git's own message.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    checked(command.stdin(Stdio::null()).output())
}

/// As [`output`], for a command that reads all of `input` before it prints much.
pub fn output_given(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().doing("run git")?;
    // If git stops reading, its own message says why.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    checked(child.wait_with_output())
}

/// For a command that git may refuse. The inner error is its reason, on one line.
pub fn attempt(command: &mut Command) -> Result<Result<(), String>> {
    let output = command.stdin(Stdio::null()).output().doing("run git")?;
    let reason = || String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: ").replace('\n', " ");
    Ok(output.status.success().then_some(()).ok_or_else(reason))
}

/// Starts housekeeping that outlives this process and yields to all other work.
pub fn in_background(command: &mut Command) {
    const LOWEST_PRIORITY: i32 = 19;
    match command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn() {
        Ok(mut child) => {
            let _ = setpriority_pgrp(Some(Pid::from_child(&child)), LOWEST_PRIORITY);
            // In a server the thread reaps the child. A command exits first, and init does.
            std::thread::spawn(move || child.wait());
        }
        Err(err) => tracing::warn!("could not run git to pack objects: {err}"),
    }
}

fn checked(output: io::Result<Output>) -> Result<Vec<u8>> {
    let output = output.doing("run git")?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(Error::failed("run git", String::from_utf8_lossy(&output.stderr).trim()))
    }
}
