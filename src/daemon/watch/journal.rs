//! Which paths have changed since each answer. Nothing is forgotten until a snapshot shows that it has it.

use std::collections::HashMap;

use gix::bstr::BString;

use crate::worktree::{Dirty, Token};

/// With more than this, looking at every file costs about the same.
const MAX_PATHS: usize = 10_000;

pub struct Journal {
    /// The token of the latest answer.
    now: Token,
    /// Changes before this tick are forgotten.
    floor: u64,
    /// The tick of each path's latest change.
    paths: HashMap<BString, u64>,
}

impl Default for Journal {
    fn default() -> Self {
        Self { now: Token { watcher: fastrand::u64(..), tick: 0 }, floor: 1, paths: HashMap::new() }
    }
}

impl Journal {
    pub fn record(&mut self, path: BString) {
        if self.paths.len() == MAX_PATHS {
            (self.paths, self.floor) = (HashMap::new(), self.now.tick + 1);
        }
        // Until the next answer, nothing known before it is of use.
        if self.floor <= self.now.tick {
            self.paths.insert(path, self.now.tick);
        }
    }

    pub fn answer(&mut self, since: Option<Token>) -> Dirty {
        let known = since.filter(|since| since.watcher == self.now.watcher && since.tick >= self.floor);
        self.now.tick += 1;
        self.floor = known.map_or(self.floor, |since| since.tick);
        self.paths.retain(|_, tick| *tick >= self.floor);
        let paths =
            if known.is_some() { self.paths.keys().map(|path| path.to_vec()).collect() } else { vec![Vec::new()] };
        Dirty { now: self.now, paths }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(dirty: &Dirty) -> Vec<&str> {
        let mut paths: Vec<_> = dirty.paths.iter().map(|path| str::from_utf8(path).unwrap()).collect();
        paths.sort_unstable();
        paths
    }

    #[test]
    fn a_change_is_repeated_until_a_snapshot_has_it() {
        let mut journal = Journal::default();
        let first = journal.answer(None);
        journal.record("a".into());
        let lost = journal.answer(Some(first.now));
        journal.record("b".into());
        let second = journal.answer(Some(first.now));
        journal.record("c".into());
        let third = journal.answer(Some(second.now));
        assert_eq!([&first, &lost, &second, &third].map(paths), [&[""][..], &["a"], &["a", "b"], &["c"]]);
        assert_eq!(paths(&journal.answer(Some(first.now))), [""]);
        assert_eq!(paths(&journal.answer(Some(second.now))), ["c"]);
    }

    #[test]
    fn too_many_changes_or_another_watchers_token_mean_unknown() {
        let mut journal = Journal::default();
        let first = journal.answer(None);
        (0..=MAX_PATHS).for_each(|number| journal.record(number.to_string().into()));
        let second = journal.answer(Some(first.now));
        journal.record("a".into());
        assert_eq!([&second, &journal.answer(Some(second.now))].map(paths), [[""], ["a"]]);
        assert_eq!(paths(&Journal::default().answer(Some(second.now))), [""]);
    }
}
