//! Reading past events forwards, at a cost that follows how many are read.
//!
//! Commits lead only backwards, so each checkpoint leaves a signpost in the state: a commit, and the cursor there.

use std::borrow::Cow;

use gix::ObjectId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::commit::Commit;
use super::{Log, Result};
use crate::model::briefing::{advance, distance};
use crate::model::content::Oid;
use crate::model::event::{Cursor, Event};
use crate::model::rows::Slot;
use crate::model::state::{Counters, State};

pub(super) const SIGNPOSTS: &str = "signposts";

#[derive(Serialize, Deserialize)]
pub(super) struct Signpost {
    pub commit: Oid,
    pub cursor: Cursor,
    /// No event up to there is later than this.
    pub latest: Timestamp,
}

/// A run of events with none left out, in the log's order.
#[derive(Default)]
pub struct Stretch {
    /// Further on than was asked for, if earlier events are no longer there.
    pub start: Cursor,
    pub events: Vec<Event>,
    pub end: Cursor,
}

fn shard(events: u64) -> String {
    format!("{SIGNPOSTS}/{:06}/{:02}", events >> 18, (events >> 12) % 64)
}

/// `counters` are as `commit` leaves them.
pub(super) fn put_signpost(state: &mut State, commit: ObjectId, Counters { cursor, span, .. }: Counters) {
    if let Some((_, latest)) = span {
        let events = cursor.values().sum();
        state
            .rows
            .put(Slot::new(shard(events), format!("{events:012}")), &Signpost { commit: Oid(commit), cursor, latest });
    }
}

pub(super) fn signposts_from(state: &State, events: u64) -> impl DoubleEndedIterator<Item = Signpost> {
    let first = shard(events);
    let shards = state.rows.shards_under(SIGNPOSTS).filter(move |name| *name >= first);
    shards.flat_map(|name| state.rows.scan(&Slot::new(name, "")))
}

fn capped(cursor: &Cursor, cap: &Cursor) -> Cursor {
    cursor.iter().filter_map(|(clone, seq)| Some((clone.clone(), *seq.min(cap.get(clone)?)))).collect()
}

impl Log {
    /// The events after `from` and up to `to`: all of them, or the first `at_least` and some more.
    pub fn stretch(&self, from: &Cursor, to: &Cursor, at_least: u64) -> Result<Stretch> {
        let Some(home) = self.clone_name()? else { return Ok(Stretch::default()) };
        let head = self.head()?;
        let mut tail = self.tail(&head)?;
        let state = tail.state(home)?;
        let to = capped(to, &state.counters().cursor);
        let is_far_enough = |post: &Signpost| {
            distance(from, &capped(&post.cursor, &to)) >= at_least && tail.objects.contains(&post.commit.0)
        };
        let post =
            (distance(from, &to) > at_least).then(|| signposts_from(&state, from.values().sum()).find(is_far_enough));
        let (tip, mut end) =
            post.flatten().map_or((tail.tip(), to.clone()), |it| (it.commit.0, capped(&it.cursor, &to)));
        state.rows.check()?;
        advance(&mut end, from);

        let boundaries = self.boundaries()?;
        let (mut events, mut start, mut next) = (Vec::new(), end.clone(), Some(tip));
        while let Some(id) = next.filter(|_| distance(from, &start) > 0) {
            let recent = tail.commits.iter().rfind(|(it, _)| *it == id).map(|(_, bytes)| Cow::Borrowed(&**bytes));
            let bytes = recent.map_or_else(|| tail.objects.read(&id).map(Cow::Owned), Ok)?;
            let commit = Commit::decode(&bytes, tail.objects.hash())?;
            for event in commit.events()?.into_iter().rev() {
                let (clone, seq) = (&event.stamp.by.clone, event.stamp.seq);
                if let Some(upper) = start.get_mut(clone).filter(|upper| seq <= **upper && from.get(clone) < Some(&seq))
                {
                    *upper = seq - 1;
                    events.push(event);
                }
            }
            next = commit.parent().filter(|_| !boundaries.contains(&id));
        }
        events.reverse();
        Ok(Stretch { start, events, end })
    }

    /// The events that `cursor` has not seen.
    pub fn events_after(&self, cursor: &Cursor) -> Result<Vec<Event>> {
        Ok(self.stretch(cursor, &self.state()?.counters().cursor, u64::MAX)?.events)
    }

    /// A cursor that every event from `time` on comes after.
    pub fn cursor_before(&self, time: Timestamp) -> Result<Cursor> {
        let state = self.state()?;
        let post = signposts_from(&state, 0).rfind(|post| post.latest < time);
        state.rows.check()?;
        Ok(post.map(|post| post.cursor).unwrap_or_default())
    }
}
