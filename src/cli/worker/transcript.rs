//! The file that `ahub watch` shows. Writing it never stops the agent.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::model::private::STUB;
use crate::model::text::shortened;
use crate::sys::{IoContext, Result};

/// Past this size it starts again at the next prompt.
const MAX_BYTES: u64 = 4 << 20;
const MAX_NOTE: usize = 500;

pub struct Transcript {
    file: File,
    path: PathBuf,
    is_within_a_line: bool,
    /// While it is set, nothing that the agent is told, says or does is written.
    is_private: bool,
}

impl Transcript {
    pub fn open(path: PathBuf) -> Result<Self> {
        let file = File::options().append(true).create(true).mode(0o600).open(&path).at("open", &path)?;
        Ok(Self { file, path, is_within_a_line: false, is_private: false })
    }

    /// For the agent's standard error.
    pub fn share(&self) -> Result<File> {
        self.file.try_clone().at("open", &self.path)
    }

    pub fn set_private(&mut self, is_private: bool) {
        self.is_private = is_private;
    }

    pub fn prompt(&mut self, text: &str) {
        if self.file.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            let _ = self.file.set_len(0);
        }
        if !self.is_private {
            text.lines().for_each(|line| self.line(format_args!("< {line}")));
        }
    }

    /// The driver's own words.
    pub fn note(&mut self, text: impl Display) {
        let text = shortened(&text.to_string(), MAX_NOTE).split_whitespace().collect::<Vec<_>>().join(" ");
        self.line(format_args!("* {text}"));
    }

    /// The driver's words, and then some that may be private.
    pub fn quote(&mut self, lead: &str, text: &str) {
        self.note(format_args!("{lead} {}", if self.is_private { STUB } else { text }));
    }

    pub fn words(&mut self, text: &str) {
        if !self.is_private {
            self.write(text);
        }
    }

    fn line(&mut self, line: impl Display) {
        self.write(&format!("{}{line}\n", if self.is_within_a_line { "\n" } else { "" }));
    }

    fn write(&mut self, text: &str) {
        if !text.is_empty() {
            self.is_within_a_line = !text.ends_with('\n');
            let _ = self.file.write_all(text.as_bytes());
        }
    }
}
