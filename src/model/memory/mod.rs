//! What later work should know: keeping it, and bringing it to whoever is about to need it.

mod index;
mod lessons;
pub mod ranking;

use jiff::Timestamp;
pub use lessons::{Lesson, MAX_RULES, Standing};
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::event::Stamp;
use super::id::{MemoryId, MemoryNumber, MemoryRef, PeerId, TaskId};
use super::mail::Topic;
use super::path::RepoPath;
use super::pattern::Pattern;
use super::refusal::Refusal;
use super::rows::Slot;
use super::state::{State, hashed};
use super::text::{self, MAX_TEXT_BYTES, inert, list, quoted_up_to, some_of, words};

/// How many memories one edit brings up. Any more wait for the next.
const RECALLED_AT_ONCE: usize = 4;
/// A peer with this much mail unread is not sent news of a memory, or one that never reads would slow every hook.
const FULL_MAILBOX: usize = 50;

words! {
    #[derive(Default)]
    MemoryKind {
        Decision = "decision",
        #[default]
        Finding = "finding",
        Contract = "contract",
        /// An approach that did not work.
        Fail = "fail",
        /// A correction, which is counted under its class.
        Lesson = "lesson",
    }
}

/// What its author says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Insight {
    pub kind: MemoryKind,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Pattern>,
    /// Only a lesson has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub id: MemoryId,
    pub by: PeerId,
    pub at: Timestamp,
    pub insight: Insight,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired: Option<Retired>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retired {
    Forgotten,
    Superseded(MemoryId),
}

