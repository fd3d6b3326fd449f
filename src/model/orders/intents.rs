//! Telling an instruction from anything else that the person may type, by the words of `intents.toml`.

use jiff::SignedDuration;

use crate::model::pattern::Pattern;

/// Only a prompt this short can hold, resume, cancel or chase an order.
const SHORT_PROMPT: usize = 120;
/// What comes later is more likely pasted than typed.
const READ_CHARACTERS: usize = 1000;
const MAX_NUMBERS: usize = 20;
const NEGATIONS: [&str; 5] = ["don't", "dont", "not", "never", "no"];
const QUESTION_WORDS: &str =
    "any are can could did does has have how is shall should was were what what's when where which who why will would";
const UNITS: &str = "s sec secs seconds min mins minute minutes h hour hours day days times files lines commits";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intents {
    pub intake: Intake,
    /// In the file's order.
    pub kinds: Vec<Kind>,
}

/// Each is a list of words and phrases.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intake {
    pub imperative: Vec<String>,
    pub exclude: Vec<String>,
    pub hold: Vec<String>,
    pub resume: Vec<String>,
    pub cancel: Vec<String>,
    pub chase: Vec<String>,
    pub urgent: Vec<String>,
    pub correction: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kind {
    pub name: String,
    pub words: Vec<String>,
    pub first_action: Option<SignedDuration>,
    pub stall: Option<SignedDuration>,
    /// What the agent is told to do first.
    pub dispatch: String,
    pub done_when: Vec<String>,
    pub movement_files: Vec<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steer {
    Cancel,
    Hold,
    Resume,
    Chase,
}

/// What a prompt says about orders.
#[derive(Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate thing that a prompt can be")]
pub struct Heard<'a> {
    pub kind: Option<&'a Kind>,
    /// Of pull requests.
    pub numbers: Vec<u32>,
    pub steer: Option<Steer>,
    pub is_question: bool,
    pub is_imperative: bool,
    pub is_urgent: bool,
    pub is_correction: bool,
}

/// Text as whole words in lower case. `src/merge.rs` is one word.
#[derive(Hash)]
pub struct Sentence(Vec<String>);

impl Sentence {
    pub fn new(text: &str) -> Self {
        let words = text.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
        let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric())).filter(|word| !word.is_empty());
        Self(words.map(|word| word.to_lowercase().replace('’', "'")).collect())
    }

    pub fn has_any(&self, phrases: &[String]) -> bool {
        self.find_any(phrases).is_some()
    }

    /// The place and length of one of them.
    fn find_any(&self, phrases: &[String]) -> Option<(usize, usize)> {
        phrases
            .iter()
            .map(|phrase| Self::new(phrase).0)
            .filter(|words| !words.is_empty())
            .find_map(|words| Some((self.0.windows(words.len()).position(|found| found == words)?, words.len())))
    }

    fn without(mut self, phrases: &[String]) -> Self {
        while let Some((at, len)) = self.find_any(phrases) {
            self.0[at..at + len].fill(String::new());
        }
        self
    }

    fn numbers(&self) -> Vec<u32> {
        let mut numbers = Vec::new();
        for (at, word) in self.0.iter().enumerate() {
            let is_amount = self.0.get(at + 1).is_some_and(|next| UNITS.split(' ').any(|unit| unit == next));
            let marked = ["/pull/", "/merge_requests/", "#"].iter().find_map(|mark| word.rsplit_once(mark));
            if let Ok(number) = marked.map_or(word.trim_start_matches("pr"), |(_, rest)| rest).parse()
                && !is_amount
                && !numbers.contains(&number)
            {
                numbers.push(number);
            }
        }
        numbers.truncate(MAX_NUMBERS);
        numbers
    }
}

/// Mail that wakes an agent comes back as its prompt, and a client puts its own notices in tags.
pub fn is_typed(prompt: &str) -> bool {
    !prompt.contains("[ahub]") && !prompt.trim_start().starts_with('<')
}

