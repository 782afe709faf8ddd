//! The server side: one loop for both eras and all transports, around a [`Handler`] of features.

mod http;
mod listen;
mod peer;
mod protocol;
mod stdio;
mod workers;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

pub use listen::{Exposure, listen, listen_on};
use mcprove_model::{Limits, schema::headers::Mirrored};
pub use peer::Peer;
use serde_json::Value;
use tokio::sync::broadcast;

/// What to do about a request.
#[derive(Debug)]
pub enum Outcome {
    Result(Value),
    /// A JSON-RPC error object.
    Error(Value),
    Hang,
    /// An HTTP status; on stdio, an error that names it.
    Status(u16),
    /// Break off the response; on stdio, stop serving.
    Drop,
    BadJson,
    /// Stop serving, as if the process had crashed.
    Exit,
}

impl Outcome {
    pub fn error(code: i64, message: impl Into<String>) -> Self {
        Self::Error(serde_json::json!({"code": code, "message": message.into()}))
    }
}

/// What a server says of itself.
pub struct Identity {
    pub info: Value,
    pub capabilities: Value,
    pub instructions: Option<String>,
}

pub trait Handler: Send + Sync + 'static {
    fn identity(&self) -> Arc<Identity>;

    /// Answers anything but the lifecycle, logging and subscription methods.
    fn handle(&self, method: &str, params: &Value, peer: &Peer<'_>) -> impl Future<Output = Outcome> + Send;

    /// The parameters of a tool that stateless HTTP clients must repeat in headers.
    fn mirrored(&self, tool: &str) -> Vec<Mirrored>;

    /// Answers an HTTP request outside MCP with a status and JSON.
    fn route(&self, verb: &str, path: &str, body: &str) -> Option<(u16, Value)>;
}

pub struct Server<H> {
    pub handler: H,
    limits: Limits,
    sessions: Mutex<HashMap<String, Arc<peer::Session>>>,
    changes: broadcast::Sender<Value>,
    crashed: tokio::sync::Notify,
}

impl<H: Handler> Server<H> {
    pub fn new(handler: H, limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            handler,
            limits,
            sessions: Mutex::default(),
            changes: broadcast::channel(1024).0,
            crashed: Default::default(),
        })
    }

    /// Sends a `list_changed` or `resources/updated` notification to each client that wants it.
    pub fn announce(&self, notification: Value) {
        let _ = self.changes.send(notification);
    }

    /// Resolves when a handler has asked for [`Outcome::Exit`].
    pub async fn crashed(&self) {
        self.crashed.notified().await;
    }
}
