use super::page::{ACCENT, BOLD, Cell, DIM, Page};
use crate::hub::bisect::{BisectView, Offer, Verdict};
use crate::hub::turns::TurnView;
use crate::model::text::{list, some_of};

pub fn bisect(page: &mut Page, view: &BisectView) {
    if !view.output.is_empty() {
        view.output
            .lines()
            .for_each(|line| page.styled(format_args!("  | {}", anstream::adapter::strip_str(line)), DIM));
    }
    let files = some_of(&view.files);
    let verdict = match view.verdict {
        Verdict::Turn if view.certain => format!("It was broken by {}, which changed {files}.", named(&view.turns[0])),
        Verdict::Turn => {
            let turn = &view.turns[0];
            let doubtful = turn.files.iter().filter(|file| !file.certain);
            let mut authors: Vec<_> =
                doubtful.clone().flat_map(|file| &file.candidates).map(ToString::to_string).collect();
            authors.sort();
            authors.dedup();
            let paths = some_of(&doubtful.map(|file| &file.path).collect::<Vec<_>>());
            format!("It was broken during turn {}, by a change to {paths} that {} made.", turn.id, authors.join(" or "))
        }
        Verdict::Outside => format!("It was broken outside any turn, by hand or by a git command, in {files}."),
        Verdict::Unclear => {
            let suspects = view.turns.iter().map(named).chain(view.outside.then(|| "a change outside any turn".into()));
            format!(
                "It was broken by one of these, which could not be tried apart: {}. They changed {files}.",
                list(suspects)
            )
        }
        Verdict::PassesNow => "It passes on a copy of the work tree as it is now, so there is nothing to find.".into(),
        Verdict::SkippedNow => "The work tree as it is now was skipped, so there is no failure to trace.".into(),
        Verdict::NotGood => "It does not pass after the turn named with `--good`.".into(),
        Verdict::NeverPassed => {
            format!("It passed in none of the {} states tried, of {} that are stored.", view.runs, view.states)
        }
    };
    page.styled(verdict, BOLD);
    let mut hint = |text: &str| page.row([Cell::new("hint:", ACCENT), text.into()]);
    if matches!(view.verdict, Verdict::NeverPassed | Verdict::NotGood) {
        hint("if the test is new, give it to every state with `--copy FILE`; for older history use `git bisect`");
    }
    if !view.has_found_the_cause() && view.verdict != Verdict::Unclear && !view.left_out.is_empty() {
        hint(&format!("the copy lacked these ignored directories, which `--copy` adds: {}", some_of(&view.left_out)));
    }
    match &view.undo {
        None => {}
        Some(Offer { refusal: Some(refusal), .. }) => {
            page.line(format_args!("It cannot be undone: {refusal}."));
            page.line(format_args!("`ahub turns show {}` shows what it changed.", view.turns[0].id));
        }
        Some(Offer { command, cures: Some(true), .. }) => {
            page.line(format_args!("`{command}` takes it back, and the command then passes."))
        }
        Some(Offer { command, cures: Some(false), .. }) => {
            page.line(format_args!("`{command}` takes it back, but the command then still fails."))
        }
        Some(Offer { command, cures: None, .. }) => page.line(format_args!("`{command}` takes it back.")),
    }
}

fn named(turn: &TurnView) -> String {
    let task = turn.task.as_ref().map(|id| format!(" for task {id}")).unwrap_or_default();
    format!("turn {} of {}{task}", turn.id, turn.peer)
}
