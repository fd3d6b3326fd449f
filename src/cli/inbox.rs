//! `ahub inbox --wait`, for agents that have no other way to be woken.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::hub::{Access, Hub, Result};

/// Returns once the caller has mail, or `timeout` has passed. It needs no daemon, and does not poll.
pub fn wait(hub: &Hub, timeout: Option<Duration>) -> Result<()> {
    hub.authorize("inbox", Access::AnyPeer)?;
    hub.check_settings()?;
    // Others can write to the caller only once it is on the roster.
    hub.write(|_| Ok(()))?;
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (sender, writes) = mpsc::channel();
    let _subscription = hub.log().subscribe(move || sender.send(()).unwrap_or_default())?;
    while hub.log().exists() && !hub.has_mail()? {
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() || writes.recv_timeout(left).is_err() {
            break;
        }
        writes.try_iter().for_each(drop);
    }
    Ok(())
}
