//! Stubs: answers and faults of the user's own, for the calls that match.

use std::time::Duration;

use mcprove_model::{
    Contract, ItemKind, Revision,
    doc::{DocError, Fields, Node, Parsed, Source},
    json,
    matcher::Matcher,
    rpc, text,
    variables::Variables,
};
use mcprove_wire::{
    lock,
    server::{Outcome, Peer},
};
use serde_json::{Value, json};

use crate::{Mock, answers::Use, catalog::Catalog, generate};

const SELECTORS: [(&str, ItemKind); 3] =
    [("tool", ItemKind::Tool), ("prompt", ItemKind::Prompt), ("resource", ItemKind::Resource)];
const CONDITIONS: [&str; 8] = ["tool", "prompt", "resource", "when", "state", "rate", "times", "sequence"];
const ANSWERS: [&str; 6] = ["text", "json", "content", "result", "error", "fault"];
const EXTRAS: [&str; 7] = ["is_error", "delay", "progress", "logs", "elicit", "sample", "set"];
const FAULTS: [&str; 9] =
    ["hang", "is_error", "rpc_error", "http_401", "http_429", "http_500", "drop", "bad_json", "exit"];

pub struct Stub {
    kind: ItemKind,
    name: String,
    glob: Option<globset::GlobMatcher>,
    when: Option<Matcher>,
    state: Option<Matcher>,
    /// The share of matching calls that it takes.
    rate: f64,
    times: usize,
    /// The last one repeats.
    replies: Vec<Reply>,
}

struct Reply {
    /// One of `ANSWERS`, with its value. With none, the usual answer follows the extras.
    answer: Option<(&'static str, Value)>,
    is_error: bool,
    delay: Duration,
    progress: usize,
    logs: Vec<Value>,
    /// Requests to the client, by the variable that will hold each answer.
    asks: Value,
    set: Value,
}

impl Stub {
    pub fn load(source: &Source, contract: &Contract) -> Result<Vec<Self>, DocError> {
        let read = |root: &Node| {
            let fields = root.fields(&["version", "stubs"])?;
            fields.require_version_one()?;
            fields.require("stubs")?.each(|node| Self::read(node, contract))
        };
        read(&source.document()?).map_err(|problem| source.error(problem))
    }

    fn read(node: &Node, contract: &Contract) -> Parsed<Self> {
        let fields = node.fields(&[&CONDITIONS[..], &ANSWERS, &EXTRAS].concat())?;
        let selector = SELECTORS.into_iter().find_map(|(key, kind)| Some((kind, fields.get(key)?)));
        let (kind, name) = selector.ok_or_else(|| node.problem("a stub needs `tool`, `prompt` or `resource`"))?;
        let rate = |rate: &Node| {
            rate.json()?
                .as_f64()
                .filter(|it| (0.0..=1.0).contains(it))
                .ok_or_else(|| rate.problem("expected a number from 0 to 1"))
        };
        let in_sequence =
            |list: &Node| list.each(|reply| Reply::read(reply.fields(&[&ANSWERS[..], &EXTRAS].concat())?));
        let stub = Self {
            kind,
            name: name.string()?,
            glob: globset::Glob::new(name.str()?)
                .ok()
                .filter(|glob| glob.glob().contains('*'))
                .map(|glob| glob.compile_matcher()),
            when: fields.read("when", Matcher::parse)?,
            state: fields.read("state", Matcher::parse)?,
            rate: fields.read("rate", rate)?.unwrap_or(1.0),
            times: fields.read("times", Node::count)?.unwrap_or(usize::MAX),
            replies: fields
                .read("sequence", in_sequence)?
                .map_or_else(|| Reply::read(fields).map(|only| vec![only]), Ok)?,
        };
        let stray = ANSWERS
            .into_iter()
            .chain(EXTRAS)
            .find_map(|key| fields.get(key))
            .filter(|_| fields.get("sequence").is_some());
        if let Some(place) = stray.or(fields.get("sequence").filter(|_| stub.replies.is_empty())) {
            return Err(place.problem("with `sequence`, every answer belongs in that list, which may not be empty"));
        }
        if kind != ItemKind::Resource && !contract.ids(kind).any(|id| stub.is_named(id)) {
            return Err(name.problem(format!(
                "the contract has no {kind} `{}`{}",
                stub.name,
                text::did_you_mean(&stub.name, contract.ids(kind))
            )));
        }
        Ok(stub)
    }

