//! What another branch has done to a file that HEAD lacks.
//!
//! Most questions end when the file is found the same at both tips. The rest need the merge base, which writers
//! remember for readers.

use std::cell::Cell;
use std::path::PathBuf;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::objs::Find;

use super::repository::Repository;
use super::{Locked, Worktree, head};
use crate::model::content::{Content, Oid};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::turns::authorship::Marks;
use crate::sys::{Context, Result, durable, git};

/// Branches that have more commits than this between them are taken to be unrelated.
const MAX_COMMITS_APART: usize = 20_000;
/// How many of HEAD's commits are searched for a change that was taken in and then edited again.
const MAX_COMMITS_SEARCHED: usize = 500;
const REMEMBERED_BASES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// As people write it. `None` for a detached HEAD.
    pub name: Option<String>,
    pub tip: Oid,
}

/// A branch's change to a file, as far as HEAD lacks it.
pub struct Missing {
    pub content: Content,
    /// The file at the branch's tip, and the places in it. Both are empty if a partial clone lacks the text.
    pub text: Vec<u8>,
    pub marks: Marks,
}

impl Worktree {
    /// `None` if there is no such branch.
    pub fn local_branch(&self, name: &str) -> Result<Option<Branch>> {
        let tip = self.repository()?.resolve(&format!("refs/heads/{name}"))?;
        Ok(tip.map(|tip| Branch { name: Some(name.into()), tip: Oid(tip) }))
    }

    /// What a work tree of this clone has checked out. `None` if it is gone, or has no commit.
    pub fn branch_of(&self, worktree: &WorktreeName) -> Result<Option<Branch>> {
        let (git_dir, head) = if *worktree == WorktreeName::main() {
            (self.project.common_dir.clone(), "main-worktree/HEAD".into())
        } else {
            (self.project.common_dir.join("worktrees").join(&worktree.0), format!("worktrees/{}/HEAD", worktree.0))
        };
        match head::branch(&git_dir) {
            Ok(Some(name)) => self.local_branch(&name),
            Ok(None) => Ok(self.repository()?.resolve(&head)?.map(|tip| Branch { name: None, tip: Oid(tip) })),
            Err(_) if !git_dir.exists() => Ok(None),
            Err(err) => Err(err),
        }
    }

    /// The remote's branch that this one follows, as it was last fetched.
    pub fn upstream(&self) -> Result<Option<Branch>> {
        let Some(Ok(own)) = self.branch()?.map(|name| gix::refs::FullName::try_from(format!("refs/heads/{name}")))
        else {
            return Ok(None);
        };
        let repository = self.repository()?;
        let repo = repository.gix.to_thread_local();
        let tracking = repo.branch_remote_tracking_ref_name(own.as_ref(), gix::remote::Direction::Fetch);
        let Some(Ok(name)) = tracking else { return Ok(None) };
        let tip = repository.resolve(&name.as_bstr().to_str_lossy())?;
        Ok(tip.map(|tip| Branch { name: Some(name.shorten().to_string()), tip: Oid(tip) }))
    }

    /// Whether the branch that is checked out was ever at `commit`, as it is before an amend or a rebase.
    pub fn was_at(&self, commit: Oid) -> Result<bool> {
        let Some(name) = self.branch()?.map(|name| format!("refs/heads/{name}")) else { return Ok(false) };
        let log = if self.repository()?.refs.is_some() {
            std::fs::read(self.project.common_dir.join("logs").join(name)).unwrap_or_default()
        } else {
            git::output(git::command(&self.project.git_dir).args(["rev-list", "--walk-reflogs", &name, "--"]))?
        };
        Ok(log.contains_str(commit.to_string()))
    }

    /// `None` if `tip` has not changed the file since it parted from `head`, or `head` has taken the change in.
    pub fn missing_from(&self, Oid(head): Oid, Oid(tip): Oid, path: &RepoPath) -> Result<Option<Missing>> {
        let repository = self.repository()?;
        let at = |commit| self.content_at(Some(Oid(commit)), path);
        let (ours, content) = (at(head)?, at(tip)?);
        if ours.blob() == content.blob() {
            return Ok(None);
        }
        let Some(base) = self.merge_base(head, tip)? else { return Ok(None) };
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

    fn merge_base(&self, head: ObjectId, tip: ObjectId) -> Result<Option<ObjectId>> {
        let remembered = std::fs::read_to_string(self.bases_file()).unwrap_or_default();
        let key = format!("{head} {tip} ");
        match remembered.lines().find_map(|line| line.strip_prefix(&key)) {
            Some(base) => Ok(ObjectId::from_hex(base.as_bytes()).ok()),
            None => self.repository()?.merge_base(head, tip),
        }
    }

    /// A line for each pair: HEAD, the other tip, and their merge base or `-`.
    fn bases_file(&self) -> PathBuf {
        self.scratch_dir().join("merge-bases")
    }
}

impl Locked<'_> {
    /// Saves readers the search for where `head` and each of `tips` parted.
    pub fn remember_merge_bases(&self, Oid(head): Oid, tips: &[Oid]) -> Result<()> {
        let (known, mut added) = (std::fs::read_to_string(self.bases_file()).unwrap_or_default(), Vec::new());
        for &Oid(tip) in tips.iter().filter(|tip| !known.contains(&format!("{head} {tip} "))) {
            match self.repository()?.merge_base(head, tip)? {
                Some(base) => added.push(format!("{head} {tip} {base}")),
                // Fetching more of a shallow history may yet bring one.
                None if self.project.common_dir.join("shallow").exists() => {}
                None => added.push(format!("{head} {tip} -")),
            }
        }
        if added.is_empty() {
            return Ok(());
        }
        let lines = added.iter().map(String::as_str).chain(known.lines()).take(REMEMBERED_BASES.max(tips.len()));
        durable::replace(&self.bases_file(), lines.collect::<Vec<_>>().join("\n").as_bytes())
    }
}

impl Repository {
    fn merge_base(&self, head: ObjectId, tip: ObjectId) -> Result<Option<ObjectId>> {
        let objects = Rationed { objects: self.objects_in_memory(), reads_left: MAX_COMMITS_APART.into() };
        let bases = gix::revision::plumbing::merge_base(head, &[tip], &mut gix::revwalk::Graph::new(objects, None));
        Ok(bases.doing("find a merge base")?.map(|bases| *bases.first()))
    }

    /// `head` and its first parents, down to `base`.
    fn commits_since(&self, head: ObjectId, base: ObjectId) -> impl Iterator<Item = ObjectId> {
        let parent = |commit: &ObjectId| self.parents(*commit).ok()?.first().copied();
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
