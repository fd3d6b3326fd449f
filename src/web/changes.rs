//! Sleeping until files change, so that neither server polls.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use crate::hub::Result;
use crate::store::Log;
use crate::sys::Context;

/// Its clones share one watch, which ends with the last of them.
#[derive(Clone)]
pub struct Changes {
    receiver: watch::Receiver<()>,
    _watch: Arc<dyn Any + Send + Sync>,
}

impl Changes {
    pub fn to_log(log: &Log) -> Result<Self> {
        let (sender, receiver) = watch::channel(());
        Ok(Self { receiver, _watch: Arc::new(log.subscribe(move || sender.send_replace(()))?) })
    }

    /// To which files the directory holds.
    pub fn in_dir(dir: &Path) -> Result<Self> {
        let (sender, receiver) = watch::channel(());
        let config = Config::default().with_event_kinds(EventKindMask::REMOVE | EventKindMask::MODIFY_NAME);
        let mut watcher = RecommendedWatcher::new(move |_| sender.send_replace(()), config).doing("watch its files")?;
        watcher.watch(dir, RecursiveMode::NonRecursive).doing("watch its files")?;
        Ok(Self { receiver, _watch: Arc::new(watcher) })
    }

    /// Returns once there has been a change since it last returned, and now and then without one.
    pub async fn next(&mut self) {
        if self.receiver.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
