//! Work on a file that is not in this work tree: uncommitted in another, committed and not in HEAD, or in another
//! clone.

use std::collections::{BTreeMap, BTreeSet};

use super::{Reason, Survey, Warning, Work, merges};
use crate::hub::desk::Desk;
use crate::hub::{Hub, Result, now};
use crate::model::board::Place;
use crate::model::content::{Content, Oid};
use crate::model::id::{PeerId, TaskId, TurnId};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::state::State;
use crate::model::turns::authorship::Marks;
use crate::model::turns::{Origin, Recorded, Warned};
use crate::worktree::{Branch, Line, Outlook};

const RECENT: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// A change that nothing done here can overwrite, though it may conflict with it when the two are merged.
pub(super) struct Afar {
    /// `None` for the upstream.
    pub owner: Option<Owner>,
    source: Source,
    branch: Option<String>,
    /// Their version of the file, and the places in it that HEAD lacks.
    text: Vec<u8>,
    marks: Marks,
}

#[derive(Clone, PartialEq)]
pub(super) struct Owner {
    pub peer: PeerId,
    pub task: Option<TaskId>,
    worktree: WorktreeName,
}

enum Source {
    Uncommitted {
        turn: TurnId,
        certain: bool,
    },
    Commits {
        tip: Oid,
        content: Content,
    },
    /// Contents do not travel, so only the path is known.
    Clone {
        turn: TurnId,
        certain: bool,
    },
}

/// HEAD, and the branches that may have what it lacks.
#[derive(Default)]
pub(super) struct Tips {
    outlook: Outlook,
    /// The upstream has no owners.
    branches: Vec<(Branch, Vec<Owner>)>,
}

impl Afar {
    pub fn key(&self, me: &PeerId, path: &RepoPath) -> Warned {
        let (other, task) = self.owner.as_ref().map_or((me.clone(), None), |it| (it.peer.clone(), it.task.clone()));
        let upstream = match (&self.owner, &self.source) {
            (None, Source::Commits { content, .. }) => Some(*content),
            _ => None,
        };
        Warned { other, task, path: path.clone(), upstream }
    }

    /// The file as it was committed in that work tree, if that is what this is about.
    fn committed_in(&self, worktree: &WorktreeName) -> Option<Content> {
        match (&self.source, &self.owner) {
            (Source::Commits { content, .. }, Some(owner)) if owner.worktree == *worktree => Some(*content),
            _ => None,
        }
    }

    /// `here` is the file as the one who is warned has it.
    pub fn warning(&self, state: &State, here: &[u8]) -> Warning {
        let task = self.owner.as_ref().and_then(|it| it.task.as_ref());
        let (reason, turn, certain, commit) = match &self.source {
            Source::Uncommitted { turn, certain } | Source::Clone { turn, certain } => {
                (Reason::Changed, Some(state.short(turn)), *certain, None)
            }
            Source::Commits { tip, .. } => (Reason::History, None, true, Some(*tip)),
        };
        let clone = if let Source::Clone { turn, .. } = &self.source { Some(turn.clone.clone()) } else { None };
        let is_placed = clone.is_none() && (reason == Reason::Changed || self.branch.is_none());
        Warning {
            peer: self.owner.as_ref().map(|it| state.short(&it.peer)),
            task: task.map(|id| state.short(id)),
            title: task.and_then(|id| state.task(id)).map(|task| task.draft.title),
            reason,
            lines: self.marks.seen_in(&self.text, here),
            turn,
            certain,
            worktree: self.owner.as_ref().filter(|_| is_placed).map(|it| it.worktree.clone()),
            branch: self.branch.clone(),
            commit,
            clone,
        }
    }
}

