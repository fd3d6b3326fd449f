//! `ahub ui`'s server, at the level of HTTP. The page itself is tested in `tests/browser/`.

use std::fs::{self, File};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use insta::assert_snapshot;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::{Message, WebSocket};

use crate::support::http::{Client, Response};
use crate::support::{TestEnv, eventually};

/// What `ahub ui` has printed. The server ends when the repository is deleted.
struct Link {
    page: Client,
    ticket: Value,
    pid: u32,
}

impl Link {
    fn new(env: &TestEnv, flags: &[&str]) -> Self {
        let link = env.json(&[&["ui", "--no-open"], flags].concat());
        let (origin, ticket) = link["url"].as_str().unwrap().split_once("/#ticket=").unwrap();
        let (page, pid) = (Client::of(origin).with("origin", origin), link["pid"].as_u64().unwrap());
        Self { page, ticket: json!({"ticket": ticket}), pid: pid.try_into().unwrap() }
    }

    /// The signed-in page, and its key.
    fn sign_in(&self) -> (Client, String) {
        let response = self.page.post("/session", &self.ticket);
        let page = self.page.with("cookie", response.header("set-cookie").split(';').next().unwrap());
        let key = response.json()["key"].as_str().unwrap().to_owned();
        (page.with("x-ahub-key", &key), key)
    }

    fn is_served(&self) -> bool {
        ahub::sys::process::find(self.pid).is_some()
    }
}

fn upgrade(page: &Client) -> Response {
    let page = page.with("connection", "upgrade").with("upgrade", "websocket").with("sec-websocket-version", "13");
    Response::read(page.with("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==").begin("GET /live HTTP/1.1"))
}

fn greet(page: &Client, key: &str) -> WebSocket<TcpStream> {
    let mut socket = WebSocket::from_raw_socket(upgrade(page).body.into_inner(), Role::Client, None);
    socket.send(Message::text(json!({"key": key}).to_string())).unwrap();
    socket
}

fn age_tickets(env: &TestEnv, age: Duration) {
    let files = fs::read_dir(env.path(".git/ahub/dashboard")).unwrap().map(|file| file.unwrap().path());
    for ticket in files.filter(|file| file.file_name().unwrap().to_str().unwrap().starts_with("ticket-")) {
        File::open(ticket).unwrap().set_modified(SystemTime::now() - age).unwrap();
    }
}

#[test]
fn a_ticket_works_once_and_for_a_minute() {
    let env = TestEnv::new();
    let link = Link::new(&env, &[]);
    assert_eq!(env.sh(&format!("grep -r {} .git || true", link.ticket["ticket"])), "");
    let tries = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| link.page.post("/session", &link.ticket))).map(|it| it.join().unwrap())
    });
    let (won, lost): (Vec<_>, Vec<_>) = tries.into_iter().partition(|response| response.status == 200);
    assert!(won.len() == 1 && lost.iter().all(|response| response.status == 401));
    assert!(won[0].header("set-cookie").ends_with("; Max-Age=3600; Path=/; HttpOnly; SameSite=Strict"));

    let late = Link::new(&env, &[]);
    age_tickets(&env, Duration::from_secs(61));
    assert_snapshot!(late.page.post("/session", &late.ticket).error(), @"401 unauthorized: this link has been used, or has expired");
}

#[test]
fn host_origin_cookie_and_key_must_all_match_on_the_websocket_too() {
    let env = TestEnv::new();
    let (page, key) = Link::new(&env, &[]).sign_in();
    let port = page.address.rsplit(':').next().unwrap();
    let changes = [
        ("host", format!("localhost:{port}"), 403),
        ("host", format!("127.0.0.1.example.com:{port}"), 403),
        ("host", "127.0.0.1".into(), 403),
        ("host", String::new(), 403),
        ("origin", format!("http://localhost:{port}"), 403),
        ("origin", format!("https://127.0.0.1:{port}"), 403),
        ("origin", format!("http://127.0.0.1:{port}0"), 403),
        ("origin", "null".into(), 403),
        ("origin", String::new(), 403),
        ("cookie", format!("ahub-{port}={key}"), 401),
        ("cookie", String::new(), 401),
    ];
    for (name, value, status) in changes {
        let changed = page.with(name, &value);
        let statuses = [changed.post("/v1/status", ""), changed.post("/projects", ""), upgrade(&changed)];
        assert_eq!(statuses.map(|response| response.status), [status; 3], "{name}: {value}");
    }
    assert_eq!(page.with("x-ahub-key", "").post("/v1/status", "").status, 401);
    assert!(greet(&page, "guess").read().unwrap().is_close());

    let mut socket = greet(&page, &key);
    assert_eq!(socket.read().unwrap(), Message::text("changed"));
    env.propose(&["Parse"]);
    assert_eq!(socket.read().unwrap(), Message::text("changed"));
}

