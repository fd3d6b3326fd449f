//! Taking one change out of a file that may have changed since.

use std::ops::Range;

use crate::model::content::Mode;
use crate::model::lines::{self, Hunk};

/// A file's bytes and mode, or `None` if there is no file.
pub type Version = Option<(Vec<u8>, Mode)>;

/// Later work is in the way. The lines are those of the current text, where lines mean anything.
#[derive(Debug, Default, PartialEq)]
pub struct Clash(pub Vec<usize>);

/// `current` without the change from `before` to `after`: a three-way merge with `after` as the base.
pub fn revert(before: &Version, after: &Version, current: &Version) -> Result<Version, Clash> {
    if let Some(whole) = pick(before, after, current) {
        return Ok(whole.clone());
    }
    let (Some((before, old_mode)), Some((after, new_mode)), Some((current, mode))) = (before, after, current) else {
        // The change created a file that has been edited since, or one side has deleted it.
        let edited = after.as_ref().zip(current.as_ref()).map(|(after, current)| changed_lines(&after.0, &current.0));
        return Err(Clash(edited.unwrap_or_default()));
    };
    if [old_mode, new_mode, mode].contains(&&Mode::Symlink) {
        return Err(Clash::default());
    }
    let mode = *pick(old_mode, new_mode, mode).ok_or_else(Clash::default)?;
    match pick(before, after, current) {
        Some(whole) => Ok(Some((whole.clone(), mode))),
        None if [before, after, current].iter().any(|text| lines::is_binary(text)) => Err(Clash::default()),
        None => Ok(Some((merge_lines(before, after, current)?, mode))),
    }
}

/// The merge, if at most one side differs from the base or both agree.
fn pick<'a, T: PartialEq>(before: &'a T, after: &T, current: &'a T) -> Option<&'a T> {
    if current == after { Some(before) } else { (before == after || before == current).then_some(current) }
}

/// The lines of `new` that differ from `old`. A deletion counts as the line that follows it.
pub fn changed_lines(old: &[u8], new: &[u8]) -> Vec<usize> {
    if lines::is_binary(new) {
        return Vec::new();
    }
    let new = lines::split(new);
    lines::hunks(&lines::split(old), &new).iter().flat_map(|hunk| at_least_one(&hunk.new, new.len())).collect()
}

fn at_least_one(range: &Range<usize>, total: usize) -> Range<usize> {
    if range.is_empty() {
        range.start.min(total.saturating_sub(1))..(range.start + 1).min(total)
    } else {
        range.clone()
    }
}

/// One side's hunk against the base, with the lines that it puts there.
struct Edit<'a> {
    hunk: Hunk,
    lines: &'a [&'a [u8]],
    is_later_work: bool,
}

impl Edit<'_> {
    /// Whether the same text would result with the hunk a line higher or lower, which makes its place a guess.
    fn can_slide(&self, base: &[&[u8]]) -> bool {
        let Range { start, end } = self.hunk.old;
        let moved = match (start == end, self.lines.is_empty()) {
            (true, _) => self.lines,
            (false, true) => &base[start..end],
            (false, false) => return false,
        };
        moved.first() == base.get(end) || start.checked_sub(1).is_some_and(|above| moved.last() == base.get(above))
    }
}

