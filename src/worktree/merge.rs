//! What `git merge` would make of two commits. It runs no program, and writes only to an overlay.

use std::collections::BTreeSet;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::diff::tree_with_rewrites::Change;
use gix::merge::blob::builtin_driver::text;
use gix::merge::plumbing::tree::{Conflict, Resolution, ResolutionFailure, TreatAsUnresolved};
use gix::merge::{blob, plumbing};
use gix::objs::{FindExt, Write};
use gix::worktree::stack::state::attributes::Source;

use super::disk::join;
use super::overlay::Overlay;
use super::record::Item;
use crate::model::content::Oid;
use crate::model::lines;
use crate::model::text::words;
use crate::model::turns::authorship::{Mark, Marks};
use crate::sys::{Context, Error, Result};

/// These follow the conflict markers, and tell them from any that the files hold.
const LABELS: [&str; 2] = ["ahub-ours", "ahub-theirs"];
/// No heading is likely to be underlined with just this many `=`.
const MARKER_SIZE: u8 = 211;
/// `merge.renameLimit`, which in git is higher than the limit for diffs.
const RENAME_LIMIT: usize = 7000;

words! {
    ClashKind {
        Content = "content",
        Binary = "binary",
        AddAdd = "add/add",
        ModifyDelete = "modify/delete",
        RenameDelete = "rename/delete",
        RenameRename = "rename/rename",
        DirectoryRename = "directory rename",
        FileDirectory = "file/directory",
        Mode = "mode",
        Submodule = "submodule",
    }
}

pub struct Merged {
    /// With conflict markers, where there are clashes.
    pub tree: Oid,
    /// In order of path.
    pub clashes: Vec<Clash>,
    /// Files that the two sides changed differently, and that merge all the same.
    pub overlaps: BTreeSet<String>,
}

/// A conflict that git would leave to a person.
pub struct Clash {
    /// Where the file would be after the merge.
    pub path: String,
    pub kind: ClashKind,
    /// The file's text in the merge base.
    pub base: Vec<u8>,
    pub sides: [Side; 2],
}

pub struct Side {
    /// What this side calls the file.
    pub path: String,
    pub text: Vec<u8>,
    /// The places in `text` that would stand between conflict markers.
    pub marks: Marks,
}

