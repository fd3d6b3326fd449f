//! Writing a set of changes to the work tree, all of them or none.
//!
//! Both the new and the old version of each file are staged first, so going forward and going back are only renames,
//! which need no space and leave no half-written file.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use gix::objs::Kind;
use rustix::fs::{AtFlags, CWD, renameat};
use rustix::io::Errno;

use super::Locked;
use super::disk::{Dir, Found, Stat, Type, join, shown};
use super::repository::{is_named, lost};
use crate::model::content::{Change, Content, Mode};
use crate::model::path::RepoPath;
use crate::sys::{Error, IoContext, Result, durable, if_exists};

/// Where files are staged if the work tree and the git directory are on different file systems.
const STAGING_IN_WORK_TREE: &str = ".ahub-undo";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    Done,
    /// This path no longer holds its `before`, or something is in its way. Nothing was changed.
    Moved(RepoPath),
}

struct Step<'a> {
    path: &'a RepoPath,
    /// What the check found, for the second look just before the rename.
    found: Option<Stat>,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

impl Locked<'_> {
    /// Takes each path from its `before` to its `after`, byte for byte.
    pub fn apply(&self, changes: &[Change]) -> Result<Applied> {
        if let Some((change, reason)) = changes.iter().find_map(|change| Some((change, change.uncovered()?))) {
            return Err(Error::failed(format!("restore {}", change.path), format!("it is {reason}")));
        }
        let mut changes: Vec<_> = changes.iter().collect();
        // Deletions come first, since they may clear the way.
        changes.sort_by_key(|change| (change.after != Content::Absent, &change.path));
        match self.apply_through(&self.scratch_dir().join("undo"), &changes) {
            Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::CrossesDevices => {
                self.apply_through(&self.top()?.join(STAGING_IN_WORK_TREE), &changes)
            }
            result => result,
        }
    }

    fn apply_through(&self, staging_dir: &Path, changes: &[&Change]) -> Result<Applied> {
        let mut files = Files { top: Dir::open(self.top()?).at("open", self.top()?)?, made_dirs: Vec::new() };
        let staging = Staging::create(staging_dir)?;
        let deleted = changes.iter().filter(|it| it.after == Content::Absent && it.before != Content::Absent);
        let deleted: BTreeSet<_> = deleted.map(|change| change.path.as_str().as_bytes()).collect();

        let mut steps = Vec::new();
        for (number, change) in changes.iter().enumerate() {
            let path = &change.path;
            let (found, old) = match (files.look(path, &deleted).at("read", path)?, change.before) {
                (Place::Free, Content::Absent) => (None, None),
                (Place::Taken(dir, stat), Content::Present { blob, mode }) if stat.kind == Type::Blob(mode) => {
                    let bytes = dir.read(path.file_name().as_bytes(), &stat, stat.stamp.size).at("read", path)?.ok();
                    let Some(bytes) = bytes.filter(|bytes| is_named(blob.0, Kind::Blob, bytes)) else {
                        return Ok(Applied::Moved(path.clone()));
                    };
                    (Some(stat), Some(staging.add(&format!("old-{number}"), &bytes, mode, Some(stat))?))
                }
                _ => return Ok(Applied::Moved(path.clone())),
            };
            let new = match change.after {
                _ if change.after == change.before => continue,
                Content::Present { blob, mode } => {
                    let bytes = self.blob(blob)?.ok_or_else(|| lost(blob.0))?;
                    Some(staging.add(&format!("new-{number}"), &bytes, mode, found)?)
                }
                _ => None,
            };
            steps.push(Step { path, found, old, new });
        }
        let regular = steps.iter().filter_map(|step| step.new.as_ref()).filter(|path| !path.is_symlink());
        durable::flush_all(&regular.collect::<Vec<_>>())?;
        files.run(&steps)
    }
}

