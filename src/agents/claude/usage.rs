//! Claude Code's quota: its status line is given the readings, and a failed turn's hook the usage-limit error.

use jiff::Timestamp;
use serde::Deserialize;

use crate::agents::dialect::{Payload, read};
use crate::model::team::{LimitError, Reading, Usage, Window};

#[derive(Default, Deserialize)]
struct RateLimits {
    five_hour: Option<Share>,
    seven_day: Option<Share>,
}

#[derive(Deserialize)]
struct Share {
    used_percentage: f64,
    resets_at: i64,
}

pub fn usage(payload: &Payload<'_>) -> Usage {
    let RateLimits { five_hour, seven_day } = read(payload.rate_limits);
    let reading = |(window, share): (Window, Option<Share>)| {
        let Share { used_percentage, resets_at } = share?;
        Some((window, Reading::of_percent(used_percentage, Timestamp::from_second(resets_at).ok()?)))
    };
    let is_limited = payload.hook_event_name.as_deref() == Some("StopFailure")
        && read::<String>(payload.error) == "rate_limit"
        && !is_overload(&read::<String>(payload.last_assistant_message));
    Usage {
        readings: [(Window::FiveHours, five_hour), (Window::Week, seven_day)].into_iter().filter_map(reading).collect(),
        limit: is_limited.then(LimitError::default),
    }
}

/// An overloaded server answers with the same status as a spent quota, and only the words differ.
pub fn is_overload(error: &str) -> bool {
    error.contains("not your usage limit")
}
