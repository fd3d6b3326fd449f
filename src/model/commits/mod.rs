//! Whose lines each commit holds. It is worked out once, from touches, and so outlives their contents.

mod credit;
mod note;

use std::collections::BTreeMap;

pub use credit::Credit;
pub use note::note;
use serde::{Deserialize, Serialize};

use super::content::Oid;
use super::decision::Decision;
use super::event::Stamp;
use super::id::{CloneName, PeerId, TaskId, TurnId};
use super::lines::LineRanges;
use super::path::RepoPath;
use super::refusal::Refusal;
use super::rows::Slot;
use super::secrets::mask;
use super::state::{State, hashed};
use super::text::{count, list, quoted, shortened};
use super::turns::Recorded;
use super::turns::authorship::Mark;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Author {
    pub peer: PeerId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    pub turn: TurnId,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

impl Author {
    pub fn of(touch: &Recorded) -> Self {
        let (peer, task, turn) = (touch.peer.clone(), touch.touch.task.clone(), touch.turn().clone());
        Self { peer, task, turn, uncertain: !touch.touch.is_certain() }
    }
}

/// One author's part in one file of a commit. With no lines and no gaps, it is the file's mode or its very existence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub author: Author,
    #[serde(default, skip_serializing_if = "LineRanges::is_empty")]
    pub lines: LineRanges,
    /// How many lines come before each place where the author deleted some.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<usize>,
}

impl Share {
    pub fn whole_file(author: Author) -> Self {
        Self { author, lines: LineRanges::default(), gaps: Vec::new() }
    }

    pub fn holds(&self, mark: Mark) -> bool {
        match mark {
            Mark::Line(line) => self.lines.contains(line),
            Mark::Gap(at) => self.gaps.binary_search(&at).is_ok(),
        }
    }

    pub fn is_whole_file(&self) -> bool {
        self.lines.is_empty() && self.gaps.is_empty()
    }
}

pub type Shares = BTreeMap<RepoPath, Vec<Share>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: Oid,
    pub files: Shares,
    /// The sequence number of the event that last recorded it.
    pub seq: u64,
    /// No branch leads to it any more, as after an amend or a rebase.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
}

impl Commit {
    /// `files`, and whatever else is known of other clones' work, whose touches `clone` cannot read.
    fn updated_by(&self, clone: &CloneName, mut files: Shares) -> Shares {
        for (path, shares) in &self.files {
            for share in shares.iter().filter(|share| share.author.turn.clone != *clone) {
                let known = files.entry(path.clone()).or_default();
                known.extend(known.iter().all(|it| it.author != share.author).then(|| share.clone()));
            }
        }
        files
    }

    pub fn authors(&self) -> impl Iterator<Item = &Author> {
        self.files.values().flatten().map(|share| &share.author)
    }

