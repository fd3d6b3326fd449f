//! Reading the private directory's objects.

use std::cell::OnceCell;
use std::path::PathBuf;

use gix::objs::{Data, Find, FindExt};
use gix::oid;

use crate::model::rows::LoadError;
use crate::sys::objects;

/// Opens the object database on first use, since most commands find all that they need in the journal.
pub struct Objects {
    dir: PathBuf,
    hash: gix::hash::Kind,
    database: OnceCell<gix::odb::Handle>,
}

impl Objects {
    pub fn new(dir: PathBuf, hash: gix::hash::Kind) -> Self {
        Self { dir, hash, database: OnceCell::new() }
    }

    pub fn hash(&self) -> gix::hash::Kind {
        self.hash
    }

    /// A file of the private directory.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.dir.with_file_name(name)
    }

    pub fn contains(&self, id: &oid) -> bool {
        self.try_find(id, &mut Vec::new()).is_ok_and(|found| found.is_some())
    }

    pub fn database(&self) -> Result<&gix::odb::Handle, LoadError> {
        if let Some(database) = self.database.get() {
            return Ok(database);
        }
        let database = gix::odb::at(&self.dir, self.hash)?;
        Ok(self.database.get_or_init(|| database))
    }

    pub fn read(&self, id: &oid) -> Result<Vec<u8>, LoadError> {
        let mut data = Vec::new();
        let len = self.find(id, &mut data)?.data.len();
        data.truncate(len);
        Ok(data)
    }

    pub fn tree(&self, id: &oid) -> Result<gix::objs::Tree, LoadError> {
        Ok(self.find_tree(id, &mut Vec::new())?.into())
    }
}

impl Find for Objects {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<Data<'a>>> {
        let database = self.database().map_err(|err| gix::Error::from_error(std::io::Error::other(err)))?;
        objects::find(database, &self.dir, id, buffer)
    }
}
