//! Private work: what marks it, and keeping its words out of every event.

use std::fmt::Display;

use jiff::Timestamp;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::board::{Check, Plan, Task, TaskFact, TaskState};
use super::decision::Decision;
use super::id::{PeerId, TaskId};
use super::mail::Topic;
use super::refusal::Refusal;
use super::state::State;
use super::text::{list, words};

/// What the log holds in place of private words.
pub const STUB: &str = "[pii]";

/// The patterns that mark text, or a file's name, as private.
#[derive(Clone, Debug, Default)]
pub struct Signals(Vec<Regex>);

impl Signals {
    pub const NONE: Self = Self(Vec::new());

    /// The error says what is wrong with the pattern.
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        let regex = RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).crlf(true).build();
        let last_line = |err: regex::Error| err.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        let regex = regex.map_err(last_line)?;
        if regex.is_match("") {
            return Err("it matches any text".into());
        }
        self.0.push(regex);
        Ok(())
    }

    pub fn patterns(&self) -> Vec<&str> {
        self.0.iter().map(Regex::as_str).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn found_in(&self, text: &str) -> bool {
        self.0.iter().any(|regex| regex.is_match(text))
    }

    /// Whether they match the whole path or any one name in it.
    pub fn found_in_path(&self, path: &str) -> bool {
        !self.is_empty() && (self.found_in(path) || path.split('/').any(|name| self.found_in(name)))
    }

    /// `text` with a stub for each line that matches, since what stands beside a match is often private too.
    pub fn mask(&self, text: &str) -> String {
        let lines: Vec<_> = text.split('\n').map(|line| if self.found_in(line) { STUB } else { line }).collect();
        let masked = lines.join("\n");
        if self.found_in(&masked.replace(STUB, "")) { STUB.into() } else { masked }
    }
}

impl PartialEq for Signals {
    fn eq(&self, other: &Self) -> bool {
        self.patterns() == other.patterns()
    }
}

words! {
    /// Which of a task's texts was withheld.
    Field {
        Title = "title",
        Detail = "detail",
        Paths = "paths",
        Plan = "plan",
        Checkpoint = "checkpoint",
        Next = "next",
        Summary = "summary",
        Check = "check",
        Review = "review",
        Reason = "reason",
        /// A headless turn's last words.
        Answer = "answer",
        /// Why a headless turn failed.
        Failure = "failure",
        /// What a headless peer asks permission for.
        Request = "request",
    }
}

/// Words about a task that are kept beside the log, and never in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Confidence {
    pub task: TaskId,
    pub by: PeerId,
    pub at: Timestamp,
    pub field: Field,
    pub text: String,
}

/// A task, as far as keeping its words private goes.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a TaskId,
    pub is_private: bool,
}

impl<'a> From<&'a Task> for Subject<'a> {
    fn from(task: &'a Task) -> Self {
        Self { id: &task.id, is_private: task.draft.private }
    }
}

impl State {
    /// The private tasks that a peer has yet to finish.
    pub fn private_work_of(&self, peer: &PeerId) -> Vec<TaskId> {
        let claims = self.claims_of(peer).into_iter();
        claims.filter(|claim| claim.private && claim.state != TaskState::InReview).map(|claim| claim.task).collect()
    }

    /// The private task that a peer's words are most likely about.
    pub fn private_task_of(&self, peer: &PeerId) -> Option<TaskId> {
        let private = self.claims_of(peer).into_iter().filter(|claim| claim.private);
        private
            .min_by_key(|claim| (!claim.state.is_active(), claim.state == TaskState::InReview))
            .map(|claim| claim.task)
    }

    /// Whether a peer holds a private task, or has held one in this turn. Whatever it writes may then tell of it.
    pub fn works_in_private(&self, peer: &PeerId) -> bool {
        peer.local.is_local()
            && (self.claims_of(peer).iter().any(|claim| claim.private)
                || self.peer(peer).is_some_and(|peer| peer.turns.iter().any(|turn| turn.private)))
    }
}

