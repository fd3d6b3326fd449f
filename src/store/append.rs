//! Writing the log: take the lock, load, decide, make it durable, and only then answer.

use std::collections::BTreeSet;
use std::rc::Rc;

use gix::ObjectId;
use gix::objs::Kind;

use super::checkpoint::{self, Checkpoint};
use super::commit::Draft;
use super::journal::{self, Record};
use super::load::Tail;
use super::objects::Objects;
use super::pack::Pack;
use super::{Error, LOG_REF, Log, Result, history};
use crate::model::event::Event;
use crate::model::rows::Changes;
use crate::model::state::{Counters, State};
use crate::sys::lock::DirLock;
use crate::sys::refs::{self, Flush};
use crate::sys::{durable, loose};

/// A checkpoint is written when the tail reaches either of these, since every command reads the whole tail.
const MAX_TAIL_COMMITS: usize = 64;
const MAX_TAIL_BYTES: usize = 96 * 1024;
/// A checkpoint that changes more, as after an import, is written as a pack.
const MAX_LOOSE_SHARDS: usize = 500;
/// With the rows that it changes.
pub(super) const USUAL_EVENT_BYTES: usize = 1024;

pub(super) fn is_long(commits: usize, bytes: usize) -> bool {
    commits > MAX_TAIL_COMMITS || bytes > MAX_TAIL_BYTES
}

impl Log {
    /// Runs `decide` on the latest state while other writers wait, and stores the events that it returns.
    ///
    /// `decide` must have applied them to the state. They are durable when this returns.
    pub fn write<T, E: From<Error>>(
        &self,
        decide: impl FnOnce(&mut State) -> Result<(T, Vec<Event>), E>,
    ) -> Result<T, E> {
        let _lock = DirLock::acquire(&self.dir).map_err(Error::from)?;
        let home = self.writers_name()?;
        let head = self.head()?;
        let mut tail = self.tail(&head)?;
        let mut state = tail.state(home)?;
        let (replayed, counters) = (state.rows.take_recent(), state.counters());

        let decided = decide(&mut state);
        state.rows.check().map_err(Error::from)?;
        let (answer, events) = decided?;
        if !events.is_empty() {
            let journal_len = self.catch_up(&tail, head.reference, &replayed)?;
            self.append(&tail, journal_len, counters, &mut state, &events)?;
        }
        Ok(answer)
    }

    /// Brings git up to date with the journal, so that the `git` binary sees every acknowledged write.
    pub fn settle(&self) -> Result<()> {
        self.settled().map(drop)
    }

    /// As [`Self::settle`], and gives the tip with its state.
    pub(super) fn settled(&self) -> Result<(ObjectId, State)> {
        let _lock = DirLock::acquire(&self.dir)?;
        self.settled_under_lock()
    }

    pub(super) fn settled_under_lock(&self) -> Result<(ObjectId, State)> {
        let head = self.head()?;
        let mut tail = self.tail(&head)?;
        self.restore_commits(&tail)?;
        if head.reference != Some(tail.tip()) {
            self.move_ref(tail.tip(), Flush::No)?;
        }
        Ok((tail.tip(), tail.state(self.writers_name()?)?))
    }

    /// Makes another chain the log. Its new objects are durable, and the caller holds the lock.
    pub(super) fn replace_tip(&self, tip: ObjectId) -> Result<()> {
        // It may build on commits that so far only the journal keeps safe.
        self.flush_commits(&self.tail(&self.head()?)?)?;
        self.move_ref(tip, Flush::Yes)?;
        let mut tail = self.tail_from_git(tip)?;
        let replayed = tail.state(self.writers_name()?)?.rows.take_recent();
        self.catch_up(&tail, Some(tip), &replayed)?;
        self.repack_if_due();
        Ok(())
    }

    /// Repairs whatever a kill, a power cut or another version left behind, and returns the journal's length.
    fn catch_up(&self, tail: &Tail<'_>, reference: Option<ObjectId>, replayed: &Changes) -> Result<usize> {
        let tip_file = std::fs::metadata(loose::path_of(&self.objects_dir(), &tail.tip()));
        if reference != Some(tail.tip()) || !(tail.commits.is_empty() || tip_file.is_ok_and(|file| file.len() > 0)) {
            self.restore_commits(tail)?;
        }
        if let Some((_, len)) = tail.journal {
            return Ok(len);
        }
        // Which commit changed which row no longer matters, so the last one is given them all.
        let nothing = Changes::new();
        let rows_of = |id: &ObjectId| if *id == tail.tip() { replayed } else { &nothing };
        let records: Vec<_> = tail.commits.iter().map(|(id, bytes)| Record::new(id, bytes, rows_of(id))).collect();
        Ok(journal::start(&self.journal_file(), &tail.base, &tail.tree, &tail.checkpoint.hot_shards()?, &records)?)
    }

