//! Bringing tasks over from another tracker, in one transaction.

pub mod beads;
mod github;

use std::io::Read;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Error, Hub, Result};
pub use crate::model::board::Tally;

const MAX_FILE_MB: u64 = 256;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Import {
    Beads(PathBuf),
    #[serde(rename = "github")]
    GitHub {},
}

impl Hub {
    pub(super) fn import(&self, request: &Import) -> Result<Tally> {
        let (tracker, tasks) = match request {
            Import::Beads(typed) => ("beads", beads::parse(&self.read_export(typed)?)?),
            Import::GitHub {} => ("github", github::open_issues(&self.dir)?),
        };
        self.write(|decision| Ok(decision.import(tracker, &tasks)?))
    }

    fn read_export(&self, typed: &Path) -> Result<String> {
        let unusable =
            |why: String| Error::invalid(format!("{} {why}", typed.display()), "`bd export -o FILE` writes one");
        let unreadable = |err: std::io::Error| unusable(format!("cannot be read: {err}"));
        let file = std::fs::File::open(self.dir.join(typed)).map_err(unreadable)?;
        let (limit, mut bytes) = (MAX_FILE_MB << 20, Vec::new());
        let is_too_large = file.metadata().is_ok_and(|it| it.len() > limit)
            || file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > limit;
        if is_too_large {
            return Err(unusable(format!("is larger than the limit of {MAX_FILE_MB} MB")));
        }
        String::from_utf8(bytes).map_err(|err| unusable(format!("is not UTF-8 text: {}", err.utf8_error())))
    }
}

/// The text, then each section that is not empty under its heading.
fn detail<'a>(text: &str, sections: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let sections = sections.into_iter().filter(|(_, text)| !text.trim().is_empty());
    let parts = std::iter::once(text.trim().into())
        .chain(sections.map(|(heading, text)| format!("{heading}: {}", text.trim())));
    parts.filter(|part: &String| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
