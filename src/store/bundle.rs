//! The whole log as one git bundle.

use std::path::Path;

use gix::ObjectId;

use super::compact::ARCHIVE_REF;
use super::sync::{Exchange, SyncError, Tracking};
use super::{LOG_REF, Log, Result};
use crate::sys::lock::DirLock;
use crate::sys::{IoContext, durable, git, refs};

/// A ref with this prefix carries the clone's name, so that its tasks and turns are its own again once restored.
const NAME_PREFIX: &str = "refs/ahub/clone-";

impl Log {
    /// `file` is absolute.
    pub fn back_up(&self, file: &Path) -> Result<()> {
        let _workshop = self.workshop()?;
        let (tip, state) = self.settled()?;
        let (name, dir) = (format!("{NAME_PREFIX}{}", state.user().clone), file.parent().unwrap_or(file));
        let staged = tempfile::NamedTempFile::new_in(dir).at("write", file)?;
        self.set_ref(&name, tip)?;
        let mut bundle = git::command(&self.dir);
        bundle
            .args(["bundle", "create", "-q", "-", LOG_REF, &name])
            .args(refs::read(&self.dir, ARCHIVE_REF)?.map(|_| ARCHIVE_REF));
        let written = git::output(bundle.stdout(staged.reopen().at("write", file)?));
        self.drop_ref(&name)?;
        written?;
        staged.as_file().sync_data().at("write", file)?;
        staged.persist(file).at("write", file)?;
        Ok(durable::flush_all(&[dir])?)
    }

    /// The log has no events of its own. The bundle's are checked as a remote's would be.
    pub fn restore(&self, file: &Path) -> Result<()> {
        let _workshop = self.workshop()?;
        let listing = git::output(git::command(&self.dir).args(["bundle", "unbundle"]).arg(file));
        let listing = listing.map_err(|err| SyncError::Malformed(err.to_string()))?;
        let listing = String::from_utf8_lossy(&listing);
        let refs = listing.lines().filter_map(|line| line.split_once(' '));
        let refs: Vec<(ObjectId, _)> = refs.filter_map(|(id, name)| Some((id.parse().ok()?, name))).collect();
        let named = |wanted| refs.iter().find(|(_, name)| *name == wanted).map(|(id, _)| *id);
        let tip = named(LOG_REF).ok_or_else(|| SyncError::Malformed("it holds no hub".into()))?;

        // A bundle does not say where a compacted log was cut.
        let objects = self.objects(tip.kind());
        let oldest = self.walk(&objects, tip)?.map_while(Result::ok).last();
        oldest.filter(|link| link.parent.is_some()).map_or(Ok(()), |link| self.cut_at(link.id))?;
        self.track(None)?;
        self.rebase(Some(tip), &mut Tracking::default(), &mut Exchange::default(), &|_, _| Ok(Vec::new()))?;
        named(ARCHIVE_REF).map_or(Ok(()), |id| self.set_ref(ARCHIVE_REF, id))?;
        let name = refs.iter().find_map(|(_, name)| name.strip_prefix(NAME_PREFIX)?.parse().ok());
        let _lock = DirLock::acquire(&self.dir)?;
        self.rename(name).map(drop)
    }
}
