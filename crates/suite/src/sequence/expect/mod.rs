//! Expectations, as they are written.

mod effect_pattern;
mod effects;
mod verify;

use std::{fmt, sync::Arc, time::Duration};

use mcprove_base::json;
use mcprove_doc::{
    Node, Parsed, Position,
    matcher::{Matcher, Path},
};
use mcprove_model::server::read_command;
use mcprove_schema::Schema;
use regex::Regex;
use serde_json::Value;

use super::{action::WRAPPER, mask::Mask, unique};
pub use crate::miss::{Miss, unless};
use crate::{
    agent::checks::{self, AgentCheck},
    upstream::Requests,
};

pub use verify::{from_first_difference, loosely_same};

pub const KEYS: [&str; 42] = [
    "not_error",
    "is_error",
    "rpc_error",
    "answered",
    "refused",
    "not_empty",
    "equals",
    "same_as",
    "differs_from",
    "contains",
    "contains_any",
    "not_contains",
    "matches_regex",
    "not_matches_regex",
    "json_path",
    "min_results",
    "max_results",
    "net_delta",
    "file_contains",
    "file_not_contains",
    "file_not_exists",
    "in_order",
    "file_unchanged",
    "min_progress",
    "structured",
    "json",
    "result",
    "schema",
    "required_fields",
    "max_duration",
    "exec",
    "snapshot",
    "passes_rules",
    "notifications",
    "logs",
    "effects",
    "upstream",
    "calls",
    "not_calls",
    "max_calls",
    "max_failed_calls",
    "max_tokens",
];

#[derive(Clone, Debug)]
pub struct Expectation {
    pub at: Position,
    pub key: &'static str,
    pub check: Check,
}

#[derive(Clone, Debug)]
pub enum Check {
    IsError(bool),
    RpcError(Option<Matcher>),
    /// A result or a JSON-RPC error; either will do.
    Answered,
    /// Whether the answer is not real, in whichever way a server may say so.
    Refused(bool),
    NotEmpty,
    Equals(String),
    /// With the variable that holds an earlier answer, and whether this one is to be the same.
    Compared(String, bool),
    ContainsAny(Vec<String>),
    NotContains(String),
    InOrder(Vec<String>),
    Matches(Regex),
    NotMatches(Regex),
    JsonPath(Path, Value),
    MinResults(usize),
    MaxResults(usize),
    NetDelta(i64),
    Match(Part, Matcher),
    Schema(Part, Compiled),
    HasField(Path),
    MaxDuration(Duration),
    Notified(Tally),
    File(String, FileCheck),
    Exec(Vec<String>),
    Effects(effects::Effects),
    Upstream(Requests),
    /// `None` says that this step is never to have one.
    Snapshot(Option<Vec<Mask>>),
    PassesRule(String),
    Agent(AgentCheck),
}

impl Expectation {
    pub fn tally(&self) -> Option<&Tally> {
        match &self.check {
            Check::Notified(tally) => Some(tally),
            _ => None,
        }
    }
}

impl Check {
    /// Whether judging it takes more than the answer.
    pub fn looks_outside(&self) -> bool {
        matches!(
            self,
            Self::File(..)
                | Self::Exec(_)
                | Self::Effects(_)
                | Self::Upstream(_)
                | Self::PassesRule(_)
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Structured,
    Data,
    /// The same, but an SDK's `{"result": "…"}` around it is left on.
    Wrapper,
    Result,
}

#[derive(Clone, Debug)]
pub enum FileCheck {
    Contains(String),
    Lacks(String),
    Absent,
    Unchanged,
}

#[derive(Clone)]
pub struct Compiled(Arc<Schema>);

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Schema")
    }
}

/// How many notifications of some kind there must be.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    least: usize,
    most: Option<usize>,
    method: Option<String>,
    level: Option<String>,
    data: Option<String>,
    /// Count only those that came during this step.
    own_only: bool,
}

impl Tally {
    pub fn at_least(least: usize) -> Self {
        Self {
            least,
            ..Self::default()
        }
    }

    fn at_most(most: usize) -> Self {
        Self {
            most: Some(most),
            ..Self::default()
        }
    }

    pub fn of_method(self, method: &str) -> Self {
        Self {
            method: Some(method.to_owned()),
            ..self
        }
    }

    fn with_data(self, data: &str) -> Self {
        Self {
            data: Some(data.to_owned()),
            ..self
        }
    }
}

