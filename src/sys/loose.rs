//! Writing loose git objects. gix never flushes, and skips an object that exists even if it is damaged.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use gix::objs::Kind;
use gix::{ObjectId, oid};

use super::{IoContext, Result, durable, if_exists, objects};

pub fn path_of(objects_dir: &Path, id: &oid) -> PathBuf {
    let hex = id.to_string();
    objects_dir.join(&hex[..2]).join(&hex[2..])
}

/// Objects that are written to a staging directory and then moved into place together.
pub struct Batch {
    objects_dir: PathBuf,
    staging_dir: PathBuf,
    hash: gix::hash::Kind,
    staged: BTreeSet<ObjectId>,
}

impl Batch {
    /// `staging_dir` is on the same file system, and the caller's lock keeps other writers out of it.
    pub fn new(objects_dir: PathBuf, staging_dir: PathBuf, hash: gix::hash::Kind) -> Self {
        Self { objects_dir, staging_dir, hash, staged: BTreeSet::new() }
    }

    pub fn add(&mut self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let id = objects::id_of(self.hash, kind, data)?;
        if self.staged.insert(id) {
            let path = self.staged_path(&id);
            let compressed = objects::encode_loose(kind, data).at("compress", &path)?;
            if_exists(fs::remove_file(&path)).at("remove", &path)?;
            let file = File::options().write(true).create_new(true).mode(0o444).open(&path);
            file.and_then(|mut file| file.write_all(&compressed)).at("write", &path)?;
        }
        Ok(id)
    }

    /// How many objects have been added since it was last published.
    pub fn waiting(&self) -> usize {
        self.staged.len()
    }

    /// Moves the objects into place, and makes them durable: content first, so that no name ever leads to less.
    pub fn publish_flushed(&mut self) -> Result<()> {
        durable::flush_all(&self.staged.iter().map(|id| self.staged_path(id)).collect::<Vec<_>>())?;
        let dirs = self.move_into_place()?;
        durable::flush_all(&Vec::from_iter(dirs))
    }

    /// Moves the objects into place, for a caller that has a durable copy elsewhere.
    pub fn publish(&mut self) -> Result<()> {
        self.move_into_place().map(drop)
    }

    fn staged_path(&self, id: &oid) -> PathBuf {
        self.staging_dir.join(id.to_string())
    }

    /// Returns the directories whose entries changed.
    fn move_into_place(&mut self) -> Result<BTreeSet<PathBuf>> {
        let mut dirs = BTreeSet::new();
        while let Some(&id) = self.staged.first() {
            let target = path_of(&self.objects_dir, &id);
            let dir = target.parent().expect("an object lies in a fan-out directory");
            // A concurrent repack removes fan-out directories as they empty, so one attempt may not be enough.
            while if_exists(fs::rename(self.staged_path(&id), &target)).at("write", &target)?.is_none() {
                fs::symlink_metadata(self.staged_path(&id)).at("read", self.staged_path(&id))?;
                durable::ensure_dir(dir)?;
                dirs.insert(self.objects_dir.clone());
            }
            dirs.insert(dir.to_owned());
            self.staged.remove(&id);
        }
        Ok(dirs)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for id in &self.staged {
            let _ = fs::remove_file(self.staged_path(id));
        }
    }
}
