//! What a path holds at one moment, and a change from one such state to another.

use std::fmt;

use gix::ObjectId;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::path::RepoPath;

/// The id of a git object, written as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub ObjectId);

impl Oid {
    pub fn short(self) -> String {
        self.0.to_hex_with_len(8).to_string()
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

super::schema::described_as!(Oid, {"type": "string"});

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ObjectId::from_hex(String::deserialize(deserializer)?.as_bytes()).map(Self).map_err(de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    File,
    Executable,
    /// The blob holds the link's target.
    Symlink,
}

impl Mode {
    /// As git writes it.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
        }
    }
}

/// Why ahub keeps no copy of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Uncovered {
    Ignored,
    TooLarge,
    Secret,
    NestedRepository,
    Lfs,
    /// Only git's filtered form is known, and the filter may have lost something.
    Filtered,
    /// Not readable, not a file or link, or named in something other than UTF-8.
    Unreadable,
    /// `snapshots.enabled` is false.
    Disabled,
    Purged,
    /// Its name is private, or private work has changed it. No touch holds this.
    Private,
}

impl fmt::Display for Uncovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ignored => "ignored by git",
            Self::TooLarge => "larger than snapshots.max_file_mb",
            Self::Secret => "named like a secret",
            Self::NestedRepository => "in a nested repository",
            Self::Lfs => "stored in Git LFS",
            Self::Filtered => "known only through a git filter",
            Self::Unreadable => "not a readable file",
            Self::Disabled => "changed while snapshots were off",
            Self::Purged => "purged",
            Self::Private => "private",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Absent,
    /// `blob` holds the bytes as they were on disk, with no filter applied.
    Present {
        blob: Oid,
        mode: Mode,
    },
    NotCovered(Uncovered),
}

impl Content {
    pub fn blob(self) -> Option<Oid> {
        match self {
            Self::Present { blob, .. } => Some(blob),
            Self::Absent | Self::NotCovered(_) => None,
        }
    }

    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::Present { mode, .. } => Some(mode),
            Self::Absent | Self::NotCovered(_) => None,
        }
    }

    pub fn uncovered(self) -> Option<Uncovered> {
        match self {
            Self::NotCovered(reason) => Some(reason),
            Self::Absent | Self::Present { .. } => None,
        }
    }
}

/// `before` and `after` are equal only when both are not covered and the file is known to have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    pub before: Content,
    pub after: Content,
}

impl Change {
    pub fn uncovered(&self) -> Option<Uncovered> {
        self.after.uncovered().or(self.before.uncovered())
    }

    pub fn blobs(&self) -> impl Iterator<Item = Oid> + use<> {
        self.before.blob().into_iter().chain(self.after.blob())
    }
}
