use crate::{detect::failure, prelude::*};

pub const RULE: Rule = Rule {
    id: "stack-trace",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#error-handling",
    explanation: "An error holds a stack trace. It gives away paths and code, costs tokens, and does not tell the \
        model what to do next.",
    remedy: "Log the trace to stderr, and return one sentence on what went wrong and how to correct the call.",
    passing: r#"
        > call read_note {"id":"9"}
        < isError No note has that id."#,
    failing: r#"
        > call read_note {"id":"9"}
        < isError Traceback (most recent call last):\n  File "/srv/app.py", line 8"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let trace = pattern!(
        r#"Traceback \(most recent call last\)|File \\?"[^"\n]+", line [0-9]+, in |(?:\n|\\n) +at [^\n]{1,200}:[0-9]+:[0-9]+|(?:\n|\\n)\s+at [\w.$<>]+\([^)\n]*(?:\.(?:java|kt):[0-9]+\)|\) in )|goroutine [0-9]+ \[|panicked at |\.rb:[0-9]+:in "#
    );
    for exchange in run.regular().filter(|exchange| {
        !run.tool_of(exchange)
            .is_some_and(|tool| failure::deals_in_errors(tool.value))
    }) {
        let said = failure::error_text(exchange)
            .or_else(|| failure::disguised_error(exchange))
            .unwrap_or_default();
        if let Some(found) = trace.find(&said)
            && !trace.is_match(&exchange.text)
        {
            out.on(
                exchange,
                format!(
                    "an error exposes a stack trace: {}",
                    text::quote(&said[found.start()..])
                ),
            );
        }
    }
}
