//! Finding the settings files.

use crate::model::settings::{Problem, Settings};
use crate::sys::{Project, if_exists};

/// May be committed.
pub const SHARED_SETTINGS: &str = ".agenthub/config.json";
/// Untracked, and wins.
pub const LOCAL_SETTINGS: &str = ".agenthub/config.local.json";

pub(super) fn load(project: &Project) -> (Settings, Vec<Problem>) {
    let (mut settings, mut problems) = (Settings::default(), Vec::new());
    let Some(top) = project.main_top() else { return (settings, problems) };
    for file in [SHARED_SETTINGS, LOCAL_SETTINGS] {
        match if_exists(std::fs::read_to_string(top.join(file))) {
            Ok(text) => problems.extend(text.map(|text| settings.read(file, &text)).unwrap_or_default()),
            Err(err) => {
                problems.push(Problem { file: file.into(), line: 1, message: format!("it cannot be read: {err}") })
            }
        }
    }
    (settings, problems)
}
