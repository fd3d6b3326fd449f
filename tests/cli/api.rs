//! `ahub serve` and its tokens.

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::http::{Client, Response};
use crate::support::{TestEnv, eventually, two_files};

struct Server<'a> {
    env: &'a TestEnv,
    process: Child,
    anonymous: Client,
}

impl<'a> Server<'a> {
    fn start(env: &'a TestEnv) -> Self {
        let mut process = env.user().spawn(&["serve", "--json"], b"");
        let ready = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let anonymous = Client::of(serde_json::from_str::<Value>(&ready).unwrap()["url"].as_str().unwrap());
        Self { env, process, anonymous }
    }

    fn bearing(&self, token: &str) -> Client {
        self.anonymous.with("authorization", &format!("Bearer {}", token.trim()))
    }

    /// With a new token, made with these arguments.
    fn client(&self, args: &[&str]) -> Client {
        self.bearing(&self.env.ahub(&[&["token", "new"], args].concat()).success())
    }

    /// Each path, and its part of the document that the server gives.
    fn operations(&self) -> Vec<(String, Value)> {
        let document = self.anonymous.get("/openapi.json").json();
        let paths = document["paths"].as_object().unwrap().iter();
        paths.filter_map(|(path, it)| Some((path.clone(), it.get("post")?.clone()))).collect()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The next event's fields, or `None` at the stream's end.
fn next_event(stream: &mut Response) -> Option<Value> {
    let mut event = json!({});
    for line in (&mut stream.body).lines().map(Result::unwrap) {
        match line.split_once(": ") {
            Some((name, value)) => event[name] = serde_json::from_str(value).unwrap_or(value.into()),
            None if event["data"].is_null() => {}
            None => return Some(event),
        }
    }
    None
}

#[test]
fn a_token_acts_as_its_peer_and_gets_the_command_lines_replies() {
    let env = TestEnv::new();
    let server = Server::start(&env);
    let (ada, person) = (server.client(&["ada", "--write"]), server.client(&["--write"]));
    let task = ada.post("/v1/task/propose", &json!({"title": "Parse", "owner": "me", "paths": ["README.md"]})).json();
    assert_eq!((&task["proposer"], &task["state"]), (&json!("ada"), &json!("in_progress")));
    ada.post("/v1/task_done", &json!({"id": 1, "summary": "Parsed"})).json();
    let verdict = json!({"id": "#1", "verdict": "approved"});
    assert_snapshot!(ada.post("/v1/review", &verdict).error(), @"409 own_work: task 1 is your own work, so someone else must review it");
    person.post("/v1/review", &verdict).json();
    assert_eq!(ada.post("/v1/task/show", &json!({"id": "1"})).json(), env.peer("ada").json(&["task", "show", "1"]));
    assert_eq!(person.post("/v1/status", "").json(), env.json(&["status"]));
}

#[test]
fn a_read_only_token_is_refused_every_write_and_its_reads_write_nothing() {
    let env = two_files();
    env.propose(&["Parse"]);
    env.turn("ada", "echo more >> a.txt");
    env.ahub(&["remember", "Parse once"]).success();
    env.ahub(&["say", "@ada", "Parse it"]).success();
    let server = Server::start(&env);
    let (reader, before) = (server.client(&[]), env.log_subjects());
    let known = json!({"id": "1", "path": "a.txt", "question": "parse", "key": "snapshots.enabled", "name": "v1"});
    let mut answered = 0;
    for (path, about) in server.operations() {
        let required = about["requestBody"]["content"]["application/json"]["schema"]["required"].as_array();
        let names = required.into_iter().flatten().map(|name| name.as_str().unwrap());
        let response = reader.post(&path, &names.map(|name| (name, known[name].clone())).collect::<Value>());
        assert_eq!(response.status == 403, about["x-read-only"] == false, "{path}");
        answered += usize::from(response.status == 200);
    }
    assert!(answered > 30, "only {answered} reads worked");
    assert_eq!(env.log_subjects(), before);
}

#[test]
fn an_agents_token_gains_nothing_of_the_persons() {
    let env = two_files();
    let turn = env.turn("bob", "echo more >> a.txt");
    env.turn("ada", "echo more >> b.txt");
    let server = Server::start(&env);
    let (ada, person) = (server.client(&["ada", "--write"]), server.client(&["--write"]));
    let refusals = [
        ada.post("/v1/pause", &json!({"peer": "bob"})),
        ada.post("/v1/permit", &json!({"id": 1, "allow": true})),
        ada.post("/v1/settings/set", &json!({"key": "checks.implement", "value": "true"})),
        ada.post("/v1/backup", &json!({"file": "a.txt"})),
        ada.post("/v1/sync", &json!({"remote": "../elsewhere"})),
        ada.post("/v1/undo", &json!({"turn": turn, "apply": true})),
        ada.post("/v1/commit", &json!({"message": "Run the hooks"})),
        ada.post("/v1/commit", &json!({"message": "Run the hooks", "via_tool": false})),
        ada.post("/v1/say", &json!({"text": "Hello", "as": "user"})),
        person.post("/v1/token/new", ""),
    ];
    assert_snapshot!(refusals.map(Response::error).join("\n"), @"
    403 not_allowed: only the person may run `ahub pause`
    403 not_allowed: only the person may run `ahub permit`
    403 not_allowed: only the conductor or the person may run `ahub settings set`
    403 not_allowed: only the person may run `ahub backup`
    403 not_allowed: only the person may run `ahub sync REMOTE`
    403 not_allowed: turn 1 is bob's, and an agent may undo only its own session's turns
    403 not_allowed: committing through the `hub` tool or the API is off, because the repository's hooks would run outside the sandbox
    400 invalid: the request is not valid: unknown field `via_tool`, expected one of `task`, `message`, `uncertain`
    400 invalid: the request is not valid: unknown field `as`, expected one of `text`, `to`, `reply_to`, `wants_reply`
    404 unknown_operation: there is no such operation
    ");

    for agent in [env.peer("ada"), env.claude("s1").shell()] {
        for command in ["token new", "token list", "token revoke 1", "serve", "ui --no-open", "ui --no-open --all"] {
            let output = agent.ahub(&command.split(' ').collect::<Vec<_>>());
            assert!(output.code == Some(2) && output.stderr.contains("only the person"), "{command}: {output}");
        }
    }
}

#[test]
fn a_token_is_kept_only_as_a_hash_and_masked_if_it_is_pasted() {
    let env = TestEnv::new();
    let minted = env.json(&["token", "new", "ada", "--label", "the editor"]);
    let (token, id) = (minted["token"].as_str().unwrap(), minted["id"].as_str().unwrap());
    env.ahub(&["say", "@ada", &format!("Use {token} for this")]).success();
    assert_eq!(env.peer("ada").json(&["inbox"])["messages"][0]["text"], "Use [masked] for this");
    assert_eq!(env.sh(&format!("grep -rl {token} .git || true")), "");
    assert_eq!(env.sh("find .git/ahub/api -type f -perm 600"), ".git/ahub/api/tokens.json\n");
    assert!(!env.ahub(&["git", "cat-file", "--batch-all-objects", "--batch"]).success().contains(id));
    assert_snapshot!(env.ahub(&["token", "list"]).to_string().replace(id, "[TOKEN#]"), @"
    ID        PEER  ACCESS     MADE    LABEL
    [TOKEN#]  ada   read-only  0s ago  the editor
    ");
    assert_eq!(env.json(&["token", "revoke", token])["id"], id);
    assert_snapshot!(env.ahub(&["token", "revoke", token]), @r#"
    exit: 2
    stderr:
    error: there is no token "[masked]"
    hint: see `ahub token list`
    "#);
    assert_snapshot!(env.ahub(&["token", "new", "ahub"]), @"
    exit: 2
    stderr:
    error: ahub is a reserved name
    hint: choose another name
    ");
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let env = TestEnv::new();
    env.propose(&["Parse"]);
    env.ahub(&["roster", "add", "ada"]).success();
    let server = Server::start(&env);
    let (person, before) = (server.client(&["--write"]), env.log_subjects());
    let port = person.address.rsplit(':').next().unwrap();
    let refusals = [
        server.anonymous.post("/v1/status", ""),
        server.bearing("ahub_guess").post("/v1/status", ""),
        server.anonymous.get("/v1/events"),
        person.with("host", &format!("example.com:{port}")).post("/v1/status", ""),
        person.with("origin", "http://example.com").post("/v1/status", ""),
        person.get("/v1/status"),
        person.post("/v1/nothing", ""),
        person.post("/v1/task/show", "{"),
        person.post("/v1/task/show", "[1]"),
        person.post("/v1/task/show", ""),
        person.post("/v1/task/show", &json!({"id": 9})),
        person.post("/v1/task/propose", &json!({"title": "x".repeat(501)})),
        person.post("/v1/task/propose", &json!({"title": "x", "paths": ["../outside"]})),
        person.post("/v1/task/propose", &json!({"title": "x", "estimate": u32::MAX})),
        person.post("/v1/undo", &json!({"turn": 1, "task": 1})),
        person.post("/v1/undo", &json!({"turn": 1, "yes": true})),
        person.post("/v1/blame", &json!({"path": "README.md", "range": [0, 1]})),
        person.post("/v1/budget/set", &json!({"peer": "ada", "used": 7})),
        person.post("/v1/budget/set", &json!({"peer": "ada", "used": 1, "resets_in": "99999999999h"})),
        person.post("/v1/report/trend", &json!({"starts": []})),
        person.with("last-event-id", "7").get("/v1/events"),
        // Its length is enough, before any of it is sent.
        Response::read(person.with("content-length", "1048577").begin("POST /v1/say HTTP/1.0")),
    ];
    assert_snapshot!(refusals.map(Response::error).join("\n"), @r#"
    401 unauthorized: the request has no token
    401 unauthorized: the token is unknown or revoked
    401 unauthorized: the request has no token
    403 not_allowed: the Host header is not this server's
    403 not_allowed: the request comes from another site's page
    405 invalid: that is the wrong method
    404 unknown_operation: there is no such operation
    400 invalid: the request is not valid: EOF while parsing an object at line 1 column 1
    400 invalid: the request is not valid: it is not a JSON object
    400 invalid: the request is not valid: missing field `id`
    404 unknown_task: there is no task 9
    400 too_long: the title is too long: the limit is 500 bytes
    400 outside_worktree: "../outside" is not a path in this work tree
    400 too_long: the estimate is too long: the limit is 366 days
    400 invalid: the request is not valid: unknown field `task`
    400 invalid: the request is not valid: unknown field `yes`
    400 invalid: 0 to 1 is not a range of lines
    400 invalid: 7 is not a share of a quota
    400 invalid: the reset is not within the coming year
    400 invalid: the periods are not in order, or there are none
    400 invalid: the request is not valid: Last-Event-ID is not a cursor: invalid type: integer `7`, expected a map at line 1 column 1
    413 too_long: the request is larger than the limit of 1 MiB
    "#);
    assert_eq!(env.log_subjects(), before);

    let mut chunked = person.with("transfer-encoding", "chunked").begin("POST /v1/status HTTP/1.1");
    write!(chunked, "100001\r\n{}", " ".repeat(0x10_0001)).unwrap();
    assert_eq!(Response::read(chunked).status, 413);
    person.with("host", &format!("localhost:{port}")).post("/v1/status", &" ".repeat(1 << 20)).json();
    assert!(env.ahub(&["serve", "--port", port]).stderr.contains("cannot listen on port"));
}

#[test]
fn the_stream_resumes_where_it_was_left_and_ends_with_its_token() {
    let env = TestEnv::new();
    env.propose(&["Before"]);
    let server = Server::start(&env);
    let token = env.ahub(&["token", "new"]).success();
    let reader = server.bearing(&token);
    let mut stream = reader.get("/v1/events");
    assert_eq!(next_event(&mut stream).unwrap()["event"], "ready");
    env.propose(&["First"]);
    let first = next_event(&mut stream).unwrap();
    assert_eq!(first["data"]["summary"], r#"user proposed task 2 "First""#);
    drop(stream);

    // More than one batch.
    let issues = (0..600).map(|n| json!({"id": format!("bd-{n}"), "title": "Missed", "status": "open"}).to_string());
    env.write("../issues.jsonl", issues.collect::<Vec<_>>().join("\n"));
    env.ahub(&["import", "beads", "../issues.jsonl"]).success();
    env.propose(&["Last"]);
    let mut stream = reader.with("last-event-id", &first["id"].to_string()).get("/v1/events");
    let summaries = std::iter::from_fn(|| Some(next_event(&mut stream)?["data"]["summary"].to_string()));
    let missed = summaries.take_while(|summary| !summary.contains("Last")).filter(|it| it.contains("Missed"));
    assert_eq!(missed.count(), 600);

    let mut held_back = reader.with("content-length", "2").begin("POST /v1/status HTTP/1.0");
    env.ahub(&["token", "revoke", token.trim()]).success();
    assert_eq!(next_event(&mut stream).unwrap()["data"]["error"]["code"], "unauthorized");
    assert_eq!(next_event(&mut stream), None);
    let _ = held_back.write_all(b"{}");
    assert_eq!(Response::read(held_back).status, 401);
}

#[test]
fn mail_is_received_once_it_is_read_and_in_doubt_if_the_caller_hangs_up() {
    let env = TestEnv::new();
    let server = Server::start(&env);
    let ada = server.client(&["ada", "--write"]);
    let state = |id: &str| env.json(&["queue", "show", id])["state"].clone();
    env.ahub(&["say", "@ada", "First"]).success();
    assert_eq!(ada.post("/v1/inbox", "").json()["messages"][0]["text"], "First");
    assert_eq!(state("1.1"), "accepted");

    // The lock holds the operation up until its caller has gone.
    env.ahub(&["say", "@ada", "Second"]).success();
    let lock = ahub::sys::lock::DirLock::acquire(&env.path(".git/ahub")).unwrap();
    let mut caller = ada.begin("POST /v1/inbox HTTP/1.1");
    ada.post("/v1/board", "").json();
    caller.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(std::io::copy(&mut caller, &mut std::io::sink()).unwrap(), 0);
    drop(lock);
    eventually("it is in doubt", || state("2.1") == "needs_review");
}

#[test]
fn private_words_stay_stubs_even_for_the_persons_token() {
    let env = TestEnv::new();
    env.configure(r#"{"signals": {"pii_patterns": ["Zebulon"]}}"#);
    env.propose(&["Correct the record of Zebulon", "--detail", "Zebulon has moved", "--path", "Zebulon.csv"]);
    let local = env.peer("local");
    local.ahub(&["task", "accept", "1", "--symbol", "Zebulon"]).success();
    local.ahub(&["task", "checkpoint", "1", "Found Zebulon", "--next", "Move Zebulon"]).success();
    local.ahub(&["task", "question", "1", "Which Zebulon?"]).success();
    env.turn("local", "echo Zebulon >> README.md; echo moved > Zebulon.csv");
    let server = Server::start(&env);
    let person = server.client(&["--write"]);
    assert_eq!(person.post("/v1/task/show", &json!({"id": 1})).json()["private"], true);
    let known = json!({"id": "1", "path": "README.md", "question": "record", "reason": "For Zebulon", "minutes": 5});
    // The settings hold the pattern itself, and a narration waits for a peer.
    let is_tried = |path: &str| !path.starts_with("/v1/settings/") && path != "/v1/brief/narrate";
    for (path, about) in server.operations().into_iter().filter(|(path, _)| is_tried(path)) {
        let required = about["requestBody"]["content"]["application/json"]["schema"]["required"].as_array();
        let names = required.into_iter().flatten().map(|name| name.as_str().unwrap());
        let request: Value = names.map(|name| (name, known[name].clone())).collect();
        let reply = person.post(&path, &request).text();
        assert!(!reply.contains("Zebulon"), "{path}: {reply}");
    }
}

#[test]
fn an_operation_refuses_what_the_command_line_cannot_say() {
    let env = TestEnv::new();
    env.propose(&["Parse"]);
    env.ahub(&["release", "new", "v1"]).success();
    let server = Server::start(&env);
    let (person, before) = (server.client(&["--write"]), env.log_subjects());
    let refusals = [
        person.post("/v1/backlog", &json!({"pull": []})),
        person.post("/v1/backlog/split", &json!({"id": 1, "titles": []})),
        person.post("/v1/release", &json!({"name": "v1", "gather": []})),
        person.post("/v1/release", &json!({"name": "v1", "become": "planned"})),
        person.post("/v1/check-path", &json!({"path": "a/".repeat(400_000)})),
        person.post("/v1/task/checkpoint", &json!({"id": 1, "text": "See", "refs": ["a".repeat(5000)]})),
    ];
    let gist =
        |response: Response| response.error().split_once(' ').unwrap().1.split('"').next().unwrap().trim().to_owned();
    assert_snapshot!(refusals.map(gist).join("\n"), @"
    invalid: no task was named
    invalid: no part was named
    invalid: no task was named
    invalid: a release cannot go back to being planned
    outside_worktree:
    outside_worktree:
    ");
    assert_eq!(env.log_subjects(), before);
}

#[test]
fn the_board_is_counted_ordered_and_searched_for_a_screen() {
    let env = TestEnv::new();
    env.propose(&["Parse the header", "--path", "src/Lexer.rs"]);
    env.propose(&["Print the header", "--after", "1", "--priority", "1"]);
    env.propose(&["Ship", "--after", "2", "--urgent"]);
    let server = Server::start(&env);
    let reader = server.client(&[]);
    let ids = |view: &Value| view["tasks"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
    let proposed = |filter: Value| -> (String, Value) {
        let column = &reader.post("/v1/board/columns", &filter).json()["columns"][1];
        (ids(column), column["count"].clone())
    };
    assert_eq!(proposed(json!({"limit": 2})), ("32".into(), json!(3)));
    assert_eq!(proposed(json!({"words": "HEADER lexer"})), ("1".into(), json!(1)));
    assert_eq!(proposed(json!({"words": "#3"})), ("3".into(), json!(1)));
    let graph = reader.post("/v1/board/graph", &json!({"limit": 1})).json();
    assert_eq!((ids(&graph), &graph["more"]), ("12".to_owned(), &json!(1)));
    assert_eq!(ids(&reader.post("/v1/board/graph", &json!({"words": "ship"})).json()), "23");
}
