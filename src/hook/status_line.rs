//! `ahub status-line CLIENT`: takes the quota readings, and then shows the person's own status line.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use super::Hook;
use crate::agents;
use crate::hub::Caller;

impl Hook {
    /// `theirs` is the command that the same settings file had before. With no line of the person's, ahub shows its own.
    pub fn status_line(&self, client_name: &str, theirs: Option<String>) {
        let (client, mut own_line) = (agents::client(client_name), String::new());
        let input = self.shielded(client_name, |payload| {
            let client = client.ok_or("there is no such client")?;
            let (Some(hub), Some(id)) = (self.hub_for(payload)?, payload.session_id.clone()) else { return Ok(()) };
            own_line =
                hub.for_caller(Caller::session(client.session_of_hook(id))).status_line(&client.usage(payload))?;
            Ok(())
        });
        let _ = match theirs.or_else(|| client?.personal_status_line()) {
            Some(command) => pass_on(&command, &input),
            None => io::stdout().write_all(own_line.as_bytes()),
        };
    }
}

fn pass_on(command: &str, input: &[u8]) -> io::Result<()> {
    let mut child = Command::new("/bin/sh").args(["-c", command]).stdin(Stdio::piped()).spawn()?;
    // It need not read its input.
    let _ = child.stdin.take().expect("it is piped").write_all(input);
    child.wait().map(drop)
}
