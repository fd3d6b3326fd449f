//! What reading the TOML files has in common.

use toml_edit::{Document, Item, TableLike};

use super::{Problem, without_bom};
use crate::model::text::inert;

/// Each with its offset in the file.
pub type Faults = Vec<(usize, String)>;

pub fn read(file: &'static str, text: &str, visit: impl FnOnce(&dyn TableLike, &mut Faults)) -> Vec<Problem> {
    let (text, mut faults) = (without_bom(text), Faults::new());
    match Document::parse(text) {
        Ok(document) => visit(document.as_table(), &mut faults),
        Err(err) => {
            faults.push((err.span().map_or(0, |span| span.start), format!("this is not valid TOML: {}", err.message())))
        }
    }
    faults.into_iter().map(|(offset, message)| Problem::at(file, text, offset, message)).collect()
}

/// A table's entries, each with its offset and its name in lower case, with `_` for `-`.
pub fn entries(table: &dyn TableLike) -> impl Iterator<Item = (String, usize, &Item)> {
    let offset = |name| table.key(name).and_then(toml_edit::Key::span).map_or(0, |span| span.start);
    table.iter().map(move |(name, item)| (inert(&name.to_ascii_lowercase()).replace('-', "_"), offset(name), item))
}

/// A list of strings, or one in place of a list.
pub fn strings<T>(item: &Item, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    let values: Vec<_> =
        item.as_array().map_or_else(|| item.as_value().map(|it| vec![it]), |list| Some(list.iter().collect()))?;
    values.into_iter().map(|value| parse(value.as_str()?.trim())).collect()
}
