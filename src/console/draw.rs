//! Where everything goes on the screen.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::widgets::{Block, BorderType};

use super::app::{App, Focus};
use super::list::List;
use super::pager::Subject;
use super::stream::Shape;
use super::text::{self, ACCENT, BAD, BOLD, CAUTION, DIM, Row};
use super::{help, panes};
use crate::model::text::count;

const MIN_SIZE: (u16, u16) = (40, 12);
/// From this width on, the stream has a column of its own.
const WIDE: u16 = 130;
/// A border and a space, on each side of a pane.
const SIDES: u16 = 4;
const PLACEHOLDER: &str = "@peer and a message, or a command";

pub fn frame(frame: &mut Frame<'_>, app: &mut App) {
    let mut area = frame.area();
    if area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1 {
        let complaint = Row::raw(format!("The console needs {} columns and {} rows.", MIN_SIZE.0, MIN_SIZE.1));
        return put(frame, area, text::wrap_hanging(&complaint, area.width.into()));
    }
    app.width = (area.width - SIDES).into();
    header(frame, take_top(&mut area, 1), app);
    put(frame, take_bottom(&mut area, 1).inner(Margin::new(1, 0)), [help::hints(app)]);
    input(frame, take_bottom(&mut area, 1).inner(Margin::new(1, 0)), app);
    let fault = app.fault.iter().map(|fault| Row::from(text::span(&format!("Not up to date: {fault}"), BAD)));
    let notes: Vec<_> = fault.chain(app.reply.clone()).flat_map(|line| text::wrap_hanging(&line, app.width)).collect();
    let height = rows(notes.len()).min(area.height / 2);
    put(frame, take_bottom(&mut area, height).inner(Margin::new(1, 0)), notes);

    if let Some(pager) = &mut app.pager {
        let lines = pager.view(app.width, (area.height - 2).into());
        let style = if matches!(pager.subject, Subject::Request(_)) { CAUTION } else { ACCENT };
        let inside = border(frame, area, &pager.title, pager.position(), style, true);
        return put(frame, inside, lines);
    }
    let stream_area = if area.width >= WIDE {
        let left = Rect { width: (area.width * 9 / 20).min(100), ..area };
        lists(frame, left, app);
        Rect { x: left.right(), width: area.width - left.width, ..area }
    } else {
        let height = match app.focus {
            Focus::Stream => 0,
            Focus::Input => wanted_heights(app).iter().sum::<u16>().min(area.height * 2 / 3),
            _ => wanted_heights(app).iter().sum::<u16>().min(area.height),
        };
        let height = if area.height - height < 3 { area.height } else { height };
        lists(frame, take_top(&mut area, height), app);
        area
    };
    stream(frame, stream_area, app);
}

fn header(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let area = area.inner(Margin::new(1, 0));
    let daemon = if app.has_daemon { "" } else { "  no daemon: `ahub up`" };
    let left = [("ahub ", ACCENT.patch(BOLD)), (&*app.project, BOLD), (daemon, DIM)];
    put(frame, area, [left.into_iter().map(|(text, style)| text::span(text, style)).collect()]);
    let needs = app.problems.items.len();
    let right = [
        (app.running > 0).then(|| text::span("  working…", ACCENT)),
        (app.unread > 0).then(|| text::span(&format!("  {} in inbox", count(app.unread, "message")), ACCENT)),
        (needs > 0).then(|| {
            text::span(&format!("  {needs} need{} you", if needs == 1 { "s" } else { "" }), CAUTION.patch(BOLD))
        }),
    ];
    frame.render_widget(right.into_iter().flatten().collect::<Row>().right_aligned(), area);
}

fn input(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let is_asking = app.pager.as_ref().is_some_and(|pager| matches!(pager.subject, Subject::Request(_)));
    let has_focus = app.focus == Focus::Input && !is_asking;
    let (mut row, column) = app.input.view((area.width - 2).into());
    row.spans.insert(0, text::span("› ", if has_focus { ACCENT.patch(BOLD) } else { DIM }));
    row.extend((app.input.is_empty() && !is_asking).then(|| text::span(PLACEHOLDER, DIM)));
    put(frame, area, [row]);
    if has_focus {
        frame.set_cursor_position((area.x + 2 + rows(column), area.y));
    }
}

/// For the problems, the peers and the board, with their borders.
fn wanted_heights(app: &App) -> [u16; 3] {
    let height = |items: usize| rows(items).clamp(1, 1000) + 2;
    let problems = app.problems.items.len();
    [if problems == 0 { 0 } else { height(problems) }, height(app.peers.items.len()), height(app.board.items.len())]
}

