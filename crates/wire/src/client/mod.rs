//! An MCP client for one connection, in either era.

mod lists;
mod notifications;
mod tasks;
mod users;

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use mcprove_base::{json, lock, text};
use mcprove_model::{
    ItemKind, Probe, Revision, Transport, rpc, task,
    transcript::{EventKind, Failure},
};
use mcprove_schema::headers::Mirrored;
use serde_json::{Value, json};

use crate::{
    Abilities, Frame, Options, Reply,
    http::mirror,
    link::{BRIEFLY, Link},
};

pub use notifications::Subscription;
pub(crate) use users::User;

const MOST_INPUT_ROUNDS: usize = 10;

#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    /// The `error` member of the answer.
    #[error("JSON-RPC error {}", rpc::describe_error(.0))]
    Rpc(Value),
    #[error(transparent)]
    Unanswered(#[from] Failure),
    /// The server answered, but left us unable to go on.
    #[error("{0}")]
    Stuck(String),
}

impl RequestError {
    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Unanswered(Failure::Unauthorized { .. }))
    }

    pub fn code(&self) -> Option<i64> {
        if let Self::Rpc(error) = self {
            error["code"].as_i64()
        } else {
            None
        }
    }
}

impl Reply {
    pub fn result(self) -> Result<Value, RequestError> {
        let mut response = self.answer?;
        match (
            rpc::error_of(&response).cloned(),
            response.get_mut("result"),
        ) {
            (Some(error), _) => Err(RequestError::Rpc(error)),
            (None, Some(result)) => Ok(result.take()),
            (None, None) => Err(RequestError::Stuck(
                "the answer has neither a result nor an error".into(),
            )),
        }
    }
}

pub struct Client {
    pub(crate) link: Arc<Link>,
    pub(crate) revision: Revision,
    /// The result of `initialize` or `server/discover`.
    pub(crate) opening: Value,
    pub(crate) options: Options,
    pub(crate) abilities: Abilities,
    last_id: AtomicU64,
    /// It agreed to do without `initialize`, and then asked for one.
    pub(crate) demands_handshake: AtomicBool,
    log_level: Mutex<Option<String>>,
    /// By tool name; absent until the tools have been listed.
    mirrored: Mutex<Option<HashMap<String, Vec<Mirrored>>>>,
    /// The tools that can only run as tasks; absent until the tools have been listed.
    task_tools: Mutex<Option<HashSet<String>>>,
    /// The server's identities. Only the first one's connection has them.
    users: Vec<User>,
}

