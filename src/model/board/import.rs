//! Tasks from another tracker. They go to the backlog, or straight to approved, so that none is offered to an agent.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;

use super::{Draft, Plan, TaskFact, TaskState};
use crate::model::decision::Decision;
use crate::model::id::TaskId;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::secrets::mask;
use crate::model::text::{self, MAX_TEXT_BYTES, MAX_TITLE_BYTES, inert};

#[derive(Debug, Default)]
pub struct Foreign {
    /// Its id in the other tracker, by which the others name it.
    pub name: String,
    /// The title and the detail may be of any length.
    pub draft: Draft,
    pub after: Vec<String>,
    pub parent: Option<String>,
    /// Why it was closed, if it was.
    pub closed: Option<String>,
    pub comments: Vec<String>,
}

#[derive(Debug, Default, serde::Serialize, JsonSchema)]
pub struct Tally {
    pub created: usize,
    /// They had been imported before.
    pub known: usize,
    pub closed: usize,
    pub comments: usize,
    /// What was named as a parent or a dependency, and is neither among the tasks nor on the board.
    pub missing: Vec<String>,
}

impl Decision<'_> {
    /// `tracker` keeps one tracker's names apart from another's.
    pub fn import(&mut self, tracker: &str, tasks: &[Foreign]) -> Result<Tally, Refusal> {
        let key = |name: &str| text::digest(&format!("{tracker} {name}"));
        let (mut tally, mut ids, order) = (Tally::default(), HashMap::new(), in_order(tasks)?);
        for task in &order {
            let by_issue = task.draft.issue.as_ref().and_then(|issue| self.task_with_key(&issue.key()));
            let id = if let Some(known) = self.task_with_key(&key(&task.name)).or(by_issue) {
                tally.known += 1;
                known.id
            } else {
                let mut find = |name: &String| {
                    let known = || Some(self.task_with_key(&key(name))?.id);
                    let id = ids.get(name).cloned().or_else(known);
                    tally.missing.extend(id.is_none().then(|| name.clone()));
                    id
                };
                let (after, parent) = (task.after.iter().filter_map(&mut find).collect(), task.parent.as_ref());
                let draft = Draft { after, parent: parent.and_then(find), ..task.draft.clone() };
                tally.created += 1;
                self.add_foreign(draft, key(&task.name))?
            };
            for comment in &task.comments {
                tally.comments += usize::from(self.comment(&id, comment)?);
            }
            ids.insert(&task.name, id);
        }
        for (id, reason) in order.iter().filter_map(|task| Some((&ids[&task.name], task.closed.as_ref()?))) {
            let task = self.known_task(id)?;
            if task.state == TaskState::Backlog {
                let summary = self.confide(&task, Field::Summary, cut(&mask(reason), MAX_TEXT_BYTES).0.into());
                self.emit(TaskFact::Closed { task: task.id, summary })?;
                tally.closed += 1;
            }
        }
        tally.missing.sort();
        tally.missing.dedup();
        Ok(tally)
    }

    /// What is too long for a title goes in the detail, and what is too long for that becomes a comment.
    fn add_foreign(&mut self, draft: Draft, key: String) -> Result<TaskId, Refusal> {
        let whole_title = mask(draft.title.trim());
        let (title, rest) = cut(&whole_title, MAX_TITLE_BYTES);
        let whole =
            mask(&if rest.is_empty() { draft.detail.clone() } else { format!("{whole_title}\n\n{}", draft.detail) });
        let (detail, rest) = cut(&whole, MAX_TEXT_BYTES);
        let draft = Draft { title: title.into(), detail: detail.into(), ..draft };
        let id = self.add_task(draft, &Plan::default(), Some(key), true)?;
        self.comment(&id, rest).map(|_| id)
    }

    /// Says whether it was new.
    fn comment(&mut self, id: &TaskId, text: &str) -> Result<bool, Refusal> {
        let (whole, mut is_new) = (mask(text), false);
        let mut rest = whole.as_str();
        while !rest.is_empty() {
            let part;
            (part, rest) = cut(rest, MAX_TEXT_BYTES);
            let key = text::digest(part);
            if !self.has_comment(id, &key) {
                let text = self.confide(&self.known_task(id)?, Field::Checkpoint, part.into());
                self.emit(TaskFact::Commented { task: id.clone(), text, key })?;
                is_new = true;
            }
        }
        Ok(is_new)
    }
}

fn cut(text: &str, bytes: usize) -> (&str, &str) {
    text.split_at(text.floor_char_boundary(bytes))
}

/// Each after its parent and its dependencies, and otherwise by name, so that the order of the lines does not matter.
fn in_order(tasks: &[Foreign]) -> Result<Vec<&Foreign>, Refusal> {
    let by_name: BTreeMap<_, _> = tasks.iter().map(|task| (natural(&task.name), task)).collect();
    let known = |names: &mut dyn Iterator<Item = &String>| -> Vec<&Foreign> {
        names.filter_map(|name| by_name.get(&natural(name)).copied()).collect()
    };
    let mut parts: HashMap<&String, Vec<&String>> = HashMap::new();
    for (parent, task) in tasks.iter().filter_map(|task| Some((task.parent.as_ref()?, task))) {
        parts.entry(parent).or_default().push(&task.name);
    }
    parts.values().try_for_each(|parts| text::admit_count("the list of one task's parts", parts.len()))?;
    tasks.iter().try_for_each(|task| text::admit_count("the list of one task's dependencies", task.after.len()))?;

    // A parent cannot finish before its parts, though it has to exist before them.
    let parts_of = |task: &Foreign| parts.get(&task.name).into_iter().flatten().copied();
    depth_first(by_name.values().copied(), |task| known(&mut task.after.iter().chain(parts_of(task))))?;
    depth_first(by_name.values().copied(), |task| known(&mut task.after.iter().chain(&task.parent)))
}

/// Sorts 9 before 10.
fn natural(name: &str) -> (usize, &str) {
    (name.len(), name)
}

fn depth_first<'a>(
    tasks: impl Iterator<Item = &'a Foreign>,
    needs: impl Fn(&'a Foreign) -> Vec<&'a Foreign>,
) -> Result<Vec<&'a Foreign>, Refusal> {
    let (mut order, mut is_placed) = (Vec::new(), HashMap::new());
    let mut path: Vec<(Option<&Foreign>, _)> = vec![(None, tasks.collect::<Vec<_>>().into_iter())];
    while let Some((task, pending)) = path.last_mut() {
        let Some(next) = pending.next() else {
            is_placed.extend(task.map(|task| (&task.name, true)));
            order.extend(*task);
            path.pop();
            continue;
        };
        match is_placed.get(&next.name) {
            Some(true) => {}
            Some(false) => {
                let ring = path.iter().filter_map(|(task, _)| *task).skip_while(|task| task.name != next.name);
                return Err(Refusal::ImportCycle(ring.map(|task| inert(&task.name).into()).collect()));
            }
            None => {
                is_placed.insert(&next.name, false);
                path.push((Some(next), needs(next).into_iter()));
            }
        }
    }
    Ok(order)
}
