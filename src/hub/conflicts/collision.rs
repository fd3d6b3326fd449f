//! After a change: telling both peers that their work has met.

use std::collections::BTreeMap;

use super::guard::{paragraph, without_redundant_claims};
use super::{Stake, Survey, Work, place};
use crate::hub::Result;
use crate::hub::contents::text_of;
use crate::model::content::Change;
use crate::model::decision::Decision;
use crate::model::id::{PeerId, TurnId};
use crate::model::lines::{self, LineRanges};
use crate::model::mail::Topic;
use crate::model::state::State;
use crate::model::text::{inert, some_of};
use crate::model::turns::revert::changed_lines;
use crate::model::turns::{Touch, TurnFact, Warned};

/// A change to a file in which another peer has a stake.
pub(in crate::hub) struct Collision {
    pub key: Warned,
    /// Their stake, as the change leaves it.
    pub theirs: String,
    /// The lines that the change made.
    lines: LineRanges,
    /// Some of their lines are gone.
    overwrote: bool,
    /// Where the change was made, if their work is somewhere else.
    apart: Option<String>,
    certain: bool,
}

impl Survey<'_> {
    pub(in crate::hub) fn collisions_of(&self, touches: &[Touch]) -> Result<Vec<Collision>> {
        let mut collisions = Vec::new();
        for touch in touches {
            let found = self.collisions(&touch.change, touch.is_certain())?;
            // The change may be the other peer's own.
            collisions
                .extend(found.into_iter().filter(|it| it.apart.is_some() || !touch.candidates.contains(&it.key.other)));
        }
        Ok(collisions)
    }

    pub(in crate::hub) fn collisions(&self, change: &Change, certain: bool) -> Result<Vec<Collision>> {
        let text = |content| Ok(text_of(self.tree, content)?.unwrap_or_default());
        let (stakes, _) = self.stakes(&change.path, || text(change.before))?;
        let afar = self.afar(&change.path);
        if stakes.is_empty() && afar.is_empty() {
            return Ok(Vec::new());
        }
        let (before, after): (Vec<u8>, Vec<u8>) = (text(change.before)?, text(change.after)?);
        let hunks = lines::hunks(&lines::split_bare(&before), &lines::split_bare(&after));
        let lines: LineRanges = changed_lines(&before, &after).into_iter().collect();
        let collision = |stake: Stake| {
            let overwrote =
                stake.work.as_ref().is_some_and(|it| it.certain && !it.marks.overwritten_by(&hunks).0.is_empty());
            let work = stake.work.clone().map(|work| Work { marks: work.marks.after(&hunks), ..work });
            let theirs = Stake { work, ..stake.clone() }.warning(self.state, &after).sentence(&change.path);
            Collision { key: stake.key(&change.path), theirs, lines: lines.clone(), overwrote, apart: None, certain }
        };
        let mut collisions: Vec<_> = without_redundant_claims(&stakes, &afar).into_iter().map(collision).collect();
        let Some(me) = self.me else { return Ok(collisions) };
        for afar in &afar {
            let key = afar.key(me, &change.path);
            if collisions.iter().all(|it| it.key != key) {
                let theirs = afar.warning(self.state, &after).sentence(&change.path);
                let apart = Some(place(&self.tree.project().worktree_name(), self.tree.branch()?.as_deref()));
                collisions.push(Collision { key, theirs, lines: lines.clone(), overwrote: false, apart, certain });
            }
        }
        Ok(collisions)
    }
}

/// Tells the other peers, once for each task and file, and returns what to tell the one who made the change.
///
/// Work lost to a git command that `wiped` it is told every time.
pub(in crate::hub) fn announce(
    decision: &mut Decision<'_>,
    turn: &TurnId,
    collisions: Vec<Collision>,
    wiped: bool,
) -> Result<String> {
    let me = decision.actor.clone();
    let mut by_peer: BTreeMap<PeerId, Vec<Collision>> = BTreeMap::new();
    for collision in collisions {
        let known = by_peer.entry(collision.key.other.clone()).or_default();
        let is_news = (wiped && collision.overwrote) || !decision.was_warned(&me, &collision.key);
        if is_news && known.last().is_none_or(|last| last.key != collision.key) {
            known.push(collision);
        }
    }
    by_peer.retain(|_, collisions| !collisions.is_empty());
    if by_peer.is_empty() {
        return Ok(String::new());
    }
    let with = by_peer.values().flatten().map(|it| it.key.clone()).collect();
    decision.emit(TurnFact::Collided { turn: turn.clone(), with })?;
    // Changes on the upstream are filed under the caller's own name.
    for (peer, collisions) in by_peer.iter().filter(|(peer, _)| **peer != me) {
        let (topic, text) = notice(decision, turn, peer, collisions)?;
        decision.notify(peer, topic, text)?;
    }
    let sentence = |it: &Collision| {
        let (path, other) = (inert(it.key.path.as_str()), decision.short(&it.key.other));
        if it.overwrote {
            format!("You overwrote uncommitted lines of {other} in {path}")
        } else {
            format!("You changed {path}{}, and {}", it.lines.in_brackets(), it.theirs)
        }
    };
    let advice =
        if by_peer.keys().all(|peer| *peer == me) { "Expect to merge the two." } else { "They have been told." };
    Ok(paragraph(&by_peer.values().flatten().map(sentence).collect::<Vec<_>>(), advice))
}

fn notice(state: &State, turn: &TurnId, peer: &PeerId, collisions: &[Collision]) -> Result<(Topic, String)> {
    let turn = state.known_turn(turn)?;
    let mut files: Vec<_> =
        collisions.iter().map(|it| format!("{}{}", inert(it.key.path.as_str()), it.lines.in_brackets())).collect();
    files.dedup();
    let overwrote = collisions.iter().any(|it| it.overwrote);
    let (author, id) = (state.short(&turn.peer), state.short(&turn.id));
    let task = turn.touched_for.last().map(|id| format!(" for {}", state.describe_task(id))).unwrap_or_default();
    let changed = if collisions.iter().all(|it| it.certain) { "changed" } else { "may have changed" };
    let consequence = if overwrote {
        format!(
            "Uncommitted lines of yours were overwritten; {author} or the person can restore them with `ahub undo {id}`"
        )
    } else if !state.is_own(peer) {
        "That was in another clone, so the two may conflict when they are merged".into()
    } else if let Some(Some(place)) = collisions.iter().map(|it| it.apart.as_ref()).min() {
        format!("That was in {place}; `ahub conflicts` shows whether it would merge with your work")
    } else {
        "You have a stake there, so read it again before you edit it".into()
    };
    let tasks: Option<Vec<_>> = collisions.iter().map(|it| it.key.task.clone()).collect();
    let topic = match tasks {
        _ if overwrote => Topic::Stop,
        Some(tasks) if state.claims_of(peer).iter().any(|it| it.state.is_active()) => {
            Topic::Conflict(tasks[..1].into())
        }
        // An agent that has nothing in progress need not be woken for this.
        _ => Topic::Aside,
    };
    Ok((topic, format!("{author} {changed} {} in turn {id}{task}. {consequence}.", some_of(&files))))
}
