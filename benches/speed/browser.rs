//! Headless Chromium with one tab, driven over its DevTools protocol.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1360,850 --remote-debugging-port=0";

pub struct Browser {
    process: Child,
    socket: WebSocket<TcpStream>,
    /// The tab's.
    session: Option<Value>,
    requests: u64,
}

impl Browser {
    /// `None` if there is no Chromium on `PATH`.
    pub fn start(profile: &Path) -> Option<Self> {
        let mut command = Command::new(which::which("chromium").ok()?);
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", profile.display()));
        // As root it will not start otherwise.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let url = log.find_map(|line| Some(line.strip_prefix("DevTools listening on ")?.to_owned())).unwrap();
        std::thread::spawn(move || log.count());

        let stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut browser =
            Self { process, socket: tungstenite::client(url, stream).unwrap().0, session: None, requests: 0 };
        let tab = browser.call("Target.createTarget", &json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", &json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        Some(browser)
    }

    /// Loads the page afresh, even if only its fragment differs.
    pub fn visit(&mut self, url: &str) {
        for url in ["about:blank", url] {
            self.call("Page.navigate", &json!({"url": url}));
        }
    }

    /// Returns once the frame in which a script's condition first holds has been drawn, with the page's age in milliseconds.
    pub fn await_frame(&mut self, condition: &str) -> f64 {
        let expression = format!(
            "new Promise((resolve, reject) => {{
                setTimeout(() => reject('timed out'), 60000);
                const look = () => ({condition}) ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
                requestAnimationFrame(look);
            }})"
        );
        let reply = self.call("Runtime.evaluate", &json!({"expression": expression, "awaitPromise": true}));
        reply["result"]["value"].as_f64().unwrap_or_else(|| panic!("{condition}: {reply}"))
    }

    fn call(&mut self, method: &str, params: &Value) -> Value {
        self.requests += 1;
        let mut request = json!({"id": self.requests, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.socket.send(Message::text(request.to_string())).unwrap();
        loop {
            let mut reply: Value = serde_json::from_slice(&self.socket.read().unwrap().into_data()).unwrap();
            if reply["id"] == self.requests {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killed, it would leave its helpers writing to the profile.
        let _ = self.socket.send(Message::text(json!({"id": 0, "method": "Browser.close"}).to_string()));
        let _ = self.process.wait();
    }
}
