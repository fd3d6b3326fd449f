//! Taking in what was fetched. The new chain is built beside the log, and writers wait only while the two are swapped.

use std::collections::{HashMap, HashSet};

use gix::ObjectId;

use super::{Exchange, SyncError, Tracking};
use crate::model::briefing::distance;
use crate::model::clones::{Loss, Reconciler};
use crate::model::content::Oid;
use crate::model::event::{Cursor, Event};
use crate::model::refusal::Refusal;
use crate::model::state::State;
use crate::store::builder::Builder;
use crate::store::chain::{Link, from_first_checkpoint, state_at};
use crate::store::compact::ARCHIVE_REF;
use crate::store::objects::Objects;
use crate::store::{Error, Log, Result};
use crate::sys::Context;
use crate::sys::lock::DirLock;

/// Decides what follows from the news, such as telling the loser of a race. It is stored along with them, or not at all.
pub type Conclude<'a> = &'a dyn Fn(&mut State, &[Loss]) -> Result<Vec<Event>, Refusal>;

/// A fault that shows while reading the remote's commits is the remote's.
fn blame_remote(err: Error) -> Error {
    match err {
        Error::Damaged(fault) => SyncError::Malformed(fault.to_string()).into(),
        Error::NewerFormat(_) | Error::UnknownEvents => SyncError::Newer.into(),
        other => other,
    }
}

impl Log {
    /// Whether the fetched commits are all of the remote's, or at least start before this clone's first event.
    pub(super) fn can_join_at(&self, incoming: ObjectId) -> Result<bool> {
        let (objects, home) = (self.objects(incoming.kind()), self.state()?.user().clone);
        let links = self.links(&objects, incoming)?;
        Ok(links[0].parent.is_none() || state_at(&objects, from_first_checkpoint(&links)?.0.tree, home).sequence() == 0)
    }

    /// Leaves the log as `incoming` followed by whatever that lacks.
    pub(in crate::store) fn rebase(
        &self,
        incoming: Option<ObjectId>,
        tracking: &mut Tracking,
        exchange: &mut Exchange,
        conclude: Conclude<'_>,
    ) -> Result<()> {
        let (tip, local) = self.settled()?;
        let (objects, home) = (self.objects(tip.kind()), local.user().clone);
        let seen = tracking.tip.map(|it| it.0);
        let (base, mut ours) = self.links_since(&objects, tip, |id| Some(id) == seen)?;
        if incoming.is_some() && incoming == base {
            return Ok(());
        }
        let known: HashSet<_> = ours.iter().map(|link| link.id).chain(base).collect();
        let theirs = incoming.map(|tip| {
            self.tail_from_git(tip)?;
            self.links_since(&objects, tip, |id| known.contains(&id))
        });
        let (fork, theirs) = theirs.transpose().map_err(blame_remote)?.unwrap_or_default();
        if fork.is_none() && (base.is_some() || (seen.is_some() && incoming.is_none())) {
            return Err(SyncError::LostHistory.into());
        }
        ours.drain(..ours.iter().position(|link| Some(link.id) == fork).map_or(0, |at| at + 1));

        let archive = if fork.is_none() { self.archived(&objects)? } else { Vec::new() };
        let (mut chain, theirs) = match (fork, incoming) {
            (Some(fork), _) => {
                let is_correction = |it: &&Link| it.is_checkpoint && it.events(&objects).is_ok_and(|it| it.is_empty());
                (
                    Builder::after(self, fork, ours.first().filter(is_correction).map_or(fork, |it| it.id), home)?,
                    &theirs[..],
                )
            }
            (None, Some(_)) => {
                let (first, rest) = from_first_checkpoint(&theirs).map_err(blame_remote)?;
                exchange.has_joined = true;
                (Builder::after(self, first.id, first.id, home).map_err(blame_remote)?, rest)
            }
            (None, None) if ours[0].parent.is_none() => {
                tracking.published.clear();
                return Ok(());
            }
            // git pushes no chain that has been cut, so it gets a new beginning.
            (None, None) => {
                let (first, _) = from_first_checkpoint(&ours)?;
                let folded: u64 = state_at(&objects, first.tree, home.clone()).counters().cursor.values().sum();
                let at_hand = archive.iter().map(Vec::len).sum::<usize>() + first.events(&objects)?.len();
                (Builder::afresh(self, &objects, (at_hand as u64 != folded).then_some(first.tree), home)?, &[][..])
            }
        };

        let unpublished = ours.iter().map(|link| link.events(&objects));
        let unpublished = archive.into_iter().map(Ok).chain(unpublished).collect::<Result<Vec<_>>>()?;
        follow(&mut chain, theirs, &unpublished, &mut exchange.news).map_err(blame_remote)?;
        let published = if incoming.is_some() { chain.state.counters().cursor } else { Cursor::new() };
        if fork.is_none() || !theirs.is_empty() {
            chain.correct().map_err(blame_remote)?;
            unpublished.into_iter().try_for_each(|events| carry_over(&mut chain, events, &mut exchange.news))?;
            self.swap_in(chain, &objects, (tip, local.sequence()), &mut exchange.news, conclude)?;
            fork.map_or_else(|| self.drop_ref(ARCHIVE_REF), |_| Ok(()))?;
            exchange.fetched += distance(&local.counters().cursor, &published);
        }
        (tracking.tip, tracking.published, tracking.is_rejoining) = (incoming.map(Oid), published, false);
        Ok(())
    }