/// Unlike git's merge, this allows the two sides to change neighbouring lines, provided that their order is beyond doubt.
fn merge_lines(before: &[u8], after: &[u8], current: &[u8]) -> Result<Vec<u8>, Clash> {
    let (before, base, current) = (lines::split(before), lines::split(after), lines::split(current));
    let mut edits = Vec::new();
    for (side, is_later_work) in [(&before, false), (&current, true)] {
        let hunks = lines::hunks(&base, side).into_iter();
        edits.extend(hunks.map(|hunk| Edit { lines: &side[hunk.new.clone()], hunk, is_later_work }));
    }
    edits.sort_by_key(|edit| (edit.hunk.old.start, edit.hunk.old.end, !edit.is_later_work));
    // Someone has already taken that part back by hand.
    edits.dedup_by(|b, a| a.hunk.old == b.hunk.old && a.lines == b.lines);

    let mut clashes = Vec::new();
    for (index, first) in edits.iter().enumerate() {
        for second in edits[index + 1..].iter().take_while(|it| it.hunk.old.start <= first.hunk.old.end) {
            if first.is_later_work != second.is_later_work && collide(first, second, &base) {
                let later = if first.is_later_work { first } else { second };
                clashes.extend(at_least_one(&later.hunk.new, current.len()));
            }
        }
    }
    let is_clean = clashes.is_empty() && edits.windows(2).all(|pair| pair[0].hunk.old.end <= pair[1].hunk.old.start);
    if !is_clean {
        return Err(Clash(clashes));
    }

    let (mut merged, mut at) = (Vec::new(), 0);
    for edit in &edits {
        merged.extend_from_slice(&base[at..edit.hunk.old.start]);
        merged.extend_from_slice(edit.lines);
        at = edit.hunk.old.end;
    }
    merged.extend_from_slice(&base[at..]);
    // A line that once ended the file without a line break would now run into the next one.
    if merged.iter().rev().skip(1).any(|line| !line.ends_with(b"\n")) {
        return Err(Clash(vec![current.len().saturating_sub(1)]));
    }
    Ok(merged.concat())
}

/// For edits that overlap or touch, with `first` starting no later than `second`.
fn collide(first: &Edit<'_>, second: &Edit<'_>, base: &[&[u8]]) -> bool {
    let (a, b) = (&first.hunk.old, &second.hunk.old);
    b.start < a.end || (a.is_empty() && b.is_empty()) || first.can_slide(base) || second.can_slide(base)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a line.
    fn version(lines: &str) -> Version {
        (lines != "-").then(|| (lines.bytes().flat_map(|line| [line, b'\n']).collect(), Mode::File))
    }

    fn undo(before: &str, after: &str, current: &str) -> Result<Version, Clash> {
        revert(&version(before), &version(after), &version(current))
    }

    #[test]
    fn later_work_stays_even_on_the_next_line() {
        assert_eq!(undo("abcde", "aXcde", "aXcdY"), Ok(version("abcdY")));
        assert_eq!(undo("abc", "aXc", "aXY"), Ok(version("abY")));
        assert_eq!(undo("ac", "aXc", "aXYc"), Ok(version("aYc")));
        assert_eq!(undo("abc", "ac", "aY"), Ok(version("abY")));
    }

    #[test]
    fn a_part_already_taken_back_is_left_alone() {
        assert_eq!(undo("abcde", "XbcdY", "abcdY"), Ok(version("abcde")));
    }

    #[test]
    fn later_work_on_the_same_lines_clashes() {
        assert_eq!(undo("abc", "aXc", "ZaYc"), Err(Clash(vec![2])));
        assert_eq!(undo("ad", "aXYd", "aXZYd"), Err(Clash(vec![2])));
        assert_eq!(undo("-", "ab", "abc"), Err(Clash(vec![2])));
        assert_eq!(undo("a", "X", "-"), Err(Clash(vec![])));
        assert_eq!(undo("a", "X", ""), Err(Clash(vec![])));
    }

    #[test]
    fn a_doubtful_order_clashes() {
        assert_eq!(undo("abc", "ac", "aYc"), Err(Clash(vec![1])));
        assert!(undo("axb", "axxb", "axxY").is_err());
    }

    #[test]
    fn a_restored_last_line_never_joins_the_next() {
        let text = |text: &str| Some((text.into(), Mode::File));
        assert!(revert(&text("x"), &text("x\ny\n"), &text("x\ny\nz\n")).is_err());
    }

    #[test]
    fn a_mode_is_reverted_apart_from_the_text() {
        let executable = |lines| version(lines).map(|(text, _)| (text, Mode::Executable));
        assert_eq!(revert(&version("a"), &executable("a"), &executable("b")), Ok(version("b")));
        assert_eq!(revert(&version("a"), &version("X"), &executable("X")), Ok(executable("a")));
    }
}
