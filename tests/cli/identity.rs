//! Who is calling, and how hooks behave when given nonsense.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Actor, McpClient, Session, TestEnv};

fn name_of(actor: &Actor) -> Value {
    actor.json(&["task", "propose", "Who am I"])["proposer"].take()
}

fn states(env: &TestEnv) -> String {
    let peers = env.json(&["status"])["peers"].take();
    let state = |peer: &Value| format!("{} {}", peer["name"].as_str().unwrap(), peer["state"].as_str().unwrap());
    peers.as_array().unwrap().iter().map(state).collect::<Vec<_>>().join(", ")
}

/// A process that stands in for a client's, until it is dropped.
struct Client(std::process::Child);

impl Client {
    fn start(env: &TestEnv) -> Self {
        Self(env.user().command("sleep", &["600"]).spawn().unwrap())
    }

    fn session(&self, env: &TestEnv, id: &str) -> Session {
        Session::new("claude", id, env.user().with("CLAUDE_PID", self.0.id()))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn the_primer_is_short_and_names_the_peer() {
    let env = TestEnv::new();
    env.configure(r#"{"tasks.wip_limits.claude": 12}"#);
    env.codex("x1");
    let claude = env.claude("c1");
    for _ in 0..12 {
        claude.shell().ahub(&["task", "propose", &"long ".repeat(99), "--owner", "me"]).success();
    }
    let primer = Session::told(&claude.hook("SessionStart", json!({"source": "compact"})));
    assert!(primer.len() < 2048, "{}", primer.len());
    assert!(primer.starts_with("[ahub] You are the peer named claude. "), "{primer}");
    assert!(primer.contains("\nAlso here: codex.\n") && primer.contains("\nYours, in progress: task 1 "), "{primer}");
}

#[test]
fn a_name_is_reused_unless_something_holds_it() {
    let env = TestEnv::new();
    let (first, second) = (env.claude("a"), env.claude("b"));
    assert_eq!([name_of(&first.shell()), name_of(&second.shell())], ["claude", "claude-2"]);
    second.shell().ahub(&["task", "accept", "1"]).success();
    first.end();
    second.end();
    assert_eq!(states(&env), "claude offline, claude-2 offline");
    assert_eq!([name_of(&env.claude("c").shell()), name_of(&env.claude("d").shell())], ["claude", "claude-3"]);
    second.hook("SessionStart", json!({"source": "resume"}));
    assert_eq!(name_of(&second.shell()), "claude-2");
}

#[test]
fn a_task_left_for_an_unused_name_goes_to_the_first_session() {
    let env = TestEnv::new();
    env.ahub(&["roster", "add", "codex"]).success();
    env.ahub(&["task", "propose", "For later", "--owner", "codex"]).success();
    assert_eq!(env.codex("x").shell().json(&["task", "next"])["owner"], "codex");
}

#[test]
fn clearing_a_conversation_keeps_the_peer_and_its_right_to_undo() {
    let env = TestEnv::new();
    let (process, other_process) = (Client::start(&env), Client::start(&env));
    let old = process.session(&env, "old").started();
    let other = other_process.session(&env, "other").started();
    let mut server = McpClient::start(&old.shell());
    old.prompt();
    old.edit("README.md", "hello", "goodbye");
    old.stop();
    // Both terminals clear at once, and only the process says which is which.
    other.hook("SessionEnd", json!({"reason": "clear"}));
    old.hook("SessionEnd", json!({"reason": "clear"}));
    let new = other_process.session(&env, "other-new");
    new.hook("SessionStart", json!({"source": "clear"}));
    assert_eq!(name_of(&new.shell()), "claude-2");
    assert_eq!(new.shell().ahub(&["undo", "1", "--yes"]).code, Some(2));
    let new = process.session(&env, "new");
    new.hook("SessionStart", json!({"source": "clear"}));
    assert_eq!(server.call("hub_task_propose", json!({"title": "x"}))["proposer"], "claude");
    assert_eq!(new.shell().json(&["undo", "1", "--yes"])["applied"], true);
}

#[test]
fn a_later_session_with_the_same_name_may_not_undo() {
    let env = TestEnv::new();
    let first = env.claude("a");
    first.prompt();
    first.edit("README.md", "hello", "goodbye");
    first.end();
    assert_snapshot!(env.claude("b").shell().ahub(&["undo", "1", "--yes"]), @"
    exit: 2
    stderr:
    error: turn 1 is claude's, and an agent may undo only its own session's turns
    hint: ask that peer or the person
    ");
}

#[test]
fn a_killed_client_is_offline_and_its_turn_interrupted() {
    let env = TestEnv::new();
    let process = Client::start(&env);
    let claude = process.session(&env, "a").started();
    claude.prompt();
    claude.edit("README.md", "hello", "goodbye");
    assert_eq!(states(&env), "claude busy");
    drop(process);
    assert_eq!(states(&env), "claude offline");
    assert_eq!(env.json(&["turns"])["turns"][0]["state"], "interrupted");
    assert_eq!(name_of(&env.claude("b").shell()), "claude");
    assert_eq!(env.git(&["show", "refs/ahub/turns/1:before/README.md"]), "hello\n");
}

#[test]
fn an_agent_acts_only_as_itself() {
    let env = TestEnv::new();
    let shell = env.claude("a").shell().with("AHUB_PEER", "someone");
    assert_eq!(name_of(&shell), "claude");
    shell.ahub(&["--as", "claude", "board"]).success();
    assert_snapshot!(shell.ahub(&["task", "cancel", "1", "--reason", "x", "--as", "user"]), @"
    exit: 2
    stderr:
    error: claude cannot act as user
    hint: leave out `--as`: an agent always acts as itself
    ");
    assert_snapshot!(shell.ahub(&["run", "--as", "user", "--", "true"]), @"
    exit: 2
    stderr:
    error: claude cannot act as user
    hint: leave out `--as`: an agent always acts as itself
    ");
    assert_snapshot!(shell.ahub(&["git", "log"]), @"
    exit: 2
    stderr:
    error: only the person may run `ahub git`
    hint: ask the person to run it in their own terminal
    ");
    // `run` names a new peer, who inherits no session and is bound in the same way.
    let script = "ahub task propose Inner --json | grep -o '\"proposer\":\"[a-z]*\"'; ahub --as user status";
    assert_snapshot!(shell.ahub(&["run", "--as", "bob", "--", "sh", "-c", script]), @r#"
    exit: 2
    "proposer":"bob"
    stderr:
    error: bob cannot act as user
    hint: leave out `--as`: an agent always acts as itself
    [ahub] Turn 1 by bob: no changes
    "#);
}

#[test]
fn the_innermost_client_wins() {
    let env = TestEnv::new();
    let (claude, codex) = (env.claude("c"), env.codex("x"));
    let both = codex.shell().with("CLAUDE_CODE_SESSION_ID", &claude.id);
    std::os::unix::fs::symlink("/bin/sh", env.root.join("bin/codex")).unwrap();
    let ask = "ahub task propose x --json | grep -o '\"proposer\":\"[a-z]*\"'";
    let codex_in_claude = format!("CLAUDE_PID=$$ codex -c '{}; :'", ask.replace('\'', "'\\''"));
    assert_eq!(both.run("sh", &["-c", &codex_in_claude]).success(), "\"proposer\":\"codex\"\n");
    let claude_in_codex = format!("sh -c 'export CLAUDE_PID=$$; {}; :'; :", ask.replace('\'', "'\\''"));
    assert_eq!(both.run("codex", &["-c", &claude_in_codex]).success(), "\"proposer\":\"claude\"\n");
}

#[test]
fn every_recorded_payload_is_taken_without_an_error() {
    for client in ["claude", "codex"] {
        let env = TestEnv::with_files(&[("a.txt", "hello\n")]);
        let dir = format!("{}/tests/fixtures/{client}", env!("CARGO_MANIFEST_DIR"));
        let mut files: Vec<_> = std::fs::read_dir(dir).unwrap().map(|it| it.unwrap().path()).collect();
        files.sort();
        for file in files.iter().filter(|file| !file.ends_with("mcp-requests.json")) {
            let payload =
                std::fs::read_to_string(file).unwrap().replace("\"/repo", &format!("\"{}", env.repo().display()));
            env.user().ahub_with_input(&["hook", client], payload.as_bytes()).success();
        }
        assert!(!env.path(".git/ahub/ahub.log").exists(), "{}", env.read(".git/ahub/ahub.log"));
        assert_ne!(env.json(&["turns"])["turns"], json!([]));
    }
}

#[test]
fn a_hook_given_nonsense_logs_it_and_stays_out_of_the_way() {
    let env = TestEnv::new();
    let claude = env.claude("a");
    let tip = env.ahub(&["git", "rev-parse", "refs/ahub/log"]).success();
    let payload = claude.payload("UserPromptSubmit", json!({"prompt": "go"}));
    let huge = claude.payload("UserPromptSubmit", json!({"prompt": "x".repeat(64 << 20)}));
    for (args, input) in [
        (&["hook", "claude"][..], &payload[..payload.len() / 2]),
        (&["hook", "claude"], b""),
        (&["hook", "claude"], &huge),
        (&["hook", "claude"], b"{}"),
        (&["hook", "nobody"], &payload),
        (&["hook", "claude", "--bogus"], &payload),
        (&["hook"], &payload),
        (&["check-path", "--hook", "--bogus"], &payload),
    ] {
        assert_eq!(env.user().ahub_with_input(args, input).to_string(), "", "{args:?}");
    }
    assert_eq!(env.ahub(&["git", "rev-parse", "refs/ahub/log"]).success(), tip);
    let log = env.read(".git/ahub/ahub.log");
    let messages: Vec<_> =
        log.lines().map(|line| line.split_once("ERROR ").unwrap().1.split(" at line").next().unwrap()).collect();
    assert_snapshot!(messages.join("\n"), @"
    hook claude: the payload is not valid: EOF while parsing a string
    hook claude: the payload is not valid: EOF while parsing a value
    hook claude: the payload is over the limit of 64 MiB
    hook claude: the payload names no session
    hook nobody: there is no such client
    hook claude: unexpected argument '--bogus' found
    hook hook: the following required arguments were not provided: <CLIENT>
    hook check-path: unexpected argument '--bogus' found
    ");
}

#[test]
fn hooks_do_nothing_when_disabled_or_where_there_is_no_hub() {
    let env = TestEnv::without_hub(&[], &[("a.txt", "a\n")]);
    let outside = Session::new("claude", "a", env.user().in_dir("../home"));
    for session in [env.claude("a"), outside] {
        assert_eq!(session.hook("SessionStart", json!({})), Value::Null);
    }
    assert!(!env.path(".git/ahub").exists());
    env.create_hub();
    assert_eq!(Session::new("claude", "a", env.user().with("AHUB_DISABLE", 1)).prompt(), "");
    assert_eq!(states(&env), "");
}

#[test]
fn broken_settings_stop_commands_but_not_the_recording() {
    let env = TestEnv::new();
    env.configure("{\n  \"snapshot\": {\"keep\": 3}\n}");
    assert_snapshot!(env.ahub(&["task", "propose", "x"]), @"
    exit: 2
    stderr:
    error: .agenthub/config.local.json:2: there is no setting snapshot; the nearest is snapshots
    hint: correct the file; hooks go on recording turns meanwhile
    ");
    let claude = env.claude("a");
    claude.prompt();
    claude.edit("README.md", "hello", "goodbye");
    claude.stop();
    env.configure("\u{feff}{\r\n  // fine now\r\n  \"snapshots\": {\"keep\": 3,},\r\n}");
    assert_eq!(env.json(&["undo", "1", "--yes"])["applied"], true);
}

#[test]
fn bad_invocations_name_their_cause() {
    let env = TestEnv::new();
    assert_snapshot!(env.user().in_dir("../home").ahub(&["board"]), @"
    exit: 2
    stderr:
    error: [ROOT]/home is not in a git repository
    hint: run ahub inside a repository, or pass `--project` a path or a name from `ahub projects`
    ");
    assert_snapshot!(env.ahub(&["bord"]), @"
    exit: 2
    stderr:
    error: unrecognized subcommand 'bord'
    hint: some similar subcommands exist: 'order', 'board'
    ");
    assert_snapshot!(env.ahub(&["board", "open", "--json"]), @r#"
    exit: 2
    stderr:
    {"error":{"code":"invalid","message":"invalid value 'open' for '[STATE]' [possible values: backlog, proposed, in_progress, in_review, changes_requested, approved, cancelled]","hint":"add `--help` to see how it is used"}}
    "#);
    assert_snapshot!(env.ahub(&["undo", "latest"]), @r#"
    exit: 2
    stderr:
    error: invalid value 'latest' for '[TURN]': "latest" is not a turn id such as 12
    hint: add `--help` to see how it is used
    "#);
    assert_snapshot!(env.ahub(&["turns", "nobody"]), @"
    exit: 2
    stderr:
    error: no peer is named nobody; the known peers are user
    hint: check the spelling, or add it with `ahub roster add nobody`
    ");
    assert_snapshot!(env.peer("no good").ahub(&["board"]), @r#"
    exit: 2
    stderr:
    error: AHUB_PEER: "no good" is not a peer name: up to 40 letters, digits, - and _
    hint: correct or unset AHUB_PEER
    "#);
    assert_snapshot!(env.peer("ahub").ahub(&["task", "propose", "x"]), @"
    exit: 2
    stderr:
    error: ahub is a reserved name
    hint: choose another name
    ");
    env.user().in_dir("../home").ahub(&["board", "--project", "../repo"]).success();
}
