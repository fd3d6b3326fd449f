//! Committing one peer's or one task's changes out of a shared work tree, down to the hunk.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::COMMITTING_VARIABLE;
use crate::hub::contents::{text_of, texts_of, version_of};
use crate::hub::rewind::{File, Obstacle};
use crate::hub::turns::{ChangeKind, FileView};
use crate::hub::{Caller, Error, Hub, Result};
use crate::model::content::{Content, Oid};
use crate::model::id::{PeerId, TaskId, TaskRef};
use crate::model::path::RepoPath;
use crate::model::state::State;
use crate::model::text::{MAX_TEXT_BYTES, require, shortened, some_of};
use crate::model::turns::authorship::Authorship;
use crate::model::turns::revert::{Version, revert};
use crate::model::turns::{Origin, Recorded};
use crate::worktree::{Committed, IndexLock, Worktree};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub task: Option<TaskRef>,
    pub message: String,
    /// Take uncertain changes too.
    #[serde(default)]
    pub uncertain: bool,
    /// It comes through the `hub` tool or the API, so the repository's hooks would run outside the agent's sandbox.
    #[serde(skip, default = "crate::hub::yes")]
    pub via_tool: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommitOutcome {
    pub commit: Oid,
    pub branch: Option<String>,
    pub files: Vec<CommittedFile>,
    /// Changes that stay uncommitted because they are uncertain or not covered.
    pub left: Vec<FileView>,
    /// What git and the repository's hooks printed.
    pub output: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommittedFile {
    pub path: RepoPath,
    pub change: ChangeKind,
}

#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("the changes cannot be separated from others' uncommitted work: {}", some_of(.0))]
    Entangled(Vec<Obstacle>),
    #[error("different changes to the same lines are staged in {}", some_of(.0))]
    Staged(Vec<RepoPath>),
    #[error("{0} has no uncommitted changes in this work tree that can be committed")]
    Nothing(String),
    #[error("whose changes should be committed?")]
    NobodyNamed,
    #[error("{0} is under way")]
    Busy(&'static str),
    #[error("git did not commit: {}", shortened(.0, 4000))]
    Refused(String),
    #[error("another commit was made at the same moment")]
    Overtaken,
    #[error(
        "committing through the `hub` tool or the API is off, because the repository's hooks would run outside the sandbox"
    )]
    ToolNotAllowed,
}

impl CommitError {
    pub(in crate::hub) fn code_and_hint(&self) -> (&'static str, String) {
        let (code, hint) = match self {
            Self::Entangled(_) => {
                ("clash", "have the earlier change committed first, or commit both together with git")
            }
            Self::Staged(_) => ("clash", "commit or unstage them first"),
            Self::Nothing(_) => {
                ("nothing_to_commit", "`ahub turns` shows the changes; `--uncertain` takes uncertain ones too")
            }
            Self::NobodyNamed => ("invalid", "add `--task ID` or `--as PEER`, or commit your own with git"),
            Self::Busy(_) => ("busy", "finish or abort it first"),
            Self::Refused(_) => ("git_refused", "put that right, and try again"),
            Self::Overtaken => ("busy", "try again"),
            Self::ToolNotAllowed => ("not_allowed", "the person can run `ahub settings set commit.via_tool true`"),
        };
        (code, hint.into())
    }
}

type Files = Vec<(RepoPath, Version)>;

/// Whose changes.
struct Selection {
    peer: Option<PeerId>,
    task: Option<TaskId>,
    uncertain: bool,
}

impl Selection {
    fn includes(&self, touch: &Recorded) -> bool {
        self.peer.as_ref().is_none_or(|peer| *peer == touch.peer)
            && (self.task.is_none() || self.task == touch.touch.task)
    }
}

/// One file on disk, with and without the selected changes.
struct Split {
    path: RepoPath,
    with: Version,
    without: Version,
    /// Who else has uncommitted work in it.
    others: Vec<String>,
}

