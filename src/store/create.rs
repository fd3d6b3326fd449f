//! Creating the private git directory and the log's first commit.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use jiff::Timestamp;

use super::commit::Draft;
use super::{Log, Result};
use crate::sys::lock::DirLock;
use crate::sys::{Context, IoContext, durable};

impl Log {
    /// Creates the log unless it exists. It uses the same hash as `repository`, so that it can go to the same remotes.
    pub fn create(&self, repository: &Path, now: Timestamp) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        if let Err(err) = DirBuilder::new().mode(0o700).create(&self.dir)
            && !self.dir.is_dir()
        {
            Err(err).at("create", &self.dir)?;
        }
        let _lock = DirLock::acquire(&self.dir)?;
        if self.exists() {
            return Ok(());
        }
        // A log that has only lost its name, or was cut short just before getting one, is kept.
        if self.head()?.reference.is_none() {
            let repository = gix::open_opts(repository, gix::open::Options::isolated()).doing("open the repository")?;
            self.lay_out(repository.object_hash())?;
            let objects = self.objects(repository.object_hash());
            self.write_checkpoint(&objects, None, None, BTreeMap::new(), &Draft::bare("the hub was created", now))?;
        }
        self.rename(None)?;
        self.writers_name()?;
        Ok(durable::flush_all(self.dir.parent().as_slice())?)
    }

    fn lay_out(&self, hash: gix::hash::Kind) -> Result<()> {
        let dirs = ["objects", "objects/pack", "refs", "refs/ahub", "staging"].map(|name| self.dir.join(name));
        for dir in &dirs {
            durable::ensure_dir(dir)?;
        }
        durable::flush_all(&dirs)?;
        // Only ahub's own repacking may run here: pruning beside a writer could take a commit that is about to be named.
        let config = format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = true\n\tfsync = all\n\
             [extensions]\n\tobjectformat = {hash}\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
        );
        durable::replace_flushed(&self.dir.join("config"), config.as_bytes())?;
        Ok(durable::replace_flushed(&self.dir.join("HEAD"), b"ref: refs/heads/main\n")?)
    }
}
