//! Running someone's command in a scratch checkout, so that nothing it starts outlives it.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::git;

const TAIL_BYTES: usize = 8192;
/// How often it asks whether the result is still wanted.
const PULSE: Duration = Duration::from_millis(100);
/// A process that has left the group may hold the output open for ever.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

pub enum End {
    Exited(ExitStatus),
    TimedOut,
    Abandoned,
}

pub struct Ran {
    pub end: End,
    /// The last of what it printed on either stream, with paths relative to the checkout.
    pub output: String,
}

/// A process group whose leader kills it once this process is gone, even if that was by SIGKILL.
pub struct Group(Child);

impl Group {
    pub fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read line; kill -s KILL 0"]).current_dir("/").process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn admit<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.process_group(self.0.id().cast_signed())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Runs `command` in `dir`, which lies in the checkout `top`.
pub fn run(
    mut command: Command,
    top: &Path,
    dir: &Path,
    limit: Option<Duration>,
    is_abandoned: &dyn Fn() -> bool,
) -> io::Result<Ran> {
    let (group, (mut reader, writer)) = (Group::new()?, io::pipe()?);
    group.admit(&mut command).current_dir(dir).env("PWD", dir);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // Neither git nor ahub may find its way from there to a repository.
    git::forget_repository(&mut command).env("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(top));
    let mut child = command.spawn()?;
    // It holds the pipe open.
    drop(command);

    let tail = Arc::new(Mutex::new(Vec::new()));
    let ((exit, exited), (drain, drained), kept) = (mpsc::channel(), mpsc::channel(), Arc::clone(&tail));
    std::thread::Builder::new().spawn(move || exit.send(child.wait()))?;
    std::thread::Builder::new().spawn(move || {
        let mut chunk = [0; TAIL_BYTES];
        while let Ok(len @ 1..) = reader.read(&mut chunk) {
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            kept.extend_from_slice(&chunk[..len]);
            let excess = kept.len().saturating_sub(TAIL_BYTES);
            kept.drain(..excess);
        }
        drain.send(())
    })?;

    let started = Instant::now();
    let end = loop {
        match exited.recv_timeout(PULSE) {
            Ok(status) => break End::Exited(status?),
            Err(_) if is_abandoned() => break End::Abandoned,
            Err(_) if limit.is_some_and(|limit| started.elapsed() >= limit) => break End::TimedOut,
            Err(_) => {}
        }
    };
    drop(group);
    let _ = drained.recv_timeout(DRAIN_PATIENCE);
    let tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
    let text = String::from_utf8_lossy(&tail);
    // Part of a line could be part of a secret, which masking would not know.
    let whole = text.split_once('\n').filter(|(_, rest)| tail.len() == TAIL_BYTES && !rest.is_empty());
    let output = whole.map_or(&*text, |(_, rest)| rest).trim_end().replace(&format!("{}/", top.display()), "");
    Ok(Ran { end, output })
}
