//! `ahub tail`: from the daemon while there is one, and otherwise from the log. One cursor serves both.

use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use rustix::event::{PollFd, PollFlags, poll};

use super::ui::Ui;
use crate::daemon::Stream;
use crate::hub::feed::{Cursor, Feed};
use crate::hub::{Access, Hub, Result};
use crate::render;
use crate::sys::Context;

/// A log that is being deleted reads as damaged for a moment.
const DELETION_PATIENCE: Duration = Duration::from_secs(2);

pub fn run(ui: &Ui, hub: &Hub, recent: usize) -> Result<()> {
    hub.authorize("tail", Access::AnyPeer)?;
    super::daemon::require_hub(hub)?;
    // With room for one, any number of changes leave one reminder to look again.
    let (sender, changes) = mpsc::sync_channel(1);
    let _removals = watch_for_removal(hub, sender.clone())?;
    let _writes = hub.log().subscribe(move || sender.try_send(()).unwrap_or_default())?;
    exit_with_reader();

    let mut cursor = Cursor::new();
    let mut feed = hub.recent_feed(recent);
    while hub.log().exists() {
        match feed {
            Ok(feed) => {
                if !show(ui, hub, feed, &mut cursor)? {
                    break;
                }
                for feed in Stream::open(hub.project(), &cursor).into_iter().flatten() {
                    if !show(ui, hub, feed, &mut cursor)? {
                        return Ok(());
                    }
                }
                changes.recv().doing("follow the log")?;
            }
            Err(err) => {
                while hub.log().exists() && changes.recv_timeout(DELETION_PATIENCE).is_ok() {}
                return if hub.log().exists() { Err(err) } else { Ok(()) };
            }
        }
        feed = hub.feed_after(&cursor);
    }
    Ok(())
}

/// Says whether anyone is still reading.
fn show(ui: &Ui, hub: &Hub, mut feed: Feed, cursor: &mut Cursor) -> Result<bool> {
    for entry in &mut feed.entries {
        entry.request.iter_mut().for_each(|request| request.detail = hub.request_detail(request.id));
        if !ui.report(entry, |page| render::entry(page, entry))? {
            return Ok(false);
        }
    }
    *cursor = feed.cursor;
    Ok(true)
}

/// The log's own watch hears nothing when a directory above it is moved away.
fn watch_for_removal(hub: &Hub, sender: SyncSender<()>) -> Result<RecommendedWatcher> {
    let config = Config::default().with_event_kinds(EventKindMask::REMOVE | EventKindMask::MODIFY_NAME);
    let handler = move |_| sender.try_send(()).unwrap_or_default();
    let mut watcher = RecommendedWatcher::new(handler, config).doing("follow the log")?;
    for dir in hub.log().dir().ancestors().take(3) {
        watcher.watch(dir, RecursiveMode::NonRecursive).doing("follow the log")?;
    }
    Ok(watcher)
}

/// So that `ahub tail | head` ends with `head`, and not at the next event.
fn exit_with_reader() {
    std::thread::spawn(|| {
        let stdout = io::stdout();
        let mut pipe = [PollFd::new(&stdout, PollFlags::empty())];
        if poll(&mut pipe, None).is_ok() && pipe[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            std::process::exit(0);
        }
    });
}
