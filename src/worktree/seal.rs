//! Putting a finished turn into the repository, as a tree of `before`, `after` and `contents/<id>`.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::objs::Kind;

use super::Locked;
use super::cache::{Cache, Link};
use super::record::{Item, Node, Record, encode_tree};
use super::repository::{Repository, Tree, lost};
use super::snapshot::Snapshot;
use super::turn_refs::{TurnRefs, full_name};
use crate::model::content::{Mode, Oid};
use crate::sys::loose::{self, Batch};
use crate::sys::{Error, Result, durable, git, if_exists};

/// How many of the last turns are checked whenever a turn starts.
const RECENT_TURNS: usize = 4;
const TURNS_BETWEEN_PACKS: u64 = 64;
/// Objects are moved into place this many at a time, so that a seal that is cut short leaves its progress.
const BATCH_OBJECTS: usize = 512;
/// Git does not flush loose objects, so one that is younger than this may not be on the disk yet.
const WRITE_BACK: Duration = Duration::from_mins(1);

/// A part of a snapshot that none of the trees it is compared with has in the same place.
pub enum Novel<'a> {
    Blob(ObjectId),
    /// Comes after everything in it.
    Tree(&'a Record),
}

impl Locked<'_> {
    /// Writes `refs/ahub/turns/<turn>`, durably, replacing any ref of that name.
    ///
    /// A blob that is lost is left out, as is a snapshot that is stale, incomplete or too large to store in time.
    pub fn seal(&self, turn: &str, before: Option<&Snapshot>, after: Option<&Snapshot>, blobs: &[Oid]) -> Result<()> {
        full_name(turn)?;
        let refs = self.turn_refs()?;
        let objects_dir = refs.repository.objects_dir();
        let mut objects = Objects::new(&refs, &objects_dir);
        let mut trail = self.trail();
        trail.recent.retain(|recent| recent != turn);

        // What HEAD or the last turn holds is already safe. An undo's objects are nearly all the last turn's.
        let last_turn = trail.recent.first().and_then(|turn| refs.repository.tree(refs.read(turn).ok()???).ok());
        let part = |name: &str| last_turn.as_ref()?.get(name.as_bytes())?.as_tree();
        let bases: Vec<_> =
            [refs.repository.head_tree().ok(), part("after"), part("before")].into_iter().flatten().collect();
        let last_contents = part("contents").and_then(|tree| refs.repository.tree(tree).ok()).unwrap_or_default();
        objects.reachable.extend(last_contents.values().map(|item| item.id));

        let mut contents = Tree::new();
        for &blob in blobs {
            if objects.ensure(blob.0, Kind::Blob, || self.blob(blob))? {
                contents.insert(blob.to_string().into(), Item::blob(Mode::File, blob.0));
            }
        }
        let mut root = BTreeMap::new();
        if !contents.is_empty() {
            root.insert("contents".into(), Item::tree(objects.tree(&contents)?));
        }

        let deadline = Instant::now() + self.patience;
        for (name, snapshot) in [("before", before), ("after", after)] {
            match snapshot.map(|snapshot| self.store(snapshot.root, &bases, &mut objects, deadline)) {
                Some(Ok(tree)) => drop(root.insert(name.into(), Item::tree(tree))),
                Some(Err(err @ Error::Io { .. })) => return Err(err),
                Some(Err(err)) => {
                    tracing::warn!("turn {turn} is kept without its `{name}` snapshot: {err}");
                    self.distrust_cache();
                }
                None => {}
            }
        }
        let root = objects.tree(&root)?;
        objects.publish()?;

        // Before the ref, so that a kill cannot leave one that is never checked.
        trail.recent.insert(0, turn.to_owned());
        trail.recent.truncate(RECENT_TURNS);
        trail.unchecked.push(turn.to_owned());
        trail.turns_sealed += 1;
        refs.set_trail(&trail);
        refs.write(turn, root)?;
        if trail.turns_sealed.is_multiple_of(TURNS_BETWEEN_PACKS) {
            pack_loose_objects(refs.repository);
        }
        Ok(())
    }

    /// The touches' contents that these turns' refs hold undamaged.
    pub fn sealed_blobs(&self, turns: impl Iterator<Item = String>) -> Result<HashSet<Oid>> {
        let (refs, mut blobs) = (self.turn_refs()?, HashSet::new());
        for turn in turns {
            let root = refs.read(&turn)?.flatten().and_then(|root| refs.repository.tree(root).ok());
            let contents = root.and_then(|root| refs.repository.tree(root.get(b"contents".as_bstr())?.id).ok());
            for item in contents.iter().flat_map(|tree| tree.values()) {
                blobs.extend(refs.repository.is_sound(item.id, Kind::Blob)?.then_some(Oid(item.id)));
            }
        }
        Ok(blobs)
    }

    fn store(&self, root: Link, bases: &[ObjectId], objects: &mut Objects, deadline: Instant) -> Result<ObjectId> {
        let (cache, repository) = (Cache::open(&self.scratch_dir())?, self.repository()?);
        let mut last_tree = repository.hash.empty_tree();
        walk_novel(&cache, repository, root, bases, &mut |novel| {
            if Instant::now() > deadline {
                return Err(Error::failed("store a snapshot", "it has too many new files"));
            }
            match novel {
                Novel::Blob(id) if objects.ensure(id, Kind::Blob, || self.blob(Oid(id)))? => {}
                Novel::Blob(id) => return Err(lost(id)),
                Novel::Tree(record) => last_tree = objects.object(Kind::Tree, record.git_tree())?,
            }
            Ok(())
        })?;
        Ok(last_tree)
    }
}

