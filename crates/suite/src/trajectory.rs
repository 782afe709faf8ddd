//! Checks on a recorded sequence of tool calls. No server is involved.

use mcprove_base::{Limits, json, text};
use mcprove_doc::{Fields, Node, Parsed, Position, Source, variables::Variables};
use mcprove_model::{finding::Call, recording, report::Mismatch, traffic::Traffic};
use serde_json::{Value, json};

use super::Test;
use crate::sequence::expect::loosely_same;

#[derive(Clone, Debug)]
pub struct Trajectory {
    trace: Option<Vec<Call>>,
    /// JSON lines with `tool` and `args`, or a recording. It wins over `trace`.
    audit_log: Option<(Position, String)>,
    checks: Vec<(Position, Check)>,
}

#[derive(Clone, Debug)]
enum Check {
    Order(Vec<String>),
    Presence(Vec<String>),
    Absence(Vec<String>),
    ArgsContain(String, Value),
}

impl Trajectory {
    pub fn read(test: Fields) -> Parsed<Option<Self>> {
        let Some(checks) = test.get("trajectory") else {
            return Ok(None);
        };
        let call = |node: &Node| {
            let fields = node.fields(&["tool", "args"])?;
            Ok(Call {
                tool: fields.require("tool")?.string()?,
                arguments: fields.read("args", Node::object)?.unwrap_or(json!({})),
            })
        };
        Ok(Some(Self {
            trace: test
                .entry("trace")
                .map(|_| test.read_or_default("trace", |list| list.each(call)))
                .transpose()?,
            audit_log: test.read("audit_log", |path| Ok((path.at, path.string()?)))?,
            checks: checks.each(|node| Ok((node.at, read_check(node)?)))?,
        }))
    }

    pub fn has_calls(&self) -> bool {
        self.trace.is_some() || self.audit_log.is_some()
    }

    pub fn log_path(&self) -> Option<&str> {
        self.audit_log.as_ref().map(|(_, path)| path.as_str())
    }

    pub fn verify(&self, test: &Test, variables: &Variables, limits: &Limits) -> Vec<Mismatch> {
        let calls = match &self.audit_log {
            None => self.trace.clone().unwrap_or_default(),
            Some((at, path)) => match read_log(&variables.text(path), limits) {
                Ok(calls) => calls,
                Err(message) => return vec![test.mismatch(*at, message)],
            },
        };
        self.verify_calls(test, variables, &calls)
    }

    pub fn verify_calls(
        &self,
        test: &Test,
        variables: &Variables,
        calls: &[Call],
    ) -> Vec<Mismatch> {
        let names: Vec<&str> = calls.iter().map(|call| call.tool.as_str()).collect();
        let called = || {
            if names.is_empty() {
                "no calls".to_owned()
            } else {
                text::list(&names, 40)
            }
        };
        let failures = self.checks.iter().filter_map(|(at, check)| {
            let was_called = |tool: &&String| names.contains(&tool.as_str());
            let (key, expected, actual) = match check {
                Check::Order(tools) => {
                    let mut rest = names.iter();
                    tools.iter().find(|tool| !rest.any(|name| name == tool))?;
                    ("order", tools.join(", then "), called())
                }
                Check::Presence(tools) => (
                    "presence",
                    format!("a call of {}", tools.iter().find(|tool| !was_called(tool))?),
                    called(),
                ),
                Check::Absence(tools) => (
                    "absence",
                    format!("no call of {}", tools.iter().find(was_called)?),
                    called(),
                ),
                Check::ArgsContain(tool, wanted) => {
                    let (first, wanted) = (
                        calls.iter().find(|call| call.tool == *tool),
                        variables.value(wanted),
                    );
                    let has_all = |call: &Call| {
                        json::members(&wanted).all(|(key, it)| {
                            call.arguments
                                .get(key)
                                .is_some_and(|sent| loosely_same(sent, it))
                        })
                    };
                    if first.is_some_and(has_all) {
                        return None;
                    }
                    (
                        "args_contain",
                        format!("the first call of {tool} to have {wanted}"),
                        first.map_or_else(called, |call| call.arguments.to_string()),
                    )
                }
            };
            Some(Mismatch {
                expected: Some(text::clip(&expected, 600)),
                actual: Some(text::clip(&actual, 600)),
                ..test.mismatch(*at, key)
            })
        });
        failures.collect()
    }
}

fn read_check(node: &Node) -> Parsed<Check> {
    let fields = node.fields(&["type", "tool", "tools", "args"])?;
    let mut tools = fields.read_or_default("tools", Node::strings)?;
    tools.extend(fields.read("tool", Node::string)?);
    let kind = fields.require("type")?;
    let check = match kind.str()? {
        "args_contain" => {
            return Ok(Check::ArgsContain(
                fields.require("tool")?.string()?,
                fields.require("args")?.object()?,
            ));
        }
        "order" => Check::Order,
        "presence" => Check::Presence,
        "absence" => Check::Absence,
        other => {
            let known = ["order", "presence", "absence", "args_contain"];
            return Err(kind.problem(format!(
                "the types are {}{}",
                known.join(", "),
                text::did_you_mean(other, known)
            )));
        }
    };
    if tools.is_empty() {
        Err(node.problem("`tools` is missing, so this would check nothing"))
    } else {
        Ok(check(tools))
    }
}

fn read_log(path: &str, limits: &Limits) -> Result<Vec<Call>, String> {
    let source = Source::read(path.as_ref(), limits).map_err(|error| error.headline())?;
    if let Some(transcript) = recording::load(&source).map_err(|error| error.headline())? {
        let sent = Traffic::of(&transcript)
            .exchanges
            .into_iter()
            .filter(|exchange| exchange.method() == "tools/call");
        return Ok(sent
            .filter_map(|it| {
                Some(Call {
                    tool: it.subject()?.to_owned(),
                    arguments: it.arguments().clone(),
                })
            })
            .collect());
    }
    let mut calls = Vec::new();
    for (index, line) in source
        .text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
    {
        // Skipping a line that cannot be read could hide the very call that `absence` looks for.
        let entry = json::parse(line, limits.depth)
            .map_err(|error| format!("{path}:{}: not JSON: {error}", index + 1))?;
        calls.extend(entry["tool"].as_str().map(|tool| Call {
            tool: tool.to_owned(),
            arguments: entry["args"].clone(),
        }));
    }
    Ok(calls)
}
