//! `init` and `uninstall`. That the real clients heed these files is tested in `tests/clients`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Actor, Output, Session, TestEnv, eventually};

const LOCAL: &str = ".claude/settings.local.json";
const FOREIGN_HOOKS: &str = r#"{
    "hooks": {
        "Stop": [ { "hooks": [ { "type": "command", "command": "other hook claude" } ] } ]
    }
}"#;
const FOREIGN_FILES: [(&str, &str); 4] = [
    (".claude/settings.json", FOREIGN_HOOKS),
    (".codex/config.toml", "# ours\n[mcp_servers.other]\ncommand = 'other'\n"),
    (".codex/hooks.json", FOREIGN_HOOKS),
    (".mcp.json", r#"{"mcpServers": {"other": {"command": "other"}}}"#),
];

pub fn repository() -> TestEnv {
    TestEnv::without_hub(&[], &[("README.md", "hello\n")])
}

/// The person, with no client on `PATH` wherever the machine keeps its own.
pub fn person(env: &TestEnv) -> Actor {
    env.user().with("PATH", env.root.join("bin").display())
}

pub fn init(env: &TestEnv) -> Output {
    person(env).ahub(&["init", "--agent", "claude", "--agent", "codex"])
}

/// A second ahub, in this directory under the root.
pub fn copy_of_ahub(env: &TestEnv, dir: &str) -> String {
    // Copied by a child: were the file open in this process, another test's fork would make it "busy".
    let copy = env.root.join(dir).join("ahub");
    fs::create_dir(copy.parent().unwrap()).unwrap();
    env.user().run("cp", &["../bin/ahub", copy.to_str().unwrap()]).success();
    copy.to_str().unwrap().into()
}

/// Everything under the root but git's own records: each path with its mode, and its bytes or target.
pub fn disk(env: &TestEnv) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut found, mut dirs) = (BTreeMap::new(), vec![env.root.clone(), env.path(".git/info")]);
    while let Some(dir) = dirs.pop() {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with(".git")) {
            let meta = path.symlink_metadata().unwrap();
            let target = fs::read_link(&path).map(|target| target.display().to_string());
            let content = target.or_else(|_| fs::read_to_string(&path)).unwrap_or_default();
            dirs.extend(meta.is_dir().then(|| path.clone()));
            found.insert(path, (meta.permissions().mode(), content));
        }
    }
    found
}

fn status(env: &TestEnv) -> String {
    env.git(&["status", "--porcelain", "--untracked-files=all"])
}

/// The commands of a file's hooks on one event.
fn commands(path: &Path, event: &str) -> Vec<String> {
    let settings: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let hooks =
        settings["hooks"][event].as_array().unwrap().iter().flat_map(|group| group["hooks"].as_array().unwrap());
    hooks.map(|hook| hook["command"].as_str().unwrap().into()).collect()
}

/// Starts a session through a hook's command line, as a client would, and returns the hook's reply.
fn start_session(actor: &Actor, command: &str, id: &str) -> String {
    let payload = json!({"hook_event_name": "SessionStart", "session_id": id, "source": "startup", "cwd": actor.dir});
    let feed = r#"printf %s "$1" | /bin/sh -c "$0""#;
    let output = actor.run("/bin/sh", &["-c", feed, command, &payload.to_string()]);
    assert_eq!(output.stderr, "");
    output.success()
}

