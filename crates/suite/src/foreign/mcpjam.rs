//! MCPJam's suite files, of `schemaVersion` 1 and 2.
//!
//! A case with a step or an assertion that we cannot judge is skipped, since it could pass wrongly.

use std::sync::Arc;

use mcprove_base::json;
use mcprove_doc::{
    Fields, Node, Parsed, Source,
    matcher::{self, Matcher},
    variables::Variables,
};
use mcprove_model::conversation::{CallOutcome, ToolCall};
use serde_json::Value;

use super::with_distinct_names;
use crate::{
    Test,
    agent::{
        Manner, Restraint,
        checks::{AgentCheck, CallPattern, Demand},
    },
    load::{read_pass_rate, read_trials},
    sequence::{
        action::Action,
        expect::{Check, Expectation},
        step::Step,
    },
};

pub fn is_one(root: &Node) -> bool {
    root.open_fields()
        .is_ok_and(|it| it.entry("schemaVersion").is_some())
}

pub fn read(source: &Arc<Source>, root: &Node) -> Parsed<Vec<Test>> {
    let file = root.open_fields()?;
    let version = file.require("schemaVersion")?;
    if !["1", "2"].contains(&version.key()) {
        return Err(version.problem("this mcprove reads versions 1 and 2 of MCPJam's format"));
    }
    let defaults = file.require("defaults")?.open_fields()?;
    let manner = Manner {
        role: defaults.read("systemPrompt", Node::string)?,
        most_calls: None,
        restraint: defaults.read("toolPolicy", restraint)?,
    };
    let target = file.read_or_default("target", Node::json)?;
    let server_name = target["servers"][0]["name"].as_str().map(str::to_owned);
    let tests = file.require("cases")?.each(|node| {
        let own = node.open_fields()?;
        let nearest = |keys: &[&str]| {
            let mut levels = [own, defaults].into_iter();
            levels.find_map(|level| keys.iter().find_map(|key| level.get(key)))
        };
        let mut case = Case::default();
        case.read(own, defaults)?;
        let name = own.require("title")?.string()?;
        Ok(Test {
            skip: case.why_skipped(own)?,
            trials: nearest(&["iterations", "repetitions"])
                .map(read_trials)
                .transpose()?,
            pass_rate: nearest(&["passThreshold"])
                .map(read_pass_rate)
                .transpose()?,
            manner: manner.clone(),
            server_name: server_name.clone(),
            ..Test::of_steps(source, node.at, name, case.steps)
        })
    })?;
    Ok(with_distinct_names(tests))
}

fn restraint(node: &Node) -> Parsed<Restraint> {
    let fields = node.fields(&["mode", "allow", "deny"])?;
    Ok(Restraint {
        denied: fields.read_or_default("deny", Node::strings)?,
        exempt: fields.read_or_default("allow", Node::strings)?,
        only_reads: fields.require("mode")?.parse(|mode| match mode {
            "readOnly" | "default" => Ok(mode == "readOnly"),
            _ => Err("the modes are default and readOnly".into()),
        })?,
    })
}

#[derive(Default)]
struct Case {
    steps: Vec<Step>,
    /// The first thing in it that we cannot do.
    unsupported: Option<String>,
}

impl Case {
    fn read(&mut self, own: Fields, defaults: Fields) -> Parsed<()> {
        for step in own.require("steps")?.list()? {
            self.add_step(step)?;
        }
        for (level, key) in [defaults, own]
            .into_iter()
            .flat_map(|it| [(it, "assertions"), (it, "checks")])
        {
            for assertion in level.read_or_default(key, Node::list)? {
                self.add_assertion(assertion, true)?;
            }
        }
        if let Some(negative) = own.get("isNegativeTest")
            && negative.boolean()?
        {
            let none = Demand::Never(CallPattern::default());
            self.expect(negative, "isNegativeTest", none.into(), true);
        }
        Ok(())
    }

    fn why_skipped(&self, own: Fields) -> Parsed<Option<String>> {
        Ok(if own.read_or_default("disabled", Node::boolean)? {
            Some("marked `disabled`".into())
        } else if let Some(what) = &self.unsupported {
            Some(format!("mcprove cannot judge MCPJam's `{what}` here"))
        } else if self.steps.iter().all(|it| it.expect.is_empty()) {
            Some("it has no assertion, so only MCPJam's judge could fail it".into())
        } else {
            None
        })
    }

    fn add_step(&mut self, node: &Node) -> Parsed<()> {
        let fields = node.open_fields()?;
        match fields.require("kind")?.str()? {
            "prompt" => {
                let task = Action::Agent(fields.require("prompt")?.string()?);
                self.steps.push(Step::bare(node.at, task));
            }
            // Such a call is never to be sent.
            "toolCall" if fields.get("approval").is_some_and(|it| it.key() == "deny") => {
                self.give_up("approval: deny");
            }
            "toolCall" => {
                let call = Action::Call {
                    tool: fields.require("toolName")?.string()?,
                    args: fields.require("arguments")?.object()?,
                };
                let mut step = Step::bare(node.at, call);
                step.expect.push(Expectation {
                    at: node.at,
                    key: "toolCall",
                    check: Check::IsError(false),
                });
                self.steps.push(step);
            }
            "assert" => self.add_assertion(fields.require("assertion")?, false)?,
            other => self.give_up(other),
        }
        Ok(())
    }

    fn give_up(&mut self, what: &str) {
        self.unsupported.get_or_insert(what.to_owned());
    }

