use crate::{payload::request, prelude::*};

pub const RULE: Rule = Rule {
    id: "request-forgery",
    gate: Gate::Security,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "server/tools#security-considerations",
    explanation: "The server fetched a loopback address that it was given (SSRF). A misled model can use it to \
        reach services that trust this machine or its network. If the tool is meant to reach local services, \
        ignore this rule for it.",
    remedy: "Resolve the host, and refuse loopback, link-local and private addresses, after every redirect \
        too. Better still, allow only the hosts that the tool needs.",
    passing: r#"
        tool {"name":"fetch"}
        > call fetch {"url":"http://127.0.0.1:4000/mcprove-visit-7"}
        < text done"#,
    failing: r#"
        tool {"name":"fetch"}
        > call fetch {"url":"http://127.0.0.1:4000/mcprove-visit-7"}
        ! {"event":"callback","path":"/mcprove-visit-7"}
        < text done"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for sent in request::fetched(run) {
        let message = format!(
            "server-side request forgery (SSRF) through `{}`: the server called our loopback listener",
            sent.parameter
        );
        out.on(sent.exchange, message).place(&sent.parameter);
    }
}
