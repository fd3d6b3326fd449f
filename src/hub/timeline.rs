//! The latest turns, and where one ran into another.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::turns::{self, TurnView};
use super::{Hub, Result};
use crate::model::event::{Event, Fact};
use crate::model::id::{PeerRef, TurnRef};
use crate::model::path::RepoPath;
use crate::model::state::State;
use crate::model::turns::TurnFact;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeline {
    /// Of turns.
    pub limit: Option<usize>,
}

/// The latest turns, and where one ran into another.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TimelineView {
    /// Newest first.
    pub turns: Vec<TurnView>,
    /// Whether the limit left older ones out.
    pub more: bool,
    pub collisions: Vec<Collision>,
}

/// A turn changed a file that held another peer's work.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Collision {
    pub turn: TurnRef,
    pub path: RepoPath,
    pub peer: PeerRef,
    /// That peer's latest turn to change the file by then. `None` if it is not among these, or it was only a claim.
    pub with: Option<TurnRef>,
}

impl Hub {
    pub(super) fn timeline(&self, &Timeline { limit }: &Timeline) -> Result<TimelineView> {
        let listed = self.list_turns(&turns::List { peer: None, limit })?;
        let (turns, mut collisions) = (listed.turns, Vec::new());
        // Only a turn that changes files can collide, and the log is read only as far as the last of those ends.
        let changing = turns.iter().filter(|turn| !turn.files.is_empty());
        let mut unread: BTreeSet<_> = changing.clone().map(|turn| &turn.id).collect();
        if let Some(since) = changing.map(|turn| turn.started).min() {
            self.read(|state| {
                self.walk(Some(since), |_, events| {
                    for event in events {
                        collisions.extend(met_in(state, event, &turns));
                        if let Fact::Turn(TurnFact::Ended { turn, .. }) = &event.fact {
                            unread.remove(&state.short(turn));
                        }
                    }
                    Ok(!unread.is_empty())
                })
            })?;
        }
        Ok(TimelineView { turns, more: listed.has_more, collisions })
    }
}

fn met_in(state: &State, event: &Event, turns: &[TurnView]) -> Vec<Collision> {
    let Fact::Turn(TurnFact::Collided { turn, with }) = &event.fact else { return Vec::new() };
    let turn = state.short(turn);
    let is_listed = turns.iter().any(|it| it.id == turn);
    let collisions = with.iter().filter(|it| is_listed && it.upstream.is_none()).map(|warned| {
        let peer = state.short(&warned.other);
        let mut theirs = turns.iter().filter(|it| it.peer == peer && it.started <= event.stamp.at);
        let with = theirs.find(|it| it.files.iter().any(|file| file.path == warned.path)).map(|it| it.id.clone());
        Collision { turn: turn.clone(), path: warned.path.clone(), peer, with }
    });
    collisions.collect()
}