impl Hub {
    pub(in crate::hub) fn commit(&self, request: &Commit) -> Result<CommitOutcome> {
        if request.via_tool && self.caller != Caller::Person && !self.trusted_settings()?.commit_via_tool {
            return Err(CommitError::ToolNotAllowed.into());
        }
        require("the commit message", &request.message, MAX_TEXT_BYTES)?;
        let tree = self.require_worktree()?;
        if let Some(operation) = tree.operation_under_way() {
            return Err(CommitError::Busy(operation).into());
        }
        self.record_running_commands()?;
        self.catch_up_with_commits()?;

        let lock = tree.lock_index()?;
        let parent = tree.head()?;
        let (files, left) = self.read(|state| self.plan_commit(state, &tree, parent, request))?;
        if let Err(clashing) = carry_into_index(&tree, &lock, parent, &files)? {
            return Err(CommitError::Staged(clashing).into());
        }
        let (commit, output) = match lock.commit(parent, &files, &request.message, (COMMITTING_VARIABLE, "1"))? {
            Committed::Yes(commit, output) => (commit, output),
            Committed::Refused(output) => return Err(CommitError::Refused(output).into()),
            Committed::Overtaken => return Err(CommitError::Overtaken.into()),
        };
        // A hook may have reformatted or added files, or committed again, so the index follows what was really committed.
        let changes = tree.changes_since(parent, commit)?;
        let committed =
            changes.iter().map(|it| Ok((it.path.clone(), version(&tree, it.after)?))).collect::<Result<Vec<_>>>()?;
        let staged = carry_into_index(&tree, &lock, parent, &committed)?;
        lock.finish(&staged.unwrap_or_else(|_| committed.clone()))?;
        self.catch_up_with_commits()?;

        let files = changes
            .into_iter()
            .map(|it| CommittedFile { change: ChangeKind::between(it.before, it.after), path: it.path });
        Ok(CommitOutcome { commit, branch: tree.branch()?, files: files.collect(), left, output })
    }

    /// In `sed ... && ahub commit`, or `task done`, the call that made the change has not returned yet.
    pub(in crate::hub) fn record_running_commands(&self) -> Result<()> {
        let me = self.read(|state| {
            Ok(self.caller.peer_id(state).filter(|id| state.peer(id).is_some_and(|it| !it.turns.is_empty())))
        })?;
        me.map_or(Ok(()), |me| self.at_desk(&self.worktree(), |desk| desk.record_so_far(&me)))
    }

    /// The files to commit, as git will store them, and the changes that are left out.
    fn plan_commit(
        &self,
        state: &State,
        tree: &Worktree,
        parent: Option<Oid>,
        request: &Commit,
    ) -> Result<(Files, Vec<FileView>)> {
        let task = request.task.as_ref().map(|name| state.find_task(name)).transpose()?;
        let peer = match (&self.caller, &task) {
            (Caller::Person, None) => return Err(CommitError::NobodyNamed.into()),
            (Caller::Person, Some(_)) => None,
            _ => Some(self.caller.peer_id(state).ok_or_else(|| CommitError::Nothing("this session".into()))?),
        };
        let turns = match &task {
            Some(task) => task.turns.clone(),
            None => state
                .turns_with_contents()
                .into_iter()
                .filter(|id| state.turn(id).is_some_and(|it| Some(it.peer) == peer))
                .collect(),
        };
        let selection = Selection { peer, task: task.map(|it| it.id), uncertain: request.uncertain };
        let touches = turns.iter().flat_map(|turn| state.touches(turn)).filter(|it| selection.includes(it));
        let paths: BTreeSet<_> = touches.map(|it| it.touch.change.path).collect();

        let (mut splits, mut left, mut obstacles) = (Vec::new(), Vec::new(), Vec::new());
        for path in &paths {
            let file = File { state, tree, path };
            match split(&file, tree.content_at(parent, path)?, &selection, &mut left)? {
                Some(Ok(split)) => splits.push(split),
                Some(Err(obstacle)) => obstacles.push(obstacle),
                None => {}
            }
        }
        let mut versions: Vec<_> =
            splits.iter_mut().flat_map(|it| [(&it.path, &mut it.with), (&it.path, &mut it.without)]).collect();
        tree.clean(&mut versions)?;

        let mut files = Vec::new();
        for Split { path, with, without, others } in splits {
            // Taking everyone else's changes out of the file leaves HEAD with the selected ones alone.
            let head = version(tree, tree.content_at(parent, &path)?)?;
            let without = unless_placeholder(without, &head);
            match revert(&head, &without, &with) {
                Ok(result) => files.extend((result != head).then_some((path, result))),
                Err(clash) => obstacles.push(Obstacle { path, lines: clash.0.into_iter().collect(), authors: others }),
            }
        }
        let whose = selection
            .task
            .map(|id| format!("task {}", state.short(&id)))
            .or(selection.peer.map(|id| state.short(&id).to_string()));
        match (obstacles.is_empty(), files.is_empty()) {
            (false, _) => Err(CommitError::Entangled(obstacles).into()),
            (true, true) => Err(CommitError::Nothing(whose.unwrap_or_default()).into()),
            (true, false) => Ok((files, left)),
        }
    }
}

