//! Asking a model on an OpenAI-compatible endpoint, and on the next one if that fails.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use super::{Error, Result};
use crate::model::board::Class;
use crate::model::secrets;
use crate::model::settings::{Endpoint, Local};
use crate::model::text::shortened;

const CONNECT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Query<'a> {
    pub messages: &'a [Value],
    pub tools: &'a [Value],
    pub class: Option<Class>,
    /// It goes only to endpoints that are marked private.
    pub is_private: bool,
    pub max_tokens: Option<u32>,
    /// For each endpoint.
    pub patience: Duration,
}

#[derive(Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// Read and written, if the server counts them.
    pub tokens: Option<(u64, u64)>,
}

#[derive(Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// JSON, unless the model slipped.
    pub arguments: String,
}

pub fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

/// The first endpoint's reply that is usable. The error says what was wrong with each.
pub fn complete(local: &Local, query: &Query<'_>) -> Result<Reply> {
    let mut faults = Vec::new();
    for endpoint in local.endpoints_for(query.is_private) {
        match ask(endpoint, local.model_for(endpoint, query.class), query) {
            Ok(reply) => return Ok(reply),
            Err(fault) => faults.push(format!("{}: {}", endpoint.url, shortened(&secrets::mask(&fault), 300))),
        }
    }
    if faults.is_empty() {
        faults.push(format!("local.endpoints has no {}endpoint", if query.is_private { "private " } else { "" }));
    }
    Err(Error::failed("ask the local model", faults.join("; ")))
}

fn ask(endpoint: &Endpoint, model: Option<&str>, query: &Query<'_>) -> Result<Reply, String> {
    let mut body = json!({"messages": query.messages, "stream": false});
    let tools = (!query.tools.is_empty()).then(|| query.tools.into());
    let options =
        [("model", model.map(Value::from)), ("tools", tools), ("max_tokens", query.max_tokens.map(Into::into))];
    for (name, value) in options.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        body[name] = value;
    }
    let read_key = |name: &String| {
        let key = std::env::var(name).ok().map(|key| key.trim().to_owned());
        key.filter(|key| !key.is_empty()).ok_or_else(|| format!("{name} is not set"))
    };
    let key = endpoint.key_env.as_ref().map(read_key).transpose()?;
    let (status, text) = post(endpoint, key.as_deref(), &body, query.patience).map_err(|err| err.to_string())?;
    let body: Value = serde_json::from_str(&text).unwrap_or_default();
    if status != 200 {
        let why = body["error"]["message"].as_str().or(body["error"].as_str()).unwrap_or(&text);
        // Some servers quote the key that they refuse.
        return Err(format!("HTTP {status} {}", key.map_or_else(|| why.into(), |key| why.replace(&key, "[masked]"))));
    }
    Reply::read(&body).ok_or_else(|| "its reply is not a chat completion".into())
}

fn post(
    endpoint: &Endpoint,
    key: Option<&str>,
    body: &Value,
    patience: Duration,
) -> Result<(u16, String), ureq::Error> {
    let url = format!("{}/chat/completions", endpoint.url.trim_end_matches('/').trim_end_matches("/chat/completions"));
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(rustls_graviola::default_provider()));
    // A redirect or a proxy would take the text somewhere that the person has not named.
    let mut config = ureq::Agent::config_builder().max_redirects(0).http_status_as_error(false).tls_config(tls.build());
    if endpoint.private || is_loopback(&url) {
        config = config.proxy(None);
    }
    let agent = config.timeout_connect(Some(CONNECT_PATIENCE)).timeout_global(Some(patience)).build().new_agent();
    let mut request = agent.post(url).content_type("application/json");
    if let Some(key) = key {
        request = request.header("authorization", format!("Bearer {key}"));
    }
    let mut response = request.send(body.to_string())?;
    Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
}

fn is_loopback(url: &str) -> bool {
    let is_here = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
    };
    url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_here))
}

impl Reply {
    fn read(body: &Value) -> Option<Self> {
        let message = Some(&body["choices"][0]["message"]).filter(|it| it.is_object())?;
        // Servers differ: some give no id, and some give the arguments as an object.
        let call = |call: &Value| Call {
            id: (call["id"].as_str().filter(|id| !id.is_empty()))
                .map_or_else(|| std::iter::repeat_with(fastrand::alphanumeric).take(9).collect(), Into::into),
            name: call["function"]["name"].as_str().unwrap_or_default().into(),
            arguments: match &call["function"]["arguments"] {
                Value::String(text) if !text.trim().is_empty() => text.clone(),
                object @ Value::Object(_) => object.to_string(),
                _ => "{}".into(),
            },
        };
        let text = match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        let after_thought = text.trim_start().strip_prefix("<think>").map(|it| it.split_once("</think>").unzip().1);
        Some(Self {
            text: after_thought.map_or(&*text, Option::unwrap_or_default).trim().into(),
            calls: message["tool_calls"].as_array().into_iter().flatten().map(call).collect(),
            tokens: body["usage"]["prompt_tokens"].as_u64().zip(body["usage"]["completion_tokens"].as_u64()),
        })
    }

    /// As it goes back to the server, which may refuse a conversation that holds arguments that are not JSON.
    pub fn to_message(&self) -> Value {
        let call = |Call { id, name, arguments }: &Call| {
            let is_sound = serde_json::from_str(arguments).is_ok_and(|it: Value| it.is_object());
            json!({"id": id, "type": "function", "function": {"name": name, "arguments": if is_sound { arguments } else { "{}" }}})
        };
        let mut message = message("assistant", &self.text);
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(call).collect();
        }
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_read_however_the_server_shapes_it() {
        let calls = json!([{"function": {"name": "read", "arguments": {"path": "a"}}}, {"id": "b", "function": {"arguments": "{"}}]);
        let body = json!({"choices": [{"message": {"content": "<think>hm</think> Done", "tool_calls": calls}}]});
        let reply = Reply::read(&body).unwrap();
        assert_eq!((&*reply.text, reply.calls[0].id.len(), &*reply.calls[0].arguments), ("Done", 9, r#"{"path":"a"}"#));
        assert_eq!(reply.to_message()["tool_calls"][1]["function"]["arguments"], "{}");
        assert_eq!(Reply::read(&json!({"choices": []})), None);
    }
}
