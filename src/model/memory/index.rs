//! Where memories are kept, and finding those on a path without reading the rest.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Memory;
use crate::model::board::Task;
use crate::model::id::{MemoryId, MemoryRef};
use crate::model::pattern::Pattern;
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::{State, hashed, numbered};

/// How many memories a task is shown with.
const FOR_A_TASK: usize = 10;

fn slot(id: &MemoryId) -> Slot<Memory> {
    numbered("memories", 32, id.local.0, &id.clone)
}

/// `term` is `at STEM`, `beneath DIR` or `task ID`.
fn index_slot(term: &str, memory: &str) -> Slot<MemoryId> {
    hashed("memory-index", term, memory)
}

/// Every directory that holds `stem`, the top included.
fn directories(stem: &str) -> impl Iterator<Item = &str> {
    stem.match_indices('/').map(|(at, _)| &stem[..at]).chain((!stem.is_empty()).then_some(""))
}

impl State {
    pub fn memory(&self, id: &MemoryId) -> Option<Memory> {
        self.rows.get(&slot(id))
    }

    pub fn find_memory(&self, name: &MemoryRef) -> Result<Memory, Refusal> {
        self.resolve(name, |id| self.memory(id))?.ok_or_else(|| Refusal::UnknownMemory(name.clone()))
    }

    /// Oldest first, retired ones too.
    pub fn memories(&self) -> impl DoubleEndedIterator<Item = Memory> {
        self.rows.scan_all(&Slot::new("memories", ""))
    }

    /// Neither retired nor lapsed.
    pub fn is_current(&self, memory: &Memory, now: Timestamp) -> bool {
        memory.retired.is_none() && !self.has_lapsed(memory, now)
    }

    /// The current memories whose paths overlap these, newest first.
    pub fn memories_on(&self, paths: &[Pattern], now: Timestamp) -> Vec<Memory> {
        let terms = paths.iter().map(Pattern::stem).flat_map(|stem| {
            directories(stem).chain([stem]).map(|it| format!("at {it}")).chain([format!("beneath {stem}")])
        });
        let mut memories = self.indexed(&terms.collect(), now);
        memories.retain(|it| it.insight.paths.iter().any(|theirs| paths.iter().any(|ours| ours.overlaps(theirs))));
        memories
    }

    /// The newest of those that are tied to the task or its paths.
    pub fn memories_for(&self, task: &Task, now: Timestamp) -> Vec<Memory> {
        let mut memories = self.indexed(&[format!("task {}", task.id)].into(), now);
        let on_paths = self.memories_on(&task.paths(), now);
        memories.extend(on_paths.into_iter().filter(|it| it.insight.task.as_ref() != Some(&task.id)));
        memories.truncate(FOR_A_TASK);
        memories
    }

    fn indexed(&self, terms: &BTreeSet<String>, now: Timestamp) -> Vec<Memory> {
        if self.counters().memories == 0 {
            return Vec::new();
        }
        let ids: BTreeSet<_> = terms.iter().flat_map(|term| self.rows.scan(&index_slot(term, ""))).collect();
        ids.iter().rev().filter_map(|id| self.memory(id)).filter(|memory| self.is_current(memory, now)).collect()
    }

    pub(super) fn put_memory(&mut self, memory: &Memory) {
        let of_paths = memory
            .insight
            .paths
            .iter()
            .map(Pattern::stem)
            .flat_map(|stem| directories(stem).map(|dir| format!("beneath {dir}")).chain([format!("at {stem}")]));
        for term in of_paths.chain(memory.insight.task.iter().map(|task| format!("task {task}"))) {
            self.rows.set(index_slot(&term, &memory.id.to_string()), memory.retired.is_none().then_some(&memory.id));
        }
        self.rows.put(slot(&memory.id), memory);
    }
}
