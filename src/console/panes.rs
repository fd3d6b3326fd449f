//! What each pane says, for as many items as are in view.

use super::text::{self, Row};
use crate::hub::board::TaskLine;
use crate::hub::roster::PeerView;
use crate::hub::watchdog::Problem;
use crate::model::crew::consent::ApprovalMode;
use crate::model::text::{count, list};
use crate::render;
use crate::render::page::{BAD, BOLD, CAUTION, Cell, DIM, PLAIN};

pub const NO_PEERS: &str = "Nobody is here yet. Start `claude` or `codex` in this repository.";
pub const NO_TASKS: &str = "No open tasks. Type: task propose \"Fix the login\"";
pub const NO_EVENTS: &str = "Messages, turns and conflicts show here as they happen.";

fn table<T>(items: &[T], width: usize, row: impl Fn(&T) -> Vec<Cell>) -> Vec<Row> {
    text::rendered(Some(width), |page| page.table(&[], items.iter().map(row)))
}

pub fn problems(problems: &[Problem], width: usize) -> Vec<Row> {
    table(problems, width, |problem| {
        let detail = problem.request.as_ref().and_then(|it| it.detail.as_ref()).zip(problem.peer.as_ref());
        let gist = detail.map_or_else(|| problem.text.clone(), |(detail, peer)| format!("{peer}: {}", gist(detail)));
        vec![Cell::new(problem.kind, CAUTION), gist.into()]
    })
}

/// A command matters more than where it would run.
fn gist(detail: &str) -> String {
    let command = detail.strip_prefix("run in ").and_then(|it| it.split_once(":\n")).map(|(_, command)| command);
    command.unwrap_or(detail).split_whitespace().take(60).collect::<Vec<_>>().join(" ")
}

pub fn peers(peers: &[PeerView], width: usize) -> Vec<Row> {
    table(peers, width, |peer| {
        let is_unattended = peer.approvals == Some(ApprovalMode::NeverAsk);
        let tasks = [("on", &peer.active), ("offered", &peer.offered), ("in review", &peer.awaiting_review)];
        let tasks =
            tasks.into_iter().filter(|(_, ids)| !ids.is_empty()).map(|(how, ids)| format!("{how} {}", list(ids)));
        let notes: Vec<_> = (is_unattended.then(|| "NEVER ASKS".into()).into_iter().chain(tasks))
            .chain((peer.mail > 0).then(|| format!("{} waiting", count(peer.mail, "message"))))
            .collect();
        let notes = Cell::new(notes.join(" · "), if is_unattended { BAD } else { PLAIN });
        vec![Cell::new(&peer.name, BOLD), render::peer_state(peer), notes]
    })
}

pub fn tasks(tasks: &[TaskLine], width: usize) -> Vec<Row> {
    table(tasks, width, |task| {
        let title = Cell::new(render::tagged_title(task), if task.private { DIM } else { PLAIN });
        vec![Cell::new(&task.id, BOLD), render::task_state(task), Cell::maybe(task.owner.as_ref()), title]
    })
}
