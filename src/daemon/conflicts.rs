//! Telling peers of a conflict between work trees as soon as the work that causes it is recorded, and having history
//! warnings ready.

use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::Client;
use crate::hub::conflicts::merges::Progress;
use crate::hub::{Caller, Hub};
use crate::store::{Log, Subscription};
use crate::sys::{Context, Project, Result};

/// After each round it rests this many times as long, so that it never competes with the agents' builds.
const REST_FACTOR: u32 = 4;

#[derive(Default)]
struct Seen {
    sequence: u64,
    progress: Option<Progress>,
}

/// Works on a thread of its own, woken by writes to the log, for as long as the subscription is kept.
pub fn announce(project: &Project) -> Result<Subscription> {
    // One waiting signal stands for any number of writes.
    let (signal, writes) = mpsc::sync_channel(1);
    let _ = signal.try_send(());
    let subscription = Log::new(project.hub_dir()).subscribe(move || _ = signal.try_send(())).doing("watch the log")?;
    let dir = project.common_dir.clone();
    std::thread::spawn(move || {
        let (mut seen, mut last_problem) = (Seen::default(), None);
        for () in writes {
            let started = Instant::now();
            let outcome = round(&dir, &mut seen);
            std::thread::sleep(started.elapsed() * REST_FACTOR);
            let problem = outcome.err().map(|err| err.to_string());
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                tracing::warn!("could not look for conflicts between work trees: {problem}");
            }
            last_problem = problem;
        }
    });
    Ok(subscription)
}

fn round(dir: &Path, seen: &mut Seen) -> crate::hub::Result<()> {
    let hub = Hub::open(dir, Caller::Person, Rc::new(Client::patient(Duration::from_secs(5))))?;
    if hub.project().worktrees().len() > 1 || !hub.read(|state| Ok(state.divergences().is_empty()))? {
        let progress = Some(hub.progress()?);
        if progress != seen.progress {
            hub.tell_conflicts()?;
            seen.progress = progress;
        }
    }
    // Deleting the repository wakes this too, and nothing must be put back then.
    let sequence = hub.read(|state| Ok(state.sequence()))?;
    if std::mem::replace(&mut seen.sequence, sequence) < sequence { hub.prepare_warnings() } else { Ok(()) }
}
