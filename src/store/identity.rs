//! The clone's name, and noticing that its directory has been copied: two clones must never write under one name.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Error, Log, Result};
use crate::model::id::CloneName;
use crate::sys::{self, IoContext, durable};

/// Where the private directory was when it was last written to.
#[derive(PartialEq, Serialize, Deserialize)]
struct Place {
    host: String,
    path: String,
    inode: u64,
}

impl Place {
    fn of(dir: &Path) -> Option<Self> {
        // A Mac's name changes with its network.
        let host = if cfg!(target_os = "macos") { String::new() } else { host_name() };
        Some(Self { host, path: dir.to_string_lossy().into(), inode: dir.metadata().ok()?.ino() })
    }
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

impl Log {
    /// Written last when the log is created, so it also says that the log is whole.
    pub(super) fn clone_file(&self) -> PathBuf {
        self.dir.join("clone")
    }

    pub(super) fn clone_name(&self) -> Result<Option<CloneName>> {
        let path = self.clone_file();
        let text = sys::if_exists(std::fs::read_to_string(&path)).at("read", &path)?;
        text.map(|text| text.trim().parse().map_err(|err| Error::Damaged(Box::new(err)))).transpose()
    }

    /// The name to write under, which is a new one if this is a copy. The caller holds the lock.
    pub(super) fn writers_name(&self) -> Result<CloneName> {
        let mut name = self.clone_name()?.ok_or_else(|| Error::Damaged("it has not been created".into()))?;
        let file = self.dir.join("place");
        let before: Option<Place> = serde_json::from_slice(&std::fs::read(&file).unwrap_or_default()).ok();
        let Some(here) = Place::of(&self.dir).filter(|here| Some(here) != before.as_ref()) else { return Ok(name) };
        if before.is_some_and(|before| self.is_a_copy(&before, &here)) {
            name = self.rename(None)?;
        }
        durable::replace_flushed(&file, &serde_json::to_vec(&here).expect("plain values"))?;
        Ok(name)
    }

    /// A new name costs the undo of earlier turns. So a clone that does not sync keeps its own if it may only have moved.
    fn is_a_copy(&self, before: &Place, here: &Place) -> bool {
        let is_another_directory = before.path != here.path && before.inode != here.inode;
        let has_original = is_another_directory && Place::of(Path::new(&before.path)).as_ref() == Some(before);
        has_original || (self.tracking().is_some() && (is_another_directory || before.host != here.host))
    }

    /// With no `name`, it takes the machine's short name, which people recognise, and a random suffix.
    pub(super) fn rename(&self, name: Option<CloneName>) -> Result<CloneName> {
        let name = name.unwrap_or_else(|| {
            let word: String = host_name().chars().take_while(char::is_ascii_alphanumeric).take(12).collect();
            let suffix: String = std::iter::repeat_with(|| fastrand::digit(36)).take(5).collect();
            format!("{}-{suffix}", if word.is_empty() { "clone" } else { &word }).parse().expect("a valid name")
        });
        durable::replace_flushed(&self.clone_file(), format!("{name}\n").as_bytes())?;
        Ok(name)
    }
}
