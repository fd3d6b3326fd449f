//! Passing facts about a session that are no part of history: small files, unflushed, readable only by their owner.

use std::fs;
use std::path::PathBuf;

use crate::hub::{Hub, Result};
use crate::model::id::PeerId;
use crate::sys::{IoContext, durable, if_exists};

const ASKING: &str = "asking";
const ADDRESS: &str = "address";
const CONTINUATIONS: &str = "continuations";

pub(in crate::hub) struct Doorstep {
    dir: PathBuf,
    name: String,
}

impl Doorstep {
    pub fn of(hub: &Hub, peer: &PeerId) -> Self {
        Self { dir: hub.log.dir().join("peers"), name: peer.to_string() }
    }

    /// Whether the agent waits for the person.
    pub fn is_asking(&self) -> bool {
        self.get(ASKING).is_some()
    }

    pub fn set_asking(&self, is_asking: bool) -> Result<()> {
        self.set(ASKING, is_asking.then_some(""))
    }

    /// How the session can be woken. It may hold a token, which is why it is not in the log.
    pub fn address(&self) -> Option<String> {
        self.get(ADDRESS)
    }

    pub fn set_address(&self, address: Option<&str>) -> Result<()> {
        self.set(ADDRESS, address)
    }

    /// How many times mail has kept the agent from stopping in this turn.
    pub fn continuations(&self) -> u32 {
        self.get(CONTINUATIONS).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub fn count_continuation(&self) -> Result<()> {
        self.set(CONTINUATIONS, Some(&(self.continuations() + 1).to_string()))
    }

    pub fn reset_continuations(&self) -> Result<()> {
        self.set(CONTINUATIONS, None)
    }

    fn file(&self, fact: &str) -> PathBuf {
        self.dir.join(format!("{}.{fact}", self.name))
    }

    fn get(&self, fact: &str) -> Option<String> {
        fs::read_to_string(self.file(fact)).ok()
    }

    fn set(&self, fact: &str, value: Option<&str>) -> Result<()> {
        let file = self.file(fact);
        match value {
            _ if self.get(fact).as_deref() == value => {}
            Some(value) => {
                durable::ensure_dir(&self.dir)?;
                // One session's hooks can run at once, so each stages its own file.
                let staged = tempfile::NamedTempFile::new_in(&self.dir).at("write", &file)?;
                fs::write(&staged, value).at("write", &file)?;
                staged.persist(&file).at("write", &file)?;
            }
            None => drop(if_exists(fs::remove_file(&file)).at("remove", &file)?),
        }
        Ok(())
    }
}
