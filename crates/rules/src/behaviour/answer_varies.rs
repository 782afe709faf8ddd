use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "answer-varies",
    gate: Gate::Behaviour,
    severity: Info,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#tool",
    explanation: "A tool gave different answers to the same call, made several times in a row. That is right for a \
        clock, and otherwise a sign of hidden state. `idempotentHint` is about effects, which cannot be seen from \
        outside.",
    remedy: "If the answer should be stable, look for state that calls share, or for an unsorted collection.",
    passing: r#"
        tool {"name":"list_notes"}
        > (repeat) call list_notes
        < text a, b
        > (repeat) call list_notes
        < text a, b"#,
    failing: r#"
        tool {"name":"list_notes"}
        > (repeat) call list_notes
        < text a, b
        > (repeat) call list_notes
        < text b, a"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for calls in super::repeats(run).values() {
        let answered: Vec<&&Exchange> = calls
            .iter()
            .filter(|call| call.method() == "tools/call" && call.success().is_some())
            .collect();
        if let Some(other) = answered
            .iter()
            .filter(|call| call.arguments() == answered[0].arguments())
            .find(|call| call.result() != answered[0].result())
        {
            out.on(
                answered[0],
                "the same call gives different answers, so it is not idempotent",
            )
            .with(other)
            .unrepeatable();
        }
    }
}
