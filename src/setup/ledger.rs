//! Changes files, and remembers enough to put each one back byte for byte.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Action;
use super::file::{self, Fault};
use crate::agents::install::{Owner, Placement};
use crate::sys::lock::DirLock;
use crate::sys::{Context, IoContext, Project, Result, durable, if_exists};

const FILE: &str = "ledger.json";

/// Without it, uninstalling still finds and removes ahub's entries.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The clients that have been set up.
    pub clients: BTreeSet<String>,
    files: BTreeMap<String, Record>,
    created_dirs: BTreeSet<String>,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// The hash of the file as ahub left it.
    written: String,
    /// `None` if ahub created the file.
    undo: Option<Splice>,
    /// Whether `--shared` wrote it.
    shared: bool,
}

/// Only the stretch that changed is kept, as the rest of a client's settings may hold its credentials.
#[derive(Serialize, Deserialize)]
struct Splice {
    same_start: usize,
    same_end: usize,
    between: Vec<u8>,
}

impl Splice {
    fn new(from: &str, to: &str) -> Self {
        let same_start = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b).count();
        let (from, to) = (&from.as_bytes()[same_start..], &to.as_bytes()[same_start..]);
        let same_end = from.iter().rev().zip(to.iter().rev()).take_while(|(a, b)| a == b).count();
        Self { same_start, same_end, between: to[..to.len() - same_end].to_vec() }
    }

    fn apply(&self, from: &str) -> String {
        let from = from.as_bytes();
        let to = [&from[..self.same_start], &self.between, &from[from.len() - self.same_end..]].concat();
        String::from_utf8_lossy(&to).into_owned()
    }
}

impl Ledger {
    /// Waits for any other change to the set-up. The hub must exist.
    pub fn lock(project: &Project) -> Result<DirLock> {
        durable::ensure_dir(&dir(project))?;
        DirLock::acquire(&dir(project))
    }

    pub fn exists(project: &Project) -> bool {
        dir(project).join(FILE).exists()
    }

    pub fn load(project: &Project) -> Result<Self> {
        let path = dir(project).join(FILE);
        let bytes = if_exists(fs::read(&path)).at("read", &path)?.unwrap_or_default();
        Ok(Self { path, ..serde_json::from_slice(&bytes).unwrap_or_default() })
    }

    pub fn save(&self) -> Result<()> {
        durable::replace_flushed(&self.path, &serde_json::to_vec(self).doing("record the set-up")?)
    }

    /// Brings the entry up to date, and says what that took.
    pub fn install(&mut self, placement: &Placement) -> Result<Option<Action>, Fault> {
        let Placement { path, entry, program, owner, .. } = placement;
        let current = file::read(path)?;
        let new = entry.add_to_file(current.as_deref().unwrap_or_default(), program)?;
        if current.as_ref() == Some(&new) {
            return Ok(None);
        }
        let shared = *owner == Owner::Team;
        let original = match &current {
            // An entry that came with the team's file is not this person's to take out.
            Some(current) if shared && !self.files.contains_key(&key(path)) => Some(current.clone()),
            Some(current) => self.without_entry(placement, current)?.1,
            None => None,
        };
        let undo = original.map(|original| Splice::new(&new, &original));
        self.files.insert(key(path), Record { written: hash(&new), undo, shared });
        // A client that has never run has no directories yet. In the clone, a work tree that has gone must stay gone.
        let depth = if *owner == Owner::Home { usize::MAX } else { 1 };
        let missing: Vec<_> = path.ancestors().skip(1).take(depth).take_while(|dir| !dir.exists()).collect();
        self.created_dirs.extend(missing.iter().copied().map(key));
        self.save()?;
        missing.into_iter().rev().try_for_each(|dir| durable::ensure_dir(dir).map(drop))?;
        durable::replace_theirs(path, &new, if *owner == Owner::Home { 0o600 } else { 0o666 })?;
        Ok(Some(if current.is_some() { Action::Updated } else { Action::Created }))
    }

    /// Takes the entry out, and says what that took.
    pub fn withdraw(&mut self, placement: &Placement) -> Result<Option<Action>, Fault> {
        let path = &placement.path;
        let mut done = None;
        if self.may_hold(placement)
            && let Some(current) = file::read(path)?
        {
            let (action, original) = self.without_entry(placement, &current)?;
            done = (original.as_ref() != Some(&current)).then_some(action);
            match original {
                Some(original) if done.is_some() => durable::replace_theirs(path, &original, 0o600)?,
                Some(_) => {}
                None => fs::remove_file(path).at("delete", path)?,
            }
        }
        self.files.remove(&key(path));
        Ok(done)
    }

    /// A file that never mentions ahub is none of its business, however broken.
    fn may_hold(&self, placement: &Placement) -> bool {
        let mentions_ahub = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains("ahub");
        self.files.contains_key(&key(&placement.path)) || fs::read(&placement.path).is_ok_and(mentions_ahub)
    }

    /// The file as it would be had ahub never touched it, or `None` if there would be no file.
    fn without_entry(&self, placement: &Placement, current: &str) -> Result<(Action, Option<String>), Fault> {
        let record = self.files.get(&key(&placement.path));
        if let Some(record) = record.filter(|record| record.written == hash(current)) {
            let mut original = record.undo.as_ref().map(|undo| undo.apply(current));
            // A file can hold two entries, and the record may have been made by taking out only the other.
            if let Some(text) = original.as_mut().filter(|_| !record.shared) {
                *text = placement.entry.remove_from_file(text)?;
            }
            return Ok((if original.is_some() { Action::Restored } else { Action::Deleted }, original));
        }
        let cleaned = placement.entry.remove_from_file(current)?;
        let is_ahubs_own = record.map_or(cleaned != current, |it| it.undo.is_none()) && !placement.path.is_symlink();
        let is_empty = cleaned.chars().all(|c| c.is_whitespace() || "{}".contains(c));
        Ok(if is_ahubs_own && is_empty { (Action::Deleted, None) } else { (Action::Cleaned, Some(cleaned)) })
    }

    pub fn is_shared(&self, path: &Path) -> bool {
        self.files.get(&key(path)).is_some_and(|record| record.shared)
    }

    /// For a file that has become the team's.
    pub fn forget(&mut self, path: &Path) {
        self.files.remove(&key(path));
    }

    /// Files that were changed and are still there.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(Path::new).filter(|path| path.exists())
    }

    /// Removes the directories that ahub made and are now empty, and forgets what is gone.
    pub fn tidy(&mut self) {
        for innermost in self.created_dirs.iter().rev() {
            let _ = fs::remove_dir(innermost);
        }
        self.created_dirs.retain(|dir| Path::new(dir).exists());
        self.files.retain(|path, _| Path::new(path).exists());
    }
}

fn dir(project: &Project) -> PathBuf {
    project.hub_dir().join("setup")
}

fn key(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn hash(content: &str) -> String {
    blake3::hash(content.as_bytes()).to_string()
}
