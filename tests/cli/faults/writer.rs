//! One agent that writes to the board, edits files and undoes its turns, and whose commands are killed at random.
//!
//! Every line that it writes is unique, so what an undo may remove is known without asking ahub.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Output, Session, TestEnv};

/// Begins every text that is looked for in the log.
pub const MARK: &str = "mark-";
const KILL_RATE: f64 = 0.05;

/// A file, and the lines that it should have.
pub struct File {
    path: String,
    on_disk: PathBuf,
    lines: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub operations: usize,
    pub kills: usize,
    pub refused_for_space: usize,
    pub undone: usize,
    pub undos_refused: usize,
}

/// With the lines that it added to the writer's own file and to the shared one.
struct Turn {
    id: String,
    lines: [Vec<String>; 2],
}

pub struct Writer<'a> {
    env: &'a TestEnv,
    session: Session,
    random: Rng,
    name: String,
    /// Its own, and one that it shares. Each is held for a whole tool call or undo, since two programs that write one
    /// file at once lose lines without ahub's help.
    files: [&'a Mutex<File>; 2],
    usual_time: Duration,
    marks: usize,
    turns: Vec<Turn>,
    open_task: Option<(String, String)>,
    pub acknowledged: Vec<String>,
    pub cancelled: Vec<String>,
    pub tally: Tally,
}

impl<'a> std::iter::Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |all, one| Self {
            operations: all.operations + one.operations,
            kills: all.kills + one.kills,
            refused_for_space: all.refused_for_space + one.refused_for_space,
            undone: all.undone + one.undone,
            undos_refused: all.undos_refused + one.undos_refused,
        })
    }
}

/// Sessions are named in the order in which they start.
fn name_of(number: usize) -> String {
    if number == 0 { "claude".into() } else { format!("claude-{}", number + 1) }
}

impl File {
    pub fn new(env: &TestEnv, path: String) -> Self {
        Self { lines: env.read(&path).lines().map(Into::into).collect(), on_disk: env.path(&path), path }
    }

    fn read(&self) -> Vec<String> {
        fs::read_to_string(&self.on_disk).unwrap().lines().map(Into::into).collect()
    }

    /// Whole or not at all, whatever room the disk has.
    fn save(&mut self, lines: Vec<String>, staged: &Path) -> bool {
        assert_eq!(self.read(), self.lines, "{} changed by itself", self.path);
        let is_saved =
            fs::write(staged, lines.join("\n") + "\n").and_then(|()| fs::rename(staged, &self.on_disk)).is_ok();
        if is_saved {
            self.lines = lines;
        }
        is_saved
    }

    /// Whether any of `lines` has gone. Nothing else may have changed.
    #[track_caller]
    fn has_lost(&mut self, lines: &[String], undo: &Output) -> bool {
        let (now, len) = (self.read(), self.lines.len());
        self.lines.retain(|line| !lines.contains(line) || now.contains(line));
        assert_eq!(now, self.lines, "{} after taking back {lines:?}: {undo}", self.path);
        now.len() < len
    }
}

