//! Reads stubs: answers and faults of the user's own, for the calls that match. `turn` plays them.

use std::{collections::HashMap, time::Duration};

use mcprove_base::{json, text};
use mcprove_doc::{DocError, Fields, Node, Parsed, Source, matcher::Matcher};
use mcprove_model::{Contract, ItemKind, Revision, rpc, shape};
use mcprove_wire::server::Peer;
use serde_json::{Value, json};

use crate::{fault::Misbehaviour, placeholders, usage::Use};

const SELECTORS: [(&str, ItemKind); 3] = [
    ("tool", ItemKind::Tool),
    ("prompt", ItemKind::Prompt),
    ("resource", ItemKind::Resource),
];
const CONDITIONS: [&str; 11] = [
    "tool", "prompt", "resource", "request", "define", "when", "state", "client", "rate", "times",
    "sequence",
];
/// What `request` may name, besides a list.
const REQUESTS: [&str; 8] = [
    "handshake",
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "subscriptions/listen",
    "completion/complete",
];
const ANSWERS: [&str; 6] = ["text", "json", "content", "result", "error", "fault"];
const EXTRAS: [&str; 10] = [
    "is_error",
    "delay",
    "progress",
    "logs",
    "elicit",
    "sample",
    "ask",
    "ask_first",
    "set",
    "changed",
];

pub struct Stub {
    /// Stays the same when others are added.
    pub number: usize,
    /// None for a stub whose `name` is that of a request, such as the handshake or a list.
    kind: Option<ItemKind>,
    name: String,
    glob: Option<globset::GlobMatcher>,
    when: Option<Matcher>,
    state: Option<Matcher>,
    /// For its capabilities.
    client: Option<Matcher>,
    /// The share of matching calls that it takes.
    pub rate: f64,
    pub times: usize,
    /// The last one repeats.
    pub replies: Vec<Reply>,
}

pub struct Reply {
    /// With none, the usual answer follows the extras.
    pub answer: Option<Answer>,
    pub is_error: bool,
    pub delay: Duration,
    pub progress: usize,
    pub logs: Vec<Value>,
    /// Each maps a name to a request to the client.
    pub rounds: Vec<Value>,
    /// Where the call becomes a task, the rounds come before that if the era allows it.
    pub asks_first: bool,
    pub set: Value,
    /// Lists by name, and resources by URI.
    pub changed: Vec<String>,
}

/// One for each of `ANSWERS`. The values may still hold variables.
pub enum Answer {
    Text(Value),
    Json(Value),
    Content(Value),
    Result(Value),
    Error(Value),
    Fault(Misbehaviour),
}

fn each_in<T>(
    source: &Source,
    mut read: impl FnMut(&Node, Fields) -> Parsed<T>,
) -> Result<Vec<T>, DocError> {
    let keys = [&CONDITIONS[..], &ANSWERS, &EXTRAS].concat();
    let mut read_all = |root: &Node| {
        let fields = root.fields(&["version", "stubs"])?;
        fields.require_version_one()?;
        fields
            .require("stubs")?
            .each(|node| read(node, node.fields(&keys)?))
    };
    read_all(&source.document()?).map_err(|problem| source.error(problem))
}

fn selector<'n>(fields: Fields<'n>) -> Option<(ItemKind, &'n Node)> {
    SELECTORS
        .into_iter()
        .find_map(|(key, kind)| Some((kind, fields.get(key)?)))
}

/// For a mock with no contract: an item for each name that a stub has, with what its `define` adds.
pub fn contract_of<'s>(sources: impl Iterator<Item = &'s Source>) -> Result<Contract, DocError> {
    let mut contract = Contract::default();
    // Any of them may be added later.
    contract.capabilities = vec![json!({"tools": {}, "prompts": {}, "resources": {}})];
    let mut places: HashMap<(ItemKind, String), usize> = HashMap::new();
    for source in sources {
        each_in(source, |_, fields| {
            let Some((kind, name)) = selector(fields).filter(|(_, name)| !name.key().contains('*'))
            else {
                return Ok(());
            };
            let name = name.str()?;
            let (kind, bare) = match kind {
                ItemKind::Tool => (
                    kind,
                    json!({"name": name, "inputSchema": {"type": "object"}}),
                ),
                ItemKind::Prompt => (kind, json!({"name": name})),
                _ if name.contains('{') => (
                    ItemKind::Template,
                    json!({"uriTemplate": name, "name": name}),
                ),
                _ => (kind, json!({"uri": name, "name": name})),
            };
            let items = contract.items_mut(kind);
            let place = *places.entry((kind, name.to_owned())).or_insert(items.len());
            items.extend((place == items.len()).then_some(bare));
            let Some(more) = fields.get("define") else {
                return Ok(());
            };
            json::members(&more.object()?)
                .for_each(|(key, value)| items[place][key] = value.clone());
            match shape::item(kind, &items[place], Revision::LATEST_WITH_HANDSHAKE).first() {
                Some(flaw) => Err(more.problem(flaw.to_string())),
                None => Ok(()),
            }
        })?;
    }
    Ok(contract)
}

