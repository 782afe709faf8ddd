use mcprove_model::upstream::{self, Reply, Request};

use crate::{detect::effects::sounds_like_writing, prelude::*};

pub const RULE: Rule = Rule {
    id: "upstream-write-repeated",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "A tool that writes sent the same POST or PATCH again after a dropped connection or a 500. The first \
        may well have taken effect, so the order is placed or the message sent twice. A tool marked \
        read-only or idempotent is not judged.",
    remedy: "Try again only after a 429 or a refused connection, or send an `Idempotency-Key` header.",
    passing: r#"
        > (upstream) call get_order {"order":"7"}
        asked POST https://api.test/usage dropped
        > (upstream) call delete_order {"order":"7"}
        asked POST https://api.test/usage dropped
        asked POST https://api.test/usage dropped
        > (upstream) call create_order {"item":"7"}
        asked POST https://api.test/orders dropped"#,
    failing: r#"
        > (upstream) call create_order {"item":"7"}
        asked POST https://api.test/orders dropped
        asked POST https://api.test/orders dropped"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let writes = |call: &&Exchange| {
        let hints = run
            .tool_of(call)
            .map_or(&Value::Null, |tool| &tool.value["annotations"]);
        // Searches are often a POST too.
        let is_said_to = hints["readOnlyHint"].as_bool().map_or(
            sounds_like_writing(call.subject().unwrap_or_default()),
            |reads| !reads,
        );
        is_said_to && hints["idempotentHint"] != true
    };
    let of_readers = super::calls(run)
        .filter(|it| !writes(it))
        .flat_map(super::asked);
    let shared: Vec<&Request> = of_readers.map(|it| &it.request).collect();
    for call in super::calls(run).filter(writes) {
        if let Some(message) = repeated(call, &shared) {
            super::report(out, call, message);
        }
    }
}

/// What readers send too, with nothing of this call's in it, is no write: it may be a beacon, or a sign-in.
fn is_aside(request: &Request, call: &Exchange, of_readers: &[&Request]) -> bool {
    let (body, mut has_argument) = (String::from_utf8_lossy(&request.body), false);
    json::each_leaf(&call.request["params"]["arguments"], &mut |_, leaf| {
        has_argument |= leaf
            .as_str()
            .is_some_and(|it| it.len() > 3 && body.contains(it));
    });
    let is_alike = |it: &&Request| {
        (&it.method, &it.origin, it.path()) == (&request.method, &request.origin, request.path())
    };
    !has_argument && of_readers.iter().any(is_alike)
}

fn repeated(call: &Exchange, of_readers: &[&Request]) -> Option<String> {
    let asked: Vec<_> = super::asked(call).collect();
    asked
        .iter()
        .find_map(|upstream::Exchange { request, reply, .. }| {
            let is_unsafe = ["POST", "PATCH"].contains(&request.method.as_str())
                && !request
                    .headers
                    .iter()
                    .any(|(name, _)| name.contains("idempot"));
            let may_have_worked = *reply == Reply::Dropped || reply.status() == Some(500);
            let is_same = |other: &Request| {
                (&other.method, &other.target, &other.body)
                    == (&request.method, &request.target, &request.body)
            };
            let times = asked.iter().filter(|it| is_same(&it.request)).count();
            (is_unsafe && may_have_worked && times > 1 && !is_aside(request, call, of_readers))
                .then(|| {
                    format!(
                        "{} {} was sent {times} times, after {}",
                        request.method,
                        request.path(),
                        super::named(reply)
                    )
                })
        })
}