impl Overlay<'_> {
    /// `None` if the commits have no history in common, which git would refuse to merge.
    pub fn merge(&self, Oid(ours): Oid, Oid(theirs): Oid) -> Result<Option<Merged>> {
        let repo = self.repository.gix.to_thread_local();
        let commit_graph = repo.commit_graph_if_enabled().ok().flatten();
        let mut graph = gix::revwalk::Graph::new(&self.objects, commit_graph.as_ref());
        let read = |commit| {
            let mut data = Vec::new();
            let commit = self.objects.find_commit(commit, &mut data).doing("read a commit")?;
            Ok::<_, Error>((commit.tree(), commit.parents.is_empty()))
        };
        let ((our_tree, we_are_unborn), (their_tree, they_are_unborn)) = (read(&ours)?, read(&theirs)?);
        let base = gix::revision::plumbing::merge_base(ours, &[theirs], &mut graph).doing("find the merge base")?;
        if base.is_none() && !(we_are_unborn && they_are_unborn) {
            return Ok(None);
        }

        let (mut renames, mut texts) = platforms(&repo)?;
        let [current, other] = LABELS.map(|label| Some(label.into()));
        let outcome = plumbing::commit(
            ours,
            theirs,
            text::Labels { ancestor: None, current, other },
            &mut graph,
            &mut renames,
            &mut texts,
            &self.objects,
            &mut |id| id.to_string(),
            plumbing::tree::Context::default(),
            plumbing::commit::Options {
                allow_missing_merge_base: true,
                tree_merge: options(&repo)?,
                ..Default::default()
            },
        );
        let mut outcome = outcome.doing("merge")?;

        let (mut clashes, mut overlaps) = (Vec::new(), BTreeSet::new());
        let trees = [outcome.merge_base_tree_id, our_tree, their_tree];
        self.changed_by_both(b"", trees, &mut overlaps)?;
        for conflict in &outcome.tree_merge.conflicts {
            if conflict.is_unresolved(TreatAsUnresolved::git()) {
                clashes.push(self.clash(conflict, trees)?);
            } else if conflict.content_merge().is_some() {
                overlaps.insert(destination(conflict).to_string());
            }
        }
        // Of several conflicts in one file, the one with lines says most.
        clashes.sort_by(|a, b| (&a.path, a.sides[0].marks.0.is_empty()).cmp(&(&b.path, b.sides[0].marks.0.is_empty())));
        clashes.dedup_by(|a, b| a.path == b.path);
        for clash in &clashes {
            for path in clash.sides.iter().map(|side| &side.path).chain([&clash.path]) {
                overlaps.remove(path);
            }
        }
        let tree = outcome.tree_merge.tree.write(|tree| self.objects.write(tree)).map(Oid).doing("merge")?;
        Ok(Some(Merged { tree, clashes, overlaps }))
    }

    /// `trees` are the base's and the two sides'. Only directories in which all three differ are read.
    fn changed_by_both(&self, dir: &[u8], trees: [ObjectId; 3], found: &mut BTreeSet<String>) -> Result<()> {
        let [base, ours, theirs] = trees.map(|tree| self.tree(Some(tree)));
        let (base, theirs) = (base?, theirs?);
        for (name, ours) in ours? {
            let (base, Some(&theirs)) = (base.get(&name).copied(), theirs.get(&name)) else { continue };
            if ours == theirs || base == Some(ours) || base == Some(theirs) {
                continue;
            }
            if let Some((ours, theirs)) = ours.as_tree().zip(theirs.as_tree()) {
                let base = base.and_then(Item::as_tree).unwrap_or(self.repository.hash.empty_tree());
                self.changed_by_both(&join(dir, &name), [base, ours, theirs], found)?;
            } else {
                found.insert(join(dir, &name).to_string());
            }
        }
        Ok(())
    }

    fn clash(&self, conflict: &Conflict, [base, our_tree, their_tree]: [ObjectId; 3]) -> Result<Clash> {
        let text = |tree, path| match self.lookup(tree, path)?.filter(|item| item.mode().is_some()) {
            Some(item) => Ok::<_, Error>(self.blob(Oid(item.id))?.unwrap_or_default()),
            None => Ok(Vec::new()),
        };
        let merged = conflict.content_merge().map(|it| self.blob(Oid(it.merged_blob_id))).transpose()?.flatten();
        let [ours, theirs] =
            [(0, &conflict.ours, our_tree), (1, &conflict.theirs, their_tree)].map(|(side, change, tree)| {
                let text = text(tree, change.location())?;
                let marks = merged.as_ref().map(|merged| marked(merged, side, &text)).unwrap_or_default();
                Ok::<_, Error>(Side { path: change.location().to_string(), text, marks })
            });
        let sides = [ours?, theirs?];
        Ok(Clash {
            path: destination(conflict).to_string(),
            kind: kind(conflict, sides.iter().any(|side| lines::is_binary(&side.text))),
            base: text(base, conflict.ours.source_location())?,
            sides,
        })
    }
}

/// For finding renames and for merging texts. Attributes apply, but no filter or driver is defined.
fn platforms(repo: &gix::Repository) -> Result<(gix::diff::blob::Platform, blob::Platform)> {
    use gix::diff::blob as diff;
    let no_index = gix::index::State::new(repo.object_hash());
    let attributes = repo.attributes_only(&no_index, Source::WorktreeThenIdMapping).doing("read attributes")?.detach();
    #[expect(clippy::default_trait_access, reason = "naming each of gix's option types would say no more")]
    {
        let filters =
            || gix::filter::plumbing::Pipeline::new(Default::default(), repo.object_hash(), Default::default());
        let pipeline = diff::Pipeline::new(Default::default(), filters(), Vec::new(), Default::default());
        let renames =
            diff::Platform::new(Default::default(), pipeline, diff::pipeline::Mode::ToGit, attributes.clone());
        let pipeline = blob::Pipeline::new(Default::default(), filters(), Default::default());
        let texts =
            blob::Platform::new(pipeline, blob::pipeline::Mode::ToGit, attributes, Vec::new(), Default::default());
        Ok((renames, texts))
    }
}

fn options(repo: &gix::Repository) -> Result<plumbing::tree::Options> {
    let mut options: plumbing::tree::Options = repo.tree_merge_options().doing("read the merge settings")?.into();
    let is_set = |key| repo.config_snapshot().string(key).is_some();
    if let Some(rewrites) = options.rewrites.as_mut().filter(|_| !is_set("merge.renameLimit")) {
        rewrites.limit = RENAME_LIMIT;
    }
    if !is_set("diff.algorithm") {
        options.blob_merge.text.diff_algorithm = gix::diff::blob::Algorithm::Histogram;
    }
    let marker_size = MARKER_SIZE.try_into().expect("it is not zero");
    options.blob_merge.text.conflict = text::Conflict::Keep { style: text::ConflictStyle::Merge, marker_size };
    Ok(options)
}

