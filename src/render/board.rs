use super::page::{ACCENT, BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use super::{ago, landing, listed, memory, watch};
use crate::hub::board::{BlockerView, BoardView, OverlapView, TaskLine, TaskView};
use crate::model::board::{CheckState, TaskState};
use crate::model::text::{quoted, some_of};

pub fn state(task: &TaskLine) -> Cell {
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

pub fn tagged_title(task: &TaskLine) -> String {
    let flags = [
        (task.urgent, "urgent"),
        (task.held, "on hold"),
        (task.blocked, "blocked"),
        (task.paused, "paused"),
        (task.stale, "stale"),
        (task.provisional, "provisional"),
    ];
    let waits_for = listed(&[&task.waiting_for[..], &task.open_children].concat()).filter(|_| task.state.is_open());
    let tags = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, tag)| tag.to_owned());
    let tags = tags
        .chain((!task.priority.is_usual()).then(|| task.priority.to_string()))
        .chain(waits_for.map(|ids| format!("after {ids}")));
    tags.map(|tag| format!("[{tag}] ")).chain([task.title.clone()]).collect()
}

pub fn tasks(page: &mut Page, tasks: &[TaskLine]) {
    let row = |task: &TaskLine| {
        vec![
            Cell::new(&task.id, BOLD),
            state(task),
            Cell::maybe(task.owner.as_ref()),
            task.class.into(),
            tagged_title(task).into(),
        ]
    };
    if !tasks.is_empty() {
        page.table(&["ID", "STATE", "OWNER", "CLASS", "TITLE"], tasks.iter().map(row));
    }
}

/// After a command that changed it.
pub fn changed(page: &mut Page, task: &TaskView) {
    let line = &task.line;
    let standing = match (line.state, &line.owner, listed(&line.waiting_for)) {
        _ if line.held => "on hold".into(),
        _ if task.is_waiting_for_ground() => {
            "not started: claims are exclusive, so it waits until its request is resolved".into()
        }
        (TaskState::Proposed, Some(owner), _) => format!("assigned to {owner}"),
        (TaskState::Proposed, None, Some(ids)) => format!("on the board, waiting for task {ids}"),
        (TaskState::Proposed, None, None) => "on the board, ready to be claimed".into(),
        (TaskState::InProgress, Some(owner), _) => {
            let help = listed(&task.helpers).map(|helpers| format!(", with help from {helpers}"));
            format!("in progress, claimed by {owner}{}", help.unwrap_or_default())
        }
        (TaskState::InReview, ..) => {
            line.reviewer.as_ref().map_or("in review".into(), |it| format!("in review, with {it}"))
        }
        (state, ..) => state.in_words().into(),
    };
    page.line(format_args!("Task {} {} is {standing}.", line.id, quoted(&line.title)));
    if line.provisional {
        page.styled("The claim is provisional until the remote holds it: `ahub sync`.", CAUTION);
    }
    if let Some(ids) = listed(&task.unblocked) {
        page.styled(format_args!("That unblocked task {ids}."), GOOD);
    }
    if let Some(ids) = listed(&task.stranded) {
        page.styled(format_args!("Task {ids} waits for it, and now cannot start."), CAUTION);
    }
    task.blockers.iter().filter(|_| line.blocked).for_each(|it| blocker(page, it));
    if task.preflight.is_some() && !task.next.is_empty() {
        page.paragraph(2, &format!("next: {}", task.next), PLAIN);
    }
    surroundings(page, task);
}

pub fn blocker(page: &mut Page, BlockerView { number, text, fix, question, .. }: &BlockerView) {
    let kind = if question.is_some() { "question" } else { "blocker" };
    let fix = fix.as_ref().map(|fix| format!(" (fix: {fix})")).unwrap_or_default();
    page.paragraph(2, &format!("{kind} {number}: {text}{fix}"), CAUTION);
}

