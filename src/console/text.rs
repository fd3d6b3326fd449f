//! The command line's text, as lines on this screen.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::model::text::inert;
use crate::render::page::Page;

pub type Row = Line<'static>;

pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const CAUTION: Style = Style::new().fg(Color::Yellow);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
pub const DIM: Style = Style::new().add_modifier(Modifier::DIM);

/// All text reaches the screen through here, so none of it can act on the terminal.
pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(inert(text).replace('\t', "    "), style)
}

pub fn rendered(width: Option<usize>, render: impl FnOnce(&mut Page)) -> Vec<Row> {
    let mut page = Page::new(width);
    render(&mut page);
    rows(&page)
}

pub fn rows(page: &Page) -> Vec<Row> {
    let (mut rows, mut row) = (Vec::new(), Row::default());
    for (piece, style) in page.pieces() {
        for part in piece.split_inclusive('\n') {
            row.push_span(span(part.strip_suffix('\n').unwrap_or(part), translated(style)));
            rows.extend(part.ends_with('\n').then(|| std::mem::take(&mut row)));
        }
    }
    rows.extend((row.width() > 0).then_some(row));
    rows
}

fn translated(style: anstyle::Style) -> Style {
    use anstyle::{AnsiColor, Effects};
    let color = match style.get_fg_color() {
        Some(anstyle::Color::Ansi(AnsiColor::Red)) => Color::Red,
        Some(anstyle::Color::Ansi(AnsiColor::Green)) => Color::Green,
        Some(anstyle::Color::Ansi(AnsiColor::Yellow)) => Color::Yellow,
        Some(anstyle::Color::Ansi(AnsiColor::Cyan)) => Color::Cyan,
        _ => Color::Reset,
    };
    let effects = [(Effects::BOLD, BOLD), (Effects::DIMMED, DIM)].into_iter();
    effects
        .filter(|(effect, _)| style.get_effects().contains(*effect))
        .fold(Style::new().fg(color), |all, it| all.patch(it.1))
}

/// Breaks after a space where it can, and drops nothing. Each row after the first starts with `lead`.
pub fn wrap(row: &Row, width: usize, lead: &Span<'static>) -> Vec<Row> {
    if row.width() <= width {
        return vec![row.clone()];
    }
    let cells: Vec<_> =
        row.spans.iter().flat_map(|span| span.content.graphemes(true).map(|it| (it, span.style))).collect();
    let (mut rows, mut rest) = (Vec::new(), &cells[..]);
    while !rest.is_empty() {
        let mut row = if rows.is_empty() { Row::default() } else { Row::from(lead.clone()) };
        let (room, mut used) = (width.saturating_sub(row.width()), 0);
        let fits = rest.iter().take_while(|(text, _)| {
            used += text.width();
            used <= room
        });
        let fit = fits.count().max(1);
        let space =
            rest[..fit].iter().rposition(|(text, _)| *text == " ").filter(|at| fit < rest.len() && *at > fit / 2);
        let taken;
        (taken, rest) = rest.split_at(space.map_or(fit, |at| at + 1));
        for run in taken.chunk_by(|a, b| a.1 == b.1) {
            row.push_span(Span::styled(run.iter().map(|it| it.0).collect::<String>(), run[0].1));
        }
        rows.push(row);
    }
    rows
}

/// Later rows line up under the first one's text.
pub fn wrap_hanging(row: &Row, width: usize) -> Vec<Row> {
    let indent = row.spans.iter().flat_map(|span| span.content.chars()).take_while(|c| *c == ' ').count();
    wrap(row, width, &Span::raw(" ".repeat((indent + 2).min(width / 2))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_every_character_and_never_splits_a_wide_one() {
        let text = "日本語のテキスト and 👩‍👩‍👧 averyveryverylongword e\u{301}";
        for width in 4..30 {
            let rows = wrap(&Row::raw(text), width, &Span::raw("↪ "));
            assert!(rows.iter().all(|row| row.width() <= width), "{rows:?}");
            assert_eq!(rows.iter().map(ToString::to_string).collect::<String>().replace("↪ ", ""), text);
        }
    }

    #[test]
    fn even_a_patch_is_made_inert() {
        let rows = rendered(None, |page| page.verbatim("+\u{1b}[2J\r\n\u{202e}x"));
        assert_eq!(rows.iter().map(ToString::to_string).collect::<Vec<_>>(), [r"+\u{1b}[2J\r", r"\u{202e}x"]);
    }
}
