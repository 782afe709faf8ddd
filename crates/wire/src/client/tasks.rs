//! Calls a tool as a task where it needs that, and waits for the result.

use std::{collections::HashSet, time::Duration};

use mcprove_base::{json, lock, text};
use mcprove_model::{
    ItemKind, Probe, Revision, rpc,
    task::{self, Support},
    transcript::Failure,
};
use serde_json::{Value, json};

use super::{Client, RequestError};
use crate::{Reply, link::BRIEFLY};

/// Where the server names no interval, the pause between polls doubles from this, so that a short task costs a test little.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Client {
    /// On 2025-11-25 only the list of tools says which need a task.
    pub(super) fn may_have_task_tools(&self) -> bool {
        self.has_built_in_tasks() && lock(&self.task_tools).is_none()
    }

    fn has_built_in_tasks(&self) -> bool {
        self.revision == Revision::Nov2025 && task::is_declared(self.capabilities())
    }

    pub(super) fn note_task_tools(&self, tools: &[Value]) {
        if self.has_built_in_tasks() {
            let required = tools
                .iter()
                .filter(|tool| Support::of(tool) == Support::Required);
            let names = required.map(|tool| ItemKind::Tool.id_of(tool).to_owned());
            lock(&self.task_tools).get_or_insert_default().extend(names);
        }
    }

    /// As far as is known so far.
    pub fn needs_task(&self, tool: &str) -> bool {
        lock(&self.task_tools)
            .as_ref()
            .is_some_and(|tools| tools.contains(tool))
    }

    /// A caller that puts `task` in the parameters itself gets the task, and not its result.
    pub(super) async fn call_to_its_end(
        &self,
        probe: Option<Probe>,
        mut params: Value,
        patience: Duration,
    ) -> Result<Value, RequestError> {
        let call = async |params: &Value| {
            self.request_with_input(probe, "tools/call", params, patience)
                .await
        };
        let Some(tool) = params["name"]
            .as_str()
            .filter(|_| params.get("task").is_none())
            .map(str::to_owned)
        else {
            return call(&params).await;
        };
        if self.needs_task(&tool) {
            params["task"] = json!({});
        }
        let result = match call(&params).await {
            // The extension has no mark on a tool. A refusal is how a client learns.
            Err(RequestError::Rpc(error))
                if task::is_demand(&error) && params.get("task").is_none() =>
            {
                lock(&self.task_tools).get_or_insert_default().insert(tool);
                params["task"] = json!({});
                call(&params).await?
            }
            outcome => outcome?,
        };
        match task::handle_in(&result) {
            Some(handle) => self.finish_task(&handle["taskId"], patience).await,
            None => Ok(result),
        }
    }

    async fn finish_task(&self, id: &Value, patience: Duration) -> Result<Value, RequestError> {
        let _still_the_calls_doing = self.link.effects().map(|log| log.resume());
        let named = json!({"taskId": id});
        let trouble =
            match tokio::time::timeout(patience, self.poll(&named, patience + BRIEFLY)).await {
                Ok(Err(stuck @ RequestError::Stuck(_))) => stuck,
                Ok(outcome) => return outcome,
                Err(_) => Failure::timeout(patience).into(),
            };
        let _ = self
            .request_with_input(None, "tasks/cancel", &named, BRIEFLY)
            .await;
        Err(trouble)
    }

    async fn poll(&self, named: &Value, patience: Duration) -> Result<Value, RequestError> {
        let ask = |method: &'static str, params: Value| async move {
            self.request_with_input(None, method, &params, patience)
                .await
        };
        let (mut pause, mut answered) = (FIRST_PAUSE, HashSet::new());
        loop {
            let state = ask("tasks/get", named.clone()).await?;
            if !self.revision.is_stateless() && state["status"] != "working" {
                // This also brings any request for input, and waits for the end.
                return Ok(task::unrelated(&ask("tasks/result", named.clone()).await?));
            }
            if task::is_over(&state) {
                return ending_of(state);
            }
            let unanswered = json::members(&state["inputRequests"])
                .filter(|(name, _)| answered.insert((*name).clone()));
            let requests: Value = unanswered
                .map(|(name, request)| (name.clone(), request.clone()))
                .collect();
            let responses = self.input_for(&requests).await?;
            if !responses.is_empty() {
                ask(
                    "tasks/update",
                    json::with(named, "/inputResponses", Some(responses.into())),
                )
                .await?;
                pause = FIRST_PAUSE;
            }
            let wished = state["pollIntervalMs"]
                .as_u64()
                .or(state["pollInterval"].as_u64());
            // A server may refuse a poll that comes sooner than it asked.
            let wished = wished.map(|it| Duration::from_millis(it).max(FIRST_PAUSE));
            tokio::time::sleep(wished.unwrap_or(pause)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

fn ending_of(state: Value) -> Result<Value, RequestError> {
    let no_result = format!(
        "the task ended as {} with no result {}",
        json::text(&state["status"]),
        state["statusMessage"]
            .as_str()
            .map(text::quote)
            .unwrap_or_default()
    );
    let reply = task::final_reply("tasks/get", &rpc::success(&Value::Null, state));
    let reply = reply.ok_or_else(|| RequestError::Stuck(no_result.trim_end().to_owned()))?;
    Reply {
        status: None,
        retry_after: None,
        answer: Ok(reply),
    }
    .result()
}
