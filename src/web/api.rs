//! `ahub serve`: each operation as `POST /v1/<operation>`, and the events as a stream, for whoever holds a token.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::{StreamExt, stream};

use super::calls::{self, Opener, apart};
use super::changes::Changes;
use super::failure::{Failure, Result};
use super::server::{self, Server, only};
use super::{Connect, openapi};
use crate::hub::feed::{Cursor, Entry, Tail};
use crate::hub::tokens::{Token, Tokens};
use crate::hub::{self, Access, Caller, Hub};

/// The most events that a stream reads at once, so that one which is far behind costs no more than another.
const BATCH: usize = 256;

struct Api {
    dir: PathBuf,
    connect: Connect,
    tokens: Tokens,
    writes: Changes,
    revocations: Changes,
}

/// Serves until it is interrupted. `on_ready` is given the URL.
pub fn serve(
    hub: &Hub,
    port: u16,
    connect: Connect,
    on_ready: impl FnOnce(&str) -> hub::Result<()>,
) -> hub::Result<()> {
    hub.authorize("serve", Access::Person)?;
    let server = Server::bind(port)?;
    hub.create()?;
    let (project, tokens) = (hub.project(), Tokens::of(hub.project()));
    let (writes, revocations) = (Changes::to_log(hub.log())?, Changes::in_dir(tokens.dir()?)?);
    let dir = project.top.as_ref().unwrap_or(&project.git_dir).clone();
    let document = get(async || ([(header::CONTENT_TYPE, "application/json")], openapi::DOCUMENT));
    let routes = Router::new()
        .route("/openapi.json", document.clone())
        .route("/v1/openapi.json", document)
        .route("/v1/events", get(events))
        .route("/v1/{*operation}", post(operate))
        .with_state(Arc::new(Api { dir, connect, tokens, writes, revocations }));
    on_ready(&server::url(server.port))?;
    server.run(&["127.0.0.1", "localhost"], routes, Box::pin(std::future::pending()))
}

impl Api {
    fn token(&self, headers: &HeaderMap) -> Result<Token> {
        let hint = "send `Authorization: Bearer TOKEN`, with a token from `ahub token new`";
        let credentials = only(headers, &header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let (_, secret) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| Failure::unauthorized("the request has no token", hint))?;
        self.tokens.find(secret.trim())?.ok_or_else(|| Failure::unauthorized("the token is unknown or revoked", hint))
    }

    fn opener(&self, token: Token) -> Opener {
        let (dir, connect) = (self.dir.clone(), self.connect);
        Arc::new(move || Ok(Hub::open(&dir, Caller::named(token.peer.clone()), connect())?.keeping_stubs()))
    }
}

async fn operate(State(api): State<Arc<Api>>, request: Request) -> Result<Response> {
    let (head, body): (_, Body) = request.into_parts();
    let token = api.token(&head.headers)?;
    let operation = calls::operation(head.uri.path().trim_start_matches("/v1/"))?;
    if !token.writable && operation.access != Access::Reader {
        let message = format!("`{}` can change things, and this token is read-only", operation.command);
        return Err(Failure::forbidden(&message, "ask the person for one from `ahub token new --write`"));
    }
    let arguments = calls::read_object(body).await?;
    // Asked again, or a request that held back its body would outlive a revocation.
    calls::call(api.opener(api.token(&head.headers)?), operation, arguments).await
}

/// Server-sent events. A reader that comes back names the last id that it saw, and misses nothing.
async fn events(State(api): State<Arc<Api>>, request: Request) -> Result<Response> {
    let headers = request.into_parts().0.headers;
    let open = api.opener(api.token(&headers)?);
    let resumed = only(&headers, &HeaderName::from_static("last-event-id")).map(serde_json::from_str::<Cursor>);
    let after = resumed.transpose().map_err(|err| calls::invalid(&format!("Last-Event-ID is not a cursor: {err}")))?;
    let (writes, revocations) = (api.writes.clone(), api.revocations.clone());
    let mut reader = Reader { api, headers, open, writes, revocations, cursor: after };
    if reader.cursor.is_none() {
        reader.read().await?;
    }
    let opening = Event::default().event("ready").id(reader.id()).data("{}");
    let batches = stream::unfold(Some(reader), async |reader| {
        let mut reader = reader?;
        Some(match reader.next().await {
            Ok(events) => (events, Some(reader)),
            Err(failure) => (vec![Event::default().event("error").data(failure.document().to_string())], None),
        })
    });
    let events = stream::iter([opening]).chain(batches.flat_map(stream::iter)).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

struct Reader {
    api: Arc<Api>,
    headers: HeaderMap,
    open: Opener,
    writes: Changes,
    revocations: Changes,
    /// `None` stands for the present.
    cursor: Option<Cursor>,
}

impl Reader {
    fn id(&self) -> String {
        serde_json::json!(self.cursor).to_string()
    }

    async fn read(&mut self) -> Result<Vec<Entry>> {
        let (open, after) = (Arc::clone(&self.open), self.cursor.clone());
        let limit = if after.is_some() { BATCH } else { 0 };
        let feed = apart(move || open()?.tail(&Tail { after, limit })).await?;
        self.cursor = Some(feed.cursor);
        Ok(feed.entries)
    }

    /// Only the last of a batch has an id, since one write's events share their place in the log.
    async fn next(&mut self) -> Result<Vec<Event>> {
        loop {
            let (before, entries) = (self.cursor.clone(), self.read().await);
            self.api.token(&self.headers)?;
            let event = |entry: &Entry| Event::default().data(serde_json::json!(entry).to_string());
            let mut events: Vec<_> = entries?.iter().map(event).collect();
            if let Some(last) = events.pop() {
                events.push(last.id(self.id()));
                return Ok(events);
            } else if self.cursor == before {
                tokio::select! {
                    () = self.writes.next() => {}
                    () = self.revocations.next() => {}
                }
            }
        }
    }
}
