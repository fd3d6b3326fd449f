//! What a snapshot knows about one directory. A snapshot is a tree of these records, shared with its neighbours.

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::objs::tree::{EntryKind, EntryRef};
use gix::objs::{TreeRef, WriteTo};
use serde::{Deserialize, Serialize};

use super::cache::Link;
use super::disk::Stamp;
use crate::model::content::{Mode, Uncovered};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// The directory's stamp when it was listed, or `None` if that listing must not be reused.
    pub stamp: Option<Stamp>,
    /// The fingerprint of the rules by which the entries were judged, or `None` if not all were.
    pub rules: Option<u64>,
    pub has_dot_git: bool,
    /// Every name that is on disk or in the user's index, in byte order.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "raw_name")]
    pub name: BString,
    pub listed: Listed,
    pub tracked: Tracked,
    pub node: Node,
}

/// What the directory's listing shows under a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Listed {
    No,
    File,
    Dir,
}

/// What the user's index has under a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tracked {
    No,
    File(Mode),
    Dir,
    Submodule(#[serde(with = "raw_id")] ObjectId),
    /// Outside the sparse checkout, so its absence from the disk is no deletion.
    Sparse(Item),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    Absent,
    Ignored,
    /// A directory that cannot be entered.
    Closed,
    File(File),
    Dir(Subdir),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub stamp: Stamp,
    /// Whether an equal stamp proves equal content.
    pub is_settled: bool,
    pub is_hard_linked: bool,
    pub mode: Mode,
    /// Differs from `mode` where git is told not to trust the file system's modes or symlinks.
    pub git_mode: Mode,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    /// Never read: the index vouches for this blob, which may differ from the disk in its line endings.
    Indexed(#[serde(with = "raw_id")] ObjectId),
    /// The exact bytes are in the pending store or the repository.
    Kept(#[serde(with = "raw_id")] ObjectId),
    /// Clean, but a filter makes git's blob something else. The bytes were hashed and not stored.
    Filtered {
        #[serde(with = "raw_id")]
        raw: ObjectId,
        #[serde(with = "raw_id")]
        staged: ObjectId,
    },
    /// Hashed, to tell a change from a touch, and not stored.
    Withheld(Uncovered, #[serde(with = "raw_id")] ObjectId),
    /// Only the stamp is known.
    Unread(Uncovered),
}

/// What a parent knows of a directory without reading its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "they vary independently")]
pub struct Subdir {
    pub link: Link,
    /// The git tree of what is covered here. It is only computed; sealing writes it.
    #[serde(with = "raw_id")]
    pub tree: ObjectId,
    /// Sums up the `tracked` of everything beneath; zero if nothing is.
    pub tracked: u64,
    pub was_ever_tracked: bool,
    pub is_on_disk: bool,
    /// It is the top of another repository.
    pub is_nested: bool,
    /// A file beneath can change through another name, unseen by the watcher.
    pub has_hard_links: bool,
}

/// An entry of a git tree, less its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Item {
    #[serde(with = "ItemKind")]
    pub kind: EntryKind,
    #[serde(with = "raw_id")]
    pub id: ObjectId,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "EntryKind")]
enum ItemKind {
    Tree,
    Blob,
    BlobExecutable,
    Link,
    Commit,
}

impl Record {
    pub fn get(&self, name: &[u8]) -> Option<&Entry> {
        self.entries.binary_search_by(|entry| entry.name.as_bytes().cmp(name)).ok().map(|at| &self.entries[at])
    }

    pub fn git_tree(&self) -> Vec<u8> {
        encode_tree(self.entries.iter().filter_map(|entry| Some((entry.name.as_bstr(), entry.item()?))))
    }
}

impl Entry {
    /// What the snapshot's git tree has under this name.
    pub fn item(&self) -> Option<Item> {
        match (self.node, self.tracked) {
            (Node::File(file), _) => Some(Item::blob(file.git_mode, file.body.stored()?)),
            (Node::Dir(_) | Node::Closed, Tracked::Submodule(id)) => Some(Item { kind: EntryKind::Commit, id }),
            (Node::Dir(dir), _) => (!dir.tree.is_empty_tree()).then(|| Item::tree(dir.tree)),
            (Node::Absent, Tracked::Sparse(item)) => Some(item),
            (Node::Absent | Node::Ignored | Node::Closed, _) => None,
        }
    }
}

impl Tracked {
    pub fn is_file(self) -> bool {
        self.mode().is_some()
    }

    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::File(mode) => Some(mode),
            Self::Sparse(item) => item.mode(),
            Self::No | Self::Dir | Self::Submodule(_) => None,
        }
    }

    /// Whether there are tracked files beneath.
    pub fn is_dir(self) -> bool {
        matches!(self, Self::Dir | Self::Sparse(Item { kind: EntryKind::Tree, .. }))
    }

    pub fn is_submodule(self) -> bool {
        matches!(self, Self::Submodule(_))
    }
}

