//! The property behind undo: three peers and the person edit at random, with their calls interleaved, and undoing any
//! turn either refuses and changes nothing, or removes just that turn's changes.
//!
//! Every line that is ever written is unique, so the test knows who wrote what without asking ahub.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Call, Session, TestEnv};

const FILES: [&str; 3] = ["a.txt", "b.txt", "dir/c.txt"];
const STEPS: usize = 70;

/// Each file's lines.
type Files = BTreeMap<String, Vec<String>>;

/// One peer's or the person's change to one file.
struct Deed {
    turn: Option<String>,
    path: String,
    added: Option<String>,
    removed: Option<String>,
    /// The line after the removed one at the time, which it must come before once it is restored.
    followed_by: Option<String>,
}

/// A call between its hooks.
struct Pending<'a> {
    call: Call<'a>,
    path: &'static str,
    /// For an edit tool, the line that it replaces.
    replaces: Option<String>,
    /// For a shell call, whether its command names the file.
    is_named: bool,
    new_line: String,
    response: Option<Value>,
}

struct Agent<'a> {
    session: &'a Session,
    turn: Option<String>,
    pending: Option<Pending<'a>>,
}

struct World<'a> {
    env: &'a TestEnv,
    random: Rng,
    lines_written: u32,
    deeds: Vec<Deed>,
}

fn read(env: &TestEnv) -> Files {
    let lines = |path: &str| env.read(path).lines().map(String::from).collect();
    FILES.into_iter().map(|path| (path.into(), lines(path))).collect()
}

