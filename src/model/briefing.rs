//! How far each reader has caught up, and the token that names a page of a briefing.

use super::decision::Decision;
use super::event::Cursor;
use super::id::PeerId;
use super::peer::PeerFact;
use super::refusal::Refusal;
use super::rows::Slot;
use super::state::State;

/// Where a page ends, and the upper mark that it and all later pages of the same briefing hold to.
#[derive(Clone, Debug, PartialEq)]
pub struct Bookmark {
    pub end: Cursor,
    pub mark: Cursor,
}

/// Moves `cursor` on to wherever `other` is further.
pub fn advance(cursor: &mut Cursor, other: &Cursor) {
    for (clone, &seq) in other.iter().filter(|(_, seq)| **seq > 0) {
        cursor.entry(clone.clone()).and_modify(|it| *it = seq.max(*it)).or_insert(seq);
    }
}

/// How many events lie after `from` and not after `to`.
pub fn distance(from: &Cursor, to: &Cursor) -> u64 {
    to.iter().map(|(clone, seq)| seq.saturating_sub(from.get(clone).copied().unwrap_or(0))).sum()
}

fn slot(reader: &PeerId) -> Slot<Cursor> {
    Slot::new("now/positions", reader.to_string())
}

/// Binds a token to its reader, and catches one that was cut or mistyped.
fn seal(reader: &str, cursors: &str) -> String {
    format!("{cursors}.{}", &blake3::hash(format!("{reader} {cursors}").as_bytes()).to_hex()[..6])
}

impl State {
    pub fn position(&self, reader: &PeerId) -> Cursor {
        self.rows.get(&slot(reader)).unwrap_or_default()
    }

    /// It is not stored, so that reading writes nothing. As in `41.97.3fa2c1`; other clones' numbers follow a `+`.
    pub fn token(&self, reader: &str, bookmark: &Bookmark) -> String {
        let home = self.user().clone;
        let [end, mark] = [&bookmark.end, &bookmark.mark].map(|cursor| {
            let others =
                cursor.iter().filter(|(clone, _)| **clone != home).map(|(clone, seq)| format!("+{clone}:{seq}"));
            [cursor.get(&home).unwrap_or(&0).to_string()].into_iter().chain(others).collect::<String>()
        });
        seal(reader, &format!("{end}.{mark}"))
    }

    pub fn bookmark(&self, reader: &str, token: &str) -> Result<Bookmark, Refusal> {
        let cursor = |text: &str| -> Option<Cursor> {
            let entry = |part: &str| match part.split_once(':') {
                Some((clone, seq)) => Some((clone.parse().ok()?, seq.parse().ok()?)),
                None => Some((self.user().clone, part.parse().ok()?)),
            };
            text.split('+').map(entry).collect()
        };
        let parse = || {
            let (cursors, _) = token.trim().rsplit_once('.').filter(|(it, _)| seal(reader, it) == token.trim())?;
            let (end, mark) = cursors.split_once('.')?;
            let bookmark = Bookmark { end: cursor(end)?, mark: cursor(mark)? };
            [&bookmark.end, &bookmark.mark]
                .iter()
                .all(|it| distance(&self.counters().cursor, it) == 0)
                .then_some(bookmark)
        };
        parse().ok_or(Refusal::NotYourBriefing)
    }

    pub(super) fn advance_reader(&mut self, reader: &PeerId, cursor: &Cursor) {
        let mut position = self.position(reader);
        advance(&mut position, cursor);
        self.rows.put(slot(reader), &position);
    }
}

impl Decision<'_> {
    /// Says whether that moved the actor, who never moves backwards.
    pub fn catch_up_to(&mut self, cursor: Cursor) -> Result<bool, Refusal> {
        if distance(&self.position(&self.actor), &cursor) == 0 {
            return Ok(false);
        }
        self.emit(PeerFact::CaughtUp { peer: self.actor.clone(), cursor }).map(|()| true)
    }
}
