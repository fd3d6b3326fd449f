//! A peer's work from prompt to stop, and where it is kept.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::content::Change;
use crate::model::id::{PeerId, TaskId, TurnId, TurnRef};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, hashed, key_of, numbered, numbered_shard};
use crate::model::text::words;

words! {
    TurnState {
        Running = "running",
        Completed = "completed",
        /// It never got its stop event.
        Interrupted = "interrupted",
        Failed = "failed",
    }
}

words! {
    /// Where a turn's contents are.
    SnapshotState {
        /// In the private directory, until the turn ends.
        Pending = "pending",
        /// Under `refs/ahub/turns/`.
        Stored = "stored",
        /// Nothing changed, so there was nothing to store.
        Empty = "empty",
        Failed = "failed",
        Disabled = "disabled",
        /// Its peer held a private task, so nothing was stored.
        Private = "private",
        Expired = "expired",
        Lost = "lost",
    }
}

impl SnapshotState {
    /// Whether the turn may have changed files whose contents cannot be had.
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Disabled | Self::Private | Self::Expired | Self::Lost)
    }
}

words! {
    /// How a touch came to be known.
    Origin {
        /// An edit tool said what it did.
        Edit = "edit",
        /// Inferred from the files before and after.
        Snapshot = "snapshot",
        Undo = "undo",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    pub peer: PeerId,
    /// The key of the client session, which alone among agents may undo the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub worktree: WorktreeName,
    pub state: TurnState,
    pub snapshot: SnapshotState,
    /// Why some of the turn's changes may have gone unseen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_error: Option<String>,
    pub started: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// The task that its peer had in progress, or claimed during it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// The tasks that its touches carry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touched_for: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undoes: Vec<TurnId>,
    /// How many touches it has been given.
    #[serde(default)]
    pub touches: u32,
    /// How many files it changed that may not be named.
    #[serde(default)]
    pub private_files: usize,
    /// Known only for a headless peer whose client says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// Cached ones too.
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    /// From an object whose `input` keys add up to the input.
    pub fn read(usage: &serde_json::Value, input: &[&str], output: &str) -> Option<Self> {
        let input = input.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add);
        Some(Self { input, output: usage[output].as_u64()? })
    }

    pub fn sum(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let add = |a: Self, b: Self| Self {
            input: a.input.saturating_add(b.input),
            output: a.output.saturating_add(b.output),
        };
        a.into_iter().chain(b).reduce(add)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TouchId(pub TurnId, pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Touch {
    pub change: Change,
    pub origin: Origin,
    /// Everyone who might have made the change. Empty when it is certainly the turn's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<PeerId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// The touches that this one takes back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverts: Vec<TouchId>,
}

impl Touch {
    pub fn new(change: Change, origin: Origin, candidates: Vec<PeerId>) -> Self {
        Self { change, origin, candidates, task: None, reverts: Vec::new() }
    }

    pub fn is_certain(&self) -> bool {
        self.candidates.is_empty()
    }
}

/// A touch with its place in history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub id: TouchId,
    pub peer: PeerId,
    pub worktree: WorktreeName,
    /// The sequence number of the event that recorded it.
    pub seq: u64,
    pub touch: Touch,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
}

impl Recorded {
    pub fn turn(&self) -> &TurnId {
        &self.id.0
    }

    pub fn change(&self) -> &Change {
        &self.touch.change
    }

    pub fn path(&self) -> &RepoPath {
        &self.touch.change.path
    }

    pub(super) fn path_slot(&self) -> Slot<Self> {
        hashed("by-path", self.path().as_str(), &format!("{}/{:012}/{:07}", self.turn().clone, self.seq, self.id.1))
    }
}

/// A turn whose snapshot is stored, with what decides how long it stays.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    pub turn: TurnId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<TaskId>,
}

pub(super) fn kept_slot(turn: Option<&TurnId>) -> Slot<Kept> {
    Slot::new("kept", key_of(turn))
}

fn turn_slot(id: &TurnId) -> Slot<Turn> {
    numbered("turns", 32, id.local.0, &id.clone)
}

pub(super) fn touch_slot(turn: &TurnId, index: Option<u32>) -> Slot<Recorded> {
    let index = index.map(|index| format!("{index:07}")).unwrap_or_default();
    Slot::new(numbered_shard("touches", 2, turn.local.0), format!("{}/{index}", key_of(Some(turn))))
}

impl State {
    pub fn turn(&self, id: &TurnId) -> Option<Turn> {
        self.rows.get(&turn_slot(id))
    }

    pub fn find_turn(&self, name: &TurnRef) -> Result<Turn, Refusal> {
        self.resolve(name, |id| self.turn(id))?.ok_or_else(|| Refusal::UnknownTurn(name.clone()))
    }

    pub fn known_turn(&self, id: &TurnId) -> Result<Turn, Refusal> {
        self.turn(id).ok_or_else(|| Refusal::UnknownTurn(self.short(id)))
    }

    /// Oldest first.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = Turn> {
        self.rows.scan_all(&Slot::new("turns", ""))
    }

    /// The turns of this clone whose snapshots are stored, oldest first.
    pub fn kept_turns(&self) -> Vec<TurnId> {
        self.rows.scan(&kept_slot(None)).into_iter().map(|kept| kept.turn).filter(|id| self.is_own(id)).collect()
    }

    /// The turns whose contents can be read: those that are kept, then those that are running.
    pub fn turns_with_contents(&self) -> Vec<TurnId> {
        let running = self.peers().into_iter().flat_map(|peer| peer.turns).map(|turn| turn.id);
        self.kept_turns().into_iter().chain(running.filter(|id| self.is_own(id))).collect()
    }

    /// In the order in which they were made.
    pub fn touches(&self, turn: &TurnId) -> Vec<Recorded> {
        self.rows.scan(&touch_slot(turn, None))
    }

    pub fn touch(&self, id: &TouchId) -> Option<Recorded> {
        self.rows.get(&touch_slot(&id.0, Some(id.1)))
    }

    /// This clone's touches of one path in any work tree, oldest first, as far back as their contents are kept.
    pub fn touches_of_path(&self, path: &RepoPath) -> Vec<Recorded> {
        self.rows.scan(&hashed("by-path", path.as_str(), &format!("{}/", self.user().clone)))
    }

    /// The same for the other clones, one clone after another.
    pub fn touches_elsewhere(&self, path: &RepoPath) -> Vec<Recorded> {
        let others = self.counters().cursor.into_keys().filter(|clone| *clone != self.user().clone);
        others.flat_map(|clone| self.rows.scan(&hashed("by-path", path.as_str(), &format!("{clone}/")))).collect()
    }

    pub(super) fn put_turn(&mut self, turn: &Turn) {
        self.rows.put(turn_slot(&turn.id), turn);
    }

    pub(super) fn put_touch(&mut self, touch: &Recorded) {
        self.rows.put(touch_slot(touch.turn(), Some(touch.id.1)), touch);
        self.rows.put(touch.path_slot(), touch);
    }
}
