//! `refs/notes/ahub`. It is derived from the log, so it is one parentless commit that is replaced, never merged.

use std::collections::BTreeMap;

use gix::ObjectId;
use gix::objs::{Kind, WriteTo};

use super::Worktree;
use super::record::Item;
use super::repository::{Repository, Tree};
use super::seal::Objects;
use super::turn_refs::Trail;
use crate::model::content::{Mode, Oid};
use crate::sys::{Context, Result};

const NOTES_REF: &str = "refs/notes/ahub";

impl Worktree {
    /// Sets these commits' notes. If the others are missing or damaged, `all` is asked for every note there should be.
    pub fn write_notes(
        &self,
        changed: Vec<(Oid, String)>,
        all: impl FnOnce() -> Result<Vec<(Oid, String)>>,
    ) -> Result<()> {
        let refs = self.turn_refs()?;
        let repository = refs.repository;
        let base = refs.read_any(NOTES_REF)?.filter(|&tip| repository.has_notes(tip, false));
        let (mut root, notes) = match base {
            Some(_) => (Tree::clone(&*repository.tree(repository.tree_of(base)?)?), changed),
            None => (Tree::new(), all()?),
        };
        let mut fans: BTreeMap<String, Vec<(String, String)>> = BTreeMap::new();
        for (commit, text) in notes {
            let hex = commit.to_string();
            fans.entry(hex[..2].into()).or_default().push((hex[2..].into(), text));
        }

        let objects_dir = repository.objects_dir();
        let mut objects = Objects::new(&refs, &objects_dir);
        for (fan, notes) in fans {
            let old = root.get(fan.as_bytes()).and_then(|item| item.as_tree()).unwrap_or(repository.hash.empty_tree());
            let mut tree = Tree::clone(&*repository.tree(old)?);
            for (name, text) in notes {
                tree.insert(name.into(), Item::blob(Mode::File, objects.object(Kind::Blob, text.into())?));
            }
            root.insert(fan.into(), Item::tree(objects.tree(&tree)?));
        }
        let tree = objects.tree(&root)?;
        let commit = objects.object(Kind::Commit, notes_commit(tree)?)?;
        objects.publish()?;
        refs.set_trail(&Trail { has_unchecked_notes: true, ..self.trail() });
        refs.write_any(NOTES_REF, commit, &self.trees_dir().join("notes-ref.new"))
    }

    pub fn drop_notes(&self) -> Result<()> {
        self.turn_refs()?.delete_any(NOTES_REF)
    }

    /// Drops the notes' ref if it would fail the user's git, and says whether there are no notes now.
    pub fn drop_damaged_notes(&self, thorough: bool) -> Result<bool> {
        let refs = self.turn_refs()?;
        if refs.read_any(NOTES_REF)?.is_some_and(|tip| refs.repository.has_notes(tip, thorough)) {
            return Ok(false);
        }
        refs.delete_any(NOTES_REF).map(|()| true)
    }
}

impl Repository {
    fn has_notes(&self, tip: ObjectId, thorough: bool) -> bool {
        let is_whole = |fan: &Item| match fan.as_tree().map(|id| self.tree(id)) {
            Some(Ok(tree)) => tree.values().all(|note| self.contains(note.id)),
            other => other.is_none(),
        };
        let root = self.tree_of(Some(tip)).and_then(|tree| self.tree(tree));
        root.is_ok_and(|root| !thorough || root.values().all(is_whole))
    }
}

/// The same notes always give the same commit, and its date sorts it last in `git log --all`.
fn notes_commit(tree: ObjectId) -> Result<Vec<u8>> {
    let ahub = gix::actor::Signature { name: "ahub".into(), email: "ahub".into(), time: gix::date::Time::new(0, 0) };
    let commit = gix::objs::Commit {
        tree,
        parents: [].into_iter().collect(),
        author: ahub.clone(),
        committer: ahub,
        encoding: None,
        message: "Notes derived from ahub's log\n".into(),
        extra_headers: Vec::new(),
    };
    let mut bytes = Vec::new();
    commit.write_to(&mut bytes).doing("encode a commit")?;
    Ok(bytes)
}
