//! Showing and editing the settings files.

use insta::assert_snapshot;

use crate::support::TestEnv;

#[test]
fn setting_a_key_keeps_the_rest_of_the_file_as_it_was_typed() {
    let env = TestEnv::new();
    env.write(".agenthub/config.json", "\u{feff}{\r\n\t// ours\r\n\t\"Snapshots\": { \"keep\": 9, },\r\n}\r\n");
    assert_snapshot!(env.ahub(&["settings", "set", "snapshots.keep", "20", "--shared"]), @"snapshots.keep is 20, from .agenthub/config.json");
    assert_eq!(
        env.read(".agenthub/config.json"),
        "\u{feff}{\r\n\t// ours\r\n\t\"Snapshots\": { \"keep\": 20, },\r\n}\r\n"
    );

    env.commit_all();
    env.ahub(&["settings", "set", "snapshots.keep", "30"]).success();
    assert_eq!(env.ahub(&["settings", "get", "snapshots.keep"]).success(), "30\n");
    assert_eq!(env.git(&["status", "--porcelain"]), "");
    env.ahub(&["settings", "unset", "snapshots.keep"]).success();
    assert_eq!(env.ahub(&["settings", "get", "snapshots.keep"]).success(), "20\n");
}

#[test]
fn a_wrong_key_or_value_changes_nothing() {
    let env = TestEnv::new();
    assert_snapshot!(env.ahub(&["settings", "set", "budget.gait", "0.5"]), @"
    exit: 2
    stderr:
    error: there is no setting budget.gait; the nearest is budget.gate
    hint: `ahub settings list` shows them all
    ");
    assert_snapshot!(env.ahub(&["settings", "set", "tasks.wip_limits.ada", "33"]), @"
    exit: 2
    stderr:
    error: tasks.wip_limits.ada must be a whole number from 0 to 32
    hint: `ahub settings get tasks.wip_limits.ada` shows the present value
    ");
    assert_snapshot!(env.ahub(&["settings", "set", "commit.via_tool", "true", "--shared"]), @"
    exit: 2
    stderr:
    error: commit.via_tool decides what ahub runs, so it cannot be shared
    hint: leave out `--shared`
    ");
    assert!(!env.path(".agenthub").exists());
}

#[test]
fn a_broken_setting_can_be_mended_by_command() {
    let env = TestEnv::new();
    env.configure(r#"{"budget.gate": 90, "nonsense": 1}"#);
    assert_eq!(env.ahub(&["board"]).code, Some(2));
    env.ahub(&["settings", "unset", "nonsense"]).success();
    env.ahub(&["settings", "set", "budget.gate", "0.9"]).success();
    env.ahub(&["board"]).success();
}

#[test]
fn a_setting_that_was_unset_does_not_count_when_an_agent_puts_it_back() {
    let env = TestEnv::new();
    let in_force = |key| env.json(&["settings", "get", key])["in_force"].clone();
    env.ahub(&["settings", "set", "commit.via_tool", "true"]).success();
    env.ahub(&["settings", "set", "checks.test", "make test"]).success();
    let accepted = env.read(".agenthub/config.local.json");
    for (key, expected) in [("commit.via_tool", [false, true]), ("checks", [false, false])] {
        env.ahub(&["settings", "unset", key]).success();
        env.write(".agenthub/config.local.json", &accepted);
        assert_eq!(["commit.via_tool", "checks.test"].map(in_force), expected);
    }
}

#[test]
fn a_link_in_a_cloned_repository_does_not_choose_the_file_to_write() {
    let env = TestEnv::new();
    env.sh("echo '{}' > ../elsewhere.json && mkdir .agenthub && ln -s ../../elsewhere.json .agenthub/config.json");
    assert_eq!(env.ahub(&["settings", "set", "snapshots.keep", "1", "--shared"]).code, Some(2));
    assert_eq!(env.read("../elsewhere.json"), "{}\n");
}

#[test]
fn routes_as_people_save_them_give_the_same_result_as_clean_ones() {
    let explain = |routes: &str| {
        let env = TestEnv::new();
        env.write(".agenthub/routing.toml", routes);
        let _sessions = (env.claude("a"), env.codex("b"));
        env.propose(&["bulk_edit", "Rename"]);
        env.ahub(&["route", "explain", "1"]).success()
    };
    let clean = explain("[classes.bulk_edit]\npeers = [\"codex\", \"claude\"]\n");
    assert!(clean.contains("offered to codex"), "{clean}");
    assert_eq!(explain("\u{feff}# ours\r\n[Classes.Bulk-Edit]\r\nPeers = ['Codex', 'CLAUDE',] # in order\r\n"), clean);
}
