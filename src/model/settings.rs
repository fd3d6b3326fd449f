//! The settings, their defaults, and how a settings file is read.

use std::fmt;

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use serde::Serialize;

use super::mail::Limits;
use super::text::{Words, inert, list, words};

words! {
    /// Which tool calls are refused once, so that the agent hears of a conflict before it edits.
    Pause {
        Overwrite = "overwrite",
        Any = "any",
        Never = "never",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub snapshots: Snapshots,
    pub pause: Pause,
    pub limits: Limits,
    /// As the files have them. They count only from a file that the person has accepted.
    pub guarded: Guarded,
}

/// Settings that decide what ahub runs, which neither a cloned repository nor an agent's edit may choose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guarded {
    pub commit_via_tool: bool,
}

impl Guarded {
    /// Those that differ from their defaults, in words.
    pub fn describe(&self) -> Vec<String> {
        let commit =
            "commit.via_tool: agents may commit through the `hub` tool, which runs git's hooks outside their sandbox";
        self.commit_via_tool.then(|| commit.into()).into_iter().collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshots {
    pub enabled: bool,
    pub keep: u32,
    pub max_file_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            snapshots: Snapshots { enabled: true, keep: 500, max_file_bytes: 10 << 20 },
            pause: Pause::Overwrite,
            limits: Limits::default(),
            guarded: Guarded::default(),
        }
    }
}

