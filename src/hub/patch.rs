//! Changes in git's patch format.

use serde::{Serialize, Serializer};

use super::Result;
use super::contents::{runs, version_of};
use crate::model::content::Mode;
use crate::model::lines;
use crate::model::path::RepoPath;
use crate::model::turns::Recorded;
use crate::model::turns::revert::Version;
use crate::worktree::Worktree;

/// It is bytes, since files need not be UTF-8. Shown as text or in JSON, those that are not are replaced.
#[derive(Debug, Default)]
pub struct Patch(pub Vec<u8>);

impl Patch {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl Serialize for Patch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text())
    }
}

/// One file's touches. Those whose contents are not stored are left out.
pub(super) fn patch_of_touches(tree: &Worktree, touches: &[&Recorded]) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for (first, last) in runs(touches) {
        let versions = version_of(tree, first.change().before)?.zip(version_of(tree, last.change().after)?);
        if let Some((before, after)) = versions {
            text.extend(patch(first.path(), &before, &after));
        }
    }
    Ok(text)
}

pub(super) fn patch(path: &RepoPath, before: &Version, after: &Version) -> Vec<u8> {
    if let (Some((_, old)), Some((_, new))) = (before, after)
        && (*old == Mode::Symlink) != (*new == Mode::Symlink)
    {
        // To git, a file and a link are not two modes of one thing.
        return [patch(path, before, &None), patch(path, &None, after)].concat();
    }
    let name = |side: &str| gix::quote::ansi_c::quote(format!("{side}/{path}").as_str().into()).to_string();
    let [(old_text, old_mode), (new_text, new_mode)] = [before, after]
        .map(|version| version.as_ref().map_or((&[][..], None), |(text, mode)| (text.as_slice(), Some(mode.octal()))));
    let modes = match (old_mode, new_mode) {
        _ if before == after => return Vec::new(),
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let [old, new] =
        [(old_mode, "a"), (new_mode, "b")].map(|(mode, side)| mode.map_or("/dev/null".into(), |_| name(side)));
    let body = if old_text == new_text {
        Vec::new()
    } else if lines::is_binary(old_text) || lines::is_binary(new_text) {
        format!("Binary files {old} and {new} differ\n").into_bytes()
    } else {
        [format!("--- {old}\n+++ {new}\n").into_bytes(), lines::unified(old_text, new_text)].concat()
    };
    [format!("diff --git {} {}\n{modes}", name("a"), name("b")).into_bytes(), body].concat()
}
