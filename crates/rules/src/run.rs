//! Everything that a rule may look at, with the views that many rules share.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
    time::Duration,
};

use mcprove_artifacts::Artifacts;
use mcprove_base::{json, text};
use mcprove_model::{
    Contract, ItemKind, Probe, Transport,
    judgement::Opinion,
    rpc,
    traffic::{Exchange, Frame, Traffic},
    transcript::{Ending, Failure},
    uri_template::UriTemplate,
};
use mcprove_schema::Schema;
use serde_json::Value;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    #[serde(with = "mcprove_base::span")]
    pub discovery: Duration,
    #[serde(with = "mcprove_base::span")]
    pub tool_call: Duration,
    pub memory_bytes_per_call: u64,
    pub tool_tokens: usize,
    pub response_tokens: usize,
    /// Warn of every required parameter with no description, even where its name says enough.
    #[serde(skip)]
    pub describe_all_required: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            discovery: Duration::from_secs(1),
            tool_call: Duration::from_secs(5),
            memory_bytes_per_call: 64 * 1024,
            tool_tokens: 1_000,
            response_tokens: 25_000,
            describe_all_required: false,
        }
    }
}

impl Thresholds {
    /// The fewest calls that growth must last for.
    pub const MEMORY_CALLS: usize = 300;
    /// A collector may let the heap grow for a thousand calls before it first cleans up.
    pub const MOST_MEMORY_CALLS: usize = 8 * Self::MEMORY_CALLS;

    /// Whether growth over these calls has lasted too long to be garbage that awaits a collector.
    pub fn growth_has_lasted(calls: usize, samples: &[u64]) -> bool {
        const MOST_GARBAGE: u64 = 128 << 20;
        /// Growth this large counts at once, since going on could exhaust the machine.
        const DANGEROUS: u64 = 512 << 20;
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else {
            return false;
        };
        let growth = last.saturating_sub(*first);
        calls >= Self::MOST_MEMORY_CALLS
            || growth >= DANGEROUS
            || (calls >= Self::MEMORY_CALLS && samples.is_sorted() && growth > MOST_GARBAGE)
    }
}

/// About four bytes make a token in English and in JSON.
pub fn estimate_tokens(value: &Value) -> usize {
    json::plain(value).len().div_ceil(4)
}

pub struct Run<'r> {
    pub traffic: &'r Traffic,
    pub contract: &'r Contract,
    pub artifacts: &'r Artifacts,
    pub opinions: &'r [Opinion],
    /// Those that the server is meant to work in.
    pub clients: &'r [mcprove_model::client::Client],
    pub thresholds: Thresholds,
    /// The contract's items, then any other definitions of them that were listed later.
    items: Vec<Item<'r>>,
    tools: HashMap<&'r str, Tool<'r>>,
    templates: OnceCell<Vec<(&'r str, UriTemplate)>>,
}

pub struct Item<'r> {
    pub kind: ItemKind,
    pub id: &'r str,
    pub value: &'r Value,
    /// Where it is in the contract.
    pub pointer: String,
}

pub struct Tool<'r> {
    pub value: &'r Value,
    input: OnceCell<Option<Schema>>,
    output: OnceCell<Option<Schema>>,
}

impl Tool<'_> {
    pub fn input(&self) -> Option<&Schema> {
        self.input
            .get_or_init(|| Schema::compile_any(self.value.get("inputSchema")?).ok())
            .as_ref()
    }

    pub fn output(&self) -> Option<&Schema> {
        self.output
            .get_or_init(|| Schema::compile_any(self.value.get("outputSchema")?).ok())
            .as_ref()
    }
}

/// One walk through a list, from its first page.
pub struct Listing<'r> {
    pub kind: ItemKind,
    pub pages: Vec<&'r Exchange>,
}