    fn is_named(&self, name: &str) -> bool {
        self.name == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }

    fn matches(&self, used: &Use, state: &serde_json::Map<String, Value>) -> bool {
        self.kind.capability() == used.kind.capability()
            && (self.is_named(used.name) || used.defined.is_some_and(|(_, item)| self.name == used.kind.id_of(item)))
            && (used.defined.is_some() || self.kind == ItemKind::Resource)
            && self.when.as_ref().is_none_or(|when| when.matches(&used.arguments))
            && self.state.as_ref().is_none_or(|wanted| wanted.matches(&state.clone().into()))
    }
}

impl Reply {
    fn read(fields: Fields) -> Parsed<Self> {
        if let Some((key, _)) =
            ANSWERS.into_iter().filter_map(|key| fields.entry(key)).find(|(_, value)| value.is_null())
        {
            return Err(key.problem(format!("`{}` has no value; for empty text, write \"\"", key.key())));
        }
        let mut given = ANSWERS.into_iter().filter_map(|key| Some((key, fields.get(key)?)));
        let answer = given.next().map(|(key, node)| Ok((key, read_answer(key, node)?))).transpose()?;
        if let Some((second, node)) = given.next() {
            return Err(node.problem(format!("a stub gives one answer, so `{second}` would be ignored")));
        }
        let mut asks = json!({});
        if let Some(form) = fields.read("elicit", |form| form.fields(&["message", "schema"]))? {
            let params = json!({"message": form.require("message")?.string()?, "requestedSchema": form.require("schema")?.object()?});
            asks["elicited"] = json!({"method": "elicitation/create", "params": params});
        }
        if let Some(prompt) = fields.read("sample", Node::string)? {
            let params =
                json!({"messages": [{"role": "user", "content": {"type": "text", "text": prompt}}], "maxTokens": 1000});
            asks["sampled"] = json!({"method": "sampling/createMessage", "params": params});
        }
        let log = |node: &Node| {
            if !node.is_map() {
                return node.string().map(|line| json!({"level": "info", "data": line}));
            }
            let fields = node.fields(&["level", "data"])?;
            Ok(
                json!({"level": fields.require("level")?.parse(rpc::parse_log_level)?, "data": fields.require("data")?.json()?}),
            )
        };
        Ok(Self {
            answer,
            is_error: fields.read_or_default("is_error", Node::boolean)?,
            delay: fields.read_or_default("delay", Node::duration)?,
            progress: fields.read_or_default("progress", Node::count)?.min(10_000),
            logs: fields.read_or_default("logs", |list| list.each(log))?,
            asks,
            set: fields.read_or_default("set", Node::object)?,
        })
    }
}

fn read_answer(key: &str, node: &Node) -> Parsed<Value> {
    match key {
        "text" => node.string().map(Value::from),
        "content" => node.each(Node::object).map(Value::from),
        "result" => node.object(),
        "error" => {
            let fields = node.fields(&["code", "message", "data"])?;
            let error =
                json!({"code": fields.require("code")?.integer()?, "message": fields.require("message")?.string()?});
            Ok(json::with(&error, "/data", fields.read("data", Node::json)?))
        }
        "fault" if !FAULTS.contains(&node.str()?) => Err(node.problem(format!("the faults are {}", FAULTS.join(", ")))),
        _ => node.json(),
    }
}

/// One use of a stub.
pub struct Turn<'t> {
    mock: &'t Mock,
    reply: &'t Reply,
    variables: Variables,
}

