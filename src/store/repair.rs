//! Checking the state against a replay of the events, and rebuilding it from them.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use gix::ObjectId;
use gix::objs::Kind;
use jiff::Timestamp;
use serde::Serialize;

use super::chain::{Link, from_first_checkpoint, state_at};
use super::commit::Draft;
use super::objects::Objects;
use super::{Error, LOG_REF, Log, Result, checkpoint};
use crate::model::briefing::{advance, distance};
use crate::model::event::Cursor;
use crate::model::id::CloneName;
use crate::model::state::State;
use crate::sys::lock::DirLock;
use crate::sys::{Context, refs};

#[derive(Debug, Serialize)]
pub struct Repair {
    /// The newest events, of which there is still some trace, but which could not be brought back.
    pub lost_events: u64,
    /// Older events that cannot be read any more. What they did is still in the state.
    pub lost_history: u64,
}

type ShardTexts = BTreeMap<String, String>;

struct Recovered {
    /// The oldest checkpoint that `tip` can be replayed from, and whether history is lost before it.
    first: Link,
    is_cut: bool,
    tip: ObjectId,
    state: State,
    shards: ShardTexts,
}

/// Every shard of `state`, whose checkpoint is `tree`.
fn shards(objects: &Objects, tree: ObjectId, state: &State) -> Result<ShardTexts> {
    let mut shards = checkpoint::read_all(objects, tree, "")?;
    shards.extend(state.rows.changed_shards());
    shards.retain(|_, text| !text.is_empty());
    Ok(state.rows.check().map(|()| shards)?)
}

fn replay(objects: &Rc<Objects>, first: &Link, rest: &[Link], home: CloneName) -> Result<State> {
    let mut state = state_at(objects, first.tree, home);
    for link in rest {
        link.replay(&link.events(objects)?, &mut state);
    }
    Ok(state)
}

impl Log {
    /// Returns how many events were replayed. It writes nothing.
    pub fn verify(&self) -> Result<u64> {
        let (head, home) = (self.head()?, self.state()?.user().clone);
        let mut tail = self.tail(&head)?;
        let (objects, live) = (tail.objects.clone(), tail.state(home.clone())?);
        let links = self.links(&objects, tail.base)?;
        let (first, rest) = from_first_checkpoint(&links)?;
        let mut state = replay(&objects, first, rest, home.clone())?;
        tail.replay_onto(&mut state)?;
        let (found, expected) = (shards(&objects, tail.tree, &live)?, shards(&objects, first.tree, &state)?);
        if let Some(name) = found.keys().chain(expected.keys()).find(|name| found.get(*name) != expected.get(*name)) {
            return Err(Error::Damaged(format!("its shard {name} is not what its events add up to").into()));
        }
        Ok(distance(&state_at(&objects, first.tree, home).counters().cursor, &state.counters().cursor))
    }

    /// Writes the whole state anew, from the oldest checkpoint that leads unbroken to the best tip.
    pub fn repair(&self, now: Timestamp) -> Result<Repair> {
        let (_workshop, _lock) = (self.workshop()?, DirLock::acquire(&self.dir)?);
        let home = match self.writers_name() {
            Err(Error::Damaged(_)) => self.rename(None)?,
            name => name?,
        };
        let mut traces = self.state().map(|state| state.counters().cursor).unwrap_or_default();
        if let Err(Error::NewerFormat(format)) = self.settled_under_lock() {
            return Err(Error::NewerFormat(format));
        }
        let hash = gix::open_opts(&self.dir, gix::open::Options::isolated()).doing("open the log")?.object_hash();
        let objects = self.objects(hash);
        let recover = |tip| self.recover(&objects, tip, &home);
        let Recovered { first, is_cut, tip, state, shards } = match refs::read(&self.dir, LOG_REF)?.and_then(recover) {
            Some(found) => found,
            None => self.tips(&objects, &home, &mut traces)?.into_iter().find_map(recover).ok_or_else(|| {
                Error::Damaged("no checkpoint of it can be read, so only a backup or a remote can bring it back".into())
            })?,
        };
        if state.counters().incomplete {
            return Err(Error::UnknownEvents);
        } else if is_cut {
            self.cut_at(first.id)?;
        }
        self.write_checkpoint(&objects, Some(tip), None, shards, &Draft::bare("the state was rebuilt", now))?;
        let before = if is_cut { state_at(&objects, first.tree, home).counters().cursor } else { Cursor::new() };
        Ok(Repair { lost_events: distance(&state.counters().cursor, &traces), lost_history: before.values().sum() })
    }

    fn recover(&self, objects: &Rc<Objects>, tip: ObjectId, home: &CloneName) -> Option<Recovered> {
        let mut links: Vec<_> = self.walk(objects, tip).ok()?.map_while(Result::ok).collect();
        links.reverse();
        let is_whole = links.first()?.parent.is_none() || self.boundaries().ok()?.contains(&links[0].id);
        let mut checkpoints = links.iter().enumerate().filter(|(_, link)| link.is_checkpoint).zip(0..);
        checkpoints.find_map(|((at, first), skipped)| {
            let state = replay(objects, first, &links[at + 1..], home.clone()).ok()?;
            let shards = shards(objects, first.tree, &state).ok()?;
            Some(Recovered { first: *first, is_cut: skipped > 0 || !is_whole, tip, state, shards })
        })
    }

    /// The commits that nothing follows, those with the most of this clone's events first.
    fn tips(&self, objects: &Objects, home: &CloneName, traces: &mut Cursor) -> Result<Vec<ObjectId>> {
        let database = objects.database()?;
        let is_commit = |id: &ObjectId| {
            gix::objs::FindHeader::try_header(database, id).is_ok_and(|it| it.is_some_and(|it| it.kind == Kind::Commit))
        };
        let ids = database.iter().doing("list the log's objects")?.flatten().filter(is_commit);
        let links: Vec<_> = ids.filter_map(|id| Link::read(objects, id).ok()).collect();
        let parents: HashSet<_> = links.iter().filter_map(|link| link.parent).collect();
        let mut tips = Vec::new();
        for link in links.iter().filter(|link| !parents.contains(&link.id)) {
            let events = link.events(objects).unwrap_or_default();
            advance(traces, &events.into_iter().map(|event| (event.stamp.by.clone, event.stamp.seq)).collect());
            let state = self.tail_from_git(link.id).and_then(|mut tail| tail.state(home.clone()));
            tips.push((state.ok().map(|it| (it.sequence(), it.counters().cursor.values().sum::<u64>())), link.id));
        }
        tips.sort();
        Ok(tips.into_iter().rev().map(|(_, id)| id).collect())
    }
}
