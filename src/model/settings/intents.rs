//! Reading `intents.toml`.

use toml_edit::{Item, TableLike};

use super::toml::{self, Faults, entries, strings};
use super::{Problem, Settings, minutes, nearest};
use crate::model::board::evidence_name;
use crate::model::orders::{Intake, Intents, Kind};
use crate::model::path::RepoPath;

pub const INTENTS_TEMPLATE: &str = include_str!("../../../templates/intents.toml");

const INTAKE_FIELDS: [&str; 8] = ["words", "exclude", "hold", "resume", "cancel", "chase", "urgent", "correction"];
const KIND_FIELDS: [&str; 6] = ["words", "first_action_min", "stall_min", "dispatch", "done_when", "movement_files"];

impl Settings {
    /// Takes all that is valid, and reports the rest. A list that `[intake]` leaves out is the template's.
    pub fn read_intents(&mut self, file: &'static str, text: &str) -> Vec<Problem> {
        let mut intents = Intents::default();
        toml::read(file, INTENTS_TEMPLATE, |table, faults| read_tables(&mut intents, table, faults));
        intents.kinds.clear();
        let problems = toml::read(file, text, |table, faults| read_tables(&mut intents, table, faults));
        self.intents = Some(intents);
        problems
    }
}

fn read_tables(intents: &mut Intents, document: &dyn TableLike, faults: &mut Faults) {
    for (name, at, item) in entries(document) {
        match (name.as_str(), item.as_table_like()) {
            ("intake", Some(fields)) => {
                faults
                    .extend(entries(fields).filter_map(|(name, at, item)| {
                        Some((at, set_intake(&mut intents.intake, &name, item).err()?))
                    }));
            }
            ("kinds", Some(kinds)) => intents.kinds.extend(entries(kinds).filter_map(|entry| read_kind(entry, faults))),
            _ => faults.push((at, format!("{name} is not understood; the tables are [intake] and [kinds.NAME]"))),
        }
    }
}

fn read_kind((name, at, item): (String, usize, &Item), faults: &mut Faults) -> Option<Kind> {
    let mut kind = Kind { name, ..Kind::default() };
    let (fields, known) = (item.as_table_like().into_iter().flat_map(entries), faults.len());
    faults.extend(fields.filter_map(|(name, at, item)| Some((at, set_kind(&mut kind, &name, item).err()?))));
    if kind.words.is_empty() && faults.len() == known {
        faults.push((at, format!("kinds.{} must be a table with words", kind.name)));
    }
    (!kind.words.is_empty()).then_some(kind)
}

fn set_intake(intake: &mut Intake, name: &str, item: &Item) -> Result<(), String> {
    let list = match name {
        "words" | "imperative" => &mut intake.imperative,
        "exclude" => &mut intake.exclude,
        "hold" => &mut intake.hold,
        "resume" => &mut intake.resume,
        "cancel" => &mut intake.cancel,
        "chase" => &mut intake.chase,
        "urgent" => &mut intake.urgent,
        "correction" => &mut intake.correction,
        _ => return Err(format!("there is no setting {name}; the nearest is {}", nearest(name, INTAKE_FIELDS))),
    };
    phrases(item).map(|words| *list = words).ok_or_else(|| format!("{name} must be a list of words or phrases"))
}

fn set_kind(kind: &mut Kind, name: &str, item: &Item) -> Result<(), String> {
    let time = || minutes(item.as_float().or_else(|| Some(i32::try_from(item.as_integer()?).ok()?.into()))?);
    let path = |path: &str| Some(RepoPath::new(path.trim_start_matches("./").trim_end_matches('/')).ok()?.into());
    let (outcome, expected) = match name {
        "words" => (phrases(item).map(|it| kind.words = it), "a list of words or phrases"),
        "first_action_min" => (time().map(|it| kind.first_action = Some(it)), "a number of minutes"),
        "stall_min" => (time().map(|it| kind.stall = Some(it)), "a number of minutes"),
        "dispatch" => (strings(item, |it| Some(it.to_owned())).map(|it| kind.dispatch = it.join(" ")), "text"),
        "done_when" => (strings(item, |it| evidence_name(it).ok()).map(|it| kind.done_when = it), "a list of names"),
        "movement_files" => {
            (strings(item, path).map(|it| kind.movement_files = it), "a list of paths in the work tree")
        }
        _ => return Err(format!("there is no setting {name}; the nearest is {}", nearest(name, KIND_FIELDS))),
    };
    outcome.ok_or_else(|| format!("{name} must be {expected}"))
}

fn phrases(item: &Item) -> Option<Vec<String>> {
    strings(item, |phrase| phrase.contains(char::is_alphanumeric).then(|| phrase.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Option<Intents>, String) {
        let mut settings = Settings::default();
        let problems = settings.read_intents("intents.toml", text);
        (settings.intents, problems.iter().map(|it| it.to_string() + "\n").collect())
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = read("[kinds.code_red]\nwords = [\"down\"]\nstall_min = 2\ndone_when = [\"root_cause\"]\n");
        let saved = "\u{feff}# ours\r\n[Kinds.Code-Red]\r\nWords = 'down'\r\nstall-min = 2.0\r\ndone_when = ['Root cause',]\r\n";
        assert_eq!(read(saved), clean);
        assert_eq!((clean.0.unwrap().kinds.len(), clean.1.as_str()), (1, ""));
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        let text = "[intake]\nhld = []\nurgent = [1]\n[kinds.a]\n[kinds.b]\nwords = ['b']\nstall_min = -1\nmovement_files = ['../x']\n[kind.c]\n";
        insta::assert_snapshot!(read(text).1, @"
        intents.toml:2: there is no setting hld; the nearest is hold
        intents.toml:3: urgent must be a list of words or phrases
        intents.toml:4: kinds.a must be a table with words
        intents.toml:7: stall_min must be a number of minutes
        intents.toml:8: movement_files must be a list of paths in the work tree
        intents.toml:9: kind is not understood; the tables are [intake] and [kinds.NAME]
        ");
    }
}
