//! What has happened lately, in the words of `ahub tail`.

use std::collections::VecDeque;

use ratatui::crossterm::event::KeyCode;
use ratatui::text::Span;

use super::list;
use super::text::{self, DIM, Row};
use crate::hub::feed::Entry;
use crate::render;

pub const MAX_ENTRIES: usize = 2000;
/// One long message must not push all else out of sight.
const MAX_ROWS: usize = 12;
/// The width of an entry's time and kind.
const MARGIN: usize = 18;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Shape {
    pub width: usize,
    /// No message is cut short.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Stream {
    /// Each with its rows in the current shape.
    entries: VecDeque<(Entry, Vec<Row>)>,
    shape: Shape,
    height: usize,
    /// How many rows lie below the last one shown.
    pub below: usize,
}

impl Stream {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn extend(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            let rows = rows_of(&entry, self.shape);
            // Whoever has scrolled back is reading.
            self.below += if self.below > 0 { rows.len() } else { 0 };
            self.entries.push_back((entry, rows));
        }
        self.entries.drain(..self.entries.len().saturating_sub(MAX_ENTRIES));
    }

    pub fn step(&mut self, key: KeyCode) {
        let last = self.last_top();
        self.below = last - list::moved(key, last.saturating_sub(self.below), last, self.height);
    }

    pub fn view(&mut self, shape: Shape, height: usize) -> Vec<Row> {
        if std::mem::replace(&mut self.shape, shape) != shape {
            self.entries.iter_mut().for_each(|(entry, rows)| *rows = rows_of(entry, shape));
        }
        self.height = height;
        self.below = self.below.min(self.last_top());
        let newest_first = self.entries.iter().flat_map(|(_, rows)| rows).rev();
        let mut rows: Vec<_> = newest_first.skip(self.below).take(height).cloned().collect();
        rows.reverse();
        rows
    }

    fn last_top(&self) -> usize {
        self.entries.iter().map(|(_, rows)| rows.len()).sum::<usize>().saturating_sub(self.height)
    }
}

fn rows_of(entry: &Entry, Shape { width, is_whole }: Shape) -> Vec<Row> {
    if width == 0 {
        return Vec::new();
    }
    let lead = |extra: usize| Span::raw(" ".repeat((MARGIN + extra).min(width / 2)));
    let lines = text::rendered(None, |page| render::entry(page, entry));
    let wrapped = lines
        .iter()
        .enumerate()
        .flat_map(|(index, line)| text::wrap(line, width, &lead(if index == 0 { 0 } else { 2 })));
    let mut rows: Vec<_> = wrapped.take(if is_whole { usize::MAX } else { MAX_ROWS + 1 }).collect();
    if !is_whole && rows.len() > MAX_ROWS {
        rows[MAX_ROWS] = Row::from(vec![lead(0), text::span("… Shift-Tab shows the rest", DIM)]);
    }
    rows
}
