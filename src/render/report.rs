use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::page::{BOLD, CAUTION, Cell, DIM, PLAIN, Page};
use crate::hub::report::{Line, ReportView};
use crate::model::report::{Figures, Rate};
use crate::model::text::span;

const HEADINGS: [&str; 9] =
    ["TURNS", "TOKENS", "MESSAGES", "CONFLICTS", "UNDONE", "CHECKS", "APPROVED", "FIRST PASS", "TIME"];

pub fn report(page: &mut Page, view: &ReportView) {
    let local = |time: Timestamp, format: &str| time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string();
    page.styled(local(view.since, if view.day.is_some() { "%A %F, %Z" } else { "Since %F %R %Z" }), BOLD);
    if let Some(start) = view.known_from {
        page.styled(
            format_args!("What happened before {} is unknown: the log has been cut.", local(start, "%F %R")),
            CAUTION,
        );
    }
    let rows = view.rows.iter().map(|row| cells(&row.name, &row.figures, row.title.as_deref()));
    let by = view.by.to_string().to_uppercase();
    page.table(&[&[by.as_str()][..], &HEADINGS].concat(), rows.chain([cells("all", &view.total, None)]));
    if view.more_rows > 0 {
        page.styled(format_args!("And {} more: add `--limit N`.", view.more_rows), DIM);
    }
    let Figures { turns, turns_with_tokens, .. } = view.total;
    page.styled(format_args!("? is unknown. {turns_with_tokens} of {turns} turns report tokens. TIME is the median from proposal to approval."), DIM);
    if let Some(day) = &view.day {
        tasks(page, "Approved", &day.approved);
        tasks(page, "Unfinished", &day.unfinished);
    }
}

fn cells(name: &str, it: &Figures, title: Option<&str>) -> Vec<Cell> {
    let known = |text: Option<String>| text.map_or_else(|| Cell::new("?", DIM), |text| Cell::new(text, PLAIN));
    let rate = |rate: Option<Rate>| known(rate.map(|Rate { passed, of }| format!("{passed}/{of}")));
    let more = if it.turns_with_tokens < it.turns { "+?" } else { "" };
    vec![
        Cell::new(name, BOLD),
        it.turns.into(),
        known(it.tokens.map(|tokens| format!("{}{more}", tokens.input.saturating_add(tokens.output)))),
        known(it.messages.map(|sent| sent.to_string())),
        it.conflicts.into(),
        it.undos.into(),
        rate(it.checks),
        it.approved.into(),
        rate(it.first_pass),
        known(it.seconds_to_approval.map(span)),
        title.unwrap_or_default().into(),
    ]
}

fn tasks(page: &mut Page, heading: &str, lines: &[Line]) {
    if !lines.is_empty() {
        page.line("");
        page.styled(heading, BOLD);
        let row = |it: &Line| {
            vec![Cell::new(&it.id, BOLD), it.state.into(), Cell::maybe(it.owner.as_ref()), (&it.title).into()]
        };
        page.table(&[], lines.iter().map(row));
    }
}
