//! The server side: one loop for both eras and all transports, around a [`Handler`] of features.

mod body;
pub(crate) mod http;
mod input;
mod listen;
mod peer;
mod protocol;
mod session;
mod stdio;
mod task_state;
mod tasks;
mod workers;

use mcprove_model::{Revision, task::Support};
use std::{
    collections::HashMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex, Weak},
};

use mcprove_base::Limits;
use mcprove_schema::headers::Mirrored;
use ring::hmac;
use serde_json::Value;
use tokio::sync::broadcast;

pub(crate) use body::streamed;
pub use body::{Body, Request, Response, read_body};
pub(crate) use listen::is_expected;
pub use listen::{Exposure, listen, listen_on};
pub use peer::Peer;

/// What to do about a request.
#[derive(Clone, Debug)]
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

    fn revisions(&self) -> RangeInclusive<Revision> {
        Revision::Nov2024..=Revision::LATEST
    }

    /// Sees every request and notification before anything else does, and may answer a request in its place.
    fn before(
        &self,
        _method: &str,
        _params: &Value,
        _peer: &Peer<'_>,
    ) -> impl Future<Output = Option<Outcome>> + Send {
        async { None }
    }

    fn has_tasks(&self) -> bool {
        false
    }

    fn task_support(&self, _tool: &str) -> Support {
        Support::Forbidden
    }

    /// In the stateless era, what to ask the client before its call becomes a task.
    fn before_task(&self, _params: &Value, _peer: &Peer<'_>) -> Option<Outcome> {
        None
    }

    /// Answers anything but the lifecycle, logging, subscription and task methods.
    fn handle(
        &self,
        method: &str,
        params: &Value,
        peer: &Peer<'_>,
    ) -> impl Future<Output = Outcome> + Send;

    /// The parameters of a tool that stateless HTTP clients must repeat in headers.
    fn mirrored(&self, tool: &str) -> Vec<Mirrored>;

    /// Answers an HTTP request that is outside MCP, or that may not go on to it.
    fn intercept(&self, _call: &HttpCall) -> Option<HttpAnswer> {
        None
    }
}

/// A header that is absent is empty.
pub struct HttpCall<'c> {
    pub verb: &'c str,
    pub path: &'c str,
    pub query: &'c str,
    pub host: &'c str,
    pub authorization: &'c str,
    pub body: &'c str,
}

pub struct HttpAnswer {
    pub status: u16,
    pub header: Option<(&'static str, String)>,
    pub body: Value,
}

/// What every request of a server can use.
struct Shared {
    changes: broadcast::Sender<Value>,
    /// Signs what a stateless client must bring back unchanged.
    state_key: hmac::Key,
}

pub struct Announcer(broadcast::Sender<Value>);

impl Announcer {
    /// Sends a `list_changed` or `resources/updated` notification to each client that wants it.
    pub fn announce(&self, notification: Value) {
        let _ = self.0.send(notification);
    }
}

pub struct Server<H> {
    pub handler: H,
    /// For the work that outlives a request.
    this: Weak<Self>,
    limits: Limits,
    sessions: Mutex<HashMap<String, Arc<session::Session>>>,
    tasks: tasks::Tasks,
    shared: Shared,
    crashed: tokio::sync::Notify,
}

impl<H: Handler> Server<H> {
    pub fn new(handler: H, limits: Limits) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            handler,
            this: this.clone(),
            tasks: tasks::Tasks::default(),
            limits,
            sessions: Mutex::default(),
            shared: Shared {
                changes: broadcast::channel(1024).0,
                state_key: hmac::Key::new(hmac::HMAC_SHA256, crate::random_id().as_bytes()),
            },
            crashed: Default::default(),
        })
    }

    pub fn announcer(&self) -> Announcer {
        Announcer(self.shared.changes.clone())
    }

    /// Resolves when a handler has asked for [`Outcome::Exit`].
    pub async fn crashed(&self) {
        self.crashed.notified().await;
    }
}
