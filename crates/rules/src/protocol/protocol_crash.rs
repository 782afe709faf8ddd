use crate::{prelude::*, run::is_use};

pub const RULE: Rule = Rule {
    id: "protocol-crash",
    gate: Gate::Protocol,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "basic/lifecycle#shutdown",
    explanation: "The server exited on a message that any client may send. Dying on what comes before `initialize` \
        is a warning: newer clients open with `server/discover`.",
    remedy: "Catch errors around each message and answer with a JSON-RPC error. Its last lines on \
        stderr show where it failed.",
    passing: r#"> notifications/cancelled {"requestId":99}"#,
    failing: r#"
        > notifications/cancelled {"requestId":99}
        ! exit"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let ever_opened = run.exchanges().next().is_some();
    for (culprit, how) in run.crashes().into_iter().filter(|(culprit, _)| {
        ever_opened
            && !is_use(culprit)
            && !matches!(
                culprit.probe,
                Some(Probe::Malformed | Probe::Upstream | Probe::Described)
            )
    }) {
        let severity = match (culprit.revision, culprit.probe) {
            (Some(_), _) if !culprit.is(Probe::SecondInitialize) => Error,
            (_, Some(Probe::Detect | Probe::UnknownVersion)) => Warning,
            // Hanging up is one way to refuse a revision, or a client that broke the rules.
            _ => continue,
        };
        let what = culprit
            .probe
            .filter(|probe| *probe != Probe::Detect)
            .map_or(String::new(), |probe| {
                format!(" ({})", probe.name().replace('-', " "))
            });
        let message = format!(
            "the server crashed after {}{what}: {how}",
            if culprit.request.is_array() {
                "a batch"
            } else {
                culprit.method()
            }
        );
        out.on(culprit, message)
            .cause(culprit.method())
            .severity(severity)
            .note(EvidenceKind::Stderr, &run.stderr(culprit.conn));
    }
}
