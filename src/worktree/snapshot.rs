//! Taking a snapshot: deciding how much must be looked at, and what happens when that fails.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::cache::{Cache, Header, Link};
use super::coverage::Scope;
use super::disk::{self, Dir, SECOND};
use super::head::Position;
use super::index::Index;
use super::record::{Node, Tracked};
use super::repository::packs_stamp;
use super::scan::{Scan, Visit};
use super::watcher::{Hints, Unwatched, Watcher};
use super::{Locked, Worktree};
use crate::model::path::RepoPath;
use crate::sys::{Context, Error, IoContext, Result};

/// Starting threads pays only above these: the size of the cache (about 1,000 files), or a number of dirty paths.
const PARALLEL_CACHE_BYTES: u64 = 64 << 10;
const PARALLEL_PATHS: usize = 200;
const MAX_THREADS: usize = 8;
const MAX_BACK_OFF: Duration = Duration::from_mins(5);

/// The covered files of a work tree at one moment, and where HEAD was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub(super) root: Link,
    pub(super) head: Position,
}

#[derive(Clone, Copy)]
enum Purpose<'a> {
    Snapshot { exact: &'a [RepoPath], deadline: Instant },
    Look,
}

struct Scanned {
    root: Link,
    /// What the cache should say from now on.
    header: Header,
    verdict: Verdict,
}

#[derive(PartialEq)]
enum Verdict {
    Whole,
    MustLookEverywhere,
    OutOfTime,
}

impl Locked<'_> {
    /// The bytes of the files in `exact` are captured even where a filter applies. Other paths there are passed over.
    pub fn snapshot(&self, watcher: &dyn Watcher, exact: &[RepoPath]) -> Result<Snapshot> {
        self.top()?;
        let mut cache = Cache::open(&self.scratch_dir())?;
        let wait = cache.header.retry_at.saturating_sub(disk::now());
        // A longer wait can only come from a clock that was set back.
        if (1..=nanos(MAX_BACK_OFF)).contains(&wait) {
            let (failures, seconds) = (cache.header.failures, wait / SECOND + 1);
            return Err(Error::failed(
                "take a snapshot",
                format!("{failures} in a row failed; next try in {seconds} s"),
            ));
        }

        let started = Instant::now();
        let result = self.update(&mut cache, watcher, exact, started + self.patience);
        if result.is_err() {
            let _ = cache.amend(|header| {
                header.failures += 1;
                header.retry_at = disk::now() + nanos(back_off(header.failures, started.elapsed()));
            });
        }
        Ok(Snapshot { root: result?, head: self.repository()?.position()? })
    }

    fn update(&self, cache: &mut Cache, watcher: &dyn Watcher, exact: &[RepoPath], deadline: Instant) -> Result<Link> {
        let scanned = self.scan(cache, watcher, Purpose::Snapshot { exact, deadline })?;
        cache.commit(scanned.header)?;
        match scanned.verdict {
            Verdict::Whole => Ok(scanned.root),
            Verdict::MustLookEverywhere => self.update(cache, watcher, exact, deadline),
            Verdict::OutOfTime => {
                let cause = format!("it took over {} s; the next one carries on from there", self.patience.as_secs());
                Err(Error::failed("take a snapshot", cause))
            }
        }
    }

    /// Something that a snapshot needs is gone, so the next one checks all of its records and blobs.
    pub(super) fn distrust_cache(&self) {
        let _ = Cache::open(&self.scratch_dir()).and_then(|mut cache| cache.amend(|header| header.packs = None));
    }
}

impl Worktree {
    /// A snapshot that is held only in the returned cache, which must not be committed. It takes no lock.
    pub(super) fn dry_snapshot(&self, watcher: &dyn Watcher) -> Result<(Cache, Link)> {
        let cache = Cache::open_read_only(&self.scratch_dir())?.map_or_else(Cache::blank, Ok)?;
        let mut scanned = self.scan(&cache, watcher, Purpose::Look)?;
        if scanned.verdict == Verdict::MustLookEverywhere {
            scanned = self.scan(&cache, &Unwatched, Purpose::Look)?;
        }
        Ok((cache, scanned.root))
    }