#[test]
fn init_sets_up_the_clients_on_path_and_uninstall_leaves_no_trace() {
    let env = repository();
    insta::assert_snapshot!(person(&env).ahub(&["init"]), @"
    The hub is in .git/ahub.
      updated  .git/info/exclude        files hidden from git
      created  .git/hooks/pre-commit    git hook
      created  .git/hooks/post-commit   git hook
      created  .git/hooks/post-rewrite  git hook
      created  .git/hooks/pre-push      git hook
    next: No agent client is on PATH. To set them up anyway, run `ahub init --agent claude,codex,kimi,qwen,gemini,opencode,pi`.
    ");
    person(&env).ahub(&["uninstall"]).success();
    for client in ["claude", "codex"] {
        symlink("/bin/sh", env.root.join("bin").join(client)).unwrap();
    }
    let before = disk(&env);

    insta::assert_snapshot!(person(&env).ahub(&["init"]), @"
    Set up claude and codex.
      updated  .git/info/exclude            files hidden from git
      created  .claude/settings.local.json  hooks
      created  .mcp.json                    MCP server
      created  .codex/hooks.json            hooks
      created  .codex/config.toml           MCP server
      created  .git/hooks/pre-commit        git hook
      created  .git/hooks/post-commit       git hook
      created  .git/hooks/post-rewrite      git hook
      created  .git/hooks/pre-push          git hook
    next: Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.
    ");
    assert_eq!(status(&env), "");
    env.git(&["check-ignore", ".agenthub/config.local.json"]);
    let installed = disk(&env);
    insta::assert_snapshot!(person(&env).ahub(&["init"]), @"Already set up for claude and codex.");
    assert_eq!(disk(&env), installed);

    insta::assert_snapshot!(person(&env).ahub(&["uninstall"]), @"
    Put the settings back.
      restored  .git/info/exclude            files hidden from git
      deleted   .claude/settings.local.json  hooks
      deleted   .mcp.json                    MCP server
      deleted   .codex/hooks.json            hooks
      deleted   .codex/config.toml           MCP server
      deleted   .git/hooks/pre-commit        git hook
      deleted   .git/hooks/post-commit       git hook
      deleted   .git/hooks/post-rewrite      git hook
      deleted   .git/hooks/pre-push          git hook
    Kept the log in .git/ahub and the turns in refs/ahub/. `ahub uninstall --purge` deletes them.
    ");
    assert_eq!(disk(&env), before);
}

#[test]
fn the_teams_files_are_left_alone_and_the_persons_own_settings_serve_instead() {
    let env = TestEnv::without_hub(&[], &FOREIGN_FILES);
    fs::write(env.root.join("home/.claude.json"), r#"{"primaryApiKey": "private", "projects": {}}"#).unwrap();
    let before = disk(&env);
    insta::assert_snapshot!(init(&env), @"
    Set up claude and codex.
      updated  .git/info/exclude            files hidden from git
      created  .claude/settings.local.json  hooks
      updated  ~/.claude.json               MCP server
      created  ~/.codex/hooks.json          hooks
      created  ~/.codex/config.toml         MCP server
      created  .git/hooks/pre-commit        git hook
      created  .git/hooks/post-commit       git hook
      created  .git/hooks/post-rewrite      git hook
      created  .git/hooks/pre-push          git hook
    next: Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.
    ");
    assert_eq!(status(&env), "");
    assert!(!env.read(".git/ahub/setup/ledger.json").contains("private"));

    let [command] = &commands(&env.root.join("home/.codex/hooks.json"), "SessionStart")[..] else { panic!() };
    assert_ne!(start_session(&env.user(), command, "here"), "");
    let other = TestEnv::new();
    assert_eq!(start_session(&other.user(), command, "elsewhere"), "", "it would run beside that clone's own hook");

    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(disk(&env), before);
}

#[test]
fn git_status_is_unchanged_however_the_files_stand() {
    let arrangements = [
        "echo '{}' > .mcp.json; mkdir .claude; echo '{}' > .claude/settings.local.json",
        "mkdir .claude; echo '{}' > .claude/settings.local.json; git add -A",
        "printf '!*.json\\n!*.toml\\n' > .gitignore",
        "mkdir tools; echo '{}' > tools/mcp.json; ln -s tools/mcp.json .mcp.json; ln -s tools .claude; git add -A",
        "mkdir 'a [b]'; ln -s 'a [b]' .codex",
        "git worktree add -q ../linked; echo '{}' > .mcp.json",
        "git init -q .claude; git -C .claude commit -qm start --allow-empty; git add .claude 2>&1",
        "rm -r .git/info; mkdir .git/info",
    ];
    for arrangement in arrangements {
        let env = repository();
        env.sh(arrangement);
        let (files, shown) = (disk(&env), status(&env));
        init(&env).success();
        assert_eq!(status(&env), shown, "{arrangement}");
        person(&env).ahub(&["doctor"]).success();
        person(&env).ahub(&["uninstall"]).success();
        assert_eq!(disk(&env), files, "{arrangement}");
    }
}

#[test]
fn a_clients_own_directory_may_be_in_the_work_tree() {
    for (variable, dir) in [("CODEX_HOME", ".codex"), ("CLAUDE_CONFIG_DIR", ".claude"), ("HOME", ".")] {
        let env = repository();
        let (before, actor) = (disk(&env), person(&env).with(variable, env.path(dir).display()));
        for _ in 0..2 {
            actor.ahub(&["init", "--agent", "claude,codex"]).success();
            actor.ahub(&["doctor"]).success();
        }
        assert_eq!(status(&env), "", "{variable}");
        actor.ahub(&["uninstall"]).success();
        assert_eq!(disk(&env), before, "{variable}");
    }
}

#[test]
fn a_cloned_symlink_cannot_aim_init_at_a_file_elsewhere() {
    let env = repository();
    env.sh("mkdir ../away; echo '{}' > ../away/file; ln -s ../away .claude; ln -s ../away/file .mcp.json");
    env.sh("ln -s ../away/file AGENTS.md");
    env.commit_all();
    insta::assert_snapshot!(person(&env).ahub(&["init", "--agent", "claude", "--shared"]), @"
    exit: 1
    Could not finish setting up claude.
      updated  .git/info/exclude        files hidden from git
      created  ~/.claude.json           MCP server
      created  .agenthub/config.json    ahub's settings
      created  .git/hooks/pre-commit    git hook
      created  .git/hooks/post-commit   git hook
      created  .git/hooks/post-rewrite  git hook
      created  .git/hooks/pre-push      git hook
    error: left .claude/settings.json as it is: it is a symlink that leaves the work tree
    error: left .mcp.json as it is: it is a symlink that leaves the work tree
    error: left AGENTS.md as it is: it is a symlink that leaves the work tree
    hint: correct that, and run this again
    next: Commit the files that `git status` shows here. Each teammate then runs `ahub up`.
    ");
    assert_eq!(env.sh("ls ../away; cat ../away/file"), "file\n{}\n");
}

#[test]
fn a_file_keeps_its_link_its_mode_and_its_style() {
    let env = repository();
    let saved = format!("\u{feff}{}\r\n", FOREIGN_HOOKS.replace('\n', "\r\n"));
    env.write("../home/dotfiles/claude.json", &saved);
    env.sh("chmod 640 ~/dotfiles/claude.json; mkdir .claude; ln -s ~/dotfiles/claude.json .claude/settings.local.json");
    let before = disk(&env);
    init(&env).success();

    let edited = env.read(LOCAL);
    assert!(env.path(LOCAL).is_symlink() && edited.starts_with('\u{feff}') && edited.contains("ahub hook claude"));
    assert_eq!(edited.matches('\n').count(), edited.matches("\r\n").count());
    assert_eq!(env.path(LOCAL).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(disk(&env), before);
}

#[test]
fn a_comment_is_kept_and_the_person_is_told_that_the_client_will_not_read_past_it() {
    let env = repository();
    env.write(".mcp.json", "{\n  // mine\n}\n");
    env.write(".codex/hooks.json", "{\"hooks\": {},}");
    insta::assert_snapshot!(init(&env), @"
    Set up claude and codex.
      updated  .git/info/exclude            files hidden from git
      created  .claude/settings.local.json  hooks
      updated  .mcp.json                    MCP server
      updated  .codex/hooks.json            hooks
      created  .codex/config.toml           MCP server
      created  .git/hooks/pre-commit        git hook
      created  .git/hooks/post-commit       git hook
      created  .git/hooks/post-rewrite      git hook
      created  .git/hooks/pre-push          git hook
    next: Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.
    next: Remove a comment or a trailing comma from line 2 of .mcp.json, or claude ignores the whole file.
    next: Remove a comment or a trailing comma from line 8 of .codex/hooks.json, or codex ignores the whole file.
    ");
    assert!(env.read(".mcp.json").starts_with("{\n  // mine\n"));
}

#[test]
fn a_malformed_file_is_named_and_untouched_and_the_rest_is_done() {
    let env = repository();
    env.write(LOCAL, FOREIGN_HOOKS.replace("\"Stop\":", "\"Stop\""));
    env.write(".codex/config.toml", b"# fine\n# caf\xe9\n");
    let broken = || [LOCAL, ".codex/config.toml"].map(|path| fs::read(env.path(path)).unwrap());
    let before = broken();
    insta::assert_snapshot!(init(&env), @"
    exit: 1
    Could not finish setting up claude and codex.
      updated  .git/info/exclude        files hidden from git
      created  .mcp.json                MCP server
      created  .codex/hooks.json        hooks
      created  .git/hooks/pre-commit    git hook
      created  .git/hooks/post-commit   git hook
      created  .git/hooks/post-rewrite  git hook
      created  .git/hooks/pre-push      git hook
    error: left .claude/settings.local.json as it is: line 3: this is not valid JSON: Expected colon after the string or word in object property
    error: left .codex/config.toml as it is: line 2: this is not UTF-8
    hint: correct that, and run this again
    next: Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.
    ");
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(broken(), before);
}

#[test]
fn a_moved_binary_takes_the_old_ones_place_and_a_deleted_one_blocks_nothing() {
    let env = repository();
    env.write(LOCAL, FOREIGN_HOOKS);
    init(&env).success();
    let moved = copy_of_ahub(&env, "it's \"new\" $(touch x) here");
    person(&env).run(&moved, &["init"]).success();

    let [foreign, command] = &commands(&env.path(LOCAL), "Stop")[..] else { panic!("{}", env.read(LOCAL)) };
    assert_eq!(foreign, "other hook claude");
    assert_eq!(serde_json::from_str::<Value>(&env.read(".mcp.json")).unwrap()["mcpServers"]["ahub"]["command"], moved);
    for id in ["one", "two"] {
        assert_ne!(start_session(&env.user(), command, id), "");
    }
    let peers =
        env.json(&["status"])["peers"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Vec<_>>();
    assert!(peers.contains(&json!("claude")) && peers.contains(&json!("claude-2")), "{peers:?}");

    fs::remove_file(&moved).unwrap();
    assert_eq!(start_session(&env.user(), command, "three"), "");
    assert!(!env.path("x").exists());
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(env.read(LOCAL), FOREIGN_HOOKS);
}

#[test]
fn uninstall_keeps_what_the_person_has_added_since() {
    for forgets in [false, true] {
        let env = repository();
        init(&env).success();
        env.edit(LOCAL, "\"mcp__ahub\"", "\"mcp__ahub\", \"Bash(ls)\"");
        env.write(".codex/config.toml", format!("model = 'mine'\n{}", env.read(".codex/config.toml")));
        if forgets {
            fs::remove_dir_all(env.path(".git/ahub")).unwrap();
        }
        person(&env).ahub(&["uninstall"]).success();
        let local: Value = serde_json::from_str(&env.read(LOCAL)).unwrap();
        assert_eq!(local, json!({"permissions": {"allow": ["Bash(ls)"]}}));
        assert_eq!(env.read(".codex/config.toml"), "model = 'mine'\n");
        assert!(!env.path(".mcp.json").exists() && !env.path(".codex/hooks.json").exists());
    }
}

#[test]
fn after_uninstall_the_record_stays_and_running_sessions_add_nothing_to_it() {
    let env = repository();
    init(&env).success();
    let claude = env.claude("one");
    claude.prompt();
    claude.edit("README.md", "hello", "goodbye");
    claude.stop();
    person(&env).ahub(&["uninstall"]).success();

    assert_eq!(Session::new("codex", "two", env.user()).hook("SessionStart", json!({})), Value::Null);
    claude.prompt();
    claude.sh("touch new");
    assert_eq!(env.json(&["turns"])["turns"].as_array().unwrap().len(), 1);
    env.ahub(&["undo", "1", "--yes"]).success();

    env.git(&["pack-refs", "--all"]);
    insta::assert_snapshot!(person(&env).ahub(&["uninstall", "--purge"]), @"
    No settings needed putting back.
    Deleted the log and the turns.
    ");
    claude.stop();
    assert_eq!(env.git(&["for-each-ref", "refs/ahub"]), "");
    assert!(!env.path(".git/ahub").exists());
}

#[test]
fn shared_files_work_in_a_teammates_clone_and_are_theirs_to_keep() {
    let env = TestEnv::without_hub(&[], &[("AGENTS.md", "# Rules\n\nBe brief."), FOREIGN_FILES[0]]);
    let before = disk(&env);
    init(&env).success();
    insta::assert_snapshot!(person(&env).ahub(&["init", "--shared"]), @"
    Set up claude and codex.
      updated  .git/info/exclude            files hidden from git
      updated  .claude/settings.local.json  hooks
      updated  .claude/settings.json        hooks
      updated  .mcp.json                    MCP server
      updated  .codex/hooks.json            hooks
      updated  .codex/config.toml           MCP server
      updated  AGENTS.md                    instructions for agents
      created  .agenthub/config.json        ahub's settings
    next: Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.
    next: Commit the files that `git status` shows here. Each teammate then runs `ahub up`.
    ");
    insta::assert_snapshot!(status(&env), @"
     M .claude/settings.json
     M AGENTS.md
    ?? .agenthub/config.json
    ?? .codex/config.toml
    ?? .codex/hooks.json
    ?? .mcp.json
    ");
    // Claude Code reads both files, and runs a command once if it is the same in each.
    assert_eq!(commands(&env.path(LOCAL), "PreToolUse"), commands(&env.path(".claude/settings.json"), "PreToolUse"));
    assert_eq!(person(&env).json(&["init"])["changed"], json!([]));
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(disk(&env), before);

    person(&env).ahub(&["init", "--shared", "--agent", "claude,codex"]).success();
    env.commit_all();
    assert_eq!(env.user().run("git", &["grep", "-F", env.root.to_str().unwrap()]).code, Some(1));
    env.git(&["clone", "-q", ".", "../mate"]);
    let mate = person(&env).in_dir("../mate");
    insta::assert_snapshot!(mate.ahub(&["init", "--agent", "claude,codex"]), @"
    Set up claude and codex.
      updated  .git/info/exclude            files hidden from git
      created  .claude/settings.local.json  hooks
      created  .git/hooks/pre-commit        git hook
      created  .git/hooks/post-commit       git hook
      created  .git/hooks/post-rewrite      git hook
      created  .git/hooks/pre-push          git hook
    next: Start `codex` here, and trust this folder and ahub's hooks when it asks. Until then it skips them.
    ");
    insta::assert_snapshot!(mate.ahub(&["uninstall"]), @"
    Put the settings back.
      restored  .git/info/exclude            files hidden from git
      deleted   .claude/settings.local.json  hooks
      deleted   .git/hooks/pre-commit        git hook
      deleted   .git/hooks/post-commit       git hook
      deleted   .git/hooks/post-rewrite      git hook
      deleted   .git/hooks/pre-push          git hook
    Left the team's .codex/config.toml, .codex/hooks.json, .mcp.json, .claude/settings.json, whose hooks now do nothing here.
    Kept the log in .git/ahub and the turns in refs/ahub/. `ahub uninstall --purge` deletes them.
    ");
    assert_eq!(mate.run("git", &["status", "--porcelain", "--ignored"]).success(), "");
}

#[test]
fn up_sets_up_once_and_its_daemon_takes_care_of_new_worktrees_until_uninstall() {
    let env = repository();
    symlink("/bin/sh", env.root.join("bin/codex")).unwrap();
    assert_eq!(person(&env).json(&["up"])["init"]["clients"], json!(["codex"]));
    symlink("/bin/sh", env.root.join("bin/claude")).unwrap();
    assert_eq!(person(&env).json(&["up"])["init"]["changed"], json!([]));

    for name in ["../first", "../second", "../second"] {
        let _ = env.user().run("git", &["worktree", "remove", name]);
        env.git(&["worktree", "add", "-q", "--detach", name]);
        eventually("the work tree is set up", || env.path(name).join(".codex/config.toml").exists());
        assert_eq!(env.git(&["-C", name, "status", "--porcelain"]), "");
    }
    person(&env).ahub(&["uninstall"]).success();
    assert_eq!(env.json(&["status"])["daemon"], Value::Null);
    assert!(!env.path("../first/.codex").exists());
}

#[test]
fn ahubs_own_worktrees_are_set_up_at_once_and_can_still_be_removed() {
    let env = repository();
    init(&env).success();
    person(&env).ahub(&["worktree", "add", "side"]).success();
    person(&env).ahub(&["doctor"]).success();
    person(&env).ahub(&["worktree", "remove", "side"]).success();
}

#[test]
fn only_the_person_may_change_the_set_up() {
    let env = repository();
    let before = disk(&env);
    for command in ["init", "setup", "uninstall"] {
        for agent in [env.peer("ada"), env.user().with("CODEX_THREAD_ID", "1")] {
            let refusal = agent.ahub(&[command]);
            assert!(refusal.code == Some(2) && refusal.stderr.contains("only the person"), "{refusal}");
        }
    }
    insta::assert_snapshot!(env.ahub(&["init", "--agent", "clod"]), @"
    exit: 2
    stderr:
    error: invalid value 'clod' for '--agent <CLIENT>' [possible values: claude, codex, kimi, qwen, gemini, opencode, pi]
    hint: a similar value exists: 'codex'
    ");
    insta::assert_snapshot!(env.user().in_dir("../home").ahub(&["init"]), @"
    exit: 2
    stderr:
    error: [ROOT]/home is not in a git repository
    hint: run ahub inside a repository, or pass `--project` a path or a name from `ahub projects`
    ");
    assert_eq!(disk(&env), before);
    assert!(!env.path(".git/ahub").exists());
}
