//! The local model's endpoints, what is sent to which, and the worker's loop. `tests/clients` tries its sandbox.

use std::sync::{Arc, mpsc};

use ahub::agents::drive::{Ending, Report, Wire};
use ahub::agents::local::{self, HubTools, Start};
use ahub::model::board::Class;
use ahub::model::settings::Settings;
use ahub::model::turns::{Tokens, TurnState};
use serde_json::{Value, json};

use crate::support::TestEnv;
use crate::support::chat::{Server, calls, says};

fn configure(env: &TestEnv, local: &Value) {
    env.configure(&json!({"local": local, "signals": {"pii_patterns": ["patient"]}}).to_string());
    env.ahub(&["settings", "trust"]).success();
}

fn class_of(env: &TestEnv, args: &[&str]) -> Value {
    env.json(&[&["task", "propose"], args].concat())["class"].clone()
}

#[test]
fn only_a_missing_class_is_picked_and_only_from_the_list() {
    let (env, server) = (TestEnv::new(), Server::new([says("Test."), says("refactor")]));
    env.configure(&json!({"local": {"endpoints": server.url}}).to_string());
    assert_eq!(class_of(&env, &["Not accepted yet"]), "implement");
    insta::assert_snapshot!(env.ahub(&["local"]), @"
    exit: 2
    stderr:
    error: local.endpoints has not been accepted
    hint: put it in the untracked .agenthub/config.local.json, and run `ahub settings trust`
    ");
    configure(&env, &json!({"endpoints": server.url, "model": "big", "models": {"triage": "small"}}));
    assert_eq!(class_of(&env, &["implement", "Given"]), "implement");
    assert_eq!(server.bodies().len(), 0);
    let picked = ["Cover the parser", "Off the list", "The server hangs up"].map(|title| class_of(&env, &[title]));
    assert_eq!(picked, ["test", "implement", "implement"]);
    assert_eq!(server.bodies()[0]["model"], "small");
}

#[test]
fn private_text_goes_only_to_a_private_endpoint() {
    let (env, open, closed) = (TestEnv::new(), Server::new([]), Server::new([says("plan"), says("test")]));
    configure(&env, &json!({"endpoints": open.url}));
    assert_eq!(class_of(&env, &["Move patient 17"]), "implement");
    env.write("patients/ann.txt", "");
    let proposed = env.user().in_dir("patients").json(&["task", "propose", "Move Ann", "--path", "ann.txt"]);
    assert_eq!(proposed["private"], true);
    configure(&env, &json!({"endpoints": [open.url, {"url": closed.url, "private": true}]}));
    assert_eq!(class_of(&env, &["Move patient 18"]), "plan");
    assert_eq!(class_of(&env, &["A part of it", "--parent", "2"]), "test");
    assert_eq!(open.bodies().len(), 0);
}

#[test]
fn ask_falls_back_follows_no_redirect_and_keeps_the_key_to_its_header() {
    let (env, elsewhere, last) = (TestEnv::new(), Server::new([]), Server::new([says("Task 1 does.")]));
    let moved = (format!("302 Found\r\nlocation: {}", elsewhere.url), json!("moved"));
    let first = Server::new([moved, ("401 No".into(), json!({"error": {"message": "bad key opensesame"}}))]);
    env.propose(&["test", "Cover the parser"]);
    configure(&env, &json!({"endpoints": [{"url": first.url, "key_env": "GATEWAY_KEY"}, last.url]}));
    let ask = || env.user().with("GATEWAY_KEY", "opensesame").json(&["ask", "what covers the parser"]);
    assert_eq!(ask()["answer"], "Task 1 does.");
    assert!(last.has_heard("Cover the parser") && elsewhere.bodies().is_empty());

    let unanswered = ask();
    assert_eq!((&unanswered["answer"], &unanswered["matches"][0]["id"]), (&Value::Null, &json!("1")));
    assert!(unanswered["model_error"].as_str().unwrap().contains("HTTP 401 bad key [masked]"));
    let has_key = |server: &Server| server.requests.lock().unwrap()[0].0.contains("authorization: Bearer opensesame");
    assert_eq!((has_key(&first), has_key(&last), first.has_heard("opensesame")), (true, false, false));
}

/// Plays the driver, which allows every call that does not name `forbidden`.
struct Driver {
    wire: Box<dyn Wire>,
    reports: mpsc::Receiver<Report>,
    hub_calls: mpsc::Receiver<String>,
}

impl Driver {
    fn new(env: &TestEnv, local: &Value) -> Self {
        let mut settings = Settings::default();
        assert_eq!(settings.read("", &json!({"local": local, "signals.pii_patterns": "patient"}).to_string()), []);
        let ((report, reports), (called, hub_calls)) = (mpsc::channel(), mpsc::channel());
        let start = Start {
            dir: env.repo(),
            model: None,
            memory: None,
            log: tempfile::tempfile().unwrap(),
            report: Arc::new(move |it| drop(report.send(it))),
        };
        let list = ahub::mcp::definitions().iter().map(|tool| json!(tool)).collect();
        let call = move |name: &str, input| {
            called.send(format!("{name} {input}")).map(|()| "ok".into()).map_err(|it| it.to_string())
        };
        let wire = local::start(start, &settings, HubTools { list, call: Box::new(call) }).unwrap();
        Self { wire, reports, hub_calls }
    }

    fn turn(&mut self, prompt: &str, is_private: bool) -> Ending {
        self.wire.work_on(Some(Class::Test), is_private);
        self.wire.prompt(prompt);
        loop {
            match self.reports.recv().unwrap() {
                Report::Asks(call, answer) if format!("{call:?}").contains("forbidden") => answer(Err("no".into())),
                Report::Asks(_, answer) => answer(Ok(())),
                Report::Returned { .. } => self.wire.steer("1", "News"),
                Report::Ended(ending) => return ending,
                _ => {}
            }
        }
    }
}

#[test]
fn the_worker_edits_with_leave_and_is_told_of_its_slips() {
    let env = TestEnv::with_files(&[("a.txt", "one\r\ntwo\r\npatient 17\r\n"), ("patient.txt", "two\n")]);
    let server = Server::new([
        calls("edit", r#"{"path": "a.txt", "old": "one\ntwo", "new": "1\ntwo"}"#),
        calls("edit", r#"{"path": "a.txt", "old": "t", "new": ""}"#),
        calls("edit", r#"{"path": "forbidden", "new": ""}"#),
        calls("search", r#"{"pattern": "two"}"#),
        calls("read", r#"{"path": "a.txt", "from_line": 2}"#),
        calls("read", r#"{"path": "patient.txt"}"#),
        calls("read", "{}"),
        calls("read", "{"),
        says("Done"),
    ]);
    let ending = Driver::new(&env, &json!({"endpoints": server.url, "models": {"test": "tester"}})).turn("Go", false);
    assert_eq!((&*ending.answer, ending.tokens), ("Done", Some(Tokens { input: 90, output: 9 })));
    assert_eq!((&*env.read("a.txt"), env.path("forbidden").exists()), ("1\r\ntwo\r\npatient 17\r\n", false));
    let last = server.bodies().pop().unwrap();
    assert_eq!(last["model"], "tester");
    let results = last["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    insta::assert_snapshot!(results.map(|it| it["content"].to_string() + "\n").collect::<String>(), @r#"
    "Wrote a.txt.\n\nNews"
    "error: a.txt: `old` must occur once, and occurs 3 times"
    "error: no"
    "a.txt:2: two\n"
    "two\n[pii]\n"
    "[pii]"
    "error: missing field `path`"
    "error: the arguments are not JSON: EOF while parsing an object at line 1 column 1"
    "#);
}

#[test]
fn a_private_turn_reaches_neither_another_endpoint_nor_another_peer() {
    let (env, open) = (TestEnv::new(), Server::new([says("Public")]));
    let closed = Server::new([
        calls("hub_send", r#"{"text": "Ann is ill"}"#),
        calls("hub_task_done", r#"{"id": "1", "summary": "Ann is ill", "evidence": ["a=Ann"]}"#),
        says("Ann is filed"),
    ]);
    let mut driver = Driver::new(&env, &json!({"endpoints": [open.url, {"url": closed.url, "private": true}]}));
    assert_eq!(driver.turn("File Ann", true).answer, "Ann is filed");
    assert_eq!(driver.hub_calls.try_iter().collect::<Vec<_>>(), [r#"hub_task_done {"id":"1","summary":"[pii]"}"#]);
    assert_eq!(driver.turn("Ann again, with the server gone", true).outcome, TurnState::Failed);
    assert_eq!(driver.turn("Other work", false).answer, "Public");
    assert!(open.has_heard("Other work") && !open.has_heard("Ann"));
}

#[test]
fn a_model_that_never_finishes_is_stopped() {
    let (env, server) = (TestEnv::new(), Server::new(vec![calls("read", r#"{"path": "."}"#); 3]));
    let ending = Driver::new(&env, &json!({"endpoints": server.url, "max_steps": 2})).turn("Go", false);
    assert_eq!(ending.answer, "it had not finished after 2 requests (local.max_steps)");
    assert_eq!(server.bodies().len(), 2);
}
