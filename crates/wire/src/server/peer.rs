//! The client, as a handler sees it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use hyper::HeaderMap;
use mcprove_base::{json, lock};
use mcprove_model::{Revision, rpc};
use serde_json::{Value, json};

use super::{
    Shared,
    session::{Out, Session, rank_of},
    task_state::Task,
};

/// What an HTTP request says of its sender. On stdio it is empty.
#[derive(Default)]
pub struct Origin {
    /// The `client` in the URL's query.
    pub label: Option<String>,
    pub headers: HeaderMap,
}

/// Where a frame came from, and where its answers go.
#[derive(Clone)]
pub struct Line {
    pub session: Arc<Session>,
    pub origin: Arc<Origin>,
    pub out: Out,
}

pub struct Peer<'p> {
    pub revision: Revision,
    pub(super) line: &'p Line,
    /// The `_meta` of the request in hand.
    pub(super) meta: &'p Value,
    pub(super) shared: &'p Shared,
    /// Present if that request is being run as a task.
    pub(super) task: Option<&'p Task>,
}

impl Peer<'_> {
    pub(super) fn session(&self) -> &Session {
        &self.line.session
    }

    pub(super) fn send(&self, message: &Value) {
        let _ = self.line.out.send(match self.task {
            Some(task) => json::compact(&task.relate(message, "params")),
            None => json::compact(message),
        });
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.line.origin.headers
    }

    /// Gives `write` the label in its URL, or else the name that it gave itself; and its session, if it has one.
    pub fn identify<T>(&self, write: impl FnOnce(&str, Option<&str>) -> T) -> T {
        let state = lock(&self.session().state);
        let stateless_name =
            json::get(json::get(self.meta, rpc::META_CLIENT_INFO), "name").as_str();
        let name = self.line.origin.label.as_deref().or(stateless_name);
        write(name.unwrap_or(&state.client_name), state.id.as_deref())
    }

    /// The same for all requests of one client. A label joins several sessions.
    pub fn key(&self) -> String {
        self.identify(|name, session| match (&self.line.origin.label, session) {
            (None, Some(session)) => format!("session {session}"),
            _ => format!("named {name}"),
        })
    }

    /// Resolves once nobody is left to answer.
    pub async fn until_gone(&self) {
        self.session().until_closed().await;
    }

    /// Does nothing unless the request asked for progress.
    pub fn progress(&self, progress: usize, total: Option<usize>, message: Option<&str>) {
        let params = json::with(
            &json!({"progress": progress}),
            "/total",
            total.map(Value::from),
        );
        let message = message
            .filter(|_| self.revision >= Revision::Mar2025)
            .map(Value::from);
        self.relay(&rpc::notification(
            "notifications/progress",
            json::with(&params, "/message", message),
        ));
    }

    pub fn log(&self, level: &str, data: &Value) {
        self.relay(&rpc::notification(
            "notifications/message",
            json!({"level": level, "data": data}),
        ));
    }

    /// Tells every client that wants it of a changed list or resource.
    pub fn announce(&self, notification: Value) {
        let _ = self.shared.changes.send(notification);
    }

    /// Sends a message during the request in hand, if the client has asked for its kind. No answer is awaited.
    pub fn relay(&self, message: &Value) {
        match json::text(&message["method"]) {
            "notifications/progress" => {
                if let Some(token) = self.meta.get("progressToken") {
                    self.send(&json::with(
                        message,
                        "/params/progressToken",
                        Some(token.clone()),
                    ));
                }
            }
            _ if !self.revision.is_stateless() => {
                if lock(&self.session().state).wants(message) {
                    self.send(message);
                }
            }
            // A stateless client that names no level wants no logs.
            "notifications/message" => {
                let least = rank_of(json::text(&self.meta[rpc::META_LOG_LEVEL]));
                if least.is_some() && rank_of(json::text(&message["params"]["level"])) >= least {
                    self.send(message);
                }
            }
            _ if is_change(message) => self.announce(message.clone()),
            _ if rpc::is_request(message) => {}
            _ => self.send(message),
        }
    }

    /// Sends a message that belongs to no request, after a delay or at the next [`Self::catch_up`].
    pub fn relay_later(&self, delay: Duration, message: Value) {
        let due = Instant::now() + delay;
        if self.revision.is_stateless() {
            // Only changes have a stream to travel on.
            let changes = self.shared.changes.clone();
            if is_change(&message) {
                tokio::spawn(async move {
                    tokio::time::sleep_until(due.into()).await;
                    let _ = changes.send(message);
                });
            }
            return;
        }
        let session = self.line.session.clone();
        lock(&session.state).hold(due, message);
        tokio::spawn(async move {
            tokio::time::sleep_until(due.into()).await;
            lock(&session.state).release(Some(due));
        });
    }

    pub fn catch_up(&self) {
        lock(&self.session().state).release(None);
    }
}

fn is_change(message: &Value) -> bool {
    let method = json::text(&message["method"]);
    method.ends_with("/list_changed") || method == "notifications/resources/updated"
}
