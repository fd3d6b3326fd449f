use super::page::{BAD, BOLD, CAUTION, Cell, DIM, PLAIN, Page};
use super::{ago, listed};
use crate::hub::memory::{Answer, LessonView, Match, MemoryState, MemoryView};
use crate::model::memory::Standing;
use crate::model::text::{count, quoted_up_to, shortened};

pub fn remembered(page: &mut Page, memory: &MemoryView) {
    page.line(format_args!("Recorded memory {}.", memory.id));
    if let Some(lesson) = memory.lesson.as_ref().filter(|lesson| lesson.count > 1) {
        self::lesson(page, lesson);
    }
}

pub fn memory(page: &mut Page, memory: &MemoryView) {
    let facts = [
        memory.task.as_ref().map(|task| format!(", from task {task}")),
        listed(&memory.paths).map(|paths| format!(", on {paths}")),
        memory.superseded_by.as_ref().map(|id| format!(", superseded by memory {id}")),
        matches!(memory.state, MemoryState::Forgotten | MemoryState::Lapsed).then(|| format!(", {}", memory.state)),
    ];
    let facts: String = facts.into_iter().flatten().collect();
    page.styled(
        format_args!("Memory {}: {}, by {}, {}{facts}", memory.id, memory.kind, memory.by, ago(memory.at)),
        BOLD,
    );
    page.block("  ", &memory.text);
}

pub fn memories(page: &mut Page, memories: &[MemoryView]) {
    if memories.is_empty() {
        return page.line("No such memories. Add one with `ahub remember TEXT --kind KIND`.");
    }
    let row = |it: &MemoryView| {
        let state = if it.state == MemoryState::Current { String::new() } else { format!("[{}] ", it.state) };
        let paths = listed(&it.paths).map(|paths| shortened(&paths, 30).into_owned());
        vec![
            Cell::new(&it.id, BOLD),
            it.kind.into(),
            (&it.by).into(),
            Cell::maybe(paths),
            (state + &shortened(&it.text, 200)).into(),
        ]
    };
    page.table(&["ID", "KIND", "BY", "PATHS", "TEXT"], memories.iter().map(row));
}

pub fn lesson(page: &mut Page, LessonView { class, standing, count: seen, rule, .. }: &LessonView) {
    let rule = rule
        .as_ref()
        .map_or_else(|| "It has no rule".into(), |rule| format!("Its rule is {}", quoted_up_to(rule, 200)));
    page.line(format_args!("The lesson {class} is {standing}, seen {}. {rule}.", count(*seen, "time")));
}

pub fn lessons(page: &mut Page, lessons: &[LessonView]) {
    if lessons.is_empty() {
        return page.line("No lessons to review.");
    }
    let row = |it: &LessonView| {
        let style = match it.standing {
            Standing::Regressed => BAD,
            Standing::Repeated => CAUTION,
            _ => PLAIN,
        };
        let text = it.rule.as_ref().map_or_else(|| it.text.clone(), |rule| format!("[rule] {rule}"));
        vec![Cell::new(&it.class, BOLD), Cell::new(it.standing, style), it.count.into(), text.into()]
    };
    page.table(&["CLASS", "STANDING", "SEEN", "TEXT"], lessons.iter().map(row));
    if lessons.iter().any(|it| it.standing == Standing::Repeated && it.rule.is_none()) {
        page.styled("Make a rule of a repeated one with `ahub memory promote CLASS`.", DIM);
    }
}

pub fn answer(page: &mut Page, answer: &Answer) {
    if answer.matches.is_empty() {
        return page.line("Nothing on the board, in memory or in the messages has those words.");
    }
    let row = |it: &Match| {
        vec![
            Cell::new(format_args!("{} {}", it.source, it.id), BOLD),
            (&it.by).into(),
            ago(it.at).into(),
            (&it.text).into(),
        ]
    };
    if let Some(text) = &answer.answer {
        page.styled("The local model's answer, from the records below:", DIM);
        page.block("  ", text);
    }
    page.table(&[], answer.matches.iter().map(row));
    if let Some(fault) = &answer.model_error {
        page.styled(format_args!("No written answer: {}", crate::model::text::inert(fault)), DIM);
    }
}
