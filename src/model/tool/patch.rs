//! The patch format of Codex's `apply_patch` tool.

use gix::bstr::ByteSlice;

use super::edit::{FileEdit, Operation};
use crate::model::lines;

/// One `@@` section. It has no line numbers: its place is found by searching on from the previous one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    /// A line to pass before searching, such as a function's first.
    anchor: Option<String>,
    /// Each line with its sign: ` `, `-` or `+`.
    pub lines: Vec<(char, String)>,
    at_end: bool,
}

/// The files that a patch names. Anything that is not understood is skipped, and the tool will refuse it.
pub fn parse(patch: &str) -> Vec<FileEdit> {
    let mut edits: Vec<FileEdit> = Vec::new();
    for line in patch.lines() {
        let is_in_update = matches!(edits.last(), Some(FileEdit { operation: Operation::Patch { .. }, .. }));
        // Within an update, a line that starts with a space is context whatever follows.
        let directive = if is_in_update { line.trim_end() } else { line.trim() };
        let argument = |name: &str| directive.strip_prefix(name).map(str::trim);
        if let Some(path) = argument("*** Add File:") {
            edits.push(FileEdit::new(path, Operation::Write(String::new())));
        } else if let Some(path) = argument("*** Delete File:") {
            edits.push(FileEdit::new(path, Operation::Delete));
        } else if let Some(path) = argument("*** Update File:") {
            edits.push(FileEdit::new(path, Operation::Patch { chunks: Vec::new(), from: None }));
        } else if let Some(path) = argument("*** Move to:").filter(|_| is_in_update) {
            let source = edits.last_mut().expect("an update is open");
            if source.path != std::path::Path::new(path) {
                source.operation = Operation::Delete;
                let from = Some(source.path.clone());
                edits.push(FileEdit::new(path, Operation::Patch { chunks: Vec::new(), from }));
            }
        } else if directive == "*** End Patch" {
            break;
        } else if let Some(edit) = edits.last_mut() {
            extend(&mut edit.operation, line);
        }
    }
    edits
}

fn extend(operation: &mut Operation, line: &str) {
    match operation {
        Operation::Write(text) => text.extend(line.strip_prefix('+').into_iter().flat_map(|line| [line, "\n"])),
        Operation::Patch { chunks, .. } => {
            if let Some(anchor) = line.strip_prefix("@@") {
                let anchor = Some(anchor.strip_prefix(' ').unwrap_or(anchor)).filter(|it| !it.trim().is_empty());
                chunks.push(Chunk { anchor: anchor.map(Into::into), ..Chunk::default() });
                return;
            }
            if chunks.is_empty() {
                chunks.push(Chunk::default());
            }
            let chunk = chunks.last_mut().expect("there is one");
            match line.chars().next() {
                Some(sign @ (' ' | '-' | '+')) => chunk.lines.push((sign, line[1..].into())),
                None => chunk.lines.push((' ', String::new())),
                Some(_) => chunk.at_end |= line.trim_end() == "*** End of File",
            }
        }
        _ => {}
    }
}

/// `None` if a chunk's lines are not found. `text` has LF endings.
pub fn apply(chunks: &[Chunk], text: &[u8]) -> Option<Vec<u8>> {
    if chunks.is_empty() {
        return Some(text.into());
    }
    let source = lines::split_bare(text);
    let (mut result, mut appended) = (Vec::new(), Vec::new());
    let (mut copied, mut from) = (0, 0);
    for chunk in chunks {
        if let Some(anchor) = &chunk.anchor {
            from = seek(&source, &[anchor.as_bytes()], from, false)? + 1;
        }
        let side = |other: char| chunk.lines.iter().filter(|it| it.0 != other).map(|it| it.1.as_bytes()).collect();
        let (mut old, mut new): (Vec<_>, Vec<_>) = (side('+'), side('-'));
        if old.is_empty() {
            appended.append(&mut new);
            continue;
        }
        let start = seek(&source, &old, from, chunk.at_end).or_else(|| {
            // A blank line at the end of a chunk may only be separating it from the next.
            old.pop_if(|last| last.is_empty())?;
            new.pop_if(|last| last.is_empty());
            seek(&source, &old, from, chunk.at_end)
        })?;
        result.extend_from_slice(&source[copied..start]);
        result.append(&mut new);
        copied = start + old.len();
        from = copied;
    }
    let all = result.into_iter().chain(source[copied..].iter().copied()).chain(appended);
    Some(all.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat())
}

type Trim = fn(&[u8]) -> &[u8];

/// Looks for an exact match first, then ignores trailing and then all surrounding white space, as the tool does.
fn seek(source: &[&[u8]], wanted: &[&[u8]], from: usize, at_end: bool) -> Option<usize> {
    let last = source.len().checked_sub(wanted.len())?;
    let trims: [Trim; 3] = [|line| line, <[u8]>::trim_end, <[u8]>::trim];
    trims.into_iter().find_map(|trim| {
        let matches_at = |&start: &usize| source[start..].iter().zip(wanted).all(|(a, b)| trim(a) == trim(b));
        (if at_end { last.max(from) } else { from }..=last).find(matches_at)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::tool::edit::Outcome;

    #[test]
    fn every_file_of_a_patch_is_found() {
        let edits = parse(
            "*** Begin Patch\n*** Add File: new.txt\n+one\n*** Delete File: old.txt\n\
             *** Update File: a.txt\n*** Move to: b.txt\n@@\n-x\n+y\n *** Add File: context.txt\n*** End Patch\n",
        );
        let paths: Vec<_> = edits.iter().map(|edit| edit.path.to_str().unwrap()).collect();
        assert_eq!(paths, ["new.txt", "old.txt", "a.txt", "b.txt"]);
        assert_eq!(edits[0].operation, Operation::Write("one\n".into()));
        assert_eq!(edits[2].operation, Operation::Delete);
    }

    #[test]
    fn chunks_are_placed_by_anchor_and_context() {
        let edits = parse("*** Update File: a\n@@ fn b\n-  x\n+  y\n\n@@\n-x\n+z\n*** End of File\n@@\n+tail\n");
        let source = b"fn a\n  x\nfn b\n  x \nx\nx";
        assert_eq!(edits[0].operation.apply(source), Outcome::Text(b"fn a\n  x\nfn b\n  y\nx\nz\ntail\n".into()));
        assert_eq!(edits[0].operation.apply(b"other\n"), Outcome::Unknown);
    }
}
