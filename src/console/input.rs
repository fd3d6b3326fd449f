//! The input line, with the usual editing keys. Its history is never stored, since it can hold private words.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::text::{self, Row};

#[derive(Default)]
pub struct Input {
    /// The text on each side of the cursor.
    before: String,
    after: String,
    older: Vec<String>,
    /// The lines that have been stepped back over, down to the one that was being typed.
    newer: Vec<String>,
    history: Vec<String>,
}

impl Input {
    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn insert(&mut self, text: &str) {
        self.before += &text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "");
    }

    pub fn replace(&mut self, text: String) -> String {
        std::mem::replace(&mut self.before, text) + &std::mem::take(&mut self.after)
    }

    pub fn submit(&mut self) -> String {
        let line = self.replace(String::new()).trim().to_owned();
        if !line.is_empty() && self.history.last() != Some(&line) {
            self.history.push(line.clone());
        }
        self.older.clone_from(&self.history);
        self.newer.clear();
        line
    }

    pub fn edit(&mut self, key: KeyEvent) {
        let (control, alt) = (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
        let previous = self.before.grapheme_indices(true).next_back().map_or(0, |(at, _)| at);
        let next = self.after.graphemes(true).next().map_or(0, str::len);
        let word_start = self.before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word_end =
            self.after.len() - self.after.trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len();
        match (key.code, control, alt) {
            (KeyCode::Char(c), false, false) => self.insert(c.encode_utf8(&mut [0; 4])),
            (KeyCode::Enter, _, true) | (KeyCode::Char('j'), true, _) => self.insert("\n"),
            (KeyCode::Left, false, false) | (KeyCode::Char('b'), true, _) => self.move_back_to(previous),
            (KeyCode::Right, false, false) | (KeyCode::Char('f'), true, _) => self.move_on_by(next),
            (KeyCode::Left | KeyCode::Char('b'), ..) => self.move_back_to(word_start),
            (KeyCode::Right | KeyCode::Char('f'), ..) => self.move_on_by(word_end),
            (KeyCode::Home, ..) | (KeyCode::Char('a'), true, _) => self.move_back_to(0),
            (KeyCode::End, ..) | (KeyCode::Char('e'), true, _) => self.move_on_by(self.after.len()),
            (KeyCode::Backspace, _, true) | (KeyCode::Char('w'), true, _) => self.before.truncate(word_start),
            (KeyCode::Backspace, ..) | (KeyCode::Char('h'), true, _) => self.before.truncate(previous),
            (KeyCode::Delete, ..) | (KeyCode::Char('d'), true, _) => drop(self.after.drain(..next)),
            (KeyCode::Char('u'), true, _) => self.before.clear(),
            (KeyCode::Char('k'), true, _) => self.after.clear(),
            (KeyCode::Up, ..) => {
                let left = self.older.pop().map(|line| self.replace(line));
                self.newer.extend(left);
            }
            (KeyCode::Down, ..) => {
                let left = self.newer.pop().map(|line| self.replace(line));
                self.older.extend(left);
            }
            _ => {}
        }
    }

    fn move_back_to(&mut self, at: usize) {
        self.after.insert_str(0, &self.before.split_off(at));
    }

    fn move_on_by(&mut self, bytes: usize) {
        self.before.extend(self.after.drain(..bytes));
    }

    /// Completes a peer after `@`, or a command as the first word. Returns the choices, if there are several.
    pub fn complete(&mut self, words: impl Iterator<Item = String>) -> Vec<String> {
        let word = self.before.rsplit(char::is_whitespace).next().unwrap_or_default();
        if !word.starts_with('@') && word.len() < self.before.len() {
            return Vec::new();
        }
        let (choices, typed) = (words.filter(|it| it.starts_with(word)).collect::<Vec<_>>(), word.len());
        let Some(first) = choices.first() else { return choices };
        let shared = (typed..=first.len())
            .rev()
            .filter_map(|end| first.get(..end))
            .find(|start| choices.iter().all(|it| it.starts_with(start)));
        self.before += &shared.unwrap_or(first)[typed..];
        if choices.len() > 1 {
            return choices;
        }
        self.before.push(' ');
        Vec::new()
    }

    /// As much as fits around the cursor, and the cursor's column.
    pub fn view(&self, width: usize) -> (Row, usize) {
        let shown = |part: &str| text::span(&part.replace('\n', "↵"), ratatui::style::Style::new());
        let (mut before, mut column) = (Vec::new(), 0);
        for part in self.before.graphemes(true).rev().map(shown) {
            if column + part.width() >= width {
                break;
            }
            column += part.width();
            before.push(part);
        }
        (before.into_iter().rev().chain(self.after.graphemes(true).take(width).map(shown)).collect(), column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn press(input: &mut Input, codes: &[KeyCode]) {
        for &code in codes {
            input.edit(code.into());
        }
    }

    #[test]
    fn the_cursor_moves_by_whole_characters_and_stays_in_view() {
        let mut input = Input::default();
        input.insert("日本👩‍👩‍👧語");
        press(&mut input, &[KeyCode::Left, KeyCode::Backspace, KeyCode::Char('x')]);
        let (row, column) = input.view(5);
        assert_eq!((&*row.to_string(), column), ("本x語", 3));
        assert_eq!(input.submit(), "日本x語");
    }

    #[test]
    fn history_keeps_the_line_that_was_being_typed() {
        let mut input = Input::default();
        for line in ["one", "two", "two"] {
            input.insert(line);
            input.submit();
        }
        input.insert("draft");
        press(&mut input, &[KeyCode::Up; 3]);
        assert_eq!(input.before, "one");
        press(&mut input, &[KeyCode::Down; 3]);
        assert_eq!(input.submit(), "draft");
    }

    #[test]
    fn completion_goes_as_far_as_the_choices_agree() {
        let (mut input, words) =
            (Input::default(), || ["@claude", "@claude-2", "@codex"].into_iter().map(String::from));
        input.insert("@co");
        assert_eq!(input.complete(words()), [""; 0]);
        input.insert("@cl");
        assert_eq!(input.complete(words()), ["@claude", "@claude-2"]);
        assert_eq!(input.submit(), "@codex @claude");
    }
}
