//! Getting the person's attention outside the terminal.

use std::process::Command;
use std::time::Duration;

use crate::hub::{Hub, Result};
use crate::model::text::shortened;
use crate::sys::group::{self, End};

const PATIENCE: Duration = Duration::from_secs(10);

impl Hub {
    /// One notification for them all. The text is only ever an argument, so nothing in it is run.
    pub(in crate::hub) fn alert(&self, lines: &[&str]) -> Result<()> {
        let text = shortened(&lines.join("\n"), 1000).into_owned();
        if text.is_empty() {
            return Ok(());
        }
        let command = match self.trusted_settings()?.notify_cmd {
            Some(script) => {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", &script, "ahub", &text]).env("AHUB_ALERT", &text);
                Some(shell)
            }
            None => self.settings.desktop_alerts.then(|| on_the_desktop(&text)).flatten(),
        };
        let dir = self.project.main_top().unwrap_or(&self.project.common_dir);
        match command.map(|command| group::run(command, dir, dir, Some(PATIENCE), &|| false)) {
            None => {}
            Some(Ok(ran)) if matches!(ran.end, End::Exited(status) if status.success()) => {}
            Some(Ok(ran)) => tracing::warn!("a notification failed: {}", shortened(&ran.output, 200)),
            Some(Err(err)) => tracing::warn!("a notification failed: {err}"),
        }
        Ok(())
    }
}

/// `None` where there is no desktop to show it on.
fn on_the_desktop(text: &str) -> Option<Command> {
    if cfg!(target_os = "macos") {
        let script = ["on run words", "display notification (item 1 of words) with title \"ahub\"", "end run"];
        let mut command = Command::new("/usr/bin/osascript");
        command.args(script.into_iter().flat_map(|line| ["-e", line])).args(["--", text]);
        return Some(command);
    }
    let mut command = Command::new(which::which_global("notify-send").ok()?);
    // Notification servers read the body as markup.
    command.args(["--", "ahub", &text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")]);
    Some(command)
}
