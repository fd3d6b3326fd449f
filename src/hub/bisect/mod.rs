//! `ahub bisect`: which turn broke a command. It runs a program, so it is not in the table that the `hub` tool serves.

mod supplies;
mod timeline;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Serialize;
use timeline::Timeline;

use super::turns::TurnView;
use super::undo::{Target, Undo, UndoError};
use super::{Access, Caller, Error, Hub, Result};
use crate::model::content::{Content, Oid};
use crate::model::id::TurnRef;
use crate::model::path::RepoPath;
use crate::model::text::{some_of, words};
use crate::model::turns::bisection::{Bisection, Next, Outcome};
use crate::model::turns::{SnapshotState, TurnState};
use crate::worktree::{Checkout, Overlay};

#[derive(Debug)]
pub struct Bisect {
    pub command: Vec<OsString>,
    /// A turn after which the command passed.
    pub good: Option<TurnRef>,
    /// Every state gets these as the work tree has them now.
    pub copies: Vec<PathBuf>,
    pub links: Vec<PathBuf>,
}

/// Runs the command, for the front end that owns the terminal and the signals.
pub trait Judge {
    /// `dir` is where to run it in the checkout `top`, and `state` says in words what that holds.
    fn judge(&mut self, top: &Path, dir: &Path, state: &str) -> Result<Trial>;
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    /// The end of what it printed.
    pub output: String,
}

words! {
    Verdict {
        /// One turn broke it.
        Turn = "turn",
        /// A change outside any turn did.
        Outside = "outside",
        /// The suspects cannot be told apart.
        Unclear = "unclear",
        PassesNow = "passes_now",
        /// The present state was skipped.
        SkippedNow = "skipped_now",
        NeverPassed = "never_passed",
        /// It did not pass after the turn named as good.
        NotGood = "not_good",
    }
}

#[derive(Debug, Serialize)]
pub struct BisectView {
    pub verdict: Verdict,
    /// The turn that broke it, or the suspects.
    pub turns: Vec<TurnView>,
    /// Whether a change outside any turn is the cause, or among the suspects.
    pub outside: bool,
    /// What differs between the last state that passed and the first that failed.
    pub files: Vec<RepoPath>,
    /// False if the break lies in changes that may be someone else's.
    pub certain: bool,
    pub undo: Option<Offer>,
    /// How many states there are, and how often the command ran.
    pub states: usize,
    pub runs: usize,
    /// Ignored directories that the scratch checkout lacked.
    pub left_out: Vec<RepoPath>,
    /// The end of what the command printed where it first failed.
    pub output: String,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub command: String,
    /// Why the undo would be refused.
    pub refusal: Option<String>,
    /// Whether the command passes once it is done, if that could be tried.
    pub cures: Option<bool>,
}

impl BisectView {
    pub fn has_found_the_cause(&self) -> bool {
        matches!(self.verdict, Verdict::Turn | Verdict::Outside)
    }
}

impl Hub {
    /// Changes nothing in the repository. Setting `is_stopped` ends it early, with an error.
    pub fn bisect(&self, request: &Bisect, judge: &mut dyn Judge, is_stopped: &AtomicBool) -> Result<BisectView> {
        self.authorize("bisect", Access::AnyPeer)?;
        self.check_settings()?;
        let tree = self.require_worktree()?;
        let (overlay, glance) = (tree.overlay()?, tree.glance(&*self.daemon)?);
        let now = glance.tree(&overlay)?;
        let timeline = self.read(|state| Timeline::new(&overlay, state, &self.project.worktree_name(), now))?;
        if timeline.steps.len() < 2 {
            let hint = "`ahub turns` lists the turns; for older history use `git bisect`";
            return Err(Error::invalid("no stored turn has changed this work tree", hint));
        }
        let good = request.good.as_ref().map(|name| self.step_after(&timeline, name)).transpose()?;

        let mut checkout = Checkout::new(&overlay, is_stopped)?;
        let left_out = self.supply(&mut checkout, request, glance.omitted()?)?;
        let script = self.script_of(&request.command).map(|path| overlay.content(now, &path).map(|it| (path, it)));
        let dir = self.project.locate_target(&self.dir);
        let mut search = Search {
            hub: self,
            overlay: &overlay,
            timeline,
            dir: dir.map_or_else(|| checkout.top().into(), |dir| checkout.top().join(dir)),
            checkout,
            script: script.transpose()?,
            judge,
            trials: HashMap::new(),
            is_stopped,
        };
        let view = search.run(good)?;
        Ok(BisectView { left_out, runs: search.trials.len(), ..view })
    }

