//! Reading `routing.toml`.

use toml_edit::{Document, Item, TableLike};

use super::{Problem, Settings, nearest, without_bom};
use crate::model::board::Class;
use crate::model::id::PeerName;
use crate::model::team::ClassRoute;
use crate::model::text::{Words, inert};

const FIELDS: [&str; 3] = ["peers", "reviewers", "escalate_to"];

type Faults = Vec<(usize, String)>;

/// A table's entries, each with its name in lower case and its offset.
fn entries(table: &dyn TableLike) -> impl Iterator<Item = (String, usize, &Item)> {
    let offset = |name| table.key(name).and_then(toml_edit::Key::span).map_or(0, |span| span.start);
    table.iter().map(move |(name, item)| (inert(&name.to_ascii_lowercase()).into(), offset(name), item))
}

impl Settings {
    /// Takes every valid route from the file, and reports the rest.
    pub fn read_routing(&mut self, file: &'static str, text: &str) -> Vec<Problem> {
        let text = without_bom(text);
        let mut faults = Faults::new();
        match Document::parse(text) {
            Err(err) => faults
                .push((err.span().map_or(0, |span| span.start), format!("this is not valid TOML: {}", err.message()))),
            Ok(document) => {
                for (name, at, item) in entries(document.as_table()) {
                    match item.as_table_like().filter(|_| name == "classes") {
                        Some(classes) => self.read_classes(classes, &mut faults),
                        None => faults.push((
                            at,
                            format!("{name} is not understood; routes go in tables such as [classes.implement]"),
                        )),
                    }
                }
            }
        }
        faults.into_iter().map(|(offset, message)| Problem::at(file, text, offset, message)).collect()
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
        let list = match name.replace('-', "_").as_str() {
            "peers" => &mut route.peers,
            "reviewers" => &mut route.reviewers,
            "escalate_to" => &mut route.escalate_to,
            _ => {
                faults.push((at, format!("there is no setting {name}; the nearest is {}", nearest(&name, FIELDS))));
                continue;
            }
        };
        match peers(item) {
            Some(peers) => *list = peers,
            None => faults.push((at, format!("{name} must be a list of peers' names"))),
        }
    }
}

/// A list, or one name in place of a list.
fn peers(item: &Item) -> Option<Vec<PeerName>> {
    let values: Vec<_> =
        item.as_array().map_or_else(|| item.as_value().map(|it| vec![it]), |list| Some(list.iter().collect()))?;
    values.into_iter().map(|value| value.as_str()?.trim().parse().ok()).collect()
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
