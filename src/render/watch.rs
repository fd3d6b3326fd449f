use jiff::tz::TimeZone;

use super::page::{ACCENT, BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use super::{ago, board, history, listed};
use crate::hub::briefing::{BriefView, Narration};
use crate::hub::feed::{Entry, Kind};
use crate::hub::orders::{OrderView, OrdersView};
use crate::hub::preflight::{Clearance, PreflightView, RequestView};
use crate::hub::watchdog::{ProblemsView, TickView};
use crate::model::text::span;

pub fn entry(page: &mut Page, entry: &Entry) {
    let time = entry.at.to_zoned_datetime(TimeZone::system());
    let is_today = time.date() == jiff::ZonedDateTime::now().date();
    let (kind_style, style) = match entry.kind {
        Kind::Message => (ACCENT, BOLD),
        Kind::Conflict | Kind::Alert | Kind::Approval => (CAUTION, CAUTION),
        _ => (DIM, PLAIN),
    };
    let reply = entry.message.as_ref().and_then(|it| it.reply_to.as_ref()).map(|id| format!(", in reply to {id}"));
    page.row([
        Cell::new(time.strftime(if is_today { "%T" } else { "%F %T" }), DIM),
        Cell::new(format_args!("{:8}", entry.kind.to_string()), kind_style),
        Cell::new(format_args!("{}{}", entry.summary, reply.unwrap_or_default()), style),
    ]);
    if let Some(message) = &entry.message {
        page.block(if message.untrusted { "                  > " } else { "                  " }, &message.text);
    }
    entry.request.iter().flat_map(|it| &it.detail).for_each(|detail| page.block("                  | ", detail));
}

/// An overview has no position to move.
pub fn brief(page: &mut Page, view: &BriefView, is_overview: bool) {
    if !view.tasks.is_empty() {
        page.styled("Unfinished", BOLD);
    }
    for task in &view.tasks {
        let owner = task.line.owner.as_ref().map(|owner| format!("({owner})").into());
        page.row(
            [Cell::new(&task.line.id, BOLD), board::state(&task.line), board::tagged_title(&task.line).into()]
                .into_iter()
                .chain(owner),
        );
        task.blockers.iter().for_each(|blocker| board::blocker(page, blocker));
        let step = Some(&task.next).filter(|next| !next.is_empty()).map(|next| format!("next: {next}"));
        if let Some(step) = step.or_else(|| task.checkpoint.as_ref().map(|text| format!("last checkpoint: {text}"))) {
            page.paragraph(2, &step, DIM);
        }
    }
    if view.more_tasks {
        page.styled("There are more: `ahub board`.", DIM);
    }
    if !view.tasks.is_empty() {
        page.line("");
    }
    if let Some(lost) = view.gap {
        page.styled(
            format_args!("There is a gap: the log no longer holds {} from before this.", history::events(lost)),
            CAUTION,
        );
    } else if view.events.is_empty() {
        return page.line(if is_overview {
            "Nothing has happened in that time."
        } else {
            "Nothing has happened since you last caught up."
        });
    }
    view.events.iter().for_each(|it| entry(page, it));
    page.line("");
    if view.more {
        page.styled(format_args!("There is more: add `--after {}`.", view.delivery), DIM);
    }
    if !is_overview {
        page.styled(format_args!("Mark this as read with `ahub brief --ack {}`.", view.delivery), DIM);
    }
}

pub fn narration(page: &mut Page, Narration { peer, question, text }: &Narration) {
    let Some(text) = text else {
        return page
            .line(format_args!("{peer} has not answered message {question} yet. Its answer will be in `ahub inbox`."));
    };
    page.styled(format_args!("In {peer}'s words:"), DIM);
    page.block("> ", text);
}

pub fn problems(page: &mut Page, view: &ProblemsView) {
    if view.problems.is_empty() {
        return page.styled("Nothing needs you.", GOOD);
    }
    for problem in &view.problems {
        page.row([Cell::new(problem.kind, CAUTION), Cell::new(ago(problem.since), DIM)]);
        page.paragraph(2, &problem.text, PLAIN);
        problem.request.iter().flat_map(|it| &it.detail).for_each(|detail| page.block("  | ", detail));
    }
}

/// Nothing, if there was nothing to do, so that cron sends no mail.
pub fn tick(page: &mut Page, view: &TickView) {
    view.chased.iter().for_each(|it| page.line(format_args!("Told {}: {}", it.told, it.text)));
}

pub fn orders(page: &mut Page, view: &OrdersView) {
    if view.orders.is_empty() {
        return page.line("No open orders.");
    }
    let row = |order: &OrderView| {
        let lapse = |time: jiff::Timestamp| {
            format!("unconfirmed, {} left", span(time.duration_since(jiff::Timestamp::now()).as_secs()))
        };
        let state = order.expires.map_or_else(|| board::state(&order.line), |time| Cell::new(lapse(time), DIM));
        let title = board::tagged_title(&order.line).into();
        vec![Cell::new(&order.line.id, BOLD), state, Cell::maybe(order.line.owner.as_ref()), order.chases.into(), title]
    };
    page.table(&["ID", "STATE", "OWNER", "CHASED", "ORDER"], view.orders.iter().map(row));
}

pub fn preflight(page: &mut Page, view: &PreflightView) {
    page.styled(view.verdict, if view.verdict == Clearance::Clear { GOOD } else { CAUTION });
    board::overlaps(page, &view.overlaps);
    lacking(page, view);
    if let Some(reasons) = listed(&view.unknown) {
        page.line(format_args!("It cannot be told, because {reasons}."));
    }
}

pub fn lacking(page: &mut Page, view: &PreflightView) {
    if !view.merges.is_empty() {
        page.styled("HEAD lacks these commits, which changed those paths:", CAUTION);
    }
    for it in &view.merges {
        page.line(format_args!("  {} {}", it.commit.short(), it.subject.as_deref().unwrap_or_default()));
    }
}

pub fn requests(page: &mut Page, requests: &[RequestView]) {
    if requests.is_empty() {
        return page.line("No such requests.");
    }
    let row = |it: &RequestView| {
        let (from, to) = (format!("{}, task {}", it.from, it.from_task), format!("{}, task {}", it.to, it.to_task));
        vec![
            Cell::new(&it.id, BOLD),
            it.state.into(),
            from.into(),
            to.into(),
            Cell::maybe(it.proposal),
            (&it.note).into(),
        ]
    };
    page.table(&["ID", "STATE", "FROM", "TO", "PROPOSAL", "NOTE"], requests.iter().map(row));
}
