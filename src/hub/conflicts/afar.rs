//! Work on a file that is not in this work tree: uncommitted in another, or committed and not in HEAD.

use std::collections::BTreeSet;

use super::{Reason, Survey, Warning, Work};
use crate::hub::Result;
use crate::hub::desk::Desk;
use crate::model::content::{Content, Oid};
use crate::model::id::{PeerId, TaskId, TurnId};
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::state::State;
use crate::model::turns::authorship::Marks;
use crate::model::turns::{Recorded, Warned};
use crate::worktree::Branch;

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
    Uncommitted { turn: TurnId, certain: bool },
    Commits { tip: Oid, content: Content },
}

/// HEAD, and the branches that may have what it lacks.
#[derive(Default)]
pub(super) struct Tips {
    head: Option<Oid>,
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

    /// `here` is the file as the one who is warned has it.
    pub fn warning(&self, state: &State, here: &[u8]) -> Warning {
        let task = self.owner.as_ref().and_then(|it| it.task.as_ref());
        let (reason, turn, certain, commit) = match &self.source {
            Source::Uncommitted { turn, certain } => (Reason::Changed, Some(state.short(turn)), *certain, None),
            Source::Commits { tip, .. } => (Reason::History, None, true, Some(*tip)),
        };
        let is_placed = reason == Reason::Changed || self.branch.is_none();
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
        let worktrees: BTreeSet<_> = live.map(|it| &it.worktree).collect();
        let uncommitted = worktrees.into_iter().map(|name| self.uncommitted_in(name, path));
        let committed =
            self.tips().branches.iter().map(|(branch, owners)| self.committed_on(branch, owners, path, &touches));
        uncommitted.chain(committed).filter_map(or_log).flatten().collect()
    }

    fn uncommitted_in(&self, name: &WorktreeName, path: &RepoPath) -> Result<Vec<Afar>> {
        let Some(tree) = self.tree.sibling(name) else { return Ok(Vec::new()) };
        let (stakes, text) = Survey::without_claims(self.state, &tree, self.me).stakes_on_disk(path)?;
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
        let head = self.tips().head.expect("there are branches only if there is a HEAD");
        let Some(missing) = self.tree.missing_from(head, branch.tip, path)? else { return Ok(Vec::new()) };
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
        let (here, own_branch) = (self.tree.project().worktree_name(), self.tree.branch()?);
        let claims = self.claims.iter().filter(|claim| self.state.is_own(&claim.owner));
        let mut owners: Vec<_> = claims
            .filter_map(|claim| {
                let place = claim.place.as_ref()?;
                let (peer, task) = (claim.owner.clone(), Some(claim.task.clone()));
                Some((Owner { peer, task, worktree: place.worktree.clone() }, place.branch.as_ref()))
            })
            .collect();
        for peer in self.state.agents().filter(|peer| self.state.is_own(&peer.id) && Some(&peer.id) != self.me) {
            let mut active = self.claims.iter().filter(|claim| claim.owner == peer.id && claim.state.is_active());
            let task = active.next().filter(|_| active.next().is_none()).map(|claim| claim.task.clone());
            let owner =
                |name: &WorktreeName| Owner { peer: peer.id.clone(), task: task.clone(), worktree: name.clone() };
            owners.extend(peer.worktrees().map(|name| (owner(name), None)));
        }
        owners.retain(
            |(owner, branch)| if branch.is_some() { *branch != own_branch.as_ref() } else { owner.worktree != here },
        );
        let place = |(owner, branch): &(Owner, Option<&String>)| branch.cloned().ok_or_else(|| owner.worktree.clone());
        owners.sort_by_cached_key(place);

        let mut branches: Vec<(Branch, Vec<Owner>)> = Vec::new();
        for group in owners.chunk_by(|a, b| place(a) == place(b)) {
            let found = match place(&group[0]) {
                Ok(name) => self.tree.local_branch(&name)?,
                Err(worktree) => self.tree.branch_of(&worktree)?,
            };
            let Some(branch) = found else { continue };
            let group = group.iter().map(|(owner, _)| owner.clone());
            match branches.iter_mut().find(|(known, _)| *known == branch) {
                Some((_, known)) => known.extend(group),
                None => branches.push((branch, group.collect())),
            }
        }
        branches.extend(self.tree.upstream()?.map(|branch| (branch, Vec::new())));
        let head = if branches.is_empty() { None } else { self.tree.head()? };
        branches.retain(|(branch, _)| head.is_some_and(|head| head != branch.tip));
        Ok(Tips { head, branches })
    }
}

impl Desk<'_> {
    /// Saves later checks from searching history.
    pub(in crate::hub) fn remember_merge_bases(&self, survey: &Survey<'_>) {
        let Tips { head: Some(head), branches } = survey.tips() else { return };
        let tips: Vec<_> = branches.iter().map(|(branch, _)| branch.tip).collect();
        or_log(self.tree.remember_merge_bases(*head, &tips).map_err(Into::into));
    }
}

fn or_log<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|err| tracing::warn!("could not look at other branches: {err}")).ok()
}
