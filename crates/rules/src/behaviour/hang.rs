use mcprove_schema::words;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "hang",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[Trait::TimesOut, Trait::InOneHandler],
    spec: "basic/lifecycle#timeouts",
    explanation: "A call with small, ordinary arguments timed out twice. A call that keeps reporting progress, or that was \
        asked to wait, is slow and not hung.",
    remedy: "Make sure that every path through the handler returns or throws, and put a time limit on \
        whatever it waits for. If it is only slow, send progress or raise --timeout.",
    passing: r#"
        > call count {"text":"owl"}
        ! timeout
        > call count {"text":"owl"}
        < text 1 word"#,
    failing: r#"
        > call count {"text":"owl"}
        ! timeout
        > call count {"text":"owl"}
        < notifications/progress {"progressToken":"p","progress":1}
        wait 30s
        ! timeout"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for call in run.uses().filter(|call| hangs(run, call)) {
        let waited = call.failure.as_ref().map(ToString::to_string);
        let message = format!(
            "the call hangs {}: it got no response ({}), twice",
            super::given(call),
            waited.unwrap_or_default()
        );
        let stderr = run.stderr(call.conn);
        let sighting = out.on(call, message).note(EvidenceKind::Stderr, &stderr);
        if let Some(complaint) = super::last_complaint(&stderr) {
            sighting
                .shared_with(&super::crash::RULE, "")
                .sign(complaint);
        }
    }
}

pub(super) fn hangs(run: &Run, call: &Exchange) -> bool {
    if !call.timed_out() || call.is(Probe::AtOnce) || call.was_cut_off() {
        return false;
    }
    // Progress that stopped in the first half of the wait excuses nothing.
    let halfway_us = call.sent_us.midpoint(call.ended_us.unwrap_or(call.sent_us));
    let is_working = run.messages().any(|(frame, message)| {
        frame.during == Some(call.index)
            && frame.us >= halfway_us
            && message["method"] == "notifications/progress"
    });
    // An error that comes late may only be the answer to our cancelling.
    let was_only_late = run.uses().any(|other| {
        other.timed_out()
            && other.success().is_some()
            && (other.subject(), other.arguments()) == (call.subject(), call.arguments())
    });
    is_ordinary(run, call) && !is_working && !was_only_late && super::failed_twice(run, call)
}

fn is_ordinary(run: &Run, call: &Exchange) -> bool {
    let mut ordinary = call.arguments().to_string().len() <= 1_000;
    json::each_leaf(call.arguments(), &mut |pointer, leaf| {
        let largest = if words::is_duration(pointer) {
            1.0
        } else if call.is(Probe::Valid) {
            f64::MAX
        } else {
            10_000.0
        };
        ordinary &= leaf.as_f64().is_none_or(|number| number <= largest);
    });
    // A duration that is left out may have a long default.
    let properties = run.tool_of(call).map_or(
        &Value::Null,
        |tool| &tool.value["inputSchema"]["properties"],
    );
    let waits_by_default = |(name, schema): (&String, &Value)| {
        words::is_duration(name)
            && call.arguments().get(name).is_none()
            && schema["default"].as_f64() > Some(1.0)
    };
    ordinary && !json::members(properties).any(waits_by_default)
}
