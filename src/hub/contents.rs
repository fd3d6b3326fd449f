//! Reading the bytes that touches and commits name.

use std::borrow::Borrow;

use super::Result;
use crate::model::content::{Change, Content};
use crate::model::turns::Recorded;
use crate::model::turns::revert::Version;
use crate::worktree::Worktree;

/// Empty for a path that is absent, and `None` if the bytes were never stored or have been lost.
pub(super) fn text_of(tree: &Worktree, content: Content) -> Result<Option<Vec<u8>>> {
    Ok(match content {
        Content::Absent => Some(Vec::new()),
        Content::Present { blob, .. } => tree.blob(blob)?,
        Content::NotCovered(_) => None,
    })
}

/// The texts before and after, if both are to be had.
pub(super) fn texts_of(tree: &Worktree, change: &Change) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    Ok(text_of(tree, change.before)?.zip(text_of(tree, change.after)?))
}

/// As [`text_of`], with the mode.
pub(super) fn version_of(tree: &Worktree, content: Content) -> Result<Option<Version>> {
    Ok(text_of(tree, content)?.map(|text| content.mode().map(|mode| (text, mode))))
}

/// The first and last of each run of one file's touches that follow on from each other, with no other edit between.
pub(super) fn runs<T: Borrow<Recorded>>(touches: &[T]) -> impl DoubleEndedIterator<Item = (&Recorded, &Recorded)> {
    let runs = touches.chunk_by(|a, b| a.borrow().change().after == b.borrow().change().before);
    runs.map(|run| (run[0].borrow(), run[run.len() - 1].borrow()))
}
