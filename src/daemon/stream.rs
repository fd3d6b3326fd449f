//! The feed over a WebSocket: the reader sends its cursor, and gets a [`Feed`] for each write from there on.
//!
//! The daemon keeps nothing for a reader but that cursor and the frame on its way. One that falls behind is hung up
//! on, catches up from the log itself, and comes back.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::routing::get;
use tokio::sync::watch;
use tokio_tungstenite::tungstenite;

use super::courier;
use super::home::Home;
use crate::hub::Result;
use crate::hub::feed::{Cursor, Feed};
use crate::store::Log;
use crate::sys::{Project, socket};

/// A binary that changes this route's frames takes a new number, and reads the log until the daemon is as new.
const ROUTE: &str = "/v1/tail";
/// In events. With the longest messages, this bounds a frame at a few megabytes.
const MAX_BACKLOG: u64 = 64;
const READER_PATIENCE: Duration = Duration::from_secs(5);
const DAEMON_PATIENCE: Duration = Duration::from_millis(500);
/// The reader says nothing after its cursor.
const READ_BYTES: usize = 4096;

pub(super) fn routes(project: &Project) -> Result<Router> {
    let (on_write, writes) = watch::channel(());
    let subscription = Log::new(project.hub_dir()).subscribe(move || on_write.send_replace(()))?;
    let shared = Arc::new((project.common_dir.clone(), subscription));
    let accept = move |upgrade: WebSocketUpgrade| async move {
        let upgrade = upgrade.read_buffer_size(READ_BYTES).max_message_size(64 * READ_BYTES);
        upgrade.on_upgrade(move |reader| async move { serve(reader, shared.0.clone(), writes).await.unwrap_or(()) })
    };
    Ok(Router::new().route(ROUTE, get(accept)))
}

async fn serve(mut reader: WebSocket, dir: PathBuf, mut writes: watch::Receiver<()>) -> Option<()> {
    let mut cursor: Cursor = serde_json::from_slice(&reader.recv().await?.ok()?.into_data()).ok()?;
    loop {
        writes.mark_unchanged();
        let dir = dir.clone();
        let read = move || {
            let hub = courier::open(&dir).ok()?;
            (hub.backlog(&cursor).ok()? <= MAX_BACKLOG).then(|| hub.feed_after(&cursor).ok())?
        };
        let feed = tokio::task::spawn_blocking(read).await.ok()??;
        if !feed.entries.is_empty() {
            let frame = Message::text(serde_json::to_string(&feed).ok()?);
            tokio::time::timeout(READER_PATIENCE, reader.send(frame)).await.ok()?.ok()?;
        }
        cursor = feed.cursor;
        tokio::select! {
            changed = writes.changed() => changed.ok()?,
            _ = reader.recv() => return None,
        }
    }
}

/// The reader's end. It blocks, and ends when the daemon does or hangs up.
pub struct Stream(tungstenite::WebSocket<UnixStream>);

impl Stream {
    /// `None` if no daemon answers.
    pub fn open(project: &Project, cursor: &Cursor) -> Option<Self> {
        let socket = Home::of(project).with_socket_path(|path| socket::connect(path, DAEMON_PATIENCE)).ok()?;
        let (mut daemon, _) = tungstenite::client(format!("ws://localhost{ROUTE}"), socket).ok()?;
        daemon.send(tungstenite::Message::text(serde_json::to_string(cursor).ok()?)).ok()?;
        daemon.get_ref().set_read_timeout(None).ok()?;
        Some(Self(daemon))
    }
}

impl Iterator for Stream {
    type Item = Feed;

    fn next(&mut self) -> Option<Feed> {
        serde_json::from_slice(&self.0.read().ok()?.into_data()).ok()
    }
}
