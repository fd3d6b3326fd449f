//! Where HEAD is, and how it got there.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::refs::Target;
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use crate::model::content::Oid;
use crate::sys::{Context, Error, IoContext, Result, git, if_exists};

/// A reflog entry is known by a checksum of at most its last so many bytes.
const MARK_BYTES: usize = 1024;
/// How far back a reftable's log is read. It is long enough for a large rebase.
const REFTABLE_ENTRIES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub commit: Option<Oid>,
    /// Marks the newest entry of HEAD's reflog. An offset would not survive `git gc` expiring older ones.
    entry: Option<u32>,
}

/// HEAD going from one commit to another, other than by committing.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub left: Option<ObjectId>,
    pub reached: Option<ObjectId>,
    pub effect: Effect,
}

/// Whether the files followed HEAD. The reflog does not always say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// It concluded a merge or cherry-pick, whose files may have come before the first snapshot.
    IfCleanBefore,
    /// A reset, which may have been soft or mixed.
    IfCleanAfter,
    Always,
}

struct LogEntry {
    mark: u32,
    old: Option<ObjectId>,
    new: Option<ObjectId>,
    /// `None` for a plain commit.
    effect: Option<Effect>,
    /// For a merge or a pull, when it was, in seconds.
    merged: Option<i64>,
}

/// Needs no git configuration, so it is cheap enough for any hook.
pub fn branch(git_dir: &Path) -> Result<Option<String>> {
    let path = git_dir.join("HEAD");
    let mut head = fs::read(&path).at("read", &path)?;
    // With the reftable format, this file is a placeholder.
    if head.trim() == b"ref: refs/heads/.invalid" {
        let name = git::output(git::command(git_dir).args(["branch", "--show-current"]))?;
        head = [b"ref: refs/heads/", &name[..]].concat();
    }
    Ok(head.trim().strip_prefix(b"ref: refs/heads/").filter(|it| !it.is_empty()).map(|it| it.to_str_lossy().into()))
}

impl Repository {
    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<ObjectId>> {
        self.resolve("HEAD")
    }

    /// The object that a ref's full name leads to, if any.
    pub fn resolve(&self, name: &str) -> Result<Option<ObjectId>> {
        let Some(refs) = &self.refs else {
            // This fails, without a word, if there is no such ref.
            let output = git::command(&self.git_dir).args(["rev-parse", "--verify", "--quiet", name]).output();
            let output = output.doing("run git")?;
            let complaint = || Error::failed("read a ref", output.stderr.trim().to_str_lossy());
            let is_answer = matches!(output.status.code(), Some(0 | 1));
            return is_answer.then(|| ObjectId::from_hex(output.stdout.trim()).ok()).ok_or_else(complaint);
        };
        let mut found = refs.try_find(name).doing("read a ref")?;
        // Git follows symbolic refs this deep.
        for _ in 0..5 {
            match found.map(|reference| reference.target) {
                Some(Target::Symbolic(name)) => found = refs.try_find(&name).doing("read a ref")?,
                Some(Target::Object(id)) => return Ok(Some(id)),
                None => break,
            }
        }
        Ok(None)
    }

    pub fn head_tree(&self) -> Result<ObjectId> {
        self.tree_of(self.head()?)
    }

    pub fn position(&self) -> Result<Position> {
        if self.refs.is_none() {
            return Ok(match self.reftable_log(1)?.first() {
                Some(newest) => Position { commit: newest.new.map(Oid), entry: Some(newest.mark) },
                None => Position { commit: self.head()?.map(Oid), entry: None },
            });
        }
        let path = self.git_dir.join("logs/HEAD");
        let tail = if_exists(File::open(&path).and_then(|file| {
            let len = file.metadata()?.len();
            let mut tail = vec![0; usize::try_from(len).unwrap_or(usize::MAX).min(MARK_BYTES + 1)];
            let offset = len - tail.len() as u64;
            file.read_exact_at(&mut tail, offset).map(|()| tail)
        }));
        let entry = tail.at("read", &path)?.and_then(|tail| tail.lines().next_back().map(mark));
        Ok(Position { commit: self.head()?.map(Oid), entry })
    }