impl Mock {
    /// The first stub that takes this call.
    pub(crate) fn take_stub<'t>(
        &'t self,
        catalog: &'t Catalog,
        used: &Use,
        params: &Value,
        revision: Revision,
    ) -> Option<Turn<'t>> {
        let progress = &mut *lock(&self.progress);
        for (place, stub) in catalog.stubs.iter().enumerate().filter(|(_, stub)| stub.matches(used, &progress.state)) {
            let (matched, taken) = progress.stubs.entry(place).or_default();
            // By the call's number, so that the same seed fails the same calls.
            let draw = json::checksum(&format!("{} {place} {matched}", self.options.seed));
            if *taken >= stub.times
                || f64::from(u32::from_str_radix(&draw[..8], 16).unwrap_or(0)) >= stub.rate * 2f64.powi(32)
            {
                *matched += 1;
                continue;
            }
            let reply = stub.replies.get(*taken).or(stub.replies.last())?;
            let mut variables = Variables::default();
            variables.set("count", (*taken + 1).into());
            variables.set("args", used.arguments.clone().into_owned());
            variables.set("state", progress.state.clone().into());
            // A stateless client will be back with its input, and must then get the same reply.
            if !(revision.is_stateless() && reply.asks != json!({}) && params.get("inputResponses").is_none()) {
                (*matched, *taken) = (*matched + 1, *taken + 1);
            }
            return Some(Turn { mock: self, reply, variables });
        }
        None
    }
}

impl Turn<'_> {
    /// None if the stub leaves the answer itself to the other sources.
    pub async fn play(mut self, used: &Use<'_>, params: &Value, peer: &Peer<'_>) -> Option<Outcome> {
        let reply = self.reply;
        if reply.asks != json!({}) {
            let answers = match peer.ask(&self.variables.value(&reply.asks), params).await {
                Ok(answers) => answers,
                Err(instead) => return Some(instead),
            };
            self.variables.set("elicited", answers["elicited"].clone());
            self.variables.set("sampled", answers["sampled"]["content"]["text"].clone());
        }
        reply.logs.iter().for_each(|log| peer.log(json::text(&log["level"]), &self.variables.value(&log["data"])));
        for step in 1..=reply.progress.max(1) {
            // Before the pause: a client that reads progress together with the result may drop it.
            if reply.progress > 0 {
                peer.progress(step, Some(reply.progress), None);
            }
            if !reply.delay.is_zero() {
                tokio::time::sleep(reply.delay / reply.progress.max(1) as u32).await;
            }
        }
        let set = self.variables.value(&reply.set);
        lock(&self.mock.progress).state.extend(json::members(&set).map(|(name, value)| (name.clone(), value.clone())));
        let failed =
            |text: Value| Outcome::Result(json!({"content": [{"type": "text", "text": text}], "isError": true}));
        let Some((key, written)) = &reply.answer else {
            return reply.is_error.then(|| failed("The tool failed.".into()));
        };
        let value = self.variables.value(written);
        let result = match (*key, json::text(&value)) {
            ("fault", "hang") => return Some(Outcome::Hang),
            ("fault", "is_error") => return Some(failed("The tool failed.".into())),
            ("fault", "rpc_error") => return Some(Outcome::error(rpc::INTERNAL_ERROR, "Internal error")),
            ("fault", "drop") => return Some(Outcome::Drop),
            ("fault", "bad_json") => return Some(Outcome::BadJson),
            ("fault", "exit") => return Some(Outcome::Exit),
            ("fault", status) => {
                return Some(Outcome::Status(status.trim_start_matches("http_").parse().unwrap_or(500)));
            }
            ("error", _) => return Some(Outcome::Error(value)),
            ("result", _) => value,
            ("content", _) if used.kind == ItemKind::Prompt => {
                json!({"messages": json::items(&value).iter().map(|block| json!({"role": "user", "content": block})).collect::<Value>()})
            }
            ("content", _) => json!({(if used.kind == ItemKind::Tool { "content" } else { "contents" }): value}),
            ("text", _) if used.kind == ItemKind::Tool => {
                json!({"content": [{"type": "text", "text": json::plain(&value)}]})
            }
            ("text", _) => generate::as_result(used, json::plain(&value).into()),
            _ => generate::as_result(used, value),
        };
        Some(Outcome::Result(if reply.is_error { json::with(&result, "/isError", Some(true.into())) } else { result }))
    }
}
