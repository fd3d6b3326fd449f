//! Talking to the daemon from a short-lived process.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::home::Home;
use super::launch;
use super::server::DIRTY_ROUTE;
use super::watch::Question;
use crate::hub::Daemon;
use crate::hub::undo::Forgetting;
use crate::hub::waking::{Miss, Resident};
use crate::sys::{Project, socket};
use crate::worktree::{Dirty, Token, Watcher};

/// A healthy daemon answers in under a millisecond, and looking at every file is always the alternative.
const HOOK_PATIENCE: Duration = Duration::from_millis(100);

pub struct Client {
    patience: Duration,
    /// A frozen daemon costs one time-out, however many snapshots follow.
    has_timed_out: Cell<bool>,
    has_revived: Cell<bool>,
}

impl Client {
    /// A client that starts the daemon if it is wanted and not running.
    pub fn reviving() -> Self {
        Self { has_revived: Cell::new(false), ..Self::passive() }
    }

    /// A client for an agent's shell, which may be a sandbox in which a daemon would be useless.
    pub fn passive() -> Self {
        Self::patient(HOOK_PATIENCE)
    }

    /// A passive client that waits this long for an answer.
    pub fn patient(patience: Duration) -> Self {
        Self { patience, has_timed_out: Cell::new(false), has_revived: Cell::new(true) }
    }

    fn post(&self, home: &Home, route: &str, body: &[u8]) -> io::Result<Vec<u8>> {
        let mut socket = home.with_socket_path(|path| socket::connect(path, self.patience))?;

        // In HTTP/1.0 the reply is never chunked, and ends with the connection.
        let head = format!("POST {route} HTTP/1.0\r\ncontent-length: {}\r\n\r\n", body.len());
        socket.write_all(&[head.as_bytes(), body].concat())?;
        let mut reply = Vec::with_capacity(1024);
        socket.read_to_end(&mut reply)?;

        let mut headers = [httparse::EMPTY_HEADER; 8];
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(&reply) {
            Ok(httparse::Status::Complete(len)) if response.code == Some(200) => Ok(reply[len..].to_vec()),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

impl Watcher for Client {
    fn dirty(&self, project: &Project, since: Option<Token>) -> Option<Dirty> {
        let top = project.top.as_ref().filter(|_| !self.has_timed_out.get())?;
        let question = Question { worktree: project.worktree_name(), top_inode: top.metadata().ok()?.ino(), since };
        match self.post(&Home::of(project), DIRTY_ROUTE, &postcard::to_stdvec(&question).ok()?) {
            Ok(answer) => postcard::from_bytes(&answer).ok()?,
            Err(err) => {
                self.has_timed_out.set(err.kind() == io::ErrorKind::WouldBlock);
                None
            }
        }
    }
}

impl Daemon for Client {
    fn pid(&self, project: &Project) -> Option<u32> {
        Home::of(project).running().map(|running| running.process.pid)
    }

    fn start_checker(&self, project: &Project) {
        launch::start_checker(project);
    }

    fn prepare_to_forget(&self, resident: &Resident) -> Result<Forgetting, Miss> {
        crate::agents::codex::prepare_to_forget(&resident.address)
    }

    fn revive(&self, project: &Project) {
        if !self.has_revived.replace(true) {
            launch::revive(project);
        }
    }
}