impl Intents {
    pub fn hear(&self, prompt: &str) -> Heard<'_> {
        let Intake { imperative, exclude, hold, resume, cancel, chase, urgent, correction } = &self.intake;
        let prose =
            prompt.split("```").step_by(2).flat_map(str::lines).filter(|line| !line.trim_start().starts_with('>'));
        let text: String = prose.flat_map(|line| line.chars().chain([' '])).take(READ_CHARACTERS).collect();
        let sentence = Sentence::new(&text).without(exclude);

        let named = self.kinds.iter().find_map(|kind| Some((kind, sentence.find_any(&kind.words)?.0)));
        let is_negation = |word: &String| NEGATIONS.contains(&word.as_str());
        let is_negated = named.is_some_and(|(_, at)| sentence.0[at.saturating_sub(2)..at].iter().any(is_negation));
        let is_short = prompt.trim().chars().count() <= SHORT_PROMPT;
        let is_question = text.trim_end().trim_end_matches('!').ends_with('?')
            || sentence.0.first().is_some_and(|first| QUESTION_WORDS.split(' ').any(|word| word == first));
        let is_urgent = sentence.has_any(urgent);
        let steers = [(Steer::Cancel, cancel), (Steer::Hold, hold), (Steer::Resume, resume), (Steer::Chase, chase)];
        let applies = |steer| match steer {
            Steer::Hold if is_urgent => false,
            Steer::Chase => true,
            _ => !is_question,
        };
        let steer = steers.iter().find(|(steer, words)| is_short && applies(*steer) && sentence.has_any(words));
        Heard {
            kind: named.map(|(kind, _)| kind).filter(|_| is_short || !is_negated),
            numbers: sentence.numbers(),
            steer: if is_negated && is_short { Some(Steer::Hold) } else { steer.map(|(steer, _)| *steer) },
            is_question,
            is_imperative: is_urgent || sentence.has_any(imperative),
            is_urgent: is_urgent && is_short,
            is_correction: sentence.has_any(correction),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::settings::{INTENTS_TEMPLATE, Settings};

    #[test]
    fn prompts_as_people_type_them() {
        let mut settings = Settings::default();
        assert_eq!(settings.read_intents("intents.toml", INTENTS_TEMPLATE), []);
        let intents = settings.intents.unwrap();
        let long = format!("Wait for the build. {}", "And so on. ".repeat(12));
        let heard = |prompt: &str| {
            let it = intents.hear(prompt);
            let flags =
                [(it.is_question, "question"), (it.is_imperative, "imperative"), (it.is_correction, "correction")];
            let kind = it.kind.map(|kind| format!("{} {:?}", kind.name, it.numbers));
            let parts = kind.into_iter().chain(it.steer.map(|it| format!("{it:?}")));
            let parts: Vec<_> = parts.chain(flags.iter().filter(|it| it.0).map(|it| it.1.into())).collect();
            format!("{:.44} => {}\n", prompt.replace('\n', " "), parts.join(", "))
        };
        let prompts = [
            "merge 412 now",
            "Please MERGE #412, PR413 and https://example.com/a/b/pull/7 in 5 minutes.",
            "merge the hotfix for 9",
            "Code  Red: the site is down, go",
            "can you merge 412 now",
            "merge 412 now?",
            "write the release notes now",
            "emerge from src/merge.rs now",
            "look at this now:\n```\nmerge 412\n```\n> release it",
            "don’t merge 412",
            "hold the merge",
            "hold on, this is urgent",
            "why did you cancel it?",
            "any update?",
            "No, I told you to run the tests",
            &long,
        ];
        insta::assert_snapshot!(prompts.map(heard).concat(), @"
        merge 412 now => merge [412], imperative
        Please MERGE #412, PR413 and https://example => merge [412, 413, 7], imperative
        merge the hotfix for 9 => hotfix [9]
        Code  Red: the site is down, go => code_red [], imperative
        can you merge 412 now => merge [412], question, imperative
        merge 412 now? => merge [412], question, imperative
        write the release notes now => imperative
        emerge from src/merge.rs now => imperative
        look at this now: ``` merge 412 ``` > releas => imperative
        don’t merge 412 => merge [412], Hold
        hold the merge => merge [], Hold
        hold on, this is urgent => imperative
        why did you cancel it? => question
        any update? => Chase, question
        No, I told you to run the tests => correction
        Wait for the build. And so on. And so on. An =>
        ");
    }
}
