//! Exchanging the log with one git remote: fetch, put this clone's unpublished events after the remote's, and push
//! without force. So the remote's log is linear, and an event that it holds never moves.

mod rebase;
mod remote;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
pub use rebase::Conclude;
pub(super) use remote::INCOMING_REF;
pub use remote::{Remote, without_credentials};
use serde::{Deserialize, Serialize};

use super::{Error, Log, Result};
use crate::model::briefing::distance;
use crate::model::clones::Reconciler;
use crate::model::content::Oid;
use crate::model::event::Cursor;
use crate::model::id::CloneName;
use crate::sys::lock::DirLock;
use crate::sys::{IoContext, durable, if_exists};

/// A push that fails this many times while the remote stands still has not merely lost a race.
const REFUSALS: u32 = 3;
/// The longest wait after a lost race, in rounds of fetch and push.
const MAX_BACKOFF: u32 = 32;

#[derive(Debug, thiserror::Error)]
pub enum SyncError {
    #[error("this repository has no remote named {0}")]
    NoSuchRemote(String),
    #[error("the remote could not be reached: {0}")]
    Unreachable(String),
    #[error("the remote did not answer within {0} s")]
    TimedOut(u64),
    #[error("the remote would not take refs/ahub/log: {0}")]
    Refused(String),
    #[error("other clones kept pushing first")]
    Outrun,
    #[error("the remote has lost history that it had before")]
    LostHistory,
    #[error("the remote lacks events that this clone has compacted away")]
    Gap,
    #[error("the remote's log is malformed: {0}")]
    Malformed(String),
    #[error("the remote's log was written by a later version of ahub")]
    Newer,
    #[error("another copy of this clone has published different events under its name, {0}")]
    Forked(CloneName),
}

/// What is known of the remote. It exists while sync is on.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracking {
    /// A remote's name, or a URL.
    pub remote: String,
    /// Its tip when last seen, and the events up to there.
    pub tip: Option<Oid>,
    pub published: Cursor,
    /// It may have lost what it had, and is to be given whatever it lacks.
    pub is_rejoining: bool,
    pub tried: Option<Timestamp>,
    pub succeeded: Option<Timestamp>,
    /// How many tries in a row have failed, and why the last did.
    pub failures: u32,
    pub problem: Option<String>,
    /// Whether the person had accepted `sync.wake` at the last try.
    pub wakes: bool,
}

#[derive(Default)]
pub struct Exchange {
    pub fetched: u64,
    pub pushed: u64,
    pub retries: u32,
    /// History was taken as a checkpoint, so `news` has not heard it all.
    pub has_joined: bool,
    pub news: Reconciler,
}

impl Log {
    pub(super) fn tracking_file(&self) -> PathBuf {
        self.dir.join("sync.json")
    }

    pub fn tracking(&self) -> Option<Tracking> {
        serde_json::from_slice(&std::fs::read(self.tracking_file()).ok()?).ok()
    }

    /// `None` turns sync off. The caller holds the lock of [`Self::workshop`].
    pub fn track(&self, tracking: Option<&Tracking>) -> Result<()> {
        let file = self.tracking_file();
        Ok(match tracking {
            Some(it) => durable::replace_flushed(&file, &serde_json::to_vec_pretty(it).expect("plain values")),
            None => if_exists(std::fs::remove_file(&file)).map(drop).at("remove", &file),
        }?)
    }

    pub(super) fn workshop_dir(&self) -> PathBuf {
        self.dir.join("workshop")
    }

    /// The lock for long work on the chain: sync, compaction, repair, backup. Ordinary writes go on beside it.
    pub fn workshop(&self) -> Result<DirLock> {
        let dir = self.workshop_dir();
        durable::ensure_dir(&dir)?;
        let lock = DirLock::acquire(&dir)?;
        // Only a holder that was killed, or its git, can have left these.
        let staged = std::fs::read_dir(&dir).at("read", &dir)?.flatten().map(|entry| entry.path());
        let locks = ["shallow.lock".into(), format!("{INCOMING_REF}.lock")].map(|name| self.dir.join(name));
        staged.chain(locks).for_each(|file| drop(std::fs::remove_file(file)));
        Ok(lock)
    }

    /// The caller holds the lock of [`Self::workshop`], and stores `tracking` whatever the outcome.
    pub fn sync(
        &self,
        remote: &Remote,
        tracking: &mut Tracking,
        exchange: &mut Exchange,
        conclude: Conclude<'_>,
    ) -> Result<()> {
        let (began, mut refusals) = (Instant::now(), (None, 0));
        loop {
            let round = Instant::now();
            let incoming = self.fetch(remote, tracking)?;
            self.rebase(incoming, tracking, exchange, conclude)?;
            let (tip, state) = self.settled()?;
            let (cursor, unpublished) =
                (state.counters().cursor, distance(&tracking.published, &state.counters().cursor));
            if unpublished == 0 && incoming.is_some() {
                return Ok(());
            }
            match remote.push(self, tip) {
                Ok(()) => {
                    (tracking.tip, tracking.published, exchange.pushed) = (Some(Oid(tip)), cursor, unpublished);
                    return Ok(());
                }
                Err(Error::Sync(SyncError::Refused(reason))) => {
                    refusals = (incoming, if refusals.0 == incoming { refusals.1 + 1 } else { 1 });
                    if refusals.1 == REFUSALS {
                        return Err(SyncError::Refused(reason).into());
                    }
                }
                Err(other) => return Err(other),
            }
            if began.elapsed() > remote.patience {
                return Err(SyncError::Outrun.into());
            }
            exchange.retries += 1;
            let longest = round.elapsed() * MAX_BACKOFF.min(1 << (exchange.retries - 1).min(8));
            std::thread::sleep(longest.min(Duration::from_secs(5)).mul_f64(fastrand::f64()));
        }
    }

    /// A clone that joins takes only recent history, unless older history may hold events of its own.
    fn fetch(&self, remote: &Remote, tracking: &Tracking) -> Result<Option<gix::ObjectId>> {
        let is_joining = tracking.tip.is_none() && !tracking.is_rejoining;
        let incoming = remote.fetch(self, if is_joining { remote::Depth::Recent } else { remote::Depth::New })?;
        match incoming {
            Some(tip) if is_joining && !self.can_join_at(tip).unwrap_or(false) => {
                remote.fetch(self, remote::Depth::All)
            }
            _ => Ok(incoming),
        }
    }
}
