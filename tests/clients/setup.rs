//! After `ahub init`, a plain `claude` or `codex` runs ahub's hooks once and may use its tools.

use std::path::Path;

use serde_json::json;

use crate::harness::{Agent, World, claude, codex, eventually, isolated};

/// Each client gets one primer, claims a task without being asked for permission, and has its edit recorded.
#[track_caller]
fn assert_both_connect(world: &World, dir: &Path) {
    let claim = json!({"title": "Try it", "owner": "me"});
    let before = (world.owners().len(), world.turns().lines().count());
    let scripts = [
        claude::run(world, dir, [claude::mcp("hub_task_propose", claim.clone()), claude::shell("echo a >> by-claude")]),
        codex::run(world, dir, [codex::mcp("hub_task_propose", claim), codex::shell("echo a >> by-codex")]),
    ];
    let (owners, turns) = (world.owners(), world.turns());
    assert_eq!(owners.len(), before.0 + 2, "in {}: {:?}", dir.display(), scripts.map(|script| script.heard(1)));
    let new = scripts.iter().zip(["claude", "codex"]).zip(&owners[before.0..]).zip(turns.lines().skip(before.1));
    assert_eq!(new.clone().count(), 2, "{turns}");
    for (((script, client), owner), turn) in new {
        assert_eq!(script.primed_as(), [owner.as_str()]);
        assert!(owner.starts_with(client) && turn.starts_with(&format!("{owner},")), "{owner} and {turn}");
        assert!(turn.contains(&format!("by-{client}")), "{turn} after {}", script.heard(2));
    }
}

fn assert_both_connect_everywhere(world: &World, init: impl FnOnce()) {
    world.git(&["worktree", "add", "-q", "../linked"]);
    init();
    codex::trust(world);
    world.ahub(&["doctor"]);
    for dir in ["repo", "repo/src", "linked", "linked/src"] {
        assert_both_connect(world, &world.root.join(dir));
    }
}

#[test]
fn in_subdirectories_and_linked_worktrees() {
    isolated(|world| assert_both_connect_everywhere(world, || drop(world.ahub(&["init"]))));
}

#[test]
fn in_a_worktree_added_while_the_daemon_runs() {
    isolated(|world| {
        world.ahub(&["up"]);
        codex::trust(world);
        world.git(&["worktree", "add", "-q", "../later"]);
        let dir = world.root.join("later");
        eventually(|| dir.join(".codex/config.toml").metadata().map_err(|err| err.to_string()));
        assert_both_connect(world, &dir);
    });
}

