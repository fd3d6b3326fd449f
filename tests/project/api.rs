use std::fs;

const DOCUMENT: &str = "docs/openapi.json";

#[test]
fn the_openapi_document_is_up_to_date() {
    let document = ahub::web::openapi::text();
    let is_current = fs::read_to_string(DOCUMENT).unwrap() == document;
    if !is_current && std::env::var_os("AHUB_UPDATE_DOCS").is_some() {
        return fs::write(DOCUMENT, document).unwrap();
    }
    assert!(is_current, "{DOCUMENT} is out of date: run `AHUB_UPDATE_DOCS=1 cargo test --test project`");
}

/// Generated clients take these names, and schemars numbers one that is used twice in whatever order it meets them.
#[test]
fn every_operation_has_a_summary_and_every_schema_a_name_of_its_own() {
    let document = ahub::web::openapi::generate();
    let names = document["components"]["schemas"].as_object().unwrap().keys();
    let numbered = names.filter(|name| name.ends_with(|c: char| c.is_ascii_digit()));
    let paths = document["paths"].as_object().unwrap().iter();
    let silent = paths.filter(|(_, it)| it.get("post").is_some_and(|post| !post["summary"].is_string()));
    assert_eq!(numbered.chain(silent.map(|(path, _)| path)).collect::<Vec<_>>(), [""; 0]);
}
