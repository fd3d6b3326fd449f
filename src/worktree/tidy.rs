//! Dropping the scratch data that no open turn needs.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::Duration;

use super::cache::{Cache, Link};
use super::record::{Node, Subdir};
use super::seal::{Novel, walk_novel};
use super::snapshot::Snapshot;
use super::{LINKED_PREFIX, Locked};
use crate::model::content::Oid;
use crate::sys::lock::DirLock;
use crate::sys::{IoContext, Result};

/// The cache is rewritten once it has doubled and grown by this much, so each record pays for one copy at most.
const SLACK_BYTES: u64 = 256 << 10;
/// How long a removed work tree's pending store waits for its last turn to be sealed from elsewhere.
const ORPHAN_GRACE: Duration = Duration::from_hours(7 * 24);

impl Locked<'_> {
    /// Drops what `snapshots`, `blobs` and the latest snapshot do not need. It may rewrite the handles, and then the old
    /// ones are stale.
    pub fn tidy(&self, snapshots: &mut [&mut Snapshot], blobs: &[Oid]) -> Result<()> {
        let (cache, repository) = (Cache::open(&self.scratch_dir())?, self.repository()?);
        let latest = cache.header.root;
        let roots: HashSet<_> = snapshots.iter().map(|it| it.root).chain(latest.map(|root| root.link)).collect();

        let mut needed: HashSet<_> = blobs.iter().map(|blob| blob.0).collect();
        let committed = Vec::from_iter(repository.head_tree().ok());
        for root in roots {
            // A stale handle needs nothing.
            let _ = walk_novel(&cache, repository, root, &committed, &mut |novel| {
                if let Novel::Blob(id) = novel {
                    needed.insert(id);
                }
                Ok(())
            });
        }
        self.pending().retain(|id| needed.contains(&id))?;
        self.remove_orphans()?;
        if cache.header.len > 2 * cache.header.live_len + SLACK_BYTES { compact(&cache, snapshots) } else { Ok(()) }
    }

    fn remove_orphans(&self) -> Result<()> {
        for dir in self.scratch_dirs() {
            let name = dir.file_name().unwrap_or_default().to_string_lossy();
            let linked =
                name.strip_prefix(LINKED_PREFIX).map(|name| self.project.common_dir.join("worktrees").join(name));
            if linked.is_some_and(|git_dir| !git_dir.exists())
                && let Some(_lock) = DirLock::try_acquire(&dir)?
            {
                let _ = fs::remove_file(Cache::path(&dir));
                let idle = fs::metadata(&dir).and_then(|dir| dir.modified()).ok().and_then(|time| time.elapsed().ok());
                if idle.is_some_and(|idle| idle > ORPHAN_GRACE) {
                    fs::remove_dir_all(&dir).at("remove", &dir)?;
                }
            }
        }
        Ok(())
    }
}

pub fn compact(cache: &Cache, snapshots: &mut [&mut Snapshot]) -> Result<()> {
    let mut copier = Copier { from: cache, to: cache.successor()?, copied: HashMap::new() };
    let root = cache.header.root.and_then(|root| Some(Subdir { link: copier.copy(root.link).ok()?, ..root }));
    let links: Vec<_> = snapshots.iter().map(|snapshot| copier.copy(snapshot.root).unwrap_or(snapshot.root)).collect();
    copier.to.replace(root)?;
    for (snapshot, link) in snapshots.iter_mut().zip(links) {
        snapshot.root = link;
    }
    Ok(())
}

struct Copier<'a> {
    from: &'a Cache,
    to: Cache,
    copied: HashMap<Link, Link>,
}

impl Copier<'_> {
    fn copy(&mut self, link: Link) -> Result<Link> {
        if let Some(&copy) = self.copied.get(&link) {
            return Ok(copy);
        }
        let mut record = self.from.read(link)?;
        for entry in &mut record.entries {
            if let Node::Dir(dir) = &mut entry.node {
                dir.link = self.copy(dir.link)?;
            }
        }
        let copy = self.to.append(&record)?;
        self.copied.insert(link, copy);
        Ok(copy)
    }
}
