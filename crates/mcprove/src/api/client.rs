//! A connection to a server, and its answers.

use std::time::{Duration, Instant};

use mcprove_base::{json, text};
use mcprove_model::ItemKind;
use mcprove_schema::headers;
use mcprove_suite::sequence::action::text_of;
use serde_json::{Value, json};

use super::{Error, Result};

/// A connection to a server. Dropping it kills a process that it started; [`Self::close`] is gentler.
pub struct Client(pub(crate) std::sync::Arc<mcprove_wire::Client>);

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Client({}, {})", self.0.transport(), self.protocol())
    }
}

impl Client {
    /// The revision in use, such as `"2025-11-25"`.
    pub fn protocol(&self) -> &'static str {
        self.0.revision().as_str()
    }

    /// What the server declared.
    pub fn capabilities(&self) -> &Value {
        self.0.capabilities()
    }

    /// The connection of another of the [server's identities](crate::Server::identity), to the same
    /// state. It is opened once, and ends when this one is closed.
    pub async fn as_user(&self, name: &str) -> Result<Self> {
        let connected = self.0.as_user(Some(name)).await;
        connected.map(Self).map_err(Error::of_connecting)
    }

    async fn list(&self, kind: ItemKind) -> Result<Vec<Value>> {
        let (items, error) = self.0.list(kind, None).await;
        error.map_or(Ok(items), |error| Err(Error::of_request(error)))
    }

    /// The definitions of the server's tools, from every page. Over HTTP on 2026-07-28, one with an invalid
    /// `x-mcp-header` is left out, as the specification demands; [`Server::check`](crate::Server::check) reports it.
    pub async fn tools(&self) -> Result<Vec<Value>> {
        let mut tools = self.list(ItemKind::Tool).await?;
        tools.retain(|tool| {
            !self.0.mirrors_headers() || headers::mirrored(&tool["inputSchema"]).is_ok()
        });
        Ok(tools)
    }

    /// The definitions of its resources.
    pub async fn resources(&self) -> Result<Vec<Value>> {
        self.list(ItemKind::Resource).await
    }

    /// The definitions of its prompts.
    pub async fn prompts(&self) -> Result<Vec<Value>> {
        self.list(ItemKind::Prompt).await
    }

    async fn timed(&self, kind: ItemKind, method: &str, params: Value) -> Result<Answer> {
        let began = Instant::now();
        let result = self.request(method, params).await?;
        Ok(Answer {
            duration: began.elapsed(),
            text: text_of(kind, &result),
            result,
        })
    }

    /// Calls a tool. A result with `isError` is an answer, not an `Err`.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Answer> {
        self.timed(
            ItemKind::Tool,
            "tools/call",
            json!({"name": tool, "arguments": arguments}),
        )
        .await
    }

    /// Reads a resource.
    pub async fn read(&self, uri: &str) -> Result<Answer> {
        self.timed(ItemKind::Resource, "resources/read", json!({"uri": uri}))
            .await
    }

    /// Gets a prompt.
    pub async fn prompt(&self, name: &str, arguments: Value) -> Result<Answer> {
        self.timed(
            ItemKind::Prompt,
            "prompts/get",
            json!({"name": name, "arguments": arguments}),
        )
        .await
    }

    /// Makes any request, and gives its result.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        self.0
            .request(method, params)
            .await
            .map_err(Error::of_request)
    }

    /// Every notification that the server has sent so far.
    pub fn notifications(&self) -> Vec<Value> {
        self.0
            .notifications(0)
            .iter()
            .map(|note| Value::clone(note))
            .collect()
    }

    /// Ends the session, or lets the process exit.
    pub async fn close(self) {
        self.0.close().await;
    }
}

/// What a tool, a resource or a prompt gave, and how long that took.
#[derive(Clone, Debug)]
pub struct Answer {
    result: Value,
    text: String,
    duration: Duration,
}

impl Answer {
    /// The whole result, as the server sent it.
    pub fn result(&self) -> &Value {
        &self.result
    }

    /// Its text blocks, joined by line feeds.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its `structuredContent`, or else its text read as JSON, or else null.
    pub fn json(&self) -> Value {
        self.result
            .get("structuredContent")
            .cloned()
            .or_else(|| json::try_parse(&self.text))
            .unwrap_or_default()
    }

    /// Whether `isError` is set.
    pub fn is_error(&self) -> bool {
        self.result["isError"] == true
    }

    /// From sending the request to having the answer.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Fails with an [`ErrorKind::Assertion`](crate::ErrorKind::Assertion) that quotes the answer, unless `holds` does.
    pub fn assert(&self, claim: &str, holds: impl FnOnce(&Self) -> bool) -> Result<&Self> {
        let failure = || {
            format!(
                "expected that {claim}, but the answer was {} after {}",
                text::quote(&self.text),
                text::duration(self.duration)
            )
        };
        if holds(self) {
            Ok(self)
        } else {
            Err(Error::assertion(failure()))
        }
    }
}