/// `None` if nothing that is selected in this file is uncommitted.
fn split(
    file: &File<'_>,
    head: Content,
    selection: &Selection,
    left: &mut Vec<FileView>,
) -> Result<Option<Result<Split, Obstacle>>> {
    let (now, text) = file.tree.peek(file.path)?;
    if now == head {
        return Ok(None);
    }
    let touches = uncommitted_touches(file, head, &text)?;
    let (selected, others): (Vec<_>, Vec<_>) = touches.iter().partition(|it| selection.includes(it));
    let is_covered = now.uncovered().is_none() && selected.iter().all(|it| it.change().uncovered().is_none());
    let (chosen, skipped): (Vec<_>, Vec<_>) =
        selected.into_iter().partition(|it| is_covered && (selection.uncertain || it.touch.is_certain()));
    if !skipped.is_empty() {
        left.push(FileView::of(file.state, &skipped.into_iter().cloned().collect::<Vec<_>>()));
    }
    if chosen.is_empty() {
        return Ok(None);
    }
    let with = now.mode().map(|mode| (text, mode));
    let names: BTreeSet<_> = others.iter().map(|it| file.state.short(&it.peer).to_string()).collect();
    let others = if names.is_empty() { vec!["user".into()] } else { names.into_iter().collect() };
    Ok(Some(file.without(&chosen, &with)?.map(|without| Split { path: file.path.clone(), with, without, others })))
}

/// The file's touches in this work tree that no commit has dealt with, oldest first.
fn uncommitted_touches(file: &File<'_>, head: Content, text: &[u8]) -> Result<Vec<Recorded>> {
    let here = file.tree.project().worktree_name();
    let mut touches = file.state.touches_of_path(file.path);
    touches.retain(|it| it.worktree == here && !it.undone && it.touch.origin != Origin::Undo);
    // Nothing matters from before the file was last clean.
    let was_clean = touches.iter().rposition(|it| it.change().before == head || it.change().after == head);
    touches.drain(..was_clean.map_or(0, |at| at + usize::from(touches[at].change().after == head)));

    let oldest = touches.first().map_or(u64::MAX, |it| it.seq);
    let commits: Vec<_> =
        file.state.commits_of_path(file.path).take_while(|it| it.seq > oldest).filter(|it| !it.stale).collect();
    let mut authorship = Authorship::new(&text_of(file.tree, head)?.unwrap_or_default(), text);
    let mut open = Vec::new();
    for touch in touches.into_iter().rev() {
        let texts = texts_of(file.tree, touch.change())?;
        let has_lines_left = texts.is_some_and(|(before, after)| !authorship.claim(&before, &after).0.is_empty());
        // One with no lines left was either committed or overwritten, and a later commit of its author's settles which.
        let mut later_shares = commits.iter().filter(|it| it.seq > touch.seq).flat_map(|it| &it.files[file.path]);
        if has_lines_left || !later_shares.any(|it| it.author.peer == touch.peer && it.author.task == touch.touch.task)
        {
            open.push(touch);
        }
    }
    open.reverse();
    Ok(open)
}

/// An empty file that HEAD lacks, as `touch` or `git add -N` leaves, holds nobody's work.
fn unless_placeholder(version: Version, head: &Version) -> Version {
    version.filter(|(text, _)| head.is_some() || !text.is_empty())
}

fn version(tree: &Worktree, content: Content) -> Result<Version> {
    Ok(version_of(tree, content)?
        .ok_or_else(|| crate::sys::Error::failed("read a blob", "it is missing or damaged"))?)
}

/// What the real index should hold once `files` are committed, so that what was staged is still exactly what is staged.
/// Otherwise, the paths at which the two clash.
fn carry_into_index(
    tree: &Worktree,
    lock: &IndexLock<'_>,
    parent: Option<Oid>,
    files: &[(RepoPath, Version)],
) -> Result<Result<Files, Vec<RepoPath>>, Error> {
    let entries = lock.entries(&files.iter().map(|(path, _)| path).collect::<Vec<_>>())?;
    let (mut merged, mut clashing) = (Vec::new(), Vec::new());
    for (path, committed) in files {
        let base = version(tree, tree.content_at(parent, path)?)?;
        let staged = version(tree, entries.get(path).copied().unwrap_or(Content::Absent))?;
        let staged = unless_placeholder(staged, &base);
        match revert(committed, &base, &staged) {
            Ok(version) => merged.push((path.clone(), version)),
            Err(_) => clashing.push(path.clone()),
        }
    }
    Ok(if clashing.is_empty() { Ok(merged) } else { Err(clashing) })
}