impl<'r> Listing<'r> {
    pub fn items(&self) -> impl Iterator<Item = &'r Value> {
        self.pages.iter().flat_map(|page| {
            page.result()
                .map_or(&[][..], |result| json::items(&result[self.kind.member()]))
        })
    }

    pub fn is_whole(&self) -> bool {
        self.pages
            .last()
            .and_then(|page| page.result())
            .is_some_and(|result| result["nextCursor"].is_null())
    }
}

impl<'r> Run<'r> {
    pub fn new(traffic: &'r Traffic, contract: &'r Contract, thresholds: Thresholds) -> Self {
        let item = |kind: ItemKind, index, value: &'r Value| Item {
            kind,
            id: kind.id_of(value),
            value,
            pointer: format!("/{}/{index}", kind.member()),
        };
        let declared = ItemKind::ALL.into_iter().flat_map(|kind| {
            contract
                .items(kind)
                .iter()
                .enumerate()
                .map(move |(index, it)| item(kind, index, it))
        });
        let tool = |value: &'r Value| {
            (
                ItemKind::Tool.id_of(value),
                Tool {
                    value,
                    input: OnceCell::new(),
                    output: OnceCell::new(),
                },
            )
        };
        let tools = contract.tools().iter().rev().map(tool).collect();
        let mut run = Self {
            traffic,
            contract,
            artifacts: &mcprove_artifacts::NONE,
            opinions: &[],
            clients: &[],
            thresholds,
            items: declared.collect(),
            tools,
            templates: OnceCell::new(),
        };
        let listings = run.listings();
        if !listings.is_empty() {
            let mut seen: HashSet<(ItemKind, &Value)> = run
                .items
                .iter()
                .map(|item| (item.kind, item.value))
                .collect();
            for listing in &listings {
                let changed = listing
                    .items()
                    .enumerate()
                    .filter(|(_, value)| seen.insert((listing.kind, value)));
                run.items
                    .extend(changed.map(|(index, value)| item(listing.kind, index, value)));
            }
        }
        run
    }

    pub fn with_artifacts(self, artifacts: &'r Artifacts) -> Self {
        Self { artifacts, ..self }
    }

    pub fn with_opinions(self, opinions: &'r [Opinion]) -> Self {
        Self { opinions, ..self }
    }

    pub fn with_clients(self, clients: &'r [mcprove_model::client::Client]) -> Self {
        Self { clients, ..self }
    }

    pub fn all_items(&self) -> &[Item<'r>] {
        &self.items
    }

    pub fn items(&self, kind: ItemKind) -> impl Iterator<Item = &Item<'r>> {
        self.items.iter().filter(move |item| item.kind == kind)
    }

    /// Exchanges on connections that were established. No rule judges one that the server was too
    /// busy for, or that we gave up.
    pub fn exchanges(&self) -> impl Iterator<Item = &'r Exchange> + use<'r> {
        self.traffic
            .exchanges
            .iter()
            .filter(|exchange| exchange.revision.is_some() && exchange.had_its_chance())
    }

    /// Exchanges in which we kept to the protocol.
    pub fn regular(&self) -> impl Iterator<Item = &'r Exchange> + use<'r> {
        self.exchanges().filter(|exchange| exchange.is_regular())
    }

    pub fn probes(&self, probe: Probe) -> impl Iterator<Item = &'r Exchange> + use<'r> {
        self.traffic
            .exchanges
            .iter()
            .filter(move |exchange| exchange.is(probe) && exchange.had_its_chance())
            .filter(move |exchange| probe.is_irregular() || !exchange.shows_made_up_data())
    }

    /// Calls of tools that the server listed, but for those that show data of the stand-in's.
    pub fn calls(&self) -> impl Iterator<Item = (&'r Exchange, &Tool<'r>)> {
        self.regular()
            .filter(|exchange| !exchange.shows_made_up_data())
            .filter_map(|exchange| Some((exchange, self.tool_of(exchange)?)))
    }

    pub fn tool_of(&self, exchange: &Exchange) -> Option<&Tool<'r>> {
        if exchange.method() != "tools/call" {
            return None;
        }
        self.tools.get(exchange.subject()?)
    }

    /// Tool calls, resource reads and prompt gets, of things that may exist.
    pub fn uses(&self) -> impl Iterator<Item = &'r Exchange> + use<'r> {
        self.all_uses().filter(|it| !it.shows_made_up_data())
    }

    /// Also those that show data of the stand-in's, for a rule that goes by what a payload did.
    pub fn all_uses(&self) -> impl Iterator<Item = &'r Exchange> + use<'r> {
        self.regular().filter(|exchange| is_use(exchange))
    }

    /// Frames that had to be MCP messages, which an HTTP error page does not.
    pub fn frames(&self) -> impl Iterator<Item = &'r Frame> + use<'r> {
        let traffic = self.traffic;
        traffic.frames.iter().filter(move |frame| {
            let carrier = frame.during.map(|index| &traffic.exchanges[index]);
            let on_http = traffic.connections[&frame.conn].transport != Transport::Stdio;
            let is_aside = |it: &Exchange| {
                !it.is_request()
                    || (it.status >= Some(300) && (frame.answers.is_none() || !it.is_regular()))
            };
            !on_http || (frame.revision.is_some() && !carrier.is_some_and(is_aside))
        })
    }

    /// Frames that hold a JSON object, on established connections.
    pub fn messages(&self) -> impl Iterator<Item = (&'r Frame, &'r Value)> + use<'r> {
        let established = self.frames().filter(|frame| frame.revision.is_some());
        established.filter_map(|frame| {
            Some((
                frame,
                frame
                    .message
                    .as_deref()
                    .filter(|message| is_message(message))?,
            ))
        })
    }

    /// What the server asked of the client, by a request of its own or inside a result.
    pub fn input_requests(&self) -> impl Iterator<Item = (&'r Frame, &'r Value)> + use<'r> {
        self.messages().flat_map(|(frame, message)| {
            let inside =
                json::members(&message["result"]["inputRequests"]).map(|(_, request)| request);
            let own = rpc::is_request(message).then_some(message);
            inside.chain(own).map(move |request| (frame, request))
        })
    }

    pub fn listings(&self) -> Vec<Listing<'r>> {
        let mut listings: Vec<Listing> = Vec::new();
        let lists = self.regular().filter(|it| {
            !it.is(Probe::BadCursor) && !it.is(Probe::UndeclaredFeature) && it.result().is_some()
        });
        for (kind, page) in
            lists.filter_map(|exchange| Some((ItemKind::listed_by(exchange.method())?, exchange)))
        {
            let Some(cursor) = page.params().get("cursor") else {
                listings.push(Listing {
                    kind,
                    pages: vec![page],
                });
                continue;
            };
            let leads_here = |last: &&Exchange| {
                last.conn == page.conn
                    && last.result().is_some_and(|it| it["nextCursor"] == *cursor)
            };
            if let Some(listing) = listings
                .iter_mut()
                .rfind(|it| it.kind == kind && it.pages.last().is_some_and(leads_here))
            {
                listing.pages.push(page);
            }
        }
        listings
    }

    /// What a request names; for a URI that was made from a template, the template.
    pub fn subject(&self, exchange: &Exchange) -> Option<String> {
        if !is_use(exchange) {
            return None;
        }
        let named = exchange.subject()?;
        if exchange.method() != "resources/read"
            || self.contract.find(ItemKind::Resource, named).is_some()
        {
            return Some(named.to_owned());
        }
        let parsed = || {
            self.contract
                .ids(ItemKind::Template)
                .filter_map(|id| Some((id, UriTemplate::parse(id).ok()?)))
                .collect()
        };
        let template = self
            .templates
            .get_or_init(parsed)
            .iter()
            .find(|(_, template)| template.read(named).is_some());
        Some(template.map_or(named, |(id, _)| id).to_owned())
    }

    /// For each process that ended unasked, the exchange to blame and how it ended.
    pub fn crashes(&self) -> Vec<(&'r Exchange, &'r str)> {
        let connections = self
            .traffic
            .connections
            .iter()
            .filter(|(_, connection)| connection.limits.is_empty());
        let crashed = connections.filter_map(|(&conn, connection)| {
            let sent = || {
                self.traffic
                    .exchanges
                    .iter()
                    .filter(move |exchange| exchange.conn == conn)
            };
            let (cut_off, how) = match &connection.exit {
                Some(exit) if exit.ending == Ending::Unasked => {
                    let in_flight =
                        sent().find(|it| matches!(it.failure, Some(Failure::Exited { .. })));
                    (in_flight.or(sent().next_back())?, exit.status.as_str())
                }
                Some(_) => return None,
                // An HTTP server is gone when it drops a request and then cannot be reached.
                None => {
                    let dropped = sent().find(|it| {
                        it.is_request() && matches!(it.failure, Some(Failure::Dropped { .. }))
                    })?;
                    let later = &self.traffic.exchanges[dropped.index + 1..];
                    let is_gone = connection.revision.is_some()
                        && !later.is_empty()
                        && later.iter().all(|it| it.status.is_none());
                    (is_gone.then_some(dropped)?, "it can no longer be reached")
                }
            };
            // We do not wait for the answer to a request before `initialize`, so it may be what the server hung up on.
            if let Some(early) = sent().find(|it| it.is(Probe::BeforeInitialize))
                && cut_off.reply.is_none()
                && cut_off.is(Probe::UnknownVersion)
            {
                return Some((early, how));
            }
            // A follow-up only shows what the frame before it did.
            let culprit = sent().rfind(|it| {
                it.index <= cut_off.index
                    && !it.is(Probe::FollowUp)
                    && !rpc::is_response(&it.request)
            });
            let culprit = culprit.unwrap_or(cut_off);
            // We cancel a call that has timed out, and by then it may have left the server dying.
            let cancelled = sent().find(|it| {
                culprit.method() == "notifications/cancelled"
                    && it.request["id"] == culprit.params()["requestId"]
                    && is_use(it)
                    && it.reply.is_none()
            });
            Some((cancelled.unwrap_or(culprit), how))
        });
        crashed.collect()
    }

    pub fn stderr(&self, conn: u32) -> String {
        self.traffic
            .connections
            .get(&conn)
            .map(|connection| text::last_lines(&connection.stderr, 12))
            .unwrap_or_default()
    }
}

