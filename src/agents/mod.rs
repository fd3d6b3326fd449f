//! One module for each client: how it is set up, how its sessions are recognised, and what its hooks and tools mean.

pub mod claude;
pub mod codex;
pub mod dialect;
pub mod drive;
mod gemini;
pub mod health;
mod host;
mod inbox;
pub mod install;
mod kimi;
pub mod line;
pub mod local;
mod opencode;
mod pi;
mod qwen;
pub mod switch;
mod tools;
mod transcript;

use std::path::Path;

use serde_json::{Map, Value};

pub use crate::hub::crew::workers::DRIVEN_VARIABLE;
use crate::hub::session::{Advice, Hearing, Tool};
use crate::hub::waking::{Address, Miss, Pulse, Resident};
use crate::model::crew::{Launch, Mode};
use crate::model::peer::Sighting;
use crate::model::team::Usage;
use crate::sys::{Project, process};
use dialect::Payload;

pub const CLIENTS: [&dyn Client; 7] =
    [&claude::Claude, &codex::Codex, &kimi::Kimi, &qwen::Qwen, &gemini::Gemini, &opencode::Opencode, &pi::Pi];

/// `CLIENT:PEER`, from a launcher to the client that it opens.
pub const LAUNCHED_VARIABLE: &str = "AHUB_LAUNCHED";

pub struct Profile {
    /// Its command, its name in `ahub hook`, and the stem of its peers' names.
    pub name: &'static str,
    pub title: &'static str,
    /// The version that the tests run.
    pub tested: &'static str,
    pub hearing: Hearing,
    pub is_wakeable: bool,
}

impl Profile {
    /// What it cannot do in its own terminal UI. Each completes its name.
    pub fn limits(&self) -> Vec<&'static str> {
        let hearing = match self.hearing {
            Hearing::Always => None,
            Hearing::AfterCalls => Some("hears a warning only after the call"),
            Hearing::PromptOnly => Some("hears mail only between turns"),
        };
        hearing.into_iter().chain((!self.is_wakeable).then_some("cannot be woken")).collect()
    }
}

pub trait Client: install::Installer + Sync {
    fn profile(&self) -> Profile;

    fn name(&self) -> &'static str {
        self.profile().name
    }

    /// The variables by which its shell commands know their session. A new peer must not inherit them.
    fn session_variables(&self) -> &'static [&'static str];

    /// The session whose shell this process runs in.
    fn session_of_shell(&self) -> Option<Sighting>;

    /// The session behind an MCP tool call that carries `meta`.
    fn session_of_call(&self, _meta: &Map<String, Value>) -> Option<Sighting> {
        None
    }

    /// The session whose hook this process is.
    fn session_of_hook(&self, id: String) -> Sighting {
        host::of_hook(self.name(), id)
    }

    /// Claude Code's name for one of its events.
    fn event_name<'a>(&self, own: &'a str) -> &'a str {
        own
    }

    /// What to print in answer to one of its events.
    fn reply(&self, event: &str, advice: &Advice) -> Option<Value> {
        dialect::reply(event, advice)
    }

    /// What the call in a tool hook's payload may do to the work tree.
    fn tool(&self, payload: &Payload<'_>) -> Tool;

    /// Whether the call in a post-tool hook's payload did what it set out to.
    fn succeeded(&self, _payload: &Payload<'_>) -> bool {
        true
    }

    /// Whether it raises no prompt hook when it is woken.
    fn wakes_silently(&self) -> bool {
        false
    }

    /// The running turn's prompt, from a client that wakes silently.
    fn prompt_on_record(&self, _payload: &Payload<'_>) -> Option<String> {
        None
    }

    /// Whether it would drop the reason for going on that its stop hook gave, and any mail within that.
    fn stops_regardless(&self, _payload: &Payload<'_>) -> bool {
        false
    }

    /// Whether it may exit without acting on its stop hook's reply, and with no way to tell beforehand.
    fn may_exit_unheeding(&self) -> bool {
        false
    }

    /// Where the daemon can find the session whose hook this process is.
    fn address(&self, session_id: &str, _payload: &Payload<'_>) -> Address {
        let inbox = variable(inbox::PLUGIN_VARIABLE).and_then(|socket| inbox::at(socket, None));
        Address { session: session_id.into(), status_file: None, inbox }
    }

    /// What the session's [`Address::status_file`] says. `None` leaves it to the hooks.
    fn pulse(&self, _status_file: &Path) -> Option<Pulse> {
        None
    }

    /// What the payload of its status line, or of a hook that ends a turn, says of its quota.
    fn usage(&self, _payload: &Payload<'_>) -> Usage {
        Usage::default()
    }

    /// What the session's [`Address::status_file`] says of its quota.
    fn usage_on_record(&self, _status_file: &Path) -> Usage {
        Usage::default()
    }

    /// The command of the status line in the person's own settings, which ahub's stands in front of.
    fn personal_status_line(&self) -> Option<String> {
        None
    }

    /// Opens a way to wake an idle session.
    fn connect(&self, resident: &Resident, _project: &Project) -> Result<line::Line, Miss> {
        inbox::connect(&resident.address)
    }

    /// What a launcher adds to its command line, so that it is a process of its own with the launcher's variables.
    fn terminal_args(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the hooks around a tool call run when it is headless.
    fn has_hooks_when_driven(&self) -> bool {
        true
    }

    /// Starts it with no terminal.
    fn drive(&self, start: drive::Start) -> crate::sys::Result<Box<dyn drive::Wire>>;
}

pub fn client(name: &str) -> Option<&'static dyn Client> {
    CLIENTS.into_iter().find(|client| client.name() == name)
}

pub fn session_variables() -> impl Iterator<Item = &'static str> {
    CLIENTS.into_iter().flat_map(|client| client.session_variables().iter().copied()).chain([DRIVEN_VARIABLE])
}

/// What a launcher asked for the client whose hook this process is.
pub fn launch_of(client: &str) -> Option<Launch> {
    let name = variable(LAUNCHED_VARIABLE)?.strip_prefix(client)?.strip_prefix(':')?.parse().ok()?;
    Some(Launch { name, mode: Mode::Terminal })
}

/// The headless session that this process belongs to.
pub fn driven_session() -> Option<Sighting> {
    let value = variable(DRIVEN_VARIABLE)?;
    value.split_once(':').map(|(client, id)| Sighting { client: client.into(), id: id.into(), pid: None })
}

/// The session whose shell this process runs in. One client started from another's shell inherits its variables, and
/// then the innermost wins.
pub fn session_of_shell() -> Option<Sighting> {
    driven_session().or_else(innermost_session)
}

fn innermost_session() -> Option<Sighting> {
    let mut found: Vec<_> = CLIENTS.into_iter().filter_map(Client::session_of_shell).collect();
    if found.len() > 1 {
        let owner = |process: process::Process| {
            found.iter().position(|seen| seen.pid.map_or(process.name == seen.client, |pid| pid == process.id.pid))
        };
        // A sandbox with its own pids hides every ancestor, and belongs to a client that names no pid.
        let index = process::ancestors().find_map(owner).or_else(|| found.iter().position(|seen| seen.pid.is_none()));
        return Some(found.swap_remove(index.unwrap_or(0)));
    }
    found.pop()
}

/// The session behind an MCP tool call. What the call itself says comes before variables, which may be inherited.
pub fn session_of_call(meta: &Map<String, Value>) -> Option<Sighting> {
    let named = CLIENTS.into_iter().filter_map(|client| client.session_of_call(meta));
    driven_session().or_else(|| named.min_by_key(|seen| seen.pid.is_some()))
}

/// A variable's value, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
