//! Standard input and output, with a way to act once a reply has really been written.
//!
//! Mail counts as accepted only then: a server killed a moment earlier must leave it in doubt.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

/// Well past the limit on a request, since a line that is cut off cannot be refused by name, nor at all if its id is last.
const MAX_LINE_BYTES: usize = 32 << 20;

/// It is told whether the reply was written.
type Action = Box<dyn FnOnce(bool) + Send>;

#[derive(Clone, Default)]
pub struct AfterSending {
    actions: Arc<Mutex<HashMap<RequestId, Action>>>,
    /// Held from before a reply is written until its action is done.
    under_way: Arc<tokio::sync::Mutex<()>>,
}

impl AfterSending {
    pub fn add(&self, request: RequestId, action: impl FnOnce(bool) + Send + 'static) {
        self.actions.lock().unwrap_or_else(PoisonError::into_inner).insert(request, Box::new(action));
    }

    /// Runs the action of a reply that will never be written. For one that is being written, it does nothing.
    pub fn abandon(&self, request: &RequestId) {
        if let Some(action) = self.take(request) {
            action(false);
        }
    }

    /// Waits for the actions of every reply that the client can have seen.
    pub async fn done(&self) {
        drop(self.under_way.lock().await);
    }

    fn take(&self, request: &RequestId) -> Option<Action> {
        self.actions.lock().unwrap_or_else(PoisonError::into_inner).remove(request)
    }
}

pub struct Stdio {
    inner: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    after_sending: AfterSending,
}

impl Stdio {
    pub fn new(after_sending: AfterSending) -> Self {
        let inner = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout());
        Self { inner: inner.with_max_line_length(MAX_LINE_BYTES), after_sending }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = std::io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        let action = match &message {
            JsonRpcMessage::Response(response) => self.after_sending.take(&response.id),
            _ => None,
        };
        let (sent, under_way) = (self.inner.send(message), self.after_sending.under_way.clone());
        async move {
            let _under_way = under_way.lock().await;
            sent.await?;
            if let Some(action) = action {
                action(true);
            }
            Ok(())
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleServer>>> + Send {
        self.inner.receive()
    }

    fn close(&mut self) -> impl Future<Output = std::io::Result<()>> + Send {
        self.inner.close()
    }
}
