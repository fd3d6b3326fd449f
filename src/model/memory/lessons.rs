//! Corrections, counted by class until the person makes a rule of one.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Memory, MemoryFact};
use crate::model::decision::Decision;
use crate::model::event::Stamp;
use crate::model::id::{CloneName, MemoryId};
use crate::model::refusal::Refusal;
use crate::model::rows::Slot;
use crate::model::state::State;
use crate::model::text::{self, MAX_TEXT_BYTES, words};

/// Every primer carries them all, within its 2 KB.
pub const MAX_RULES: usize = 5;
const MAX_RULE_BYTES: usize = 140;
const MAX_CLASS_CHARACTERS: usize = 48;
const LAPSE_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);
const WATCH_FOR: SignedDuration = SignedDuration::from_hours(14 * 24);

words! {
    /// The most pressing first.
    Standing {
        /// It came back while it was being watched.
        Regressed = "regressed",
        /// A candidate for a rule.
        Repeated = "repeated",
        New = "new",
        Watched = "watched",
        /// It was addressed, and did not come back in time.
        Settled = "settled",
        /// It was seen once, long ago.
        Lapsed = "lapsed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub class: String,
    /// Each time that it was recorded, oldest first.
    pub sightings: Vec<(MemoryId, Timestamp)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub addressed: Option<Timestamp>,
}

impl Lesson {
    pub fn standing(&self, now: Timestamp) -> Standing {
        let comeback = self.sightings.iter().map(|(_, at)| *at).find(|&at| self.addressed.is_some_and(|it| at > it));
        match (self.addressed, comeback, &self.sightings[..]) {
            (Some(addressed), Some(at), _) if at.duration_since(addressed) < WATCH_FOR => Standing::Regressed,
            (Some(addressed), None, _) if now.duration_since(addressed) < WATCH_FOR => Standing::Watched,
            (Some(_), None, _) => Standing::Settled,
            (_, _, [_, _, ..]) => Standing::Repeated,
            (_, _, [(_, at)]) if now.duration_since(*at) < LAPSE_AFTER => Standing::New,
            _ => Standing::Lapsed,
        }
    }
}

/// `Skips the tests!` is `skips-the-tests`.
pub(super) fn class_of(text: &str) -> Result<String, Refusal> {
    let text = text::admit("the class", text, MAX_TEXT_BYTES)?.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let class: String = words.join("-").chars().take(MAX_CLASS_CHARACTERS).collect();
    if class.is_empty() { Err(Refusal::Empty("the class")) } else { Ok(class.trim_end_matches('-').into()) }
}

fn slot(class: &str) -> Slot<Lesson> {
    Slot::new("lessons", class)
}

/// A rule speaks with the person's authority, so it holds only in the clone where it was made.
fn rule_slot(clone: &CloneName, class: &str) -> Slot<String> {
    Slot::new(format!("now/rules/{clone}"), class)
}

impl State {
    /// In order of class.
    pub fn lessons(&self) -> Vec<Lesson> {
        self.rows.scan(&slot(""))
    }

    /// By its class, or by the id of a memory in it.
    pub fn find_lesson(&self, name: &str) -> Result<Lesson, Refusal> {
        let of_memory = name.parse().ok().and_then(|name| self.find_memory(&name).ok()?.insight.class);
        let class = of_memory.map_or_else(|| class_of(name), Ok)?;
        self.rows.get(&slot(&class)).ok_or(Refusal::UnknownLesson(class))
    }

    pub fn rules(&self) -> Vec<String> {
        self.rows.scan(&rule_slot(&self.user().clone, ""))
    }

    pub fn rule(&self, class: &str) -> Option<String> {
        self.rows.get(&rule_slot(&self.user().clone, class))
    }

    pub(super) fn has_lapsed(&self, memory: &Memory, now: Timestamp) -> bool {
        let is_counted = |lesson: Lesson| {
            lesson.standing(now) != Standing::Lapsed && lesson.sightings.iter().any(|(id, _)| *id == memory.id)
        };
        memory.insight.class.as_ref().is_some_and(|class| !self.rows.get(&slot(class)).is_some_and(is_counted))
    }

    pub(super) fn count_lesson(&mut self, memory: &Memory) {
        let Some(class) = &memory.insight.class else { return };
        let known = self.rows.get(&slot(class)).filter(|lesson| lesson.standing(memory.at) != Standing::Lapsed);
        let mut lesson =
            known.unwrap_or_else(|| Lesson { class: class.clone(), sightings: Vec::new(), addressed: None });
        lesson.sightings.push((memory.id.clone(), memory.at));
        self.rows.put(slot(class), &lesson);
    }

    pub(super) fn discount_lesson(&mut self, memory: &Memory) {
        let Some(mut lesson) = memory.insight.class.as_ref().and_then(|class| self.rows.get(&slot(class))) else {
            return;
        };
        lesson.sightings.retain(|(id, _)| *id != memory.id);
        let has_rule = |clone| self.rows.get(&rule_slot(&clone, &lesson.class)).is_some();
        let is_kept = !lesson.sightings.is_empty() || self.counters().cursor.into_keys().any(has_rule);
        self.rows.set(slot(&lesson.class), is_kept.then_some(&lesson));
    }

    pub(super) fn set_rule(&mut self, clone: &CloneName, class: &str, rule: Option<&String>) -> Result<(), Refusal> {
        let lesson = self.rows.get(&slot(class)).ok_or_else(|| Refusal::UnknownLesson(class.into()))?;
        let count = self.rows.scan(&rule_slot(clone, "")).len();
        match (rule, self.rows.get(&rule_slot(clone, class))) {
            (Some(_), None) if lesson.sightings.len() < 2 => return Err(Refusal::NotACandidate(class.into())),
            (Some(_), None) if count >= MAX_RULES => return Err(Refusal::TooManyRules),
            (None, None) => return Err(Refusal::NoRule(class.into())),
            _ => self.rows.set(rule_slot(clone, class), rule),
        }
        Ok(())
    }

    pub(super) fn address_lesson(&mut self, class: &str, Stamp { by, at, .. }: &Stamp) -> Result<(), Refusal> {
        let lesson = self.rows.get(&rule_slot(&by.clone, class)).and_then(|_| self.rows.get(&slot(class)));
        let lesson = lesson.ok_or_else(|| Refusal::NoRule(class.into()))?;
        self.rows.put(slot(class), &Lesson { addressed: Some(*at), ..lesson });
        Ok(())
    }
}

impl Decision<'_> {
    /// With no `rule` given, it is the lesson's latest words.
    pub fn promote(&mut self, name: &str, rule: Option<&str>) -> Result<String, Refusal> {
        let Lesson { class, sightings, .. } = self.find_lesson(name)?;
        let latest = sightings.last().and_then(|(id, _)| self.memory(id)).map(|memory| memory.insight.text);
        let rule = rule.or(latest.as_deref()).unwrap_or_default().trim();
        text::require("the rule", &text::inert(rule), MAX_RULE_BYTES)?;
        let rule = text::admit("the rule", rule, MAX_RULE_BYTES)?;
        self.require_public("the rule", &rule)?;
        self.emit(MemoryFact::Ruled { class: class.clone(), rule: Some(rule) }).map(|()| class)
    }

    pub fn demote(&mut self, name: &str) -> Result<String, Refusal> {
        let class = self.find_lesson(name)?.class;
        self.emit(MemoryFact::Ruled { class: class.clone(), rule: None }).map(|()| class)
    }

    pub fn address(&mut self, name: &str) -> Result<String, Refusal> {
        let class = self.find_lesson(name)?.class;
        self.emit(MemoryFact::Addressed { class: class.clone() }).map(|()| class)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::memory::{Insight, MemoryKind};
    use crate::model::sandbox::Sandbox;

    const DAY: i64 = 24 * 60;

    fn correct(hub: &mut Sandbox) -> Standing {
        let (text, class) = ("Run the tests first".into(), Some("Skips tests".into()));
        let insight = Insight { kind: MemoryKind::Lesson, text, task: None, paths: Vec::new(), class };
        hub.act("ada", |it| it.remember(insight, None)).unwrap();
        standing(hub)
    }

    fn standing(hub: &Sandbox) -> Standing {
        hub.state.find_lesson("skips-tests").unwrap().standing(hub.now)
    }

    #[test]
    fn a_lesson_that_is_not_repeated_lapses_and_then_counts_from_one() {
        let mut hub = Sandbox::new();
        assert_eq!(correct(&mut hub), Standing::New);
        hub.wait(30 * DAY - 1);
        assert_eq!(standing(&hub), Standing::New);
        hub.wait(1);
        assert_eq!(standing(&hub), Standing::Lapsed);
        assert_eq!([correct(&mut hub), correct(&mut hub)], [Standing::New, Standing::Repeated]);
        let current = hub.state.memories().map(|memory| hub.state.is_current(&memory, hub.now));
        assert_eq!(current.collect::<Vec<_>>(), [false, true, true]);
    }

    #[test]
    fn an_addressed_lesson_is_watched_for_two_weeks() {
        for (wait, before, after) in
            [(14 * DAY - 1, Standing::Watched, Standing::Regressed), (14 * DAY, Standing::Settled, Standing::Repeated)]
        {
            let mut hub = Sandbox::new();
            correct(&mut hub);
            correct(&mut hub);
            hub.act("user", |it| it.promote("1", None).and_then(|class| it.address(&class))).unwrap();
            hub.wait(wait);
            assert_eq!([standing(&hub), correct(&mut hub)], [before, after]);
        }
    }
}
