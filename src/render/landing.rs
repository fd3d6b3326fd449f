use super::page::{BAD, BOLD, CAUTION, Cell, DIM, GOOD, Page};
use crate::hub::deliverables::{DeliverableView, DeliverablesView};
use crate::hub::land::{LandView, Landing};
use crate::model::board::{Check, CheckState};
use crate::model::text::some_of;

/// A check's result, with its output unless it passed.
pub fn check(page: &mut Page, check: &Check) {
    let style = match check.state {
        CheckState::Passed => GOOD,
        CheckState::Pending | CheckState::NotAccepted => CAUTION,
        CheckState::Failed | CheckState::Blocked => BAD,
    };
    page.styled(format_args!("The check {}.", check.in_words()), style);
    if check.state != CheckState::Passed && !check.output.is_empty() {
        page.block("  ", &check.output);
    }
}

pub fn deliverables(page: &mut Page, view: &DeliverablesView) {
    if view.deliverables.is_empty() {
        return page.line("No task has been approved yet.");
    }
    let row = |it: &DeliverableView| {
        let content = match it.landed {
            Some(commit) => Cell::new(format_args!("landed as {}", commit.short()), GOOD),
            None if it.files.is_empty() => Cell::new("no files", DIM),
            None if it.changed.is_empty() => Cell::new("as reviewed", GOOD),
            None => Cell::new(format_args!("changed: {}", some_of(&it.changed)), CAUTION),
        };
        let [owner, reviewer] = [&it.owner, &it.reviewer].map(|peer| Cell::maybe(peer.as_ref()));
        vec![Cell::new(&it.task, BOLD), owner, reviewer, content, it.title.clone().into()]
    };
    page.table(&["ID", "OWNER", "REVIEWER", "CONTENT", "TITLE"], view.deliverables.iter().map(row));
}

pub fn land(page: &mut Page, view: &LandView) {
    let LandView { task, branch, into, .. } = view;
    if let Some(obstacle) = view.obstacle() {
        page.styled(format_args!("Task {task} cannot land: {obstacle}."), BAD);
        if let Some(check) = view.check.as_ref().filter(|it| !it.output.is_empty()) {
            page.block("  ", &check.output);
        }
        return page.line(if view.dry_run { "Nothing was changed." } else { "It has gone back to its owner." });
    }
    if let Some(result) = &view.check {
        check(page, result);
    }
    match view.outcome {
        Landing::Landed => page.line(format_args!("Landed task {task}: merged {branch} into {into}.")),
        Landing::Ready => page.line(format_args!("Task {task} would land: {branch} merges into {into}.")),
        _ => page.line(format_args!("Task {task} is on {into} already.")),
    }
}
