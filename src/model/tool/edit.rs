//! Working out what an edit tool did, so that only that is put down to its peer.

use std::path::PathBuf;

use gix::bstr::ByteSlice;

use super::patch::Chunk;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// One file's part in an edit tool's call.
#[derive(Clone, Debug, PartialEq)]
pub struct FileEdit {
    /// Absolute, or relative to the session's directory.
    pub path: PathBuf,
    pub operation: Operation,
    /// The text that the tool says it started from.
    pub original: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Write(String),
    Replace(Vec<Replacement>),
    Patch {
        chunks: Vec<Chunk>,
        /// The file that is patched and moved here.
        from: Option<PathBuf>,
    },
    Delete,
    /// The input does not say.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
    pub all: bool,
}

impl FileEdit {
    pub fn new(path: impl Into<PathBuf>, operation: Operation) -> Self {
        Self { path: path.into(), operation, original: None }
    }
}

/// What an operation leaves at its path.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Text(Vec<u8>),
    Deleted,
    Unknown,
}

impl Operation {
    /// The result of applying this to `source`, in the line endings that it has.
    pub fn apply(&self, source: &[u8]) -> Outcome {
        let edited = match self {
            Self::Write(text) => return Outcome::Text(text.as_bytes().into()),
            Self::Delete => return Outcome::Deleted,
            Self::Unknown => None,
            Self::Replace(replacements) => {
                let apply_all = |text| replacements.iter().try_fold(text, |text: Vec<u8>, it| it.apply(&text));
                let is_crlf = source.contains_str("\r\n");
                let exact = apply_all(source.into()).filter(|_| !is_crlf);
                exact
                    .or_else(|| Some(restyled(&apply_all(plain(source))?, source)))
                    .or_else(|| apply_all(source.into()))
            }
            Self::Patch { chunks, .. } => super::patch::apply(chunks, &plain(source)).map(|it| restyled(&it, source)),
        };
        edited.map_or(Outcome::Unknown, Outcome::Text)
    }

    /// Whether applying this to `source` accounts for all of `result`.
    ///
    /// Tools differ in how they treat line endings, a byte-order mark and the last line break. Those are the tool's doing.
    pub fn explains(&self, source: &[u8], result: Option<&[u8]>) -> bool {
        match (self.apply(source), result) {
            (Outcome::Text(expected), Some(result)) => {
                reads_the_same(&expected, result)
                    || self.deleted_whole_lines(source).is_some_and(|it| reads_the_same(&it, result))
            }
            (outcome, result) => outcome == Outcome::Deleted && result.is_none(),
        }
    }

    /// Claude Code takes the line break along when a replacement is empty.
    fn deleted_whole_lines(&self, source: &[u8]) -> Option<Vec<u8>> {
        let Self::Replace(replacements) = self else { return None };
        replacements.iter().try_fold(plain(source), |text, it| {
            let old = if it.new.is_empty() { format!("{}\n", it.old) } else { it.old.clone() };
            Replacement { old, ..it.clone() }.apply(&text)
        })
    }
}

impl Replacement {
    fn apply(&self, text: &[u8]) -> Option<Vec<u8>> {
        if self.old.is_empty() {
            return text.trim().is_empty().then(|| self.new.as_bytes().into());
        }
        let limit = if self.all { usize::MAX } else { 1 };
        text.contains_str(&self.old).then(|| text.replacen(&self.old, &self.new, limit))
    }
}

pub fn reads_the_same(a: &[u8], b: &[u8]) -> bool {
    let bare = |text| {
        let mut text = plain(text);
        text.pop_if(|last| *last == b'\n');
        text
    };
    // A client reads bytes that are not UTF-8 as replacement characters.
    a == b || bare(a).to_str_lossy() == bare(b).to_str_lossy()
}

/// With LF endings and no byte-order mark, as clients hold text in memory.
fn plain(text: &[u8]) -> Vec<u8> {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}

/// `text` with the byte-order mark and the usual line ending of `model`.
pub fn restyled(text: &[u8], model: &[u8]) -> Vec<u8> {
    let is_crlf = model.find_iter("\r\n").count() * 2 > model.find_iter("\n").count();
    let text = if is_crlf { plain(text).replace("\n", "\r\n") } else { plain(text) };
    [if model.starts_with(BOM) { BOM } else { b"" }, &text].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(old: &str, new: &str) -> Operation {
        Operation::Replace(vec![Replacement { old: old.into(), new: new.into(), all: false }])
    }

    #[test]
    fn a_replacement_keeps_the_files_line_endings() {
        assert_eq!(replace("a\nb", "x\ny").apply(b"a\r\nb\r\nc\r\n"), Outcome::Text(b"x\r\ny\r\nc\r\n".into()));
        assert_eq!(replace("z", "y").apply(b"a\n"), Outcome::Unknown);
    }

    #[test]
    fn only_the_tools_own_habits_are_explained() {
        assert!(replace("b", "").explains(b"a\nb\nc\n", Some(b"a\nc\n")));
        assert!(replace("b", "x").explains(b"a\r\nb\nc\r\n", Some(b"a\nx\nc\n")));
        assert!(!replace("b", "x").explains(b"a\nb\nc\n", Some(b"a\nx\n  c\n")));
    }
}
