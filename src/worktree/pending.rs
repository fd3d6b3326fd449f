//! Contents that are not yet in the repository: one private, uncompressed file for each blob, named by its id.
//!
//! Files are written in place and checked when read, so there are no temporary ones. A flushed file is read-only.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::objs::Kind;

use super::repository::{is_named, lost};
use super::{Locked, Worktree};
use crate::model::content::Oid;
use crate::sys::{IoContext, Result, durable, if_exists};

pub struct Pending {
    dir: PathBuf,
}

impl Pending {
    pub fn at(scratch_dir: &Path) -> Self {
        Self { dir: scratch_dir.join("pending") }
    }

    /// `None` if the blob is missing or damaged.
    pub fn read(&self, id: ObjectId) -> Option<Vec<u8>> {
        fs::read(self.path_of(id)).ok().filter(|data| is_named(id, Kind::Blob, data))
    }

    pub fn size_of(&self, id: ObjectId) -> Option<u64> {
        fs::metadata(self.path_of(id)).ok().map(|file| file.len())
    }

    pub fn is_flushed(&self, id: ObjectId) -> bool {
        fs::metadata(self.path_of(id)).is_ok_and(|file| file.permissions().readonly())
    }

    /// Threads may write the same blob at once.
    pub fn write(&self, id: ObjectId, data: &[u8]) -> Result<()> {
        let path = self.path_of(id);
        let mut file = loop {
            match File::options().write(true).create_new(true).mode(0o600).open(&path) {
                Ok(file) => break file,
                Err(err) if err.kind() == io::ErrorKind::NotFound => self.create()?,
                Err(err) if err.kind() != io::ErrorKind::AlreadyExists => return Err(err).at("write", &path),
                Err(_) if fs::read(&path).is_ok_and(|held| held == data) => return Ok(()),
                Err(_) => self.remove(id)?,
            }
        };
        file.write_all(data).at("write", &path).inspect_err(|_| drop(self.remove(id)))
    }

    pub fn remove(&self, id: ObjectId) -> Result<()> {
        if_exists(fs::remove_file(self.path_of(id))).at("remove", self.path_of(id)).map(drop)
    }

    pub fn retain(&self, is_needed: impl Fn(ObjectId) -> bool) -> Result<()> {
        for entry in if_exists(fs::read_dir(&self.dir)).at("read", &self.dir)?.into_iter().flatten() {
            let name = entry.at("read", &self.dir)?.file_name();
            if let Some(id) = ObjectId::from_hex(name.as_encoded_bytes()).ok().filter(|&id| !is_needed(id)) {
                self.remove(id)?;
            }
        }
        Ok(())
    }

    fn create(&self) -> Result<()> {
        match fs::DirBuilder::new().mode(0o700).create(&self.dir) {
            Err(err) if err.kind() != io::ErrorKind::AlreadyExists => Err(err).at("create", &self.dir),
            _ => durable::flush_all(self.dir.parent().as_slice()),
        }
    }

    fn path_of(&self, id: ObjectId) -> PathBuf {
        self.dir.join(id.to_string())
    }
}

impl Worktree {
    /// The id that a blob with these bytes has.
    pub fn hash(&self, bytes: &[u8]) -> Result<Oid> {
        Ok(Oid(self.repository()?.id_of(Kind::Blob, bytes)?))
    }

    /// From any work tree's pending store or the repository. `None` if the blob is lost or damaged.
    pub fn blob(&self, Oid(id): Oid) -> Result<Option<Vec<u8>>> {
        if id.is_empty_blob() {
            return Ok(Some(Vec::new()));
        }
        // A blob moves from a pending store to the repository, so the repository is asked last.
        let pending = self.pending().read(id);
        match pending.or_else(|| self.scratch_dirs().iter().find_map(|dir| Pending::at(dir).read(id))) {
            Some(data) => Ok(Some(data)),
            None => Ok(self.repository()?.blob(id)),
        }
    }
}

impl Locked<'_> {
    /// Puts `bytes` in the pending store, unflushed.
    pub fn keep(&self, bytes: &[u8]) -> Result<Oid> {
        let id = self.hash(bytes)?;
        self.pending().write(id.0, bytes)?;
        Ok(id)
    }

    /// Makes blobs durable, and safe from `git gc` until they are sealed. Call it before the log names them.
    pub fn flush(&self, blobs: &[Oid]) -> Result<()> {
        let pending = self.pending();
        let mut ids: Vec<_> = blobs.iter().map(|blob| blob.0).filter(|&id| !pending.is_flushed(id)).collect();
        ids.sort();
        ids.dedup();
        if ids.is_empty() {
            return Ok(());
        }
        for &id in ids.iter().filter(|&&id| pending.read(id).is_none()) {
            pending.write(id, &self.blob(Oid(id))?.ok_or_else(|| lost(id))?)?;
        }
        let files: Vec<_> = ids.iter().map(|&id| pending.path_of(id)).collect();
        durable::flush_all(&files.iter().chain([&pending.dir]).collect::<Vec<_>>())?;
        files.iter().try_for_each(|file| fs::set_permissions(file, Permissions::from_mode(0o400)).at("write", file))
    }
}
