//! The refs under `refs/ahub/turns/`, in either of git's ref formats.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::Worktree;
use super::disk::Stamp;
use super::repository::Repository;
use crate::sys::lock::DirLock;
use crate::sys::refs::{self, Flush};
use crate::sys::{Context, Error, IoContext, Result, durable, git, if_exists};

const PREFIX: &str = "refs/ahub/turns/";
/// A ref on its way into place is staged under this, then its turn.
const STAGED_PREFIX: &str = "ref-";

/// The right to change turn refs and to write objects. Take it after any work tree's lock, never before.
pub struct TurnRefs<'a> {
    pub repository: &'a Repository,
    pub staging_dir: PathBuf,
    worktree: &'a Worktree,
    _lock: DirLock,
}

/// What keeps sealing and checking cheap. If it is lost, `ahub up` and `doctor` still check everything.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    /// The turns sealed last, newest first.
    pub recent: Vec<String>,
    /// The turns sealed since the refs were last checked with no `git gc` running.
    pub unchecked: Vec<String>,
    pub has_unchecked_notes: bool,
    /// The pack directory at that check.
    pub packs: Option<Stamp>,
    pub turns_sealed: u64,
}

impl Worktree {
    /// Deletes these turns' refs, so that `git gc` can free what only they held.
    pub fn drop_turns(&self, turns: &[String]) -> Result<()> {
        if turns.is_empty() { Ok(()) } else { self.turn_refs()?.delete(turns) }
    }

    pub fn drop_all_turns(&self) -> Result<()> {
        let turns: Vec<_> = self.turn_refs()?.list()?.into_keys().collect();
        self.drop_turns(&turns)
    }

    pub(super) fn trail(&self) -> Trail {
        fs::read(self.trail_file()).ok().and_then(|data| postcard::from_bytes(&data).ok()).unwrap_or_default()
    }

    fn trail_file(&self) -> PathBuf {
        self.trees_dir().join("trail")
    }

    pub(super) fn turn_refs(&self) -> Result<TurnRefs<'_>> {
        let (dir, repository) = (self.trees_dir(), self.repository()?);
        let staging_dir = dir.join("staging");
        durable::ensure_dir(&dir)?;
        durable::ensure_dir(&staging_dir)?;
        let lock = DirLock::acquire(&dir)?;
        for leftover in fs::read_dir(&staging_dir).at("read", &staging_dir)? {
            let leftover = leftover.at("read", &staging_dir)?;
            match leftover.file_name().to_string_lossy().strip_prefix(STAGED_PREFIX) {
                Some(turn) => {
                    let ref_lock = repository.common_dir.join(format!("{PREFIX}{turn}.lock"));
                    refs::remove_dead_lock(&ref_lock, &leftover.path())?;
                }
                None => fs::remove_file(leftover.path()).at("remove", leftover.path())?,
            }
        }
        Ok(TurnRefs { repository, staging_dir, worktree: self, _lock: lock })
    }
}