fn read_request_name(name: &str) -> Result<(), String> {
    let known = || {
        REQUESTS
            .into_iter()
            .chain(ItemKind::ALL.map(ItemKind::list_method))
    };
    match known().any(|it| it == name) {
        true => Ok(()),
        false => Err(format!(
            "`request` is one of {}",
            Vec::from_iter(known()).join(", ")
        )),
    }
}

impl Stub {
    /// `is_open` says that the contract was made from the stubs. They are numbered from `first`.
    pub fn load(
        source: &Source,
        contract: &Contract,
        is_open: bool,
        first: usize,
    ) -> Result<Vec<Self>, DocError> {
        let mut numbers = first..;
        let named = |kind: ItemKind| {
            let items = contract.items(kind).iter().rev();
            items.map(move |item| ((kind, kind.id_of(item)), item))
        };
        let items: HashMap<_, _> = ItemKind::ALL.into_iter().flat_map(named).collect();
        each_in(source, |node, fields| {
            if let Some((define, _)) = fields.entry("define").filter(|_| !is_open) {
                return Err(define.problem("`define` is for a mock with no contract"));
            }
            let stub = Self::read(node, fields, numbers.next().unwrap_or_default())?;
            let item = stub
                .kind
                .and_then(|kind| items.get(&(kind, &stub.name)).copied());
            if !is_open && item.is_none() {
                stub.refuse_unknown_name(fields, contract)?;
            }
            if let (Some(ItemKind::Tool), Some(tool)) = (stub.kind, item) {
                refuse_misspelt_arguments(fields, tool)?;
            }
            placeholders::refuse_slips(
                node,
                stub.replies.iter().map(|reply| &reply.set),
                stub.replies.iter().flat_map(|reply| &reply.rounds),
                item,
            )?;
            Ok(stub)
        })
    }

    fn read(node: &Node, fields: Fields, number: usize) -> Parsed<Self> {
        let (kind, name) = match (selector(fields), fields.get("request")) {
            (Some((kind, name)), None) => (Some(kind), name),
            (None, Some(name)) => name.parse(read_request_name).map(|()| (None, name))?,
            _ => {
                return Err(
                    node.problem("a stub needs `tool`, `prompt` or `resource`, or else `request`")
                );
            }
        };
        if kind.is_none()
            && let Some((key, _)) = ["text", "json", "content", "is_error"]
                .into_iter()
                .find_map(|key| fields.entry(key))
        {
            return Err(
                key.problem("a stub for a `request` answers with `result`, `error` or `fault`")
            );
        }
        let rate = |rate: &Node| {
            rate.json()?
                .as_f64()
                .filter(|it| (0.0..=1.0).contains(it))
                .ok_or_else(|| rate.problem("expected a number from 0 to 1"))
        };
        Ok(Self {
            number,
            kind,
            name: name.string()?,
            glob: globset::Glob::new(name.str()?)
                .ok()
                .filter(|glob| glob.glob().contains('*'))
                .map(|glob| glob.compile_matcher()),
            when: fields.read("when", Matcher::parse)?,
            state: fields.read("state", Matcher::parse)?,
            client: fields.read("client", Matcher::parse)?,
            rate: fields.read("rate", rate)?.unwrap_or(1.0),
            times: fields.read("times", Node::count)?.unwrap_or(usize::MAX),
            replies: fields.answers(&[&ANSWERS[..], &EXTRAS].concat(), Reply::read)?,
        })
    }

