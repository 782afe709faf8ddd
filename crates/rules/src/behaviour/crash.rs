use crate::{
    prelude::*,
    {detect::failure::is_throttled, run::is_use},
};

pub const RULE: Rule = Rule {
    id: "crash",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: ALL,
    traits: &[Trait::InOneHandler],
    spec: "server/tools#error-handling",
    explanation: "The server exited, or dropped the request, during a call. One bad argument then takes every tool \
        away from the user.",
    remedy: "Catch errors in the handler and return a result with `isError: true`. Its last lines on \
        stderr show where it failed.",
    passing: r#"
        > call count {"text":""}
        < text 0 words"#,
    failing: r#"
        > call count {"text":""}
        ! exit"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let crashes = run.crashes();
    for (culprit, how) in crashes.iter().filter(|(culprit, _)| is_use(culprit)) {
        let is_same_hang =
            |call: &Exchange| call.subject() == culprit.subject() && super::hang::hangs(run, call);
        if culprit.timed_out() && run.uses().any(is_same_hang) {
            continue;
        }
        // With several calls in flight, nothing says which one it was.
        let among_others = culprit.is(Probe::AtOnce);
        let message = format!(
            "the server crashed ({how}) {}",
            if among_others {
                "under concurrent calls".to_owned()
            } else {
                super::given(culprit)
            }
        );
        let stderr = run.stderr(culprit.conn);
        let sighting = out.on(culprit, message).note(EvidenceKind::Stderr, &stderr);
        if let Some(complaint) = super::last_complaint(&stderr) {
            sighting.sign(complaint);
        }
        if among_others {
            sighting.unrepeatable();
        }
    }
    let went_down = |call: &Exchange| {
        crashes
            .iter()
            .any(|(culprit, _)| culprit.conn == call.conn && culprit.index <= call.index)
    };
    for call in run
        .uses()
        .filter(|call| !is_throttled(call) && !went_down(call) && call.reply.is_none())
    {
        match &call.failure {
            Some(Failure::Http { status: 500.. }) => {
                out.on(
                    call,
                    format!(
                        "the handler crashed with {} {}",
                        describe(call),
                        super::given(call)
                    ),
                );
            }
            // One dropped connection may be the network's doing.
            Some(failure @ Failure::Dropped { .. }) if super::failed_twice(run, call) => {
                out.on(
                    call,
                    format!("the handler crashed {}: {failure}", super::given(call)),
                );
            }
            _ => {}
        }
    }
}
