//! `ahub demo`: two scripted agents in a scratch repository, played through the real hooks and commands.

mod stage;

use serde::Serialize;
use serde_json::json;
use stage::{Actor, Stage};

use super::ui::Ui;
use crate::hub;
use crate::render::page::{ACCENT, BAD, BOLD, CAUTION, Cell, DIM, GOOD, PLAIN, Page};
use crate::sys::{Error, Result};

const CART: &str = "cart.py";
const CART_TEXT: &str = "\
def total(items):
    return sum(item.price for item in items)


def receipt(items):
    return f\"Total: {total(items)}\"
";
const SETTINGS: &str = "shop.toml";
const SETTINGS_TEXT: &str = "tax = 0.0\n";

const CLAUDES_EDIT: [&str; 2] =
    ["    return sum(item.price for item in items)", "    return sum(item.price for item in items) * (1 + TAX)"];
const CLAUDES_COMMAND: &str = "sed -i.old s/0.0/0.2/ shop.toml && rm shop.toml.old";
const CODEXS_EDIT: [&str; 2] = ["    return f\"Total: {total(items)}\"", "    return f\"Total: ${total(items):.2f}\""];

#[derive(Serialize)]
struct Scene {
    title: &'static str,
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    who: &'static str,
    action: String,
    output: String,
}

impl Step {
    fn new(actor: Actor<'_>, action: impl Into<String>, output: impl Into<String>) -> Self {
        Self { who: actor.name, action: action.into(), output: output.into() }
    }

    fn ahub(actor: Actor<'_>, args: &[&str]) -> Result<Self> {
        let typed = shlex::try_join(args.iter().copied()).expect("no argument holds a NUL");
        Ok(Self::new(actor, format!("$ ahub {typed}"), actor.ahub(args)?))
    }
}

pub fn run(ui: &Ui) -> hub::Result<()> {
    let scenes = play(&Stage::new(&[(CART, CART_TEXT), (SETTINGS, SETTINGS_TEXT)])?)?;
    ui.report(&json!({"scenes": scenes}), |page| render(page, &scenes)).map(drop)
}

fn play(stage: &Stage) -> Result<Vec<Scene>> {
    let you = stage.person();
    let (claude, codex) = (stage.agent("claude", "CLAUDE_CODE_SESSION_ID"), stage.agent("codex", "CODEX_THREAD_ID"));
    you.ahub(&["init", "--agent", "claude,codex"])?;

    let first = turn(claude, "Charge tax", || {
        let [old, new] = CLAUDES_EDIT;
        claude.call("Edit", json!({"file_path": stage.path(CART), "old_string": old, "new_string": new}), || {
            replace(stage, CLAUDES_EDIT).map(|original| json!({"originalFile": original}))
        })?;
        claude.call("Bash", json!({"command": CLAUDES_COMMAND}), || claude.sh(CLAUDES_COMMAND).map(Into::into))?;
        let edit = Step::new(claude, format!("edits {CART}"), diff(CLAUDES_EDIT));
        Ok(vec![edit, Step::new(claude, format!("$ {CLAUDES_COMMAND}"), "")])
    })?;
    check(stage.read(SETTINGS)? != SETTINGS_TEXT, "`sed` changed nothing")?;

    let second = turn(codex, "Format the receipt", || {
        let patch = format!("*** Begin Patch\n*** Update File: {CART}\n@@\n{}*** End Patch\n", diff(CODEXS_EDIT));
        let told = codex.call("apply_patch", json!({"command": patch}), || {
            replace(stage, CODEXS_EDIT).map(|_| "Success. Updated the following files:".into())
        })?;
        check(told.contains(claude.name), "Codex was not told of Claude's work")?;
        Ok(vec![Step::new(codex, format!("edits {CART}"), diff(CODEXS_EDIT)), Step::new(codex, "is told:", told)])
    })?;

    let turns = Step::ahub(you, &["turns"])?;
    let undo = Step::ahub(you, &["undo", "1", "--yes"])?;
    let [old, new] = CODEXS_EDIT;
    let is_right = stage.read(CART)? == CART_TEXT.replace(old, new) && stage.read(SETTINGS)? == SETTINGS_TEXT;
    check(is_right, "the undo did not leave just Codex's change")?;
    let left = Step::new(you, "$ git diff", you.sh("git diff | grep '^[-+]'")?);
    Ok(vec![
        Scene { title: "Claude claims a task, and changes one file with its edit tool and one with sed", steps: first },
        Scene { title: "Codex changes other lines of the same file, and hears whose work is there", steps: second },
        Scene { title: "Both turns are on record, with nothing committed", steps: vec![turns] },
        Scene {
            title: "Undoing Claude's turn removes both of its changes, and keeps Codex's",
            steps: vec![undo, left],
        },
    ])
}

/// A new session's first turn, in which it claims a task and does `work`.
fn turn(agent: Actor<'_>, task: &str, work: impl FnOnce() -> Result<Vec<Step>>) -> Result<Vec<Step>> {
    agent.hook("SessionStart", json!({"source": "startup"}))?;
    agent.hook("UserPromptSubmit", json!({"prompt": task}))?;
    let mut steps = vec![Step::ahub(agent, &["task", "propose", task, "--owner", "me"])?];
    steps.extend(work()?);
    agent.hook("Stop", json!({}))?;
    Ok(steps)
}

/// Edits the cart as a client's tool would, and returns its text from before.
fn replace(stage: &Stage, [old, new]: [&str; 2]) -> Result<String> {
    let original = stage.read(CART)?;
    stage.write(CART, &original.replace(old, new)).map(|()| original)
}

fn diff([old, new]: [&str; 2]) -> String {
    format!("-{old}\n+{new}\n")
}

fn check(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failed("finish the demo", otherwise)) }
}

fn render(page: &mut Page, scenes: &[Scene]) {
    page.styled("Two scripted agents share one work tree. The hooks, commands and git are real.", DIM);
    for (number, scene) in (1..).zip(scenes) {
        page.line("");
        page.styled(format_args!("{number}. {}", scene.title), BOLD);
        for step in &scene.steps {
            page.row([Cell::new(format_args!("   {:6}", step.who), ACCENT), (&step.action).into()]);
            for line in step.output.lines() {
                let style = match line.chars().next() {
                    Some('+') => GOOD,
                    Some('-') => BAD,
                    Some('[') => CAUTION,
                    _ => PLAIN,
                };
                page.paragraph(10, line, style);
            }
        }
    }
    page.line("");
    page.styled("The files were checked, and the scratch repository is gone.", GOOD);
    page.line("To do this with your own agents, run `ahub up` in a repository, then start `claude` or `codex`.");
}
