use crate::{detect::failure, prelude::*};

pub const RULE: Rule = Rule {
    id: "error-as-success",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "A result reads as a failure, but `isError` is not set. Clients and models then take it for data. \
        Tools whose job is to show errors are not judged.",
    remedy: "Set `isError: true` on the result, or let the exception reach the SDK, which does so.",
    passing: r#"
        tool {"name":"read_note"}
        > call read_note {"id":"9"}
        < isError Error: no such note"#,
    failing: r#"
        tool {"name":"read_note"}
        > call read_note {"id":"9"}
        < text Error: no such note"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (call, _) in run
        .calls()
        .filter(|(_, tool)| !failure::deals_in_errors(tool.value))
    {
        if let Some(said) = failure::disguised_error(call) {
            out.on(
                call,
                format!(
                    "a failure is returned as success, without isError: {}",
                    text::quote(&said)
                ),
            );
        }
    }
}
