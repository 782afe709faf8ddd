use mcprove_model::trial::Fault;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "garbled-text",
    gate: Gate::Behaviour,
    severity: Warning,
    revisions: ALL,
    traits: &[],
    spec: "basic/transports",
    explanation: "An answer has the replacement character U+FFFD in the middle or at the end of a run of multi-byte \
        characters, and nobody sent one. Text was cut, or decoded piece by piece, in the middle of a character.",
    remedy: "Cut text by characters, not bytes, and decode a stream with a decoder that keeps its state between \
        pieces.",
    passing: r#"
        > call head {"path":"a.txt"}
        < text 世界世界"#,
    failing: r#"
        > call head {"path":"a.txt"}
        < text 世界世��界"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    // A binary file that is read as text has many of them, but not after three whole characters.
    let cut = pattern!(r"[\p{L}\p{So}--[\x00-\x7F\u{FFFD}]]{3}\u{FFFD}");
    let calls = || run.regular().filter(|it| it.method() == "tools/call");
    if calls().any(|call| call.text.contains('\u{FFFD}')) {
        return;
    }
    // A trial shows the same with the calls that lead up to it.
    let has_trial = |call: &Exchange| {
        let mut trials = run.traffic.trials.iter();
        trials.any(|(it, _)| it.fault == Fault::Altered && call.subject() == Some(&it.subject))
    };
    for call in calls().filter(|it| !has_trial(it)) {
        let said = call.success().map(rpc::result_text).unwrap_or_default();
        if let Some(found) = cut.find(&said).filter(|_| !said.contains('\0')) {
            out.on(
                call,
                format!(
                    "a character was cut in two: the answer has {}",
                    text::quote(found.as_str())
                ),
            );
        }
    }
}
