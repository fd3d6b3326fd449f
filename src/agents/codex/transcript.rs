//! Reading from a session's transcript whether its turn is over, and how much quota is left. A turn that fails raises
//! no hook, and no hook tells of quota.

use std::path::Path;

use gix::bstr::ByteSlice;
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::agents::transcript::tail;
use crate::hub::waking::Pulse;
use crate::model::team::{LimitError, Reading, Usage, Window};
use crate::model::turns::TurnState;

const DAY_MIN: u32 = 24 * 60;

#[derive(Deserialize)]
struct Record<T> {
    payload: T,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Boundary {
    TaskStarted {},
    TaskComplete { turn_id: String, error: Option<Value> },
    TurnAborted { turn_id: String },
}

#[derive(Deserialize)]
struct TokenCount {
    rate_limits: Value,
}

/// The app-server has these in camel case.
#[derive(Deserialize)]
struct Share {
    #[serde(alias = "usedPercent")]
    used_percent: f64,
    #[serde(alias = "windowDurationMins")]
    window_minutes: Option<u32>,
    #[serde(alias = "resetsAt")]
    resets_at: i64,
}

pub fn pulse(transcript: &Path) -> Option<Pulse> {
    Some(match last(&tail(transcript)?, "turn_id")? {
        Boundary::TaskStarted {} => Pulse::Busy,
        Boundary::TaskComplete { turn_id, error } => {
            let outcome = if error.is_some() { TurnState::Failed } else { TurnState::Completed };
            Pulse::Finished { prompt: turn_id, outcome }
        }
        Boundary::TurnAborted { turn_id } => Pulse::Finished { prompt: turn_id, outcome: TurnState::Interrupted },
    })
}

pub fn readings(limits: &Value) -> Vec<(Window, Reading)> {
    let reading = |(usual, key): (Window, &str)| {
        let Share { used_percent, window_minutes, resets_at } = Share::deserialize(&limits[key]).ok()?;
        // Some plans have only the weekly window, which is then the primary one.
        let window = window_minutes.map_or(usual, |it| if it > DAY_MIN { Window::Week } else { Window::FiveHours });
        Some((window, Reading::of_percent(used_percent, Timestamp::from_second(resets_at).ok()?)))
    };
    [(Window::FiveHours, "primary"), (Window::Week, "secondary")].into_iter().filter_map(reading).collect()
}

pub fn reset_named_in(message: &str) -> Option<Timestamp> {
    reset_in(message, Timestamp::now(), &TimeZone::system())
}

pub fn usage(transcript: &Path) -> Usage {
    let tail = tail(transcript).unwrap_or_default();
    let limit = match last(&tail, "turn_id") {
        Some(Boundary::TaskComplete { turn_id, error: Some(error) })
            if error["codex_error_info"] == "usage_limit_exceeded" =>
        {
            Some(LimitError { prompt: Some(turn_id), resets: error["message"].as_str().and_then(reset_named_in) })
        }
        _ => None,
    };
    let latest = last(&tail, "used_percent").map(|TokenCount { rate_limits }| readings(&rate_limits));
    Usage { readings: latest.unwrap_or_default(), limit }
}

/// The last record of this shape. Only lines that have `word` are parsed.
fn last<T: DeserializeOwned>(tail: &[u8], word: &str) -> Option<T> {
    let mut lines = tail.lines().rev().filter(|line| line.contains_str(word));
    lines.find_map(|line| serde_json::from_slice(line).ok()).map(|Record { payload }| payload)
}

/// The end of the minute that a usage-limit error names, in local time and with no date if it is today.
fn reset_in(message: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let stated = message.rsplit_once(" again at ")?.1.trim_end_matches('.');
    let on_date = || {
        let (day, rest) = stated.split_once(',')?;
        DateTime::strptime("%b %d %Y %I:%M %p", format!("{}{rest}", day.trim_end_matches(char::is_alphabetic))).ok()
    };
    let today = || Some(zone.to_datetime(now).date().to_datetime(Time::strptime("%I:%M %p", stated).ok()?));
    let minute = on_date().or_else(today)?;
    Some(zone.to_timestamp(minute).ok()? + jiff::SignedDuration::from_mins(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reset_is_read_from_the_error_in_local_time() {
        let (now, zone) = ("2027-01-02T23:00:00Z".parse().unwrap(), TimeZone::fixed(jiff::tz::offset(2)));
        let reset = |message| reset_in(message, now, &zone).map(|it| it.to_string());
        assert_eq!(reset("Try again at Jan 9th, 2027 12:05 AM.").unwrap(), "2027-01-08T22:06:00Z");
        assert_eq!(reset("Upgrade, or try again at 3:45 PM.").unwrap(), "2027-01-03T13:46:00Z");
        assert_eq!(reset("Try again later."), None);
    }
}
