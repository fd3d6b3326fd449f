//! The tree that a task would have left had nobody worked beside it.

use std::collections::BTreeSet;

use gix::bstr::ByteSlice;

use crate::hub::commits::task_diff::touches_for;
use crate::hub::contents::runs;
use crate::hub::rewind::File;
use crate::hub::turns::by_path;
use crate::hub::{Error, Result};
use crate::model::board::{Task, TaskState};
use crate::model::content::{Content, Oid};
use crate::model::state::State;
use crate::model::turns::Recorded;
use crate::model::turns::revert::{Version, revert};
use crate::worktree::{Overlay, Worktree};

/// Oldest first. One that may be another agent's is left out, but not a slow command's that may be the person's.
pub(super) fn own_touches(state: &State, task: &Task) -> Vec<Recorded> {
    let mut touches = touches_for(state, task);
    // What a former owner did in another clone is here only as far as it was committed.
    touches.retain(|it| state.is_own(it.turn()));
    touches.retain(|it| it.touch.candidates.iter().all(|peer| *peer == it.peer || peer.local.is_user()));
    touches
}

/// The task's base with its own changes, and those of the tasks that it came after if the base lacks them.
///
/// If they do not fit there, as after a pull, they are put on what is committed now.
pub(super) fn tree_of_task(state: &State, tree: &Worktree, overlay: &Overlay<'_>, task: &Task) -> Result<Oid> {
    let build_on = |base: Option<Oid>| {
        let mut touches = groundwork(state, overlay, task, base);
        touches.extend(own_touches(state, task));
        if touches.iter().any(|it| it.change().uncovered() == Some(crate::model::content::Uncovered::Disabled)) {
            return Err(Error::invalid("its changes were made while snapshots were off", "set snapshots.enabled"));
        }
        touches.retain(|it| it.change().uncovered().is_none());
        touches.sort_by_key(|it| (it.seq, it.id.1));
        let base = overlay.tree_of(base)?;
        let mut files = Vec::new();
        for (path, touches) in by_path(touches) {
            let content = replay(&File { state, tree, path: &path }, overlay, overlay.content(base, &path)?, &touches)?;
            files.push((path, content));
        }
        Ok(overlay.with(base, &files)?)
    };
    build_on(task.base).or_else(|_| build_on(tree.head()?))
}

/// The touches of the approved tasks that this one waited for, as far back as they are missing from `base`.
fn groundwork(state: &State, overlay: &Overlay<'_>, task: &Task, base: Option<Oid>) -> Vec<Recorded> {
    let is_in_base =
        |commit| base.is_some_and(|base| overlay.merge_base(commit, base).is_ok_and(|it| it == Some(commit)));
    let (mut touches, mut seen) = (Vec::new(), BTreeSet::new());
    let mut earlier = [task.draft.after.clone(), state.children(&task.id)].concat();
    while let Some(id) = earlier.pop() {
        let Some(other) = state.task(&id).filter(|it| it.state == TaskState::Approved && seen.insert(id.clone()))
        else {
            continue;
        };
        let landed = state.deliverable_of(&id).landed;
        let last_commit = landed.or_else(|| state.commits_of_task(&id).iter().rfind(|it| !it.stale).map(|it| it.id));
        if !last_commit.is_some_and(is_in_base) {
            touches.extend(own_touches(state, &other));
            earlier.extend(other.draft.after.into_iter().chain(state.children(&id)));
        }
    }
    touches
}

/// `start` with the touches merged in, oldest first.
fn replay(file: &File<'_>, overlay: &Overlay<'_>, start: Content, touches: &[Recorded]) -> Result<Content> {
    // Once a touch left the file as the commit has it, that touch and all before it are in the commit.
    let first_new = touches.iter().rposition(|it| it.change().after == start).map_or(0, |at| at + 1);
    let mut result = file.version(&touches[0], start)?;
    let has_crlf = |version: &Version| version.as_ref().is_some_and(|(text, _)| text.contains_str("\r\n"));
    for (first, last) in runs(&touches[first_new..]) {
        let mut ends = [file.version(first, first.change().before)?, file.version(last, last.change().after)?];
        // Touches hold the bytes on disk, where git may have converted the line endings.
        if has_crlf(&ends[0]) && !has_crlf(&result) {
            ends.iter_mut().flatten().for_each(|(text, _)| *text = text.replace("\r\n", "\n"));
        }
        // To make a change is to take back its opposite.
        result = revert(&ends[1], &ends[0], &result).map_err(|_| {
            let problem = format!("its change to {} rests on other work, which must be committed first", file.path);
            Error::invalid(problem, "commit that work")
        })?;
    }
    Ok(match result {
        Some((text, mode)) => Content::Present { blob: overlay.keep(&text)?, mode },
        None => Content::Absent,
    })
}