    /// The index of the state in which a turn left the work tree.
    fn step_after(&self, timeline: &Timeline<'_>, name: &TurnRef) -> Result<usize> {
        let turn = self.read(|state| Ok(state.find_turn(name)?))?;
        let problem = match turn.snapshot {
            _ if turn.worktree != self.project.worktree_name() => format!("was in {}", turn.worktree.in_words()),
            _ if turn.state == TurnState::Running => "has not ended".into(),
            SnapshotState::Stored | SnapshotState::Empty => {
                let own = timeline
                    .steps
                    .iter()
                    .position(|it| it.work.is_some_and(|at| timeline.works[at].turn.id == turn.id));
                let later = || timeline.steps.iter().position(|it| Some(it.at) >= turn.ended).unwrap_or(0);
                return Ok(own.unwrap_or_else(|| later().saturating_sub(1)));
            }
            snapshot => format!("has no snapshot: it is {snapshot}"),
        };
        Err(Error::invalid(format!("turn {name} {problem}"), "name another from `ahub turns`, or leave out `--good`"))
    }
}

struct Search<'a> {
    hub: &'a Hub,
    overlay: &'a Overlay<'a>,
    timeline: Timeline<'a>,
    checkout: Checkout<'a>,
    dir: PathBuf,
    /// The command's own script, as it is now, for states that are older than it.
    script: Option<(RepoPath, Content)>,
    judge: &'a mut dyn Judge,
    trials: HashMap<Oid, Trial>,
    is_stopped: &'a AtomicBool,
}

