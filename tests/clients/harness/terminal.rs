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
        let dir = dir.to_str().unwrap();
        // With `env`, no shell or login profile comes between tmux and the program.
        let new = ["new-session", "-d", "-x", "160", "-y", "100", "-c", dir, "-PF", "#{pane_id}", "env"];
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

    /// Presses a key, by tmux's name for it.
    pub fn press(&self, key: &str) {
        tmux(self.world, &["send-keys", "-t", &self.pane, key]);
    }

    /// Pastes a line and sends it. Typed this fast, it would be taken for a paste that includes the Enter.
    #[track_caller]
    pub fn submit(&self, line: &str) {
        tmux(self.world, &["set-buffer", line, ";", "paste-buffer", "-p", "-t", &self.pane]);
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
