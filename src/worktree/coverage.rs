//! Which files ahub keeps copies of. Snapshots and single reads both decide here, so they agree.

use std::sync::{Arc, OnceLock};

use gix::bstr::{BStr, BString, ByteSlice};
use gix::glob::search::Pattern;
use gix::glob::search::pattern::List;
use gix::ignore::search::{Ignore, pattern_matching_relative_path};

use super::attributes::{Attributes, Filter};
use super::disk::{Dir, Stat, Type, shown};
use super::index::hash;
use super::repository::Config;
use super::{Privacy, Worktree};
use crate::model::content::{Mode, Uncovered};
use crate::sys::{IoContext, Result};

/// Directories below this depth are not covered: trees that nest very deeply overflow the stack of `git gc`.
pub const MAX_DEPTH: usize = 100;

/// Whether a file of this name usually holds a credential. Such a file is stored only if it is tracked.
pub fn is_secret_name(name: &[u8]) -> bool {
    const NAMES: &str = ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dockercfg .s3cfg .boto \
        .my.cnf .vault-token .dev.vars kubeconfig credentials secrets .secrets";
    const EXTENSIONS: &str = "env pem key p8 p12 pfx ppk jks keystore kdbx tfvars tfstate";
    const SSH_KEYS: &str = "id_rsa id_dsa id_ecdsa id_ed25519";
    /// These are secret only as data: `secrets.yaml` is, and `secrets.rs` is not.
    const DATA_STEMS: &str = "credentials secret client_secret service-account service_account";
    const DATA_EXTENSIONS: &str = "json yaml yml toml ini xml csv txt properties";

    let name = name.to_str_lossy().to_ascii_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_among = |list: &str, word: &str| list.split_ascii_whitespace().any(|it| it == word);
    let starts_with = |list: &str| list.split(' ').any(|it| name.trim_start_matches('.').starts_with(it));
    name.starts_with(".env")
        || is_among(NAMES, &name)
        || is_among(EXTENSIONS, extension)
        || (starts_with(SSH_KEYS) && extension != "pub")
        || (starts_with(DATA_STEMS) && is_among(DATA_EXTENSIONS, extension))
}

/// Whether an ignored directory of this name holds installed packages.
pub fn is_dependency_dir(name: &str) -> bool {
    ["node_modules", "bower_components", ".yarn", "vendor", ".bundle", ".venv", "venv", "site-packages", "deps", "Pods"]
        .contains(&name)
}

/// Whether git would refuse the name in a tree, because some file system reads it as `.git`.
pub fn is_reserved_name(name: &BStr) -> bool {
    use gix::validate::path::{component, component::Options};
    let could_be = name.first().is_some_and(|first| matches!(first, b'.' | b'g' | b'G' | 0xe2 | 0xef));
    could_be
        && component(name, None, Options { protect_windows: false, protect_hfs: true, protect_ntfs: true }).is_err()
}

/// The rules in force inside one directory.
#[derive(Clone)]
pub struct Scope<'a> {
    config: &'a Config,
    max_file_bytes: u64,
    privacy: Arc<Privacy>,
    /// From the weakest to the strongest.
    ignore_files: Vec<Arc<IgnoreFile>>,
    pub attributes: Arc<Attributes>,
    /// The directory is itself ignored, and entered only for the tracked files in it.
    is_ignored: bool,
    pub is_nested: bool,
    pub depth: usize,
    /// Changes with any of the above.
    pub fingerprint: u64,
}

struct IgnoreFile {
    dir: BString,
    text: Vec<u8>,
    parsed: OnceLock<List<Ignore>>,
}

impl<'a> Scope<'a> {
    /// The rules that come from outside the work tree.
    pub fn global(worktree: &'a Worktree) -> Result<Self> {
        let (repository, privacy, max_file_bytes) =
            (worktree.repository()?, worktree.privacy()?, worktree.max_file_bytes);
        let config = &repository.config;
        let mut scope = Self {
            fingerprint: hash((config, max_file_bytes, &privacy)),
            config,
            max_file_bytes,
            privacy: Arc::new(privacy),
            ignore_files: Vec::new(),
            attributes: Arc::default(),
            is_ignored: false,
            is_nested: false,
            depth: 0,
        };
        let read = |path: &std::path::Path| std::fs::read(path).unwrap_or_default();
        for path in &config.ignore_files {
            scope.add_ignore_file("".into(), read(path));
        }
        for path in config.attribute_files.iter().chain([&repository.common_dir.join("info/attributes")]) {
            scope.add_attributes("".into(), read(path), 0);
        }
        Ok(scope)
    }

