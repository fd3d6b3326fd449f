use regex::Regex;

use crate::files;

/// The rows of the table in the manual, from the top.
fn layers() -> Vec<Vec<&'static str>> {
    let rows = include_str!("../../docs/architecture.md").lines().filter_map(|line| line.strip_prefix("| `"));
    let names = |row: &'static str| row.split(" | ").next().unwrap().split('`').filter_map(|it| it.strip_suffix('/'));
    rows.map(|row| names(row).collect::<Vec<_>>()).filter(|row| !row.is_empty()).collect()
}

#[test]
fn each_layer_imports_only_from_those_below_it() {
    let layers = layers();
    let mut listed = layers.concat();
    let mut declared: Vec<_> = include_str!("../../src/lib.rs")
        .lines()
        .filter_map(|it| it.strip_prefix("pub mod ")?.strip_suffix(';'))
        .collect();
    listed.sort_unstable();
    declared.sort_unstable();
    assert_eq!(listed, declared);

    let import = Regex::new(r"crate::([a-z_]+|\{[^}]*)").unwrap();
    let mut faults = Vec::new();
    for (depth, row) in layers.iter().enumerate() {
        let below = layers[depth + 1..].concat();
        for module in row {
            for (path, text) in files(format!("src/{module}"), "rs") {
                let targets = import
                    .captures_iter(&text)
                    .flat_map(|it| it.get(1).unwrap().as_str().trim_start_matches('{').split(", "));
                let forbidden = targets.filter(|target| target != module && !below.contains(target));
                faults.extend(forbidden.map(|target| format!("{} imports crate::{target}", path.display())));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn the_model_has_no_clock_and_does_no_io() {
    let impure = Regex::new(r"std::(fs|env|net|process|thread)[:;]|(Timestamp|Instant|SystemTime|Zoned)::now").unwrap();
    for (path, text) in files("src/model", "rs") {
        let rules = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert_eq!(impure.find(rules).map(|it| it.as_str()), None, "in {}", path.display());
    }
}
