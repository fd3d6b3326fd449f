//! Noticing new commits, recording whose lines they hold, and keeping the notes up to date.
//!
//! Git's hooks only make this prompt. It goes by where the branches are, so commits made without them are found later.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::contents::texts_of;
use crate::hub::desk::{Desk, RunningCommand};
use crate::hub::{Hub, Result};
use crate::model::commits::{Author, Commit, Credit, Share, Shares, note};
use crate::model::content::{Change, Oid};
use crate::model::id::TaskId;
use crate::model::state::State;
use crate::model::turns::Origin;
use crate::sys::{self, durable};
use crate::worktree::{Seen, Worktree};

/// How many earlier commits of a file are searched for a rewritten commit's lines, besides those that git names.
const EARLIER_COMMITS: usize = 24;

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommitView {
    pub commit: Oid,
    pub subject: Option<String>,
}

/// Kept for each work tree. If it is lost, commits are only looked at again.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    seen: Seen,
    /// Each was made while these commands were running, whose touches are known only once they return.
    unsettled: Vec<(Oid, Vec<RunningCommand>)>,
}

impl Ledger {
    fn file(tree: &Worktree) -> std::path::PathBuf {
        tree.scratch_dir().join("commits")
    }

    fn load(tree: &Worktree) -> Self {
        serde_json::from_slice(&std::fs::read(Self::file(tree)).unwrap_or_default()).unwrap_or_default()
    }

    /// The commits to credit again, because a command that they waited for is no longer `running`.
    fn due(&self, running: &[RunningCommand]) -> Vec<Oid> {
        let due = self.unsettled.iter().filter(|(_, awaited)| !awaited.iter().all(|it| running.contains(it)));
        due.map(|(commit, _)| *commit).collect()
    }

    /// Commands that start later are not waited for, or a busy team's commits would never settle.
    fn settle(&mut self, credited: &[Oid], abandoned: &[Oid], running: &[RunningCommand]) {
        for &commit in &credited[credited.len().saturating_sub(EARLIER_COMMITS)..] {
            if self.unsettled.iter().all(|(known, _)| *known != commit) {
                self.unsettled.push((commit, running.into()));
            }
        }
        self.unsettled.retain_mut(|(commit, awaited)| {
            awaited.retain(|it| running.contains(it));
            !awaited.is_empty() && !abandoned.contains(commit)
        });
        self.unsettled.drain(..self.unsettled.len().saturating_sub(EARLIER_COMMITS));
    }
}

impl Hub {
    /// Records commits that no hook has reported. Where `.git` is read-only, that is left for later.
    pub fn catch_up_with_commits(&self) -> Result<()> {
        let tree = self.worktree();
        if self.project.top.is_none()
            || self.read(|state| Ok(state.counters().turns == 0))?
            || !tree.has_moved(&Ledger::load(&tree).seen)?
        {
            return Ok(());
        }
        match self.at_desk(&tree, |desk| desk.record_commits(&[])) {
            Err(err) if err.is_forbidden() => Ok(()),
            result => result,
        }
    }