impl Memory {
    /// `Memory 3, a failed approach by codex on src/a.rs: "…".`
    pub fn sentence(&self, state: &State) -> String {
        let Insight { kind, text, paths, .. } = &self.insight;
        let kind = if *kind == MemoryKind::Fail { "failed approach".into() } else { kind.to_string() };
        let on = if paths.is_empty() { String::new() } else { format!(" on {}", inert(&some_of(paths))) };
        format!(
            "Memory {}, a {kind} by {}{on}: {}.",
            state.short(&self.id),
            state.short(&self.by),
            quoted_up_to(text, 300)
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MemoryFact {
    Remembered {
        memory: MemoryId,
        insight: Insight,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        supersedes: Option<MemoryId>,
    },
    Forgotten {
        memory: MemoryId,
    },
    /// The actor's session was shown these when it edited their paths.
    Recalled {
        memories: Vec<MemoryId>,
    },
    /// With no rule, the lesson loses the one that it had.
    Ruled {
        class: String,
        rule: Option<String>,
    },
    Addressed {
        class: String,
    },
}

impl MemoryFact {
    pub fn summary(&self, state: &State) -> String {
        match self {
            Self::Remembered { memory, supersedes: Some(old), .. } => {
                format!("replaced memory {} with memory {}", state.short(old), state.short(memory))
            }
            Self::Remembered { memory, insight, .. } => {
                format!("recorded memory {} ({})", state.short(memory), insight.kind)
            }
            Self::Forgotten { memory } => format!("forgot memory {}", state.short(memory)),
            Self::Recalled { memories } => format!("was shown memory {}", list(state.shorts(memories))),
            Self::Ruled { class, rule: Some(_) } => format!("made a rule of the lesson {}", inert(class)),
            Self::Ruled { class, .. } => format!("dropped the rule of the lesson {}", inert(class)),
            Self::Addressed { class } => format!("marked the lesson {} addressed", inert(class)),
        }
    }
}

fn recalled_slot(state: &State, peer: &PeerId, memory: &MemoryId) -> Slot<()> {
    let session = state.session_key(peer);
    hashed("recalled", &format!("{peer} {session:?} {memory}"), "")
}

pub(super) fn apply(state: &mut State, stamp: &Stamp, fact: &MemoryFact) -> Result<(), Refusal> {
    match fact {
        MemoryFact::Remembered { memory: id, insight, supersedes } => {
            if id.local.0 <= state.counters().memories && state.memory(id).is_some() {
                return Err(Refusal::Duplicate(format!("memory {id}")));
            }
            let memory =
                Memory { id: id.clone(), by: stamp.by.clone(), at: stamp.at, insight: insight.clone(), retired: None };
            if let Some(old) = supersedes {
                retire(state, old, Retired::Superseded(id.clone()))?;
            }
            state.put_memory(&memory);
            state.count_lesson(&memory);
            state.update_counters(|counters| counters.memories = counters.memories.max(id.local.0));
        }
        MemoryFact::Forgotten { memory } => retire(state, memory, Retired::Forgotten)?,
        MemoryFact::Recalled { memories } => {
            for memory in memories {
                state.rows.put(recalled_slot(state, &stamp.by, memory), &());
            }
        }
        MemoryFact::Ruled { class, rule } => state.set_rule(&stamp.by.clone, class, rule.as_ref())?,
        MemoryFact::Addressed { class } => state.address_lesson(class, stamp)?,
    }
    Ok(())
}

fn retire(state: &mut State, id: &MemoryId, how: Retired) -> Result<(), Refusal> {
    let memory = state.memory(id).ok_or_else(|| Refusal::UnknownMemory(state.short(id)))?;
    if memory.retired.is_some() {
        return Err(Refusal::MemoryRetired(state.short(id)));
    }
    state.discount_lesson(&memory);
    state.put_memory(&Memory { retired: Some(how), ..memory });
    Ok(())
}

impl Decision<'_> {
    pub fn remember(&mut self, insight: Insight, supersedes: Option<MemoryId>) -> Result<MemoryId, Refusal> {
        let text = text::require("the memory", insight.text.trim(), MAX_TEXT_BYTES)?;
        let class =
            (insight.kind == MemoryKind::Lesson).then(|| lessons::class_of(insight.class.as_deref().unwrap_or(&text)));
        let said = insight.paths.iter().map(ToString::to_string).chain(insight.class.clone()).chain([text.clone()]);
        said.into_iter().try_for_each(|it| self.require_public("the memory", &it))?;
        if insight.paths.iter().any(|path| self.team.pii.found_in_path(&path.to_string())) {
            return Err(Refusal::PrivateText("the memory"));
        }
        let (id, insight) = (
            self.own(MemoryNumber(self.counters().memories + 1)),
            Insight { text, class: class.transpose()?, ..insight },
        );
        self.emit(MemoryFact::Remembered { memory: id.clone(), insight, supersedes })?;

        let news = self.find_memory(&self.short(&id))?.sentence(self);
        let present = self.agents().filter(|peer| peer.is_attached() || peer.session.is_none());
        for peer in present.filter(|peer| self.mailbox(&peer.id).len() < FULL_MAILBOX).collect::<Vec<_>>() {
            self.tell_other(&peer.id, Topic::Memory(id.clone()), news.clone())?;
        }
        Ok(id)
    }

    pub fn forget(&mut self, name: &MemoryRef) -> Result<MemoryId, Refusal> {
        let Memory { id, by, retired, .. } = self.find_memory(name)?;
        if by != self.actor && !self.is_in_charge() {
            return Err(Refusal::NotYourMemory { memory: name.clone(), author: self.short(&by) });
        }
        if retired != Some(Retired::Forgotten) {
            self.emit(MemoryFact::Forgotten { memory: id.clone() })?;
        }
        Ok(id)
    }

    /// What others have recorded about files that the actor has just changed, once for each of its sessions.
    pub fn recall(&mut self, paths: &[RepoPath]) -> Result<Vec<String>, Refusal> {
        let mut memories = self.memories_on(&paths.iter().cloned().map(Into::into).collect::<Vec<_>>(), self.now);
        memories.retain(|it| paths.iter().any(|path| it.insight.paths.iter().any(|pattern| pattern.covers(path))));
        memories.retain(|it| self.rows.get(&recalled_slot(self, &self.actor, &it.id)).is_none());
        // A name outlives its session, and a new session does not know what an earlier one recorded.
        let began = self.peer(&self.actor).and_then(|peer| peer.since);
        memories.retain(|it| it.by != self.actor || began.is_some_and(|began| it.at < began));
        memories.truncate(RECALLED_AT_ONCE);
        if !memories.is_empty() {
            self.emit(MemoryFact::Recalled { memories: memories.iter().map(|it| it.id.clone()).collect() })?;
        }
        Ok(memories.iter().map(|memory| memory.sentence(self)).collect())
    }
}
