//! A scratch directory outside the work tree, which shows one tree after another and is removed when dropped.
//!
//! Only files that differ are rewritten, so whatever a build leaves there serves the next build.

mod kept;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};

use super::coverage::is_dependency_dir;
use super::disk::Stamp;
use super::glance::Omitted;
use super::overlay::Overlay;
use super::record::Item;
use super::repository::lost;
use crate::model::content::{Mode, Oid};
use crate::model::path::RepoPath;
use crate::sys::{Context, Error, IoContext, Result, if_exists};

pub struct Checkout<'a> {
    overlay: &'a Overlay<'a>,
    /// Private to the user, since it may hold a copy of `.env`. `None` if the checkout is kept.
    temporary: Option<PathBuf>,
    top: PathBuf,
    tree: ObjectId,
    /// What was written, to tell when a command has changed it.
    written: BTreeMap<BString, (Item, Stamp)>,
    /// These come from the work tree, and no tree replaces them.
    borrowed: BTreeSet<PathBuf>,
    modified: SystemTime,
    /// Ends any long job at once, with an error.
    is_stopped: &'a AtomicBool,
}

impl<'a> Checkout<'a> {
    pub fn new(overlay: &'a Overlay<'a>, is_stopped: &'a AtomicBool) -> Result<Self> {
        let (source, temp) = (overlay.worktree.top()?, std::env::temp_dir());
        let temp = temp.canonicalize().at("open", &temp)?;
        if temp.starts_with(source) {
            return Err(Error::failed("make a scratch checkout", "TMPDIR is inside the work tree"));
        }
        let mut builder = tempfile::Builder::new();
        let parent = builder.prefix("ahub-bisect-").permissions(Permissions::from_mode(0o700)).tempdir_in(&temp);
        let parent = parent.at("create", &temp)?.keep();
        let top = parent.join(source.file_name().unwrap_or("top".as_ref()));
        let checkout = Self::at(overlay, top, Some(parent), is_stopped);
        fs::create_dir(&checkout.top).at("create", &checkout.top)?;
        Ok(checkout)
    }

