//! Which files the worker may reach. Its own tools and the shell's sandbox both decide here.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use crate::model::private::Signals;
use crate::model::settings::Local;
use crate::sys::{IoContext, Result};
use crate::worktree::{is_reserved_name, is_secret_name};

/// What git, ahub, an agent's client or an editor would take commands from.
pub const CONTROLS: [&str; 18] = [
    ".git",
    ".agenthub",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".kimi",
    ".kimi-code",
    ".opencode",
    ".pi",
    ".qwen",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".vscode",
    ".husky",
    ".githooks",
];
const SECRET_DIRS: [&str; 5] = [".ssh", ".aws", ".gnupg", ".kube", ".docker"];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Bar {
    #[error("is outside the project")]
    Outside,
    #[error("belongs to git, ahub or another tool's settings")]
    Control,
    #[error("may hold a secret")]
    Secret,
    #[error("is closed by local.deny")]
    Denied,
    #[error("is private")]
    Private,
    #[error("has another name by a hard link")]
    HardLink,
    #[error("is not a plain file")]
    Special,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub struct Bounds {
    /// These paths are all free of links.
    pub root: PathBuf,
    pub readable: Vec<PathBuf>,
    pub local: Local,
    /// Empty in a private turn.
    pub hidden: Signals,
}

impl Bounds {
    pub fn new(root: &Path, local: Local) -> Result<Self> {
        let real = |path: &PathBuf| {
            let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            in_home.as_ref().unwrap_or(path).canonicalize().at("find local.read_allow's", path)
        };
        let readable = local.read_allow.iter().map(real).collect::<Result<_>>()?;
        Ok(Self { root: root.canonicalize().at("find", root)?, readable, local, hidden: Signals::NONE })
    }

    /// Where `typed` really leads, if the worker may go there. It need not exist yet.
    pub fn resolve(&self, typed: &str, access: Access) -> Result<PathBuf, String> {
        self.follow(&self.root.join(typed), access).map_err(|bar| format!("refused: {typed} {bar}"))
    }

    fn follow(&self, path: &Path, access: Access) -> Result<PathBuf, Bar> {
        let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok()).ok_or(Bar::Outside)?;
        // This fails for a link that dangles, through which a write could land anywhere.
        let mut real = existing.canonicalize().map_err(|_| Bar::Outside)?;
        for part in path.components().skip(existing.components().count()) {
            let Component::Normal(name) = part else { return Err(Bar::Outside) };
            real.push(name);
        }
        if access == Access::Write && !real.starts_with(&self.root) {
            return Err(Bar::Outside);
        }
        let as_typed = self.bar(path).filter(|bar| *bar != Bar::Outside);
        let by_alias = || self.aliases().into_iter().find(|(target, _)| real.starts_with(target)).map(|(_, bar)| bar);
        if let Some(bar) = self.bar(&real).or(as_typed).or_else(by_alias) {
            return Err(bar);
        }
        match real.symlink_metadata() {
            Ok(file) if file.is_file() && file.nlink() > 1 => Err(Bar::HardLink),
            Ok(file) if !file.is_file() && !file.is_dir() => Err(Bar::Special),
            _ => Ok(real),
        }
    }

    /// What forbids a path, going by its names alone.
    pub fn bar(&self, path: &Path) -> Option<Bar> {
        let Some(inner) = [&self.root].into_iter().chain(&self.readable).find_map(|top| path.strip_prefix(top).ok())
        else {
            return Some(Bar::Outside);
        };
        let inner = inner.to_string_lossy();
        let by_name = |name: &str| {
            let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
            match () {
                () if matches!(name, "" | "." | "..") => None,
                () if is_among(&CONTROLS) || is_reserved_name(name.into()) => Some(Bar::Control),
                () => (is_among(&SECRET_DIRS) || is_secret_name(name.as_bytes())).then_some(Bar::Secret),
            }
        };
        (inner.split('/').find_map(by_name))
            .or_else(|| self.local.denies(&inner).then_some(Bar::Denied))
            .or_else(|| self.hidden.found_in_path(&inner).then_some(Bar::Private))
    }

    /// What a forbidden name at the top is a link to, as with `.claude -> tools/claude`.
    fn aliases(&self) -> Vec<(PathBuf, Bar)> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let links = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink())).map(|it| it.path());
        let alias = |link: PathBuf| {
            let target = link.canonicalize().or_else(|_| link.read_link().map(|to| self.root.join(to)));
            target.ok().filter(|it| !self.root.starts_with(it)).zip(self.bar(&link))
        };
        links.filter_map(alias).collect()
    }
}

/// Visits everything below `dir` in order of name, following no link. `visit` says whether to enter a directory.
/// Returns the directories that could not be listed.
pub fn walk(dir: &Path, mut visit: impl FnMut(&Path, &fs::Metadata) -> bool) -> Vec<PathBuf> {
    let (mut pending, mut unlisted) = (vec![dir.to_owned()], Vec::new());
    while let Some(dir) = pending.pop() {
        let Ok(mut entries) = fs::read_dir(&dir).and_then(Iterator::collect::<Result<Vec<_>, _>>) else {
            unlisted.push(dir);
            continue;
        };
        entries.sort_by_key(fs::DirEntry::file_name);
        let first = pending.len();
        for entry in entries {
            match entry.metadata() {
                Ok(file) if visit(&entry.path(), &file) && file.is_dir() => pending.push(entry.path()),
                Err(err) if err.kind() != std::io::ErrorKind::NotFound => {
                    unlisted.push(dir);
                    break;
                }
                _ => {}
            }
        }
        pending[first..].reverse();
    }
    unlisted
}
