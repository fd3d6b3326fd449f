//! Secrets that ahub hands out, and the hashes that it keeps in their place.

use super::{Context, Result};

/// 256 bits from the system's generator, in hex.
pub fn new() -> Result<String> {
    let mut bytes = [0; blake3::OUT_LEN];
    getrandom::fill(&mut bytes).map_err(|err| err.to_string()).doing("make a secret")?;
    Ok(blake3::Hash::from_bytes(bytes).to_string())
}

/// Secrets are compared by this, so the time that a comparison takes says nothing about them.
pub fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}
