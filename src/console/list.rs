//! Moving through more rows than fit.

use std::ops::Range;

use ratatui::crossterm::event::KeyCode;

/// Where a key leads from `at`, among the places up to `last`.
pub fn moved(key: KeyCode, at: usize, last: usize, page: usize) -> usize {
    let page = page.saturating_sub(1).max(1);
    let wanted = match key {
        KeyCode::Up => at.saturating_sub(1),
        KeyCode::Down => at + 1,
        KeyCode::PageUp => at.saturating_sub(page),
        KeyCode::PageDown => at + page,
        KeyCode::Home => 0,
        KeyCode::End => last,
        _ => at,
    };
    wanted.min(last)
}

pub struct List<T> {
    pub items: Vec<T>,
    pub at: usize,
    top: usize,
    height: usize,
}

impl<T> List<T> {
    pub fn new() -> Self {
        Self { items: Vec::new(), at: 0, top: 0, height: 1 }
    }

    /// The selection stays with its item, wherever that has gone.
    pub fn update(&mut self, items: Vec<T>, is_same: impl Fn(&T, &T) -> bool) {
        let followed = self.selected().and_then(|old| items.iter().position(|new| is_same(old, new)));
        self.at = followed.unwrap_or(self.at).min(items.len().saturating_sub(1));
        self.items = items;
    }

    pub fn selected(&self) -> Option<&T> {
        self.items.get(self.at)
    }

    pub fn step(&mut self, key: KeyCode) {
        self.at = moved(key, self.at, self.items.len().saturating_sub(1), self.height);
    }

    /// A list that has lost the focus goes back to its top, which is what matters most.
    pub fn window(&mut self, height: usize, has_focus: bool) -> Range<usize> {
        self.height = height.max(1);
        self.at = if has_focus { self.at } else { 0 };
        let lowest = (self.at + 1).saturating_sub(self.height);
        self.top = self.top.min(self.items.len().saturating_sub(self.height)).clamp(lowest, self.at);
        self.top..self.items.len().min(self.top + height)
    }
}