/// Each item of a list is an expectation of its own, so that a failure can point at its line.
pub fn read(node: &Node) -> Parsed<Vec<Expectation>> {
    read_keys(node, &KEYS, |key, value| {
        let one = |check| Ok(vec![(value.at, check)]);
        let each =
            |make: &dyn Fn(&Node) -> Parsed<Check>| value.each(|item| Ok((item.at, make(item)?)));
        let each_entry = |make: &dyn Fn(&Node, &Node) -> Parsed<Check>| {
            value
                .entries()?
                .iter()
                .map(|(key, it)| Ok((key.at, make(key, it)?)))
                .collect()
        };
        match key {
            "not_error" => one(Check::IsError(!value.boolean()?)),
            "is_error" => one(Check::IsError(value.boolean()?)),
            "answered" | "not_empty" if !value.boolean()? => {
                Err(value.problem(format!("`{key}: false` checks nothing; leave it out")))
            }
            "answered" => one(Check::Answered),
            "refused" => one(Check::Refused(value.boolean()?)),
            "not_empty" => one(Check::NotEmpty),
            "rpc_error" => rpc_error(value),
            "equals" => one(Check::Equals(value.string()?)),
            "same_as" | "differs_from" => one(Check::Compared(value.string()?, key == "same_as")),
            "contains" => each(&|part| Ok(Check::ContainsAny(vec![part.string()?]))),
            "contains_any" => one(Check::ContainsAny(value.strings()?)),
            "not_contains" => each(&|part| part.string().map(Check::NotContains)),
            "in_order" => one(Check::InOrder(value.strings()?)),
            "matches_regex" => each(&|pattern| pattern.parse(unique::regex).map(Check::Matches)),
            "not_matches_regex" => {
                each(&|pattern| pattern.parse(unique::regex).map(Check::NotMatches))
            }
            "json_path" => each_entry(&|path, wanted| {
                Ok(Check::JsonPath(path.parse(Path::parse)?, wanted.json()?))
            }),
            "min_results" => one(Check::MinResults(value.count()?)),
            "max_results" => one(Check::MaxResults(value.count()?)),
            "net_delta" => one(Check::NetDelta(value.integer()?)),
            "file_contains" => each_entry(&|path, part| {
                Ok(Check::File(
                    path.string()?,
                    FileCheck::Contains(part.string()?),
                ))
            }),
            "file_not_contains" => each_entry(&|path, part| {
                Ok(Check::File(
                    path.string()?,
                    FileCheck::Lacks(part.string()?),
                ))
            }),
            "file_not_exists" => each(&|path| Ok(Check::File(path.string()?, FileCheck::Absent))),
            "file_unchanged" => each(&|path| Ok(Check::File(path.string()?, FileCheck::Unchanged))),
            "min_progress" => one(Check::Notified(Tally {
                own_only: true,
                ..Tally::at_least(value.count()?).of_method("notifications/progress")
            })),
            "structured" => matchers(Part::Structured, value),
            "json" if names_wrapper(&value.json()?) => matchers(Part::Wrapper, value),
            "json" => matchers(Part::Data, value),
            "result" => matchers(Part::Result, value),
            "schema" => {
                let compiled = Schema::compile_any(&value.object()?).map_err(|defect| {
                    value.problem(format!("not a usable JSON Schema: {defect}"))
                })?;
                let names_wrapper = value.object()?["properties"].get(WRAPPER).is_some();
                let part = if names_wrapper {
                    Part::Wrapper
                } else {
                    Part::Data
                };
                one(Check::Schema(part, Compiled(Arc::new(compiled))))
            }
            "required_fields" => each(&|path| path.parse(Path::parse).map(Check::HasField)),
            "max_duration" => one(Check::MaxDuration(value.duration()?)),
            "upstream" => one(Check::Upstream(Requests::read(value)?)),
            "effects" => effects::read(value),
            "calls" | "not_calls" | "max_calls" | "max_failed_calls" | "max_tokens" => {
                checks::read(key, value)
            }
            "exec" => one(Check::Exec(read_command(value)?)),
            "snapshot" if value.is_map() => one(Check::Snapshot(Some(
                value
                    .fields(&["mask"])?
                    .read_or_default("mask", |all| all.each(Mask::read))?,
            ))),
            "snapshot" => one(Check::Snapshot(value.boolean()?.then(Vec::new))),
            "passes_rules" => {
                each(&|rule| rule.parse(mcprove_rules::parse_rule).map(Check::PassesRule))
            }
            _ => {
                let nested = if key == "logs" {
                    read_logs(value)?
                } else {
                    read_notifications(value)?
                };
                Ok(nested.into_iter().map(|it| (it.at, it.check)).collect())
            }
        }
    })
}

