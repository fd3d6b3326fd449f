//! Sharing out the lines that a commit changed in one file among the changes that led to them.
//!
//! It goes by content, not by how the commit was made, so credit follows an amend, a rebase, a squash or a cherry-pick.

use std::collections::{BTreeMap, HashSet};

use super::{Author, Share};
use crate::model::lines;
use crate::model::turns::authorship::{Authorship, Mark};

pub struct Credit<'a> {
    authorship: Authorship<'a>,
    text: Vec<&'a [u8]>,
    removed: HashSet<&'a [u8]>,
    marks: BTreeMap<Author, Vec<Mark>>,
}

fn removed_lines<'a>(before: &'a [u8], after: &[u8]) -> HashSet<&'a [u8]> {
    let before = lines::split_bare(before);
    lines::hunks(&before, &lines::split_bare(after))
        .into_iter()
        .flat_map(|hunk| hunk.old)
        .map(|line| before[line])
        .collect()
}

impl<'a> Credit<'a> {
    pub fn new(parent: &'a [u8], committed: &'a [u8]) -> Self {
        Self {
            authorship: Authorship::new(parent, committed),
            text: lines::split_bare(committed),
            removed: removed_lines(parent, committed),
            marks: BTreeMap::new(),
        }
    }

    /// Whether every changed line has its author.
    pub fn is_complete(&self) -> bool {
        self.authorship.is_exhausted()
    }

    /// Offers a change, newest first. `author_of` says who made each place in `after`.
    pub fn offer(&mut self, before: &[u8], after: &[u8], author_of: impl Fn(Mark) -> Option<Author>) {
        let (mut traced, made) = self.authorship.trace(before, after);
        let is_gap = |(_, now): &(Mark, Mark)| matches!(now, Mark::Gap(_));
        if traced.iter().any(is_gap) && removed_lines(before, after).is_disjoint(&self.removed) {
            traced.retain(|pair| !is_gap(pair));
        }
        // A blank line or a brace in the right place is a coincidence, unless that is all that the change was.
        let is_telling = |(_, now): &(Mark, Mark)| match now {
            Mark::Line(line) => self.text[*line].iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()),
            Mark::Gap(_) => true,
        };
        if traced.len() < made && !traced.iter().any(is_telling) {
            return;
        }
        for (then, now) in traced {
            if let Some(author) = author_of(then).filter(|_| self.authorship.take(now)) {
                self.marks.entry(author).or_default().push(now);
            }
        }
    }

    pub fn into_shares(self) -> Vec<Share> {
        let share = |(author, mut marks): (Author, Vec<Mark>)| {
            marks.sort();
            let lines = marks.iter().filter_map(|mark| if let Mark::Line(line) = mark { Some(*line) } else { None });
            let gaps = marks.iter().filter_map(|mark| if let Mark::Gap(at) = mark { Some(*at) } else { None });
            Share { author, lines: lines.collect(), gaps: gaps.collect() }
        };
        self.marks.into_iter().map(share).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a line. Returns what the change from `before` to `after` is credited with.
    fn credit(parent: &str, committed: &str, before: &str, after: &str) -> Option<(String, Vec<usize>)> {
        let [parent, committed, before, after] = [parent, committed, before, after]
            .map(|lines| lines.bytes().flat_map(|line| [line, b'\n']).collect::<Vec<_>>());
        let author =
            Author { peer: "a@c".parse().unwrap(), task: None, turn: "1@c".parse().unwrap(), uncertain: false };
        let mut credit = Credit::new(&parent, &committed);
        credit.offer(&before, &after, |_| Some(author.clone()));
        credit.into_shares().pop().map(|share| (share.lines.to_string(), share.gaps))
    }

    #[test]
    fn a_change_is_found_on_another_base() {
        assert_eq!(credit("NNabcde", "NNaXce", "abcde", "aXce"), Some(("line 4".into(), vec![5])));
    }

    #[test]
    fn coincidences_earn_nothing() {
        assert_eq!(credit("ab", "aY}b", "ab", "aX}b"), None);
        assert_eq!(credit("aYb", "ab", "aXb", "ab"), None);
        assert_eq!(credit("ab", "a}b", "ab", "a}b"), Some(("line 2".into(), vec![])));
    }
}
