//! One file as it would be without certain touches: the step that undo, `commit` and `task diff` share.

use std::collections::BTreeSet;

use super::Result;
use super::contents::{runs, texts_of, version_of};
use super::undo::UndoError;
use crate::model::content::Content;
use crate::model::lines::{self, LineRanges};
use crate::model::path::RepoPath;
use crate::model::state::State;
use crate::model::text::list;
use crate::model::turns::Recorded;
use crate::model::turns::authorship::Authorship;
use crate::model::turns::revert::{Clash, Version, revert};
use crate::worktree::Worktree;

/// Someone else's work on the very same lines.
#[derive(Debug)]
pub struct Obstacle {
    pub path: RepoPath,
    pub lines: LineRanges,
    /// As in "codex in turn 4".
    pub authors: Vec<String>,
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{} was changed by {}", self.path, self.lines.in_brackets(), list(&self.authors))
    }
}

pub(super) struct File<'a> {
    pub state: &'a State,
    pub tree: &'a Worktree,
    pub path: &'a RepoPath,
}

impl File<'_> {
    /// `current` with the touches taken back, newest first.
    pub fn without(&self, chosen: &[&Recorded], current: &Version) -> Result<Result<Version, Obstacle>> {
        let mut result = current.clone();
        // Touches that follow on from each other go as one, so that a state between them cannot clash.
        for (first, last) in runs(chosen).rev() {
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

    pub fn version(&self, touch: &Recorded, content: Content) -> Result<Version> {
        let lost = || UndoError::Lost { turn: self.state.short(touch.turn()), path: self.path.clone() };
        Ok(version_of(self.tree, content)?.ok_or_else(lost)?)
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
            let texts = texts_of(self.tree, other.change())?;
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
