//! A work tree's past as a series of states, each one step from the last: one whole turn, or what changed outside any.
//!
//! Turns overlap, so a snapshot may hold half of a neighbour's work, and the person's. The state after a turn is
//! therefore its snapshot less the turns that were still running, and the state before it is that less its own touches.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::hub::Result;
use crate::hub::contents::runs;
use crate::hub::desk::ref_name;
use crate::hub::turns::by_path;
use crate::model::content::{Content, Oid};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::state::State;
use crate::model::turns::authorship::Authorship;
use crate::model::turns::revert::{Version, revert};
use crate::model::turns::{Recorded, SnapshotState, Turn, TurnState};
use crate::worktree::Overlay;

/// A turn that changed files, or may have.
pub struct Work {
    pub turn: Turn,
    pub touches: Vec<Recorded>,
}

pub struct Step {
    /// The files once it has been taken.
    pub tree: Oid,
    /// The index of the turn that it is. `None` for changes outside any.
    pub work: Option<usize>,
    /// It was over by this time.
    pub at: Timestamp,
}

pub struct Timeline<'a> {
    overlay: &'a Overlay<'a>,
    /// In the order in which they ended.
    pub works: Vec<Work>,
    /// The last is the work tree as it is now.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    TakeBack,
    Make,
}

impl Work {
    fn ended(&self) -> Timestamp {
        self.turn.ended.unwrap_or(Timestamp::MAX)
    }
}

impl<'a> Timeline<'a> {
    pub fn new(overlay: &'a Overlay<'a>, state: &State, worktree: &WorktreeName, now: Oid) -> Result<Self> {
        let open = state.peers().into_iter().flat_map(|peer| peer.turns).map(|turn| turn.id);
        let oldest = state.kept_turns().into_iter().chain(open).filter(|id| state.is_own(id)).map(|id| id.local).min();
        let own = state.turns().rev().filter(|turn| state.is_own(&turn.id));
        let turns = own.take_while(|turn| oldest.is_some_and(|oldest| turn.id.local >= oldest));
        let turns = turns.filter(|turn| turn.worktree == *worktree && turn.snapshot != SnapshotState::Empty);
        let mut works: Vec<_> = turns.map(|turn| Work { touches: state.touches(&turn.id), turn }).collect();
        works.sort_by_key(|work| (work.ended(), work.turn.id.local));

        let mut timeline = Self { overlay, works, steps: Vec::new() };
        for index in 0..timeline.works.len() {
            timeline.add_turn(index, now)?;
        }
        timeline.push(now, None, Timestamp::MAX);
        Ok(timeline)
    }

    fn add_turn(&mut self, index: usize, now: Oid) -> Result<()> {
        let work = &self.works[index];
        let (touches, at): (Vec<_>, _) = (work.touches.iter().collect(), work.ended());
        let snapshot = match work.turn.snapshot {
            _ if work.turn.state == TurnState::Running => Some(now),
            SnapshotState::Stored => self.overlay.tree_after(&ref_name(&work.turn.id))?,
            _ => None,
        };
        let Some(snapshot) = snapshot else {
            // What its touches held may have been kept all the same. If not, it is a suspect in a later step.
            let made = self.steps.last().map(|last| self.replay(last.tree, &touches, Direction::Make)).transpose()?;
            if let Some((tree, _)) = made.filter(|(_, failed)| failed.is_empty()) {
                self.push(tree, Some(index), at);
            }
            return Ok(());
        };
        let running = self.works[index + 1..].iter().filter(|other| other.turn.started <= at);
        let (settled, _) =
            self.replay(snapshot, &running.flat_map(|it| &it.touches).collect::<Vec<_>>(), Direction::TakeBack)?;
        let (before, clashing) = self.replay(settled, &touches, Direction::TakeBack)?;

        // Where someone changed the turn's lines again before it ended, theirs is a further step.
        let (mut found, mut left) = (Vec::new(), Vec::new());
        for (path, touches) in by_path(work.touches.iter().filter(|it| clashing.contains(it.path())).cloned()) {
            let (first, last) = (touches[0].change().before, touches[touches.len() - 1].change().after);
            if self.version(first)?.is_some() && self.version(last)?.is_some() {
                found.push((path.clone(), first));
                left.push((path, last));
            }
        }
        self.push(self.overlay.with(before, &found)?, None, at);
        self.push(self.overlay.with(settled, &left)?, Some(index), at);
        self.push(settled, None, at);
        Ok(())
    }

    fn push(&mut self, tree: Oid, work: Option<usize>, at: Timestamp) {
        if self.steps.last().is_none_or(|last| last.tree != tree) {
            self.steps.push(Step { tree, work, at });
        }
    }

    /// The first state from `step` on in which every turn that was running then has ended.
    pub fn settled_from(&self, step: usize) -> usize {
        let at = self.steps[step].at;
        let end = self.works.iter().filter(|work| work.turn.started < at).map(Work::ended).fold(at, Ord::max);
        self.steps.partition_point(|it| it.at <= end) - 1
    }