type Checks = Parsed<Vec<(Position, Check)>>;

fn read_keys(
    node: &Node,
    keys: &[&'static str],
    read_one: impl Fn(&str, &Node) -> Checks,
) -> Parsed<Vec<Expectation>> {
    let fields = node.fields(keys)?;
    let mut expectations = Vec::new();
    for (key, (label, value)) in keys
        .iter()
        .filter_map(|&key| Some((key, fields.entry(key)?)))
    {
        if value.is_null() {
            return Err(label.problem(format!("`{key}` has no value, so it would check nothing")));
        }
        expectations.extend(
            read_one(key, value)?
                .into_iter()
                .map(|(at, check)| Expectation { at, key, check }),
        );
    }
    Ok(expectations)
}

/// `true`, a code, or a matcher for the error object.
fn rpc_error(value: &Node) -> Checks {
    let matcher = match value.json()? {
        Value::Bool(true) => None,
        // Not expecting one is how every step starts out.
        Value::Bool(false) => return Ok(Vec::new()),
        code if json::is_integer(&code) => Some(Matcher::Member(
            "code".into(),
            Box::new(Matcher::Equals(code)),
        )),
        Value::Object(_) => Some(Matcher::parse(value)?),
        _ => {
            return Err(
                value.problem("expected true, an error code, or a map such as {code: -32602}")
            );
        }
    };
    Ok(vec![(value.at, Check::RpcError(matcher))])
}

/// Whether a matcher asks for the member in which an SDK wraps a tool's text.
fn names_wrapper(matcher: &Value) -> bool {
    json::members(matcher).any(|(key, operand)| match key.strip_prefix('$') {
        Some(path) if path.starts_with(['.', '[']) => path
            .trim_start_matches(['.', '[', '\'', '"'])
            .starts_with(WRAPPER),
        Some(_) => names_wrapper(operand),
        None => key == WRAPPER,
    })
}

fn matchers(part: Part, value: &Node) -> Checks {
    Ok(match (Matcher::parse(value)?, value.entries()) {
        (Matcher::Every(each), Ok(entries)) => entries
            .iter()
            .zip(each)
            .map(|((key, _), it)| (key.at, Check::Match(part, it)))
            .collect(),
        (whole, _) => vec![(value.at, Check::Match(part, whole))],
    })
}

fn tallies(value: &Node, make: impl Fn(&str) -> Tally) -> Checks {
    value.each(|item| Ok((item.at, Check::Notified(make(item.str()?)))))
}

pub fn read_notifications(node: &Node) -> Parsed<Vec<Expectation>> {
    read_keys(
        node,
        &[
            "min_count",
            "max_count",
            "methods",
            "not_methods",
            "contains_data",
            "not_contains_data",
        ],
        |key, value| match key {
            "min_count" => Ok(vec![(
                value.at,
                Check::Notified(Tally::at_least(value.count()?)),
            )]),
            "max_count" => Ok(vec![(
                value.at,
                Check::Notified(Tally::at_most(value.count()?)),
            )]),
            "methods" => tallies(value, |method| Tally::at_least(1).of_method(method)),
            "not_methods" => tallies(value, |method| Tally::at_most(0).of_method(method)),
            "contains_data" => tallies(value, |data| Tally::at_least(1).with_data(data)),
            _ => tallies(value, |data| Tally::at_most(0).with_data(data)),
        },
    )
}

pub fn read_logs(node: &Node) -> Parsed<Vec<Expectation>> {
    let logs = |least| Tally::at_least(least).of_method("notifications/message");
    read_keys(
        node,
        &["min_messages", "contains_level", "contains_data"],
        |key, value| match key {
            "min_messages" => Ok(vec![(value.at, Check::Notified(logs(value.count()?)))]),
            "contains_level" => tallies(value, |level| Tally {
                level: Some(level.to_owned()),
                ..logs(1)
            }),
            _ => tallies(value, |data| logs(1).with_data(data)),
        },
    )
}