/// Rows are dealt out in turn, with three for each one to the pane that has the focus.
fn shares(wanted: [u16; 3], focused: Option<usize>, mut room: u16) -> [u16; 3] {
    let mut given = [0; 3];
    for pane in focused.into_iter().chain(0..3) {
        if given[pane] == 0 && wanted[pane] > 0 && room >= 3 {
            (given[pane], room) = (3, room - 3);
        }
    }
    while room > 0 && (0..3).any(|pane| (1..wanted[pane]).contains(&given[pane])) {
        for pane in (0..3).filter(|&pane| given[pane] > 0).collect::<Vec<_>>() {
            let more = (wanted[pane] - given[pane]).min(room).min(if focused == Some(pane) { 3 } else { 1 });
            (given[pane], room) = (given[pane] + more, room - more);
        }
    }
    if let Some(last) = given.iter_mut().rfind(|it| **it > 0) {
        *last += room;
    }
    given
}

fn lists(frame: &mut Frame<'_>, mut area: Rect, app: &mut App) {
    let focused = [Focus::Problems, Focus::Peers, Focus::Board].iter().position(|it| *it == app.focus);
    let heights = shares(wanted_heights(app), focused, area.height);
    let [problems, peers, board] = heights.map(|height| take_top(&mut area, height));
    let pane = |index, area, title, empty| Pane {
        area,
        title,
        empty,
        has_focus: focused == Some(index),
        is_cut: false,
        style: DIM,
    };
    Pane { style: CAUTION, ..pane(0, problems, "Needs you", "") }.draw(frame, &mut app.problems, panes::problems);
    pane(1, peers, "Peers", panes::NO_PEERS).draw(frame, &mut app.peers, panes::peers);
    Pane { is_cut: app.has_more_tasks, ..pane(2, board, "Board", panes::NO_TASKS) }.draw(
        frame,
        &mut app.board,
        panes::tasks,
    );
}

struct Pane {
    area: Rect,
    title: &'static str,
    empty: &'static str,
    has_focus: bool,
    /// There are more items than have been read.
    is_cut: bool,
    style: Style,
}

impl Pane {
    fn draw<T>(self, frame: &mut Frame<'_>, list: &mut List<T>, render: fn(&[T], usize) -> Vec<Row>) {
        if self.area.height < 3 {
            return;
        }
        let window = list.window((self.area.height - 2).into(), self.has_focus);
        let (total, plus) = (list.items.len(), if self.is_cut { "+" } else { "" });
        let position = match () {
            () if window.len() == total => None,
            () if self.has_focus => Some(format!("{} of {total}{plus}", list.at + 1)),
            () => Some(format!("{}{plus} more", total - window.len())),
        };
        let inside = border(
            frame,
            self.area,
            self.title,
            position,
            if self.has_focus { ACCENT } else { self.style },
            self.has_focus,
        );
        if total == 0 {
            return put(frame, inside, empty(self.empty, inside));
        }
        put(frame, inside, render(&list.items[window.clone()], inside.width.into()));
        if self.has_focus {
            let row =
                Rect { y: inside.y + rows(list.at - window.start), height: 1, ..self.area }.inner(Margin::new(1, 0));
            frame.buffer_mut().set_style(row, Style::reset().add_modifier(Modifier::REVERSED));
        }
    }
}

fn stream(frame: &mut Frame<'_>, area: Rect, app: &mut App) {
    if area.height < 3 {
        return;
    }
    let shape = Shape { width: (area.width - SIDES).into(), is_whole: app.focus == Focus::Stream };
    let lines = app.stream.view(shape, (area.height - 2).into());
    let (has_focus, below) = (app.focus == Focus::Stream, app.stream.below);
    let position = (below > 0).then(|| format!("{below} more below"));
    let inside = border(frame, area, "Stream", position, if has_focus { ACCENT } else { DIM }, has_focus);
    put(frame, inside, if app.stream.is_empty() { empty(panes::NO_EVENTS, inside) } else { lines });
}

fn empty(advice: &str, area: Rect) -> Vec<Row> {
    text::wrap(&text::span(advice, DIM).into(), area.width.into(), &"".into())
}

/// Returns the room inside. The line is heavy where the focus is, which shows with no colour too.
fn border(
    frame: &mut Frame<'_>,
    area: Rect,
    title: &str,
    position: Option<String>,
    style: Style,
    has_focus: bool,
) -> Rect {
    let block = Block::bordered()
        .border_type(if has_focus { BorderType::Thick } else { BorderType::Rounded })
        .border_style(style);
    let mut block = block.title(text::span(&format!(" {title} "), BOLD.remove_modifier(Modifier::DIM)));
    if let Some(position) = position {
        block = block.title_bottom(Row::from(format!(" {position} ")).right_aligned());
    }
    frame.render_widget(block, area);
    area.inner(Margin::new(SIDES / 2, 1))
}

fn put(frame: &mut Frame<'_>, area: Rect, lines: impl IntoIterator<Item = Row>) {
    area.rows().zip(lines).for_each(|(row, line)| frame.render_widget(line, row));
}

fn take_top(area: &mut Rect, height: u16) -> Rect {
    let taken = Rect { height, ..*area };
    (area.y, area.height) = (area.y + height, area.height - height);
    taken
}

fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

fn rows(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}