    fn refuse_unknown_name(&self, fields: Fields, contract: &Contract) -> Parsed<()> {
        match selector(fields) {
            Some((kind, name))
                if kind != ItemKind::Resource
                    && !contract.ids(kind).any(|id| self.is_named(id)) =>
            {
                let hint = text::did_you_mean(&self.name, contract.ids(kind));
                Err(name.problem(format!("the contract has no {kind} `{}`{hint}", self.name)))
            }
            _ => Ok(()),
        }
    }

    pub fn is_for_request(&self) -> bool {
        self.kind.is_none()
    }

    /// None for a glob or a request, which go by several names.
    pub fn only_name(&self) -> Option<&str> {
        (self.glob.is_none() && !self.is_for_request()).then_some(&self.name)
    }

    /// Each with the one value that it may have.
    pub fn demanded_arguments(&self) -> Vec<(&str, &Value)> {
        self.when.iter().flat_map(Matcher::exact_members).collect()
    }

    fn is_about(&self, used: &Use) -> bool {
        let Some(kind) = self.kind else {
            let is_handshake = || {
                self.name == "handshake" && ["initialize", "server/discover"].contains(&used.name)
            };
            return used.is_request && (self.name == used.name || is_handshake());
        };
        let is_its_template = || {
            used.defined
                .is_some_and(|(_, item)| self.name == used.kind.id_of(item))
        };
        !used.is_request
            && kind.capability() == used.kind.capability()
            && (self.is_named(used.name) || is_its_template())
            && (used.defined.is_some() || kind == ItemKind::Resource)
    }

    fn is_named(&self, name: &str) -> bool {
        self.name == name || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
    }

    pub fn matches(&self, used: &Use, state: &serde_json::Map<String, Value>, peer: &Peer) -> bool {
        self.is_about(used)
            && self
                .when
                .as_ref()
                .is_none_or(|when| when.matches(&used.arguments))
            && self
                .state
                .as_ref()
                .is_none_or(|wanted| wanted.matches(&state.clone().into()))
            && self
                .client
                .as_ref()
                .is_none_or(|wanted| wanted.matches(&peer.capabilities()))
    }
}

/// A `tool`, or a key of `when`, that is nearly one of the contract's would never match, and nobody would notice.
pub fn refuse_misspelling(fields: Fields, contract: &Contract) -> Parsed<()> {
    let Some(name) = fields.get("tool") else {
        return Ok(());
    };
    match contract.find(ItemKind::Tool, name.key()) {
        Some(tool) => refuse_misspelt_arguments(fields, tool),
        None => {
            let known = Vec::from_iter(contract.ids(ItemKind::Tool));
            refuse_near_miss(name, &known, "the contract has no tool")
        }
    }
}

fn refuse_near_miss(written: &Node, known: &[&str], owner: &str) -> Parsed<()> {
    let name = written.key();
    if known.contains(&name) {
        return Ok(());
    }
    match text::did_you_mean(name, known.iter().copied()) {
        hint if hint.is_empty() => Ok(()),
        hint => Err(written.problem(format!("{owner} `{name}`{hint}"))),
    }
}

fn refuse_misspelt_arguments(fields: Fields, tool: &Value) -> Parsed<()> {
    let schema = &tool["inputSchema"];
    let parameters: Vec<&str> = json::members(&schema["properties"])
        .map(|(name, _)| name.as_str())
        .collect();
    let takes_others = schema
        .get("additionalProperties")
        .is_some_and(|others| *others != false);
    if takes_others {
        return Ok(());
    }
    let when = fields.get("when");
    let keys = when
        .and_then(|when| when.entries().ok())
        .unwrap_or_default();
    let mut plain_keys = keys
        .iter()
        .map(|(key, _)| key)
        .filter(|key| !key.key().contains(['$', '.', '[']));
    plain_keys.try_for_each(|key| refuse_near_miss(key, &parameters, "the tool has no parameter"))
}

