//! Reading `routing.toml`.

use toml_edit::TableLike;

use super::toml::{self, Faults, entries, strings};
use super::{Problem, Settings, nearest};
use crate::model::board::Class;
use crate::model::team::ClassRoute;
use crate::model::text::Words;

const FIELDS: [&str; 3] = ["peers", "reviewers", "escalate_to"];

impl Settings {
    /// Takes every valid route from the file, and reports the rest.
    pub fn read_routing(&mut self, file: &'static str, text: &str) -> Vec<Problem> {
        toml::read(file, text, |document, faults| {
            for (name, at, item) in entries(document) {
                let stray = || format!("{name} is not understood; routes go in tables such as [classes.implement]");
                match item.as_table_like().filter(|_| name == "classes") {
                    Some(classes) => self.read_classes(classes, faults),
                    None => faults.push((at, stray())),
                }
            }
        })
    }

    fn read_classes(&mut self, classes: &dyn TableLike, faults: &mut Faults) {
        for (name, at, item) in entries(classes) {
            match (Class::from_word(&name), item.as_table_like()) {
                (None, _) => faults
                    .push((at, format!("there is no class {name}; the nearest is {}", nearest(&name, Class::words())))),
                (_, None) => faults.push((at, format!("classes.{name} must be a table"))),
                (Some(class), Some(fields)) => read_route(self.team.classes.entry(class).or_default(), fields, faults),
            }
        }
    }
}

fn read_route(route: &mut ClassRoute, fields: &dyn TableLike, faults: &mut Faults) {
    for (name, at, item) in entries(fields) {
        let list = match name.as_str() {
            "peers" => &mut route.peers,
            "reviewers" => &mut route.reviewers,
            "escalate_to" => &mut route.escalate_to,
            _ => {
                faults.push((at, format!("there is no setting {name}; the nearest is {}", nearest(&name, FIELDS))));
                continue;
            }
        };
        match strings(item, |name| name.parse().ok()) {
            Some(peers) => *list = peers,
            None => faults.push((at, format!("{name} must be a list of peers' names"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Settings, String) {
        let mut settings = Settings::default();
        let problems = settings.read_routing("routing.toml", text);
        (settings, problems.iter().map(|it| it.to_string() + "\n").collect())
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = read("[classes.bulk_edit]\npeers = [\"codex\"]\nescalate_to = [\"claude\"]\n");
        let saved = "\u{feff}# ours\r\n[Classes.Bulk-Edit]\r\nPeers = ['Codex',] # cheap\r\nescalate_to = 'CLAUDE'\r\n";
        assert_eq!(read(saved), clean);
        assert_eq!((clean.0.team.classes[&Class::BulkEdit].peers.len(), clean.1.as_str()), (1, ""));
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        insta::assert_snapshot!(read("[classes.tests]\n[classes.plan]\npeer = []\nreviewers = [1]\n[class.x]\n").1, @"
        routing.toml:1: there is no class tests; the nearest is test
        routing.toml:3: there is no setting peer; the nearest is peers
        routing.toml:4: reviewers must be a list of peers' names
        routing.toml:5: class is not understood; routes go in tables such as [classes.implement]
        ");
        insta::assert_snapshot!(read("[classes.plan]\npeers = [\"a\"\n").1, @"routing.toml:2: this is not valid TOML: unclosed array, expected `]`");
    }
}