impl World<'_> {
    fn fresh_line(&mut self) -> String {
        self.lines_written += 1;
        format!("<new {}>", self.lines_written)
    }

    fn any_file(&mut self) -> &'static str {
        FILES[self.random.usize(..FILES.len())]
    }

    /// Inserts, replaces or deletes a line.
    fn scribble(&mut self, turn: Option<&String>, path: &str, new_line: String) {
        let mut lines = read(self.env).remove(path).unwrap();
        let at = self.random.usize(..lines.len());
        let (adds, cuts) = [(true, false), (true, true), (false, true)][self.random.usize(..3)];
        let removed = (cuts && lines.len() > 3).then(|| lines.remove(at));
        let followed_by = lines.get(at).cloned();
        let added = adds.then_some(new_line);
        lines.splice(at..at, added.clone());
        self.env.write(path, lines.join("\n") + "\n");
        self.deeds.push(Deed { turn: turn.cloned(), path: path.into(), added, removed, followed_by });
    }

    /// `named` holds the files that open shell calls name.
    fn step(&mut self, agent: &mut Agent<'_>, named: &[&str]) {
        match (agent.turn.is_some(), agent.pending.take()) {
            (false, _) => {
                agent.session.prompt();
                agent.turn = self.env.json(&["turns", "--limit", "1"])["turns"][0]["id"].as_str().map(Into::into);
            }
            (true, None) if self.random.usize(..5) == 0 => {
                while agent.session.stop()["decision"] == "block" {}
                agent.turn = None;
            }
            (true, None) => agent.pending = Some(self.begin(agent.session)),
            // A command that writes a file which only another command names is taken for that one, as the docs say.
            (true, Some(it))
                if it.replaces.is_none() && !it.is_named && it.response.is_none() && named.contains(&it.path) =>
            {
                it.call.finish(Value::Null);
            }
            (true, Some(mut pending)) if pending.response.is_none() => {
                pending.response = self.act(agent.turn.as_ref(), &pending);
                // An edit whose line has gone is refused by the client, and one call in ten is interrupted.
                if pending.response.is_some() && self.random.usize(..10) > 0 {
                    agent.pending = Some(pending);
                } else {
                    agent.session.hook("PostToolBatch", json!({}));
                }
            }
            (true, Some(pending)) => drop(pending.call.finish(pending.response.unwrap())),
        }
    }

    fn begin<'a>(&mut self, session: &'a Session) -> Pending<'a> {
        let (path, new_line) = (self.any_file(), self.fresh_line());
        let replaces = self.random.bool().then(|| self.random.choice(read(self.env).remove(path).unwrap()).unwrap());
        let is_named = replaces.is_none() && self.random.bool();
        let command = if is_named { format!("./rewrite {path}") } else { "make".into() };
        let begin = || match &replaces {
            Some(old) => session.begin_edit(path, old, &new_line),
            None => session.begin_shell(&command),
        };
        let call = std::iter::repeat_with(begin).find(|call| !call.is_denied()).unwrap();
        Pending { call, path, replaces, is_named, new_line, response: None }
    }

    fn act(&mut self, turn: Option<&String>, pending: &Pending<'_>) -> Option<Value> {
        let Some(old) = &pending.replaces else {
            self.scribble(turn, pending.path, pending.new_line.clone());
            return Some(Value::Null);
        };
        let lines = read(self.env).remove(pending.path).unwrap();
        let followed_by = lines.get(lines.iter().position(|line| line == old)? + 1).cloned();
        let (added, removed) = (Some(pending.new_line.clone()), Some(old.clone()));
        self.deeds.push(Deed { turn: turn.cloned(), path: pending.path.into(), added, removed, followed_by });
        Some(pending.call.write_edit(pending.path, old, &pending.new_line))
    }

    /// Says whether the undo changed anything.
    fn check_undo(&self, turn: &str) -> bool {
        let before = read(self.env);
        let output = self.env.ahub(&["undo", turn, "--yes", "--json"]);
        let after = read(self.env);
        if output.code != Some(0) {
            assert!(output.stderr.starts_with(r#"{"error":{"code":"clash""#), "{output}");
            assert_eq!(after, before);
            return false;
        }
        let reply = output.json();
        for path in FILES {
            let deeds: Vec<_> =
                self.deeds.iter().filter(|it| it.turn.as_deref() == Some(turn) && it.path == path).collect();
            let listed = reply["files"].as_array().unwrap().iter().find(|file| file["path"] == path);
            check_file(&before[path], &after[path], &deeds, listed.is_some_and(|file| file["certain"] == true), turn);
        }
        if let Some(undo) = reply["turn"].as_str() {
            self.env.ahub(&["undo", undo, "--yes"]).success();
        }
        assert_eq!(read(self.env), before, "undoing the undo of turn {turn}");
        after != before
    }
}

fn check_file(before: &[String], after: &[String], deeds: &[&Deed], is_certain: bool, turn: &str) {
    let added: BTreeSet<_> = deeds.iter().filter_map(|deed| deed.added.as_ref()).collect();
    let removed: BTreeSet<_> = deeds.iter().filter_map(|deed| deed.removed.as_ref()).collect();
    let others = |lines: &[String]| {
        lines.iter().filter(|it| !added.contains(it) && !removed.contains(it)).cloned().collect::<Vec<_>>()
    };
    assert_eq!(others(after), others(before), "turn {turn}: everyone else's lines stay, in their order");
    let position = |line: &String| after.iter().position(|it| it == line);
    for deed in deeds {
        if let Some((restored, next)) =
            deed.removed.as_ref().and_then(position).zip(deed.followed_by.as_ref().and_then(position))
        {
            assert!(restored < next, "turn {turn}: {:?} is restored in its place", deed.removed);
        }
    }
    if is_certain {
        assert!(added.iter().all(|line| position(line).is_none()), "turn {turn}: its lines are gone from {after:?}");
        assert!(
            removed.difference(&added).all(|line| position(line).is_some()),
            "turn {turn}: what it removed is back in {after:?}"
        );
    }
}

/// Returns how many undos changed something.
fn play(seed: u64, with_daemon: bool) -> usize {
    let texts = FILES.map(|path| (1..=24).flat_map(|n| [format!("<{path} {n}>"), "\n".into()]).collect::<String>());
    let env = TestEnv::with_files(&FILES.into_iter().zip(texts.iter().map(String::as_str)).collect::<Vec<_>>());
    if with_daemon {
        env.ahub(&["up"]).success();
    }
    let sessions = [env.claude("c1"), env.claude("c2"), env.codex("x")];
    let mut agents = sessions.each_ref().map(|session| Agent { session, turn: None, pending: None });
    let mut world = World { env: &env, random: Rng::with_seed(seed), lines_written: 0, deeds: Vec::new() };

    let mut actor = 0;
    for _ in 0..STEPS {
        // Runs of steps by one actor give calls that overlap nothing as well as calls that overlap.
        if world.random.usize(..3) == 0 {
            actor = world.random.usize(..=agents.len());
        }
        let named: Vec<_> =
            agents.iter().filter_map(|it| it.pending.as_ref()).filter(|it| it.is_named).map(|it| it.path).collect();
        if let Some(agent) = agents.get_mut(actor) {
            world.step(agent, &named);
            continue;
        }
        // A save inside a shell call's window cannot be told from the command's own work, which the docs say.
        let is_in_window = agents.iter().any(|agent| agent.pending.as_ref().is_some_and(|it| it.replaces.is_none()));
        if !is_in_window {
            let (path, line) = (world.any_file(), world.fresh_line());
            world.scribble(None, path, line);
        }
        actor = world.random.usize(..agents.len());
    }
    for session in &sessions {
        while session.stop()["decision"] == "block" {}
    }
    check_snapshot(&env, &sessions[0]);
    let turns: BTreeSet<_> = world.deeds.iter().filter_map(|deed| deed.turn.clone()).collect();
    turns.iter().filter(|turn| world.check_undo(turn)).count()
}

/// The snapshot that the run has built up step by step equals the tree that git makes from nothing.
fn check_snapshot(env: &TestEnv, session: &Session) {
    session.prompt();
    session.sh("echo last > last.txt");
    while session.stop()["decision"] == "block" {}
    let turn = env.json(&["turns", "--limit", "1"])["turns"][0]["id"].take();
    let oracle = env.sh("export GIT_INDEX_FILE=../oracle; git add -A; git write-tree");
    assert_eq!(env.git(&["rev-parse", &format!("refs/ahub/turns/{}:after", turn.as_str().unwrap())]), oracle);
}

/// `AHUB_TEST_SEEDS=500` runs more.
fn seeds(first: u64) -> std::ops::Range<u64> {
    first..first + std::env::var("AHUB_TEST_SEEDS").map_or(6, |count| count.parse().unwrap())
}

fn check(first_seed: u64, with_daemon: bool) {
    let play = |seed| {
        std::thread::Builder::new()
            .name(format!("seed {seed}"))
            .spawn(move || play(seed, with_daemon))
            .unwrap()
            .join()
            .unwrap()
    };
    let applied: usize = seeds(first_seed).map(play).sum();
    assert!(
        applied >= seeds(first_seed).count(),
        "refusing everything would pass too, and only {applied} were applied"
    );
}

#[test]
fn undo_removes_just_one_turn_without_the_daemon() {
    check(0, false);
}

#[test]
fn undo_removes_just_one_turn_with_the_daemon() {
    check(1_000_000, true);
}
