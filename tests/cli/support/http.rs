//! HTTP as bytes on a socket, so that a test can send what no library would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    /// As in `127.0.0.1:1234`.
    pub address: String,
    headers: Vec<(String, String)>,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: BufReader<TcpStream>,
}

impl Client {
    pub fn of(url: &str) -> Self {
        let address = url.trim_start_matches("http://").split('/').next().unwrap();
        Self { address: address.into(), headers: Vec::new() }.with("host", address)
    }

    /// Replaces any header of that name. An empty value leaves it out.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut headers: Vec<_> = self.headers.iter().filter(|(other, _)| other != name).cloned().collect();
        headers.extend((!value.is_empty()).then(|| (name.into(), value.into())));
        Self { headers, ..self.clone() }
    }

    pub fn is_listening(&self) -> bool {
        TcpStream::connect(&self.address).is_ok()
    }

    /// Sends the head of a request, such as `GET / HTTP/1.0`.
    pub fn begin(&self, line: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        socket.write_all(format!("{line}\r\n{}\r\n", headers.concat()).as_bytes()).unwrap();
        socket
    }

    /// In HTTP/1.0 a body is never chunked, and ends with the connection.
    pub fn get(&self, path: &str) -> Response {
        Response::read(self.begin(&format!("GET {path} HTTP/1.0")))
    }

    pub fn post(&self, path: &str, body: &(impl ToString + ?Sized)) -> Response {
        let body = body.to_string();
        let mut socket = self.with("content-length", &body.len().to_string()).begin(&format!("POST {path} HTTP/1.0"));
        socket.write_all(body.as_bytes()).unwrap();
        Response::read(socket)
    }
}

impl Response {
    pub fn read(socket: TcpStream) -> Self {
        // Byte by byte, so that what follows the head is still in the socket.
        let (mut head, mut bytes) = (String::new(), BufReader::with_capacity(1, socket));
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(bytes.read_line(&mut head).unwrap(), 0, "the server hung up after {head:?}");
        }
        Self { status: head[9..12].parse().unwrap(), head, body: BufReader::new(bytes.into_inner()) }
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let (status, text) = (self.status, self.text());
        assert_eq!(status, 200, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// As in `404 unknown_task: there is no task 9`. It must have the shape of every error.
    #[track_caller]
    pub fn error(self) -> String {
        let (status, text) = (self.status, self.text());
        let document: Value = serde_json::from_str(&text).unwrap();
        let field = |name: &str| document["error"][name].as_str().unwrap_or_else(|| panic!("no {name} in {text}"));
        assert_ne!(field("hint"), "");
        format!("{status} {}: {}", field("code"), field("message"))
    }
}
