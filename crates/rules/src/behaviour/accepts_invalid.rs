use mcprove_model::answer;
use mcprove_schema::{Violation, walk};

use crate::{prelude::*, run::Tool};

pub const RULE: Rule = Rule {
    id: "accepts-invalid",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "A tool succeeded on arguments that break its own input schema. Servers must validate input, and \
        a model that is not told of its mistake trusts the answer. Converting \"1\" to 1, as the Python SDK does, \
        is info, as is trimming spaces, ignoring the case of a choice, or passing over an optional argument of \
        the wrong type.",
    remedy: "Validate arguments against the input schema before acting, and return `isError: true` with what \
        is wrong. If the value is meant to be allowed, change the schema. FastMCP converts types unless it is given \
        `strict_input_validation=True`.",
    passing: r#"
        tool {"name":"count","inputSchema":{"type":"object","required":["text"]}}
        > call count {}
        < isError text is required"#,
    failing: r#"
        tool {"name":"count","inputSchema":{"type":"object","required":["text"]}}
        > call count {}
        < text 0 words"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (call, tool) in run.calls().filter(|(call, _)| {
        call.success().is_some_and(answer::is_real) && call.arguments().is_object()
    }) {
        let violations = tool
            .input()
            .map(|schema| schema.violations(call.arguments()))
            .unwrap_or_default();
        // The SDKs drop unknown members unread, and none reaches the tool.
        let Some(violation) = violations
            .iter()
            .find(|violation| violation.keyword != "additionalProperties")
        else {
            continue;
        };
        let severity = match call.arguments().pointer(&violation.pointer) {
            _ if asks_for_what_is_missing(violation, call, &tool.value["inputSchema"]) => Info,
            // Models often send null for "not given", and reading it so is a kindness.
            Some(Value::Null) => Info,
            Some(value) if is_converted(violation, value) => {
                // An SDK does this for all its tools, so it is one cause.
                let message = format!(
                    "invalid input is accepted and converted, as by {}: {violation}",
                    tool.value["name"]
                );
                out.on(call, message)
                    .cause("converted")
                    .server_wide()
                    .severity(Info);
                continue;
            }
            Some(Value::String(sent)) if is_valid_once_tidied(sent, violation, call, tool) => Info,
            _ if is_optional_of_another_type(violation, &tool.value["inputSchema"]) => Info,
            _ if has_default(violation, call, &tool.value["inputSchema"]) => Warning,
            _ => Error,
        };
        out.on(call, format!("the tool accepts invalid input: {violation}"))
            .severity(severity);
    }
}

/// Whether it was a valid value but for the spaces around it, or the case of a choice. Forgiving
/// that is a kindness, and a tool that checks nothing is caught by the other invalid values.
fn is_valid_once_tidied(sent: &str, violation: &Violation, call: &Exchange, tool: &Tool) -> bool {
    let trimmed = sent.trim();
    let mut readings = vec![trimmed.to_owned()];
    if violation.keyword != "pattern" {
        json::each_leaf(&tool.value["inputSchema"], &mut |_, choice| {
            let is_alike = |it: &&str| it.to_lowercase() == trimmed.to_lowercase();
            readings.extend(choice.as_str().filter(is_alike).map(str::to_owned));
        });
    }
    readings.into_iter().any(|reading| {
        let tidied = json::with(call.arguments(), &violation.pointer, Some(reading.into()));
        tool.input().is_some_and(|schema| schema.accepts(&tidied))
    })
}

/// Most tools then go on as if it had not been given.
fn is_optional_of_another_type(violation: &Violation, schema: &Value) -> bool {
    let path: Vec<String> = json::segments(&violation.pointer).collect();
    let [name] = &path[..] else { return false };
    violation.keyword == "type" && !walk::required(schema).any(|it| it == name)
}

/// A number that was sent as text, or text as a number.
fn is_converted(violation: &Violation, value: &Value) -> bool {
    let is_about_type = ["type", "anyOf", "oneOf"].contains(&violation.keyword.as_str());
    is_about_type
        && !value.is_object()
        && json::plain(value).trim().parse::<f64>().is_ok()
        && !violation.wants_list
}

/// It has not acted, but has told the model which argument to mend.
fn asks_for_what_is_missing(violation: &Violation, call: &Exchange, schema: &Value) -> bool {
    let said = call.result().map(rpc::result_text).unwrap_or_default();
    let demand = pattern!(r"(?i)\b(?:required|requires|missing|provide|specify)\b");
    let is_asked_for = |name: &str| {
        said.split(['.', '\n'])
            .any(|sentence| sentence.contains(name) && demand.is_match(sentence))
    };
    let mut missing = walk::required(schema).filter(|name| call.arguments().get(name).is_none());
    match json::segments(&violation.pointer).next_back() {
        Some(name) => said.len() < 300 && is_asked_for(&name),
        None => violation.keyword == "required" && missing.any(is_asked_for),
    }
}

/// Some schema generators list a parameter as required although it has a default.
fn has_default(violation: &Violation, call: &Exchange, schema: &Value) -> bool {
    let mut missing = walk::required(schema).filter(|name| call.arguments().get(name).is_none());
    violation.keyword == "required"
        && violation.pointer.is_empty()
        && missing.all(|name| schema["properties"][name].get("default").is_some())
}
