//! `ahub doctor`. What it learns from Codex itself is tested in `tests/clients`.

use crate::setup::{copy_of_ahub, init, person, repository};
use crate::support::{Actor, TestEnv};

const LOCAL: &str = ".claude/settings.local.json";

/// Each problem and its remedy.
fn problems(env: &TestEnv, actor: &Actor) -> String {
    let output = actor.ahub(&["doctor", "--json"]);
    let diagnosis: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    let found = diagnosis["checks"].as_array().unwrap().iter().filter(|check| check["level"] == "problem");
    let lines: Vec<_> =
        found.map(|it| ["subject", "message", "remedy"].map(|key| it[key].as_str().unwrap()).join(" | ")).collect();
    assert_eq!(output.code, Some(i32::from(!lines.is_empty())));
    lines.join("\n").replace(env.root.to_str().unwrap(), "[ROOT]")
}

fn after(damage: impl FnOnce(&TestEnv)) -> String {
    let env = repository();
    init(&env).success();
    damage(&env);
    let found = problems(&env, &person(&env));
    if found.lines().all(|line| line.ends_with("| run `ahub init`")) {
        person(&env).ahub(&["init"]).success();
        assert_eq!(problems(&env, &person(&env)), "", "the remedy did not work");
    }
    found
}

#[test]
fn it_shows_when_each_hook_last_ran_and_how_it_failed() {
    let env = repository();
    insta::assert_snapshot!(person(&env).ahub(&["doctor"]), @"
    exit: 1
    problem  hub  ahub is not set up in this repository
                  hint: run `ahub up`
    1 problem.
    ");
    insta::assert_snapshot!(person(&env).ahub(&["setup", "--agent", "claude"]), @"
    Set up claude.
      updated  .git/info/exclude            files hidden from git
      created  .claude/settings.local.json  hooks
      created  .mcp.json                    MCP server
      created  .git/hooks/pre-commit        git hook
      created  .git/hooks/post-commit       git hook
      created  .git/hooks/post-rewrite      git hook
      created  .git/hooks/pre-push          git hook

    ok       hub     the log in .git/ahub agrees with a replay of its events (0)
    ok       hub     the turns' snapshots are whole
    note     hub     the daemon is not running, so idle agents are not woken
                     hint: run `ahub up`
    ok       git     the hooks pre-commit, post-commit, post-rewrite, pre-push run ahub
    ok       claude  hooks in .claude/settings.local.json
    ok       claude  MCP server in .mcp.json
    note     claude  no hook has run yet
                     hint: start `claude` here and give it a prompt
    No problems.
    ");
    init(&env).success();
    env.claude("one").prompt();
    env.user().ahub_with_input(&["hook", "claude"], b"{\"cut").success();
    insta::assert_snapshot!(person(&env).ahub(&["doctor"]), @"
    ok       hub     the log in .git/ahub agrees with a replay of its events (2)
    ok       hub     the turns' snapshots are whole
    note     hub     the daemon is not running, so idle agents are not woken
                     hint: run `ahub up`
    ok       git     the hooks pre-commit, post-commit, post-rewrite, pre-push run ahub
    ok       claude  hooks in .claude/settings.local.json
    ok       claude  MCP server in .mcp.json
    ok       claude  a hook last ran 0s ago
    note     claude  a hook failed 0s ago: the payload is not valid: EOF while parsing a string at line 1 column 5
                     hint: see `ahub logs`
    ok       codex   hooks in .codex/hooks.json
    ok       codex   MCP server in .codex/config.toml
    note     codex   trust in the hooks is unknown: could not start `codex`: No such file or directory (os error 2)
                     hint: look under /hooks in Codex
    note     codex   no hook has run yet
                     hint: start `codex` here and give it a prompt
    No problems.
    ");
}

#[test]
fn it_finds_entries_that_are_missing_or_unreadable() {
    let found = [
        after(|env| env.edit(LOCAL, "\"PreToolUse\"", "\"PreCompact\"")),
        after(|env| drop(env.sh("git clean -qfdx .codex"))),
        after(|env| drop(env.sh("git worktree add -q ../linked"))),
        after(|env| env.edit(".codex/config.toml", "args =", "args")),
        after(|env| env.edit(LOCAL, "{\n", "{\n// mine\n")),
        after(|env| env.edit(".codex/hooks.json", "{", "\u{feff}{")),
    ];
    insta::assert_snapshot!(found.join("\n"), @"
    claude | .claude/settings.local.json has only part of ahub's hooks | run `ahub init`
    codex | .codex/hooks.json lacks ahub's hooks | run `ahub init`
    codex | .codex/config.toml lacks ahub's MCP server | run `ahub init`
    claude | [ROOT]/linked/.mcp.json lacks ahub's MCP server | run `ahub init`
    codex | [ROOT]/linked/.codex/config.toml lacks ahub's MCP server | run `ahub init`
    codex | .codex/config.toml cannot be used: line 3: this is not valid TOML: key with no value, expected `=` | correct it, then run `ahub init`
    claude | claude ignores all of .claude/settings.local.json, which has a comment or a trailing comma | remove it from line 2
    codex | codex ignores all of .codex/hooks.json, which has a byte-order mark | remove it from line 1
    ");
}

#[test]
fn it_finds_hooks_that_run_another_binary_or_none() {
    let env = repository();
    let other = copy_of_ahub(&env, "old");
    person(&env).run(&other, &["init", "--agent", "claude"]).success();
    insta::assert_snapshot!(problems(&env, &person(&env)), @"
    git | the pre-commit hook in .git/hooks does not run this ahub | run `ahub init`
    git | the post-commit hook in .git/hooks does not run this ahub | run `ahub init`
    git | the post-rewrite hook in .git/hooks does not run this ahub | run `ahub init`
    git | the pre-push hook in .git/hooks does not run this ahub | run `ahub init`
    claude | .claude/settings.local.json runs `[ROOT]/old/ahub`, which is not this ahub | run `ahub init`
    claude | .mcp.json runs `[ROOT]/old/ahub`, which is not this ahub | run `ahub init`
    ");
    std::fs::remove_file(other).unwrap();
    insta::assert_snapshot!(problems(&env, &person(&env)), @"
    git | the pre-commit hook in .git/hooks does not run this ahub | run `ahub init`
    git | the post-commit hook in .git/hooks does not run this ahub | run `ahub init`
    git | the post-rewrite hook in .git/hooks does not run this ahub | run `ahub init`
    git | the pre-push hook in .git/hooks does not run this ahub | run `ahub init`
    claude | .claude/settings.local.json runs `[ROOT]/old/ahub`, which cannot be found | run `ahub init`
    claude | .mcp.json runs `[ROOT]/old/ahub`, which cannot be found | run `ahub init`
    ");

    person(&env).ahub(&["init", "--shared"]).success();
    std::fs::remove_file(env.root.join("bin/ahub")).unwrap();
    insta::assert_snapshot!(problems(&env, &person(&env)), @"
    git | the pre-commit hook in .git/hooks does not run this ahub | run `ahub init`
    git | the post-commit hook in .git/hooks does not run this ahub | run `ahub init`
    git | the post-rewrite hook in .git/hooks does not run this ahub | run `ahub init`
    git | the pre-push hook in .git/hooks does not run this ahub | run `ahub init`
    claude | .claude/settings.local.json runs `ahub`, which cannot be found | put this ahub first on PATH
    claude | .claude/settings.json runs `ahub`, which cannot be found | put this ahub first on PATH
    claude | .mcp.json runs `ahub`, which cannot be found | put this ahub first on PATH
    ");
}

#[test]
fn it_finds_hooks_that_would_run_twice() {
    let by_hand = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "ahub hook claude"}]}]}}"#;
    let pulled = after(|env| {
        env.git(&["clone", "-q", ".", "../mate"]);
        let mate = person(env).in_dir("../mate");
        mate.ahub(&["init", "--shared", "--agent", "claude,codex"]).success();
        env.sh("cd ../mate; git add -A; git commit -qm shared; cd ../repo; git pull -q ../mate");
    });
    insta::assert_snapshot!([pulled, after(|env| env.write("../home/.claude/settings.json", by_hand))].join("\n"), @"
    claude | .claude/settings.local.json and the team's settings would each run ahub's hooks | run `ahub init`
    claude | ~/.claude/settings.json runs `ahub hook claude` as well | remove those hooks, or each event is handled twice
    ");
}

#[test]
fn it_finds_what_switches_the_hooks_off() {
    let off = r#"{"disableAllHooks": true, "env": {"AHUB_DISABLE": "1"}, "permissions": {"deny": ["mcp__ahub"]}}"#;
    insta::assert_snapshot!(after(|env| env.write("../home/.claude/settings.json", off)), @"
    claude | `disableAllHooks` in ~/.claude/settings.json stops the hooks | remove that setting
    claude | `env.AHUB_DISABLE` in ~/.claude/settings.json silences the hooks | remove that setting
    claude | `permissions.deny` in ~/.claude/settings.json forbids ahub's tools | remove that setting
    ");
    let overridden = after(|env| {
        env.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
        env.edit(LOCAL, "{", r#"{"disableAllHooks": false,"#);
    });
    assert_eq!(overridden, "");

    let env = repository();
    init(&env).success();
    insta::assert_snapshot!(problems(&env, &person(&env).with("AHUB_DISABLE", 1)), @"settings | AHUB_DISABLE silences the hooks of every client started from here | unset it");
}

#[test]
fn it_finds_broken_settings_and_removes_refs_that_would_fail_git() {
    insta::assert_snapshot!(after(|env| env.configure("{\n\"snapshots\": {\"kep\": 1}}")), @"settings | .agenthub/config.local.json:2: there is no setting snapshots.kep; the nearest is snapshots.keep | correct the file");
    let env = repository();
    init(&env).success();
    let turn = env.turn("ada", "touch new");
    env.write(&format!(".git/refs/ahub/turns/{turn}"), "");
    insta::assert_snapshot!(problems(&env, &person(&env)), @"hub | the snapshots of turn 1 were damaged, so they cannot be undone | nothing more is needed: their refs would have failed `git fetch`, and are now removed");
    env.git(&["fetch", "-q", "."]);
    assert_eq!(problems(&env, &person(&env)), "");
}

#[test]
fn it_finds_a_log_that_cannot_be_read() {
    let found = after(|env| env.write(".git/ahub/clone", "not a name!"));
    insta::assert_snapshot!(found, @r#"hub | the log is damaged: "not a name!" is not the name of a clone | run `ahub doctor --repair`"#);
}
