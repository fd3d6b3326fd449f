//! Writing many objects as one pack, where thousands of loose files would each need a flush.

use std::io;

use gix::ObjectId;
use gix::objs::Kind;
use gix::odb::pack::data::{Version, entry::Header, header};

use super::Log;
use crate::sys::{Context, Result, durable, git, objects};

pub struct Pack {
    hash: gix::hash::Kind,
    ids: gix::hashtable::HashSet,
    entries: Vec<u8>,
}

impl Pack {
    pub fn new(hash: gix::hash::Kind) -> Self {
        Self { hash, ids: gix::hashtable::HashSet::default(), entries: Vec::new() }
    }

    pub fn add(&mut self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let id = objects::id_of(self.hash, kind, data)?;
        if self.ids.insert(id) {
            self.append(kind, data).doing("compress an object")?;
        }
        Ok(id)
    }

    fn append(&mut self, kind: Kind, data: &[u8]) -> io::Result<()> {
        let header = match kind {
            Kind::Blob => Header::Blob,
            Kind::Tree => Header::Tree,
            Kind::Commit => Header::Commit,
            Kind::Tag => Header::Tag,
        };
        header.write_to(data.len() as u64, &mut self.entries)?;
        objects::compress(&[data]).map(|compressed| self.entries.extend(compressed))
    }

    /// Its objects are durable when this returns.
    pub fn publish(self, log: &Log) -> Result<()> {
        let count = self.ids.len().try_into().doing("count the objects")?;
        let mut bytes = [&header::encode(Version::V2, count)[..], &self.entries].concat();
        let mut hasher = gix::hash::hasher(self.hash);
        hasher.update(&bytes);
        bytes.extend(hasher.try_finalize().doing("hash the pack")?.as_bytes());
        let mut index = git::command(&log.dir);
        index.args(["-c", "core.fsync=all", "-c", "core.fsyncMethod=fsync", "index-pack", "--stdin"]);
        git::output_given(&mut index, &bytes)?;
        durable::flush_all(&[log.packs_dir()])
    }
}
