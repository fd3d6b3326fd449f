//! Showing a file of the hub's as it grows.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::ui::Ui;
use crate::hub::Result;
use crate::sys::{self, Context, IoContext, if_exists};

pub fn file(ui: &Ui, path: &Path, follow: bool) -> Result<()> {
    let dir = path.parent().expect("a file has a directory");
    let mut tail = Tail { path: path.into(), file: None, partial: Vec::new() };
    let show = |lines: Vec<String>| {
        ui.report(&serde_json::json!({"lines": lines}), |page| lines.iter().for_each(|line| page.line(line)))
    };
    if !follow {
        let mut lines = tail.new_lines()?;
        lines.extend((!tail.partial.is_empty()).then(|| String::from_utf8_lossy(&tail.partial).into_owned()));
        return show(lines).map(drop);
    }

    let (sender, events) = mpsc::channel();
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(sender, config).doing("follow the log")?;
    // A directory does not hear of its own removal while a file from it is open, so its parent is watched too.
    for dir in dir.ancestors().take(2) {
        watcher.watch(dir, RecursiveMode::NonRecursive).doing("follow the log")?;
    }
    while dir.is_dir() {
        let lines = tail.new_lines()?;
        if !(lines.is_empty() || show(lines)?) || events.recv().is_err() {
            break;
        }
    }
    Ok(())
}

/// Reads a log file as it grows, and goes on to the new one when it is set aside.
struct Tail {
    path: PathBuf,
    file: Option<File>,
    partial: Vec<u8>,
}

impl Tail {
    fn new_lines(&mut self) -> sys::Result<Vec<String>> {
        let is_current = self.file.as_ref().is_some_and(|file| is_at(file, &self.path));
        self.read()?;
        if !is_current {
            self.file = if_exists(File::open(&self.path)).at("read", &self.path)?;
            self.read()?;
        }
        let whole = self.partial.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let text: Vec<_> = self.partial.drain(..whole).collect();
        Ok(String::from_utf8_lossy(&text).lines().map(Into::into).collect())
    }

    fn read(&mut self) -> sys::Result<()> {
        let read = |file: &mut File| {
            // A transcript that is full is emptied in place.
            if file.stream_position()? > file.metadata()?.len() {
                file.rewind()?;
            }
            file.read_to_end(&mut self.partial).map(drop)
        };
        self.file.iter_mut().try_for_each(read).at("read", &self.path)
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|open| path.metadata().is_ok_and(|named| open.ino() == named.ino()))
}
