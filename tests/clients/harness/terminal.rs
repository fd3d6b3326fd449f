//! A client's terminal UI, in a tmux server that belongs to the test.

use std::path::Path;
use std::time::Duration;

use super::{Script, Step, World, eventually};

pub struct Terminal<'a> {
    world: &'a World,
    pane: String,
}

impl<'a> Terminal<'a> {
    pub fn open(world: &'a World, dir: &Path, command: &[&str]) -> Self {
        Self::of_size(world, dir, command, [160, 100])
    }

    pub fn of_size(world: &'a World, dir: &Path, command: &[&str], size: [u16; 2]) -> Self {
        let (dir, [columns, rows]) = (dir.to_str().unwrap(), size.map(|it| it.to_string()));
        // With `env`, no shell or login profile comes between tmux and the program.
        let new = ["new-session", "-d", "-x", &columns, "-y", &rows, "-c", dir, "-PF", "#{pane_id}", "env"];
        Self { world, pane: tmux(world, &[&new, command].concat()).trim().to_owned() }
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait(text, true);
    }

    #[track_caller]
    pub fn wait_until_gone(&self, text: &str) {
        self.wait(text, false);
    }

    #[track_caller]
    fn wait(&self, text: &str, is_shown: bool) {
        eventually(|| {
            let screen = self.screen();
            if screen.contains(text) == is_shown { Ok(()) } else { Err(format!("{text:?} on this screen:\n{screen}")) }
        });
    }

    pub fn screen(&self) -> String {
        tmux(self.world, &["capture-pane", "-p", "-t", &self.pane])
    }

    /// The screen with the escape sequences for its colours.
    pub fn styled_screen(&self) -> String {
        tmux(self.world, &["capture-pane", "-ep", "-t", &self.pane])
    }

    /// The value of one of tmux's formats.
    pub fn property(&self, name: &str) -> String {
        tmux(self.world, &["display-message", "-p", "-t", &self.pane, &format!("#{{{name}}}")]).trim().into()
    }

    pub fn resize(&self, size: [u16; 2]) {
        let [columns, rows] = size.map(|it| it.to_string());
        tmux(self.world, &["resize-window", "-t", &self.pane, "-x", &columns, "-y", &rows]);
    }

    pub fn type_text(&self, text: &str) {
        tmux(self.world, &["send-keys", "-l", "-t", &self.pane, text]);
    }

    pub fn paste(&self, text: &str) {
        tmux(self.world, &["set-buffer", text, ";", "paste-buffer", "-p", "-t", &self.pane]);
    }

    /// Presses keys, by tmux's names for them with spaces between.
    pub fn press(&self, keys: &str) {
        tmux(self.world, &["send-keys", "-t", &self.pane].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
    }

    /// Pastes a line and sends it. Typed this fast, it would be taken for a paste that includes the Enter.
    #[track_caller]
    pub fn submit(&self, line: &str) {
        self.paste(line);
        self.wait_for(line);
        self.press("Enter");
    }

    /// Starts a turn. Some clients take an Enter that comes soon after a paste for a new line, so it is pressed again.
    #[track_caller]
    pub fn begin(&self, script: &Script) {
        self.submit(&script.prompt);
        eventually(|| {
            std::thread::sleep(Duration::from_millis(500));
            if script.has_begun() {
                return Ok(());
            }
            self.press("Enter");
            Err(self.screen())
        });
    }

    /// One turn. The model's last words show before its stop hook runs, so this waits for ahub to see the end too.
    #[track_caller]
    pub fn play(&self, steps: impl IntoIterator<Item = Step>) -> Script {
        let script = self.world.script(steps);
        self.submit(&script.prompt);
        self.wait_for(&script.ending);
        eventually(|| {
            let turns = self.world.turns();
            if turns.contains("running") { Err(turns) } else { Ok(script.clone()) }
        })
    }
}

fn tmux(world: &World, args: &[&str]) -> String {
    world.run(world.command("tmux", &world.root).args(["-f", "/dev/null", "-S", "tmux.sock"]).args(args))
}