pub fn is_use(exchange: &Exchange) -> bool {
    let invented = [
        Probe::UnknownTool,
        Probe::UnknownResource,
        Probe::UnknownPrompt,
    ]
    .into_iter()
    .any(|probe| exchange.is(probe));
    exchange.subject().is_some() && exchange.is_regular() && !invented
}

/// Whether JSON is meant as JSON-RPC at all, unlike a structured log line.
pub fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    has("jsonrpc")
        || (has("id") && (has("result") || has("error")))
        || (has("method") && has("params"))
}

/// What came back, to follow "got".
pub fn describe(exchange: &Exchange) -> String {
    let answer = match (exchange.error(), exchange.result(), &exchange.failure) {
        (Some(error), ..) => format!("error {}", rpc::describe_error(error)),
        (_, Some(result), _) if result["isError"] == true => "an isError result".to_owned(),
        (_, Some(_), _) => "a successful result".to_owned(),
        (.., Some(Failure::Http { .. }) | None) if exchange.status.is_some() => String::new(),
        (.., Some(failure)) => format!("no response ({failure})"),
        _ => "no response".to_owned(),
    };
    match exchange.status {
        Some(status) if answer.is_empty() => format!("HTTP {status}"),
        Some(status) => format!("HTTP {status} with {answer}"),
        None => answer,
    }
}
