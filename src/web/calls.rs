//! From an HTTP request to a row of the table of operations, and from its reply to a response.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::failure::{Failure, Result};
use super::server::not_found;
use crate::hub::{self, Error, Hub, OPERATIONS, Operation, Reply};
use crate::model::text::shortened;
use crate::sys::Context;

const MAX_REQUEST_BYTES: usize = 1 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

/// Opens the hub as whoever is calling.
pub type Opener = Arc<dyn Fn() -> hub::Result<Hub> + Send + Sync>;

/// What follows `/v1/`: `task propose` is `task/propose`, and `brief --ack` is `brief/ack`.
pub fn path_of(operation: &Operation) -> String {
    operation.command.replace(" --", "/").replace(' ', "/")
}

/// The words may also be joined as in `task.propose` or `task_propose`.
pub fn operation(path: &str) -> Result<&'static Operation> {
    let words = |text: &str| text.replace(['.', '_', '-'], "/");
    let wanted = words(path);
    OPERATIONS.iter().find(|it| words(&path_of(it)) == wanted).ok_or_else(not_found)
}

/// An empty body is an empty object.
pub async fn read_object(body: Body) -> Result<Value> {
    let too_long = || {
        let hint = "send less, or put it in a file and name the file";
        Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too_long", "the request is larger than the limit of 1 MiB", hint)
    };
    if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
        return Err(too_long());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = tokio::time::timeout(BODY_PATIENCE, chunks.next()).await.map_err(|err| invalid(&err))? {
        bytes.extend(chunk.map_err(|err| invalid(&err))?);
        if bytes.len() > MAX_REQUEST_BYTES {
            return Err(too_long());
        }
    }
    if bytes.trim_ascii().is_empty() {
        return Ok(Map::new().into());
    }
    let value: Value = serde_json::from_slice(&bytes).map_err(|err| invalid(&err))?;
    if value.is_object() { Ok(value) } else { Err(invalid(&"it is not a JSON object")) }
}

pub async fn read<T: DeserializeOwned>(body: Body) -> Result<T> {
    serde_json::from_value(read_object(body).await?).map_err(|err| invalid(&err))
}

pub fn invalid(cause: &dyn std::fmt::Display) -> Failure {
    let message = format!("the request is not valid: {}", shortened(&cause.to_string(), 500));
    Error::invalid(message, "`ahub serve --openapi` says what each operation takes").into()
}

/// Runs work that blocks, as every operation does.
pub async fn apart<T: Send + 'static>(work: impl FnOnce() -> hub::Result<T> + Send + 'static) -> Result<T> {
    let work: Box<dyn FnOnce() -> hub::Result<T> + Send> = Box::new(work);
    Ok(tokio::task::spawn_blocking(work).await.doing("finish the operation")??)
}

pub async fn call(open: Opener, operation: &Operation, arguments: Value) -> Result<Response> {
    let request = (operation.parse)(arguments).map_err(|err| invalid(&err))?;
    let (json, receipt) = apart(move || {
        let reply = open()?.execute(request)?;
        let json = Bytes::from(serde_json::to_string(&reply).doing("write the reply")?);
        Ok((json, reply.needs_receipt().then(|| Receipt { open, reply: Some(reply) })))
    })
    .await?;
    let body = match receipt {
        None => Body::from(json),
        Some(receipt) => {
            Body::from_stream(stream::iter([json]).chain(stream::once(receipt.sign())).map(Ok::<_, Infallible>))
        }
    };
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

/// Mail that a reply carries. It is signed for once the connection has taken it, and is in doubt if that never happens.
struct Receipt {
    open: Opener,
    reply: Option<Reply>,
}

impl Receipt {
    /// Gives the end of the body, so that a caller who has read it all finds the receipt recorded.
    async fn sign(mut self) -> Bytes {
        let (open, reply) = (Arc::clone(&self.open), self.reply.take());
        if let Err(failure) = apart(move || reply.map_or(Ok(()), |reply| open()?.handed_over(&reply))).await {
            tracing::warn!("a receipt was not recorded: {}", failure.document());
        }
        Bytes::from_static(b"\n")
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let Some(reply) = self.reply.take()
            && let Err(err) = (self.open)().and_then(|hub| hub.lost_on_the_way(&reply))
        {
            tracing::warn!("a lost reply was not recorded: {err}");
        }
    }
}