    /// The moves between two positions, oldest first. Those with no commit between them are joined.
    pub fn moves(&self, from: Position, to: Position) -> Result<Vec<Move>> {
        if from == to {
            return Ok(Vec::new());
        }
        let log = self.log()?;
        let find = |skip: usize, mark| Some(skip + log[skip..].iter().position(|entry| entry.mark == mark)?);
        let start = to.entry.filter(|_| from.entry != to.entry).and_then(|mark| find(0, mark));
        let end = start.and_then(|start| from.entry.map_or(Some(log.len()), |mark| find(start, mark)));
        let Some((start, end)) = start.zip(end) else {
            let [left, reached] = [from, to].map(|position| position.commit.map(|commit| commit.0));
            return Ok(vec![Move { left, reached, effect: Effect::IfCleanAfter }]);
        };

        let mut moves: Vec<Move> = Vec::new();
        for entry in log[start..end].iter().rev().filter(|entry| entry.old != entry.new) {
            match (entry.effect, moves.last_mut()) {
                (None, _) => {}
                (Some(effect), Some(last)) if last.reached == entry.old => {
                    *last = Move { left: last.left, reached: entry.new, effect: effect.max(last.effect) };
                }
                (Some(effect), _) => moves.push(Move { left: entry.old, reached: entry.new, effect }),
            }
        }
        Ok(moves)
    }

    /// From and to, oldest first.
    pub fn merges_since(&self, second: i64) -> Result<Vec<(Oid, Oid)>> {
        let merges = self.log()?.into_iter().take(REFTABLE_ENTRIES).rev().filter(|it| it.merged >= Some(second));
        Ok(merges.filter_map(|it| Some((Oid(it.old?), Oid(it.new?)))).filter(|(old, new)| old != new).collect())
    }

    fn log(&self) -> Result<Vec<LogEntry>> {
        if self.refs.is_some() { self.files_log() } else { self.reftable_log(REFTABLE_ENTRIES) }
    }

    /// Newest first.
    fn files_log(&self) -> Result<Vec<LogEntry>> {
        let path = self.git_dir.join("logs/HEAD");
        let text = if_exists(fs::read(&path)).at("read", &path)?.unwrap_or_default();
        let entry = |line: &[u8]| {
            let mut ids = line.split_str(" ").map(commit);
            let (header, message) = line.split_once_str("\t").unwrap_or((line, b""));
            let (old, new) = (ids.next().flatten(), ids.next().flatten());
            LogEntry { mark: mark(line), old, new, effect: effect(message), merged: merge_time(header, message) }
        };
        Ok(text.lines().rev().map(entry).collect())
    }

    /// Newest first.
    fn reftable_log(&self, limit: usize) -> Result<Vec<LogEntry>> {
        let mut command = git::command(&self.git_dir);
        command.args(["log", "--walk-reflogs", "--ignore-missing", "--no-show-signature", "--date=raw"]);
        let text =
            git::output(command.args(["--format=%H%x09%gd%x09%gs", &format!("--max-count={limit}"), "HEAD", "--"]))?;
        let id = |line: &[u8]| commit(line.split_str("\t").next()?);
        let older = text.lines().skip(1).map(id).chain([None]);
        let entry = |(line, old): (&[u8], _)| {
            let [date, message] = [1, 2].map(|field| line.splitn_str(3, "\t").nth(field).unwrap_or_default());
            LogEntry {
                mark: mark(line),
                old,
                new: id(line),
                effect: effect(message),
                merged: merge_time(date, message),
            }
        };
        Ok(text.lines().zip(older).map(entry).collect())
    }
}

fn mark(line: &[u8]) -> u32 {
    crc32fast::hash(&line[line.len().saturating_sub(MARK_BYTES)..])
}

fn commit(hex: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(hex).ok().filter(|id| !id.is_null())
}

/// `dated` ends with the time and its zone.
fn merge_time(dated: &[u8], message: &[u8]) -> Option<i64> {
    let is_merge = ["merge ", "pull", "commit (merge)"].iter().any(|start| message.starts_with_str(start));
    let is_own_work = message.split_str(":").next().is_some_and(|it| it.ends_with_str("(pick)"));
    dated.to_str().ok().filter(|_| is_merge && !is_own_work)?.rsplit([' ', '{']).nth(1)?.parse().ok()
}

/// Git does not translate these messages.
fn effect(message: &[u8]) -> Option<Effect> {
    const UPDATES_FILES: [&str; 8] = ["checkout", "pull", "merge", "rebase", "cherry-pick", "revert", "am", "initial"];
    let action = message.split_str(":").next().unwrap_or_default().to_str_lossy();
    match action.split(' ').next().unwrap_or_default() {
        "commit" if matches!(&*action, "commit (merge)" | "commit (cherry-pick)") => Some(Effect::IfCleanBefore),
        "commit" => None,
        command if UPDATES_FILES.contains(&command) => Some(Effect::Always),
        _ => Some(Effect::IfCleanAfter),
    }
}
