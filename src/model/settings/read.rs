//! Reading a JSON settings file.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::{Key, Problem, Settings, without_bom};

impl Settings {
    /// Takes every valid setting from a file, and reports the rest.
    pub fn read(&mut self, file: &'static str, text: &str) -> Vec<Problem> {
        let text = without_bom(text);
        let mut faults = Vec::new();
        match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default()).map(|it| it.value)
        {
            Err(err) => faults.push((err.range().start, format!("this is not valid JSON: {}", err.kind()))),
            Ok(Some(Value::Object(object))) => self.read_object(file, "", object, &mut faults),
            Ok(Some(other)) => faults.push((other.start(), "the settings must be a JSON object".into())),
            Ok(None) => {}
        }
        faults.into_iter().map(|(offset, message)| Problem::at(file, text, offset, message)).collect()
    }

    fn read_object(&mut self, file: &'static str, prefix: &str, object: Object<'_>, faults: &mut Vec<(usize, String)>) {
        for property in object.properties.into_iter().filter(|it| it.name.as_str() != "$schema") {
            let (name, at) = (format!("{prefix}{}", property.name.as_str().to_ascii_lowercase()), property.start());
            let outcome = match (Key::within(&name), property.value) {
                (Some(_), Value::Object(object)) => {
                    self.read_object(file, &format!("{name}."), object, faults);
                    continue;
                }
                (Some(key), _) => Err(format!("{name} must be an object that holds settings such as {}", key.name)),
                (None, value) => self.set(&name, value.into(), file),
            };
            faults.extend(outcome.err().map(|message| (at, message)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::Pause;

    fn read(text: &str) -> (Settings, String) {
        let mut settings = Settings::default();
        let problems = settings.read("config.json", text);
        settings.given.clear();
        (settings, problems.iter().map(|it| it.to_string() + "\n").collect())
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean =
            read(r#"{"snapshots": {"keep": 3}, "conflicts": {"pause": "never"}, "roles": {"codex": ["reviewer"]}}"#);
        let saved = "\u{feff}// ours\r\n{\"snapshots.keep\": 3.0, /* x */\r\n\"Conflicts\": {\"pause\": \"Never\",},\r\n\"roles\": {\"Codex\": \"Reviewer\"},}\r\n";
        assert_eq!(read(saved), clean);
        assert_eq!((clean.0.snapshots.keep, clean.0.pause, clean.1.as_str()), (3, Pause::Never, ""));
        assert_eq!(read(" \n"), (Settings::default(), String::new()));
    }

    #[test]
    fn each_fault_is_named_and_the_rest_still_applies() {
        let (settings, problems) = read(
            r#"{
            "snapshots": {"enabled": false,
                "kep": 3, "max_file_mb": -1},
            "pause": "any",
            "limits": 0,
            "roles": {"a": "conductor", "b": ["planner", "conductor"], "c": "boss", "user": "planner"},
            "tasks": {"wip_limits": {"a": 33}}
            }"#,
        );
        assert!(!settings.snapshots.enabled);
        insta::assert_snapshot!(problems, @"
        config.json:3: there is no setting snapshots.kep; the nearest is snapshots.keep
        config.json:3: snapshots.max_file_mb must be a number above 0, up to 2048
        config.json:4: there is no setting pause; the nearest is conflicts.pause
        config.json:5: limits must be an object that holds settings such as limits.sender_per_min
        config.json:6: roles.b must be something other than conductor, since a is the one conductor
        config.json:6: roles.c must be one of planner, implementer, verifier, reviewer, conductor
        config.json:6: roles.user must be given for an agent's name
        config.json:7: tasks.wip_limits.a must be a whole number from 0 to 32
        ");
        insta::assert_snapshot!(read("{\n\"snapshots\": }").1, @"config.json:2: this is not valid JSON: Unexpected close brace");
    }
}
