//! A text that takes the place of the panes until it is closed.

use ratatui::crossterm::event::KeyCode;

use super::list;
use super::text::{self, DIM, Row};
use crate::model::id::TaskRef;

#[derive(Clone, PartialEq)]
pub enum Subject {
    Text,
    /// It follows the task as that changes.
    Task(TaskRef),
    /// A request for permission, by its id.
    Request(u64),
}

pub struct Pager {
    pub title: String,
    pub subject: Subject,
    lines: Vec<Row>,
    /// The lines as wrapped, and for what width.
    rows: Option<(usize, Vec<Row>)>,
    top: usize,
    height: usize,
    has_shown_end: bool,
}

impl Pager {
    pub fn new(title: impl Into<String>, subject: Subject, lines: Vec<Row>) -> Self {
        Self { title: title.into(), subject, lines, rows: None, top: 0, height: 1, has_shown_end: false }
    }

    pub fn replace(&mut self, lines: Vec<Row>) {
        (self.lines, self.rows) = (lines, None);
    }

    pub fn has_shown_end(&self) -> bool {
        self.has_shown_end
    }

    pub fn step(&mut self, key: KeyCode) {
        self.top = list::moved(key, self.top, self.len().saturating_sub(self.height), self.height);
    }

    /// Which rows are shown, unless all are.
    pub fn position(&self) -> Option<String> {
        (self.len() > self.height).then(|| format!("{}-{} of {}", self.top + 1, self.top + self.height, self.len()))
    }

    pub fn view(&mut self, width: usize, height: usize) -> Vec<Row> {
        if self.rows.as_ref().is_none_or(|(wrapped_at, _)| *wrapped_at != width) {
            // In a command, where a line really ends matters.
            let wrap = |line| match self.subject {
                Subject::Request(_) => text::wrap(line, width, &text::span("↪ ", DIM)),
                _ => text::wrap_hanging(line, width),
            };
            self.rows = Some((width, self.lines.iter().flat_map(wrap).collect()));
        }
        self.height = height;
        self.top = self.top.min(self.len().saturating_sub(height));
        self.has_shown_end |= self.top + height >= self.len();
        self.rows.iter().flat_map(|(_, rows)| &rows[self.top..]).take(height).cloned().collect()
    }

    fn len(&self) -> usize {
        self.rows.as_ref().map_or(0, |(_, rows)| rows.len())
    }
}
