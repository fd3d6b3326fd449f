//! `ahub console`: the stream, peers, board and approvals in one terminal.
//!
//! One loop owns the [`App`] and the screen. Keys, signals, the hub's changes and commands' replies reach it as
//! [`Event`]s from threads of their own, so that nothing slow ever holds up a key.

mod app;
mod command;
mod draw;
mod help;
mod input;
mod list;
mod observer;
mod pager;
mod panes;
mod stream;
mod terminal;
mod text;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::mpsc::{self, Sender};

use app::{App, Effect};
use observer::{Observer, Snapshot};
use ratatui::crossterm::event;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use terminal::Screen;

use crate::hub::{Access, Caller, Daemon, Error, Hub, Result};
use crate::sys::Context;

/// A [`Hub`] stays on its thread and keeps the settings that it read, so each job opens its own.
#[derive(Clone)]
pub struct Opener {
    pub dir: PathBuf,
    pub daemon: fn() -> Rc<dyn Daemon>,
}

impl Opener {
    fn open(&self) -> Result<Hub> {
        Hub::open(&self.dir, Caller::Person, (self.daemon)())
    }
}

enum Event {
    Terminal(event::Event),
    Observed(Result<Snapshot, String>),
    Replied(command::Outcome),
    Quit,
}

pub fn run(hub: &Hub, opener: &Opener, in_color: bool) -> Result<()> {
    hub.authorize("console", Access::Person)?;
    if !io::stdin().is_terminal()
        || !io::stdout().is_terminal()
        || std::env::var_os("TERM").is_some_and(|it| it == "dumb")
    {
        return Err(Error::invalid(
            "the console needs a terminal",
            "from a script, use `ahub tail` or `ahub status --json`",
        ));
    }
    let (events, incoming) = mpsc::channel();
    let observer = Observer::start(hub, opener.clone(), events.clone())?;
    quit_on_signals(events.clone())?;
    let mut screen = Screen::enter(in_color).doing("take over the terminal")?;
    read_keys(events.clone());

    let top = hub.project().main_top().unwrap_or(&hub.project().common_dir);
    let mut app = App::new(&top.file_name().unwrap_or_default().to_string_lossy());
    while let Ok(first) = incoming.recv() {
        for event in std::iter::once(first).chain(incoming.try_iter()) {
            // A command may have run git, whose hooks and prompts write where they like.
            let is_spoilt = matches!(event, Event::Replied(_));
            let effect = app.handle(event);
            if is_spoilt || matches!(effect, Some(Effect::Repaint)) {
                screen.forget().doing("draw the console")?;
                observer.look_again();
            }
            match effect {
                Some(Effect::Quit) => return Ok(()),
                Some(Effect::Run(job)) => job.spawn(opener.clone(), events.clone()),
                Some(Effect::Repaint) | None => {}
            }
        }
        observer.attend_to(app.interest());
        screen.draw(|frame| draw::frame(frame, &mut app)).doing("draw the console")?;
    }
    Ok(())
}

fn read_keys(events: Sender<Event>) {
    std::thread::spawn(move || {
        while event::read().is_ok_and(|event| events.send(Event::Terminal(event)).is_ok()) {}
        let _ = events.send(Event::Quit);
    });
}

fn quit_on_signals(events: Sender<Event>) -> Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM]).doing("handle signals")?;
    std::thread::spawn(move || signals.forever().all(|_| events.send(Event::Quit).is_ok()));
    Ok(())
}
