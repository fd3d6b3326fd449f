//! Working out what an undo would write. This changes nothing.

use std::collections::BTreeSet;

use super::error::Obstacle;
use super::{Left, Target, UndoError, UndoFile};
use crate::hub::Result;
use crate::hub::conflicts::text_of;
use crate::hub::turns::{ChangeKind, FileView, by_path};
use crate::model::content::{Change, Content};
use crate::model::lines;
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::state::State;
use crate::model::turns::authorship::Authorship;
use crate::model::turns::revert::{Clash, Version, revert};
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
                let change = Change { path: file.path.clone(), before: now, after: file.content_of(&result)? };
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

struct File<'a> {
    state: &'a State,
    tree: &'a Worktree,
    path: &'a RepoPath,
}

impl File<'_> {
    /// `current` with the touches taken back, newest first.
    fn without(&self, chosen: &[&Recorded], current: &Version) -> Result<Result<Version, Obstacle>> {
        let mut result = current.clone();
        // Touches that follow on from each other go as one, so that a state between them cannot clash.
        for run in chosen.chunk_by(|a, b| a.change().after == b.change().before).rev() {
            let (first, last) = (run[0], run[run.len() - 1]);
            let (before, after) =
                (self.version(first, first.change().before)?, self.version(last, last.change().after)?);
            match revert(&before, &after, &result) {
                Ok(reverted) => result = reverted,
                Err(clash) => {
                    return self.obstacle(&clash, [&after, &result, current].map(text), last, chosen).map(Err);
                }
            }
        }
        Ok(Ok(result))
    }

    fn version(&self, touch: &Recorded, content: Content) -> Result<Version> {
        let lost = || UndoError::Lost { turn: self.state.short(touch.turn()), path: self.path.clone() };
        let text = text_of(self.tree, content)?.ok_or_else(lost)?;
        Ok(content.mode().map(|mode| (text, mode)))
    }

    fn content_of(&self, version: &Version) -> Result<Content> {
        let Some((text, mode)) = version else { return Ok(Content::Absent) };
        Ok(Content::Present { blob: self.tree.hash(text)?, mode: *mode })
    }

    /// Finds who has changed the clashing lines since `touch`. The clash's lines are those of `partly_undone`.
    fn obstacle(
        &self,
        clash: &Clash,
        [after, partly_undone, current]: [&[u8]; 3],
        touch: &Recorded,
        chosen: &[&Recorded],
    ) -> Result<Obstacle> {
        let hunks = lines::hunks(&lines::split(partly_undone), &lines::split(current));
        let clashing: BTreeSet<_> = clash.0.iter().filter_map(|&line| lines::follow(&hunks, line)).collect();
        let is_later = |it: &Recorded| {
            (it.seq, it.id.1) > (touch.seq, touch.id.1)
                && it.worktree == touch.worktree
                && !it.undone
                && !chosen.contains(&it)
        };
        let mut later: Vec<_> = self.state.touches_of_path(self.path).into_iter().filter(is_later).collect();
        later.reverse();

        let mut authorship = Authorship::new(after, current);
        let mut culprits = Vec::new();
        for other in &later {
            let texts = text_of(self.tree, other.change().before)?.zip(text_of(self.tree, other.change().after)?);
            let marks = texts.map(|(before, after)| authorship.claim(&before, &after)).unwrap_or_default();
            if marks.lines(authorship.total_lines()).any(|line| clashing.contains(&line)) {
                culprits.push(other);
            }
        }
        // With no lines to go by, it is whoever left the file as it is.
        if culprits.is_empty() {
            let now = self.tree.peek(self.path)?.0;
            culprits.extend(
                later
                    .first()
                    .filter(|it| it.change().after == now && (clashing.is_empty() || authorship.is_exhausted())),
            );
        }
        let mut authors: Vec<_> = culprits.into_iter().map(|other| self.author(other)).collect();
        authors.dedup();
        if authors.is_empty() {
            authors.push("user, or a commit".into());
        }
        Ok(Obstacle { path: self.path.clone(), lines: clashing.into_iter().collect(), authors })
    }

    fn author(&self, touch: &Recorded) -> String {
        let turn = self.state.short(touch.turn());
        if touch.touch.is_certain() {
            return format!("{} in turn {turn}", self.state.short(&touch.peer));
        }
        let candidates: Vec<_> = touch.touch.candidates.iter().map(|id| self.state.short(id).to_string()).collect();
        format!("{} in turn {turn} (uncertain; `--uncertain` takes that back too)", candidates.join(" or "))
    }
}

fn text(version: &Version) -> &[u8] {
    version.as_ref().map_or(&[], |(text, _)| text)
}
