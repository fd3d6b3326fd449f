//! The note that `git log --notes=ahub` shows for a commit.

use std::collections::{BTreeMap, BTreeSet};

use super::{Author, Commit};
use crate::model::board::{Task, Verdict};
use crate::model::id::TaskId;
use crate::model::state::State;
use crate::model::text::{inert, list};

/// One paragraph for each task, and one for work that had none.
pub fn note(state: &State, commit: &Commit) -> String {
    let mut by_task: BTreeMap<Option<&TaskId>, Vec<&Author>> = BTreeMap::new();
    for author in commit.authors() {
        by_task.entry(author.task.as_ref()).or_default().push(author);
    }
    let paragraph = |(id, authors): (Option<&TaskId>, Vec<&Author>)| {
        let is_sure_of = |peer| authors.iter().any(|it| it.peer == peer && !it.uncertain);
        let peer = |it: &&Author| {
            format!("{}{}", state.short(&it.peer), if is_sure_of(it.peer.clone()) { "" } else { " (uncertain)" })
        };
        let peers: BTreeSet<_> = authors.iter().map(peer).collect();
        let turns: BTreeSet<_> = authors.iter().map(|it| state.short(&it.turn)).collect();
        let work = format!("Peers: {}\nTurns: {}\n", list(peers), list(turns));
        match id.and_then(|id| state.task(id)) {
            Some(task) => format!(
                "Task: {} {}\n{work}Review: {}\n",
                state.short(&task.id),
                inert(&task.draft.title),
                review(state, &task)
            ),
            None => work,
        }
    };
    by_task.into_iter().map(paragraph).collect::<Vec<_>>().join("\n")
}

fn review(state: &State, task: &Task) -> String {
    match task.review.as_ref().zip(task.reviewer.as_ref()) {
        Some((review, reviewer)) if review.verdict == Verdict::Approved => {
            format!("approved by {}", state.short(reviewer))
        }
        Some((_, reviewer)) => format!("changes requested by {}", state.short(reviewer)),
        None => "none yet".into(),
    }
}
