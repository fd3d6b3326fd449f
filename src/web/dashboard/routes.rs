//! What the page may ask of its server.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::sessions::{Credentials, SESSION_LIFE};
use super::{Dashboard, Scope, ahub};
use crate::hub::{self, Caller, Error};
use crate::setup::projects::{self, Listed};
use crate::sys::Context;
use crate::web::calls::{self, Opener, apart};
use crate::web::changes::Changes;
use crate::web::failure::{Failure, Result};
use crate::web::page;
use crate::web::server::{not_found, only};

/// The operations that the page may call. None of them changes a setting, or names a program or a file to write.
#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    // Views
    "status", "problems", "budget", "conflicts", "overview", "tail", "timeline", "turns show", "board columns",
    "board graph", "task show", "review brief", "queue list", "request list", "brief", "memory search", "memory review",
    "report", "report trend",
    // Actions
    "pause", "resume", "budget resume", "permit", "say", "inbox", "queue resolve", "request", "undo", "task propose",
    "task assign", "task unassign", "task cancel", "task priority", "task answer", "review", "backlog", "brief --ack",
    "remember", "memory forget", "memory promote", "memory demote",
];

const KEY_HEADER: HeaderName = HeaderName::from_static("x-ahub-key");
const GREETING_PATIENCE: Duration = Duration::from_secs(30);
const MAX_GREETING_BYTES: usize = 4096;
/// Tells the page not to connect again.
const SIGNED_OUT: u16 = 4401;

type Shared = State<Arc<Dashboard>>;

pub fn all(dashboard: &Arc<Dashboard>) -> Router {
    Router::new()
        .route("/session", post(sign_in))
        .route("/live", get(live))
        .route("/projects", post(list_projects))
        .route("/projects/{switch}", post(switch_hub))
        .route("/v1/{*operation}", post(operate))
        .with_state(Arc::clone(dashboard))
        .merge(page::routes())
}

#[derive(Deserialize)]
struct Ticket {
    ticket: String,
}

/// Which of several projects is meant.
#[derive(Deserialize)]
struct Choice {
    project: Option<String>,
}

/// The page's first and only message, since a browser lets it put no header on a WebSocket.
#[derive(Deserialize)]
struct Greeting {
    key: String,
    project: Option<String>,
}

fn signed_out() -> Failure {
    Failure::unauthorized("you are not signed in, or your hour is up", "run `ahub ui` for a new link")
}

/// A wrong one has been refused already. Browsers send it with every POST and every WebSocket.
fn require_origin(headers: &HeaderMap) -> Result<()> {
    let missing = || Failure::forbidden("the request does not say which page it comes from", "use `ahub serve`");
    headers.get(header::ORIGIN).map(drop).ok_or_else(missing)
}

impl Dashboard {
    /// Two dashboards on one machine share their cookies.
    fn cookie_name(&self) -> String {
        format!("ahub-{}", self.serving.port)
    }

    /// There can be several, since any server on this host can set one with a longer path.
    fn cookies(&self, headers: &HeaderMap) -> Vec<String> {
        let name = self.cookie_name();
        let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let line = lines.collect::<Vec<_>>().join(";");
        line.split(';').filter_map(|pair| Some(pair.trim().strip_prefix(&name)?.strip_prefix('=')?.into())).collect()
    }

    fn session_left(&self, cookies: &[String], key: &str) -> Option<Duration> {
        let now = SystemTime::now();
        let end_of =
            |cookie: &String| self.sessions.end_of(&Credentials { cookie: cookie.clone(), key: key.into() }, now);
        cookies.iter().find_map(end_of)?.duration_since(now).ok()
    }

    fn admit(&self, headers: &HeaderMap) -> Result<()> {
        require_origin(headers)?;
        let key = only(headers, &KEY_HEADER).unwrap_or_default();
        self.session_left(&self.cookies(headers), key).map(drop).ok_or_else(signed_out)
    }

    fn project(&self, name: Option<&str>) -> hub::Result<Listed> {
        match &self.scope {
            Scope::One(project) => Ok(Listed::of(project)),
            Scope::All => projects::find(name.unwrap_or_default()),
        }
    }

    fn opener(self: Arc<Self>, name: Option<String>) -> Opener {
        Arc::new(move || {
            let hub = self.project(name.as_deref())?.open(Caller::Person, (self.connect)())?;
            Ok(hub.keeping_stubs())
        })
    }
}

fn chosen(request: &Request) -> Result<Option<String>> {
    Ok(Query::<Choice>::try_from_uri(request.uri()).map_err(|err| calls::invalid(&err))?.0.project)
}

async fn sign_in(State(dashboard): Shared, request: Request) -> Result<Response> {
    require_origin(request.headers())?;
    let Ticket { ticket } = calls::read(request.into_body()).await?;
    if !dashboard.home.redeem(&ticket) {
        return Err(Failure::unauthorized("this link has been used, or has expired", "run `ahub ui` for a new one"));
    }
    let Credentials { cookie, key } = dashboard.sessions.begin(SystemTime::now())?;
    let (name, seconds) = (dashboard.cookie_name(), SESSION_LIFE.as_secs());
    let cookie = format!("{name}={cookie}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict");
    Ok(([(header::SET_COOKIE, cookie)], Json(json!({"key": key}))).into_response())
}

