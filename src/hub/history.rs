//! The log as a whole: compacting it, exporting it, and carrying it in a file.

use std::io::Read;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Hub, Result, now};
use crate::model::briefing::{advance, distance};
use crate::model::event::{Cursor, Event, Fact};
use crate::model::schema::Time;
use crate::store::{self, sync::SyncError};
pub use crate::store::{Compaction, Repair};
use crate::sys::IoContext;

/// Readers who were away for a night should still find what happened.
const MIN_AGE: SignedDuration = SignedDuration::from_hours(24);
const READ_TOGETHER: u64 = 4096;
/// The keys whose strings are ids, times, paths or fixed words. Any other may hold what someone wrote.
const EXPORTED: [&str; 38] = [
    "id",
    "by",
    "at",
    "kind",
    "peer",
    "task",
    "tasks",
    "turn",
    "turns",
    "owner",
    "reviewer",
    "from",
    "to",
    "sent",
    "after",
    "parent",
    "state",
    "class",
    "priority",
    "verdict",
    "cause",
    "delivery",
    "reply_to",
    "route",
    "admission",
    "memory",
    "request",
    "commit",
    "path",
    "origin",
    "snapshot",
    "client",
    "window",
    "trouble",
    "told",
    "undoes",
    "candidates",
    "superseded_by",
];
const LESSON_KINDS: [&str; 3] = ["lesson", "ruled", "addressed"];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compact {
    #[schemars(with = "Time")]
    pub before: Timestamp,
    #[serde(rename = "preview", default = "super::yes")]
    pub is_preview: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub file: PathBuf,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Carried {
    pub file: PathBuf,
    pub events: u64,
}

impl Hub {
    pub(super) fn compact(&self, request: &Compact) -> Result<Compaction> {
        if now().duration_since(request.before) < MIN_AGE - SignedDuration::from_secs(1) {
            return Err(Error::invalid(
                "only history that is at least a day old can be compacted",
                "try `--before 1d`",
            ));
        }
        if !self.log.exists() {
            return Ok(Compaction::default());
        }
        Ok(self.log.compact(request.before, request.is_preview)?)
    }

    pub fn repair(&self) -> Result<Repair> {
        let repair = self.log.repair(now())?;
        self.restore_notes(&self.worktree(), true).map(|()| repair)
    }

    /// Gives `print` a batch of lines at a time, for as long as it says that anyone is reading.
    pub fn export(&self, since: Option<Timestamp>, mut print: impl FnMut(&str) -> Result<bool>) -> Result<()> {
        self.walk(since, |lost, events| {
            let gap = (lost > 0).then(|| json!({"gap": lost}));
            let events = events.iter().filter(|event| Some(event.stamp.at) >= since).map(exported);
            print(&gap.into_iter().chain(events).map(|line| line.to_string() + "\n").collect::<String>())
        })
    }

    /// Visits a period's events. If compaction has taken some of them, it returns the time from which none is missing.
    pub(super) fn scan_events(
        &self,
        since: Timestamp,
        until: Option<Timestamp>,
        mut visit: impl FnMut(&Event),
    ) -> Result<Option<Timestamp>> {
        let mut known_from = None;
        self.walk(Some(since), |lost, events| {
            if lost > 0 {
                known_from = Some(events.first().map_or_else(now, |event| event.stamp.at)).filter(|&time| time > since);
            }
            // Another clone's events can come late, so the period's end is not the walk's.
            events
                .iter()
                .filter(|it| it.stamp.at >= since && until.is_none_or(|end| it.stamp.at < end))
                .for_each(&mut visit);
            Ok(true)
        })?;
        Ok(known_from)
    }

    /// `visit` is given how many events are missing before each batch, and says whether to go on.
    pub(super) fn walk(
        &self,
        since: Option<Timestamp>,
        mut visit: impl FnMut(u64, &[Event]) -> Result<bool>,
    ) -> Result<()> {
        let mut at = since.map_or(Ok(Cursor::new()), |time| self.log.cursor_before(time))?;
        let end = self.read(|state| Ok(state.counters().cursor))?;
        while distance(&at, &end) > 0 {
            let stretch = self.log.stretch(&at, &end, READ_TOGETHER)?;
            if !visit(distance(&at, &stretch.start), &stretch.events)? || distance(&at, &stretch.end) == 0 {
                break;
            }
            advance(&mut at, &stretch.end);
        }
        Ok(())
    }

    pub(super) fn back_up(&self, Bundle { file: typed }: &Bundle) -> Result<Carried> {
        let file = self.dir.join(typed);
        if !self.log.exists() {
            return Err(Error::invalid("this repository has no hub yet", "run `ahub up`"));
        } else if file.exists() && !is_bundle(&file)? {
            return Err(Error::invalid(
                format!("{} exists, and is not a bundle", typed.display()),
                "name another file",
            ));
        }
        self.log.back_up(&file)?;
        Ok(Carried { file: typed.clone(), events: self.event_count()? })
    }

    pub(super) fn restore(&self, Bundle { file: typed }: &Bundle) -> Result<Carried> {
        let file = self.dir.join(typed);
        let unusable =
            |why: &str| Error::invalid(format!("{} {why}", typed.display()), "`ahub backup FILE` writes one");
        if !is_bundle(&file)? {
            return Err(unusable("is not a bundle"));
        } else if self.event_count()? > 0 {
            let hint = "restore in a fresh clone, or first delete this hub with `ahub uninstall --purge`";
            return Err(Error::invalid("this hub has events of its own, which a restore would replace", hint));
        }
        self.create()?;
        self.log.restore(&file).map_err(|err| match err {
            store::Error::Sync(SyncError::Malformed(fault)) => unusable(&format!("cannot be restored: {fault}")),
            other => other.into(),
        })?;
        self.restore_notes(&self.worktree(), false)?;
        Ok(Carried { file: typed.clone(), events: self.event_count()? })
    }

    fn event_count(&self) -> Result<u64> {
        self.read(|state| Ok(state.counters().cursor.values().sum()))
    }
}

fn is_bundle(file: &std::path::Path) -> Result<bool> {
    if !file.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    std::fs::File::open(file).and_then(|it| it.take(15).read_to_end(&mut start)).at("read", file)?;
    Ok(start.starts_with(b"# v") && start.ends_with(b" git bundle"))
}

fn exported(event: &Event) -> Value {
    let mut line = if event.fact == Fact::Unknown { json!(event.stamp) } else { json!(event) };
    keep_exported(&mut line, false);
    line["id"] = event.id.as_str().into();
    if event.void.is_some() {
        line["void"] = true.into();
    }
    line
}

/// Says whether anything of `value` is left.
fn keep_exported(value: &mut Value, has_exported_key: bool) -> bool {
    match value {
        Value::String(_) => has_exported_key,
        Value::Array(items) => {
            items.retain_mut(|item| keep_exported(item, has_exported_key));
            !items.is_empty()
        }
        Value::Object(fields) => {
            // The names of evidence are its author's to choose, and so is a lesson's class.
            let chosen = if fields.get("kind").is_some_and(|it| LESSON_KINDS.iter().any(|kind| it == kind)) {
                "class"
            } else {
                "evidence"
            };
            fields.retain(|key, field| key != chosen && keep_exported(field, EXPORTED.contains(&key.as_str())));
            !fields.is_empty()
        }
        _ => true,
    }
}
