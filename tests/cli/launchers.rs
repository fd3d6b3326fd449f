//! Starting a program as a peer, with a script in the client's place.

use std::os::unix::fs::PermissionsExt;

use crate::support::TestEnv;

/// Reports a session's start, as Claude Code's hook would, and then runs what it was given last.
const CLIENT: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec echo "0.0.1 (Claude Code)"
echo "{\"hook_event_name\": \"SessionStart\", \"session_id\": \"s$$\"}" | CLAUDE_PID=$$ ahub hook claude > /dev/null
echo "in ${PWD##*/} with $*, session ${CODEX_THREAD_ID-unset}"
for last; do :; done
eval "$last"
"#;

fn with_client() -> TestEnv {
    let env = TestEnv::new();
    let script = env.root.join("bin/my-claude");
    env.sh(&format!("cat > {} <<'END'\n{CLIENT}END", script.display()));
    std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    env.ahub(&["settings", "set", "agents.claude", "my-claude"]).success();
    env
}

#[test]
fn a_launched_client_has_its_name_its_work_tree_and_an_offer() {
    let env = with_client();
    env.propose(&["Work"]);
    let launch = env.ahub(&["claude", "--as", "api", "--model", "m", "--worktree", "--", "exit 7"]);
    assert_eq!((launch.code, launch.stdout.as_str()), (Some(7), "in api with --model m exit 7, session unset\n"));
    assert!(env.log_subjects().contains("api attached"));
    assert!(env.ahub(&["git", "log", "--format=%B", "refs/ahub/log"]).success().contains("to api"));
}

#[test]
fn a_launch_from_an_agents_shell_is_a_new_session_and_one_started_plainly_takes_no_work() {
    let env = with_client();
    let from_codex = env.user().with("CODEX_THREAD_ID", "t").ahub(&["claude", "--as", "kid", "--", "true"]);
    assert!(from_codex.success().ends_with("session unset\n"));
    let nested = env.ahub(&["claude", "--as", "api", "--", "my-claude 'ahub status --json >&2'"]);
    let status: serde_json::Value = serde_json::from_str(&nested.stderr[nested.stderr.find('{').unwrap()..]).unwrap();
    let mode_of =
        |name: &str| status["peers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["mode"].clone();
    assert_eq!((mode_of("api"), mode_of("claude")), ("terminal".into(), serde_json::Value::Null));
}

#[test]
fn the_printed_command_is_the_one_that_would_run() {
    let env = with_client();
    let line = env.ahub(&["claude", "--print-command", "--", "echo 'a b'"]).success();
    assert_eq!(env.sh(&line), "in repo with echo 'a b', session unset\na b\n");
}

#[test]
fn what_cannot_start_says_why() {
    let env = with_client();
    env.ahub(&["settings", "set", "agents.pi", "no-such-program"]).success();
    env.ahub(&["settings", "set", "agents.broken", r#"["sh", "-c", "exit 3"]"#]).success();
    let attempts = [
        &["pi"][..],
        &["acp", "unknown"],
        &["claude", "--unattended"],
        &["claude", "--as", "user"],
        &["watch", "nobody"],
    ];
    insta::assert_snapshot!(attempts.map(|args| env.ahub(args).stderr).concat(), @"
    error: no-such-program is not installed, or not on PATH
    hint: name its program with `ahub settings set agents.pi PROGRAM`
    error: no setting that you have accepted names the agent unknown
    hint: name its program with `ahub settings set agents.unknown PROGRAM`
    error: `--unattended` is for a headless peer
    hint: add `--mode headless`
    error: the name user is taken
    hint: choose another with `--as`
    error: nobody has never run headless here
    hint: see `ahub status`
    ");
    let broken = env.ahub(&["acp", "broken"]);
    assert!(broken.stderr.contains("could not start broken: the agent ended"), "{broken}");
    let claude = &env.json(&["agents"])["agents"][0];
    assert!(claude["version"] == "0.0.1" && claude["is_tested"] == false, "{claude}");
}

#[test]
fn run_finds_a_script_from_a_relative_project() {
    let env = TestEnv::new();
    env.write("script", "#!/bin/sh\necho ran\n");
    env.sh("chmod +x script");
    let run = env.user().in_dir("..").ahub(&["--project", "repo", "run", "--as", "bot", "--", "./script"]);
    assert_eq!((run.code, run.stdout.as_str()), (Some(0), "ran\n"), "{run}");
}