impl<'a> Writer<'a> {
    pub fn new(env: &'a TestEnv, number: usize, files: [&'a Mutex<File>; 2], seed: u64) -> Self {
        Self {
            env,
            session: env.claude(&format!("w{number}")),
            random: Rng::with_seed(seed * 1000 + number as u64),
            name: name_of(number),
            files,
            usual_time: Duration::from_millis(10),
            marks: 0,
            turns: Vec::new(),
            open_task: None,
            acknowledged: Vec::new(),
            cancelled: Vec::new(),
            tally: Tally::default(),
        }
    }

    /// An operation is one command, or one tool call with its hooks.
    pub fn work(&mut self, operations: usize) {
        let goal = self.tally.operations + operations;
        while self.tally.operations < goal {
            match self.random.u8(..10) {
                0..4 => self.propose_or_cancel(),
                4 | 5 => self.send(),
                6 | 7 => self.take_turn(),
                _ => self.undo(),
            }
        }
    }

    fn mark(&mut self) -> String {
        self.marks += 1;
        format!("{MARK}{}-{}", self.session.id, self.marks)
    }

    fn run(&mut self, args: &[&str], input: &[u8], kill_rate: f64) -> Output {
        let (shell, started) = (self.session.shell(), Instant::now());
        let mut child = shell.spawn(args, input);
        let is_doomed = self.random.f64() < kill_rate;
        if is_doomed {
            std::thread::sleep(self.usual_time.mul_f64(self.random.f64()));
            child.kill().unwrap();
        }
        let output = shell.finish(child);
        if !is_doomed {
            self.usual_time = started.elapsed();
        }
        self.tally.kills += usize::from(output.code.is_none());
        output
    }

    /// `None` if it was killed or found no room.
    fn command(&mut self, args: &[&str], kill_rate: f64) -> Option<Output> {
        let output = self.run(&[&["--json"], args].concat(), b"", kill_rate);
        self.tally.operations += 1;
        if output.code == Some(3) {
            assert!(output.stderr.contains("No space left"), "{args:?}: {output}");
            self.tally.refused_for_space += 1;
        }
        Some(output).filter(|it| it.code.is_some_and(|code| code != 3))
    }

    /// As an agent would, until there is an answer.
    fn insist(&mut self, args: &[&str], kill_rate: f64) -> Output {
        loop {
            match self.command(args, kill_rate) {
                Some(output) => return output,
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// Says whether it ran to its end.
    fn hook(&mut self, event: &str, fields: Value) -> bool {
        let output = self.run(&["hook", "claude"], &self.session.payload(event, fields), KILL_RATE);
        assert!(output.code.is_none_or(|code| code == 0) && output.stderr.is_empty(), "{event}: {output}");
        output.code.is_some()
    }

    fn propose_or_cancel(&mut self) {
        let mark = self.mark();
        if let Some((id, title)) = self.open_task.take() {
            let output = self.env.ahub(&["task", "cancel", &id, "--reason", &mark]);
            self.tally.operations += 1;
            if output.code == Some(0) {
                self.cancelled.push(title);
                self.acknowledged.push(mark);
            }
        } else {
            let task = self.insist(&["task", "propose", &mark, "--key", &mark], KILL_RATE).json();
            self.open_task = Some((task["id"].as_str().unwrap().into(), mark.clone()));
            self.acknowledged.push(mark);
        }
    }

    fn send(&mut self) {
        let (mark, other) = (self.mark(), format!("@{}", name_of(self.random.usize(..super::WRITERS))));
        // Mail to oneself is refused.
        if self.command(&["say", &other, &mark], KILL_RATE).is_some_and(|it| it.code == Some(0)) {
            self.acknowledged.push(mark);
        }
    }

    fn take_turn(&mut self) {
        self.session.next_prompt();
        self.hook("UserPromptSubmit", json!({"prompt": "go"}));
        let lines = self.files.map(|file| self.add_line(&mut file.lock().unwrap()));
        // Where a hook was lost, this is still the turn before.
        let turns = self.env.json(&["turns", &self.name, "--limit", "20"]);
        let latest = turns["turns"].as_array().unwrap().iter().find(|turn| turn["undoes"] == json!([]));
        if let Some(id) = latest.and_then(|turn| turn["id"].as_str()) {
            let id = id.to_owned();
            let mut turn = self.turns.pop_if(|last| last.id == id).unwrap_or(Turn { id, lines: Default::default() });
            turn.lines.iter_mut().zip(lines).for_each(|(all, new)| all.extend(new));
            self.turns.push(turn);
        }
        self.hook("Stop", json!({"stop_hook_active": false}));
    }

    /// With the edit tool, or a command that may or may not name the file.
    fn add_line(&mut self, file: &mut File) -> Option<String> {
        let (line, staged) = (self.mark(), self.env.root.join(&self.session.id));
        let (mut lines, original) = (file.lines.clone(), file.lines.join("\n") + "\n");
        lines.insert(self.random.usize(..=lines.len()), line.clone());
        let (tool, input) = match self.random.u8(..3) {
            0 => ("Write", json!({"file_path": file.on_disk, "content": lines.join("\n") + "\n"})),
            1 => ("Bash", json!({"command": format!("sed -i -f script {}", file.path)})),
            _ => ("Bash", json!({"command": "./generate"})),
        };
        let mut call = json!({"tool_name": tool, "tool_use_id": line, "tool_input": input});
        self.tally.operations += 1;
        // A change made after its pre hook was killed is one that nothing announced, like the person's.
        while !self.hook("PreToolUse", call.clone()) {}
        let is_saved = file.save(lines, &staged);
        call["tool_response"] = json!({"originalFile": original});
        self.hook(if is_saved { "PostToolUse" } else { "PostToolUseFailure" }, call);
        is_saved.then_some(line)
    }

    fn undo(&mut self) {
        if self.turns.len() < 2 {
            return;
        }
        let turn = self.turns.remove(self.random.usize(self.turns.len().saturating_sub(4)..self.turns.len() - 1));
        let (mut files, attempts) = (self.files.map(|file| file.lock().unwrap()), self.tally.operations);
        // One that was cut short is put right by the next.
        let output = self.insist(&["undo", &turn.id, "--yes"], KILL_RATE * 4.0);
        let is_retry = self.tally.operations > attempts + 1;
        let gone = [0, 1].map(|at| files[at].has_lost(&turn.lines[at], &output));
        if output.code != Some(0) {
            assert!(is_retry || !gone.contains(&true), "a refused undo changed a file: {output}");
            self.tally.undos_refused += 1;
            return;
        }
        let reply = output.json();
        for (path, is_gone) in files.iter().map(|file| &file.path).zip(gone) {
            let entry = reply["files"].as_array().unwrap().iter().find(|file| file["path"] == **path);
            let is_reported = entry.is_some_and(|it| !it["effect"].is_null() || (is_retry && !it["left"].is_null()));
            assert!(is_reported || !is_gone, "{path} changed unreported: {reply}");
            assert!(is_gone || entry.is_none_or(|it| it["effect"].is_null()), "{path} did not change: {reply}");
        }
        self.tally.undone += usize::from(gone.contains(&true));
    }
}
