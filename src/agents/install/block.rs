//! Entries in plain text files.

use std::ops::Range;

use super::{Entry, Malformed, Program};

/// Lines between two marker lines.
pub struct Block {
    pub purpose: &'static str,
    pub markers: [&'static str; 2],
    /// Whole lines.
    pub body: String,
}

impl Block {
    fn find(&self, text: &str) -> Result<Option<Range<usize>>, Malformed> {
        let [begin, end] = self.markers;
        let mut offset = 0;
        let mut lines = text.split_inclusive('\n').map(|line| {
            offset += line.len();
            (line.trim(), offset - line.len()..offset)
        });
        let Some((_, first)) = lines.find(|(line, _)| *line == begin) else { return Ok(None) };
        match lines.find(|(line, _)| self.markers.contains(line)) {
            Some((line, last)) if line == end => Ok(Some(first.start..last.end)),
            _ => Err(Malformed::after(&text[..first.start], format!("ahub's block has no `{end}` line"))),
        }
    }
}

impl Entry for Block {
    fn purpose(&self) -> &'static str {
        self.purpose
    }

    fn add(&self, text: &str, _: &Program) -> Result<String, Malformed> {
        let [begin, end] = self.markers;
        let block = format!("{begin}\n{}{end}\n", self.body);
        Ok(match self.find(text)? {
            Some(old) => [&text[..old.start], &block, &self.remove(&text[old.end..])?].concat(),
            None if text.is_empty() => block,
            None => [text.strip_suffix('\n').unwrap_or(text), "\n\n", &block].concat(),
        })
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        let mut text = text.to_owned();
        while let Some(block) = self.find(&text)? {
            let blank_line = usize::from(text[..block.start].ends_with("\n\n"));
            text.replace_range(block.start - blank_line..block.end, "");
        }
        Ok(text)
    }
}

/// A whole file, written only where there is none. Once edited it is no longer ahub's.
pub struct Seed {
    pub purpose: &'static str,
    pub text: &'static str,
}

impl Entry for Seed {
    fn purpose(&self) -> &'static str {
        self.purpose
    }

    fn add(&self, text: &str, _: &Program) -> Result<String, Malformed> {
        Ok(if text.is_empty() { self.text } else { text }.to_owned())
    }

    fn remove(&self, text: &str) -> Result<String, Malformed> {
        Ok(if text == self.text { "" } else { text }.to_owned())
    }
}
