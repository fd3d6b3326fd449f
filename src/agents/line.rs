//! What the clients' ways of being woken have in common.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::hub::waking::{Address, Miss};
use crate::sys::socket;

/// How long the daemon waits for a client to take or answer anything.
pub const PATIENCE: Duration = Duration::from_secs(10);
const HOOK_PATIENCE: Duration = Duration::from_millis(50);

/// An open way to an idle session, good for one prompt. Opening it first keeps the time in which a crash leaves mail
/// in doubt as short as it can be.
///
/// A [`Miss`] goes in the log, so it quotes neither the address nor the client.
pub type Line = Box<dyn FnOnce(&str) -> Result<(), Miss>>;

pub(super) fn inbox_of<T: DeserializeOwned>(address: &Address) -> Result<T, Miss> {
    let inbox = address.inbox.as_ref().and_then(|inbox| T::deserialize(inbox).ok());
    inbox.ok_or_else(|| Miss::Unreachable("another version of ahub wrote its address".into()))
}

pub(super) fn connect(path: &Path) -> Result<UnixStream, Miss> {
    socket::connect(path, PATIENCE).map_err(|err| Miss::Unreachable(format!("its socket is closed: {}", err.kind())))
}

/// For a hook, so that a session is not called wakeable on the strength of a socket that nobody listens on.
pub(super) fn answers(path: &Path) -> bool {
    socket::connect(path, HOOK_PATIENCE).is_ok()
}
