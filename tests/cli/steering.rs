//! Mail for a headless turn that is running, with the test as Codex's app-server.

use serde_json::{Value, json};

use crate::support::acp::{Agent, Agents};
use crate::support::{TestEnv, eventually};

/// Waits for a prompt, and starts a turn with it.
fn begin(codex: &mut Agent) -> String {
    let request = codex.read();
    assert_eq!(request["method"], "turn/start");
    codex.send(json!({"method": "turn/started", "params": {"threadId": "s", "turn": {"id": "t"}}}));
    request["params"]["input"][0]["text"].as_str().unwrap().into()
}

fn end(codex: &mut Agent) {
    codex.send(json!({"method": "turn/completed", "params": {"threadId": "s", "turn": {"status": "completed"}}}));
}

#[track_caller]
fn await_mail(env: &TestEnv, state: &str) {
    eventually(&format!("it is {state}"), || env.json(&["queue", "show", "2.1"])["state"] == state);
}

/// Codex is in a turn, and has been sent message 2 under the id that comes with it.
fn steered(env: &TestEnv, agents: &Agents<'_>) -> (Agent, Value) {
    env.ahub(&["codex", "--mode", "headless"]).success();
    let mut codex = agents.next();
    env.ahub(&["say", "@codex", "work"]).success();
    begin(&mut codex);
    eventually("it has begun", || env.json(&["queue", "show", "1.1"])["state"] == "accepted");
    env.ahub(&["say", "@codex", "[IMPORTANT] mind the gap"]).success();
    let steer = codex.read();
    assert_eq!((&steer["method"], &steer["params"]["clientUserMessageId"]), (&json!("turn/steer"), &steer["id"]));
    assert_eq!(env.json(&["queue", "show", "2.1"])["state"], "dispatching");
    (codex, steer["id"].clone())
}

#[test]
fn it_is_accepted_once_the_model_has_it() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let (mut codex, id) = steered(&env, &agents);
    codex.send(json!({"id": id, "result": {}}));
    codex.send(json!({"method": "item/started", "params": {"item": {"type": "userMessage", "clientId": id}}}));
    await_mail(&env, "accepted");
    end(&mut codex);
    await_mail(&env, "completed");
}

#[test]
fn what_comes_too_late_waits_in_the_log_and_outlives_the_agent() {
    let env = TestEnv::new();
    let agents = Agents::new(&env);
    let (mut codex, id) = steered(&env, &agents);
    codex.send(json!({"id": id, "error": {"message": "no active turn"}}));
    await_mail(&env, "queued");
    env.sh(&format!("kill -9 {}", codex.pid));
    let mut next = agents.next();
    assert_eq!(begin(&mut next).matches("mind the gap").count(), 1);
    await_mail(&env, "accepted");
}

#[test]
fn with_no_receipt_it_is_unknown_and_is_not_sent_again() {
    for dies in [true, false] {
        let env = TestEnv::new();
        let agents = Agents::new(&env);
        let (mut codex, id) = steered(&env, &agents);
        codex.send(json!({"id": id, "result": {}}));
        if dies {
            env.sh(&format!("kill -9 {}", codex.pid));
            codex = agents.next();
        } else {
            end(&mut codex);
        }
        await_mail(&env, "needs_review");
        env.ahub(&["say", "@codex", "more"]).success();
        assert!(!begin(&mut codex).contains("mind the gap"));
    }
}
