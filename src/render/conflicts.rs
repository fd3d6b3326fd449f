use super::page::{BAD, BOLD, CAUTION, Cell, DIM, GOOD, Page};
use crate::hub::conflicts::merges::{ConflictsView, Side};
use crate::model::path::WorktreeName;
use crate::model::text::{count, list, some_of};

pub fn conflicts(page: &mut Page, view: &ConflictsView) {
    for conflict in &view.conflicts {
        page.row([Cell::new("conflict", BAD), Cell::new(&conflict.path, BOLD), format!("({})", conflict.kind).into()]);
        let row = |side: &Side| {
            let renamed = (side.path != conflict.path).then(|| format!("as {}", side.path));
            let detail = list(renamed.into_iter().chain((!side.lines.is_empty()).then(|| side.lines.to_string())));
            vec![format!("  {}", list(&side.peers)).into(), format!("in {}", side.place()).into(), detail.into()]
        };
        page.table(&[], conflict.sides.iter().map(row));
    }
    for overlaps in view.overlaps.chunk_by(|a, b| a.worktrees == b.worktrees) {
        let paths: Vec<_> = overlaps.iter().map(|it| &it.path).collect();
        let text = format!("{}: changed in {}, and would merge", some_of(&paths), both(&overlaps[0].worktrees));
        page.row([Cell::new("overlap", CAUTION), text.into()]);
    }
    for skipped in &view.skipped {
        page.row([Cell::new("unknown", CAUTION), format!("{}: {}", both(&skipped.worktrees), skipped.reason).into()]);
    }
    let among = count(view.worktrees.len(), "work tree");
    match view.conflicts.len() {
        _ if view.worktrees.len() < 2 => page.line("No other work tree is active, so there is nothing to merge."),
        0 if view.skipped.is_empty() => page.styled(format_args!("No conflicts among {among}."), GOOD),
        0 => page.line(format_args!("No conflicts found among {among}, but not every pair could be merged.")),
        conflicts => page.line(format_args!("{} among {among}.", count(conflicts, "conflict"))),
    }
    if !view.idle.is_empty() {
        let idle: Vec<_> = view.idle.iter().map(WorktreeName::in_words).collect();
        page.styled(format_args!("Left out as idle: {}. Add `--all` to merge them too.", some_of(&idle)), DIM);
    }
}

fn both([a, b]: &[WorktreeName; 2]) -> String {
    format!("{} and {}", a.in_words(), b.in_words())
}
