//! What came of one call, in the form in which it is compared.

use mcprove_base::{json, redact};
use mcprove_model::{Effect, answer, inside::Raised, rpc, traffic::Exchange, upstream};
use serde_json::{Value, json};

/// An HTTP library sets these, whatever the server means to send.
const LIBRARY_HEADERS: [&str; 7] = [
    "host",
    "user-agent",
    "connection",
    "content-length",
    "accept-encoding",
    "accept-language",
    "sec-fetch-mode",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Answer,
    /// With `isError`, or as a JSON-RPC error.
    Refusal,
    /// The server exited, or dropped the connection.
    Exit,
    Silence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    Outcome,
    /// Its JSON, if it is JSON.
    Text,
    Structured,
    /// Images, links and the like.
    Blocks,
    /// The files that it wrote or removed, and the connections that it tried.
    Effects,
    /// What is now in the files that the call names.
    Contents,
    Upstream,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub outcome: Outcome,
    /// It is no refusal, not even in words only.
    pub is_real: bool,
    pub said: String,
    pub raised: Option<Raised>,
    /// Its structured content does not fit its own version's `outputSchema`. Known only in a replay.
    pub breaks_schema: bool,
    /// The call's `params`, where it was made again with this server's own ids.
    pub sent: Value,
    /// One that it lacks is null.
    pub(crate) parts: Vec<(Part, Value)>,
}

impl Seen {
    pub fn of_result(result: &Value) -> Self {
        let (mut said, mut blocks) = (rpc::result_text(result), Vec::new());
        for block in json::items(&result["content"]) {
            blocks.extend((block["type"] != "text").then(|| without_bytes(block)));
        }
        if let Some(contents) = result["contents"].as_array() {
            said = Vec::from_iter(contents.iter().map(|it| json::text(&it["text"]))).join("\n");
            blocks.extend(
                contents
                    .iter()
                    .map(|it| without_bytes(&json::with(it, "/text", None))),
            );
        }
        if let Some(messages) = result.get("messages") {
            said = messages.to_string();
        }
        let text = data_in(&said);
        let structured = match result.get("structuredContent") {
            Some(data) if *data == text || *data == json!({"result": said}) => "as the text".into(),
            Some(Value::Object(data)) if data.len() == 1 && data.values().all(|it| *it == said) => {
                data.keys().map(|name| (name, "as the text")).collect()
            }
            other => other.cloned().unwrap_or_default(),
        };
        Self {
            outcome: match result["isError"] == true {
                true => Outcome::Refusal,
                false => Outcome::Answer,
            },
            is_real: answer::is_real(result),
            parts: vec![
                (Part::Text, text),
                (Part::Structured, structured),
                (Part::Blocks, blocks.into()),
            ],
            raised: None,
            breaks_schema: false,
            sent: Value::Null,
            said,
        }
    }

    pub fn of_error(error: &Value) -> Self {
        Self::of_result(
            &json!({"isError": true, "content": [{"type": "text", "text": error["message"]}]}),
        )
    }

    pub fn unanswered(outcome: Outcome) -> Self {
        Self {
            outcome,
            is_real: false,
            said: String::new(),
            raised: None,
            breaks_schema: false,
            sent: Value::Null,
            parts: Vec::new(),
        }
    }

    /// There is nothing to see of a call that timed out, or that we gave up.
    pub(crate) fn of_exchange(exchange: &Exchange) -> Option<Self> {
        let seen = match (exchange.result(), exchange.error(), &exchange.failure) {
            (Some(result), ..) if !rpc::is_input_required(result) => Self::of_result(result),
            (_, Some(error), _) => Self::of_error(error),
            (.., Some(mcprove_model::transcript::Failure::Exited { .. })) => {
                Self::unanswered(Outcome::Exit)
            }
            _ => return None,
        };
        Some(seen.with_doings(&exchange.effects, &exchange.upstream))
    }

