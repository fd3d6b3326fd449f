//! Telling peers of a conflict between work trees as soon as the work that causes it is recorded, and having history
//! warnings ready.

use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::Client;
use crate::hub::{self, Caller, Hub};
use crate::store::{Log, Subscription};
use crate::sys::{Context, Project, Result};

/// After each round a job rests this many times as long, so that it never competes with the agents' builds.
const REST_FACTOR: u32 = 4;
/// So that a burst of writes is one round.
const SHORTEST_REST: Duration = Duration::from_millis(50);

/// The two are apart, so that a slow merge does not hold up the warnings.
pub fn announce(project: &Project) -> Result<[Subscription; 2]> {
    let (mut merged_at, mut prepared_at) = (None, 0);
    let merge = move |hub: &Hub| {
        if hub.project().worktrees().len() > 1 || !hub.read(|state| Ok(state.divergences().is_empty()))? {
            let progress = Some(hub.progress()?);
            if progress != merged_at {
                hub.tell_conflicts()?;
                merged_at = progress;
            }
        }
        Ok(())
    };
    let prepare = move |hub: &Hub| {
        // Deleting the repository wakes this too, and nothing must be put back then.
        let sequence = hub.read(|state| Ok(state.sequence()))?;
        if std::mem::replace(&mut prepared_at, sequence) < sequence { hub.prepare_warnings() } else { Ok(()) }
    };
    Ok([
        after_writes(project, "look for conflicts between work trees", merge)?,
        after_writes(project, "prepare warnings", prepare)?,
    ])
}

/// Runs `job` on a thread of its own, woken by writes to the log, for as long as the subscription is kept.
fn after_writes(
    project: &Project,
    action: &'static str,
    mut job: impl FnMut(&Hub) -> hub::Result<()> + Send + 'static,
) -> Result<Subscription> {
    // One waiting signal stands for any number of writes.
    let (signal, writes) = mpsc::sync_channel(1);
    let _ = signal.try_send(());
    let subscription = Log::new(project.hub_dir()).subscribe(move || _ = signal.try_send(())).doing("watch the log")?;
    let dir = project.common_dir.clone();
    std::thread::spawn(move || {
        let mut last_problem = None;
        for () in writes {
            let (started, daemon) = (Instant::now(), Rc::new(Client::patient(Duration::from_secs(5))));
            let outcome = Hub::open(&dir, Caller::Person, daemon).and_then(|hub| job(&hub));
            std::thread::sleep(SHORTEST_REST.max(started.elapsed() * REST_FACTOR));
            let problem = outcome.err().map(|err| err.to_string());
            if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
                tracing::warn!("could not {action}: {problem}");
            }
            last_problem = problem;
        }
    });
    Ok(subscription)
}