    /// The rules of a subdirectory, before its own files are read.
    pub fn descend(&self, is_ignored: bool) -> Self {
        Self { is_ignored, depth: self.depth + 1, fingerprint: hash((self.fingerprint, is_ignored)), ..self.clone() }
    }

    /// This directory is the top of another repository, where only that one's ignore files count.
    pub fn enter_repository(&mut self) {
        self.ignore_files.truncate(self.config.ignore_files.len() - 1);
        (self.is_nested, self.is_ignored) = (true, false);
        self.fingerprint = hash((self.fingerprint, "nested"));
    }

    /// Takes in the rule files of the directory at `path`. `may_have` saves looking for those that it lacks.
    pub fn read_rules(&mut self, dir: &Dir, path: &BStr, may_have: impl Fn(&str) -> bool) -> Result<()> {
        let read =
            |name| if may_have(name) { dir.read_rules(name).at("read", shown(path).join(name)) } else { Ok(None) };
        if let Some(text) = read(".gitignore")? {
            self.add_ignore_file(path, text);
        }
        if let Some(text) = read(".gitattributes")? {
            // `info/attributes` outranks every file in the work tree.
            self.add_attributes(path, text, 1);
        }
        Ok(())
    }

    /// Whether the rules ignore `path`, should it be untracked.
    pub fn ignores(&self, path: &BStr, is_dir: bool) -> bool {
        let name_at = path.rfind_byte(b'/').map(|at| at + 1);
        let matches = |file: &Arc<IgnoreFile>| {
            let found = pattern_matching_relative_path(file.list(), path, name_at, Some(is_dir), self.config.case)?;
            Some(!found.pattern.is_negative())
        };
        self.is_ignored || self.ignore_files.iter().rev().find_map(matches).unwrap_or(false)
    }

    pub fn filter(&self, path: &BStr, mode: Mode) -> Filter {
        if mode == Mode::Symlink { Filter::None } else { self.attributes.filter(path, self.config) }
    }

    /// Why a file's content is not to be read, whether or not it is tracked.
    pub fn exclusion(&self, path: &BStr, stat: &Stat) -> Option<Uncovered> {
        match stat.kind {
            _ if !self.privacy.is_empty() && self.privacy.hides(&path.to_str_lossy()) => Some(Uncovered::Private),
            _ if self.is_nested => Some(Uncovered::NestedRepository),
            Type::Dir | Type::Special => Some(Uncovered::Unreadable),
            Type::Blob(mode) if self.filter(path, mode) == Filter::Lfs => Some(Uncovered::Lfs),
            Type::Blob(_) => (stat.stamp.size > self.max_file_bytes).then_some(Uncovered::TooLarge),
        }
    }

    fn add_ignore_file(&mut self, dir: &BStr, text: Vec<u8>) {
        self.fingerprint = hash((self.fingerprint, "ignore", &text));
        self.ignore_files.push(Arc::new(IgnoreFile { dir: dir.into(), text, parsed: OnceLock::new() }));
    }

    fn add_attributes(&mut self, dir: &BStr, text: Vec<u8>, outranked_by: usize) {
        self.fingerprint = hash((self.fingerprint, "attributes", &text));
        self.attributes = Arc::new(self.attributes.with(dir, text, outranked_by));
    }
}

impl IgnoreFile {
    fn list(&self) -> &List<Ignore> {
        self.parsed.get_or_init(|| List {
            patterns: Ignore::default().bytes_to_patterns(&self.text, "".as_ref()),
            source: None,
            base: (!self.dir.is_empty()).then(|| [&self.dir[..], b"/"].concat().into()),
        })
    }
}
