//! Puts a model's mistakes down to tools and parameters, so that an author knows which words to change.

use mcprove_base::{json, text};
use mcprove_doc::variables::Variables;
use mcprove_model::{
    contract,
    conversation::{CallOutcome, Conversation, ToolCall},
    evals::{Slip, SlipKind},
};
use mcprove_schema::{Schema, walk};
use serde_json::Value;

use super::checks::{AgentCheck, CallPattern, Demand};

/// One `agent` step that has been run.
pub struct Inquest<'i> {
    pub checks: Vec<&'i AgentCheck>,
    /// Of the whole test so far.
    pub conversations: &'i [Conversation],
    pub tools: &'i [Value],
    pub variables: &'i Variables,
}

fn slip(kind: SlipKind, tool: &str, other: Option<&str>, detail: Option<&str>) -> Slip {
    Slip {
        kind,
        tool: text::clip(tool, 130),
        other: other.map(|it| text::clip(it, 130)),
        detail: detail.map(|it| text::clip(it, 200)),
    }
}

impl Inquest<'_> {
    pub fn slips(&self) -> Vec<Slip> {
        let mut slips = Vec::new();
        for (check, pattern) in self.wanted() {
            slips.extend(self.of_unmet(pattern, &self.calls_for(check)));
        }
        let latest = self.conversations.last().into_iter();
        for call in latest.flat_map(Conversation::calls) {
            let is_told = |it: &Slip| it.other.as_ref() == Some(&call.tool);
            if self.is_forbidden(call) && !slips.iter().any(is_told) {
                slips.push(slip(SlipKind::Unwanted, &call.tool, None, None));
            }
            let is_meant = |(_, it): (_, &CallPattern)| {
                it.is_error == Some(true) && it.fits(call, self.variables)
            };
            if !self.wanted().any(is_meant) {
                slips.extend(of_call(call, self.tools));
            }
        }
        slips
    }

    fn wanted(&self) -> impl Iterator<Item = (&AgentCheck, &CallPattern)> {
        self.checks.iter().flat_map(|check| {
            let patterns = match &check.demand {
                Demand::Calls(patterns) => &patterns[..],
                Demand::First(pattern) => std::slice::from_ref(pattern),
                _ => &[],
            };
            patterns.iter().map(move |it| (*check, it))
        })
    }

    fn calls_for(&self, check: &AgentCheck) -> Vec<&ToolCall> {
        let scope = check.scope(self.conversations).iter();
        let calls = scope.flat_map(Conversation::calls);
        match check.demand {
            Demand::First(_) => calls.take(1).collect(),
            _ => calls.collect(),
        }
    }

    fn is_forbidden(&self, call: &ToolCall) -> bool {
        self.checks.iter().any(|check| match &check.demand {
            Demand::Never(pattern) => pattern.fits(call, self.variables),
            Demand::MostCalls(most) => *most == 0,
            _ => false,
        })
    }

    fn of_unmet(&self, pattern: &CallPattern, calls: &[&ToolCall]) -> Vec<Slip> {
        let own = calls.iter().filter(|it| pattern.names(it, self.variables));
        let tries = own.map(|call| (call, pattern.wrong_arguments(call, self.variables)));
        if let Some((call, misses)) = tries.min_by_key(|(_, misses)| misses.len()) {
            let of_miss = |miss: &mcprove_doc::matcher::Miss| {
                let got = miss.actual.as_deref().unwrap_or("nothing");
                let detail = format!("got {got}, and should be {}", miss.expected);
                let parameter = miss.path.strip_prefix("$.");
                slip(SlipKind::Parameter, &call.tool, parameter, Some(&detail))
            };
            return misses.iter().map(of_miss).collect();
        }
        // A test that names a tool which is not there is at fault itself.
        let name = pattern.tool_name(self.variables).unwrap_or_default();
        let Some(wanted) = find(self.tools, &name) else {
            return Vec::new();
        };
        vec![match self.taken_for(wanted, calls) {
            Some(call) => slip(SlipKind::Confused, &name, Some(&call.tool), None),
            None => slip(SlipKind::Overlooked, &name, None, None),
        }]
    }

    /// Of the calls that nothing asked for, the one that most likely stood in for a tool.
    fn taken_for<'c>(&self, wanted: &Value, calls: &[&'c ToolCall]) -> Option<&'c ToolCall> {
        let is_asked_for = |call| self.wanted().any(|(_, it)| it.names(call, self.variables));
        let likelihood = |call: &'c ToolCall| {
            let reads = contract::is_read_only(find(self.tools, &call.tool)?);
            let is_of_its_kind = reads == contract::is_read_only(wanted);
            let is_forbidden = self.is_forbidden(call);
            // A look around before a write is not meant as that write.
            let may_be_meant = is_forbidden || is_of_its_kind || !reads;
            let parameters = &wanted["inputSchema"]["properties"];
            let shared = json::members(&call.arguments).filter(|it| parameters.get(it.0).is_some());
            may_be_meant.then(|| (is_forbidden, is_of_its_kind, shared.count()))
        };
        let others = calls.iter().copied().filter(|call| !is_asked_for(call));
        let rated = others.filter_map(|call| Some((likelihood(call)?, call)));
        rated.max_by_key(|(rating, _)| *rating).map(|it| it.1)
    }
}

