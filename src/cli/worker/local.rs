//! ahub's own worker, which calls the hub's tools in this process.

use serde_json::{Value, json};

use super::{Driver, open};
use crate::agents::drive::{Start, Wire};
use crate::agents::local::{self, HubTools};
use crate::hub::Result;
use crate::mcp;

impl Driver {
    pub(super) fn start_local(&self, start: Start) -> Result<Box<dyn Wire>> {
        let worker = self.worker.clone();
        let call = move |name: &str, arguments: Value| {
            let reply = open(&worker).and_then(|hub| mcp::call(&hub, name, arguments));
            reply.map_err(|err| json!(err.report()).to_string())
        };
        let list = mcp::definitions().iter().map(|tool| json!(tool)).collect();
        Ok(local::start(start, &self.hub.worker_settings()?, HubTools { list, call: Box::new(call) })?)
    }
}
