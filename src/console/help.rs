//! The keys, in full and as the hints at the foot of the screen.

use super::app::{App, Focus};
use super::command;
use super::pager::Subject;
use super::text::{self, ACCENT, BOLD, DIM, Row};
use crate::render::page::{self, Cell, PLAIN};

const SECTIONS: [(&str, &[(&str, &str)]); 3] = [
    (
        "Type",
        &[
            ("@codex TEXT", "Send a message. Start with [IMPORTANT] for a busy agent"),
            ("COMMAND", "As in a shell, without `ahub`: task propose \"Fix login\""),
            ("COMMAND -h", "How a command is used"),
        ],
    ),
    (
        "Move",
        &[
            ("Tab", "The next pane. Shift-Tab goes back"),
            ("↑ ↓ PgUp PgDn", "Select or scroll. Home and End go all the way"),
            ("Enter", "Open a request or a task, or write to a peer"),
            ("y, n", "Allow or deny the request that is open"),
            ("Esc", "Back to the input line"),
            ("Ctrl-L", "Read and draw everything again"),
            ("Ctrl-C", "Clear the line or, if it is empty, quit"),
        ],
    ),
    (
        "Edit",
        &[
            ("↑ ↓", "Earlier lines"),
            ("Tab", "Complete a command or a @peer"),
            ("Ctrl-J", "A new line within a message"),
            ("Ctrl-A E W U K", "As in a shell"),
        ],
    ),
];

pub fn page() -> Vec<Row> {
    text::rendered(None, |page| {
        for (title, keys) in SECTIONS {
            page.styled(title, page::BOLD);
            for (key, effect) in keys {
                page.row([Cell::new(format_args!("  {key:14}"), page::ACCENT), (*effect).into()]);
            }
            page.line("");
        }
        page.styled("Commands", page::BOLD);
        let mut names = command::names();
        names.sort();
        names.chunks(7).for_each(|names| page.paragraph(2, &names.join("  "), PLAIN));
    })
}

/// The keys that matter now.
pub fn hints(app: &App) -> Row {
    const BACK: (&str, &str) = ("Esc", "back");
    const NEXT: (&str, &str) = ("Tab", "next pane");
    let hints: &[_] = match (app.pager.as_ref().map(|it| (&it.subject, it.has_shown_end())), app.focus) {
        (Some((Subject::Request(_), true)), _) => &[("y", "allow"), ("n", "deny"), ("Esc", "decide later")],
        (Some((Subject::Request(_), false)), _) => {
            &[("↓ PgDn", "read to the end, to allow it"), ("n", "deny"), ("Esc", "decide later")]
        }
        (Some(_), _) => &[("↑↓", "scroll"), BACK],
        (None, Focus::Input) if !app.input.is_empty() => &[("Enter", "send"), ("Tab", "complete"), ("Ctrl-C", "clear")],
        (None, Focus::Input) if !app.problems.items.is_empty() => {
            &[("Tab", "see what needs you"), ("?", "help"), ("Ctrl-C", "quit")]
        }
        (None, Focus::Input) => {
            &[("Tab", "panes"), ("PgUp", "scroll"), ("↑", "history"), ("?", "help"), ("Ctrl-C", "quit")]
        }
        (None, Focus::Problems | Focus::Board) => &[("↑↓", "select"), ("Enter", "open"), NEXT, BACK],
        (None, Focus::Peers) => &[("↑↓", "select"), ("Enter", "write to it"), NEXT, BACK],
        (None, Focus::Stream) => &[("↑↓", "scroll"), ("End", "follow"), NEXT, BACK],
    };
    let hint =
        |(key, effect): &(&str, &str)| [text::span(key, ACCENT.patch(BOLD)), text::span(&format!(" {effect}   "), DIM)];
    hints.iter().flat_map(hint).collect()
}
