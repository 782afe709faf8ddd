use mcprove_model::upstream::Reply;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "upstream-crash",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "The server exited when its upstream failed: with an error status, a dropped connection, a body that \
        is not JSON, or silence. Every API does each of these now and then.",
    remedy: "Catch failures of the request and of parsing its body, and return a result with `isError: true`. In \
        Node, look for a promise that nothing awaits.",
    passing: r#"
        > (upstream) call get_item {"id":"7"}
        asked GET https://api.test/items/7 dropped
        < isError the shop cannot be reached"#,
    failing: r#"
        > (upstream) call get_item {"id":"7"}
        asked GET https://api.test/items/7 dropped
        ! exit"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let crashes = run.crashes();
    // A server that dies of a refused connection has had that reported as `crash`.
    let is_known = crashes
        .iter()
        .any(|(culprit, _)| culprit.is_regular() && culprit.was_cut_off());
    // A reply that passes for good is made up, and a server need not cope with it.
    let fault = |call: &Exchange| {
        let is_fault = |reply: &&Reply| match reply {
            Reply::Answered { status, body, .. } => *status >= 400 || !body.starts_with(b"{"),
            Reply::Dropped | Reply::Silent => !is_known,
        };
        super::asked(call)
            .filter(|it| !it.gave_made_up_data())
            .map(|it| &it.reply)
            .find(is_fault)
            .map(super::named)
    };
    let last_call = |(culprit, _): &(&Exchange, &str)| {
        super::calls(run)
            .filter(|call| call.conn == culprit.conn && call.index <= culprit.index)
            .last()
    };
    for call in crashes.iter().filter_map(last_call) {
        if let Some(fault) = fault(call) {
            super::report(
                out,
                call,
                format!("the server crashed on {fault} from its upstream"),
            )
            .note(EvidenceKind::Stderr, &run.stderr(call.conn));
        }
    }
}