#[test]
fn when_the_team_tracks_the_files_for_servers() {
    isolated(|world| {
        world.commit(&[(".mcp.json", r#"{"mcpServers": {}}"#), (".claude/settings.json", "{}")]);
        assert_both_connect_everywhere(world, || {
            // The linked work tree is left with no `.codex` directory.
            world.commit(&[(".codex/config.toml", "# ours\n")]);
            world.ahub(&["init"]);
            assert_eq!(world.git(&["status", "--porcelain"]), "");
        });
    });
}

#[test]
fn when_the_team_tracks_the_files_for_hooks() {
    isolated(|world| {
        world.commit(&[(".codex/hooks.json", r#"{"hooks": {}}"#), (".claude/settings.local.json", "{}")]);
        assert_both_connect_everywhere(world, || drop(world.ahub(&["init"])));
    });
}

#[test]
fn with_the_teams_files_as_well_as_the_persons() {
    isolated(|world| {
        assert_both_connect_everywhere(world, || {
            world.ahub(&["init"]);
            world.ahub(&["init", "--shared"]);
        });
    });
}

#[test]
fn in_a_worktree_of_a_bare_repository() {
    isolated(|world| {
        world.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
        std::fs::remove_dir_all(&world.repo).unwrap();
        world.run(world.command("git", &world.root.join("bare.git")).args(["worktree", "add", "-q", "../repo"]));
        world.ahub(&["init"]);
        codex::trust_hooks(world, &world.repo);
        world.ahub(&["doctor"]);
        // Codex finds no root for such a repository, and lets its shell write only in a folder that is trusted itself.
        codex::trust_project(world, &world.repo.join("src"));
        assert_both_connect(world, &world.repo.join("src"));
    });
}

#[test]
fn from_an_awkward_path_and_harmlessly_once_the_binary_is_gone() {
    isolated(|world| {
        let dir = world.root.join("it's \"my\" $dir");
        std::fs::create_dir(&dir).unwrap();
        world.run(world.command("cp", &dir).args(["../bin/ahub", "ahub"]));
        world.run(world.command(dir.join("ahub"), &world.repo).arg("init"));
        codex::trust(world);
        assert_both_connect(world, &world.repo);

        std::fs::remove_dir_all(dir).unwrap();
        let turns = world.turns();
        claude::run(world, &world.repo, [claude::shell("echo a > later")]);
        codex::run(world, &world.repo, [codex::shell("echo b >> later")]);
        assert_eq!((world.read("later").as_str(), world.turns()), ("a\nb\n", turns));
    });
}

#[test]
fn doctor_and_codex_agree_on_whether_the_hooks_run() {
    isolated(|world| {
        let verdict = |runs: bool| {
            let diagnosis = world.spawn(world.command("ahub", &world.repo).arg("doctor")).expect_exit((!runs).into());
            assert_eq!(!codex::run(world, &world.repo, []).primed_as().is_empty(), runs, "{diagnosis}");
            diagnosis.lines().filter(|line| line.starts_with("problem")).collect::<Vec<_>>().join("\n")
        };
        world.ahub(&["init"]);
        insta::assert_snapshot!(verdict(false), @"problem  codex   Codex does not trust this folder, so it skips ahub's settings");
        codex::trust_project(world, &world.repo);
        insta::assert_snapshot!(verdict(false), @"problem  codex   Codex skips 9 of ahub's hooks as new or changed");
        codex::trust_hooks(world, &world.repo);
        verdict(true);
        world.ahub(&["init"]);
        verdict(true);

        world.ahub(&["init", "--shared"]);
        insta::assert_snapshot!(verdict(false), @"problem  codex   Codex skips 9 of ahub's hooks as new or changed");
        codex::trust_hooks(world, &world.repo);
        codex::configure(world, |config| config.replace("[features]", "[features]\nhooks = false"));
        insta::assert_snapshot!(verdict(false), @"problem  codex   `features.hooks = false` stops the hooks");
    });
}

#[test]
fn the_stand_alone_hook_warns_claude_and_lets_the_edit_through() {
    isolated(|world| {
        world.commit(&[(".claude/settings.json", include_str!("../../templates/claude-hooks.json"))]);
        world.ahub(&["--as", "ada", "task", "propose", "Relicense", "--owner", "ada", "--path", "LICENSE"]);
        let path = world.repo.join("LICENSE");
        let script = claude::run(world, &world.repo, [claude::read(&path), claude::edit(&path, "MIT License", "Ours")]);
        insta::assert_snapshot!(script.told(2), @r#"
        [ahub] ada has claimed LICENSE for task 1 "Relicense".
        [ahub] Leave their lines as they are.
        "#);
        assert!(world.read("LICENSE").starts_with("Ours\n"));
    });
}

#[test]
fn uninstalling_leaves_the_other_clients_settings_as_they_were() {
    isolated(|world| {
        for agent in [Agent::Kimi, Agent::Qwen, Agent::Gemini, Agent::Opencode, Agent::Pi] {
            agent.install(world);
        }
        let list = "find .kimi-code .qwen .gemini .config .pi -type f -exec cksum {} + | sort";
        let files = || {
            let at_home = world.run(world.command("sh", &world.home).args(["-c", list]));
            at_home + &world.git(&["status", "--porcelain", "--ignored"])
        };
        let before = files();
        world.ahub(&["init"]);
        let set_up = files();
        for path in ["opencode/plugins/ahub-", "agent/extensions/ahub-", "!! .kimi-code/", "!! .qwen/", "!! .gemini/"] {
            assert!(set_up.contains(path), "{path} in {set_up}");
        }
        assert_eq!(world.git(&["status", "--porcelain"]), "");
        world.ahub(&["uninstall"]);
        assert_eq!(files(), before);
    });
}