/// `90 min (more to it); before that 30 min`
pub fn estimates(task: &TaskView) -> String {
    let shown = task.estimates.iter().rev().map(|it| {
        if it.reason.is_empty() { format!("{} min", it.minutes) } else { format!("{} min ({})", it.minutes, it.reason) }
    });
    shown.collect::<Vec<_>>().join("; before that ")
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
    page.styled(format_args!("Task {}: {}", task.line.id, task.line.title), BOLD);
    facts(page, task);
    texts(page, task);
    surroundings(page, task);
}

fn facts(page: &mut Page, task: &TaskView) {
    let line = &task.line;
    let flags = [(line.paused, "paused"), (line.stale, "stale"), (line.provisional, "provisional")]
        .into_iter()
        .filter(|(is_set, _)| *is_set);
    let flags: String = flags.flat_map(|(_, flag)| [", ", flag]).collect();
    let owner = line
        .owner
        .as_ref()
        .map(|owner| format!("{owner} (generation {}, revision {}){flags}", line.generation, task.revision));
    let evidence: Vec<_> = task.evidence.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let facts = [
        ("state", Some(state(line))),
        ("class", Some(format!("{}{}", line.class, if line.urgent { ", urgent" } else { "" }).into())),
        ("private", line.private.then(|| "for the peer named local; only the person can read it".into())),
        ("owner", Some(Cell::maybe(owner))),
        ("helpers", listed(&task.helpers).map(Cell::from)),
        (
            "on hold",
            task.hold_reason.as_ref().filter(|_| line.held).map(|it| Cell::maybe(Some(it).filter(|it| !it.is_empty()))),
        ),
        ("issue", task.issue.as_ref().map(|it| it.url.clone().unwrap_or_else(|| format!("#{}", it.number)).into())),
        ("estimate", (!task.estimates.is_empty()).then(|| estimates(task).into())),
        ("done when", listed(&task.done_when).map(Cell::from)),
        ("evidence", listed(&evidence).map(Cell::from)),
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
    task.blockers.iter().for_each(|it| blocker(page, it));
}

fn texts(page: &mut Page, task: &TaskView) {
    let review = task.review.as_ref().map(|review| {
        let unmet = review.unmet.iter().map(|item| format!("unmet: {item}"));
        [review.verdict.to_string(), review.note.clone()]
            .into_iter()
            .chain(unmet)
            .filter(|it| !it.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    });
    let checkpoints = task.earlier_checkpoints.iter().chain(&task.checkpoint).map(|it| {
        let refs = listed(&it.refs).map(|refs| format!("\nsee: {refs}")).unwrap_or_default();
        format!("{}. {} by {}, {}\n{}{refs}", it.number, it.kind, it.by, ago(it.at), it.text).replace('\n', "\n   ")
    });
    let checkpoints = Some(checkpoints.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
    let next = Some(task.next.clone()).filter(|next| !next.is_empty());
    let detail = Some(task.detail.clone()).filter(|detail| !detail.is_empty());
    for (heading, text) in [
        ("Detail", &detail),
        ("Checkpoints", &checkpoints),
        ("Next", &next),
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
}

fn surroundings(page: &mut Page, task: &TaskView) {
    overlaps(page, &task.overlaps);
    for it in &task.requests {
        page.styled(format_args!("Request {} from {} to {} is {}.", it.id, it.from, it.to, it.state), CAUTION);
    }
    task.preflight.iter().for_each(|preflight| watch::lacking(page, preflight));
    for it in &task.memories {
        page.line("");
        memory::memory(page, it);
    }
}

pub fn overlaps(page: &mut Page, overlaps: &[OverlapView]) {
    for overlap in overlaps {
        let shared: Vec<_> =
            overlap.paths.iter().map(ToString::to_string).chain(overlap.symbols.iter().cloned()).collect();
        let text = format!("It overlaps {}'s task {} in {}.", overlap.owner, overlap.task, some_of(&shared));
        page.styled(text, CAUTION);
    }
}
