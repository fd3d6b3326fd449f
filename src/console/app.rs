//! What the console holds, and what each event does to it.

use ratatui::crossterm::event::{Event as TerminalEvent, KeyCode, KeyEvent, KeyModifiers};

use super::command::{self, Command, Job, Outcome};
use super::input::Input;
use super::list::List;
use super::observer::{Interest, Snapshot};
use super::pager::{Pager, Subject};
use super::stream::Stream;
use super::text::{self, BOLD, CAUTION, DIM, Row};
use super::{Event, help};
use crate::hub::Request;
use crate::hub::board::TaskLine;
use crate::hub::crew::approvals::Permit;
use crate::hub::glance::Glance;
use crate::hub::roster::PeerView;
use crate::hub::watchdog::Problem;
use crate::model::id::TaskRef;
use crate::render;

/// The board is read this far, and further as the selection nears its end.
pub const TASKS_AT_A_TIME: usize = 200;
/// A longer reply gets the whole screen.
const MAX_REPLY_LINES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    Input,
    Problems,
    Peers,
    Board,
    Stream,
}

pub enum Effect {
    Run(Job),
    Repaint,
    Quit,
}

pub struct App {
    pub project: String,
    pub has_daemon: bool,
    pub unread: usize,
    /// Why what is shown may be out of date.
    pub fault: Option<String>,
    pub problems: List<Problem>,
    pub peers: List<PeerView>,
    pub board: List<TaskLine>,
    pub has_more_tasks: bool,
    pub stream: Stream,
    pub input: Input,
    pub focus: Focus,
    pub pager: Option<Pager>,
    /// The last short reply.
    pub reply: Vec<Row>,
    /// How many commands have yet to reply.
    pub running: usize,
    /// How wide a reply may be.
    pub width: usize,
    /// Long replies that came while something else was open.
    waiting: Vec<Pager>,
    tasks_wanted: usize,
}

impl App {
    pub fn new(project: &str) -> Self {
        Self {
            project: project.into(),
            has_daemon: false,
            unread: 0,
            fault: None,
            problems: List::new(),
            peers: List::new(),
            board: List::new(),
            has_more_tasks: false,
            stream: Stream::default(),
            input: Input::default(),
            focus: Focus::Input,
            pager: None,
            reply: Vec::new(),
            running: 0,
            width: 76,
            waiting: Vec::new(),
            tasks_wanted: TASKS_AT_A_TIME,
        }
    }

    pub fn interest(&self) -> Interest {
        let task = match self.pager.as_ref().map(|pager| &pager.subject) {
            Some(Subject::Task(id)) => Some(id.clone()),
            _ => None,
        };
        Interest { tasks: self.tasks_wanted, task }
    }

    pub fn handle(&mut self, event: Event) -> Option<Effect> {
        match event {
            Event::Terminal(TerminalEvent::Key(key)) if !key.is_release() => return self.press(key),
            // However it is worded, a paste answers no request and sends nothing.
            Event::Terminal(TerminalEvent::Paste(text)) => {
                self.focus = Focus::Input;
                self.input.insert(&text);
            }
            Event::Terminal(_) => {}
            Event::Observed(Ok(snapshot)) => self.observe(snapshot),
            Event::Observed(Err(fault)) => self.fault = Some(fault),
            Event::Replied(outcome) => self.hear(outcome),
            Event::Quit => return Some(Effect::Quit),
        }
        None
    }

    fn observe(&mut self, Snapshot { glance, entries, task }: Snapshot) {
        let Glance { status, mut problems, tasks, has_more_tasks } = glance;
        (self.has_daemon, self.unread, self.has_more_tasks) = (status.daemon.is_some(), status.mail, has_more_tasks);
        self.fault = None;
        // A request lapses in minutes, so it goes first.
        problems.sort_by_key(|problem| problem.request.is_none());
        self.problems
            .update(problems, |a, b| (a.kind, a.since, &a.peer, &a.task) == (b.kind, b.since, &b.peer, &b.task));
        self.peers.update(status.peers, |a, b| a.name == b.name);
        self.board.update(tasks, |a, b| a.id == b.id);
        self.stream.extend(entries);
        if self.focus == Focus::Problems && self.problems.items.is_empty() {
            self.focus = Focus::Input;
        }
        let Some(pager) = &mut self.pager else { return };
        let is_open = |id| self.problems.items.iter().any(|it| it.request.as_ref().is_some_and(|it| it.id == id));
        match (&pager.subject, task) {
            (Subject::Task(shown), Some((id, page))) if *shown == id => pager.replace(text::rows(&page)),
            // It stays on the screen, so that a key meant for it goes nowhere else.
            (&Subject::Request(id), _) if !is_open(id) => {
                let news = text::span(&format!("Request {id} has been answered elsewhere, or has lapsed."), CAUTION);
                *pager = Pager::new(pager.title.clone(), Subject::Text, vec![news.into()]);
            }
            _ => {}
        }
    }

