//! The daemon's life: listen, say so, answer, and end. It sleeps until a request or a file event wakes it.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use super::home::{self, Build, Home, Running};
use super::watch::Watches;
use super::{courier, stream};
use crate::sys::{Context, IoContext, Project, Result, durable, process};

/// A binary that changes this route's request or answer takes a new number, and does without an older daemon.
pub const DIRTY_ROUTE: &str = "/v1/dirty";

struct Shared {
    watches: Watches,
    /// Has the daemon check that it still has a home.
    doubt: Notify,
}

fn routes(shared: Arc<Shared>) -> Router {
    Router::new().route(DIRTY_ROUTE, post(dirty)).with_state(shared)
}

/// The caller holds the daemon's lock.
pub fn serve(project: &Project, on_ready: impl FnOnce()) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start its runtime")?;
    let result = runtime.block_on(live(project, on_ready));
    runtime.shutdown_background();
    result
}

async fn live(project: &Project, on_ready: impl FnOnce()) -> Result<()> {
    let home = Home::of(project);
    let mut terminate = signal(SignalKind::terminate()).doing("handle signals")?;
    home::remove(&home.running_file())?;
    home::remove(&home.socket_file())?;
    let listener = home.with_socket_path(|path| UnixListener::bind(path)).at("listen on", home.socket_file())?;
    let shared = Arc::new(Shared { watches: Watches::new(project.clone()), doubt: Notify::new() });
    let _alarm = watch_home(&home, Arc::clone(&shared))?;
    let routes = routes(Arc::clone(&shared)).merge(stream::routes(project).doing("stream the log")?);
    courier::start(project).doing("deliver mail")?;
    let _conflicts = super::conflicts::announce(project)?;

    let running =
        Running { process: process::current().ok_or("no such pid").doing("find itself")?, build: Build::current() };
    let socket = inode(home.socket_file());
    home::remove(&home.starting_file())?;
    durable::replace(&home.running_file(), &serde_json::to_vec(&running).doing("describe itself")?)?;
    tracing::info!("the daemon started, with pid {} and version {}", running.process.pid, env!("CARGO_PKG_VERSION"));
    on_ready();

    // It never puts a file back, or deleting the repository could fail. The next hook starts another if one is wanted.
    let homeless = async {
        while home.is_wanted() && home.running_file().exists() && inode(home.socket_file()) == socket {
            shared.doubt.notified().await;
        }
    };
    tokio::select! {
        served = axum::serve(listener, routes) => served.doing("serve")?,
        _ = terminate.recv() => {}
        () = homeless => {}
    }
    if inode(home.socket_file()) == socket {
        home::remove(&home.running_file())?;
        home::remove(&home.socket_file())?;
    }
    Ok(())
}

async fn dirty(State(shared): State<Arc<Shared>>, body: Bytes) -> Result<Vec<u8>, StatusCode> {
    // No event tells of a directory further up being moved.
    shared.doubt.notify_one();
    let question = postcard::from_bytes(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    let answer = tokio::task::spawn_blocking(move || shared.watches.answer(&question)).await;
    answer.ok().and_then(|answer| postcard::to_stdvec(&answer).ok()).ok_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// Raises a doubt when one of the daemon's files, or the repository, is deleted or moved.
fn watch_home(home: &Home, shared: Arc<Shared>) -> Result<RecommendedWatcher> {
    let config = Config::default().with_event_kinds(EventKindMask::REMOVE | EventKindMask::MODIFY_NAME);
    let mut watcher = RecommendedWatcher::new(move |_| shared.doubt.notify_one(), config).doing("watch its files")?;
    for dir in [home.dir.as_path()].into_iter().chain(home.common_dir.parent()) {
        watcher.watch(dir, RecursiveMode::NonRecursive).doing("watch its files")?;
    }
    Ok(watcher)
}

fn inode(path: PathBuf) -> Option<u64> {
    std::fs::symlink_metadata(path).ok().map(|file| file.ino())
}