fn find<'t>(tools: &'t [Value], name: &str) -> Option<&'t Value> {
    tools.iter().find(|it| it["name"] == name)
}

/// For a task that left the data wrong: the last call that may have written it.
pub fn of_wrong_data(conversations: &[Conversation], tools: &[Value]) -> Option<Slip> {
    let may_have_written = |call: &&ToolCall| {
        call.outcome == CallOutcome::Answered
            && !find(tools, &call.tool).is_some_and(contract::is_read_only)
    };
    let call = conversations
        .last()?
        .calls()
        .filter(may_have_written)
        .last()?;
    let arguments = call.arguments.to_string();
    Some(slip(SlipKind::Misread, &call.tool, None, Some(&arguments)))
}

/// What is wrong with a call, whatever the task was.
pub fn of_call(call: &ToolCall, tools: &[Value]) -> Vec<Slip> {
    let Some(tool) = find(tools, &call.tool) else {
        return vec![slip(SlipKind::Invented, &call.tool, None, None)];
    };
    let misuse =
        |name: Option<&str>, why: &str| slip(SlipKind::Parameter, &call.tool, name, Some(why));
    if !call.arguments.is_object() {
        return vec![misuse(None, "they are no JSON object")];
    }
    let schema = &tool["inputSchema"];
    let flat = walk::flatten(schema, schema, &mut |_| None);
    let is_closed = flat["properties"].is_object()
        && flat["additionalProperties"].as_bool() != Some(true)
        && !flat["additionalProperties"].is_object()
        && flat.get("patternProperties").is_none();
    let given = json::members(&call.arguments).map(|(name, _)| name.as_str());
    let unknown = given.filter(|name| is_closed && flat["properties"].get(name).is_none());
    let mut slips =
        Vec::from_iter(unknown.map(|it| misuse(Some(it), "there is no such parameter")));
    let required = json::items(&flat["required"]).iter().map(json::text);
    let missing = required.filter(|name| call.arguments.get(name).is_none());
    slips.extend(missing.map(|it| misuse(Some(it), "it is required, and was left out")));
    let violations = Schema::compile_any(schema).map(|it| it.violations(&call.arguments));
    for violation in violations.unwrap_or_default() {
        let parameter = json::segments(&violation.pointer).next();
        if parameter.is_some() || slips.is_empty() {
            slips.push(misuse(parameter.as_deref(), &violation.message));
        }
    }
    if slips.is_empty() && call.outcome == CallOutcome::Failed && !call.answer.is_empty() {
        slips.push(slip(
            SlipKind::Refused,
            &call.tool,
            None,
            Some(&call.answer),
        ));
    }
    slips
}
