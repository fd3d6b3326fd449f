//! The private directory through which `ahub ui` and its server agree: who is serving, and which tickets are out.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::process::ProcessId;
use crate::sys::lock::DirLock;
use crate::sys::{Context, IoContext, Result, durable, if_exists, process, secret};

pub const TICKET_LIFE: Duration = Duration::from_mins(1);
/// How long a server waits after the last ticket, so that a late click gets an explanation and not a dead port.
const LINGER: Duration = Duration::from_mins(5);
const TICKET_PREFIX: &str = "ticket-";

#[derive(Clone)]
pub struct Home {
    pub dir: PathBuf,
}

/// A server ends as soon as this no longer names it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Serving {
    pub process: ProcessId,
    pub port: u16,
    /// When its binary was written, so that an upgrade replaces it.
    pub built: Option<SystemTime>,
}

pub fn built() -> Option<SystemTime> {
    std::env::current_exe().and_then(fs::metadata).and_then(|binary| binary.modified()).ok()
}

impl Home {
    /// `parent` is a hub's private directory, or the user's.
    pub fn within(parent: &Path) -> Self {
        Self { dir: parent.join("dashboard") }
    }

    pub fn create(&self) -> Result<()> {
        let created = fs::DirBuilder::new().mode(0o700).create(&self.dir);
        created.or_else(|err| if self.dir.is_dir() { Ok(()) } else { Err(err) }).at("create", &self.dir)
    }

    /// Held to start or stop a server, and by a server that is deciding to end.
    pub fn lock(&self) -> Result<DirLock> {
        DirLock::acquire(&self.dir)
    }

    pub fn try_lock(&self) -> Result<Option<DirLock>> {
        DirLock::try_acquire(&self.dir)
    }

    fn serving_file(&self) -> PathBuf {
        self.dir.join("serving")
    }

    pub fn serving(&self) -> Option<Serving> {
        let serving: Serving = serde_json::from_slice(&fs::read(self.serving_file()).ok()?).ok()?;
        Some(serving).filter(|it| process::is_running(&it.process))
    }

    pub fn announce(&self, serving: &Serving) -> Result<()> {
        durable::replace(&self.serving_file(), &serde_json::to_vec(serving).doing("describe the dashboard")?)
    }

    pub fn dismiss(&self) -> Result<()> {
        if_exists(fs::remove_file(self.serving_file())).at("remove", self.serving_file()).map(drop)
    }

    /// A ticket is an empty file that is named for its hash, and whose time is that of its issue.
    pub fn issue_ticket(&self) -> Result<String> {
        for (file, _) in self.tickets().filter(|(_, issued)| !is_fresh(*issued)) {
            let _ = fs::remove_file(file);
        }
        let ticket = secret::new()?;
        let file = self.ticket_file(&ticket);
        fs::File::create_new(&file).and_then(|it| it.set_modified(SystemTime::now())).at("write", &file)?;
        Ok(ticket)
    }

    /// Of any number of tries at once, only one can delete the file.
    pub fn redeem(&self, ticket: &str) -> bool {
        let file = self.ticket_file(ticket);
        let issued = fs::metadata(&file).and_then(|file| file.modified());
        fs::remove_file(&file).is_ok() && issued.is_ok_and(is_fresh)
    }

    /// Until when someone may still come with a ticket.
    pub fn expected_until(&self) -> Option<SystemTime> {
        self.tickets().map(|(_, issued)| issued + LINGER).max()
    }

    fn ticket_file(&self, ticket: &str) -> PathBuf {
        self.dir.join(format!("{TICKET_PREFIX}{}", secret::hash(ticket)))
    }

    fn tickets(&self) -> impl Iterator<Item = (PathBuf, SystemTime)> {
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let tickets = files.filter(|file| file.file_name().to_string_lossy().starts_with(TICKET_PREFIX));
        tickets.filter_map(|file| Some((file.path(), file.metadata().ok()?.modified().ok()?)))
    }
}

fn is_fresh(issued: SystemTime) -> bool {
    issued.elapsed().is_ok_and(|age| age < TICKET_LIFE)
}
