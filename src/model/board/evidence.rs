//! What an owner must show before a task with `done_when` counts as finished.

use std::collections::BTreeMap;

use super::Task;
use crate::model::decision::Decision;
use crate::model::private::Field;
use crate::model::refusal::Refusal;
use crate::model::text::{self, MAX_TITLE_BYTES};

/// By name.
pub type Evidence = BTreeMap<String, String>;

/// The form in which names are kept and compared: `Merge commit` is `merge_commit`.
pub fn evidence_name(name: &str) -> Result<String, Refusal> {
    let name = text::require("the name of the evidence", name.trim(), 80)?;
    Ok(name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_"))
}

impl Decision<'_> {
    /// Values given under one name are joined.
    pub(super) fn admit_evidence(&mut self, task: &Task, given: &[(String, String)]) -> Result<Evidence, Refusal> {
        text::admit_count("the list of evidence", given.len())?;
        let mut evidence = Evidence::new();
        for (name, value) in given {
            let value = text::require("the evidence", value.trim(), MAX_TITLE_BYTES)?;
            evidence.entry(evidence_name(name)?).and_modify(|it| *it = format!("{it}, {value}")).or_insert(value);
        }
        let names: Vec<_> = task.draft.done_when.iter().filter(|it| !evidence.contains_key(*it)).cloned().collect();
        if !names.is_empty() {
            return Err(Refusal::MissingEvidence { task: self.short(&task.id), names });
        }
        // Digits within a commit's id do not count.
        let words = || evidence.values().flat_map(|value| value.split(|c: char| !c.is_alphanumeric()));
        let is_named =
            |number: u32| words().any(|it| it.trim_start_matches(['P', 'R', 'p', 'r']).parse() == Ok(number));
        let named = task.draft.order.iter().filter(|_| !task.draft.done_when.is_empty()).flat_map(|it| &it.numbers);
        let numbers: Vec<_> = named.copied().filter(|&number| !is_named(number)).collect();
        if !numbers.is_empty() {
            return Err(Refusal::UncoveredNumbers { task: self.short(&task.id), numbers });
        }
        evidence.retain(|name, _| task.draft.done_when.contains(name) || self.require_public("", name).is_ok());
        Ok(evidence.into_iter().map(|(name, value)| (name, self.confide(task, Field::Summary, value))).collect())
    }
}
