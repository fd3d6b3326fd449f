use super::ago;
use super::page::{CAUTION, Page};
use crate::hub::history::{Compaction, Repair};
use crate::hub::import::Tally;
use crate::hub::sync::{SyncView, Synced};
use crate::model::text::{count, some_of};

pub fn events(number: u64) -> String {
    count(number.try_into().unwrap_or(usize::MAX), "event")
}

pub fn synced(page: &mut Page, Synced { remote, clone, pushed, fetched, superseded, .. }: &Synced) {
    page.line(match (pushed, fetched) {
        (0, 0) => format!("In step with {remote}, as {clone}."),
        _ => format!("Synced with {remote}, as {clone}: fetched {}, pushed {pushed}.", events(*fetched)),
    });
    for loss in superseded {
        page.styled(format_args!("{}.", loss.text), CAUTION);
    }
}

pub fn standing(page: &mut Page, view: &SyncView, has_daemon: bool) {
    let when = view.synced.map_or_else(|| "has not synced".into(), |time| format!("synced {}", ago(time)));
    page.line(format_args!("This clone, {}, {when} with {}.", view.clone, view.remote));
    let why = match &view.problem {
        Some(problem) => problem,
        None if view.unsynced == 0 => return,
        None if has_daemon => "the daemon is about to send them",
        None => "run `ahub sync`, or `ahub up` to have it done for you",
    };
    page.styled(format_args!("Unsynced: {}; {why}.", events(view.unsynced)), CAUTION);
}

pub fn compaction(page: &mut Page, done: &Compaction) {
    let what = done.until.map(|time| format!("{} up to {}", count(done.events, "event"), time.strftime("%F %R UTC")));
    page.line(match (what, done.freed_bytes) {
        (None, _) => "Nothing is old enough. History is cut at a checkpoint, and there is one every 64 writes.".into(),
        (Some(what), None) => format!("Would fold {what} into a checkpoint. Add --yes to do it."),
        (Some(what), Some(bytes)) => format!("Folded {what} into a checkpoint, and freed {} KB.", bytes / 1024),
    });
    if done.awaits_sync {
        page.line("Later events stay until the remote has them: `ahub sync`.");
    }
}

pub fn repair(page: &mut Page, done: &Repair) {
    page.line("Rebuilt the state from the events.");
    if done.lost_history > 0 {
        page.styled(
            format_args!("The oldest {} cannot be read, though their effect is kept.", events(done.lost_history)),
            CAUTION,
        );
    }
    if done.lost_events > 0 {
        let advice = "If this clone syncs, run `ahub sync` before anything else.";
        page.styled(format_args!("The newest {} could not be recovered. {advice}", events(done.lost_events)), CAUTION);
    }
}

pub fn imported(page: &mut Page, tally: &Tally) {
    let (tasks, comments) = (count(tally.created, "task"), count(tally.comments, "comment"));
    page.line(format_args!("Imported {tasks} and {comments}, and marked {} as closed.", tally.closed));
    if tally.known > 0 {
        page.line(format_args!("Already here: {}.", count(tally.known, "task")));
    }
    if !tally.missing.is_empty() {
        page.styled(
            format_args!("Left out the links to what is not in the export: {}.", some_of(&tally.missing)),
            CAUTION,
        );
    }
    page.line("Open ones wait in the backlog, where no agent is offered them: `ahub backlog list`.");
}
