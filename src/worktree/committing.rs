//! Committing chosen contents without disturbing what else is staged or on disk.
//!
//! As in `git commit --only`, the real index stays locked while git commits from a temporary one, so the user's hooks,
//! signing and identity all apply.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use gix::bstr::ByteSlice;
use gix::objs::Kind;

use super::Worktree;
use super::revisions::{content, item};
use super::seal::Objects;
use crate::model::content::{Content, Mode, Oid};
use crate::model::path::RepoPath;
use crate::model::turns::revert::Version;
use crate::sys::signals::Deferred;
use crate::sys::{Context, IoContext, Result, git, if_exists};

/// Long enough for another commit's hooks to finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// Past this many paths it is cheaper to list the whole index than to match them.
const MAX_PATHSPECS: usize = 200;
/// While one of these exists, a commit means something that only git's own command should do.
const OPERATIONS: [(&str, &str); 5] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
];

/// Holds `index.lock`.
pub struct IndexLock<'a> {
    tree: &'a Worktree,
    _signals: Deferred,
}

pub enum Committed {
    /// With the new HEAD, and whatever the hooks printed.
    Yes(Oid, String),
    Refused(String),
    /// Someone else committed first, and nothing has changed.
    Overtaken,
}

impl Worktree {
    /// As in "a rebase", if one is under way.
    pub fn operation_under_way(&self) -> Option<&'static str> {
        OPERATIONS.into_iter().find(|(file, _)| self.project.git_dir.join(file).exists()).map(|(_, name)| name)
    }

    pub fn lock_index(&self) -> Result<IndexLock<'_>> {
        let (path, deadline) = (self.project.git_dir.join("index.lock"), Instant::now() + LOCK_PATIENCE);
        loop {
            let signals = Deferred::start();
            match File::create_new(&path) {
                Ok(_) => return Ok(IndexLock { tree: self, _signals: signals }),
                // git's locks are plain files, so there is nothing to block on.
                Err(err) if err.kind() == io::ErrorKind::AlreadyExists && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(err) => return Err(err).at("create", &path),
            }
        }
    }

    /// Turns bytes on disk into what `git add` would store, running the user's filters.
    pub fn clean(&self, files: &mut [(&RepoPath, &mut Version)]) -> Result<()> {
        let options = gix::open::Options::default().with_trust(gix::sec::Trust::Full);
        let repository = gix::open_opts(self.top()?, options).doing("open the repository")?;
        let (mut pipeline, index) = repository.filter_pipeline(None).doing("load git's filters")?;
        for (path, version) in files {
            if let Some((text, Mode::File | Mode::Executable)) = version {
                let mut cleaned = Vec::new();
                let filtered = pipeline.convert_to_git(text.as_slice(), path.as_ref(), &index);
                filtered.doing(&format!("filter {path}"))?.read_to_end(&mut cleaned).at("filter", &**path)?;
                *text = cleaned;
            }
        }
        Ok(())
    }
}

