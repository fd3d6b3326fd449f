//! An OpenAI-compatible endpoint that follows a script.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// Gives its replies in order, each a status line with any headers, and a body. After those it hangs up.
pub struct Server {
    pub url: String,
    pub requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Server {
    pub fn new(replies: impl IntoIterator<Item = (String, Value)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, mut replies) = (server.requests.clone(), Vec::from_iter(replies).into_iter());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut reader = BufReader::new(stream.unwrap());
                let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let body = serde_json::from_reader((&mut reader).take(length.unwrap_or(0))).unwrap_or_default();
                requests.lock().unwrap().push((head.join("\n"), body));
                if let Some((status, body)) = replies.next() {
                    let length = body.to_string().len();
                    let reply = format!("HTTP/1.1 {status}\r\ncontent-length: {length}\r\n\r\n{body}");
                    reader.get_mut().write_all(reply.as_bytes()).unwrap();
                }
            }
        });
        server
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|(_, body)| body.clone()).collect()
    }

    pub fn has_heard(&self, text: &str) -> bool {
        self.bodies().iter().any(|body| body.to_string().contains(text))
    }
}

fn reply(message: &Value) -> (String, Value) {
    (
        "200 OK".into(),
        json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 10, "completion_tokens": 1}}),
    )
}

pub fn says(text: &str) -> (String, Value) {
    reply(&json!({"content": text}))
}

pub fn calls(name: &str, arguments: &str) -> (String, Value) {
    reply(&json!({"tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}]}))
}
