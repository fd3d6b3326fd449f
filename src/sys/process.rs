//! Finding out about other processes.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::model::process::ProcessId;

/// A start time is derived from the boot time, which moves a little when the clock is adjusted.
const START_TOLERANCE_S: u64 = 5;

#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
    parent: Option<u32>,
}

/// How a process was started, according to the system.
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// The running process with this pid.
pub fn find(pid: u32) -> Option<Process> {
    let mut system = System::new().ok()?;
    let pids = [Pid::from_u32(pid)];
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, nothing);
    let process = system.process(pids[0]).filter(|process| process.status() != ProcessStatus::Zombie)?;
    Some(Process {
        id: ProcessId { pid, started: process.start_time(), namespace: namespace() },
        name: process.name().to_string_lossy().into_owned(),
        parent: process.parent().map(Pid::as_u32),
    })
}

pub fn current() -> Option<ProcessId> {
    find(std::process::id()).map(|process| process.id)
}

/// This process's parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    std::iter::successors(find(std::os::unix::process::parent_id()), |process| find(process.parent?))
}

/// Whether the process is known to have ended. From inside a sandbox with its own pids, nothing is known.
pub fn is_gone(id: &ProcessId) -> bool {
    id.namespace == namespace()
        && find(id.pid).is_none_or(|process| process.id.started.abs_diff(id.started) > START_TOLERANCE_S)
}

/// Whether the process is known to be alive.
pub fn is_running(id: &ProcessId) -> bool {
    id.namespace == namespace() && !is_gone(id)
}

/// `None` if it has ended, or runs in a sandbox with its own pids.
pub fn launch(id: &ProcessId) -> Option<Launch> {
    let mut system = System::new().ok()?;
    let (pids, always) = ([Pid::from_u32(id.pid)], UpdateKind::Always);
    let details = ProcessRefreshKind::nothing().without_tasks().with_exe(always).with_cmd(always).with_environ(always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, details);
    let process = system.process(pids[0]).filter(|_| is_running(id) && namespace_of(id.pid) == namespace())?;
    let variables = process.environ().iter().filter_map(|pair| pair.to_str()?.split_once('='));
    Some(Launch {
        program: process.exe()?.into(),
        args: process.cmd().iter().skip(1).map(|arg| arg.to_string_lossy().into()).collect(),
        variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
    })
}

/// Other processes whose environment has this variable, with a value that passes the test.
pub fn with_variable(name: &str, test: &dyn Fn(&str) -> bool) -> Vec<Process> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let is_meant = |pair: &std::ffi::OsString| {
        pair.to_str().and_then(|it| it.split_once('=')).is_some_and(|it| it.0 == name && test(it.1))
    };
    let pids = system.processes().values().filter(|it| it.environ().iter().any(is_meant)).map(|it| it.pid().as_u32());
    pids.filter(|&pid| pid != std::process::id()).filter_map(find).collect()
}

/// Only if the pid is still that process's.
pub fn signal(id: &ProcessId, signal: rustix::process::Signal) {
    if let Some(pid) = rustix::process::Pid::from_raw(id.pid.cast_signed()).filter(|_| is_running(id)) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Sleeps until the process has ended, and says whether it has. It need not be a child.
pub fn wait_for_end(pid: u32, patience: Option<Duration>) -> bool {
    let wait = |mut process: waitpid_any::WaitHandle| match patience {
        Some(patience) => process.wait_timeout(patience).is_ok_and(|ended| ended.is_some()),
        None => process.wait().is_ok(),
    };
    waitpid_any::WaitHandle::open(pid.cast_signed()).is_ok_and(wait) || find(pid).is_none()
}

fn namespace() -> Option<u64> {
    namespace_of("self")
}

fn namespace_of(pid: impl std::fmt::Display) -> Option<u64> {
    std::fs::metadata(format!("/proc/{pid}/ns/pid")).ok().map(|link| link.ino())
}