#[test]
fn the_page_can_call_only_its_list_of_operations() {
    let env = TestEnv::new();
    let (page, _) = Link::new(&env, &[]).sign_in();
    assert_eq!(page.post("/v1/task/propose", &json!({"title": "Parse"})).json()["proposer"], "user");
    let refusals = [
        page.post("/v1/settings/set", &json!({"key": "checks.implement", "value": "true"})),
        page.post("/v1/settings.trust", ""),
        page.post("/v1/backup", &json!({"file": "README.md"})),
        page.post("/v1/sync", &json!({"remote": "../elsewhere"})),
        page.post("/projects/start", ""),
        page.get("/../../.git/config"),
    ];
    assert_snapshot!(refusals.map(Response::error).join("\n"), @"
    403 not_allowed: the dashboard cannot run `ahub settings set`
    403 not_allowed: the dashboard cannot run `ahub settings trust`
    403 not_allowed: the dashboard cannot run `ahub backup`
    403 not_allowed: the dashboard cannot run `ahub sync`
    404 unknown_operation: there is no such operation
    404 unknown_operation: there is no such operation
    ");
}

#[test]
fn every_file_of_the_page_is_served_under_a_strict_policy() {
    let env = TestEnv::new();
    let page = Link::new(&env, &[]).page.with("origin", "");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/web/page");
    let files = env.user().in_dir(source).sh("find . -name '*.js' -o -name '*.css' -o -name '*.svg' -o -name '*.html'");
    assert!(files.lines().count() > 20);
    for file in files.lines() {
        let response = page.get(file[1..].trim_end_matches("index.html"));
        let policy = response.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{file}: {policy}");
        assert!(response.text() == fs::read_to_string(format!("{source}/{file}")).unwrap(), "{file} is not embedded");
    }
}

#[test]
fn one_server_serves_every_link_until_it_is_stopped() {
    let env = TestEnv::new();
    for stop in [&["ui", "--stop"][..], &["kill"], &["uninstall"]] {
        let links = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(|| Link::new(&env, &[]))).map(|it| it.join().unwrap())
        });
        assert!(links.iter().all(|link| link.pid == links[0].pid && !link.sign_in().1.is_empty()));
        env.ahub(stop).success();
        assert!(!links[0].is_served(), "after {stop:?}");
    }
    assert_snapshot!(env.ahub(&["ui", "--stop"]), @"The dashboard was not running.");
}

#[test]
fn the_server_ends_when_nobody_comes_or_its_repository_goes() {
    let env = TestEnv::new();
    let unused = Link::new(&env, &[]);
    age_tickets(&env, Duration::from_mins(6));
    // Any change in its directory has it look at the time.
    env.sh("cd .git/ahub/dashboard; touch other; rm other");
    eventually("it has given up", || !unused.is_served());

    let used = Link::new(&env, &[]);
    used.sign_in();
    fs::remove_dir_all(env.repo()).unwrap();
    eventually("it has ended", || !used.is_served());
}

#[test]
fn a_port_that_is_taken_is_refused_and_leaves_the_server_running() {
    let env = TestEnv::new();
    let (link, taken) = (Link::new(&env, &[]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let output = env.ahub(&["ui", "--no-open", "--port", &taken.local_addr().unwrap().port().to_string()]);
    assert!(output.code == Some(2) && output.stderr.contains("cannot listen on port"), "{output}");
    assert!(link.page.is_listening());
}

#[test]
fn the_link_is_handed_to_the_persons_browser() {
    let env = TestEnv::new();
    let opened = env.root.join("opened");
    let browser = format!("no-such-browser:sh -c 'echo \"$0\" > {}'", opened.display());
    let printed = env.user().with("BROWSER", browser).ahub(&["ui"]).success();
    let url = printed.lines().next().unwrap();
    eventually("it is opened", || fs::read_to_string(&opened).is_ok_and(|text| text.trim() == url));
}

#[test]
fn a_frozen_server_does_not_hold_up_kill_for_ever() {
    let env = TestEnv::new();
    let link = Link::new(&env, &[]);
    env.sh(&format!("kill -STOP {}", link.pid));
    env.ahub(&["kill"]).success();
    assert!(!link.is_served());
}
