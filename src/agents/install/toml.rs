//! Editing TOML settings in place, so that comments and layout stay.

use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Malformed;

/// `edit` fails with the key of something that should be a table.
pub(super) fn edit_toml(
    text: &str,
    edit: impl FnOnce(&mut Table) -> Result<(), &'static str>,
) -> Result<String, Malformed> {
    let mut document = text.parse::<DocumentMut>().map_err(|fault| {
        Malformed::after(
            &text.as_bytes()[..fault.span().map_or(0, |span| span.start)],
            format!("this is not valid TOML: {}", fault.message()),
        )
    })?;
    let unedited = document.to_string();
    edit(&mut document).map_err(|key| {
        Malformed::after(text.split(key).next().unwrap_or_default(), format!("`{key}` should be a table"))
    })?;
    // Printing may regroup dotted keys, which is no reason to rewrite a file.
    Ok(Some(document.to_string()).filter(|edited| *edited != unedited).unwrap_or_else(|| text.to_owned()))
}

pub(super) fn table<'a>(
    parent: &'a mut dyn TableLike,
    key: &'static str,
    new: Item,
) -> Result<&'a mut dyn TableLike, &'static str> {
    if !parent.contains_key(key) {
        parent.insert(key, new);
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).ok_or(key)
}

pub(super) fn set_text(table: &mut dyn TableLike, key: &str, text: &str) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if old.as_str() == Some(text) => {}
        Some(old) => {
            let comments = old.decor().clone();
            *old = text.into();
            *old.decor_mut() = comments;
        }
        None => drop(table.insert(key, text.into())),
    }
}
