//! What can be expected of a model's calls.

use mcprove_base::{json, text};
use mcprove_doc::{Node, Parsed, Position, matcher::Matcher, variables::Variables};
use mcprove_model::conversation::{CallOutcome, Conversation, ToolCall};
use serde_json::Value;

use super::Bounds;
use crate::{
    miss::{Miss, SHOWN, unless},
    sequence::{expect::Check, step::Step},
};

#[derive(Clone, Debug)]
pub struct AgentCheck {
    pub demand: Demand,
    /// It is about the earlier `agent` steps of the test too.
    pub looks_back: bool,
}

#[derive(Clone, Debug)]
pub enum Demand {
    /// In this order, with others allowed between. The calls of one reply have no order.
    Calls(Vec<CallPattern>),
    First(CallPattern),
    Never(CallPattern),
    MostCalls(usize),
    MostFailedCalls(usize),
    MostTokens(usize),
    /// What the answer's last `<response>` element holds.
    Response(String),
}

/// What is absent may be anything.
#[derive(Clone, Debug, Default)]
pub struct CallPattern {
    pub tool: Option<Matcher>,
    pub args: Option<Matcher>,
    pub is_error: Option<bool>,
}

impl CallPattern {
    pub fn of_tool(name: &str) -> Self {
        Self {
            tool: Some(Matcher::Equals(name.into())),
            ..Self::default()
        }
    }

    /// A tool's name, or `{tool, args, is_error}`.
    fn read(node: &Node) -> Parsed<Self> {
        if !node.is_map() {
            return Ok(Self::of_tool(node.str()?));
        }
        let fields = node.fields(&["tool", "args", "is_error"])?;
        Ok(Self {
            tool: Some(Matcher::parse(fields.require("tool")?)?),
            args: fields.read("args", Matcher::parse)?,
            is_error: fields.read("is_error", Node::boolean)?,
        })
    }

    /// Where it names just one.
    pub fn tool_name(&self, variables: &Variables) -> Option<String> {
        match &self.tool {
            Some(Matcher::Equals(Value::String(name))) => Some(variables.text(name)),
            _ => None,
        }
    }

    pub fn names(&self, call: &ToolCall, variables: &Variables) -> bool {
        misses(&self.tool, &call.tool.as_str().into(), variables).is_empty()
    }

    pub fn wrong_arguments(
        &self,
        call: &ToolCall,
        variables: &Variables,
    ) -> Vec<mcprove_doc::matcher::Miss> {
        misses(&self.args, &call.arguments, variables)
    }

    pub fn fits(&self, call: &ToolCall, variables: &Variables) -> bool {
        let is_error = call.outcome != CallOutcome::Answered;
        self.names(call, variables)
            && self.wrong_arguments(call, variables).is_empty()
            && self.is_error.is_none_or(|wanted| wanted == is_error)
    }

    fn describe(&self, variables: &Variables) -> String {
        let describe = |matcher: &Matcher| matcher.describe(&|it| variables.value(it));
        let tool = self.tool_name(variables);
        let tool = tool.or(self.tool.as_ref().map(describe));
        let mut said = format!("call of {}", tool.as_deref().unwrap_or("any tool"));
        said.extend(self.args.iter().map(|it| format!(" with {}", describe(it))));
        said + if self.is_error == Some(true) {
            " that fails"
        } else {
            ""
        }
    }
}

fn misses(
    matcher: &Option<Matcher>,
    value: &Value,
    variables: &Variables,
) -> Vec<mcprove_doc::matcher::Miss> {
    let of = |matcher: &Matcher| matcher.misses(Some(value), &|it| variables.value(it));
    matcher.as_ref().map(of).unwrap_or_default()
}

impl From<Demand> for Check {
    fn from(demand: Demand) -> Self {
        Self::Agent(AgentCheck {
            demand,
            looks_back: false,
        })
    }
}

/// The value of one of our keys of `expect`.
pub fn read(key: &str, value: &Node) -> Parsed<Vec<(Position, Check)>> {
    let must_work = |node: &Node| {
        let mut pattern = CallPattern::read(node)?;
        pattern.is_error.get_or_insert(false);
        Ok(pattern)
    };
    let demand = match key {
        "calls" if value.list()?.is_empty() => Demand::Never(CallPattern::default()),
        "calls" => Demand::Calls(value.each(must_work)?),
        "not_calls" => {
            return value.each(|it| Ok((it.at, Demand::Never(CallPattern::read(it)?).into())));
        }
        "max_calls" => Demand::MostCalls(value.count()?),
        "max_failed_calls" => Demand::MostFailedCalls(value.count()?),
        _ => Demand::MostTokens(value.count()?),
    };
    Ok(vec![(value.at, demand.into())])
}

