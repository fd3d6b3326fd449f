//! Each way in which a client changes files is recorded, and can be paused.

use serde_json::json;

use crate::harness::{Step, World, claude, codex, isolated};

fn set_up(world: &World) {
    world.commit(&[("a.txt", "one\n"), ("b.txt", "two\n")]);
    world.ahub(&["init"]);
    codex::trust(world);
}

#[test]
fn an_overwrite_is_refused_once_with_the_reason_and_the_retry_passes() {
    isolated(|world| {
        set_up(world);
        let (claim, path) = (json!({"title": "Rename it", "owner": "me"}), world.repo.join("a.txt"));
        codex::run(
            world,
            &world.repo,
            [codex::mcp("hub_task_propose", claim.clone()), codex::edit("a.txt", "one", "uno")],
        );

        let edit = claude::edit(&path, "uno", "eins");
        let script =
            world.script([claude::mcp("hub_task_propose", claim), claude::read(&path), edit.clone(), Step::Hold, edit]);
        let running = claude::start(world, &world.repo, &[], &script);
        insta::assert_snapshot!(script.told(3), @r#"
        [ahub] codex has uncommitted changes in a.txt (line 1) for task 1 "Rename it", which this call would overwrite.
        [ahub] This call was paused, once. If you still mean to, make the same call again and it will go through. Otherwise work around it, or agree with them first using hub_send.
        "#);
        assert_eq!(world.read("a.txt"), "uno\n");
        script.release();
        running.expect_exit(0);
        assert_eq!(world.read("a.txt"), "eins\n");

        let edit = codex::edit("a.txt", "eins", "un");
        let script = world.script([edit.clone(), Step::Hold, edit]);
        let running = codex::start(world, &world.repo, &["resume", "--last"], &script);
        insta::assert_snapshot!(script.told(1), @r#"
        [ahub] claude has uncommitted changes in a.txt (line 1) for task 2 "Rename it", which this call would overwrite.
        [ahub] This call was paused, once. If you still mean to, make the same call again and it will go through. Otherwise work around it, or agree with them first using hub_send
        "#);
        assert_eq!(world.read("a.txt"), "eins\n");
        script.release();
        running.expect_exit(0);
        assert_eq!(world.read("a.txt"), "un\n");
    });
}

#[test]
fn codexs_patches_are_recorded_from_the_shell_and_from_code_mode() {
    isolated(|world| {
        set_up(world);
        let through_shell = codex::shell(&format!("apply_patch <<'END'\n{}END", codex::patch("a.txt", "one", "uno")));
        codex::run(world, &world.repo, [through_shell, codex::edit("b.txt", "not there", "so this fails")]);
        codex::use_code_mode(world);
        let steps = [codex::edit("b.txt", "two", "dos"), codex::shell("echo three > c.txt")];
        codex::run(world, &world.repo, steps.map(codex::in_code_mode));
        insta::assert_snapshot!(world.turns(), @"
        codex, task -, completed in .: [a.txt]
        codex, task -, completed in .: [b.txt c.txt]
        ");

        for turn in ["1", "2"] {
            world.ahub(&["undo", turn, "--yes"]);
        }
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    });
}

#[test]
fn claudes_writes_and_failing_commands_are_recorded() {
    isolated(|world| {
        set_up(world);
        let write = Step::call("Write", json!({"file_path": world.repo.join("new/c.txt"), "content": "three\n"}));
        claude::run(world, &world.repo, [write, claude::shell("mv a.txt moved.txt; chmod +x b.txt; false")]);
        insta::assert_snapshot!(world.turns(), @"claude, task -, completed in .: [a.txt b.txt moved.txt new/c.txt]");
        world.ahub(&["undo", "1", "--yes"]);
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    });
}