impl Decision<'_> {
    /// Routing offers the tasks again once an endpoint is private.
    pub fn hand_back_private_work(&mut self) -> Result<(), Refusal> {
        for task in self.private_work_of(&self.actor) {
            let (id, name) = (self.short(&task), self.short(&self.actor));
            self.emit(TaskFact::Unassigned { task })?;
            let news = format!(
                "Task {id} is private, and none of local.endpoints is, so {name} has handed it back. Mark one private, then run `ahub restart`."
            );
            self.notify(&self.user(), Topic::Aside, news)?;
        }
        Ok(())
    }

    /// `text`, or a stub if it is private.
    pub(super) fn confide<'a>(&mut self, task: impl Into<Subject<'a>>, field: Field, text: String) -> String {
        let task = task.into();
        if text.is_empty() || !(self.is_all_private(task) || self.team.pii.found_in(&text)) {
            return text;
        }
        self.withhold(task.id, field, text);
        STUB.into()
    }

    /// Those of `items` that are not private.
    pub(super) fn confide_each<'a, T: Display>(
        &mut self,
        task: impl Into<Subject<'a>>,
        field: Field,
        mut items: Vec<T>,
    ) -> Vec<T> {
        let (task, signals) = (task.into(), &self.team.pii);
        let is_all_private = self.is_all_private(task);
        let private = list(items.extract_if(.., |item| is_all_private || signals.found_in_path(&item.to_string())));
        if !private.is_empty() {
            self.withhold(task.id, field, private);
        }
        items
    }

    pub(super) fn confide_plan(&mut self, task: &Task, Plan { paths, symbols, signatures }: Plan) -> Plan {
        Plan {
            paths: self.confide_each(task, Field::Paths, paths),
            symbols: self.confide_each(task, Field::Plan, symbols),
            signatures: self.confide_each(task, Field::Plan, signatures),
        }
    }

    /// Only the lines that match go, since the owner needs the rest to put the work right.
    pub(super) fn confide_check(&mut self, id: &TaskId, check: &Check) -> Check {
        let [reason, output] = [&check.reason, &check.output].map(|text| self.team.pii.mask(text));
        let masked = Check { state: check.state, reason, output };
        if masked != *check {
            self.withhold(id, Field::Check, format!("{}\n{}", check.reason, check.output));
        }
        masked
    }

    /// For words that belong to no task, and so have no private place to go.
    pub(super) fn require_public(&self, what: &'static str, text: &str) -> Result<(), Refusal> {
        match () {
            () if self.team.pii.found_in(text) => Err(Refusal::PrivateText(what)),
            () if self.works_in_private(&self.actor) => Err(Refusal::PrivateWork(what)),
            () => Ok(()),
        }
    }

    fn is_all_private(&self, task: Subject<'_>) -> bool {
        task.is_private || self.works_in_private(&self.actor)
    }

    pub(super) fn withhold(&mut self, task: &TaskId, field: Field, text: String) {
        self.confidences.push(Confidence { task: task.clone(), by: self.actor.clone(), at: self.now, field, text });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signals(patterns: &[&str]) -> Signals {
        let mut signals = Signals::default();
        for pattern in patterns {
            signals.add(pattern).unwrap();
        }
        signals
    }

    #[test]
    fn a_pattern_matches_in_any_letter_case_and_on_any_line_or_name() {
        let signals = signals(&["^müller$"]);
        assert!(signals.found_in("about\r\nMÜLLER\r\n"));
        assert!(signals.found_in_path("patients/Müller/notes.txt"));
        assert!(!signals.found_in_path("patients/müllers.txt"));
    }

    #[test]
    fn masking_takes_whole_lines_and_everything_for_a_match_across_them() {
        assert_eq!(signals(&[r"\d{3}-\d{4}", "pii"]).mask("ok\nAnn 555-0100\nend\n"), "ok\n[pii]\nend\n");
        assert_eq!(signals(&[r"born\s+\d{4}"]).mask("ok\nborn\n1970"), "[pii]");
    }

    #[test]
    fn a_pattern_that_is_broken_or_matches_everything_is_refused() {
        let complaints = ["(a", "a*", ""].map(|pattern| Signals::default().add(pattern).unwrap_err());
        assert_eq!(complaints, ["unclosed group", "it matches any text", "it matches any text"]);
    }
}
