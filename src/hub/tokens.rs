//! Bearer tokens for the HTTP API. They are not in the table of operations, so no token can make another.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Access, Error, Hub, Result, now};
use crate::model::id::PeerName;
use crate::model::secrets::API_TOKEN_PREFIX;
use crate::model::text::{MAX_TITLE_BYTES, admit, admit_count, quoted};
use crate::sys::lock::DirLock;
use crate::sys::{Context, IoContext, Project, durable, if_exists, secret};

const ID_CHARACTERS: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    pub peer: PeerName,
    pub writable: bool,
    pub label: String,
    pub created: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct Minted {
    /// Shown only this once.
    pub token: String,
    #[serde(flatten)]
    pub about: Token,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    hash: String,
    token: Token,
}

/// One hub's tokens, of which only hashes are kept.
pub struct Tokens {
    dir: PathBuf,
}

impl Tokens {
    pub fn of(project: &Project) -> Self {
        Self { dir: project.hub_dir().join("api") }
    }

    /// Creates the directory that holds them, and nothing else.
    pub fn dir(&self) -> Result<&PathBuf> {
        if durable::ensure_dir(&self.dir)? {
            durable::flush_all(self.dir.parent().as_slice())?;
        }
        Ok(&self.dir)
    }

    /// It reads the file each time, so a revocation counts at once.
    pub fn find(&self, secret: &str) -> Result<Option<Token>> {
        let hash = secret::hash(secret);
        Ok(self.load()?.into_iter().find(|stored| stored.hash == hash).map(|stored| stored.token))
    }

    fn file(&self) -> PathBuf {
        self.dir.join("tokens.json")
    }

    fn load(&self) -> Result<Vec<Stored>> {
        let Some(bytes) = if_exists(fs::read(self.file())).at("read", self.file())? else { return Ok(Vec::new()) };
        Ok(serde_json::from_slice(&bytes).at("read", self.file())?)
    }

    fn change(&self, edit: &mut dyn FnMut(&mut Vec<Stored>) -> Result<Token>) -> Result<Token> {
        let _lock = DirLock::acquire(self.dir()?)?;
        let mut stored = self.load()?;
        let token = edit(&mut stored)?;
        durable::replace_flushed(&self.file(), &serde_json::to_vec_pretty(&stored).doing("store the tokens")?)?;
        Ok(token)
    }
}

impl Hub {
    pub fn mint_token(&self, peer: PeerName, writable: bool, label: &str) -> Result<Minted> {
        self.authorize("token new", Access::Person)?;
        let label = admit("the label", label, MAX_TITLE_BYTES)?;
        self.create()?;
        if !peer.is_user() {
            self.write(|decision| Ok(decision.add_peer(&decision.own(peer.clone()))?))?;
        }
        let secret = format!("{API_TOKEN_PREFIX}{}", secret::new()?);
        let hash = secret::hash(&secret);
        let token = Token { id: hash[..ID_CHARACTERS].into(), peer, writable, label, created: now() };
        let about = Tokens::of(&self.project).change(&mut |stored| {
            admit_count("the list of tokens", stored.len() + 1)?;
            stored.push(Stored { hash: hash.clone(), token: token.clone() });
            Ok(token.clone())
        })?;
        Ok(Minted { token: secret, about })
    }

    /// Oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.authorize("token list", Access::Person)?;
        Ok(Tokens::of(&self.project).load()?.into_iter().map(|stored| stored.token).collect())
    }

    /// `name` is a token's id or, for one that has leaked, the token itself.
    pub fn revoke_token(&self, name: &str) -> Result<Token> {
        self.authorize("token revoke", Access::Person)?;
        let shown = crate::model::secrets::mask(name);
        let unknown = || Error::invalid(format!("there is no token {}", quoted(&shown)), "see `ahub token list`");
        if !self.log.exists() {
            return Err(unknown());
        }
        Tokens::of(&self.project).change(&mut |stored| {
            let found = stored.iter().position(|it| it.token.id == name || it.hash == secret::hash(name));
            Ok(stored.remove(found.ok_or_else(unknown)?).token)
        })
    }
}
