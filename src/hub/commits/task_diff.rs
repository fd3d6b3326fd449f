//! All of a task's changes and nobody else's, as a patch.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::hub::board::OnTask;
use crate::hub::contents::texts_of;
use crate::hub::patch::{Patch, patch, patch_of_touches};
use crate::hub::rewind::File;
use crate::hub::turns::{FileView, by_path};
use crate::hub::{Hub, Result};
use crate::model::board::Task;
use crate::model::commits::Share;
use crate::model::content::{Change, Mode};
use crate::model::id::{TaskRef, TurnId, TurnRef};
use crate::model::lines;
use crate::model::state::State;
use crate::model::turns::authorship::Mark;
use crate::model::turns::{Recorded, SnapshotState};
use crate::worktree::Worktree;

#[derive(Debug, Serialize, JsonSchema)]
pub struct DiffView {
    pub task: TaskRef,
    pub files: Vec<FileView>,
    /// In git's patch format. Changes that are uncertain or not covered are only listed in `files`.
    #[schemars(with = "String")]
    pub diff: Patch,
    /// Turns whose snapshots are gone. What they changed is in the diff only as far as it was committed.
    pub expired: Vec<TurnRef>,
}

impl Hub {
    pub(in crate::hub) fn task_diff(&self, OnTask { task: name }: &OnTask) -> Result<DiffView> {
        self.catch_up_with_commits()?;
        let tree = self.worktree();
        self.read(|state| {
            let task = state.find_task(name)?;
            let is_stored = |id: &TurnId| {
                state.is_own(id)
                    && state
                        .turn(id)
                        .is_some_and(|it| matches!(it.snapshot, SnapshotState::Stored | SnapshotState::Pending))
            };
            let expired: BTreeSet<_> = task.turns.iter().filter(|id| !is_stored(id)).cloned().collect();
            let mut diff = committed_part(state, &tree, &task, &expired)?;
            let files = by_path(touches_for(state, &task));
            for touches in files.values() {
                let shown = |it: &&Recorded| {
                    it.touch.is_certain() && it.change().uncovered().is_none() && !expired.contains(it.turn())
                };
                diff.extend(net_change(state, &tree, &touches.iter().filter(shown).collect::<Vec<_>>())?);
            }
            let files = files.values().map(|touches| FileView::of(state, touches)).collect();
            Ok(DiffView { task: state.short(&task.id), files, diff: Patch(diff), expired: state.shorts(&expired) })
        })
    }
}

/// The task's touches that nobody has undone, oldest first.
pub(in crate::hub) fn touches_for(state: &State, task: &Task) -> Vec<Recorded> {
    let mut touches: Vec<_> = task.turns.iter().flat_map(|turn| state.touches(turn)).collect();
    touches.retain(|it| it.touch.task.as_ref() == Some(&task.id) && !it.undone);
    touches.sort_by_key(|it| (it.seq, it.id.1));
    touches
}

/// The file as the task left it, against the same without the task's touches. Others' edits are in both, so cancel out.
fn net_change(state: &State, tree: &Worktree, touches: &[&Recorded]) -> Result<Vec<u8>> {
    let Some(last) = touches.last() else { return Ok(Vec::new()) };
    let file = File { state, tree, path: last.path() };
    let after = file.version(last, last.change().after)?;
    match file.without(touches, &after)? {
        Ok(before) => Ok(patch(last.path(), &before, &after)),
        // Someone else changed the same lines in between, so the steps are shown one by one.
        Err(_) => patch_of_touches(tree, touches),
    }
}

/// What the `expired` turns contributed to the task's commits.
fn committed_part(state: &State, tree: &Worktree, task: &Task, expired: &BTreeSet<TurnId>) -> Result<Vec<u8>> {
    let mut diff = Vec::new();
    let mut shown = BTreeSet::new();
    for commit in state.commits_of_task(&task.id).iter().filter(|it| !it.stale && !expired.is_empty()) {
        for (path, shares) in &commit.files {
            let is_wanted = |it: &&Share| {
                it.author.task.as_ref() == Some(&task.id) && !it.author.uncertain && expired.contains(&it.author.turn)
            };
            let shares: Vec<_> = shares.iter().filter(is_wanted).collect();
            if let Some(change) = tree.commit_change(commit.id, path)?.filter(|_| !shares.is_empty()) {
                let part = share_of(tree, &change, &shares)?;
                // A cherry-pick holds the same change again.
                let changed_lines: Vec<_> = lines::split_bare(&part)
                    .into_iter()
                    .filter(|line| matches!(line, [b'+' | b'-', ..]))
                    .map(Vec::from)
                    .collect();
                if shown.insert((path.clone(), changed_lines)) {
                    diff.extend(part);
                }
            }
        }
    }
    Ok(diff)
}

/// A commit's change to a file, cut down to the lines that `shares` hold and those that they replace.
fn share_of(tree: &Worktree, change: &Change, shares: &[&Share]) -> Result<Vec<u8>> {
    let Some((before, after)) = texts_of(tree, change)? else {
        return Ok(Vec::new());
    };
    let (old, new) = (lines::split(&before), lines::split(&after));
    let is_held = |mark| shares.iter().any(|share| share.holds(mark));
    let (mut kept, mut at) = (Vec::new(), 0);
    for hunk in lines::hunks(&old, &new) {
        let held: Vec<_> = hunk.new.clone().filter(|&line| is_held(Mark::Line(line))).map(|line| new[line]).collect();
        if !held.is_empty() || (hunk.new.start..=hunk.new.end).any(|gap| is_held(Mark::Gap(gap))) {
            kept.extend_from_slice(&old[at..hunk.old.start]);
            kept.extend(held);
            at = hunk.old.end;
        }
    }
    kept.extend_from_slice(&old[at..]);
    let version = |text, mode: Option<Mode>| mode.map(|mode| (text, mode));
    let (kept, mode) = (kept.concat(), change.after.mode().or(change.before.mode().filter(|_| !kept.is_empty())));
    Ok(patch(&change.path, &version(before.clone(), change.before.mode()), &version(kept, mode)))
}
