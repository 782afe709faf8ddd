//! The client, as a handler sees it.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
    time::Instant,
};

use mcprove_model::{Revision, json, rpc};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::Outcome;
use crate::lock;

/// Lines for the client.
pub type Out = mpsc::UnboundedSender<String>;

#[derive(Default)]
pub struct Session {
    pub state: Mutex<State>,
    pub closed: watch::Sender<bool>,
}

#[derive(Default)]
pub struct State {
    /// Set by `initialize`.
    pub revision: Option<Revision>,
    pub capabilities: Value,
    pub log_level: Option<String>,
    pub subscriptions: HashSet<String>,
    /// Where an HTTP+SSE client reads everything.
    pub stream: Option<Out>,
    pub asked: HashMap<String, oneshot::Sender<Value>>,
    pub cancellers: HashMap<String, oneshot::Sender<()>>,
    pub last_used: Option<Instant>,
    questions: u64,
}

impl Session {
    pub fn close(&self) {
        self.closed.send_replace(true);
        lock(&self.state).asked.clear();
    }

    pub async fn until_closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }
}

pub struct Peer<'p> {
    pub revision: Revision,
    pub(super) session: &'p Session,
    pub(super) out: &'p Out,
    /// The `_meta` of the request in hand.
    pub(super) meta: &'p Value,
}

impl Peer<'_> {
    pub(super) fn send(&self, message: &Value) {
        let _ = self.out.send(json::compact(message));
    }

    /// Does nothing unless the request asked for progress.
    pub fn progress(&self, progress: usize, total: Option<usize>, message: Option<&str>) {
        if let Some(token) = self.meta.get("progressToken") {
            let params =
                json::with(&json!({"progressToken": token, "progress": progress}), "/total", total.map(Value::from));
            let message = message.filter(|_| self.revision >= Revision::Mar2025).map(Value::from);
            self.send(&rpc::notification("notifications/progress", json::with(&params, "/message", message)));
        }
    }

    /// Does nothing below the client's log level. A stateless client that names none wants no logs.
    pub fn log(&self, level: &str, data: &Value) {
        let rank = |level: &str| rpc::LOG_LEVELS.iter().position(|known| *known == level);
        let least = match self.revision.is_stateless() {
            true => rank(json::text(&self.meta[rpc::META_LOG_LEVEL])),
            false => lock(&self.session.state).log_level.as_deref().map_or(Some(0), rank),
        };
        if least.is_some() && rank(level) >= least {
            self.send(&rpc::notification("notifications/message", json!({"level": level, "data": data})));
        }
    }

    /// The client's answers to some requests, by key. Where there are none yet, or can be none, the
    /// error is what to answer instead: a stateless client gets `input_required`, and calls again.
    pub async fn ask(&self, requests: &Value, params: &Value) -> Result<Value, Outcome> {
        let is_stateless = self.revision.is_stateless();
        let offered = if is_stateless {
            self.meta[rpc::META_CAPABILITIES].clone()
        } else {
            lock(&self.session.state).capabilities.clone()
        };
        let mut needed =
            json::members(requests).filter_map(|(_, request)| rpc::capability_for(json::text(&request["method"])));
        if let Some(lacking) = needed.find(|capability| offered[capability].is_null()) {
            let (code, message) = (
                if is_stateless { rpc::MISSING_CAPABILITY } else { rpc::INVALID_REQUEST },
                format!("The client must declare {lacking}"),
            );
            return Err(Outcome::Error(
                json!({"code": code, "message": message, "data": {"requiredCapabilities": {lacking: {}}}}),
            ));
        }
        if is_stateless {
            let is_answered = json::members(requests).all(|(key, _)| params["inputResponses"][key].is_object());
            let ask = || Outcome::Result(json!({"resultType": "input_required", "inputRequests": requests}));
            return if is_answered { Ok(params["inputResponses"].clone()) } else { Err(ask()) };
        }
        let mut answers = json!({});
        for (key, request) in json::members(requests) {
            let (sender, answered) = oneshot::channel();
            let id = {
                let mut state = lock(&self.session.state);
                state.questions += 1;
                let id = format!("ask-{}", state.questions);
                state.asked.insert(id.clone(), sender);
                id
            };
            self.send(&rpc::request(id, json::text(&request["method"]), request["params"].clone()));
            let answer = tokio::select! { answer = answered => answer.unwrap_or_default(), () = self.session.until_closed() => Value::Null };
            answers[key] = answer
                .get("result")
                .cloned()
                .ok_or_else(|| Outcome::error(rpc::INTERNAL_ERROR, "The client gave no input"))?;
        }
        Ok(answers)
    }
}
