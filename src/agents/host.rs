//! Finding the process of a client that does not name it. Such a client runs one session at a time.

use super::variable;
use crate::model::peer::Sighting;
use crate::sys::process::{self, Process};

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "fish"];

/// The client runs its hooks directly, or through a shell.
pub fn of_hook(client: &str, id: String) -> Sighting {
    let host = process::ancestors().find(|process| !SHELLS.contains(&process.name.as_str()));
    Sighting { client: client.into(), id, pid: host.map(|process| process.id.pid) }
}

/// `None` unless the client's `marker` is set. It need not hold the session's id, since the process tells as much.
pub fn of_shell(client: &str, marker: &str) -> Option<Sighting> {
    let id = variable(marker)?;
    // A script's process is named after its interpreter.
    let runs_it = |process: &Process| {
        let script = || process::launch(&process.id)?.args.into_iter().find(|arg| !arg.starts_with('-'));
        let is_its_own = |path: String| path.split(['/', '-', '.']).any(|word| word == client);
        !SHELLS.contains(&process.name.as_str())
            && (is_its_own(process.name.clone()) || script().is_some_and(is_its_own))
    };
    let pid = process::ancestors().find(runs_it).map(|process| process.id.pid);
    Some(Sighting { client: client.into(), id, pid })
}