async fn operate(State(dashboard): Shared, request: Request) -> Result<Response> {
    dashboard.admit(request.headers())?;
    let operation = calls::operation(request.uri().path().trim_start_matches("/v1/"))?;
    if !ALLOWED.contains(&operation.command) {
        let message = format!("the dashboard cannot run `ahub {}`", operation.command);
        return Err(Failure::forbidden(&message, "run it in a terminal"));
    }
    let open = dashboard.opener(chosen(&request)?);
    calls::call(open, operation, calls::read_object(request.into_body()).await?).await
}

/// With `?full`, each has its peers and its count of problems.
async fn list_projects(State(dashboard): Shared, request: Request) -> Result<Response> {
    dashboard.admit(request.headers())?;
    let in_full = request.uri().query() == Some("full");
    let list = move || {
        let is_all = matches!(dashboard.scope, Scope::All);
        let listed = if is_all { projects::list()? } else { vec![dashboard.project(None)?] };
        let standings = listed.into_iter().map(|it| it.standing(&Caller::Person, &(dashboard.connect)(), in_full));
        Ok(json!({"all": is_all, "projects": standings.collect::<Vec<_>>()}))
    };
    Ok(Json(apart(list).await?).into_response())
}

/// Runs `ahub up` or `ahub kill` in a listed project.
async fn switch_hub(State(dashboard): Shared, request: Request) -> Result<Response> {
    dashboard.admit(request.headers())?;
    let command = match (&dashboard.scope, request.uri().path()) {
        (Scope::All, "/projects/start") => "up",
        (Scope::All, "/projects/stop") => "kill",
        _ => return Err(not_found()),
    };
    let name = chosen(&request)?;
    let switch = move || {
        let project = dashboard.project(name.as_deref())?;
        project.open(Caller::Person, (dashboard.connect)())?;
        let output = ahub()?.args(["--json", command, "--project"]).arg(&project.path).output().doing("run ahub")?;
        let refusal: Value = serde_json::from_slice(&output.stderr).unwrap_or_default();
        let said = |field: &str| refusal["error"][field].as_str().unwrap_or("run it in a terminal to see why");
        // 1 means that it ran, and had to leave some set-up file as it was.
        match output.status.code() {
            Some(0 | 1) => Ok(json!(project.standing(&Caller::Person, &(dashboard.connect)(), true))),
            _ => Err(Error::invalid(format!("`ahub {command}` failed: {}", said("message")), said("hint"))),
        }
    };
    Ok(Json(apart(switch).await?).into_response())
}

async fn live(State(dashboard): Shared, headers: HeaderMap, upgrade: WebSocketUpgrade) -> Result<Response> {
    require_origin(&headers)?;
    let cookies = dashboard.cookies(&headers);
    if !dashboard.sessions.has_any_of(&cookies, SystemTime::now()) {
        return Err(signed_out());
    }
    let upgrade = upgrade.read_buffer_size(MAX_GREETING_BYTES).max_message_size(MAX_GREETING_BYTES);
    Ok(upgrade.on_upgrade(async move |mut page| {
        if tell_of_writes(dashboard, &cookies, &mut page).await.is_err_and(|failure| failure.is_unauthorized()) {
            let _ = page.send(Message::Close(Some(CloseFrame { code: SIGNED_OUT, reason: "signed out".into() }))).await;
        }
    }))
}

/// Says `changed` at once and after each write. The page then asks for what it shows, so it can never fall behind.
async fn tell_of_writes(dashboard: Arc<Dashboard>, cookies: &[String], page: &mut WebSocket) -> Result<()> {
    let Ok(Some(Ok(greeting))) = tokio::time::timeout(GREETING_PATIENCE, page.recv()).await else { return Ok(()) };
    let greeting = serde_json::from_slice(&greeting.into_data()).and_then(serde_json::from_value);
    let Greeting { key, project } = greeting.map_err(|_| signed_out())?;
    let time_left = || dashboard.session_left(cookies, &key).ok_or_else(signed_out);
    time_left()?;
    let open = Arc::clone(&dashboard).opener(project);
    let mut writes = apart(move || Changes::to_log(open()?.log())).await?;
    loop {
        let time_left = time_left()?;
        if page.send(Message::text("changed")).await.is_err() {
            return Ok(());
        }
        tokio::select! {
            _ = tokio::time::timeout(time_left, writes.next()) => {}
            _ = page.recv() => return Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_is_allowed_exactly_the_operations_that_it_calls() {
        let allowed = hub::OPERATIONS.iter().filter(|it| ALLOWED.contains(&it.command));
        let mut allowed: Vec<_> = allowed.map(calls::path_of).collect();
        assert_eq!(allowed.len(), ALLOWED.len());
        let call = regex::Regex::new(r#"\b(?:call|act)\(\s*"([a-z/-]+)""#).unwrap();
        let mut called: Vec<_> =
            page::FILES.iter().flat_map(|(_, text)| call.captures_iter(text)).map(|it| it[1].to_owned()).collect();
        called.sort();
        called.dedup();
        allowed.sort();
        assert_eq!(called, allowed);
    }
}