    fn hear(&mut self, Outcome { title, page, refused_line }: Outcome) {
        self.running -= 1;
        if let Some(line) = refused_line.filter(|_| self.input.is_empty()) {
            self.input.replace(line);
        }
        let lines = text::rows(&page);
        if lines.len() <= MAX_REPLY_LINES
            && self.reply.is_empty()
            && lines.iter().all(|it| it.width() <= self.width * 2)
        {
            self.reply = lines;
        } else if self.pager.is_some() {
            self.waiting.push(Pager::new(title, Subject::Text, lines));
        } else {
            self.pager = Some(Pager::new(title, Subject::Text, lines));
        }
    }

    fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let request = self.pager.as_ref().and_then(|pager| match pager.subject {
            Subject::Request(id) => Some((id, pager.has_shown_end())),
            _ => None,
        });
        match (key.code, request) {
            (KeyCode::Char('l'), _) if control => return Some(Effect::Repaint),
            (KeyCode::Char('c'), _) if control && self.pager.is_some() => self.close_pager(),
            (KeyCode::Char('c' | 'd'), _) if control && self.input.is_empty() => return self.quit(),
            (KeyCode::Char('c'), _) if control => drop(self.input.replace(String::new())),
            (KeyCode::Esc, _) if self.pager.is_some() => self.close_pager(),
            (KeyCode::Esc, _) => {
                (self.focus, self.stream.below) = (Focus::Input, 0);
                self.reply.clear();
            }
            (KeyCode::Char('y'), Some((id, true))) if key.modifiers.is_empty() => return Some(self.answer(id, true)),
            (KeyCode::Char('n'), Some((id, _))) if key.modifiers.is_empty() => return Some(self.answer(id, false)),
            (code, Some(_)) => self.pager.iter_mut().for_each(|pager| pager.step(code)),
            (KeyCode::Char('?'), _) if self.input.is_empty() => {
                self.pager = Some(Pager::new("Help", Subject::Text, help::page()))
            }
            (KeyCode::F(1), _) => self.pager = Some(Pager::new("Help", Subject::Text, help::page())),
            // Typing always goes to the input line, and what is open stays in view as a guide.
            (KeyCode::Char(_) | KeyCode::Backspace | KeyCode::Delete | KeyCode::Left | KeyCode::Right, _) => {
                self.focus = Focus::Input;
                self.input.edit(key);
            }
            (KeyCode::Enter, _) if key.modifiers.is_empty() => return self.enter(),
            (KeyCode::Tab, _) if self.focus == Focus::Input && !self.input.is_empty() => self.complete(),
            (code, _) if self.pager.is_some() => self.pager.iter_mut().for_each(|pager| pager.step(code)),
            (KeyCode::Tab | KeyCode::BackTab, _) => self.cycle_focus(key.code == KeyCode::BackTab),
            _ => self.navigate(key),
        }
        None
    }

    fn navigate(&mut self, key: KeyEvent) {
        match (self.focus, key.code) {
            (Focus::Stream, code) | (Focus::Input, code @ (KeyCode::PageUp | KeyCode::PageDown)) => {
                self.stream.step(code)
            }
            (Focus::Input, _) => self.input.edit(key),
            (Focus::Problems, code) => self.problems.step(code),
            (Focus::Peers, code) => self.peers.step(code),
            (Focus::Board, code) => {
                self.board.step(code);
                if self.has_more_tasks && self.board.at + TASKS_AT_A_TIME / 2 > self.tasks_wanted {
                    self.tasks_wanted *= 2;
                }
            }
        }
    }

    fn cycle_focus(&mut self, backwards: bool) {
        let mut order = vec![Focus::Input, Focus::Problems, Focus::Peers, Focus::Board, Focus::Stream];
        order.retain(|&it| it != Focus::Problems || !self.problems.items.is_empty());
        let at = order.iter().position(|&it| it == self.focus).unwrap_or(0);
        self.focus = order[(at + if backwards { order.len() - 1 } else { 1 }) % order.len()];
        self.tasks_wanted = TASKS_AT_A_TIME;
    }

    fn complete(&mut self) {
        let peers = self.peers.items.iter().map(|peer| format!("@{}", peer.name));
        let choices = self.input.complete(peers.chain(command::names()));
        self.reply = Vec::from_iter((!choices.is_empty()).then(|| text::span(&choices.join("  "), DIM).into()));
    }

    fn enter(&mut self) -> Option<Effect> {
        match self.focus {
            Focus::Input if !self.input.is_empty() => return self.submit(),
            _ if self.pager.is_some() => self.close_pager(),
            Focus::Input | Focus::Stream => {}
            Focus::Problems => self.pager = self.problems.selected().map(pager_for),
            Focus::Board => self.pager = self.board.selected().map(|task| task_pager(task.id.clone())),
            Focus::Peers => {
                let (mention, draft) =
                    (format!("@{} ", self.peers.selected()?.name), self.input.replace(String::new()));
                self.input.replace(mention + &draft);
                self.focus = Focus::Input;
            }
        }
        None
    }

    fn submit(&mut self) -> Option<Effect> {
        let line = self.input.submit();
        self.reply.clear();
        match command::parse(&line) {
            Ok(Command::Quit) => return self.quit(),
            Ok(Command::Help) => self.pager = Some(Pager::new("Help", Subject::Text, help::page())),
            Ok(Command::Usage(usage)) => {
                self.pager =
                    Some(Pager::new("Usage", Subject::Text, text::rendered(None, |page| page.block("", &usage))));
            }
            Ok(Command::ShowTask(id)) => self.pager = Some(task_pager(id)),
            Ok(Command::Run { request, wants_patch }) => {
                // A task stays open, to show what the command does to it.
                self.pager.take_if(|pager| pager.subject == Subject::Text);
                return Some(self.run(line, request, wants_patch));
            }
            Err(err) => {
                self.reply = text::rendered(None, |page| render::error(page, &err.report()));
                self.input.replace(line);
            }
        }
        None
    }

    fn answer(&mut self, id: u64, allow: bool) -> Effect {
        self.close_pager();
        self.focus = Focus::Input;
        self.reply.clear();
        self.run(String::new(), Request::Permit(Permit { number: id, allow }), false)
    }

    fn run(&mut self, line: String, request: Request, wants_patch: bool) -> Effect {
        self.running += 1;
        Effect::Run(Job { line, request, wants_patch, width: self.width })
    }

    fn close_pager(&mut self) {
        self.pager = self.waiting.pop();
    }

    /// A command that is still running would be cut short, so that takes asking twice.
    fn quit(&mut self) -> Option<Effect> {
        let warning =
            vec![Row::from(text::span("A command is still running. Ctrl-C again quits all the same.", CAUTION))];
        (self.running == 0 || std::mem::replace(&mut self.reply, warning.clone()) == warning).then_some(Effect::Quit)
    }
}

fn task_pager(id: TaskRef) -> Pager {
    Pager::new(format!("Task {id}"), Subject::Task(id), Vec::new())
}

fn pager_for(problem: &Problem) -> Pager {
    let peer = problem.peer.as_ref().map(ToString::to_string).unwrap_or_default();
    let Some((id, Some(detail))) = problem.request.as_ref().map(|it| (it.id, it.detail.as_ref())) else {
        return Pager::new(
            "Needs you",
            Subject::Text,
            vec![text::span(&problem.text, ratatui::style::Style::new()).into()],
        );
    };
    let line = |line: &str| Row::from(vec![text::span("│ ", DIM), text::span(line, BOLD)]);
    let lines = detail.strip_suffix('\n').unwrap_or(detail).split('\n').map(line).collect();
    Pager::new(format!("Request {id}: {peer} asks for permission"), Subject::Request(id), lines)
}
