//! Replies as text for a person.

mod bisect;
mod board;
mod commits;
mod conflicts;
mod history;
mod landing;
mod mail;
mod memory;
pub mod page;
mod report;
mod roster;
mod team;
mod turns;
mod watch;

pub use bisect::bisect;
pub use board::{state as task_state, tagged_title};
pub use history::repair;
use jiff::Timestamp;
pub use landing::land;
use page::{ACCENT, BAD, Cell, Page};
pub use roster::{peers, state as peer_state};
pub use turns::finished_run;
pub use watch::entry;

use crate::hub::{Reply, Report};
use crate::model::text::span;

pub fn reply(page: &mut Page, reply: &Reply, as_patch: bool) {
    if let Some(patch) = reply.patch().filter(|_| as_patch) {
        return page.verbatim(&patch.text());
    }
    match reply {
        Reply::Status(status) => roster::status(page, status),
        Reply::Roster(status) | Reply::AddPeer(status) | Reply::RemovePeer(status) => {
            roster::peers(page, &status.peers)
        }
        Reply::Pause(peer) => roster::paused(page, peer),
        Reply::Resume(peer) => page.line(format_args!("Resumed {}.", peer.name)),
        Reply::Permit(answer) => roster::permitted(page, answer),
        Reply::Stop(it) => page.line(format_args!("Stopped {}.", it.stopped)),
        Reply::Report(view) => report::report(page, view),
        Reply::Board(board) => board::board(page, board),
        Reply::ShowTask(task) => board::task(page, task),
        Reply::Propose(task)
        | Reply::Accept(task)
        | Reply::Next(task)
        | Reply::Decline(task)
        | Reply::Review(task)
        | Reply::Assign(task)
        | Reply::Escalate(task)
        | Reply::Unassign(task)
        | Reply::Takeover(task)
        | Reply::Hold(task)
        | Reply::ResumeTask(task)
        | Reply::Unblock(task)
        | Reply::Question(task)
        | Reply::Answer(task)
        | Reply::Join(task)
        | Reply::Leave(task)
        | Reply::OpenOrder(task)
        | Reply::ConfirmOrder(task)
        | Reply::Cancel(task) => board::changed(page, task),
        Reply::Done(task) => board::finished(page, task),
        Reply::Turns(list) => turns::list(page, list),
        Reply::ShowTurn(turn) => turns::turn(page, turn),
        Reply::Purge(purged) => turns::purged(page, purged),
        Reply::Undo(undo) => turns::undo(page, undo),
        Reply::CheckPath(view) => turns::warnings(page, view),
        Reply::Blame(view) => commits::blame(page, view),
        Reply::TaskDiff(view) => commits::task_diff(page, view),
        Reply::Commit(outcome) => commits::committed(page, outcome),
        Reply::Conflicts(view) => conflicts::conflicts(page, view),
        Reply::Deliverables(view) => landing::deliverables(page, view),
        Reply::ReviewBrief(view) => team::brief(page, view),
        Reply::MoveBacklog(view) if view.tasks.is_empty() => page.line("Nothing in the backlog is ready."),
        Reply::MoveBacklog(view) | Reply::Split(view) => board::tasks(page, &view.tasks),
        Reply::Releases(view) => team::releases(page, view),
        Reply::ShowRelease(view) => team::release(page, view, true),
        Reply::ChangeRelease(view) => team::release(page, view, false),
        Reply::Explain(view) => team::route(page, view),
        Reply::Budget(view) | Reply::SetBudget(view) | Reply::ResumeBudget(view) => team::budget(page, view),
        Reply::Settings(view) => team::settings(page, view),
        Reply::GetSetting(setting) => team::setting_value(page, setting),
        Reply::SetSetting(setting) => team::setting(page, setting),
        Reply::Trust(trusted) => team::trusted(page, trusted),
        Reply::Checkpoint(it) => page
            .line(format_args!("Recorded {} {} of task {}, at revision {}.", it.kind, it.number, it.task, it.revision)),
        Reply::Estimate(task) => {
            page.line(format_args!("Task {} should take {}.", task.line.id, board::estimates(task)))
        }
        Reply::Preflight(view) => watch::preflight(page, view),
        Reply::Requests(view) => watch::requests(page, &view.requests),
        Reply::MoveRequest(request) => page.line(format_args!("Request {} is {}.", request.id, request.state)),
        Reply::Brief(view) => watch::brief(page, view, false),
        Reply::Overview(view) => watch::brief(page, view, true),
        Reply::Acknowledge(it) => {
            page.line(if it.moved { "Marked as read." } else { "You had already read that far." })
        }
        Reply::Narrate(narration) => watch::narration(page, narration),
        Reply::Problems(view) => watch::problems(page, view),
        Reply::Tick(view) => watch::tick(page, view),
        Reply::Orders(view) => watch::orders(page, view),
        Reply::OrderTemplate(template) => page.verbatim(template.text),
        Reply::Remember(view) | Reply::Supersede(view) => memory::remembered(page, view),
        Reply::SearchMemory(view) => memory::memories(page, &view.memories),
        Reply::ShowMemory(view) => memory::memory(page, view),
        Reply::Forget(view) => page.line(format_args!("Forgot memory {}.", view.id)),
        Reply::Lessons(view) => memory::lessons(page, &view.lessons),
        Reply::Promote(view) | Reply::Demote(view) | Reply::Address(view) => memory::lesson(page, view),
        Reply::Ask(answer) => memory::answer(page, answer),
        Reply::Prioritise(task) => {
            page.line(format_args!("Task {} has priority {}.", task.line.id, task.line.priority))
        }
        Reply::Sync(done) => history::synced(page, done),
        Reply::StopSyncing(_) => page.line("Sync is off. The remote keeps what it has."),
        Reply::Compact(done) => history::compaction(page, done),
        Reply::Backup(it) => page.line(format_args!("Wrote {} to {}.", history::events(it.events), it.file.display())),
        Reply::Restore(it) => page.line(format_args!("Restored {}.", history::events(it.events))),
        Reply::Import(tally) => history::imported(page, tally),
        Reply::Say(sent) => mail::sent(page, sent),
        Reply::Inbox(inbox) => mail::inbox(page, inbox),
        Reply::Queue(queue) => mail::queue(page, queue),
        Reply::ShowDelivery(detail) => mail::delivery(page, detail),
        Reply::Resolve(detail) => mail::resolved(page, &detail.delivery),
        // These are shaped for a page, and no command asks for them.
        Reply::Columns(_) | Reply::Graph(_) | Reply::Timeline(_) | Reply::Trend(_) | Reply::Tail(_) => {
            page.line(serde_json::json!(reply))
        }
    }
}

pub fn error(page: &mut Page, report: &Report) {
    page.row([Cell::new("error:", BAD.bold()), report.message.as_str().into()]);
    page.row([Cell::new("hint:", ACCENT), report.hint.as_str().into()]);
}

pub fn ago(time: Timestamp) -> String {
    format!("{} ago", span(Timestamp::now().duration_since(time).as_secs()))
}

/// `None` for an empty list.
fn listed<T: std::fmt::Display>(items: &[T]) -> Option<String> {
    (!items.is_empty()).then(|| crate::model::text::list(items))
}
