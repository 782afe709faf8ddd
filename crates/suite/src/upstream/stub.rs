//! A stub: which requests it takes, and what they get. Its keys follow those of the mock's stubs.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use mcprove_doc::{Fields, Node, Parsed, Position, matcher::Miss, variables::Variables};
use mcprove_model::{
    transcript::Headers,
    upstream::{Reply, Request},
};
use serde_json::{Value, json};

use super::{pattern::Pattern, recording};

const CONDITIONS: [&str; 3] = ["request", "times", "sequence"];
const ANSWERS: [&str; 4] = ["json", "text", "base64", "fault"];
const EXTRAS: [&str; 3] = ["status", "headers", "delay"];

#[derive(Clone, Debug)]
pub struct Stub {
    pub at: Position,
    pub request: Pattern,
    /// The path of its `request`, if that is plain text.
    pub path: Option<String>,
    /// Its `request`, if it was written from real traffic and so holds that traffic redacted.
    pub recorded: Option<Value>,
    pub times: usize,
    /// The last one repeats.
    pub turns: Vec<Turn>,
}

#[derive(Clone, Debug)]
pub struct Turn {
    answer: Answer,
    status: u16,
    headers: Headers,
    pub delay: Duration,
}

#[derive(Clone, Debug)]
enum Answer {
    Json(Value),
    Text(String),
    Bytes(Vec<u8>),
    Fault(Reply),
}

impl Stub {
    pub fn read(node: &Node) -> Parsed<Self> {
        let fields = node.fields(&[&CONDITIONS[..], &ANSWERS, &EXTRAS].concat())?;
        let turns = fields.answers(&[&ANSWERS[..], &EXTRAS].concat(), Turn::read)?;
        let request = fields.require("request")?;
        let path = &request.json()?["path"];
        Ok(Self {
            at: node.at,
            request: Pattern::read(request)?,
            path: path.get("$eq").unwrap_or(path).as_str().map(str::to_owned),
            recorded: None,
            times: fields.read("times", Node::count)?.unwrap_or(usize::MAX),
            turns,
        })
    }

    /// How a request differs from those that it takes. `view` is that of the request.
    pub fn differences(&self, request: &Request, view: &Value, variables: &Variables) -> Vec<Miss> {
        let beside = |recorded| recording::view_beside(request, recorded);
        let redacted = self.recorded.as_ref().map(beside);
        self.request
            .differences(redacted.as_ref().unwrap_or(view), variables)
    }

    /// What a real service said is played as it was, `{{…}}` included.
    pub fn reply(&self, turn: &Turn, view: Value, variables: &Variables) -> Reply {
        if self.recorded.is_some() {
            return turn.reply(&Variables::default());
        }
        let mut variables = variables.clone();
        variables.set("request", view);
        turn.reply(&variables)
    }
}

impl Turn {
    fn read(fields: Fields) -> Parsed<Self> {
        let mut given = ANSWERS
            .into_iter()
            .filter_map(|key| Some((key, &fields.entry(key)?.1)));
        let answer = match given.next() {
            None => Answer::Bytes(Vec::new()),
            Some(("json", value)) => Answer::Json(value.json()?),
            Some(("text", value)) => Answer::Text(value.string()?),
            Some(("base64", value)) => Answer::Bytes(value.parse(|text| {
                BASE64_STANDARD
                    .decode(text)
                    .map_err(|error| format!("this is not Base64: {error}"))
            })?),
            Some((_, value)) if fields.get("status").or(fields.get("headers")).is_some() => {
                return Err(value
                    .problem("a fault is the whole answer, so it takes no `status` or `headers`"));
            }
            Some((_, value)) => Answer::Fault(value.parse(fault)?),
        };
        if let Some((second, node)) = given.next() {
            return Err(node.problem(format!(
                "a stub gives one answer, so `{second}` would be ignored"
            )));
        }
        let status = |node: &Node| match node.count()? {
            status @ 200..=599 => Ok(status as u16),
            _ => Err(node.problem("expected a status from 200 to 599")),
        };
        Ok(Self {
            answer,
            status: fields.read("status", status)?.unwrap_or(200),
            headers: fields
                .read_or_default("headers", |map| map.entries()?.iter().map(header).collect())?,
            delay: fields.read_or_default("delay", Node::duration)?,
        })
    }

    fn reply(&self, variables: &Variables) -> Reply {
        let (kind, body) = match &self.answer {
            Answer::Fault(reply) => return reply.clone(),
            Answer::Json(value) => (
                "application/json",
                variables.value(value).to_string().into_bytes(),
            ),
            Answer::Text(text) => (
                "text/plain; charset=utf-8",
                variables.text(text).into_bytes(),
            ),
            Answer::Bytes(bytes) => ("application/octet-stream", bytes.clone()),
        };
        let mut headers: Headers = self
            .headers
            .iter()
            .map(|(name, value)| (name.clone(), variables.text(value)))
            .collect();
        if !body.is_empty() && !headers.iter().any(|(name, _)| name == "content-type") {
            headers.push(("content-type".into(), kind.into()));
        }
        Reply::Answered {
            status: self.status,
            headers,
            body,
        }
    }
}

fn header((name, value): &(Node, Node)) -> Parsed<(String, String)> {
    let (spelled, text) = (name.string()?.to_lowercase(), value.string()?);
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    if spelled.is_empty() || !spelled.bytes().all(is_token) || text.contains(['\r', '\n', '\0']) {
        return Err(name.problem("this header has characters that HTTP does not allow"));
    }
    if ["content-length", "transfer-encoding"].contains(&spelled.as_str()) {
        return Err(name.problem(format!("`{spelled}` follows from the body; leave it out")));
    }
    Ok((spelled, text))
}

/// The mock's faults, as far as they mean something to plain HTTP.
fn fault(name: &str) -> Result<Reply, String> {
    let refusal = |status, reason| Reply::json(status, json!({"error": reason}));
    Ok(match name {
        "hang" => Reply::Silent,
        "drop" => Reply::Dropped,
        "bad_json" => Reply::json(200, "<html><body>Bad Gateway"),
        "http_401" => refusal(401, "Unauthorized"),
        "http_429" => refusal(429, "Too Many Requests"),
        "http_500" => refusal(500, "Internal Server Error"),
        "http_503" => refusal(503, "Service Unavailable"),
        _ => {
            return Err(
                "the faults are hang, drop, bad_json, http_401, http_429, http_500, http_503"
                    .into(),
            );
        }
    })
}
