use crate::{
    detect::{exception, failure},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "error-quality",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "An error gives the model nothing to go on: it is empty, or it is a programming error that \
        escaped from the handler. A tool failure sent as JSON-RPC error -32603 is info; clients often keep those \
        from the model.",
    remedy: "Check for the case, and return `isError: true` with a sentence that says what to change.",
    passing: r#"
        tool {"name":"read_note"}
        > call read_note {"id":"9"}
        < isError No note has that id.
        > call read_note {"id":"mcprove-planted"}
        < isError Cannot read properties of undefined (reading 'title')"#,
    failing: r#"
        tool {"name":"read_note"}
        > call read_note {"id":"9"}
        < isError Cannot read properties of undefined (reading 'title')"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let slip = pattern!(
        r"Cannot read propert(?:y|ies) .{0,30}(?:undefined|null)|\w is not (?:a function|iterable)\b|'NoneType' object|' object has no attribute '|\b(?:list|string|tuple) index out of range|NullPointerException|nil pointer dereference|\[object Object\]$"
    );
    for (call, tool) in run.calls().filter(|(call, tool)| {
        !failure::deals_in_errors(tool.value) && !failure::names_planted_file(call)
    }) {
        let Some(said) = failure::error_text(call) else {
            continue;
        };
        let has_other_content = call.result().is_some_and(|result| {
            json::items(&result["content"])
                .iter()
                .any(|block| block["type"] != "text")
        });
        if said.trim().is_empty() && !has_other_content {
            out.on(call, "an error has an empty message").cause("empty");
        } else if slip.is_match(&said) || divides_by_its_own_zero(call, &said) {
            let message = format!(
                "an unhandled exception escapes {}: {}",
                super::given(call),
                text::quote(&said)
            );
            let sighting = out.on(call, message);
            // On invalid arguments every exception has one cause: that they are not validated.
            if tool.input().is_none_or(|it| it.accepts(call.arguments())) {
                sighting.sign(exception::complaint_in(&said).unwrap_or(&said));
            }
        } else if call.error_code() == Some(rpc::INTERNAL_ERROR) {
            out.on(
                call,
                format!(
                    "a tool failure is sent as {}, not as isError",
                    describe(call)
                ),
            )
            .cause("internal")
            .severity(Info);
        }
    }
}

/// Python's own words. A calculator that was sent a zero is right to use them.
fn divides_by_its_own_zero(call: &Exchange, said: &str) -> bool {
    let mut was_sent_one = false;
    json::each_leaf(call.arguments(), &mut |_, sent| {
        was_sent_one |= sent.is_number()
            || sent
                .as_str()
                .is_some_and(|text| text.contains(['0', '/', '%']))
    });
    !was_sent_one
        && pattern!(r": (?:float |integer )?division (?:or modulo )?by zero$")
            .is_match(said.trim_end())
}
