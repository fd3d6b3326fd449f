//! Two agents work in one clone of this project, and one's turn is undone around the other's.

use serde_json::json;

use crate::harness::{Script, Step, World, claude, codex, isolated};

fn story(world: &World, claude_does: impl Fn(Vec<Step>) -> Script, codex_does: impl Fn(Vec<Step>) -> Script) {
    let (licence, manifest) = (world.read("LICENSE"), world.read("Cargo.toml"));
    let path = world.repo.join("LICENSE");
    world.ahub(&["task", "propose", "Retitle the licence"]);
    world.ahub(&["task", "propose", "Sign off the licence"]);

    let first = claude_does(vec![
        claude::mcp("hub_task_accept", json!({"id": "1"})),
        claude::read(&path),
        claude::edit(&path, "MIT License", "The MIT License"),
        claude::shell("sed -i.old 's/^license = .*/license-file = \"LICENSE\"/' Cargo.toml && rm Cargo.toml.old"),
    ]);
    assert_eq!(first.primed_as(), ["claude"]);
    assert_ne!(world.read("Cargo.toml"), manifest);

    let second = codex_does(vec![
        codex::mcp("hub_task_accept", json!({"id": "2"})),
        codex::edit("LICENSE", "SOFTWARE.", "SOFTWARE. THE END."),
    ]);
    assert_eq!(second.primed_as(), ["codex"]);
    // Being told of Codex's edit may wake Claude, for a turn that changes nothing.
    let turns = world.turns();
    let turns: Vec<_> = turns.lines().filter(|turn| !turn.ends_with("[]")).collect();
    insta::allow_duplicates! {
        insta::assert_snapshot!(second.told(2), @r#"
        [ahub] claude has uncommitted changes in LICENSE (line 1) for task 1 "Retitle the licence".
        [ahub] Leave their lines as they are.
        [ahub] You changed LICENSE (line 21), and claude has uncommitted changes in LICENSE (line 1) for task 1 "Retitle the licence".
        [ahub] They have been told.
        "#);
        insta::assert_snapshot!(turns.join("\n"), @"
        claude, task 1, completed in .: [Cargo.toml LICENSE]
        codex, task 2, completed in .: [LICENSE]
        ");
    }

    world.ahub(&["undo", "1", "--yes"]);
    assert_eq!(world.read("LICENSE"), licence.replace("\nSOFTWARE.", "\nSOFTWARE. THE END."));
    assert_eq!(world.read("Cargo.toml"), manifest);
    assert_eq!(world.git(&["status", "--porcelain"]), " M LICENSE\n");
}

#[test]
fn in_two_terminals() {
    isolated(|world| {
        world.ahub(&["up"]);
        let (claude, codex) = (claude::open(world), codex::open_and_trust(world));
        story(world, |steps| claude.play(steps), |steps| codex.play(steps.into_iter().map(codex::in_code_mode)));
        world.ahub(&["doctor"]);
    });
}

#[test]
fn headless_and_without_the_daemon() {
    isolated(|world| {
        world.ahub(&["init"]);
        codex::trust(world);
        story(world, |steps| claude::run(world, &world.repo, steps), |steps| codex::run(world, &world.repo, steps));
    });
}
