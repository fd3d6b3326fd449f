//! ahub in a client's status line, which is the one place where Claude Code tells of its quota.

use serde_json::Value;

use super::json::{self, Document};
use super::{Malformed, Program};

const KEY: &str = "statusLine";
const SUBCOMMAND: &str = "status-line";

/// The command of the status line in these settings, unless it is ahub's.
pub fn foreign_status_line(settings: &Value) -> Option<String> {
    settings[KEY]["command"].as_str().filter(|command| wrapped_by(command).is_none()).map(Into::into)
}

/// If `command` is ahub's, the file's own command that it stands in front of, which may be none.
#[expect(clippy::option_option, reason = "the two are told apart")]
fn wrapped_by(command: &str) -> Option<Option<String>> {
    let (_, args) = Program::from_shell_command(command)?;
    (args.first()? == SUBCOMMAND).then(|| args.get(3).cloned())
}

fn command_in(document: &Document) -> Option<String> {
    document.find(&[KEY, "command"])?.to_serde_value()?.as_str().map(Into::into)
}

/// A command that is there already becomes an argument of ahub's.
pub(super) fn add(document: &Document, program: &Program, client: &str) -> Result<(), Malformed> {
    let theirs = command_in(document).and_then(|command| wrapped_by(&command).unwrap_or(Some(command)));
    let args: Vec<_> = [SUBCOMMAND, client].into_iter().chain(theirs.iter().flat_map(|it| ["--", it])).collect();
    let line = document.object(&[KEY])?;
    json::set(&line, "type", &"command".into());
    json::set(&line, "command", &program.shell_command(&args).into());
    Ok(())
}

pub(super) fn remove(document: &Document) -> Result<(), Malformed> {
    match command_in(document).and_then(|command| wrapped_by(&command)) {
        Some(Some(theirs)) => json::set(&document.object(&[KEY])?, "command", &theirs.into()),
        Some(None) => document.remove(&[KEY]),
        None => {}
    }
    Ok(())
}
