//! The content that a verdict is about, and what became of it when it was landed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Check, TaskFact};
use crate::model::content::{Content, Oid};
use crate::model::decision::Decision;
use crate::model::id::TaskId;
use crate::model::mail::Topic;
use crate::model::path::RepoPath;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::secrets::mask;
use crate::model::state::{State, numbered};
use crate::model::text::inert;

const RECENT_LANDINGS: usize = 16;

pub type Files = BTreeMap<RepoPath, Content>;

/// Kept apart from the task, which lists read and which has to stay small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Deliverable {
    /// The task's files as they were when it went to review.
    pub files: Files,
    /// The commit that brought it to the base branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed: Option<Oid>,
}

fn slot(id: &TaskId) -> Slot<Deliverable> {
    numbered("deliverables", 16, id.local.0, &id.clone)
}

fn landings_slot() -> Slot<Vec<(TaskId, Oid)>> {
    Slot::new("now/landings", "")
}

impl State {
    pub fn deliverable_of(&self, id: &TaskId) -> Deliverable {
        self.rows.get(&slot(id)).unwrap_or_default()
    }

    /// The tasks that were landed last, with the commits that did it.
    pub fn landings(&self) -> Vec<(TaskId, Oid)> {
        self.rows.get(&landings_slot()).unwrap_or_default()
    }

    pub(super) fn update_deliverable(&mut self, fact: &TaskFact) {
        if let TaskFact::Landed { task, commit } = fact {
            let mut landings = self.landings();
            landings.insert(0, (task.clone(), *commit));
            landings.truncate(RECENT_LANDINGS);
            self.rows.put(landings_slot(), &landings);
        }
        let deliverable = match fact {
            TaskFact::Done { files, .. } | TaskFact::Checked { files, .. } => {
                Deliverable { files: files.clone(), landed: None }
            }
            TaskFact::Landed { task, commit } => Deliverable { landed: Some(*commit), ..self.deliverable_of(task) },
            _ => return,
        };
        if deliverable != self.deliverable_of(fact.task()) {
            self.rows.put(slot(fact.task()), &deliverable);
        }
    }
}

impl Decision<'_> {
    /// Reopens an approved task that could not be landed. `reason` is a clause, as in "it conflicts with main".
    pub fn send_back(&mut self, id: &TaskId, reason: &str, check: Option<Check>) -> Result<(), Refusal> {
        let reason = self.team.pii.mask(&mask(reason));
        let (check, last_words) = check.map(|check| self.admit_check(id, &check)).unzip();
        let news = format!(
            "{} could not be landed: {}.{} Merge the base branch into yours, put it right, and finish the task again.",
            self.describe_task(id),
            inert(&reason),
            last_words.unwrap_or_default()
        );
        self.emit(TaskFact::SentBack { task: id.clone(), reason, check })?;
        self.tell_owner(&self.known_task(id)?, Topic::ChangesWanted(id.clone()), news)
    }
}
