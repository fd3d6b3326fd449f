//! The fuzzer's starting inputs, and everything that it has found.

#[path = "../fuzz/parsers.rs"]
mod parsers;

use std::fs;

#[test]
fn every_kept_input_passes() {
    let entries = |dir| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    for dir in entries(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzz/inputs").into()) {
        let parser = dir.file_name().unwrap().to_str().unwrap().to_owned();
        for file in entries(dir) {
            let input = fs::read(&file).unwrap();
            assert!(std::panic::catch_unwind(|| parsers::check(&parser, &input)).is_ok(), "{}", file.display());
        }
    }
}
