//! Watching work trees, so that a snapshot need look only at what changed.

mod journal;
mod tree;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tree::{Fault, TreeWatch};

use crate::model::path::WorktreeName;
use crate::sys::Project;
use crate::worktree::{Dirty, Token};

/// A work tree that has had no snapshot for this long gives up its watches, the next time that any has one.
const IDLE: Duration = Duration::from_hours(8);
/// How long a work tree that could not be watched is left alone.
const RETRY_AFTER: Duration = Duration::from_mins(10);

#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub worktree: WorktreeName,
    /// Shows whether the directory being watched is still the one that the caller means.
    pub top_inode: u64,
    pub since: Option<Token>,
}

/// A work tree is watched from the first question about it.
pub struct Watches {
    project: Project,
    trees: Mutex<HashMap<WorktreeName, Slot>>,
}

struct Slot {
    asked: Instant,
    state: Arc<Mutex<State>>,
}

enum State {
    Off,
    On(Box<TreeWatch>),
    Failed(Instant),
}

impl Watches {
    pub fn new(project: Project) -> Self {
        Self { project, trees: Mutex::default() }
    }

    /// `None` leaves the caller to look at every file.
    pub fn answer(&self, question: &Question) -> Option<Dirty> {
        let state = self.state_of(&question.worktree);
        let mut state = guard(&state);
        if matches!(*state, State::Failed(at) if at.elapsed() < RETRY_AFTER) {
            return None;
        }
        let mut outcome = match &mut *state {
            State::On(tree) => tree.answer(question),
            State::Off | State::Failed(_) => Err(Fault::LostTrack),
        };
        if matches!(outcome, Err(Fault::LostTrack)) {
            // The old watches go first, since the system has only so many.
            *state = State::Off;
            let project = self.project.sibling(&question.worktree)?;
            outcome = TreeWatch::new(project).and_then(|mut tree| {
                let answer = tree.answer(question);
                *state = State::On(Box::new(tree));
                answer
            });
        }
        if let Err(Fault::Cannot(reason)) = &outcome {
            let name = &question.worktree.0;
            tracing::warn!("work tree {name} is not watched, so its snapshots look at every file: {reason}");
            *state = State::Failed(Instant::now());
        }
        outcome.ok()
    }

    fn state_of(&self, name: &WorktreeName) -> Arc<Mutex<State>> {
        let mut trees = guard(&self.trees);
        let is_lost = |slot: &Slot| slot.state.try_lock().is_ok_and(|it| matches!(&*it, State::On(it) if it.is_lost()));
        trees.retain(|_, slot| slot.asked.elapsed() < IDLE && !is_lost(slot));
        let new = || Slot { asked: Instant::now(), state: Arc::new(Mutex::new(State::Off)) };
        let slot = trees.entry(name.clone()).or_insert_with(new);
        slot.asked = Instant::now();
        Arc::clone(&slot.state)
    }
}

fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
