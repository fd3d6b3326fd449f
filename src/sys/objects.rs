//! Git objects, whether loose or packed: naming, compressing and finding them.

use std::io::{self, Cursor, Write};
use std::path::Path;

use gix::objs::{Data, Find, Kind};
use gix::zlib::{Compression, stream::deflate};
use gix::{ObjectId, oid};

use super::{Context, Result};

/// This much takes one block of the disk however it is compressed, and setting up a compressor costs more than a flush.
const STORED_BYTES: usize = 4000;
/// How often the packs are listed anew before an object counts as missing.
const FRESH_LOOKS: usize = 3;

pub fn id_of(hash: gix::hash::Kind, kind: Kind, data: &[u8]) -> Result<ObjectId> {
    gix::objs::compute_hash(hash, kind, data).doing("hash an object")
}

/// The parts as one zlib stream.
pub fn compress(parts: &[&[u8]]) -> io::Result<Vec<u8>> {
    let mut writer = deflate::Write::new(Vec::new(), Compression::BEST_SPEED);
    parts.iter().try_for_each(|part| writer.write_all(part))?;
    writer.flush()?;
    Ok(writer.into_inner())
}

/// What a loose object's file holds.
pub fn encode_loose(kind: Kind, data: &[u8]) -> io::Result<Vec<u8>> {
    let parts = [&gix::objs::encode::loose_header(kind, data.len() as u64)[..], data];
    if data.len() > STORED_BYTES {
        return compress(&parts);
    }
    let mut writer = fdeflate::StoredOnlyCompressor::new(Cursor::new(Vec::new()))?;
    parts.iter().try_for_each(|part| writer.write_data(part))?;
    Ok(writer.finish()?.into_inner())
}

/// Looks in `database`, and then in `dir` afresh, since one look can miss an object that a repack is moving.
pub fn find<'a>(database: &dyn Find, dir: &Path, id: &oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
    let mut look = |database: &dyn Find| Ok(database.try_find(id, buffer)?.map(|it| (it.kind, it.data.len())));
    let mut found: gix::Result<_> = look(database);
    for _ in 0..FRESH_LOOKS {
        if !matches!(found, Ok(Some(_))) {
            found = gix::odb::at(dir, id.kind()).map_err(gix::Error::from_error).and_then(|it| look(&it));
        }
    }
    Ok(found?.map(|(kind, len)| Data::new(&buffer[..len], kind, id.kind())))
}
