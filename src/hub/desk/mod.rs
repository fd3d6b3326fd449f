//! One work tree's open turns and tool calls, under its lock.
//!
//! They are scratch data rather than events: a call that changes nothing leaves no trace in the log.

mod calls;
mod private;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub(super) use calls::{RunningCommand, new_call};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Hub, Result};
use crate::model::content::{Content, Oid};
use crate::model::id::{PeerId, TurnId};
use crate::model::path::RepoPath;
use crate::model::turns::attribution::{Call, CallKind};
use crate::model::turns::{Touch, TurnFact, TurnState};
use crate::sys::{self, durable};
use crate::worktree::{Locked, Snapshot, Worktree};

/// How many refusals are remembered, so that their retries pass.
const REMEMBERED_REFUSALS: usize = 128;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    turns: Vec<TurnNote>,
    calls: Vec<OpenCall>,
    refused: Vec<String>,
    /// When each peer's last command ended.
    last_commands: BTreeMap<PeerId, Timestamp>,
}

#[derive(Serialize, Deserialize)]
struct TurnNote {
    id: TurnId,
    before: Option<Snapshot>,
    /// Private work was under way when `before` was taken, so that may hold some of it.
    began_beside_private_work: bool,
    /// The private files that have been counted.
    private: BTreeSet<RepoPath>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OpenCall {
    /// The client's id for it.
    pub id: String,
    /// The subagent that made it.
    pub lane: Option<String>,
    pub call: Call,
    pub start: Start,
}

/// What a call's changes are measured against.
#[derive(Serialize, Deserialize)]
pub(super) enum Start {
    Snapshot(Snapshot),
    Files(Vec<(RepoPath, Content)>),
    /// The snapshot failed, or a background command is between turns. The call only casts doubt on others.
    Nothing,
}

pub(super) struct Desk<'a> {
    pub hub: &'a Hub,
    pub tree: Locked<'a>,
    notes: Notes,
    /// The snapshot that this process took last, which serves again while it holds the lock and has changed nothing.
    latest: Option<Snapshot>,
}

impl Hub {
    /// A look that takes no lock, for hooks that nearly always find nothing.
    pub(super) fn has_open_call(tree: &Worktree, chosen: impl Fn(&OpenCall) -> bool) -> bool {
        Notes::glance(tree).calls.iter().any(chosen)
    }

    /// Each peer's last command in a work tree with when it ended, and those that have not.
    pub(super) fn commands_in(tree: &Worktree) -> impl Iterator<Item = (PeerId, Option<Timestamp>)> + use<> {
        let Notes { calls, last_commands, .. } = Notes::glance(tree);
        let running = calls.into_iter().filter(OpenCall::is_command).map(|open| (open.call.writer.peer, None));
        last_commands.into_iter().map(|(peer, ended)| (peer, Some(ended))).chain(running)
    }

    /// Runs `work` with the work tree locked. The log's lock is only ever taken inside this one.
    pub(super) fn at_desk<T>(&self, tree: &Worktree, work: impl FnOnce(&mut Desk<'_>) -> Result<T>) -> Result<T> {
        let tree = tree.lock()?;
        let file = notes_file(&tree);
        // The notes are not flushed. If a power cut has garbled them, the calls that they held are gone too.
        let stored = std::fs::read(&file).unwrap_or_default();
        let mut desk =
            Desk { hub: self, tree, notes: serde_json::from_slice(&stored).unwrap_or_default(), latest: None };
        let result = work(&mut desk);
        let notes = serde_json::to_vec(&desk.notes).expect("plain values");
        let saved = if notes == stored { Ok(()) } else { durable::replace(&file, &notes) };
        result.and_then(|answer| Ok(saved.map(|()| answer)?))
    }
}

impl Notes {
    fn glance(tree: &Worktree) -> Self {
        serde_json::from_slice(&std::fs::read(notes_file(tree)).unwrap_or_default()).unwrap_or_default()
    }
}

impl OpenCall {
    /// One that its peer is waiting for.
    fn is_command(&self) -> bool {
        matches!(self.call.writer.kind, CallKind::Shell | CallKind::Run)
    }
}

fn notes_file(tree: &Worktree) -> PathBuf {
    tree.scratch_dir().join("calls")
}

/// The name of a turn's ref.
pub(super) fn ref_name(turn: &TurnId) -> String {
    turn.local.to_string()
}

impl Desk<'_> {
    fn is_enabled(&self) -> bool {
        self.hub.settings.snapshots.enabled
    }

    /// `None` if snapshots are off. `exact` names files whose bytes must be captured whatever filters apply.
    pub fn try_snapshot(&mut self, exact: &[RepoPath]) -> sys::Result<Option<Snapshot>> {
        if self.is_enabled() && (self.latest.is_none() || !exact.is_empty()) {
            self.latest = Some(self.tree.snapshot(&*self.hub.daemon, exact)?);
        }
        Ok(self.latest.clone())
    }

    /// A failure is recorded on the turn, which goes on.
    pub fn snapshot_for(&mut self, turn: &TurnId, exact: &[RepoPath]) -> Result<Option<Snapshot>> {
        let taken = self.try_snapshot(exact);
        Ok(self.or_note_failure(turn, taken)?.flatten())
    }

    /// Says that this process has changed files since its last snapshot.
    pub fn forget_snapshot(&mut self) {
        self.latest = None;
    }

    fn or_note_failure<T>(&self, turn: &TurnId, result: sys::Result<T>) -> Result<Option<T>> {
        result.map(Some).or_else(|err| {
            let reason = self.hub.settings.team.pii.mask(&self.hub.without_places(&err));
            tracing::warn!("a snapshot for turn {} failed: {reason}", turn.local);
            self.hub.write_unasked(|decision| {
                if decision.turn(turn).is_some_and(|it| it.state == TurnState::Running && it.snapshot_error.is_none()) {
                    decision.emit(TurnFact::SnapshotFailed { turn: turn.clone(), reason })?;
                }
                Ok(None)
            })
        })
    }

    /// True the first time that it is asked about `key`. With `forget`, the time after the retry counts as a first again.
    pub fn refuse_once(&mut self, key: &str, forget: bool) -> bool {
        let key = blake3::hash(key.as_bytes()).to_hex()[..16].to_owned();
        let refused = &mut self.notes.refused;
        if refused.contains(&key) {
            refused.retain(|it| !(forget && *it == key));
            return false;
        }
        refused.drain(..refused.len().saturating_sub(REMEMBERED_REFUSALS - 1));
        refused.push(key);
        true
    }
}

fn blobs_of(touches: &[Touch]) -> Vec<Oid> {
    let blobs: BTreeSet<_> = touches.iter().flat_map(|touch| touch.change.blobs()).collect();
    blobs.into_iter().collect()
}

impl Hub {
    /// An error's text without the machine's own directories, since events may travel.
    fn without_places(&self, err: &sys::Error) -> String {
        let places = [self.project.top.as_ref(), Some(&self.project.common_dir)];
        places.into_iter().flatten().fold(err.to_string(), |text, dir| text.replace(&format!("{}/", dir.display()), ""))
    }
}
