//! The file that `ahub watch` shows. Writing it never stops the agent.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::model::text::shortened;
use crate::sys::{IoContext, Result};

/// Past this size it starts again at the next prompt.
const MAX_BYTES: u64 = 4 << 20;
const MAX_NOTE: usize = 500;

pub struct Transcript {
    file: File,
    path: PathBuf,
    is_within_a_line: bool,
}

impl Transcript {
    pub fn open(path: PathBuf) -> Result<Self> {
        let file = File::options().append(true).create(true).mode(0o600).open(&path).at("open", &path)?;
        Ok(Self { file, path, is_within_a_line: false })
    }

    /// For the agent's standard error.
    pub fn share(&self) -> Result<File> {
        self.file.try_clone().at("open", &self.path)
    }

    pub fn prompt(&mut self, text: &str) {
        if self.file.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            let _ = self.file.set_len(0);
        }
        text.lines().for_each(|line| self.line(format_args!("< {line}")));
    }

    pub fn note(&mut self, text: impl Display) {
        let text = shortened(&text.to_string(), MAX_NOTE).split_whitespace().collect::<Vec<_>>().join(" ");
        self.line(format_args!("* {text}"));
    }

    pub fn words(&mut self, text: &str) {
        if !text.is_empty() {
            self.is_within_a_line = !text.ends_with('\n');
            let _ = self.file.write_all(text.as_bytes());
        }
    }

    fn line(&mut self, line: impl Display) {
        self.words(&format!("{}{line}\n", if self.is_within_a_line { "\n" } else { "" }));
    }
}
