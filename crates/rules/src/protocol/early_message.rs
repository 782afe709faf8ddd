use std::collections::HashMap;

use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "early-message",
    gate: Gate::Protocol,
    severity: Warning,
    revisions: HANDSHAKE,
    traits: &[Trait::NeedsOpening],
    spec: "basic/lifecycle#initialization",
    explanation: "The server made a request before the client had sent `notifications/initialized`. Until then \
        only pings and logs should be sent.",
    remedy: "Wait for `notifications/initialized` before asking the client for anything.",
    passing: r#"
        > notifications/initialized
        < request roots/list"#,
    failing: r#"< request roots/list"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    // Connections run side by side, so only the times within one can be compared.
    let mut initialized_us = HashMap::new();
    for sent in &run.traffic.exchanges {
        if sent.method() == "notifications/initialized" {
            initialized_us.entry(sent.conn).or_insert(sent.sent_us);
        }
    }
    let provoked: Vec<u32> = run
        .probes(Probe::BeforeInitialize)
        .map(|it| it.conn)
        .collect();
    for (frame, message) in run.messages() {
        let is_early = initialized_us
            .get(&frame.conn)
            .is_none_or(|&us| frame.us < us);
        let is_request = rpc::is_request(message) && message["method"] != "ping";
        if is_request && is_early && !provoked.contains(&frame.conn) {
            let method = &message["method"];
            out.in_frame(
                frame,
                format!("{method} was sent before notifications/initialized"),
            );
        }
    }
}
