//! Styled lines of text, in which nothing can act as a command to the terminal.

use std::fmt::{Display, Write};
use std::ops::Range;

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text::inert;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// The last column is never squeezed below this.
const MIN_LAST_COLUMN: usize = 16;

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
    /// In order, and none crosses the end of a line.
    styles: Vec<(Range<usize>, Style)>,
    width: Option<usize>,
}

impl Page {
    /// With no width, nothing is cut or broken.
    pub fn new(width: Option<usize>) -> Self {
        Self { text: String::new(), styles: Vec::new(), width }
    }

    pub fn into_text(self, in_color: bool) -> String {
        if !in_color {
            return self.text;
        }
        self.pieces().fold(String::new(), |mut text, (piece, style)| {
            let _ = write!(text, "{style}{piece}{style:#}");
            text
        })
    }

    /// The whole text, in runs of one style.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, Style)> {
        let (end, mut at) = (self.text.len(), 0);
        self.styles.iter().cloned().chain([(end..end, PLAIN)]).flat_map(move |(range, style)| {
            let before = std::mem::replace(&mut at, range.end)..range.start;
            [(&self.text[before], PLAIN), (&self.text[range], style)]
        })
    }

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
        let (mut lines, mut used) = (vec![String::new()], 0);
        for word in text.split_inclusive(' ') {
            if let Some(line) =
                lines.last_mut().filter(|line| line.is_empty() || used + word.trim_end().width() <= room)
            {
                line.push_str(word);
                used += word.width();
            } else {
                lines.push(word.into());
                used = word.width();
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
        // A table trims the ends of its lines.
        let (start, shown) = (self.text.len(), text.trim_end_matches(' ').len());
        self.text.push_str(text);
        if style != PLAIN && shown > 0 {
            self.styles.push((start..start + shown, style));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn paragraph(width: Option<usize>, text: &str) -> String {
        let mut page = Page::new(width);
        page.paragraph(2, text, PLAIN);
        page.into_text(false)
    }

    #[test]
    fn a_paragraph_breaks_at_spaces_in_time_that_follows_its_length() {
        assert_eq!(
            paragraph(Some(18), "one two three 四五 six seven ten eleven"),
            "  one two three\n  四五 six seven\n  ten eleven\n"
        );
        assert_eq!(paragraph(None, &"a ".repeat(500_000)).lines().count(), 1);
    }
}
