//! Which of a file's uncommitted lines each touch is still responsible for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::lines::{self, Hunk, LineRanges};

/// A place in the current text that differs from HEAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mark {
    Line(usize),
    /// Lines were deleted above this one.
    Gap(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(pub Vec<Mark>);

impl Marks {
    /// The places in `new` that differ from `old`.
    pub fn between(old: &[u8], new: &[u8]) -> Self {
        Self(marks(&diff(old, new)).collect())
    }

    /// Of these places in `text`, those that another version of the file, `other`, does not have the same.
    pub fn missing_from(mut self, text: &[u8], other: &[u8]) -> Self {
        let hunks = diff(text, other);
        self.0.retain(|&mark| covering(&hunks, mark).is_some());
        self
    }

    /// The lines of another version of the file, `other`, that stand where these places of `text` do.
    pub fn seen_in(&self, text: &[u8], other: &[u8]) -> LineRanges {
        if lines::is_binary(text) || lines::is_binary(other) {
            return LineRanges::default();
        }
        let hunks = diff(text, other);
        let (mut places, mut replaced) = (Vec::new(), Vec::new());
        for &mark in &self.0 {
            match (covering(&hunks, mark), mark) {
                (None, _) => places.extend(follow(&hunks, mark)),
                (Some(hunk), Mark::Line(line)) if hunk.old.len() == hunk.new.len() => {
                    places.push(Mark::Line(hunk.new.start + line - hunk.old.start));
                }
                (Some(hunk), _) => replaced.extend((replaced.last() != Some(hunk)).then(|| hunk.clone())),
            }
        }
        places.extend(marks(&replaced));
        Self(places).ranges(lines::split(other).len())
    }

    /// A deletion is shown as the line that follows it, or the last of the file's `total`.
    pub fn lines(&self, total: usize) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(move |&(Mark::Line(line) | Mark::Gap(line))| Some(line.min(total.checked_sub(1)?)))
    }

    pub fn ranges(&self, total: usize) -> LineRanges {
        self.lines(total).collect()
    }

    /// The lines among these that `hunks`, a change to the current text, would replace or delete.
    pub fn overwritten_by(&self, hunks: &[Hunk]) -> Self {
        let is_gone = |mark: &Mark| matches!(mark, Mark::Line(line) if lines::follow(hunks, *line).is_none());
        Self(self.0.iter().copied().filter(is_gone).collect())
    }

    /// Where these are once `hunks` have been applied, less those that the hunks replace.
    pub fn after(&self, hunks: &[Hunk]) -> Self {
        Self(self.0.iter().filter_map(|&mark| follow(hunks, mark)).collect())
    }
}

/// Hands out the uncommitted places of a text, to touches that are offered newest first.
pub struct Authorship<'a> {
    current: Vec<&'a [u8]>,
    unclaimed: BTreeSet<Mark>,
    /// Lines that replaced others may equally be read as a deletion beside an addition.
    possible_gaps: BTreeSet<Mark>,
}

impl<'a> Authorship<'a> {
    pub fn new(committed: &[u8], current: &'a [u8]) -> Self {
        let current = lines::split_bare(current);
        let hunks = lines::hunks(&lines::split_bare(committed), &current);
        let replacements = hunks.iter().filter(|hunk| !hunk.old.is_empty() && !hunk.new.is_empty());
        let possible_gaps = replacements.flat_map(|hunk| (hunk.new.start..=hunk.new.end).map(Mark::Gap)).collect();
        Self { unclaimed: marks(&hunks).collect(), possible_gaps, current }
    }

    pub fn total_lines(&self) -> usize {
        self.current.len()
    }

    pub fn is_exhausted(&self) -> bool {
        self.unclaimed.is_empty()
    }

    /// What is left of the change from `before` to `after`, less what newer touches have taken.
    pub fn claim(&mut self, before: &[u8], after: &[u8]) -> Marks {
        Marks(self.trace(before, after).0.into_iter().map(|(_, now)| now).filter(|&now| self.take(now)).collect())
    }

