//! The peer, task and turn behind each line, committed or not.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use gix::bstr::ByteSlice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hub::contents::texts_of;
use crate::hub::{Error, Hub, Result};
use crate::model::commits::{Author, Credit};
use crate::model::content::{Content, Oid};
use crate::model::id::{PeerRef, TaskRef, TurnRef};
use crate::model::lines;
use crate::model::path::RepoPath;
use crate::model::state::State;
use crate::model::turns::Origin;
use crate::worktree::Worktree;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blame {
    pub path: PathBuf,
    /// The first and last line, counting from 1.
    pub range: Option<(usize, usize)>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BlameView {
    pub path: RepoPath,
    pub lines: Vec<BlameLine>,
    /// The titles of the tasks that the lines name.
    pub tasks: BTreeMap<TaskRef, String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BlameLine {
    pub line: usize,
    /// `None` for a committed line that no peer is known to have written.
    pub peer: Option<PeerRef>,
    pub task: Option<TaskRef>,
    pub turn: Option<TurnRef>,
    pub certain: bool,
    /// `None` until it is committed.
    pub commit: Option<Oid>,
    /// The commit's author, according to git.
    pub author: Option<String>,
    pub text: String,
}

impl Hub {
    pub(in crate::hub) fn blame(&self, request: &Blame) -> Result<BlameView> {
        let (path, tree) = (self.target(&request.path)?, self.require_worktree()?);
        let text = readable_text(&tree, &path)?;
        let current = lines::split_bare(&text);
        let (first, last) = request.range.unwrap_or((1, current.len()));
        if request.range.is_some() && !(1..=last).contains(&first) {
            return Err(Error::invalid(format!("{first} to {last} is not a range of lines"), "lines count from 1"));
        }
        if request.range.is_some() && first > current.len() {
            return Err(Error::invalid(
                format!("{path} has only {} lines", current.len()),
                "give `-L` lines that it has",
            ));
        }
        let wanted = first - 1..last.min(current.len());

        self.catch_up_with_commits()?;
        let committed = tree.committed(&path)?.map(|(_, text)| text).unwrap_or_default();
        let to_head = lines::hunks(&current, &lines::split_bare(&committed));
        let in_head = wanted.clone().filter_map(|line| lines::follow(&to_head, line));
        let span = in_head.clone().min().zip(in_head.max());
        let blamed = span.map(|(first, last)| tree.blame(&path, &(first..=last))).transpose()?.unwrap_or_default();

        self.read(|state| {
            let uncommitted = uncommitted_authors(state, &tree, &path, &committed, &text)?;
            let (mut commits, mut tasks) = (HashMap::new(), BTreeMap::new());
            let mut describe = |line: usize| {
                let origin = lines::follow(&to_head, line).and_then(|line| blamed.get(&line));
                let author = match origin {
                    None => uncommitted.get(&line).cloned(),
                    Some(it) => commits
                        .entry(it.commit)
                        .or_insert_with(|| state.commit(it.commit))
                        .as_ref()
                        .zip(it.path.as_ref())
                        .and_then(|(commit, path)| commit.author_of(path, it.line).cloned()),
                };
                let task = author.as_ref().and_then(|it| it.task.as_ref());
                if let Some(id) = task {
                    tasks
                        .entry(state.short(id))
                        .or_insert_with(|| state.task(id).map(|task| task.draft.title).unwrap_or_default());
                }
                let peer = author.as_ref().map(|it| it.peer.clone()).or_else(|| origin.is_none().then(|| state.user()));
                BlameLine {
                    line: line + 1,
                    peer: peer.map(|id| state.short(&id)),
                    task: task.map(|id| state.short(id)),
                    turn: author.as_ref().map(|it| state.short(&it.turn)),
                    certain: author.as_ref().is_none_or(|it| !it.uncertain),
                    commit: origin.map(|it| it.commit),
                    author: origin.map(|it| it.author.clone()),
                    text: current[line].to_str_lossy().into(),
                }
            };
            let lines = wanted.map(&mut describe).collect();
            Ok(BlameView { path, lines, tasks })
        })
    }
}

/// Only a covered file is read, since the `hub` tool runs this outside the agent's sandbox.
fn readable_text(tree: &Worktree, path: &RepoPath) -> Result<Vec<u8>> {
    let problem = match tree.peek(path)? {
        (Content::Absent, _) => format!("there is no file {path}"),
        (Content::NotCovered(reason), _) => format!("{path} is {reason}, so ahub does not follow its lines"),
        (_, text) if lines::is_binary(&text) => format!("{path} is binary, and has no lines"),
        (_, text) => return Ok(text),
    };
    Err(Error::invalid(problem, "`ahub turns` shows who changed which files"))
}

fn uncommitted_authors(
    state: &State,
    tree: &Worktree,
    path: &RepoPath,
    committed: &[u8],
    text: &[u8],
) -> Result<HashMap<usize, Author>> {
    let mut credit = Credit::new(committed, text);
    let here = tree.project().worktree_name();
    let mut touches = state.touches_of_path(path);
    touches.retain(|it| !it.undone && it.touch.origin != Origin::Undo);
    // This work tree's come first, then those that may have come over by a stash or a patch.
    touches.sort_by_key(|it| it.worktree == here);
    for touch in touches.iter().rev() {
        if credit.is_complete() {
            break;
        }
        if let Some((before, after)) = texts_of(tree, touch.change())? {
            credit.offer(&before, &after, |_| Some(Author::of(touch)));
        }
    }
    let shares = credit.into_shares();
    Ok(shares.iter().flat_map(|share| share.lines.iter().map(|line| (line, share.author.clone()))).collect())
}
