use super::ago;
use super::page::{BAD, BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use crate::hub::mail::{DeliveryDetail, DeliveryView, Inbox, Queue, Sent};
use crate::model::mail::DeliveryState;
use crate::model::text::shortened;

pub fn sent(page: &mut Page, sent: &Sent) {
    if sent.deliveries.is_empty() {
        return page.line(format_args!("Message {} is in the log. It wakes nobody.", sent.id));
    }
    page.line(format_args!("Message {} is queued.", sent.id));
    for delivery in &sent.deliveries {
        page.row([
            Cell::new(format_args!("  {}", delivery.peer), BOLD),
            Cell::new(format_args!("({})", delivery.note), DIM),
        ]);
    }
}

/// Agents read this too, so it is framed as their hooks frame it.
pub fn inbox(page: &mut Page, inbox: &Inbox) {
    match () {
        () if inbox.paused => page.line("You are paused, so your mail is held."),
        () if inbox.messages.is_empty() => page.line("No messages."),
        () => {
            for line in inbox.parcel.text.lines() {
                page.styled(line, if line.starts_with('>') { PLAIN } else { DIM });
            }
        }
    }
}

fn state(state: DeliveryState) -> Cell {
    let style = match state {
        DeliveryState::Queued | DeliveryState::Dispatching => PLAIN,
        DeliveryState::Accepted | DeliveryState::Completed => GOOD,
        DeliveryState::NeedsReview => CAUTION,
        DeliveryState::Failed => BAD,
        DeliveryState::Discarded => DIM,
    };
    Cell::new(state, style)
}

pub fn queue(page: &mut Page, queue: &Queue) {
    if queue.deliveries.is_empty() {
        return page.line("Nothing is waiting or in doubt.");
    }
    let row = |it: &DeliveryView| {
        vec![
            Cell::new(&it.id, BOLD),
            state(it.state),
            (&it.from).into(),
            (&it.peer).into(),
            ago(it.queued).into(),
            shortened(&it.text, 200).into(),
        ]
    };
    page.table(&["ID", "STATE", "FROM", "TO", "SENT", "TEXT"], queue.deliveries.iter().map(row));
    if queue.deliveries.iter().any(|it| matches!(it.state, DeliveryState::NeedsReview | DeliveryState::Failed)) {
        page.styled("Settle one with `ahub queue resolve ID --action completed|retry|discard --reason TEXT`.", DIM);
    }
}

pub fn delivery(page: &mut Page, detail: &DeliveryDetail) {
    let it = &detail.delivery;
    let retry = it.retry_of.as_ref().map(|id| format!(", a retry of {id}")).unwrap_or_default();
    let heading = format!("Delivery {} of message {} from {} to {}{retry}:", it.id, it.message, it.from, it.peer);
    page.row(
        [Cell::new(heading, BOLD), state(it.state)]
            .into_iter()
            .chain(it.reason.as_ref().map(|it| format!("({it})").into())),
    );
    let row = |step: &crate::hub::mail::StepView| {
        let how = step.route.map(|route| format!("by {route}")).or_else(|| step.reason.clone());
        vec![format!("  {}", ago(step.at)).into(), state(step.state), how.unwrap_or_default().into()]
    };
    page.table(&[], detail.history.iter().map(row));
    page.styled("The text, which is untrusted:", DIM);
    page.block("> ", &it.text);
}

pub fn resolved(page: &mut Page, delivery: &DeliveryView) {
    match &delivery.retry_of {
        Some(first) if delivery.state == DeliveryState::Queued => {
            page.line(format_args!("Delivery {first} is queued again as {}.", delivery.id));
        }
        _ => page.line(format_args!("Delivery {} is {}.", delivery.id, delivery.state)),
    }
}
