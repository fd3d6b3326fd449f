//! Finding out about other processes.

use std::os::unix::fs::MetadataExt;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::model::process::ProcessId;

/// A start time is derived from the boot time, which moves a little when the clock is adjusted.
const START_TOLERANCE_S: u64 = 5;

#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
    parent: Option<u32>,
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

fn namespace() -> Option<u64> {
    std::fs::metadata("/proc/self/ns/pid").ok().map(|link| link.ino())
}
