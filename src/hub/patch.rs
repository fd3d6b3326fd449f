//! Changes in git's patch format.

use super::Result;
use super::contents::{runs, version_of};
use crate::model::lines;
use crate::model::path::RepoPath;
use crate::model::turns::Recorded;
use crate::model::turns::revert::Version;
use crate::worktree::Worktree;

/// One file's touches. Those whose contents are not stored are left out.
pub(super) fn patch_of_touches(tree: &Worktree, touches: &[&Recorded]) -> Result<String> {
    let mut text = String::new();
    for (first, last) in runs(touches) {
        let versions = version_of(tree, first.change().before)?.zip(version_of(tree, last.change().after)?);
        if let Some((before, after)) = versions {
            text += &patch(first.path(), &before, &after);
        }
    }
    Ok(text)
}

pub(super) fn patch(path: &RepoPath, before: &Version, after: &Version) -> String {
    let name = |side: &str| gix::quote::ansi_c::quote(format!("{side}/{path}").as_str().into()).to_string();
    let [(old_text, old_mode), (new_text, new_mode)] = [before, after]
        .map(|version| version.as_ref().map_or((&[][..], None), |(text, mode)| (text.as_slice(), Some(mode.octal()))));
    let modes = match (old_mode, new_mode) {
        _ if before == after => return String::new(),
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let [old, new] =
        [(old_mode, "a"), (new_mode, "b")].map(|(mode, side)| mode.map_or("/dev/null".into(), |_| name(side)));
    let body = if old_text == new_text {
        String::new()
    } else if lines::is_binary(old_text) || lines::is_binary(new_text) {
        format!("Binary files {old} and {new} differ\n")
    } else {
        format!("--- {old}\n+++ {new}\n{}", String::from_utf8_lossy(&lines::unified(old_text, new_text)))
    };
    format!("diff --git {} {}\n{modes}{body}", name("a"), name("b"))
}
