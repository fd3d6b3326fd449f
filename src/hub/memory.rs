//! Operations on shared memory and its lessons, and `ask`.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Hub, Result, now};
use crate::model::id::{MemoryId, MemoryRef, PeerRef, TaskRef};
use crate::model::memory::ranking::Ranking;
use crate::model::memory::{Insight, Lesson, Memory, MemoryKind, Retired, Standing};
use crate::model::pattern::Pattern;
use crate::model::schema::Time;
use crate::model::state::State;
use crate::model::text::{self, MAX_TEXT_BYTES, list, shortened, words};

const EXCERPT: usize = 300;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    pub text: String,
    #[serde(default)]
    pub kind: MemoryKind,
    pub task: Option<TaskRef>,
    #[serde(default)]
    pub paths: Vec<PathBuf>,
    /// What a lesson is counted under.
    pub class: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// With none, the newest come first.
    pub words: String,
    pub kind: Option<MemoryKind>,
    pub paths: Vec<PathBuf>,
    /// Forgotten, superseded and lapsed ones too.
    pub all: bool,
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnMemory {
    #[serde(rename = "id")]
    pub memory: MemoryRef,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Supersede {
    #[serde(rename = "id")]
    pub memory: MemoryRef,
    pub text: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewLessons {
    /// Settled and lapsed ones too.
    pub all: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnLesson {
    /// Its class, or the id of a memory in it.
    pub lesson: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promote {
    pub lesson: String,
    pub rule: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    pub question: String,
    #[serde(default = "Ask::usual_limit")]
    pub limit: usize,
}

impl Ask {
    pub const fn usual_limit() -> usize {
        10
    }
}

words! {
    MemoryState {
        Current = "current",
        Lapsed = "lapsed",
        Forgotten = "forgotten",
        Superseded = "superseded",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MemoryView {
    pub id: MemoryRef,
    pub kind: MemoryKind,
    pub text: String,
    pub by: PeerRef,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub task: Option<TaskRef>,
    pub paths: Vec<Pattern>,
    pub state: MemoryState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<MemoryRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lesson: Option<LessonView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MemoriesView {
    pub memories: Vec<MemoryView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LessonView {
    pub class: String,
    pub standing: Standing,
    pub count: usize,
    /// The latest words for it.
    pub text: String,
    pub rule: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LessonsView {
    pub lessons: Vec<LessonView>,
}

words! {
    Source {
        Memory = "memory",
        Task = "task",
        Message = "message",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Answer {
    /// The best first.
    pub matches: Vec<Match>,
    /// What the local model makes of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// Why it gave no answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_error: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Match {
    pub source: Source,
    pub id: String,
    pub by: PeerRef,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub text: String,
}

impl MemoryView {
    pub(super) fn of(state: &State, memory: Memory) -> Self {
        let (standing, superseded_by) = match &memory.retired {
            Some(Retired::Forgotten) => (MemoryState::Forgotten, None),
            Some(Retired::Superseded(id)) => (MemoryState::Superseded, Some(state.short(id))),
            None if state.is_current(&memory, now()) => (MemoryState::Current, None),
            None => (MemoryState::Lapsed, None),
        };
        let Memory { id, by, at, insight: Insight { kind, text, task, paths, class }, .. } = memory;
        let lesson = class.and_then(|class| state.find_lesson(&class).ok()).map(|lesson| LessonView::of(state, lesson));
        let (id, by, task) = (state.short(&id), state.short(&by), task.map(|task| state.short(&task)));
        Self { id, kind, text, by, at, task, paths, state: standing, superseded_by, lesson }
    }

    pub(super) fn shortened(self) -> Self {
        Self { text: shortened(&self.text, 2 * EXCERPT).into(), ..self }
    }
}

impl LessonView {
    fn of(state: &State, lesson: Lesson) -> Self {
        let latest = lesson.sightings.last().and_then(|(id, _)| state.memory(id));
        Self {
            standing: lesson.standing(now()),
            count: lesson.sightings.len(),
            text: latest.map(|it| shortened(&it.insight.text, EXCERPT).into()).unwrap_or_default(),
            rule: state.rule(&lesson.class),
            class: lesson.class,
        }
    }
}

fn searchable(Insight { kind, text, paths, class, .. }: &Insight) -> String {
    format!("{text} {kind} {} {}", list(paths), class.as_deref().unwrap_or_default())
}

fn view(state: &State, id: &MemoryId) -> Result<MemoryView> {
    Ok(MemoryView::of(state, state.find_memory(&state.short(id))?))
}

impl Hub {
    pub(super) fn remember(&self, Remember { text, kind, task, paths, class }: &Remember) -> Result<MemoryView> {
        if class.is_some() && *kind != MemoryKind::Lesson {
            return Err(Error::invalid("only a lesson has a class", "leave out the class, or make the kind `lesson`"));
        }
        let paths = self.patterns(paths, Self::target)?;
        self.write(|decision| {
            let task = task.as_ref().map(|name| decision.find_task(name)).transpose()?.map(|task| task.id);
            let id = decision
                .remember(Insight { kind: *kind, text: text.clone(), task, paths, class: class.clone() }, None)?;
            view(decision, &id)
        })
    }

    pub(super) fn supersede(&self, Supersede { memory, text }: &Supersede) -> Result<MemoryView> {
        self.write(|decision| {
            let old = decision.find_memory(memory)?;
            let id = decision.remember(Insight { text: text.clone(), ..old.insight }, Some(old.id))?;
            view(decision, &id)
        })
    }

    pub(super) fn forget(&self, OnMemory { memory }: &OnMemory) -> Result<MemoryView> {
        self.write(|decision| decision.forget(memory).map_err(Into::into).and_then(|id| view(decision, &id)))
    }

    pub(super) fn show_memory(&self, OnMemory { memory }: &OnMemory) -> Result<MemoryView> {
        self.read(|state| Ok(MemoryView::of(state, state.find_memory(memory)?)))
    }

    pub(super) fn search_memory(&self, search: &Search) -> Result<MemoriesView> {
        let (paths, now) = (self.patterns(&search.paths, Self::target)?, now());
        self.read(|state| {
            let is_wanted = |it: &Memory| {
                search.kind.is_none_or(|kind| kind == it.insight.kind)
                    && (paths.is_empty()
                        || it.insight.paths.iter().any(|theirs| paths.iter().any(|it| it.overlaps(theirs))))
                    && (search.all || state.is_current(it, now))
            };
            let (found, limit) = (state.memories().rev().filter(is_wanted), search.limit.unwrap_or(usize::MAX));
            let found: Vec<_> = if search.words.trim().is_empty() {
                found.take(limit).collect()
            } else {
                let mut ranking = Ranking::new(&search.words);
                found.for_each(|memory| ranking.consider(&searchable(&memory.insight), || memory));
                ranking.best()
            };
            Ok(MemoriesView { memories: found.into_iter().take(limit).map(|it| MemoryView::of(state, it)).collect() })
        })
    }

    /// The current memories that name a path which the work tree no longer has, each with that path.
    pub fn memories_adrift(&self) -> Result<Vec<(MemoryRef, String)>> {
        let Some(top) = &self.project.top else { return Ok(Vec::new()) };
        let is_gone = |path: &&Pattern| {
            [path.stem(), &path.to_string()].iter().all(|it| top.join(it).symlink_metadata().is_err())
        };
        self.read(|state| {
            let adrift = |it: Memory| Some((state.short(&it.id), it.insight.paths.iter().find(is_gone)?.to_string()));
            Ok(state.memories().filter(|it| state.is_current(it, now())).filter_map(adrift).collect())
        })
    }

    pub(super) fn review_lessons(&self, review: &ReviewLessons) -> Result<LessonsView> {
        self.read(|state| {
            let mut lessons = state.lessons();
            lessons.retain(|it| review.all || it.standing(now()) <= Standing::Watched);
            let mut lessons: Vec<_> = lessons.into_iter().map(|lesson| LessonView::of(state, lesson)).collect();
            lessons.sort_by_key(|lesson| (lesson.standing, std::cmp::Reverse(lesson.count)));
            Ok(LessonsView { lessons })
        })
    }

    pub(super) fn promote(&self, Promote { lesson, rule }: &Promote) -> Result<LessonView> {
        self.change_lesson(|decision| decision.promote(lesson, rule.as_deref()))
    }

    pub(super) fn demote(&self, OnLesson { lesson }: &OnLesson) -> Result<LessonView> {
        self.change_lesson(|decision| decision.demote(lesson))
    }

    pub(super) fn address_lesson(&self, OnLesson { lesson }: &OnLesson) -> Result<LessonView> {
        self.change_lesson(|decision| decision.address(lesson))
    }

    fn change_lesson(
        &self,
        decide: impl FnOnce(&mut crate::model::decision::Decision<'_>) -> Result<String, crate::model::refusal::Refusal>,
    ) -> Result<LessonView> {
        self.write(|decision| {
            let class = decide(decision)?;
            Ok(LessonView::of(decision, decision.find_lesson(&class)?))
        })
    }

    pub(super) fn ask(&self, Ask { question, limit }: &Ask) -> Result<Answer> {
        let (mut ranking, now) = (Ranking::new(&text::require("the question", question, MAX_TEXT_BYTES)?), now());
        let matches: Vec<_> = self.read(|state| {
            let found = |source, id: &dyn ToString, by, at, text: &str| Match {
                source,
                id: id.to_string(),
                by,
                at,
                text: shortened(text, EXCERPT).into(),
            };
            for Memory { id, by, at, insight, .. } in state.memories().rev().filter(|it| state.is_current(it, now)) {
                let text = || format!("{}: {}", insight.kind, insight.text);
                ranking.consider(&searchable(&insight), || {
                    found(Source::Memory, &state.short(&id), state.short(&by), at, &text())
                });
            }
            for task in state.tasks().rev() {
                let checkpoints =
                    task.progress.latest.iter().flat_map(|_| state.checkpoints(&task.id)).map(|it| it.note.text);
                let parts =
                    [task.draft.title.clone(), task.draft.detail.clone()].into_iter().chain(task.summary.clone());
                let text = parts.chain(checkpoints).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ");
                let item =
                    || found(Source::Task, &state.short(&task.id), state.short(&task.proposer), task.updated, &text);
                ranking.consider(&format!("{text} {}", list(task.paths())), item);
            }
            for (from, message) in state.messages().rev().filter_map(|it| Some((it.from.clone()?, it))) {
                let item = || {
                    found(Source::Message, &state.short(&message.id), state.short(&from), message.sent, &message.text)
                };
                ranking.consider(&message.text, item);
            }
            Ok(ranking.best().into_iter().take(*limit).collect())
        })?;
        let (answer, model_error) = match self.write_answer(question, &matches).transpose() {
            Ok(answer) => (answer.filter(|text| !text.is_empty()), None),
            Err(err) => (None, Some(err.to_string())),
        };
        Ok(Answer { matches, answer, model_error })
    }
}