impl IndexLock<'_> {
    /// What the real index has at these paths. One that is only intended to be added shows as empty.
    pub fn entries(&self, paths: &[&RepoPath]) -> Result<HashMap<RepoPath, Content>> {
        let mut command = git::in_worktree(self.tree.top()?);
        command.args(["--literal-pathspecs", "ls-files", "--stage", "-z", "--"]);
        let listing =
            git::output(command.args(paths.iter().map(|path| path.as_str()).filter(|_| paths.len() <= MAX_PATHSPECS)))?;
        let entry = |line: &[u8]| {
            let (fields, path) = line.split_once_str("\t")?;
            let mut fields = fields.split_str(" ");
            Some((RepoPath::new(path.to_str().ok()?).ok()?, content(item(fields.next()?, fields.next()?))))
        };
        Ok(listing.split_str("\0").filter_map(entry).collect())
    }

    /// Commits `files` on top of `parent`, which HEAD must still be. The real index is not changed yet.
    pub fn commit(
        &self,
        parent: Option<Oid>,
        files: &[(RepoPath, Version)],
        message: &str,
        env: (&str, &str),
    ) -> Result<Committed> {
        // Starting from the real index keeps its timestamps, without which git would read every file again.
        let index = self.copy_of_index("ahub-commit.index")?;
        let base = self.tree.repository()?.tree_of(parent.map(|it| it.0))?;
        git::output(self.plumbing(&index)?.args(["read-tree", "--reset", "-i", &base.to_string()]))?;
        self.update(&index, files)?;

        let mut command = git::in_worktree(self.tree.top()?);
        command.env("GIT_INDEX_FILE", &*index).env(env.0, env.1).args(["commit", &format!("--message={message}")]);
        let output = command.stdin(Stdio::null()).output().doing("run git")?;
        let said = |text: &[u8]| text.trim().to_str_lossy().into_owned();
        let Some(head) = self.tree.head()?.filter(|_| output.status.success()) else {
            return Ok(Committed::Refused(said(&[output.stdout, output.stderr].concat())));
        };
        let parent_of = |Oid(commit)| self.tree.repository()?.parents(commit).map(|all| all.first().copied().map(Oid));

        // HEAD is further on if a post-commit hook has committed too, or if a `git commit` that was already past its
        // own lock moved it before ours read it. In that case ours would revert the other.
        if parent_of(head)? != parent
            && let Some(other) = parent_of(self.commit_in(&output.stdout)?)?.filter(|&it| Some(it) != parent)
        {
            let mut command = git::in_worktree(self.tree.top()?);
            command.args(["update-ref", "-m", "ahub commit: overtaken", "HEAD", &other.to_string(), &head.to_string()]);
            return git::output(&mut command).map(|_| Committed::Overtaken);
        }
        Ok(Committed::Yes(head, said(&output.stderr)))
    }

    /// The commit that git's summary names, as in `[main 1a2b3c4] Subject`. Hooks print to stderr only.
    fn commit_in(&self, summary: &[u8]) -> Result<Oid> {
        let short = summary.split_str(" ").skip(1).find_map(|word| word.strip_suffix(b"]")).unwrap_or_default();
        let name = format!("{}^{{commit}}", short.as_bstr());
        let id = git::output(git::in_worktree(self.tree.top()?).args(["rev-parse", "--verify", &name]))?;
        gix::ObjectId::from_hex(id.trim()).map(Oid).doing("find the new commit")
    }

    /// Sets these paths in the real index, and releases it.
    pub fn finish(self, files: &[(RepoPath, Version)]) -> Result<()> {
        let next = self.copy_of_index("ahub-next.index")?;
        self.update(&next, files)?;
        let index = self.tree.project.git_dir.join("index");
        fs::rename(&next, &index).at("replace", &index)
    }

    fn copy_of_index(&self, name: &str) -> Result<tempfile::TempPath> {
        let (index, copy) = (self.tree.project.git_dir.join("index"), self.tree.project.git_dir.join(name));
        for leftover in [copy.clone(), copy.with_added_extension("lock")] {
            if_exists(fs::remove_file(&leftover)).at("remove", &leftover)?;
        }
        let guard = tempfile::TempPath::try_from_path(&copy).at("name", &copy)?;
        if let Some(modified) = if_exists(fs::metadata(&index).and_then(|it| it.modified())).at("read", &index)? {
            fs::copy(&index, &copy).at("copy", &index)?;
            // git tells by this time which entries may have been changed within the same instant.
            File::options().write(true).open(&copy).and_then(|file| file.set_modified(modified)).at("write", &copy)?;
        }
        Ok(guard)
    }

    fn plumbing(&self, index: &Path) -> Result<Command> {
        let mut command = git::in_worktree(self.tree.top()?);
        command.env("GIT_INDEX_FILE", index).args(["-c", "core.hooksPath=/dev/null"]);
        Ok(command)
    }

    fn update(&self, index: &Path, files: &[(RepoPath, Version)]) -> Result<()> {
        let refs = self.tree.turn_refs()?;
        let objects_dir = refs.repository.objects_dir();
        let mut objects = Objects::new(&refs, &objects_dir);
        let mut lines = Vec::new();
        for (path, version) in files {
            lines.push(match version {
                Some((text, mode)) => {
                    format!("{} {}\t{path}\0", mode.octal(), objects.object(Kind::Blob, text.clone())?)
                }
                None => format!("0 {}\t{path}\0", refs.repository.hash.null()),
            });
        }
        objects.publish()?;
        // Removals sort first, and make room for a file that takes a directory's place.
        lines.sort();
        git::output_given(self.plumbing(index)?.args(["update-index", "-z", "--index-info"]), lines.concat().as_bytes())
            .map(drop)
    }
}

impl Drop for IndexLock<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.tree.project.git_dir.join("index.lock"));
    }
}
