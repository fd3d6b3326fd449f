//! `ahub console` in a real terminal.

use std::fmt::Write;

use insta::assert_snapshot;
use regex::Regex;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::harness::{Terminal, World, claude, eventually, isolated};

/// It says afterwards whether the terminal's modes are as they were.
const SHELL: &str = r#"before=$(stty -g); sh -c 'echo $$ > ~/pid; exec ahub console'; code=$?
[ "$(stty -g)" = "$before" ] && echo "restored after exit $code"; cat"#;

fn open<'a>(world: &'a World, variables: &[&str], size: [u16; 2]) -> Terminal<'a> {
    let console = Terminal::of_size(world, &world.repo, &[variables, &["sh", "-c", SHELL]].concat(), size);
    console.wait_for("Stream");
    console
}

fn enter(console: &Terminal<'_>, line: &str) {
    console.type_text(line);
    console.press("Enter");
}

/// A key that follows Esc too closely would be read as Alt and that key.
#[track_caller]
fn escape(console: &Terminal<'_>) {
    console.press("Escape");
    console.wait_until_gone("Esc ");
}

/// Two captures that agree, so that no draw is half done, with the times of day taken out.
#[track_caller]
fn picture(console: &Terminal<'_>) -> String {
    let screen = eventually(|| Some(console.screen()).filter(|it| *it == console.screen()).ok_or_else(String::new));
    Regex::new(r"\d\d:\d\d:\d\d").unwrap().replace_all(&screen, "hh:mm:ss").into()
}

#[track_caller]
fn assert_restored(console: &Terminal<'_>) {
    console.wait_for("restored after exit 0");
    assert_eq!([console.property("alternate_on"), console.property("cursor_flag")], ["0", "1"]);
}

/// Returns the screen as it is once a little work has been done.
fn a_working_day(world: &World, size: [u16; 2]) -> String {
    world.ahub(&["settings", "set", "signals.pii_patterns", "patient"]);
    world.ahub(&["settings", "set", "task_sweep.desktop", "false"]);
    world.ahub(&["up"]);
    let console = open(world, &[], size);
    console.wait_for("Nobody is here yet");
    console.wait_for("No open tasks");

    enter(&console, "task propose 'Translate 日本語 #1'");
    console.wait_for("ready to be claimed");
    world.ahub(&["task", "propose", "File patient Zebedee"]);
    world.ahub(&["--as", "ada", "task", "accept", "1"]);
    world.ahub(&["--as", "ada", "say", "@user", "\u{1b}[2J\u{1b}]2;taken\u{7}Started"]);
    console.wait_for("Started");
    console.type_text("@a");
    console.press("Tab");
    console.paste("it's \"fine\"\nquit");
    console.wait_for("@ada it's \"fine\"↵quit");
    console.press("Enter");
    console.wait_for("Message 2 is queued");
    console.wait_for("> quit");
    console.wait_for("1 message waiting");
    assert_eq!(world.ahub_json(&["queue", "show", "2.1"])["text"], "it's \"fine\"\nquit");
    assert_ne!(console.property("pane_title"), "taken");
    let day = picture(&console);
    let framed = day.lines().filter(|line| line.starts_with(['│', '╭', '╰']));
    assert!(framed.map(UnicodeWidthStr::width).all(|width| width == usize::from(size[0])), "{day}");

    // A task that is open follows what happens to it, and a private one stays a stub.
    console.press("Tab Tab Enter");
    console.wait_for("Task 1: Translate 日本語 #1");
    world.ahub(&["--as", "ada", "task", "checkpoint", "1", "Half of it is done"]);
    console.wait_for("Half of it is done");
    enter(&console, "task show 2");
    console.wait_for("Task 2: [pii]");
    assert!(!console.screen().contains("Zebedee"));
    escape(&console);

    // A line that is refused is there to be put right, and an earlier one to be used again.
    enter(&console, "task accept 9");
    console.wait_for("error: there is no task 9");
    console.wait_for("› task accept 9");
    console.press("C-c Up Up");
    console.wait_for("› task show 2");
    console.press("C-c ?");
    console.wait_for("Send a message");
    escape(&console);
    console.press("C-c");
    assert_restored(&console);
    day
}

