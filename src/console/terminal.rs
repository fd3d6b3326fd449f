//! Taking the terminal over, and giving it back however the console ends.

use std::io::{self, BufWriter, Stdout};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use ratatui::crossterm::{cursor, execute, style};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    in_color: bool,
}

impl Screen {
    pub fn enter(in_color: bool) -> io::Result<Self> {
        // A release build does not unwind, and the other threads' work would be missed in any case.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            std::process::exit(3);
        }));
        // The choice has been made. Left to `NO_COLOR`, crossterm would drop bold and dim along with the colours.
        style::force_color_output(true);
        let screen = Self { terminal: Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?, in_color };
        enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste).map(|()| screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        let drawn = self.terminal.draw(|frame| {
            draw(frame);
            if !self.in_color {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop)
    }

    /// Has the next draw paint every cell. `Terminal::clear` would ask where the cursor is, and race for the answer
    /// with the thread that reads keys.
    pub fn forget(&mut self) -> io::Result<()> {
        self.terminal.resize(self.terminal.size()?.into())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.terminal.show_cursor();
        restore();
    }
}

fn restore() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}