    /// `counters` are those from before the events.
    fn append(
        &self,
        tail: &Tail<'_>,
        journal_len: usize,
        counters: Counters,
        state: &mut State,
        events: &[Event],
    ) -> Result<()> {
        let draft = Draft::of(events, state);
        let changes = state.rows.take_recent();
        let row_bytes: usize = changes.values().flat_map(|rows| rows.values().flatten()).map(String::len).sum();
        if is_long(tail.commits.len() + 1, journal_len + draft.len() + row_bytes) && !state.counters().incomplete {
            history::put_signpost(state, tail.tip(), counters);
            let shards = state.rows.changed_shards();
            state.rows.check()?;
            self.flush_commits(tail)?;
            self.write_checkpoint(&tail.objects, Some(tail.tip()), Some(tail.tree), shards, &draft)?;
            self.repack_if_due();
            return Ok(());
        }

        let commit = draft.encode(&tail.tree, Some(tail.tip()), false);
        let mut batch = self.batch(&tail.objects);
        let id = batch.add(Kind::Commit, &commit)?;
        batch.publish()?;
        journal::append(&self.journal_file(), journal_len, Record::new(&id, &commit, &changes).encode())?;
        // The write is stored now, and the next one will move the ref if this cannot.
        if let Err(err) = self.move_ref(id, Flush::No) {
            tracing::warn!("{err}");
        }
        Ok(())
    }

    /// Everything is flushed in git itself, after which the journal starts afresh.
    pub(super) fn write_checkpoint(
        &self,
        objects: &Rc<Objects>,
        parent: Option<ObjectId>,
        old_tree: Option<ObjectId>,
        shards: std::collections::BTreeMap<String, String>,
        draft: &Draft,
    ) -> Result<()> {
        // Whatever is here was left by writers that were killed.
        for leftover in std::fs::read_dir(self.staging_dir()).into_iter().flatten().flatten() {
            let _ = std::fs::remove_file(leftover.path());
        }
        // Compaction would drop a pack that no ref leads to yet, so that must not be running.
        let wants_pack = shards.len() > MAX_LOOSE_SHARDS;
        let no_repack = if wants_pack { DirLock::try_acquire(&self.packs_dir())? } else { None };
        let is_large = no_repack.is_some();
        let (mut batch, mut pack) = (self.batch(objects), Pack::new(objects.hash()));
        let mut add = |kind, bytes: &[u8]| if is_large { pack.add(kind, bytes) } else { batch.add(kind, bytes) };
        let tree = checkpoint::write(objects, old_tree, shards, &mut add)?;
        let id = add(Kind::Commit, &draft.encode(&tree, parent, true))?;
        if is_large { pack.publish(self) } else { batch.publish_flushed() }?;
        self.move_ref(id, Flush::Yes)?;
        // The write is stored now. Without a journal that matches the ref, readers go to git.
        let hot = Rc::new(Checkpoint::new(objects.clone(), tree, None)).hot_shards().map_err(Error::from);
        if let Err(err) = hot.and_then(|hot| Ok(journal::start(&self.journal_file(), &id, &tree, &hot, &[])?)) {
            tracing::warn!("{err}");
        }
        Ok(())
    }

    fn batch(&self, objects: &Objects) -> loose::Batch {
        loose::Batch::new(self.objects_dir(), self.staging_dir(), objects.hash())
    }

    fn move_ref(&self, id: ObjectId, flush: Flush) -> Result<()> {
        Ok(refs::write(&self.dir, LOG_REF, &id, &self.dir.join("ref.new"), flush)?)
    }

    /// Writes again any commit of the tail that a power cut has emptied or lost.
    fn restore_commits(&self, tail: &Tail<'_>) -> Result<()> {
        let mut batch = self.batch(&tail.objects);
        for (id, bytes) in &tail.commits {
            if !tail.objects.read(id).is_ok_and(|stored| stored == **bytes) {
                batch.add(Kind::Commit, bytes)?;
            }
        }
        Ok(batch.publish()?)
    }

    fn flush_commits(&self, tail: &Tail<'_>) -> Result<()> {
        self.restore_commits(tail)?;
        let files = tail.commits.iter().map(|(id, _)| loose::path_of(&self.objects_dir(), id));
        let paths: BTreeSet<_> =
            files.flat_map(|file| file.ancestors().take(3).map(ToOwned::to_owned).collect::<Vec<_>>()).collect();
        Ok(durable::flush_all(&Vec::from_iter(paths))?)
    }
}