    /// Records what merges and pulls have brought to this work tree since the hub began, where that can be written.
    pub(in crate::hub) fn catch_up_with_merges(&self) -> Result<()> {
        let tree = self.worktree();
        let commits = self.read(|state| {
            let began = state.counters().span.filter(|_| self.project.top.is_some());
            let mut moves = began.map_or(Ok(Vec::new()), |(began, _)| tree.merges_since(began))?;
            moves.retain(|(_, new)| !state.was_merged(*new) && tree.subject(*new).is_some());
            Ok(moves
                .into_iter()
                .map(|(old, new)| tree.steps_between(old, new))
                .collect::<Result<Vec<_>, _>>()?
                .concat())
        })?;
        if commits.is_empty() {
            return Ok(());
        }
        let record = |decision: &mut crate::model::decision::Decision<'_>| {
            decision.actor = decision.user();
            Ok(commits.iter().try_for_each(|&id| decision.record_merge(id, &tree.subject(id).unwrap_or_default()))?)
        };
        self.write_unasked(record).or_else(|err| if err.is_forbidden() { Ok(()) } else { Err(err) })
    }

    /// The commits that hold a task's work: those on a branch, and those that were left behind with no successor.
    pub(in crate::hub) fn commits_of(&self, state: &State, task: &TaskId) -> [Vec<CommitView>; 2] {
        let (stale, current): (Vec<_>, Vec<_>) = state.commits_of_task(task).into_iter().partition(|it| it.stale);
        let turns_of = |commit: &Commit| {
            commit.authors().filter(|it| it.task.as_ref() == Some(task)).map(|it| it.turn.clone()).collect::<Vec<_>>()
        };
        let mut carried: Vec<_> = current.iter().flat_map(turns_of).collect();
        let mut orphans: Vec<_> = stale.into_iter().rev().collect();
        orphans.retain(|commit| {
            let is_replaced = turns_of(commit).iter().any(|turn| carried.contains(turn));
            carried.extend(turns_of(commit));
            !is_replaced
        });
        let tree = self.worktree();
        [current, orphans].map(|commits| {
            commits.iter().map(|it| CommitView { commit: it.id, subject: tree.subject(it.id) }).collect()
        })
    }

    /// For when something that the notes say about a task has changed.
    pub(in crate::hub) fn refresh_notes_of(&self, task: &TaskId) -> Result<()> {
        let commits =
            self.read(|state| Ok(state.commits_of_task(task).iter().map(|commit| commit.id).collect::<Vec<_>>()))?;
        if commits.is_empty() { Ok(()) } else { self.write_notes(&commits) }
    }

    /// Writes the notes anew if they are missing, or damaged in a way that would fail the user's git.
    pub(in crate::hub) fn restore_notes(&self, tree: &Worktree, thorough: bool) -> Result<()> {
        if tree.drop_damaged_notes(thorough)? && self.read(|state| Ok(state.commits().next().is_some()))? {
            self.write_notes(&[])?;
        }
        Ok(())
    }

    pub(in crate::hub) fn write_notes(&self, commits: &[Oid]) -> Result<()> {
        self.read(|state| {
            let noted = |commit: Commit| (commit.id, note(state, &commit));
            let all = || {
                let notes = state.commits().map(noted).collect();
                state.rows.check().map(|()| notes).map_err(|err| sys::Error::failed("read the log", err))
            };
            Ok(self
                .worktree()
                .write_notes(commits.iter().filter_map(|&id| state.commit(id)).map(noted).collect(), all)?)
        })
    }
}

impl Desk<'_> {
    /// As [`Self::record_commits`], for a hook that has other work to finish whatever becomes of this.
    pub(in crate::hub) fn record_commits_or_log(&self) {
        if let Err(err) = self.record_commits(&[]) {
            tracing::warn!("could not record commits: {err}");
        }
    }

    /// `rewrites` holds each old commit and its new one, where git has said so.
    pub(super) fn record_commits(&self, rewrites: &[(Oid, Oid)]) -> Result<()> {
        let mut ledger = Ledger::load(&self.tree);
        // In the middle of a rebase the commits are not the final ones.
        if self.tree.operation_under_way() == Some("a rebase") && rewrites.is_empty() {
            return Ok(());
        }
        let running = self.running_commands();
        let mut commits = ledger.due(&running);
        let mut abandoned: Vec<_> = Vec::new();
        if self.tree.has_moved(&ledger.seen)? {
            // Git's dates are in whole seconds, and another machine's clock may be a little behind.
            let first_turn =
                self.hub.read(|state| Ok(state.turns().next().map_or_else(crate::hub::now, |turn| turn.started)))?;
            let movement = self.tree.movement(&mut ledger.seen, first_turn - jiff::SignedDuration::from_hours(1))?;
            commits.extend(movement.new);
            abandoned = movement.abandoned;
        } else if commits.is_empty() && rewrites.is_empty() {
            return Ok(());
        }
        commits.extend(rewrites.iter().map(|(_, new)| new));
        let mut unique = std::collections::HashSet::new();
        commits.retain(|id| unique.insert(*id) && !abandoned.contains(id));

        let credited = self.hub.read(|state| {
            let credit = |&id: &Oid| {
                let olds: Vec<_> = rewrites
                    .iter()
                    .filter(|(_, new)| *new == id)
                    .rev()
                    .filter_map(|(old, _)| state.commit(*old))
                    .collect();
                Ok((id, shares(state, &self.tree, id, &olds)?))
            };
            commits.iter().map(credit).collect::<Result<Vec<_>>>()
        })?;
        let changed = self.hub.write_unasked(|decision| {
            let mut changed = Vec::new();
            for (id, files) in credited {
                changed.extend(decision.record_commit(id, files)?.then_some(id));
            }
            decision.abandon_commits(&abandoned)?;
            Ok(changed)
        })?;
        if !changed.is_empty() {
            self.hub.write_notes(&changed)?;
        }
        ledger.settle(&commits, &abandoned, &running);
        Ok(durable::replace(&Ledger::file(&self.tree), &serde_json::to_vec(&ledger).expect("plain values"))?)
    }
}

