//! The commits since the last checkpoint, in one append-only file.
//!
//! It has two uses. Flushing its last record is what makes a write durable, so that the commit and the ref need no
//! flush of their own. And each record also holds the rows that its commit changed, so that a reader replays nothing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use gix::{ObjectId, oid};
use serde::{Deserialize, Serialize};

use super::checkpoint::HotShards;
use crate::model::rows::Changes;
use crate::sys::{self, IoContext, durable};

/// A journal that starts otherwise is another version's, and is ignored.
const MAGIC: &[u8] = b"ahub journal 1\n";
/// Rows are derived by one version's rules. Any other version derives its own from the commits.
const RULES: &str = env!("CARGO_PKG_VERSION");
/// The file is padded with zeros to a multiple of this, since a flush costs more if the length has changed.
const GROWTH: usize = 8192;
/// A length and a checksum.
const FRAME_HEAD: usize = 12;

#[derive(Serialize, Deserialize)]
struct Header<'a> {
    rules: &'a str,
    commit: &'a [u8],
    tree: &'a [u8],
    #[serde(borrow)]
    hot: Vec<(&'a str, Option<&'a str>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Record<'a> {
    id: &'a [u8],
    pub commit: &'a [u8],
    /// Shard, key and new row.
    #[serde(borrow)]
    rows: Vec<(&'a str, &'a str, Option<&'a str>)>,
}

impl<'a> Record<'a> {
    pub fn new(id: &'a oid, commit: &'a [u8], changes: &'a Changes) -> Self {
        let rows = changes
            .iter()
            .flat_map(|(shard, rows)| rows.iter().map(|(key, row)| (shard.as_str(), key.as_str(), row.as_deref())));
        Self { id: id.as_bytes(), commit, rows: rows.collect() }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::from_bytes_or_panic(self.id)
    }

    pub fn encode(&self) -> Vec<u8> {
        frame(self)
    }
}

pub struct Journal<'a> {
    /// The checkpoint's commit and tree.
    pub base: ObjectId,
    pub tree: ObjectId,
    hot: Vec<(&'a str, Option<&'a str>)>,
    pub has_our_rules: bool,
    pub records: Vec<Record<'a>>,
    /// Where the whole records end. Anything after that is padding, or a write that was cut short.
    pub len: usize,
}

impl<'a> Journal<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(MAGIC)?;
        let header: Header<'_> = unframe(&mut rest)?;
        let records = std::iter::from_fn(|| unframe(&mut rest)).collect();
        Some(Self {
            base: header.commit.try_into().ok()?,
            tree: header.tree.try_into().ok()?,
            hot: header.hot,
            has_our_rules: header.rules == RULES,
            records,
            len: bytes.len() - rest.len(),
        })
    }

    pub fn hot_shards(&self) -> HotShards {
        self.hot.iter().map(|&(name, text)| (name.into(), text.map(Into::into))).collect()
    }

    pub fn holds(&self, commit: &oid) -> bool {
        self.base == commit || self.records.iter().rev().any(|record| record.id == commit.as_bytes())
    }

    /// The latest value of every row that changed since the checkpoint.
    pub fn changes(&self) -> Changes {
        let mut changes = Changes::new();
        for &(shard, key, row) in self.records.iter().rev().flat_map(|record| &record.rows) {
            if !changes.get(shard).is_some_and(|rows| rows.contains_key(key)) {
                changes.entry(shard.into()).or_default().insert(key.into(), row.map(Into::into));
            }
        }
        changes
    }
}

/// Empty if there is no journal.
pub fn read(path: &Path) -> sys::Result<Vec<u8>> {
    Ok(sys::if_exists(std::fs::read(path)).at("read", path)?.unwrap_or_default())
}

/// What follows the last whole record. Any write changes it, so a reader need not read the records again to know.
#[derive(PartialEq)]
pub struct End {
    offset: usize,
    file_len: u64,
    next: [u8; FRAME_HEAD],
}

impl End {
    pub fn of(journal: &[u8], offset: usize) -> Self {
        let next = std::array::from_fn(|at| journal.get(offset + at).copied().unwrap_or(0));
        Self { offset, file_len: journal.len() as u64, next }
    }

    pub fn is_still_that_of(&self, path: &Path) -> bool {
        let now = |file: File| {
            let mut next = [0; FRAME_HEAD];
            file.read_at(&mut next, self.offset as u64)?;
            Ok(Self { offset: self.offset, file_len: file.metadata()?.len(), next })
        };
        File::open(path).and_then(now).is_ok_and(|now| now == *self)
    }
}

/// Replaces the journal with one that starts from a checkpoint, and returns its length.
pub fn start(path: &Path, base: &oid, tree: &oid, hot: &HotShards, records: &[Record<'_>]) -> sys::Result<usize> {
    let hot = hot.iter().map(|(name, text)| (name.as_str(), text.as_deref())).collect();
    let header = Header { rules: RULES, commit: base.as_bytes(), tree: tree.as_bytes(), hot };
    let mut bytes = [MAGIC, &frame(&header)].concat();
    bytes.extend(records.iter().flat_map(Record::encode));
    durable::replace_flushed(path, &bytes)?;
    Ok(bytes.len())
}

/// Writes an encoded record at `len` and flushes it. On failure the journal is as it was.
pub fn append(path: &Path, len: usize, mut record: Vec<u8>) -> sys::Result<()> {
    let file = File::options().write(true).open(path).at("write", path)?;
    record.resize((len + record.len()).next_multiple_of(GROWTH) - len, 0);
    let write = || -> io::Result<()> {
        file.write_all_at(&record, len as u64)?;
        file.sync_data()
    };
    write().inspect_err(|_| drop(file.set_len(len as u64))).at("write", path)
}

/// Length, checksum, payload.
fn frame(value: &impl Serialize) -> Vec<u8> {
    let payload = postcard::to_stdvec(value).expect("plain values");
    [&(payload.len() as u64).to_le_bytes()[..], &crc32fast::hash(&payload).to_le_bytes(), &payload].concat()
}

fn unframe<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (payload, rest) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
    let is_whole = crc32fast::hash(payload) == u32::from_le_bytes(*checksum);
    let value = is_whole.then(|| postcard::from_bytes(payload).ok())??;
    *bytes = rest;
    Some(value)
}