    pub fn author_of(&self, path: &RepoPath, line: usize) -> Option<&Author> {
        Some(&self.files.get(path)?.iter().find(|share| share.lines.contains(line))?.author)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CommitFact {
    /// Replaces what was known of this clone's work in the commit.
    Recorded {
        commit: Oid,
        files: Shares,
    },
    Abandoned {
        commits: Vec<Oid>,
    },
    Revived {
        commit: Oid,
    },
    /// A merge or a pull brought it to a branch, whoever's work it holds.
    Merged {
        commit: Oid,
        subject: String,
    },
}

impl CommitFact {
    pub fn summary(&self, state: &State) -> String {
        match self {
            Self::Recorded { commit, files } => {
                let peers: std::collections::BTreeSet<_> =
                    files.values().flatten().map(|it| state.short(&it.author.peer)).collect();
                format!("commit {} holds work of {}", commit.short(), list(peers))
            }
            Self::Abandoned { commits } => format!("{} left every branch", count(commits.len(), "commit")),
            Self::Merged { commit, subject } => format!("commit {} {} was merged", commit.short(), quoted(subject)),
            Self::Revived { commit } => format!("commit {} is on a branch again", commit.short()),
        }
    }
}

fn slot(id: Oid) -> Slot<Commit> {
    hashed("commits", &id.to_string(), "")
}

fn merged_slot(id: Oid) -> Slot<()> {
    hashed("merged", &id.to_string(), "")
}

/// The commits that hold work for a task, or in a file.
fn index_slots(commit: &Commit) -> Vec<Slot<Oid>> {
    let order = format!("{:012} {}", commit.seq, commit.id);
    let tasks = commit.authors().filter_map(|author| author.task.as_ref()).map(|task| task_slot(task, &order));
    tasks.chain(commit.files.keys().map(|path| path_slot(path, &order))).collect()
}

fn task_slot(task: &TaskId, order: &str) -> Slot<Oid> {
    hashed("commits-by-task", &task.to_string(), order)
}

fn path_slot(path: &RepoPath, order: &str) -> Slot<Oid> {
    hashed("commits-by-path", path.as_str(), order)
}

impl State {
    pub fn commit(&self, id: Oid) -> Option<Commit> {
        self.rows.get(&slot(id))
    }

    pub fn was_merged(&self, id: Oid) -> bool {
        self.rows.get(&merged_slot(id)).is_some()
    }

    pub fn commits(&self) -> impl Iterator<Item = Commit> {
        self.rows.scan_all(&Slot::new("commits", ""))
    }

    /// Oldest first, stale ones too.
    pub fn commits_of_task(&self, task: &TaskId) -> Vec<Commit> {
        self.rows.scan(&task_slot(task, "")).into_iter().filter_map(|id| self.commit(id)).collect()
    }

    /// Newest first, stale ones too.
    pub fn commits_of_path(&self, path: &RepoPath) -> impl Iterator<Item = Commit> + use<'_> {
        self.rows.scan(&path_slot(path, "")).into_iter().rev().filter_map(|id| self.commit(id))
    }
}

impl Decision<'_> {
    /// Says whether the commit's note has changed. One that holds no peer's work is not recorded.
    pub fn record_commit(&mut self, commit: Oid, files: Shares) -> Result<bool, Refusal> {
        match self.commit(commit) {
            // The touches may have expired since, so an empty answer takes nothing away.
            Some(known) if files.is_empty() || known.files == known.updated_by(&self.actor.clone, files.clone()) => {
                if known.stale {
                    self.emit(CommitFact::Revived { commit })?;
                }
                Ok(false)
            }
            None if files.is_empty() => Ok(false),
            _ => self.emit(CommitFact::Recorded { commit, files }).map(|()| true),
        }
    }

    pub fn record_merge(&mut self, commit: Oid, subject: &str) -> Result<(), Refusal> {
        let subject = shortened(&self.team.pii.mask(&mask(subject)), 120).into();
        if self.was_merged(commit) { Ok(()) } else { self.emit(CommitFact::Merged { commit, subject }) }
    }

    pub fn abandon_commits(&mut self, ids: &[Oid]) -> Result<(), Refusal> {
        let commits: Vec<_> = ids.iter().copied().filter(|&id| self.commit(id).is_some_and(|it| !it.stale)).collect();
        if commits.is_empty() { Ok(()) } else { self.emit(CommitFact::Abandoned { commits }) }
    }
}

pub(super) fn apply(state: &mut State, stamp: &Stamp, fact: &CommitFact) {
    let mut set_stale = |id: Oid, stale| {
        if let Some(commit) = state.commit(id) {
            state.rows.put(slot(id), &Commit { stale, ..commit });
        }
    };
    match fact {
        CommitFact::Abandoned { commits } => commits.iter().for_each(|&id| set_stale(id, true)),
        CommitFact::Revived { commit } => set_stale(*commit, false),
        CommitFact::Merged { commit, .. } => state.rows.put(merged_slot(*commit), &()),
        CommitFact::Recorded { commit: id, files } => {
            let known = state.commit(*id);
            for index in known.as_ref().map(index_slots).unwrap_or_default() {
                state.rows.remove(index);
            }
            let files = known.map_or_else(|| files.clone(), |it| it.updated_by(&stamp.by.clone, files.clone()));
            let commit = Commit { id: *id, files, seq: stamp.seq, stale: false };
            for index in index_slots(&commit) {
                state.rows.put(index, id);
            }
            state.rows.put(slot(*id), &commit);
        }
    }
}
