//! The file that holds a work tree's snapshots: a small header, then records that are only ever appended.
//!
//! The header is written last and in one piece, so a kill or a full disk leaves the older state. Nothing is flushed:
//! every link carries its record's checksum, and what a power cut damages is scanned again.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::disk::Stamp;
use super::record::{Record, Subdir};
use super::repository::guard;
use super::watcher::Token;
use crate::sys::{Context, Error, IoContext, Result, durable, if_exists};

/// Change this whenever the header or a record changes shape; a cache in another format is started afresh.
const FORMAT: &[u8; 4] = b"ahc1";
const HEADER_BYTES: usize = 512;

/// Names a record. Records hold their children's links, so the checksum stands for everything beneath as well, and a
/// link into an older file of the same name is an error instead of someone else's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    offset: u64,
    len: usize,
    checksum: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The latest snapshot, or as much of one as was taken in time.
    pub root: Option<Subdir>,
    /// The root holds every change that the watcher saw before this.
    pub token: Option<Token>,
    /// The user's index as the root reflects it.
    pub index: Option<Stamp>,
    /// The pack directory when all of the root's blobs were last known to exist.
    pub packs: Option<Stamp>,
    /// How many snapshots in a row have failed, and when the next may start.
    pub failures: u32,
    pub retry_at: i64,
    /// The bytes of records, now and when they were last all in use.
    pub len: u64,
    pub live_len: u64,
}

pub struct Cache {
    path: PathBuf,
    file: File,
    pub header: Header,
    /// Records that are not yet in the file.
    appended: Mutex<Vec<u8>>,
}

impl Cache {
    pub fn path(scratch_dir: &Path) -> PathBuf {
        scratch_dir.join("snapshots")
    }

    /// For a reader that holds no lock.
    pub fn open_read_only(scratch_dir: &Path) -> Result<Option<Self>> {
        let path = Self::path(scratch_dir);
        Ok(if_exists(File::open(&path)).at("open", &path)?.map(|file| Self::new(path, file)))
    }

    /// Stands in for a cache that does not exist, for a reader that may not create it.
    pub fn blank() -> Result<Self> {
        let path = PathBuf::from("/dev/null");
        Ok(Self::new(path.clone(), File::open(&path).at("open", &path)?))
    }

    /// The caller holds the work tree's lock.
    pub fn open(scratch_dir: &Path) -> Result<Self> {
        let path = Self::path(scratch_dir);
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        Ok(Self::new(path.clone(), file.at("open", &path)?))
    }

    fn new(path: PathBuf, file: File) -> Self {
        // Without the lock, a read can meet a write half-way.
        let header = read_header(&file).or_else(|| read_header(&file)).unwrap_or_default();
        Self { path, file, header, appended: Mutex::default() }
    }

    pub fn read(&self, link: Link) -> Result<Record> {
        let mut data = vec![0; link.len];
        let is_whole = match link.offset.checked_sub(self.header.len).and_then(|at| usize::try_from(at).ok()) {
            Some(at) => guard(&self.appended).get(at..at + link.len).map(|it| data.copy_from_slice(it)).is_some(),
            None => self.file.read_exact_at(&mut data, HEADER_BYTES as u64 + link.offset).is_ok(),
        };
        let record = (is_whole && crc32fast::hash(&data) == link.checksum).then(|| postcard::from_bytes(&data).ok());
        record.flatten().ok_or_else(|| Error::failed("read a snapshot", "it is no longer in the cache"))
    }

    /// The record stays in memory until the next [`Self::commit`].
    pub fn append(&self, record: &Record) -> Result<Link> {
        let data = postcard::to_stdvec(record).doing("encode a snapshot")?;
        let checksum = crc32fast::hash(&data);
        let mut appended = guard(&self.appended);
        let link = Link { offset: self.header.len + appended.len() as u64, len: data.len(), checksum };
        appended.extend(data);
        Ok(link)
    }

    /// Stores the appended records, over whatever a failed writer left, and then `header`.
    pub fn commit(&mut self, mut header: Header) -> Result<()> {
        let appended = std::mem::take(&mut *guard(&self.appended));
        self.file.write_all_at(&appended, HEADER_BYTES as u64 + self.header.len).at("write", &self.path)?;
        header.len = self.header.len + appended.len() as u64;
        if header != self.header {
            self.file.write_all_at(&encode_header(&header)?, 0).at("write", &self.path)?;
            self.header = header;
        }
        Ok(())
    }

    /// Changes the header alone, dropping the appended records.
    pub fn amend(&mut self, change: impl FnOnce(&mut Header)) -> Result<()> {
        guard(&self.appended).clear();
        let mut header = self.header.clone();
        change(&mut header);
        self.commit(header)
    }

    /// A cache with no records, which takes this one's place through [`Self::replace`].
    pub fn successor(&self) -> Result<Self> {
        let (path, file) = (self.path.clone(), self.file.try_clone().at("open", &self.path)?);
        Ok(Self { path, file, header: Header { len: 0, ..self.header.clone() }, appended: Mutex::default() })
    }

    pub fn replace(self, root: Option<Subdir>) -> Result<()> {
        let records = guard(&self.appended);
        let len = records.len() as u64;
        let header = encode_header(&Header { root, len, live_len: len, ..self.header.clone() })?;
        durable::replace(&self.path, &[&header[..], &records[..]].concat())
    }
}

fn encode_header(header: &Header) -> Result<[u8; HEADER_BYTES]> {
    let mut data = [0; HEADER_BYTES];
    postcard::to_slice(header, &mut data[8..]).doing("encode a snapshot")?;
    let checksum = crc32fast::hash(&data[8..]);
    data[..4].copy_from_slice(FORMAT);
    data[4..8].copy_from_slice(&checksum.to_le_bytes());
    Ok(data)
}

fn read_header(file: &File) -> Option<Header> {
    let mut data = [0; HEADER_BYTES];
    file.read_exact_at(&mut data, 0).ok()?;
    let is_sound = data[..4] == *FORMAT && data[4..8] == crc32fast::hash(&data[8..]).to_le_bytes();
    is_sound.then(|| postcard::from_bytes(&data[8..]).ok())?
}
