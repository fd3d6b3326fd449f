//! Text that may quote the project's files, such as a check's output. Events can travel, so they hold only a token
//! for it, and the text stays in the clone where it was made.

use std::borrow::Cow;

use super::decision::Decision;
use super::state::State;

/// The shards under this directory are plain files of one clone, and not part of any checkpoint.
pub const EXCERPTS: &str = "excerpts";
const OPENING: &str = "[excerpt ";
const NAME_BYTES: usize = 24;

pub struct Excerpt {
    pub name: String,
    pub text: String,
}

impl Decision<'_> {
    pub(super) fn keep_at_home(&mut self, text: String) -> String {
        if text.is_empty() {
            return text;
        }
        let name = blake3::hash(text.as_bytes()).to_hex()[..NAME_BYTES].to_owned();
        let token = format!("{OPENING}{name}]");
        self.excerpts.push(Excerpt { name, text });
        token
    }
}

impl State {
    /// `text` with its last token, if it has one, replaced by what that stands for.
    pub fn with_excerpt<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let parts = text.rsplit_once(OPENING).and_then(|(before, rest)| Some((before, rest.split_once(']')?)));
        let is_name = |name: &str| name.len() == NAME_BYTES && name.bytes().all(|it| it.is_ascii_hexdigit());
        let Some((before, (name, after))) = parts.filter(|(_, (name, _))| is_name(name)) else { return text.into() };
        let excerpt = self.rows.whole_shard(&format!("{EXCERPTS}/{name}"));
        let excerpt = if excerpt.is_empty() { "(kept in the clone where it ran)" } else { &excerpt };
        [before, excerpt, after].concat().into()
    }
}
