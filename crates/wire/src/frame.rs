//! One thing to send to a server.

use std::sync::Arc;

use mcprove_base::json;
use mcprove_model::{Probe, rpc};
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Something to send, exactly as given.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(crate) text: Arc<str>,
    pub(crate) probe: Option<Probe>,
    /// The id of the answer to wait for.
    pub(crate) id: Option<Value>,
    pub(crate) verb: &'static str,
    /// HTTP headers to set, or with no value to leave out.
    pub(crate) headers: Vec<(String, Option<String>)>,
    /// All the headers, in place of working them out each time.
    pub(crate) ready_headers: Option<Arc<HeaderMap>>,
    pub(crate) opens_session: bool,
    pub(crate) resumable: bool,
    /// It calls a tool, reads a resource or gets a prompt.
    pub(crate) is_use: bool,
    /// It sends a request again, with the input that the server asked for.
    pub(crate) is_further_round: bool,
}

impl Frame {
    /// Text that need not be JSON. No answer is awaited.
    pub fn raw(text: &str, probe: Option<Probe>) -> Self {
        Self {
            text: text.into(),
            probe,
            id: None,
            verb: "POST",
            headers: Vec::new(),
            ready_headers: None,
            opens_session: false,
            resumable: false,
            is_use: false,
            is_further_round: false,
        }
    }

    pub fn of(message: &Value, probe: Option<Probe>) -> Self {
        let id = rpc::is_request(message).then(|| message["id"].clone());
        Self {
            id,
            opens_session: message["method"] == "initialize",
            is_use: rpc::name_member(json::text(&message["method"])).is_some(),
            is_further_round: ["inputResponses", "requestState"]
                .iter()
                .any(|key| message["params"].get(key).is_some()),
            ..Self::raw(&json::compact(message), probe)
        }
    }

    /// An HTTP request with no body. Only the head of the response is read.
    pub fn http(verb: &'static str, probe: Option<Probe>) -> Self {
        Self {
            verb,
            ..Self::raw("", probe)
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), Some(value.to_owned())));
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.push((name.to_owned(), None));
        self
    }

    pub(crate) fn sets_own_token(&self) -> bool {
        self.headers.iter().any(|(name, _)| name == "Authorization")
    }

    /// For a request to which silence is a normal answer.
    pub fn unawaited(self) -> Self {
        Self { id: None, ..self }
    }
}