/// What is at a path.
enum Place {
    /// Nothing, or nothing once the deletions are done.
    Free,
    /// A file or symlink, and its directory.
    Taken(Dir, Stat),
    Blocked,
}

/// The work tree, reached only through descriptors so that no symlink is followed.
struct Files {
    top: Dir,
    made_dirs: Vec<Vec<u8>>,
}

impl Files {
    fn run(&mut self, steps: &[Step]) -> Result<Applied> {
        for (done, step) in steps.iter().enumerate() {
            let outcome = match self.step(step) {
                Ok(true) => continue,
                Ok(false) => Ok(Applied::Moved(step.path.clone())),
                Err(err) => Err(err).at("write", step.path),
            };
            let mut failure = None;
            for step in steps[..done].iter().rev() {
                failure = self.put(step.path, step.old.as_deref()).at("put back", step.path).err().or(failure);
            }
            for dir in self.made_dirs.iter().rev() {
                self.remove_if_empty(dir);
            }
            return failure.map_or(outcome, Err);
        }
        for step in steps.iter().filter(|step| step.new.is_none()) {
            let path = step.path.as_str().as_bytes();
            path.rfind_iter("/").take_while(|&end| self.remove_if_empty(&path[..end])).for_each(drop);
        }
        Ok(Applied::Done)
    }

    /// Says whether the path was still as the check found it, and so was written.
    fn step(&mut self, step: &Step) -> io::Result<bool> {
        let is_as_found = match (self.look(step.path, &BTreeSet::new())?, step.found) {
            // Replacing a file's other name moves its `changed` time.
            (Place::Taken(_, now), Some(then)) if then.is_hard_linked => now.stamp.modified == then.stamp.modified,
            (Place::Taken(_, now), Some(then)) => now.stamp == then.stamp,
            (Place::Taken(..), None) | (_, Some(_)) => false,
            // An emptied directory may still be here. If it is anything else, `put` fails.
            (Place::Free | Place::Blocked, None) => true,
        };
        match (&step.new, &step.old) {
            _ if !is_as_found => {}
            // Not an unlink, which would succeed even where no rename can bring the file back.
            (None, Some(old)) => renameat(self.parent_of(step.path)?, step.path.file_name(), CWD, old)?,
            (new, _) => self.put(step.path, new.as_deref())?,
        }
        Ok(is_as_found)
    }

    fn look(&self, path: &RepoPath, deleted: &BTreeSet<&[u8]>) -> io::Result<Place> {
        let path = path.as_str().as_bytes();
        let (mut dir, mut from) = (self.reopen_top()?, 0);
        for end in path.find_iter("/").chain([path.len()]) {
            let (name, is_last) = (&path[from..end], end == path.len());
            from = end + 1;
            dir = match dir.stat(name)? {
                Found::Gone => return Ok(Place::Free),
                Found::Yes(stat) if stat.kind == Type::Dir => match dir.subdir(name)?.ok() {
                    Some(subdir) => subdir,
                    None => return Ok(Place::Blocked),
                },
                Found::Yes(stat) if is_last => return Ok(Place::Taken(dir, stat)),
                Found::Yes(_) if deleted.contains(&path[..end]) => return Ok(Place::Free),
                _ => return Ok(Place::Blocked),
            };
        }
        Ok(if is_emptied(&dir, path, deleted)? { Place::Free } else { Place::Blocked })
    }

    /// Moves `staged` to `path`, or with none deletes `path`.
    fn put(&mut self, path: &RepoPath, staged: Option<&Path>) -> io::Result<()> {
        let (dir, name) = (self.parent_of(path)?, path.file_name().as_bytes());
        let Some(staged) = staged else { return Ok(rustix::fs::unlinkat(&dir, name, AtFlags::empty())?) };
        remove_empty_dirs(&dir, name)?;
        Ok(renameat(CWD, staged, &dir, name)?)
    }

