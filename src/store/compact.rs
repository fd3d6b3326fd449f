//! Dropping the commits before a checkpoint. The state is untouched, and so is the remote.

use gix::ObjectId;
use gix::objs::Kind;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::builder::Builder;
use super::chain::{Link, from_first_checkpoint};
use super::commit::Draft;
use super::objects::Objects;
use super::{Log, Result};
use crate::model::event::Event;
use crate::model::schema::Time;
use crate::sys::lock::DirLock;
use crate::sys::refs::{self, Flush};
use crate::sys::{git, loose};

/// Only events can be merged with another clone's. So those that no remote holds are kept here, without their trees.
pub(super) const ARCHIVE_REF: &str = "refs/ahub/archive";
const ARCHIVED_TOGETHER: usize = 500;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Compaction {
    pub events: usize,
    /// The time of the latest of them.
    #[schemars(with = "Option<Time>")]
    pub until: Option<Timestamp>,
    /// Events that are old enough, and stay because the remote does not have them yet.
    pub awaits_sync: bool,
    /// `None` for a preview.
    pub freed_bytes: Option<u64>,
}

impl Log {
    pub fn compact(&self, before: Timestamp, is_preview: bool) -> Result<Compaction> {
        let _workshop = self.workshop()?;
        let (tip, state) = self.settled()?;
        let objects = self.objects(tip.kind());
        let (links, tracking) = (self.links(&objects, tip)?, self.tracking());
        let published = tracking.as_ref().and_then(|it| Some(it.tip?.0));

        // The new beginning has to be a checkpoint that this clone can vouch for.
        let (first, rest) = from_first_checkpoint(&links)?;
        let mut chain = Builder::after(self, first.id, first.id, state.user().clone)?;
        let (mut found, mut boundary) = (Compaction::default(), 0);
        let (mut events, mut latest) = (0, None);
        for (link, at) in links.iter().zip(0..) {
            let is_followed = at + rest.len() >= links.len();
            let own = if is_followed { chain.follow(link)? } else { link.events(&objects)? };
            if link.is_checkpoint && chain.agrees() {
                (boundary, found.events, found.until) = (at, events, latest);
            }
            (events, latest) = (events + own.len(), latest.max(own.iter().map(|event| event.stamp.at).max()));
            found.awaits_sync = Some(link.id) == published && link.id != tip;
            if latest >= Some(before) || Some(link.id) == published {
                found.awaits_sync &= latest < Some(before);
                break;
            }
        }
        if is_preview || found.events == 0 {
            return Ok(found);
        }
        let size = self.size_on_disk();
        if published.is_none() {
            self.archive(&objects, &links[..boundary])?;
        }
        self.cut_at(links[boundary].id)?;
        self.drop_unreachable()?;
        Ok(Compaction { freed_bytes: Some(size.saturating_sub(self.size_on_disk())), ..found })
    }

    fn archive(&self, objects: &Objects, links: &[Link]) -> Result<()> {
        let mut batch = loose::Batch::new(self.objects_dir(), self.workshop_dir(), objects.hash());
        let (tree, mut tip) = (batch.add(Kind::Tree, b"")?, refs::read(&self.dir, ARCHIVE_REF)?);
        for links in links.chunks(ARCHIVED_TOGETHER) {
            let events = links.iter().map(|link| link.events(objects)).collect::<Result<Vec<_>>>()?.concat();
            tip = Some(batch.add(Kind::Commit, &Draft::archive(&events).encode(&tree, tip, false))?);
        }
        batch.publish_flushed()?;
        tip.map_or(Ok(()), |tip| self.set_ref(ARCHIVE_REF, tip))
    }

    /// Oldest first.
    pub(super) fn archived(&self, objects: &Objects) -> Result<Vec<Vec<Event>>> {
        let Some(tip) = refs::read(&self.dir, ARCHIVE_REF)? else { return Ok(Vec::new()) };
        self.links(objects, tip)?.iter().map(|link| link.events(objects)).collect()
    }

    /// For a ref other than the log's. The caller holds the lock of [`Self::workshop`].
    pub(super) fn set_ref(&self, name: &str, id: ObjectId) -> Result<()> {
        Ok(refs::write(&self.dir, name, &id, &self.dir.join("other-ref.new"), Flush::Yes)?)
    }

    pub(super) fn drop_ref(&self, name: &str) -> Result<()> {
        if refs::read(&self.dir, name)?.is_some() {
            git::output(git::command(&self.dir).args(["update-ref", "-d", name]))?;
        }
        Ok(())
    }

    fn drop_unreachable(&self) -> Result<()> {
        let run = |args: &[&str]| git::output(git::command(&self.dir).current_dir(&self.dir).args(args));
        // It may name a commit from before the boundary.
        self.drop_ref(super::sync::INCOMING_REF)?;
        let _repacking = DirLock::acquire(&self.packs_dir())?;
        self.settle()?;
        run(&["repack", "-a", "-d", "-n", "-q", "--depth=8", "--no-write-bitmap-index"])?;
        // Beside a writer, pruning could take a commit that is about to be named.
        let _lock = DirLock::acquire(&self.dir)?;
        self.settled_under_lock()?;
        Ok(run(&["prune", "--expire=now"]).map(drop)?)
    }

    fn size_on_disk(&self) -> u64 {
        let entries = |dir| std::fs::read_dir(dir).into_iter().flatten().flatten();
        let files = entries(self.objects_dir()).flat_map(|dir| entries(dir.path()));
        files.filter_map(|file| file.metadata().ok()).map(|it| std::os::unix::fs::MetadataExt::blocks(&it) * 512).sum()
    }
}
