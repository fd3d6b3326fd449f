//! The state as rows of JSON, grouped in shards that are loaded only when a rule looks at them.
//!
//! That is what keeps a command's cost apart from the length of history.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::marker::PhantomData;
use std::ops::{Bound, Range};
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
    pub fn new(shard: impl Into<String>, key: impl Into<String>) -> Self {
        // Either would break the shard apart, and another clone's event can hold any text.
        let (mut key, separators) = (key.into(), ['\t', '\n']);
        if key.contains(separators) {
            key = key.replace(separators, " ");
        }
        Self { shard: shard.into(), key, row: PhantomData }
    }
}

/// By shard and key, a row's new JSON, or `None` if it was removed.
pub type Changes = BTreeMap<String, BTreeMap<String, Option<String>>>;

/// One line per row, in order of key: the key, a tab, and the row.
struct Shard {
    text: String,
    lines: Vec<Range<usize>>,
}

impl Shard {
    fn new(text: String) -> Self {
        let span = |start: &mut usize, line: &str| {
            let from = std::mem::replace(start, *start + line.len() + 1);
            Some(from..from + line.len())
        };
        Self { lines: text.split_terminator('\n').scan(0, span).collect(), text }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.starting_at(key).next().filter(|(found, _)| *found == key).map(|(_, row)| row)
    }

    /// The keys and rows from `key` on.
    fn starting_at(&self, key: &str) -> impl Iterator<Item = (&str, &str)> + use<'_> {
        let row = |line: &Range<usize>| self.text[line.clone()].split_once('\t').unwrap_or_default();
        self.lines[self.lines.partition_point(|line| row(line).0 < key)..].iter().map(row)
    }
}

#[derive(Clone)]
pub struct Rows {
    checkpoint: Rc<dyn Shards>,
    loaded: RefCell<HashMap<String, Rc<Shard>>>,
    since_checkpoint: Changes,
    /// The slots written since [`Self::take_recent`].
    recent: BTreeSet<(String, String)>,
    failure: OnceCell<String>,
}

impl Rows {
    pub fn new(checkpoint: Rc<dyn Shards>, since_checkpoint: Changes) -> Self {
        Self {
            checkpoint,
            loaded: RefCell::default(),
            since_checkpoint,
            recent: BTreeSet::new(),
            failure: OnceCell::new(),
        }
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

    /// For one that holds plain text, and no rows.
    pub fn whole_shard(&self, name: &str) -> String {
        self.shard(name).text.clone()
    }

    pub fn put<R: Serialize>(&mut self, slot: Slot<R>, row: &R) {
        self.set(slot, Some(row));
    }

    pub fn remove<R: Serialize>(&mut self, slot: Slot<R>) {
        self.set(slot, None);
    }

    pub fn set<R: Serialize>(&mut self, slot: Slot<R>, row: Option<&R>) {
        let json = row.map(|row| serde_json::to_string(row).expect("rows have string keys only"));
        let changes = self.since_checkpoint.entry(slot.shard.clone()).or_default();
        // In a long replay, marks for rows that came and went would slow every later scan of their shard.
        if json.is_none() && self.loaded.get_mut().get(&slot.shard).is_some_and(|it| it.get(&slot.key).is_none()) {
            changes.remove(&slot.key);
        } else {
            changes.insert(slot.key.clone(), json);
        }
        self.recent.insert((slot.shard, slot.key));
    }

    /// The changes made since this was last called.
    pub fn take_recent(&mut self) -> Changes {
        let mut changes = Changes::new();
        for (shard, key) in std::mem::take(&mut self.recent) {
            let row = self.since_checkpoint[&shard].get(&key).cloned().flatten();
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
        self.failure.get().map_or(Ok(()), |failure| Err(failure.as_str().into()))
    }

    fn merged<'a>(&'a self, shard: &str, stored: &'a Shard, prefix: &str) -> BTreeMap<&'a str, &'a str> {
        let from = (Bound::Included(prefix), Bound::Unbounded);
        let mut rows: BTreeMap<_, _> =
            stored.starting_at(prefix).take_while(|(key, _)| key.starts_with(prefix)).collect();
        let changed = self.since_checkpoint.get(shard).into_iter().flat_map(|rows| rows.range::<str, _>(from));
        for (key, row) in changed.take_while(|(key, _)| key.starts_with(prefix)) {
            match row {
                Some(row) => rows.insert(key, row),
                None => rows.remove(key.as_str()),
            };
        }
        rows
    }

    fn shard(&self, name: &str) -> Rc<Shard> {
        if let Some(rows) = self.loaded.borrow().get(name) {
            return rows.clone();
        }
        let rows = Rc::new(Shard::new(self.or_record_failure(self.checkpoint.load(name))));
        self.loaded.borrow_mut().insert(name.into(), rows.clone());
        rows
    }

    fn parse<R: DeserializeOwned>(&self, row: &str) -> Option<R> {
        self.or_record_failure(serde_json::from_str(row).map(Some).map_err(Into::into))
    }

    fn or_record_failure<T: Default>(&self, result: Result<T, LoadError>) -> T {
        result.unwrap_or_else(|err| {
            self.failure.get_or_init(|| err.to_string());
            T::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_came_and_went_leaves_no_mark_but_is_reported_as_removed() {
        let (mut rows, slot) = (Rows::new(Rc::new(NoShards), Changes::new()), |key| Slot::<u8>::new("shard", key));
        rows.put(slot("key"), &1);
        assert_eq!(rows.scan(&slot("")), [1]);
        rows.take_recent();
        rows.remove(slot("key"));
        assert!(rows.since_checkpoint["shard"].is_empty());
        assert_eq!(rows.take_recent()["shard"]["key"], None);
    }
}
