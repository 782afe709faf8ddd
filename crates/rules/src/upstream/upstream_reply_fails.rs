use mcprove_model::{answer, upstream::Change};

use crate::{
    detect::{exception, failure},
    prelude::*,
};

pub const RULE: Rule = Rule {
    id: "upstream-reply-fails",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "server/tools#error-handling",
    explanation: "A tool failed on a reply that the API's description (`--openapi`) allows: one member was null, \
        absent or an empty list. It failed twice, and worked before and after with the usual reply. A tool that \
        says that there is no such thing has handled the case. It is a warning, unless the server exited.",
    remedy: "Handle that member being null, absent or empty, also in the schema that parses the reply. If the API \
        always sends it, say so in the description.",
    passing: r#"
        > (described) call get_ticket {"id":"7"}
        asked GET https://api.test/tickets/7 200 {"changes":[{"kind":"null","operation":"GET /tickets/{id}","pointer":"/assignee"}]}
        < text unassigned
        * 2
        > (described) call get_ticket {"id":"7"}
        asked GET https://api.test/tickets/7 200 {}
        < text Moss"#,
    failing: r#"
        > (described) call get_ticket {"id":"7"}
        asked GET https://api.test/tickets/7 200 {"changes":[{"kind":"null","operation":"GET /tickets/{id}","pointer":"/assignee"}]}
        < isError 'NoneType' object is not subscriptable
        > (described) call get_ticket {"id":"7"}
        asked GET https://api.test/tickets/7 200 {"changes":[{"kind":"null","operation":"GET /tickets/{id}","pointer":"/assignee"}]}
        ! exit
        @ stdio 2025-11-25
        > (described) call get_ticket {"id":"7"}
        asked GET https://api.test/tickets/7 200 {}
        < text Moss"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let calls: Vec<&Exchange> = super::described_calls(run).collect();
    for (place, &call) in calls.iter().enumerate() {
        let [change] = changes_in(call)[..] else {
            continue;
        };
        let is_same = |other: &Exchange| {
            other.subject() == call.subject() && other.arguments() == call.arguments()
        };
        let failed_before = (calls[..place].iter())
            .any(|it| is_same(it) && !is_real(it) && changes_in(it).contains(&change));
        let works_after = (calls.get(place + 1))
            .is_some_and(|it| is_same(it) && is_real(it) && changes_in(it).is_empty());
        let has_failed = !is_real(call) && !call.timed_out();
        if has_failed && failed_before && works_after && !says_there_is_none(call) {
            let message = format!(
                "it fails when {change} in the reply to {}, which the API's description allows: {}",
                change.operation,
                what_came(call)
            );
            let has_exited = call.reply.is_none();
            // A member that may be null or absent needs one fix.
            super::report(out, call, message)
                .cause(&format!("{} {}", change.operation, change.pointer))
                .severity(if has_exited { Error } else { Warning });
        }
    }
}

fn changes_in(call: &Exchange) -> Vec<&Change> {
    let mut changes: Vec<&Change> = call.upstream.iter().flat_map(|it| it.changes()).collect();
    changes.dedup();
    changes
}

fn is_real(call: &Exchange) -> bool {
    call.result().is_some_and(answer::is_real)
}

/// Also where the tool answers without `isError`, and in no words of an error.
fn says_there_is_none(call: &Exchange) -> bool {
    let handled = pattern!(
        r"(?i)\b(?:no|none of|nothing|nobody|not found|empty|not (?:yet|available|set|assigned)|(?:does not|doesn't|could not|couldn't|cannot|can't) (?:find|have|exist))\b"
    );
    let said = failure::error_text(call).or_else(|| failure::disguised_error(call));
    match said {
        Some(said) => handled.is_match(&said) && !exception::wording().is_match(&said),
        None => call.reply.is_some(),
    }
}

fn what_came(call: &Exchange) -> String {
    match failure::error_text(call).or(call.result().map(rpc::result_text)) {
        Some(said) => text::quote(&said.split_whitespace().collect::<Vec<_>>().join(" ")),
        None => "no answer came".to_owned(),
    }
}
