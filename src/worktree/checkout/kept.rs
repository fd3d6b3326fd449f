//! A checkout that stays in one place between runs, so that a build finds its earlier output there.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use gix::bstr::{BString, ByteSlice};
use gix::objs::Kind;

use super::{Checkout, remove_all};
use crate::model::content::{Mode, Oid};
use crate::sys::{Context, IoContext, Result, git};
use crate::worktree::Worktree;
use crate::worktree::disk::{Stamp, join};
use crate::worktree::overlay::Overlay;
use crate::worktree::record::Item;

impl Worktree {
    /// It holds copies of ignored files too, so it must not outlive ahub's use in this clone.
    pub fn drop_kept_checkout(&self) -> Result<()> {
        let dir = self.kept_dir()?;
        remove_all(&dir).at("delete", &dir)
    }

    fn kept_dir(&self) -> Result<PathBuf> {
        let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let cache = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let clone = blake3::hash(self.project.common_dir.as_os_str().as_bytes()).to_hex();
        Ok(cache.ok_or("HOME is not set").doing("find the cache")?.join("ahub/checks").join(&clone[..16]))
    }
}

impl<'a> Checkout<'a> {
    /// The clone's one kept checkout, ready to show `tree`. Of what earlier runs left, only what git ignores remains.
    ///
    /// The caller sees to it that no other process uses it meanwhile.
    pub fn kept(overlay: &'a Overlay<'a>, tree: Oid, is_stopped: &'a AtomicBool) -> Result<Self> {
        let parent = overlay.worktree.kept_dir()?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&parent).at("create", &parent)?;
        let top = parent.canonicalize().at("open", &parent)?.join("checkout");
        // Behind a symlink that a command left in its place may lie someone's real files.
        if !top.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove_all(&top).and_then(|()| fs::create_dir(&top)).at("create", &top)?;
        }
        let mut checkout = Self::at(overlay, top, None, is_stopped);
        checkout.adopt(tree)?;
        Ok(checkout)
    }

    /// Files that are right already keep their times, so that they are not built again.
    fn adopt(&mut self, Oid(tree): Oid) -> Result<()> {
        let files = self.overlay.differences(self.tree, tree)?.into_iter();
        let outdated = Stamp { size: u64::MAX, ..Stamp::default() };
        let mut wanted: BTreeMap<_, _> = files.filter_map(|it| Some((it.path, (it.new?, outdated)))).collect();
        let (mut dirs, mut strays) = (vec![BString::default()], Vec::new());
        while let Some(dir) = dirs.pop() {
            let place = self.place(dir.as_bstr());
            for entry in fs::read_dir(&place).at("read", &place)? {
                let entry = entry.at("read", &place)?;
                let (path, metadata) = (join(&dir, entry.file_name().as_bytes()), entry.metadata().at("read", &place)?);
                let as_dir = BString::from([path.as_slice(), b"/"].concat());
                if !metadata.is_dir() {
                    self.modified = self.modified.max(metadata.modified().at("read", &place)?);
                }
                if let Some((item, stamp)) = wanted.get_mut(&path) {
                    if self.holds(&entry.path(), &metadata, *item) {
                        *stamp = Stamp::of(&entry.path());
                    }
                } else if !metadata.is_dir() {
                    strays.push(path);
                } else if wanted.range(as_dir.clone()..).next().is_some_and(|(next, _)| next.starts_with(&as_dir)) {
                    dirs.push(path);
                } else {
                    strays.push(as_dir);
                }
            }
        }
        for stray in self.not_ignored(strays)? {
            let place = self.place(stray.as_bstr());
            remove_all(&place).at("remove", &place)?;
        }
        (self.written, self.tree) = (wanted, tree);
        Ok(())
    }

    fn holds(&self, place: &std::path::Path, metadata: &fs::Metadata, item: Item) -> bool {
        let mode = if metadata.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
        let is_same = |bytes: Vec<u8>| self.overlay.repository.id_of(Kind::Blob, &bytes).is_ok_and(|id| id == item.id);
        metadata.is_file() && item.mode() == Some(mode) && fs::read(place).is_ok_and(is_same)
    }

    /// By the work tree's rules. A directory's name ends in a slash.
    fn not_ignored(&self, mut paths: Vec<BString>) -> Result<Vec<BString>> {
        let mut ignored = Vec::new();
        // Few enough at a time that git's answer fits in the pipe.
        for batch in paths.chunks(32) {
            let mut command = git::in_worktree(self.overlay.worktree.top()?);
            let input: Vec<u8> = batch.iter().flat_map(|path| [b"./", path.as_slice(), b"\0"].concat()).collect();
            // It fails if none is ignored.
            let answer = git::output_given(command.args(["check-ignore", "-z", "--stdin"]), &input).unwrap_or_default();
            ignored.extend(answer.split_str("\0").filter_map(|path| path.strip_prefix(b"./")).map(BString::from));
        }
        ignored.sort();
        paths.retain(|path| ignored.binary_search(path).is_err());
        Ok(paths)
    }
}
