//! Comparing texts line by line.

use std::fmt;
use std::ops::Range;

use gix::diff::blob::{Algorithm, Diff, InternedInput};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Lines `old` of one text became lines `new` of another. Lines count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Each line with its ending.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    gix::bstr::ByteSlice::lines_with_terminator(text).collect()
}

/// Each line without its ending, for comparing what git stores with what is on disk.
pub fn split_bare(text: &[u8]) -> Vec<&[u8]> {
    gix::bstr::ByteSlice::lines(text).collect()
}

/// git's own test.
pub fn is_binary(text: &[u8]) -> bool {
    text[..text.len().min(8000)].contains(&0)
}

pub fn hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    if old == new {
        return Vec::new();
    }
    let mut input = InternedInput::default();
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Hunk { old: widen(hunk.before), new: widen(hunk.after) }).collect()
}

/// Where a line of the old text is in the new one, unless a hunk replaced it.
pub fn follow(hunks: &[Hunk], line: usize) -> Option<usize> {
    match hunks[..hunks.partition_point(|hunk| hunk.old.start <= line)].last() {
        Some(hunk) => line.checked_sub(hunk.old.end).map(|past| hunk.new.end + past),
        None => Some(line),
    }
}

/// Line ranges as people count them: from 1, with both ends included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineRanges(Vec<[usize; 2]>);

impl LineRanges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For a line that counts from 0.
    pub fn contains(&self, line: usize) -> bool {
        self.0.get(self.0.partition_point(|[_, last]| *last <= line)).is_some_and(|[first, _]| *first <= line + 1)
    }

    /// The lines, counting from 0.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|&[first, last]| first.saturating_sub(1)..last)
    }

    /// Whether any line is in both, or next to one in the other. With no lines to go by, it may be.
    pub fn adjoins(&self, other: &Self) -> bool {
        let adjoins = |[from, to]: &[usize; 2]| other.0.iter().any(|it| it[0] <= to + 1 && *from <= it[1] + 1);
        self.is_empty() || other.is_empty() || self.0.iter().any(adjoins)
    }

    /// " (lines 3-5)", or nothing if no line is known.
    pub fn in_brackets(&self) -> String {
        if self.is_empty() { String::new() } else { format!(" ({self})") }
    }
}

/// From lines that count from 0, in any order.
impl FromIterator<usize> for LineRanges {
    fn from_iter<I: IntoIterator<Item = usize>>(lines: I) -> Self {
        let mut lines = Vec::from_iter(lines);
        lines.sort_unstable();
        lines.dedup();
        Self(lines.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0] + 1, run[run.len() - 1] + 1]).collect())
    }
}

impl fmt::Display for LineRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |&[from, to]: &[usize; 2]| if from == to { from.to_string() } else { format!("{from}-{to}") };
        let noun = if matches!(self.0[..], [[from, to]] if from == to) { "line" } else { "lines" };
        write!(f, "{noun} {}", super::text::some_of(&self.0.iter().map(show).collect::<Vec<_>>()))
    }
}

/// The hunks of a unified diff, with three lines of context.
pub fn unified(old: &[u8], new: &[u8]) -> Vec<u8> {
    const CONTEXT: usize = 3;
    let (old, new) = (split(old), split(new));
    let mut out = Vec::new();
    for group in hunks(&old, &new).chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (above, below) = (first.old.start.min(CONTEXT), (old.len() - last.old.end).min(CONTEXT));
        let span = |start: usize, end: usize| {
            let (start, len) = (start - above, end + below - (start - above));
            format!("{},{len}", start + usize::from(len > 0))
        };
        out.extend(
            format!("@@ -{} +{} @@\n", span(first.old.start, last.old.end), span(first.new.start, last.new.end))
                .bytes(),
        );
        let mut push = |sign: u8, lines: &[&[u8]]| {
            for line in lines {
                out.push(sign);
                out.extend(*line);
                if !line.ends_with(b"\n") {
                    out.extend(b"\n\\ No newline at end of file\n");
                }
            }
        };
        let mut at = first.old.start - above;
        for hunk in group {
            push(b' ', &old[at..hunk.old.start]);
            push(b'-', &old[hunk.old.clone()]);
            push(b'+', &new[hunk.new.clone()]);
            at = hunk.old.end;
        }
        push(b' ', &old[at..at + below]);
    }
    out
}