    fn at(overlay: &'a Overlay<'a>, top: PathBuf, temporary: Option<PathBuf>, is_stopped: &'a AtomicBool) -> Self {
        Self {
            overlay,
            top,
            temporary,
            tree: overlay.repository.hash.empty_tree(),
            written: BTreeMap::new(),
            borrowed: BTreeSet::new(),
            modified: SystemTime::UNIX_EPOCH,
            is_stopped,
        }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Copies in what snapshots leave out, except for the ignored directories that it returns: most are build output,
    /// which would be stale. Nothing is linked, so a command cannot change the user's own.
    pub fn supply(&mut self, omitted: Vec<Omitted>) -> Result<Vec<RepoPath>> {
        let mut left_out = Vec::new();
        for omitted in omitted {
            match omitted {
                Omitted::IgnoredDir(path) if !is_dependency_dir(path.file_name()) => left_out.push(path),
                Omitted::IgnoredDir(path) | Omitted::File(path) | Omitted::Repository(path) => self.copy(&path)?,
            }
        }
        left_out.retain(|path| !self.is_borrowed(path));
        left_out.sort();
        Ok(left_out)
    }

    /// Puts in a copy of what the work tree has at `path`.
    pub fn copy(&mut self, path: &RepoPath) -> Result<()> {
        let Some((from, to)) = self.borrow(path)? else { return Ok(()) };
        self.copy_all(&from, &to).at("copy", &from)
    }

    /// Puts in a symlink to what the work tree has at `path`.
    pub fn link(&mut self, path: &RepoPath) -> Result<()> {
        let Some((from, to)) = self.borrow(path)? else { return Ok(()) };
        symlink(from, &to).at("create", &to)
    }

    /// Whether `path` is, or lies in, something that was copied or linked.
    pub fn is_borrowed(&self, path: impl AsRef<Path>) -> bool {
        path.as_ref().ancestors().any(|it| self.borrowed.contains(it))
    }

    /// Makes the files those of `tree`. If that fails for want of an object, another tree can still be shown.
    pub fn show(&mut self, Oid(tree): Oid) -> Result<()> {
        let is_altered =
            |(path, (_, stamp)): &(&BString, &(Item, Stamp))| Stamp::of(&self.place(path.as_bstr())) != *stamp;
        let altered = self.written.iter().filter(is_altered).map(|(path, (item, _))| (path.clone(), Some(*item)));
        let mut wanted: BTreeMap<_, _> = altered.collect();
        wanted.extend(self.overlay.differences(self.tree, tree)?.into_iter().map(|it| (it.path, it.new)));
        wanted.retain(|path, _| !self.is_borrowed(OsStr::from_bytes(path)));
        let blobs = wanted.values().flatten().filter(|item| item.mode().is_some());
        if let Some(missing) = blobs.into_iter().find(|item| !self.overlay.has_blob(item.id)) {
            return Err(lost(missing.id));
        }
        // Python's byte code and some makes see only whole seconds, and would take a new file for the old one.
        self.modified = SystemTime::now().max(self.modified + Duration::from_secs(1));

        for path in wanted.keys() {
            self.remove(path.as_bstr())?;
        }
        let mut ready_dir = None;
        for (path, item) in &wanted {
            self.check_stop().doing("check out a snapshot")?;
            let Some((item, mode)) = item.and_then(|item| Some((item, item.mode()?))) else { continue };
            let dir = path.rsplit_once_str("/").map_or(&[][..], |(dir, _)| dir);
            if ready_dir.as_ref().is_none_or(|(ready, _)| *ready != dir) {
                self.make_dirs(OsStr::from_bytes(dir).as_ref())?;
                ready_dir = Some((dir, self.overlay.worktree.scope_of(path.as_bstr())?.attributes));
            }
            let bytes = self.overlay.blob(Oid(item.id))?.ok_or_else(|| lost(item.id))?;
            let config = &self.overlay.repository.config;
            let endings =
                ready_dir.as_ref().and_then(|(_, attributes)| attributes.line_endings(path.as_bstr(), config));
            let converted = endings.filter(|_| mode != Mode::Symlink).and_then(|it| it.check_out(&bytes));
            let place = self.place(path.as_bstr());
            self.write(&place, &converted.unwrap_or(bytes), mode).at("write", &place)?;
            self.written.insert(path.clone(), (item, Stamp::of(&place)));
        }
        self.tree = tree;
        Ok(())
    }

    fn place(&self, path: &BStr) -> PathBuf {
        self.top.join(OsStr::from_bytes(path))
    }

    /// Where `path` is in the work tree and here, unless it is here already.
    fn borrow(&mut self, path: &RepoPath) -> Result<Option<(PathBuf, PathBuf)>> {
        if self.is_borrowed(path) {
            return Ok(None);
        }
        let (relative, place): (&Path, _) = (path.as_ref(), self.top.join(path));
        self.make_dirs(relative.parent().unwrap_or(relative))?;
        remove_all(&place).at("remove", &place)?;
        self.borrowed.insert(relative.into());
        Ok(Some((self.overlay.worktree.top()?.join(path), place)))
    }

    /// Takes away a file, and the directories that this leaves empty.
    fn remove(&mut self, path: &BStr) -> Result<()> {
        let place = self.place(path);
        // Behind a symlink that the command made may lie someone's real files.
        if self.written.remove(path).is_some()
            && place.parent().is_some_and(|dir| dir.canonicalize().is_ok_and(|it| it == dir))
        {
            remove_all(&place).at("remove", &place)?;
            let _ = place.ancestors().skip(1).take_while(|dir| *dir != self.top).try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// Whatever else stands in their way is removed, so that nothing is ever written through a symlink.
    fn make_dirs(&self, dir: &Path) -> Result<()> {
        let mut place = self.top.clone();
        for name in dir.components() {
            if !matches!(name, std::path::Component::Normal(_)) {
                return Err(Error::failed("check out a snapshot", format!("{} is not a valid path", dir.display())));
            }
            place.push(name);
            if !place.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                remove_all(&place).and_then(|()| fs::create_dir(&place)).at("create", &place)?;
            }
        }
        Ok(())
    }

    fn write(&self, place: &Path, bytes: &[u8], mode: Mode) -> io::Result<()> {
        remove_all(place)?;
        if mode == Mode::Symlink {
            return symlink(OsStr::from_bytes(bytes), place);
        }
        let permissions = if mode == Mode::Executable { 0o777 } else { 0o666 };
        let mut file = File::options().write(true).create_new(true).mode(permissions).open(place)?;
        file.write_all(bytes)?;
        file.set_modified(self.modified)
    }

    /// Symlinks stay symlinks, so that those of a workspace's packages lead into this checkout.
    fn copy_all(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.check_stop()?;
        let Some(metadata) = if_exists(from.symlink_metadata())? else { return Ok(()) };
        if metadata.is_dir() {
            fs::create_dir(to)?;
            let mut names = fs::read_dir(from)?.map(|entry| entry.map(|entry| entry.file_name()));
            // A submodule's `.git` would lead git back to the user's own.
            names.try_for_each(|name| {
                name.and_then(|it| if it == ".git" { Ok(()) } else { self.copy_all(&from.join(&it), &to.join(&it)) })
            })
        } else if metadata.is_symlink() {
            let target = fs::read_link(from)?;
            let inside = self.overlay.worktree.top().ok().and_then(|top| target.strip_prefix(top).ok());
            symlink(inside.map_or_else(|| target.clone(), |path| self.top.join(path)), to)
        } else if metadata.is_file() {
            fs::copy(from, to)?;
            File::open(to)?.set_modified(metadata.modified()?)
        } else {
            Ok(())
        }
    }

    fn check_stop(&self) -> io::Result<()> {
        if self.is_stopped.load(Relaxed) { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        let _ = self.temporary.as_deref().map(remove_all);
    }
}

/// Follows no symlink, and copes with the read-only directories that some builds leave.
fn remove_all(path: &Path) -> io::Result<()> {
    match if_exists(path.symlink_metadata())? {
        None => Ok(()),
        Some(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
            fs::read_dir(path)?.try_for_each(|entry| remove_all(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        Some(_) => fs::remove_file(path),
    }
}
