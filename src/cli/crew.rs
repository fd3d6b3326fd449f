//! Picks among the commands for peers that ahub starts, and runs `ahub agents` and `ahub watch`.

use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::ui::Ui;
use super::{launch, open, worker};
use crate::agents::{CLIENTS, Client};
use crate::args::Globals;
use crate::args::crew::Command;
use crate::hub::{Access, Error, Hub, Result};
use crate::render::page::{BOLD, CAUTION, Cell, GOOD};
use crate::sys::group;

const VERSION_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
struct Installed {
    name: &'static str,
    title: &'static str,
    program: Option<String>,
    version: Option<String>,
    tested_version: &'static str,
    is_tested: bool,
    limits: Vec<&'static str>,
}

pub fn run(ui: &Ui, globals: &Globals, command: &Command) -> Result<()> {
    let (kind, launcher) = match command {
        Command::Claude(launcher) => ("claude", launcher),
        Command::Codex(launcher) => ("codex", launcher),
        Command::Kimi(launcher) => ("kimi", launcher),
        Command::Qwen(launcher) => ("qwen", launcher),
        Command::Gemini(launcher) => ("gemini", launcher),
        Command::Opencode(launcher) => ("opencode", launcher),
        Command::Pi(launcher) => ("pi", launcher),
        Command::Local(launcher) => (launch::LOCAL, launcher),
        Command::Acp { name, launcher } => (name.as_str(), launcher),
        Command::Agents => return list(ui, &open(globals)?),
        Command::Worker { name } => return worker::run(&open(globals)?, name),
        Command::Watch { peer, no_follow } => {
            let hub = open(globals)?;
            hub.authorize("watch", Access::Person)?;
            let unknown = || Error::invalid(format!("{peer} has never run headless here"), "see `ahub status`");
            let transcript = Some(hub.transcript_of(peer)).filter(|it| it.exists()).ok_or_else(unknown)?;
            return super::follow::file(ui, &transcript, !no_follow);
        }
    };
    launch::run(ui, globals, kind, launcher)
}

fn list(ui: &Ui, hub: &Hub) -> Result<()> {
    hub.authorize("agents", Access::AnyPeer)?;
    let look_at = |client: &'static dyn Client, command: Option<std::process::Command>| {
        let (profile, program) = (client.profile(), command.as_ref().map(|it| it.get_program().display().to_string()));
        let version = command.and_then(|mut command| {
            command.arg("--version").stdin(Stdio::null());
            let printed =
                group::run(command, "/".as_ref(), "/".as_ref(), Some(VERSION_PATIENCE), &|| false).ok()?.output;
            printed
                .split_whitespace()
                .find(|it| it.starts_with(|c: char| c.is_ascii_digit()) && it.contains('.'))
                .map(String::from)
        });
        let is_tested = version.as_deref() == Some(profile.tested);
        Installed {
            name: profile.name,
            title: profile.title,
            program,
            version,
            tested_version: profile.tested,
            is_tested,
            limits: profile.limits(),
        }
    };
    let agents = std::thread::scope(|scope| {
        let commands = CLIENTS.map(|client| (client, launch::command_for(hub, client.name()).ok()));
        commands
            .map(|(client, command)| scope.spawn(move || look_at(client, command)))
            .map(|it| it.join().expect("it does not panic"))
    });
    let row = |it: &Installed| {
        let standing = match it.program {
            None => Cell::maybe(Some("not installed")),
            Some(_) if it.is_tested => Cell::new("tested", GOOD),
            Some(_) => Cell::new(format_args!("untested; {} is", it.tested_version), CAUTION),
        };
        vec![
            Cell::new(it.name, BOLD),
            it.title.into(),
            Cell::maybe(it.version.as_ref()),
            standing,
            Cell::maybe(it.program.as_ref()),
        ]
    };
    ui.report(&json!({"agents": agents}), |page| {
        page.table(&["AGENT", "CLIENT", "VERSION", "STATUS", "PROGRAM"], agents.iter().map(row))
    })
    .map(drop)
}
