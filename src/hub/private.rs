//! Where private words are kept: plain files in the private directory, which only their owner can read.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Hub, Result};
use crate::model::board::Task;
use crate::model::excerpt::{EXCERPTS, Excerpt};
use crate::model::id::{PeerRef, TaskId};
use crate::model::private::{Confidence, Field, Signals};
use crate::model::schema::Time;
use crate::model::state::State;
use crate::sys::{Context, IoContext, Project, durable, if_exists};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ConfidenceView {
    pub field: Field,
    pub by: PeerRef,
    #[schemars(with = "Time")]
    pub at: Timestamp,
    pub text: String,
}

fn signals_file(project: &Project) -> PathBuf {
    project.hub_dir().join("pii-patterns")
}

/// Adds the patterns that were last in force, so that a slip in a settings file exposes nothing.
pub(super) fn recall_signals(project: &Project, signals: &mut Signals) {
    let stored = fs::read(signals_file(project)).unwrap_or_default();
    for pattern in serde_json::from_slice::<Vec<String>>(&stored).unwrap_or_default() {
        let _ = signals.add(&pattern);
    }
}

impl Hub {
    /// The caller holds the log's lock, and has yet to write the events that stand for these words.
    pub(super) fn keep_private(&self, confidences: &[Confidence]) -> Result<()> {
        if !self.settings.team.pii.is_empty() && self.problems.is_empty() {
            let (file, patterns) = (signals_file(&self.project), self.settings.team.pii.patterns());
            let patterns = serde_json::to_vec(&patterns).expect("plain values");
            if !fs::read(&file).is_ok_and(|stored| stored == patterns) {
                durable::replace_flushed(&file, &patterns)?;
            }
        }
        for new in confidences.chunk_by(|a, b| a.task == b.task) {
            let all = [self.stored_confidences(&new[0].task)?, new.to_vec()].concat();
            self.keep(&self.confidences_file(&new[0].task), &serde_json::to_vec_pretty(&all).expect("plain values"))?;
        }
        Ok(())
    }

    pub(super) fn private_dir(&self) -> Result<PathBuf> {
        let dir = self.log.dir().join("private");
        if durable::ensure_dir(&dir)? {
            durable::flush_all(&[self.log.dir()])?;
        }
        Ok(dir)
    }

    pub(super) fn keep_excerpts(&self, excerpts: &[Excerpt]) -> Result<()> {
        excerpts.iter().try_for_each(|it| self.keep(&self.log.dir().join(EXCERPTS).join(&it.name), it.text.as_bytes()))
    }

    fn keep(&self, file: &Path, bytes: &[u8]) -> Result<()> {
        if durable::ensure_dir(file.parent().expect("it is in the private directory"))? {
            durable::flush_all(&[self.log.dir()])?;
        }
        Ok(durable::replace_flushed(file, bytes)?)
    }

    /// Oldest first.
    pub(super) fn confidences_of(&self, state: &State, task: &Task) -> Result<Vec<ConfidenceView>> {
        let mut stored = self.stored_confidences(&task.id)?;
        // A proposal that was cut short may have left its words under a number that a later task has taken.
        stored.retain(|it| it.at >= task.created);
        stored.dedup_by(|a, b| (a.field, &a.text) == (b.field, &b.text));
        let view =
            |it: Confidence| ConfidenceView { field: it.field, by: state.short(&it.by), at: it.at, text: it.text };
        Ok(stored.into_iter().map(view).collect())
    }

    fn stored_confidences(&self, task: &TaskId) -> Result<Vec<Confidence>> {
        let file = self.confidences_file(task);
        let stored = if_exists(fs::read(&file)).at("read", &file)?;
        Ok(stored.map_or(Ok(Vec::new()), |stored| serde_json::from_slice(&stored).doing("read private text"))?)
    }

    fn confidences_file(&self, task: &TaskId) -> PathBuf {
        self.log.dir().join(format!("private/{task}.json"))
    }
}
