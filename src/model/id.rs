//! Ids that mean the same in every clone, and the shorter forms that people type.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::schema::described_as;

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct BadId {
    text: String,
    expected: &'static str,
}

impl BadId {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.chars().take(80).collect(), expected }
    }
}

/// Names are safe as file names, ref names and words in a sentence.
fn parse_name(text: &str) -> Option<String> {
    let is_valid = text.len() <= 40
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    is_valid.then(|| text.to_ascii_lowercase())
}

/// One clone of the repository: a word and a random suffix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CloneName(String);

impl CloneName {
    /// No clone can have this name.
    pub(super) fn nowhere() -> Self {
        Self(String::new())
    }

    /// Whether this is `word` with a suffix.
    pub(super) fn starts_with(&self, word: &Self) -> bool {
        self.0.rsplit_once('-').is_some_and(|(first, _)| first == word.0)
    }
}

impl FromStr for CloneName {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        parse_name(text).map(Self).ok_or_else(|| BadId::new(text, "the name of a clone"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerName(String);

impl PeerName {
    /// The person.
    pub fn user() -> Self {
        Self("user".into())
    }

    pub fn is_user(&self) -> bool {
        self.0 == "user"
    }

    /// The one peer that may be given private work.
    pub fn local() -> Self {
        Self("local".into())
    }

    pub fn is_local(&self) -> bool {
        self.0 == "local"
    }

    /// Words that mean something else where a peer is named, or that would pass for ahub's own voice.
    pub fn is_reserved(&self) -> bool {
        matches!(self.as_str(), "user" | "me" | "all" | "everyone" | "ahub")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PeerName {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let expected = "a peer name: up to 40 letters, digits, - and _";
        parse_name(text).map(Self).ok_or_else(|| BadId::new(text, expected))
    }
}

macro_rules! numbers {
    ($($name:ident: $expected:literal,)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl FromStr for $name {
            type Err = BadId;

            fn from_str(text: &str) -> Result<Self, BadId> {
                text.parse().map(Self).map_err(|_| BadId::new(text, $expected))
            }
        }
    )*};
}

numbers! {
    TaskNumber: "a task id such as 12",
    TurnNumber: "a turn id such as 12",
    MessageNumber: "a message id such as 12",
    MemoryNumber: "a memory id such as 12",
}

macro_rules! display_inner {
    ($($name:ident),*) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

display_inner!(CloneName, PeerName, TaskNumber, TurnNumber, MessageNumber, MemoryNumber);

/// `12.2` is the second delivery of message 12.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeliveryNumber {
    pub message: MessageNumber,
    pub place: u32,
}

impl Display for DeliveryNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.message, self.place)
    }
}

impl FromStr for DeliveryNumber {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        text.split_once('.')
            .and_then(|(message, place)| Some(Self { message: message.parse().ok()?, place: place.parse().ok()? }))
            .ok_or_else(|| BadId::new(text, "a delivery id such as 12.1"))
    }
}

/// A name or number with the clone that issued it, since two clones that are offline can issue the same one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id<T> {
    pub local: T,
    pub clone: CloneName,
}

pub type PeerId = Id<PeerName>;
pub type TaskId = Id<TaskNumber>;
pub type TurnId = Id<TurnNumber>;
pub type MessageId = Id<MessageNumber>;
pub type MemoryId = Id<MemoryNumber>;
pub type DeliveryId = Id<DeliveryNumber>;

impl DeliveryId {
    pub fn message(&self) -> MessageId {
        Id { local: self.local.message, clone: self.clone.clone() }
    }
}

impl<T: Display> Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.local, self.clone)
    }
}

impl<T: FromStr<Err = BadId>> FromStr for Id<T> {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let (local, clone) = text.split_once('@').ok_or_else(|| BadId::new(text, "a full id"))?;
        Ok(Self { local: local.parse()?, clone: clone.parse()? })
    }
}

/// An id as people read and type it: `12`, `#12` or `12@laptop`. The state resolves it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ref<T> {
    pub local: T,
    pub clone: Option<CloneName>,
}

pub type PeerRef = Ref<PeerName>;
pub type TaskRef = Ref<TaskNumber>;
pub type TurnRef = Ref<TurnNumber>;
pub type MessageRef = Ref<MessageNumber>;
pub type MemoryRef = Ref<MemoryNumber>;
pub type DeliveryRef = Ref<DeliveryNumber>;

impl<T: Display> Display for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.clone {
            Some(clone) => write!(f, "{}@{clone}", self.local),
            None => self.local.fmt(f),
        }
    }
}

impl<T: FromStr<Err = BadId>> FromStr for Ref<T> {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let text = text.trim().trim_start_matches(['#', '@']);
        match text.split_once('@') {
            Some((local, clone)) => Ok(Self { local: local.parse()?, clone: Some(clone.parse()?) }),
            None => Ok(Self { local: text.parse()?, clone: None }),
        }
    }
}

/// Reads a string, or a JSON number, through `FromStr`.
struct Parsed<T>(std::marker::PhantomData<T>);

impl<T: FromStr<Err = BadId>> de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an id")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! serde_as_text {
    ($($name:ident $(<$param:ident>)?),*) => {$(
        impl$(<$param: Display>)? Serialize for $name$(<$param>)? {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de $(, $param: FromStr<Err = BadId>)?> Deserialize<'de> for $name$(<$param>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Parsed(std::marker::PhantomData))
            }
        }
    )*};
}

serde_as_text!(CloneName, PeerName, Id<T>, Ref<T>);
described_as!(CloneName, {"type": "string"});
described_as!(PeerName, {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"});
described_as!(Ref<T>, {"type": "string"});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_named_by_number_hash_or_full_id() {
        for json in ["12", r#""12""#, r##""#12""##, r#"" 12 ""#] {
            assert_eq!(serde_json::from_str::<TaskRef>(json).unwrap().to_string(), "12");
        }
        assert_eq!("12@Laptop".parse::<TaskRef>().unwrap().to_string(), "12@laptop");
        assert!("twelve".parse::<TaskRef>().is_err());
    }

    #[test]
    fn a_peer_name_cannot_be_a_path_or_a_flag() {
        for text in ["", "../x", "a b", "-x", "a\nb", "a/b"] {
            assert!(text.parse::<PeerName>().is_err(), "{text:?}");
        }
    }
}