    /// `tree` without these touches, and the paths where later changes are in the way of that.
    pub fn without(&self, tree: Oid, touches: &[&Recorded]) -> Result<(Oid, BTreeSet<RepoPath>)> {
        self.replay(tree, touches, Direction::TakeBack)
    }

    /// A file in which it cannot be done stays as it is, and is named.
    fn replay(&self, tree: Oid, touches: &[&Recorded], direction: Direction) -> Result<(Oid, BTreeSet<RepoPath>)> {
        let mut touches: Vec<_> = touches.iter().filter(|it| it.change().uncovered().is_none()).collect();
        touches.sort_by_key(|it| (it.seq, it.id.1));
        let (mut files, mut failed) = (Vec::new(), BTreeSet::new());
        for (path, touches) in by_path(touches.into_iter().copied().cloned()) {
            let mut moves: Vec<_> =
                runs(&touches).map(|(first, last)| [first.change().before, last.change().after]).collect();
            if direction == Direction::TakeBack {
                moves = moves.into_iter().rev().map(|[before, after]| [after, before]).collect();
            }
            let mut content = Some(self.overlay.content(tree, &path)?);
            for [from, to] in moves {
                content = content.map(|current| self.merge(from, to, current)).transpose()?.flatten();
            }
            match content {
                Some(content) => files.push((path, content)),
                None => drop(failed.insert(path)),
            }
        }
        Ok((self.overlay.with(tree, &files)?, failed))
    }

    /// `current` with the change from `from` to `to`. `None` on a clash, or if a content is lost.
    fn merge(&self, from: Content, to: Content, current: Content) -> Result<Option<Content>> {
        if current == from || current == to {
            return Ok(to.blob().is_none_or(|blob| self.overlay.has_blob(blob.0)).then_some(to));
        }
        let (Some(from), Some(to), Some(current)) = (self.version(from)?, self.version(to)?, self.version(current)?)
        else {
            return Ok(None);
        };
        Ok(match revert(&to, &from, &current) {
            Ok(Some((text, mode))) => Some(Content::Present { blob: self.overlay.keep(&text)?, mode }),
            Ok(None) => Some(Content::Absent),
            Err(_) => None,
        })
    }

    /// `None` if its bytes are not to be had.
    fn version(&self, content: Content) -> Result<Option<Version>> {
        Ok(match content {
            Content::Absent => Some(None),
            Content::Present { blob, mode } => self.overlay.blob(blob)?.map(|text| Some((text, mode))),
            Content::NotCovered(_) => None,
        })
    }

    /// For a step that is no turn, the turns that have a share in these of its files all the same, and whether
    /// anything else does. They are those whose snapshots are gone, or whose lines could not be told from a neighbour's.
    pub fn shares_in(&self, step: usize, paths: &[RepoPath]) -> Result<(BTreeSet<usize>, bool)> {
        let (old, new) = (&self.steps[step - 1], &self.steps[step]);
        let since = self.steps[..step].iter().map(|it| it.at).rfind(|at| *at < new.at).unwrap_or(Timestamp::MIN);
        let is_near = |(_, work): &(usize, &Work)| work.turn.started <= new.at && work.ended() > since;
        let near: Vec<_> = self.works.iter().enumerate().filter(is_near).collect();
        let blind = near.iter().filter(|(_, work)| {
            work.turn.snapshot_error.is_some()
                || matches!(work.turn.snapshot, SnapshotState::Disabled | SnapshotState::Private)
        });
        let (mut shares, mut has_other) = (blind.map(|(index, _)| *index).collect::<BTreeSet<_>>(), false);
        let text = |content| {
            Ok::<_, crate::hub::Error>(self.version(content)?.map(|it| it.map(|(text, _)| text).unwrap_or_default()))
        };
        for path in paths {
            let [before, after] = [old, new].map(|step| text(self.overlay.content(step.tree, path)?));
            let (before, after) = (before?.unwrap_or_default(), after?.unwrap_or_default());
            let mut touches: Vec<_> = near
                .iter()
                .flat_map(|(index, work)| work.touches.iter().map(move |it| (*index, it)))
                .filter(|(_, it)| it.path() == path)
                .collect();
            touches.sort_by_key(|(_, it)| std::cmp::Reverse((it.seq, it.id.1)));
            let mut authorship = Authorship::new(&before, &after);
            for (index, touch) in touches {
                let texts = text(touch.change().before)?.zip(text(touch.change().after)?);
                if texts.is_none_or(|(before, after)| !authorship.claim(&before, &after).0.is_empty()) {
                    shares.insert(index);
                }
            }
            has_other |= !authorship.is_exhausted() || before == after;
        }
        Ok((shares, has_other))
    }
}
