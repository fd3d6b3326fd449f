//! The files that a task claims or a command names: a path, a directory, or a glob matched by path component.

use std::fmt;

use gix::glob::wildmatch;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::path::RepoPath;

/// `{a,b}` groups beyond this many alternatives are taken literally.
const MAX_ALTERNATIVES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pattern(RepoPath);

impl From<RepoPath> for Pattern {
    fn from(path: RepoPath) -> Self {
        Self(path)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Pattern {
    pub fn everything() -> Self {
        Self(RepoPath::new("**").expect("a plain component"))
    }

    /// The path itself, if this has no wildcard.
    pub fn as_path(&self) -> Option<&RepoPath> {
        (!self.0.as_str().contains(['*', '?'])).then_some(&self.0)
    }

    /// Whether this matches `path`, or names a directory above it.
    pub fn covers(&self, path: &RepoPath) -> bool {
        path.is_within(&self.0) || self.any_form(|form| walk(form, &components(path.as_str()), Other::Path))
    }

    /// Whether this matches `path` itself.
    pub fn matches(&self, path: &RepoPath) -> bool {
        *path == self.0 || self.any_form(|form| walk(form, &components(path.as_str()), Other::ExactPath))
    }

    /// Whether some file could be covered by both.
    pub fn overlaps(&self, other: &Self) -> bool {
        // A pattern may be a file's own name too, as `[id].tsx` is.
        let is_nested = self.covers(&other.0) || other.covers(&self.0);
        if is_nested || (self.is_literal() && other.is_literal()) {
            return is_nested;
        }
        let (ours, theirs) = (self.forms(), other.forms());
        ours.iter().any(|ours| theirs.iter().any(|it| walk(&components(ours), &components(it), Other::Pattern)))
    }

    /// The leading components that have no wildcard. Whatever this covers lies within them.
    pub fn stem(&self) -> &str {
        let text = self.0.as_str();
        text.find(['*', '?', '[', '{']).map_or(text, |at| text[..at].rsplit_once('/').map_or("", |(dir, _)| dir))
    }

    /// The same files, as git names them.
    pub fn pathspecs(&self) -> Vec<String> {
        let globs = self.forms().into_iter().filter(|_| !self.is_literal()).map(|form| format!(":(top,glob){form}"));
        globs.chain([format!(":(top,literal){}", self.0)]).collect()
    }

    fn is_literal(&self) -> bool {
        !self.0.as_str().contains(['*', '?', '[', '{'])
    }

    fn any_form(&self, test: impl Fn(&[&str]) -> bool) -> bool {
        !self.is_literal() && self.forms().iter().any(|form| test(&components(form)))
    }

    /// The pattern with its `{a,b}` groups spelt out.
    fn forms(&self) -> Vec<String> {
        let mut forms = vec![String::new()];
        let mut rest = self.0.as_str();
        while let Some((head, (group, tail))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
            if forms.len() * group.split(',').count() > MAX_ALTERNATIVES {
                break;
            }
            forms = forms.iter().flat_map(|form| group.split(',').map(move |it| format!("{form}{head}{it}"))).collect();
            rest = tail;
        }
        forms.into_iter().map(|form| form + rest).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Other {
    ExactPath,
    Path,
    Pattern,
}

fn components(text: &str) -> Vec<&str> {
    text.split('/').collect()
}

fn is_glob(component: &str) -> bool {
    component.contains(['*', '?', '['])
}

/// Steps through both lists at once, with `**` standing for any number of components.
fn walk(ours: &[&str], theirs: &[&str], other: Other) -> bool {
    // Between two patterns nothing says which names are directories, so one with no extension is taken for one.
    let may_hold_more = |last: &str| match other {
        Other::ExactPath => false,
        Other::Path => !is_glob(last),
        Other::Pattern => !is_glob(last) && !last.trim_start_matches('.').contains('.'),
    };
    let mut seen = vec![false; (ours.len() + 1) * (theirs.len() + 1)];
    let mut pending = vec![(0, 0)];
    while let Some((i, j)) = pending.pop() {
        if std::mem::replace(&mut seen[i * (theirs.len() + 1) + j], true) {
            continue;
        }
        let (a, b) = (ours.get(i).copied(), theirs.get(j).copied());
        if a == Some("**") || (b == Some("**") && other == Other::Pattern) {
            pending.extend(a.map(|_| (i + 1, j)).into_iter().chain(b.map(|_| (i, j + 1))));
            continue;
        }
        match (a, b) {
            (None, None) => return true,
            (None, Some(_)) if may_hold_more(ours[i - 1]) => return true,
            (Some(_), None) if other == Other::Pattern && may_hold_more(theirs[j - 1]) => return true,
            (Some(a), Some(b)) if components_meet(a, b, other) => pending.push((i + 1, j + 1)),
            _ => {}
        }
    }
    false
}

fn components_meet(ours: &str, theirs: &str, other: Other) -> bool {
    let matches = |glob: &str, name: &str| wildmatch(glob.into(), name.into(), wildmatch::Mode::empty());
    match (is_glob(ours), other == Other::Pattern && is_glob(theirs)) {
        _ if ours == theirs => true,
        (false, false) => false,
        (true, false) => matches(ours, theirs),
        (false, true) => matches(theirs, ours),
        // Two globs can share a name unless their fixed starts or ends disagree.
        (true, true) => {
            let [(our_start, our_end), (their_start, their_end)] = [ours, theirs].map(|glob| {
                (glob.split(['*', '?', '[']).next().unwrap_or(""), glob.rsplit(['*', '?', ']']).next().unwrap_or(""))
            });
            (our_start.starts_with(their_start) || their_start.starts_with(our_start))
                && (our_end.ends_with(their_end) || their_end.ends_with(our_end))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> Pattern {
        RepoPath::new(text).unwrap().into()
    }

    #[test]
    fn patterns_cover_by_component() {
        for (text, path, expected) in [
            ("src", "src/a/b.rs", true),
            ("src/auth", "src/authors.rs", false),
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("src/**", "src/a/b.rs", true),
            ("**/*.md", "README.md", true),
            ("crates/*/src", "crates/a/src/lib.rs", true),
            ("src/{a,b}.rs", "src/b.rs", true),
            ("app/[id]/page.tsx", "app/[id]/page.tsx", true),
        ] {
            assert_eq!(pattern(text).covers(&RepoPath::new(path).unwrap()), expected, "{text} and {path}");
        }
    }

    #[test]
    fn overlap_is_symmetric_and_by_component() {
        for (a, b, expected) in [
            ("src", "src/a.rs", true),
            ("src/a", "src/ab", false),
            ("src/**", "src/a/*.rs", true),
            ("src/*.rs", "src/*.md", false),
            ("src/a*", "src/*.rs", true),
            ("src/a*", "src/b*", false),
            ("**/*.md", "src/a.rs", false),
            ("**/*.md", "docs", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("docs/**", "src/**", false),
        ] {
            assert_eq!(pattern(a).overlaps(&pattern(b)), expected, "{a} and {b}");
            assert_eq!(pattern(b).overlaps(&pattern(a)), expected, "{b} and {a}");
        }
    }
}
