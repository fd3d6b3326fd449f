//! One scenario for all seven clients, however they are started: claim, edit, warning, mail with its receipt, undo.

use serde_json::{Value, json};

use crate::harness::{Agent, Running, Script, Step, World, codex, eventually};

const ORIGINAL: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n";
const WARNING: &str = r#"ada has uncommitted changes in a.txt (line 1) for task 1 "Start in Spanish""#;
/// A word that only the reply to a claim has.
const CLAIMED: &str = "open_children";
const MAIL: &str = "Mind the first line";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Terminal,
    OnePrompt,
    Headless,
}

/// ada has a task and a change in the file that the agent is about to edit.
fn set_up(world: &World, agent: Agent) {
    agent.install(world);
    world.commit(&[("a.txt", ORIGINAL)]);
    world.ahub(&["init"]);
    if agent == Agent::Codex {
        codex::trust(world);
    }
    world.ahub(&["--as", "ada", "task", "propose", "Start in Spanish", "--owner", "me"]);
    world.ahub(&["--as", "ada", "run", "--", "sh", "-c", "sed s/one/uno/ a.txt > new && mv new a.txt"]);
}

/// `start` gives the agent its prompt. It returns the process, if that ends with the turn.
fn scenario(world: &World, agent: Agent, mode: Mode, start: impl FnOnce(&Script) -> Option<Running>) {
    let (name, path) = (agent.name(), world.repo.join("a.txt"));
    // Kimi Code's model hears nothing during a turn but refusals. So it is refused once, and its mail comes at the end.
    let is_refused = agent == Agent::Kimi;
    // Headless, Gemini CLI runs no hook around a call, so its warning comes at the end too.
    let is_warned_late = agent == Agent::Gemini && mode == Mode::Headless;
    let hears_late = is_refused || is_warned_late;
    let edit = agent.edit(&path, "nine", "neun");
    let claim = agent.mcp("hub_task_propose", json!({"title": "End in German", "owner": "me"}));
    // Some clients take a prompt before their MCP servers have started.
    let mut steps = vec![Step::RepeatUntil(CLAIMED, claim.into()), agent.read(&path), edit.clone()];
    steps.extend(is_refused.then_some(edit));
    // Headless Codex is steered, which makes it drop the reply that is under way and ask again.
    let is_steered = agent == Agent::Codex && mode == Mode::Headless;
    steps.push(Step::Hold);
    steps.extend(is_steered.then(|| Step::RepeatUntil(MAIL, agent.read(&path).into())));
    steps.push(agent.shell("echo zehn > b.txt"));
    let in_code_mode = agent == Agent::Codex && mode == Mode::Terminal;
    let script = world.script(steps.into_iter().map(|it| if in_code_mode { codex::in_code_mode(it) } else { it }));
    let process = start(&script);
    let finish = || process.map(|process| process.expect_exit(0));

    assert_eq!(script.primed_as(), [name], "{}", script.heard(0));
    let edited = script.hears(CLAIMED) + 2;
    assert!(is_warned_late || is_steered || script.told(edited).contains(WARNING), "{}", script.heard(edited));
    script.heard(edited + usize::from(is_refused));
    assert_eq!(world.owners(), ["ada", name]);

    let send = || world.ahub_json(&["--as", "ada", "say", &format!("@{name}"), &format!("[IMPORTANT] {MAIL}")]);
    // `kimi -p` exits without waiting for its stop hook, so its mail waits for the next prompt.
    let skips_stop = hears_late && mode == Mode::OnePrompt;
    let (sent, heard) = if skips_stop {
        script.release();
        finish();
        let (sent, next) = (send(), world.script([]));
        world.run(world.command(name, &world.repo).args(["--continue", "-p", &next.prompt]));
        (sent, next.heard(0))
    } else {
        let (late, sent) = (hears_late.then(|| world.script_on(MAIL, [])), send());
        script.release();
        let heard = late.map_or_else(|| script.heard(script.hears(MAIL)), |late| late.heard(0));
        finish();
        (sent, heard)
    };
    assert!(heard.contains("from ada") && heard.contains(MAIL), "{heard}");
    assert!(!is_warned_late || heard.contains(WARNING), "{heard}");
    if is_steered {
        script.hears(WARNING);
    }
    await_receipt(world, &sent, if skips_stop { "accepted" } else { "completed" });

    let turns = if skips_stop { world.turns().replace("interrupted", "completed") } else { world.turns() };
    let mine: Vec<_> = turns.lines().filter(|turn| turn.starts_with(name) && !turn.ends_with("[]")).collect();
    assert_eq!(mine, [format!("{name}, task 2, completed in .: [a.txt b.txt]")], "{turns}");
    assert_eq!(world.read("a.txt"), ORIGINAL.replace("one", "uno").replace("nine", "neun"));
    world.ahub(&["undo", "2", "--yes"]);
    assert_eq!(world.read("a.txt"), ORIGINAL.replace("one", "uno"));
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n");
}

