//! Times as people type them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

fn length(text: &str) -> Option<SignedDuration> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    length.ok().filter(SignedDuration::is_positive)
}

pub fn wait(text: &str) -> Result<SignedDuration, &'static str> {
    length(text)
        .filter(|wait| *wait <= crate::hub::LONGEST_WAIT)
        .ok_or("it must be a time such as 30m or 2d 4h, up to a year")
}

pub fn minutes(text: &str) -> Result<u32, &'static str> {
    let minutes = wait(text).or_else(|_| wait(&format!("{text}m")))?.as_mins().max(1);
    Ok(minutes.try_into().expect("it is within a year"))
}

/// So long ago, or a date or time, which without an offset is local.
pub fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let local = || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp());
    let ago = length(text).and_then(|length| Timestamp::now().checked_sub(length).ok());
    ago.or_else(|| text.parse().ok())
        .or_else(local)
        .ok_or("it must be a time such as 24h or 7d, or a date such as 2027-01-31")
}

/// From one local midnight to the next, which is not always 24 hours.
pub fn day(text: &str) -> Result<std::ops::Range<Timestamp>, &'static str> {
    let zone = TimeZone::system();
    let today = zone.to_datetime(Timestamp::now()).date();
    let date = match text.trim().to_ascii_lowercase().as_str() {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        date => date.parse().ok(),
    };
    let start = |date: Date| zone.to_timestamp(date.into()).ok();
    date.and_then(|date| Some(start(date)?..start(date.tomorrow().ok()?)?))
        .ok_or("it must be today, yesterday, or a date such as 2027-01-31")
}
