//! Reading and replacing a file that is someone else's.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::agents::install::Malformed;
use crate::sys::{self, IoContext, durable, if_exists};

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

/// Replaces the content in one step, through any symlink. A new file gets `mode`, less the umask.
pub fn write(path: &Path, content: &str, mode: u32) -> sys::Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = path.parent().expect("a file has a directory");
    durable::ensure_dir(dir)?;
    let old = if_exists(fs::metadata(path)).at("read", path)?.map(|file| file.permissions());
    let mut staged = tempfile::Builder::new();
    staged.permissions(old.clone().unwrap_or(Permissions::from_mode(mode)));
    let mut staged = staged.tempfile_in(dir).at("write", path)?;
    old.map_or(Ok(()), |old| staged.as_file().set_permissions(old)).at("write", path)?;
    staged.write_all(content.as_bytes()).and_then(|()| staged.as_file().sync_data()).at("write", path)?;
    staged.persist(path).map(drop).at("replace", path)
}
