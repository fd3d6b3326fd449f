use super::{ago, landing, listed};
use crate::cli::ui::{ACCENT, BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use crate::hub::board::{BoardView, TaskLine, TaskView};
use crate::model::board::{CheckState, TaskState};
use crate::model::text::{quoted, some_of};

fn state(task: &TaskLine) -> Cell {
    let style = match task.state {
        TaskState::Backlog | TaskState::Cancelled => DIM,
        TaskState::Proposed => PLAIN,
        TaskState::InProgress => ACCENT,
        TaskState::InReview | TaskState::ChangesRequested => CAUTION,
        TaskState::Approved => GOOD,
    };
    Cell::new(task.state, style)
}

pub fn board(page: &mut Page, board: &BoardView) {
    if board.tasks.is_empty() {
        return page.line("No such tasks. Add one with `ahub task propose TITLE`.");
    }
    tasks(page, &board.tasks);
    if let Some(offset) = board.next_offset {
        page.styled(format_args!("There are more: add `--offset {offset}`, or a larger `--limit`."), DIM);
    }
}

pub fn tasks(page: &mut Page, tasks: &[TaskLine]) {
    let row = |task: &TaskLine| {
        let blockers = listed(&[&task.waiting_for[..], &task.open_children].concat()).filter(|_| task.state.is_open());
        let tags = [
            task.urgent.then(|| "urgent".into()),
            (!task.priority.is_usual()).then(|| task.priority.to_string()),
            blockers.map(|ids| format!("after {ids}")),
        ];
        let title: String =
            tags.into_iter().flatten().map(|tag| format!("[{tag}] ")).chain([task.title.clone()]).collect();
        vec![Cell::new(&task.id, BOLD), state(task), Cell::maybe(task.owner.as_ref()), task.class.into(), title.into()]
    };
    if !tasks.is_empty() {
        page.table(&["ID", "STATE", "OWNER", "CLASS", "TITLE"], tasks.iter().map(row));
    }
}

/// After a command that changed it.
pub fn changed(page: &mut Page, task: &TaskView) {
    let line = &task.line;
    let standing = match (line.state, &line.owner, listed(&line.waiting_for)) {
        (TaskState::Proposed, Some(owner), _) => format!("assigned to {owner}"),
        (TaskState::Proposed, None, Some(ids)) => format!("on the board, waiting for task {ids}"),
        (TaskState::Proposed, None, None) => "on the board, ready to be claimed".into(),
        (TaskState::InProgress, Some(owner), _) => format!("in progress, claimed by {owner}"),
        (TaskState::InReview, ..) => {
            line.reviewer.as_ref().map_or("in review".into(), |it| format!("in review, with {it}"))
        }
        (state, ..) => state.in_words().into(),
    };
    page.line(format_args!("Task {} {} is {standing}.", line.id, quoted(&line.title)));
    if let Some(ids) = listed(&task.unblocked) {
        page.styled(format_args!("That unblocked task {ids}."), GOOD);
    }
    if let Some(ids) = listed(&task.stranded) {
        page.styled(format_args!("Task {ids} waits for it, and now cannot start."), CAUTION);
    }
    overlaps(page, task);
}

pub fn finished(page: &mut Page, task: &TaskView) {
    changed(page, task);
    if let Some(check) = &task.check {
        landing::check(page, check);
        if check.state == CheckState::Pending {
            page.line("The task goes to review if it passes, and you are told if it fails.");
        }
    }
}

pub fn task(page: &mut Page, task: &TaskView) {
    let line = &task.line;
    page.styled(format_args!("Task {}: {}", line.id, line.title), BOLD);
    let facts = [
        ("state", Some(state(line))),
        ("class", Some(format!("{}{}", line.class, if line.urgent { ", urgent" } else { "" }).into())),
        ("private", line.private.then(|| "for the peer named local; only the person can read it".into())),
        ("owner", Some(Cell::maybe(line.owner.as_ref()))),
        ("reviewer", line.reviewer.as_ref().map(Cell::from)),
        ("proposed", Some(format!("by {}, {}", task.proposer, ago(task.created)).into())),
        ("after", listed(&line.after).map(Cell::from)),
        ("waiting for", listed(&line.waiting_for).map(Cell::from)),
        ("priority", (!line.priority.is_usual()).then(|| line.priority.into())),
        ("part of", line.parent.as_ref().map(Cell::from)),
        ("parts", listed(&task.children).map(Cell::from)),
        ("release", line.release.as_ref().map(Cell::from)),
        ("replaced by", task.superseded_by.as_ref().map(Cell::from)),
        ("branch", task.branch.as_ref().map(Cell::from)),
        ("worktree", task.worktree.as_ref().map(Cell::from)),
        ("paths", listed(&line.paths).map(Cell::from)),
        ("symbols", listed(&task.plan.symbols).map(Cell::from)),
        ("signatures", listed(&task.plan.signatures).map(Cell::from)),
        ("turns", listed(&task.turns).map(Cell::from)),
    ];
    for (name, value) in facts.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        page.row([Cell::new(format_args!("{name:<12}"), DIM), value]);
    }
    let commits = task
        .commits
        .iter()
        .flatten()
        .map(|it| (it, ""))
        .chain(task.stale_commits.iter().map(|it| (it, " (on no branch)")));
    for (index, (it, remark)) in commits.enumerate() {
        let text = format!("{} {}{remark}", it.commit.short(), it.subject.as_deref().unwrap_or_default());
        page.row([Cell::new(format_args!("{:<12}", if index == 0 { "commits" } else { "" }), DIM), text.into()]);
    }
    let review = task.review.as_ref().map(|review| {
        let unmet = review.unmet.iter().map(|item| format!("unmet: {item}"));
        [review.verdict.to_string(), review.note.clone()]
            .into_iter()
            .chain(unmet)
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    });
    let checkpoint = task.checkpoint.as_ref().map(|it| {
        let next = if it.next.is_empty() { String::new() } else { format!("\nnext: {}", it.next) };
        format!("by {}, {}\n{}{next}", it.by, ago(it.at), it.text)
    });
    let detail = Some(task.detail.clone()).filter(|detail| !detail.is_empty());
    for (heading, text) in [
        ("Detail", &detail),
        ("Checkpoint", &checkpoint),
        ("Summary", &task.summary),
        ("Review", &review),
        ("Cancelled", &task.cancel_reason),
    ] {
        if let Some(text) = text {
            page.line("");
            page.styled(heading, BOLD);
            page.block("  ", text);
        }
    }
    for words in &task.private_text {
        page.line("");
        page.styled(format_args!("Private {}, by {}, {}", words.field, words.by, ago(words.at)), BOLD);
        page.block("  ", &words.text);
    }
    if let Some(check) = &task.check {
        page.line("");
        landing::check(page, check);
    }
    overlaps(page, task);
}

fn overlaps(page: &mut Page, task: &TaskView) {
    for overlap in &task.overlaps {
        let shared: Vec<_> =
            overlap.paths.iter().map(ToString::to_string).chain(overlap.symbols.iter().cloned()).collect();
        let text = format!("It overlaps {}'s task {} in {}.", overlap.owner, overlap.task, some_of(&shared));
        page.styled(text, CAUTION);
    }
}
