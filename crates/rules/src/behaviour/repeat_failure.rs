use mcprove_model::contract::is_read_only;

use crate::{detect::failure::is_throttled, prelude::*};

pub const RULE: Rule = Rule {
    id: "repeat-failure",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "server/tools#error-handling",
    explanation: "A request that had worked began to fail when it was repeated. Something is being used up: \
        connections, file handles or a counter. A refusal that names a rate limit is not a failure.",
    remedy: "Release what each call acquires. If this is a rate limit, say so in the error.",
    passing: r#"
        tool {"name":"query","annotations":{"readOnlyHint":true}}
        > (repeat) call query
        < text 3 rows
        > (repeat) call query
        < text 3 rows"#,
    failing: r#"
        tool {"name":"query","annotations":{"readOnlyHint":true}}
        > (repeat) call query
        < text 3 rows
        > (repeat) call query
        < isError pool exhausted"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for calls in super::repeats(run).values() {
        // A tool that writes may rightly refuse to do the same thing twice.
        let may_refuse = run
            .tool_of(calls[0])
            .is_some_and(|tool| !is_read_only(tool.value));
        let failed = |call: &&&Exchange| {
            (call.reply.is_some() || call.timed_out())
                && call.success().is_none()
                && !is_throttled(call)
        };
        let mut since_success = calls.iter().skip_while(|call| call.success().is_none());
        if !may_refuse && let Some(first) = since_success.find(failed) {
            let message = format!(
                "{} is unstable: it worked, then failed {} of {} identical requests",
                first.method(),
                calls.iter().filter(failed).count(),
                calls.len()
            );
            out.on(first, message).unrepeatable();
        }
    }
}
