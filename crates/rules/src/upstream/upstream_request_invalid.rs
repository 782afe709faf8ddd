use std::collections::HashSet;

use mcprove_model::{
    Severity,
    upstream::{self, Breach, BreachKind},
};
use mcprove_schema::walk;

use crate::{prelude::*, run::Tool};

pub const RULE: Rule = Rule {
    id: "upstream-request-invalid",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "Arguments that fit the tool's schema led to a request that breaks the API's description \
        (`--openapi`), so the real API would refuse it or ignore a part. A value that the tool only passed on is \
        not held against it, unless its own schema offers that value. It is a note where the description lacks \
        the path, or other arguments led to a request that was taken.",
    remedy: "Send what the description asks for. If the description is behind the API, correct that.",
    passing: r#"
        tool {"name":"create_ticket","inputSchema":{"type":"object"}}
        > (described) call create_ticket {"priority":"low"}
        asked POST https://api.test/tickets 201 {"operation":"POST /tickets"}
        < text opened"#,
    failing: r#"
        tool {"name":"create_ticket","inputSchema":{"type":"object"}}
        > (described) call create_ticket {"priority":"low"}
        asked POST https://api.test/tickets 400 {"operation":"POST /tickets","breaches":[{"kind":"unexpected","place":"the body","problem":"'prio' was unexpected"}]}
        < isError the API answered 400"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let is_ordinary = |call: &&Exchange| {
        !call.upstream.is_empty()
            && matches!(call.probe, None | Some(Probe::Valid | Probe::Described))
    };
    let calls: Vec<&Exchange> = run.exchanges().filter(is_ordinary).collect();
    let all = || calls.iter().flat_map(|call| &call.upstream);
    // A server may turn to other services too, as for its telemetry.
    let api_origins: HashSet<&String> = all()
        .filter(|it| it.operation().is_some())
        .map(|it| &it.request.origin)
        .collect();
    let is_for_api = |it: &upstream::Exchange| {
        api_origins.is_empty() || api_origins.contains(&it.request.origin)
    };
    for &call in &calls {
        let Some(tool) = run.tool_of(call) else {
            continue;
        };
        let own = calls.iter().filter(|it| it.subject() == call.subject());
        let own: Vec<_> = own.flat_map(|it| &it.upstream).collect();
        let fits = tool.input().is_some_and(|it| it.accepts(call.arguments()));
        for asked in &call.upstream {
            if !fits || !is_for_api(asked) || !is_as_meant(call, asked) {
                continue;
            }
            for breach in asked.breaches() {
                if let Some(severity) = blame(breach, asked, &own, call, tool) {
                    report(out, call, asked, breach).severity(severity);
                }
            }
        }
    }
}

fn report<'f>(
    out: &'f mut Findings,
    call: &Exchange,
    asked: &upstream::Exchange,
    breach: &Breach,
) -> &'f mut crate::findings::Sighting {
    let (message, cause) = match asked.operation() {
        Some(operation) => (
            format!("its {operation} breaks the API's description, in {breach}"),
            format!("{operation} {:?} {}", breach.kind, breach.place),
        ),
        None => (
            format!(
                "it asks for {} {}, but {}",
                asked.request.method,
                asked.request.path(),
                breach.problem
            ),
            String::new(),
        ),
    };
    super::report(out, call, message).cause(&cause)
}

/// A generated `.` or `a/b` leads to another path than the tool is for, and a varied reply to other requests.
fn is_as_meant(call: &Exchange, asked: &upstream::Exchange) -> bool {
    let mut is_misled = call.upstream.iter().any(|it| !it.changes().is_empty());
    json::each_string(call.arguments(), &mut |sent| {
        is_misled |= ["", ".", ".."].contains(&sent)
            || (sent.contains('/') && asked.request.path().contains(sent));
    });
    !is_misled
}

/// `others` are all the requests that the tool has made.
fn blame(
    breach: &Breach,
    asked: &upstream::Exchange,
    others: &[&upstream::Exchange],
    call: &Exchange,
    tool: &Tool,
) -> Option<Severity> {
    let schema = &tool.value["inputSchema"];
    let mut alike = others
        .iter()
        .filter(|it| it.operation() == asked.operation());
    match breach.kind {
        BreachKind::Undescribed => Some(Info),
        BreachKind::Missing | BreachKind::Unexpected if takes_any_members(schema) => None,
        BreachKind::Missing if alike.any(|it| !has_same(it, breach)) => Some(Info),
        BreachKind::Missing | BreachKind::Unexpected => Some(Warning),
        BreachKind::Value if offers(schema, &breach.value) => Some(Warning),
        BreachKind::Value if is_made_up(&breach.value, call) => None,
        BreachKind::Value => Some(Warning),
    }
}

fn has_same(asked: &upstream::Exchange, breach: &Breach) -> bool {
    let is_same = |it: &Breach| it.place == breach.place && it.problem == breach.problem;
    asked.breaches().iter().any(is_same)
}

/// What goes into such an argument is the caller's to know.
fn takes_any_members(schema: &Value) -> bool {
    let is_open = |it: &Value| {
        let is_typed = ["type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"];
        let may_be_object =
            walk::types(it).contains(&"object") || is_typed.iter().all(|key| it.get(key).is_none());
        may_be_object && json::members(&it["properties"]).next().is_none()
    };
    let parts = walk::subschemas(schema);
    let mut arguments = parts
        .iter()
        .filter(|(pointer, _)| pointer.contains("/properties/"));
    arguments.any(|(_, it)| is_open(it))
}

fn offers(schema: &Value, value: &Value) -> bool {
    let parts = walk::subschemas(schema);
    !value.is_null()
        && parts
            .iter()
            .any(|(_, it)| json::items(&it["enum"]).contains(value))
}

/// Whether it holds anything of our arguments, or is from one of our replies.
fn is_made_up(value: &Value, call: &Exchange) -> bool {
    if value.is_null() {
        return false;
    }
    let sent = json::plain(value).to_lowercase();
    let mut is_ours = false;
    json::each_leaf(call.arguments(), &mut |_, leaf| {
        let given = json::plain(leaf).to_lowercase();
        let is_part = !value.is_number() && (sent.contains(&given) || given.contains(&sent));
        is_ours |= given == sent || is_part;
    });
    let mut replies = call.upstream.iter().filter(|it| it.gave_made_up_data());
    is_ours || replies.any(|it| it.reply.text().to_lowercase().contains(&sent))
}