    fn scan(&self, cache: &Cache, watcher: &dyn Watcher, purpose: Purpose) -> Result<Scanned> {
        let (exact, deadline) = match purpose {
            Purpose::Snapshot { exact, deadline } => (exact, Some(deadline)),
            Purpose::Look => (&[][..], None),
        };
        let repository = self.repository()?;
        let old = cache.header.clone();
        let dirty = watcher.dirty(&self.project, old.token);
        let (index, packs) = (Some(Index::stamp(repository)), Some(packs_stamp(&repository.common_dir)));
        let verify_blobs = old.root.is_some() && old.packs != packs;

        let paths = dirty.as_ref().map(|dirty| dirty.paths.as_slice());
        let mut hints = self.hints(paths.unwrap_or_default(), exact)?;
        hints.is_dirty |= paths.is_none() || old.token.is_none() || old.root.is_none() || verify_blobs;
        let is_large = old.len.max(index.map_or(0, |index| index.size)) > PARALLEL_CACHE_BYTES;
        let scan = Scan {
            repository,
            cache,
            pending: self.pending(),
            is_dry: matches!(purpose, Purpose::Look),
            max_file_bytes: self.max_file_bytes,
            index: OnceLock::new(),
            index_changed: old.index != index || old.root.is_none(),
            verify_blobs,
            is_parallel: (hints.is_dirty && is_large) || paths.is_some_and(|paths| paths.len() > PARALLEL_PATHS),
            started: disk::now(),
            deadline,
            ran_out_of_time: AtomicBool::new(false),
            found_hard_link: AtomicBool::new(false),
        };
        let top = self.top()?;
        let visit = Visit {
            dir: Some(Dir::open(top).at("open", top)?),
            path: "".into(),
            scope: Scope::global(self)?,
            tracked: Tracked::Dir,
            old: old.root.map_or(Node::Absent, Node::Dir),
            hints: Some(&hints),
            everything: hints.is_dirty,
        };
        let root = if scan.is_parallel {
            let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_THREADS));
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
            pool.doing("start threads")?.install(|| scan.directory(visit))?
        } else {
            scan.directory(visit)?
        };

        if scan.ran_out_of_time.load(Relaxed) {
            let packs = if verify_blobs { None } else { packs };
            let header = Header { root: Some(root), token: None, index: None, packs, ..old };
            return Ok(Scanned { root: root.link, header, verdict: Verdict::OutOfTime });
        }
        let must_look_everywhere = scan.found_hard_link.load(Relaxed) && !hints.is_dirty;
        let token = dirty.map(|dirty| dirty.now).or(old.token).filter(|_| !must_look_everywhere);
        Ok(Scanned {
            root: root.link,
            header: Header { root: Some(root), token, index, packs, failures: 0, retry_at: 0, ..old },
            verdict: if must_look_everywhere { Verdict::MustLookEverywhere } else { Verdict::Whole },
        })
    }

    fn hints(&self, dirty: &[Vec<u8>], exact: &[RepoPath]) -> Result<Hints> {
        let mut hints = Hints::default();
        let precompose = self.repository()?.config.precompose_unicode;
        for path in dirty {
            let path = std::borrow::Cow::Borrowed(path.as_slice().into());
            hints.at(&if precompose { gix::utils::str::precompose_bstr(path) } else { path }).is_dirty = true;
        }
        for path in exact {
            hints.at(path.as_str().as_bytes()).is_exact = true;
        }
        Ok(hints)
    }
}

/// The pause after `failures` in a row. It goes by what the last one cost, since a quick failure holds up nobody.
pub(super) fn back_off(failures: u32, cost: Duration) -> Duration {
    if cost < Duration::from_millis(250) {
        return Duration::ZERO;
    }
    cost.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)) - 1).min(MAX_BACK_OFF)
}

fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}
