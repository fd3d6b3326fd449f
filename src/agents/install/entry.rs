//! Something of ahub's inside a file that belongs to someone else.

use super::Program;

const BOM: &str = "\u{feff}";

/// Implementations see text with no byte-order mark and, unless the file mixes them, with `\n` line endings.
pub trait Entry {
    /// What the entry is, for the person to read.
    fn purpose(&self) -> &'static str;

    /// The text with exactly one up-to-date copy of the entry. An absent file is an empty text.
    fn add(&self, text: &str, program: &Program) -> Result<String, Malformed>;

    /// The text without the entry, whichever version of ahub wrote it.
    fn remove(&self, text: &str) -> Result<String, Malformed>;

    /// The program that the entry in this text runs.
    fn program(&self, _text: &str) -> Option<Program> {
        None
    }
}

impl dyn Entry {
    /// As [`Entry::add`], keeping the file's byte-order mark and line endings.
    pub fn add_to_file(&self, content: &str, program: &Program) -> Result<String, Malformed> {
        keeping_style(content, |text| self.add(text, program))
    }

    pub fn remove_from_file(&self, content: &str) -> Result<String, Malformed> {
        keeping_style(content, |text| self.remove(text))
    }

    pub fn program_in_file(&self, content: &str) -> Option<Program> {
        self.program(without_bom(content))
    }
}

/// An entry whose file, if it has to be made, starts as `seed`.
pub struct Seeded<E> {
    pub seed: &'static str,
    pub entry: E,
}

impl<E: Entry> Entry for Seeded<E> {
    fn purpose(&self) -> &'static str {
        self.entry.purpose()
    }

    fn add(&self, text: &str, program: &Program) -> Result<String, Malformed> {
        self.entry.add(if text.is_empty() { self.seed } else { text }, program)
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        self.entry.remove(text)
    }

    fn program(&self, text: &str) -> Option<Program> {
        self.entry.program(text)
    }
}

pub(super) fn without_bom(content: &str) -> &str {
    content.strip_prefix(BOM).unwrap_or(content)
}

fn keeping_style(content: &str, edit: impl FnOnce(&str) -> Result<String, Malformed>) -> Result<String, Malformed> {
    let text = without_bom(content);
    let bom = &content[..content.len() - text.len()];
    let is_crlf = text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count();
    let edited = if is_crlf { edit(&text.replace("\r\n", "\n"))?.replace('\n', "\r\n") } else { edit(text)? };
    Ok(format!("{bom}{edited}"))
}

/// Why a file cannot be edited safely.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct Malformed {
    pub line: usize,
    pub reason: String,
}

impl Malformed {
    /// A fault that follows the text `before`.
    pub fn after(before: impl AsRef<[u8]>, reason: impl Into<String>) -> Self {
        Self { line: before.as_ref().split(|&byte| byte == b'\n').count(), reason: reason.into() }
    }
}