impl Search<'_> {
    fn run(&mut self, good: Option<usize>) -> Result<BisectView> {
        let newest = self.timeline.steps.len() - 1;
        match self.try_step(newest)?.outcome {
            Outcome::Pass => return self.view(Verdict::PassesNow, newest),
            Outcome::Skip => return self.view(Verdict::SkippedNow, newest),
            Outcome::Fail => {}
        }
        let mut bisection = Bisection::new(newest);
        if let Some(good) = good {
            if self.try_step(good)?.outcome != Outcome::Pass {
                return self.view(Verdict::NotGood, good);
            }
            bisection.record(good, Outcome::Pass);
        }
        loop {
            match bisection.next() {
                Next::Try(step) => bisection.record(step, self.try_step(step)?.outcome),
                Next::Found { good, bad } => {
                    // Work that leans on a neighbour's fails when it is tried alone, though nothing was ever broken.
                    let settled = self.timeline.settled_from(bad);
                    if self.try_step(settled)?.outcome != Outcome::Pass {
                        return self.blame(good, bad);
                    }
                    bisection.record(settled, Outcome::Pass);
                }
                Next::NeverPassed => return self.view(Verdict::NeverPassed, newest),
            }
        }
    }

    fn try_step(&mut self, index: usize) -> Result<Trial> {
        let Timeline { steps, works, .. } = &self.timeline;
        let turn = |step: &timeline::Step| step.work.map(|at| &works[at].turn);
        let state = match (turn(&steps[index]), steps[index..].iter().find_map(turn)) {
            _ if index == steps.len() - 1 => "now".into(),
            (Some(turn), _) => format!("after turn {} by {}", turn.id.local, turn.peer.local),
            (None, Some(next)) => format!("before turn {} by {}", next.id.local, next.peer.local),
            (None, None) => "after the last turn".into(),
        };
        self.try_tree(steps[index].tree, &state)
    }

    fn try_tree(&mut self, tree: Oid, state: &str) -> Result<Trial> {
        if let Some(trial) = self.trials.get(&tree) {
            return Ok(trial.clone());
        }
        let is_lacking =
            |(path, _): &(RepoPath, Content)| self.overlay.content(tree, path).is_ok_and(|it| it == Content::Absent);
        let whole = self.overlay.with(tree, self.script.clone().filter(is_lacking).as_slice());
        let trial = match whole.and_then(|tree| self.checkout.show(tree)) {
            Ok(()) => self.judge.judge(self.checkout.top(), &self.dir, state)?,
            // Some of the snapshot has been lost.
            Err(err @ crate::sys::Error::Failed { .. }) if !self.is_stopped.load(Relaxed) => {
                Trial { outcome: Outcome::Skip, output: err.to_string() }
            }
            Err(err) => return Err(err.into()),
        };
        self.trials.insert(tree, trial.clone());
        Ok(trial)
    }

    /// With nobody named, and the output of a step that has been tried.
    fn view(&mut self, verdict: Verdict, step: usize) -> Result<BisectView> {
        Ok(BisectView {
            verdict,
            turns: Vec::new(),
            outside: false,
            files: Vec::new(),
            certain: true,
            undo: None,
            states: self.timeline.steps.len(),
            runs: 0,
            left_out: Vec::new(),
            output: if verdict == Verdict::PassesNow { String::new() } else { self.try_step(step)?.output },
        })
    }

    fn changed(&self, old: usize, new: usize) -> Result<Vec<RepoPath>> {
        let mut paths = self.overlay.changed_paths(self.timeline.steps[old].tree, self.timeline.steps[new].tree)?;
        paths.retain(|path| !self.checkout.is_borrowed(path));
        Ok(paths)
    }

    fn blame(&mut self, good: usize, bad: usize) -> Result<BisectView> {
        let (mut suspects, mut outside) = (BTreeSet::new(), false);
        for step in good + 1..=bad {
            if let Some(work) = self.timeline.steps[step].work {
                suspects.insert(work);
            } else {
                let (shares, has_other) = self.timeline.shares_in(step, &self.changed(step - 1, step)?)?;
                outside |= has_other || shares.is_empty();
                suspects.extend(shares);
            }
        }
        let verdict = match (suspects.len(), outside) {
            (1, false) => Verdict::Turn,
            (0, _) => Verdict::Outside,
            _ => Verdict::Unclear,
        };
        let turns = self.hub.read(|state| {
            Ok(suspects.iter().map(|at| TurnView::of(state, &self.timeline.works[*at].turn)).collect())
        })?;
        let mut view = BisectView { turns, outside, files: self.changed(good, bad)?, ..self.view(verdict, bad)? };
        if let Some(&work) = suspects.first().filter(|_| verdict == Verdict::Turn) {
            view.certain = self.is_certain(work, bad)?;
            view.undo = Some(self.offer(work, &view)?);
        }
        Ok(view)
    }

    /// Whether the changes that are certainly the turn's are enough to break the command.
    fn is_certain(&mut self, work: usize, bad: usize) -> Result<bool> {
        let work = &self.timeline.works[work];
        let doubtful: Vec<_> = work.touches.iter().filter(|it| !it.touch.is_certain()).collect();
        let (tree, clashing) = self.timeline.without(self.timeline.steps[bad].tree, &doubtful)?;
        let state = format!("with only the certain changes of turn {}", work.turn.id.local);
        Ok(clashing.is_empty() && self.try_tree(tree, &state)?.outcome == Outcome::Fail)
    }

    fn offer(&mut self, work: usize, view: &BisectView) -> Result<Offer> {
        let (id, uncertain) = (view.turns[0].id.clone(), !view.certain);
        let command = format!("ahub undo {id}{} --yes", if uncertain { " --uncertain" } else { "" });
        let state = format!("now, with turn {id} undone");
        // It is the person who can undo anyone's turn.
        let person = self.hub.reopened(Caller::Person)?;
        if let Err(refusal) =
            person.undo(&Undo { target: Target::Turn(id), apply: false, paths: Vec::new(), uncertain, context: false })
        {
            let refusal = match refusal {
                Error::Undo(UndoError::Clash(obstacles)) => some_of(&obstacles),
                other => other.to_string(),
            };
            return Ok(Offer { command, refusal: Some(refusal), cures: None });
        }
        let touches = self.timeline.works[work].touches.iter();
        let touches: Vec<_> = touches.filter(|it| !it.undone && (uncertain || it.touch.is_certain())).collect();
        let (tree, _) = self.timeline.without(self.timeline.steps[self.timeline.steps.len() - 1].tree, &touches)?;
        let outcome = self.try_tree(tree, &state)?.outcome;
        Ok(Offer { command, refusal: None, cures: (outcome != Outcome::Skip).then_some(outcome == Outcome::Pass) })
    }
}
