//! Reading a file that is someone else's.

use std::fs;
use std::path::Path;

use crate::agents::install::Malformed;
use crate::sys::{self, IoContext, if_exists};

/// Why one file was left alone. The others can still be done.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("it is a symlink to nothing")]
    Dangling,
    #[error("it is a symlink that leaves the work tree")]
    Escapes,
    #[error(transparent)]
    System(#[from] sys::Error),
}

pub fn read(path: &Path) -> Result<Option<String>, Fault> {
    let Some(bytes) = if_exists(fs::read(path)).at("read", path)? else {
        return if path.is_symlink() { Err(Fault::Dangling) } else { Ok(None) };
    };
    let not_text = |fault: std::string::FromUtf8Error| {
        Malformed::after(&fault.as_bytes()[..fault.utf8_error().valid_up_to()], "this is not UTF-8")
    };
    Ok(Some(String::from_utf8(bytes).map_err(not_text)?))
}
