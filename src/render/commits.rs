use super::page::{ACCENT, BOLD, CAUTION, Cell, DIM, Page};
use super::turns::{diff, provenance};
use crate::hub::commits::blame::{BlameLine, BlameView};
use crate::hub::commits::commit::CommitOutcome;
use crate::hub::commits::task_diff::DiffView;
use crate::model::text::list;

pub fn blame(page: &mut Page, view: &BlameView) {
    let width = view.lines.last().map_or(0, |last| last.line.to_string().len());
    let row = |it: &BlameLine| {
        let who = match &it.peer {
            Some(peer) => Cell::new(format_args!("{peer}{}", if it.certain { "" } else { "?" }), ACCENT),
            None => Cell::new(it.author.as_deref().unwrap_or_default(), DIM),
        };
        let commit = it.commit.map_or_else(|| Cell::new("-", CAUTION), |id| Cell::new(id.short(), DIM));
        let text = format!("{:>width$}  {}", it.line, it.text.replace('\t', "    "));
        vec![commit, who, Cell::maybe(it.task.as_ref()), Cell::maybe(it.turn.as_ref()), text.into()]
    };
    page.table(&["COMMIT", "WHO", "TASK", "TURN", "LINE"], view.lines.iter().map(row));
    for (id, title) in &view.tasks {
        page.styled(format_args!("Task {id}: {title}"), DIM);
    }
}

pub fn committed(page: &mut Page, outcome: &CommitOutcome) {
    page.block("", &outcome.output);
    let place = outcome.branch.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
    page.styled(format_args!("Committed {}{place}:", outcome.commit.short()), BOLD);
    let taken = outcome.files.iter().map(|it| vec![format!("  {}", it.change).into(), (&it.path).into(), "".into()]);
    let left = outcome
        .left
        .iter()
        .map(|it| vec![Cell::new("  left", CAUTION), (&it.path).into(), Cell::new(provenance(it), DIM)]);
    page.table(&[], taken.chain(left));
}

pub fn task_diff(page: &mut Page, view: &DiffView) {
    for file in view.files.iter().filter(|it| !it.certain || it.not_covered.is_some()) {
        page.styled(format_args!("Not shown in full: {} ({}).", file.path, provenance(file)), CAUTION);
    }
    if !view.expired.is_empty() {
        page.styled(format_args!("Of turn {}, only what was committed is still known.", list(&view.expired)), CAUTION);
    }
    if view.files.is_empty() {
        page.line(format_args!("Task {} has changed no files.", view.task));
    }
    diff(page, &view.diff.text());
}