impl Client {
    pub(crate) fn new(
        link: Arc<Link>,
        revision: Revision,
        options: Options,
        abilities: Abilities,
        users: Vec<User>,
    ) -> Self {
        let (last_id, log_level, mirrored, task_tools) = Default::default();
        Self {
            link,
            revision,
            opening: Value::Null,
            options,
            abilities,
            demands_handshake: false.into(),
            last_id,
            log_level,
            mirrored,
            task_tools,
            users,
        }
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn transport(&self) -> Transport {
        self.link.transport
    }

    /// This connection's number in the transcript.
    pub fn conn(&self) -> u32 {
        self.link.inbox.conn
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn capabilities(&self) -> &Value {
        &self.opening["capabilities"]
    }

    /// What the server says of itself, before anything is listed.
    pub fn introduction(&self) -> mcprove_model::Contract {
        mcprove_model::Contract::opened_with(&self.opening, self.revision)
    }

    pub fn declares(&self, capability: &str) -> bool {
        !self.capabilities()[capability].is_null()
    }

    pub fn is_open(&self) -> bool {
        self.link.inbox.closed().is_none()
    }

    /// Whether the transcript has all that this connection has received.
    pub fn is_on_record(&self) -> bool {
        !self.link.inbox.has_left_out.load(Relaxed)
    }

    /// What the server did during its last call, read or get. Only the sandbox can tell.
    pub fn latest_effects(&self) -> Option<Vec<mcprove_model::Effect>> {
        self.link.effects()?.latest()
    }

    pub fn sandbox_kind(&self) -> Option<mcprove_model::SandboxKind> {
        self.link.effects()?.sandbox_kind()
    }

    /// The last programming error that it ran into meanwhile, where that can be seen.
    pub fn latest_raised(&self) -> Option<mcprove_model::inside::Raised> {
        self.link.inside.as_ref()?.latest()
    }

    /// What the server asked of the stand-in upstream meanwhile.
    pub fn latest_upstream(&self) -> Vec<mcprove_model::upstream::Exchange> {
        self.link
            .effects()
            .map(|log| log.latest_upstream())
            .unwrap_or_default()
    }

    /// The frame that held a result, if parsing may have rounded a long integer in it.
    pub fn unrounded_frame(&self, result: &Value) -> Option<String> {
        if !mcprove_base::numbers::may_be_rounded(result) {
            return None;
        }
        let own = |frame: &str| {
            (json::try_parse(frame)?.get("result")? == result).then(|| frame.to_owned())
        };
        self.link.inbox.recorder.find_received(self.conn(), own)
    }

    pub fn has_session(&self) -> bool {
        self.link.http().is_some_and(|http| http.has_session())
    }

    pub fn session_id(&self) -> Option<String> {
        self.link.http()?.session_id()
    }

    /// Whether we send a token, or have been asked for one.
    pub async fn involves_tokens(&self) -> bool {
        let Some(http) = self.link.http() else {
            return false;
        };
        http.involves_tokens().await
    }

    pub fn stderr(&self) -> String {
        self.link.stderr()
    }

    /// Of a server that we started.
    pub fn pid(&self) -> Option<u32> {
        self.link.pid()
    }

    /// Measures and records the memory of a server that we started.
    pub fn sample_memory(&self) -> Option<u64> {
        mcprove_host::resident_bytes(self.pid()?)
            .inspect(|&bytes| self.link.inbox.record(EventKind::Memory { bytes }))
    }

    /// From here on, requests, answers and notifications are not kept, so that any number of them fits in memory.
    pub fn begin_load(&self) {
        self.link.inbox.begin_load();
    }

    /// Adds an exchange that took place under load to the transcript, under a new id.
    pub fn put_on_record(&self, method: &str, params: Value, answer: Result<Value, Failure>) {
        let (inbox, request) = (&self.link.inbox, self.message(method, params));
        let seq = inbox.recorder.next_seq();
        inbox.record(EventKind::Send {
            seq,
            text: request.to_string().into(),
            probe: None,
            http: None,
        });
        inbox.record(match answer {
            Ok(result) => {
                let text = rpc::success(&request["id"], result).to_string().into();
                EventKind::Receive {
                    seq: None,
                    text,
                    invalid_utf8: Vec::new(),
                }
            }
            Err(failure) => EventKind::Unanswered { seq, failure },
        });
    }

    pub(crate) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    /// A well-formed request with a new id, for sending as it is or for spoiling first.
    pub fn message(&self, method: &str, params: Value) -> Value {
        let id = self.next_id();
        let mut params = if params.is_null() { json!({}) } else { params };
        let mut meta = serde_json::Map::new();
        if method == "tools/call" {
            meta.insert("progressToken".into(), id.into());
        }
        if self.revision.is_stateless() {
            meta.insert(rpc::META_VERSION.into(), self.revision.as_str().into());
            let mut capabilities = self.abilities.capabilities(self.revision);
            // Here a call asks for a task by declaring the extension, and has no member for it.
            let task = params
                .as_object_mut()
                .and_then(|members| members.shift_remove("task"));
            if task.is_some() || method.starts_with("tasks/") {
                capabilities["extensions"][task::EXTENSION] = json!({});
            }
            meta.insert(rpc::META_CAPABILITIES.into(), capabilities);
            meta.insert(rpc::META_CLIENT_INFO.into(), identity());
            meta.extend(
                lock(&self.log_level)
                    .clone()
                    .map(|level| (rpc::META_LOG_LEVEL.into(), level.into())),
            );
        }
        meta.extend(
            json::members(&params["_meta"]).map(|(key, value)| (key.clone(), value.clone())),
        );
        if let Some(params) = params.as_object_mut().filter(|_| !meta.is_empty()) {
            params.insert("_meta".into(), meta.into());
        }
        rpc::request(id, method, params)
    }

    /// A message with the HTTP headers that belong to it.
    pub fn frame(&self, message: &Value, probe: Option<Probe>) -> Frame {
        let frame = Frame {
            resumable: !self.revision.is_stateless(),
            ..Frame::of(message, probe)
        };
        if !self.mirrors_headers() {
            return frame;
        }
        let mirrored = lock(&self.mirrored);
        let tool = message["params"]["name"]
            .as_str()
            .filter(|_| message["method"] == "tools/call");
        let parameters = mirrored
            .as_ref()
            .zip(tool)
            .and_then(|(all, tool)| all.get(tool))
            .map_or(&[][..], Vec::as_slice);
        let frame = frame.header("MCP-Protocol-Version", self.revision.as_str());
        mirror::headers(message, parameters)
            .iter()
            .fold(frame, |frame, (name, value)| frame.header(name, value))
    }

    pub fn mirrors_headers(&self) -> bool {
        self.revision.is_stateless() && self.transport() == Transport::Http
    }

    pub async fn send(&self, frame: &Frame) -> Reply {
        self.send_within(frame, self.options.timeout).await
    }

    /// Cancels a request that runs out of time, so that the server can stop working on it.
    pub async fn send_within(&self, frame: &Frame, patience: Duration) -> Reply {
        let mut reply = self.link.exchange(frame, patience).await;
        for _ in 0..self.options.retries {
            if !matches!(reply.status, Some(429 | 503)) {
                break;
            }
            tokio::time::sleep(
                reply
                    .retry_after
                    .unwrap_or(self.options.retry_delay)
                    .min(patience),
            )
            .await;
            reply = self.link.exchange(frame, patience).await;
        }
        if let Ok(answer) = &reply.answer
            && self.revision.is_stateless()
            && frame.is_use
            && !frame.probe.is_some_and(Probe::is_irregular)
            && rpc::error_of(answer).is_some_and(rpc::demands_handshake)
        {
            self.demands_handshake.store(true, Relaxed);
        }
        if let (Some(id), Err(Failure::Timeout { .. })) = (&frame.id, &reply.answer) {
            Box::pin(self.cancel(id)).await;
        }
        reply
    }

    async fn cancel(&self, id: &Value) {
        // On stateless HTTP, having closed the response is the whole signal.
        if !self.mirrors_headers() {
            let note = rpc::notification(
                "notifications/cancelled",
                json!({"requestId": id, "reason": "no longer needed"}),
            );
            self.link.exchange(&Frame::of(&note, None), BRIEFLY).await;
        }
    }

    pub async fn request(&self, method: &str, params: Value) -> Result<Value, RequestError> {
        self.request_as(None, method, params, self.options.timeout)
            .await
    }

    /// Does all that it takes to get a request's result: gives input, and waits for a task.
    pub async fn request_as(
        &self,
        probe: Option<Probe>,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Value, RequestError> {
        if method != "tools/call" {
            return self
                .request_with_input(probe, method, &params, patience)
                .await;
        }
        if (self.mirrors_headers() && lock(&self.mirrored).is_none()) || self.may_have_task_tools()
        {
            Box::pin(self.list(ItemKind::Tool, None)).await;
        }
        Box::pin(self.call_to_its_end(probe, params, patience)).await
    }

    /// Sends a request, and sends it again with our input for as long as the server asks for some.
    async fn request_with_input(
        &self,
        probe: Option<Probe>,
        method: &str,
        params: &Value,
        patience: Duration,
    ) -> Result<Value, RequestError> {
        let mut round = params.clone();
        for _ in 0..MOST_INPUT_ROUNDS {
            let result = self
                .send_within(&self.frame(&self.message(method, round), probe), patience)
                .await
                .result()?;
            if !rpc::is_input_required(&result) || !self.revision.is_stateless() {
                return Ok(result);
            }
            round = Box::pin(self.with_input(params, &result)).await?;
        }
        Err(RequestError::Stuck(format!(
            "the server still asked for input after {MOST_INPUT_ROUNDS} rounds"
        )))
    }

    /// Our answer to each of the server's requests for input, under the same name.
    async fn input_for(
        &self,
        requests: &Value,
    ) -> Result<serde_json::Map<String, Value>, RequestError> {
        let mut responses = serde_json::Map::new();
        for (name, request) in json::members(requests) {
            let method = text::quote(json::text(&request["method"]));
            let not_offered = || {
                Err(format!(
                    "the server asked for {method}, which this client did not offer"
                ))
            };
            let answer = self
                .abilities
                .answer(request)
                .await
                .unwrap_or_else(not_offered);
            responses.insert(name.clone(), answer.map_err(RequestError::Stuck)?);
        }
        Ok(responses)
    }

    pub(crate) async fn with_input(
        &self,
        params: &Value,
        interim: &Value,
    ) -> Result<Value, RequestError> {
        let mut next = params.as_object().cloned().unwrap_or_default();
        let responses = self.input_for(&interim["inputRequests"]).await?;
        next.extend(
            (!responses.is_empty()).then(|| ("inputResponses".to_owned(), responses.into())),
        );
        next.extend(
            interim
                .get("requestState")
                .map(|state| ("requestState".to_owned(), state.clone())),
        );
        Ok(next.into())
    }

    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<Value, RequestError> {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
            .await
    }

    /// Leaves a process a moment to save its state.
    pub async fn close(&self) {
        self.close_within(Duration::from_secs(1)).await;
    }

    pub async fn close_within(&self, patience: Duration) {
        self.close_users(patience).await;
        self.link.close(patience).await;
    }
}

pub(crate) fn identity() -> Value {
    json!({"name": "mcprove", "version": mcprove_model::VERSION})
}