fn shares(state: &State, tree: &Worktree, commit: Oid, olds: &[Commit]) -> Result<Shares> {
    // One whose objects were never fetched, as in a shallow or partial clone, was not made here.
    let changes = tree.commit_changes(commit).unwrap_or_default();
    let mut files = Shares::new();
    for change in changes {
        let shares = shares_of_file(state, tree, commit, &change, olds)?;
        files.extend((!shares.is_empty()).then_some((change.path, shares)));
    }
    Ok(files)
}

/// Credits a commit's lines to the commits that it replaces, else to touches, else to earlier commits that held them.
fn shares_of_file(state: &State, tree: &Worktree, commit: Oid, change: &Change, olds: &[Commit]) -> Result<Vec<Share>> {
    let path = &change.path;
    let mut touches = state.touches_of_path(path);
    touches.retain(|it| !it.undone && it.touch.origin != Origin::Undo);
    let mut earlier = state.commits_of_path(path).filter(|it| it.id != commit).take(EARLIER_COMMITS).peekable();
    if touches.is_empty() && earlier.peek().is_none() {
        return Ok(Vec::new());
    }
    let texts = |change: &Change| texts_of(tree, change);
    let Some((parent, text)) = texts(change)? else { return Ok(Vec::new()) };
    let mut credit = Credit::new(&parent, &text);
    if credit.is_complete() {
        // No line changed, so it is the mode or an empty file, and belongs to whoever made that very change.
        let is_same = |it: &Change| {
            [it.before.mode(), it.after.mode()] == [change.before.mode(), change.after.mode()]
                && it.before.mode() != it.after.mode()
        };
        let touched = touches.iter().rev().find(|it| is_same(it.change())).map(Author::of);
        let rewritten = olds
            .iter()
            .filter_map(|old| old.files.get(path)?.iter().find(|it| it.is_whole_file()))
            .map(|it| it.author.clone());
        return Ok(touched.into_iter().chain(rewritten).take(1).map(Share::whole_file).collect());
    }

    let offer_commit = |credit: &mut Credit<'_>, old: &Commit| -> Result<()> {
        let change = tree.commit_change(old.id, path)?.filter(|_| old.files.contains_key(path));
        if let Some((before, after)) = change.as_ref().map(texts).transpose()?.flatten() {
            credit
                .offer(&before, &after, |mark| Some(old.files[path].iter().find(|it| it.holds(mark))?.author.clone()));
        }
        Ok(())
    };
    olds.iter().try_for_each(|old| offer_commit(&mut credit, old))?;
    // Once a touch left the file as the parent has it, that touch and all before it were committed earlier.
    for touch in
        touches.iter().rev().take_while(|it| it.change().after != change.before || it.change().before == change.after)
    {
        if let Some((before, after)) = (!credit.is_complete()).then(|| texts(touch.change())).transpose()?.flatten() {
            credit.offer(&before, &after, |_| Some(Author::of(touch)));
        }
    }
    for old in earlier {
        if credit.is_complete() {
            break;
        }
        offer_commit(&mut credit, &old)?;
    }
    Ok(credit.into_shares())
}
