use crate::{prelude::*, run::is_message};

pub const RULE: Rule = Rule {
    id: "stdout-not-json",
    gate: Gate::Protocol,
    severity: Error,
    revisions: ALL,
    traits: &[],
    spec: "basic/transports#stdio",
    explanation: "Something other than an MCP message was written to stdout. Clients read every line there as \
        JSON-RPC, and many hang up on the first that is not.",
    remedy: "Log to stderr: console.error in JavaScript, print(..., file=sys.stderr) or the logging module in \
        Python. Write each message on one line, without NaN or Infinity.",
    passing: r#"
        > ping
        < {}"#,
    failing: r#"
        > ping
        < raw Server ready
        < {}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    let on_stdio = run
        .frames()
        .filter(|frame| run.traffic.connections[&frame.conn].transport == Transport::Stdio);
    for frame in on_stdio.filter(|frame| !frame.message.as_deref().is_some_and(is_message)) {
        if frame.text.trim().is_empty() {
            out.in_frame(frame, "stdout has an empty line")
                .severity(Warning);
        } else {
            let what = if frame.message.is_some() {
                "JSON but not an MCP message"
            } else {
                "not JSON"
            };
            out.in_frame(
                frame,
                format!(
                    "stdout has a line that is {what}: {}",
                    text::quote(&frame.text)
                ),
            );
        }
    }
}