impl Survey<'_> {
    /// What cannot be read elsewhere is no reason to fail here, and is only logged.
    pub(super) fn afar(&self, path: &RepoPath) -> Vec<Afar> {
        let mut touches = self.state.touches_of_path(path);
        touches.retain(super::stands);
        let here = self.tree.project().worktree_name();
        let live = touches.iter().filter(|it| it.worktree != here && self.is_anothers(it) && self.is_live(it));
        let mut worktrees: BTreeSet<_> = live.map(|it| &it.worktree).collect();
        let branches = self.tips().branches.iter();
        let committed =
            branches.filter_map(|(branch, owners)| or_log(self.committed_on(branch, owners, path, &touches)));
        let committed: Vec<_> = committed.flatten().collect();
        worktrees.retain(|&name| {
            let latest = touches.iter().rfind(|it| it.worktree == *name).map(|it| it.change().after);
            !committed.iter().any(|afar| afar.committed_in(name) == latest)
        });
        let uncommitted = worktrees.into_iter().filter_map(|name| or_log(self.uncommitted_in(name, path)));
        uncommitted.flatten().chain(committed).chain(or_log(self.in_other_clones(path)).into_iter().flatten()).collect()
    }

    /// Each peer's latest change for each task, unless HEAD has it.
    fn in_other_clones(&self, path: &RepoPath) -> Result<Vec<Afar>> {
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        let mut touches = self.state.touches_elsewhere(path);
        touches.retain(|it| !it.undone && it.touch.origin != Origin::Undo && self.is_anothers(it) && self.is_live(it));
        for touch in touches.into_iter().rev().filter(|it| seen.insert((it.peer.clone(), it.touch.task.clone()))) {
            // With no task, nothing ever says that it is finished.
            let is_recent =
                || self.state.turn(touch.turn()).is_some_and(|it| now().duration_since(it.started) < RECENT);
            let is_in_head = self.tree.committed(path)?.map(|(blob, _)| blob) == touch.change().after.blob();
            if (touch.touch.task.is_some() || is_recent()) && !is_in_head {
                let source = Source::Clone { turn: touch.turn().clone(), certain: touch.touch.is_certain() };
                let owner = Some(Owner { peer: touch.peer, task: touch.touch.task, worktree: touch.worktree });
                found.push(Afar { owner, source, branch: None, text: Vec::new(), marks: Marks::default() });
            }
        }
        Ok(found)
    }

    fn uncommitted_in(&self, name: &WorktreeName, path: &RepoPath) -> Result<Vec<Afar>> {
        let Some(tree) = self.tree.sibling(name) else { return Ok(Vec::new()) };
        let (stakes, text) = self.of_work_in(&tree).stakes_on_disk(path)?;
        if stakes.is_empty() {
            return Ok(Vec::new());
        }
        let (branch, committed) =
            (tree.branch()?, self.tree.committed(path)?.map(|(_, text)| text).unwrap_or_default());
        let afar = stakes.into_iter().filter_map(|stake| {
            let Work { turn, marks, certain } = stake.work?;
            let marks = Some(marks.missing_from(&text, &committed)).filter(|marks| !marks.0.is_empty())?;
            let owner = Some(Owner { peer: stake.peer, task: stake.task, worktree: name.clone() });
            Some(Afar {
                owner,
                source: Source::Uncommitted { turn, certain },
                branch: branch.clone(),
                text: text.clone(),
                marks,
            })
        });
        Ok(afar.collect())
    }

    fn committed_on(
        &self,
        branch: &Branch,
        owners: &[Owner],
        path: &RepoPath,
        touches: &[Recorded],
    ) -> Result<Vec<Afar>> {
        let Some(missing) = self.tree.missing_from_head(&self.tips().outlook, branch.tip, path)? else {
            return Ok(Vec::new());
        };
        let afar = |owner: Option<&Owner>| Afar {
            owner: owner.cloned(),
            source: Source::Commits { tip: branch.tip, content: missing.content },
            branch: branch.name.clone(),
            text: missing.text.clone(),
            marks: missing.marks.clone(),
        };
        if owners.is_empty() {
            // What this branch pushed and has rewritten since is nobody else's work.
            return Ok(if self.tree.was_at(branch.tip)? { Vec::new() } else { vec![afar(None)] });
        }
        // Of those who share a branch, name the ones who are known to have changed the file there.
        let rank = |owner: &Owner| {
            let own = touches.iter().filter(|it| it.peer == owner.peer && it.worktree == owner.worktree);
            own.map(|it| it.touch.task == owner.task).max()
        };
        let best = owners.iter().map(rank).max().flatten();
        let mut named = BTreeSet::new();
        Ok(owners.iter().filter(|it| rank(it) == best && named.insert(&it.peer)).map(Some).map(afar).collect())
    }

    fn tips(&self) -> &Tips {
        self.tips.get_or_init(|| or_log(self.find_tips()).unwrap_or_default())
    }

    fn find_tips(&self) -> Result<Tips> {
        let owners = self.owners();
        let outlook = self.tree.outlook(&owners.keys().cloned().collect())?;
        let mut branches: Vec<(Branch, Vec<Owner>)> = Vec::new();
        for (line, owners) in owners {
            let Some(branch) = outlook.branch(&line) else { continue };
            match branches.iter_mut().find(|(known, _)| known == branch) {
                Some((_, known)) => known.extend(owners),
                None => branches.push((branch.clone(), owners)),
            }
        }
        Ok(Tips { outlook, branches })
    }

    /// The other peers, by where their commits would be.
    fn owners(&self) -> BTreeMap<Line, Vec<Owner>> {
        let mut owners = BTreeMap::from([(Line::Upstream, Vec::new())]);
        for claim in self.claims.iter().filter(|claim| self.state.is_own(&claim.owner)) {
            let Some(Place { worktree, branch, .. }) = claim.place.clone() else { continue };
            let line = branch.map_or_else(|| Line::Worktree(worktree.clone()), Line::Branch);
            owners.entry(line).or_default().push(Owner {
                peer: claim.owner.clone(),
                task: Some(claim.task.clone()),
                worktree,
            });
        }
        let here = self.tree.project().worktree_name();
        for peer in self.state.agents().filter(|peer| self.state.is_own(&peer.id) && Some(&peer.id) != self.me) {
            let mut active = self.claims.iter().filter(|claim| claim.owner == peer.id && claim.state.is_active());
            let task = active.next().filter(|_| active.next().is_none()).map(|claim| claim.task.clone());
            for name in peer.worktrees().filter(|name| **name != here) {
                let owner = Owner { peer: peer.id.clone(), task: task.clone(), worktree: name.clone() };
                owners.entry(Line::Worktree(name.clone())).or_default().push(owner);
            }
        }
        owners
    }
}

impl Hub {
    /// Works out, in each work tree that is in use, what its history warnings would say.
    pub fn prepare_warnings(&self) -> Result<()> {
        let names = self.read(|state| Ok(merges::residents(state).into_keys()))?;
        for tree in names.filter_map(|name| self.worktree_named(&name)) {
            let lines = self.read(|state| Ok(Survey::new(state, &tree, None).owners().into_keys().collect()))?;
            let outlook = match tree.current_outlook(&lines) {
                Some(outlook) => outlook,
                None => tree.lock()?.keep_outlook(&lines).and_then(|()| tree.outlook(&lines))?,
            };
            tree.prepare_answers(&outlook)?;
        }
        Ok(())
    }
}

impl Desk<'_> {
    /// Saves everyone's later checks from reading history.
    pub(in crate::hub) fn keep_outlook(&self, state: &State) {
        let lines = Survey::new(state, &self.tree, None).owners().into_keys().collect();
        or_log(self.tree.keep_outlook(&lines).map_err(Into::into));
    }
}

fn or_log<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|err| tracing::warn!("could not look at other branches: {err}")).ok()
}
