//! Whose work is in a file: asked for (`check-path`), before a call (`guard`), and after one (`collision`).
//! Work in other work trees and on other branches is found by `afar`, and merged by `merges`.

mod afar;
mod collision;
mod guard;
pub mod merges;

use std::cell::OnceCell;
use std::path::PathBuf;

pub(super) use collision::{Collision, announce};
pub(super) use guard::{Intent, paragraph};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contents::texts_of;
use super::{Hub, Result};
use crate::model::board::Claim;
use crate::model::content::Oid;
use crate::model::id::{CloneName, PeerId, PeerRef, TaskId, TaskRef, TurnId, TurnRef};
use crate::model::lines::{self, LineRanges};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::state::State;
use crate::model::text::{inert, quoted, words};
use crate::model::turns::authorship::{Authorship, Marks};
use crate::model::turns::{Origin, Recorded, Warned};
use crate::worktree::Worktree;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub path: PathBuf,
    /// Whose own work to leave out, if not the caller's.
    pub peer: Option<PeerRef>,
}

words! {
    Reason {
        Claimed = "claimed",
        Changed = "changed",
        History = "history",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PathView {
    pub path: RepoPath,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Warning {
    /// `None` for commits on the upstream.
    pub peer: Option<PeerRef>,
    pub task: Option<TaskRef>,
    pub title: Option<String>,
    pub reason: Reason,
    /// As the file stands now.
    pub lines: LineRanges,
    /// The peer's latest turn to change them.
    pub turn: Option<TurnRef>,
    pub certain: bool,
    /// Where the work is, if it is not here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The tip of the commits that HEAD lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
    /// The other clone that the work is in. Its lines are not known then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clone: Option<CloneName>,
}

impl Warning {
    /// `claude has uncommitted changes in a.txt (lines 3-5) for task 1 "Fix login"`
    pub fn sentence(&self, path: &RepoPath) -> String {
        let what = match (self.reason, self.certain) {
            (Reason::Claimed, _) => "has claimed",
            (Reason::Changed, true) if self.clone.is_some() => "has changed",
            (Reason::Changed, false) if self.clone.is_some() => "may have changed",
            (Reason::Changed, true) => "has uncommitted changes in",
            (Reason::Changed, false) => "may have uncommitted changes in",
            (Reason::History, _) => "has committed changes in",
        };
        let task = self.task.as_ref().zip(self.title.as_ref());
        let task = task.map(|(id, title)| format!(" for task {id} {}", quoted(title))).unwrap_or_default();
        let branch = inert(self.branch.as_deref().unwrap_or_default());
        let (who, place) = match (&self.peer, &self.worktree) {
            (None, _) => (branch.into(), String::new()),
            (Some(peer), Some(name)) => (peer.to_string(), format!(", in {}", place(name, self.branch.as_deref()))),
            (Some(peer), None) if self.clone.is_some() => (peer.to_string(), ", in another clone".into()),
            (Some(peer), None) if self.is_afar() => (peer.to_string(), format!(", on branch {branch}")),
            (Some(peer), None) => (peer.to_string(), String::new()),
        };
        let lack = if self.reason == Reason::History { ", which HEAD lacks" } else { "" };
        format!("{who} {what} {}{}{task}{place}{lack}", inert(path.as_str()), self.lines.in_brackets())
    }

    fn is_afar(&self) -> bool {
        self.worktree.is_some() || self.branch.is_some() || self.clone.is_some()
    }
}

/// `work tree api (branch api)`
fn place(worktree: &WorktreeName, branch: Option<&str>) -> String {
    let branch = branch.map_or("detached HEAD".into(), |name| format!("branch {}", inert(name)));
    format!("{} ({branch})", worktree.in_words())
}

/// One peer's stake in one file, for one task.
#[derive(Clone, Debug)]
pub(super) struct Stake {
    pub peer: PeerId,
    pub task: Option<TaskId>,
    /// `None` for a claim.
    pub work: Option<Work>,
}

#[derive(Clone, Debug)]
pub(super) struct Work {
    pub turn: TurnId,
    pub marks: Marks,
    pub certain: bool,
}

impl Stake {
    fn key(&self, path: &RepoPath) -> Warned {
        Warned { other: self.peer.clone(), task: self.task.clone(), path: path.clone(), upstream: None }
    }

    /// `text` is the one that the marks refer to.
    pub fn warning(&self, state: &State, text: &[u8]) -> Warning {
        let work = self.work.as_ref();
        let has_lines = |_: &&Work| !lines::is_binary(text);
        Warning {
            peer: Some(state.short(&self.peer)),
            task: self.task.as_ref().map(|id| state.short(id)),
            title: self.task.as_ref().and_then(|id| state.task(id)).map(|task| task.draft.title),
            reason: if work.is_some() { Reason::Changed } else { Reason::Claimed },
            lines: work.filter(has_lines).map(|it| it.marks.ranges(lines::split(text).len())).unwrap_or_default(),
            turn: work.map(|it| state.short(&it.turn)),
            certain: work.is_none_or(|it| it.certain),
            worktree: None,
            branch: None,
            commit: None,
            clone: None,
        }
    }
}

/// Looks for other peers' stakes in the files of one work tree.
pub(super) struct Survey<'a> {
    pub state: &'a State,
    pub tree: &'a Worktree,
    me: Option<&'a PeerId>,
    /// Others'.
    claims: Vec<Claim>,
    /// The tasks that the caller owns or helps with. Whoever did the work on them, it is no reason to warn.
    shared: Vec<TaskId>,
    tips: OnceCell<afar::Tips>,
}

impl<'a> Survey<'a> {
    pub fn new(state: &'a State, tree: &'a Worktree, me: Option<&'a PeerId>) -> Self {
        let (shared, claims): (Vec<_>, _) = state.claims().partition(|claim| me.is_some_and(|me| claim.involves(me)));
        let shared = shared.into_iter().filter(|claim| claim.state.is_active()).map(|claim| claim.task).collect();
        Self { state, tree, me, claims, shared, tips: OnceCell::new() }
    }

    /// Of another work tree, without the claims, which hold everywhere.
    fn of_work_in<'b>(&'b self, tree: &'b Worktree) -> Survey<'b> {
        Survey {
            state: self.state,
            tree,
            me: self.me,
            claims: Vec::new(),
            shared: self.shared.clone(),
            tips: OnceCell::new(),
        }
    }

    /// Others' stakes in `path`, and the text that their marks refer to. `text` is called only if it is needed.
    pub fn stakes(&self, path: &RepoPath, text: impl FnOnce() -> Result<Vec<u8>>) -> Result<(Vec<Stake>, Vec<u8>)> {
        let claims = self.claims.iter().filter(|claim| claim.covers(path));
        let mut stakes: Vec<_> =
            claims.map(|it| Stake { peer: it.owner.clone(), task: Some(it.task.clone()), work: None }).collect();
        let mut touches = self.standing_touches(path);
        // Nothing older than the first live touch can matter.
        let Some(first) = touches.iter().position(|it| self.is_anothers(it) && self.is_live(it)) else {
            return Ok((stakes, Vec::new()));
        };
        let text = text()?;
        for (touch, marks) in self.authors(path, &text, touches.split_off(first))?.0 {
            if !self.is_anothers(&touch) || !self.is_live(&touch) {
                continue;
            }
            let is_same = |it: &&mut Stake| it.peer == touch.peer && it.task == touch.touch.task;
            if let Some(work) = stakes
                .iter_mut()
                .filter(is_same)
                .find_map(|it| it.work.as_mut().filter(|it| it.certain == touch.touch.is_certain()))
            {
                work.marks.0.extend(marks.0);
            } else {
                let work = Work { turn: touch.turn().clone(), marks, certain: touch.touch.is_certain() };
                stakes.push(Stake { peer: touch.peer, task: touch.touch.task, work: Some(work) });
            }
        }
        Ok((stakes, text))
    }

    pub fn stakes_on_disk(&self, path: &RepoPath) -> Result<(Vec<Stake>, Vec<u8>)> {
        self.stakes(path, || Ok(self.tree.peek(path)?.1))
    }

    /// Others' stakes here, their work elsewhere, and the file's text if there is any of either.
    fn all_on_disk(&self, path: &RepoPath) -> Result<(Vec<Stake>, Vec<afar::Afar>, Vec<u8>)> {
        let ((stakes, text), afar) = (self.stakes_on_disk(path)?, self.afar(path));
        let text = if text.is_empty() && !afar.is_empty() { self.tree.lines_on_disk(path)? } else { text };
        Ok((stakes, afar, text))
    }

    /// The touches of a path in this work tree that have not been undone, oldest first.
    fn standing_touches(&self, path: &RepoPath) -> Vec<Recorded> {
        let here = self.tree.project().worktree_name();
        self.state.touches_of_path(path).into_iter().filter(|it| it.worktree == here && stands(it)).collect()
    }

    /// A change that may be the caller's own is no reason to warn them.
    fn is_anothers(&self, touch: &Recorded) -> bool {
        self.me.is_none_or(|me| touch.peer != *me && (me.local.is_user() || !touch.touch.candidates.contains(me)))
            && touch.touch.task.as_ref().is_none_or(|task| !self.shared.contains(task))
    }

    fn is_live(&self, touch: &Recorded) -> bool {
        touch.touch.task.as_ref().and_then(|id| self.state.task(id)).is_none_or(|task| task.state.is_open())
    }

    /// The touches that still account for uncommitted places in `text`, newest first, and whether they account for all.
    fn authors(&self, path: &RepoPath, text: &[u8], touches: Vec<Recorded>) -> Result<(Vec<(Recorded, Marks)>, bool)> {
        let (head, committed) = self.tree.committed(path)?.unzip();
        let mut authorship = Authorship::new(&committed.unwrap_or_default(), text);
        let mut authors = Vec::new();
        for touch in touches.into_iter().rev() {
            // Once a touch left the file as HEAD has it, that touch and all before it are committed.
            if authorship.is_exhausted() || (head.is_some() && touch.change().after.blob() == head) {
                break;
            }
            let Some((before, after)) = texts_of(self.tree, touch.change())? else { continue };
            let marks = authorship.claim(&before, &after);
            if !marks.0.is_empty() {
                authors.push((touch, marks));
            }
        }
        Ok((authors, authorship.is_exhausted()))
    }
}

fn stands(touch: &Recorded) -> bool {
    !touch.undone && touch.touch.origin != Origin::Undo && touch.change().uncovered().is_none()
}

impl Hub {
    pub(super) fn check_path(&self, check: &Check) -> Result<PathView> {
        let (path, tree) = (self.target(&check.path)?, self.worktree());
        self.read(|state| {
            let me = match &check.peer {
                Some(name) => Some(state.find_peer(name)?.id),
                None => self.caller.peer_id(state),
            };
            let survey = Survey::new(state, &tree, me.as_ref());
            let (stakes, afar, text) = survey.all_on_disk(&path)?;
            let near = stakes.iter().map(|stake| stake.warning(state, &text));
            Ok(PathView { warnings: near.chain(afar.iter().map(|it| it.warning(state, &text))).collect(), path })
        })
    }
}