/// Waits for a delivery to have had this state, and for the end of the turn that read it.
#[track_caller]
fn await_receipt(world: &World, sent: &Value, state: &str) {
    let delivery = format!("{}.1", sent["id"].as_str().unwrap());
    eventually(|| {
        let (shown, turns) = (world.ahub_json(&["queue", "show", &delivery]), world.turns());
        let is_done = shown["history"].as_array().unwrap().iter().any(|step| step["state"] == state)
            && !turns.contains("running");
        if is_done { Ok(()) } else { Err(format!("{shown}\n{turns}{}", world.ahub(&["logs"]))) }
    });
}

fn with_one_prompt(world: &World, agent: Agent) {
    set_up(world, agent);
    scenario(world, agent, Mode::OnePrompt, |script| Some(agent.start(world, script)));
}

fn in_a_terminal(world: &World, agent: Agent) {
    set_up(world, agent);
    world.ahub(&["up"]);
    let terminal = agent.open(world);
    scenario(world, agent, Mode::Terminal, |script| {
        terminal.begin(script);
        None
    });

    // Mail wakes an idle session or, where `status` says that it cannot, comes with the next prompt.
    let is_wakeable = !matches!(agent, Agent::Kimi | Agent::Gemini);
    eventually(|| {
        let status = world.ahub_json(&["status"]);
        let peer = status["peers"].as_array().unwrap().iter().find(|peer| peer["name"] == agent.name()).unwrap();
        if peer["state"] == "idle" && peer["wakeable"] == is_wakeable { Ok(()) } else { Err(status.to_string()) }
    });
    let script = world.script([]);
    let text = if is_wakeable { &script.prompt } else { "Are you there?" };
    let sent = world.ahub_json(&["say", &format!("@{}", agent.name()), text]);
    if !is_wakeable {
        terminal.begin(&script);
    }
    assert!(script.heard(0).contains(text), "{}", script.heard(0));
    await_receipt(world, &sent, "completed");
}

fn headless(world: &World, agent: Agent) {
    set_up(world, agent);
    world.ahub(&["up"]);
    world.ahub(&[agent.name(), "--mode", "headless", "--unattended"]);
    let to = format!("@{}", agent.name());
    scenario(world, agent, Mode::Headless, |script| {
        world.ahub(&["say", &to, &script.prompt]);
        None
    });

    // What it says last goes to whoever started the turn.
    let script = world.script([]);
    world.ahub(&["say", &to, &script.prompt]);
    eventually(|| {
        Some(world.ahub(&["inbox"])).filter(|mail| mail.contains(&script.ending)).ok_or_else(|| world.turns())
    });
    world.ahub(&["stop", agent.name()]);
}

macro_rules! conformance {
    ($($module:ident: $agent:ident),*) => {$(
        mod $module {
            use crate::harness::{Agent, isolated};

            #[test]
            fn with_one_prompt() {
                isolated(|world| super::with_one_prompt(world, Agent::$agent));
            }

            #[test]
            fn in_a_terminal() {
                isolated(|world| super::in_a_terminal(world, Agent::$agent));
            }

            #[test]
            fn headless() {
                isolated(|world| super::headless(world, Agent::$agent));
            }
        }
    )*};
}

conformance!(claude: Claude, codex_cli: Codex, kimi: Kimi, qwen: Qwen, gemini: Gemini, opencode: Opencode, pi: Pi);
