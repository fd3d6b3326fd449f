//! ahub's own worker, which calls the hub's tools in this process.

use serde_json::{Value, json};

use super::agent::Purpose;
use super::{Driver, open};
use crate::agents::drive::{Reporter, Wire};
use crate::agents::local::{self, HubTools, Start};
use crate::hub::{Error, Result};
use crate::mcp;

impl Driver {
    pub(super) fn start_local(&self, purpose: Purpose, report: Reporter) -> Result<Box<dyn Wire>> {
        if !self.worker.args.is_empty() {
            return Err(Error::invalid("the local worker has no client to pass arguments to", "leave them out"));
        }
        let start = Start {
            dir: self.worker.dir.clone(),
            model: self.worker.model.clone(),
            memory: (purpose != Purpose::Review).then(|| self.hub.conversation_file(&self.worker)).transpose()?,
            log: self.transcript.share()?,
            report,
        };
        let worker = self.worker.clone();
        let call = move |name: &str, arguments: Value| {
            let reply = open(&worker).and_then(|hub| mcp::call(&hub, name, arguments));
            reply.map_err(|err| json!(err.report()).to_string())
        };
        let list = mcp::definitions().iter().map(|tool| json!(tool)).collect();
        Ok(local::start(start, &self.hub.worker_settings()?, HubTools { list, call: Box::new(call) })?)
    }
}