    pub fn with_doings(mut self, effects: &[Effect], asked: &[upstream::Exchange]) -> Self {
        let mut told: Vec<String> = effects.iter().filter_map(in_words).collect();
        // Each request counts as a connection too.
        told.retain(|it| {
            asked
                .iter()
                .all(|own| !it.ends_with(&own.request.address()))
        });
        told.sort();
        told.dedup();
        self.parts.push((Part::Effects, told.into()));
        let requests = asked.iter().map(|it| request_as_data(&it.request));
        self.parts.push((Part::Upstream, requests.collect()));
        self
    }

    /// The texts of files, by their names.
    pub fn with_contents(mut self, contents: Value) -> Self {
        self.parts.push((Part::Contents, contents));
        self
    }

    pub fn has_contents(&self) -> bool {
        json::members(self.part(Part::Contents)).next().is_some()
    }

    /// With each text spelt another way, so that two copies of a folder do not differ by their paths.
    pub fn respelt(mut self, respell: &impl Fn(&str) -> String) -> Self {
        self.said = respell(&self.said);
        for (_, part) in &mut self.parts {
            *part = json::map_strings(part, respell);
        }
        self
    }

    pub(crate) fn part(&self, wanted: Part) -> &Value {
        let found = self.parts.iter().find(|(part, _)| *part == wanted);
        found.map_or(&Value::Null, |(_, value)| value)
    }

    /// Whether it gives away a secret that the other sight of the call keeps.
    pub(crate) fn leaks_unlike(&self, other: &Self) -> bool {
        let shows_secret = |it: &Self| redact::known(&it.said) != it.said;
        shows_secret(self) && !shows_secret(other)
    }

    /// Whether both tell of a failure, though only one is marked as an error.
    pub(crate) fn fails_in_words_like(&self, other: &Self) -> bool {
        let outcomes = [self.outcome, other.outcome];
        outcomes.contains(&Outcome::Answer)
            && outcomes.contains(&Outcome::Refusal)
            && (self.said == other.said || !(self.is_real || other.is_real))
    }

    pub(crate) fn has_written(&self) -> bool {
        !json::items(self.part(Part::Effects)).is_empty()
    }

    /// All that it gave back, in which ids are looked for.
    pub(crate) fn texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for part in [Part::Text, Part::Structured, Part::Blocks] {
            json::each_leaf(self.part(part), &mut |_, leaf| {
                texts.push(json::plain(leaf).into_owned())
            });
        }
        texts
    }
}

fn data_in(said: &str) -> Value {
    let data = json::try_parse(said).filter(|it| it.is_object() || it.is_array());
    data.unwrap_or_else(|| said.into())
}

/// An image or a file counts by its checksum.
fn without_bytes(block: &Value) -> Value {
    let mut block = block.clone();
    for pointer in ["/data", "/blob", "/resource/blob"] {
        if let Some(bytes) = block.pointer_mut(pointer) {
            *bytes = json::checksum(json::text(bytes)).into();
        }
    }
    block
}

/// Which programs a server starts, and whether it writes in place, is its own affair.
fn in_words(effect: &Effect) -> Option<String> {
    match (effect, effect.data_path()) {
        (Effect::Removed { .. }, Some(path)) => Some(format!("removed {path}")),
        (_, Some(path)) => Some(format!("wrote {path}")),
        (Effect::Connected { address }, _) => Some(format!("connected to {address}")),
        _ => None,
    }
}

fn request_as_data(request: &upstream::Request) -> Value {
    let shown = |(name, value): (String, String)| {
        let is_secret =
            upstream::is_credential_header(&name) || upstream::is_credential_parameter(&name);
        (
            name,
            if is_secret {
                redact::REDACTED.to_owned()
            } else {
                value
            },
        )
    };
    let mut headers = request.headers.clone();
    headers.retain(|(name, _)| !LIBRARY_HEADERS.contains(&name.as_str()));
    json!({
        "request": format!("{} {}", request.method, request.path()),
        "host": request.host(),
        "query": request.query().into_iter().map(shown).collect::<Value>(),
        "headers": headers.into_iter().map(shown).collect::<Value>(),
        "body": data_in(&String::from_utf8_lossy(&request.body)),
    })
}
