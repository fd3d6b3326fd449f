//! Looking at turns, and removing what was stored for them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patch::{Patch, patch_of_touches};
use super::{Hub, Result, sweep};
use crate::model::content::{Content, Uncovered};
use crate::model::id::{PeerRef, TaskRef, TurnNumber, TurnRef};
use crate::model::path::RepoPath;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::words;
use crate::model::turns::{Origin, Recorded, SnapshotState, Turn, TurnFact, TurnState};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct List {
    pub peer: Option<PeerRef>,
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    #[serde(rename = "id")]
    pub turn: TurnRef,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Purge {
    pub path: PathBuf,
}

words! {
    ChangeKind {
        Added = "added",
        Modified = "modified",
        Deleted = "deleted",
    }
}

impl ChangeKind {
    pub fn between(before: Content, after: Content) -> Self {
        match (before, after) {
            (_, Content::Absent) => Self::Deleted,
            (Content::Absent, _) => Self::Added,
            _ => Self::Modified,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TurnsView {
    /// Newest first.
    pub turns: Vec<TurnView>,
    /// Whether the limit left older ones out.
    #[serde(skip)]
    pub has_more: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct TurnView {
    pub id: TurnRef,
    pub peer: PeerRef,
    pub task: Option<TaskRef>,
    pub state: TurnState,
    #[schemars(with = "Time")]
    pub started: Timestamp,
    #[schemars(with = "Option<Time>")]
    pub ended: Option<Timestamp>,
    pub worktree: String,
    pub snapshot: SnapshotState,
    pub snapshot_error: Option<String>,
    pub undoes: Vec<TurnRef>,
    pub files: Vec<FileView>,
    /// How many more it changed, which may not be named.
    pub private_files: usize,
    /// `None` unless it was headless, and its client said.
    pub tokens: Option<crate::model::turns::Tokens>,
    /// In git's patch format.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub diff: Option<Patch>,
}

impl TurnView {
    pub(super) fn of(state: &State, turn: &Turn) -> Self {
        let is_orphaned = || {
            let peer = state.peer(&turn.peer).filter(|peer| state.is_own(&peer.id));
            peer.is_some_and(|peer| peer.turns.iter().any(|open| open.id == turn.id && sweep::is_orphaned(&peer, open)))
        };
        let touches = if turn.touches == 0 { Vec::new() } else { state.touches(&turn.id) };
        Self {
            id: state.short(&turn.id),
            peer: state.short(&turn.peer),
            task: turn.touched_for.first().or(turn.task.as_ref()).map(|id| state.short(id)),
            state: if turn.state == TurnState::Running && is_orphaned() { TurnState::Interrupted } else { turn.state },
            started: turn.started,
            ended: turn.ended,
            worktree: turn.worktree.0.clone(),
            snapshot: turn.snapshot,
            snapshot_error: turn.snapshot_error.clone(),
            undoes: state.shorts(&turn.undoes),
            files: by_path(touches).values().map(|touches| FileView::of(state, touches)).collect(),
            private_files: turn.private_files,
            tokens: turn.tokens,
            diff: None,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileView {
    pub path: RepoPath,
    pub change: ChangeKind,
    /// False if any part of the change may be someone else's.
    pub certain: bool,
    /// Who may have made the uncertain part.
    pub candidates: Vec<PeerRef>,
    /// Whether any of it is known only from snapshots.
    pub inferred: bool,
    pub not_covered: Option<Uncovered>,
    pub undone: bool,
}

impl FileView {
    /// From one path's touches, oldest first.
    pub(super) fn of(state: &State, touches: &[Recorded]) -> Self {
        let (first, last) = (touches[0].change(), touches[touches.len() - 1].change());
        let mut candidates = state.shorts(touches.iter().flat_map(|it| &it.touch.candidates));
        candidates.sort();
        candidates.dedup();
        Self {
            path: first.path.clone(),
            change: ChangeKind::between(first.before, last.after),
            certain: candidates.is_empty(),
            candidates,
            inferred: touches.iter().any(|it| it.touch.origin == Origin::Snapshot),
            not_covered: touches.iter().find_map(|it| it.change().uncovered()),
            undone: touches.iter().all(|it| it.undone),
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Purged {
    pub path: RepoPath,
    /// How many turns' snapshots were rewritten.
    pub turns: usize,
}

pub(super) fn by_path(touches: impl IntoIterator<Item = Recorded>) -> BTreeMap<RepoPath, Vec<Recorded>> {
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for touch in touches {
        files.entry(touch.path().clone()).or_default().push(touch);
    }
    files
}

impl Hub {
    pub(super) fn list_turns(&self, list: &List) -> Result<TurnsView> {
        self.read(|state| {
            let peer = list.peer.as_ref().map(|name| state.find_peer(name)).transpose()?;
            let mut turns = state.turns().rev().filter(|turn| peer.as_ref().is_none_or(|peer| peer.id == turn.peer));
            let page =
                turns.by_ref().take(list.limit.unwrap_or(usize::MAX)).map(|it| TurnView::of(state, &it)).collect();
            Ok(TurnsView { turns: page, has_more: turns.next().is_some() })
        })
    }

    pub(super) fn show_turn(&self, Show { turn: name }: &Show) -> Result<TurnView> {
        self.read(|state| {
            let turn = state.find_turn(name)?;
            let (tree, files) = (self.worktree(), by_path(state.touches(&turn.id)));
            let diff = files
                .values()
                .map(|touches| patch_of_touches(&tree, &Vec::from_iter(touches)))
                .collect::<Result<Vec<_>>>()?;
            Ok(TurnView { diff: Some(Patch(diff.concat())), ..TurnView::of(state, &turn) })
        })
    }

    pub(super) fn purge(&self, Purge { path: typed }: &Purge) -> Result<Purged> {
        let path = self.path(typed)?;
        self.sweep()?;
        // The log comes first: if this is cut short, no undo relies on contents that are half gone.
        let blobs = self.write(|decision| {
            let touches = decision.turns_with_contents().into_iter().flat_map(|turn| decision.touches(&turn));
            let (purged, others): (Vec<_>, Vec<_>) = touches.partition(|touch| touch.path().is_within(&path));
            let mut blobs: std::collections::BTreeSet<_> = purged.iter().flat_map(|it| it.change().blobs()).collect();
            // The same bytes under another name are another file's, and its undo still needs them.
            for blob in others.iter().flat_map(|it| it.change().blobs()) {
                blobs.remove(&blob);
            }
            if !purged.is_empty() {
                decision.emit(TurnFact::Purged { touches: purged.into_iter().map(|it| it.id).collect() })?;
            }
            Ok(Vec::from_iter(blobs))
        })?;
        let turns = self.worktree().purge(&path, &blobs)?;
        self.forget_checkout()?;
        Ok(Purged { path, turns })
    }

    /// So that the user's git works again after whichever command comes next. Where `.git` is read-only, it must wait.
    pub(super) fn mend_after_gc(&self) {
        if self.worktree().may_have_been_pruned()
            && let Err(err) = self.drop_lost_snapshots(false)
        {
            tracing::warn!("could not check the snapshots after `git gc`: {err}");
        }
    }

    /// Removes turn refs that would fail the user's `git fetch` or `git gc`, records the loss, and names the turns.
    pub fn drop_lost_snapshots(&self, thorough: bool) -> Result<Vec<String>> {
        let tree = self.worktree();
        self.restore_notes(&tree, thorough || tree.may_have_been_pruned())?;
        let names = tree.drop_broken_turns(thorough)?;
        if !names.is_empty() {
            tracing::warn!("the snapshots of turn {} were damaged, and their refs were dropped", names.join(", "));
            self.write_unasked(|decision| {
                let turns = names.iter().filter_map(|name| name.parse::<TurnNumber>().ok()).map(|it| decision.own(it));
                let ended =
                    turns.filter(|id| decision.turn(id).is_some_and(|turn| turn.snapshot == SnapshotState::Stored));
                Ok(decision.drop_snapshots(ended.collect(), SnapshotState::Lost)?)
            })?;
        }
        Ok(names)
    }
}
