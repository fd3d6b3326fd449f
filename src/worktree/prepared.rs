//! What other branches have done to each file, worked out before anyone asks.
//!
//! An answer depends only on the commits that name its directory, so it is never out of date. The files are disposable.

use std::fs;
use std::path::{Path, PathBuf};

use super::outlook::Fork;
use super::{Missing, Outlook, Worktree};
use crate::model::content::Oid;
use crate::model::path::RepoPath;
use crate::sys::{IoContext, Result, checked, durable, if_exists};

/// For each branch. Any others are worked out when they are asked about.
const MAX_FILES: usize = 200;
const MAX_TEXT_BYTES: usize = 256 << 10;

impl Worktree {
    /// Only the daemon calls this, so it needs no lock.
    pub fn prepare_answers(&self, outlook: &Outlook) -> Result<()> {
        let (root, mut wanted) = (self.prepared_dir(), Vec::new());
        for (head, fork, base) in outlook.forks.iter().filter_map(|fork| Some((outlook.head?, fork, fork.base?))) {
            let dir = self.dir_of(head, fork);
            if !dir.exists() {
                durable::ensure_dir(&root)?;
                self.prepare(outlook, [base, fork.tip], &dir)?;
            }
            wanted.push(dir);
        }
        let dirs = if_exists(fs::read_dir(&root)).at("read", &root)?.into_iter().flatten().flatten();
        let mut unwanted = dirs.map(|entry| entry.path()).filter(|dir| !wanted.contains(dir));
        unwanted.try_for_each(|dir| fs::remove_dir_all(&dir).at("remove", &dir))
    }

    /// `None` if no answer is prepared.
    #[expect(clippy::option_option, reason = "the answer itself is optional")]
    pub(super) fn prepared_answer(&self, head: Oid, fork: &Fork, path: &RepoPath) -> Option<Option<Missing>> {
        checked::decode(&fs::read(file_of(&self.dir_of(head, fork), path)).ok()?)
    }

    fn prepare(&self, outlook: &Outlook, [base, tip]: [Oid; 2], dir: &Path) -> Result<()> {
        durable::ensure_dir(dir)?;
        let overlay = self.overlay()?;
        let paths = overlay.changed_paths(overlay.tree_of(Some(base))?, overlay.tree_of(Some(tip))?)?;
        for path in paths.iter().take(MAX_FILES) {
            let (answer, file) = (self.missing_from_head(outlook, tip, path)?, file_of(dir, path));
            // A partial clone may fetch a text that it lacks now.
            if answer.as_ref().is_none_or(|it| (1..MAX_TEXT_BYTES).contains(&it.text.len())) {
                fs::write(&file, checked::encode(&answer)).at("write", &file)?;
            }
        }
        Ok(())
    }

    fn prepared_dir(&self) -> PathBuf {
        self.scratch_dir().join("prepared-1")
    }

    fn dir_of(&self, head: Oid, fork: &Fork) -> PathBuf {
        let base = fork.base.map(Oid::short).unwrap_or_default();
        self.prepared_dir().join(format!("{head}-{}-{base}", fork.tip))
    }
}

fn file_of(dir: &Path, path: &RepoPath) -> PathBuf {
    dir.join(&blake3::hash(path.as_str().as_bytes()).to_hex()[..32])
}
