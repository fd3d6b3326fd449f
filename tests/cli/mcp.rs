use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{McpClient, TestEnv, eventually};

#[test]
fn the_schemas_are_small() {
    let env = TestEnv::new();
    let tools = McpClient::start(&env.user()).request("tools/list", json!({}))["result"]["tools"].take();
    assert!(tools.to_string().len() < 8000, "{} bytes", tools.to_string().len());
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_snapshot!(names.join(" "), @"hub_send hub_inbox hub_task_propose hub_task_accept hub_task_decline hub_task_done hub_task_list hub_task_show hub_checkpoint hub_remember hub_review hub");
}

#[test]
fn it_answers_a_probe_for_an_unknown_method_and_goes_on() {
    let env = TestEnv::new();
    let mut client = McpClient::spawn(&env.user());
    let requests: Vec<Value> = serde_json::from_str(include_str!("../fixtures/claude/mcp-requests.json")).unwrap();
    for request in &requests[..4] {
        client.send(request);
        if let Some(id) = request.get("id") {
            let reply = client.receive();
            assert_eq!((&reply["id"], reply.get("error")), (id, None), "{request}");
        }
    }
    assert_eq!(client.request("no/such/method", json!({}))["error"]["code"], -32601);
    assert_eq!(client.call("hub_task_list", json!({})), json!({"tasks": []}));
}

#[test]
fn two_agents_take_a_task_through_review() {
    let env = TestEnv::new();
    let mut claude = McpClient::start(&env.claude("c1").shell());
    let mut codex = McpClient::start(&env.user());
    codex.meta = json!({"threadId": env.codex("x1").id});
    let plan = json!({"paths": ["src/a.rs"], "symbols": ["parse"]});
    let task = claude.call("hub_task_propose", json!({"title": "Parse", "owner": "me", "plan": plan, "detail": null}));
    assert_eq!(
        (&task["owner"], &task["state"], &task["paths"]),
        (&json!("claude"), &json!("in_progress"), &json!(["src/a.rs"]))
    );
    assert_eq!(claude.call("hub_task_accept", json!({"id": 1, "plan": {}}))["plan"], plan);
    assert_snapshot!(codex.call("hub_task_accept", json!({"id": "#1"})), @r#"{"error":{"code":"held","message":"task 1 is claimed by claude","hint":"find free work with `ahub board --ready`"}}"#);
    claude.call("hub_task_done", json!({"id": "1", "summary": "Parsed"}));
    let task = codex.call("hub_review", json!({"id": 1, "verdict": "approved"}));
    assert_eq!((&task["state"], &task["reviewer"]), (&json!("approved"), &json!("codex")));
    assert_snapshot!(codex.call("hub_review", json!({"id": 1, "verdict": "fine"})), @r#"{"error":{"code":"invalid","message":"the arguments are not valid: \"fine\" is not one of approved, changes_requested","hint":"see the tool's schema"}}"#);
}

#[test]
fn one_server_tells_codex_threads_apart() {
    let env = TestEnv::new();
    let mut server = McpClient::start(&env.user());
    for (thread, name) in [("t1", "codex"), ("t2", "codex-2"), ("t1", "codex")] {
        server.meta = json!({"threadId": thread});
        assert_eq!(server.call("hub_task_propose", json!({"title": "x"}))["proposer"], name);
    }
}

#[test]
fn a_caller_is_never_the_person() {
    let env = TestEnv::new();
    for (actor, name) in [(env.user(), "agent"), (env.peer("user"), "agent-2"), (env.peer("bot"), "bot")] {
        assert_eq!(McpClient::start(&actor).call("hub_task_propose", json!({"title": "x"}))["proposer"], name);
    }
}

#[test]
fn the_hub_tool_has_a_closed_list() {
    let env = TestEnv::new();
    let other = env.turn("bob", "echo bob > b.txt");
    let claude = env.claude("c1");
    claude.prompt();
    claude.edit("README.md", "hello", "goodbye");
    claude.stop();
    let mut client = McpClient::start(&claude.shell());
    let mut hub = |args: &[&str]| client.call("hub", json!({"args": args}));
    let refusals = [
        &["run", "--", "touch", "x"][..],
        &["git", "log"],
        &["--as", "user", "status"],
        &["status", "--project", "/"],
        &["roster", "add", "x"],
        &["turns", "purge", "b.txt"],
        &["undo", &other, "--yes"],
    ]
    .map(|args| format!("{}\n", hub(args)["error"]["message"]));
    assert_snapshot!(refusals.concat(), @r#"
    "unrecognized subcommand 'run'"
    "unrecognized subcommand 'git'"
    "unexpected argument '--as' found"
    "unexpected argument '--project' found"
    "only the conductor or the person may run `ahub roster add`"
    "only the person may run `ahub turns purge`"
    "turn 1 is bob's, and an agent may undo only its own session's turns"
    "#);
    assert_eq!(hub(&["undo", "2", "--yes"])["applied"], true);
    assert_eq!((env.read("README.md"), env.read("b.txt")), ("hello\n".into(), "bob\n".into()));
}

#[test]
fn the_hub_tool_gives_the_help_that_its_hints_point_to() {
    let env = TestEnv::new();
    let mut client = McpClient::start(&env.peer("bot"));
    for (args, usage) in [(&["task", "takeover", "--help"][..], "--generation <N>"), (&["backlog"], "pull-ready")] {
        let help = client.call("hub", json!({"args": args}))["error"]["message"].to_string();
        assert!(help.contains(usage), "{help}");
    }
}

#[test]
fn a_long_board_comes_a_page_at_a_time() {
    let env = TestEnv::new();
    let mut client = McpClient::start(&env.peer("bot"));
    for n in 0..50 {
        client.call("hub_task_propose", json!({"title": format!("Task {n}")}));
    }
    let first = client.call("hub_task_list", json!({}));
    let rest = client.call("hub_task_list", json!({"offset": first["next_offset"]}));
    assert_eq!([&first, &rest].map(|page| page["tasks"].as_array().unwrap().len()), [40, 10]);
    assert_eq!(rest.get("next_offset"), None);
    assert_eq!(env.json(&["board"])["tasks"].as_array().unwrap().len(), 50);
}

#[test]
fn a_request_past_the_limit_is_refused_and_the_server_goes_on() {
    let env = TestEnv::new();
    let mut client = McpClient::start(&env.peer("bot"));
    let huge = json!({"title": "x", "detail": "x".repeat(1 << 20)});
    assert_snapshot!(client.call("hub_task_propose", huge)["error"]["message"], @r#""the request is too long: the limit is 1048576 bytes""#);
    assert_eq!(client.call("hub_task_list", json!({})), json!({"tasks": []}));
}

#[test]
fn mail_taken_by_a_call_that_is_cancelled_is_in_doubt() {
    let env = TestEnv::new();
    let mut client = McpClient::start(&env.peer("bot"));
    let state = |id: &str| env.json(&["queue", "show", id])["state"].clone();
    env.ahub(&["roster", "add", "bot"]).success();
    env.ahub(&["say", "@bot", "First"]).success();
    client.call("hub_inbox", json!({}));
    eventually("it has arrived", || state("1.1") == "accepted");

    // The lock holds the call up until it has been cancelled.
    env.ahub(&["say", "@bot", "Second"]).success();
    let lock = ahub::sys::lock::DirLock::acquire(&env.path(".git/ahub")).unwrap();
    client.send(&json!({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": {"name": "hub_inbox"}}));
    client.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}}));
    client.request("ping", json!({}));
    drop(lock);
    eventually("it is in doubt", || state("2.1") == "needs_review");
}
