//! Signs of life that the log does not hold: running commands, permission prompts, and files that git ignores.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;

use crate::hub::roster::PeerState;
use crate::hub::session::Doorstep;
use crate::hub::{Hub, now, sweep};
use crate::model::path::RepoPath;
use crate::model::pattern::Pattern;
use crate::model::peer::Peer;
use crate::model::state::State;
use crate::model::watch::Signs;

/// For each of an order's `movement_files`.
const MAX_ENTRIES: usize = 2000;

impl Hub {
    pub(in crate::hub) fn signs(&self, state: &State) -> Signs {
        let peers: Vec<_> = state.agents().filter(|peer| state.is_own(&peer.id)).collect();
        let mut signs = Signs::default();
        for peer in peers.iter().filter(|peer| !peer.turns.is_empty() && self.peer_state(peer) == PeerState::Waiting) {
            signs.asking.extend(Doorstep::of(self, &peer.id).asking_since().map(|since| (peer.id.clone(), since)));
        }
        let names: BTreeSet<_> = peers.iter().flat_map(Peer::worktrees).collect();
        for tree in names.into_iter().filter_map(|name| self.worktree_named(name)) {
            for (id, ended) in Self::commands_in(&tree) {
                let is_alive = || peers.iter().any(|it| it.id == id && sweep::is_in_a_turn(it));
                let time = ended.or_else(|| is_alive().then(now));
                signs.commands.extend(time.max(signs.commands.get(&id).copied()).map(|time| (id, time)));
            }
        }
        for task in state.open_orders() {
            let top = task.place.as_ref().and_then(|place| self.project.sibling(&place.worktree)?.top);
            let patterns = task.draft.order.iter().flat_map(|order| &order.movement_files);
            let written = patterns.filter_map(|pattern| last_written(top.as_ref()?, pattern)).max();
            signs.files.extend(written.map(|time| (task.id.clone(), time.min(now()))));
        }
        signs
    }
}

fn last_written(top: &Path, pattern: &Pattern) -> Option<Timestamp> {
    let (mut paths, mut latest) = (vec![top.join(pattern.stem())], None);
    for next in 0..MAX_ENTRIES {
        let Some(path) = paths.get(next).cloned() else { break };
        let Ok(found) = path.symlink_metadata() else { continue };
        let relative = path.strip_prefix(top).ok().and_then(|it| RepoPath::new(it.to_str()?).ok());
        if found.is_dir() && !path.ends_with(".git") {
            let room = MAX_ENTRIES - paths.len();
            paths.extend(path.read_dir().into_iter().flatten().flatten().take(room).map(|entry| entry.path()));
        } else if relative.is_some_and(|it| !found.is_dir() && pattern.covers(&it)) {
            latest = latest.max(found.modified().ok().and_then(|time| time.try_into().ok()));
        }
    }
    latest
}
