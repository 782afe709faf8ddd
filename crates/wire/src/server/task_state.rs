//! Where a task stands, and how each era describes that.

use std::{
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use mcprove_base::json;
use mcprove_model::{Revision, task};
use serde_json::{Map, Value, json};
use tokio::{
    sync::{mpsc, watch},
    task::AbortHandle,
};

use super::Outcome;

pub(super) const LIFETIME: Duration = Duration::from_secs(3600);
pub(super) const POLL_INTERVAL_MS: u64 = 100;

pub struct Task {
    pub(super) id: String,
    pub(super) created: SystemTime,
    pub(super) state: watch::Sender<State>,
    pub(super) work: OnceLock<AbortHandle>,
    /// What it has sent, which a client of 2025-11-25 gets while it waits in `tasks/result`.
    pub(super) outbox: tokio::sync::Mutex<mpsc::UnboundedReceiver<String>>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) updated: Option<SystemTime>,
    pub(super) ending: Option<Ending>,
    /// The requests for input that are open, and the answers to the others, by name.
    pub(super) wanted: Map<String, Value>,
    pub(super) given: Map<String, Value>,
}

pub(super) enum Ending {
    Cancelled,
    With(Outcome),
}

impl Task {
    pub(super) fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            if state.ending.is_none() {
                change(state);
                state.updated = Some(SystemTime::now());
            }
        });
    }

    pub(super) fn cancel(&self) {
        self.change(|state| state.ending = Some(Ending::Cancelled));
        self.work.get().into_iter().for_each(AbortHandle::abort);
    }

    /// Marks a message's `member` as belonging to this task.
    pub(super) fn relate(&self, message: &Value, member: &str) -> Value {
        let mut message = message.clone();
        if let Some(members) = message.get_mut(member).and_then(Value::as_object_mut)
            && let Value::Object(meta) = members.entry("_meta").or_insert(json!({}))
        {
            meta.insert(task::META_RELATED.into(), json!({"taskId": self.id}));
        }
        message
    }

    /// Has it show `input_required` for as long as there are any.
    pub(super) fn want(&self, requests: Map<String, Value>) {
        self.change(|state| state.wanted = requests);
    }

    /// The answers that `tasks/update` brings.
    pub(super) async fn answers(&self) -> Map<String, Value> {
        let mut changes = self.state.subscribe();
        let answered = changes.wait_for(|state| state.wanted.is_empty()).await;
        answered
            .map(|state| state.given.clone())
            .unwrap_or_default()
    }

    pub(super) fn update(&self, responses: &Value) {
        self.change(|state| {
            for (name, response) in json::members(responses) {
                if state.wanted.shift_remove(name).is_some() {
                    state.given.insert(name.clone(), response.clone());
                }
            }
        });
    }

    pub(super) fn describe(&self, revision: Revision) -> Value {
        let state = self.state.borrow();
        let status = match &state.ending {
            None if state.wanted.is_empty() => "working",
            None => "input_required",
            Some(Ending::Cancelled) => "cancelled",
            // The eras differ on whether a tool's own error fails its task.
            Some(Ending::With(Outcome::Result(result)))
                if revision.is_stateless() || result["isError"] != true =>
            {
                "completed"
            }
            Some(Ending::With(_)) => "failed",
        };
        let (lifetime, interval) = match revision.is_stateless() {
            true => ("ttlMs", "pollIntervalMs"),
            false => ("ttl", "pollInterval"),
        };
        let stamp = |time| humantime::format_rfc3339_millis(time).to_string();
        json!({
            "taskId": self.id,
            "status": status,
            "createdAt": stamp(self.created),
            "lastUpdatedAt": stamp(state.updated.unwrap_or(self.created)),
            lifetime: LIFETIME.as_millis() as u64,
            interval: POLL_INTERVAL_MS,
        })
    }

    /// For the extension's `tasks/get`.
    pub(super) fn in_detail(&self, revision: Revision) -> Outcome {
        let mut detail = self.describe(revision);
        let state = self.state.borrow();
        match &state.ending {
            None if !state.wanted.is_empty() => {
                detail["inputRequests"] = state.wanted.clone().into()
            }
            None | Some(Ending::Cancelled) => {}
            Some(Ending::With(Outcome::Result(result))) => {
                detail["result"] = json::with(result, "/resultType", Some("complete".into()))
            }
            Some(Ending::With(Outcome::Error(error))) => detail["error"] = error.clone(),
            Some(Ending::With(fault)) => return fault.clone(),
        }
        Outcome::Result(detail)
    }
}
