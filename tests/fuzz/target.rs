//! Each of the manifest's binaries is this file, and fuzzes the parser that it is named for.

#![no_main]

mod parsers;

libfuzzer_sys::fuzz_target!(|input: &[u8]| parsers::check(env!("CARGO_BIN_NAME"), input));
