//! The thread that reads the hub again whenever it has changed.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Event, Opener, stream};
use crate::hub::feed::{Cursor, Entry};
use crate::hub::glance::Glance;
use crate::hub::{Error, Hub, Reply, Result};
use crate::model::id::TaskRef;
use crate::render::{self, page::Page};
use crate::sys::Context;

/// However fast agents write, the hub is read no more often than this.
const REST: Duration = Duration::from_millis(30);
/// How often a text such as "has waited 3m" is brought up to date.
const AGEING: Duration = Duration::from_secs(30);
const FIRST_ENTRIES: usize = 200;

/// What there is to read beyond the usual.
#[derive(Clone, Default, PartialEq)]
pub struct Interest {
    pub tasks: usize,
    pub task: Option<TaskRef>,
}

pub struct Snapshot {
    pub glance: Glance,
    /// Those since the last snapshot.
    pub entries: Vec<Entry>,
    pub task: Option<(TaskRef, Page)>,
}

pub struct Observer {
    interest: Arc<Mutex<Interest>>,
    nudge: SyncSender<()>,
    _writes: crate::store::Subscription,
}

impl Observer {
    pub fn start(hub: &Hub, opener: Opener, events: Sender<Event>) -> Result<Self> {
        // With room for one, any number of changes leave one reminder to look again.
        let (nudge, nudges) = mpsc::sync_channel(1);
        let (on_write, on_change) = (nudge.clone(), nudge.clone());
        let writes = hub.log().subscribe(move || on_write.try_send(()).unwrap_or_default())?;
        let config = Config::default()
            .with_event_kinds(EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME);
        let files = RecommendedWatcher::new(move |_| on_change.try_send(()).unwrap_or_default(), config)
            .doing("watch the hub")?;
        let interest = Arc::new(Mutex::new(Interest { tasks: super::app::TASKS_AT_A_TIME, task: None }));
        let watch = Watch { opener, interest: Arc::clone(&interest), cursor: None, files, due: None };
        std::thread::spawn(move || watch.run(&nudges, &events));
        Ok(Self { interest, nudge, _writes: writes })
    }

    pub fn look_again(&self) {
        let _ = self.nudge.try_send(());
    }

    pub fn attend_to(&self, interest: Interest) {
        let mut known = self.interest.lock().unwrap_or_else(PoisonError::into_inner);
        if *known != interest {
            *known = interest;
            self.look_again();
        }
    }
}

struct Watch {
    opener: Opener,
    interest: Arc<Mutex<Interest>>,
    cursor: Option<Cursor>,
    /// For what changes with no write to the log: whether a peer waits or has stalled, and whether the daemon runs.
    files: RecommendedWatcher,
    /// When time alone will change what is shown.
    due: Option<Timestamp>,
}

impl Watch {
    fn run(mut self, nudges: &Receiver<()>, events: &Sender<Event>) {
        while events.send(Event::Observed(self.look().map_err(|err| err.report().message))).is_ok() {
            std::thread::sleep(REST);
            let wait = self.due.take().and_then(|due| due.duration_since(Timestamp::now()).try_into().ok());
            if nudges.recv_timeout(wait.unwrap_or(Duration::MAX)) == Err(RecvTimeoutError::Disconnected) {
                break;
            }
        }
    }

    fn look(&mut self) -> Result<Snapshot> {
        let hub = self.opener.open()?;
        if !hub.log().exists() {
            return Err(Error::invalid("the hub has been deleted", "run `ahub up`"));
        }
        // The last two are made on first use, which the watch on the first reports.
        for dir in [hub.log().dir().into(), hub.address_dir(), crate::daemon::home_dir(hub.project())] {
            let _ = self.files.watch(&dir, RecursiveMode::NonRecursive);
        }
        let Interest { tasks, task } = self.interest.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let glance = hub.glance(tasks)?;
        let shows_ages = task.is_some() || !glance.problems.is_empty();
        self.due = hub.chasing_time()?.into_iter().chain(shows_ages.then(|| Timestamp::now() + AGEING)).min();
        let mut feed = match &self.cursor {
            Some(cursor) if hub.backlog(cursor)? <= stream::MAX_ENTRIES as u64 => hub.feed_after(cursor)?,
            _ => hub.recent_feed(FIRST_ENTRIES)?,
        };
        self.cursor = Some(std::mem::take(&mut feed.cursor));
        Ok(Snapshot { glance, entries: feed.entries, task: task.map(|id| (id.clone(), describe(&hub, &id))) })
    }
}

/// As `task show`, but a private task stays a stub: this screen is left open, and shared.
fn describe(hub: &Hub, id: &TaskRef) -> Page {
    let mut page = Page::new(None);
    match hub.task_in_full(id) {
        Ok(task) => render::reply(&mut page, &Reply::ShowTask(task.into()), false),
        Err(err) => render::error(&mut page, &err.report()),
    }
    page
}
