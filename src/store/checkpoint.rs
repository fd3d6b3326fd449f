//! The state as a git tree: one blob for each shard, beside a file that names the format.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{Kind, Tree, TreeRefIter, WriteTo};

use super::objects::Objects;
use super::{Error, FORMAT, Result};
use crate::model::excerpt::EXCERPTS;
use crate::model::rows::{Changes, LoadError, Rows, Shards, child_towards};
use crate::model::state::HOT_DIR;
use crate::sys::{self, Context};

const FORMAT_FILE: &str = "format";
/// Every command reads the journal's copy of the hot shards, so those that would make it larger are left out.
const MAX_HOT_BYTES: usize = 48 * 1024;

/// The name of every hot shard, and the text of the smaller ones.
pub type HotShards = BTreeMap<String, Option<String>>;

pub struct Checkpoint {
    pub objects: Rc<Objects>,
    pub tree: ObjectId,
    hot: Option<HotShards>,
    /// The trees and shards that have been read.
    known: RefCell<HashMap<ObjectId, Rc<Vec<u8>>>>,
}

impl Checkpoint {
    pub fn new(objects: Rc<Objects>, tree: ObjectId, hot: Option<HotShards>) -> Self {
        Self { objects, tree, hot, known: RefCell::default() }
    }

    pub fn check_format(&self) -> Result<()> {
        match self.load(FORMAT_FILE)?.trim().parse() {
            Ok(FORMAT) => Ok(()),
            Ok(newer) if newer > FORMAT => Err(Error::NewerFormat(newer)),
            _ => Err(Error::Damaged("it does not name its format".into())),
        }
    }

    pub fn hot_shards(self: &Rc<Self>) -> Result<HotShards, LoadError> {
        let rows = Rows::new(self.clone(), Changes::new());
        let shards = rows.shards_under(HOT_DIR).map(|name| Ok((self.load(&name)?, name)));
        let mut shards = shards.collect::<Result<Vec<_>, LoadError>>()?;
        rows.check()?;
        shards.sort_by_key(|(text, _)| text.len());
        let mut total = 0;
        let copy = |(text, name): (String, String)| {
            total += text.len();
            (name, (total <= MAX_HOT_BYTES).then_some(text))
        };
        Ok(shards.into_iter().map(copy).collect())
    }

    fn hot_copy_for(&self, path: &str) -> Option<&HotShards> {
        self.hot.as_ref().filter(|_| path.split('/').next() == Some(HOT_DIR))
    }

    fn bytes_of(&self, id: ObjectId) -> Result<Rc<Vec<u8>>, LoadError> {
        if let Some(bytes) = self.known.borrow().get(&id) {
            return Ok(bytes.clone());
        }
        let bytes = Rc::new(self.objects.read(&id)?);
        self.known.borrow_mut().insert(id, bytes.clone());
        Ok(bytes)
    }

    fn find(&self, path: &str) -> Result<Option<ObjectId>, LoadError> {
        let mut id = self.tree;
        for name in path.split('/') {
            let tree = self.bytes_of(id)?;
            let mut entries = TreeRefIter::from_bytes(&tree, self.objects.hash());
            match entries.find(|entry| entry.as_ref().map_or(true, |entry| entry.filename == name)) {
                Some(entry) => id = entry?.oid.into(),
                None => return Ok(None),
            }
        }
        Ok(Some(id))
    }
}

impl Shards for Checkpoint {
    fn load(&self, shard: &str) -> Result<String, LoadError> {
        if shard.split('/').next() == Some(EXCERPTS) {
            return Ok(sys::if_exists(std::fs::read_to_string(self.objects.beside(shard)))?.unwrap_or_default());
        }
        match self.hot_copy_for(shard).map(|hot| hot.get(shard)) {
            Some(None) => Ok(String::new()),
            Some(Some(Some(text))) => Ok(text.clone()),
            _ => self.find(shard)?.map_or(Ok(String::new()), |id| Ok(str::from_utf8(&self.bytes_of(id)?)?.into())),
        }
    }

    fn list(&self, dir: &str) -> Result<Vec<String>, LoadError> {
        if let Some(hot) = self.hot_copy_for(dir) {
            return Ok(hot.keys().filter_map(|name| child_towards(dir, name)).collect());
        }
        let Some(id) = self.find(dir)? else { return Ok(Vec::new()) };
        let tree = self.bytes_of(id)?;
        let entries = TreeRefIter::from_bytes(&tree, self.objects.hash()).collect::<Result<Vec<_>, _>>()?;
        Ok(entries
            .iter()
            .map(|it| format!("{dir}/{}{}", it.filename, if it.mode.is_tree() { "/" } else { "" }))
            .collect())
    }
}

/// Every shard under `tree`, whose own name and slash are `prefix`.
pub fn read_all(objects: &Objects, tree: ObjectId, prefix: &str) -> Result<BTreeMap<String, String>, LoadError> {
    let mut shards = BTreeMap::new();
    for entry in objects.tree(&tree)?.entries {
        let name = format!("{prefix}{}", entry.filename);
        if entry.mode.is_tree() {
            shards.extend(read_all(objects, entry.oid, &format!("{name}/"))?);
        } else {
            shards.insert(name, String::from_utf8(objects.read(&entry.oid)?)?);
        }
    }
    Ok(shards)
}

/// Gives `add` the objects of the tree that `base` becomes with these shards replaced. Empty ones are removed.
pub fn write(
    objects: &Objects,
    base: Option<ObjectId>,
    mut shards: BTreeMap<String, String>,
    mut add: impl FnMut(Kind, &[u8]) -> sys::Result<ObjectId>,
) -> Result<ObjectId> {
    let root = base.map_or(Ok(Tree::empty()), |id| objects.tree(&id))?;
    if base.is_none() {
        shards.insert(FORMAT_FILE.into(), format!("{FORMAT}\n"));
    }
    let mut editor = gix::objs::tree::Editor::new(root, objects, objects.hash());
    for (name, text) in &shards {
        let edit = if text.is_empty() {
            editor.remove(name.split('/'))
        } else {
            editor.upsert(name.split('/'), EntryKind::Blob, add(Kind::Blob, text.as_bytes())?)
        };
        edit.doing("edit the checkpoint")?;
    }
    Ok(editor.write(|tree| {
        let mut bytes = Vec::new();
        tree.write_to(&mut bytes).doing("encode a tree")?;
        add(Kind::Tree, &bytes)
    })?)
}
