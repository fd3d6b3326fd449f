//! Waking Claude Code through its inbox socket, and reading the status file that it keeps for each process.

use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{INBOX_SOCKET, INBOX_TOKEN, PID};
use crate::agents::dialect::Payload;
use crate::agents::{inbox, variable};
use crate::hub::waking::{Address, Pulse};
use crate::sys::process;

pub fn address(session: &str, payload: &Payload<'_>) -> Address {
    let home = super::config_dir();
    let inbox = variable(INBOX_SOCKET)
        .filter(|_| !is_headless() && admits_mail(home.as_deref(), payload))
        .and_then(|socket| inbox::at(socket, variable(INBOX_TOKEN)));
    Address {
        session: session.into(),
        status_file: home.zip(variable(PID)).map(|(home, pid)| home.join(format!("sessions/{pid}.json"))),
        inbox,
    }
}

/// `claude -p` has a socket too, but ends with its turn or takes its prompts from the program that runs it.
fn is_headless() -> bool {
    variable("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry.starts_with("sdk"))
}

/// The person's `crossSessionInbound` decides, and a project can only be stricter. Without it, a session that skips
/// permission prompts would hold each message behind a dialog.
fn admits_mail(home: Option<&Path>, payload: &Payload<'_>) -> bool {
    let accepts = |settings: &Value| settings["crossSessionInbound"].as_str().map(|policy| policy == "accept");
    let own = home.and_then(|home| settings(&home.join("settings.json"))).unwrap_or_default();
    let project = variable("CLAUDE_PROJECT_DIR").map(|dir| Path::new(&dir).join(".claude"));
    let project_files = project.iter().flat_map(|dir| ["settings.json", "settings.local.json"].map(|it| dir.join(it)));
    accepts(&own).unwrap_or_else(|| !skips_prompts(payload, &own))
        && project_files.filter_map(|file| accepts(&settings(&file)?)).all(|is_accepted| is_accepted)
}

/// Before its first prompt, a session's hooks do not say.
fn skips_prompts(payload: &Payload<'_>, settings: &Value) -> bool {
    const BYPASS: &str = "bypassPermissions";
    let by_flag = || {
        let client = process::launch(&process::find(variable(PID)?.parse().ok()?)?.id)?;
        Some(client.args.iter().any(|arg| arg == "--dangerously-skip-permissions" || arg.ends_with(BYPASS)))
    };
    match &payload.permission_mode {
        Some(mode) => mode == BYPASS,
        None => settings["permissions"]["defaultMode"] == BYPASS || by_flag() == Some(true),
    }
}

fn settings(file: &Path) -> Option<Value> {
    let text = std::fs::read_to_string(file).ok()?;
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &jsonc_parser::ParseOptions::default()).ok()
}

pub fn pulse(status_file: &Path) -> Option<Pulse> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        status: String,
        status_updated_at: i64,
    }
    let bytes = std::fs::read(status_file).ok()?;
    if bytes.is_empty() {
        // It is being rewritten in place.
        return Some(Pulse::Busy);
    }
    let Status { status, status_updated_at } = serde_json::from_slice(&bytes).ok()?;
    match status.as_str() {
        "busy" => Some(Pulse::Busy),
        "waiting" => Some(Pulse::Waiting),
        // `shell` is idle with a command running in the background.
        "idle" | "shell" => Timestamp::from_millisecond(status_updated_at).ok().map(Pulse::IdleSince),
        _ => None,
    }
}