    /// Creates it if need be.
    fn parent_of(&mut self, path: &RepoPath) -> io::Result<Dir> {
        let path = path.as_str().as_bytes();
        let (mut dir, mut from) = (self.reopen_top()?, 0);
        for end in path.find_iter("/") {
            let name = &path[from..end];
            from = end + 1;
            if dir.stat(name)?.ok().is_none() {
                rustix::fs::mkdirat(&dir, name, rustix::fs::Mode::from_raw_mode(0o777))?;
                self.made_dirs.push(path[..end].to_vec());
            }
            dir = dir.subdir(name)?.ok().ok_or(Errno::NOTDIR)?;
        }
        Ok(dir)
    }

    /// Like git, this spares the directory that the person is standing in.
    fn remove_if_empty(&self, path: &[u8]) -> bool {
        let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
        let it = rustix::fs::statat(&self.top, shown(path), AtFlags::SYMLINK_NOFOLLOW).map(identity);
        it != rustix::fs::stat(".").map(identity) && rustix::fs::unlinkat(&self.top, path, AtFlags::REMOVEDIR).is_ok()
    }

    fn reopen_top(&self) -> io::Result<Dir> {
        Ok(self.top.subdir(b".")?.ok().ok_or(Errno::NOENT)?)
    }
}

/// Whether the deletions take everything that `dir` holds, and it holds something.
fn is_emptied(dir: &Dir, path: &[u8], deleted: &BTreeSet<&[u8]>) -> io::Result<bool> {
    let names = dir.list()?;
    for (name, _) in &names {
        let path = join(path, name);
        let is_taken = match dir.subdir(name)?.ok() {
            Some(subdir) => is_emptied(&subdir, &path, deleted)?,
            None => deleted.contains(path.as_slice()),
        };
        if !is_taken {
            return Ok(false);
        }
    }
    Ok(!names.is_empty())
}

/// Removes `name` if it is a directory, failing if there is a file anywhere in it.
fn remove_empty_dirs(parent: &Dir, name: &[u8]) -> io::Result<()> {
    if let Some(dir) = parent.subdir(name)?.ok() {
        dir.list()?.iter().try_for_each(|(name, _)| remove_empty_dirs(&dir, name))?;
        rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?;
    }
    Ok(())
}

struct Staging<'a>(&'a Path);

impl<'a> Staging<'a> {
    fn create(dir: &'a Path) -> Result<Self> {
        if_exists(fs::remove_dir_all(dir)).at("remove", dir)?;
        fs::DirBuilder::new().mode(0o700).create(dir).at("create", dir)?;
        let staging = Self(dir);
        if dir.ends_with(STAGING_IN_WORK_TREE) {
            // Should a kill leave the directory behind, git does not show it, and the next undo removes it.
            staging.add(".gitignore", b"*\n", Mode::File, None)?;
        }
        Ok(staging)
    }

    /// The file takes the permissions of the one that it `replaces`, apart from what `mode` says.
    fn add(&self, name: &str, bytes: &[u8], mode: Mode, replaces: Option<Stat>) -> Result<PathBuf> {
        let path = self.0.join(name);
        if mode == Mode::Symlink {
            return rustix::fs::symlink(bytes, &path).at("write", &path).map(|()| path);
        }
        let default = if mode == Mode::Executable { 0o777 } else { 0o666 };
        let mut file = File::options().write(true).create_new(true).mode(default).open(&path).at("write", &path)?;
        file.write_all(bytes).at("write", &path)?;
        let permissions = match replaces.map(|stat| (stat.kind, stat.permissions)) {
            None | Some((Type::Blob(Mode::Symlink), _)) => return Ok(path),
            Some((kind, bits)) if kind == Type::Blob(mode) => bits,
            Some((_, bits)) if mode == Mode::Executable => bits | 0o100 | (bits & 0o444) >> 2,
            Some((_, bits)) => bits & !0o111,
        };
        file.set_permissions(Permissions::from_mode(permissions)).at("write", &path)?;
        Ok(path)
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.0);
    }
}