pub fn of_step(step: &Step) -> impl Iterator<Item = &AgentCheck> {
    step.expect.iter().filter_map(|it| match &it.check {
        Check::Agent(check) => Some(check),
        _ => None,
    })
}

pub fn bounds_of(step: &Step) -> Bounds {
    let mut bounds = Bounds::default();
    for check in of_step(step) {
        match check.demand {
            Demand::MostCalls(most) => bounds.calls = Some(most),
            Demand::MostTokens(most) => bounds.tokens = Some(most),
            _ => {}
        }
    }
    bounds
}

/// The place of the first pattern that finds no call after those of the patterns before it.
pub fn first_unmet(
    patterns: &[CallPattern],
    conversations: &[Conversation],
    variables: &Variables,
) -> Option<usize> {
    let turns = conversations.iter().flat_map(|it| &it.turns).enumerate();
    let mut left: Vec<(usize, &ToolCall)> = turns
        .flat_map(|(nth, turn)| turn.calls.iter().map(move |call| (nth, call)))
        .collect();
    patterns.iter().position(|pattern| {
        let Some(place) = left.iter().position(|it| pattern.fits(it.1, variables)) else {
            return true;
        };
        let (turn, _) = left.remove(place);
        left.retain(|(later, _)| *later >= turn);
        false
    })
}

impl AgentCheck {
    /// Of all the conversations of a test so far, those that it is about.
    pub fn scope<'c>(&self, all: &'c [Conversation]) -> &'c [Conversation] {
        match self.looks_back {
            true => all,
            false => &all[all.len().saturating_sub(1)..],
        }
    }

    pub fn verify(&self, all: &[Conversation], variables: &Variables) -> Vec<Miss> {
        let conversations = self.scope(all);
        let calls: Vec<&ToolCall> = conversations.iter().flat_map(|it| it.calls()).collect();
        let about_calls = |holds, expected: String| unless(holds, expected, || listed(&calls));
        let at_most = |most, noun| format!("at most {}", text::count(most, noun));
        match &self.demand {
            Demand::Calls(patterns) => {
                let Some(unmet) = first_unmet(patterns, conversations, variables) else {
                    return Vec::new();
                };
                let mut expected = format!("a {}", patterns[unmet].describe(variables));
                if let Some(earlier) = patterns[..unmet].last() {
                    expected += &format!(", after the {}", earlier.describe(variables));
                }
                about_calls(false, expected)
            }
            Demand::First(pattern) => about_calls(
                calls.first().is_some_and(|it| pattern.fits(it, variables)),
                format!("first a {}", pattern.describe(variables)),
            ),
            Demand::Never(pattern) => about_calls(
                !calls.iter().any(|it| pattern.fits(it, variables)),
                format!("no {}", pattern.describe(variables)),
            ),
            Demand::MostCalls(most) => about_calls(calls.len() <= *most, at_most(*most, "call")),
            Demand::MostFailedCalls(most) => about_calls(
                calls.iter().filter(|it| it.has_failed()).count() <= *most,
                at_most(*most, "failed call"),
            ),
            Demand::MostTokens(most) => {
                let each = conversations.iter().map(Conversation::tokens);
                let used = each.fold(0, usize::saturating_add);
                unless(used <= *most, at_most(*most, "token"), || used.to_string())
            }
            Demand::Response(wanted) => {
                let answer = conversations.last().map_or("", Conversation::answer);
                let response = response_in(answer);
                unless(response == Some(wanted), wanted, || match response {
                    Some(response) => response.to_owned(),
                    None => format!("no <response> in: {}", text::clip(answer, SHOWN)),
                })
            }
        }
    }
}

fn response_in(answer: &str) -> Option<&str> {
    let (before, _) = answer.rsplit_once("</response>")?;
    Some(before.rsplit_once("<response>")?.1.trim())
}

fn listed(calls: &[&ToolCall]) -> String {
    let line = |call: &&ToolCall| {
        let arguments = text::clip(&json::plain(&call.arguments), 160);
        let fate = match call.outcome {
            CallOutcome::Answered => String::new(),
            CallOutcome::NotMade => ", not made".to_owned(),
            _ => format!(", which failed: {}", text::quote(&call.answer)),
        };
        format!("{} {arguments}{fate}", call.tool)
    };
    match calls {
        [] => "no calls".to_owned(),
        _ => Vec::from_iter(calls.iter().map(line)).join("\n"),
    }
}