impl Reply {
    fn read(fields: Fields) -> Parsed<Self> {
        if let Some((key, _)) = ANSWERS
            .into_iter()
            .filter_map(|key| fields.entry(key))
            .find(|(_, value)| value.is_null())
        {
            return Err(key.problem(format!(
                "`{}` has no value; for empty text, write \"\"",
                key.key()
            )));
        }
        let mut given = ANSWERS
            .into_iter()
            .filter_map(|key| Some((key, fields.get(key)?)));
        let answer = given
            .next()
            .map(|(key, node)| read_answer(key, node))
            .transpose()?;
        if let Some((second, node)) = given.next() {
            let hint = if node.key() == "is_error" {
                "; for an error with this text, write `is_error: true`"
            } else {
                ""
            };
            return Err(node.problem(format!(
                "a stub gives one answer, so `{second}` would be ignored{hint}"
            )));
        }
        let own = [("elicited", "elicit"), ("sampled", "sample")]
            .into_iter()
            .filter_map(|(name, key)| Some((name, key, fields.get(key)?)));
        let own: Value = own
            .map(|(name, key, node)| Ok((name, read_request(key, node)?)))
            .collect::<Parsed<_>>()?;
        let mut rounds = fields.read_or_default("ask", |list| list.each(read_round))?;
        if json::members(&own).next().is_some() {
            rounds.insert(0, own);
        }
        Ok(Self {
            answer,
            is_error: fields.read_or_default("is_error", Node::boolean)?,
            delay: fields.read_or_default("delay", Node::duration)?,
            progress: fields.read_or_default("progress", Node::count)?.min(10_000),
            logs: fields.read_or_default("logs", |list| list.each(read_log))?,
            rounds,
            asks_first: fields.read_or_default("ask_first", Node::boolean)?,
            changed: fields.read_or_default("changed", |list| list.each(read_change))?,
            set: fields.read_or_default("set", Node::object)?,
        })
    }
}

fn read_change(node: &Node) -> Parsed<String> {
    let name = node.string()?;
    if ["tools", "prompts", "resources"].contains(&name.as_str()) || name.contains(':') {
        Ok(name)
    } else {
        Err(node.problem("expected tools, prompts, resources, or a resource's URI"))
    }
}

fn read_log(node: &Node) -> Parsed<Value> {
    if !node.is_map() {
        return Ok(json!({"level": "info", "data": node.string()?}));
    }
    let fields = node.fields(&["level", "data"])?;
    let level = fields.require("level")?.parse(rpc::parse_log_level)?;
    Ok(json!({"level": level, "data": fields.require("data")?.json()?}))
}

fn read_round(round: &Node) -> Parsed<Value> {
    let named = |(name, request): &(Node, Node)| match request
        .fields(&["elicit", "sample", "roots"])
        .and(request.entries())?
    {
        [(kind, details)] => Ok((name.string()?, read_request(kind.key(), details)?)),
        _ => Err(request.problem("expected one of `elicit`, `sample` and `roots`")),
    };
    let requests: Value = round.entries()?.iter().map(named).collect::<Parsed<_>>()?;
    if json::members(&requests).next().is_none() {
        return Err(round.problem("a round must ask something"));
    }
    Ok(requests)
}

fn read_request(kind: &str, details: &Node) -> Parsed<Value> {
    let (method, params) = match kind {
        "elicit" => {
            let form = details.fields(&["message", "schema"])?;
            (
                "elicitation/create",
                json!({"message": form.require("message")?.string()?, "requestedSchema": form.require("schema")?.object()?}),
            )
        }
        "sample" => {
            let message =
                json!({"role": "user", "content": {"type": "text", "text": details.string()?}});
            (
                "sampling/createMessage",
                json!({"messages": [message], "maxTokens": 1000}),
            )
        }
        _ => ("roots/list", json!({})),
    };
    Ok(json!({"method": method, "params": params}))
}

fn read_answer(key: &str, node: &Node) -> Parsed<Answer> {
    Ok(match key {
        "text" => Answer::Text(node.string()?.into()),
        "content" => Answer::Content(node.each(Node::object)?.into()),
        "result" => Answer::Result(node.object()?),
        "error" => {
            let fields = node.fields(&["code", "message", "data"])?;
            let code = fields.require("code")?.integer()?;
            let message = fields.require("message")?.string()?;
            let data = fields.read("data", Node::json)?;
            let error = json!({"code": code, "message": message});
            Answer::Error(json::with(&error, "/data", data))
        }
        "fault" => Answer::Fault(Misbehaviour::read(node)?),
        _ => Answer::Json(node.json()?),
    })
}
