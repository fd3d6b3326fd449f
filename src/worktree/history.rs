//! What another branch has done to a file that HEAD lacks.
//!
//! History is searched only if no writer has kept the answer, and the file differs between the two tips.

use std::cell::Cell;

use gix::bstr::ByteSlice;
use gix::objs::Find;
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use super::{Outlook, Worktree};
use crate::model::content::{Content, Oid};
use crate::model::path::RepoPath;
use crate::model::turns::authorship::Marks;
use crate::sys::{Context, Result, git};

/// Branches that have more commits than this between them are taken to be unrelated.
const MAX_COMMITS_APART: usize = 20_000;
/// How many of HEAD's commits are searched for a change that was taken in and then edited again.
const MAX_COMMITS_SEARCHED: usize = 500;

/// A branch's change to a file, as far as HEAD lacks it.
#[derive(Serialize, Deserialize)]
pub struct Missing {
    pub content: Content,
    /// The file at the branch's tip, and the places in it. Both are empty if a partial clone lacks the text.
    pub text: Vec<u8>,
    pub marks: Marks,
}

impl Worktree {
    /// Whether the branch that is checked out was ever at `commit`, as it is before an amend or a rebase.
    pub fn was_at(&self, commit: Oid) -> Result<bool> {
        let Some(name) = self.branch()?.map(|name| format!("refs/heads/{name}")) else { return Ok(false) };
        let log = match std::fs::read(self.project.common_dir.join("logs").join(&name)) {
            Err(_) if self.repository()?.refs.is_none() => {
                git::output(git::command(&self.project.git_dir).args(["rev-list", "--walk-reflogs", &name, "--"]))?
            }
            log => log.unwrap_or_default(),
        };
        Ok(log.contains_str(commit.to_string()))
    }

    /// `None` if `tip` has not changed the file since it parted from HEAD, or HEAD has taken the change in.
    pub fn missing_from_head(&self, outlook: &Outlook, tip: Oid, path: &RepoPath) -> Result<Option<Missing>> {
        let fork = outlook.fork(tip);
        let Some(head) = outlook.head.filter(|_| fork.is_none_or(|fork| fork.may_have_changed(path))) else {
            return Ok(None);
        };
        if let Some(answer) = fork.and_then(|fork| self.prepared_answer(head, fork, path)) {
            return Ok(answer);
        }
        let repository = self.repository()?;
        let at = |commit| self.content_at(Some(commit), path);
        let (ours, content) = (at(head)?, at(tip)?);
        if ours.blob() == content.blob() {
            return Ok(None);
        }
        let base = fork.map_or_else(|| repository.merge_base(head, tip), |fork| Ok(fork.base))?;
        let Some(base) = base else { return Ok(None) };
        let original = at(base)?;
        if original.blob() == content.blob() {
            return Ok(None);
        }
        let text_of = |content: Content| content.blob().map_or(Some(Vec::new()), |blob| repository.blob(blob.0));
        let Some((original_text, text)) = text_of(original).zip(text_of(content)) else {
            return Ok(Some(Missing { content, text: Vec::new(), marks: Marks::default() }));
        };
        let mut marks = Marks::between(&original_text, &text);
        if let Some(our_text) = text_of(ours).filter(|_| ours.blob() != original.blob()) {
            marks = marks.missing_from(&text, &our_text);
            // Only where both sides changed the same lines can HEAD have had the change and then gone further.
            let theirs = marks.seen_in(&text, &original_text);
            if !marks.0.is_empty()
                && theirs.adjoins(&Marks::between(&original_text, &our_text).seen_in(&our_text, &original_text))
            {
                let mut seen = ours;
                for commit in repository.commits_since(head, base) {
                    let version = at(commit)?;
                    if let Some(old) = text_of(version).filter(|_| std::mem::replace(&mut seen, version) != version) {
                        marks = marks.missing_from(&text, &old);
                    }
                    if marks.0.is_empty() || version == original {
                        break;
                    }
                }
            }
            if marks.0.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(Missing { content, text, marks }))
    }
}

impl Repository {
    pub fn merge_base(&self, Oid(head): Oid, Oid(tip): Oid) -> Result<Option<Oid>> {
        let objects = Rationed { objects: self.objects_in_memory(), reads_left: MAX_COMMITS_APART.into() };
        let bases = gix::revision::plumbing::merge_base(head, &[tip], &mut gix::revwalk::Graph::new(objects, None));
        Ok(bases.doing("find a merge base")?.map(|bases| Oid(*bases.first())))
    }

    /// `head` and its first parents, down to `base`.
    fn commits_since(&self, head: Oid, base: Oid) -> impl Iterator<Item = Oid> {
        let parent = |commit: &Oid| self.parents(commit.0).ok()?.first().copied().map(Oid);
        std::iter::successors(Some(head), parent).take_while(move |it| *it != base).take(MAX_COMMITS_SEARCHED)
    }
}

/// Once its reads are spent, history seems to end, as it does in a shallow clone.
struct Rationed {
    objects: gix::OdbHandle,
    reads_left: Cell<usize>,
}

impl Find for Rationed {
    fn try_find<'a>(&self, id: &gix::oid, buffer: &'a mut Vec<u8>) -> gix::Result<Option<gix::objs::Data<'a>>> {
        let Some(left) = self.reads_left.get().checked_sub(1) else { return Ok(None) };
        self.reads_left.set(left);
        self.objects.try_find(id, buffer)
    }
}
