//! The terminal: text or JSON from the same value, errors with their hints, and tables that fit.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use clap::ColorChoice;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::args::Globals;
use crate::hub::{Error, Kind, Result};
use crate::model::text::inert;
use crate::sys::Context;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// The last column is never squeezed below this.
const MIN_LAST_COLUMN: usize = 16;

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

    /// A reader that has gone away, as `head` does, is no error.
    pub fn print(&self, text: &str) -> Result<bool> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(err) if err.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => Ok(written.map(|()| true).doing("write the output")?),
        }
    }

    pub fn fail(&self, err: &Error) -> ExitCode {
        let report = err.report();
        self.report_aside(&serde_json::json!({"error": report}), |page| {
            page.row([Cell::new("error:", BAD.bold()), report.message.as_str().into()]);
            page.row([Cell::new("hint:", ACCENT), report.hint.as_str().into()]);
        });
        ExitCode::from(if report.kind == Kind::Refused { 2 } else { 3 })
    }

    fn text<S>(&self, stream: &S, value: &impl Serialize, render: impl FnOnce(&mut Page)) -> String
    where
        S: anstream::stream::RawStream + std::os::fd::AsFd,
    {
        if self.json {
            return serde_json::to_string(value).expect("replies have string keys only") + "\n";
        }
        let color = match self.color {
            ColorChoice::Auto => anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        };
        let columns = crate::agents::variable("COLUMNS").and_then(|columns| columns.parse().ok());
        let width = terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0)).or(columns);
        let mut page = Page { text: String::new(), color, width };
        render(&mut page);
        page.text
    }
}

/// A piece of one line. Whatever it is made from can neither break the line nor reach the terminal as a command.
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: impl Display, style: Style) -> Self {
        Self { text: inert(&text.to_string()).into(), style }
    }

    /// A dash stands for nothing.
    pub fn maybe(text: Option<impl Display>) -> Self {
        text.map_or_else(|| Self::new("-", DIM), |text| Self::new(text, PLAIN))
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, PLAIN)
    }
}

/// Text for a person, built line by line.
pub struct Page {
    text: String,
    color: bool,
    width: Option<usize>,
}

impl Page {
    pub fn line(&mut self, cell: impl Into<Cell>) {
        self.row([cell.into()]);
    }

    pub fn styled(&mut self, text: impl Display, style: Style) {
        self.line(Cell::new(text, style));
    }

    /// Cells with a space between them.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        for (index, cell) in cells.into_iter().enumerate() {
            self.text.extend((index > 0).then_some(' '));
            self.push(&cell.text, cell.style);
        }
        self.text.push('\n');
    }

    /// A peer's text, each line behind `prefix`.
    pub fn block(&mut self, prefix: &str, text: &str) {
        for line in text.lines() {
            self.line(format_args!("{prefix}{line}"));
        }
    }

    /// One indented line, broken at spaces to fit the terminal.
    pub fn paragraph(&mut self, indent: usize, text: &str, style: Style) {
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(MIN_LAST_COLUMN));
        let mut lines = vec![String::new()];
        for word in text.split_inclusive(' ') {
            match lines.last_mut().filter(|line| line.is_empty() || line.width() + word.trim_end().width() <= room) {
                Some(line) => line.push_str(word),
                None => lines.push(word.into()),
            }
        }
        for line in lines {
            self.styled(format!("{:indent$}{line}", "").trim_end(), style);
        }
    }

    /// Exactly these characters, for output that another program will read.
    pub fn verbatim(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// Aligned columns, under `headings` if there are any. The last column is cut to fit the terminal.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let headings = (!headings.is_empty()).then(|| headings.iter().map(|text| Cell::new(text, DIM)).collect());
        let rows: Vec<Vec<Cell>> = headings.into_iter().chain(rows).collect();
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        let width_of =
            |column| rows.iter().filter_map(|row| row.get(column)).map(|it: &Cell| it.text.width() + 2).max();
        let widths: Vec<_> = (0..columns.saturating_sub(1)).filter_map(width_of).collect();
        let room = self.width.map(|width| width.saturating_sub(widths.iter().sum()).max(MIN_LAST_COLUMN));
        for row in &rows {
            for (column, cell) in row.iter().enumerate() {
                if let Some(width) = widths.get(column) {
                    self.push(&cell.text, cell.style);
                    self.text.extend(std::iter::repeat_n(' ', width - cell.text.width()));
                } else {
                    self.push(&fitted(&cell.text, room.unwrap_or(usize::MAX)), cell.style);
                }
            }
            self.text.truncate(self.text.trim_end_matches(' ').len());
            self.text.push('\n');
        }
    }

    fn push(&mut self, text: &str, style: Style) {
        if self.color && style != PLAIN && !text.is_empty() {
            let _ = write!(self.text, "{style}{text}{style:#}");
        } else {
            self.text.push_str(text);
        }
    }
}

fn fitted(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