fn destination(conflict: &Conflict) -> &gix::bstr::BStr {
    match (&conflict.resolution, &conflict.ours, &conflict.theirs) {
        (
            Err(ResolutionFailure::DirectoryRename { final_location: path, .. })
            | Ok(Resolution::OursModifiedTheirsRenamedAndChangedThenRename { final_location: Some(path), .. }),
            ..,
        ) => path.as_bstr(),
        (_, renamed @ Change::Rewrite { .. }, _) | (_, _, renamed @ Change::Rewrite { .. })
            if !renamed.entry_mode().is_tree() =>
        {
            renamed.location()
        }
        // Where a file meets a directory, the path that they share.
        (_, ours, theirs) if ours.location().starts_with(theirs.location()) => theirs.location(),
        (_, ours, _) => ours.location(),
    }
}

fn kind(conflict: &Conflict, is_binary: bool) -> ClashKind {
    use ResolutionFailure as F;
    let is_added = |change: &Change| matches!(change, Change::Addition { .. });
    match &conflict.resolution {
        Ok(_) | Err(F::Unknown) if is_added(&conflict.ours) || is_added(&conflict.theirs) => ClashKind::AddAdd,
        Ok(_) | Err(F::Unknown) if is_binary => ClashKind::Binary,
        Ok(_) | Err(F::Unknown) => ClashKind::Content,
        Err(F::OursModifiedTheirsDeleted) => ClashKind::ModifyDelete,
        Err(F::OursDeletedTheirsRenamed) => ClashKind::RenameDelete,
        Err(F::OursRenamedTheirsRenamedDifferently { .. } | F::OursRenamedTheirsRenamedToSameLocation) => {
            ClashKind::RenameRename
        }
        Err(
            F::DirectoryRename { .. }
            | F::DirectoryRenameSplit { .. }
            | F::DirectoryRenameBlocked { .. }
            | F::DirectoryRenameCollision { .. },
        ) => ClashKind::DirectoryRename,
        Err(
            F::OursModifiedTheirsDirectoryThenOursRenamed { .. }
            | F::OursDirectoryTheirsNonDirectoryTheirsRenamed { .. },
        ) => ClashKind::FileDirectory,
        Err(
            F::ModeConflict { .. }
            | F::DistinctTypes { .. }
            | F::OursAddedTheirsAddedTypeMismatch { .. }
            | F::OursModifiedTheirsRenamedTypeMismatch,
        ) => ClashKind::Mode,
        Err(F::SubmoduleMerge | F::SubmoduleAddAdd) => ClashKind::Submodule,
    }
}

/// The places of one side's `text` that `merged` has between conflict markers.
fn marked(merged: &[u8], side: usize, text: &[u8]) -> Marks {
    let width_of = |line: &[u8], sign: u8, label: &str| {
        // After a rename, the label ends in the file's name.
        let (run, rest) = line.split_once_str(" ")?;
        (rest.starts_with_str(label) && run.iter().all(|&byte| byte == sign)).then_some(run.len())
    };
    // The merged text with every conflict resolved in this side's favour.
    let (mut resolved, mut marks) = (Vec::new(), Vec::new());
    let mut lines = merged.lines();
    while let Some(line) = lines.next() {
        let Some(width) = width_of(line, b'<', LABELS[0]) else {
            resolved.push(line);
            continue;
        };
        let is_divider = |line: &[u8]| line.len() == width && line.iter().all(|&byte| byte == b'=');
        let ours: Vec<_> = lines.by_ref().take_while(|line| !is_divider(line)).collect();
        let theirs: Vec<_> = lines.by_ref().take_while(|line| width_of(line, b'>', LABELS[1]).is_none()).collect();
        let start = resolved.len();
        resolved.extend(if side == 0 { ours } else { theirs });
        marks.extend(
            (start..resolved.len()).map(Mark::Line).chain((start == resolved.len()).then_some(Mark::Gap(start))),
        );
    }
    Marks(marks).after(&lines::hunks(&resolved, &lines::split_bare(text)))
}
