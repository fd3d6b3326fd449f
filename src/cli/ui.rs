//! The terminal: text or JSON from the same value, and errors with their hints.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::ColorChoice;
use serde::Serialize;

use crate::args::Globals;
use crate::hub::{Error, Kind, Result};
use crate::render;
use crate::render::page::Page;
use crate::sys::Context;

/// For a command that has run, and may have found a problem.
pub fn exit_code(is_well: bool) -> ExitCode {
    ExitCode::from(u8::from(!is_well))
}

pub struct Ui {
    pub json: bool,
    color: ColorChoice,
}

impl Ui {
    pub fn new(globals: &Globals) -> Self {
        Self { json: globals.json, color: globals.color }
    }

    /// Prints `value` as JSON, or as `render` shows it. Says whether anyone was there to read it.
    pub fn report(&self, value: &impl Serialize, render: impl FnOnce(&mut Page)) -> Result<bool> {
        self.print(&self.text(&io::stdout(), value, render))
    }

    /// As [`Self::report`], on standard error.
    pub fn report_aside(&self, value: &impl Serialize, render: impl FnOnce(&mut Page)) {
        let _ = io::stderr().write_all(self.text(&io::stderr(), value, render).as_bytes());
    }

    pub fn print(&self, text: &str) -> Result<bool> {
        self.print_bytes(text.as_bytes())
    }

    /// A reader that has gone away, as `head` does, is no error.
    pub fn print_bytes(&self, bytes: &[u8]) -> Result<bool> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(err) if err.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => Ok(written.map(|()| true).doing("write the output")?),
        }
    }

    pub fn fail(&self, err: &Error) -> ExitCode {
        let report = err.report();
        self.report_aside(&serde_json::json!({"error": report}), |page| render::error(page, &report));
        ExitCode::from(if report.kind == Kind::Refused { 2 } else { 3 })
    }

    pub fn in_color(&self, stream: &impl anstream::stream::RawStream) -> bool {
        match self.color {
            ColorChoice::Auto => anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        }
    }

    fn text<S>(&self, stream: &S, value: &impl Serialize, render: impl FnOnce(&mut Page)) -> String
    where
        S: anstream::stream::RawStream + std::os::fd::AsFd,
    {
        if self.json {
            return serde_json::to_string(value).expect("replies have string keys only") + "\n";
        }
        let columns = crate::agents::variable("COLUMNS").and_then(|columns| columns.parse().ok());
        let width = terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0)).or(columns);
        let mut page = Page::new(width);
        render(&mut page);
        page.into_text(self.in_color(stream))
    }
}