    /// `began` is the log's tip, and this clone's sequence number, when the chain was begun.
    fn swap_in(
        &self,
        mut chain: Builder<'_>,
        objects: &Objects,
        began: (ObjectId, u64),
        news: &mut Reconciler,
        conclude: Conclude<'_>,
    ) -> Result<()> {
        chain.store()?;
        let _lock = DirLock::acquire(&self.dir)?;
        let (tip, local) = self.settled_under_lock()?;
        let has_twin = chain.state.sequence() > began.1;
        if has_twin && tip != began.0 {
            return Err(SyncError::Forked(local.user().clone).into());
        }
        for link in self.links_since(objects, tip, |id| id == began.0)?.1 {
            carry_over(&mut chain, link.events(objects)?, news)?;
        }
        if distance(&chain.state.counters().cursor, &local.counters().cursor) > 0 {
            return Err(SyncError::Gap.into());
        }
        // A copy of this clone has gone on under its name. This one has not, and so can still take another.
        if has_twin {
            chain.state = State::new(self.rename(None)?, chain.state.rows);
        }
        let untold = news.untold_losses();
        chain.append(|state| Ok::<_, Error>(conclude(state, &untold).doing("take in the news")?))?;
        chain.store()?;
        self.replace_tip(chain.tip)
    }
}

fn follow(chain: &mut Builder<'_>, theirs: &[Link], ours: &[Vec<Event>], news: &mut Reconciler) -> Result<()> {
    let home = chain.state.user().clone;
    let own = ours.iter().flatten().filter(|event| event.stamp.by.clone == home);
    let own: HashMap<_, _> = own.map(|event| (event.stamp.seq, event)).collect();
    for link in theirs {
        for event in chain.follow(link)? {
            let twin = own.get(&event.stamp.seq).filter(|_| event.stamp.by.clone == home);
            if twin.is_some_and(|twin| (&twin.stamp, &twin.fact) != (&event.stamp, &event.fact)) {
                return Err(SyncError::Forked(home).into());
            }
            news.hear(&event);
        }
    }
    Ok(chain.state.rows.check()?)
}

/// Appends those of one transaction's events that the chain lacks.
fn carry_over(chain: &mut Builder<'_>, mut events: Vec<Event>, news: &mut Reconciler) -> Result<()> {
    let mut cursor = chain.state.counters().cursor;
    events.retain(|event| cursor.get(&event.stamp.by.clone) < Some(&event.stamp.seq));
    let mut follows_on =
        |it: &Event| cursor.insert(it.stamp.by.clone.clone(), it.stamp.seq).unwrap_or(0) + 1 == it.stamp.seq;
    if !events.iter().all(&mut follows_on) {
        return Err(SyncError::Gap.into());
    }
    chain.append(|state| {
        news.replay(state, &mut events);
        Ok(events)
    })
}