impl TurnRefs<'_> {
    /// Every turn that has a ref, and the id in it unless that is empty or garbled.
    pub fn list(&self) -> Result<BTreeMap<String, Option<ObjectId>>> {
        if self.repository.refs.is_none() {
            return self.ask_git(PREFIX);
        }
        let (dir, mut turns) = (self.repository.common_dir.join(PREFIX), BTreeMap::new());
        for entry in if_exists(fs::read_dir(&dir)).at("read", &dir)?.into_iter().flatten() {
            let path = entry.at("read", &dir)?.path();
            let turn = path.file_name().unwrap_or_default().to_string_lossy();
            if full_name(&turn).is_ok()
                && path.is_file()
                && let Some(text) = if_exists(fs::read(&path)).at("read", &path)?
            {
                turns.insert(turn.into_owned(), ObjectId::from_hex(text.trim()).ok());
            }
        }
        // Read second, because `git pack-refs` writes this before it removes the loose ones.
        Ok(self.packed()?.into_iter().chain(turns).collect())
    }

    /// As an entry of [`Self::list`], if there is one.
    #[expect(clippy::option_option, reason = "a ref can be missing, or there and garbled")]
    pub fn read(&self, turn: &str) -> Result<Option<Option<ObjectId>>> {
        let (name, common_dir) = (full_name(turn)?, &self.repository.common_dir);
        if self.repository.refs.is_none() {
            return Ok(self.ask_git(&name)?.remove(turn));
        }
        let id = refs::read(common_dir, &name)?;
        Ok((id.is_some() || common_dir.join(name).is_file()).then_some(id))
    }

    pub fn write(&self, turn: &str, id: ObjectId) -> Result<()> {
        self.write_any(&full_name(turn)?, id, &self.staging_dir.join(format!("{STAGED_PREFIX}{turn}")))
    }

    /// For any of ahub's refs in the repository, by its full name. `None` if it is missing or garbled.
    pub fn read_any(&self, name: &str) -> Result<Option<ObjectId>> {
        if self.repository.refs.is_some() {
            return refs::read(&self.repository.common_dir, name);
        }
        let mut command = git::command(&self.repository.common_dir);
        Ok(ObjectId::from_hex(git::output(command.args(["for-each-ref", "--format=%(objectname)", name]))?.trim()).ok())
    }

    pub fn write_any(&self, name: &str, id: ObjectId, staged: &Path) -> Result<()> {
        if self.repository.refs.is_none() {
            return self.tell_git(&format!("update {name} {id}\n"));
        }
        refs::write(&self.repository.common_dir, name, &id, staged, Flush::Yes)
    }

    pub fn delete_any(&self, name: &str) -> Result<()> {
        let path = self.repository.common_dir.join(name);
        if_exists(fs::remove_file(&path)).at("remove", &path)?;
        self.read_any(name)?.map_or(Ok(()), |_| self.tell_git(&format!("delete {name}\n")))
    }

    pub fn delete(&self, turns: &[String]) -> Result<()> {
        let common_dir = &self.repository.common_dir;
        let mut left: BTreeSet<_> = turns.iter().collect();
        if self.repository.refs.is_some() {
            for turn in turns {
                let path = common_dir.join(full_name(turn)?);
                if_exists(fs::remove_file(&path)).at("remove", &path)?;
            }
            // A `git pack-refs` that is running may have read the files already.
            if !common_dir.join("packed-refs.lock").exists() {
                let packed = self.packed()?;
                left.retain(|&turn| packed.contains_key(turn));
            }
        }
        let commands = left.iter().map(|turn| Ok(format!("delete {}\n", full_name(turn)?)));
        if left.is_empty() { Ok(()) } else { self.tell_git(&commands.collect::<Result<String>>()?) }
    }

    pub fn set_trail(&self, trail: &Trail) {
        if *trail != self.worktree.trail() {
            let _ = durable::replace(&self.worktree.trail_file(), &postcard::to_stdvec(trail).expect("plain values"));
        }
    }

    fn packed(&self) -> Result<BTreeMap<String, Option<ObjectId>>> {
        let path = self.repository.common_dir.join("packed-refs");
        Ok(parse_refs(&if_exists(fs::read(&path)).at("read", &path)?.unwrap_or_default()))
    }

    fn ask_git(&self, pattern: &str) -> Result<BTreeMap<String, Option<ObjectId>>> {
        let mut command = git::command(&self.repository.common_dir);
        Ok(parse_refs(&git::output(command.args(["for-each-ref", "--format=%(objectname) %(refname)", pattern]))?))
    }

    /// Git runs in a process group of its own, so whatever kills a hook lets it finish and release its locks.
    fn tell_git(&self, commands: &str) -> Result<()> {
        let path = self.staging_dir.join("commands");
        fs::write(&path, commands).at("write", &path)?;
        let input = File::open(&path).at("read", &path)?;
        fs::remove_file(&path).at("remove", &path)?;

        let mut command = git::command(&self.repository.common_dir);
        for setting in ["core.hooksPath=/dev/null", "core.logAllRefUpdates=false", "core.fsync=reference"] {
            command.args(["-c", setting]);
        }
        command.args(["-c", "reftable.lockTimeout=5000", "update-ref", "--no-deref", "--stdin"]);
        let output = command.stdin(input).process_group(0).output().doing("run git")?;
        let complaint = || Error::failed("update turn refs", output.stderr.trim().to_str_lossy());
        output.status.success().then_some(()).ok_or_else(complaint)
    }
}

pub fn full_name(turn: &str) -> Result<String> {
    let name = format!("{PREFIX}{turn}");
    let is_valid = !turn.contains('/') && gix::validate::reference::name(name.as_str().into()).is_ok();
    is_valid.then_some(name).ok_or_else(|| Error::failed("name a turn's ref", format!("git does not allow {turn:?}")))
}

/// Picks the turns from lines of `ID NAME`.
fn parse_refs(text: &[u8]) -> BTreeMap<String, Option<ObjectId>> {
    let turn = |line: &[u8]| {
        let (id, name) = line.split_once_str(" ")?;
        let turn = name.strip_prefix(PREFIX.as_bytes())?.to_str().ok().filter(|turn| !turn.contains('/'))?;
        Some((turn.to_owned(), ObjectId::from_hex(id).ok()))
    };
    text.lines().filter_map(turn).collect()
}
