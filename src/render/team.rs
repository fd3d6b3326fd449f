use jiff::Timestamp;

use super::page::{BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use super::{board, commits};
use crate::hub::planning::{ReleaseView, ReleasesView};
use crate::hub::review_brief::ReviewBriefView;
use crate::hub::settings::{Setting, SettingsView, Trusted};
use crate::hub::team::{BudgetView, PeerBudget, RouteView};
use crate::model::text::{count, list, span};

pub fn route(page: &mut Page, view: &RouteView) {
    let subject = format!("Task {} ({})", view.task, view.class);
    page.styled(
        match (&view.choice, &view.held_back) {
            (Some(peer), None) => format!("{subject} goes to {peer}."),
            (Some(peer), Some(reason)) => format!("{subject} would go to {peer}, but {reason}."),
            (None, None) => {
                format!("{subject} can go to nobody at present. It is offered as soon as someone can take it.")
            }
            (None, Some(reason)) => format!("{subject} could go to nobody at present, and {reason}."),
        },
        BOLD,
    );
    let width = view.candidates.iter().map(|it| it.peer.to_string().len()).max().unwrap_or(0);
    for (place, it) in view.candidates.iter().enumerate() {
        let rank =
            if it.eligible { Cell::new(format_args!("{:>3}.", place + 1), GOOD) } else { Cell::new("  no", DIM) };
        page.row([rank, format!("{:width$} ", it.peer.to_string()).into(), Cell::new(it.reasons.join("; "), DIM)]);
    }
}

fn time_until(time: Timestamp) -> String {
    // Rounded up, so that a reading of 30m is not shown as 29m.
    let seconds = time.duration_since(Timestamp::now()).as_secs() + 1;
    span(if seconds < 60 { seconds } else { seconds + 59 })
}

pub fn budget(page: &mut Page, view: &BudgetView) {
    if view.peers.is_empty() {
        return page.line("No peers yet.");
    }
    let row = |it: &PeerBudget| {
        let state = match it.until {
            Some(until) if it.paused => Cell::new(format_args!("paused for {}", time_until(until)), CAUTION),
            Some(_) => Cell::new("asked for a checkpoint", CAUTION),
            None => Cell::new("free", GOOD),
        };
        let windows = it
            .windows
            .iter()
            .map(|it| format!("{:.0}% of {} (resets in {})", it.used * 100.0, it.window, time_until(it.resets)));
        vec![
            Cell::new(&it.name, BOLD),
            state,
            if it.windows.is_empty() { Cell::new("unknown", DIM) } else { list(windows).into() },
        ]
    };
    page.table(&["PEER", "STATE", "USED"], view.peers.iter().map(row));
}

fn source(setting: &Setting) -> Cell {
    match setting.file {
        Some(file) if setting.in_force => file.into(),
        Some(file) => Cell::new(format_args!("{file}, but not accepted, so it does not count"), CAUTION),
        None => Cell::new("default", DIM),
    }
}

pub fn settings(page: &mut Page, view: &SettingsView) {
    let row = |it: &Setting| {
        vec![Cell::new(&it.key, if it.file.is_some() { BOLD } else { PLAIN }), (&it.value).into(), source(it)]
    };
    page.table(&["KEY", "VALUE", "FROM"], view.settings.iter().map(row));
}

pub fn setting_value(page: &mut Page, setting: &Setting) {
    page.line(setting.value.as_str().map_or_else(|| setting.value.to_string(), Into::into));
}

pub fn setting(page: &mut Page, setting: &Setting) {
    page.row([format!("{} is {}, from", setting.key, setting.value).into(), source(setting)]);
}

pub fn trusted(page: &mut Page, trusted: &Trusted) {
    page.line(format_args!("Accepted from {}:", trusted.file));
    for (key, value) in &trusted.settings {
        page.line(format_args!("  {key} = {value}"));
    }
}

fn progress(release: &ReleaseView) -> String {
    format!("{}, {} approved, {} unfinished", count(release.tasks.len(), "task"), release.approved, release.unfinished)
}

pub fn releases(page: &mut Page, view: &ReleasesView) {
    if view.releases.is_empty() {
        return page.line("No releases. Open one with `ahub release new NAME`.");
    }
    let row =
        |it: &ReleaseView| vec![Cell::new(&it.name, BOLD), it.state.into(), progress(it).into(), (&it.goal).into()];
    page.table(&["RELEASE", "STATE", "PROGRESS", "GOAL"], view.releases.iter().map(row));
}

pub fn release(page: &mut Page, release: &ReleaseView, with_tasks: bool) {
    page.line(format_args!("Release {} is {}: {}.", release.name, release.state, progress(release)));
    if with_tasks {
        page.block("  ", &release.goal);
        board::tasks(page, &release.tasks);
    }
}

pub fn brief(page: &mut Page, view: &ReviewBriefView) {
    board::task(page, &view.task);
    if let Some(guide) = &view.guide {
        page.line("");
        page.styled("REVIEW.md, as of the task's base", BOLD);
        page.block("  ", guide);
    }
    page.line("");
    commits::task_diff(page, &view.changes);
    page.line("");
    let id = &view.task.line.id;
    page.styled(
        format_args!("Give a verdict with `ahub review {id} approved|changes_requested [NOTE] [--unmet TEXT]...`."),
        DIM,
    );
}
