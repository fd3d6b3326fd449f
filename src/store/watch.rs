//! Hearing of writes without polling.

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Log, Result};
use crate::sys::Context;

/// Calls back for as long as it is kept.
pub struct Subscription(#[expect(dead_code, reason = "dropping it ends the watch")] RecommendedWatcher);

impl Log {
    /// Calls `on_write`, on another thread, after each write and now and then without one.
    pub fn subscribe(&self, on_write: impl Fn() + Send + 'static) -> Result<Subscription> {
        let kinds = EventKindMask::MODIFY_DATA | EventKindMask::MODIFY_NAME | EventKindMask::REMOVE;
        let files = [self.journal_file(), self.clone_file(), self.tracking_file()];
        let handler = move |event: notify::Result<notify::Event>| {
            // The journal rather than the ref, since a writer can be killed between the two. The second file goes
            // when the log does.
            if event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(|it| files.contains(it))) {
                on_write();
            }
        };
        let mut watcher =
            RecommendedWatcher::new(handler, Config::default().with_event_kinds(kinds)).doing("watch the log")?;
        watcher.watch(&self.dir, RecursiveMode::NonRecursive).doing("watch the log")?;
        Ok(Subscription(watcher))
    }
}
