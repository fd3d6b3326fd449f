//! The state as rows of JSON, grouped in shards that are loaded only when a rule looks at them.
//!
//! That is what keeps a command's cost apart from the length of history.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;
use std::ops::Bound;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub type LoadError = Box<dyn std::error::Error + Send + Sync>;

/// The shards as of the last checkpoint.
pub trait Shards {
    /// A shard's text, empty if there is no such shard.
    fn load(&self, shard: &str) -> Result<String, LoadError>;
    /// The full names of what a directory holds. Those of directories end in `/`.
    fn list(&self, dir: &str) -> Result<Vec<String>, LoadError>;
}

/// The entry of `dir` that is `shard` or leads to it, named as [`Shards::list`] names it.
pub fn child_towards(dir: &str, shard: &str) -> Option<String> {
    let rest = shard.strip_prefix(dir)?.strip_prefix('/')?;
    Some(format!("{dir}/{}", rest.split_inclusive('/').next()?))
}

/// The shards of a hub with no history.
pub struct NoShards;

impl Shards for NoShards {
    fn load(&self, _shard: &str) -> Result<String, LoadError> {
        Ok(String::new())
    }

    fn list(&self, _dir: &str) -> Result<Vec<String>, LoadError> {
        Ok(Vec::new())
    }
}

/// Where a row of type `R` is kept. Scans run in the order of shards, then keys.
pub struct Slot<R> {
    shard: String,
    key: String,
    row: PhantomData<R>,
}

impl<R> Slot<R> {
    /// `key` holds no tab or line break.
    pub fn new(shard: impl Into<String>, key: impl Into<String>) -> Self {
        Self { shard: shard.into(), key: key.into(), row: PhantomData }
    }
}

/// By shard and key, a row's new JSON, or `None` if it was removed.
pub type Changes = BTreeMap<String, BTreeMap<String, Option<String>>>;

/// A shard is one line per row: the key, a tab, and the row.
fn split(shard: &str) -> impl Iterator<Item = (&str, &str)> {
    shard.lines().filter_map(|line| line.split_once('\t'))
}

pub struct Rows {
    checkpoint: Rc<dyn Shards>,
    loaded: RefCell<HashMap<String, Rc<BTreeMap<String, String>>>>,
    since_checkpoint: Changes,
    /// The slots written since [`Self::take_recent`].
    recent: BTreeSet<(String, String)>,
    failure: RefCell<Option<LoadError>>,
}

impl Rows {
    pub fn new(checkpoint: Rc<dyn Shards>, since_checkpoint: Changes) -> Self {
        Self { checkpoint, loaded: RefCell::default(), since_checkpoint, recent: BTreeSet::new(), failure: None.into() }
    }

    pub fn get<R: DeserializeOwned>(&self, slot: &Slot<R>) -> Option<R> {
        match self.since_checkpoint.get(&slot.shard).and_then(|rows| rows.get(&slot.key)) {
            Some(changed) => self.parse(changed.as_ref()?),
            None => self.parse(self.shard(&slot.shard).get(&slot.key)?),
        }
    }

    /// The rows of one shard whose keys start with the slot's key.
    pub fn scan<R: DeserializeOwned>(&self, prefix: &Slot<R>) -> Vec<R> {
        let stored = self.shard(&prefix.shard);
        self.merged(&prefix.shard, &stored, &prefix.key).into_values().filter_map(|row| self.parse(row)).collect()
    }

    /// The rows of every shard under the slot's directory, loaded as the iterator reaches them.
    pub fn scan_all<R: DeserializeOwned>(&self, dir: &Slot<R>) -> impl DoubleEndedIterator<Item = R> + use<'_, R> {
        self.shards_under(&dir.shard).flat_map(|shard| self.scan(&Slot::<R>::new(shard, "")))
    }

    /// Subdirectories are listed only as the iterator reaches them.
    pub fn shards_under<'a>(&'a self, dir: &str) -> Box<dyn DoubleEndedIterator<Item = String> + 'a> {
        let mut children = BTreeSet::from_iter(self.or_record_failure(self.checkpoint.list(dir)));
        children.extend(self.since_checkpoint.keys().filter_map(|shard| child_towards(dir, shard)));
        Box::new(children.into_iter().flat_map(|child| match child.strip_suffix('/') {
            Some(dir) => self.shards_under(dir),
            None => Box::new(std::iter::once(child)),
        }))
    }

    pub fn put<R: Serialize>(&mut self, slot: Slot<R>, row: &R) {
        self.set(slot, Some(row));
    }

    pub fn remove<R: Serialize>(&mut self, slot: Slot<R>) {
        self.set(slot, None);
    }

    pub fn set<R: Serialize>(&mut self, slot: Slot<R>, row: Option<&R>) {
        let json = row.map(|row| serde_json::to_string(row).expect("rows have string keys only"));
        self.since_checkpoint.entry(slot.shard.clone()).or_default().insert(slot.key.clone(), json);
        self.recent.insert((slot.shard, slot.key));
    }

    /// The changes made since this was last called.
    pub fn take_recent(&mut self) -> Changes {
        let mut changes = Changes::new();
        for (shard, key) in std::mem::take(&mut self.recent) {
            let row = self.since_checkpoint[&shard][&key].clone();
            changes.entry(shard).or_default().insert(key, row);
        }
        changes
    }

    /// The new text of every shard that changed since the checkpoint, empty for one that has no rows left.
    pub fn changed_shards(&self) -> BTreeMap<String, String> {
        let text = |name: &String| {
            let stored = self.shard(name);
            self.merged(name, &stored, "").into_iter().flat_map(|(key, row)| [key, "\t", row, "\n"]).collect()
        };
        self.since_checkpoint.keys().map(|name| (name.clone(), text(name))).collect()
    }

    /// Rules treat a shard that cannot be read as empty, so nothing they concluded counts until this has passed.
    pub fn check(&self) -> Result<(), LoadError> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn merged<'a>(
        &'a self,
        shard: &str,
        stored: &'a BTreeMap<String, String>,
        prefix: &str,
    ) -> BTreeMap<&'a str, &'a str> {
        let from = (Bound::Included(prefix), Bound::Unbounded);
        let stored = stored.range::<str, _>(from).take_while(|(key, _)| key.starts_with(prefix));
        let mut rows: BTreeMap<_, _> = stored.map(|(key, row)| (key.as_str(), row.as_str())).collect();
        let changed = self.since_checkpoint.get(shard).into_iter().flat_map(|rows| rows.range::<str, _>(from));
        for (key, row) in changed.take_while(|(key, _)| key.starts_with(prefix)) {
            match row {
                Some(row) => rows.insert(key, row),
                None => rows.remove(key.as_str()),
            };
        }
        rows
    }

    fn shard(&self, name: &str) -> Rc<BTreeMap<String, String>> {
        if let Some(rows) = self.loaded.borrow().get(name) {
            return rows.clone();
        }
        let text = self.or_record_failure(self.checkpoint.load(name));
        let rows: Rc<BTreeMap<_, _>> = Rc::new(split(&text).map(|(key, row)| (key.into(), row.into())).collect());
        self.loaded.borrow_mut().insert(name.into(), rows.clone());
        rows
    }

    fn parse<R: DeserializeOwned>(&self, row: &str) -> Option<R> {
        self.or_record_failure(serde_json::from_str(row).map(Some).map_err(Into::into))
    }

    fn or_record_failure<T: Default>(&self, result: Result<T, LoadError>) -> T {
        result.unwrap_or_else(|err| {
            self.failure.borrow_mut().get_or_insert(err);
            T::default()
        })
    }
}
