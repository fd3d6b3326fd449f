//! `ahub conflicts`: where the work trees would conflict if they were merged now, and telling their peers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stands;
use crate::hub::contents::texts_of;
use crate::hub::{Hub, Result};
use crate::model::decision::Decision;
use crate::model::id::{PeerId, PeerRef};
use crate::model::lines::{self, LineRanges};
use crate::model::mail::Topic;
use crate::model::path::{RepoPath, WorktreeName};
use crate::model::private::STUB;
use crate::model::state::State;
use crate::model::text::{inert, list, some_of};
use crate::model::turns::authorship::Authorship;
use crate::model::turns::{Divergence, TurnFact};
use crate::sys::Project;
use crate::worktree::{Branch, Clash, ClashKind, Worktree};

/// A work tree with no peer in it stays active for this long after git last wrote its index.
const IDLE_AFTER: Duration = Duration::from_hours(14 * 24);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    /// Idle work trees too.
    #[serde(default)]
    pub all: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ConflictsView {
    /// The active work trees, the caller's first.
    pub worktrees: Vec<WorktreeName>,
    pub idle: Vec<WorktreeName>,
    pub conflicts: Vec<Conflict>,
    /// Files that two work trees have both changed, and that would merge.
    pub overlaps: Vec<Overlap>,
    /// Pairs that could not be merged at all.
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Conflict {
    pub path: String,
    pub kind: ClashKind,
    pub peers: Vec<PeerRef>,
    /// Those of the first side.
    pub lines: LineRanges,
    pub sides: [Side; 2],
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Side {
    pub worktree: WorktreeName,
    pub branch: Option<String>,
    pub peers: Vec<PeerRef>,
    /// What the file is called there, and the lines as it stands there.
    pub path: String,
    pub lines: LineRanges,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overlap {
    pub path: String,
    pub worktrees: [WorktreeName; 2],
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Skipped {
    pub worktrees: [WorktreeName; 2],
    pub reason: String,
}

/// Differs from an earlier one if a touch, a turn or a commit has come since. Mail and tasks make no difference.
#[derive(Debug, PartialEq)]
pub struct Progress {
    turns_started: u32,
    touches_of_open_turns: Vec<u32>,
    heads: Vec<Option<Branch>>,
}

impl Side {
    /// `work tree api (branch api)`
    pub fn place(&self) -> String {
        super::place(&self.worktree, self.branch.as_deref())
    }
}

impl Conflict {
    fn divergence(&self) -> Divergence {
        let mut worktrees = self.sides.each_ref().map(|side| side.worktree.clone());
        worktrees.sort();
        Divergence { worktrees, path: self.path.clone() }
    }
}

/// This clone's peers, by the work trees that they are in or have an open task in.
pub(in crate::hub) fn residents(state: &State) -> BTreeMap<WorktreeName, BTreeSet<PeerId>> {
    let present =
        state.agents().flat_map(|peer| peer.worktrees().map(|it| (it.clone(), peer.id.clone())).collect::<Vec<_>>());
    let claiming = state.claims().filter_map(|claim| Some((claim.place?.worktree, claim.owner)));
    let mut residents: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (worktree, peer) in present.chain(claiming).filter(|(_, peer)| state.is_own(peer)) {
        residents.entry(worktree).or_default().insert(peer);
    }
    residents
}

impl Hub {
    pub(in crate::hub) fn conflicts(&self, request: &Merge) -> Result<ConflictsView> {
        let residents = self.read(|state| Ok(residents(state)))?;
        let is_active = |it: &Project| {
            let age = || std::fs::metadata(it.git_dir.join("index")).ok()?.modified().ok()?.elapsed().ok();
            request.all
                || *it == self.project
                || residents.contains_key(&it.worktree_name())
                || age().is_none_or(|age| age < IDLE_AFTER)
        };
        let (mut active, idle): (Vec<_>, Vec<_>) = self.project.worktrees().into_iter().partition(is_active);
        active.sort_by_key(|it| *it != self.project);
        let names = |projects: &[Project]| projects.iter().map(Project::worktree_name).collect();
        let mut view = ConflictsView { worktrees: names(&active), idle: names(&idle), ..ConflictsView::default() };
        if active.len() < 2 {
            return Ok(view);
        }

        let trees: Vec<_> = active.into_iter().map(|project| self.worktree_of(project)).collect();
        let overlay = trees[0].overlay()?;
        let commits: Vec<_> = trees.iter().map(|tree| tree.glance(&*self.daemon)?.commit(&overlay)).collect();
        for (a, b) in (0..trees.len()).flat_map(|a| (a + 1..trees.len()).map(move |b| (a, b))) {
            let worktrees = [a, b].map(|at| view.worktrees[at].clone());
            let merged = match (&commits[a], &commits[b]) {
                (Ok(ours), Ok(theirs)) => overlay.merge(*ours, *theirs).map_err(|err| err.to_string()),
                (Err(err), _) | (_, Err(err)) => Err(err.to_string()),
            };
            match merged.and_then(|merged| merged.ok_or_else(|| "this clone has no history that they share".into())) {
                Ok(merged) => {
                    let overlap =
                        |path: &String| Overlap { path: shown(&trees[a], path), worktrees: worktrees.clone() };
                    view.overlaps.extend(merged.overlaps.iter().map(overlap));
                    let parties = [Party::of(&trees[a], &residents)?, Party::of(&trees[b], &residents)?];
                    let describe =
                        |state: &State| merged.clashes.iter().map(|it| conflict(state, it, &parties)).collect();
                    view.conflicts.extend(self.read::<Vec<_>>(describe)?);
                }
                Err(reason) => view.skipped.push(Skipped { worktrees, reason }),
            }
        }
        Ok(view)
    }

    pub fn progress(&self) -> Result<Progress> {
        let tree = self.worktree();
        let heads = self.project.worktrees().into_iter().map(|it| tree.branch_of(&it.worktree_name()));
        let heads = heads.collect::<Result<_, _>>()?;
        self.read(|state| {
            let open = state.peers().into_iter().flat_map(|peer| peer.turns).filter_map(|open| state.turn(&open.id));
            let touches_of_open_turns = open.map(|turn| turn.touches).collect();
            Ok(Progress { turns_started: state.counters().turns, touches_of_open_turns, heads })
        })
    }

    /// Tells the peers on both sides of each conflict that is new since the last call, and notes those that are gone.
    pub fn tell_conflicts(&self) -> Result<()> {
        let view = self.conflicts(&Merge { all: false })?;
        // Someone who conflicts only with themselves is not told.
        let found: BTreeMap<_, _> =
            view.conflicts.iter().filter(|it| it.peers.len() > 1).map(|it| (it.divergence(), it)).collect();
        let is_unknown = |it: &Divergence| {
            view.skipped.iter().any(|pair| pair.worktrees.iter().all(|name| it.worktrees.contains(name)))
        };
        let news = |state: &State| {
            let known: BTreeSet<_> = state.divergences().into_iter().collect();
            let appeared: Vec<_> = found.keys().filter(|it| !known.contains(it)).cloned().collect();
            let gone: Vec<_> = known.into_iter().filter(|it| !found.contains_key(it) && !is_unknown(it)).collect();
            (!appeared.is_empty() || !gone.is_empty()).then_some((appeared, gone))
        };
        if self.read(|state| Ok(news(state).is_none()))? {
            return Ok(());
        }
        self.write_unasked(|decision| {
            let Some((appeared, gone)) = news(decision) else { return Ok(()) };
            let conflicts: Vec<_> = appeared.iter().map(|it| found[it]).collect();
            decision.emit(TurnFact::Diverged { appeared, gone })?;
            notify(decision, &conflicts)
        })
    }
}

/// One work tree of a pair.
struct Party<'a> {
    tree: &'a Worktree,
    name: WorktreeName,
    branch: Option<String>,
    residents: BTreeSet<PeerId>,
}

impl<'a> Party<'a> {
    fn of(tree: &'a Worktree, residents: &BTreeMap<WorktreeName, BTreeSet<PeerId>>) -> Result<Self> {
        let name = tree.project().worktree_name();
        Ok(Self { tree, branch: tree.branch()?, residents: residents.get(&name).cloned().unwrap_or_default(), name })
    }

    /// Whoever wrote this side of the conflict; failing that, the peers who work here; failing that, the person.
    fn side(&self, state: &State, clash: &Clash, index: usize) -> Result<Side> {
        let side = &clash.sides[index];
        let total = lines::split(&side.text).len();
        let lines = side.marks.ranges(total);
        let touches = RepoPath::new(&side.path).map(|path| state.touches_of_path(&path)).unwrap_or_default();
        let (mut authorship, mut peers) = (Authorship::new(&clash.base, &side.text), BTreeSet::new());
        for touch in touches.into_iter().rev().filter(|it| it.worktree == self.name && stands(it)) {
            if authorship.is_exhausted() {
                break;
            }
            let texts = texts_of(self.tree, touch.change())?;
            let marks = texts.map(|(before, after)| authorship.claim(&before, &after)).unwrap_or_default();
            if !marks.0.is_empty() && marks.ranges(total).adjoins(&lines) {
                peers.insert(touch.peer);
            }
        }
        let peers = [peers, self.residents.clone()]
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or_else(|| [state.user()].into());
        Ok(Side {
            worktree: self.name.clone(),
            branch: self.branch.clone(),
            peers: state.shorts(&peers),
            path: shown(self.tree, &side.path),
            lines,
        })
    }
}

fn conflict(state: &State, clash: &Clash, [ours, theirs]: &[Party<'_>; 2]) -> Result<Conflict> {
    let sides = [ours.side(state, clash, 0)?, theirs.side(state, clash, 1)?];
    let others = sides[1].peers.iter().filter(|peer| !sides[0].peers.contains(peer));
    let peers = sides[0].peers.iter().chain(others).cloned().collect();
    Ok(Conflict { path: shown(ours.tree, &clash.path), kind: clash.kind, peers, lines: sides[0].lines.clone(), sides })
}

/// Uncommitted private work is in no merge, but a committed file can have a private name.
fn shown(tree: &Worktree, path: &str) -> String {
    if tree.signals().found_in_path(path) { STUB } else { path }.into()
}

/// One notice for each peer and each work tree that theirs conflicts with.
fn notify(decision: &mut Decision<'_>, conflicts: &[&Conflict]) -> Result<()> {
    let mut notices: BTreeMap<_, (BTreeSet<_>, Vec<_>)> = BTreeMap::new();
    for conflict in conflicts {
        let [a, b] = &conflict.sides;
        for (own, other) in [(a, b), (b, a)] {
            let detail = if own.lines.is_empty() { conflict.kind.to_string() } else { own.lines.to_string() };
            for peer in &own.peers {
                let (others, files) = notices.entry((peer, other.place())).or_default();
                others.extend(&other.peers);
                files.push(format!("{} ({detail})", inert(&own.path)));
            }
        }
    }
    for ((peer, place), (others, files)) in notices {
        let Ok(peer) = decision.find_peer(peer) else { continue };
        let is_at_work = !peer.turns.is_empty() || decision.claims_of(&peer.id).iter().any(|it| it.state.is_active());
        let text = format!(
            "Your work and that of {} in {place} now conflict in {}: git could not merge them. Agree who adapts; \
             `ahub conflicts` shows both sides.",
            list(others),
            some_of(&files)
        );
        // An agent that has nothing in progress need not be woken for this.
        decision.notify(&peer.id, if is_at_work { Topic::Conflict(Vec::new()) } else { Topic::Aside }, text)?;
    }
    Ok(())
}
