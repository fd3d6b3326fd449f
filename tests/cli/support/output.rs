use std::fmt;

use serde_json::Value;

/// All that a command showed, with what differs from run to run replaced.
#[must_use]
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    root: String,
}

impl Output {
    pub fn new(output: &std::process::Output, root: &std::path::Path) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            root: root.display().to_string(),
        }
    }

    /// Its standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).unwrap()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self
            .code
            .map_or("killed\n".into(), |code| if code == 0 { String::new() } else { format!("exit: {code}\n") });
        let stderr = if self.stderr.is_empty() { String::new() } else { format!("stderr:\n{}", self.stderr) };
        f.write_str(&steady(&format!("{status}{}{stderr}", self.stdout).replace(&self.root, "[ROOT]")))
    }
}

/// Makes every age "0s ago", keeping any padding that follows it in line.
pub fn steady(text: &str) -> String {
    let mut pieces: Vec<String> = text.split("s ago").map(Into::into).collect();
    for index in 1..pieces.len() {
        let before = &mut pieces[index - 1];
        before.truncate(before.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        before.push('0');
    }
    pieces.join("s ago")
}
