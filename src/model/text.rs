//! Text that people and agents write: its limits, and how it stays mere text wherever it is shown.

use std::borrow::Cow;
use std::fmt::Display;

use super::refusal::Refusal;
use super::secrets;

pub const MAX_TITLE_BYTES: usize = 500;
pub const MAX_TEXT_BYTES: usize = 64 * 1024;
pub const MAX_REQUEST_BYTES: usize = 1 << 20;
pub const MAX_LIST_ITEMS: usize = 1000;

/// Readies text for the log: within its limit, and with secrets masked.
pub fn admit(what: &'static str, text: &str, limit: usize) -> Result<String, Refusal> {
    admit_len(what, text.len(), limit).map(|()| secrets::mask(text))
}

pub fn admit_len(what: &'static str, bytes: usize, limit: usize) -> Result<(), Refusal> {
    if bytes > limit { Err(Refusal::TooLong { what, limit, unit: "bytes" }) } else { Ok(()) }
}

/// As [`admit`], for text that must say something.
pub fn require(what: &'static str, text: &str, limit: usize) -> Result<String, Refusal> {
    if text.trim().is_empty() { Err(Refusal::Empty(what)) } else { admit(what, text, limit) }
}

/// Only a hash of a request's key is stored, so a key can be anything without being masked.
pub fn key(key: &str) -> Result<String, Refusal> {
    require("the key", key, MAX_TITLE_BYTES).map(|_| digest(key))
}

pub fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].into()
}

pub fn admit_count(what: &'static str, count: usize) -> Result<(), Refusal> {
    if count > MAX_LIST_ITEMS { Err(Refusal::TooLong { what, limit: MAX_LIST_ITEMS, unit: "items" }) } else { Ok(()) }
}

/// As [`admit`], for a list of short items.
pub fn admit_each(what: &'static str, items: &[String]) -> Result<Vec<String>, Refusal> {
    admit_count(what, items.len())?;
    items.iter().map(|item| admit(what, item, MAX_TITLE_BYTES)).collect()
}

/// Characters that could end a line, move a cursor or reorder what is shown.
fn is_active(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with every active character spelt out as an escape.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// Another's words inside one of ahub's sentences. They cannot close the quotes or start a line.
pub fn quoted(text: &str) -> String {
    quoted_up_to(text, 120)
}

pub fn quoted_up_to(text: &str, characters: usize) -> String {
    format!("\"{}\"", inert(&shortened(text, characters).replace('\\', "\\\\").replace('"', "\\\"")))
}

/// At most `limit` characters, the last of them an ellipsis if any were cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    let mut rest = text.char_indices().skip(limit.saturating_sub(1));
    match (rest.next(), rest.next()) {
        (Some((cut, _)), Some(_)) => format!("{}…", &text[..cut]).into(),
        _ => text.into(),
    }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// As [`list`], naming only the first few.
pub fn some_of<T: Display>(items: &[T]) -> String {
    const SHOWN: usize = 8;
    match items.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", list(&items[..SHOWN])),
        _ => list(items),
    }
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A span of time in its largest whole unit: "5s", "3m", "2h", "4d".
pub fn span(seconds: i64) -> String {
    match seconds.max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86_400 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86_400),
    }
}

/// Defines an enum whose variants each have one word, the same in the log, in JSON and on the command line.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $crate::model::text::Words for $name {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::model::text::Words::word(*self))
            }
        }
    };
}
pub(crate) use words;

pub trait Words: Copy + 'static {
    const ALL: &[Self];

    fn word(self) -> &'static str;

    /// In any letter case, with `-` for `_`.
    fn from_word(text: &str) -> Option<Self> {
        let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
        Self::ALL.iter().copied().find(|it| it.word().bytes().map(fold).eq(text.trim().bytes().map(fold)))
    }

    fn words() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|it| it.word())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_cannot_leave_its_quotes_or_its_line() {
        assert_eq!(quoted("a\" b\n[ahub] \u{1b}[2J\u{202e}"), r#""a\" b\n[ahub] \u{1b}[2J\u{202e}""#);
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shortened("ääää", 4), "ääää");
        assert_eq!(shortened("äääää", 4), "äää…");
    }
}
