//! The user's objects and the git settings that decide how files are read. It never writes, and never fetches.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::glob::pattern::Case;
use gix::objs::{CommitRefIter, Exists, FindHeader, Kind, TreeRefIter};
use gix::open::Permissions;

use super::disk::Stamp;
use super::record::Item;
use crate::sys::{Context, Error, IoContext, Project, Result, if_exists, loose, objects};

const REMEMBERED_TREES: usize = 1024;

pub type Tree = BTreeMap<BString, Item>;

/// Unlike `gix::Repository`, this can be shared among threads.
pub struct Repository {
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub hash: gix::hash::Kind,
    pub config: Config,
    /// `None` with the reftable format, which gix cannot read.
    pub refs: Option<gix::RefStore>,
    /// For what needs git's configuration at large.
    pub gix: gix::ThreadSafeRepository,
    objects: Arc<Objects>,
}

/// A clone's work trees share these, since gix reads through a pack's whole index each time that it opens one.
pub struct Objects {
    handle: Mutex<gix::OdbHandle>,
    trees: Mutex<HashMap<ObjectId, Arc<Tree>>>,
}

#[derive(Hash)]
#[expect(clippy::struct_excessive_bools, reason = "these are git's switches")]
pub struct Config {
    pub file_mode: bool,
    pub symlinks: bool,
    pub precompose_unicode: bool,
    pub case: Case,
    /// `core.autocrlf` is `true` or `input`: every file that looks like text is converted.
    pub auto_text: bool,
    /// Text files are checked out with CRLF.
    pub crlf: bool,
    pub partial_clone: bool,
    /// Git may pack objects unasked.
    pub maintains_itself: bool,
    /// Both lists run from the weakest file to the strongest.
    pub ignore_files: Vec<PathBuf>,
    pub attribute_files: Vec<PathBuf>,
}

impl Repository {
    pub fn open(project: &Project, shared: &OnceLock<Arc<Objects>>) -> Result<Self> {
        let permissions = if cfg!(test) { Permissions::isolated() } else { Permissions::all() };
        let options = gix::open::Options::default().permissions(permissions).open_path_as_is(true);
        let options = options.with_trust(gix::sec::Trust::Full).lossy_config(true);
        let mut repo = gix::open_opts(&project.git_dir, options).doing("open the repository")?;
        repo.objects.ignore_replacements = true;
        let is_reftable = repo.config_snapshot().string("extensions.refStorage").is_some_and(|it| it == "reftable");
        let objects = || Arc::new(Objects { handle: Mutex::new(repo.objects.clone()), trees: Mutex::default() });
        Ok(Self {
            git_dir: project.git_dir.clone(),
            common_dir: project.common_dir.clone(),
            hash: repo.object_hash(),
            config: Config::read(&repo, project),
            refs: (!is_reftable).then(|| repo.refs.clone()),
            objects: Arc::clone(shared.get_or_init(objects)),
            gix: repo.into_sync(),
        })
    }

    /// A handle on the objects that keeps whatever is written to it in memory.
    pub fn objects_in_memory(&self) -> gix::OdbHandle {
        let mut objects = guard(&self.objects.handle).clone();
        objects.enable_object_memory();
        objects
    }

    pub fn objects_dir(&self) -> PathBuf {
        self.common_dir.join("objects")
    }

    pub fn id_of(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        objects::id_of(self.hash, kind, data)
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        guard(&self.objects.handle).exists(&id)
    }

    /// Whether the object exists and, if it is loose, is undamaged. A failure to look is an error, never a "no".
    pub fn is_sound(&self, id: ObjectId, kind: Kind) -> Result<bool> {
        let path = loose::path_of(&self.objects_dir(), &id);
        if if_exists(File::open(&path)).at("read", &path)?.is_some() {
            return Ok(self.verified(id, kind).is_some());
        }
        Ok(guard(&self.objects.handle).try_header(&id).doing("read git's objects")?.is_some_and(|it| it.kind == kind))
    }

    pub fn size_of(&self, id: ObjectId) -> Option<u64> {
        Some(guard(&self.objects.handle).try_header(&id).ok()??.size)
    }

    /// `None` if the blob is missing or damaged.
    pub fn blob(&self, id: ObjectId) -> Option<Vec<u8>> {
        self.verified(id, Kind::Blob)
    }

    pub fn verified(&self, id: ObjectId, kind: Kind) -> Option<Vec<u8>> {
        self.read(id, kind).filter(|data| is_named(id, kind, data))
    }

