//! Why an undo is refused. When in doubt, it is.

use crate::hub::rewind::Obstacle;
use crate::model::content::Uncovered;
use crate::model::id::{PeerRef, TaskRef, TurnNumber, TurnRef};
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::text::some_of;
use crate::model::turns::SnapshotState;

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("later work is in the way, so nothing was undone: {}", some_of(.0))]
    Clash(Vec<Obstacle>),
    #[error("turn {turn} is {peer}'s, and an agent may undo only its own session's turns")]
    NotYours { turn: TurnRef, peer: PeerRef },
    #[error("turn {0} was made in another clone, which has its snapshot")]
    Elsewhere(TurnRef),
    #[error("turn {turn} cannot be undone, because its snapshot is {snapshot}")]
    NotStored { turn: TurnRef, snapshot: SnapshotState },
    #[error("turn {turn} cannot be undone, because what was stored for {path} is missing or damaged")]
    Lost { turn: TurnRef, path: RepoPath },
    #[error("turn {turn} may have changed more than was recorded, because a snapshot failed: {reason}")]
    Incomplete { turn: TurnRef, reason: String },
    #[error("task {0} has no turn that changed a file")]
    NoTurns(TaskRef),
    #[error("{0} is not among the changes to undo")]
    NotTouched(Pattern),
    #[error("the task's turns are in several work trees")]
    SeveralWorktrees,
    #[error("the work tree {name} has been removed")]
    WorktreeGone { name: String, turn: TurnNumber },
    #[error("{path} is now {reason}, so what undo would overwrite cannot be saved first")]
    NowUncovered { path: RepoPath, reason: Uncovered },
    #[error("snapshots are off, so what undo would overwrite cannot be saved first")]
    CannotSave,
    #[error("{0} changed while the undo was under way, or something else is in its place, so nothing was undone")]
    Moved(RepoPath),
}

impl UndoError {
    pub(in crate::hub) fn code_and_hint(&self) -> (&'static str, String) {
        let (code, hint) = match self {
            Self::Clash(_) => ("clash", "undo the later turn first, or pick the other files with `--path`"),
            Self::NotYours { .. } => ("not_allowed", "ask that peer or the person"),
            Self::Elsewhere(_) => ("not_stored", "undo it in that clone"),
            Self::NotStored { snapshot: SnapshotState::Expired, .. } => {
                ("not_stored", "`snapshots.keep` says how many are kept")
            }
            Self::NotStored { turn, .. } | Self::Lost { turn, .. } => {
                return ("not_stored", format!("`ahub turns show {turn}` shows what is still known of it"));
            }
            Self::Incomplete { .. } => ("not_stored", "undo the recorded changes by naming them with `--path`"),
            Self::NoTurns(_) => ("nothing_to_undo", "list the turns with `ahub turns`"),
            Self::NotTouched(_) => ("invalid", "run it without `--path` and `--yes` to see the files"),
            Self::SeveralWorktrees => ("invalid", "`ahub task show` lists them; undo them one by one"),
            Self::WorktreeGone { turn, .. } => {
                return ("not_stored", format!("`ahub turns show {turn}` still prints its changes as a patch"));
            }
            Self::NowUncovered { .. } => ("not_covered", "pick the other files with `--path`"),
            Self::CannotSave => ("not_stored", "set `snapshots.enabled` to true"),
            Self::Moved(_) => ("moved", "look at the path, and try again"),
        };
        (code, hint.into())
    }
}
