//! An inbox socket, as Claude Code, Qwen Code and ahub's own plug-ins have: two lines of JSON start a turn.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::line::{self, Line};
use crate::hub::waking::{Address, Miss};

/// Names the socket of one of ahub's plug-ins.
pub const PLUGIN_VARIABLE: &str = "AHUB_INBOX";

#[derive(Serialize, Deserialize)]
struct Inbox {
    socket: PathBuf,
    token: String,
}

/// For [`Address::inbox`]. `None` if nobody listens there.
pub fn at(socket: String, token: Option<String>) -> Option<Value> {
    let inbox = Inbox { socket: socket.into(), token: token.unwrap_or_default() };
    line::answers(&inbox.socket).then(|| json!(inbox))
}

pub fn connect(address: &Address) -> Result<Line, Miss> {
    let Inbox { socket, token } = line::inbox_of(address)?;
    let (mut stream, session) = (line::connect(&socket)?, address.session.clone());
    Ok(Box::new(move |text| {
        // Only Qwen Code needs the version and the ids.
        let auth = json!({"msgV": 1, "type": "auth", "token": token});
        let (id, content) = (format!("ahub-{:032x}", fastrand::u128(..)), json!({"role": "user", "content": text}));
        let message = json!({"msgV": 1, "msgId": id, "toSessionId": session, "type": "user", "message": content});
        // The line's end goes with it. Without that last byte, the client has no message.
        let written = stream.write_all(format!("{auth}\n{message}\n").as_bytes());
        written.map_err(|err| Miss::Unreachable(format!("its socket took no message: {}", err.kind())))
    }))
}