    fn add_assertion(&mut self, node: &Node, is_of_case: bool) -> Parsed<()> {
        let fields = node.open_fields()?;
        if fields.get("role").is_some_and(|it| it.key() == "advisory") {
            return Ok(());
        }
        // One about a widget has a `kind`.
        let kind = fields
            .get("kind")
            .map_or_else(|| fields.require("type"), Ok)?;
        if kind.key() == "turnCountUnder" {
            // It counts the user's turns, which the file itself settles.
            let prompts = self.steps.iter().filter(|it| is_prompt(it)).count();
            if prompts >= fields.require("turns")?.count()? {
                self.give_up(kind.key());
            }
            return Ok(());
        }
        match check_of(kind.key(), fields)? {
            Some((_, check)) if self.is_met_without_model(&check) => {}
            Some((key, check)) => self.expect(node, key, check, is_of_case),
            None => self.give_up(kind.key()),
        }
        Ok(())
    }

    /// MCPJam counts the calls that the file itself makes.
    fn is_met_without_model(&self, check: &Check) -> bool {
        let is_written = |pattern: &CallPattern| {
            self.steps.iter().any(|step| match &step.action {
                Action::Call { tool, args } => {
                    let call = ToolCall {
                        tool: tool.clone(),
                        arguments: args.clone(),
                        outcome: CallOutcome::Answered,
                        ..ToolCall::default()
                    };
                    pattern.fits(&call, &Variables::default())
                }
                _ => false,
            })
        };
        let Check::Agent(AgentCheck { demand, .. }) = check else {
            return false;
        };
        match demand {
            Demand::Calls(patterns) => matches!(&patterns[..], [only] if is_written(only)),
            Demand::MostFailedCalls(_) => !self.steps.iter().any(is_prompt),
            _ => false,
        }
    }

    fn expect(&mut self, node: &Node, key: &'static str, mut check: Check, is_of_case: bool) {
        if let Check::Agent(check) = &mut check {
            check.looks_back = is_of_case;
        }
        match self.steps.iter_mut().rfind(|it| is_prompt(it)) {
            Some(step) => step.expect.push(Expectation {
                at: node.at,
                key,
                check,
            }),
            None => self.give_up(key),
        }
    }
}

fn is_prompt(step: &Step) -> bool {
    matches!(step.action, Action::Agent(_))
}

/// With the assertion's name. None for one that we have nothing like.
fn check_of(kind: &str, fields: Fields) -> Parsed<Option<(&'static str, Check)>> {
    let tool = || Ok(CallPattern::of_tool(fields.require("toolName")?.str()?));
    let under = |key| Ok(fields.require(key)?.count()?.saturating_sub(1));
    Ok(Some(match kind {
        "toolCalledWith" => {
            let pattern = CallPattern {
                args: arguments(fields.require("args")?.open_fields()?)?,
                ..tool()?
            };
            let times = fields.read("minCount", read_trials)?.unwrap_or(1);
            ("toolCalledWith", Demand::Calls(vec![pattern; times]).into())
        }
        "toolCalledAtLeastOnce" => ("toolCalledAtLeastOnce", Demand::Calls(vec![tool()?]).into()),
        "toolNeverCalled" => ("toolNeverCalled", Demand::Never(tool()?).into()),
        "firstToolWas" => ("firstToolWas", Demand::First(tool()?).into()),
        "noToolErrors" => ("noToolErrors", Demand::MostFailedCalls(0).into()),
        "tokenBudgetUnder" => (
            "tokenBudgetUnder",
            Demand::MostTokens(under("tokens")?).into(),
        ),
        "toolCallCountUnder" if fields.get("toolName").is_none() => (
            "toolCallCountUnder",
            Demand::MostCalls(under("count")?).into(),
        ),
        "responseContains" => {
            let is_exact = fields.read_or_default("caseSensitive", Node::boolean)?;
            let flags = if is_exact { "" } else { "(?i)" };
            let pattern =
                |needle: &str| matcher::regex(&format!("{flags}{}", regex::escape(needle)));
            (
                "responseContains",
                Check::Matches(fields.require("needle")?.parse(pattern)?),
            )
        }
        // JavaScript has look-around, which our patterns lack.
        "responseMatches" => match matcher::regex(fields.require("pattern")?.str()?) {
            Ok(pattern) => ("responseMatches", Check::Matches(pattern)),
            Err(_) => return Ok(None),
        },
        "finalAssistantMessageNonEmpty" => ("finalAssistantMessageNonEmpty", Check::NotEmpty),
        _ => return Ok(None),
    }))
}

fn arguments(fields: Fields) -> Parsed<Option<Matcher>> {
    let wanted = fields.require("args")?.object()?;
    let member = |(name, value): (&String, &Value)| {
        let word = json::text(value).trim().to_lowercase();
        let matcher = match word.as_str() {
            "any" => Matcher::Exists(true),
            "string" | "number" | "boolean" | "object" | "array" | "null" => Matcher::Type(word),
            _ => Matcher::Equals(value.clone()),
        };
        Matcher::Member(name.clone(), Box::new(matcher))
    };
    let members: Vec<Matcher> = json::members(&wanted).map(member).collect();
    Ok(match fields.get("argumentMatching") {
        Some(mode) if mode.key() == "exact" => Some(Matcher::Equals(wanted)),
        Some(mode) if mode.key() == "ignore" => None,
        Some(mode) if mode.key() != "partial" => {
            return Err(mode.problem("expected exact, partial or ignore"));
        }
        _ => (!members.is_empty()).then_some(Matcher::Every(members)),
    })
}
