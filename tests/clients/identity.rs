//! A session's hooks, tools and shell commands are one peer, and no other session's are.

use serde_json::{Value, json};

use crate::harness::{Step, World, claude, codex, isolated};

/// Each claim shows who made it, so a peer must be allowed several.
fn init_with_room(world: &World) {
    world.ahub(&["init"]);
    for peer in ["claude", "claude-2", "codex"] {
        world.ahub(&["settings", "set", &format!("tasks.wip_limits.{peer}"), "4"]);
    }
}

fn claim() -> Value {
    json!({"title": "By tool", "owner": "me"})
}

/// Claims one task by tool and one by shell, and changes a file.
fn claudes_steps(file: &str) -> [Step; 2] {
    let command = format!("ahub task propose 'By shell' --owner me && touch {file}");
    [claude::mcp("hub_task_propose", claim()), claude::shell(&command)]
}

fn codexs_steps(file: &str) -> [Step; 2] {
    [codex::mcp("hub_task_propose", claim()), codex::shell(&format!("touch {file}"))]
}

/// Who has changed what, oldest first.
fn authors(world: &World) -> Vec<String> {
    let author = |turn: &str| Some(format!("{} {}", turn.split_once(',')?.0, turn.split_once(": ")?.1));
    world.turns().lines().filter_map(author).collect()
}

#[test]
fn claude_is_one_peer_across_clear() {
    isolated(|world| {
        init_with_room(world);
        let terminal = claude::open(world);
        let first = terminal.play(claudes_steps("one"));
        terminal.submit("/clear");
        terminal.wait_until_gone(&first.ending);
        let second = terminal.play(claudes_steps("two"));
        assert_eq!(second.primed_as(), ["claude"], "a cleared session needs the primer again");
        assert_eq!(world.owners(), ["claude"; 4]);
        assert_eq!(authors(world), ["claude [one]", "claude [two]"]);
    });
}

#[test]
fn claude_is_one_peer_across_resume_and_with_its_subagent() {
    isolated(|world| {
        init_with_room(world);
        claude::run(world, &world.repo, claudes_steps("one"));
        let delegated = world.script(claudes_steps("two"));
        claude::start(world, &world.repo, &["--continue"], &world.script([claude::subagent(&delegated)]))
            .expect_exit(0);
        assert_eq!(world.owners(), ["claude"; 4]);
        assert_eq!(authors(world), ["claude [one]", "claude [two]"]);
    });
}

#[test]
fn two_claudes_at_once_are_two_peers() {
    isolated(|world| {
        init_with_room(world);
        let first = world.script([Step::Hold].into_iter().chain(claudes_steps("one")));
        let running = claude::start(world, &world.repo, &[], &first);
        first.heard(0);
        claude::run(world, &world.repo, claudes_steps("two"));
        first.release();
        running.expect_exit(0);
        assert_eq!(world.owners(), ["claude-2", "claude-2", "claude", "claude"]);
        assert_eq!(authors(world), ["claude [one]", "claude-2 [two]"]);
    });
}

#[test]
fn codex_is_one_peer_across_resume_and_with_its_subagent() {
    isolated(|world| {
        init_with_room(world);
        codex::trust(world);
        codex::run(world, &world.repo, codexs_steps("one"));
        let delegated = world.script(codexs_steps("two").into_iter().chain([codex::shell("ahub --as codex board")]));
        let resumed = world.script([codex::subagent(&delegated), Step::Hold]);
        let running = codex::start(world, &world.repo, &["resume", "--last"], &resumed);
        assert!(delegated.heard(3).contains("exited with code 0"), "its shell is refused as another peer");
        resumed.release();
        running.expect_exit(0);
        assert_eq!(world.owners(), ["codex"; 2]);
        assert_eq!(authors(world), ["codex [one]", "codex [two]"]);
        assert!(!world.turns().contains("interrupted"));
    });
}

#[test]
fn two_codexes_that_share_a_server_are_two_peers() {
    isolated(|world| {
        init_with_room(world);
        let (first, second) = (codex::open_and_trust(world), codex::open_again(world));
        for (terminal, file) in [(&first, "one"), (&second, "two"), (&first, "three")] {
            terminal.play(codexs_steps(file).map(codex::in_code_mode));
        }
        assert_eq!(world.owners(), ["codex", "codex-2", "codex"]);
        assert_eq!(authors(world), ["codex [one]", "codex-2 [two]", "codex [three]"]);
    });
}

#[test]
fn codexs_sandboxed_shell_reads_as_itself_and_is_sent_to_the_tool_to_write() {
    isolated(|world| {
        init_with_room(world);
        codex::trust(world);
        world.ahub(&["task", "propose", "Something to do"]);
        let script = codex::run(
            world,
            &world.repo,
            [
                codex::shell("ahub --as codex board"),
                codex::shell("ahub task accept 1"),
                codex::mcp("hub", json!({"args": ["task", "accept", "1"]})),
            ],
        );
        let output = |step| script.heard(step).split_once("Output:\n").unwrap().1.to_owned();
        insta::assert_snapshot!(output(1), @"
        ID  STATE     OWNER  CLASS      TITLE
        1   proposed  -      implement  Something to do
        ");
        assert!(output(2).contains("pass the same arguments to the `hub` MCP tool"), "{}", output(2));
        assert_eq!(world.owners(), ["codex"]);
    });
}
