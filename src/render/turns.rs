use super::ago;
use super::page::{ACCENT, BAD, BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use crate::hub::conflicts::PathView;
use crate::hub::patch::Patch;
use crate::hub::turns::{ChangeKind, FileView, Purged, TurnView, TurnsView};
use crate::hub::undo::{Left, UndoFile, UndoView};
use crate::model::text::{self, count, some_of};
use crate::model::turns::{SnapshotState, TurnState};

fn state(turn: &TurnView) -> Cell {
    match turn.state {
        _ if !turn.files.is_empty() && turn.files.iter().all(|file| file.undone) => Cell::new("undone", DIM),
        TurnState::Running => Cell::new(turn.state, ACCENT),
        TurnState::Completed => turn.state.into(),
        TurnState::Interrupted | TurnState::Failed => Cell::new(turn.state, CAUTION),
    }
}

/// The turn's files in a few words.
fn gist(turn: &TurnView) -> String {
    let name = |file: &FileView| match file.not_covered {
        Some(_) => format!("{} (not covered)", file.path),
        None if !file.certain => format!("{} (uncertain)", file.path),
        None => file.path.to_string(),
    };
    let named = (!turn.files.is_empty()).then(|| some_of(&turn.files.iter().map(name).collect::<Vec<_>>()));
    let counted = (turn.private_files > 0).then(|| text::count(turn.private_files, "private file"));
    let files = super::listed(&named.into_iter().chain(counted).collect::<Vec<_>>()).unwrap_or("no changes".into());
    let undoes =
        if turn.undoes.is_empty() { String::new() } else { format!("[undo of {}] ", text::list(&turn.undoes)) };
    let snapshot = match turn.snapshot {
        _ if turn.snapshot_error.is_some() => "[snapshot failed] ".into(),
        SnapshotState::Private => "[private] ".into(),
        snapshot if snapshot.is_missing() => format!("[snapshot {snapshot}] "),
        _ => String::new(),
    };
    format!("{undoes}{snapshot}{files}")
}

pub fn list(page: &mut Page, view: &TurnsView) {
    if view.turns.is_empty() {
        return page.line("No turns yet. They appear here as agents work.");
    }
    let row = |turn: &TurnView| {
        let files = Cell::new(gist(turn), if turn.files.is_empty() { DIM } else { PLAIN });
        vec![
            Cell::new(&turn.id, BOLD),
            (&turn.peer).into(),
            Cell::maybe(turn.task.as_ref()),
            state(turn),
            ago(turn.started).into(),
            files,
        ]
    };
    page.table(&["TURN", "PEER", "TASK", "STATE", "STARTED", "FILES"], view.turns.iter().map(row));
    if view.has_more {
        page.styled("There are older turns: add `--limit N`.", DIM);
    }
}

/// What is in doubt about a file's change, or how it is known.
pub fn provenance(file: &FileView) -> String {
    match file.not_covered {
        Some(reason) => format!("not covered: {reason}"),
        None if !file.certain => {
            format!(
                "uncertain: made by {}",
                file.candidates.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ")
            )
        }
        None if file.inferred => "inferred from snapshots".into(),
        None => String::new(),
    }
}

pub fn turn(page: &mut Page, turn: &TurnView) {
    let task = turn.task.as_ref().map(|id| format!(" for task {id}")).unwrap_or_default();
    let heading = format!("Turn {} by {}{task}, started {}:", turn.id, turn.peer, ago(turn.started));
    page.row([Cell::new(heading, BOLD), state(turn)]);
    if !turn.undoes.is_empty() {
        page.line(format_args!("It undoes turn {}.", text::list(&turn.undoes)));
    }
    if let Some(tokens) = turn.tokens {
        page.line(format_args!("It used {} tokens in and {} out.", tokens.input, tokens.output));
    }
    if let Some(reason) = &turn.snapshot_error {
        page.styled(format_args!("A snapshot failed, so it may have changed more: {reason}"), CAUTION);
    }
    if turn.snapshot.is_missing() {
        page.styled(format_args!("Its snapshot is {}, so it cannot be undone.", turn.snapshot), CAUTION);
    }
    let row = |file: &FileView| {
        vec![format!("  {}", file.change).into(), (&file.path).into(), Cell::new(provenance(file), DIM)]
    };
    page.table(&[], turn.files.iter().map(row));
    if turn.private_files > 0 {
        page.line(format_args!("It changed {}.", text::count(turn.private_files, "private file")));
    } else if turn.files.is_empty() {
        page.line("It changed no files.");
    }
    if let Some(text) = turn.diff.as_ref().map(Patch::text).filter(|text| !text.is_empty()) {
        page.line("");
        diff(page, &text);
    }
}

pub fn diff(page: &mut Page, text: &str) {
    let mut in_header = false;
    for line in text.lines() {
        in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
        let style = match line.bytes().next() {
            _ if in_header => BOLD,
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            Some(b'@') => ACCENT,
            _ => PLAIN,
        };
        page.styled(line, style);
    }
}

pub fn finished_run(page: &mut Page, turn: &TurnView, warnings: &str) {
    warnings.lines().for_each(|line| page.styled(line, CAUTION));
    page.styled(format_args!("[ahub] Turn {} by {}: {}", turn.id, turn.peer, gist(turn)), DIM);
}

pub fn undo(page: &mut Page, undo: &UndoView) {
    let subject = format!("turn {} by {}", some_of(&undo.undoes), text::list(&undo.peers));
    let has_effect = undo.files.iter().any(|file| file.effect.is_some());
    let heading = match () {
        () if undo.applied => format!("Undid {subject}:"),
        () if has_effect => format!("Undoing {subject} would:"),
        () if undo.files.is_empty() => format!("There is nothing to undo: {subject} changed no files."),
        () => format!("There is nothing to undo in {subject}:"),
    };
    page.styled(heading, BOLD);
    page.table(&[], undo.files.iter().map(|file| undo_row(file, undo.applied)));
    if undo.files.iter().any(|file| file.left == Some(Left::Uncertain)) {
        page.line("Uncertain changes stay unless you name them with `--path`, or add `--uncertain`.");
    }
    match &undo.turn {
        Some(id) => page.line(format_args!("This is turn {id}; `ahub undo {id} --yes` brings the changes back.")),
        None if has_effect => page.line("Nothing has changed yet. Add `--yes` to do it."),
        None => {}
    }
}

fn undo_row(it: &UndoFile, applied: bool) -> Vec<Cell> {
    let (verbs, style) = match it.effect {
        Some(ChangeKind::Added) => (["restore", "restored"], GOOD),
        Some(ChangeKind::Modified) => (["revert", "reverted"], ACCENT),
        Some(ChangeKind::Deleted) => (["delete", "deleted"], BAD),
        None => (["leave", "left"], CAUTION),
    };
    let notes = [
        if it.merged { "later changes stay".into() } else { String::new() },
        match it.left {
            Some(Left::AlreadyUndone) => "already undone".into(),
            Some(Left::Uncertain) if it.effect.is_some() => format!("in part; the rest is {}", provenance(&it.file)),
            _ => provenance(&it.file),
        },
    ];
    let notes: Vec<_> = notes.into_iter().filter(|note| !note.is_empty()).collect();
    vec![
        Cell::new(format_args!("  {}", verbs[usize::from(applied)]), style),
        (&it.file.path).into(),
        Cell::new(notes.join("; "), DIM),
    ]
}

pub fn purged(page: &mut Page, purged: &Purged) {
    page.line(format_args!("Removed {} from the snapshots of {}.", purged.path, count(purged.turns, "turn")));
    page.line("`git gc --prune=now` deletes the bytes. Ignore the file in git, or later turns will store it again.");
}

pub fn warnings(page: &mut Page, view: &PathView) {
    if view.warnings.is_empty() {
        page.line(format_args!("Nobody else is at work on {}.", view.path));
    }
    for warning in &view.warnings {
        page.styled(format_args!("{}.", warning.sentence(&view.path)), CAUTION);
    }
}