/// Agents can work for days with no git command that would pack, and every loose object takes a block of the disk.
fn pack_loose_objects(repository: &Repository) {
    if repository.config.maintains_itself {
        let mut command = git::command(&repository.common_dir);
        command.args(["-c", "pack.threads=1", "maintenance", "run", "--auto", "--quiet", "--task=loose-objects"]);
        git::in_background(command.current_dir(&repository.common_dir).stdin(Stdio::null()));
    }
}

/// Visits what the directory `link` has and the trees `bases` lack, and then the directory itself.
pub fn walk_novel(
    cache: &Cache,
    repository: &Repository,
    link: Link,
    bases: &[ObjectId],
    visit: &mut dyn FnMut(Novel) -> Result<()>,
) -> Result<()> {
    let record = cache.read(link)?;
    let bases: Vec<_> = bases.iter().filter_map(|&base| repository.tree(base).ok()).collect();
    for entry in &record.entries {
        let theirs = || bases.iter().filter_map(|base| base.get(&entry.name));
        match (entry.item().filter(|item| !theirs().any(|it| it.id == item.id)), entry.node) {
            (Some(item), Node::File(_)) => visit(Novel::Blob(item.id))?,
            (Some(item), Node::Dir(dir)) if item.as_tree().is_some() => {
                let bases: Vec<_> = theirs().filter_map(|item| item.as_tree()).collect();
                walk_novel(cache, repository, dir.link, &bases, visit)?;
            }
            // What is left is another repository's commit, or came from the index and is git's to keep.
            _ => {}
        }
    }
    visit(Novel::Tree(&record))
}

/// Writes those objects that the repository lacks or has only in a damaged copy.
pub struct Objects<'a> {
    refs: &'a TurnRefs<'a>,
    dir: &'a Path,
    batch: Batch,
    ensured: HashSet<ObjectId>,
    /// A turn's ref leads to these, so they have been flushed and `git gc` keeps them.
    reachable: HashSet<ObjectId>,
    unflushed: Vec<PathBuf>,
}

impl<'a> Objects<'a> {
    pub fn new(refs: &'a TurnRefs, objects_dir: &'a Path) -> Self {
        let batch = Batch::new(objects_dir.into(), refs.staging_dir.clone(), refs.repository.hash);
        Self {
            refs,
            dir: objects_dir,
            batch,
            ensured: HashSet::new(),
            reachable: HashSet::new(),
            unflushed: Vec::new(),
        }
    }

    pub fn tree(&mut self, tree: &BTreeMap<BString, Item>) -> Result<ObjectId> {
        self.object(Kind::Tree, encode_tree(tree.iter().map(|(name, &item)| (name.as_bstr(), item))))
    }

    /// Makes everything so far durable.
    pub fn publish(&mut self) -> Result<()> {
        self.batch.publish_flushed()?;
        durable::flush_all(&std::mem::take(&mut self.unflushed))
    }

    pub fn object(&mut self, kind: Kind, data: Vec<u8>) -> Result<ObjectId> {
        let id = self.refs.repository.id_of(kind, &data)?;
        self.ensure(id, kind, || Ok(Some(data))).map(|_| id)
    }

    /// Says whether the object is now held, which it is not if it was needed and `data` has none.
    fn ensure(&mut self, id: ObjectId, kind: Kind, data: impl FnOnce() -> Result<Option<Vec<u8>>>) -> Result<bool> {
        if self.ensured.contains(&id) {
            return Ok(true);
        }
        if !(self.refs.repository.is_sound(id, kind)? && (self.reachable.contains(&id) || self.freshen(id))) {
            let Some(data) = data()? else { return Ok(false) };
            self.batch.add(kind, &data)?;
            if self.batch.waiting() == BATCH_OBJECTS {
                self.publish()?;
            }
        }
        self.ensured.insert(id);
        Ok(true)
    }

    /// `git gc` spares an unreachable loose object only while it is young. Says whether the object is safe from it.
    fn freshen(&mut self, id: ObjectId) -> bool {
        let path = loose::path_of(self.dir, &id);
        let Ok(loose) = if_exists(File::open(&path)) else { return false };
        let Some(file) = loose else { return true };
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age < WRITE_BACK) {
            self.unflushed.push(path);
        }
        file.set_modified(SystemTime::now()).is_ok()
    }
}
