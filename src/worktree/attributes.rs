//! What git would do to a file between the disk and its blob. No filter program is ever run.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gix::attrs::search::{MetadataCollection, Outcome};
use gix::attrs::{Search, State, StateRef};
use gix::bstr::{BStr, ByteSlice};
use gix::filter::plumbing::eol::Stats;

use super::repository::Config;

/// The `.gitattributes` files in force in one directory. They are parsed only if they could matter.
#[derive(Default)]
pub struct Attributes {
    /// From the weakest to the strongest.
    files: Vec<Arc<Source>>,
    may_filter: bool,
    parsed: OnceLock<(Search, MetadataCollection)>,
}

struct Source {
    path: PathBuf,
    text: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    /// At most the line endings change.
    None,
    Lfs,
    /// A driver, `ident` or an encoding, so the blob says nothing certain about the disk.
    Opaque,
}

#[derive(Clone, Copy)]
pub struct LineEndings {
    /// Only content that looks like text is converted.
    auto: bool,
    crlf: bool,
}

impl Attributes {
    /// Adds a file whose patterns are relative to `dir`. It outranks all but the `outranked_by` strongest.
    pub fn with(&self, dir: &BStr, text: Vec<u8>, outranked_by: usize) -> Self {
        let may_filter = self.may_filter || ["filter", "ident", "encoding"].iter().any(|word| text.contains_str(word));
        let mut files = self.files.clone();
        let path = dir.to_path_lossy().join(".gitattributes");
        files.insert(files.len() - outranked_by, Arc::new(Source { path, text }));
        Self { files, may_filter, parsed: OnceLock::new() }
    }

    pub fn filter(&self, path: &BStr, config: &Config) -> Filter {
        if !self.may_filter {
            return Filter::None;
        }
        let [driver, ident, encoding] = self.states(path, ["filter", "ident", "working-tree-encoding"], config);
        match (driver.as_ref(), ident, encoding) {
            (StateRef::Value(name), ..) if name.as_bstr() == "lfs" => Filter::Lfs,
            (StateRef::Value(_), ..) | (_, State::Set, _) | (.., State::Value(_)) => Filter::Opaque,
            _ => Filter::None,
        }
    }

    /// `None` if git leaves this file's line endings alone.
    pub fn line_endings(&self, path: &BStr, config: &Config) -> Option<LineEndings> {
        let [text, legacy, eol] = self.states(path, ["text", "crlf", "eol"], config);
        let text = if text == State::Unspecified { legacy } else { text };
        let is = |state: &State, value: &str| state.as_ref().as_bstr().is_some_and(|it| it == value);
        let has_eol = is(&eol, "crlf") || is(&eol, "lf");
        let auto = match text {
            State::Unset => return None,
            State::Unspecified if !has_eol => config.auto_text.then_some(true)?,
            _ => is(&text, "auto"),
        };
        Some(LineEndings { auto, crlf: if has_eol { is(&eol, "crlf") } else { config.crlf && !is(&text, "input") } })
    }

    fn states<const N: usize>(&self, path: &BStr, names: [&str; N], config: &Config) -> [State; N] {
        let (search, collection) = self.parsed.get_or_init(|| {
            let mut collection = MetadataCollection::default();
            let no_files: [PathBuf; 0] = [];
            let mut search = Search::new_globals(no_files, &mut Vec::new(), &mut collection).unwrap_or_default();
            for Source { path, text } in self.files.iter().map(Arc::as_ref) {
                let allow_macros = path.parent() == Some(Path::new(""));
                // This fails only for a path with no parent.
                let _ =
                    search.add_patterns_buffer(text, path.clone(), Some("".as_ref()), &mut collection, allow_macros);
            }
            (search, collection)
        });
        let mut outcome = Outcome::default();
        outcome.initialize_with_selection(collection, names);
        search.pattern_matching_relative_path(path, config.case, Some(false), &mut outcome);
        let mut states = outcome.iter_selected().map(|found| found.assignment.state.to_owned());
        std::array::from_fn(|_| states.next().unwrap_or(State::Unspecified))
    }
}

impl LineEndings {
    /// Whether `git add` would turn the CRLFs of `text` into LFs, given the blob that it replaces.
    pub fn would_normalize(self, text: &[u8], replaced: impl FnOnce() -> Option<Vec<u8>>) -> bool {
        let stats = Stats::from_bytes(text);
        let is_left_alone = || stats.is_binary() || replaced().is_some_and(|old| old.contains_str("\r\n"));
        stats.crlf > 0 && !(self.auto && is_left_alone())
    }

    /// What a checkout of `blob` writes, if that is something else.
    pub fn check_out(self, blob: &[u8]) -> Option<Vec<u8>> {
        let stats = Stats::from_bytes(blob);
        let is_left_alone = self.auto && (stats.is_binary() || stats.crlf > 0);
        (self.crlf && stats.lone_lf > 0 && !is_left_alone).then(|| to_crlf(&to_lf(blob)))
    }
}

pub fn to_lf(text: &[u8]) -> Vec<u8> {
    text.replace("\r\n", "\n")
}

pub fn to_crlf(text: &[u8]) -> Vec<u8> {
    text.replace("\n", "\r\n")
}
