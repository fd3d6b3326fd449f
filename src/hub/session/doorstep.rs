//! Passing facts about a session that are no part of history: small files, unflushed, readable only by their owner.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;

use jiff::Timestamp;

use crate::hub::roster::PeerState;
use crate::hub::waking::Address;
use crate::hub::{Hub, Result};
use crate::model::id::PeerId;
use crate::model::text::Words;
use crate::sys::{IoContext, durable, if_exists, mark};

const ASKING: &str = "asking";
const ADDRESS: &str = "address";
const MISSES: &str = "misses";
const OCCUPIED: &str = "occupied";
const CONTINUATIONS: &str = "continuations";
const CLEARANCES: &str = "clearances";
const UNTOLD: &str = "untold";
const PROMPTS: &str = "prompts";

const REMEMBERED_PROMPTS: usize = 8;

pub(in crate::hub) struct Doorstep {
    dir: PathBuf,
    name: String,
}

impl Doorstep {
    pub fn of(hub: &Hub, peer: &PeerId) -> Self {
        Self { dir: Self::dir(hub), name: peer.to_string() }
    }

    pub fn dir(hub: &Hub) -> PathBuf {
        hub.log.dir().join("peers")
    }

    /// Whether the agent waits for the person.
    pub fn is_asking(&self) -> bool {
        self.get(ASKING).is_some()
    }

    pub fn asking_since(&self) -> Option<Timestamp> {
        mark::time_of(&self.file(ASKING))
    }

    /// Whether this is one of the last few prompts, of which only hashes are kept.
    pub fn has_heard(&self, prompt: &impl Hash) -> Result<bool> {
        let (heard, new) = (
            self.get(PROMPTS).unwrap_or_default(),
            BuildHasherDefault::<DefaultHasher>::new().hash_one(prompt).to_string(),
        );
        let kept: Vec<_> = [new.as_str()].into_iter().chain(heard.lines()).take(REMEMBERED_PROMPTS).collect();
        self.set(PROMPTS, Some(&kept.join("\n"))).map(|()| heard.lines().any(|old| old == new))
    }

    /// News that came at a hook whose answer the model does not read.
    pub fn keep_untold(&self, news: &str) -> Result<()> {
        self.set(UNTOLD, Some(news).filter(|news| !news.is_empty()))
    }

    pub fn take_untold(&self) -> Result<String> {
        self.get(UNTOLD).map_or(Ok(String::new()), |news| self.set(UNTOLD, None).map(|()| news))
    }

    /// That the person has allowed a call. It is good once, and until the turn ends.
    pub fn keep_clearance(&self, token: &str) -> Result<()> {
        self.set(CLEARANCES, Some(&format!("{}{token}\n", self.get(CLEARANCES).unwrap_or_default())))
    }

    pub fn take_clearance(&self, token: &str) -> Result<bool> {
        let (kept, line) = (self.get(CLEARANCES).unwrap_or_default(), format!("{token}\n"));
        self.set(CLEARANCES, Some(&kept.replacen(&line, "", 1))).map(|()| kept.contains(&line))
    }

    pub fn set_asking(&self, is_asking: bool) -> Result<()> {
        self.set(ASKING, is_asking.then_some(""))
    }

    /// It may hold a token, which is why it is not in the log.
    pub fn address(&self) -> Option<Address> {
        serde_json::from_str(&self.get(ADDRESS)?).ok()
    }

    /// A session that gives its address is alive, and is worth trying again.
    pub fn set_address(&self, address: &Address) -> Result<()> {
        self.set(ADDRESS, serde_json::to_string(address).ok().as_deref())?;
        self.set(MISSES, None)
    }

    pub fn forget_address(&self) -> Result<()> {
        [ADDRESS, MISSES, OCCUPIED, PROMPTS, UNTOLD].into_iter().try_for_each(|fact| self.set(fact, None))
    }

    /// How many attempts to wake the session have come to nothing since it last gave its address.
    pub fn misses(&self) -> u32 {
        self.number(MISSES)
    }

    /// Returns the new count.
    pub fn count_miss(&self) -> Result<u32> {
        self.count(MISSES)
    }

    /// What the client says that it is doing, if anything. Only a running daemon keeps this true.
    pub fn occupied(&self) -> Option<PeerState> {
        PeerState::from_word(&self.get(OCCUPIED)?)
    }

    pub fn set_occupied(&self, state: Option<PeerState>) -> Result<()> {
        self.set(OCCUPIED, state.map(|state| state.to_string()).as_deref())
    }

    /// How many times the agent has been kept from stopping in this turn.
    pub fn continuations(&self) -> u32 {
        self.number(CONTINUATIONS)
    }

    pub fn count_continuation(&self) -> Result<()> {
        self.count(CONTINUATIONS).map(drop)
    }

    pub fn forget_turn(&self) -> Result<()> {
        [CONTINUATIONS, CLEARANCES].into_iter().try_for_each(|fact| self.set(fact, None))
    }

    fn number(&self, fact: &str) -> u32 {
        self.get(fact).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    fn count(&self, fact: &str) -> Result<u32> {
        let number = self.number(fact).saturating_add(1);
        self.set(fact, Some(&number.to_string())).map(|()| number)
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