    pub fn tree(&self, id: ObjectId) -> Result<Arc<Tree>> {
        if id.is_empty_tree() {
            return Ok(Arc::default());
        }
        if let Some(tree) = guard(&self.objects.trees).get(&id) {
            return Ok(Arc::clone(tree));
        }
        let data = self.read(id, Kind::Tree).ok_or_else(|| lost(id))?;
        let entries = TreeRefIter::from_bytes(&data, self.hash).map(|entry| {
            entry.map(|entry| (entry.filename.to_owned(), Item { kind: entry.mode.kind(), id: entry.oid.to_owned() }))
        });
        let tree = Arc::new(entries.collect::<Result<Tree, _>>().doing("read a tree")?);
        let mut trees = guard(&self.objects.trees);
        if trees.len() == REMEMBERED_TREES {
            trees.clear();
        }
        trees.insert(id, Arc::clone(&tree));
        Ok(tree)
    }

    /// A commit's tree. No commit gives the empty one.
    pub fn tree_of(&self, commit: Option<ObjectId>) -> Result<ObjectId> {
        let Some(commit) = commit else { return Ok(self.hash.empty_tree()) };
        let data = self.read(commit, Kind::Commit).ok_or_else(|| lost(commit))?;
        CommitRefIter::from_bytes(&data, self.hash).tree_id().doing("read a commit")
    }

    pub fn lookup(&self, tree: ObjectId, path: &BStr) -> Result<Option<Item>> {
        let mut found = Some(Item::tree(tree));
        for name in path.split_str("/") {
            let Some(tree) = found.and_then(Item::as_tree) else { return Ok(None) };
            found = self.tree(tree)?.get(name.as_bstr()).copied();
        }
        Ok(found)
    }

    pub fn read(&self, id: ObjectId, kind: Kind) -> Option<Vec<u8>> {
        let mut data = Vec::new();
        let found = objects::find(&*guard(&self.objects.handle), &self.objects_dir(), &id, &mut data).ok()??;
        let len = (found.kind == kind).then_some(found.data.len())?;
        data.truncate(len);
        Some(data)
    }
}

impl Config {
    fn read(repo: &gix::Repository, project: &Project) -> Self {
        let config = repo.config_snapshot();
        let mut env = |name: &str| -> Option<OsString> { std::env::var_os(name).filter(|_| !cfg!(test)) };
        let mut user_file = |key: &str, default: &str| {
            let configured = config.trusted_path(key).ok().flatten();
            let path = configured.or_else(|| gix::path::env::xdg_config(default, &mut env))?;
            Some(project.top.as_ref()?.join(path))
        };
        let excludes = user_file("core.excludesFile", "ignore");
        let attributes = user_file("core.attributesFile", "attributes");
        let system_attributes = gix::attrs::Source::System.storage_location(&mut env).filter(|_| !cfg!(test));

        let is =
            |key: &str, value: &str| config.string(key).is_some_and(|it| it.eq_ignore_ascii_case(value.as_bytes()));
        let (autocrlf, input) = (config.boolean("core.autocrlf") == Some(true), is("core.autocrlf", "input"));
        let mut remotes = config.plumbing().sections_by_name("remote").into_iter().flatten();
        Self {
            file_mode: config.boolean("core.fileMode").unwrap_or(true),
            symlinks: config.boolean("core.symlinks").unwrap_or(true),
            precompose_unicode: cfg!(target_os = "macos") && config.boolean("core.precomposeUnicode") == Some(true),
            case: if config.boolean("core.ignoreCase") == Some(true) { Case::Fold } else { Case::Sensitive },
            auto_text: autocrlf || input,
            crlf: autocrlf || (!input && is("core.eol", "crlf")),
            partial_clone: remotes.any(|remote| remote.value("promisor").is_some()),
            maintains_itself: config.boolean("maintenance.auto") != Some(false) && config.integer("gc.auto") != Some(0),
            ignore_files: excludes.into_iter().chain([project.common_dir.join("info/exclude")]).collect(),
            attribute_files: system_attributes.into_iter().chain(attributes).collect(),
        }
    }
}

/// Changes whenever git collects garbage, since that always writes a pack.
pub fn packs_stamp(common_dir: &Path) -> Stamp {
    Stamp::of(&common_dir.join("objects/pack"))
}

/// Whether `id` is the id of this content.
pub fn is_named(id: ObjectId, kind: Kind, data: &[u8]) -> bool {
    gix::objs::compute_hash(id.kind(), kind, data).is_ok_and(|actual| actual == id)
}

pub fn lost(id: ObjectId) -> Error {
    Error::failed(format!("read object {id}"), "it is missing or damaged")
}

pub fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
