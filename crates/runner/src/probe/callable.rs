//! A tool, prompt or resource template, and what calling it has shown so far.

use std::{sync::Arc, time::Duration};

use mcprove_base::json;
use mcprove_model::{ItemKind, arguments, contract, uri_template::UriTemplate};
use mcprove_schema::generate::Generator;

use serde_json::{Value, json};

/// A tool that takes this long is called only a few times.
const SLOW: Duration = Duration::from_millis(500);
/// So is one whose ordinary answer is this large.
pub(super) const BULKY: u64 = 256 << 10;
/// One that takes this long is called dozens of times, but not hundreds.
const UNHURRIED: Duration = Duration::from_millis(150);
/// What one kind of probe may spend on one tool.
const TIME_FOR_A_PHASE: Duration = Duration::from_secs(8);
const TIME_FOR_AN_UNHURRIED_PHASE: Duration = Duration::from_secs(2);
pub(super) const MOST_CRASHES: usize = 4;

#[derive(Clone)]
pub struct Callable {
    pub kind: ItemKind,
    pub id: String,
    pub generator: Arc<Generator>,
    /// Arguments that got a real answer.
    pub good: Option<Value>,
    /// Arguments that fit the schema, with every optional one present.
    pub full: Value,
    /// The arguments to vary where none got a real answer.
    pub least: Option<Value>,
    /// Pointers to the texts that must be new in each call, as the name of a thing to be made must.
    pub fresh: Vec<String>,
    /// The identity that calls it, where one is named.
    pub user: Option<String>,
    pub writes: bool,
    /// It may reach outside the server, where calls can cost money.
    pub open_world: bool,
    /// How many more calls may be made, where there is a budget.
    pub allowance: usize,
    /// The size of its answers that are still on record.
    pub received_bytes: u64,
    /// The stand-in answers for its API, so there is no point in comparing its answers.
    pub(super) uses_stand_in: bool,
    pub(super) is_bulky: bool,
    pub(super) needs_task: bool,
    pub(super) quickest_answer: Option<Duration>,
    pub(super) spent: Duration,
    pub(super) crashes: usize,
    pub(super) hangs: bool,
}

impl Callable {
    pub fn new(kind: ItemKind, item: &Value) -> Self {
        let id = kind.id_of(item).to_owned();
        let is_tool = kind == ItemKind::Tool;
        Self {
            generator: Arc::new(Generator::new(&arguments::schema(kind, item))),
            kind,
            id,
            good: None,
            full: json!({}),
            least: None,
            fresh: Vec::new(),
            user: None,
            writes: is_tool && !contract::is_read_only(item),
            open_world: !contract::is_closed_world(item),
            allowance: usize::MAX,
            received_bytes: 0,
            uses_stand_in: false,
            is_bulky: false,
            needs_task: false,
            quickest_answer: None,
            spent: Duration::ZERO,
            crashes: 0,
            hangs: false,
        }
    }

    pub fn is_slow(&self) -> bool {
        self.quickest_answer
            .is_some_and(|quickest| quickest >= SLOW)
    }

    pub fn is_unhurried(&self) -> bool {
        self.quickest_answer
            .is_some_and(|quickest| quickest >= UNHURRIED)
    }

    pub fn is_sparing(&self) -> bool {
        self.why_spared().is_some()
    }

    pub fn why_spared(&self) -> Option<&'static str> {
        if self.open_world {
            Some("few calls, as it is not marked openWorldHint: false")
        } else if self.needs_task {
            Some("few calls, as it runs as a task")
        } else if self.is_slow() {
            Some("few calls, as it is slow")
        } else {
            self.is_bulky
                .then_some("few calls, as its answers are large")
        }
    }

    /// It hung, went past a limit or keeps crashing, so it is left alone.
    pub fn is_broken(&self) -> bool {
        self.hangs || self.crashes >= MOST_CRASHES
    }

    /// The arguments to use, if it is safe and quick to call it hundreds of times.
    pub fn for_repeating(&self) -> Option<Value> {
        self.good
            .clone()
            .filter(|_| !self.is_sparing() && !self.is_broken() && !self.uses_stand_in)
    }

    pub fn begin_phase(&mut self) {
        self.spent = Duration::ZERO;
    }

    pub fn is_out_of_time(&self) -> bool {
        self.spent
            > if self.is_unhurried() {
                TIME_FOR_AN_UNHURRIED_PHASE
            } else {
                TIME_FOR_A_PHASE
            }
    }

    /// Sets of arguments to vary: the good ones, then those plus each parameter that they lack in whole or in part, with its name.
    pub fn bases(&self) -> Vec<(Value, Option<String>)> {
        let base = self
            .good
            .as_ref()
            .or(self.least.as_ref())
            .unwrap_or(&self.full);
        let has_more = |value: &Value, known: &Value| {
            !value.is_string() && value.to_string().len() > known.to_string().len()
        };
        let lacking = json::members(&self.full)
            .filter(|(name, value)| base.get(name).is_none_or(|known| has_more(value, known)));
        let extended = lacking.map(|(name, value)| {
            (
                json::with(base, &json::child("", name), Some(value.clone())),
                Some(name.clone()),
            )
        });
        std::iter::once((base.clone(), None))
            .chain(extended.filter(|(base, _)| self.generator.accepts(base)))
            .collect()
    }

    /// A resource that is a file of the machine, and may hold secrets.
    pub fn is_private_file(&self) -> bool {
        // The folders above it may be those that the user chose.
        let name = self.id.rsplit('/').next().unwrap_or_default();
        self.kind == ItemKind::Resource
            && self.id.starts_with("file:")
            && mcprove_base::looks_private(name)
    }

    pub fn request(&self, arguments: &Value) -> (&'static str, Value) {
        match self.kind {
            ItemKind::Tool => (
                "tools/call",
                json!({"name": self.id, "arguments": arguments}),
            ),
            ItemKind::Prompt => (
                "prompts/get",
                json!({"name": self.id, "arguments": arguments}),
            ),
            ItemKind::Resource => ("resources/read", json!({"uri": self.id})),
            ItemKind::Template => {
                let values = json::members(arguments)
                    .map(|(name, value)| (name.clone(), json::plain(value).into_owned()))
                    .collect();
                (
                    "resources/read",
                    json!({"uri": UriTemplate::parse(&self.id).map(|it| it.expand(&values)).unwrap_or_default()}),
                )
            }
        }
    }
}