    /// The unclaimed places that the change made, each as it was in `after` and as it is now, and how many it made in all.
    pub fn trace(&self, before: &[u8], after: &[u8]) -> (Vec<(Mark, Mark)>, usize) {
        let after = lines::split_bare(after);
        let made: Vec<_> = marks(&lines::hunks(&lines::split_bare(before), &after)).collect();
        let since = lines::hunks(&after, &self.current);
        let traced = made.iter().filter_map(|&then| Some((then, follow(&since, then)?)));
        (
            traced.filter(|(_, now)| self.unclaimed.contains(now) || self.possible_gaps.contains(now)).collect(),
            made.len(),
        )
    }

    /// Says whether the place was still unclaimed.
    pub fn take(&mut self, mark: Mark) -> bool {
        self.unclaimed.remove(&mark) || self.possible_gaps.remove(&mark)
    }
}

fn diff(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    lines::hunks(&lines::split_bare(old), &lines::split_bare(new))
}

/// The hunk that replaces a line, or that puts lines into a gap.
fn covering(hunks: &[Hunk], mark: Mark) -> Option<&Hunk> {
    let (Mark::Line(line) | Mark::Gap(line)) = mark;
    hunks[..hunks.partition_point(|hunk| hunk.old.start <= line)].last().filter(|hunk| match mark {
        Mark::Line(_) => line < hunk.old.end,
        Mark::Gap(_) => line <= hunk.old.end && hunk.new.len() > hunk.old.len(),
    })
}

fn marks(hunks: &[Hunk]) -> impl Iterator<Item = Mark> {
    hunks.iter().flat_map(|hunk| {
        hunk.new.clone().map(Mark::Line).chain(hunk.new.is_empty().then_some(Mark::Gap(hunk.new.start)))
    })
}

fn follow(hunks: &[Hunk], mark: Mark) -> Option<Mark> {
    match mark {
        Mark::Line(line) => lines::follow(hunks, line).map(Mark::Line),
        Mark::Gap(0) => Some(mark),
        // A gap goes with the line above it, or failing that the one below.
        Mark::Gap(line) => {
            lines::follow(hunks, line - 1).map(|above| above + 1).or(lines::follow(hunks, line)).map(Mark::Gap)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(lines: &str) -> Vec<u8> {
        lines.bytes().flat_map(|line| [line, b'\n']).collect()
    }

    #[test]
    fn lines_are_given_as_the_file_stands_now() {
        let current = text("NNaXcY");
        let mut authorship = Authorship::new(&text("abcd"), &current);
        assert_eq!(authorship.claim(&text("aXcZ"), &text("aXcY")), Marks(vec![Mark::Line(5)]));
        assert_eq!(authorship.claim(&text("abcd"), &text("aXcZ")), Marks(vec![Mark::Line(3)]));
        assert!(!authorship.is_exhausted());
    }

    #[test]
    fn committed_and_reverted_lines_are_nobodys() {
        let current = text("aXcd");
        assert_eq!(Authorship::new(&text("aXcd"), &current).claim(&text("abcd"), &text("aXcY")), Marks::default());
    }

    #[test]
    fn a_deletion_is_live_until_it_is_committed() {
        let current = text("Nacd");
        assert_eq!(
            Authorship::new(&text("abcd"), &current).claim(&text("abcd"), &text("acd")),
            Marks(vec![Mark::Gap(2)])
        );
        assert_eq!(Authorship::new(&text("acd"), &current).claim(&text("abcd"), &text("acd")), Marks::default());
    }

    #[test]
    fn places_carry_over_to_another_version() {
        let theirs = text("aXceY");
        let made = Marks::between(&text("abcde"), &theirs);
        assert_eq!(made.seen_in(&theirs, &text("NNabcdeZZ")).to_string(), "lines 4, 6, 8-9");
        assert_eq!(made.clone().missing_from(&theirs, &text("NaXcdeY")), Marks(vec![Mark::Gap(3)]));
        assert_eq!(made.missing_from(&theirs, &text("aXZeY")), Marks::default());
    }

    #[test]
    fn line_endings_make_no_difference() {
        assert!(Authorship::new(b"a\nb\n", b"a\r\nb\r\n").is_exhausted());
    }
}