impl Node {
    pub fn is_ignored(&self) -> bool {
        use Uncovered::Ignored;
        matches!(
            self,
            Self::Ignored | Self::File(File { body: Body::Withheld(Ignored, _) | Body::Unread(Ignored), .. })
        )
    }

    pub fn file(self) -> Option<File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn dir(self) -> Option<Subdir> {
        if let Self::Dir(dir) = self { Some(dir) } else { None }
    }

    pub fn has_hard_links(&self) -> bool {
        matches!(self, Self::File(File { is_hard_linked: true, .. }) | Self::Dir(Subdir { has_hard_links: true, .. }))
    }
}

impl Body {
    /// The blob that stands for the file in a git tree.
    pub fn stored(self) -> Option<ObjectId> {
        match self {
            Self::Indexed(id) | Self::Kept(id) | Self::Filtered { staged: id, .. } => Some(id),
            Self::Withheld(..) | Self::Unread(_) => None,
        }
    }

    /// The id of the bytes on disk, if they were read.
    pub fn raw(self) -> Option<ObjectId> {
        match self {
            Self::Kept(id) | Self::Filtered { raw: id, .. } | Self::Withheld(_, id) => Some(id),
            Self::Indexed(_) | Self::Unread(_) => None,
        }
    }
}

impl Item {
    pub fn tree(id: ObjectId) -> Self {
        Self { kind: EntryKind::Tree, id }
    }

    pub fn blob(mode: Mode, id: ObjectId) -> Self {
        let kind = match mode {
            Mode::File => EntryKind::Blob,
            Mode::Executable => EntryKind::BlobExecutable,
            Mode::Symlink => EntryKind::Link,
        };
        Self { kind, id }
    }

    pub fn as_tree(self) -> Option<ObjectId> {
        (self.kind == EntryKind::Tree).then_some(self.id)
    }

    /// `None` unless this is a blob.
    pub fn mode(self) -> Option<Mode> {
        match self.kind {
            EntryKind::Blob => Some(Mode::File),
            EntryKind::BlobExecutable => Some(Mode::Executable),
            EntryKind::Link => Some(Mode::Symlink),
            EntryKind::Tree | EntryKind::Commit => None,
        }
    }
}

pub fn encode_tree<'a>(items: impl Iterator<Item = (&'a BStr, Item)>) -> Vec<u8> {
    let items: Vec<_> = items.collect();
    let mut entries: Vec<_> =
        items.iter().map(|(filename, item)| EntryRef { mode: item.kind.into(), filename, oid: &item.id }).collect();
    entries.sort();
    let mut data = Vec::with_capacity(entries.len() * 48);
    TreeRef { entries }.write_to(&mut data).expect("names hold no NUL, and memory takes any write");
    data
}

/// Ids as bytes: half the size of hex, and there is one for every file.
mod raw_id {
    use gix::ObjectId;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(id.as_slice())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectId, D::Error> {
        ObjectId::try_from(<&[u8]>::deserialize(deserializer)?).map_err(Error::custom)
    }
}

mod raw_name {
    use gix::bstr::BString;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(name: &BString, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(name)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BString, D::Error> {
        <&[u8]>::deserialize(deserializer).map(BString::from)
    }
}
