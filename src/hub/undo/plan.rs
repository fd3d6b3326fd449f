//! Working out what an undo would write. This changes nothing.

use super::{Left, Target, UndoError, UndoFile};
use crate::hub::Result;
use crate::hub::rewind::{File, Obstacle};
use crate::hub::turns::{ChangeKind, FileView, by_path};
use crate::model::content::{Change, Content};
use crate::model::pattern::Pattern;
use crate::model::state::State;
use crate::model::turns::revert::Version;
use crate::model::turns::{Origin, Recorded, Touch, Turn};
use crate::worktree::Worktree;

pub struct Selection {
    /// Empty for every file.
    pub paths: Vec<Pattern>,
    pub uncertain: bool,
}

#[derive(Default)]
pub struct Plan {
    pub files: Vec<UndoFile>,
    /// The undo's own touches.
    pub touches: Vec<Touch>,
    /// The contents that those name.
    pub texts: Vec<Vec<u8>>,
}

impl Plan {
    pub fn new(state: &State, tree: &Worktree, turns: &[Turn], target: &Target, selection: &Selection) -> Result<Self> {
        let mut touches: Vec<_> = turns.iter().flat_map(|turn| state.touches(&turn.id)).collect();
        if let Target::Task(name) = target {
            let task = state.find_task(name)?.id;
            touches.retain(|it| it.touch.task.as_ref() == Some(&task));
        }
        touches.sort_by_key(|it| (it.seq, it.id.1));
        let mut files = by_path(touches);
        if let Some(unused) = selection.paths.iter().find(|it| !files.keys().any(|path| it.covers(path))) {
            return Err(UndoError::NotTouched(unused.clone()).into());
        }
        files.retain(|path, _| selection.paths.is_empty() || selection.paths.iter().any(|it| it.covers(path)));

        let (mut plan, mut obstacles) = (Self::default(), Vec::new());
        for (path, touches) in &files {
            // Naming a directory does not vouch for every doubtful change in it.
            let is_vouched_for = selection.uncertain || selection.paths.iter().any(|it| it.matches(path));
            obstacles.extend(plan.add_file(&File { state, tree, path }, touches, is_vouched_for)?);
        }
        if obstacles.is_empty() { Ok(plan) } else { Err(UndoError::Clash(obstacles).into()) }
    }

    fn add_file(&mut self, file: &File<'_>, touches: &[Recorded], is_vouched_for: bool) -> Result<Option<Obstacle>> {
        let view = FileView::of(file.state, touches);
        let (chosen, doubtful): (Vec<_>, Vec<_>) =
            touches.iter().filter(|it| !it.undone).partition(|it| is_vouched_for || it.touch.is_certain());
        let mut entry =
            UndoFile { effect: None, merged: false, left: doubtful.first().map(|_| Left::Uncertain), file: view };
        if entry.file.not_covered.is_some() {
            entry.left = Some(Left::NotCovered);
        } else if let Some(last) = chosen.last() {
            let (now, text) = file.tree.peek(file.path)?;
            if let Some(reason) = now.uncovered() {
                return Err(UndoError::NowUncovered { path: file.path.clone(), reason }.into());
            }
            let current = now.mode().map(|mode| (text, mode));
            let result = match file.without(&chosen, &current)? {
                Ok(result) => result,
                Err(obstacle) => return Ok(Some(obstacle)),
            };
            if result != current {
                let change = Change { path: file.path.clone(), before: now, after: content_of(file.tree, &result)? };
                entry.effect = Some(ChangeKind::between(change.before, change.after));
                entry.merged = now != last.change().after || change.after != chosen[0].change().before;
                let reverts = chosen.iter().map(|it| it.id.clone()).collect();
                self.touches.push(Touch { reverts, ..Touch::new(change, Origin::Undo, Vec::new()) });
                self.texts.extend([current, result].into_iter().flatten().map(|(text, _)| text));
            }
        }
        entry.left = entry.left.or(entry.effect.is_none().then_some(Left::AlreadyUndone));
        self.files.push(entry);
        Ok(None)
    }
}

fn content_of(tree: &Worktree, version: &Version) -> Result<Content> {
    let Some((text, mode)) = version else { return Ok(Content::Absent) };
    Ok(Content::Present { blob: tree.hash(text)?, mode: *mode })
}
