//! Noticing the work trees that `git worktree add` makes.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::sys::{Context, Project, Result};

/// Called, on a thread of its own, whenever a linked work tree may have been checked out.
pub type OnArrival = fn(&Project);

pub fn watch(project: &Project, on_arrival: OnArrival) {
    let project = project.clone();
    std::thread::spawn(move || {
        let failure = std::iter::repeat_with(|| look_and_wait(&project, on_arrival)).find_map(Result::err);
        failure.inspect(|err| tracing::warn!("the daemon {err}"));
    });
}

/// Each directory is watched before it is read, so nothing falls in between.
fn look_and_wait(project: &Project, on_arrival: OnArrival) -> Result<()> {
    const ACTION: &str = "watch for new work trees";
    let registry = project.common_dir.join("worktrees");
    let ((sender, events), of_interest) = (mpsc::channel(), registry.clone());
    let handler = move |event: notify::Result<Event>| {
        if event.is_ok_and(|event| event.paths.iter().any(|path| path.starts_with(&of_interest))) {
            let _ = sender.send(());
        }
    };
    let kinds = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
    let mut watcher = RecommendedWatcher::new(handler, Config::default().with_event_kinds(kinds)).doing(ACTION)?;
    watcher.watch(&project.common_dir, RecursiveMode::NonRecursive).doing(ACTION)?;
    // Git makes and removes these directories as it goes, and their parent tells of that.
    let _ = watcher.watch(&registry, RecursiveMode::NonRecursive);
    let is_checked_out = |git_dir: &PathBuf| {
        let has_index = || git_dir.join("index").exists();
        has_index() || (watcher.watch(git_dir, RecursiveMode::NonRecursive).is_ok() && has_index())
    };
    let git_dirs = fs::read_dir(&registry).into_iter().flatten().flatten().map(|entry| entry.path());
    if git_dirs.filter(is_checked_out).count() > 0 {
        on_arrival(project);
    }
    events.recv().doing(ACTION)
}