/// Stores a value, or says what was expected instead.
type Setter = fn(&mut Settings, &Value<'_>) -> Result<(), String>;

const KEYS: [(&str, Setter); 10] = [
    ("snapshots.enabled", |it, value| boolean(value).map(|value| it.snapshots.enabled = value)),
    ("snapshots.keep", |it, value| whole(value).map(|value| it.snapshots.keep = value)),
    ("snapshots.max_file_mb", |it, value| megabytes(value).map(|value| it.snapshots.max_file_bytes = value)),
    ("conflicts.pause", |it, value| word(value).map(|value| it.pause = value)),
    ("commit.via_tool", |it, value| boolean(value).map(|value| it.guarded.commit_via_tool = value)),
    ("limits.sender_per_min", |it, value| whole(value).map(|value| it.limits.sender_per_min = value)),
    ("limits.pair_per_min", |it, value| whole(value).map(|value| it.limits.pair_per_min = value)),
    ("limits.important_per_hour", |it, value| whole(value).map(|value| it.limits.important_per_hour = value)),
    ("limits.repeat_window_s", |it, value| whole(value).map(|value| it.limits.repeat_window_s = value)),
    ("limits.max_hops", |it, value| whole(value).map(|value| it.limits.max_hops = value)),
];

fn boolean(value: &Value<'_>) -> Result<bool, String> {
    value.as_boolean_lit().map(|it| it.value).ok_or_else(|| "true or false".into())
}

fn whole(value: &Value<'_>) -> Result<u32, String> {
    let number = value.as_number_lit().and_then(|it| it.value.strip_suffix(".0").unwrap_or(it.value).parse().ok());
    number.ok_or_else(|| "a whole number, 0 or more".into())
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
fn megabytes(value: &Value<'_>) -> Result<u64, String> {
    let number = value.as_number_lit().and_then(|it| it.value.parse::<f64>().ok());
    let bytes = number.filter(|&it| it > 0.0 && it <= 2048.0).map(|it| (it * f64::from(1 << 20)) as u64);
    bytes.ok_or_else(|| "a number above 0, up to 2048".into())
}

fn word<W: Words>(value: &Value<'_>) -> Result<W, String> {
    value.as_string_lit().and_then(|it| W::from_word(&it.value)).ok_or_else(|| format!("one of {}", list(W::words())))
}

/// Something wrong in a settings file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

impl Settings {
    /// Takes every valid setting from a JSON file, and reports the rest.
    pub fn read(&mut self, file: &str, text: &str) -> Vec<Problem> {
        let text = text.trim_start_matches('\u{feff}');
        let mut faults = Vec::new();
        match jsonc_parser::parse_to_ast(
            text,
            &jsonc_parser::CollectOptions::default(),
            &jsonc_parser::ParseOptions::default(),
        ) {
            Err(err) => faults.push((err.range().start, format!("this is not valid JSON: {}", err.kind()))),
            Ok(parsed) => match parsed.value {
                Some(Value::Object(object)) => self.read_object("", &object, &mut faults),
                Some(other) => faults.push((other.start(), "the settings must be a JSON object".into())),
                None => {}
            },
        }
        let line_of = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        faults.into_iter().map(|(at, message)| Problem { file: file.into(), line: line_of(at), message }).collect()
    }

    fn read_object(&mut self, prefix: &str, object: &Object<'_>, faults: &mut Vec<(usize, String)>) {
        for property in object.properties.iter().filter(|it| it.name.as_str() != "$schema") {
            let key = format!("{prefix}{}", property.name.as_str().to_ascii_lowercase());
            let group = format!("{key}.");
            let mut fault = |message| faults.push((property.start(), message));
            match (KEYS.iter().find(|(name, _)| *name == key || name.starts_with(&group)), &property.value) {
                (None, _) => {
                    fault(format!("there is no setting {}; the nearest is {}", inert(&key), nearest_key(&key)))
                }
                (Some((name, set)), value) if *name == key => {
                    set(self, value).unwrap_or_else(|expected| fault(format!("{key} must be {expected}")));
                }
                (Some(_), Value::Object(object)) => self.read_object(&group, object, faults),
                (Some((name, _)), _) => fault(format!("{key} must be an object that holds settings such as {name}")),
            }
        }
    }
}

fn nearest_key(key: &str) -> &'static str {
    let groups_and_keys = KEYS.iter().flat_map(|(name, _)| [name.rsplit_once('.').map_or(*name, |it| it.0), *name]);
    // A key at the wrong depth is found by its last part.
    let distance = |name: &&str| {
        [name, name.rsplit('.').next().unwrap_or(name)].map(|it| strsim::levenshtein(key, it)).into_iter().min()
    };
    groups_and_keys.min_by_key(distance).expect("there are keys")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Settings, String) {
        let mut settings = Settings::default();
        let problems = settings.read("config.json", text);
        (settings, problems.iter().map(|it| it.to_string() + "\n").collect())
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = read(r#"{"snapshots": {"keep": 3}, "conflicts": {"pause": "never"}}"#);
        let saved =
            "\u{feff}// ours\r\n{\"snapshots.keep\": 3, /* x */\r\n\"Conflicts\": {\"pause\": \"Never\",},}\r\n";
        assert_eq!(read(saved), clean);
        assert_eq!((clean.0.snapshots.keep, clean.0.pause, clean.1.as_str()), (3, Pause::Never, ""));
        assert_eq!(read(" \n"), (Settings::default(), String::new()));
    }

    #[test]
    fn each_fault_is_named_and_the_rest_still_applies() {
        let (settings, problems) = read(
            "{\n\"snapshots\": {\"enabled\": false,\n\"kep\": 3, \"max_file_mb\": -1},\n\"pause\": \"any\",\n\"limits\": 0}",
        );
        assert!(!settings.snapshots.enabled);
        insta::assert_snapshot!(problems, @"
        config.json:3: there is no setting snapshots.kep; the nearest is snapshots.keep
        config.json:3: snapshots.max_file_mb must be a number above 0, up to 2048
        config.json:4: there is no setting pause; the nearest is conflicts.pause
        config.json:5: limits must be an object that holds settings such as limits.sender_per_min
        ");
        insta::assert_snapshot!(read("{\n\"snapshots\": }").1, @"config.json:2: this is not valid JSON: Unexpected close brace");
    }
}