#[test]
fn at_80_columns() {
    isolated(|world| {
        assert_snapshot!(a_working_day(world, [80, 24]), @r#"
     ahub repo                                                   1 message in inbox
    ╭ Peers ───────────────────────────────────────────────────────────────────────╮
    │ ada  idle  on 1 · 1 message waiting                                          │
    ╰──────────────────────────────────────────────────────────────────────────────╯
    ╭ Board ───────────────────────────────────────────────────────────────────────╮
    │ 1  in_progress  ada  Translate 日本語 #1                                     │
    │ 2  proposed     -    [pii]                                                   │
    ╰──────────────────────────────────────────────────────────────────────────────╯
    ╭ Stream ──────────────────────────────────────────────────────────────────────╮
    │ hh:mm:ss task     user proposed task 1 "Translate 日本語 #1"                 │
    │ hh:mm:ss task     user proposed task 2 "[pii]"                               │
    │ hh:mm:ss peer     ada joined the roster                                      │
    │ hh:mm:ss task     ada claimed task 1 "Translate 日本語 #1"                   │
    │ hh:mm:ss message  ada sent message 1 to user                                 │
    │                   > \u{1b}[2J\u{1b}]2;taken\u{7}Started                      │
    │ hh:mm:ss message  user sent message 2 to ada                                 │
    │                   > it's "fine"                                              │
    │                   > quit                                                     │
    │                                                                              │
    ╰──────────────────────────────────────────────────────────────────────────────╯
     Message 2 is queued.
       ada (it cannot be woken, and gets the message when it reads its inbox)
     › @peer and a message, or a command
     Tab panes   PgUp scroll   ↑ history   ? help   Ctrl-C quit
    "#)
    });
}

#[test]
fn at_200_columns() {
    isolated(|world| {
        assert_snapshot!(a_working_day(world, [200, 24]), @r#"
     ahub repo                                                                                                                                                                           1 message in inbox
    ╭ Peers ─────────────────────────────────────────────────────────────────────────────────╮╭ Stream ────────────────────────────────────────────────────────────────────────────────────────────────────╮
    │ ada  idle  on 1 · 1 message waiting                                                    ││ hh:mm:ss task     user proposed task 1 "Translate 日本語 #1"                                               │
    ╰────────────────────────────────────────────────────────────────────────────────────────╯│ hh:mm:ss task     user proposed task 2 "[pii]"                                                             │
    ╭ Board ─────────────────────────────────────────────────────────────────────────────────╮│ hh:mm:ss peer     ada joined the roster                                                                    │
    │ 1  in_progress  ada  Translate 日本語 #1                                               ││ hh:mm:ss task     ada claimed task 1 "Translate 日本語 #1"                                                 │
    │ 2  proposed     -    [pii]                                                             ││ hh:mm:ss message  ada sent message 1 to user                                                               │
    │                                                                                        ││                   > \u{1b}[2J\u{1b}]2;taken\u{7}Started                                                    │
    │                                                                                        ││ hh:mm:ss message  user sent message 2 to ada                                                               │
    │                                                                                        ││                   > it's "fine"                                                                            │
    │                                                                                        ││                   > quit                                                                                   │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    │                                                                                        ││                                                                                                            │
    ╰────────────────────────────────────────────────────────────────────────────────────────╯╰────────────────────────────────────────────────────────────────────────────────────────────────────────────╯
     Message 2 is queued.
       ada (it cannot be woken, and gets the message when it reads its inbox)
     › @peer and a message, or a command
     Tab panes   PgUp scroll   ↑ history   ? help   Ctrl-C quit
    "#)
    });
}

#[test]
fn a_request_is_shown_whole_before_it_can_be_allowed() {
    isolated(|world| {
        world.ahub(&["settings", "set", "task_sweep.desktop", "false"]);
        world.ahub(&["claude", "--mode", "headless"]);
        let console = open(world, &[], [80, 24]);
        let long = format!("touch first{}\ntouch last", "\ntrue".repeat(40));
        let script = world.script(["touch denied", &long, "touch elsewhere"].map(claude::shell));
        enter(&console, &format!("@claude {}", script.prompt));
        console.wait_for("claude: touch denied");
        console.press("Tab Enter");
        console.wait_for("│ touch denied");
        console.paste("y");
        console.wait_for("› y");
        console.press("n");
        console.wait_for("claude: touch first");

        console.press("C-c Tab Enter");
        console.wait_for("read to the end");
        console.press("y End");
        console.wait_for("│ touch last");
        console.press("y");
        console.wait_for("claude: touch elsewhere");

        console.press("Tab Enter");
        console.wait_for("│ touch elsewhere");
        let id = Regex::new(r"Request (\d+)").unwrap().captures(&console.screen()).unwrap()[1].to_owned();
        world.ahub(&["permit", &id, "deny"]);
        console.wait_for("has been answered elsewhere");
        script.heard(3);
        assert_eq!(world.git(&["status", "--porcelain"]), "?? first\n?? last\n");
    });
}

#[test]
fn a_large_board_and_a_long_stream_scroll_at_any_size_and_with_no_colour() {
    isolated(|world| {
        let issue = |mut all: String, n| {
            writeln!(all, "{}", json!({"id": format!("b-{n}"), "title": format!("Item {n}."), "status": "open"}))
                .unwrap();
            all
        };
        std::fs::write(world.root.join("issues"), (1..=10_000).fold(String::new(), issue)).unwrap();
        world.ahub(&["import", "beads", "../issues"]);
        let console = open(world, &["NO_COLOR=1"], [80, 24]);
        console.wait_for("Item 1.");
        world.ahub(&["backlog", "pull", "9000"]);
        world.ahub(&["--as", "ada", "task", "accept", "9000"]);
        console.wait_for("9000  in_progress  ada  Item 9000.");
        assert!(!Regex::new(r"[\[;]3[0-8][;m]").unwrap().is_match(&console.styled_screen()));

        console.press("Tab Tab End");
        console.wait_for("200 of 400+");
        console.press("Tab");
        console.wait_for("┏ Stream");
        console.press("Home");
        console.wait_for("more below");
        world.ahub(&["say", "[FYI] The newest"]);
        console.press("End");
        console.wait_for("The newest");
        console.resize([30, 5]);
        console.wait_for("needs 40 columns");
        for size in [[40, 12], [200, 50]] {
            console.resize(size);
            eventually(|| {
                let screen = console.screen();
                screen
                    .lines()
                    .any(|it| it.ends_with('┓') && it.width() == usize::from(size[0]))
                    .then_some(())
                    .ok_or(screen)
            });
        }
        console.wait_for("Item 9000.");

        world.run(world.command("sh", &world.home).args(["-c", "kill $(cat pid)"]));
        assert_restored(&console);
    });
}
