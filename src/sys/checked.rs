//! Values in disposable files, with a checksum that shows a torn or damaged one.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let data = postcard::to_stdvec(value).expect("plain values");
    [&crc32fast::hash(&data).to_le_bytes()[..], &data].concat()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (checksum, data) = bytes.split_first_chunk()?;
    (crc32fast::hash(data) == u32::from_le_bytes(*checksum)).then(|| postcard::from_bytes(data).ok())?
}
