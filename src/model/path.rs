//! Paths inside a work tree.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::inert;

/// A path from the top of a work tree, with `/` between components and no `.`, `..` or `.git` among them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RepoPath(String);

super::schema::described_as!(RepoPath, {"type": "string"});

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a path inside the work tree")]
pub struct BadPath(pub String);

impl RepoPath {
    pub fn new(path: impl Into<String>) -> Result<Self, BadPath> {
        let path = path.into();
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
        if path.split('/').all(is_plain) && !path.contains('\0') { Ok(Self(path)) } else { Err(BadPath(path)) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// Whether this is `other`, or lies in the directory `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.strip_prefix(&other.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl TryFrom<String> for RepoPath {
    type Error = BadPath;

    fn try_from(path: String) -> Result<Self, BadPath> {
        Self::new(path)
    }
}

impl AsRef<std::path::Path> for RepoPath {
    fn as_ref(&self) -> &std::path::Path {
        self.0.as_ref()
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a work tree within its clone. It holds no part of the machine's layout, since events may travel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct WorktreeName(pub String);

impl WorktreeName {
    pub fn main() -> Self {
        Self(".".into())
    }

    /// "the main work tree", or "work tree NAME".
    pub fn in_words(&self) -> String {
        if *self == Self::main() { "the main work tree".into() } else { format!("work tree {}", inert(&self.0)) }
    }
}
